/* Picks a device's peer, and restates products in the column-major terms that all peers share. */
#include "tools/peer/peer.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/module/device.h"
#include "gemm/problem/types.h"
#include "tools/peer/vendor.h"

gemmlet_status peer_open(gemmlet_device *device, struct peer **peer)
{
    const struct arch_device *arch = device->arch;
    *peer = NULL;
    TRY(vendor_enter(arch->info.name));
    if (strcmp(arch->driver->name, "cuda") == 0)
        return peer_open_gating(device, peer_open_cublas, peer);
    if (strcmp(arch->driver->name, "hip") == 0)
        return peer_open_gating(device, peer_open_rocblas, peer);
    return FAIL(GEMMLET_ERROR_UNSUPPORTED, "no vendor library runs on %s", arch->info.name);
}

struct epilogue_parts peer_epilogue(const gemmlet_args *args)
{
    unsigned terms = (args->scale_m.type ? TERM_SCALE_M : 0) | (args->bias_m.type ? TERM_BIAS_M : 0) |
                     (args->scale_n.type || args->scale_n2.type ? TERM_SCALE_N : 0) |
                     (args->bias_n.type || args->bias_n2.type ? TERM_BIAS_N : 0) |
                     (args->addend.type ? TERM_ADDEND : 0) | (args->save_z.type ? TERM_SAVE : 0) |
                     (args->derivative_at.type ? TERM_DERIVATIVE : 0) | (args->b2.type ? TERM_GATE : 0);
    return (struct epilogue_parts){terms, args->activation};
}

gemmlet_status peer_refuse_epilogue(const gemmlet_args *args, const char *reason)
{
    return FAIL(GEMMLET_ERROR_UNSUPPORTED, "it has no equal of the epilogue %s%s%s",
                epilogue_spell(peer_epilogue(args)).text, *reason ? " " : "", reason);
}

gemmlet_status peer_refuse_models(const gemmlet_args *args)
{
    if (args->group_axis)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED,
                    "it has no equal of a grouped product whose sizes are on the device");
    return args->activation == GEMMLET_ACTIVATION_CLAMPED_SWIGLU ? peer_refuse_epilogue(args, "")
                                                                 : GEMMLET_OK;
}

static struct peer_operand restate_operand(gemmlet_input matrix, bool conjugated)
{
    return (struct peer_operand){matrix.data,    matrix.type,   matrix.layout == GEMMLET_COL_MAJOR,
                                 (int)matrix.ld, matrix.stride, conjugated && number_is_complex(matrix.type)};
}

gemmlet_status peer_restate(const struct product *product, struct peer_call *call)
{
    const gemmlet_args *args = &product->args;
    const int64_t sizes[] = {args->m, args->n, args->k, product->count, args->a.ld, args->b.ld, args->c.ld};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i] > INT_MAX)
            return FAIL(GEMMLET_ERROR_UNSUPPORTED, "a size is %" PRId64 ", but the peer's limit is %d",
                        sizes[i], INT_MAX);
    TRY(peer_refuse_models(args));
    const char *lack = args->c.layout != GEMMLET_ROW_MAJOR ? "a column-major C"
                       : gemmlet_type_size(args->a.type) != gemmlet_type_size(args->b.type)
                           ? "an f32 input against a 16-bit one"
                       : args->device_alpha || args->device_beta      ? "scalars in device memory"
                       : args->epilogue_source || args->epilogue_name ? "an epilogue of the user's own"
                                                                      : NULL;
    if (lack)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "it is not called with %s", lack);

    *call = (struct peer_call){
        .m = (int)args->n,
        .n = (int)args->m,
        .k = (int)args->k,
        .count = (int)product->count,
        .a = restate_operand(args->b, args->flags & GEMMLET_CONJUGATE_B),
        .b = restate_operand(args->a, args->flags & GEMMLET_CONJUGATE_A),
        .c = args->c.data,
        .c_type = args->c.type,
        .sum_type = scalar_type(args->c.type),
        .ldc = (int)args->c.ld,
        .c_stride = args->c.stride,
    };
    number_store(call->sum_type, &call->alpha, 0, product->alpha);
    number_store(call->sum_type, &call->beta, 0, product->beta);
    if (!number_is_complex(call->sum_type))
        return GEMMLET_OK;
    number_store(call->sum_type, &call->alpha, 1, args->alpha_imag);
    number_store(call->sum_type, &call->beta, 1, args->beta_imag);
    if (call->a.conjugated > call->a.transposed || call->b.conjugated > call->b.transposed)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "it conjugates only an input whose layout is t");
    return GEMMLET_OK;
}
