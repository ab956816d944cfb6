/* A warp's sums: cfg.a.frags * cfg.halves rows of cfg.b.frags fragments, kept as words in its lanes'
 * registers. */
#ifndef GEMMLET_GEMM_KERNEL_SUMS_H
#define GEMMLET_GEMM_KERNEL_SUMS_H

#include "gemm/kernel/common.h"

/* Where a warp's sums belong in C. */
struct place {
    int entry, row, col;
    int frags; /* columns of fragments in use */
};

ARCH_DEVICE bool reaches_c(const struct gemm_params *p, struct place place)
{
    return place.row < p->m && place.col < p->n && place.frags > 0;
}

ARCH_DEVICE int fragment_at(int i, int j)
{
    return (i * cfg.b.frags + j) * cfg.frag_words;
}

/* Without a matrix unit, where a lane's square stands among the others. NVIDIA's shared memory serves a
 * 16-byte read twice as fast if each lane reads the same as its neighbour, or as the next but one. */
ARCH_DEVICE int square_row(int lane)
{
    return ARCH_HAS(ARCH_LDMATRIX) ? lane / 16 * 2 + lane / 2 % 2 : lane / FMA_LANES_N;
}

ARCH_DEVICE int square_col(int lane)
{
    return ARCH_HAS(ARCH_LDMATRIX) ? lane / 4 % 4 * 2 + lane % 2 : lane % FMA_LANES_N;
}

/* Where a lane's sum stands in its fragment. The lane's and the sum's terms share no bit. */
ARCH_DEVICE int sum_row(int lane, int sum)
{
    return cfg.matrix_unit ? arch_sum_row(ARCH_UNIT, input_type(), lane, sum)
                           : square_row(lane) * FMA_SIDE + sum / FMA_SIDE;
}

ARCH_DEVICE int sum_col(int lane, int sum)
{
    return cfg.matrix_unit ? arch_sum_col(ARCH_UNIT, input_type(), lane, sum)
                           : square_col(lane) * FMA_SIDE + sum % FMA_SIDE;
}

/* How many of a lane's sums stand side by side in a row and fit one access. */
ARCH_DEVICE int sum_run(void)
{
    return cfg.matrix_unit ? arch_sum_run(ARCH_UNIT) : cfg.sum_bytes == 8 ? 2 : 4;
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

ARCH_DEVICE void add_words(uint32_t *sums, const uint32_t *more, int count)
{
    ARCH_UNROLL
    for (int w = 0; w < count; w += cfg.sum_bytes / 4) {
        if (cfg.sum_bytes == 8)
            set_double(sums + w, arch_add64(get_double(sums + w), get_double(more + w)));
        else if (cfg.type == ARCH_I8)
            sums[w] += more[w];
        else
            sums[w] = arch_float_bits(arch_add(arch_as_float(sums[w]), arch_as_float(more[w])));
    }
}

ARCH_DEVICE void add_piece(uint32_t *sums, const uint32_t *more)
{
    add_words(sums, more, PIECE / 4);
}

#endif
