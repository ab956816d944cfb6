/* Which calls are valid, which gemmlet serves, and at what precision. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "gemm/compat/cublas/cublas.h"

/* ---- Types and precision ---- */

/* What cuBLAS may do in place of plain f32 or f64 arithmetic, each many times as fast. */
enum shortcut { NO_SHORTCUT, TF32_INPUTS, HALF_INPUTS, EMULATED_F32, OTHER_SHORTCUT };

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
    [78] = {GEMMLET_F32, EMULATED_F32},   /* 32F_EMULATED_16BFX9 */
    [79] = {GEMMLET_F64, OTHER_SHORTCUT}, /* 64F_EMULATED_FIXEDPOINT */
};

gemmlet_type cublas_type(int cuda_type)
{
    static const gemmlet_type types[UINT8_MAX + 1] = {[CUDA_F16] = GEMMLET_F16,   [CUDA_BF16] = GEMMLET_BF16,
                                                      [CUDA_F32] = GEMMLET_F32,   [CUDA_F64] = GEMMLET_F64,
                                                      [CUDA_I8] = GEMMLET_I8,     [CUDA_I32] = GEMMLET_I32,
                                                      [CUDA_E4M3] = GEMMLET_E4M3, [CUDA_E5M2] = GEMMLET_E5M2,
                                                      [CUDA_CF32] = GEMMLET_CF32, [CUDA_CF64] = GEMMLET_CF64};
    return types[min64((unsigned)cuda_type, UINT8_MAX)];
}

gemmlet_type cublas_scalar_type(const struct cublas_call *call)
{
    gemmlet_type real = compute_types[min64((unsigned)call->compute, UINT8_MAX)].scalar;
    return real == number_part_type(call->args.c.type) ? call->args.c.type : real;
}

/* cuBLAS's combinations. Only cuBLASLt has FP8, whose formats it mixes. */
static bool types_go_together(const struct cublas_call *call)
{
    gemmlet_type in = call->args.a.type, out = call->args.c.type, scalar = cublas_scalar_type(call);
    if (cublas_is_fp8(in) && cublas_is_fp8(call->args.b.type))
        return call->is_light && call->compute == COMPUTE_32F &&
               (out == GEMMLET_F16 || out == GEMMLET_BF16 || out == GEMMLET_F32);
    if (in != call->args.b.type || !scalar || (call->scalar && call->scalar != scalar))
        return false;
    if (scalar == GEMMLET_I32)
        return in == GEMMLET_I8 && out == GEMMLET_I32;
    if (scalar == GEMMLET_F32 && (in == GEMMLET_F16 || in == GEMMLET_BF16))
        return out == in || out == GEMMLET_F32;
    return out == scalar && (in == scalar || (scalar == GEMMLET_F32 && in == GEMMLET_I8));
}

static bool tf32_is_off, tf32_is_on, emulates_f32, may_shorten_f64; /* by cuBLAS's own variables */
static bool serves_all, splits_f32, is_invariant;                   /* by ours */

/* Whether a variable with two values has the one that is not its default. */
static bool asks_for(const char *name, const char *choice, const char *usual)
{
    const char *value = getenv(name);
    bool is_chosen = value && strcmp(value, choice) == 0;
    if (value && *value && !is_chosen && strcmp(value, usual) != 0)
        shim_say(SHIM_WARNING, "%s is \"%.64s\", but must be %s or %s; using %s", name, value, choice, usual,
                 usual);
    return is_chosen;
}

static void read_variables(void)
{
    const char *tf32 = getenv("NVIDIA_TF32_OVERRIDE");
    tf32_is_off = tf32 && strcmp(tf32, "0") == 0;
    tf32_is_on = shim_is_on("NVIDIA_TF32_OVERRIDE");
    emulates_f32 = shim_is_on("CUBLAS_EMULATE_SINGLE_PRECISION");
    may_shorten_f64 = shim_is_on("CUBLAS_EMULATE_DOUBLE_PRECISION");
    serves_all = asks_for("GEMMLET_SERVE", "all", "measured");
    splits_f32 = asks_for("GEMMLET_F32", "split", "full");
    is_invariant = shim_is_on("GEMMLET_BATCH_INVARIANT");
}

/* For types that go together. It gives TF32_INPUTS where gemmlet may use TF32, which has the digits of f16
 * and the range of bf16, and so stands in for HALF_INPUTS too. */
