/* The MMA step for quantised weights against many tokens, by wgmma. Each weight is scaled, and rounded once
 * to the activations' type, so the sums need no promoting and a tile can be twice as wide. Half a brick is
 * decoded while the half before is being multiplied. */

#include "gemm/kernel/mma/decode.h"

/* A scale has at most 11 bits. Its product with a value is exact in f32; and so is that of its last three
 * with 4 bits in bf16. The float formats' scales are exact in the type, since f16 never comes with MXFP4. */
ARCH_DEVICE uint32_t scale_pair(int scaling, uint32_t pair, uint32_t scale_bits)
{
    enum arch_type type = input_type();
    float scale = arch_as_float(scale_bits);
    if (scaling >= SCALING_MXFP4)
        return arch_fma_pairs(type, pair, arch_narrow(type, scale, scale), MINUS_ZEROS);
    if (type == ARCH_F16 || brick_planes(scaling) == 2)
        return arch_narrow(type, arch_multiply(arch_widen(type, pair), scale),
                           arch_multiply(arch_widen(type, pair >> 16), scale));
    float rest = arch_add(scale, -arch_as_float(scale_bits & 0xffff0000));
    return arch_fma_pairs(type, pair, repeat_half(scale_bits, true),
                          arch_fma_pairs(type, pair, arch_narrow(type, rest, rest), MINUS_ZEROS));
}

ARCH_DEVICE void multiply_rounded(const struct mma *mma, int stage)
{
    enum { ROWS = 2, PAIRS = 4 }; /* of a lane, in half a brick */
    bool is_float = mma->scaling >= SCALING_MXFP4;
    struct coded_row coded[cfg.frags_m * cfg.products * ROWS];
    uint32_t frags[cfg.frags_m * cfg.products * BRICK_K / 2 + 1];
    ARCH_UNROLL
    for (int i = 0; i < warp_strips() * ROWS; i++)
        load_row(mma->scaling, is_float, strip_brick(mma, stage, i / ROWS), i % ROWS, &coded[i]);
    ARCH_UNROLL
    for (int half = 0; half < 2; half++) {
        ARCH_UNROLL
        for (int i = 0; i < warp_strips() * ROWS; i++) {
            uint32_t pairs[2 * PAIRS],
                scale = block_scale(mma->scaling, is_float, coded[i].words[half], half);
            decode_row(mma->scaling, is_float, &coded[i], half * PAIRS, PAIRS, pairs);
            ARCH_UNROLL
            for (int pair = half * PAIRS; pair < (half + 1) * PAIRS; pair++)
                frags[pair_place(i / ROWS, i % ROWS, pair)] = scale_pair(mma->scaling, pairs[pair], scale);
        }
        issue_held(mma, stage, mma->acc, frags + half * 8 * warp_strips(), 2 * half, 2, true);
        /* ptxas keeps registers, in every format's loop at once, for fragments that stay in flight. */
        arch_wgmma_wait(half == 0 || warp_strips() == 1);
    }
}
