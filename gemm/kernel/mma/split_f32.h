/* The MMA step for f32 products from f16 ones. Each element, times its row's power of two, is hi + lo / 2^11,
 * and a product is hi hi + (hi lo + lo hi) / 2^11. Tensor cores truncate their sums, so each stage's hi hi
 * are added apart and then promoted. The cross products are 2^11 times smaller, and need no promotion.
 *
 * pack/split_f32.h makes the operands. A tile's row is 32 hi, then their 32 lo. Each row ends with a tail
 * that holds its scale, and a flag if any row of its band cannot be split. The cells of C that a flagged row
 * reaches are left to a plain f32 kernel, the fix-up, which is launched next. */

#include "gemm/kernel/load/fragments.h"
#include "gemm/kernel/mma/warp.h"
#include "gemm/kernel/mma/wgmma.h"

/* A word from the tail of the row of A, or of B, that is `offset` past a corner in C. */
ARCH_DEVICE uint32_t tail_word(const struct gemm_params *p, int operand, struct warp_tile at, int offset,
                               enum tail_word word)
{
    const struct row_tails *tails = &p->tails[operand];
    int first = operand == OPERAND_A ? at.row : at.col, end = operand == OPERAND_A ? at.m_end : at.n_end;
    uint32_t row = least(first + offset, end - 1), value;
    const char *tail = tails->data + at.batch * tails->stride + row * (uint64_t)tails->ld;
    arch_load(ARCH_LOAD_DEFAULT, 4, &value, tail + 4 * word);
    return value;
}

/* Whole warp. Whether the cell that holds this corner belongs to the fix-up. */
ARCH_DEVICE bool cell_needs_fix_up(const struct gemm_params *p, struct warp_tile at)
{
    uint32_t unfit = 0;
    at.row &= -SPLIT_F32_CELL;
    at.col &= -SPLIT_F32_CELL;
    at.n_end = p->n; /* a cell may be wider than a tile */
    ARCH_UNROLL
    for (int row = 0; row < SPLIT_F32_CELL; row += SPLIT_F32_BAND)
        unfit |= tail_word(p, OPERAND_A, at, row, TAIL_UNFIT) | tail_word(p, OPERAND_B, at, row, TAIL_UNFIT);
    return arch_broadcast(unfit) != 0;
}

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

/* Adds the cross products to the accumulators, and undoes the rows' scales, which is exact. */
ARCH_DEVICE void join_split_f32(const struct mma *mma, struct warp_tile at)
{
    number lo_weight = number_of(1 / (double)SPLIT_F32_LO_SCALE);
    int lane = fresh_lane();
    at.row += acc_row(lane, 0);
    at.col += acc_col(lane, 0);
    ARCH_UNROLL
    for (int i = 0; i < cfg.frags_m; i++) {
        uint32_t rows[LANE_SPAN], cols[LANE_SPAN];
        ARCH_UNROLL
        for (int index = 0; index < cfg.frags_n * cfg.frag_words; index++) {
            int j = index / cfg.frag_words, w = fragment_at(i, 0) + index;
            int row = acc_row(0, index % cfg.frag_words), col = acc_col(0, index % cfg.frag_words);
            if (j == 0 && col == 0)
                rows[row] = tail_word(mma->p, OPERAND_A, at, i * cfg.frag_pitch + row, TAIL_SCALE);
            if (row == 0)
                cols[col] = tail_word(mma->p, OPERAND_B, at, j * cfg.frag_n + col, TAIL_SCALE);
            number sum = times_plus(false, mma->extra[1][w], lo_weight, mma->acc[w]);
            mma->acc[w] = (uint32_t)times(sum, times(rows[row], cols[col]));
        }
    }
}
