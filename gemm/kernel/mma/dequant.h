/* The exact MMA step for quantised weights, which stand as A. A block of k is decoded and multiplied apart,
 * and its sums are then scaled and promoted in f32. So no weight is rounded, and no scale has to fit in 16
 * bits. */

#include "gemm/kernel/mma/decode.h"
#include "gemm/kernel/mma/warp.h"

/* Scales go by strip, by half of the brick and then by row. */
struct decoded {
    uint32_t *frags, *scales;
};

ARCH_DEVICE void decode_stage(const struct mma *mma, int stage, bool is_float, struct decoded weights)
{
    ARCH_UNROLL
    for (int strip = 0; strip < warp_strips(); strip++) {
        arch_shared brick = strip_brick(mma, stage, strip);
        ARCH_UNROLL
        for (int row = 0; row < lane_rows(); row++) {
            struct coded_row coded = {{{0}}, {0}, {0}};
            uint32_t pairs[BRICK_K / 2];
            load_row(mma->scaling, is_float, brick, row, &coded);
            decode_row(mma->scaling, is_float, &coded, 0, lane_pairs(), pairs);
            ARCH_UNROLL
            for (int i = 0; i < lane_pairs(); i++)
                weights.frags[pair_place(strip, row, i)] = pairs[i];
        }
        ARCH_UNROLL
        for (int i = 0; i < 2 * cfg.frag_words; i++)
            if (acc_col(0, i / 2) == 0)
                weights.scales[(2 * strip + i % 2) * LANE_SPAN + acc_row(0, i / 2)] =
                    block_scale(mma->scaling, is_float,
                                scale_word(mma->scaling, brick, acc_row(this_lane(), i / 2), i % 2), i % 2);
    }
}

/* The sums of `count` steps from `first` on. With wgmma they are only started. */
ARCH_DEVICE void multiply_block(const struct mma *mma, int stage, uint32_t *sums, uint32_t *frags, int first,
                                int count)
{
    if (cfg.uses_wgmma) {
        issue_held(mma, stage, sums, frags + 4 * first * warp_strips(), first, count, false);
        return;
    }
    clear_words(sums, cfg.acc_words);
    ARCH_UNROLL
    for (int step = 0; step < cfg.steps; step++) {
        if (step < first || step >= first + count)
            continue;
        uint32_t tokens[cfg.frags_n * cfg.step_words];
        load_fragments(&cfg.operands[OPERAND_B], tokens, mma->ring + stage * cfg.stage_bytes, mma->lanes[1],
                       step);
        multiply_fragments(input_type(), sums, frags + step * warp_strips() * brick_step_words(),
                           warp_strips(), tokens, cfg.frags_n);
    }
}

ARCH_DEVICE void promote_block(const struct mma *mma, uint32_t *sums, const uint32_t *scales)
{
    if (cfg.uses_wgmma) {
        arch_wgmma_wait(0);
        arch_wgmma_settle(sums, cfg.acc_words);
    }
    ARCH_UNROLL
    for (int w = 0; w < cfg.acc_words; w++) {
        uint32_t scale = scales[w / fragment_at(1, 0) * 2 * LANE_SPAN + acc_row(0, w % cfg.frag_words)];
        mma->acc[w] = (uint32_t)times_plus(false, sums[w], scale, mma->acc[w]);
    }
}

ARCH_DEVICE void multiply_bricks(const struct mma *mma, int stage)
{
    /* Odd lengths keep NVRTC from sharing local memory between these and arrays of the same size. */
    uint32_t frags[cfg.frags_m * cfg.products * BRICK_K / 2 + 1],
        scales[cfg.frags_m * cfg.products * 2 * LANE_SPAN + 3];
    const struct decoded weights = {frags, scales};
    if (mma->scaling >= SCALING_MXFP4)
        decode_stage(mma, stage, true, weights);
    else
        decode_stage(mma, stage, false, weights);
    if (!has_half_blocks(mma->scaling)) {
        multiply_block(mma, stage, mma->extra[0], frags, 0, cfg.steps);
        promote_block(mma, mma->extra[0], scales);
        return;
    }
    /* A narrow tile has the registers to wait once for both of its blocks. */
    bool together = cfg.uses_wgmma && cfg.acc_words <= 16;
    multiply_block(mma, stage, mma->extra[0], frags, 0, cfg.steps / 2);
    if (!together)
        promote_block(mma, mma->extra[0], scales);
    multiply_block(mma, stage, mma->extra[together], frags, cfg.steps / 2, cfg.steps / 2);
    if (together)
        promote_block(mma, mma->extra[0], scales);
    promote_block(mma, mma->extra[together], scales + LANE_SPAN);
}
