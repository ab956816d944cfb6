/* From a cuBLAS GEMM call to a product of gemmlet's, or to the reason why not. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/compat/cublas.h"
#include "gemm/module/device.h"

/* ---- Types ---- */

/* Each of these two gives 0 for a number that it does not know. */
static gemmlet_type type_of(int cuda_type)
{
    static const gemmlet_type types[UINT8_MAX + 1] = {[CUDA_F16] = GEMMLET_F16, [CUDA_BF16] = GEMMLET_BF16,
                                                      [CUDA_F32] = GEMMLET_F32, [CUDA_F64] = GEMMLET_F64,
                                                      [CUDA_I8] = GEMMLET_I8,   [CUDA_I32] = GEMMLET_I32};
    return types[min64((unsigned)cuda_type, UINT8_MAX)];
}

/* The type of alpha and beta. */
static gemmlet_type scalar_type_of(int compute)
{
    static const gemmlet_type types[UINT8_MAX + 1] = {
        [COMPUTE_16F] = GEMMLET_F16,           [COMPUTE_16F_PEDANTIC] = GEMMLET_F16,
        [COMPUTE_32F] = GEMMLET_F32,           [COMPUTE_32F_PEDANTIC] = GEMMLET_F32,
        [COMPUTE_32F_FAST_16F] = GEMMLET_F32,  [COMPUTE_32F_FAST_16BF] = GEMMLET_F32,
        [COMPUTE_32F_FAST_TF32] = GEMMLET_F32, [COMPUTE_32F_EMULATED] = GEMMLET_F32,
        [COMPUTE_64F] = GEMMLET_F64,           [COMPUTE_64F_PEDANTIC] = GEMMLET_F64,
        [COMPUTE_64F_EMULATED] = GEMMLET_F64,  [COMPUTE_32I] = GEMMLET_I32,
        [COMPUTE_32I_PEDANTIC] = GEMMLET_I32};
    return types[min64((unsigned)compute, UINT8_MAX)];
}

/* cuBLAS's real combinations. */
static bool types_go_together(const struct cublas_call *call)
{
    gemmlet_type in = type_of(call->a.type), out = type_of(call->c.type),
                 scalar = scalar_type_of(call->compute);
    if (call->a.type != call->b.type || !scalar)
        return false;
    if (scalar == GEMMLET_I32)
        return in == GEMMLET_I8 && out == GEMMLET_I32;
    if (scalar == GEMMLET_F32 && (in == GEMMLET_F16 || in == GEMMLET_BF16))
        return out == in || out == GEMMLET_F32;
    return out == scalar && (in == scalar || (scalar == GEMMLET_F32 && in == GEMMLET_I8));
}

static bool is_pedantic(const struct cublas_call *call, int math_mode)
{
    return call->compute == COMPUTE_32F_PEDANTIC ||
           (call->compute == COMPUTE_32F && (math_mode & CUBLAS_MATH_KIND) == CUBLAS_MATH_PEDANTIC);
}

/* ---- Shortcuts ---- */

/* cuBLAS's own variables. */
static bool tf32_is_off, may_shorten_f32, may_shorten_f64;

static bool is_on(const char *variable)
{
    const char *text = getenv(variable);
    return text && *text && strcmp(text, "0") != 0;
}

static void read_variables(void)
{
    const char *text = getenv("NVIDIA_TF32_OVERRIDE");
    tf32_is_off = text && strcmp(text, "0") == 0;
    may_shorten_f32 = is_on("CUBLAS_EMULATE_SINGLE_PRECISION") || is_on("NVIDIA_TF32_OVERRIDE");
    may_shorten_f64 = is_on("CUBLAS_EMULATE_DOUBLE_PRECISION");
}

/* What cuBLAS may do in place of plain f32 or f64 arithmetic, each many times as fast. */
enum shortcut { NO_SHORTCUT, TF32_INPUTS, HALF_INPUTS, EMULATION };

