/* Checks every field of a call, and restates it as a problem. */
#include "gemm/api/validate.h"

#include <inttypes.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/module/device.h"
#include "gemm/problem/packing.h"
#include "gemm/problem/types.h"

enum {
    KNOWN_FLAGS = GEMMLET_NO_SCRATCH | GEMMLET_BATCH_INVARIANT | GEMMLET_ROUND_INPUT |
                  GEMMLET_POINTER_ARRAYS | GEMMLET_ALIGNED_POINTERS | GEMMLET_CONJUGATE_A |
                  GEMMLET_CONJUGATE_B,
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

/* ---- The arguments that point at memory ---- */

enum kind { OUTPUT, INPUT, VECTOR, SCALAR, INDEX };
enum dimension { M, N, K, ONE, GROUPS, GATHERED, SCATTERED, K_BLOCKS, N_BLOCKS };
enum use { ALWAYS, MULTIPLIED, ADDED }; /* MULTIPLIED unless alpha or k is 0; ADDED unless beta is */
enum typing {
    PRODUCT,
    LIKE_B,
    SCALE,
    BIAS,
    TERM,
    WHOLE
}; /* its row in check_type; PRODUCT is for A, B and C */

/* Outputs come first. A vector, a scalar or an index is seen as a matrix of one row. */
static const struct argument {
    const char *name, *title;
    size_t from, to; /* offsets in gemmlet_args and in the problem */
    enum kind kind;
    enum dimension rows, cols;
    enum use use;
    enum typing typing;
} arguments[] = {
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

static const char *const dimension_names[] = {"m",    "n",    "k",     "rows",     "count",
                                              "rows", "rows", "k/128", "n/block_n"};

/* An argument that the call has. */
struct given {
    const struct argument *is;
    gemmlet_input matrix;
    int64_t size;               /* of an element */
    bool indirect;              /* it is an array of pointers */
    struct footprint footprint; /* of one entry, if it is indirect */
    gemmlet_index index;        /* of its rows, if that has any */
};

struct call {
    struct arch_device *device;
    enum arch_target target;
    const gemmlet_args *args;
    int64_t count;
    bool has_data;
    struct given *given, *end;
    struct packing packing; /* of B, if it is packed */
};

static gemmlet_status measure(struct given *given, int64_t rows, int64_t cols, int64_t count)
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
        return measure(given, rows, cols, call->count);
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
    return measure(given, given->index.rows ? given->index.rows : rows, cols, 1);
}

static int64_t blocks_of(int64_t length, int64_t block)
{
    return length / block + (length % block != 0);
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
    return measure(given, 1, packing_bytes(call->packing, args->n), call->count);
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
                             [K_BLOCKS] = blocks_of(args->k, SCALE_BLOCK),
                             [N_BLOCKS] = blocks_of(args->n, args->block_n == 1 ? 1 : SCALE_BLOCK)};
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
    return measure(call->end++, sizes[is->rows], vector.single ? 1 : sizes[is->cols], call->count);
}

/* ---- Checks ---- */

/* Whether the memory can be the device's. Most drivers cannot tell. */
static bool may_own(const struct call *call, const void *data, size_t bytes)
{
    const struct arch_driver *driver = call->device->driver;
    return !call->has_data || !driver->owns || driver->owns(call->device, data, bytes);
}

