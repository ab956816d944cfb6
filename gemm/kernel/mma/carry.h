/* The MMA step for i8 sums of more than 32 bits, in kernels with carry=1.
 *
 * The second half of a lane's accumulators holds the carries of the first: a sum is its low word plus its
 * carry times 2^CARRY_SHIFT. Split-K adds both halves like any accumulators, so the total stays exact. */

#include "gemm/kernel/accumulator.h"

enum {
    CARRY_DEPTH = 1 << 16, /* this many products add at most 2^30 to a low word */
    CARRY_SHIFT = 20 /* the low words of 2^11 slices fit in an int, as does the carry of 2^36 products */
};

/* After every CARRY_DEPTH of k, and after the last. */
ARCH_DEVICE void carry_accs(uint32_t *acc)
{
    ARCH_UNROLL
    for (int w = 0; w < cfg.acc_words / 2; w++) {
        acc[cfg.acc_words / 2 + w] += (uint32_t)((int32_t)acc[w] >> CARRY_SHIFT);
        acc[w] &= (1 << CARRY_SHIFT) - 1;
    }
}

/* Leaves each total in its low word: rounded once to f32, or else wrapped to i32. */
ARCH_DEVICE void join_carries(uint32_t *acc, bool wraps)
{
    ARCH_UNROLL
    for (int w = 0; w < cfg.acc_words / 2; w++) {
        int64_t total = (int64_t)(int32_t)acc[cfg.acc_words / 2 + w] * (1 << CARRY_SHIFT) + acc[w];
        acc[w] = wraps ? (uint32_t)total : arch_float_bits((float)total);
    }
}
