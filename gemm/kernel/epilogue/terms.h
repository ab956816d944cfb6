/* The arithmetic that the epilogues share: alpha, scales and biases.
 *
 * Each step is rounded on its own, and treats rows and columns alike, so an element's bits do not depend on
 * the kernel or on whether the operands were swapped. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_TERMS_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_TERMS_H

#include "gemm/kernel/epilogue/store_smem.h"

/* Whether the epilogue works in i32. */
ARCH_DEVICE bool is_exact(const struct gemm_params *p)
{
    return cfg.type == ARCH_I8 && p->c_mapping.type == ARCH_I32;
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

/* ---- Vectors ---- */

/* A pair's values are taken for all of a warp's fragments in the linear epilogue, and else for a chunk. A
 * slot holds one for each lane. The columns' slots come first, and then one for each row of fragments. */
ARCH_DEVICE int col_slots(void)
{
    int frags = cfg.epilogue == EPILOGUE_LINEAR ? cfg.frags_n : cfg.chunk_frags;
    return (frags * cfg.frag_n + ARCH_LANES - 1) / ARCH_LANES;
}

ARCH_DEVICE int row_slots(void)
{
    return cfg.epilogue == EPILOGUE_LINEAR ? cfg.frags_m : 1;
}

enum { MOST_COL_SLOTS = 8, MOST_ROW_SLOTS = 4 };

/* A lane's values, as they were loaded. Unused ones take no registers. */
struct pair_values {
    uint32_t cols[MOST_COL_SLOTS][2], rows[MOST_ROW_SLOTS][2];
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

ARCH_DEVICE number loaded_value(int type, const uint32_t *words)
{
    return is_narrow(type) ? widen(type, words[0]) : get_number(words, 0);
}

/* Whole warp. Starts loading for the fragments whose corner is `at`, and waits for nothing. */
ARCH_DEVICE struct pair_values load_pair(const struct vector_pair *pair, struct warp_tile at)
{
    struct pair_values values = {{{0, 0}}, {{0, 0}}};
    int lane = fresh_lane(), row = at.row + lane % cfg.frag_m;
    ARCH_UNROLL
    for (int i = 0; i < col_slots(); i++)
        if (pair->cols.type)
            load_value(&pair->cols, at.batch, at.col + lane + i * ARCH_LANES, at.n_end - 1, values.cols[i]);
    ARCH_UNROLL
    for (int i = 0; i < row_slots(); i++)
        if (pair->rows.type)
            load_value(&pair->rows, at.batch, row + i * cfg.frag_pitch, at.m_end - 1, values.rows[i]);
    return values;
}

/* Whole warp. The values reach the lanes that need them through the staging memory. An absent vector gives 1
 * among scales, and among biases -0, which changes nothing. */
ARCH_DEVICE void stage_pair(const struct gemm_params *p, const struct vector_pair *pair,
                            struct pair_values values, arch_shared staging, bool scales)
{
    number absent = scales ? number_of(1) : is_exact(p) ? 0 : number_of(-0.0);
    int lane = fresh_lane();
    arch_warp_sync(); /* the staging memory is free */
    ARCH_UNROLL
    for (int slot = 0; slot < col_slots() + row_slots(); slot++) {
        int type = slot < col_slots() ? pair->cols.type : pair->rows.type;
        uint32_t *loaded = slot < col_slots() ? values.cols[slot] : values.rows[slot - col_slots()], words[2];
        set_number(words, 0, type ? get_number(loaded, 0) : absent);
        if (type && is_narrow(type))
            set_number(words, 0, widen(type, loaded[0]));
        arch_shared_store(cfg.acc_bytes, staging + (slot * ARCH_LANES + lane) * cfg.acc_bytes, words);
    }
    arch_warp_sync(); /* the values are staged */
}

enum pair_join { JOIN_SCALES, JOIN_BIASES, JOIN_COLS, JOIN_ROWS };

/* Gives each accumulator of fragment (i, j) alpha times its row's and its column's staged value, or the sum
 * of the two, or one of them alone. */
ARCH_DEVICE void join_pair(const struct gemm_params *p, arch_shared staging, int lane, int i, int j,
                           enum pair_join join, number alpha, uint32_t *x)
{
    int bytes = cfg.acc_bytes;
    arch_shared first_row = staging + (col_slots() * ARCH_LANES + acc_row(lane, 0)) * bytes;
    arch_shared first_col = staging + acc_col(lane, 0) * bytes;
    uint32_t rows[2 * LANE_SPAN], cols[2 * LANE_SPAN];
    ARCH_UNROLL
    for (int index = 0; index < frag_accs(); index++) {
        int row = acc_row(0, index), col = acc_col(0, index), run = acc_run();
        if (col == 0 && join != JOIN_COLS)
            arch_shared_load(bytes, rows + row * bytes / 4, first_row + (i * ARCH_LANES + row) * bytes);
        if (row == 0 && col % run == 0 && join != JOIN_ROWS)
            arch_shared_load(run * bytes, cols + col * bytes / 4, first_col + (j * cfg.frag_n + col) * bytes);
        number value = join == JOIN_ROWS ? get_number(rows, row) : get_number(cols, col);
        if (join == JOIN_SCALES)
            value = times(alpha, times(get_number(rows, row), value));
        set_number(x, index, join == JOIN_BIASES ? plus(is_exact(p), get_number(rows, row), value) : value);
    }
}

/* Whether direct.h can take an addend. Such a kernel prefetches that before its main loop. */
ARCH_DEVICE bool adds_directly(void)
{
    return cfg.has_direct && arch_type_bytes(input_type()) > 2;
}

/* Whole warp, once the previous kernel has finished. Brings a matrix that the epilogue will read into L2. */
ARCH_DEVICE void prefetch_addend(const struct gemm_params *p, struct warp_tile tile)
{
    if (p->terms & (HAS_ADDEND | HAS_DERIVATIVE) && !p->epilogue.device_beta)
        prefetch_matrix(&p->epilogue.inputs[p->terms & HAS_ADDEND ? PASS_LINEAR : PASS_FINAL], tile);
}

/* The same, unless the kernel has another way to that matrix; and starts loading the first biases. Call it as
 * long before the epilogue as registers allow. */
ARCH_DEVICE struct pair_values prefetch_terms(const struct gemm_params *p, struct warp_tile tile)
{
    struct pair_values biases = {{{0, 0}}, {{0, 0}}};
    bool is_general = cfg.epilogue != EPILOGUE_LINEAR;
    if (is_general && (!p->terms || !reaches_c(tile)))
        return biases;
    if (p->terms & HAS_BIASES)
        biases = load_pair(&p->epilogue.biases[0], tile);
    if (is_general && !adds_directly())
        prefetch_addend(p, tile);
    return biases;
}

#endif
