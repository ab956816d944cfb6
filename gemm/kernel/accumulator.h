/* A warp's accumulators, and arithmetic on them. They are cfg.frags_m * cfg.products rows of cfg.frags_n
 * fragments, kept as words in its lanes' registers. */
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

/* A lane's accumulators in one fragment. */
ARCH_DEVICE int frag_accs(void)
{
    return cfg.frag_words * 4 / cfg.acc_bytes;
}

/* Where a lane's accumulator stands in its fragment. The lane's and the accumulator's terms share no bit.
 * Without tensor cores each lane has a square. NVIDIA's shared memory serves a 16-byte read twice as fast if
 * each lane reads the same as its neighbour, or as the next but one, which sets the squares' order there. */
ARCH_DEVICE int acc_row(int lane, int element)
{
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): only some kernels read it
    int square = ARCH_HAS(ARCH_LDMATRIX) ? lane / 16 * 2 + lane / 2 % 2 : lane / FMA_LANES_N;
    return cfg.uses_mma ? arch_sum_row(ARCH_UNIT, input_type(), lane, element)
                        : square * FMA_SIDE + element / FMA_SIDE;
}

ARCH_DEVICE int acc_col(int lane, int element)
{
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): only some kernels read it
    int square = ARCH_HAS(ARCH_LDMATRIX) ? lane / 4 % 4 * 2 + lane % 2 : lane % FMA_LANES_N;
    return cfg.uses_mma ? arch_sum_col(ARCH_UNIT, input_type(), lane, element)
                        : square * FMA_SIDE + element % FMA_SIDE;
}

enum { LANE_SPAN = 16 }; /* at most, from a lane's first row or column in a fragment to past its last */

/* How many of a lane's accumulators stand side by side in a row and fit one access. */
ARCH_DEVICE int acc_run(void)
{
    return cfg.uses_mma ? arch_sum_run(ARCH_UNIT) : cfg.acc_bytes == 8 ? 2 : 4;
}

/* ---- Numbers: the bits of an f64 beside f64 accumulators, else of an f32, or of an i32 if `exact` ---- */

typedef uint64_t number;

ARCH_DEVICE number get_number(const uint32_t *words, int i)
{
    return cfg.acc_bytes == 8 ? words[2 * i] | (uint64_t)words[2 * i + 1] << 32 : words[i];
}

ARCH_DEVICE void set_number(uint32_t *words, int i, number value)
{
    words[i * cfg.acc_bytes / 4] = (uint32_t)value;
    if (cfg.acc_bytes == 8)
        words[2 * i + 1] = (uint32_t)(value >> 32);
}

ARCH_DEVICE number number_of(double value)
{
    return cfg.acc_bytes == 8 ? arch_double_bits(value) : arch_float_bits((float)value);
}

ARCH_DEVICE double get_real(const uint32_t *words, int i)
{
    return cfg.acc_bytes == 8 ? arch_as_double(get_number(words, i)) : arch_as_float(words[i]);
}

ARCH_DEVICE number times(number a, number b)
{
    if (cfg.acc_bytes == 8)
        return arch_double_bits(arch_multiply64(arch_as_double(a), arch_as_double(b)));
    return arch_float_bits(arch_multiply(arch_as_float(a), arch_as_float(b)));
}

ARCH_DEVICE number plus(bool exact, number a, number b)
{
    if (cfg.acc_bytes == 8)
        return arch_double_bits(arch_add64(arch_as_double(a), arch_as_double(b)));
    return exact ? (uint32_t)a + (uint32_t)b : arch_float_bits(arch_add(arch_as_float(a), arch_as_float(b)));
}

ARCH_DEVICE number times_plus(bool exact, number a, number b, number c)
{
    if (cfg.acc_bytes == 8)
        return arch_double_bits(arch_fma64(arch_as_double(a), arch_as_double(b), arch_as_double(c)));
    return exact ? (uint32_t)a * (uint32_t)b + (uint32_t)c
                 : arch_float_bits(arch_fma(arch_as_float(a), arch_as_float(b), arch_as_float(c)));
}

ARCH_DEVICE void add_words(uint32_t *acc, const uint32_t *more, int count)
{
    ARCH_UNROLL
    for (int i = 0; i < count * 4 / cfg.acc_bytes; i++)
        set_number(acc, i, plus(cfg.type == ARCH_I8, get_number(acc, i), get_number(more, i)));
}

#endif
