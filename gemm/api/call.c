/* Reads a call's arguments, and works out the memory that each takes. */
#include "gemm/api/call.h"

#include <inttypes.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/problem/types.h"

enum { LARGEST_STRUCT = 4096 };

gemmlet_status read_sized(const char *size_name, const char *type, const void *given, size_t size,
                          size_t first_size, void *copy, size_t known)
{
    if (size < first_size || size > LARGEST_STRUCT)
        return REFUSE("%s is %zu, but %s has from %zu to %d bytes", size_name, size, type, first_size,
                      LARGEST_STRUCT);
    for (size_t i = known; i < size; i++)
        if (((const char *)given)[i] != 0)
            return REFUSE("%s is %zu and byte %zu is not zero, but gemmlet %s knows only %zu bytes of %s",
                          size_name, size, i, gemmlet_version(), known, type);
    memset(copy, 0, known);
    memcpy(copy, given, size < known ? size : known);
    return GEMMLET_OK;
}

/* Outputs come first. A vector, a scalar or an index is seen as a matrix of one row. */
static const struct argument arguments[] = {
#define FIELD(name, title, to) #name, title, offsetof(gemmlet_args, name), offsetof(struct problem, to)
    {FIELD(c, "C", c), OUTPUT, M, N, ALWAYS, PRODUCT},
    {FIELD(save_z, "save_z", saved), OUTPUT, M, N, ALWAYS, TERM},
    {FIELD(a, "A", a), INPUT, M, K, MULTIPLIED, PRODUCT},
    {FIELD(b, "B", b), INPUT, K, N, MULTIPLIED, PRODUCT},
    {FIELD(b2, "B2", b2), INPUT, K, N, MULTIPLIED, LIKE_B},
    {FIELD(scale_a, "scale_a", block_scales[OPERAND_A]), INPUT, M, K_BLOCKS, MULTIPLIED, SCALE},
    {FIELD(scale_b, "scale_b", block_scales[OPERAND_B]), INPUT, K_BLOCKS, N_BLOCKS, MULTIPLIED, SCALE},
    {FIELD(scale_b2, "scale_b2", block_scales[OPERAND_FURTHER]), INPUT, K_BLOCKS, N_BLOCKS, MULTIPLIED,
     SCALE},
    {FIELD(addend, "addend", addend), INPUT, M, N, ADDED, TERM},
    {FIELD(derivative_at, "derivative_at", derivative_at), INPUT, M, N, ALWAYS, TERM},
    {FIELD(scale_m, "scale_m", rows.scales[0]), VECTOR, ONE, M, MULTIPLIED, SCALE},
    {FIELD(scale_n, "scale_n", cols.scales[0]), VECTOR, ONE, N, MULTIPLIED, SCALE},
    {FIELD(bias_m, "bias_m", rows.biases[0]), VECTOR, ONE, M, ALWAYS, BIAS},
    {FIELD(bias_n, "bias_n", cols.biases[0]), VECTOR, ONE, N, ALWAYS, BIAS},
    {FIELD(scale_n2, "scale_n2", cols.scales[1]), VECTOR, ONE, N, MULTIPLIED, SCALE},
    {FIELD(bias_n2, "bias_n2", cols.biases[1]), VECTOR, ONE, N, ALWAYS, BIAS},
    {FIELD(device_alpha, "device_alpha", device_alpha), SCALAR, ONE, ONE, MULTIPLIED, BIAS},
    {FIELD(device_beta, "device_beta", device_beta), SCALAR, ONE, ONE, ALWAYS, BIAS},
    {FIELD(group_ends, "group_ends", group_ends), INDEX, ONE, GROUPS, ALWAYS, WHOLE},
    {FIELD(gather.data, "gather", group_ends), INDEX, ONE, GATHERED, MULTIPLIED, WHOLE},
    {FIELD(scatter.data, "scatter", group_ends), INDEX, ONE, SCATTERED, ALWAYS, WHOLE},
};

_Static_assert(COUNT_OF(arguments) == MOST_ARGUMENTS, "each has a place in the list");

const char *const dimension_names[] = {"m", "n", "k", "rows", "count", "rows", "rows", "k/128", "n/block_n"};