static gemmlet_status check_options(const struct call *call)
{
    const gemmlet_args *args = call->args;
    const int64_t sizes[] = {args->m, args->n, args->k, call->count};
    for (int i = 0; i < 4; i++)
        if (sizes[i] < 0)
            return REFUSE("%s is %" PRId64 ", but must be at least 0", i <= K ? dimension_names[i] : "count",
                          sizes[i]);
    if (args->flags & ~(uint32_t)KNOWN_FLAGS)
        return REFUSE("flags is 0x%" PRIx32 ", but only the bits 0x%x are known", args->flags, KNOWN_FLAGS);
    if ((args->flags & GEMMLET_ALIGNED_POINTERS) && !(args->flags & GEMMLET_POINTER_ARRAYS))
        return REFUSE("flags has GEMMLET_ALIGNED_POINTERS, which needs GEMMLET_POINTER_ARRAYS");
    if ((unsigned)args->precision > GEMMLET_PRECISION_SPLIT)
        return REFUSE("precision is %d, which is not a gemmlet_precision", (int)args->precision);
    if ((unsigned)args->activation > GEMMLET_ACTIVATION_CLAMPED_SWIGLU)
        return REFUSE("activation is %d, which is not a gemmlet_activation", (int)args->activation);
    if (args->reserved != 0)
        return REFUSE("reserved is %" PRIu32 ", but must be 0", args->reserved);
    if (args->sm_limit < 0)
        return REFUSE("sm_limit is %" PRId64 ", but must be at least 0", args->sm_limit);
    if (call->has_data && !args->workspace && args->workspace_size != 0)
        return REFUSE("workspace_size is %zu, but workspace is NULL", args->workspace_size);
    if (args->workspace_size && !may_own(call, args->workspace, args->workspace_size))
        return REFUSE("workspace is %p, but the %zu bytes there are not memory of device %s", args->workspace,
                      args->workspace_size, call->device->info.name);
    return GEMMLET_OK;
}

static gemmlet_status check_groups(const gemmlet_args *args, int64_t count)
{
    if ((unsigned)args->group_axis > GEMMLET_AXIS_K)
        return REFUSE("group_axis is %d, which is not a gemmlet_axis", (int)args->group_axis);
    for (int i = 0; i < 2; i++) {
        const gemmlet_index *index = i ? &args->scatter : &args->gather;
        const char *name = i ? "scatter" : "gather";
        if (index->rows < (index->data != NULL) || index->rows > INT32_MAX)
            return REFUSE("%s.rows is %" PRId64 ", but must be from 1 to %d", name, index->rows, INT32_MAX);
        if (index->rows && (i ? args->group_axis != GEMMLET_AXIS_M : !args->group_axis))
            return REFUSE("%s is given, but needs a group_axis%s", name, i ? " of GEMMLET_AXIS_M" : "");
    }
    if (!args->group_axis)
        return args->group_ends ? REFUSE("group_ends is given, but group_axis is not") : GEMMLET_OK;
    const int64_t sizes[] = {args->m, args->n, args->k, count};
    for (int i = 0; i < 4; i++)
        if (sizes[i] > MOST_TOKENS)
            return UNSUPPORTED("%s is %" PRId64 ", but with groups it can be at most %d",
                               dimension_names[i < 3 ? i : GROUPS], sizes[i], MOST_TOKENS);
    if (args->flags & GEMMLET_POINTER_ARRAYS)
        return UNSUPPORTED(
            "flags has GEMMLET_POINTER_ARRAYS, but with a group_axis matrices must be strided");
    if (number_is_complex(args->a.type) ||
        (args->flags & GEMMLET_ROUND_INPUT && args->a.type != args->b.type))
        return UNSUPPORTED("a.type is %s, but with a group_axis inputs are neither complex nor rounded",
                           number_type_name(args->a.type) ? number_type_name(args->a.type) : "no type");
    return GEMMLET_OK;
}

