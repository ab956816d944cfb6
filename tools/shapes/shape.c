/* The names, limits and sizes of a shape. */
#include "tools/shapes/shape.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/problem/packing.h"
#include "gemm/tuning/entry.h"
#include "tools/common/weights.h"

/* Of one matrix with its whole batch. Leaves room to add seven of them. */
#define MAX_MATRIX_BYTES (INT64_C(1) << 60)

gemmlet_status shape_read_layout(const char *text, struct shape_layout *layout)
{
    size_t length = strlen(text);
    if (length < 2 || length > 3 || strspn(text, "ntNT") != length)
        return FAIL(
            GEMMLET_ERROR_ARGUMENT,
            "'%.40s' is not a layout: use nn, nt, tn or tt, and a third letter t for a column-major C", text);
    layout->a = tolower((unsigned char)text[0]) == 't' ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    layout->b = tolower((unsigned char)text[1]) == 't' ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    layout->c_by_columns = tolower((unsigned char)text[2]) == 't';
    return GEMMLET_OK;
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

gemmlet_status shape_read_pointers(const char *text, enum shape_pointers *pointers)
{
    for (size_t i = 0; i < COUNT_OF(tuning_pointers); i++)
        if (strcasecmp(text, *tuning_pointers[i] ? tuning_pointers[i] : "none") == 0) {
            *pointers = (enum shape_pointers)i;
            return GEMMLET_OK;
        }
    return FAIL(GEMMLET_ERROR_ARGUMENT, "'%.40s' is not a kind of pointer array: use any, aligned or none",
                text);
}

void shape_set_beta(struct shape *shape, double beta)
{
    if (beta != 0 && !isnan(beta))
        shape->epilogue.terms |= TERM_ADDEND;
}

gemmlet_axis shape_axis(const struct shape *shape)
{
    unsigned terms = shape->epilogue.terms;
    return terms & TERM_GROUPS_M   ? GEMMLET_AXIS_M
           : terms & TERM_GROUPS_K ? GEMMLET_AXIS_K
                                   : GEMMLET_AXIS_NONE;
}

void shape_count_groups(struct shape *shape)
{
    int64_t *room = shape_axis(shape) == GEMMLET_AXIS_K ? &shape->k : &shape->m;
    if (shape->group_sizes && shape->batch == 1)
        shape->batch = shape->group_sizes->count;
    if (shape->group_sizes && *room == 0)
        *room = max64(shape->group_sizes->total, 1);
}

static unsigned along_axis(const struct shape *shape)
{
    static const unsigned matrices[] = {[GEMMLET_AXIS_M] = 1 | 4, [GEMMLET_AXIS_K] = 1 | 2};
    return matrices[shape_axis(shape)];
}

unsigned shape_shared(const struct shape *shape)
{
    return shape->shared | along_axis(shape);
}

struct routing shape_routing(const struct shape *shape, uint64_t seed)
{
    return (struct routing){shape->batch, shape_axis(shape) == GEMMLET_AXIS_K ? shape->k : shape->m,
                            shape->group_sizes ? shape->group_sizes->each : NULL, seed};
}

int64_t shape_idle_groups(const struct shape *shape, uint64_t seed)
{
    return shape_axis(shape) == GEMMLET_AXIS_M ? routing_ends(shape_routing(shape, seed), NULL) : 0;
}

const char *shape_layout_name(struct shape_layout layout)
{
    return tuning_layouts[4 * layout.c_by_columns + 2 * (layout.a == GEMMLET_COL_MAJOR) +
                          (layout.b == GEMMLET_COL_MAJOR)];
}

struct sized {
    const char *name, *ld_name;
    gemmlet_type type;
    gemmlet_layout layout;
    struct extent extent;
    int64_t ld;
};

/* A, B and C, with the defaults filled in. */
static void list_matrices(const struct shape *shape, struct sized matrices[3])
{
    gemmlet_args types = args_of_types(shape->type, shape->out ? shape->out : usual_output(shape->type));
    gemmlet_layout a = shape->layout.a, b = shape->layout.b;
    gemmlet_layout c = shape->layout.c_by_columns ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    matrices[0] = (struct sized){"A", "lda", types.a.type, a, extent_of(a, shape->m, shape->k), shape->lda};
    matrices[1] = (struct sized){"B", "ldb", types.b.type, b, extent_of(b, shape->k, shape->n), shape->ldb};
    matrices[2] = (struct sized){"C", "ldc", types.c.type, c, extent_of(c, shape->m, shape->n), shape->ldc};
    for (int i = 0; i < 3; i++)
        if (matrices[i].ld == 0)
            matrices[i].ld = matrices[i].extent.width;
}

gemmlet_args args_of_types(struct input_types types, gemmlet_type output)
{
    bool rounds = types.second && (types.input == GEMMLET_F32 || types.second == GEMMLET_F32);
    return (gemmlet_args){.a.type = types.input,
                          .b.type = types.second ? types.second : types.input,
                          .c.type = output,
                          .precision = types.precision,
                          .flags = rounds ? GEMMLET_ROUND_INPUT : 0};
}

static gemmlet_status validate_groups(const struct shape *shape)
{
    const struct group_sizes *sizes = shape->group_sizes;
    if (!shape_axis(shape))
        return sizes ? FAIL(GEMMLET_ERROR_ARGUMENT,
                            "group sizes need the part groups_m or groups_k in the epilogue")
                     : GEMMLET_OK;
    int64_t room = shape_routing(shape, 0).room;
    char side = shape_axis(shape) == GEMMLET_AXIS_K ? 'k' : 'm';
    if (shape->pointers)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "pointers is %s, but a grouped product takes no arrays of pointers",
                    tuning_pointers[shape->pointers]);
    if (max64(room, shape->batch) > MOST_TOKENS)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "%c is %" PRId64 " and batch is %" PRId64 ", but with groups each can be at most 2^30",
                    side, room, shape->batch);
    if (sizes && sizes->count != shape->batch)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "batch is %" PRId64 ", but %" PRId64 " groups' sizes are listed",
                    shape->batch, sizes->count);
    if (sizes && sizes->total > room)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "%c is %" PRId64 ", but the groups' sizes add up to %" PRId64,
                    side, room, sizes->total);
    return GEMMLET_OK;
}

