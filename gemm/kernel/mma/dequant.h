/* The MMA step for quantised weights, which stand as A. Each lane turns its codes into small whole numbers or
 * E2M1 values in the activations' type, which is exact. A block of k is multiplied apart, and its sums are
 * then scaled and promoted in f32. So no weight is ever rounded, and no scale has to fit in 16 bits. NVFP4's
 * blocks are shorter than some instructions' k, so its scales go into the codes, which is exact too.
 *
 * The format is a run-time value. bricks.h has the form of a stage's weights. */

#include "gemm/kernel/load/fragments.h"
#include "gemm/kernel/mma/warp.h"
#include "gemm/kernel/mma/wgmma.h"

#define BOTH 0x10001U /* copies 16 bits to the other half of a word */
#define MINUS_ZEROS (0x8000 * BOTH)

/* ---- Decoding ---- */

/* Of a fragment of one step, in each lane. */
ARCH_DEVICE int brick_step_words(void)
{
    return cfg.uses_wgmma ? 4 : cfg.step_words;
}

ARCH_DEVICE uint32_t pair_of(int exponent)
{
    return BOTH * (uint32_t)(input_type() == ARCH_F16 ? (exponent + 15) << 10 : (exponent + 127) << 7);
}

/* Two codes less the zero point. In 2^10 or 2^7, the last bit of the fraction counts 1. */
ARCH_DEVICE uint32_t decode_integers(uint32_t codes, uint32_t zero)
{
    uint32_t unit = pair_of(input_type() == ARCH_F16 ? 10 : 7);
    return arch_fma_pairs(input_type(), (codes & 0xf * BOTH) | unit, pair_of(0),
                          (zero & 0xf) * BOTH | unit | MINUS_ZEROS);
}

/* Two small floats, whose fields are put in the low ends of the wider type's. A power of two mends the bias.
 */
ARCH_DEVICE uint32_t decode_floats(uint32_t codes, int exponent_bits, int fraction_bits)
{
    bool is_f16 = input_type() == ARCH_F16;
    int bits = exponent_bits + fraction_bits, bias = (1 << (exponent_bits - 1)) - 1;
    uint32_t moved = (codes & ((1U << bits) - 1) * BOTH) << ((is_f16 ? 10 : 7) - fraction_bits);
    return arch_fma_pairs(input_type(), moved | (codes << (15 - bits) & MINUS_ZEROS),
                          pair_of((is_f16 ? 15 : 127) - bias), MINUS_ZEROS);
}

/* A lane has a slice of one row of a brick, or on NVIDIA of two, as this many pairs each. */
ARCH_DEVICE int lane_pairs(void)
{
    return BRICK_K / 2 / arch_mma_slices(ARCH_UNIT);
}

ARCH_DEVICE int lane_rows(void)
{
    return cfg.steps * brick_step_words() / lane_pairs();
}

/* Where a pair stands along k, in the first slice. */
ARCH_DEVICE int pair_k(int pair)
{
    int run = brick_run(ARCH_UNIT);
    return 2 * pair / run * run * arch_mma_slices(ARCH_UNIT) + 2 * pair % run;
}

ARCH_DEVICE uint32_t scale_word(int scaling, arch_shared brick, int row, int half)
{
    uint32_t word;
    int set = half * (brick_scale_sets(scaling) - 1);
    arch_shared_load(4, &word, brick + brick_planes(scaling) * PLANE_BYTES + set * SCALE_SET_BYTES + 4 * row);
    return word;
}

ARCH_DEVICE void load_codes(uint32_t *codes, arch_shared from)
{
    ARCH_UNROLL
    for (int byte = 0; byte < lane_pairs(); byte += VEC_BYTES)
        arch_shared_load(least(lane_pairs(), VEC_BYTES), codes + byte / 4, from + byte);
}

