/* The epilogue's arithmetic, on the sums of one chunk.
 *
 * Each step is rounded on its own, and treats rows and columns alike, so an element's bits do not depend on
 * the kernel or on whether the operands were swapped. */
#ifndef GEMMLET_GEMM_KERNEL_TERMS_H
#define GEMMLET_GEMM_KERNEL_TERMS_H

#include "gemm/kernel/activation.h"
#include "gemm/kernel/staging.h"
#include "gemm/kernel/user.h"

/* ---- Numbers: the bits of an f64 beside f64 sums, else of an f32, or of an i32 if `exact` ---- */

typedef uint64_t number;

ARCH_DEVICE bool is_exact(const struct gemm_params *p)
{
    return cfg.type == ARCH_I8 && p->outputs[PASS_FINAL].type == ARCH_I32;
}

ARCH_DEVICE number get_number(const uint32_t *words, int i)
{
    return cfg.sum_bytes == 8 ? words[2 * i] | (uint64_t)words[2 * i + 1] << 32 : words[i];
}

ARCH_DEVICE void set_number(uint32_t *words, int i, number value)
{
    words[i * cfg.sum_bytes / 4] = (uint32_t)value;
    if (cfg.sum_bytes == 8)
        words[2 * i + 1] = (uint32_t)(value >> 32);
}

ARCH_DEVICE float float_of(number value)
{
    return arch_as_float((uint32_t)value);
}

ARCH_DEVICE number number_of(float value)
{
    return cfg.sum_bytes == 8 ? arch_double_bits(value) : arch_float_bits(value);
}

ARCH_DEVICE bool is_zero(bool exact, number value)
{
    return exact || cfg.sum_bytes == 4 ? (uint32_t)value << !exact == 0 : value << 1 == 0;
}

ARCH_DEVICE number times(number a, number b)
{
    if (cfg.sum_bytes == 8)
        return arch_double_bits(arch_multiply64(arch_as_double(a), arch_as_double(b)));
    return arch_float_bits(arch_multiply(float_of(a), float_of(b)));
}

ARCH_DEVICE number plus(bool exact, number a, number b)
{
    if (cfg.sum_bytes == 8)
        return arch_double_bits(arch_add64(arch_as_double(a), arch_as_double(b)));
    return exact ? (uint32_t)a + (uint32_t)b : arch_float_bits(arch_add(float_of(a), float_of(b)));
}

ARCH_DEVICE number times_plus(bool exact, number a, number b, number c)
{
    if (cfg.sum_bytes == 8)
        return arch_double_bits(arch_fma64(arch_as_double(a), arch_as_double(b), arch_as_double(c)));
    return exact ? (uint32_t)a * (uint32_t)b + (uint32_t)c
                 : arch_float_bits(arch_fma(float_of(a), float_of(b), float_of(c)));
}

/* A rolled loop can name only the first registers of a chunk, so it sends them to the back after each turn.
 */
ARCH_DEVICE void rotate_chunk(uint32_t *z, int words)
{
    uint32_t old[cfg.chunk_frags * cfg.frag_words];
    ARCH_UNROLL
    for (int w = 0; w < chunk_words(); w++)
        old[w] = z[w];
    ARCH_UNROLL
    for (int w = 0; w < chunk_words(); w++)
        z[w] = old[(w + words) % chunk_words()];
}

/* ---- alpha and beta ---- */

struct scalars {
    number alpha, beta;
    int fuses; /* the parameters', as a zero on the device changes them */
};

ARCH_DEVICE number load_scalar(const void *from, number otherwise)
{
    uint32_t words[2] = {(uint32_t)otherwise, (uint32_t)(otherwise >> 32)};
    if (from)
        arch_load(ARCH_LOAD_DEFAULT, cfg.sum_bytes, words, from);
    return get_number(words, 0);
}

