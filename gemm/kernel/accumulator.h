/* A warp's accumulators: cfg.frags_m * cfg.products rows of cfg.frags_n fragments, kept as words in its
 * lanes' registers. */
#ifndef GEMMLET_GEMM_KERNEL_ACCUMULATOR_H
#define GEMMLET_GEMM_KERNEL_ACCUMULATOR_H

#include "gemm/kernel/common.h"

/* Where a warp's accumulators belong in C. */
struct warp_tile {
    int batch, row, col;
    int frags;        /* columns of fragments in use */
    int m_end, n_end; /* of the rows and columns that may be written */
};

ARCH_DEVICE bool reaches_c(struct warp_tile tile)
{
    return tile.row < tile.m_end && tile.col < tile.n_end && tile.frags > 0;
}

ARCH_DEVICE int fragment_at(int i, int j)
{
    return (i * cfg.frags_n + j) * cfg.frag_words;
}

/* Without tensor cores, where a lane's square stands among the others. NVIDIA's shared memory serves a
 * 16-byte read twice as fast if each lane reads the same as its neighbour, or as the next but one. */
ARCH_DEVICE int square_row(int lane)
{
    return ARCH_HAS(ARCH_LDMATRIX) ? lane / 16 * 2 + lane / 2 % 2 : lane / FMA_LANES_N;
}

ARCH_DEVICE int square_col(int lane)
{
    return ARCH_HAS(ARCH_LDMATRIX) ? lane / 4 % 4 * 2 + lane % 2 : lane % FMA_LANES_N;
}

/* Where a lane's accumulator stands in its fragment. The lane's and the accumulator's terms share no bit. */
ARCH_DEVICE int acc_row(int lane, int element)
{
    return cfg.uses_mma ? arch_sum_row(ARCH_UNIT, input_type(), lane, element)
                        : square_row(lane) * FMA_SIDE + element / FMA_SIDE;
}

ARCH_DEVICE int acc_col(int lane, int element)
{
    return cfg.uses_mma ? arch_sum_col(ARCH_UNIT, input_type(), lane, element)
                        : square_col(lane) * FMA_SIDE + element % FMA_SIDE;
}

/* How many of a lane's accumulators stand side by side in a row and fit one access. */
ARCH_DEVICE int acc_run(void)
{
    return cfg.uses_mma ? arch_sum_run(ARCH_UNIT) : cfg.acc_bytes == 8 ? 2 : 4;
}

ARCH_DEVICE double get_double(const uint32_t *words)
{
    return arch_as_double(words[0] | (uint64_t)words[1] << 32);
}

ARCH_DEVICE void set_double(uint32_t *words, double value)
{
    words[0] = (uint32_t)arch_double_bits(value);
    words[1] = (uint32_t)(arch_double_bits(value) >> 32);
}

ARCH_DEVICE void clear_words(uint32_t *words, int count)
{
    ARCH_UNROLL
    for (int w = 0; w < count; w++)
        words[w] = 0;
}

ARCH_DEVICE void add_words(uint32_t *acc, const uint32_t *more, int count)
{
    ARCH_UNROLL
    for (int w = 0; w < count; w += cfg.acc_bytes / 4) {
        if (cfg.acc_bytes == 8)
            set_double(acc + w, arch_add64(get_double(acc + w), get_double(more + w)));
        else if (cfg.type == ARCH_I8)
            acc[w] += more[w];
        else
            acc[w] = arch_float_bits(arch_add(arch_as_float(acc[w]), arch_as_float(more[w])));
    }
}

#endif