gemmlet_status shape_validate(const struct shape *shape)
{
    struct sized matrices[3];
    list_matrices(shape, matrices);
    TRY(validate_groups(shape));
    struct weight_form weights = weight_form(shape->type.scaling);
    if (weights.format && (shape->k % weights.k_step != 0 || shape->k > DEEPEST_PACKING))
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "k is %" PRId64 ", but for %s it must be a multiple of %d, up to 2^26", shape->k,
                    input_types_spell(shape->type).text, weights.k_step);
    if ((shape->shared & ~along_axis(shape)) > 2)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "shared is %s, but a batch can share only a or b",
                    tuning_matrices[shape->shared]);
    if ((shape->pointers && shape->shared) || (shape->pointers == SHAPE_ALIGNED_POINTERS && shape->unaligned))
        return FAIL(GEMMLET_ERROR_ARGUMENT, "%s is %s, but that is for strided batches, and pointers is %s",
                    shape->shared ? "shared" : "unaligned",
                    tuning_matrices[shape->shared ? shape->shared : shape->unaligned],
                    tuning_pointers[shape->pointers]);
    for (const struct sized *x = matrices; x < matrices + 3; x++) {
        if (x->ld < x->extent.width)
            return FAIL(GEMMLET_ERROR_ARGUMENT,
                        "%s is %" PRId64 ", but %s in layout %s needs at least %" PRId64, x->ld_name, x->ld,
                        x->name, shape_layout_name(shape->layout), x->extent.width);
        double bytes = (double)x->ld * (double)x->extent.lines *
                       (along_axis(shape) >> (x - matrices) & 1 ? 1 : (double)shape->batch) *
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
                        shape->group, input_types_spell(shape->type).text, shape_layout_name(shape->layout),
                        shape->m, shape->n, shape->k, shape->batch);
    if (matrices[2].type != usual_output(shape->type))
        used += snprintf(name + used, SHAPE_NAME_SIZE - used, "/out:%s", number_type_name(matrices[2].type));
    for (const struct sized *x = matrices; x < matrices + 3; x++)
        if (x->ld != x->extent.width)
            used += snprintf(name + used, SHAPE_NAME_SIZE - used, "/%s:%" PRId64, x->ld_name, x->ld);
    struct spelling epilogue = epilogue_spell(shape->epilogue);
    const char *const words[][2] = {{"unaligned", tuning_matrices[shape->unaligned]},
                                    {"shared", tuning_matrices[shape->shared & ~along_axis(shape)]},
                                    {"pointers", tuning_pointers[shape->pointers]},
                                    {"epilogue", epilogue.text}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (*words[i][1])
            used += snprintf(name + used, SHAPE_NAME_SIZE - used, "/%s:%s", words[i][0], words[i][1]);
    if (shape->group_sizes)
        snprintf(name + used, SHAPE_NAME_SIZE - used, "/sizes:%016" PRIx64, shape->group_sizes->hash);
}

static void add_epilogue(struct epilogue_parts epilogue, gemmlet_input like_c, gemmlet_args *args)
{
    unsigned terms = epilogue.terms;
    gemmlet_vector scale = {.type = GEMMLET_F32}, bias = {.type = like_c.type};
    args->activation = epilogue.activation;
    if (terms & TERM_SCALE_M)
        args->scale_m = scale;
    if (terms & TERM_SCALE_N)
        args->scale_n = scale;
    if (terms & TERM_BIAS_M)
        args->bias_m = bias;
    if (terms & TERM_BIAS_N)
        args->bias_n = bias;
    if (terms & TERM_ADDEND)
        args->addend = like_c;
    if (terms & TERM_SAVE)
        args->save_z = args->c;
    if (terms & TERM_DERIVATIVE)
        args->derivative_at = like_c;
    if (terms & TERM_GATE) {
        args->b2 = args->b;
        args->scale_n2 = args->scale_n;
        args->bias_n2 = args->bias_n;
    }
}

