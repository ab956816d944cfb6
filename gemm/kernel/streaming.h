/* The streaming family, for every target: a large A that is read once, against a thin B.
 *
 * Nothing is reused, so operands skip shared memory. A block's warps all work on its one small tile and
 * take turns along k, each with a whole tile of loads in flight. Then they add their sums. */
#ifndef GEMMLET_GEMM_KERNEL_STREAMING_H
#define GEMMLET_GEMM_KERNEL_STREAMING_H

#include "gemm/kernel/epilogue.h"
#include "gemm/kernel/multiply.h"
#include "gemm/kernel/stream.h"

/* While it multiplies, a warp holds the whole tile. In the epilogue it has one row of fragments. */
ARCH_DEVICE int tile_frags(void)
{
    return cfg.a.rows / cfg.a.frag_rows;
}

ARCH_DEVICE int row_words(void)
{
    return cfg.b.frags * cfg.frag_words;
}

ARCH_DEVICE void multiply_runs(uint32_t *sums, const struct stream *a, const uint32_t *a_runs,
                               const struct stream *b, const uint32_t *b_runs)
{
    uint32_t x[cfg.a.rows / cfg.a.frag_rows * cfg.step_words], y[cfg.b.frags * cfg.step_words];
    arrange_fragments(a, x, a_runs);
    arrange_fragments(b, y, b_runs);
    multiply_fragments(input_type(), sums, x, tile_frags(), y, cfg.b.frags);
}

/* Returns the first of this warp's tiles that it leaves undone. */
ARCH_DEVICE int stream_quickly(uint32_t *sums, const struct stream *a, const struct stream *b, int tile,
                               int end)
{
    uint32_t a_runs[cfg.steps][4 * cfg.a.copies], b_runs[cfg.steps][4 * cfg.b.copies];
    ARCH_UNROLL
    for (int step = 0; step < cfg.steps; step++) {
        clear_words(a_runs[step], 4 * cfg.a.copies);
        clear_words(b_runs[step], 4 * cfg.b.copies);
    }
    ARCH_ROLLED
    for (; tile < end; tile += cfg.warps_m) {
        const char *a_patch = a->patch + stream_offset(a, 0, (int64_t)tile * cfg.tile_k);
        const char *b_patch = b->patch + stream_offset(b, 0, (int64_t)tile * cfg.tile_k);
        ARCH_UNROLL
        for (int step = 0; step < cfg.steps; step++)
            load_quickly(a, a_runs[step], a_patch, step * cfg.step_k);
        ARCH_UNROLL
        for (int step = 0; step < cfg.steps; step++)
            load_quickly(b, b_runs[step], b_patch, step * cfg.step_k);
        ARCH_UNROLL
        for (int step = 0; step < cfg.steps; step++)
            multiply_runs(sums, a, a_runs[step], b, b_runs[step]);
    }
    return tile;
}

/* Takes the rest a step at a time, as there are registers for no more. */
ARCH_DEVICE void stream_by_steps(uint32_t *sums, const struct stream *a, const struct stream *b, int tile,
                                 int end, int64_t k_size)
{
    ARCH_ROLLED
    for (int step = 0; tile < end; step = (step + 1) % cfg.steps, tile += step == 0 ? cfg.warps_m : 0) {
        int64_t k = (int64_t)tile * cfg.tile_k + step * cfg.step_k;
        uint32_t a_runs[4 * cfg.a.copies], b_runs[4 * cfg.b.copies];
        if (k >= k_size)
            break;
        if (k > 0 && k + 2 * cfg.step_k <= k_size) {
            uint32_t a_pairs[8 * cfg.a.copies], b_pairs[8 * cfg.b.copies];
            clear_words(a_pairs, 8 * cfg.a.copies);
            clear_words(b_pairs, 8 * cfg.b.copies);
            load_unaligned(a, a_pairs, a->patch + stream_offset(a, 0, k));
            load_unaligned(b, b_pairs, b->patch + stream_offset(b, 0, k));
            settle_runs(a, a_runs, a_pairs);
            settle_runs(b, b_runs, b_pairs);
        } else {
            load_carefully(a, a_runs, k, k_size);
            load_carefully(b, b_runs, k, k_size);
        }
        multiply_runs(sums, a, a_runs, b, b_runs);
    }
}

/* Shared memory starts with each warp's tile of sums, row by row with one sum of padding. */
ARCH_DEVICE arch_shared partial_at(int warp, int row, int col)
{
    return arch_shared_base() + warp * cfg.stage_bytes + (row * (cfg.b.rows + 1) + col) * 4;
}

