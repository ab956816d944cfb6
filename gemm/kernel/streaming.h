/* The streaming family, for every target: a large A that is read once, against a thin B.
 *
 * Nothing is reused, so operands skip shared memory. A block's warps all work on its one small tile and
 * take turns along k, each with a whole tile of loads in flight. Then they add their accumulators. */

#include "gemm/kernel/epilogue/general.h"
#include "gemm/kernel/load/direct.h"
#include "gemm/kernel/schedule/split_k.h"

/* While it multiplies, a warp holds the whole tile. In the epilogue it has one row of fragments. */
ARCH_DEVICE int tile_frags(void)
{
    return (cfg.tile_m + cfg.frag_m - 1) / cfg.frag_m;
}

ARCH_DEVICE int row_words(void)
{
    return cfg.frags_n * cfg.frag_words;
}

/* Gives f16 fragments of the low halves of the words, and then as many of the high halves. */
ARCH_DEVICE void widen_fragments(const struct stream *stream, uint32_t *wide, const uint32_t *frags)
{
    int words = stream->operand->frags * cfg.step_words;
    if (stream->input->type == ARCH_E4M3) {
        ARCH_UNROLL
        for (int w = 0; w < 2 * words; w++)
            wide[w] = arch_widen_fp8(ARCH_E4M3, frags[w % words] >> w / words * 16);
    } else {
        ARCH_UNROLL
        for (int w = 0; w < 2 * words; w++)
            wide[w] = arch_widen_fp8(ARCH_E5M2, frags[w % words] >> w / words * 16);
    }
}

/* NVIDIA's FP8 goes as f16, which is exact. That keeps up with memory, needs no promoting, and has one code
 * for the four pairs of formats. */
ARCH_DEVICE void multiply_as_f16(uint32_t *acc, const struct stream *a, const uint32_t *x,
                                 const struct stream *b, const uint32_t *y)
{
    uint32_t wide_x[2 * cfg.operands[OPERAND_A].frags * cfg.step_words],
        wide_y[2 * cfg.operands[OPERAND_B].frags * cfg.step_words];
    widen_fragments(a, wide_x, x);
    widen_fragments(b, wide_y, y);
    ARCH_UNROLL
    for (int half = 0; half < 2; half++)
        multiply_fragments(ARCH_F16, acc, wide_x + half * a->operand->frags * cfg.step_words,
                           a->operand->frags, wide_y + half * b->operand->frags * cfg.step_words,
                           b->operand->frags);
}

ARCH_DEVICE void multiply_runs(const struct gemm_params *p, uint32_t *acc, const struct stream *a,
                               const uint32_t *a_runs, const struct stream *b, const uint32_t *b_runs)
{
    uint32_t x[cfg.operands[OPERAND_A].frags * cfg.step_words],
        y[cfg.operands[OPERAND_B].frags * cfg.step_words];
    arrange_fragments(a, x, a_runs);
    arrange_fragments(b, y, b_runs);
    if (cfg.type == ARCH_E4M3 && arch_unit_is_nvidia(ARCH_UNIT)) {
        multiply_as_f16(acc, a, x, b, y);
        return;
    }
    /* In a loop over the formats, clang would move x and y to local memory. */
#define IF_FORMATS(formats)                                                              \
    if (cfg.type == ARCH_E4M3 ? fp8_formats(p) == (formats) : (formats) == input_type()) \
    multiply_fragments(formats, acc, x, a->operand->frags, y, b->operand->frags)
    IF_FORMATS(input_type());
    IF_FORMATS(ARCH_E5M2);
    IF_FORMATS(ARCH_E4M3_E5M2);
    IF_FORMATS(ARCH_E5M2_E4M3);
#undef IF_FORMATS
}

/* Starts all of a tile's loads. Elements of a word or more need no shifting, so they can all be in flight
 * whatever their alignment, and at the end of k. */
ARCH_DEVICE void load_tile(const struct stream *stream, uint32_t *runs, const char *patch, int64_t k,
                           int64_t k_size)
{
    int words = 4 * stream->operand->copies;
    if (input_bytes() < 4 || (stream->quick && k + cfg.tile_k <= k_size)) {
        ARCH_UNROLL
        for (int step = 0; step < cfg.steps; step++)
            load_quickly(stream, runs + step * words, patch, step * step_depth());
    } else {
        ARCH_UNROLL
        for (int step = 0; step < cfg.steps; step++)
            load_carefully(stream, runs + step * words, k + step * step_depth(), k_size);
    }
}

