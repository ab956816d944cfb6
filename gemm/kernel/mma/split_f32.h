/* The MMA step for f32 products from f16 ones. Each element, times its row's power of two, is hi + lo / 2^11,
 * and a product is hi hi + (hi lo + lo hi) / 2^11. Tensor cores truncate their sums, so each stage's hi hi
 * are added apart and then promoted. The cross products are 2^11 times smaller, and need no promotion.
 *
 * pack/split_f32.h makes the operands. A tile's row is 32 hi, then their 32 lo. Each row ends with a tail
 * that holds its scale, and a flag if any row of its band cannot be split. The cells of C that a flagged row
 * reaches are left to a plain f32 kernel, the fix-up, which is launched next. */
#ifndef GEMMLET_GEMM_KERNEL_MMA_SPLIT_F32_H
#define GEMMLET_GEMM_KERNEL_MMA_SPLIT_F32_H

#include "gemm/kernel/load/fragments.h"
#include "gemm/kernel/mma/warp.h"
#include "gemm/kernel/mma/wgmma.h"

ARCH_DEVICE uint32_t tail_word(const struct row_tails *tails, int batch, int row, int rows,
                               enum tail_word word)
{
    uint32_t value;
    arch_load(ARCH_LOAD_DEFAULT, 4, &value,
              tails->data + batch * tails->stride + (uint32_t)least(row, rows - 1) * (uint64_t)tails->ld +
                  4 * word);
    return value;
}

/* Whole warp. Whether the cell that holds this corner belongs to the fix-up. */
ARCH_DEVICE bool cell_needs_fix_up(const struct gemm_params *p, struct warp_tile at)
{
    uint32_t unfit = 0;
    ARCH_UNROLL
    for (int band = 0; band < SPLIT_F32_CELL; band += SPLIT_F32_BAND)
        unfit |= tail_word(&p->tails[OPERAND_A], at.batch, (at.row & -SPLIT_F32_CELL) + band, at.m_end,
                           TAIL_UNFIT) |
                 tail_word(&p->tails[OPERAND_B], at.batch, (at.col & -SPLIT_F32_CELL) + band, at.n_end,
                           TAIL_UNFIT);
    return arch_broadcast(unfit) != 0;
}

/* extra[0] gets the stage's hi hi, and extra[1] gathers the cross products, which are left in flight. */
ARCH_DEVICE void split_f32_by_wgmma(const struct mma *mma, int stage)
{
    int row = group_row(mma->group, 0), half = cfg.steps / 2;
    arch_wgmma_fence();
    ARCH_UNROLL
    for (int step = 0; step < half; step++)
        issue_wgmma(ARCH_F16, mma->extra[0], stage, row, step, step, mma->k_major, step > 0);
    arch_wgmma_commit();
    ARCH_UNROLL
    for (int step = 0; step < cfg.steps; step++)
        issue_wgmma(ARCH_F16, mma->extra[1], stage, row, step, step ^ half, mma->k_major, true);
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

/* Adds the cross products to the accumulators, and undoes the rows' scales, which is exact. */
ARCH_DEVICE void join_split_f32(const struct mma *mma, struct warp_tile at)
{
    enum { LONGEST = 16 }; /* from a lane's first row or column in a fragment to past its last */
    const struct row_tails *tails = mma->p->tails;
    int lane = fresh_lane();
    at.row += acc_row(lane, 0);
    at.col += acc_col(lane, 0);
    ARCH_UNROLL
    for (int i = 0; i < cfg.frags_m; i++) {
        uint32_t rows[LONGEST], cols[LONGEST];
        ARCH_UNROLL
        for (int index = 0; index < cfg.frags_n * cfg.frag_words; index++) {
            int j = index / cfg.frag_words, w = fragment_at(i, 0) + index;
            int row = acc_row(0, index % cfg.frag_words), col = acc_col(0, index % cfg.frag_words);
            if (j == 0 && col == 0)
                rows[row] = tail_word(&tails[OPERAND_A], at.batch, at.row + i * cfg.frag_pitch + row,
                                      at.m_end, TAIL_SCALE);
            if (row == 0)
                cols[col] = tail_word(&tails[OPERAND_B], at.batch, at.col + j * cfg.frag_n + col, at.n_end,
                                      TAIL_SCALE);
            float sum = arch_fma(arch_as_float(mma->extra[1][w]), 1 / (float)SPLIT_F32_LO_SCALE,
                                 arch_as_float(mma->acc[w]));
            mma->acc[w] = arch_float_bits(
                arch_multiply(sum, arch_multiply(arch_as_float(rows[row]), arch_as_float(cols[col]))));
        }
    }
}

#endif