/* After those come the staging memory, then a cluster's inbox and its barrier. */
ARCH_DEVICE arch_shared streaming_staging(int warp)
{
    return partial_at(cfg.warps_m, 0, 0) + warp * cfg.staging_bytes;
}

ARCH_DEVICE arch_shared streaming_inbox(void)
{
    return streaming_staging(tile_frags());
}

ARCH_DEVICE void share_sums(const uint32_t *sums, int warp)
{
    ARCH_UNROLL
    for (int index = 0; index < tile_frags() * row_words(); index++) {
        int sum = index % cfg.frag_words, frag = index / cfg.frag_words;
        int row = tile_row(&cfg.a, frag / cfg.b.frags, sum_row(this_lane(), sum));
        int col = tile_row(&cfg.b, frag % cfg.b.frags, sum_col(this_lane(), sum));
        arch_shared_store(4, partial_at(warp, row, col), sums + index);
    }
}

/* Every thread adds up some elements of the tile, into the first warp's copy. */
ARCH_DEVICE void add_across_warps(void)
{
    ARCH_ROLLED
    for (int element = arch_thread(); element < cfg.a.rows * cfg.b.rows; element += cfg.threads) {
        int row = element / cfg.b.rows, col = element % cfg.b.rows;
        uint32_t parts[cfg.warps_m];
        float total = 0;
        ARCH_UNROLL
        for (int warp = 0; warp < cfg.warps_m; warp++)
            arch_shared_load(4, parts + warp, partial_at(warp, row, col));
        ARCH_UNROLL
        for (int warp = 0; warp < cfg.warps_m; warp++)
            total += arch_as_float(parts[warp]);
        parts[0] = arch_float_bits(total);
        arch_shared_store(4, partial_at(0, row, col), parts);
    }
}

/* Whole block. Leaves the tile's sums in the first warp's copy. */
ARCH_DEVICE void stream_tile(const struct gemm_params *p, const struct array *large, struct work work,
                             int warp)
{
    struct stream a = open_stream(&cfg.a, ARCH_A, large, work.entry, work.row, p->m);
    struct stream b = open_stream(&cfg.b, ARCH_B, &p->b, work.entry, work.col, p->n);
    int end = work.k_first + work.k_count;
    uint32_t tile[cfg.a.rows / cfg.a.frag_rows * cfg.b.frags * cfg.frag_words];
    clear_words(tile, tile_frags() * row_words());
    arch_wait_for_predecessor();
    arch_launch_dependents();

    int next = stream_quickly(tile, &a, &b, work.k_first + warp,
                              a.quick && b.quick ? clamp(p->k / cfg.tile_k, end) : 0);
    stream_by_steps(tile, &a, &b, next, end, p->k);
    share_sums(tile, warp);
    arch_shared_sync(); /* every warp's sums are there */
    add_across_warps();
    arch_shared_sync(); /* and so is their total */
}

ARCH_DEVICE void take_row(uint32_t *sums, int warp)
{
    ARCH_UNROLL
    for (int index = 0; index < row_words(); index++) {
        int sum = index % cfg.frag_words,
            col = index / cfg.frag_words * cfg.b.frag_rows + sum_col(this_lane(), sum);
        arch_shared_load(4, sums + index,
                         partial_at(0, warp * cfg.a.frag_rows + sum_row(this_lane(), sum), col));
    }
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_streaming(ARCH_GRID_CONSTANT struct gemm_params params)
{
    const struct gemm_params *p = &params;
    struct seat seat = take_seat(&p->order);
    struct work work = find_work(&p->order, seat, seat.cluster);
    int warp = this_warp();
    uint32_t sums[cfg.sum_words];
    if (ARCH_HAS(ARCH_CLUSTERS) && p->order.cluster_k > 1 && arch_thread() == 0)
        open_inbox(&p->order, seat, streaming_inbox() + cfg.inbox_bytes);
    if (cfg.halves > 1) { /* nothing is reused, so the gate's product may as well come first */
        stream_tile(p, &p->gate, work, warp);
        take_row(sums + row_words(), warp % tile_frags());
        arch_shared_sync(); /* its total may be overwritten */
    }
    stream_tile(p, &p->a, work, warp);
    if (warp >= tile_frags())
        return;
    take_row(sums, warp);
    if (ARCH_HAS(ARCH_CLUSTERS) && p->order.cluster_k > 1)
        add_across_cluster(&p->order, seat, sums, streaming_inbox(), streaming_inbox() + cfg.inbox_bytes);
    struct place place = owned_place(&p->order, seat, work, warp * cfg.a.frag_rows);
    epilogue(p, seat, work, warp, sums, place, anticipate(p, place), streaming_staging(warp));
}

#endif
