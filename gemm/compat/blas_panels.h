/* Computing a product in host memory on a GPU, a panel at a time. */
#ifndef GEMMLET_GEMM_COMPAT_BLAS_PANELS_H
#define GEMMLET_GEMM_COMPAT_BLAS_PANELS_H

#include "core/status.h"
#include "gemm/compat/blas_host.h"

enum {
    PANELS_IN_FLIGHT = 3, /* products queued on the GPU while the host copies */
    PANELS_MOST_LANES = 16,
    PANELS_LEAST_MEMORY = 16 << 10
};

/* What lasts from one product to the next, and serves one at a time. Set the first two and clear the rest. */
struct panels {
    gemmlet_device *device;
    int64_t memory_limit; /* bytes of the device's */

    char *memory;
    int64_t memory_bytes;
    void *streams[PANELS_IN_FLIGHT];
    struct lane { /* what one host thread copies through */
        void *stream;
        char *pinned;
    } lanes[PANELS_MOST_LANES];
    char failure[STATUS_MESSAGE_SIZE];
};

/* Computes a valid product whose m, n, k and alpha are not 0. C is right whatever the status: if the GPU
 * fails, the host does what is left, and `failure` says why. */
gemmlet_status panels_multiply(struct panels *panels, const struct host_product *product);

/* Returns all that it holds, but for the device. */
void panels_release(struct panels *panels);

#endif
