/* A warpgroup's products on a stage in shared memory, whose K-major rows are 128 bytes. */
#ifndef GEMMLET_GEMM_KERNEL_WGMMA_H
#define GEMMLET_GEMM_KERNEL_WGMMA_H

#include "gemm/kernel/sums.h"

enum { GROUP_WARPS = 4, GROUP_ROWS = 64, ROW_BYTES = 128 };

/* The row of the tile at which a warpgroup's row `i` of fragments starts. */
ARCH_DEVICE int group_row(int group, int i)
{
    return (group * cfg.a.frags + i) * GROUP_ROWS;
}

ARCH_DEVICE int group_warp_row(int warp)
{
    return group_row(warp / GROUP_WARPS, 0) + warp % GROUP_WARPS * ARCH_MMA_SIDE;
}

/* The descriptor of an operand's rows from `row` on, at one step of a stage. */
ARCH_DEVICE uint64_t describe(const struct operand *operand, bool k_major, int stage, int row, int step)
{
    int line_bytes = k_major ? ROW_BYTES : operand->line_bytes;
    int step_bytes = cfg.step_k * (k_major ? cfg.element_bytes : line_bytes);
    uint64_t first =
        arch_wgmma_operand(arch_shared_base() + operand->offset, line_bytes, cfg.tile_k * line_bytes);
    uint32_t pieces =
        stage * (cfg.stage_bytes / PIECE) + row * (ROW_BYTES / PIECE) + step * step_bytes / PIECE;
    return (first >> 32 << 32) | ((uint32_t)first + pieces);
}

/* Multiplies step `a_step` of A's row by step `b_step` of B's. */
ARCH_DEVICE void issue_limbs(uint32_t *sums, int stage, int row, int a_step, int b_step, bool accumulate)
{
    arch_wgmma(ARCH_F16, cfg.b.rows, sums, describe(&cfg.a, true, stage, row, a_step), true,
               describe(&cfg.b, true, stage, 0, b_step), true, accumulate);
}

/* A gate's tile follows B's, so one instruction takes both. */
ARCH_DEVICE void issue_step(enum arch_type type, uint32_t *sums, int stage, int row, int step, bool a_k_major,
                            bool b_k_major, bool accumulate)
{
    arch_wgmma(type, cfg.b.rows * cfg.halves, sums, describe(&cfg.a, a_k_major, stage, row, step), a_k_major,
               describe(&cfg.b, b_k_major, stage, 0, step), b_k_major, accumulate);
}

ARCH_DEVICE void multiply_formats(enum arch_type type, uint32_t *part, int stage, int row)
{
    arch_wgmma_fence();
    ARCH_UNROLL
    for (int step = 0; step < cfg.steps; step++)
        issue_step(type, part, stage, row, step, true, true, step > 0);
    arch_wgmma_commit();
    arch_wgmma_wait(0);
    arch_wgmma_settle(part, cfg.sum_words / cfg.a.frags);
}

/* wgmma adds FP8 products with about 13 bits of fraction. So a stage's are added apart, for one row of
 * fragments at a time, and `promote` adds that part to the sums in full f32. */
ARCH_DEVICE void multiply_apart(const struct gemm_params *p, uint32_t *part, int stage, int group, int i)
{
    enum arch_type formats = fp8_formats(p);
    if (formats == ARCH_E4M3)
        multiply_formats(ARCH_E4M3, part, stage, group_row(group, i));
    else if (formats == ARCH_E5M2)
        multiply_formats(ARCH_E5M2, part, stage, group_row(group, i));
    else if (formats == ARCH_E4M3_E5M2)
        multiply_formats(ARCH_E4M3_E5M2, part, stage, group_row(group, i));
    else
        multiply_formats(ARCH_E5M2_E4M3, part, stage, group_row(group, i));
}

ARCH_DEVICE void promote(uint32_t *sums, const uint32_t *part, int i)
{
    add_words(sums + fragment_at(i * cfg.halves, 0), part, cfg.sum_words / cfg.a.frags);
}

#endif