static enum shortcut shortcut_of(const struct cublas_call *call)
{
    static const enum shortcut of_kind[CUBLAS_MATH_KIND + 1] = {[CUBLAS_MATH_TENSOR_OP] = HALF_INPUTS,
                                                                [CUBLAS_MATH_TF32] = TF32_INPUTS,
                                                                [CUBLAS_MATH_BF16X9] = EMULATED_F32};
    int mode = call->state.math_mode, kind = mode & CUBLAS_MATH_KIND;
    if (call->compute == COMPUTE_64F)
        return may_shorten_f64 || mode & CUBLAS_MATH_FIXED_POINT ? OTHER_SHORTCUT : NO_SHORTCUT;
    if (gemmlet_type_size(call->args.a.type) < 4)
        return NO_SHORTCUT;
    bool plain = call->compute == COMPUTE_32F;
    enum shortcut shortcut = plain ? of_kind[kind] : compute_types[call->compute].shortcut;
    if (shortcut == NO_SHORTCUT || (shortcut == TF32_INPUTS && tf32_is_off))
        return plain && tf32_is_on ? OTHER_SHORTCUT : plain && emulates_f32 ? EMULATED_F32 : NO_SHORTCUT;
    if (shortcut == EMULATED_F32)
        return shortcut;
    bool allows_tf32 = !tf32_is_off && kind != CUBLAS_MATH_PEDANTIC;
    return shortcut != OTHER_SHORTCUT && allows_tf32 ? TF32_INPUTS : OTHER_SHORTCUT;
}

bool cublas_is_pedantic(const struct cublas_call *call)
{
    return call->compute == COMPUTE_32F_PEDANTIC ||
           (call->state.math_mode & CUBLAS_MATH_KIND) == CUBLAS_MATH_PEDANTIC;
}

static gemmlet_precision precision_of(const struct cublas_call *call)
{
    if (shortcut_of(call) == TF32_INPUTS)
        return GEMMLET_PRECISION_TF32;
    bool may_split = splits_f32 || shortcut_of(call) == EMULATED_F32;
    return may_split && number_part_type(call->args.a.type) == GEMMLET_F32 && !cublas_is_pedantic(call)
               ? GEMMLET_PRECISION_SPLIT
               : GEMMLET_PRECISION_FULL;
}

/* ---- Checks ---- */

static bool ld_is_short(int64_t ld, gemmlet_layout layout, int64_t rows, int64_t cols)
{
    return ld < max64(1, layout == GEMMLET_COL_MAJOR ? rows : cols);
}

/* NULL, or why the call is invalid. */
static const char *fault_of(const struct cublas_call *call)
{
    const gemmlet_args *args = &call->args;
    int algorithm = call->algorithm;
    if (call->fault || call->obstacle) /* the rest may then mean nothing */
        return call->fault;
    if (!args->a.layout || !args->b.layout)
        return "an operation must be CUBLAS_OP_N, CUBLAS_OP_T or CUBLAS_OP_C";
    if (args->m < 0 || args->n < 0 || args->k < 0 || call->count < 0)
        return "m, n, k and the batch count must be at least 0";
    if (ld_is_short(args->a.ld, args->a.layout, args->m, args->k) ||
        ld_is_short(args->b.ld, args->b.layout, args->k, args->n) ||
        ld_is_short(args->c.ld, args->c.layout, args->m, args->n) ||
        (call->is_light && ld_is_short(args->addend.ld, args->addend.layout, args->m, args->n)))
        return "a leading dimension must be at least 1, and at least the length of its matrix's lines";
    if (!(algorithm >= -1 && algorithm <= 23) && !(algorithm >= 99 && algorithm <= 115) && algorithm != 999)
        return "the algorithm is not a cublasGemmAlgo_t";
    return NULL;
}

bool cublas_has_odd_strides(const struct cublas_call *call)
{
    int64_t a = call->args.a.stride, b = call->args.b.stride, c = call->args.c.stride;
    return call->count > 1 && !(call->args.flags & GEMMLET_POINTER_ARRAYS) &&
           (a < 0 || b < 0 || c < 0 || (a == 0 && b == 0));
}

/* NULL, or why gemmlet cannot give what a valid call asks for, or the real cuBLAS would be faster. Sets the
 * precision. */
static const char *obstacle_of(struct cublas_call *call)
{
    bool sums_in_f32 = call->compute == COMPUTE_32F || call->compute == COMPUTE_32F_PEDANTIC;
    if (call->obstacle)
        return call->obstacle;
    if (!types_go_together(call))
        return "gemmlet has no product for these types and this compute type";
    if (gemmlet_type_size(call->args.a.type) == 2 && sums_in_f32 && cublas_is_pedantic(call))
        return "pedantic f32 accumulation of 16-bit inputs rules out tensor cores";
    call->args.precision = precision_of(call);
    if (!call->state.real || is_invariant)
        return NULL;
    if (cublas_has_odd_strides(call))
        return "these strides would take a launch for each entry";
    if (shortcut_of(call) == OTHER_SHORTCUT && call->args.precision == GEMMLET_PRECISION_FULL)
        return "cuBLAS may use tensor cores for this call, where gemmlet would compute in full precision";
    return serves_all ? NULL : cublas_loss(call);
}

cublas_status cublas_check(struct cublas_call *call, const char **why)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_variables);
    *why = "the handle is unknown, gemmlet has no GPU for it, or another context is current";
    if (!call->state.device)
        return CUBLAS_NOT_INITIALIZED;
    const char *fault = fault_of(call);
    *why = fault ? fault : obstacle_of(call);
    if (*why)
        return fault ? CUBLAS_INVALID_VALUE : CUBLAS_NOT_SUPPORTED;
    call->args.flags |= is_invariant ? GEMMLET_BATCH_INVARIANT : 0;
    return CUBLAS_SUCCESS;
}