/* Returns the first of this warp's tiles that it leaves undone. */
ARCH_DEVICE int stream_quickly(const struct gemm_params *p, uint32_t *acc, const struct stream *a,
                               const struct stream *b, int tile, int end, int64_t k_size)
{
    int a_words = 4 * a->operand->copies, b_words = 4 * b->operand->copies; /* of a step */
    uint32_t a_runs[cfg.steps * 4 * cfg.operands[OPERAND_A].copies],
        b_runs[cfg.steps * 4 * cfg.operands[OPERAND_B].copies];
    clear_words(a_runs, cfg.steps * a_words);
    clear_words(b_runs, cfg.steps * b_words);
    ARCH_ROLLED
    for (; tile < end; tile += cfg.warps_m) {
        int64_t k = (int64_t)tile * cfg.tile_k;
        const char *a_patch = a->patch + stream_offset(a, 0, k), *b_patch = b->patch + stream_offset(b, 0, k);
        load_tile(a, a_runs, a_patch, k, k_size);
        load_tile(b, b_runs, b_patch, k, k_size);
        ARCH_UNROLL
        for (int step = 0; step < cfg.steps; step++)
            multiply_runs(p, acc, a, a_runs + step * a_words, b, b_runs + step * b_words);
    }
    return tile;
}

ARCH_DEVICE void load_both(const struct stream *a, uint32_t *a_runs, const struct stream *b, uint32_t *b_runs,
                           int64_t k, int64_t k_size, bool inner)
{
    uint32_t a_pairs[8 * cfg.operands[OPERAND_A].copies], b_pairs[8 * cfg.operands[OPERAND_B].copies];
    start_step(a, a_pairs, k, k_size, inner);
    start_step(b, b_pairs, k, k_size, inner);
    finish_step(a, a_runs, a_pairs, inner);
    finish_step(b, b_runs, b_pairs, inner);
}

/* Takes the rest a step at a time, as there are registers for no more. */
ARCH_DEVICE void stream_by_steps(const struct gemm_params *p, uint32_t *acc, const struct stream *a,
                                 const struct stream *b, int tile, int end, int64_t k_size)
{
    ARCH_ROLLED
    for (int step = 0; tile < end; step = (step + 1) % cfg.steps, tile += step == 0 ? cfg.warps_m : 0) {
        int64_t k = (int64_t)tile * cfg.tile_k + step * step_depth();
        uint32_t a_runs[4 * cfg.operands[OPERAND_A].copies], b_runs[4 * cfg.operands[OPERAND_B].copies];
        if (k >= k_size)
            break;
        if (k > 0 && k + 2 * step_depth() <= k_size)
            load_both(a, a_runs, b, b_runs, k, k_size, true);
        else
            load_both(a, a_runs, b, b_runs, k, k_size, false);
        multiply_runs(p, acc, a, a_runs, b, b_runs);
    }
}

/* Shared memory starts with each warp's tile of accumulators, row by row with one accumulator of padding. If
 * lanes split k, their slices of an element stand side by side. */
ARCH_DEVICE arch_shared partial_at(int warp, int row, int col)
{
    return arch_shared_base() + warp * cfg.stage_bytes +
           (row * (cfg.tile_n * lane_slices() + 1) + col * lane_slices()) * cfg.acc_bytes;
}

ARCH_DEVICE void share_accs(const uint32_t *acc, int warp)
{
    const struct operand *a = &cfg.operands[OPERAND_A], *b = &cfg.operands[OPERAND_B];
    ARCH_UNROLL
    for (int index = 0; index < a->frags * b->frags * frag_accs(); index++) {
        int element = index % frag_accs(), frag = index / frag_accs();
        int row = is_narrow_tile() ? square_row() + element / FMA_SIDE
                                   : tile_row(a, frag / b->frags, acc_row(this_lane(), element));
        int col = is_narrow_tile() ? frag * FMA_SIDE + element % FMA_SIDE
                                   : tile_row(b, frag % b->frags, acc_col(this_lane(), element));
        arch_shared_store(cfg.acc_bytes, partial_at(warp, row, col) + lane_slice() * cfg.acc_bytes,
                          acc + index * cfg.acc_bytes / 4);
    }
}

