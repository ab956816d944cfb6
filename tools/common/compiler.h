/* Asking for a device's run-time compiler, and the cache of its kernels, before they are needed. */
#ifndef GEMMLET_TOOLS_COMMON_COMPILER_H
#define GEMMLET_TOOLS_COMMON_COMPILER_H

#include <stdbool.h>

#include "gemmlet.h"

/* Whether kernels outside the catalogue can be compiled for this device. If not, the message says what to
 * install. The emulator needs no compiler. */
gemmlet_status kernels_can_compile(const gemmlet_device *device);

/* Whether compiled kernels can be kept. If not, gemmlet_last_error() says why. */
bool disk_cache_is_usable(void);

#endif
