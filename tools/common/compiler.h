/* Asking for a device's run-time compiler before it is needed. */
#ifndef GEMMLET_TOOLS_COMMON_COMPILER_H
#define GEMMLET_TOOLS_COMMON_COMPILER_H

#include "gemmlet.h"

/* Whether kernels outside the catalogue can be compiled for this device. If not, the message says what to
 * install. The emulator needs no compiler. */
gemmlet_status kernels_can_compile(const gemmlet_device *device);

#endif