/* `pairs` gets this lane's slice of a row. */
ARCH_DEVICE void decode_row(int scaling, bool is_float, arch_shared brick, int row, uint32_t *pairs)
{
    int slice = arch_mma_slice(ARCH_UNIT, this_lane());
    uint32_t codes[BRICK_K / 8],
        words[2] = {scale_word(scaling, brick, row, 0), scale_word(scaling, brick, row, 1)};
    arch_shared from = brick + brick_slice_at(ARCH_UNIT, row, slice);
    load_codes(codes, from);
    ARCH_UNROLL
    for (int i = 0; i < lane_pairs(); i++)
        pairs[i] = is_float ? decode_floats(codes[i / 4] >> i % 4 * 4, 2, 1)
                            : decode_integers(codes[i / 4] >> i % 4 * 4, words[pair_k(i) / 32]);
    if (is_float && scaling == SCALING_NVFP4) {
        uint32_t bytes = words[0] >> slice * brick_run(ARCH_UNIT) / 16 * 8;
        const uint32_t scales[2] = {decode_floats(bytes, 4, 3), decode_floats(bytes >> 8, 4, 3)};
        ARCH_UNROLL
        for (int i = 0; i < lane_pairs(); i++) {
            uint32_t scale = scales[pair_k(i) / 16 % 2] >> pair_k(i) / 32 * 16 & 0xffff;
            pairs[i] = arch_fma_pairs(input_type(), pairs[i], scale * BOTH, MINUS_ZEROS);
        }
    } else if (!is_float && brick_planes(scaling) == 2) {
        load_codes(codes, from + PLANE_BYTES);
        ARCH_UNROLL
        for (int i = 0; i < lane_pairs(); i++)
            pairs[i] = arch_fma_pairs(input_type(),
                                      decode_integers(codes[i / 4] >> i % 4 * 4, words[pair_k(i) / 32] >> 4),
                                      pair_of(4), pairs[i]);
    }
}

/* The f32 that multiplies a row's sums over one half of the brick. */
ARCH_DEVICE uint32_t block_scale(int scaling, bool is_float, arch_shared brick, int row, int half)
{
    uint32_t word = scale_word(scaling, brick, row, half), exponent = word >> 8 * half & 0xff;
    if (!is_float)
        return word & ~0xffU;
    if (scaling == SCALING_MXFP4) /* 0 is 2^-127, and 255 is NaN */
        return exponent << 23 | (uint32_t)(((exponent + 1) & 0xfe) == 0) << 22;
    return ((word & 0x7f7f7f7f) + 0x01010101) & 0x80808080 ? 0x7fffffff : arch_float_bits(1); /* E4M3's NaN */
}

/* ---- Multiplying. A warp's strips stand as its rows of accumulators do, each followed by the gate's. ----
 */

ARCH_DEVICE int warp_strips(void)
{
    return cfg.frags_m * cfg.products;
}

/* Fragments go by step and then by strip, and scales by strip, by half of the brick and then by row. */
struct decoded {
    uint32_t *frags, *scales;
};

ARCH_DEVICE void decode_stage(const struct mma *mma, int stage, bool is_float, struct decoded weights)
{
    int scaling = mma->p->scaling, words = brick_step_words();
    ARCH_UNROLL
    for (int strip = 0; strip < warp_strips(); strip++) {
        int offset =
            strip % cfg.products ? cfg.operands[OPERAND_FURTHER].offset : cfg.operands[OPERAND_A].offset;
        arch_shared brick =
            mma->ring + stage * cfg.stage_bytes + offset +
            (uint32_t)(mma->row + strip / cfg.products * cfg.frag_pitch) / BRICK_ROWS * brick_bytes(scaling);
        ARCH_UNROLL
        for (int row = 0; row < lane_rows(); row++) {
            uint32_t pairs[BRICK_K / 2];
            decode_row(scaling, is_float, brick, operand_row(&cfg.operands[OPERAND_A], this_lane(), 2 * row),
                       pairs);
            ARCH_UNROLL
            for (int i = 0; i < lane_pairs(); i++) {
                int word = i * lane_rows() + row;
                weights.frags[(word / words * warp_strips() + strip) * words + word % words] = pairs[i];
            }
        }
        ARCH_UNROLL
        for (int i = 0; i < 2 * cfg.frag_words; i++)
            if (acc_col(0, i / 2) == 0)
                weights.scales[(2 * strip + i % 2) * LANE_SPAN + acc_row(0, i / 2)] =
                    block_scale(scaling, is_float, brick, acc_row(this_lane(), i / 2), i % 2);
    }
}

