/* Validation: from a caller's arguments to a problem, or to a message that says what to change. */
#include "gemm/problem.h"

#include <inttypes.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/device.h"
#include "gemm/overlap.h"

#define REFUSE(...) FAIL(GEMMLET_ERROR_ARGUMENT, __VA_ARGS__)

enum { KNOWN_FLAGS = GEMMLET_NO_SCRATCH | GEMMLET_BATCH_INVARIANT, LARGEST_ARGS = 4096 };

/* Keeps the sizes that plans work out from k within 64 bits. No GPU holds a row this long. */
#define DEEPEST_K ((int64_t)1 << 36)

gemmlet_status read_args(const gemmlet_args *given, size_t size, gemmlet_args *args)
{
    size_t first_size = offsetof(gemmlet_args, flags) + sizeof args->flags;
    if (!given)
        return REFUSE("args is NULL");
    if (size < first_size || size > LARGEST_ARGS)
        return REFUSE("args_size is %zu, but gemmlet_args has from %zu to %d bytes", size, first_size,
                      LARGEST_ARGS);
    for (size_t i = sizeof *args; i < size; i++)
        if (((const char *)given)[i] != 0)
            return REFUSE(
                "args_size is %zu and byte %zu is not zero, but gemmlet %s knows only %zu bytes of args",
                size, i, gemmlet_version(), sizeof *args);
    *args = (gemmlet_args){0};
    memcpy(args, given, size < sizeof *args ? size : sizeof *args);
    return GEMMLET_OK;
}

/* One of the caller's three matrices. */
struct given {
    char name, upper;
    gemmlet_input matrix;
    const char *rows_name, *cols_name;
    int64_t rows, cols;
};

static gemmlet_status measure(const struct given *given, int64_t count, struct footprint *footprint)
{
    const gemmlet_input *matrix = &given->matrix;
    int64_t size = (int64_t)gemmlet_type_size(matrix->type);
    bool by_rows = matrix->layout == GEMMLET_ROW_MAJOR;
    int64_t lines = by_rows ? given->rows : given->cols, length = by_rows ? given->cols : given->rows;
    if (size == 0)
        return REFUSE("%c.type is %d, which is not a gemmlet_type", given->name, (int)matrix->type);
    if (!by_rows && matrix->layout != GEMMLET_COL_MAJOR)
        return REFUSE("%c.layout is %d, but must be GEMMLET_ROW_MAJOR or GEMMLET_COL_MAJOR", given->name,
                      (int)matrix->layout);
    if (matrix->ld != 0 && matrix->ld < length)
        return REFUSE("%c.ld is %" PRId64 ", but a %s-major %c with %s = %" PRId64 " needs at least %" PRId64,
                      given->name, matrix->ld, by_rows ? "row" : "column", given->upper,
                      by_rows ? given->cols_name : given->rows_name, length, length);
    if (matrix->stride < 0)
        return REFUSE("%c.stride is %" PRId64 ", but must be at least 0", given->name, matrix->stride);

    *footprint = (struct footprint){.start = (uintptr_t)matrix->data};
    if (lines == 0 || length == 0 || count == 0)
        return GEMMLET_OK;
    /* A step that is never taken is left 0, so that it cannot spoil the alignment. */
    int64_t ld = lines == 1   ? 0
                 : matrix->ld ? matrix->ld
                              : length,
            stride = count == 1 ? 0 : matrix->stride, elements;
    if (!checked_multiply_add(lines - 1, ld, length, &elements) ||
        !checked_multiply_add(count - 1, stride, elements, &elements) ||
        !checked_multiply_add(elements, size, 0, &footprint->bytes) ||
        (uintptr_t)footprint->bytes > UINTPTR_MAX - footprint->start)
        return REFUSE("%c, with %s = %" PRId64 ", %s = %" PRId64 ", %c.ld = %" PRId64 ", %c.stride = %" PRId64
                      " and count = %" PRId64 ", overflows 64-bit addresses",
                      given->upper, given->rows_name, given->rows, given->cols_name, given->cols, given->name,
                      matrix->ld, given->name, matrix->stride, count);
    footprint->length = length * size;
    footprint->lines = lines;
    footprint->ld = ld * size;
    footprint->entries = stride ? count : 1;
    footprint->stride = stride * size;
    return GEMMLET_OK;
}

