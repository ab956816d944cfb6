/* A warp's products of operand fragments in registers: by mma.sync, MFMA or WMMA, or else by dot products or
 * FMA. */
#ifndef GEMMLET_GEMM_KERNEL_MMA_WARP_H
#define GEMMLET_GEMM_KERNEL_MMA_WARP_H

#include "gemm/kernel/mma/subnormals.h"

/* The k of one instruction, without tensor cores. */
ARCH_DEVICE int product_depth(void)
{
    return cfg.uses_dot ? 4 / arch_type_bytes(input_type()) : 1;
}

/* What one instruction takes of a row. An operand that has not been through shared memory has been rearranged
 * as if K-major. */
ARCH_DEVICE number square_element(const struct operand *operand, const uint32_t *words, int row, int k)
{
    bool k_major = operand->k_major || !operand->line_bytes;
    words += row / FMA_SIDE * cfg.step_words;
    row %= FMA_SIDE;
    int e = k_major ? row * cfg.step_k + k : k * FMA_SIDE + row;
    if (cfg.uses_dot && k_major)
        return words[e / product_depth()];
    if (cfg.uses_dot) /* of f16 */
        return (words[e / 2] >> e % 2 * 16 & 0xffff) | words[(e + FMA_SIDE) / 2] >> e % 2 * 16 << 16;
    if (element_bytes(operand) == 2)
        return arch_float_bits(arch_widen(input_type(), words[e / 2] >> e % 2 * 16));
    return get_number(words, e);
}

/* The products go back and forth, so that each shares an operand with the one before. */
ARCH_DEVICE int to_and_fro(int row, int place, int length)
{
    return row % 2 ? length - 1 - place : place;
}

/* Adds the outer product of the squares' elements from `k` on. */
ARCH_DEVICE void multiply_squares(uint32_t *__restrict acc, const uint32_t *a, int a_frags, const uint32_t *b,
                                  int b_frags, int k)
{
    int cols = b_frags * FMA_SIDE;
    ARCH_UNROLL
    for (int row = 0; row < a_frags * FMA_SIDE; row++) {
        number x = square_element(&cfg.operands[OPERAND_A], a, row, k);
        ARCH_UNROLL
        for (int place = 0; place < cols; place++) {
            int col = to_and_fro(row, place, cols);
            int at = ((row / FMA_SIDE * b_frags + col / FMA_SIDE) * FMA_SIDE + row % FMA_SIDE) * FMA_SIDE +
                     col % FMA_SIDE;
            number y = square_element(&cfg.operands[OPERAND_B], b, col, k);
            if (ARCH_HAS(ARCH_DOT) && cfg.uses_dot)
                acc[at] = arch_dot(input_type(), (uint32_t)x, (uint32_t)y, acc[at]);
            else
                set_number(acc, at, times_plus(false, x, y, get_number(acc, at)));
        }
    }
}

ARCH_DEVICE void multiply_pairs(enum arch_type type, uint32_t *acc, const uint32_t *a, int a_frags,
                                const uint32_t *b, int b_frags, bool has_subnormals)
{
    int words = cfg.uses_mma ? arch_mma_words(ARCH_UNIT, type) : 0;
    int passes = cfg.uses_mma ? cfg.step_words / words : cfg.step_k / product_depth();
    ARCH_UNROLL
    for (int pass = 0; pass < passes; pass++) {
        if (!cfg.uses_mma)
            multiply_squares(acc, a, a_frags, b, b_frags, pass * product_depth());
        ARCH_UNROLL
        for (int index = 0; index < a_frags * b_frags && cfg.uses_mma; index++) {
            int i = index / b_frags, j = to_and_fro(i, index % b_frags, b_frags);
            const uint32_t *x = a + i * cfg.step_words, *y = b + j * cfg.step_words;
            uint32_t *z = acc + (i * b_frags + j) * cfg.frag_words;
            if (has_subnormals)
                mma_with_subnormals(type, z, x + pass * words, y + pass * words);
            else
                arch_mma(type, z, x + pass * words, y + pass * words);
        }
    }
}

ARCH_DEVICE void multiply_fragments(enum arch_type type, uint32_t *acc, const uint32_t *a, int a_frags,
                                    const uint32_t *b, int b_frags)
{
    if (would_flush(type, a, a_frags, b, b_frags))
        multiply_pairs(type, acc, a, a_frags, b, b_frags, true);
    else
        multiply_pairs(type, acc, a, a_frags, b, b_frags, false);
}

/* The plain MMA step, on the fragments that load_step gives. */
ARCH_DEVICE void multiply_step(const struct gemm_params *p, uint32_t *acc, const uint32_t *a)
{
    const uint32_t *b = a + cfg.frags_m * cfg.step_words;
    int b_frags = cfg.frags_n * cfg.products;
    if (cfg.type != ARCH_E4M3 || fp8_formats(p) == ARCH_E4M3)
        multiply_fragments(input_type(), acc, a, cfg.frags_m, b, b_frags);
    else if (fp8_formats(p) == ARCH_E5M2)
        multiply_fragments(ARCH_E5M2, acc, a, cfg.frags_m, b, b_frags);
    else if (fp8_formats(p) == ARCH_E4M3_E5M2)
        multiply_fragments(ARCH_E4M3_E5M2, acc, a, cfg.frags_m, b, b_frags);
    else
        multiply_fragments(ARCH_E5M2_E4M3, acc, a, cfg.frags_m, b, b_frags);
    if (!cfg.uses_mma)
        arch_compute_now(acc, cfg.acc_words);
}

#endif
