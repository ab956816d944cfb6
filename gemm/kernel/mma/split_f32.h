/* The MMA step for f32 products from f16 ones. Each element, times its row's power of two, is hi + lo / 2^11,
 * and a product is hi hi + (hi lo + lo hi) / 2^11. Tensor cores truncate their sums, so each stage's hi hi
 * are added apart and then promoted. The cross products are 2^11 times smaller, and need no promotion.
 *
 * pack/split_f32.h makes the operands. A tile's row is 32 hi, then their 32 lo. verdict.h decides whether the
 * sums are good enough to keep. */

#include "gemm/kernel/load/fragments.h"
#include "gemm/kernel/mma/verdict.h"
#include "gemm/kernel/mma/warp.h"
#include "gemm/kernel/mma/wgmma.h"

/* extra[0] gets the stage's hi hi, and extra[1] gathers the cross products, which are left in flight. */
ARCH_DEVICE void split_f32_by_wgmma(const struct mma *mma, int stage)
{
    int row = group_row(mma->group, 0), half = cfg.steps / 2;
    arch_wgmma_fence();
    ARCH_UNROLL
    for (int step = 0; step < half; step++)
        issue_wgmma(ARCH_F16, mma->width, mma->extra[0], stage, row, step, step, mma->k_major, step > 0);
    arch_wgmma_commit();
    ARCH_UNROLL
    for (int step = 0; step < cfg.steps; step++)
        issue_wgmma(ARCH_F16, mma->width, mma->extra[1], stage, row, step, step ^ half, mma->k_major, true);
    arch_wgmma_commit();
    arch_wgmma_wait(1);
    arch_wgmma_settle(mma->extra[0], cfg.acc_words);
}

ARCH_DEVICE void split_f32_by_warp(const struct mma *mma, int stage)
{
    int b = cfg.frags_m * cfg.step_words;
    clear_words(mma->extra[0], cfg.acc_words);
    ARCH_UNROLL
    for (int step = 0; step < cfg.steps / 2; step++) {
        uint32_t hi[(cfg.frags_m + cfg.frags_n) * cfg.step_words],
            lo[(cfg.frags_m + cfg.frags_n) * cfg.step_words];
        load_step(hi, mma->ring + stage * cfg.stage_bytes, mma->lanes, step);
        load_step(lo, mma->ring + stage * cfg.stage_bytes, mma->lanes, step + cfg.steps / 2);
        multiply_fragments(ARCH_F16, mma->extra[0], hi, cfg.frags_m, hi + b, cfg.frags_n);
        multiply_fragments(ARCH_F16, mma->extra[1], hi, cfg.frags_m, lo + b, cfg.frags_n);
        multiply_fragments(ARCH_F16, mma->extra[1], lo, cfg.frags_m, hi + b, cfg.frags_n);
    }
}

ARCH_DEVICE void add_cross_products(const struct mma *mma)
{
    ARCH_UNROLL
    for (int w = 0; w < cfg.acc_words; w++)
        mma->acc[w] = (uint32_t)times_plus(false, mma->extra[1][w], number_of(1 / (double)SPLIT_F32_LO_SCALE),
                                           mma->acc[w]);
}
