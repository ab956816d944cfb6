/* The load stage for the scales of block-scaled FP8, which may lie in any layout. A stage is one block of k,
 * and has a scale for each row of each operand. Those stand in slots, with one for each lane of the warp that
 * copies them. The stages' slots end the block's shared memory. */
#ifndef GEMMLET_GEMM_KERNEL_LOAD_SCALES_H
#define GEMMLET_GEMM_KERNEL_LOAD_SCALES_H

#include "gemm/kernel/schedule/raster.h"

ARCH_DEVICE int first_slot(int operand)
{
    int a = (cfg.tile_m + ARCH_LANES - 1) / ARCH_LANES, b = (cfg.tile_n + ARCH_LANES - 1) / ARCH_LANES;
    return operand == OPERAND_A ? 0 : a + (operand - OPERAND_B) * b;
}

ARCH_DEVICE arch_shared scale_at(int stage, int slot, int row)
{
    return arch_shared_base() + cfg.shared_bytes - (stage + 1) * cfg.scale_bytes +
           4 * (slot * ARCH_LANES + row);
}

/* Whether a tile's columns all have one scale, which is then in their first slot alone. */
ARCH_DEVICE bool columns_are_alike(const struct gemm_params *p)
{
    return p->block_scales[OPERAND_B].shift;
}

ARCH_DEVICE int slot_operand(int slot)
{
    return (slot >= first_slot(OPERAND_B)) + (slot >= first_slot(OPERAND_FURTHER));
}

ARCH_DEVICE bool slot_is_used(const struct gemm_params *p, int slot)
{
    return slot_operand(slot) == OPERAND_A || slot == first_slot(slot_operand(slot)) || !columns_are_alike(p);
}

/* This lane's scale for a tile of k. Rows past the edge repeat the last. NULL for one that its index does not
 * find. */
ARCH_DEVICE const char *find_scale(const struct gemm_params *p, struct work_tile work, int tile, int slot)
{
    int o = slot_operand(slot);
    const struct block_scales *scales = &p->block_scales[o];
    int row = (o == OPERAND_A ? work.m0 : work.n0) + (slot - first_slot(o)) * ARCH_LANES + fresh_lane();
    row = memory_line(&p->operands[o], least(row, (o == OPERAND_A ? work.m_end : work.n_end) - 1));
    if (cfg.grouped && row < 0)
        return 0;
    return scales->data + (uint32_t)work.batch * scales->stride +
           (uint32_t)(work.k_begin + tile) * scales->step +
           ((uint32_t)(scales->first + row) >> scales->shift) * scales->row_step;
}

/* Starts a scale on its way, or without cp.async loads it into `held`. One that was not found is 0. */
ARCH_DEVICE void fetch_scale(const char *from, int stage, int slot, uint32_t *held)
{
    bool exists = !cfg.grouped || from;
    *held = 0;
    if (ARCH_HAS(ARCH_ASYNC_COPY))
        arch_copy(ARCH_LOAD_CA, 4, scale_at(stage, slot, this_lane()), from, exists ? 4 : 0);
    else if (exists)
        arch_load(ARCH_LOAD_DEFAULT, 4, held, from);
}

#endif
