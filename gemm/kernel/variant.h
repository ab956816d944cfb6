/* One kernel's compile-time parameters: a constant on a GPU, a run-time value on the emulator. */
#ifndef GEMMLET_GEMM_KERNEL_VARIANT_H
#define GEMMLET_GEMM_KERNEL_VARIANT_H

#include "arch/targets.h"
#include "arch/types.h"

enum family { FAMILY_MULTISTAGE = 1, FAMILY_WARPGROUP };

#endif