static enum shortcut shortcut_of(const struct cublas_call *call, int math_mode)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_variables);
    int kind = math_mode & CUBLAS_MATH_KIND, compute = call->compute;
    if (compute == COMPUTE_64F)
        return may_shorten_f64 || math_mode & CUBLAS_MATH_FIXED_POINT ? EMULATION : NO_SHORTCUT;
    if (call->a.type != CUDA_F32 && call->a.type != CUDA_F64)
        return NO_SHORTCUT;
    bool plain = compute == COMPUTE_32F;
    if (compute == COMPUTE_32F_FAST_16F || compute == COMPUTE_32F_FAST_16BF ||
        (plain && kind == CUBLAS_MATH_TENSOR_OP))
        return HALF_INPUTS;
    if (!tf32_is_off && (compute == COMPUTE_32F_FAST_TF32 || (plain && kind == CUBLAS_MATH_TF32)))
        return TF32_INPUTS;
    bool emulated = compute == COMPUTE_32F_EMULATED || compute == COMPUTE_64F_EMULATED ||
                    (plain && (kind == CUBLAS_MATH_BF16X9 || may_shorten_f32));
    return emulated ? EMULATION : NO_SHORTCUT;
}

/* TF32 has the digits of f16 and the range of bf16, so it stands in for both. */
static bool allows_tf32(const struct cublas_call *call, int math_mode)
{
    enum shortcut shortcut = shortcut_of(call, math_mode);
    return (shortcut == TF32_INPUTS || shortcut == HALF_INPUTS) && !tf32_is_off &&
           (math_mode & CUBLAS_MATH_KIND) != CUBLAS_MATH_PEDANTIC;
}

/* ---- Checks ---- */

static bool is_empty(const struct cublas_call *call)
{
    return call->m == 0 || call->n == 0 || call->count == 0;
}

static bool fits(struct cublas_matrix matrix, int64_t rows, int64_t cols)
{
    return matrix.ld >= max64(1, matrix.operation == CUBLAS_OP_N ? rows : cols);
}

/* NULL, or why the call is invalid. */
static const char *fault_of(const struct cublas_call *call)
{
    int algorithm = call->algorithm;
    if ((unsigned)call->a.operation > CUBLAS_OP_C || (unsigned)call->b.operation > CUBLAS_OP_C)
        return "an operation must be CUBLAS_OP_N, CUBLAS_OP_T or CUBLAS_OP_C";
    if (call->m < 0 || call->n < 0 || call->k < 0 || call->count < 0)
        return "m, n, k and the batch count must be at least 0";
    if (!fits(call->a, call->m, call->k) || !fits(call->b, call->k, call->n) ||
        !fits(call->c, call->m, call->n))
        return "a leading dimension must be at least 1, and at least the length of its matrix's columns";
    if (!(algorithm >= -1 && algorithm <= 23) && !(algorithm >= 99 && algorithm <= 115) && algorithm != 999)
        return "the algorithm is not a cublasGemmAlgo_t";
    if (!is_empty(call) && (!call->alpha || !call->beta))
        return "alpha or beta is NULL";
    return NULL;
}

/* NULL, or why gemmlet cannot give what a valid call asks for. */
static const char *obstacle_of(const struct cublas_call *call, int math_mode)
{
    if (!types_go_together(call))
        return "gemmlet has no product for these types and this compute type";
    if (is_pedantic(call, math_mode) && gemmlet_type_size(type_of(call->a.type)) == 2)
        return "pedantic f32 sums of 16-bit inputs rule out tensor cores";
    return NULL;
}

/* ---- The product ---- */

struct product {
    gemmlet_device *device;
    int64_t count;
    bool alone;
    double alpha, beta;
    gemmlet_args args;
};

static gemmlet_input input_of(struct cublas_matrix matrix, int64_t count)
{
    return (gemmlet_input){matrix.data, type_of(matrix.type),
                           matrix.operation == CUBLAS_OP_N ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR, matrix.ld,
                           count > 1 ? matrix.stride : 0};
}

