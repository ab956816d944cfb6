/* Checks every field of a call, and restates it as a problem. */
#include "gemm/api/validate.h"

#include <inttypes.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/api/overlap.h"
#include "gemm/module/device.h"
#include "gemm/problem/types.h"

#define REFUSE(...) FAIL(GEMMLET_ERROR_ARGUMENT, __VA_ARGS__)

enum {
    KNOWN_FLAGS = GEMMLET_NO_SCRATCH | GEMMLET_BATCH_INVARIANT | GEMMLET_ROUND_INPUT |
                  GEMMLET_POINTER_ARRAYS | GEMMLET_ALIGNED_POINTERS,
    LARGEST_ARGS = 4096
};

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

/* ---- The caller's memory ---- */

struct dimension {
    const char *name;
    int64_t size;
};

/* A matrix, or a vector or scalar seen as a matrix of one row. */
struct given {
    const char *name, *title; /* "c" and "C" */
    gemmlet_input matrix;
    struct dimension rows, cols;
    bool indirect, written;
    bool used;                  /* by this call */
    struct footprint footprint; /* of one entry, if it is indirect */
    struct matrix *to_matrix;   /* where the problem keeps it */
    struct vector *to_vector;
};

enum { MOST_GIVEN = 15 };

struct call {
    gemmlet_device *device;
    const gemmlet_args *args;
    int64_t count;
    bool has_data;
    int size;
    struct given given[MOST_GIVEN]; /* what is written comes first */
};

static gemmlet_status check_fields(const struct given *given, int64_t lines, int64_t length)
{
    const gemmlet_input *matrix = &given->matrix;
    bool by_rows = matrix->layout == GEMMLET_ROW_MAJOR;
    if (gemmlet_type_size(matrix->type) == 0)
        return REFUSE("%s.type is %d, which is not a gemmlet_type", given->name, (int)matrix->type);
    if (!by_rows && matrix->layout != GEMMLET_COL_MAJOR)
        return REFUSE("%s.layout is %d, but must be GEMMLET_ROW_MAJOR or GEMMLET_COL_MAJOR", given->name,
                      (int)matrix->layout);
    if (matrix->ld < 0)
        return REFUSE("%s.ld is %" PRId64 ", but must be at least 0", given->name, matrix->ld);
    /* With one line the ld is never used, and views of tensors have any value there. */
    if (lines > 1 && matrix->ld != 0 && matrix->ld < length)
        return REFUSE("%s.ld is %" PRId64 ", but a %s-major %s with %s = %" PRId64 " needs at least %" PRId64,
                      given->name, matrix->ld, by_rows ? "row" : "column", given->title,
                      by_rows ? given->cols.name : given->rows.name, length, length);
    if (matrix->stride < 0)
        return REFUSE("%s.stride is %" PRId64 ", but must be at least 0", given->name, matrix->stride);
    if (given->indirect && matrix->stride != 0)
        return REFUSE("%s.stride is %" PRId64 ", but must be 0 with GEMMLET_POINTER_ARRAYS", given->name,
                      matrix->stride);
    return GEMMLET_OK;
}

static gemmlet_status measure(struct given *given, int64_t count)
{
    const gemmlet_input *matrix = &given->matrix;
    struct footprint *footprint = &given->footprint;
    int64_t size = (int64_t)gemmlet_type_size(matrix->type);
    bool by_rows = matrix->layout == GEMMLET_ROW_MAJOR;
    int64_t lines = by_rows ? given->rows.size : given->cols.size;
    int64_t length = by_rows ? given->cols.size : given->rows.size;
    TRY(check_fields(given, lines, length));
    *footprint = (struct footprint){.start = (uintptr_t)matrix->data};
    if (lines == 0 || length == 0 || count == 0)
        return GEMMLET_OK;
    /* A step that is never taken is left 0, so that it cannot spoil the alignment. */
    int64_t ld = matrix->ld ? matrix->ld : length, stride = count == 1 ? 0 : matrix->stride, elements, array;
    ld = lines == 1 ? 0 : ld;
    if (!checked_multiply_add(lines - 1, ld, length, &elements) ||
        !checked_multiply_add(count - 1, stride, elements, &elements) ||
        !checked_multiply_add(elements, size, 0, &footprint->bytes) ||
        (uintptr_t)footprint->bytes > UINTPTR_MAX - footprint->start ||
        (given->indirect && !checked_multiply_add(count, max64(footprint->bytes, sizeof(void *)), 0, &array)))
        return REFUSE("%s, with %s = %" PRId64 ", %s = %" PRId64 ", %s.ld = %" PRId64 ", %s.stride = %" PRId64
                      " and count = %" PRId64 ", overflows 64-bit addresses",
                      given->title, given->rows.name, given->rows.size, given->cols.name, given->cols.size,
                      given->name, matrix->ld, given->name, matrix->stride, count);
    footprint->length = length * size;
    footprint->lines = lines;
    footprint->ld = ld * size;
    footprint->entries = stride ? count : 1;
    footprint->stride = stride * size;
    return GEMMLET_OK;
}

