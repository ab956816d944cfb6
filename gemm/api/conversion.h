/* What gemmlet_pack and gemmlet_quantise share: each checks a few arrays, and runs one small kernel on them.
 */
#ifndef GEMMLET_GEMM_API_CONVERSION_H
#define GEMMLET_GEMM_API_CONVERSION_H

#include "gemm/api/validate.h"
#include "gemm/module/kernels.h"

struct named_array {
    const char *name;
    const void *data;
    int alignment;
    struct footprint footprint; /* of no bytes if the call has no such array */
};

/* The first `outputs` are written, so they may overlap no other. */
gemmlet_status conversion_check(const gemmlet_device *device, const struct named_array *arrays, int count,
                                int outputs);

/* Runs `blocks` blocks, in as many launches as that takes. `first_block` is a member of `launch.params`. */
gemmlet_status conversion_launch(gemmlet_device *device, enum small_id id, struct arch_launch launch,
                                 int64_t blocks, int64_t *first_block);

#endif
