/* The arithmetic that the epilogues share: alpha, scales and biases.
 *
 * Each step is rounded on its own, and treats rows and columns alike, so an element's bits do not depend on
 * the kernel or on whether the operands were swapped. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_TERMS_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_TERMS_H

#include "gemm/kernel/epilogue/store_smem.h"

/* ---- Numbers: the bits of an f64 beside f64 accumulators, else of an f32, or of an i32 if `exact` ---- */

typedef uint64_t number;

ARCH_DEVICE bool is_exact(const struct gemm_params *p)
{
    return cfg.type == ARCH_I8 && p->c_mapping.type == ARCH_I32;
}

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

ARCH_DEVICE number number_of(float value)
{
    return cfg.acc_bytes == 8 ? arch_double_bits(value) : arch_float_bits(value);
}

ARCH_DEVICE bool is_zero(bool exact, number value)
{
    return exact || cfg.acc_bytes == 4 ? (uint32_t)value << !exact == 0 : value << 1 == 0;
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

/* ---- Vectors ---- */

enum { MOST_LANE_COLS = 8, MOST_FRAG_ROWS = 4 };

/* A lane's share of a pair's values for some fragments, as they were loaded. Unused ones take no registers.
 */
struct pair_values {
    uint32_t cols[MOST_LANE_COLS][2], rows[MOST_FRAG_ROWS][2];
};

/* Past the `last` element it loads that one. */
ARCH_DEVICE void load_value(const struct vector_param *vector, int batch, int index, int last,
                            uint32_t *words)
{
    const char *from = vector->data + (uint32_t)batch * vector->stride +
                       (uint64_t)(uint32_t)least(index, last) * (uint32_t)vector->step;
    if (is_narrow(vector->type))
        arch_load(ARCH_LOAD_DEFAULT, cfg.acc_bytes / 2, words, from);
    else
        arch_load(ARCH_LOAD_DEFAULT, cfg.acc_bytes, words, from);
}

/* Whole warp. Starts loading for `down` x `across` fragments whose corner is `at`, and waits for nothing. */
ARCH_DEVICE struct pair_values load_pair(const struct vector_pair *pair, struct warp_tile at, int down,
                                         int across)
{
    struct pair_values values = {{{0, 0}}, {{0, 0}}};
    int lane = fresh_lane();
    ARCH_UNROLL
    for (int i = 0; i * ARCH_LANES < across * cfg.frag_n; i++)
        if (pair->cols.type)
            load_value(&pair->cols, at.batch, at.col + lane + i * ARCH_LANES, at.n_end - 1, values.cols[i]);
    ARCH_UNROLL
    for (int i = 0; i < down; i++)
        if (pair->rows.type)
            load_value(&pair->rows, at.batch, at.row + i * cfg.frag_pitch + lane % cfg.frag_m, at.m_end - 1,
                       values.rows[i]);
    return values;
}

ARCH_DEVICE void stage_value(int type, const uint32_t *loaded, number absent, arch_shared to)
{
    uint32_t words[2];
    set_number(words, 0, type ? get_number(loaded, 0) : absent);
    if (type && is_narrow(type))
        widen_element(type, words, loaded[0]);
    arch_shared_store(cfg.acc_bytes, to, words);
}

/* Where this lane's first column's value, and its first row's, are staged. */
struct staged_pair {
    arch_shared cols, rows;
};

ARCH_DEVICE int col_slots(int across)
{
    return (across * cfg.frag_n + ARCH_LANES - 1) / ARCH_LANES;
}

ARCH_DEVICE struct staged_pair staged_pair_at(arch_shared staging, int across)
{
    int lane = fresh_lane();
    struct staged_pair staged = {staging + acc_col(lane, 0) * cfg.acc_bytes,
                                 staging +
                                     (col_slots(across) * ARCH_LANES + acc_row(lane, 0)) * cfg.acc_bytes};
    return staged;
}

/* Whole warp. The values reach the lanes that need them through the staging memory. An absent vector gives 1
 * among scales, and among biases -0, which changes nothing. */
ARCH_DEVICE void stage_pair(const struct vector_pair *pair, const struct pair_values *values, int down,
                            int across, arch_shared staging, bool exact, bool scales)
{
    number absent = scales ? number_of(1) : exact ? 0 : number_of(-0.0F);
    int lane = fresh_lane(), slots = col_slots(across);
    arch_shared rows = staging + slots * ARCH_LANES * cfg.acc_bytes;
    arch_warp_sync(); /* the staging memory is free */
    ARCH_UNROLL
    for (int i = 0; i < slots; i++)
        stage_value(pair->cols.type, values->cols[i], absent,
                    staging + (lane + i * ARCH_LANES) * cfg.acc_bytes);
    ARCH_UNROLL
    for (int i = 0; i < down; i++)
        stage_value(pair->rows.type, values->rows[i], absent, rows + (lane + i * ARCH_LANES) * cfg.acc_bytes);
    arch_warp_sync(); /* the values are staged */
}

enum pair_join { JOIN_SCALES, JOIN_BIASES, JOIN_COLS };

/* Gives each accumulator of one fragment alpha times its row's and its column's value, or the sum of the two,
 * or the column's alone. */
ARCH_DEVICE void join_pair(struct staged_pair staged, int i, int j, enum pair_join join, bool exact,
                           number alpha, uint32_t *x)
{
    enum { LONGEST = 16 }; /* from a lane's first row or column in a fragment to past its last */
    uint32_t rows[2 * LONGEST], cols[2 * LONGEST];
    ARCH_UNROLL
    for (int index = 0; index < frag_accs(); index++) {
        int row = acc_row(0, index), col = acc_col(0, index);
        if (col == 0 && join != JOIN_COLS)
            arch_shared_load(cfg.acc_bytes, rows + row * cfg.acc_bytes / 4,
                             staged.rows + (i * ARCH_LANES + row) * cfg.acc_bytes);
        if (row == 0 && col % acc_run() == 0)
            arch_shared_load(acc_run() * cfg.acc_bytes, cols + col * cfg.acc_bytes / 4,
                             staged.cols + (j * cfg.frag_n + col) * cfg.acc_bytes);
        number value = get_number(cols, col);
        set_number(x, index,
                   join == JOIN_SCALES   ? times(alpha, times(get_number(rows, row), value))
                   : join == JOIN_BIASES ? plus(exact, get_number(rows, row), value)
                                         : value);
    }
}

/* ---- alpha alone ---- */

ARCH_DEVICE void scale_words(bool exact, number alpha, number zero, uint32_t *z, int words)
{
    ARCH_UNROLL
    for (int i = 0; i < words * 4 / cfg.acc_bytes; i++)
        set_number(z, i, times_plus(exact, alpha, get_number(z, i), zero));
}

ARCH_DEVICE void scale_words_if_needed(const struct gemm_params *p, number alpha, uint32_t *z, int words)
{
    if (alpha != number_of(1) || p->zero == 0)
        scale_words(false, alpha, p->zero, z, words);
}

ARCH_DEVICE void integers_to_floats(uint32_t *z, int words)
{
    ARCH_UNROLL
    for (int w = 0; w < words && cfg.type == ARCH_I8 && cfg.mma == MMA_PLAIN; w++)
        z[w] = arch_float_bits((float)(int32_t)z[w]);
}

#endif
