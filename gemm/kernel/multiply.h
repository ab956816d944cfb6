/* A warp's work on one step of a tile in shared memory, for the multistage family: loading operand
 * fragments, and multiplying them on the matrix unit or by FMA. */
#ifndef GEMMLET_GEMM_KERNEL_MULTIPLY_H
#define GEMMLET_GEMM_KERNEL_MULTIPLY_H

#include "gemm/kernel/subnormals.h"
#include "gemm/kernel/tile.h"

/* f64 operands are loaded element by element, as the lane maps have them. */
ARCH_DEVICE bool loads_doubles(void)
{
    return cfg.matrix_unit && cfg.element_bytes == 8 && ARCH_HAS(ARCH_LDMATRIX);
}

ARCH_DEVICE bool uses_ldmatrix(void)
{
    return cfg.matrix_unit && ARCH_HAS(ARCH_LDMATRIX) && !loads_doubles();
}

ARCH_DEVICE int operand_row(enum arch_operand side, int lane, int element)
{
    return arch_mma_row(ARCH_UNIT, input_type(), side, lane, element);
}

ARCH_DEVICE int operand_k(enum arch_operand side, int lane, int element)
{
    return arch_mma_k(ARCH_UNIT, input_type(), side, lane, element);
}

/* The swizzled offset from which this lane reads, for a warp whose part of the tile starts at `row`. */
ARCH_DEVICE uint32_t lane_offset(const struct operand *operand, enum arch_operand side, int row)
{
    int lane = this_lane();
    if (uses_ldmatrix()) {
        /* Eight lanes address the lines of the 8 x 8 matrix that fills one word. */
        int element = lane / 8 * 4 / cfg.element_bytes, line = lane % 8;
        return element_offset(operand, row + operand_row(side, 0, element) + (operand->k_major ? line : 0),
                              operand_k(side, 0, element) + (operand->k_major ? 0 : line));
    }
    if (loads_doubles())
        return element_offset(operand, row + operand_row(side, lane, 0), operand_k(side, lane, 0));
    if (cfg.matrix_unit)
        return element_offset(operand, row + operand_row(side, lane, 0),
                              arch_mma_slice(ARCH_UNIT, lane) * cfg.step_k / arch_mma_slices(ARCH_UNIT));
    return element_offset(operand, row + (side == ARCH_A ? sum_row(lane, 0) : sum_col(lane, 0)), 0);
}

ARCH_DEVICE arch_shared lane_address(const struct operand *operand, arch_shared stage, uint32_t lane, int row,
                                     int k)
{
    return stage + operand->offset + join_offsets(lane, element_offset(operand, row, k));
}

/* Without ldmatrix, a lane fills its slice of k with neighbouring elements of its row. */
ARCH_DEVICE void load_slice(const struct operand *operand, uint32_t *words, arch_shared stage, uint32_t lane,
                            int row, int k)
{
    ARCH_UNROLL
    for (int w = 0; w < cfg.step_words; w += operand->k_major ? 4 : cfg.element_bytes == 8 ? 2 : 1) {
        if (operand->k_major) {
            arch_shared_load(PIECE, words + w,
                             lane_address(operand, stage, lane, row, k + w * 4 / cfg.element_bytes));
        } else if (cfg.element_bytes == 8) {
            arch_shared_load(8, words + w, lane_address(operand, stage, lane, row, k + w / 2));
        } else {
            uint32_t low, high;
            arch_shared_load(2, &low, lane_address(operand, stage, lane, row, k + 2 * w));
            arch_shared_load(2, &high, lane_address(operand, stage, lane, row, k + 2 * w + 1));
            words[w] = low | high << 16;
        }
    }
}

ARCH_DEVICE void load_doubles(const struct operand *operand, enum arch_operand side, uint32_t *words,
                              arch_shared stage, uint32_t lane, int row, int k)
{
    int count = arch_mma_words(ARCH_UNIT, ARCH_F64) / 2, depth = arch_mma_depth(ARCH_UNIT, ARCH_F64);
    ARCH_UNROLL
    for (int e = 0; e < cfg.step_words / 2; e++)
        arch_shared_load(8, words + 2 * e,
                         lane_address(operand, stage, lane, row + operand_row(side, 0, e % count),
                                      k + e / count * depth + operand_k(side, 0, e % count)));
}

/* For FMA a lane takes FMA_SIDE rows by cfg.step_k, line after line. */
ARCH_DEVICE void load_square(const struct operand *operand, uint32_t *words, arch_shared stage, uint32_t lane,
                             int row, int k)
{
    int length = operand->k_major ? cfg.step_k : FMA_SIDE, run = least(length, PIECE / cfg.element_bytes);
    ARCH_UNROLL
    for (int e = 0; e < FMA_SIDE * cfg.step_k; e += run) {
        int line = e / length, position = e % length;
        arch_shared_load(run * cfg.element_bytes, words + e * cfg.element_bytes / 4,
                         operand->k_major ? lane_address(operand, stage, lane, row + line, k + position)
                                          : lane_address(operand, stage, lane, row + position, k + line));
    }
}