static gemmlet_args args_of(const struct cublas_call *call, const struct cublas_state *state)
{
    gemmlet_input c = input_of(call->c, call->count);
    gemmlet_args args = {.m = call->m,
                         .n = call->n,
                         .k = call->k,
                         .a = input_of(call->a, call->count),
                         .b = input_of(call->b, call->count),
                         .c = {(void *)c.data, c.type, c.layout, c.ld, c.stride},
                         .stream = state->stream};
    args.precision = allows_tf32(call, state->math_mode) ? GEMMLET_PRECISION_TF32 : GEMMLET_PRECISION_FULL;
    /* Never GEMMLET_ALIGNED_POINTERS: for these calls, cuBLAS's manual does not demand 16 bytes. */
    if (call->pointer_arrays)
        args.flags |= GEMMLET_POINTER_ARRAYS;
    if (state->has_workspace && state->workspace_bytes == 0) {
        args.flags |= GEMMLET_NO_SCRATCH;
    } else if (state->has_workspace) {
        args.workspace = state->workspace;
        args.workspace_size = state->workspace_bytes;
    }
    return args;
}

static gemmlet_status enqueue_batch(struct product *p)
{
    gemmlet_status status = gemmlet_gemm_batched(p->device, p->count, p->alpha, p->beta, &p->args);
    if (status != GEMMLET_ERROR_UNSUPPORTED || p->args.precision == GEMMLET_PRECISION_FULL || !p->alone)
        return status;
    p->args.precision = GEMMLET_PRECISION_FULL; /* TF32 was only allowed, and not every GPU has it */
    return gemmlet_gemm_batched(p->device, p->count, p->alpha, p->beta, &p->args);
}

/* Strides that cuBLAS takes, and one batch of gemmlet's does not. */
static bool has_odd_strides(const struct cublas_call *call)
{
    return call->count > 1 && !call->pointer_arrays &&
           (call->a.stride < 0 || call->b.stride < 0 || call->c.stride < 0 ||
            (call->a.stride == 0 && call->b.stride == 0));
}

static void *entry_of(struct cublas_matrix matrix, int64_t index)
{
    return (char *)matrix.data + index * matrix.stride * (int64_t)gemmlet_type_size(type_of(matrix.type));
}

static gemmlet_status enqueue(const struct cublas_call *call, struct product *p)
{
    if (!has_odd_strides(call))
        return enqueue_batch(p);
    p->count = 1;
    p->args.a.stride = p->args.b.stride = p->args.c.stride = 0;
    for (int64_t i = 0; i < call->count; i++) {
        p->args.a.data = entry_of(call->a, i);
        p->args.b.data = entry_of(call->b, i);
        p->args.c.data = entry_of(call->c, i);
        gemmlet_status status = enqueue_batch(p);
        if (status != GEMMLET_OK)
            return i > 0 ? GEMMLET_ERROR_DRIVER : status; /* the one status that allows C to have changed */
    }
    return GEMMLET_OK;
}

/* A product of no depth is its addend, in C's type. */
static gemmlet_status widen(const struct product *p, float *to, const void *half)
{
    gemmlet_input none = {NULL, GEMMLET_F16, GEMMLET_ROW_MAJOR, 0, 0};
    gemmlet_args args = {.m = 1, .n = 1, .a = none, .b = none, .stream = p->args.stream};
    args.c = (gemmlet_output){to, GEMMLET_F32, GEMMLET_ROW_MAJOR, 0, 0};
    args.addend = (gemmlet_input){half, GEMMLET_F16, GEMMLET_ROW_MAJOR, 0, 0};
    return gemmlet_gemm(p->device, 0, 1, &args);
}

/* The kernels read no f16 alpha or beta, so these are first widened in scratch memory. */
static gemmlet_status enqueue_with_device_halves(const struct cublas_call *call, struct product *p)
{
    struct arch_device *arch = p->device->arch;
    void *scratch;
    TRY(arch->driver->scratch_take(arch, p->args.stream, 2 * sizeof(float), &scratch));
    float *alpha = scratch, *beta = alpha + 1;
    p->args.device_alpha = alpha;
    p->args.device_beta = beta;
    gemmlet_status status = widen(p, alpha, call->alpha);
    status = status == GEMMLET_OK ? widen(p, beta, call->beta) : status;
    status = status == GEMMLET_OK ? enqueue(call, p) : status;
    bool returned = arch->driver->scratch_return(arch, p->args.stream, scratch) == GEMMLET_OK;
    return status == GEMMLET_OK && !returned ? GEMMLET_ERROR_DRIVER : status; /* since C has changed */
}

