/* The multistage family, for every target. A team of warps copies tiles of A and B through a ring of
 * stages in shared memory, and multiplies the oldest while the newer ones are on their way. */

#include "gemm/kernel/epilogue/general.h"
#include "gemm/kernel/load/cp_async.h"
#include "gemm/kernel/schedule/split_k.h"

/* The main loop for MMA steps that take a whole stage at a time. */
ARCH_DEVICE void multiply_whole_stages(const struct mma *mma, struct feed *feed, int tiles)
{
    mma_begin(mma);
    fill_ring(feed, mma->ring);
    ARCH_ROLLED
    for (int done = 0; done < tiles; done++) {
        int ahead = done + cfg.stages - 1;
        arch_shared spare = mma->ring + ahead % cfg.stages * cfg.stage_bytes;
        feed_start(feed, spare, ahead, 0, 1, false);
        mma_multiply(mma, done % cfg.stages);
        mma_retire(mma);
        feed_finish(feed, spare, ahead, false);
        await_oldest_tile();
    }
    if (tiles > 0)
        mma_end(mma);
}

/* A warp's way round the ring. */
struct walk {
    arch_shared ring, stage, spare; /* the first stage, the one being multiplied, and the one being filled */
    uint32_t lanes[2];
    uint32_t *frags[2]; /* the second set is for looking ahead */
};

ARCH_DEVICE arch_shared next_stage(const struct walk *walk)
{
    return walk->stage == walk->ring + (cfg.stages - 1) * cfg.stage_bytes ? walk->ring
                                                                          : walk->stage + cfg.stage_bytes;
}

/* Multiplies the oldest tile, and fetches the one numbered `ahead`. */
ARCH_DEVICE void multiply_tile(const struct gemm_params *p, uint32_t *acc, struct feed *feed,
                               struct walk *walk, int ahead, bool smooth)
{
    bool deep = ARCH_HAS(ARCH_ASYNC_COPY) && cfg.stages > 2;
    /* cp.async is spread between the products; loads into registers need all the time they can get. */
    int shares = deep && cfg.round_steps > 1 ? cfg.round_steps - 1 : 1;
    /* With no fragments at hand after the barrier, the first products must not wait for copies' addresses. */
    bool late = deep && !cfg.lookahead;
    int k = 0;
    ARCH_ROLLED
    do {
        const uint32_t lanes[2] = {walk->lanes[0] ^ element_offset(&cfg.operands[OPERAND_A], 0, k),
                                   walk->lanes[1] ^ element_offset(&cfg.operands[OPERAND_B], 0, k)};
        ARCH_UNROLL
        for (int step = 0; step < cfg.round_steps; step++) {
            int wanted = (step + cfg.lookahead) % cfg.steps;
            bool crosses = cfg.lookahead && wanted == 0;
            if (step < shares && k == 0 && !late)
                feed_start(feed, walk->spare, ahead, step, shares, smooth);
            if (crosses) {
                feed_finish(feed, walk->spare, ahead, smooth);
                await_oldest_tile();
            }
            load_step(walk->frags[wanted & cfg.lookahead], crosses ? next_stage(walk) : walk->stage, lanes,
                      wanted);
            multiply_step(p, acc, walk->frags[step & cfg.lookahead]);
            if (step < shares && k == 0 && late)
                feed_start(feed, walk->spare, ahead, step, shares, smooth);
        }
        k += cfg.round_steps * cfg.step_k;
    } while (k < cfg.tile_k && cfg.round_steps < cfg.steps);
    if (!cfg.lookahead) {
        feed_finish(feed, walk->spare, ahead, smooth);
        await_oldest_tile();
    }
    walk->spare = walk->stage;
    walk->stage = next_stage(walk);
}