ARCH_DEVICE struct scalars read_scalars(const struct gemm_params *p)
{
    struct scalars s = {p->alpha, p->beta, p->fuses};
    if (!(s.fuses & FUSES_DEVICE_SCALARS))
        return s;
    s.alpha = load_scalar(p->fusion.device_alpha, s.alpha);
    s.beta = load_scalar(p->fusion.device_beta, s.beta);
    if (p->fusion.device_beta && is_zero(is_exact(p), s.beta))
        s.fuses &= ~FUSES_ADDEND;
    if (is_zero(is_exact(p), s.alpha))
        s.fuses |= FUSES_NO_PRODUCT;
    s.fuses = (int)arch_broadcast((uint32_t)s.fuses);
    return s;
}

/* ---- Vectors ---- */

enum { LANE_COLS = 2 }; /* of a chunk, at most */

/* A lane's share of a pair's values for one chunk, as they were loaded. */
struct pair_values {
    uint32_t cols[LANE_COLS][2], row[2];
};

/* Past the `last` element it loads that one. */
ARCH_DEVICE void load_value(const struct vector_param *vector, int entry, int index, int last,
                            uint32_t *words)
{
    const char *from = vector->data + (uint32_t)entry * vector->stride +
                       (uint64_t)(uint32_t)least(index, last) * (uint32_t)vector->step;
    if (is_narrow(vector->type))
        arch_load(ARCH_LOAD_DEFAULT, cfg.sum_bytes / 2, words, from);
    else
        arch_load(ARCH_LOAD_DEFAULT, cfg.sum_bytes, words, from);
}

/* Whole warp. Starts loading for the chunk whose corner is given, and waits for nothing. */
ARCH_DEVICE struct pair_values load_pair(const struct gemm_params *p, const struct vector_pair *pair,
                                         int entry, int row, int col)
{
    struct pair_values values = {{{0, 0}, {0, 0}}, {0, 0}};
    int lane = fresh_lane();
    ARCH_UNROLL
    for (int i = 0; i * ARCH_LANES < chunk_cols() && pair->cols.type; i++)
        load_value(&pair->cols, entry, col + lane + i * ARCH_LANES, p->n - 1, values.cols[i]);
    if (pair->rows.type)
        load_value(&pair->rows, entry, row + lane % cfg.a.frag_rows, p->m - 1, values.row);
    return values;
}

ARCH_DEVICE void stage_value(int type, const uint32_t *loaded, number absent, arch_shared to)
{
    uint32_t words[2];
    set_number(words, 0, type ? get_number(loaded, 0) : absent);
    if (type && is_narrow(type))
        widen_element(type, words, loaded[0]);
    arch_shared_store(cfg.sum_bytes, to, words);
}

enum pair_step { STEP_SCALE, STEP_ADD, STEP_ADD_COLS };

/* The addresses are those of this lane's first column and first row. */
ARCH_DEVICE void apply_staged(arch_shared cols_at, arch_shared rows_at, bool exact, enum pair_step step,
                              number alpha, number zero, uint32_t *z)
{
    enum { LONGEST = 16 }; /* from a lane's first row or column in a fragment to past its last */
    uint32_t rows[2 * LONGEST], cols[2 * LONGEST];
    ARCH_UNROLL
    for (int index = 0; index < cfg.chunk_frags * frag_sums(); index++) {
        int j = index / frag_sums(), row = sum_row(0, index % frag_sums()),
            col = sum_col(0, index % frag_sums());
        if (j == 0 && col == 0 && step != STEP_ADD_COLS)
            arch_shared_load(cfg.sum_bytes, rows + row * cfg.sum_bytes / 4, rows_at + row * cfg.sum_bytes);
        if (row == 0 && col % sum_run() == 0)
            arch_shared_load(sum_run() * cfg.sum_bytes, cols + col * cfg.sum_bytes / 4,
                             cols_at + (j * cfg.b.frag_rows + col) * cfg.sum_bytes);
        number old = get_number(z, index), value = get_number(cols, col);
        if (step == STEP_SCALE)
            value = times_plus(false, times(alpha, times(get_number(rows, row), value)), old, zero);
        else
            value = plus(exact, old, step == STEP_ADD ? plus(exact, get_number(rows, row), value) : value);
        set_number(z, index, value);
    }
}

