/* The kinds of product that are left to the real cuBLAS, because it is faster at them. docs/performance.md
 * has the measurements. Of f32 with a short side, and of TF32 with a small C, one product in seven ran at
 * under 0.95 of its speed. */
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "gemm/compat/cublas/cublas.h"

enum {
    TINY_SIDE = 16, /* up to which gemmlet's tiny kernels win in f32 and f64 */
    SMALL_C_SIDE = 256,
    WIDE_SIDE = 128 /* from which f32 waits for arithmetic, and so gains from the f64 tensor cores */
};

/* Of the planner's choice; empty if it has none. */
static void spell_plan(const struct cublas_call *call, char config[GEMMLET_CONFIG_SIZE])
{
    gemmlet_args args = call->args;
    args.sm_limit = call->state.sm_target;
    if (!call->is_light) { /* cuBLASLt's calls have the device's own scratch memory */
        args.workspace = call->state.workspace.memory;
        args.workspace_size = call->state.workspace.bytes;
        args.flags |= call->state.workspace.flags;
    }
    if (gemmlet_chosen_config(call->state.device, call->count, &args, config) != GEMMLET_OK)
        *config = 0;
}

const char *cublas_loss(const struct cublas_call *call)
{
    /* The targets on which gemmlet has been measured to win. A newer GPU runs an older target's PTX. */
    static const bool wins_on[ARCH_TARGET_COUNT] = {[ARCH_SM_90A] = true};
    const gemmlet_args *args = &call->args;
    int64_t side = max64(args->m, args->n);
    if (!wins_on[call->state.device->target])
        return "gemmlet has not been measured to win on this GPU; GEMMLET_SERVE=all serves on any";
    if (call->accumulates_fast && cublas_is_fp8(args->a.type))
        return "cuBLASLt may accumulate FP8 fast, where gemmlet would keep f32's precision";
    if (args->scale_a.type)
        return "cuBLASLt is faster on large products with block scales; GEMMLET_SERVE=all serves them";
    if (gemmlet_type_size(args->a.type) < 4)
        return NULL;
    bool is_large_f32 = number_part_type(args->a.type) == GEMMLET_F32 &&
                        args->precision != GEMMLET_PRECISION_TF32 &&
                        min64(min64(args->m, args->n), args->k) >= WIDE_SIDE;
    if (is_large_f32 && cublas_is_pedantic(call))
        return "cuBLAS is faster in pedantic f32, which rules out tensor cores; GEMMLET_SERVE=all serves it";
    char config[GEMMLET_CONFIG_SIZE] = "";
    if (is_large_f32 || args->precision == GEMMLET_PRECISION_SPLIT)
        spell_plan(call, config);
    if (strstr(config, "limbs=2") || (is_large_f32 && strstr(config, "tensor=1")))
        return NULL;
    if (number_is_complex(args->a.type))
        return "gemmlet expects to win on complex products only if they are large and of f32; GEMMLET_SERVE=all serves them";
    if (args->precision != GEMMLET_PRECISION_TF32)
        return max64(side, args->k) <= TINY_SIDE
                   ? NULL
                   : "cuBLAS is faster in f64, and in f32 with a short side, except on tiny matrices; GEMMLET_SERVE=all serves them";
    return side > SMALL_C_SIDE ? NULL
                               : "cuBLAS is faster in TF32 with a small C; GEMMLET_SERVE=all serves it";
}
