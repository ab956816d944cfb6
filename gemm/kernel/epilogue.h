/* The one epilogue: from a warp's sums to C, rounded once.
 *
 * Each warp finishes its own sums, a chunk at a time, through its own staging memory, so no barrier wider
 * than a warp is needed. With tensor stores a plain 16-bit product takes a fast path. All else runs in one
 * rolled loop over the chunks, which keeps the code small. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_H

#include "gemm/kernel/boxes.h"
#include "gemm/kernel/split.h"
#include "gemm/kernel/terms.h"

/* Registers can be named only by constants, so each chunk is moved to where the first one stood. */
ARCH_DEVICE void bring_forward(uint32_t *sums, int chunk)
{
    ARCH_UNROLL
    for (int which = 1; which < cfg.a.frags * row_chunks(); which++) {
        int i = which / row_chunks(), first = which % row_chunks() * cfg.chunk_frags;
        int words = least(cfg.chunk_frags, cfg.b.frags - first) * cfg.frag_words;
        if (which != chunk)
            continue;
        ARCH_UNROLL
        for (int w = 0; w < cfg.halves * words; w++)
            sums[fragment_at(w / words, 0) +
                 w % words] = /* afresh keeps this a branch, not a choice in each word */
                arch_afresh(sums[fragment_at(i * cfg.halves + w / words, first) + w % words]);
    }
}

/* All that a pass does to z before it is written. */
ARCH_DEVICE void fuse_pass(const struct gemm_params *p, struct scalars s, struct chunk chunk, int pass,
                           uint32_t *z, uint32_t *gate)
{
    if (s.fuses & (pass == PASS_LINEAR ? FUSES_ADDEND : FUSES_DERIVATIVE))
        apply_matrix(p, s.beta, chunk, pass, z);
    else if (pass == PASS_FINAL && s.fuses & FUSES_ACTIVATION)
        activate_chunk(p, z);
    if (pass == PASS_FINAL && cfg.custom)
        apply_user_function(p, chunk, z);
    if (pass == PASS_FINAL && cfg.halves > 1) {
        scale_chunk(p, s, chunk, 1, gate);
        bias_chunk(p, chunk, 1, gate);
        ARCH_UNROLL
        for (int i = 0; i < cfg.chunk_frags * frag_sums(); i++)
            set_number(z, i, times(get_number(z, i), get_number(gate, i)));
    }
}

/* The two passes share their code for reading a matrix and for writing one. A plain product jumps over all
 * the rest at once, since in a short kernel every jump is a miss in the instruction cache. */
ARCH_DEVICE void finish_chunk(const struct gemm_params *p, struct scalars s, struct chunk chunk, uint32_t *z,
                              uint32_t *gate)
{
    bool plain = !s.fuses && !cfg.custom && cfg.halves == 1 && cfg.type != ARCH_I8;
    int first = s.fuses & (FUSES_ADDEND | FUSES_SAVE) ? PASS_LINEAR : PASS_FINAL;
    ARCH_ROLLED
    for (int pass = first; pass <= PASS_FINAL; pass++) {
        if (plain) {
            scale_words(false, s.alpha, p->zero, z, chunk_words());
        } else {
            if (pass == (int)arch_afresh((uint32_t)first)) { /* or the first turn would get code of its own */
                scale_chunk(p, s, chunk, 0, z);
                bias_chunk(p, chunk, 0, z);
            }
            fuse_pass(p, s, chunk, pass, z, gate);
        }
        if (pass == PASS_FINAL || s.fuses & FUSES_SAVE)
            store_chunk(&p->outputs[pass], chunk, z);
    }
}