/* Whole warp. z times alpha times the row's and the column's value, or else z plus the two. The values reach
 * the lanes that need them through the staging memory. */
ARCH_DEVICE void apply_pair(const struct vector_pair *pair, const struct pair_values *values,
                            arch_shared staging, bool exact, bool scales, number alpha, number zero,
                            uint32_t *z)
{
    number absent = scales ? number_of(1) : exact ? 0 : number_of(-0.0F);
    int lane = fresh_lane(), slots = (chunk_cols() + ARCH_LANES - 1) / ARCH_LANES;
    arch_shared cols_at = staging, rows_at = cols_at + slots * ARCH_LANES * cfg.sum_bytes;
    arch_warp_sync(); /* the staging memory is free */
    ARCH_UNROLL
    for (int i = 0; i < slots; i++)
        stage_value(pair->cols.type, values->cols[i], absent,
                    cols_at + (lane + i * ARCH_LANES) * cfg.sum_bytes);
    stage_value(pair->rows.type, values->row, absent, rows_at + lane * cfg.sum_bytes);
    arch_warp_sync(); /* the values are staged */
    rows_at += sum_row(lane, 0) * cfg.sum_bytes;
    cols_at += sum_col(lane, 0) * cfg.sum_bytes;

    /* An absent bias adds -0, which changes nothing, so the usual layer may skip it. */
    if (!scales && !pair->rows.type && cfg.element_bytes == 2)
        apply_staged(cols_at, rows_at, exact, STEP_ADD_COLS, alpha, zero, z);
    else
        apply_staged(cols_at, rows_at, exact, scales ? STEP_SCALE : STEP_ADD, alpha, zero, z);
}

/* ---- The steps. `half` is 1 for the gate's product. ---- */

ARCH_DEVICE void scale_words(bool exact, number alpha, number zero, uint32_t *z, int words)
{
    ARCH_UNROLL
    for (int i = 0; i < words * 4 / cfg.sum_bytes; i++)
        set_number(z, i, times_plus(exact, alpha, get_number(z, i), zero));
}

ARCH_DEVICE void scale_words_if_needed(const struct gemm_params *p, number alpha, uint32_t *z, int words)
{
    if (alpha != number_of(1) || p->zero == 0)
        scale_words(false, alpha, p->zero, z, words);
}

ARCH_DEVICE void scale_chunk(const struct gemm_params *p, struct scalars s, struct chunk chunk, int half,
                             uint32_t *z)
{
    if (is_exact(p)) {
        scale_words(true, s.alpha, 0, z, chunk_words());
        return;
    }
    ARCH_UNROLL
    for (int w = 0; w < chunk_words() && cfg.type == ARCH_I8 && !cfg.carry; w++)
        z[w] = arch_float_bits((float)(int32_t)z[w]);
    if (!(s.fuses & (FUSES_SCALES << half | FUSES_NO_PRODUCT))) {
        scale_words_if_needed(p, s.alpha, z, chunk_words());
    } else if (s.fuses & FUSES_NO_PRODUCT) { /* -0 lets beta C keep the sign of its zeros */
        ARCH_UNROLL
        for (int i = 0; i < cfg.chunk_frags * frag_sums(); i++)
            set_number(z, i, number_of(s.fuses & FUSES_ADDEND ? -0.0F : 0.0F));
    } else {
        struct pair_values values = load_pair(p, &p->fusion.scales[half], chunk.entry, chunk.row, chunk.col);
        apply_pair(&p->fusion.scales[half], &values, chunk.staging, false, true, s.alpha, p->zero, z);
    }
}