static gemmlet_status add(struct call *call, struct given given)
{
    call->given[call->size] = given;
    return measure(&call->given[call->size++], call->count);
}

static gemmlet_input as_input(gemmlet_output output)
{
    return (gemmlet_input){output.data, output.type, output.layout, output.ld, output.stride};
}

/* A field that was set without the type is reported, not ignored. */
static bool is_given(gemmlet_input matrix)
{
    return matrix.type || matrix.data || matrix.layout || matrix.ld || matrix.stride;
}

static gemmlet_status add_matrices(struct call *call, bool multiplies, bool adds, struct problem *p)
{
    const gemmlet_args *args = call->args;
    const struct dimension m = {"m", args->m}, n = {"n", args->n}, k = {"k", args->k};
    bool indirect = args->flags & GEMMLET_POINTER_ARRAYS;
#define MATRIX(name, title, matrix, rows, cols, written, used, to) \
    add(call, (struct given){name, title, matrix, rows, cols, indirect, written, used, {0}, to, NULL})
    TRY(MATRIX("c", "C", as_input(args->c), m, n, true, true, &p->c));
    if (is_given(as_input(args->save_z)))
        TRY(MATRIX("save_z", "save_z", as_input(args->save_z), m, n, true, true, &p->saved));
    TRY(MATRIX("a", "A", args->a, m, k, false, multiplies, &p->a));
    TRY(MATRIX("b", "B", args->b, k, n, false, multiplies, &p->b));
    if (is_given(args->b2))
        TRY(MATRIX("b2", "B2", args->b2, k, n, false, multiplies, &p->b2));
    if (is_given(args->addend))
        TRY(MATRIX("addend", "addend", args->addend, m, n, false, adds, &p->addend));
    if (is_given(args->derivative_at))
        TRY(MATRIX("derivative_at", "derivative_at", args->derivative_at, m, n, false, true,
                   &p->derivative_at));
#undef MATRIX
    return GEMMLET_OK;
}

static gemmlet_status add_vector(struct call *call, const char *name, gemmlet_vector vector,
                                 struct dimension length, bool used, struct vector *to)
{
    gemmlet_input matrix = {vector.data, vector.type, GEMMLET_ROW_MAJOR, 0, vector.stride};
    if (!vector.type && !vector.data && !vector.single && !vector.stride)
        return GEMMLET_OK;
    if (vector.single != 0 && vector.single != 1)
        return REFUSE("%s.single is %d, but must be 0 or 1", name, (int)vector.single);
    length.size = vector.single ? 1 : length.size;
    return add(call, (struct given){name, name, matrix, {"rows", 1}, length, .used = used, .to_vector = to});
}

