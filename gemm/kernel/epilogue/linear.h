/* The linear epilogue of the warpgroup family: C = alpha scales A B + biases + beta addend.
 *
 * It takes one term at a time through all of a warp's accumulators, where they stand, and then stores them.
 * The steps and their roundings are the general epilogue's, so the two give the same bits. A rolled loop
 * makes a strip's values, and only their last instruction is repeated.
 *
 * A lean kernel serves only the usual layer, in straight-line code: a C of the inputs' 16-bit type, one bias,
 * and a row-major addend. */
#include "gemm/kernel/epilogue/load_tma.h"
#include "gemm/kernel/epilogue/terms.h"

enum { MOST_STRIP_WORDS = 32 };

/* ---- Terms ---- */

ARCH_DEVICE void read_pair(const struct gemm_params *p, arch_shared staging, uint32_t strip,
                           enum pair_join join, uint32_t *x)
{
    uint32_t across = cfg.frags_n / cfg.strip_frags;
    int lane = fresh_lane(), i = (int)(strip / across), first = (int)(strip % across) * cfg.strip_frags;
    ARCH_UNROLL
    for (int j = 0; j < cfg.strip_frags; j++)
        join_pair(p, staging, lane, i, first + j, join, p->alpha, x + 8 * j);
}

/* The values of a term, HAS_SCALES, HAS_BIASES or HAS_ADDEND, for a strip. The staging memory has the biases
 * in its first half and the scales in its second, and later the addend. */
ARCH_DEVICE void read_term(const struct gemm_params *p, int term, arch_shared staging, int strip, uint32_t *x)
{
    if (term == HAS_SCALES)
        read_pair(p, staging + cfg.staging_bytes / 2, strip, JOIN_SCALES, x);
    else if (term == HAS_BIASES)
        read_pair(p, staging, strip, JOIN_BIASES, x);
    else if (c_is(p, ARCH_BF16))
        read_strip(p, ARCH_BF16, staging, strip, x);
    else if (c_is(p, ARCH_F16))
        read_strip(p, ARCH_F16, staging, strip, x);
    else
        read_strip(p, ARCH_F32, staging, strip, x);
}