ARCH_DEVICE void finish_chunks(const struct gemm_params *p, uint32_t *sums, struct place place,
                               arch_shared staging)
{
    struct scalars scalars = read_scalars(p);
    int end = least(p->n, place.col + place.frags * cfg.b.frag_rows);
    ARCH_ROLLED
    for (int index = 0; index < cfg.a.frags * row_chunks(); index++) {
        int row = place.row + index / row_chunks() * cfg.frag_pitch;
        int col = place.col + index % row_chunks() * chunk_cols();
        struct chunk chunk = {
            place.entry, row, col, least(p->m - row, cfg.a.frag_rows), least(end - col, chunk_cols()),
            staging};
        if (chunk.rows <= 0 || chunk.cols <= 0)
            continue;
        bring_forward(sums, index);
        finish_chunk(p, scalars, chunk, sums, sums + fragment_at(cfg.halves - 1, 0));
    }
}

/* ---- Before the products ---- */

ARCH_DEVICE void anticipate_vector(const struct vector_param *vector, int entry, int first, int count,
                                   int end)
{
    if (vector->data)
        arch_prefetch_near(
            vector_at(vector, entry, least(first + fresh_lane() * count / ARCH_LANES, end - 1)));
}

/* Whole warp. Brings what the epilogue will read into the caches. */
ARCH_DEVICE void anticipate(const struct gemm_params *p, struct place place)
{
    if (!reaches_c(p, place))
        return;
    arch_wait_for_predecessor(); /* the nearest cache would not see its writes */
    ARCH_ROLLED
    for (int i = 0; i < 2 * cfg.halves; i++) {
        const struct vector_pair *pair = i % 2 ? &p->fusion.scales[i / 2] : &p->fusion.biases[i / 2];
        anticipate_vector(&pair->rows, place.entry, place.row, cfg.a.frags * cfg.frag_pitch, p->m);
        anticipate_vector(&pair->cols, place.entry, place.col, cfg.b.rows, p->n);
    }
    if (!(p->fuses & (FUSES_ADDEND | FUSES_DERIVATIVE)) || p->fusion.device_beta)
        return;
    const struct array *matrix = &p->fusion.inputs[p->fuses & FUSES_ADDEND ? PASS_LINEAR : PASS_FINAL];
    ARCH_ROLLED
    for (int i = 0; i < cfg.a.frags; i++) {
        int row = place.row + i * cfg.frag_pitch;
        struct chunk strip = {place.entry,
                              row,
                              place.col,
                              least(p->m - row, cfg.a.frag_rows),
                              least(p->n - place.col, place.frags * cfg.b.frag_rows),
                              0};
        struct window window = window_of(matrix, entry_start(matrix, place.entry), strip, matrix->by_rows);
        int bytes = cfg.sum_bytes >> is_narrow(matrix->type);
        ARCH_ROLLED
        for (int line = fresh_lane(); line < window.lines; line += ARCH_LANES) {
            ARCH_ROLLED
            for (int position = 0; position < window.length; position += 32)
                arch_prefetch(window_at(window, line, position, bytes));
        }
    }
}

/* ---- The way in ---- */

/* Whole warp; `warp` counts within the team. Adds the other parts of k, if any, and writes C. */
ARCH_DEVICE void epilogue(const struct gemm_params *p, struct seat seat, struct work work, int warp,
                          uint32_t *sums, struct place place, arch_shared staging)
{
    if (!reaches_c(p, place))
        return;
    if (cfg.family != FAMILY_WARPGROUP) /* whose consumers do it while they wait for their first stage */
        claim_counter(p, seat, work, warp, place);
    if (work.split_patch >= 0 && !add_across_grid(p, seat, work, warp, sums, place))
        return;
    if (cfg.box_frags && !cfg.custom) {
        if (arch_elect())
            arch_tensor_store_wait(0);
        arch_warp_sync(); /* the last tile has left the staging memory */
        if (boxes_serve(p, place)) {
            if (float_of(p->alpha) != 1 || p->zero == 0)
                scale_words(false, p->alpha, p->zero, sums, cfg.sum_words);
            if (p->outputs[PASS_FINAL].by_rows)
                store_boxes(p, sums, place, staging, true);
            else
                store_boxes(p, sums, place, staging, false);
            return;
        }
    }
    finish_chunks(p, sums, place, staging);
}

#endif