gemmlet_status call_measure(struct given *given, int64_t rows, int64_t cols, int64_t count)
{
    const gemmlet_input *matrix = &given->matrix;
    const char *name = given->is->name;
    bool by_rows = matrix->layout == GEMMLET_ROW_MAJOR;
    int64_t lines = by_rows ? rows : cols, length = by_rows ? cols : rows, size = given->size;
    if (size == 0)
        return REFUSE("%s.type is %d, which is not a gemmlet_type", name, (int)matrix->type);
    if (!by_rows && matrix->layout != GEMMLET_COL_MAJOR)
        return REFUSE("%s.layout is %d, but must be GEMMLET_ROW_MAJOR or GEMMLET_COL_MAJOR", name,
                      (int)matrix->layout);
    if (matrix->ld < 0)
        return REFUSE("%s.ld is %" PRId64 ", but must be at least 0", name, matrix->ld);
    /* With one line the ld is never used, and views of tensors have any value there. */
    if (lines > 1 && matrix->ld != 0 && matrix->ld < length)
        return REFUSE("%s.ld is %" PRId64 ", but a %s-major %s with %s = %" PRId64 " needs at least %" PRId64,
                      name, matrix->ld, by_rows ? "row" : "column", given->is->title,
                      dimension_names[by_rows ? given->is->cols : given->is->rows], length, length);
    if (matrix->stride < 0 || (given->indirect && matrix->stride != 0))
        return REFUSE("%s.stride is %" PRId64 ", but must be %s", name, matrix->stride,
                      given->indirect ? "0 with GEMMLET_POINTER_ARRAYS" : "at least 0");
    if (lines == 0 || length == 0 || count == 0)
        return GEMMLET_OK;

    /* A step that is never taken is left 0, so that it cannot spoil the alignment. */
    int64_t ld = lines == 1 ? 0 : matrix->ld ? matrix->ld : length, stride = count == 1 ? 0 : matrix->stride;
    int64_t elements, bytes, array;
    uintptr_t start = (uintptr_t)matrix->data;
    if (!checked_multiply_add(lines - 1, ld, length, &elements) ||
        !checked_multiply_add(count - 1, stride, elements, &elements) ||
        !checked_multiply_add(elements, size, 0, &bytes) || (uintptr_t)bytes > UINTPTR_MAX - start ||
        (given->indirect && !checked_multiply_add(count, max64(bytes, sizeof(void *)), 0, &array)))
        return REFUSE("%s, with %s = %" PRId64 ", %s = %" PRId64 ", %s.ld = %" PRId64 ", %s.stride = %" PRId64
                      " and count = %" PRId64 ", overflows 64-bit addresses",
                      given->is->title, dimension_names[given->is->rows], rows,
                      dimension_names[given->is->cols], cols, name, matrix->ld, name, matrix->stride, count);
    given->footprint =
        (struct footprint){start, bytes, length * size, lines, ld * size, stride ? count : 1, stride * size};
    return GEMMLET_OK;
}

/* A matrix that has a group axis is one for all the groups, and may have an index for its rows. */
static gemmlet_status measure_grouped(const struct call *call, struct given *given, int64_t rows,
                                      int64_t cols)
{
    const gemmlet_args *args = call->args;
    const struct argument *is = given->is;
    enum dimension axis = args->group_axis == GEMMLET_AXIS_M ? M : K;
    if (is->rows != axis && is->cols != axis)
        return call_measure(given, rows, cols, call->count);
    if (given->matrix.stride != 0)
        return REFUSE("%s.stride is %" PRId64 ", but must be 0, since the groups share %s", is->name,
                      given->matrix.stride, is->title);
    if (is->rows == axis && is->use == MULTIPLIED)
        given->index = args->gather;
    else if (is->rows == M && (is->typing == PRODUCT || is->use == ADDED))
        given->index = args->scatter;
    if (given->index.rows && given->matrix.layout == GEMMLET_COL_MAJOR && is->typing != SCALE)
        return UNSUPPORTED("%s.layout is GEMMLET_COL_MAJOR, but %s needs a row-major %s", is->name,
                           is->use == MULTIPLIED ? "gather" : "scatter", is->title);
    return call_measure(given, given->index.rows ? given->index.rows : rows, cols, 1);
}

