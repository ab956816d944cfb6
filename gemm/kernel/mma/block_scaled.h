/* The MMA step for block-scaled FP8. A stage is one block of k. Its products are added apart, and promoted
 * with the product of their row's and their column's scale.
 *
 * Scales may lie in any layout, so no load stage brings them. Each lane reads a few from global memory, a
 * stage ahead, and its warp shares them through a little shared memory of its own. A slot holds one for each
 * lane: first for the warp's rows, and then for each product's columns. */

#include "gemm/kernel/load/fragments.h"
#include "gemm/kernel/mma/warp.h"
#include "gemm/kernel/mma/wgmma.h"

ARCH_DEVICE int slots_for(int frags)
{
    return (frags * ARCH_MMA_SIDE + ARCH_LANES - 1) / ARCH_LANES;
}

ARCH_DEVICE int scale_slots(void)
{
    return cfg.scale_bytes / 4 / ARCH_LANES;
}

ARCH_DEVICE int slot_operand(int slot)
{
    return slot < slots_for(cfg.frags_m)
               ? OPERAND_A
               : OPERAND_B + (slot - slots_for(cfg.frags_m)) / slots_for(cfg.frags_n);
}

/* The warps' own memories end the block's. */
ARCH_DEVICE arch_shared scale_slot(int slot)
{
    uint32_t warp = (uint32_t)arch_thread() / (uint32_t)ARCH_LANES;
    return arch_shared_base() + cfg.shared_bytes - (warp + 1) * cfg.scale_bytes + slot * ARCH_LANES * 4;
}

ARCH_DEVICE void load_scales(const struct mma *mma)
{
    struct scale_stream *stream = mma->scales;
    ARCH_UNROLL
    for (int slot = 0; slot < scale_slots(); slot++) {
        stream->values[slot] = 0;
        if (stream->left > 0 && stream->exists >> slot & 1)
            arch_load(ARCH_LOAD_DEFAULT, 4, &stream->values[slot], stream->next[slot]);
        stream->next[slot] += mma->p->block_scales[slot_operand(slot)].step;
    }
    stream->left--;
}

/* A row that is outside the matrix, or that its index does not find, has the scale 0. */
ARCH_DEVICE void open_scales(const struct mma *mma)
{
    struct scale_stream *stream = mma->scales;
    stream->left = mma->work.k_tiles;
    stream->exists = 0;
    ARCH_UNROLL
    for (int slot = 0; slot < scale_slots(); slot++) {
        int o = slot_operand(slot),
            within = o == OPERAND_A ? slot : (slot - slots_for(cfg.frags_m)) % slots_for(cfg.frags_n);
        const struct block_scales *scales = &mma->p->block_scales[o];
        int row = (o == OPERAND_A ? mma->work.m0 + mma->row : mma->work.n0 + mma->col) + within * ARCH_LANES +
                  this_lane();
        row = row < (o == OPERAND_A ? mma->work.m_end : mma->work.n_end)
                  ? memory_line(&mma->p->operands[o], row)
                  : -1;
        stream->exists |= (uint32_t)(row >= 0) << slot;
        stream->next[slot] = scales->data + mma->work.batch * scales->stride +
                             mma->work.k_begin * scales->step +
                             ((scales->first + (row < 0 ? 0 : row)) >> scales->shift) * scales->row_step;
    }
    load_scales(mma);
}

/* Whole warp, before a stage's products. */
ARCH_DEVICE void share_scales(const struct mma *mma)
{
    arch_warp_sync(); /* the stage before has read its own */
    ARCH_UNROLL
    for (int slot = 0; slot < scale_slots(); slot++)
        arch_shared_store(4, scale_slot(slot) + 4 * this_lane(), &mma->scales->values[slot]);
    arch_warp_sync(); /* they are there */
    load_scales(mma);
}

/* Without wgmma. */
ARCH_DEVICE void multiply_stage_apart(const struct mma *mma, int stage)
{
    clear_words(mma->extra[0], cfg.acc_words);
    ARCH_UNROLL
    for (int step = 0; step < cfg.steps; step++) {
        uint32_t frags[(cfg.frags_m + cfg.products * cfg.frags_n) * cfg.step_words];
        load_step(frags, mma->ring + stage * cfg.stage_bytes, mma->lanes, step);
        multiply_step(mma->p, mma->extra[0], frags);
    }
}

/* If the columns are `alike`, the first one's scale serves them all, which halves the arithmetic. */
ARCH_DEVICE void promote_scaled_as(const struct mma *mma, bool alike)
{
    int lane = this_lane();
    ARCH_UNROLL
    for (int i = 0; i < cfg.frags_m * cfg.products; i++) {
        arch_shared first_row = scale_slot(0) + 4 * (i / cfg.products * ARCH_MMA_SIDE + acc_row(lane, 0));
        arch_shared first_col =
            scale_slot(slots_for(cfg.frags_m) + i % cfg.products * slots_for(cfg.frags_n));
        uint32_t rows[LANE_SPAN], cols[LANE_SPAN];
        ARCH_UNROLL
        for (int index = 0; index < cfg.frags_n * cfg.frag_words; index++) {
            int j = index / cfg.frag_words, w = fragment_at(i, 0) + index;
            int y = acc_row(0, index % cfg.frag_words), x = acc_col(0, index % cfg.frag_words);
            if (j == 0 && x == 0)
                arch_shared_load(4, &rows[y], first_row + 4 * y);
            if (alike && index == 0)
                arch_shared_load(4, cols, first_col);
            if (!alike && y == 0 && x % acc_run() == 0)
                arch_shared_load(4 * acc_run(), &cols[x],
                                 first_col + 4 * (j * ARCH_MMA_SIDE + acc_col(lane, 0) + x));
            mma->acc[w] = (uint32_t)times_plus(false, mma->extra[0][w], times(rows[y], cols[alike ? 0 : x]),
                                               mma->acc[w]);
        }
    }
}

ARCH_DEVICE void promote_scaled(const struct mma *mma)
{
    if (mma->p->block_scales[OPERAND_B].shift)
        promote_scaled_as(mma, true);
    else
        promote_scaled_as(mma, false);
}
