/* Picks a device's peer, and restates products in the column-major terms that all peers share. */
#include "tools/harness/peer.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/device.h"
#include "tools/harness/vendor.h"

gemmlet_status peer_open(const gemmlet_device *device, struct peer **peer)
{
    const struct arch_device *arch = device->arch;
    *peer = NULL;
    TRY(vendor_enter(arch->info.name));
    if (strcmp(arch->driver->name, "cuda") == 0)
        return peer_open_cublas(peer);
    if (strcmp(arch->driver->name, "hip") == 0)
        return peer_open_rocblas(peer);
    return FAIL(GEMMLET_ERROR_UNSUPPORTED, "no vendor library runs on %s", arch->info.name);
}

static struct peer_operand restate_operand(gemmlet_input matrix)
{
    return (struct peer_operand){matrix.data, matrix.type, matrix.layout == GEMMLET_COL_MAJOR, (int)matrix.ld,
                                 matrix.stride};
}

gemmlet_status peer_restate(const struct product *product, struct peer_call *call)
{
    const gemmlet_args *args = &product->args;
    const int64_t sizes[] = {args->m, args->n, args->k, product->count, args->a.ld, args->b.ld, args->c.ld};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i] > INT_MAX)
            return FAIL(GEMMLET_ERROR_UNSUPPORTED, "a size is %" PRId64 ", but the peer's limit is %d",
                        sizes[i], INT_MAX);

    gemmlet_type input = args->a.type;
    *call = (struct peer_call){
        .m = (int)args->n,
        .n = (int)args->m,
        .k = (int)args->k,
        .count = (int)product->count,
        .a = restate_operand(args->b),
        .b = restate_operand(args->a),
        .c = args->c.data,
        .c_type = args->c.type,
        .sum_type = input == GEMMLET_F64  ? GEMMLET_F64
                    : input == GEMMLET_I8 ? GEMMLET_I32
                                          : GEMMLET_F32,
        .ldc = (int)args->c.ld,
        .c_stride = args->c.stride,
    };
    number_store(call->sum_type, &call->alpha, 0, product->alpha);
    number_store(call->sum_type, &call->beta, 0, product->beta);
    return GEMMLET_OK;
}
