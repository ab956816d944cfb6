/* Turns a lane's codes of quantised weights into small whole numbers or E2M1 values in the activations' type,
 * which is exact. NVFP4's blocks are shorter than some instructions' k, so its scales go into the values,
 * which is exact too. bricks.h has the form of a stage's weights. */
#ifndef GEMMLET_GEMM_KERNEL_MMA_DECODE_H
#define GEMMLET_GEMM_KERNEL_MMA_DECODE_H

#include "gemm/kernel/load/fragments.h"
#include "gemm/kernel/mma/wgmma.h"

#define BOTH 0x10001U /* copies 16 bits to the other half of a word */
#define MINUS_ZEROS (0x8000 * BOTH)

ARCH_DEVICE uint32_t pair_of(int exponent)
{
    return BOTH * (uint32_t)(input_type() == ARCH_F16 ? (exponent + 15) << 10 : (exponent + 127) << 7);
}

ARCH_DEVICE uint32_t repeat_half(uint32_t word, bool high)
{
    return high ? (word & 0xffff0000) | word >> 16 : word << 16 | (word & 0xffff);
}

/* In 2^10 or 2^7, the last bit of the fraction counts 1. */
ARCH_DEVICE uint32_t zero_pair(uint32_t zero)
{
    return (zero & 0xf) * BOTH + pair_of(input_type() == ARCH_F16 ? 10 : 7);
}

/* Two codes less the zero point. */
ARCH_DEVICE uint32_t decode_integers(uint32_t codes, uint32_t zeros)
{
    return arch_fma_pairs(input_type(), zeros, pair_of(0) | MINUS_ZEROS,
                          arch_select_bits(0xf * BOTH, codes, zeros));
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

/* Of a fragment of one step, in each lane. */
ARCH_DEVICE int brick_step_words(void)
{
    return cfg.uses_wgmma ? 4 : cfg.step_words;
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

/* A warp's strips stand as its rows of accumulators do, each followed by the gate's. */
ARCH_DEVICE int warp_strips(void)
{
    return cfg.frags_m * cfg.products;
}

ARCH_DEVICE arch_shared strip_brick(const struct mma *mma, int stage, int strip)
{
    int offset = strip % cfg.products ? cfg.operands[OPERAND_FURTHER].offset : cfg.operands[OPERAND_A].offset;
    return mma->ring + stage * cfg.stage_bytes + offset +
           (uint32_t)(mma->row + strip / cfg.products * cfg.frag_pitch) / BRICK_ROWS *
               brick_bytes(mma->scaling);
}

ARCH_DEVICE uint32_t scale_word(int scaling, arch_shared brick, int row, int half)
{
    uint32_t word;
    int set = half * (brick_scale_sets(scaling) - 1);
    arch_shared_load(4, &word, brick + brick_planes(scaling) * PLANE_BYTES + set * SCALE_SET_BYTES + 4 * row);
    return word;
}

/* The f32 that multiplies a row's values in one half of the brick, from its scale_word. */
ARCH_DEVICE uint32_t block_scale(int scaling, bool is_float, uint32_t word, int half)
{
    if (!is_float)
        return word & ~0xffU;
    if (scaling == SCALING_MXFP4)
        return half ? word & 0xffff0000 : word << 16;
    return ((word & 0x7f7f7f7f) + 0x01010101) & 0x80808080 ? 0x7fffffff : arch_float_bits(1); /* E4M3's NaN */
}

/* A lane's slice of one row, as it is stored. */
struct coded_row {
    uint32_t codes[2][BRICK_K / 8]; /* by plane */
    uint32_t words[2], zeros[2];    /* by half of the brick: its scale_word, and its low plane's zero_pair */
};

ARCH_DEVICE void load_row(int scaling, bool is_float, arch_shared brick, int which, struct coded_row *to)
{
    int row = operand_row(&cfg.operands[OPERAND_A], this_lane(), 2 * which);
    arch_shared from = brick + brick_slice_at(ARCH_UNIT, row, arch_mma_slice(ARCH_UNIT, this_lane()));
    ARCH_UNROLL
    for (int byte = 0; byte < lane_pairs(); byte += VEC_BYTES) {
        arch_shared_load(least(lane_pairs(), VEC_BYTES), to->codes[0] + byte / 4, from + byte);
        if (!is_float && brick_planes(scaling) == 2)
            arch_shared_load(least(lane_pairs(), VEC_BYTES), to->codes[1] + byte / 4,
                             from + PLANE_BYTES + byte);
    }
    to->words[0] = to->words[1] = scale_word(scaling, brick, row, 0);
    to->zeros[0] = to->zeros[1] = is_float ? 0 : zero_pair(to->words[0]);
    if (!is_float && brick_scale_sets(scaling) == 2) {
        to->words[1] = scale_word(scaling, brick, row, 1);
        to->zeros[1] = zero_pair(to->words[1]);
    }
}

/* Fills `count` of a row's pairs, from number `first` on. */
ARCH_DEVICE void decode_row(int scaling, bool is_float, const struct coded_row *row, int first, int count,
                            uint32_t *pairs)
{
    ARCH_UNROLL
    for (int i = first; i < first + count; i++) {
        uint32_t codes = row->codes[0][i / 4] >> i % 4 * 4;
        pairs[i] = is_float ? decode_floats(codes, 2, 1) : decode_integers(codes, row->zeros[pair_k(i) / 32]);
    }
    if (is_float && scaling == SCALING_NVFP4) {
        uint32_t bytes =
            row->words[0] >> arch_mma_slice(ARCH_UNIT, this_lane()) * brick_run(ARCH_UNIT) / 16 * 8;
        const uint32_t scales[2] = {decode_floats(bytes, 4, 3), decode_floats(bytes >> 8, 4, 3)};
        ARCH_UNROLL
        for (int i = first; i < first + count; i++) {
            uint32_t two = scales[pair_k(i) / 16 % 2];
            pairs[i] = arch_fma_pairs(input_type(), pairs[i], repeat_half(two, pair_k(i) / 32), MINUS_ZEROS);
        }
    } else if (!is_float && brick_planes(scaling) == 2) {
        const uint32_t zeros[2] = {zero_pair(row->words[0] >> 4), zero_pair(row->words[1] >> 4)};
        ARCH_UNROLL
        for (int i = first; i < first + count; i++)
            pairs[i] = arch_fma_pairs(
                input_type(), decode_integers(row->codes[1][i / 4] >> i % 4 * 4, zeros[pair_k(i) / 32]),
                pair_of(4), pairs[i]);
    }
}

/* Where a pair stands among a stage's fragments, which go by step and then by strip. */
ARCH_DEVICE int pair_place(int strip, int row, int pair)
{
    int word = pair * lane_rows() + row, words = brick_step_words();
    return (word / words * warp_strips() + strip) * words + word % words;
}

#endif
