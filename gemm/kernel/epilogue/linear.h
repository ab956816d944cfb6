/* The linear epilogue of the warpgroup family: C = alpha scales A B + biases + beta addend.
 *
 * It takes one term at a time through all of a warp's accumulators, where they stand, and then stores them.
 * The steps and their roundings are the general epilogue's, so the two give the same bits. The usual 16-bit
 * layers get straight-line code. For the rest a rolled loop makes a strip's values, and only their last
 * instruction is repeated. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_LINEAR_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_LINEAR_H

#include "gemm/kernel/epilogue/store_tma.h"
#include "gemm/kernel/epilogue/terms.h"
#include "gemm/kernel/load/addend.h"

enum { MOST_STRIP_WORDS = 32 };

/* A strip is neighbouring fragments: as many as registers allow, and so that strips make up a row. */
ARCH_DEVICE int strip_frags(void)
{
    return least(least(cfg.frags_n & -cfg.frags_n, cfg.chunk_frags), cfg.gather_loads >= 8 ? 4 : 2);
}

/* Whether C is of `type`. The test folds away where this kernel cannot give that type. */
ARCH_DEVICE bool c_is(const struct gemm_params *p, enum arch_type type)
{
    return (arch_type_describe(input_type()).outputs >> type & 1) && p->c_mapping.type == type;
}

ARCH_DEVICE bool has_straight_code(void)
{
    return arch_type_bytes(input_type()) == 2;
}

/* ---- Terms ---- */

/* Where a warp finds its terms. */
struct linear_sources {
    arch_shared staging; /* has the biases in its first half, and the scales in its second */
    int stage;           /* the addend's first */
    int row;             /* of the tile, at which the warp's accumulators start */
};

/* Reads the strip of the addend that starts with fragment j of row i. */
ARCH_DEVICE void read_addend(enum arch_type type, bool by_rows, struct linear_sources from, int i, int j,
                             uint32_t *x)
{
    int bytes = arch_type_bytes(type), run = bytes == 2 ? 8 : by_rows ? 2 : 1;
    uint32_t width = WGMMA_ROW_BYTES / bytes, row = from.row + i * cfg.frag_pitch, first = j * ARCH_MMA_SIDE;
    uint32_t mine = box_lane(WGMMA_ROW_BYTES, fresh_lane(), bytes, by_rows) ^
                    box_element(WGMMA_ROW_BYTES, (int)(by_rows ? row : row % width),
                                (int)(by_rows ? first % width : first), 0, bytes, by_rows);
    ARCH_UNROLL
    for (int w = 0; w < strip_frags() * 8; w += run) {
        uint32_t col = w / 8 * ARCH_MMA_SIDE, pairs[4];
        arch_shared at =
            slab_at(from.stage, by_rows ? first / width + col / width : row / width, by_rows) +
            join_offsets(mine, box_element(WGMMA_ROW_BYTES, 0, (int)(by_rows ? col % width : col), w % 8,
                                           bytes, by_rows));
        if (bytes == 2) {
            arch_ldmatrix(4, !by_rows, pairs, at);
            widen_pairs(type, x + w, pairs);
        } else {
            arch_shared_load(4 * run, x + w, at);
        }
    }
}

ARCH_DEVICE void read_addend_as(enum arch_type type, const struct gemm_params *p, struct linear_sources from,
                                int i, int j, uint32_t *x)
{
    if (p->c_mapping.by_rows)
        read_addend(type, true, from, i, j, x);
    else
        read_addend(type, false, from, i, j, x);
}

ARCH_DEVICE void read_pair(arch_shared staging, int i, int j, enum pair_join join, bool exact, number alpha,
                           uint32_t *x)
{
    struct staged_pair staged = staged_pair_at(staging, cfg.frags_n);
    ARCH_UNROLL
    for (int frag = 0; frag < strip_frags(); frag++)
        join_pair(staged, i, j + frag, join, exact, alpha, x + 8 * frag);
}

