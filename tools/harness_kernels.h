/* The harness's own kernels, which the build compiles for each GPU target as one module. */
#ifndef GEMMLET_TOOLS_HARNESS_KERNELS_H
#define GEMMLET_TOOLS_HARNESS_KERNELS_H

#include "tools/check/filler_kernel.h"
#include "tools/peer/gating_kernel.h"
#include "tools/timing/neighbour_kernel.h"
#include "tools/timing/spacer_kernel.h"

#endif