/* What packed weights and block scales need, and what they exclude. */
static gemmlet_status check_scaling(const struct call *call)
{
    const gemmlet_args *args = call->args;
    bool packed = args->b.layout == GEMMLET_PACKED, scaled = args->scale_a.type || args->scale_b.type;
    if (scaled != !!args->scale_a.type || scaled != !!args->scale_b.type ||
        (scaled && args->b2.type) != !!args->scale_b2.type)
        return REFUSE("scale_a and scale_b must be given together, and with b2 so must scale_b2");
    if (args->block_n != 0 && (!scaled || (args->block_n != 1 && args->block_n != SCALE_BLOCK)))
        return REFUSE("block_n is %" PRId64 ", but must be 0, or with scale_b 1 or 128", args->block_n);
    if (!packed && !scaled)
        return GEMMLET_OK;
    const char *what = packed ? "packed weights" : "scale_a and scale_b";
    if (packed ? gemmlet_type_size(args->a.type) != 2 || scaled
               : !arch_type_is_fp8((enum arch_type)args->a.type))
        return UNSUPPORTED("a.type is %s, but packed weights need f16 or bf16, and scale_a needs FP8",
                           number_type_name(args->a.type));
    if (args->flags & GEMMLET_POINTER_ARRAYS || args->group_axis == GEMMLET_AXIS_K)
        return UNSUPPORTED("%s go with neither GEMMLET_POINTER_ARRAYS nor GEMMLET_AXIS_K", what);
    if (call->packing.order && args->group_axis)
        return UNSUPPORTED(
            "group_axis is given, but the weights have act-order, which grouped products do not take");
    return GEMMLET_OK;
}

/* Parts of the epilogue that need, or exclude, each other. */
static gemmlet_status check_epilogue(const gemmlet_args *args)
{
    if (!args->b2.type && (args->scale_n2.type || args->bias_n2.type))
        return REFUSE("%s is given, but b2 is not", args->scale_n2.type ? "scale_n2" : "bias_n2");
    if (args->b2.type && args->b2.layout != args->b.layout)
        return REFUSE("b2.layout is %d, but must be that of B, %d", args->b2.layout, args->b.layout);
    if (args->derivative_at.type && !args->activation)
        return REFUSE("derivative_at is given, but activation is GEMMLET_ACTIVATION_NONE");
    bool clamps = args->activation == GEMMLET_ACTIVATION_CLAMPED_SWIGLU;
    if (clamps && (!args->b2.type || args->derivative_at.type))
        return REFUSE(
            "activation is GEMMLET_ACTIVATION_CLAMPED_SWIGLU, which needs b2 and has no derivative_at");
    if (clamps ? !(args->gate_limit >= 0) : args->gate_limit != 0)
        return REFUSE("gate_limit is %g, but must be 0, or above that for GEMMLET_ACTIVATION_CLAMPED_SWIGLU",
                      args->gate_limit);
    if (args->epilogue_source && args->epilogue_name)
        return REFUSE("epilogue_source and epilogue_name are both given; give one");
    if ((args->epilogue_source || args->epilogue_name) && args->activation)
        return REFUSE("activation is %d, but an epilogue of your own takes its place", (int)args->activation);
    return GEMMLET_OK;
}

/* The types of A, B and C decide those of the other arguments. */
static gemmlet_status check_type(const gemmlet_args *args, const struct given *given)
{
    gemmlet_type c = args->c.type;
    if (number_is_complex(c) && given->is->typing != PRODUCT && given->is->kind != SCALAR &&
        given->is->use != ADDED)
        return UNSUPPORTED(
            "%s is given, but of the epilogue a C of %s takes only addend, device_alpha and device_beta",
            given->is->name, number_type_name(c));
    unsigned scale = c == GEMMLET_I32 || number_is_complex(c) ? 0 : 1 << GEMMLET_F32, bias = scale | 1U << c;
    unsigned term = scalar_type(c) == GEMMLET_F32 ? scale | 1 << GEMMLET_F16 | 1 << GEMMLET_BF16 : bias;
    const unsigned allowed[] = {[PRODUCT] = ~0U, [LIKE_B] = 1U << args->b.type,
                                [SCALE] = scale, [BIAS] = bias,
                                [TERM] = term,   [WHOLE] = ~0U};
    unsigned types = allowed[given->is->typing];
    if (types >> given->matrix.type & 1)
        return GEMMLET_OK;
    return UNSUPPORTED("%s.type is %s, but with a B of %s and a C of %s it must be %s", given->is->name,
                       number_type_name(given->matrix.type), number_type_name(args->b.type),
                       number_type_name(c),
                       types ? list_types(types).text : "left out; scales give f16, bf16 or f32");
}