ARCH_DEVICE void load_fragments(const struct operand *operand, enum arch_operand side, uint32_t *frags,
                                arch_shared stage, uint32_t lane, int step)
{
    ARCH_UNROLL
    for (int i = 0; i < operand->frags; i++) {
        uint32_t *words = frags + i * cfg.step_words;
        int row = i * operand->frag_rows, k = step * cfg.step_k;
        if (uses_ldmatrix())
            arch_ldmatrix(4, !operand->k_major, words, lane_address(operand, stage, lane, row, k));
        else if (loads_doubles())
            load_doubles(operand, side, words, stage, lane, row, k);
        else if (cfg.matrix_unit)
            load_slice(operand, words, stage, lane, row, k);
        else
            load_square(operand, words, stage, lane, row, k);
        ARCH_UNROLL
        for (int w = 0; w < cfg.step_words && cfg.type == ARCH_TF32; w++)
            words[w] = arch_round_tf32(words[w]);
    }
}

ARCH_DEVICE int square_element(const struct operand *operand, int row, int k)
{
    return operand->k_major || cfg.family == FAMILY_STREAMING ? row * cfg.step_k + k : k * FMA_SIDE + row;
}

ARCH_DEVICE float float_element(const uint32_t *words, int e)
{
    return cfg.element_bytes == 4 ? arch_as_float(words[e])
                                  : arch_widen(input_type(), words[e / 2] >> e % 2 * 16);
}

/* Adds the outer product of two squares' elements at one k. */
ARCH_DEVICE void multiply_squares(uint32_t *sums, const uint32_t *a, const uint32_t *b, int k)
{
    ARCH_UNROLL
    for (int sum = 0; sum < FMA_SIDE * FMA_SIDE; sum++) {
        int i = square_element(&cfg.a, sum / FMA_SIDE, k), j = square_element(&cfg.b, sum % FMA_SIDE, k);
        if (cfg.sum_bytes == 8)
            set_double(sums + 2 * sum,
                       arch_fma64(get_double(a + 2 * i), get_double(b + 2 * j), get_double(sums + 2 * sum)));
        else
            sums[sum] =
                arch_float_bits(arch_fma(float_element(a, i), float_element(b, j), arch_as_float(sums[sum])));
    }
}

ARCH_DEVICE void multiply_pairs(enum arch_type type, uint32_t *sums, const uint32_t *a, int a_frags,
                                const uint32_t *b, int b_frags, bool has_subnormals)
{
    int words = cfg.matrix_unit ? arch_mma_words(ARCH_UNIT, type) : 0;
    int passes = cfg.matrix_unit ? cfg.step_words / words : cfg.step_k;
    ARCH_UNROLL
    for (int pass = 0; pass < passes; pass++) {
        ARCH_UNROLL
        for (int index = 0; index < a_frags * b_frags; index++) {
            /* Back and forth, so that each product shares an operand with the one before. */
            int i = index / b_frags, j = i % 2 ? b_frags - 1 - index % b_frags : index % b_frags;
            const uint32_t *x = a + i * cfg.step_words, *y = b + j * cfg.step_words;
            uint32_t *z = sums + (i * b_frags + j) * cfg.frag_words;
            if (has_subnormals)
                mma_with_subnormals(type, z, x + pass * words, y + pass * words);
            else if (cfg.matrix_unit)
                arch_mma(type, z, x + pass * words, y + pass * words);
            else
                multiply_squares(z, x, y, pass);
        }
    }
}

ARCH_DEVICE void multiply_fragments(enum arch_type type, uint32_t *sums, const uint32_t *a, int a_frags,
                                    const uint32_t *b, int b_frags)
{
    if (would_flush(type, a, a_frags, b, b_frags))
        multiply_pairs(type, sums, a, a_frags, b, b_frags, true);
    else
        multiply_pairs(type, sums, a, a_frags, b, b_frags, false);
}

/* Multiplies a step's fragments of A by those of B, which the gate's follow. */
ARCH_DEVICE void multiply_step(const struct gemm_params *p, uint32_t *sums, const uint32_t *a,
                               const uint32_t *b)
{
    int b_frags = cfg.b.frags * cfg.halves;
    if (cfg.type != ARCH_E4M3 || fp8_formats(p) == ARCH_E4M3)
        multiply_fragments(input_type(), sums, a, cfg.a.frags, b, b_frags);
    else if (fp8_formats(p) == ARCH_E5M2)
        multiply_fragments(ARCH_E5M2, sums, a, cfg.a.frags, b, b_frags);
    else if (fp8_formats(p) == ARCH_E4M3_E5M2)
        multiply_fragments(ARCH_E4M3_E5M2, sums, a, cfg.a.frags, b, b_frags);
    else
        multiply_fragments(ARCH_E5M2_E4M3, sums, a, cfg.a.frags, b, b_frags);
    if (!cfg.matrix_unit)
        arch_compute_now(sums, cfg.sum_words);
}

#endif