/* The main loop that interleaves its copies, its loads of fragments and its products. */
ARCH_DEVICE void multiply_tiles(const struct mma *mma, struct feed *feed, int tiles)
{
    uint32_t frags[2][(cfg.frags_m + cfg.products * cfg.frags_n) * cfg.step_words];
    /* The lanes' offsets are hidden from the compiler, which would rather work them out in every round. */
    uint32_t a_lane = arch_afresh(mma->lanes[0]), b_lane = arch_afresh(mma->lanes[1]);
    arch_shared last = mma->ring + (cfg.stages - 1) * cfg.stage_bytes;
    struct walk walk = {mma->ring, mma->ring, last, {a_lane, b_lane}, {frags[0], frags[1]}};
    fill_ring(feed, mma->ring);
    if (cfg.lookahead)
        load_step(frags[0], mma->ring, walk.lanes, 0);
    int done = 0;
    if (cfg.has_smooth_loop) {
        int smooth = least(smooth_tiles(&cfg.operands[OPERAND_A], &feed->sources[OPERAND_A]),
                           smooth_tiles(&cfg.operands[OPERAND_B], &feed->sources[OPERAND_B]));
        int end = smooth == tiles && ARCH_HAS(ARCH_ASYNC_COPY) ? tiles : smooth - (cfg.stages - 1);
        ARCH_ROLLED
        for (; done < end; done++)
            multiply_tile(mma->p, mma->acc, feed, &walk, done + cfg.stages - 1, true);
    }
    ARCH_ROLLED
    for (; done < tiles; done++) {
        multiply_tile(mma->p, mma->acc, feed, &walk, done + cfg.stages - 1, false);
        if (mma_run_tiles() && (tiles - 1 - done) % mma_run_tiles() == 0)
            mma_end(mma);
    }
}

/* A team's products for one work tile. `row` and `col` are the corner of this warp's part of it. */
ARCH_DEVICE void multiply_work(const struct gemm_params *p, uint32_t *acc, struct feed *feed,
                               arch_shared ring, int tiles, int warp, int row, int col)
{
    uint32_t part[cfg.acc_words], more[cfg.acc_words];
    struct mma mma = {p,      acc, {part, more}, {true, true}, warp / GROUP_WARPS, cfg.tile_n, ring,
                      {0, 0}, row, p->scaling,   false};
    mma.lanes[0] = lane_offset(&cfg.operands[OPERAND_A], row);
    mma.lanes[1] = lane_offset(&cfg.operands[OPERAND_B], col);
    if (cfg.mma == MMA_PLAIN || mma_run_tiles())
        multiply_tiles(&mma, feed, tiles);
    else
        multiply_whole_stages(&mma, feed, tiles);
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_multistage(ARCH_GRID_CONSTANT struct gemm_params params)
{
    const struct gemm_params *p = &params;
    int team_warps = cfg.warps_m * cfg.warps_n, warp = this_warp();
    int team = cfg.teams > 1 ? warp / team_warps : 0;
    warp -= team * team_warps;
    arch_shared ring = arch_shared_base() + team * (cfg.shared_bytes / cfg.teams);

    /* Teams share the block's barriers, so one that has no tile repeats the last, and stores nothing. */
    struct scheduler scheduler = team_scheduler(p, team);
    if (is_spare(&scheduler))
        return;
    struct work_tile work = first_tile(&scheduler);
    int row = cfg.uses_wgmma ? group_warp_row(warp) : warp / cfg.warps_n * cfg.frags_m * cfg.frag_m;
    int col = warp % cfg.warps_n * cfg.frags_n * cfg.frag_n;

    uint32_t acc[cfg.acc_words];
    uint32_t held[4 * (cfg.operands[OPERAND_A].copies + cfg.operands[OPERAND_B].copies +
                       cfg.operands[OPERAND_FURTHER].copies)];
    struct feed feed = {0};
    open_feed(&feed, p, work, held);
    clear_words(acc, cfg.acc_words);
    arch_wait_for_predecessor();
    arch_launch_dependents();
    if (mma_gives_up(p) || fix_up_skips(p, owned_tile(&scheduler, work, 0, 0), cfg.tile_m, cfg.tile_n))
        return;
    struct warp_tile tile = owned_tile(&scheduler, work, row, col);
    multiply_work(p, acc, &feed, ring, work.k_tiles, warp, row, col);

    arch_shared_sync(); /* the ring is free to stage the accumulators */
    if (cfg.teams > 1 && !has_tile(&scheduler))
        return;
    struct pair_values biases = prefetch_terms(p, tile);
    if (reduce_in_grid(&scheduler, warp, acc, tile))
        general_epilogue(p, no_target(), acc, tile, biases, ring + warp * cfg.staging_bytes, !work.k_tiles);
}
