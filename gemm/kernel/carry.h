/* i8 sums of more than 32 bits, for kernels with carry=1.
 *
 * The second half of a lane's sums holds the carries of the first: a sum is its low word plus its carry times
 * 2^CARRY_SHIFT. The parts of a split k add both halves as they add any sums, so the total stays exact. */
#ifndef GEMMLET_GEMM_KERNEL_CARRY_H
#define GEMMLET_GEMM_KERNEL_CARRY_H

#include "gemm/kernel/sums.h"

enum {
    CARRY_DEPTH = 1 << 16, /* this many products add at most 2^30 to a low word */
    CARRY_SHIFT = 20       /* the low words of 2^11 parts fit in an int, as does the carry of 2^36 products */
};

/* After every CARRY_DEPTH of k, and after the last. */
ARCH_DEVICE void carry_sums(uint32_t *sums)
{
    ARCH_UNROLL
    for (int w = 0; w < cfg.sum_words / 2; w++) {
        sums[cfg.sum_words / 2 + w] += (uint32_t)((int32_t)sums[w] >> CARRY_SHIFT);
        sums[w] &= (1 << CARRY_SHIFT) - 1;
    }
}

/* Leaves each total in its low word: rounded once to f32, or else wrapped to i32. */
ARCH_DEVICE void join_carries(uint32_t *sums, bool wraps)
{
    ARCH_UNROLL
    for (int w = 0; w < cfg.sum_words / 2; w++) {
        int64_t total = (int64_t)(int32_t)sums[cfg.sum_words / 2 + w] * (1 << CARRY_SHIFT) + sums[w];
        sums[w] = wraps ? (uint32_t)total : arch_float_bits((float)total);
    }
}

#endif
