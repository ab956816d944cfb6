/* The multistage family, for every target. A team of warps copies tiles of A and B through a ring of
 * stages in shared memory, and multiplies the oldest while the newer ones are on their way. */
#ifndef GEMMLET_GEMM_KERNEL_MULTISTAGE_H
#define GEMMLET_GEMM_KERNEL_MULTISTAGE_H

#include "gemm/kernel/epilogue.h"
#include "gemm/kernel/fetch.h"
#include "gemm/kernel/multiply.h"
#include "gemm/kernel/wgmma.h"

struct feed {
    struct source a, b, gate;
    int64_t k;
    uint32_t *held; /* A's pieces, then B's, then the gate's */
};

ARCH_DEVICE void feed_start(struct feed *feed, arch_shared stage, int tile, int share, int shares,
                            bool smooth)
{
    fetch_start(&cfg.a, &feed->a, feed->k, feed->held, stage, tile, share, shares, smooth);
    fetch_start(&cfg.b, &feed->b, feed->k, feed->held + 4 * cfg.a.copies, stage, tile, share, shares, smooth);
    if (cfg.halves > 1)
        fetch_start(&cfg.gate, &feed->gate, feed->k, feed->held + 4 * (cfg.a.copies + cfg.b.copies), stage,
                    tile, share, shares, smooth);
}

ARCH_DEVICE void feed_finish(struct feed *feed, arch_shared stage, int tile)
{
    fetch_finish(&cfg.a, &feed->a, feed->held, stage, tile);
    fetch_finish(&cfg.b, &feed->b, feed->held + 4 * cfg.a.copies, stage, tile);
    if (cfg.halves > 1)
        fetch_finish(&cfg.gate, &feed->gate, feed->held + 4 * (cfg.a.copies + cfg.b.copies), stage, tile);
    if (ARCH_HAS(ARCH_ASYNC_COPY))
        arch_copy_commit();
}

ARCH_DEVICE void await_oldest_tile(void)
{
    if (ARCH_HAS(ARCH_ASYNC_COPY))
        arch_copy_wait(cfg.stages - 2); /* this thread's share of the tile has landed */
    if (cfg.uses_wgmma)
        arch_async_fence();
    arch_shared_sync(); /* so has everyone's, and the stage before it is free */
}

ARCH_DEVICE void load_step(uint32_t *a, uint32_t *b, arch_shared stage, uint32_t a_lane, uint32_t b_lane,
                           int step)
{
    load_fragments(&cfg.a, ARCH_A, a, stage, a_lane, step);
    load_fragments(&cfg.b, ARCH_B, b, stage, b_lane, step);
    if (cfg.halves > 1)
        load_fragments(&cfg.gate, ARCH_B, b + cfg.b.frags * cfg.step_words, stage, b_lane, step);
}

ARCH_DEVICE void fill_ring(struct feed *feed, arch_shared ring)
{
    ARCH_ROLLED
    for (int tile = 0; tile < cfg.stages - 1; tile++) {
        feed_start(feed, ring + tile * cfg.stage_bytes, tile, 0, 1, false);
        feed_finish(feed, ring + tile * cfg.stage_bytes, tile);
    }
    await_oldest_tile();
}

/* sm_90a has FP8 only in wgmma, which reads its operands from the stage itself. */
ARCH_DEVICE void multiply_tiles_by_wgmma(const struct gemm_params *p, uint32_t *sums, struct feed *feed,
                                         arch_shared ring, int tiles, int group)
{
    fill_ring(feed, ring);
    ARCH_ROLLED
    for (int tile = 0; tile < tiles; tile++) {
        int ahead = tile + cfg.stages - 1;
        feed_start(feed, ring + ahead % cfg.stages * cfg.stage_bytes, ahead, 0, 1, false);
        feed_finish(feed, ring + ahead % cfg.stages * cfg.stage_bytes, ahead);
        ARCH_UNROLL
        for (int i = 0; i < cfg.a.frags; i++) {
            uint32_t part[cfg.sum_words / cfg.a.frags];
            multiply_apart(p, part, tile % cfg.stages, group, i);
            promote(sums, part, i);
        }
        await_oldest_tile();
    }
}

