/* The neighbour: each block holds its SM's shared memory, and spins until it is stopped or gives up. */
#ifndef GEMMLET_TOOLS_TIMING_NEIGHBOUR_KERNEL_H
#define GEMMLET_TOOLS_TIMING_NEIGHBOUR_KERNEL_H

#include "arch/arch.h"

enum { NEIGHBOUR_THREADS = 64 };

struct neighbour_state {
    uint64_t arrived, gave_up; /* blocks */
    uint32_t stop;             /* which the host sets */
};

struct neighbour_params {
    struct neighbour_state *state;
    int64_t most_polls;
};

ARCH_KERNEL(NEIGHBOUR_THREADS, 1) hold_sm(ARCH_GRID_CONSTANT struct neighbour_params p)
{
    if (arch_thread() == 0) {
        uint32_t stop = 0;
        arch_atomic_add(&p.state->arrived, 1);
        ARCH_ROLLED
        for (int64_t poll = 0; poll < p.most_polls && !stop; poll++)
            arch_load(ARCH_LOAD_VOLATILE, 4, &stop, &p.state->stop);
        if (!stop)
            arch_atomic_add(&p.state->gave_up, 1);
    }
    arch_block_sync();
}

#endif
