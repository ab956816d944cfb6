/* The kernels of test_overtaking.c. */
#ifndef GEMMLET_TESTS_GEMM_KERNEL_OVERTAKING_KERNELS_H
#define GEMMLET_TESTS_GEMM_KERNEL_OVERTAKING_KERNELS_H

#include "arch/arch.h"

struct flag_params {
    uint32_t *flag, *seen;
    uint32_t value;
};

/* Lets its successor start, and sets the flag some hundreds of microseconds later. */
ARCH_KERNEL(32, 1) write_late(ARCH_GRID_CONSTANT struct flag_params p)
{
    uint32_t old = 0;
    arch_launch_dependents();
    ARCH_ROLLED
    for (int poll = 0; poll < 3000 && old != p.value; poll++)
        arch_load(ARCH_LOAD_VOLATILE, 4, &old, p.flag);
    arch_store(ARCH_STORE_VOLATILE, 4, p.flag, &p.value);
}

/* Before its wait, a kernel may read what is older than its predecessor. */
ARCH_KERNEL(32, 1) read_early(ARCH_GRID_CONSTANT struct flag_params p)
{
    uint32_t value;
    arch_load(ARCH_LOAD_VOLATILE, 4, &value, p.flag);
    arch_wait_for_predecessor();
    arch_store(ARCH_STORE_VOLATILE, 4, p.seen, &value);
}

#endif