/* What only a complex product has, and what it cannot. */
static gemmlet_status check_complex(const gemmlet_args *args)
{
    const char *c = number_type_name(args->c.type);
    if (!number_is_complex(args->c.type) && (args->alpha_imag != 0 || args->beta_imag != 0))
        return REFUSE("%s_imag is not 0, but c.type is %s, which is not complex",
                      args->alpha_imag != 0 ? "alpha" : "beta", c);
    if (number_is_complex(args->c.type) && (args->activation || args->epilogue_source || args->epilogue_name))
        return UNSUPPORTED("%s is given, but it works on real numbers and c.type is %s",
                           args->activation ? "activation" : "an epilogue of your own", c);
    return GEMMLET_OK;
}

/* The limits of a C of i32. */
static gemmlet_status check_exact(const gemmlet_args *args, double alpha, double beta)
{
    if (args->activation > GEMMLET_ACTIVATION_RELU || args->derivative_at.type || args->b2.type ||
        args->epilogue_source || args->epilogue_name)
        return UNSUPPORTED("c.type is i32, whose exact epilogue ends with ReLU at most; other activations, "
                           "derivative_at, b2 and epilogues of your own give f16, bf16 or f32");
    for (int i = 0; i < 2; i++) {
        double value = i ? beta : alpha;
        if (!(value >= INT32_MIN && value <= INT32_MAX && value == (int32_t)value))
            return REFUSE("%s is %.17g, but with a C of i32 it must be a whole number that fits in 32 bits",
                          i ? "beta" : "alpha", value);
    }
    return GEMMLET_OK;
}

static gemmlet_status check_batch(const struct call *call, bool multiplies)
{
    const gemmlet_args *args = call->args;
    if (args->group_axis == GEMMLET_AXIS_M) /* whose groups share C */
        return GEMMLET_OK;
    if (multiplies && !args->group_axis && args->a.stride == 0 && args->b.stride == 0 && args->b2.stride == 0)
        return REFUSE("a.stride and b.stride are both 0 in a batch of %" PRId64 "; only one may be shared",
                      call->count);
    for (const struct given *output = call->given; output->is->kind == OUTPUT; output++) {
        const struct footprint *f = &output->footprint;
        if (output->matrix.stride == 0 || entries_overlap(f))
            return REFUSE("%s.stride is %" PRId64 ", so the %" PRId64 " entries of %s overlap; %" PRId64
                          " keeps them apart",
                          output->is->name, output->matrix.stride, call->count, output->is->title,
                          ((f->lines - 1) * f->ld + f->length) / output->size);
    }
    return GEMMLET_OK;
}

/* Bytes from an element to the next in its row or its column; 0 if there is no next. */
static int64_t element_step(const struct given *given, gemmlet_layout along)
{
    const struct footprint *f = &given->footprint;
    return given->matrix.layout != along ? f->ld : f->length > given->size ? given->size : 0;
}

/* An element of the addend or of derivative_at is read before the same element of an output is written. The
 * second is read only after z has been saved. */
static bool updates_in_place(const struct given *output, const struct given *input)
{
    const struct footprint *x = &output->footprint, *y = &input->footprint;
    return (input->is->from == offsetof(gemmlet_args, addend) ||
            (input->is->from == offsetof(gemmlet_args, derivative_at) && output->is->typing == PRODUCT)) &&
           output->index.rows == input->index.rows && x->start == y->start && x->bytes == y->bytes &&
           x->stride == y->stride &&
           element_step(output, GEMMLET_ROW_MAJOR) == element_step(input, GEMMLET_ROW_MAJOR) &&
           element_step(output, GEMMLET_COL_MAJOR) == element_step(input, GEMMLET_COL_MAJOR);
}

