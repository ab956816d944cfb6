/* The vendor's BLAS as the peer that gemmlet is timed against, opened at run time. */
#ifndef GEMMLET_TOOLS_PEER_PEER_H
#define GEMMLET_TOOLS_PEER_PEER_H

#include "gemm/problem/types.h"
#include "tools/common/product.h"

/* A library has up to nine ways to compute a product, and the gated form can be put to it in two. */
enum { PEER_LIBRARY_CANDIDATES = 9, PEER_MAX_CANDIDATES = 2 * PEER_LIBRARY_CANDIDATES };

struct peer_candidate {
    struct routine routine;
    char name[80]; /* "cublasGemmEx", "cuBLASLt #3" */
};

/* Each library's own struct begins with this. */
struct peer {
    char name[64]; /* with the version, if the library tells it */

    /* Lists the library's ways to compute this product: its default call first, if it has one.
     * They last until the next listing, and may still refuse the product when called. A product that the
     * library has no equal of is GEMMLET_ERROR_UNSUPPORTED. */
    gemmlet_status (*list)(struct peer *peer, const struct product *product,
                           struct peer_candidate candidates[PEER_MAX_CANDIDATES], int *count);
    void (*close)(struct peer *peer);
};

/* Opens the library that serves this device, and makes the device current in this thread, which alone may
 * use the peer. If there is no such library, the message says why. */
gemmlet_status peer_open(gemmlet_device *device, struct peer **peer);

/* These serve the thread's current device. */
gemmlet_status peer_open_cublas(struct peer **peer);
gemmlet_status peer_open_rocblas(struct peer **peer);

/* Adds the gated form to a library, as its plain products followed by a gating kernel. The library is opened
 * twice, so that both ways to make the products can be listed at once. */
gemmlet_status peer_open_gating(gemmlet_device *device, gemmlet_status (*open_library)(struct peer **peer),
                                struct peer **peer);

struct epilogue_parts peer_epilogue(const gemmlet_args *args);

/* Refuses the product, naming its epilogue and giving the `reason`, which may be empty. */
gemmlet_status peer_refuse_epilogue(const gemmlet_args *args, const char *reason);

/* Refuses groups and the clamped gate, which no library has. */
gemmlet_status peer_refuse_models(const gemmlet_args *args);

/* alpha or beta, in the type of the accumulators. */
union peer_scalar {
    float f32;
    double f64;
    int32_t i32;
    double parts[2]; /* room for a complex one */
};

/* A product as column-major libraries take it. A row-major C is their transpose of C, so the operands swap
 * places, and m swaps with n. */
struct peer_call {
    int m, n, k, count;
    struct peer_operand {
        const void *data;
        gemmlet_type type;
        int transposed, ld;
        int64_t stride;
        bool conjugated; /* only if it is transposed */
    } a, b;
    void *c;
    gemmlet_type c_type, sum_type;
    int ldc;
    int64_t c_stride;
    union peer_scalar alpha, beta;
};

/* Refuses what no library takes: sizes beyond 32 bits, a column-major C, an input to be rounded,
 * a conjugate without a transpose, scalars in device memory and an epilogue of the user's own. */
gemmlet_status peer_restate(const struct product *product, struct peer_call *call);

#endif
