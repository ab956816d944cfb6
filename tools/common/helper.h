/* One of the harness's own kernels on a device, with the memory that it works on. */
#ifndef GEMMLET_TOOLS_COMMON_HELPER_H
#define GEMMLET_TOOLS_COMMON_HELPER_H

#include "arch/driver.h"

struct helper {
    struct arch_device *device;
    struct arch_kernel *kernel; /* NULL until it is open */
    void *memory;
};

/* Whether the build has compiled harness_kernels.h for this device. */
bool helpers_run_on(const gemmlet_device *device);

/* Loads the kernel that `image` names, and zeroes `bytes` of memory for it, unless that is 0. Close the
 * helper whatever the status. */
gemmlet_status helper_open(gemmlet_device *device, struct arch_image image, size_t bytes,
                           struct helper *helper);
void helper_close(struct helper *helper); /* a zeroed one is allowed */

/* An ordinary launch: no cluster, and no dependent launch. */
gemmlet_status helper_launch(const struct helper *helper, void *stream, int blocks, const void *params,
                             size_t params_bytes);

#endif
