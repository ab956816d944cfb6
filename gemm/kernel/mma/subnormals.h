/* 16-bit products on an MFMA unit that takes subnormal inputs as 0, which gfx90a's does. A step whose
 * fragments hold one is multiplied by the unit's f32 instruction too. */

#include "gemm/kernel/accumulator.h"

enum { FLUSHING_WORDS = 2, FLUSHING_ACCS = 4 }; /* in a lane, of one instruction */

/* Whole warp. Whether the unit would lose an element of these fragments. */
ARCH_DEVICE bool would_flush(enum arch_type type, const uint32_t *a, int a_frags, const uint32_t *b,
                             int b_frags)
{
    return ARCH_HAS(ARCH_FLUSHING_MMA) && cfg.uses_mma && arch_type_bytes(input_type()) == 2 &&
           (arch_subnormal_lanes(type, a, a_frags * cfg.step_words) |
            arch_subnormal_lanes(type, b, b_frags * cfg.step_words)) != 0;
}

/* Whole warp. Bit r is set if row r of an operand holds a subnormal. Lanes 16 apart share a row. */
ARCH_DEVICE uint32_t subnormal_rows(enum arch_type type, const uint32_t *operand)
{
    uint64_t lanes = arch_subnormal_lanes(type, operand, FLUSHING_WORDS);
    uint32_t half = (uint32_t)(lanes | lanes >> 32);
    return half | half >> ARCH_MMA_SIDE;
}

/* Whole warp. arch_mma, with nothing flushed. The two instructions round differently, so an accumulator takes
 * the f32 one's only if its own row or column holds a subnormal. Its bits then depend on no others. */
ARCH_DEVICE void mma_with_subnormals(enum arch_type type, uint32_t *acc, const uint32_t *a, const uint32_t *b)
{
    uint32_t careful[FLUSHING_ACCS];
    ARCH_UNROLL
    for (int s = 0; s < FLUSHING_ACCS; s++)
        careful[s] = acc[s];
    ARCH_UNROLL
    for (int e = 0; e < 2 * FLUSHING_WORDS; e++) {
        const uint32_t x = arch_float_bits(arch_widen(type, a[e / 2] >> e % 2 * 16)),
                       y = arch_float_bits(arch_widen(type, b[e / 2] >> e % 2 * 16));
        arch_mma(ARCH_F32, careful, &x, &y);
    }
    arch_mma(type, acc, a, b);
    uint32_t rows = subnormal_rows(type, a) >> acc_row(this_lane(), 0),
             col = subnormal_rows(type, b) >> acc_col(this_lane(), 0);
    ARCH_UNROLL
    for (int s = 0; s < FLUSHING_ACCS; s++)
        acc[s] = (rows >> acc_row(0, s) | col) & 1 ? careful[s] : acc[s];
}
