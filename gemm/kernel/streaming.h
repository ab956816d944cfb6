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
    return cfg.tile_m / cfg.frag_m;
}

ARCH_DEVICE int row_words(void)
{
    return cfg.frags_n * cfg.frag_words;
}

ARCH_DEVICE void multiply_runs(uint32_t *acc, const struct stream *a, const uint32_t *a_runs,
                               const struct stream *b, const uint32_t *b_runs)
{
    uint32_t x[cfg.tile_m / cfg.frag_m * cfg.step_words], y[cfg.frags_n * cfg.step_words];
    arrange_fragments(a, x, a_runs);
    arrange_fragments(b, y, b_runs);
    multiply_fragments(input_type(), acc, x, tile_frags(), y, cfg.frags_n);
}

/* Returns the first of this warp's tiles that it leaves undone. */
ARCH_DEVICE int stream_quickly(uint32_t *acc, const struct stream *a, const struct stream *b, int tile,
                               int end)
{
    uint32_t a_runs[cfg.steps][4 * cfg.operands[OPERAND_A].copies],
        b_runs[cfg.steps][4 * cfg.operands[OPERAND_B].copies];
    ARCH_UNROLL
    for (int step = 0; step < cfg.steps; step++) {
        clear_words(a_runs[step], 4 * cfg.operands[OPERAND_A].copies);
        clear_words(b_runs[step], 4 * cfg.operands[OPERAND_B].copies);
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
            multiply_runs(acc, a, a_runs[step], b, b_runs[step]);
    }
    return tile;
}

/* Takes the rest a step at a time, as there are registers for no more. */
ARCH_DEVICE void stream_by_steps(uint32_t *acc, const struct stream *a, const struct stream *b, int tile,
                                 int end, int64_t k_size)
{
    ARCH_ROLLED
    for (int step = 0; tile < end; step = (step + 1) % cfg.steps, tile += step == 0 ? cfg.warps_m : 0) {
        int64_t k = (int64_t)tile * cfg.tile_k + step * cfg.step_k;
        uint32_t a_runs[4 * cfg.operands[OPERAND_A].copies], b_runs[4 * cfg.operands[OPERAND_B].copies];
        if (k >= k_size)
            break;
        if (k > 0 && k + 2 * cfg.step_k <= k_size) {
            uint32_t a_pairs[8 * cfg.operands[OPERAND_A].copies], b_pairs[8 * cfg.operands[OPERAND_B].copies];
            load_unaligned(a, a_pairs, k);
            load_unaligned(b, b_pairs, k);
            align_runs(a, a_runs, a_pairs);
            align_runs(b, b_runs, b_pairs);
        } else {
            load_carefully(a, a_runs, k, k_size);
            load_carefully(b, b_runs, k, k_size);
        }
        multiply_runs(acc, a, a_runs, b, b_runs);
    }
}

/* Shared memory starts with each warp's tile of accumulators, row by row with one accumulator of padding. */
ARCH_DEVICE arch_shared partial_at(int warp, int row, int col)
{
    return arch_shared_base() + warp * cfg.stage_bytes + (row * (cfg.tile_n + 1) + col) * 4;
}

ARCH_DEVICE void share_accs(const uint32_t *acc, int warp)
{
    ARCH_UNROLL
    for (int index = 0; index < tile_frags() * row_words(); index++) {
        int element = index % cfg.frag_words, frag = index / cfg.frag_words;
        int row = tile_row(&cfg.operands[OPERAND_A], frag / cfg.frags_n, acc_row(this_lane(), element));
        int col = tile_row(&cfg.operands[OPERAND_B], frag % cfg.frags_n, acc_col(this_lane(), element));
        arch_shared_store(4, partial_at(warp, row, col), acc + index);
    }
}

/* Every thread adds up some elements of the tile, into the first warp's copy. */
ARCH_DEVICE void add_across_warps(void)
{
    ARCH_ROLLED
    for (int element = arch_thread(); element < cfg.tile_m * cfg.tile_n; element += cfg.threads) {
        int row = element / cfg.tile_n, col = element % cfg.tile_n;
        uint32_t total = 0, part;
        ARCH_UNROLL
        for (int warp = 0; warp < cfg.warps_m; warp++) {
            arch_shared_load(4, &part, partial_at(warp, row, col));
            total = arch_float_bits(arch_add(arch_as_float(total), arch_as_float(part)));
        }
        arch_shared_store(4, partial_at(0, row, col), &total);
    }
}

/* Whole block. Leaves the tile's accumulators in the first warp's copy. */
ARCH_DEVICE void stream_tile(const struct gemm_params *p, int large, struct work_tile work, int warp)
{
    struct stream a = open_stream(&cfg.operands[large], &p->operands[large], work);
    struct stream b = open_stream(&cfg.operands[OPERAND_B], &p->operands[OPERAND_B], work);
    int end = work.k_begin + work.k_tiles;
    uint32_t tile[cfg.tile_m / cfg.frag_m * cfg.frags_n * cfg.frag_words];
    clear_words(tile, tile_frags() * row_words());
    arch_wait_for_predecessor();
    arch_launch_dependents();

    int next = stream_quickly(tile, &a, &b, work.k_begin + warp,
                              a.quick && b.quick ? clamp(work.k_end / cfg.tile_k, end) : 0);
    stream_by_steps(tile, &a, &b, next, end, work.k_end);
    share_accs(tile, warp);
    arch_shared_sync(); /* every warp's accumulators are there */
    add_across_warps();
    arch_shared_sync(); /* and so is their total */
}

ARCH_DEVICE void take_row(uint32_t *acc, int warp)
{
    ARCH_UNROLL
    for (int index = 0; index < row_words(); index++) {
        int element = index % cfg.frag_words, row = warp * cfg.frag_m + acc_row(this_lane(), element);
        int col = index / cfg.frag_words * cfg.frag_n + acc_col(this_lane(), element);
        arch_shared_load(4, acc + index, partial_at(0, row, col));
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
    struct warp_tile tile = owned_tile(&scheduler, work, warp * cfg.frag_m, 0);
    struct pair_values biases = prefetch_terms(p, tile);
    if (reduce_in_grid(&scheduler, warp, acc, tile))
        general_epilogue(p, no_target(), acc, tile, biases, staging + warp * cfg.staging_bytes);
}
