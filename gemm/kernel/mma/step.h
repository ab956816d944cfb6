/* The MMA steps, behind the calls that a main loop makes. To add one, give it a file here, a branch in each
 * call that it needs, and a row in gemm/family/mma.c.
 *
 * A main loop calls mma_begin; for each stage mma_multiply, and mma_retire once it has released what it can;
 * and then mma_end. */
#ifndef GEMMLET_GEMM_KERNEL_MMA_STEP_H
#define GEMMLET_GEMM_KERNEL_MMA_STEP_H

#include "gemm/kernel/mma/carry.h"
#include "gemm/kernel/mma/promote.h"
#include "gemm/kernel/mma/split_f32.h"

/* Whether mma_multiply returns with the stage still being read, having finished only the stage before. */
ARCH_DEVICE bool mma_is_async(void)
{
    return cfg.uses_wgmma && cfg.mma != MMA_PROMOTED;
}

ARCH_DEVICE void mma_begin(const struct mma *mma)
{
    if (cfg.mma == MMA_SPLIT_F32)
        clear_words(mma->extra[1], cfg.acc_words);
    if (cfg.mma == MMA_SPLIT_F32 && cfg.uses_wgmma)
        arch_wgmma_settle(mma->extra[1], cfg.acc_words);
}

ARCH_DEVICE void mma_multiply(const struct mma *mma, int stage)
{
    if (cfg.mma == MMA_PROMOTED)
        multiply_rows_apart(mma, stage);
    else if (cfg.mma == MMA_SPLIT_F32 && cfg.uses_wgmma)
        split_f32_by_wgmma(mma, stage);
    else if (cfg.mma == MMA_SPLIT_F32)
        split_f32_by_warp(mma, stage);
    else if (cfg.uses_wgmma)
        issue_stage(mma, stage);
}

ARCH_DEVICE void mma_retire(const struct mma *mma)
{
    if (cfg.mma == MMA_PROMOTED)
        promote_row(mma, cfg.frags_m - 1);
    if (cfg.mma == MMA_SPLIT_F32)
        add_words(mma->acc, mma->extra[0], cfg.acc_words);
}

/* The most tiles of k from mma_begin to mma_end; 0 for any number. */
ARCH_DEVICE int mma_run_tiles(void)
{
    return cfg.mma == MMA_CARRIED ? CARRY_DEPTH / cfg.tile_k : 0;
}

/* No product may be in flight. */
ARCH_DEVICE void mma_end(const struct mma *mma, struct warp_tile tile)
{
    if (mma_is_async())
        arch_wgmma_settle(cfg.mma == MMA_SPLIT_F32 ? mma->extra[1] : mma->acc, cfg.acc_words);
    if (cfg.mma == MMA_SPLIT_F32)
        join_split_f32(mma, tile);
    if (cfg.mma == MMA_CARRIED)
        carry_accs(mma->acc);
    if (cfg.mma == MMA_CARRIED && cfg.uses_wgmma)
        arch_wgmma_settle(mma->acc, cfg.acc_words);
}

/* After split-K. Leaves each total in one word: an i32 if `exact`. */
ARCH_DEVICE void mma_convert(uint32_t *acc, bool exact)
{
    if (cfg.mma == MMA_CARRIED)
        join_carries(acc, exact);
}

/* Whole warp. Whether another launch computes the part of C at this corner: a step that cannot serve some
 * rows leaves their cells to a fix-up, which in turn skips all others. */
ARCH_DEVICE bool mma_leaves(const struct gemm_params *p, struct warp_tile at)
{
    return cfg.mma == MMA_SPLIT_F32 && p->tails[0].data && cell_needs_fix_up(p, at);
}

ARCH_DEVICE bool fix_up_skips(const struct gemm_params *p, struct warp_tile at)
{
    return cfg.type == ARCH_F32 && p->tails[0].data && !cell_needs_fix_up(p, at);
}

#endif