/* A strip's accumulators times x, plus `constant`; or else plus x times `constant`. `strip` may vary. */
ARCH_DEVICE void combine_strip(uint32_t *acc, int strip, const uint32_t *x, bool scales, bool exact,
                               number constant)
{
    int words = cfg.strip_frags * 8;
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

/* Whether a matrix's first round loads during the main loop, as no vector needs the staging memory. */
ARCH_DEVICE bool matrix_leads(const struct gemm_params *p)
{
    int terms = cfg.activates ? p->terms & ~(HAS_SAVE | HAS_ACTIVATION) : p->terms;
    return cfg.epilogue == EPILOGUE_LINEAR &&
           (terms == HAS_ADDEND || (cfg.activates && terms == HAS_DERIVATIVE));
}

/* Whole warp. Reads a strip of a row-major matrix of the inputs' 16-bit type. `strip` is a constant, and
 * counts up. */
ARCH_DEVICE void read_usual_strip(const struct warpgroup_params *w, struct warp_tile tile,
                                  struct staging *staging, int strip, uint32_t *x)
{
    const struct layout layout = {2, cfg.strip_frags, true, true};
    int place = strip % round_strips(true);
    if (place == 0 && (strip > 0 || !matrix_leads(&w->gemm)))
        request_round(w, tile, staging, strip);
    if (place == 0)
        await_round(staging);
    move_row(false, input_type(), layout, staging->start + place * cfg.strip_frags * NARROW_FRAG_BYTES,
             this_lane(), x);
}

ARCH_DEVICE void add_bias(const struct gemm_params *p, arch_shared staging, enum pair_join join,
                          uint32_t *acc)
{
    ARCH_UNROLL
    for (int strip = 0; strip < strip_count(); strip++) {
        uint32_t x[MOST_STRIP_WORDS];
        read_pair(p, staging, strip, join, x);
        combine_strip(acc, strip, x, false, false, number_of(1));
    }
}

ARCH_DEVICE void apply_term(const struct warpgroup_params *w, int term, struct warp_tile tile,
                            struct staging *staging, uint32_t *acc)
{
    const struct gemm_params *p = &w->gemm;
    number weight = term == HAS_ADDEND ? p->beta : is_exact(p) ? 1 : number_of(1);
    uint32_t x[MOST_STRIP_WORDS];
    if (cfg.box_frags && term == HAS_BIASES && !p->epilogue.biases[0].rows.type) {
        add_bias(p, staging->start, JOIN_COLS, acc);
    } else if (cfg.lean && term == HAS_BIASES) {
        add_bias(p, staging->start, JOIN_ROWS, acc);
    } else if (cfg.lean) {
        ARCH_UNROLL
        for (int strip = 0; strip < strip_count(); strip++) {
            read_usual_strip(w, tile, staging, strip, x);
            combine_strip(acc, strip, x, false, false, p->beta);
        }
    } else {
        ARCH_ROLLED
        for (int strip = 0, next_round = term == HAS_ADDEND ? 0 : -1; strip < strip_count(); strip++) {
            if (strip == next_round) {
                if (strip > 0 || !matrix_leads(p))
                    request_round(w, tile, staging, strip);
                await_round(staging);
                next_round += round_strips(is_narrow(p->c_mapping.type));
            }
            read_term(p, term, staging->start, strip, x);
            if (term == HAS_SCALES)
                combine_strip(acc, strip, x, true, false, p->zero);
            else if (is_exact(p))
                combine_strip(acc, strip, x, false, true, weight);
            else
                combine_strip(acc, strip, x, false, false, weight);
        }
    }
}

/* Whole warp, after the main loop. Puts the vectors in the staging memory. */
ARCH_DEVICE void linear_stage(const struct gemm_params *p, struct warp_tile tile, struct pair_values biases,
                              arch_shared staging)
{
    const struct vector_pair *scales = &p->epilogue.scales[0];
    if (p->terms & HAS_BIASES)
        stage_pair(p, &p->epilogue.biases[0], biases, staging, false);
    if (!cfg.lean && p->terms & HAS_SCALES)
        stage_pair(p, scales, load_pair(scales, tile), staging + cfg.staging_bytes / 2, true);
}

/* Whole warp. Applies every term. */
ARCH_DEVICE void linear_terms(const struct warpgroup_params *w, uint32_t *acc, struct warp_tile tile,
                              struct staging *staging)
{
    const struct gemm_params *p = &w->gemm;
    if (is_exact(p)) {
        if (p->alpha != 1)
            scale_words(true, p->alpha, 0, acc, cfg.acc_words);
    } else {
        integers_to_floats(acc, cfg.acc_words);
        if (!(p->terms & HAS_SCALES))
            scale_words_if_needed(p, p->alpha, acc, cfg.acc_words);
    }
    ARCH_ROLLED
    for (int terms = p->terms & (HAS_SCALES | HAS_BIASES | HAS_ADDEND); terms; terms &= terms - 1)
        apply_term(w, terms & -terms, tile, staging, acc);
    arch_warp_sync(); /* every lane has read its terms */
}

/* ---- Storing ---- */

/* Whole warp. A chunk of a 32-bit C is two boxes, unless it is one fragment. `box` is the half of the staging
 * memory that comes next. */
ARCH_DEVICE void store_chunk_boxes(const struct gemm_params *p, struct target c, struct chunk chunk,
                                   uint32_t *z, int *box)
{
    int half = (cfg.chunk_frags + 1) / 2;
    bool narrow = c_is(p, ARCH_BF16) || c_is(p, ARCH_F16);
    ARCH_UNROLL
    for (int j = 0; j < cfg.chunk_frags; j += half) {
        if (j * ARCH_MMA_SIDE >= chunk.cols || (j > 0 && narrow))
            break;
        await_boxes(1);
        if (j == 0 && c_is(p, ARCH_BF16) && !cfg.box_frags)
            move_c_box(p, true, ARCH_BF16, z, cfg.chunk_frags, chunk.staging + *box);
        else if (j == 0 && c_is(p, ARCH_F16) && !cfg.box_frags)
            move_c_box(p, true, ARCH_F16, z, cfg.chunk_frags, chunk.staging + *box);
        else
            move_c_box(p, true, ARCH_F32, z + fragment_at(0, j), half, chunk.staging + *box);
        send_box(c, chunk.staging + *box, chunk.at.row, chunk.at.col + j * ARCH_MMA_SIDE,
                 p->c_mapping.by_rows);
        *box ^= cfg.staging_bytes / 2;
    }
}

/* Whole warp. Lanes store what TMA cannot: an unaligned C, a ragged end of its lines, or part of a box. */
ARCH_DEVICE void linear_store(const struct gemm_params *p, struct target c, uint32_t *acc,
                              struct warp_tile tile, arch_shared staging)
{
    if (goes_straight(p, c)) {
        if (p->c_mapping.by_rows)
            store_boxes(c, acc, tile, staging, true);
        else
            store_boxes(c, acc, tile, staging, false);
        return;
    }
    struct chunk_walk walk = {tile, 0, 0};
    int box = 0;
    ARCH_ROLLED
    do {
        struct chunk chunk = take_chunk(&walk, tile, acc, staging);
        if (c.map && !cfg.lean)
            store_chunk_boxes(p, c, chunk, acc, &box);
        else
            store_chunk(array_c(p), chunk, acc);
    } while (has_chunk(&walk));
}
