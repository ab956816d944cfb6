/* How one launch's work is dealt out. gemm/kernel/params.h has the words. */
#ifndef GEMMLET_GEMM_FAMILY_GRID_H
#define GEMMLET_GEMM_FAMILY_GRID_H

#include "arch/driver.h"
#include "gemm/family/variant.h"

struct grid {
    int64_t rows, cols;  /* of cluster tiles in one C */
    int64_t tiles;       /* cluster tiles in the whole batch */
    int64_t split_tiles; /* of those, the ones that split-K divides */
    int64_t work_tiles;
    int cluster; /* blocks in one */
    int wave;    /* clusters that run at once */
};

/* How many clusters of `cluster` blocks of this kernel the device runs at once. */
int kernel_wave(const struct arch_device *device, const struct variant *variant, int cluster);

struct grid grid_of(const struct arch_device *device, const struct config *config,
                    const struct variant *variant, int64_t m, int64_t n, int64_t count);

#endif