/* The matrix units truncate their sums, so each tile's products of high limbs are added apart, and then
 * promoted. The cross products are 2^11 times smaller, and need no promotion. */
ARCH_DEVICE void multiply_limb_tiles(uint32_t *sums, uint32_t *cross, struct feed *feed, arch_shared ring,
                                     int tiles, int row, int col)
{
    uint32_t a_lane = lane_offset(&cfg.a, ARCH_A, row), b_lane = lane_offset(&cfg.b, ARCH_B, col);
    fill_ring(feed, ring);
    ARCH_ROLLED
    for (int tile = 0; tile < tiles; tile++) {
        int ahead = tile + cfg.stages - 1;
        arch_shared stage = ring + tile % cfg.stages * cfg.stage_bytes,
                    spare = ring + ahead % cfg.stages * cfg.stage_bytes;
        uint32_t part[cfg.sum_words];
        clear_words(part, cfg.sum_words);
        feed_start(feed, spare, ahead, 0, 1, false);
        ARCH_UNROLL
        for (int step = 0; step < cfg.steps / 2; step++) {
            uint32_t a[2][cfg.a.frags * cfg.step_words], b[2][cfg.b.frags * cfg.step_words];
            load_step(a[0], b[0], stage, a_lane, b_lane, step);
            load_step(a[1], b[1], stage, a_lane, b_lane, step + cfg.steps / 2);
            multiply_fragments(ARCH_F16, part, a[0], cfg.a.frags, b[0], cfg.b.frags);
            multiply_fragments(ARCH_F16, cross, a[0], cfg.a.frags, b[1], cfg.b.frags);
            multiply_fragments(ARCH_F16, cross, a[1], cfg.a.frags, b[0], cfg.b.frags);
        }
        add_words(sums, part, cfg.sum_words);
        feed_finish(feed, spare, ahead);
        await_oldest_tile();
    }
}

/* A warp's way round the ring. */
struct walk {
    arch_shared ring, stage, spare; /* the first stage, the one being multiplied, and the one being filled */
    uint32_t a_lane, b_lane;
    uint32_t *a[2], *b[2]; /* fragments; the second set is for looking ahead */
};

ARCH_DEVICE arch_shared next_stage(const struct walk *walk)
{
    return walk->stage == walk->ring + (cfg.stages - 1) * cfg.stage_bytes ? walk->ring
                                                                          : walk->stage + cfg.stage_bytes;
}

/* Multiplies the oldest tile, and fetches the one numbered `ahead`. */
ARCH_DEVICE void multiply_tile(const struct gemm_params *p, uint32_t *sums, struct feed *feed,
                               struct walk *walk, int ahead, bool smooth)
{
    /* Asynchronous copies are spread between the products; loads into registers need all the time they can
     * get. */
    int shares = ARCH_HAS(ARCH_ASYNC_COPY) && cfg.stages > 2 && cfg.round_steps > 1 ? cfg.round_steps - 1 : 1;
    /* With no fragments at hand after the barrier, the first products must not wait for the copies'
     * addresses. */
    bool late = ARCH_HAS(ARCH_ASYNC_COPY) && cfg.stages > 2 && !cfg.lookahead;
    int k = 0;
    ARCH_ROLLED
    do {
        uint32_t a_at = walk->a_lane ^ element_offset(&cfg.a, 0, k),
                 b_at = walk->b_lane ^ element_offset(&cfg.b, 0, k);
        ARCH_UNROLL
        for (int step = 0; step < cfg.round_steps; step++) {
            int wanted = (step + cfg.lookahead) % cfg.steps;
            bool crosses = cfg.lookahead && wanted == 0;
            if (step < shares && k == 0 && !late)
                feed_start(feed, walk->spare, ahead, step, shares, smooth);
            if (crosses) {
                feed_finish(feed, walk->spare, ahead);
                await_oldest_tile();
            }
            load_step(walk->a[wanted & cfg.lookahead], walk->b[wanted & cfg.lookahead],
                      crosses ? next_stage(walk) : walk->stage, a_at, b_at, wanted);
            multiply_step(p, sums, walk->a[step & cfg.lookahead], walk->b[step & cfg.lookahead]);
            if (step < shares && k == 0 && late)
                feed_start(feed, walk->spare, ahead, step, shares, smooth);
        }
        k += cfg.round_steps * cfg.step_k;
    } while (k < cfg.tile_k && cfg.round_steps < cfg.steps);
    if (!cfg.lookahead) {
        feed_finish(feed, walk->spare, ahead);
        await_oldest_tile();
    }
    walk->spare = walk->stage;
    walk->stage = next_stage(walk);
}

