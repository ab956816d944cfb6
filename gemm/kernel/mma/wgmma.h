/* A warpgroup's products on a stage in shared memory. */
#ifndef GEMMLET_GEMM_KERNEL_MMA_WGMMA_H
#define GEMMLET_GEMM_KERNEL_MMA_WGMMA_H

#include "gemm/kernel/accumulator.h"

enum { GROUP_WARPS = 4, GROUP_ROWS = 64 };

/* The row of the tile at which a warpgroup's row `i` of fragments starts. */
ARCH_DEVICE int group_row(int group, int i)
{
    return (group * cfg.frags_m + i) * GROUP_ROWS;
}

ARCH_DEVICE int group_warp_row(int warp)
{
    return group_row(warp / GROUP_WARPS, 0) + warp % GROUP_WARPS * ARCH_MMA_SIDE;
}

/* The descriptor of an operand's rows from `row` on, at one step of a stage. */
ARCH_DEVICE uint64_t describe(const struct operand *operand, bool k_major, int stage, int row, int step)
{
    int line_bytes = k_major ? WGMMA_ROW_BYTES : operand->line_bytes;
    int step_bytes = cfg.step_k * (k_major ? element_bytes(operand) : line_bytes);
    uint64_t first =
        arch_wgmma_operand(arch_shared_base() + operand->offset, line_bytes, cfg.tile_k * line_bytes);
    uint32_t vecs = stage * (cfg.stage_bytes / VEC_BYTES) + row * (WGMMA_ROW_BYTES / VEC_BYTES) +
                    step * step_bytes / VEC_BYTES;
    return (first >> 32 << 32) | ((uint32_t)first + vecs);
}

/* Starts the product of step `a_step` of A's rows from `row` on, and step `b_step` of B. The further
 * operands' tiles follow B's, so one instruction takes them all. */
ARCH_DEVICE void issue_wgmma(enum arch_type type, int width, uint32_t *acc, int stage, int row, int a_step,
                             int b_step, const bool k_major[2], bool accumulate)
{
    arch_wgmma(type, width * cfg.products, acc,
               describe(&cfg.operands[OPERAND_A], k_major[0], stage, row, a_step), k_major[0],
               describe(&cfg.operands[OPERAND_B], k_major[1], stage, 0, b_step), k_major[1], accumulate);
}

/* What an MMA step works with. */
struct mma {
    const struct gemm_params *p;
    uint32_t *acc;
    uint32_t
        *extra[2]; /* as many words again, each, and in multistage adjacent; unused, they take no registers */
    bool k_major[2];   /* A, and B */
    int group;         /* for wgmma: the warpgroup's number in its team */
    int width;         /* and the columns that it multiplies, a constant */
    arch_shared ring;  /* the first stage */
    uint32_t lanes[2]; /* without wgmma: the lane_offset of A and of B */
    int row;           /* at which this warp's part of the tile starts */
    int scaling;       /* the product's; a constant where each format has a main loop of its own */
    bool is_usual;     /* a constant, which promises e4m3 inputs, and columns with one block scale */
};

/* Starts the products of `count` steps from `first` on, with A in registers. Its fragments go by step and
 * then by row; quantised weights have a row for each product. */
ARCH_DEVICE void issue_held(const struct mma *mma, int stage, uint32_t *sums, uint32_t *frags, int first,
                            int count, bool accumulate)
{
    int abreast = gate_is_beside_b() ? cfg.products : 1, rows = cfg.frags_m * cfg.products / abreast;
    arch_wgmma_settle(frags, 4 * count * rows);
    arch_wgmma_fence();
    ARCH_UNROLL
    for (int i = 0; i < cfg.steps * rows; i++) /* constant bounds, so that NVRTC unrolls it whole */
        if (i < count * rows)
            arch_wgmma_held(input_type(), mma->width * abreast, sums + fragment_at(i % rows * abreast, 0),
                            frags + 4 * i,
                            describe(&cfg.operands[OPERAND_B], true, stage, 0, first + i / rows),
                            accumulate || i >= rows);
    arch_wgmma_commit();
}

/* The plain step. It leaves this stage's products in flight, and waits for those of the stage before. */
ARCH_DEVICE void issue_stage(const struct mma *mma, int stage)
{
    arch_wgmma_fence();
    ARCH_UNROLL
    for (int step = 0; step < cfg.steps; step++) {
        ARCH_UNROLL
        for (int i = 0; i < cfg.frags_m; i++)
            issue_wgmma(input_type(), mma->width, mma->acc + fragment_at(i * cfg.products, 0), stage,
                        group_row(mma->group, i), step, step, mma->k_major, true);
    }
    arch_wgmma_commit();
    arch_wgmma_wait(1);
}

#endif
