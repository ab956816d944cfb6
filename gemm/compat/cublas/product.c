/* From a cuBLAS GEMM call to a product of gemmlet's, or to the reason why not. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/compat/cublas/cublas.h"

/* ---- Types and precision ---- */

/* What cuBLAS may do in place of plain f32 or f64 arithmetic, each many times as fast. */
enum shortcut { NO_SHORTCUT, TF32_INPUTS, HALF_INPUTS, OTHER_SHORTCUT };

static const struct compute_type {
    gemmlet_type scalar; /* of alpha and beta; 0 for a number that is not known */
    enum shortcut shortcut;
} compute_types[UINT8_MAX + 1] = {
    [64] = {GEMMLET_F16, NO_SHORTCUT},    /* 16F */
    [65] = {GEMMLET_F16, NO_SHORTCUT},    /* 16F_PEDANTIC */
    [68] = {GEMMLET_F32, NO_SHORTCUT},    /* 32F */
    [69] = {GEMMLET_F32, NO_SHORTCUT},    /* 32F_PEDANTIC */
    [70] = {GEMMLET_F64, NO_SHORTCUT},    /* 64F */
    [71] = {GEMMLET_F64, NO_SHORTCUT},    /* 64F_PEDANTIC */
    [72] = {GEMMLET_I32, NO_SHORTCUT},    /* 32I */
    [73] = {GEMMLET_I32, NO_SHORTCUT},    /* 32I_PEDANTIC */
    [74] = {GEMMLET_F32, HALF_INPUTS},    /* 32F_FAST_16F */
    [75] = {GEMMLET_F32, HALF_INPUTS},    /* 32F_FAST_16BF */
    [77] = {GEMMLET_F32, TF32_INPUTS},    /* 32F_FAST_TF32 */
    [78] = {GEMMLET_F32, OTHER_SHORTCUT}, /* 32F_EMULATED_16BFX9 */
    [79] = {GEMMLET_F64, OTHER_SHORTCUT}, /* 64F_EMULATED_FIXEDPOINT */
};

static gemmlet_type scalar_of(const struct cublas_call *call)
{
    return compute_types[min64((unsigned)call->compute, UINT8_MAX)].scalar;
}

/* cuBLAS's real combinations. */
static bool types_go_together(gemmlet_type in, gemmlet_type out, gemmlet_type scalar)
{
    if (scalar == GEMMLET_I32)
        return in == GEMMLET_I8 && out == GEMMLET_I32;
    if (scalar == GEMMLET_F32 && (in == GEMMLET_F16 || in == GEMMLET_BF16))
        return out == in || out == GEMMLET_F32;
    return out == scalar && (in == scalar || (scalar == GEMMLET_F32 && in == GEMMLET_I8));
}

static bool tf32_is_off, may_shorten_f32, may_shorten_f64; /* by cuBLAS's own variables */
static bool serves_all;

static void read_variables(void)
{
    const char *tf32 = getenv("NVIDIA_TF32_OVERRIDE"), *serve = getenv("GEMMLET_SERVE");
    tf32_is_off = tf32 && strcmp(tf32, "0") == 0;
    may_shorten_f32 = shim_is_on("CUBLAS_EMULATE_SINGLE_PRECISION") || shim_is_on("NVIDIA_TF32_OVERRIDE");
    may_shorten_f64 = shim_is_on("CUBLAS_EMULATE_DOUBLE_PRECISION");
    serves_all = serve && strcmp(serve, "all") == 0;
    if (serve && *serve && !serves_all && strcmp(serve, "measured") != 0)
        shim_say(SHIM_WARNING, "GEMMLET_SERVE is \"%.64s\", but must be all or measured; using measured",
                 serve);
}

/* For types that go together. It gives TF32_INPUTS where gemmlet may use TF32, which has the digits of f16
 * and the range of bf16, and so stands in for HALF_INPUTS too. */
static enum shortcut shortcut_of(const struct cublas_call *call)
{
    static const enum shortcut of_kind[CUBLAS_MATH_KIND + 1] = {[CUBLAS_MATH_TENSOR_OP] = HALF_INPUTS,
                                                                [CUBLAS_MATH_TF32] = TF32_INPUTS,
                                                                [CUBLAS_MATH_BF16X9] = OTHER_SHORTCUT};
    int mode = call->state.math_mode, kind = mode & CUBLAS_MATH_KIND;
    if (call->compute == COMPUTE_64F)
        return may_shorten_f64 || mode & CUBLAS_MATH_FIXED_POINT ? OTHER_SHORTCUT : NO_SHORTCUT;
    if (call->args.a.type != GEMMLET_F32 && call->args.a.type != GEMMLET_F64)
        return NO_SHORTCUT;
    bool plain = call->compute == COMPUTE_32F;
    enum shortcut shortcut = plain ? of_kind[kind] : compute_types[call->compute].shortcut;
    if (shortcut == NO_SHORTCUT || (shortcut == TF32_INPUTS && tf32_is_off))
        return plain && may_shorten_f32 ? OTHER_SHORTCUT : NO_SHORTCUT;
    bool allows_tf32 = !tf32_is_off && kind != CUBLAS_MATH_PEDANTIC;
    return shortcut != OTHER_SHORTCUT && allows_tf32 ? TF32_INPUTS : OTHER_SHORTCUT;
}