static gemmlet_status check_pointer(gemmlet_device *device, const struct given *given, int64_t bytes,
                                    bool has_data)
{
    const void *data = given->matrix.data;
    size_t size = gemmlet_type_size(given->matrix.type);
    if (((uintptr_t)data & (size - 1)) != 0)
        return REFUSE("%c.data is %p, but %s elements must be aligned to %zu bytes", given->name, data,
                      number_type_name(given->matrix.type), size);
    if (has_data && !data)
        return REFUSE("%c.data is NULL", given->name);
    const struct arch_driver *driver = device->arch->driver;
    if (has_data && driver->owns && !driver->owns(device->arch, data, (size_t)bytes))
        return REFUSE("%c.data is %p, but the %" PRId64 " bytes of %c there are not memory of device %s",
                      given->name, data, bytes, given->upper, device->arch->info.name);
    return GEMMLET_OK;
}

static gemmlet_status check_options(gemmlet_device *device, int64_t count, const gemmlet_args *args,
                                    bool has_data)
{
    const int64_t sizes[] = {args->m, args->n, args->k, count};
    const char *const names[] = {"m", "n", "k", "count"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i] < 0)
            return REFUSE("%s is %" PRId64 ", but must be at least 0", names[i], sizes[i]);
    if (args->flags & ~(uint32_t)KNOWN_FLAGS)
        return REFUSE("flags is 0x%" PRIx32 ", but only the bits 0x%x are known", args->flags, KNOWN_FLAGS);
    if ((unsigned)args->precision > GEMMLET_PRECISION_SPLIT)
        return REFUSE("precision is %d, which is not a gemmlet_precision", (int)args->precision);
    if (has_data && !args->workspace && args->workspace_size != 0)
        return REFUSE("workspace_size is %zu, but workspace is NULL", args->workspace_size);
    const struct arch_driver *driver = device->arch->driver;
    if (has_data && args->workspace_size && driver->owns &&
        !driver->owns(device->arch, args->workspace, args->workspace_size))
        return REFUSE("workspace is %p, but the %zu bytes there are not memory of device %s", args->workspace,
                      args->workspace_size, device->arch->info.name);
    return GEMMLET_OK;
}

static gemmlet_status check_types(const gemmlet_args *args)
{
    gemmlet_type type = args->a.type;
    const char *name = number_type_name(type);
    if (args->b.type != type)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "a.type is %s and b.type is %s, but they must be the same",
                    name, number_type_name(args->b.type));
    if (type > GEMMLET_F64)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "a.type is %s, but inputs must be f16, bf16, f32 or f64",
                    name);
    bool narrow = gemmlet_type_size(type) == 2;
    if (args->c.type != type && !(narrow && args->c.type == GEMMLET_F32))
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "c.type is %s, but %s inputs give %s%s",
                    number_type_name(args->c.type), name, name, narrow ? " or f32" : "");
    if (type == GEMMLET_F32 && args->precision != GEMMLET_PRECISION_FULL)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "precision is %d, but f32 inputs need GEMMLET_PRECISION_FULL",
                    (int)args->precision);
    return GEMMLET_OK;
}

static gemmlet_status check_batch(const gemmlet_args *args, int64_t count, bool reads,
                                  const struct footprint *c)
{
    if (count < 2)
        return GEMMLET_OK;
    if (reads && args->a.stride == 0 && args->b.stride == 0)
        return REFUSE("a.stride and b.stride are both 0 in a batch of %" PRId64 "; only one may be shared",
                      count);
    if (args->c.stride == 0 || entries_overlap(c))
        return REFUSE("c.stride is %" PRId64 ", so the %" PRId64 " entries of C overlap; %" PRId64
                      " keeps them apart",
                      args->c.stride, count,
                      ((c->lines - 1) * c->ld + c->length) / (int64_t)gemmlet_type_size(args->c.type));
    return GEMMLET_OK;
}