/* Packed weights are seen as one row of bytes. */
static gemmlet_status measure_packed(struct call *call, struct given *given)
{
    const gemmlet_args *args = call->args;
    gemmlet_input *matrix = &given->matrix;
    const char *name = given->is->name;
    if (matrix->type != GEMMLET_I8 ||
        !packing_read(matrix->ld, call->target, args->n, args->k, &call->packing))
        return REFUSE(
            "%s.layout is GEMMLET_PACKED, but %s is not what gemmlet_pack gives on this device for n = %" PRId64
            " and k = %" PRId64,
            name, name, args->n, args->k);
    if (args->b2.type && args->b2.layout == GEMMLET_PACKED && args->b.ld != args->b2.ld)
        return REFUSE("b2 must be packed from the same format, group size and g_idx as b");
    if (((uintptr_t)matrix->data | (uintptr_t)matrix->stride) % 16 != 0)
        return REFUSE("%s.data is %p and %s.stride is %" PRId64
                      ", but packed weights are aligned to 16 bytes",
                      name, matrix->data, name, matrix->stride);
    *matrix = (gemmlet_input){matrix->data, GEMMLET_I8, GEMMLET_ROW_MAJOR, 0, matrix->stride};
    return call_measure(given, 1, packing_bytes(call->packing, args->n), call->count);
}

/* Adds the argument to the call's list, if it is required or has any field set, even without its type. */
static gemmlet_status take(struct call *call, const struct argument *is)
{
    const gemmlet_args *args = call->args;
    const void *field = (const char *)args + is->from;
    gemmlet_vector vector = {0};
    gemmlet_input matrix;
    int64_t tokens = args->group_axis == GEMMLET_AXIS_M ? args->m : args->k;
    const int64_t sizes[] = {[M] = args->m,
                             [N] = args->n,
                             [K] = args->k,
                             [ONE] = 1,
                             [GROUPS] = args->group_axis ? call->count : 0,
                             [GATHERED] = args->gather.rows ? tokens : 0,
                             [SCATTERED] = args->scatter.rows ? tokens : 0,
                             [K_BLOCKS] = divide_up(args->k, SCALE_BLOCK),
                             [N_BLOCKS] = divide_up(args->n, args->block_n == 1 ? 1 : SCALE_BLOCK)};
    if (is->kind == INDEX && sizes[is->cols] > 0)
        vector = (gemmlet_vector){.data = *(const void *const *)field, .type = GEMMLET_I32};
    else if (is->kind == VECTOR)
        vector = *(const gemmlet_vector *)field;
    else if (is->kind == SCALAR && *(const void *const *)field)
        vector = (gemmlet_vector){.data = *(const void *const *)field, .type = scalar_type(args->c.type)};
    if (is->kind >= VECTOR)
        matrix = (gemmlet_input){vector.data, vector.type, GEMMLET_ROW_MAJOR, 0, vector.stride};
    else
        memcpy(&matrix, field, sizeof matrix); /* a gemmlet_output has the same members */
    if (is->typing != PRODUCT && !matrix.type && !matrix.data && !matrix.ld && !matrix.stride &&
        (is->kind >= VECTOR ? !vector.single : !matrix.layout))
        return GEMMLET_OK;
    if (vector.single != 0 && vector.single != 1)
        return REFUSE("%s.single is %d, but must be 0 or 1", is->name, (int)vector.single);
    *call->end = (struct given){is, matrix, (int64_t)gemmlet_type_size(matrix.type),
                                .indirect = is->kind < VECTOR && (args->flags & GEMMLET_POINTER_ARRAYS)};
    if (matrix.layout == GEMMLET_PACKED && is->rows == K)
        return measure_packed(call, call->end++);
    if (args->group_axis && is->kind < VECTOR)
        return measure_grouped(call, call->end++, sizes[is->rows], sizes[is->cols]);
    return call_measure(call->end++, sizes[is->rows], vector.single ? 1 : sizes[is->cols], call->count);
}

gemmlet_status call_list_arguments(struct call *call)
{
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        TRY(take(call, &arguments[i]));
    return GEMMLET_OK;
}
