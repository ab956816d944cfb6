/* The spacer: a small ordinary kernel, such as programs run between their products. */
#ifndef GEMMLET_TOOLS_TIMING_SPACER_KERNEL_H
#define GEMMLET_TOOLS_TIMING_SPACER_KERNEL_H

#include "arch/arch.h"

enum { SPACER_BLOCKS = 16, SPACER_THREADS = 256 };

struct spacer_params {
    float *values; /* one for each thread */
};

ARCH_KERNEL(SPACER_THREADS, 1) add_one(ARCH_GRID_CONSTANT struct spacer_params p)
{
    p.values[arch_block() * SPACER_THREADS + arch_thread()] += 1;
}

#endif
