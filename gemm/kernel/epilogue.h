/* The one epilogue: from a warp's sums to C, rounded once.
 *
 * Each warp finishes its own sums, a chunk at a time, through its own staging memory, so no barrier wider
 * than a warp is needed. With tensor stores a plain 16-bit product takes a fast path. All else runs in one
 * rolled loop over the chunks, which keeps the code small. A `boxed` chunk leaves by a tensor store too. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_H

#include "gemm/kernel/boxes.h"
#include "gemm/kernel/carry.h"
#include "gemm/kernel/limbs.h"
#include "gemm/kernel/split.h"
#include "gemm/kernel/terms.h"

ARCH_DEVICE void move_forward(uint32_t *sums, int chunk)
{
    int i = chunk / row_chunks(), first = chunk % row_chunks() * cfg.chunk_frags;
    int words = least(cfg.chunk_frags, cfg.b.frags - first) * cfg.frag_words;
    ARCH_UNROLL
    for (int w = 0; w < cfg.halves * words; w++) /* afresh keeps this in its branch */
        sums[fragment_at(w / words, 0) + w % words] =
            arch_afresh(sums[fragment_at(i * cfg.halves + w / words, first) + w % words]);
}

/* Registers can be named only by constants, so each chunk is moved to where the first one stood. The tests
 * come in two levels, or short moves would all be issued under predicates. */
ARCH_DEVICE void bring_forward(uint32_t *sums, int chunk)
{
    enum { GROUP = 4 };
    int chunks = cfg.a.frags * row_chunks(), group = (int)((uint32_t)chunk / GROUP);
    ARCH_UNROLL
    for (int first = 0; first < chunks; first += GROUP) {
        if (first / GROUP != group)
            continue;
        ARCH_UNROLL
        for (int which = first; which < least(first + GROUP, chunks); which++)
            if (which > 0 && which == chunk)
                move_forward(sums, which);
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
        if (s.fuses & FUSES_BIASES << 1) {
            struct pair_values values = load_pair(p, &p->fusion.biases[1], chunk.entry, chunk.row, chunk.col);
            add_biases(p, &values, chunk, 1, gate);
        }
        ARCH_UNROLL
        for (int i = 0; i < cfg.chunk_frags * frag_sums(); i++)
            set_number(z, i, times(get_number(z, i), get_number(gate, i)));
    }
}

/* The two passes share their code for reading a matrix and for writing one. A plain product jumps over all
 * the rest at once, since in a short kernel every jump is a miss in the instruction cache. `biases` holds
 * this chunk's, and is left loading those of the chunk at `next`. */
ARCH_DEVICE void finish_chunk(const struct gemm_params *p, struct scalars s, struct chunk chunk,
                              struct place next, struct pair_values *biases, bool boxed, uint32_t *z,
                              uint32_t *gate)
{
    bool plain = !s.fuses && !cfg.custom && cfg.halves == 1 && cfg.type != ARCH_I8;
    int first = s.fuses & (FUSES_ADDEND | FUSES_SAVE) ? PASS_LINEAR : PASS_FINAL;
    ARCH_ROLLED
    for (int pass = first; pass <= PASS_FINAL; pass++) {
        if (plain) {
            scale_words_if_needed(p, s.alpha, z, chunk_words());
        } else {
            if (pass ==
                (int)arch_broadcast((uint32_t)first)) { /* or the first turn would get code of its own */
                scale_chunk(p, s, chunk, 0, z);
                if (s.fuses & FUSES_BIASES) {
                    add_biases(p, biases, chunk, 0, z);
                    *biases = load_pair(p, &p->fusion.biases[0], chunk.entry, next.row, next.col);
                }
            }
            fuse_pass(p, s, chunk, pass, z, gate);
        }
        if (boxed && pass == PASS_FINAL)
            store_chunk_box(p, chunk, z);
        else if (pass == PASS_FINAL || s.fuses & FUSES_SAVE)
            store_chunk(&p->outputs[pass], chunk, z);
    }
}

ARCH_DEVICE void finish_chunks(const struct gemm_params *p, uint32_t *sums, struct place place,
                               struct pair_values biases, arch_shared staging, bool boxed)
{
    struct scalars scalars = read_scalars(p);
    int end = least(p->n, place.col + place.frags * cfg.b.frag_rows), index = 0, row_end = row_chunks();
    struct place next = place;
    int box = 0; /* its offset in the staging memory */
    ARCH_ROLLED
    do {
        struct chunk chunk = {place.entry,
                              next.row,
                              next.col,
                              least(p->m - next.row, cfg.a.frag_rows),
                              least(end - next.col, chunk_cols()),
                              staging + box};
        if (boxed) {
            await_boxes(1);
            box ^= cfg.staging_bytes / 2;
        }
        if (cfg.limbs > 1 && p->a_tails.data && cell_is_plain(p, chunk.entry, chunk.row, chunk.col))
            chunk.rows = 0;
        bring_forward(sums, index++);
        next.col += chunk_cols();
        if (next.col >= end) {
            next.col = place.col;
            next.row += cfg.frag_pitch;
            index = row_end;
            row_end += row_chunks();
        }
        finish_chunk(p, scalars, chunk, next, &biases, boxed, sums, sums + fragment_at(cfg.halves - 1, 0));
    } while (index < cfg.a.frags * row_chunks() && (cfg.a.frags == 1 || next.row < p->m));
}

/* ---- Before the products ---- */

ARCH_DEVICE void prefetch_matrix(const struct gemm_params *p, const struct array *matrix, struct place place)
{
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

/* Whole warp, once the previous kernel has finished, and as long before the epilogue as registers allow.
 * Starts loading the first chunk's biases, and brings a matrix that will be read into L2. */
ARCH_DEVICE struct pair_values anticipate(const struct gemm_params *p, struct place place)
{
    struct pair_values biases = {{{0, 0}, {0, 0}}, {0, 0}};
    if (!p->fuses || !reaches_c(p, place))
        return biases;
    if (p->fuses & FUSES_BIASES)
        biases = load_pair(p, &p->fusion.biases[0], place.entry, place.row, place.col);
    if (p->fuses & (FUSES_ADDEND | FUSES_DERIVATIVE) && !p->fusion.device_beta)
        prefetch_matrix(p, &p->fusion.inputs[p->fuses & FUSES_ADDEND ? PASS_LINEAR : PASS_FINAL], place);
    return biases;
}

/* ---- The way in ---- */

/* Whole warp; `warp` counts within the team. Adds the other parts of k, if any, and writes C. */
ARCH_DEVICE void epilogue(const struct gemm_params *p, struct seat seat, struct work work, int warp,
                          uint32_t *sums, struct place place, struct pair_values biases, arch_shared staging)
{
    if (!reaches_c(p, place))
        return;
    if (work.split_patch >= 0 && !add_across_grid(p, seat, work, warp, sums, place))
        return;
    if (cfg.carry)
        join_carries(sums, is_exact(p));
    if (cfg.box_frags)
        await_boxes(0); /* the last tile has left the staging memory */
    bool boxed = cfg.box_frags && boxes_serve(p, place);
    if (boxed && !cfg.custom && !p->fuses) {
        scale_words_if_needed(p, p->alpha, sums, cfg.sum_words);
        if (p->c_mapping.by_rows)
            store_boxes(p, sums, place, staging, true);
        else
            store_boxes(p, sums, place, staging, false);
        return;
    }
    finish_chunks(p, sums, place, biases, staging, boxed && cfg.chunks_are_boxes);
}

#endif