static gemmlet_status add_vectors(struct call *call, bool multiplies, struct problem *p)
{
    const gemmlet_args *args = call->args;
    const struct dimension m = {"m", args->m}, n = {"n", args->n}, one = {"n", 1};
    TRY(add_vector(call, "scale_m", args->scale_m, m, multiplies, &p->rows.scales[0]));
    TRY(add_vector(call, "scale_n", args->scale_n, n, multiplies, &p->cols.scales[0]));
    TRY(add_vector(call, "bias_m", args->bias_m, m, true, &p->rows.biases[0]));
    TRY(add_vector(call, "bias_n", args->bias_n, n, true, &p->cols.biases[0]));
    TRY(add_vector(call, "scale_n2", args->scale_n2, n, multiplies, &p->cols.scales[1]));
    TRY(add_vector(call, "bias_n2", args->bias_n2, n, true, &p->cols.biases[1]));
    const gemmlet_vector alpha = {.data = args->device_alpha, .type = scalar_type(args->c.type)};
    const gemmlet_vector beta = {.data = args->device_beta, .type = alpha.type};
    if (alpha.data)
        TRY(add_vector(call, "device_alpha", alpha, one, multiplies, NULL));
    if (beta.data)
        TRY(add_vector(call, "device_beta", beta, one, true, NULL));
    return GEMMLET_OK;
}

/* ---- Checks ---- */

/* What `data` itself points at. */
static struct footprint pointed_at(const struct call *call, const struct given *given)
{
    return given->indirect ? footprint_of_range(given->matrix.data, (size_t)call->count * sizeof(void *))
                           : given->footprint;
}

static const char *field_of(const struct given *given)
{
    return given->to_matrix || given->to_vector ? ".data" : "";
}

static gemmlet_status check_pointer(const struct call *call, const struct given *given)
{
    const void *data = given->matrix.data;
    size_t size = given->indirect ? sizeof(void *) : gemmlet_type_size(given->matrix.type);
    if (((uintptr_t)data & (size - 1)) != 0)
        return REFUSE("%s%s is %p, but %s elements must be aligned to %zu bytes", given->name,
                      field_of(given), data,
                      given->indirect ? "pointer" : number_type_name(given->matrix.type), size);
    if (call->has_data && !data)
        return REFUSE("%s.data is NULL", given->name);
    struct arch_device *arch = call->device->arch;
    int64_t bytes = pointed_at(call, given).bytes;
    if (call->has_data && arch->driver->owns && !arch->driver->owns(arch, data, (size_t)bytes))
        return REFUSE("%s%s is %p, but the %" PRId64 " bytes of %s there are not memory of device %s",
                      given->name, field_of(given), data, bytes, given->title, arch->info.name);
    return GEMMLET_OK;
}

/* Bytes from an element to the next in its row or its column; 0 if there is no next. */
static int64_t element_step(const struct given *given, gemmlet_layout along)
{
    const struct footprint *f = &given->footprint;
    int64_t size = (int64_t)gemmlet_type_size(given->matrix.type);
    return given->matrix.layout != along ? f->ld : f->length > size ? size : 0;
}

/* An element of the addend or of derivative_at is read before the same element of an output is written. The
 * second is read only after z has been saved. */
static bool updates_in_place(const struct problem *p, const struct given *output, const struct given *input)
{
    const struct footprint *x = &output->footprint, *y = &input->footprint;
    return (input->to_matrix == &p->addend ||
            (input->to_matrix == &p->derivative_at && output->to_matrix == &p->c)) &&
           x->start == y->start && x->bytes == y->bytes && x->stride == y->stride &&
           element_step(output, GEMMLET_ROW_MAJOR) == element_step(input, GEMMLET_ROW_MAJOR) &&
           element_step(output, GEMMLET_COL_MAJOR) == element_step(input, GEMMLET_COL_MAJOR);
}

static gemmlet_status check_overlaps(const struct call *call, const struct problem *p,
                                     const struct given *given)
{
    const gemmlet_args *args = call->args;
    struct footprint workspace = footprint_of_range(args->workspace, args->workspace_size);
    struct footprint mine = pointed_at(call, given);
    for (const struct given *output = call->given; output < given && output->written; output++) {
        /* Of pointer arrays, the host knows only that the same array gives the same matrices. */
        bool overlap = output->indirect ? output->matrix.data == given->matrix.data
                                        : footprints_overlap(&output->footprint, &mine);
        if (overlap && !updates_in_place(p, output, given))
            return REFUSE("%s.data is %p, which makes %s overlap %s at %p", output->name, output->matrix.data,
                          output->title, given->title, given->matrix.data);
    }
    if (footprints_overlap(&workspace, &mine))
        return REFUSE("workspace is %p, and its %zu bytes overlap %s at %p", args->workspace,
                      args->workspace_size, given->title, given->matrix.data);
    return GEMMLET_OK;
}