static struct matrix restate(const struct footprint *footprint, const void *data, gemmlet_type type,
                             bool by_rows)
{
    /* A tight vector is better seen as one long line than as many of one element. */
    if (footprint->ld == (int64_t)gemmlet_type_size(type))
        return (struct matrix){(char *)data, 0, footprint->stride, !by_rows};
    return (struct matrix){(char *)data, footprint->ld, footprint->stride, by_rows};
}

gemmlet_status problem_from_call(gemmlet_device *device, int64_t count, double alpha, double beta,
                                 const gemmlet_args *args, bool has_data, struct problem *problem)
{
    const gemmlet_output *c = &args->c;
    const struct given given[] = {
        {'c', 'C', {c->data, c->type, c->layout, c->ld, c->stride}, "m", "n", args->m, args->n},
        {'a', 'A', args->a, "m", "k", args->m, args->k},
        {'b', 'B', args->b, "k", "n", args->k, args->n},
    };
    struct footprint footprints[COUNT_OF(given)];
    TRY(check_options(device, count, args, has_data));
    for (size_t i = 1; i <= COUNT_OF(given); i++)
        TRY(measure(&given[i % 3], count, &footprints[i % 3]));
    TRY(check_types(args));
    *problem = (struct problem){0};
    if (footprints[0].bytes == 0)
        return GEMMLET_OK;
    if (args->k > DEEPEST_K)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "k is %" PRId64 ", but can be at most %" PRId64, args->k,
                    DEEPEST_K);

    bool reads = alpha != 0 && args->k > 0;
    TRY(check_batch(args, count, reads, &footprints[0]));
    struct footprint workspace = footprint_of_range(args->workspace, args->workspace_size);
    for (size_t i = 0; i < (reads ? COUNT_OF(given) : 1); i++) {
        TRY(check_pointer(device, &given[i], footprints[i].bytes, has_data));
        if (has_data && i > 0 && footprints_overlap(&footprints[0], &footprints[i]))
            return REFUSE("c.data is %p, which makes C overlap %c at %p", c->data, given[i].upper,
                          given[i].matrix.data);
        if (has_data && footprints_overlap(&workspace, &footprints[i]))
            return REFUSE("workspace is %p, and its %zu bytes overlap %c at %p", args->workspace,
                          args->workspace_size, given[i].upper, given[i].matrix.data);
    }

    struct matrix a =
        restate(&footprints[1], args->a.data, args->a.type, args->a.layout == GEMMLET_ROW_MAJOR);
    struct matrix b =
        restate(&footprints[2], args->b.data, args->b.type, args->b.layout == GEMMLET_COL_MAJOR);
    /* With no products the sums are 0, and an alpha of -0 lets beta C keep the sign of its zeros. The inputs
     * keep their layouts, which choose the kernel that gemmlet_prepare has loaded. */
    *problem = (struct problem){
        .m = args->m,
        .n = args->n,
        .count = count,
        .type = args->a.type,
        .output_type = c->type,
        .a.by_rows = a.by_rows,
        .b.by_rows = b.by_rows,
        .c = restate(&footprints[0], c->data, c->type, c->layout == GEMMLET_ROW_MAJOR),
        .alpha = beta != 0 ? -0.0 : 0.0,
        .beta = beta,
        .invariant = args->flags & GEMMLET_BATCH_INVARIANT,
    };
    if (reads) {
        problem->k = args->k;
        problem->alpha = alpha;
        problem->a = a;
        problem->b = b;
    }
    if (!problem->c.by_rows)
        *problem = problem_swapped(problem);
    return GEMMLET_OK;
}