ARCH_DEVICE void add_biases(const struct gemm_params *p, const struct pair_values *values, struct chunk chunk,
                            int half, uint32_t *z)
{
    apply_pair(&p->fusion.biases[half], values, chunk.staging, is_exact(p), false, 0, 0, z);
}

/* z plus beta times the pass's matrix, or in the final pass z times the derivative there. */
ARCH_DEVICE void apply_matrix(const struct gemm_params *p, number beta, struct chunk chunk, int pass,
                              uint32_t *z)
{
    const struct array *matrix = &p->fusion.inputs[pass];
    fetch_chunk(matrix, chunk);
    ARCH_ROLLED
    for (int j = 0; j < cfg.chunk_frags; j++) {
        /* One word is spare, or NVRTC shares local memory between this and an array of the same size. */
        uint32_t x[cfg.frag_words + 1];
        unstage_fragment(matrix, chunk.staging, x, j);
        if (pass == PASS_LINEAR) {
            ARCH_UNROLL
            for (int i = 0; i < frag_sums(); i++)
                set_number(z, i, times_plus(is_exact(p), beta, get_number(x, i), get_number(z, i)));
        } else if (cfg.sum_bytes == 8) {
            ARCH_ROLLED
            for (int turn = 0; turn < frag_sums(); turn++) {
                number slope = arch_double_bits(derivative64(p->fusion.activation, get_double(x)));
                ARCH_UNROLL
                for (int i = 0; i < frag_sums(); i++)
                    set_number(x, i, i + 1 < frag_sums() ? get_number(x, i + 1) : slope);
            }
            ARCH_UNROLL
            for (int i = 0; i < frag_sums(); i++)
                set_number(z, i,
                           p->fusion.activation == ACTIVATION_RELU && !get_number(x, i)
                               ? 0
                               : times(get_number(z, i), get_number(x, i)));
        } else {
            times_derivative(p->fusion.activation, z, x, cfg.frag_words);
        }
        rotate_chunk(z, cfg.frag_words);
    }
}

ARCH_DEVICE void activate_chunk(const struct gemm_params *p, uint32_t *z)
{
    if (cfg.sum_bytes == 8) {
        ARCH_ROLLED
        for (int turn = 0; turn < chunk_words() / 2; turn++) {
            set_double(z, activate64(p->fusion.activation, get_double(z)));
            rotate_chunk(z, 2);
        }
    } else if (is_exact(p)) { /* ReLU is the only one */
        ARCH_UNROLL
        for (int w = 0; w < chunk_words(); w++)
            z[w] = (int32_t)z[w] > 0 ? z[w] : 0;
    } else {
        activate(p->fusion.activation, z, chunk_words());
    }
}

/* The user's function sees only elements of C, at the caller's own coordinates. */
ARCH_DEVICE void apply_user_function(const struct gemm_params *p, struct chunk chunk, uint32_t *z)
{
    const struct fusion *f = &p->fusion;
    int lane = fresh_lane();
    ARCH_ROLLED
    for (int j = 0; j < cfg.chunk_frags; j++) {
        ARCH_UNROLL
        for (int i = 0; i < frag_sums(); i++) {
            int row = sum_row(lane, i), col = j * cfg.b.frag_rows + sum_col(lane, i);
            int64_t down = f->first_row + chunk.row + row, across = f->first_col + chunk.col + col;
            int64_t at_m = f->swapped ? across : down, at_n = f->swapped ? down : across;
            int64_t entry = f->first_entry + chunk.entry;
            if (row >= chunk.rows || col >= chunk.cols)
                continue;
            if (cfg.sum_bytes == 8)
                set_double(z + 2 * i, user_epilogue64(&f->user, get_double(z + 2 * i), at_m, at_n, entry));
            else
                z[i] = arch_float_bits(user_epilogue(&f->user, arch_as_float(z[i]), at_m, at_n, entry));
        }
        rotate_chunk(z, cfg.frag_words);
    }
}

#endif
