/* The MMA step for plain f32 on the f64 tensor cores, in kernels with tensor=1. Those have the peak rate of
 * FMA in f32, and come much nearer to it, since they take few instructions.
 *
 * Fragments are loaded as TF32's are, and widened in registers. The products are exact, and the sums are kept
 * in f64 until the tile's last k. */

#include "gemm/kernel/mma/warp.h"

/* `sums` has two words for each accumulator. */
ARCH_DEVICE void multiply_widened(uint32_t *sums, const uint32_t *frags)
{
    uint32_t wide[2 * (cfg.frags_m + cfg.frags_n) * cfg.step_words];
    ARCH_UNROLL
    for (int w = 0; w < (cfg.frags_m + cfg.frags_n) * cfg.step_words; w++) {
        uint64_t bits = arch_double_bits(arch_as_float(frags[w]));
        wide[2 * w] = (uint32_t)bits;
        wide[2 * w + 1] = (uint32_t)(bits >> 32);
    }
    ARCH_UNROLL
    for (int index = 0; index < cfg.frags_m * cfg.frags_n; index++) {
        int i = index / cfg.frags_n, j = to_and_fro(i, index % cfg.frags_n, cfg.frags_n);
        arch_mma(ARCH_F64, sums + 2 * fragment_at(i, j), wide + 2 * i * cfg.step_words,
                 wide + 2 * (cfg.frags_m + j) * cfg.step_words);
    }
}

ARCH_DEVICE void narrow_sums(uint32_t *acc, const uint32_t *sums)
{
    ARCH_UNROLL
    for (int w = 0; w < cfg.acc_words; w++)
        acc[w] = arch_float_bits((float)arch_as_double(sums[2 * w] | (uint64_t)sums[2 * w + 1] << 32));
}
