/* The names, limits and sizes of a shape. */
#include "tools/harness/shape.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/tuning_entry.h"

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
    for (size_t i = 0; i < COUNT_OF(tuning_layouts); i++)
        if (strcasecmp(text, tuning_layouts[i]) == 0) {
            layout->a = i & 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
            layout->b = i & 1 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
            return GEMMLET_OK;
        }
    return FAIL(GEMMLET_ERROR_ARGUMENT, "'%.40s' is not a layout: use nn, nt, tn or tt", text);
}

gemmlet_status shape_read_matrices(const char *text, unsigned *matrices)
{
    if (text[strspn(text, "abcABC")])
        return FAIL(GEMMLET_ERROR_ARGUMENT, "'%.40s' does not name matrices: use the letters a, b and c",
                    text);
    for (*matrices = 0; *text; text++)
        *matrices |= 1U << (tolower((unsigned char)*text) - 'a');
    return GEMMLET_OK;
}

const char *shape_type_name(struct shape_type type)
{
    return type.precision == GEMMLET_PRECISION_TF32 ? "tf32" : number_type_name(type.input);
}

const char *shape_layout_name(struct shape_layout layout)
{
    return tuning_layouts[2 * (layout.a == GEMMLET_COL_MAJOR) + (layout.b == GEMMLET_COL_MAJOR)];
}

static gemmlet_type usual_output(gemmlet_type input)
{
    if (input == GEMMLET_I8)
        return GEMMLET_I32;
    return input == GEMMLET_E4M3 || input == GEMMLET_E5M2 ? GEMMLET_BF16 : input;
}

struct sized {
    const char *name, *ld_name;
    gemmlet_type type;
    struct extent extent;
    int64_t ld;
};

/* A, B and C, with the defaults filled in. */
static void list_matrices(const struct shape *shape, struct sized matrices[3])
{
    gemmlet_type input = shape->type.input;
    gemmlet_type output = shape->out ? shape->out : usual_output(input);
    matrices[0] =
        (struct sized){"A", "lda", input, extent_of(shape->layout.a, shape->m, shape->k), shape->lda};
    matrices[1] =
        (struct sized){"B", "ldb", input, extent_of(shape->layout.b, shape->k, shape->n), shape->ldb};
    matrices[2] = (struct sized){"C", "ldc", output, {shape->m, shape->n}, shape->ldc};
    for (int i = 0; i < 3; i++)
        if (matrices[i].ld == 0)
            matrices[i].ld = matrices[i].extent.width;
}

gemmlet_status shape_validate(const struct shape *shape)
{
    struct sized matrices[3];
    list_matrices(shape, matrices);
    if (shape->shared > 2)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "shared is %s, but a batch can share only a or b",
                    tuning_matrices[shape->shared]);
    for (const struct sized *x = matrices; x < matrices + 3; x++) {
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
    struct sized matrices[3];
    list_matrices(shape, matrices);
    int used = snprintf(name, SHAPE_NAME_SIZE, "%s/%s/%s/%" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64,
                        shape->group, shape_type_name(shape->type), shape_layout_name(shape->layout),
                        shape->m, shape->n, shape->k, shape->batch);
    if (matrices[2].type != usual_output(shape->type.input))
        used += snprintf(name + used, SHAPE_NAME_SIZE - used, "/out:%s", number_type_name(matrices[2].type));
    for (const struct sized *x = matrices; x < matrices + 3; x++)
        if (x->ld != x->extent.width)
            used += snprintf(name + used, SHAPE_NAME_SIZE - used, "/%s:%" PRId64, x->ld_name, x->ld);
    snprintf(name + used, SHAPE_NAME_SIZE - used, "%s%s%s%s", shape->unaligned ? "/unaligned:" : "",
             tuning_matrices[shape->unaligned], shape->shared ? "/shared:" : "",
             tuning_matrices[shape->shared]);
}

gemmlet_args shape_args(const struct shape *shape)
{
    struct sized x[3];
    list_matrices(shape, x);
    void *data[3];
    int64_t strides[3];
    for (int i = 0; i < 3; i++) {
        data[i] = (void *)(uintptr_t)(shape->unaligned >> i & 1 ? gemmlet_type_size(x[i].type) : 0);
        strides[i] = shape->shared >> i & 1 ? 0 : x[i].ld * x[i].extent.lines;
    }
    return (gemmlet_args){.m = shape->m,
                          .n = shape->n,
                          .k = shape->k,
                          .a = {data[0], x[0].type, shape->layout.a, x[0].ld, strides[0]},
                          .b = {data[1], x[1].type, shape->layout.b, x[1].ld, strides[1]},
                          .c = {data[2], x[2].type, GEMMLET_ROW_MAJOR, x[2].ld, strides[2]},
                          .precision = shape->type.precision};
}

double shape_flops(const struct shape *shape)
{
    return 2.0 * (double)shape->m * (double)shape->n * (double)shape->k * (double)shape->batch;
}

double shape_bytes(const struct shape *shape)
{
    struct sized matrices[3];
    list_matrices(shape, matrices);
    double bytes = 0;
    for (const struct sized *x = matrices; x < matrices + 3; x++)
        bytes += (double)x->extent.lines * (double)x->extent.width * (double)gemmlet_type_size(x->type) *
                 (shape->shared >> (x - matrices) & 1 ? 1 : (double)shape->batch);
    return bytes;
}
