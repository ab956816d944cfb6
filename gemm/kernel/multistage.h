/* The multistage family, for every target. A team of warps copies tiles of A and B through a ring of
 * stages in shared memory, and multiplies the oldest while the newer ones are on their way. */
#ifndef GEMMLET_GEMM_KERNEL_MULTISTAGE_H
#define GEMMLET_GEMM_KERNEL_MULTISTAGE_H

#include "gemm/kernel/epilogue.h"
#include "gemm/kernel/fetch.h"
#include "gemm/kernel/multiply.h"

struct feed {
    struct source a, b;
    int64_t k;
    uint32_t *held; /* A's pieces, then B's */
};

ARCH_DEVICE void feed_start(struct feed *feed, arch_shared stage, int tile, int share, int shares)
{
    fetch_start(&cfg.a, &feed->a, feed->k, feed->held, stage, tile, share, shares);
    fetch_start(&cfg.b, &feed->b, feed->k, feed->held + 4 * cfg.a.copies, stage, tile, share, shares);
}

ARCH_DEVICE void feed_finish(struct feed *feed, arch_shared stage, int tile)
{
    fetch_finish(&cfg.a, &feed->a, feed->held, stage, tile);
    fetch_finish(&cfg.b, &feed->b, feed->held + 4 * cfg.a.copies, stage, tile);
    if (ARCH_HAS(ARCH_ASYNC_COPY))
        arch_copy_commit();
}

ARCH_DEVICE void await_oldest_tile(void)
{
    if (ARCH_HAS(ARCH_ASYNC_COPY))
        arch_copy_wait(cfg.stages - 2); /* this thread's share of the tile has landed */
    arch_shared_sync();                 /* so has everyone's, and the stage before it is free */
}

/* `row` and `col` are the corner of this warp's part of the tile. */
ARCH_DEVICE void multiply_tiles(uint32_t *sums, struct feed *feed, arch_shared ring, int tiles, int row,
                                int col)
{
    uint32_t a[2][cfg.a.frags * cfg.step_words], b[2][cfg.b.frags * cfg.step_words];
    uint32_t a_lane = lane_offset(&cfg.a, ARCH_A, row), b_lane = lane_offset(&cfg.b, ARCH_B, col);
    arch_shared last = ring + (cfg.stages - 1) * cfg.stage_bytes, stage = ring, spare = last;
    /* Asynchronous copies are spread between the products; loads into registers need all the time they can
     * get. */
    int shares = ARCH_HAS(ARCH_ASYNC_COPY) && cfg.stages > 2 && cfg.steps > 1 ? cfg.steps - 1 : 1;

    ARCH_ROLLED
    for (int tile = 0; tile < cfg.stages - 1; tile++) {
        feed_start(feed, ring + tile * cfg.stage_bytes, tile, 0, 1);
        feed_finish(feed, ring + tile * cfg.stage_bytes, tile);
    }
    await_oldest_tile();
    if (cfg.lookahead) {
        load_fragments(&cfg.a, a[0], stage, a_lane, 0);
        load_fragments(&cfg.b, b[0], stage, b_lane, 0);
    }
    ARCH_ROLLED
    for (int tile = 0; tile < tiles; tile++) {
        ARCH_UNROLL
        for (int step = 0; step < cfg.steps; step++) {
            int wanted = (step + cfg.lookahead) % cfg.steps;
            if (step < shares)
                feed_start(feed, spare, tile + cfg.stages - 1, step, shares);
            if (cfg.lookahead && wanted == 0) {
                feed_finish(feed, spare, tile + cfg.stages - 1);
                await_oldest_tile();
            }
            arch_shared from =
                cfg.lookahead && wanted == 0 ? (stage == last ? ring : stage + cfg.stage_bytes) : stage;
            load_fragments(&cfg.a, a[wanted & cfg.lookahead], from, a_lane, wanted);
            load_fragments(&cfg.b, b[wanted & cfg.lookahead], from, b_lane, wanted);
            multiply_fragments(sums, a[step & cfg.lookahead], cfg.a.frags, b[step & cfg.lookahead]);
            if (!cfg.matrix_unit)
                arch_compute_now(sums, cfg.sum_words);
        }
        if (!cfg.lookahead) {
            feed_finish(feed, spare, tile + cfg.stages - 1);
            await_oldest_tile();
        }
        spare = stage;
        stage = stage == last ? ring : stage + cfg.stage_bytes;
    }
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_multistage(ARCH_GRID_CONSTANT struct gemm_params params)
{
    const struct gemm_params *p = &params;
    int team_warps = cfg.warps_m * cfg.warps_n, warp = this_warp();
    int team = cfg.teams > 1 ? warp / team_warps : 0;
    warp -= team * team_warps;
    arch_shared ring = arch_shared_base() + team * (cfg.shared_bytes / cfg.teams);

    /* Teams share the block's barriers, so one that has no item repeats the last, and stores nothing. */
    struct seat seat = {arch_block(), 0, 0, 0, 0};
    int item = seat.cluster * cfg.teams + team;
    struct work work = find_work(&p->order, seat, least(item, p->order.items - 1));
    int row = warp / cfg.warps_n * cfg.a.frags * cfg.a.frag_rows;
    int col = warp % cfg.warps_n * cfg.b.frags * cfg.b.frag_rows;

    uint32_t sums[cfg.sum_words], held[4 * (cfg.a.copies + cfg.b.copies)];
    struct feed feed = {open_source(&cfg.a, &p->a, work, work.row, p->m, p->k),
                        open_source(&cfg.b, &p->b, work, work.col, p->n, p->k), p->k, held};
    clear_words(sums, cfg.sum_words);
    arch_launch_dependents();
    arch_wait_for_predecessor();
    multiply_tiles(sums, &feed, ring, work.k_count, row, col);

    arch_shared_sync(); /* the ring is free to stage the sums */
    struct place place = {work.entry, work.row + row, work.col + col, cfg.b.frags};
    if (item < p->order.items)
        epilogue(p, seat, work, warp, sums, place, ring + warp * cfg.staging_bytes);
}

#endif
