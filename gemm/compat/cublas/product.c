/* From a cuBLAS GEMM call to a product of gemmlet's, or to the reason why not. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/compat/cublas/cublas.h"
#include "gemm/module/device.h"

/* ---- Types ---- */

/* 0 for a number that is not known. */
static gemmlet_type type_of(int cuda_type)
{
    static const gemmlet_type types[UINT8_MAX + 1] = {[CUDA_F16] = GEMMLET_F16, [CUDA_BF16] = GEMMLET_BF16,
                                                      [CUDA_F32] = GEMMLET_F32, [CUDA_F64] = GEMMLET_F64,
                                                      [CUDA_I8] = GEMMLET_I8,   [CUDA_I32] = GEMMLET_I32};
    return types[min64((unsigned)cuda_type, UINT8_MAX)];
}

/* What cuBLAS may do in place of plain f32 or f64 arithmetic, each many times as fast. */
enum shortcut { NO_SHORTCUT, TF32_INPUTS, HALF_INPUTS, EMULATION };

struct compute_type {
    gemmlet_type scalar; /* of alpha and beta; 0 for a number that is not known */
    enum shortcut shortcut;
};

static struct compute_type compute_type_of(const struct cublas_call *call)
{
    static const struct compute_type types[UINT8_MAX + 1] = {
        [64] = {GEMMLET_F16, NO_SHORTCUT}, /* 16F */
        [65] = {GEMMLET_F16, NO_SHORTCUT}, /* 16F_PEDANTIC */
        [68] = {GEMMLET_F32, NO_SHORTCUT}, /* 32F */
        [69] = {GEMMLET_F32, NO_SHORTCUT}, /* 32F_PEDANTIC */
        [70] = {GEMMLET_F64, NO_SHORTCUT}, /* 64F */
        [71] = {GEMMLET_F64, NO_SHORTCUT}, /* 64F_PEDANTIC */
        [72] = {GEMMLET_I32, NO_SHORTCUT}, /* 32I */
        [73] = {GEMMLET_I32, NO_SHORTCUT}, /* 32I_PEDANTIC */
        [74] = {GEMMLET_F32, HALF_INPUTS}, /* 32F_FAST_16F */
        [75] = {GEMMLET_F32, HALF_INPUTS}, /* 32F_FAST_16BF */
        [77] = {GEMMLET_F32, TF32_INPUTS}, /* 32F_FAST_TF32 */
        [78] = {GEMMLET_F32, EMULATION},   /* 32F_EMULATED_16BFX9 */
        [79] = {GEMMLET_F64, EMULATION},   /* 64F_EMULATED_FIXEDPOINT */
    };
    return types[min64((unsigned)call->compute, UINT8_MAX)];
}

/* cuBLAS's real combinations. */
static bool types_go_together(const struct cublas_call *call)
{
    gemmlet_type in = type_of(call->a.type), out = type_of(call->c.type),
                 scalar = compute_type_of(call).scalar;
    if (call->a.type != call->b.type || !scalar)
        return false;
    if (scalar == GEMMLET_I32)
        return in == GEMMLET_I8 && out == GEMMLET_I32;
    if (scalar == GEMMLET_F32 && (in == GEMMLET_F16 || in == GEMMLET_BF16))
        return out == in || out == GEMMLET_F32;
    return out == scalar && (in == scalar || (scalar == GEMMLET_F32 && in == GEMMLET_I8));
}

/* ---- Precision ---- */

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