/* ---- Checks ---- */

static bool is_empty(const struct cublas_call *call)
{
    return call->args.m == 0 || call->args.n == 0 || call->count == 0;
}

/* NULL, or why the call is invalid. */
static const char *fault_of(const struct cublas_call *call)
{
    const gemmlet_args *args = &call->args;
    int algorithm = call->algorithm;
    if (!args->a.layout || !args->b.layout)
        return "an operation must be CUBLAS_OP_N, CUBLAS_OP_T or CUBLAS_OP_C";
    if (args->m < 0 || args->n < 0 || args->k < 0 || call->count < 0)
        return "m, n, k and the batch count must be at least 0";
    if (args->a.ld < max64(1, args->a.layout == GEMMLET_COL_MAJOR ? args->m : args->k) ||
        args->b.ld < max64(1, args->b.layout == GEMMLET_COL_MAJOR ? args->k : args->n) ||
        args->c.ld < max64(1, args->m))
        return "a leading dimension must be at least 1, and at least the length of its matrix's columns";
    if (!(algorithm >= -1 && algorithm <= 23) && !(algorithm >= 99 && algorithm <= 115) && algorithm != 999)
        return "the algorithm is not a cublasGemmAlgo_t";
    return !is_empty(call) && (!call->alpha || !call->beta) ? "alpha or beta is NULL" : NULL;
}

/* Strides that cuBLAS takes, and one batch of gemmlet's does not. */
static bool has_odd_strides(const struct cublas_call *call)
{
    int64_t a = call->args.a.stride, b = call->args.b.stride, c = call->args.c.stride;
    return call->count > 1 && !(call->args.flags & GEMMLET_POINTER_ARRAYS) &&
           (a < 0 || b < 0 || c < 0 || (a == 0 && b == 0));
}

/* NULL, or why gemmlet cannot give what a valid call asks for, or the real cuBLAS would be faster. */
static const char *obstacle_of(const struct cublas_call *call)
{
    /* The targets on which gemmlet has been measured to win. A newer GPU runs an older target's PTX. */
    static const bool wins_on[ARCH_TARGET_COUNT] = {[ARCH_SM_90A] = true};
    gemmlet_type in = call->args.a.type, scalar = scalar_of(call);
    bool pedantic = (call->state.math_mode & CUBLAS_MATH_KIND) == CUBLAS_MATH_PEDANTIC;
    if (in != call->args.b.type || !scalar || !types_go_together(in, call->args.c.type, scalar))
        return "gemmlet has no product for these types and this compute type";
    if (gemmlet_type_size(in) == 2 &&
        (call->compute == COMPUTE_32F_PEDANTIC || (call->compute == COMPUTE_32F && pedantic)))
        return "pedantic f32 accumulation of 16-bit inputs rules out tensor cores";
    if (!call->state.real)
        return NULL;
    if (!serves_all && !wins_on[call->state.device->target])
        return "gemmlet has not been measured to win on this GPU; GEMMLET_SERVE=all serves on any";
    if (has_odd_strides(call))
        return "these strides would take a launch for each entry";
    if (shortcut_of(call) == OTHER_SHORTCUT)
        return "cuBLAS may use tensor cores for this call, where gemmlet would compute in full precision";
    return NULL;
}

/* ---- The product ---- */

static void *past(const void *data, gemmlet_type type, int64_t elements)
{
    return (void *)((uintptr_t)data + (uintptr_t)elements * gemmlet_type_size(type));
}

/* As one batch, or else with a launch for each batch index. */
static gemmlet_status enqueue(struct cublas_call *call, double alpha, double beta)
{
    gemmlet_args *args = &call->args;
    int64_t count = has_odd_strides(call) ? 1 : call->count;
    gemmlet_input a = args->a, b = args->b;
    gemmlet_output c = args->c;
    if (count == 1)
        args->a.stride = args->b.stride = args->c.stride = 0;
    for (int64_t index = 0; index < call->count; index += count) {
        args->a.data = past(a.data, a.type, index * a.stride);
        args->b.data = past(b.data, b.type, index * b.stride);
        args->c.data = past(c.data, c.type, index * c.stride);
        gemmlet_status status = gemmlet_gemm_batched(call->state.device, count, alpha, beta, args);
        if (status == GEMMLET_ERROR_UNSUPPORTED && args->precision == GEMMLET_PRECISION_TF32 &&
            !call->state.real) {
            args->precision = GEMMLET_PRECISION_FULL; /* TF32 was only allowed, and not every GPU has it */
            status = gemmlet_gemm_batched(call->state.device, count, alpha, beta, args);
        }
        if (status != GEMMLET_OK)
            return index > 0 ? GEMMLET_ERROR_DRIVER : status; /* the one status that lets C have changed */
    }
    return GEMMLET_OK;
}