/* Checks an argument's pointer, and that no output or workspace shares a byte with what it points at. */
static gemmlet_status check_memory(const struct call *call, const struct given *given)
{
    const gemmlet_args *args = call->args;
    const void *data = given->matrix.data;
    const char *name = given->is->name, *title = given->is->title;
    const char *member = given->is->kind >= SCALAR ? "" : ".data";
    size_t size = given->indirect ? sizeof(void *) : (size_t)given->size;
    if (((uintptr_t)data & (size - 1)) != 0)
        return REFUSE("%s%s is %p, but %s elements must be aligned to %zu bytes", name, member, data,
                      given->indirect ? "pointer" : number_type_name(given->matrix.type), size);
    if (!call->has_data)
        return GEMMLET_OK;
    if (!data)
        return REFUSE("%s%s is NULL", name, member);
    struct footprint mine = given->indirect ? footprint_of_range(data, call->count * size) : given->footprint;
    if (!may_own(call, data, (size_t)mine.bytes))
        return REFUSE("%s%s is %p, but the %" PRId64 " bytes of %s there are not memory of device %s", name,
                      member, data, mine.bytes, title, call->device->info.name);
    for (const struct given *output = call->given; output < given && output->is->kind == OUTPUT; output++) {
        /* Of pointer arrays, the host knows only that the same array gives the same matrices. */
        bool overlap =
            output->indirect ? output->matrix.data == data : footprints_overlap(&output->footprint, &mine);
        if (overlap && !updates_in_place(output, given))
            return REFUSE("%s.data is %p, which makes %s overlap %s at %p", output->is->name,
                          output->matrix.data, output->is->title, title, data);
    }
    struct footprint workspace = footprint_of_range(args->workspace, args->workspace_size);
    if (footprints_overlap(&workspace, &mine))
        return REFUSE("workspace is %p, and its %zu bytes overlap %s at %p", args->workspace,
                      args->workspace_size, title, data);
    return GEMMLET_OK;
}

/* ---- The problem ---- */

/* A matrix that is not used keeps its type and layout, which choose the kernel that gemmlet_prepare loads. */
static void restate(const gemmlet_args *args, const struct given *given, bool used, struct problem *problem)
{
    const struct footprint *f = &given->footprint;
    const gemmlet_input *from = &given->matrix;
    void *to = (char *)problem + given->is->to;
    if (given->is->kind == SCALAR && used)
        *(const void **)to = from->data;
    if (given->is->kind == VECTOR && used)
        *(struct vector *)to =
            (struct vector){from->data, element_step(given, from->layout), f->stride, from->type};
    if (given->is->kind >= VECTOR)
        return;
    /* A tight vector is better seen as one long line than as many of one element. B and B2 stay alike,
     * and so do tokens and lines. */
    bool is_b = given->is->rows == K || given->is->rows == K_BLOCKS,
         turned = f->ld == given->size && !(is_b && args->b2.type) && !args->group_axis;
    struct matrix *matrix = to;
    matrix->type = from->type;
    matrix->by_rows = (from->layout == GEMMLET_ROW_MAJOR) ^ is_b ^ turned;
    if (!used)
        return;
    matrix->data = (char *)from->data;
    matrix->ld = turned ? 0 : f->ld;
    matrix->stride = given->indirect ? (int64_t)sizeof(void *) : f->stride;
    matrix->indirect = given->indirect;
    matrix->index = given->index;
    matrix->promised = args->flags & GEMMLET_ALIGNED_POINTERS;
}

/* Once the rest is restated. */
static void restate_scaling(const struct call *call, struct problem *p)
{
    const gemmlet_args *args = call->args;
    p->scaling = !args->scale_a.type  ? call->packing.scaling
                 : args->block_n == 1 ? SCALING_LINES
                                      : SCALING_BLOCKS;
    for (int o = OPERAND_B; o < MAX_OPERANDS && is_bricks(p->scaling) && p->operands[o].type; o++)
        p->operands[o] = (struct matrix){p->operands[o].data, packing_ld(call->packing),
                                         p->operands[o].stride, .type = args->a.type, .by_rows = true};
    p->is_ordered = call->packing.order && p->k > 0;
    p->k = p->is_ordered ? call->packing.depth : p->k;
    if (p->is_ordered && p->b.data)
        p->order = (const int32_t *)(p->b.data + packing_order_at(call->packing, p->n));
}