/* The values of a term, HAS_SCALES, HAS_BIASES or HAS_ADDEND, for a strip. */
ARCH_DEVICE void read_term(const struct gemm_params *p, int term, struct linear_sources from, int i, int j,
                           uint32_t *x)
{
    if (term == HAS_SCALES)
        read_pair(from.staging + cfg.staging_bytes / 2, i, j, JOIN_SCALES, false, p->alpha, x);
    else if (term == HAS_BIASES)
        read_pair(from.staging, i, j, JOIN_BIASES, is_exact(p), 0, x);
    else if (c_is(p, ARCH_BF16))
        read_addend_as(ARCH_BF16, p, from, i, j, x);
    else if (c_is(p, ARCH_F16))
        read_addend_as(ARCH_F16, p, from, i, j, x);
    else
        read_addend_as(ARCH_F32, p, from, i, j, x);
}

/* A strip's accumulators times x, plus `constant`; or else plus x times `constant`. `strip` need not be a
 * constant. */
ARCH_DEVICE void combine_strip(uint32_t *acc, int strip, const uint32_t *x, bool scales, bool exact,
                               number constant)
{
    int words = strip_frags() * 8;
    ARCH_UNROLL
    for (int first = 0; first < cfg.acc_words; first += words) {
        if (first / words != strip)
            continue;
        ARCH_UNROLL
        for (int w = 0; w < words; w++)
            acc[first + w] = (uint32_t)(scales ? times_plus(false, x[w], acc[first + w], constant)
                                               : times_plus(exact, constant, x[w], acc[first + w]));
    }
}

ARCH_DEVICE void apply_term(const struct gemm_params *p, int term, struct linear_sources from, uint32_t *acc)
{
    int across = cfg.frags_n / strip_frags();
    number weight = term == HAS_ADDEND ? p->beta : is_exact(p) ? 1 : number_of(1);
    bool straight = has_straight_code() && cfg.acc_words <= 128;
    uint32_t x[MOST_STRIP_WORDS];
    if (straight && term == HAS_BIASES && !p->epilogue.biases[0].rows.type) {
        ARCH_UNROLL
        for (int strip = 0; strip < cfg.frags_m * across; strip++) {
            read_pair(from.staging, 0, strip % across * strip_frags(), JOIN_COLS, false, 0, x);
            combine_strip(acc, strip, x, false, false, number_of(1));
        }
    } else if (straight && term == HAS_ADDEND && c_is(p, input_type()) && p->c_mapping.by_rows) {
        ARCH_UNROLL
        for (int strip = 0; strip < cfg.frags_m * across; strip++) {
            read_addend(input_type(), true, from, strip / across, strip % across * strip_frags(), x);
            combine_strip(acc, strip, x, false, false, p->beta);
        }
    } else {
        ARCH_ROLLED
        for (uint32_t strip = 0; (int)strip < cfg.frags_m * across; strip++) {
            read_term(p, term, from, (int)(strip / across), (int)(strip % across) * strip_frags(), x);
            if (term == HAS_SCALES)
                combine_strip(acc, (int)strip, x, true, false, p->zero);
            else if (is_exact(p))
                combine_strip(acc, (int)strip, x, false, true, weight);
            else
                combine_strip(acc, (int)strip, x, false, false, weight);
        }
    }
}

/* Whole warp, once the previous kernel has finished. Starts loading the biases, and waits for nothing. */
ARCH_DEVICE struct pair_values linear_prefetch(const struct gemm_params *p, struct warp_tile tile)
{
    struct pair_values biases = {{{0, 0}}, {{0, 0}}};
    if (p->terms & HAS_BIASES)
        biases = load_pair(&p->epilogue.biases[0], tile, cfg.frags_m, cfg.frags_n);
    return biases;
}

