/* The MMA steps, behind the calls that a main loop makes. To add one, give it a file here, a branch in each
 * call that it needs, and a row in gemm/family/mma.c.
 *
 * A main loop calls mma_begin; for each stage mma_multiply, and mma_retire once it has released what it can;
 * and then mma_end. If mma_takes_fragments, it loads those itself and calls mma_multiply_fragments. */
#ifndef GEMMLET_GEMM_KERNEL_MMA_STEP_H
#define GEMMLET_GEMM_KERNEL_MMA_STEP_H

#include "gemm/kernel/mma/block_scaled.h"
#include "gemm/kernel/mma/carry.h"
#include "gemm/kernel/mma/dequant.h"
#include "gemm/kernel/mma/promote.h"
#include "gemm/kernel/mma/rounded.h"
#include "gemm/kernel/mma/split_f32.h"
#include "gemm/kernel/mma/turned.h"
#include "gemm/kernel/mma/widened.h"

/* Whether mma_multiply returns with the stage still being read, having finished only the stage before. */
ARCH_DEVICE bool mma_is_async(void)
{
    return cfg.uses_wgmma && cfg.mma != MMA_PROMOTED && cfg.mma != MMA_DEQUANT && cfg.mma != MMA_BLOCK_SCALED;
}

ARCH_DEVICE void mma_begin(const struct mma *mma)
{
    /* Exact dequantising overwrites its sums, but ptxas serialises its wgmma if they start undefined. */
    if (cfg.mma == MMA_SPLIT_F32 || cfg.mma == MMA_DEQUANT) {
        uint32_t *sums = mma->extra[cfg.mma == MMA_SPLIT_F32];
        clear_words(sums, cfg.acc_words);
        if (cfg.uses_wgmma)
            arch_wgmma_settle(sums, cfg.acc_words);
    }
    if (cfg.mma == MMA_WIDENED)
        clear_words(mma->extra[0], 2 * cfg.acc_words);
}

/* Without wgmma. */
ARCH_DEVICE bool mma_takes_fragments(void)
{
    return cfg.mma == MMA_PLAIN || cfg.mma == MMA_CARRIED || cfg.mma == MMA_WIDENED;
}

ARCH_DEVICE void mma_multiply_fragments(const struct mma *mma, const uint32_t *frags)
{
    if (cfg.mma == MMA_WIDENED)
        multiply_widened(mma->extra[0], frags);
    else
        multiply_step(mma->p, mma->acc, frags);
}

ARCH_DEVICE void mma_multiply(const struct mma *mma, int stage)
{
    if (cfg.mma == MMA_PROMOTED)
        multiply_rows_apart(mma, stage);
    else if (cfg.mma == MMA_BLOCK_SCALED)
        multiply_scaled(mma, stage);
    else if (cfg.mma == MMA_DEQUANT)
        multiply_bricks(mma, stage);
    else if (cfg.mma == MMA_ROUNDED)
        multiply_rounded(mma, stage);
    else if (cfg.mma == MMA_SPLIT_F32 && cfg.uses_wgmma)
        split_f32_by_wgmma(mma, stage);
    else if (cfg.mma == MMA_SPLIT_F32)
        split_f32_by_warp(mma, stage);
    else if (cfg.turns_a && !mma->k_major[0])
        multiply_turned(mma, stage);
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
ARCH_DEVICE void mma_end(const struct mma *mma)
{
    if (mma_is_async())
        arch_wgmma_settle(cfg.mma == MMA_SPLIT_F32 ? mma->extra[1] : mma->acc, cfg.acc_words);
    if (cfg.mma == MMA_SPLIT_F32)
        add_cross_products(mma);
    if (cfg.mma == MMA_WIDENED)
        narrow_sums(mma->acc, mma->extra[0]);
    if (cfg.mma == MMA_CARRIED)
        carry_accs(mma->acc);
    if (cfg.mma == MMA_CARRIED && cfg.uses_wgmma)
        arch_wgmma_settle(mma->acc, cfg.acc_words);
}

/* Whole warp, after split-K. Leaves each total in one word: an i32 if `exact`. False if the step cannot vouch
 * for them, and has left this part of C to its fix-up. */
ARCH_DEVICE bool mma_convert(const struct gemm_params *p, uint32_t *acc, struct warp_tile tile, bool exact)
{
    if (cfg.mma == MMA_CARRIED)
        join_carries(acc, exact);
    return cfg.mma != MMA_SPLIT_F32 || !p->form.verdicts || unscale_and_judge(p, acc, tile);
}

/* Whole warp, at a kernel's start. Whether the step leaves all of C to its fix-up. */
ARCH_DEVICE bool mma_gives_up(const struct gemm_params *p)
{
    return cfg.mma == MMA_SPLIT_F32 && p->form.verdicts && leaves_all(p);
}

/* Whole warp. Whether this kernel is a fix-up that has nothing to write in so many rows and columns from a
 * corner of its patches. */
ARCH_DEVICE bool fix_up_skips(const struct gemm_params *p, struct warp_tile at, int rows, int cols)
{
    return cfg.family == FAMILY_MULTISTAGE && cfg.type == ARCH_F32 && p->form.verdicts &&
           !any_is_left(p, at, rows, cols);
}

#endif
