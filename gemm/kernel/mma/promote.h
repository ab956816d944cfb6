/* The MMA step for FP8 on sm_90a, whose wgmma adds with about 13 bits of fraction. A stage's products are
 * added apart, for one row of fragments at a time, and then promoted: added to the accumulators in full f32.
 * While one warpgroup does that, the other's products keep the tensor cores busy. */
#ifndef GEMMLET_GEMM_KERNEL_MMA_PROMOTE_H
#define GEMMLET_GEMM_KERNEL_MMA_PROMOTE_H

#include "gemm/kernel/mma/wgmma.h"

ARCH_DEVICE void await_row(const struct mma *mma)
{
    arch_wgmma_wait(0);
    arch_wgmma_settle(mma->extra[0], cfg.acc_words / cfg.frags_m);
}

ARCH_DEVICE void multiply_apart(enum arch_type formats, const struct mma *mma, int stage, int i)
{
    arch_wgmma_fence();
    ARCH_UNROLL
    for (int step = 0; step < cfg.steps; step++)
        issue_wgmma(formats, mma->width, mma->extra[0], stage, group_row(mma->group, i), step, step,
                    mma->k_major, step > 0);
    arch_wgmma_commit();
    if (!mma->is_usual) /* ptxas serialises products that are in flight where branches join */
        await_row(mma);
}

/* Follow it with await_row. */
ARCH_DEVICE void multiply_row_apart(const struct mma *mma, int stage, int i)
{
    enum arch_type formats = mma->is_usual ? ARCH_E4M3 : fp8_formats(mma->p);
    if (formats == ARCH_E4M3)
        multiply_apart(ARCH_E4M3, mma, stage, i);
    else if (formats == ARCH_E5M2)
        multiply_apart(ARCH_E5M2, mma, stage, i);
    else if (formats == ARCH_E4M3_E5M2)
        multiply_apart(ARCH_E4M3_E5M2, mma, stage, i);
    else
        multiply_apart(ARCH_E5M2_E4M3, mma, stage, i);
}

ARCH_DEVICE void promote_row(const struct mma *mma, int i)
{
    add_words(mma->acc + fragment_at(i * cfg.products, 0), mma->extra[0], cfg.acc_words / cfg.frags_m);
}

/* Leaves the last row to be promoted once the stage has been released. */
ARCH_DEVICE void multiply_rows_apart(const struct mma *mma, int stage)
{
    ARCH_UNROLL
    for (int i = 0; i < cfg.frags_m; i++) {
        if (i > 0)
            promote_row(mma, i - 1);
        multiply_row_apart(mma, stage, i);
        await_row(mma);
    }
}

#endif