/* Whole warp, after the main loop. Puts the vectors in the staging memory. */
ARCH_DEVICE void linear_stage(const struct gemm_params *p, struct warp_tile tile,
                              const struct pair_values *biases, arch_shared staging)
{
    await_boxes(0); /* the last tile has left the staging memory */
    if (p->terms & HAS_BIASES)
        stage_pair(&p->epilogue.biases[0], biases, cfg.frags_m, cfg.frags_n, staging, is_exact(p), false);
    if (p->terms & HAS_SCALES) {
        struct pair_values scales = load_pair(&p->epilogue.scales[0], tile, cfg.frags_m, cfg.frags_n);
        stage_pair(&p->epilogue.scales[0], &scales, cfg.frags_m, cfg.frags_n, staging + cfg.staging_bytes / 2,
                   false, true);
    }
}

/* Whole warp. Applies every term. The addend, if there is one, has landed. */
ARCH_DEVICE void linear_terms(const struct gemm_params *p, uint32_t *acc, struct linear_sources from)
{
    if (is_exact(p)) {
        if (p->alpha != 1)
            scale_words(true, p->alpha, 0, acc, cfg.acc_words);
    } else {
        integers_to_floats(acc, cfg.acc_words);
        if (!(p->terms & HAS_SCALES))
            scale_words_if_needed(p, p->alpha, acc, cfg.acc_words);
    }
    ARCH_ROLLED
    for (int terms = p->terms; terms; terms &= terms - 1)
        apply_term(p, terms & -terms, from, acc);
    arch_warp_sync(); /* every lane has read its terms */
}

/* ---- Storing ---- */

/* Whole warp. A chunk of a 32-bit C is two boxes, unless it is one fragment. `box` is the half of the staging
 * memory that comes next. */
ARCH_DEVICE void store_chunk_boxes(const struct warpgroup_params *w, struct chunk chunk, const uint32_t *z,
                                   int *box)
{
    const struct gemm_params *p = &w->gemm;
    int64_t plane = plane_of_c(p, chunk.at.batch);
    int half = (cfg.chunk_frags + 1) / 2;
    bool narrow = c_is(p, ARCH_BF16) || c_is(p, ARCH_F16);
    ARCH_UNROLL
    for (int j = 0; j < cfg.chunk_frags; j += half) {
        if (j * ARCH_MMA_SIDE >= chunk.cols || (j > 0 && narrow))
            break;
        await_boxes(1);
        if (j == 0 && c_is(p, ARCH_BF16) && !has_straight_code())
            fill_c_box(p, ARCH_BF16, z, cfg.chunk_frags, chunk.staging + *box);
        else if (j == 0 && c_is(p, ARCH_F16) && !has_straight_code())
            fill_c_box(p, ARCH_F16, z, cfg.chunk_frags, chunk.staging + *box);
        else
            fill_c_box(p, ARCH_F32, z + fragment_at(0, j), half, chunk.staging + *box);
        send_box(&w->c_map, chunk.staging + *box, plane, chunk.at.row, chunk.at.col + j * ARCH_MMA_SIDE, true,
                 p->c_mapping.by_rows);
        *box ^= cfg.staging_bytes / 2;
    }
}

/* Whole warp. Lanes store what TMA cannot: an unaligned C, a ragged end of its lines, or part of a box. */
ARCH_DEVICE void linear_store(const struct warpgroup_params *w, uint32_t *acc, struct warp_tile tile,
                              arch_shared staging)
{
    const struct gemm_params *p = &w->gemm;
    bool boxed = boxes_serve(p, tile);
    if (has_straight_code() && boxed && c_is(p, input_type())) {
        int64_t plane = plane_of_c(p, tile.batch);
        if (p->c_mapping.by_rows)
            store_boxes(&w->c_map, plane, acc, tile, staging, true);
        else
            store_boxes(&w->c_map, plane, acc, tile, staging, false);
        return;
    }
    struct chunk_walk walk = first_chunk(tile);
    int box = 0;
    ARCH_ROLLED
    do {
        struct chunk chunk = take_chunk(&walk, tile, acc, staging);
        if (boxed)
            store_chunk_boxes(w, chunk, acc, &box);
        else
            store_chunk(array_c(p), chunk, acc);
    } while (has_chunk(&walk));
}

#endif
