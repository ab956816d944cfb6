/* Which elements of an operand's fragment a lane holds, and loading them from a stage in shared memory. */
#ifndef GEMMLET_GEMM_KERNEL_LOAD_FRAGMENTS_H
#define GEMMLET_GEMM_KERNEL_LOAD_FRAGMENTS_H

#include "gemm/kernel/accumulator.h"

/* ldmatrix neither takes f64 nor transposes 32-bit elements. Those are loaded one by one, as the lane maps
 * have them. */
ARCH_DEVICE bool loads_singly(const struct operand *operand)
{
    return cfg.uses_mma && ARCH_HAS(ARCH_LDMATRIX) && element_bytes(operand) >= (operand->k_major ? 8 : 4);
}

ARCH_DEVICE bool uses_ldmatrix(const struct operand *operand)
{
    return cfg.uses_mma && ARCH_HAS(ARCH_LDMATRIX) && !loads_singly(operand);
}

ARCH_DEVICE int operand_row(const struct operand *operand, int lane, int element)
{
    if (!cfg.uses_mma)
        return operand->side == ARCH_A ? acc_row(lane, 0) : acc_col(lane, 0);
    return arch_mma_row(ARCH_UNIT, input_type(), (enum arch_operand)operand->side, lane, element);
}

ARCH_DEVICE int operand_k(const struct operand *operand, int lane, int element)
{
    return arch_mma_k(ARCH_UNIT, input_type(), (enum arch_operand)operand->side, lane, element);
}

/* A lane's slice of a step's k: its length, and where it starts. */
ARCH_DEVICE int slice_k(void)
{
    return cfg.uses_mma ? cfg.step_k / arch_mma_slices(ARCH_UNIT) : cfg.step_k;
}

ARCH_DEVICE int slice_start(void)
{
    return cfg.uses_mma ? arch_mma_slice(ARCH_UNIT, this_lane()) * slice_k() : 0;
}

/* The swizzled offset from which this lane reads, for a warp whose part of the tile starts at `row`. */
ARCH_DEVICE uint32_t lane_offset(const struct operand *operand, int row)
{
    int lane = this_lane();
    if (uses_ldmatrix(operand)) {
        /* Eight lanes address the lines of the 8 x 8 matrix that fills one word. */
        int element = lane / 8 * 4 / element_bytes(operand), line = lane % 8;
        return element_offset(operand, row + operand_row(operand, 0, element) + (operand->k_major ? line : 0),
                              operand_k(operand, 0, element) + (operand->k_major ? 0 : line));
    }
    return element_offset(operand, row + operand_row(operand, lane, 0),
                          loads_singly(operand) ? operand_k(operand, lane, 0) : slice_start());
}

ARCH_DEVICE arch_shared lane_address(const struct operand *operand, arch_shared stage, uint32_t lane, int row,
                                     int k)
{
    return stage + operand->offset + further_offset(operand, lane, element_offset(operand, row, k));
}

/* Without ldmatrix, a lane fills its slice of k with neighbouring elements of its row. */
ARCH_DEVICE void load_slice(const struct operand *operand, uint32_t *words, arch_shared stage, uint32_t lane,
                            int row, int k)
{
    int bytes = element_bytes(operand);
    int run =
        operand->k_major || operand->transposed ? VEC_BYTES : bytes << operand->paired; /* of k, in bytes */
    ARCH_UNROLL
    for (int w = 0; w < cfg.step_words; w += (run + 3) / 4) {
        if (run >= 4) {
            arch_shared_load(run, words + w, lane_address(operand, stage, lane, row, k + w * 4 / bytes));
        } else {
            uint32_t low, high;
            arch_shared_load(2, &low, lane_address(operand, stage, lane, row, k + 2 * w));
            arch_shared_load(2, &high, lane_address(operand, stage, lane, row, k + 2 * w + 1));
            words[w] = low | high << 16;
        }
    }
}

ARCH_DEVICE void load_singly(const struct operand *operand, uint32_t *words, arch_shared stage, uint32_t lane,
                             int row, int k)
{
    int bytes = element_bytes(operand);
    ARCH_UNROLL
    for (int e = 0; e < cfg.step_words * 4 / bytes; e++)
        arch_shared_load(bytes, words + e * bytes / 4,
                         lane_address(operand, stage, lane, row + operand_row(operand, 0, e),
                                      k + operand_k(operand, 0, e)));
}

/* For FMA a lane takes FMA_SIDE rows by cfg.step_k, line after line. */
ARCH_DEVICE void load_square(const struct operand *operand, uint32_t *words, arch_shared stage, uint32_t lane,
                             int row, int k)
{
    int bytes = element_bytes(operand), length = operand->k_major ? cfg.step_k : FMA_SIDE;
    int run = least(length, VEC_BYTES / bytes);
    ARCH_UNROLL
    for (int e = 0; e < FMA_SIDE * cfg.step_k; e += run) {
        int line = e / length, position = e % length;
        arch_shared_load(run * bytes, words + e * bytes / 4,
                         operand->k_major ? lane_address(operand, stage, lane, row + line, k + position)
                                          : lane_address(operand, stage, lane, row + position, k + line));
    }
}

ARCH_DEVICE void load_fragments(const struct operand *operand, uint32_t *frags, arch_shared stage,
                                uint32_t lane, int step)
{
    ARCH_UNROLL
    for (int i = 0; i < operand->frags; i++) {
        uint32_t *words = frags + i * cfg.step_words;
        int row = i * operand->frag_rows, k = step * cfg.step_k;
        if (uses_ldmatrix(operand))
            arch_ldmatrix(4, !operand->k_major, words, lane_address(operand, stage, lane, row, k));
        else if (loads_singly(operand))
            load_singly(operand, words, stage, lane, row, k);
        else if (cfg.uses_mma)
            load_slice(operand, words, stage, lane, row, k);
        else
            load_square(operand, words, stage, lane, row, k);
        ARCH_UNROLL
        for (int w = 0; w < cfg.step_words && cfg.type == ARCH_TF32 && ARCH_HAS(ARCH_ASYNC_COPY); w++)
            words[w] = arch_round_tf32(words[w]); /* what passed through registers was rounded there */
    }
}

/* Every operand's fragments for one step: A's, then the others'. `lanes` has a lane_offset for each side. */
ARCH_DEVICE void load_step(uint32_t *frags, arch_shared stage, const uint32_t lanes[2], int step)
{
    load_fragments(&cfg.operands[OPERAND_A], frags, stage, lanes[0], step);
    frags += cfg.frags_m * cfg.step_words;
    load_fragments(&cfg.operands[OPERAND_B], frags, stage, lanes[1], step);
    if (cfg.operand_count > 2)
        load_fragments(&cfg.operands[OPERAND_FURTHER], frags + cfg.frags_n * cfg.step_words, stage, lanes[1],
                       step);
}

#endif