static enum shortcut shortcut_of(const struct cublas_call *call, int math_mode)
{
    static const enum shortcut of_kind[CUBLAS_MATH_KIND + 1] = {[CUBLAS_MATH_TENSOR_OP] = HALF_INPUTS,
                                                                [CUBLAS_MATH_TF32] = TF32_INPUTS,
                                                                [CUBLAS_MATH_BF16X9] = EMULATION};
    if (call->compute == COMPUTE_64F)
        return may_shorten_f64 || math_mode & CUBLAS_MATH_FIXED_POINT ? EMULATION : NO_SHORTCUT;
    if (call->a.type != CUDA_F32 && call->a.type != CUDA_F64)
        return NO_SHORTCUT;
    bool plain = call->compute == COMPUTE_32F;
    enum shortcut shortcut = plain ? of_kind[math_mode & CUBLAS_MATH_KIND] : compute_type_of(call).shortcut;
    if (shortcut == NO_SHORTCUT || (shortcut == TF32_INPUTS && tf32_is_off))
        return plain && may_shorten_f32 ? EMULATION : NO_SHORTCUT;
    return shortcut;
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

/* Strides that cuBLAS takes, and one batch of gemmlet's does not. */
static bool has_odd_strides(const struct cublas_call *call)
{
    return call->count > 1 && !call->pointer_arrays &&
           (call->a.stride < 0 || call->b.stride < 0 || call->c.stride < 0 ||
            (call->a.stride == 0 && call->b.stride == 0));
}

/* NULL, or why gemmlet cannot give what a valid call asks for, or the real cuBLAS would be faster. */
static const char *obstacle_of(const struct cublas_call *call, const struct cublas_state *state)
{
    /* The targets on which gemmlet has been measured to win. A newer GPU runs an older target's PTX. */
    static const bool wins_on[ARCH_TARGET_COUNT] = {[ARCH_SM_90A] = true};
    int mode = state->math_mode;
    bool pedantic = call->compute == COMPUTE_32F_PEDANTIC ||
                    (call->compute == COMPUTE_32F && (mode & CUBLAS_MATH_KIND) == CUBLAS_MATH_PEDANTIC);
    if (!types_go_together(call))
        return "gemmlet has no product for these types and this compute type";
    if (pedantic && gemmlet_type_size(type_of(call->a.type)) == 2)
        return "pedantic f32 sums of 16-bit inputs rule out tensor cores";
    if (!state->real)
        return NULL;
    if (!serves_all && !wins_on[state->device->target])
        return "gemmlet has not been measured to win on this GPU; GEMMLET_SERVE=all serves on any";
    if (has_odd_strides(call))
        return "these strides would take a launch for each entry";
    if (shortcut_of(call, mode) != NO_SHORTCUT && !allows_tf32(call, mode))
        return "cuBLAS may use tensor cores for this call, where gemmlet would compute in full precision";
    return NULL;
}

/* ---- The product ---- */

struct product {
    const struct cublas_call *call;
    struct cublas_state state;
    int64_t count; /* in each batch that gemmlet is given */
    double alpha, beta;
    gemmlet_args args;
};

/* For the batch that starts at this index. */
static gemmlet_input input_of(const struct product *p, struct cublas_matrix matrix, int64_t index)
{
    gemmlet_type type = type_of(matrix.type);
    int64_t offset = index * matrix.stride * (int64_t)gemmlet_type_size(type);
    return (gemmlet_input){offset ? (const char *)matrix.data + offset : matrix.data, type,
                           matrix.operation == CUBLAS_OP_N ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR, matrix.ld,
                           p->count > 1 ? matrix.stride : 0};
}

static void set_matrices(struct product *p, int64_t index)
{
    gemmlet_input c = input_of(p, p->call->c, index);
    p->args.a = input_of(p, p->call->a, index);
    p->args.b = input_of(p, p->call->b, index);
    p->args.c = (gemmlet_output){(void *)c.data, c.type, c.layout, c.ld, c.stride};
}

static struct product product_of(const struct cublas_call *call, struct cublas_state state)
{
    gemmlet_args args = {.m = call->m, .n = call->n, .k = call->k, .stream = state.stream};
    args.precision = allows_tf32(call, state.math_mode) ? GEMMLET_PRECISION_TF32 : GEMMLET_PRECISION_FULL;
    /* Never GEMMLET_ALIGNED_POINTERS: for these calls, cuBLAS's manual does not demand 16 bytes. */
    if (call->pointer_arrays)
        args.flags |= GEMMLET_POINTER_ARRAYS;
    if (state.has_workspace && state.workspace_bytes == 0) {
        args.flags |= GEMMLET_NO_SCRATCH;
    } else if (state.has_workspace) {
        args.workspace = state.workspace;
        args.workspace_size = state.workspace_bytes;
    }
    struct product p = {call, state, has_odd_strides(call) ? 1 : call->count, .args = args};
    set_matrices(&p, 0);
    return p;
}

static gemmlet_status enqueue(struct product *p)
{
    for (int64_t index = 0; index < p->call->count; index += p->count) {
        set_matrices(p, index);
        gemmlet_status status = gemmlet_gemm_batched(p->state.device, p->count, p->alpha, p->beta, &p->args);
        if (status == GEMMLET_ERROR_UNSUPPORTED && p->args.precision != GEMMLET_PRECISION_FULL &&
            !p->state.real) {
            p->args.precision = GEMMLET_PRECISION_FULL; /* TF32 was only allowed, and not every GPU has it */
            status = gemmlet_gemm_batched(p->state.device, p->count, p->alpha, p->beta, &p->args);
        }
        if (status != GEMMLET_OK)
            return index > 0 ? GEMMLET_ERROR_DRIVER : status; /* the one status that lets C have changed */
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
    return gemmlet_gemm(p->state.device, 0, 1, &args);
}

/* The kernels read no f16 alpha or beta, so these are first widened in scratch memory. */
static gemmlet_status enqueue_with_device_halves(struct product *p)
{
    struct arch_device *arch = p->state.device->arch;
    void *scratch;
    TRY(arch->driver->scratch_take(arch, p->args.stream, 2 * sizeof(float), &scratch));
    float *alpha = scratch, *beta = alpha + 1;
    p->args.device_alpha = alpha;
    p->args.device_beta = beta;
    gemmlet_status status = widen(p, alpha, p->call->alpha);
    status = status == GEMMLET_OK ? widen(p, beta, p->call->beta) : status;
    status = status == GEMMLET_OK ? enqueue(p) : status;
    bool returned = arch->driver->scratch_return(arch, p->args.stream, scratch) == GEMMLET_OK;
    return status == GEMMLET_OK && !returned ? GEMMLET_ERROR_DRIVER : status; /* since C has changed */
}

static gemmlet_status enqueue_with_scalars(struct product *p)
{
    gemmlet_type type = compute_type_of(p->call).scalar;
    if (p->state.pointer_mode == CUBLAS_POINTERS_ON_HOST) {
        TRY(gemmlet_convert(&p->alpha, GEMMLET_F64, p->call->alpha, type, 1));
        TRY(gemmlet_convert(&p->beta, GEMMLET_F64, p->call->beta, type, 1));
    } else if (type == GEMMLET_F16) {
        return enqueue_with_device_halves(p);
    } else {
        p->args.device_alpha = p->call->alpha;
        p->args.device_beta = p->call->beta;
    }
    return enqueue(p);
}

/* `alone` is the status where there is no cuBLAS to pass the call on to. */
static cublas_status decline(bool passes_on, cublas_status alone, const char *why)
{
    shim_count(why);
    return passes_on ? PASS_ON : alone;
}

static cublas_status fail(struct product *p, gemmlet_status status)
{
    cublas_status refusal = status == GEMMLET_ERROR_ARGUMENT      ? CUBLAS_INVALID_VALUE
                            : status == GEMMLET_ERROR_UNSUPPORTED ? CUBLAS_NOT_SUPPORTED
                            : status == GEMMLET_ERROR_MEMORY      ? CUBLAS_ALLOC_FAILED
                                                                  : CUBLAS_EXECUTION_FAILED;
    if (refusal != CUBLAS_EXECUTION_FAILED)
        return decline(p->state.real, refusal, gemmlet_last_error());
    char why[STATUS_MESSAGE_SIZE], config[GEMMLET_CONFIG_SIZE];
    snprintf(why, sizeof why, "%s", gemmlet_last_error());
    shim_say(SHIM_WARNING, "a product failed: %s", why);
    /* cuBLAS may start again only if C's old contents are intact or not needed. They are intact if this
     * plan's kernels cannot even be loaded; gemmlet_prepare would ask about another plan too. */
    bool needs_c = p->beta != 0 || p->args.device_beta;
    p->args.addend = input_of(p, p->call->c, 0); /* which asks for the plan of a beta that is not 0 */
    bool passes_on = p->state.real && (!needs_c || gemmlet_chosen_config(p->state.device, p->count, &p->args,
                                                                         config) != GEMMLET_OK);
    return decline(passes_on, refusal, why);
}

cublas_status cublas_serve(struct cublas_state state, struct cublas_call call)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_variables);
    if (!state.device)
        return decline(state.real, CUBLAS_NOT_INITIALIZED,
                       "the handle is unknown, gemmlet has no GPU for it, or another context is current");
    const char *why = fault_of(&call);
    if (why)
        return decline(state.real, CUBLAS_INVALID_VALUE, why);
    why = obstacle_of(&call, &state);
    if (why)
        return decline(state.real, CUBLAS_NOT_SUPPORTED, why);

    struct product product = product_of(&call, state);
    gemmlet_status status = is_empty(&call) ? GEMMLET_OK : enqueue_with_scalars(&product);
    if (status != GEMMLET_OK)
        return fail(&product, status);
    shim_count(NULL);
    return CUBLAS_SUCCESS;
}