/* Leaves the sums of the steps from `first` to `end` in extra[0]. */
ARCH_DEVICE void multiply_block(const struct mma *mma, int stage, const uint32_t *frags, int first, int end)
{
    const struct operand *b = &cfg.operands[OPERAND_B];
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): only kernels without wgmma read it
    int words = warp_strips() * brick_step_words();
    if (cfg.uses_wgmma) {
        arch_wgmma_fence();
        ARCH_UNROLL
        for (int i = 0; i < cfg.steps * warp_strips();
             i++) /* constant bounds, so that NVRTC unrolls it whole */
            if (i / warp_strips() >= first && i / warp_strips() < end)
                arch_wgmma_held(input_type(), cfg.tile_n, mma->extra[0] + fragment_at(i % warp_strips(), 0),
                                frags + 4 * i, describe(b, true, stage, 0, i / warp_strips()),
                                i / warp_strips() > first);
        arch_wgmma_commit();
        arch_wgmma_wait(0);
        arch_wgmma_settle(mma->extra[0], cfg.acc_words);
        return;
    }
    clear_words(mma->extra[0], cfg.acc_words);
    ARCH_UNROLL
    for (int step = 0; step < cfg.steps; step++) {
        if (step < first || step >= end)
            continue;
        uint32_t tokens[cfg.frags_n * cfg.step_words];
        load_fragments(b, tokens, mma->ring + stage * cfg.stage_bytes, mma->lanes[1], step);
        multiply_fragments(input_type(), mma->extra[0], frags + step * words, warp_strips(), tokens,
                           cfg.frags_n);
    }
}

ARCH_DEVICE void multiply_blocks(const struct mma *mma, int stage, const struct decoded weights, int blocks)
{
    ARCH_UNROLL
    for (int block = 0; block < blocks; block++) {
        multiply_block(mma, stage, weights.frags, block * cfg.steps / blocks,
                       (block + 1) * cfg.steps / blocks);
        ARCH_UNROLL
        for (int w = 0; w < cfg.acc_words; w++) {
            uint32_t scale =
                weights
                    .scales[(w / fragment_at(1, 0) * 2 + block) * LANE_SPAN + acc_row(0, w % cfg.frag_words)];
            mma->acc[w] = (uint32_t)times_plus(false, mma->extra[0][w], scale, mma->acc[w]);
        }
    }
}

ARCH_DEVICE void multiply_bricks(const struct mma *mma, int stage)
{
    /* Odd lengths keep NVRTC from sharing local memory between these and arrays of the same size. */
    uint32_t frags[cfg.frags_m * cfg.products * BRICK_K / 2 + 1],
        scales[cfg.frags_m * cfg.products * 2 * LANE_SPAN + 3];
    const struct decoded weights = {frags, scales};
    int scaling = mma->p->scaling;
    if (scaling >= SCALING_MXFP4)
        decode_stage(mma, stage, true, weights);
    else
        decode_stage(mma, stage, false, weights);
    if (cfg.uses_wgmma) /* so that they are written before the fence */
        arch_wgmma_settle(weights.frags, warp_strips() * cfg.steps * brick_step_words());
    if (scaling == SCALING_MXFP4 || brick_scale_sets(scaling) == 2)
        multiply_blocks(mma, stage, weights, 2);
    else
        multiply_blocks(mma, stage, weights, 1);
}
