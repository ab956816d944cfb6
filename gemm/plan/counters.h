/* Counters through which a kernel's blocks meet. A kernel finds them 0, and leaves them so. */
#ifndef GEMMLET_GEMM_PLAN_COUNTERS_H
#define GEMMLET_GEMM_PLAN_COUNTERS_H

#include "gemm/module/device.h"

gemmlet_status counters_open(gemmlet_device *device);
void counters_close(gemmlet_device *device);

/* Gives `bytes` of counters to the kernels that `stream` runs next on the scratch memory at `scratch`. They
 * are the device's own, unless those have run out. Then they are its first `bytes`, cleared in stream order.
 */
gemmlet_status counters_take(gemmlet_device *device, void *stream, void *scratch, int64_t bytes,
                             uint64_t **counters);

/* After a launch that failed, and may have left those of `scratch` counting. */
void counters_abandon(gemmlet_device *device, const void *scratch);

#endif