/* `row` and `col` are the corner of this warp's part of the tile. */
ARCH_DEVICE void multiply_tiles(const struct gemm_params *p, uint32_t *sums, struct feed *feed,
                                arch_shared ring, int tiles, int row, int col)
{
    uint32_t a[2][cfg.a.frags * cfg.step_words], b[2][cfg.halves * cfg.b.frags * cfg.step_words];
    /* The lanes' offsets are hidden from the compiler, which would rather work them out in every round. */
    struct walk walk = {ring,
                        ring,
                        ring + (cfg.stages - 1) * cfg.stage_bytes,
                        arch_afresh(lane_offset(&cfg.a, ARCH_A, row)),
                        arch_afresh(lane_offset(&cfg.b, ARCH_B, col)),
                        {a[0], a[1]},
                        {b[0], b[1]}};
    fill_ring(feed, ring);
    if (cfg.lookahead)
        load_step(a[0], b[0], ring, walk.a_lane, walk.b_lane, 0);
    int tile = 0;
    /* A tile of f64 has so few products that the copies' branches would hold them up, so it gets a loop
     * without any. Teams share their barriers, and so must stay in one loop. */
    if (loads_doubles() && ARCH_HAS(ARCH_ASYNC_COPY) && cfg.halves == 1 && cfg.teams == 1) {
        int smooth = least(smooth_tiles(&feed->a), smooth_tiles(&feed->b));
        int end = smooth == tiles ? tiles : smooth - (cfg.stages - 1);
        ARCH_ROLLED
        for (; tile < end; tile++)
            multiply_tile(p, sums, feed, &walk, tile + cfg.stages - 1, true);
    }
    ARCH_ROLLED
    for (; tile < tiles; tile++) {
        multiply_tile(p, sums, feed, &walk, tile + cfg.stages - 1, false);
        if (cfg.carry && (tiles - 1 - tile) % (CARRY_DEPTH / cfg.tile_k) == 0)
            carry_sums(sums);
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
    int row = cfg.uses_wgmma ? group_warp_row(warp) : warp / cfg.warps_n * cfg.a.frags * cfg.a.frag_rows;
    int col = warp % cfg.warps_n * cfg.b.frags * cfg.b.frag_rows;

    uint32_t sums[cfg.sum_words], held[4 * (cfg.a.copies + cfg.halves * cfg.b.copies)];
    struct feed feed = {open_source(&cfg.a, &p->a, work, work.row, p->m, p->k),
                        open_source(&cfg.b, &p->b, work, work.col, p->n, p->k),
                        open_source(&cfg.b, cfg.halves > 1 ? &p->gate : &p->b, work, work.col, p->n, p->k),
                        p->k, held};
    clear_words(sums, cfg.sum_words);
    arch_wait_for_predecessor();
    arch_launch_dependents();
    struct place place = {work.entry, work.row + row, work.col + col, cfg.b.frags};
    if (cfg.type == ARCH_F32 && p->a_tails.data && !cell_is_plain(p, work.entry, work.row, work.col))
        return; /* the product of limbs has done this tile */
    if (cfg.limbs > 1) {
        uint32_t cross[cfg.sum_words];
        clear_words(cross, cfg.sum_words);
        multiply_limb_tiles(sums, cross, &feed, ring, work.k_count, row, col);
        if (work.k_count > 0)
            join_limbs(p, sums, cross, place);
    } else if (cfg.uses_wgmma) {
        multiply_tiles_by_wgmma(p, sums, &feed, ring, work.k_count, warp / GROUP_WARPS);
    } else {
        multiply_tiles(p, sums, &feed, ring, work.k_count, row, col);
    }

    arch_shared_sync(); /* the ring is free to stage the sums */
    if (item < p->order.items)
        epilogue(p, seat, work, warp, sums, place, anticipate(p, place), ring + warp * cfg.staging_bytes);
}

#endif