/* A product of no depth is its addend, in C's type. */
static gemmlet_status widen(const struct cublas_state *state, float *to, const void *half)
{
    gemmlet_input none = {NULL, GEMMLET_F16, GEMMLET_ROW_MAJOR, 0, 0};
    gemmlet_args args = {.m = 1, .n = 1, .a = none, .b = none, .stream = state->stream};
    args.c = (gemmlet_output){to, GEMMLET_F32, GEMMLET_ROW_MAJOR, 0, 0};
    args.addend = (gemmlet_input){half, GEMMLET_F16, GEMMLET_ROW_MAJOR, 0, 0};
    return gemmlet_gemm(state->device, 0, 1, &args);
}

/* The kernels read no f16 alpha or beta, so these are first widened in scratch memory. */
static gemmlet_status enqueue_with_device_halves(struct cublas_call *call)
{
    struct arch_device *arch = call->state.device->arch;
    void *scratch;
    TRY(arch->driver->scratch_take(arch, call->state.stream, 2 * sizeof(float), &scratch));
    float *alpha = scratch, *beta = alpha + 1;
    call->args.device_alpha = alpha;
    call->args.device_beta = beta;
    gemmlet_status status = widen(&call->state, alpha, call->alpha);
    status = status == GEMMLET_OK ? widen(&call->state, beta, call->beta) : status;
    status = status == GEMMLET_OK ? enqueue(call, 0, 0) : status;
    bool returned = arch->driver->scratch_return(arch, call->state.stream, scratch) == GEMMLET_OK;
    return status == GEMMLET_OK && !returned ? GEMMLET_ERROR_DRIVER : status; /* since C has changed */
}

/* Sets `beta` if that is on the host. Never promises GEMMLET_ALIGNED_POINTERS: for these calls, cuBLAS's
 * manual does not demand 16 bytes. */
static gemmlet_status multiply(struct cublas_call *call, double *beta)
{
    gemmlet_args *args = &call->args;
    args->stream = call->state.stream;
    args->workspace = call->state.workspace.memory;
    args->workspace_size = call->state.workspace.bytes;
    args->flags |= call->state.workspace.flags;
    args->sm_limit = call->state.sm_target;
    args->precision = shortcut_of(call) == TF32_INPUTS ? GEMMLET_PRECISION_TF32 : GEMMLET_PRECISION_FULL;
    double alpha = 0;
    if (call->state.pointer_mode == CUBLAS_POINTERS_ON_HOST) {
        TRY(gemmlet_convert(&alpha, GEMMLET_F64, call->alpha, scalar_of(call), 1));
        TRY(gemmlet_convert(beta, GEMMLET_F64, call->beta, scalar_of(call), 1));
    } else if (scalar_of(call) == GEMMLET_F16) {
        return enqueue_with_device_halves(call);
    } else {
        args->device_alpha = call->alpha;
        args->device_beta = call->beta;
    }
    return enqueue(call, alpha, *beta);
}

/* After a failed launch, cuBLAS may start again only if C's old contents are not needed, or are intact. They
 * are if this plan's kernels cannot even be loaded; gemmlet_prepare would ask about another plan too. */
static bool may_start_again(struct cublas_call *call, double beta)
{
    gemmlet_args *args = &call->args;
    char config[GEMMLET_CONFIG_SIZE];
    /* An addend asks for the plan of a beta that is not 0. */
    args->addend = (gemmlet_input){args->c.data, args->c.type, args->c.layout, args->c.ld, args->c.stride};
    return (beta == 0 && !args->device_beta) ||
           gemmlet_chosen_config(call->state.device, call->count, args, config) != GEMMLET_OK;
}

/* `alone` is the status where there is no cuBLAS to pass the call on to. */
static cublas_status decline(const struct cublas_call *call, cublas_status alone, const char *why)
{
    shim_count(why);
    return call->state.real ? PASS_ON : alone;
}

cublas_status cublas_serve(struct cublas_call *call)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_variables);
    if (!call->state.device)
        return decline(call, CUBLAS_NOT_INITIALIZED,
                       "the handle is unknown, gemmlet has no GPU for it, or another context is current");
    const char *fault = fault_of(call), *why = fault ? fault : obstacle_of(call);
    if (why)
        return decline(call, fault ? CUBLAS_INVALID_VALUE : CUBLAS_NOT_SUPPORTED, why);

    double beta = 0;
    gemmlet_status status = is_empty(call) ? GEMMLET_OK : multiply(call, &beta);
    if (status == GEMMLET_ERROR_ARGUMENT)
        return decline(call, CUBLAS_INVALID_VALUE, gemmlet_last_error());
    if (status == GEMMLET_ERROR_UNSUPPORTED)
        return decline(call, CUBLAS_NOT_SUPPORTED, gemmlet_last_error());
    if (status == GEMMLET_ERROR_MEMORY)
        return decline(call, CUBLAS_ALLOC_FAILED, gemmlet_last_error());
    shim_count(status == GEMMLET_OK ? NULL : gemmlet_last_error());
    if (status == GEMMLET_OK)
        return CUBLAS_SUCCESS;
    shim_say(SHIM_WARNING, "a product failed: %s", gemmlet_last_error());
    return call->state.real && may_start_again(call, beta) ? PASS_ON : CUBLAS_EXECUTION_FAILED;
}