static gemmlet_status check_options(const struct call *call)
{
    const gemmlet_args *args = call->args;
    const struct dimension sizes[] = {{"m", args->m}, {"n", args->n}, {"k", args->k}, {"count", call->count}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i].size < 0)
            return REFUSE("%s is %" PRId64 ", but must be at least 0", sizes[i].name, sizes[i].size);
    if (args->flags & ~(uint32_t)KNOWN_FLAGS)
        return REFUSE("flags is 0x%" PRIx32 ", but only the bits 0x%x are known", args->flags, KNOWN_FLAGS);
    if ((args->flags & GEMMLET_ALIGNED_POINTERS) && !(args->flags & GEMMLET_POINTER_ARRAYS))
        return REFUSE("flags has GEMMLET_ALIGNED_POINTERS, which needs GEMMLET_POINTER_ARRAYS");
    if ((unsigned)args->precision > GEMMLET_PRECISION_SPLIT)
        return REFUSE("precision is %d, which is not a gemmlet_precision", (int)args->precision);
    if ((unsigned)args->activation > GEMMLET_ACTIVATION_SILU)
        return REFUSE("activation is %d, which is not a gemmlet_activation", (int)args->activation);
    if (args->reserved != 0)
        return REFUSE("reserved is %" PRIu32 ", but must be 0", args->reserved);
    if (call->has_data && !args->workspace && args->workspace_size != 0)
        return REFUSE("workspace_size is %zu, but workspace is NULL", args->workspace_size);
    struct arch_device *arch = call->device->arch;
    if (call->has_data && args->workspace_size && arch->driver->owns &&
        !arch->driver->owns(arch, args->workspace, args->workspace_size))
        return REFUSE("workspace is %p, but the %zu bytes there are not memory of device %s", args->workspace,
                      args->workspace_size, arch->info.name);
    return GEMMLET_OK;
}

/* Parts of the epilogue that need, or exclude, each other. */
static gemmlet_status check_epilogue(const gemmlet_args *args)
{
    if (!args->b2.type && (args->scale_n2.type || args->bias_n2.type))
        return REFUSE("%s is given, but b2 is not", args->scale_n2.type ? "scale_n2" : "bias_n2");
    if (args->b2.type && args->b2.layout != args->b.layout)
        return REFUSE("b2.layout is %d, but must be that of B, %d", (int)args->b2.layout,
                      (int)args->b.layout);
    if (args->derivative_at.type && !args->activation)
        return REFUSE("derivative_at is given, but activation is GEMMLET_ACTIVATION_NONE");
    if (args->epilogue_source && args->epilogue_name)
        return REFUSE("epilogue_source and epilogue_name are both given; give one");
    if ((args->epilogue_source || args->epilogue_name) && args->activation)
        return REFUSE("activation is %d, but an epilogue of your own takes its place", (int)args->activation);
    return GEMMLET_OK;
}

static gemmlet_status check_batch(const struct call *call, bool multiplies)
{
    const gemmlet_args *args = call->args;
    if (call->count < 2 || (args->flags & GEMMLET_POINTER_ARRAYS))
        return GEMMLET_OK;
    if (multiplies && args->a.stride == 0 && args->b.stride == 0 && args->b2.stride == 0)
        return REFUSE("a.stride and b.stride are both 0 in a batch of %" PRId64 "; only one may be shared",
                      call->count);
    for (const struct given *output = call->given; output->written; output++) {
        const struct footprint *f = &output->footprint;
        if (output->matrix.stride == 0 || entries_overlap(f))
            return REFUSE("%s.stride is %" PRId64 ", so the %" PRId64 " entries of %s overlap; %" PRId64
                          " keeps them apart",
                          output->name, output->matrix.stride, call->count, output->title,
                          ((f->lines - 1) * f->ld + f->length) /
                              (int64_t)gemmlet_type_size(output->matrix.type));
    }
    return GEMMLET_OK;
}

