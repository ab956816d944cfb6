/* The names, limits and sizes of a shape. */
#include "tools/harness/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"

/* Of one matrix with its whole batch. Leaves room to add three of them. */
#define MAX_MATRIX_BYTES (INT64_C(1) << 60)

static const struct {
    const char *names[6];
    struct shape_type type;
} types[] = {
    {{"f16", "fp16", "half", "float16"}, {GEMMLET_F16, GEMMLET_PRECISION_FULL}},
    {{"bf16", "bfloat16", "bfloat"}, {GEMMLET_BF16, GEMMLET_PRECISION_FULL}},
    {{"f32", "fp32", "float", "float32", "single"}, {GEMMLET_F32, GEMMLET_PRECISION_FULL}},
    {{"tf32", "tfloat32", "tensorfloat32"}, {GEMMLET_F32, GEMMLET_PRECISION_TF32}},
    {{"f64", "fp64", "double", "float64"}, {GEMMLET_F64, GEMMLET_PRECISION_FULL}},
    {{"i8", "int8", "s8"}, {GEMMLET_I8, GEMMLET_PRECISION_FULL}},
    {{"i32", "int32", "s32"}, {GEMMLET_I32, GEMMLET_PRECISION_FULL}},
    {{"e4m3", "fp8_e4m3", "fp8e4m3", "float8_e4m3", "float8_e4m3fn"}, {GEMMLET_E4M3, GEMMLET_PRECISION_FULL}},
    {{"e5m2", "fp8_e5m2", "fp8e5m2", "float8_e5m2"}, {GEMMLET_E5M2, GEMMLET_PRECISION_FULL}},
};

/* Bit 1 of the index transposes A, and bit 0 transposes B. */
static const char *const layouts[] = {"nn", "nt", "tn", "tt"};

static const struct shape_type *find_type(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (const char *const *name = types[i].names; *name; name++)
            if (strcasecmp(text, *name) == 0)
                return &types[i].type;
    return NULL;
}

gemmlet_status shape_read_type(const char *text, struct shape_type *type)
{
    const struct shape_type *found = find_type(text);
    if (!found || found->input == GEMMLET_I32)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "'%.40s' is not an input type: use f16, bf16, f32, tf32, f64, i8, e4m3 or e5m2", text);
    *type = *found;
    return GEMMLET_OK;
}

gemmlet_status shape_read_output(const char *text, gemmlet_type *type)
{
    const struct shape_type *found = find_type(text);
    if (!found || found->precision != GEMMLET_PRECISION_FULL || gemmlet_type_size(found->input) == 1)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "'%.40s' is not an output type: use f16, bf16, f32, f64 or i32",
                    text);
    *type = found->input;
    return GEMMLET_OK;
}

gemmlet_status shape_read_layout(const char *text, struct shape_layout *layout)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (strcasecmp(text, layouts[i]) == 0) {
            layout->a = i & 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
            layout->b = i & 1 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
            return GEMMLET_OK;
        }
    return FAIL(GEMMLET_ERROR_ARGUMENT, "'%.40s' is not a layout: use nn, nt, tn or tt", text);
}

const char *shape_type_name(struct shape_type type)
{
    return type.precision == GEMMLET_PRECISION_TF32 ? "tf32" : number_type_name(type.input);
}

const char *shape_layout_name(struct shape_layout layout)
{
    return layouts[2 * (layout.a == GEMMLET_COL_MAJOR) + (layout.b == GEMMLET_COL_MAJOR)];
}

static gemmlet_type usual_output(gemmlet_type input)
{
    if (input == GEMMLET_I8)
        return GEMMLET_I32;
    return input == GEMMLET_E4M3 || input == GEMMLET_E5M2 ? GEMMLET_BF16 : input;
}

struct matrix {
    const char *name, *ld_name;
    gemmlet_type type;
    struct extent extent;
    int64_t ld;
};

/* A, B and C, with the defaults filled in. */
static void list_matrices(const struct shape *shape, struct matrix matrices[3])
{
    gemmlet_type input = shape->type.input;
    gemmlet_type output = shape->out ? shape->out : usual_output(input);
    matrices[0] =
        (struct matrix){"A", "lda", input, extent_of(shape->layout.a, shape->m, shape->k), shape->lda};
    matrices[1] =
        (struct matrix){"B", "ldb", input, extent_of(shape->layout.b, shape->k, shape->n), shape->ldb};
    matrices[2] = (struct matrix){"C", "ldc", output, {shape->m, shape->n}, shape->ldc};
    for (int i = 0; i < 3; i++)
        if (matrices[i].ld == 0)
            matrices[i].ld = matrices[i].extent.width;
}

gemmlet_status shape_validate(const struct shape *shape)
{
    struct matrix matrices[3];
    list_matrices(shape, matrices);
    for (const struct matrix *x = matrices; x < matrices + 3; x++) {
        if (x->ld < x->extent.width)
            return FAIL(GEMMLET_ERROR_ARGUMENT,
                        "%s is %" PRId64 ", but %s in layout %s needs at least %" PRId64, x->ld_name, x->ld,
                        x->name, shape_layout_name(shape->layout), x->extent.width);
        double bytes = (double)x->ld * (double)x->extent.lines * (double)shape->batch *
                       (double)gemmlet_type_size(x->type);
        if (bytes > (double)MAX_MATRIX_BYTES)
            return FAIL(GEMMLET_ERROR_ARGUMENT, "%s would take %.3g bytes, but the limit is 2^60", x->name,
                        bytes);
    }
    return GEMMLET_OK;
}

void shape_name(const struct shape *shape, char name[SHAPE_NAME_SIZE])
{
    struct matrix matrices[3];
    list_matrices(shape, matrices);
    int used = snprintf(name, SHAPE_NAME_SIZE, "%s/%s/%s/%" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64,
                        shape->group, shape_type_name(shape->type), shape_layout_name(shape->layout),
                        shape->m, shape->n, shape->k, shape->batch);
    if (matrices[2].type != usual_output(shape->type.input))
        used += snprintf(name + used, SHAPE_NAME_SIZE - used, "/out:%s", number_type_name(matrices[2].type));
    for (const struct matrix *x = matrices; x < matrices + 3; x++)
        if (x->ld != x->extent.width)
            used += snprintf(name + used, SHAPE_NAME_SIZE - used, "/%s:%" PRId64, x->ld_name, x->ld);
}

gemmlet_args shape_args(const struct shape *shape)
{
    struct matrix x[3];
    list_matrices(shape, x);
    return (gemmlet_args){.m = shape->m,
                          .n = shape->n,
                          .k = shape->k,
                          .a = {NULL, x[0].type, shape->layout.a, x[0].ld, x[0].ld * x[0].extent.lines},
                          .b = {NULL, x[1].type, shape->layout.b, x[1].ld, x[1].ld * x[1].extent.lines},
                          .c = {NULL, x[2].type, GEMMLET_ROW_MAJOR, x[2].ld, x[2].ld * x[2].extent.lines},
                          .precision = shape->type.precision};
}

double shape_flops(const struct shape *shape)
{
    return 2.0 * (double)shape->m * (double)shape->n * (double)shape->k * (double)shape->batch;
}

double shape_bytes(const struct shape *shape)
{
    struct matrix matrices[3];
    list_matrices(shape, matrices);
    double bytes = 0;
    for (const struct matrix *x = matrices; x < matrices + 3; x++)
        bytes += (double)x->extent.lines * (double)x->extent.width * (double)gemmlet_type_size(x->type);
    return bytes * (double)shape->batch;
}