gemmlet_status problem_from_call(gemmlet_device *device, int64_t count, double alpha, double beta,
                                 const gemmlet_args *args, bool has_data, struct problem *problem)
{
    struct given list[COUNT_OF(arguments)];
    struct call call = {device->arch, device->target, args, count, has_data, list, .end = list};
    alpha = args->device_alpha ? 1 : alpha;
    beta = args->device_beta ? 1 : beta;
    double alpha_imag = args->device_alpha ? 0 : args->alpha_imag,
           beta_imag = args->device_beta ? 0 : args->beta_imag;
    const bool uses[] = {[ALWAYS] = true,
                         [MULTIPLIED] = (alpha != 0 || alpha_imag != 0) && args->k > 0,
                         [ADDED] = beta != 0 || beta_imag != 0};
    *problem = (struct problem){0};
    TRY(check_options(&call));
    TRY(check_groups(args, count));
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        TRY(take(&call, &arguments[i]));
    TRY(check_epilogue(args));
    TRY(check_scaling(&call));
    gemmlet_type b = call.packing.scaling ? args->a.type : args->b.type;
    TRY(check_types((struct input_types){args->a.type, b, .precision = args->precision}, args->c.type,
                    args->flags & GEMMLET_ROUND_INPUT, &problem->type));
    for (const struct given *given = list; given < call.end; given++)
        TRY(check_type(args, given));
    TRY(check_complex(args));
    if (args->c.type == GEMMLET_I32)
        TRY(check_exact(args, alpha, beta));
    if (args->m == 0 || args->n == 0 || count == 0)
        return GEMMLET_OK;
    if (args->k > DEEPEST_K)
        return UNSUPPORTED("k is %" PRId64 ", but can be at most %" PRId64, args->k, DEEPEST_K);
    if (count > 1 && !(args->flags & GEMMLET_POINTER_ARRAYS))
        TRY(check_batch(&call, uses[MULTIPLIED]));
    for (const struct given *given = list; given < call.end; given++) {
        TRY(uses[given->is->use] ? check_memory(&call, given) : GEMMLET_OK);
        restate(args, given, uses[given->is->use], problem);
    }

    problem->m = args->m;
    problem->n = args->n;
    problem->k = uses[MULTIPLIED] ? args->k : 0;
    problem->count = count;
    problem->alpha = uses[MULTIPLIED] ? alpha : 0;
    problem->beta = beta;
    problem->alpha_imag = uses[MULTIPLIED] ? alpha_imag : 0;
    problem->beta_imag = beta_imag;
    problem->a.conjugated = args->flags & GEMMLET_CONJUGATE_A;
    problem->b.conjugated = args->flags & GEMMLET_CONJUGATE_B;
    problem->sm_limit = args->sm_limit < device->arch->info.processors ? (int)args->sm_limit : 0;
    problem->invariant = args->flags & GEMMLET_BATCH_INVARIANT;
    if (problem->type == ARCH_TF32 || (problem->type == ARCH_F32 && !problem->invariant))
        problem->precision = args->precision;
    problem->has_user_epilogue = args->epilogue_source || args->epilogue_name;
    problem->activation = args->activation;
    if (args->activation == GEMMLET_ACTIVATION_CLAMPED_SWIGLU)
        problem->gate_limit = args->gate_limit > 0 ? args->gate_limit : 7;
    problem->user_data = args->epilogue_data;
    problem->group_axis = args->group_axis == GEMMLET_AXIS_K ? GROUPS_K : (enum group_axis)args->group_axis;
    problem->group_ends = args->group_ends;
    restate_scaling(&call, problem);
    if (problem->b2.type)
        problem->rows.scales[1] = problem->rows.scales[0];
    else if (!problem->c.by_rows && !problem->group_axis && !problem->scaling)
        *problem = problem_swapped(problem);
    return GEMMLET_OK;
}
