/* The MMA step for block-scaled FP8. A stage is one block of k. Its products are added apart, for one row of
 * fragments at a time, and promoted with the product of their row's and their column's scale. */

#include "gemm/kernel/load/fragments.h"
#include "gemm/kernel/load/scales.h"
#include "gemm/kernel/mma/promote.h"
#include "gemm/kernel/mma/warp.h"

/* Without wgmma, a warp has one row of fragments. */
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

/* A lane's scales for a row of fragments, and for each product's first column. */
struct lane_scales {
    uint32_t rows[LANE_SPAN], firsts[MAX_OPERANDS - 1];
};

ARCH_DEVICE void load_lane_scales(const struct mma *mma, int stage, int i, struct lane_scales *scales)
{
    ARCH_UNROLL
    for (int w = 0; w < cfg.frag_words; w++)
        if (acc_col(0, w) == 0)
            arch_shared_load(4, &scales->rows[acc_row(0, w)],
                             scale_at(stage, 0, mma->row + i * cfg.frag_pitch + acc_row(this_lane(), w)));
    ARCH_UNROLL
    for (int product = 0; product < cfg.products; product++)
        arch_shared_load(4, &scales->firsts[product], scale_at(stage, first_slot(OPERAND_B + product), 0));
}

/* If the columns are `alike`, that halves the arithmetic. */
ARCH_DEVICE void promote_scaled(const struct mma *mma, int stage, int i, const struct lane_scales *scales,
                                bool alike)
{
    uint32_t cols[LANE_SPAN], *acc = mma->acc + fragment_at(i * cfg.products, 0);
    ARCH_UNROLL
    for (int w = 0; w < cfg.acc_words / cfg.frags_m; w++) {
        int product = w / fragment_at(1, 0), j = w / cfg.frag_words % cfg.frags_n;
        int y = acc_row(0, w % cfg.frag_words), x = acc_col(0, w % cfg.frag_words);
        if (!alike && y == 0 && x % acc_run() == 0)
            arch_shared_load(4 * acc_run(), &cols[x],
                             scale_at(stage, first_slot(OPERAND_B + product),
                                      j * ARCH_MMA_SIDE + acc_col(this_lane(), 0) + x));
        number scale = times(scales->rows[y], alike ? scales->firsts[product] : cols[x]);
        acc[w] = (uint32_t)times_plus(false, mma->extra[0][w], scale, acc[w]);
    }
}

ARCH_DEVICE void multiply_scaled(const struct mma *mma, int stage)
{
    ARCH_UNROLL
    for (int i = 0; i < cfg.frags_m; i++) {
        struct lane_scales scales;
        if (cfg.uses_wgmma)
            multiply_row_apart(mma, stage, i);
        else
            multiply_stage_apart(mma, stage);
        if (mma->is_usual)
            arch_warp_sync(); /* or ptxas makes the last products wait for the scales */
        load_lane_scales(mma, stage, i, &scales);
        if (cfg.uses_wgmma)
            await_row(mma);
        if (mma->is_usual || columns_are_alike(mma->p))
            promote_scaled(mma, stage, i, &scales, true);
        else
            promote_scaled(mma, stage, i, &scales, false);
    }
    arch_warp_sync(); /* every lane has read the stage's scales */
}
