/* The plain step for a TF32 A that is not K-major, which wgmma cannot read from shared memory. Each lane
 * loads its fragments itself, for half a stage while the half before is being multiplied. */

#include "gemm/kernel/load/fragments.h"
#include "gemm/kernel/mma/wgmma.h"

/* In TMA's boxes, whose lines each have 32 rows at one k. */
ARCH_DEVICE uint32_t boxed_offset(uint32_t row, int k)
{
    uint32_t byte = (row / 32 * cfg.tile_k + k) * WGMMA_ROW_BYTES + row % 32 * 4;
    return byte ^ (byte >> 3 & SWIZZLE_BITS);
}

/* A lane has two k, 4 apart, of each of its rows. Odd lanes load the later first, or banks would conflict. */
ARCH_DEVICE void load_turned(arch_shared tile, int first_row, int step, uint32_t *words)
{
    const struct operand *a = &cfg.operands[OPERAND_A];
    int lane = this_lane(), odd = lane % 2;
    uint32_t own = boxed_offset(first_row + operand_row(a, lane, 0), operand_k(a, lane, 0) + 4 * odd),
             loaded[4];
    ARCH_UNROLL
    for (int e = 0; e < 4; e++)
        arch_shared_load(4, &loaded[e],
                         tile + (own ^ boxed_offset(operand_row(a, 0, e), operand_k(a, 0, e))) +
                             step * cfg.step_k * WGMMA_ROW_BYTES);
    ARCH_UNROLL
    for (int e = 0; e < 4; e++)
        words[e] = odd ? loaded[e ^ 2] : loaded[e];
}

ARCH_DEVICE void multiply_turned(const struct mma *mma, int stage)
{
    enum { HALF = 2 }; /* steps */
    ARCH_UNROLL
    for (int first = 0; first < 2 * HALF; first += HALF) {
        uint32_t frags[HALF * cfg.frags_m * 4];
        ARCH_UNROLL
        for (int i = 0; i < HALF * cfg.frags_m; i++)
            load_turned(mma->ring + stage * cfg.stage_bytes + i % cfg.frags_m * GROUP_ROWS * WGMMA_ROW_BYTES,
                        mma->row, first + i / cfg.frags_m, frags + 4 * i);
        issue_held(mma, stage, mma->acc, frags, first, HALF, true);
        arch_wgmma_wait(1);
    }
}