static gemmlet_status enqueue_with_scalars(const struct cublas_call *call, int pointer_mode,
                                           struct product *p)
{
    gemmlet_type type = scalar_type_of(call->compute);
    if (pointer_mode == CUBLAS_POINTERS_ON_HOST) {
        TRY(gemmlet_convert(&p->alpha, GEMMLET_F64, call->alpha, type, 1));
        TRY(gemmlet_convert(&p->beta, GEMMLET_F64, call->beta, type, 1));
    } else if (type == GEMMLET_F16) {
        return enqueue_with_device_halves(call, p);
    } else {
        p->args.device_alpha = call->alpha;
        p->args.device_beta = call->beta;
    }
    return enqueue(call, p);
}

/* `alone` is the status where there is no cuBLAS to pass the call on to. */
static cublas_status decline(const struct cublas_state *state, cublas_status alone, const char *why)
{
    shim_count_passed(why);
    return state->real ? PASS_ON : alone;
}

static cublas_status fail(struct cublas_state *state, const struct product *p, gemmlet_status status)
{
    if (status == GEMMLET_ERROR_ARGUMENT)
        return decline(state, CUBLAS_INVALID_VALUE, gemmlet_last_error());
    if (status == GEMMLET_ERROR_UNSUPPORTED)
        return decline(state, CUBLAS_NOT_SUPPORTED, gemmlet_last_error());
    if (status == GEMMLET_ERROR_MEMORY)
        return decline(state, CUBLAS_ALLOC_FAILED, gemmlet_last_error());
    char why[STATUS_MESSAGE_SIZE];
    snprintf(why, sizeof why, "%s", gemmlet_last_error());
    shim_warn("a product failed: %s", why);
    /* cuBLAS may start again only if C's old contents are intact or not needed. They are intact if this
     * plan's kernels cannot even be loaded; gemmlet_prepare would ask about another plan too. */
    char config[GEMMLET_CONFIG_SIZE];
    bool needs_c = p->beta != 0 || p->args.device_beta;
    gemmlet_args args = p->args; /* whose addend asks for the plan of a beta that is not 0 */
    args.addend = (gemmlet_input){args.c.data, args.c.type, args.c.layout, args.c.ld, args.c.stride};
    if (state->real && needs_c && gemmlet_chosen_config(p->device, p->count, &args, config) == GEMMLET_OK)
        state->real = false;
    return decline(state, CUBLAS_EXECUTION_FAILED, why);
}

/* NULL, or why the real cuBLAS would be faster. */
static const char *handicap_of(const struct cublas_call *call, const struct cublas_state *state)
{
    if (!cublas_is_served_on(state->device))
        return "gemmlet has not been measured to win on this GPU; GEMMLET_SERVE=all serves on any";
    if (has_odd_strides(call))
        return "these strides would take a launch for each entry";
    if (shortcut_of(call, state->math_mode) != NO_SHORTCUT && !allows_tf32(call, state->math_mode))
        return "cuBLAS may use tensor cores for this call, where gemmlet would compute in full precision";
    return NULL;
}

cublas_status cublas_serve(struct cublas_state state, struct cublas_call call)
{
    if (!state.device)
        return decline(&state, CUBLAS_NOT_INITIALIZED,
                       "the handle is unknown, gemmlet has no GPU for it, or another context is current");
    const char *why = fault_of(&call);
    if (why)
        return decline(&state, CUBLAS_INVALID_VALUE, why);
    why = obstacle_of(&call, state.math_mode);
    if (!why && state.real)
        why = handicap_of(&call, &state);
    if (why)
        return decline(&state, CUBLAS_NOT_SUPPORTED, why);

    struct product product = {state.device, call.count, !state.real, .args = args_of(&call, &state)};
    gemmlet_status status =
        is_empty(&call) ? GEMMLET_OK : enqueue_with_scalars(&call, state.pointer_mode, &product);
    if (status != GEMMLET_OK)
        return fail(&state, &product, status);
    shim_count_served();
    return CUBLAS_SUCCESS;
}
