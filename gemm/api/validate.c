/* Checks every field of a call, and restates it as a problem. */
#include "gemm/api/validate.h"

#include <inttypes.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/api/call.h"
#include "gemm/module/device.h"
#include "gemm/problem/types.h"

enum {
    KNOWN_FLAGS = GEMMLET_NO_SCRATCH | GEMMLET_BATCH_INVARIANT | GEMMLET_ROUND_INPUT |
                  GEMMLET_POINTER_ARRAYS | GEMMLET_ALIGNED_POINTERS | GEMMLET_CONJUGATE_A |
                  GEMMLET_CONJUGATE_B | GEMMLET_CLEAR_UNUSED_ROWS
};

/* Keeps the sizes that plans work out from k within 64 bits. No GPU holds a row this long. */
#define DEEPEST_K ((int64_t)1 << 36)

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
    if (args->flags & GEMMLET_CLEAR_UNUSED_ROWS &&
        (args->group_axis != GEMMLET_AXIS_M || args->scatter.rows || args->c.layout != GEMMLET_ROW_MAJOR ||
         count == 0))
        return REFUSE(
            "flags has GEMMLET_CLEAR_UNUSED_ROWS, which needs at least one group along GEMMLET_AXIS_M, a row-major C and no scatter");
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
    if (number_is_complex(args->a.type))
        return UNSUPPORTED("a.type is %s, but with a group_axis inputs must be real",
                           number_type_name(args->a.type));
    if (args->flags & GEMMLET_ROUND_INPUT && (args->a.type == GEMMLET_F32) != (args->b.type == GEMMLET_F32))
        return UNSUPPORTED("%s.type is f32, but with a group_axis GEMMLET_ROUND_INPUT cannot round it",
                           args->a.type == GEMMLET_F32 ? "a" : "b");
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
                       number_type_name(given->matrix.type),
                       args->b.layout == GEMMLET_PACKED ? "packed weights" : number_type_name(args->b.type),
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

/* A matrix that is not used keeps its type and layout, so that it calls for no other kernel. */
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
    if (!call->packing.order || p->k == 0)
        return;
    p->k = call->packing.depth;
    p->order = (struct vector){p->b.data ? p->b.data + packing_order_at(call->packing, p->n) : NULL,
                               sizeof(int32_t), p->b.stride, GEMMLET_I32};
}

gemmlet_status problem_from_call(gemmlet_device *device, int64_t count, double alpha, double beta,
                                 const gemmlet_args *args, bool has_data, struct problem *problem)
{
    struct given list[MOST_ARGUMENTS];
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
    TRY(call_list_arguments(&call));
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
    problem->clears_unused = args->flags & GEMMLET_CLEAR_UNUSED_ROWS;
    restate_scaling(&call, problem);
    if (problem->b2.type)
        problem->rows.scales[1] = problem->rows.scales[0];
    else if (!problem->c.by_rows && !problem->group_axis && !problem->scaling)
        *problem = problem_swapped(problem);
    return GEMMLET_OK;
}