/* ---- The problem ---- */

/* A matrix that is not used keeps its type and layout, which choose the kernel that gemmlet_prepare has
 * loaded. */
static void restate_matrix(const struct call *call, const struct given *given, bool is_b)
{
    const struct footprint *f = &given->footprint;
    struct matrix *to = given->to_matrix;
    /* A tight vector is better seen as one long line than as many of one element. B and B2 must stay alike.
     */
    bool turned = f->ld == (int64_t)gemmlet_type_size(given->matrix.type) && !(is_b && call->args->b2.type);
    *to = (struct matrix){.type = given->matrix.type,
                          .by_rows = (given->matrix.layout == GEMMLET_ROW_MAJOR) ^ is_b ^ turned};
    if (!given->used)
        return;
    to->data = (char *)given->matrix.data;
    to->ld = turned ? 0 : f->ld;
    to->stride = given->indirect ? (int64_t)sizeof(void *) : f->stride;
    to->indirect = given->indirect;
    to->promised = call->args->flags & GEMMLET_ALIGNED_POINTERS;
}

static void restate(const struct call *call, struct problem *p)
{
    for (const struct given *given = call->given; given < call->given + call->size; given++) {
        const struct footprint *f = &given->footprint;
        int64_t size = (int64_t)gemmlet_type_size(given->matrix.type);
        if (given->to_matrix)
            restate_matrix(call, given, given->to_matrix == &p->b || given->to_matrix == &p->b2);
        else if (given->to_vector && given->used)
            *given->to_vector = (struct vector){given->matrix.data, f->length > size ? size : 0, f->stride,
                                                given->matrix.type};
    }
    if (p->b2.type)
        p->rows.scales[1] = p->rows.scales[0];
    else if (!p->c.by_rows)
        *p = problem_swapped(p);
}

gemmlet_status problem_from_call(gemmlet_device *device, int64_t count, double alpha, double beta,
                                 const gemmlet_args *args, bool has_data, struct problem *problem)
{
    struct call call; /* whose list is too large to clear for nothing */
    call.device = device, call.args = args, call.count = count, call.has_data = has_data, call.size = 0;
    alpha = args->device_alpha ? 1 : alpha;
    beta = args->device_beta ? 1 : beta;
    bool multiplies = alpha != 0 && args->k > 0;
    *problem = (struct problem){0};
    TRY(check_options(&call));
    TRY(add_matrices(&call, multiplies, beta != 0, problem));
    TRY(add_vectors(&call, multiplies, problem));
    TRY(check_epilogue(args));
    TRY(check_types(args, alpha, beta, &problem->type));
    if (call.given[0].footprint.bytes == 0)
        return GEMMLET_OK;
    if (args->k > DEEPEST_K)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "k is %" PRId64 ", but can be at most %" PRId64, args->k,
                    DEEPEST_K);
    TRY(check_batch(&call, multiplies));
    for (const struct given *given = call.given; given < call.given + call.size; given++) {
        TRY(given->used ? check_pointer(&call, given) : GEMMLET_OK);
        TRY(given->used && has_data ? check_overlaps(&call, problem, given) : GEMMLET_OK);
    }

    problem->m = args->m;
    problem->n = args->n;
    problem->k = multiplies ? args->k : 0;
    problem->count = count;
    problem->alpha = multiplies ? alpha : 0;
    problem->beta = beta;
    problem->invariant = args->flags & GEMMLET_BATCH_INVARIANT;
    if (problem->type == ARCH_TF32 || (problem->type == ARCH_F32 && !problem->invariant))
        problem->precision = args->precision;
    problem->has_user_epilogue = args->epilogue_source || args->epilogue_name;
    problem->device_alpha = multiplies ? args->device_alpha : NULL;
    problem->device_beta = args->device_beta;
    problem->activation = args->activation;
    problem->user_data = args->epilogue_data;
    restate(&call, problem);
    return GEMMLET_OK;
}
