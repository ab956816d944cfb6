/* The harness's own kernels, which the build compiles for each GPU target as one module. */
#ifndef GEMMLET_TOOLS_HARNESS_KERNELS_H
#define GEMMLET_TOOLS_HARNESS_KERNELS_H

#include "tools/harness/filler_kernel.h"
#include "tools/harness/gating_kernel.h"
#include "tools/harness/neighbour_kernel.h"
#include "tools/harness/spacer_kernel.h"

#endif