/* Every thread adds up some elements of the tile, into the first warp's copy. */
ARCH_DEVICE void add_across_warps(void)
{
    ARCH_ROLLED
    for (int element = arch_thread(); element < cfg.tile_m * cfg.tile_n; element += cfg.threads) {
        int row = element / cfg.tile_n, col = element % cfg.tile_n;
        uint32_t total[2] = {0, 0}, part[2];
        ARCH_UNROLL
        for (int i = 0; i < cfg.warps_m * lane_slices(); i++) {
            arch_shared_load(cfg.acc_bytes, part,
                             partial_at(i / lane_slices(), row, col) + i % lane_slices() * cfg.acc_bytes);
            add_words(total, part, cfg.acc_bytes / 4);
        }
        arch_shared_store(cfg.acc_bytes, partial_at(0, row, col), total);
    }
}

/* Whole block. Leaves the tile's accumulators in the first warp's copy. */
ARCH_DEVICE void stream_tile(const struct gemm_params *p, int large, struct work_tile work, int warp)
{
    struct stream a = open_stream(p, large, work);
    struct stream b = open_stream(p, OPERAND_B, work);
    int end = work.k_begin + work.k_tiles;
    uint32_t tile[cfg.operands[OPERAND_A].frags * cfg.operands[OPERAND_B].frags * cfg.frag_words];
    clear_words(tile, a.operand->frags * b.operand->frags * cfg.frag_words);
    arch_wait_for_predecessor();
    arch_launch_dependents();

    int whole = a.quick && b.quick && !a.rounds && !b.rounds ? clamp(work.k_end / cfg.tile_k, end) : 0;
    int next =
        stream_quickly(p, tile, &a, &b, work.k_begin + warp, input_bytes() < 4 ? whole : end, work.k_end);
    if (input_bytes() < 4)
        stream_by_steps(p, tile, &a, &b, next, end, work.k_end);
    share_accs(tile, warp);
    arch_shared_sync(); /* every warp's accumulators are there */
    add_across_warps();
    arch_shared_sync(); /* and so is their total */
}

ARCH_DEVICE void take_row(uint32_t *acc, int warp)
{
    ARCH_UNROLL
    for (int index = 0; index < cfg.frags_n * frag_accs(); index++) {
        int element = index % frag_accs(), row = warp * cfg.frag_m + acc_row(this_lane(), element);
        int col = index / frag_accs() * cfg.frag_n + acc_col(this_lane(), element);
        arch_shared from =
            is_narrow_tile() ? partial_at(0, row % cfg.tile_m, col % cfg.tile_n) : partial_at(0, row, col);
        arch_shared_load(cfg.acc_bytes, acc + index * cfg.acc_bytes / 4, from);
    }
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_streaming(ARCH_GRID_CONSTANT struct gemm_params params)
{
    const struct gemm_params *p = &params;
    struct scheduler scheduler = cluster_scheduler(p);
    struct work_tile work = first_tile(&scheduler);
    int warp = this_warp();
    uint32_t acc[cfg.acc_words];
    /* After the warps' tiles come the staging memory, and a cluster's reduction buffer and barrier. */
    arch_shared staging = partial_at(cfg.warps_m, 0, 0), buffer = staging + tile_frags() * cfg.staging_bytes;
    if (cluster_splits_k(&scheduler) && arch_thread() == 0)
        open_cluster_reduction(&scheduler, buffer + cfg.reduction_bytes);
    if (cfg.products > 1) { /* nothing is reused, so each product goes alone */
        stream_tile(p, OPERAND_FURTHER, work, warp);
        take_row(acc + row_words(), warp % tile_frags());
        arch_shared_sync(); /* its total may be overwritten */
    }
    stream_tile(p, OPERAND_A, work, warp);
    if (warp >= tile_frags())
        return;
    take_row(acc, warp);
    if (cluster_splits_k(&scheduler))
        reduce_in_cluster(&scheduler, acc, buffer, buffer + cfg.reduction_bytes);
    if (is_narrow_tile()) { /* the epilogue's fragments reach past it */
        work.m_end = least(work.m_end, work.m0 + cfg.tile_m);
        work.n_end = least(work.n_end, work.n0 + cfg.tile_n);
    }
    struct warp_tile tile = owned_tile(&scheduler, work, warp * cfg.frag_m, 0);
    struct pair_values biases = prefetch_terms(p, tile);
    if (reduce_in_grid(&scheduler, warp, acc, tile))
        general_epilogue(p, no_target(), acc, tile, biases, staging + warp * cfg.staging_bytes, false);
}