gemmlet_args shape_args(const struct shape *shape)
{
    struct sized x[3];
    list_matrices(shape, x);
    gemmlet_input matrices[3];
    unsigned unaligned = shape->pointers ? 0 : shape->unaligned; /* an array itself is aligned */
    for (int i = 0; i < 3; i++)
        matrices[i] = (gemmlet_input){
            (void *)(uintptr_t)(unaligned >> i & 1 ? gemmlet_type_size(x[i].type) : 0), x[i].type,
            x[i].layout, x[i].ld,
            shape->pointers || (shape_shared(shape) >> i & 1) ? 0 : x[i].ld * x[i].extent.lines};
    gemmlet_input c = matrices[2];
    gemmlet_args args = args_of_types(shape->type, c.type);
    args.m = shape->m;
    args.n = shape->n;
    args.k = shape->k;
    args.a = matrices[0];
    args.b = matrices[1];
    args.c = (gemmlet_output){(void *)c.data, c.type, c.layout, c.ld, c.stride};
    args.flags |= (shape->pointers ? GEMMLET_POINTER_ARRAYS : 0) |
                  (shape->pointers == SHAPE_ALIGNED_POINTERS ? GEMMLET_ALIGNED_POINTERS : 0);
    add_epilogue(shape->epilogue, c, &args);
    args.group_axis = shape_axis(shape);
    args.gather.rows = shape->epilogue.terms & TERM_GATHER ? shape_routing(shape, 0).room : 0;
    args.scatter.rows = shape->epilogue.terms & TERM_SCATTER ? shape->m : 0;
    if (shape->type.scaling >= SCALING_BLOCKS) {
        args.scale_a = args.scale_b = (gemmlet_input){.type = GEMMLET_F32, .layout = GEMMLET_COL_MAJOR};
        args.scale_b2 = args.b2.type ? args.scale_b : args.b2;
        args.block_n = shape->type.scaling == SCALING_LINES;
    }
    return args;
}

gemmlet_args shape_call(const struct shape *shape, enum arch_target target)
{
    gemmlet_args args = shape_args(shape);
    struct packing packing = {shape->type.scaling, .depth = round_up(shape->k, BRICK_K)};
    if (!is_bricks(packing.scaling))
        return args;
    args.b =
        (gemmlet_input){NULL, GEMMLET_I8, GEMMLET_PACKED, packing_tag(packing, target, shape->n, shape->k),
                        args.b.stride ? packing_bytes(packing, shape->n) : 0};
    args.b2 = args.b2.type ? args.b : args.b2;
    return args;
}

static int count_terms(const struct shape *shape, unsigned terms)
{
    return __builtin_popcount(shape->epilogue.terms & terms);
}

/* The share of the group axis that the groups take. */
static double filled_share(const struct shape *shape)
{
    return shape->group_sizes ? (double)shape->group_sizes->total / (double)shape_routing(shape, 0).room : 1;
}

double shape_flops(const struct shape *shape)
{
    return (number_is_complex(shape->type.input) ? 8.0 : 2.0) * (1 + count_terms(shape, TERM_GATE)) *
           (double)shape->m * (double)shape->n * (double)shape->k *
           (shape_axis(shape) ? filled_share(shape) : (double)shape->batch);
}

/* Of A, B or C, with its share of any scales along k. */
static double element_bytes(const struct shape *shape, int matrix, gemmlet_type type)
{
    int scaling = shape->type.scaling;
    struct weight_form weights = weight_form(scaling);
    if (matrix == 1 && weights.format)
        return weights.bits / 8.0 + (double)weights.scale_bytes / weights.group;
    bool by_lines = matrix == 0 ? scaling >= SCALING_BLOCKS : matrix == 1 && scaling == SCALING_LINES;
    return (double)gemmlet_type_size(type) + (by_lines ? 4.0 / SCALE_BLOCK : 0);
}

static double bytes_of(const struct shape *shape, int64_t entries, double axis_share)
{
    struct sized x[3];
    list_matrices(shape, x);
    const int alike[] = {1, 1 + count_terms(shape, TERM_GATE),
                         1 + count_terms(shape, TERM_ADDEND | TERM_SAVE | TERM_DERIVATIVE)};
    double bytes = 0;
    for (int i = 0; i < 3; i++)
        bytes += alike[i] * (double)x[i].extent.lines * (double)x[i].extent.width *
                 element_bytes(shape, i, x[i].type) *
                 (along_axis(shape) >> i & 1 ? axis_share
                  : shape->shared >> i & 1   ? 1
                                             : (double)entries);
    return bytes;
}

double shape_bytes(const struct shape *shape)
{
    return bytes_of(shape, shape->batch, 1);
}

double shape_traffic(const struct shape *shape, uint64_t seed)
{
    return bytes_of(shape, shape->batch - shape_idle_groups(shape, seed), filled_share(shape));
}
