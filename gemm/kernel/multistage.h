/* The multistage family, for every target. A team of warps copies tiles of A and B through a ring of
 * stages in shared memory, and multiplies the oldest while the newer ones are on their way. */

#include "gemm/kernel/epilogue/direct.h"
#include "gemm/kernel/epilogue/unaligned.h"
#include "gemm/kernel/load/cp_async.h"
#include "gemm/kernel/schedule/split_k.h"

/* The main loop for MMA steps that take a whole stage at a time. */
ARCH_DEVICE void multiply_whole_stages(const struct mma *mma, struct feed *feed, int tiles)
{
    mma_begin(mma);
    await_oldest_tile();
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
ARCH_DEVICE void multiply_tile(const struct mma *mma, struct feed *feed, struct walk *walk, int ahead,
                               bool smooth)
{
    bool deep = ARCH_HAS(ARCH_ASYNC_COPY) && cfg.stages > 2;
    /* cp.async is spread between the products; loads into registers need all the time they can get. */
    int shares = cfg.by_elements ? ELEMENT_SHARES : deep && cfg.round_steps > 1 ? cfg.round_steps - 1 : 1;
    /* With no fragments at hand after the barrier, the first products must not wait for copies' addresses. */
    bool late = deep && !cfg.lookahead;
    /* ptxas keeps loads behind copies, which is too late for the short steps of a smooth 16-bit loop. */
    bool loads_first = smooth && smooth_is_whole() && deep && !late;
    int k = 0;
    ARCH_ROLLED
    do {
        const uint32_t lanes[2] = {walk->lanes[0] ^ element_offset(&cfg.operands[OPERAND_A], 0, k),
                                   walk->lanes[1] ^ element_offset(&cfg.operands[OPERAND_B], 0, k)};
        ARCH_UNROLL
        for (int step = 0; step < cfg.round_steps; step++) {
            int wanted = (step + cfg.lookahead) % cfg.steps;
            bool crosses = cfg.lookahead && wanted == 0;
            bool copies = step < shares && k == 0;
            if (copies && !late && !loads_first)
                feed_start(feed, walk->spare, ahead, step, shares, smooth);
            if (crosses) {
                feed_finish(feed, walk->spare, ahead, smooth);
                await_oldest_tile();
            }
            load_step(walk->frags[wanted & cfg.lookahead], crosses ? next_stage(walk) : walk->stage, lanes,
                      wanted);
            if (copies && loads_first)
                feed_start(feed, walk->spare, ahead, step, shares, smooth);
            mma_multiply_fragments(mma, walk->frags[step & cfg.lookahead]);
            if (copies && late)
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
    mma_begin(mma);
    await_oldest_tile();
    if (cfg.lookahead)
        load_step(frags[0], mma->ring, walk.lanes, 0);
    int done = 0;
    if (cfg.has_smooth_loop) {
        int smooth = least(smooth_tiles(&cfg.operands[OPERAND_A], &feed->sources[OPERAND_A]),
                           smooth_tiles(&cfg.operands[OPERAND_B], &feed->sources[OPERAND_B]));
        int end = smooth == tiles && !smooth_is_whole() ? tiles : smooth - (cfg.stages - 1);
        ARCH_ROLLED
        for (; done < end; done++)
            multiply_tile(mma, feed, &walk, done + cfg.stages - 1, true);
    }
    ARCH_ROLLED
    for (; done < tiles; done++) {
        multiply_tile(mma, feed, &walk, done + cfg.stages - 1, false);
        if (mma_run_tiles() && (tiles - 1 - done) % mma_run_tiles() == 0)
            mma_end(mma);
    }
    if (!mma_run_tiles())
        mma_end(mma);
    if (cfg.by_elements)
        arch_copy_wait(0); /* for the zeros past the last tile */
    /* This changes no result. It frees the loop's accumulators from the order in which vectors are stored,
     * which would put each in the register bank of its element of B. */
    ARCH_UNROLL
    for (int w = 0; w < cfg.acc_words && cfg.by_elements; w++)
        mma->acc[w] = (uint32_t)plus(false, mma->acc[w], mma->p->zero);
}

/* A warp's number in its team, and the corner of its part of the tile. */
struct part {
    int warp, row, col;
};

/* Whole warp. */
ARCH_DEVICE struct part own_part(int team)
{
    int warp = this_warp() - team * cfg.warps_m * cfg.warps_n;
    struct part part = {warp,
                        cfg.uses_wgmma ? group_warp_row(warp) : warp / cfg.warps_n * cfg.frags_m * cfg.frag_m,
                        warp % cfg.warps_n * cfg.frags_n * cfg.frag_n};
    return part;
}

/* A team's products for one work tile, whose ring is being filled. */
ARCH_DEVICE void multiply_work(const struct gemm_params *p, uint32_t *acc, struct feed *feed,
                               arch_shared ring, int tiles, struct part own)
{
    uint32_t apart[2 * cfg.acc_words], *more = apart + cfg.acc_words;
    struct mma mma = {p,      acc,     {apart, more}, {true, true}, own.warp / GROUP_WARPS, cfg.tile_n, ring,
                      {0, 0}, own.row, p->scaling,    false};
    mma.lanes[0] = lane_offset(&cfg.operands[OPERAND_A], own.row);
    mma.lanes[1] = lane_offset(&cfg.operands[OPERAND_B], own.col);
    if (mma_takes_fragments())
        multiply_tiles(&mma, feed, tiles);
    else
        multiply_whole_stages(&mma, feed, tiles);
}

/* Whole warp, once the ring is free to stage the accumulators. */
ARCH_DEVICE void finish_work(const struct scheduler *scheduler, struct work_tile work, struct part own,
                             uint32_t *acc, arch_shared ring)
{
    const struct gemm_params *p = scheduler->p;
    struct warp_tile tile = owned_tile(scheduler, work, own.row, own.col);
    struct pair_values biases = prefetch_terms(p, tile);
    arch_shared staging = ring + own.warp * cfg.staging_bytes;
    if (!reduce_in_grid(scheduler, own.warp, acc, tile))
        return;
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): only some kernels read it
    bool may_cut_short = cfg.epilogue != EPILOGUE_USER && !p->form.verdicts;
    if (cfg.has_direct && may_cut_short && p->way_out == WAY_DIRECT)
        direct_epilogue(p, acc, tile, staging);
    else if (cfg.has_unaligned && may_cut_short && p->way_out == WAY_UNALIGNED)
        unaligned_epilogue(p, acc, tile, staging);
    else
        general_epilogue(p, no_target(), acc, tile, biases, staging, !work.k_tiles);
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_multistage(ARCH_GRID_CONSTANT struct gemm_params params)
{
    const struct gemm_params *p = &params;
    int team = cfg.teams > 1 ? this_warp() / (cfg.warps_m * cfg.warps_n) : 0;
    arch_shared ring = arch_shared_base() + team * (cfg.shared_bytes / cfg.teams);

    /* Teams share the block's barriers, so one that has no tile repeats the last, and stores nothing. */
    struct scheduler scheduler = cfg.reduction_bytes ? cluster_scheduler(p) : team_scheduler(p, team);
    if (is_spare(&scheduler))
        return;
    struct work_tile work = first_tile(&scheduler);
    if (fix_up_skips(p, owned_tile(&scheduler, work, 0, 0), cfg.tile_m, cfg.tile_n))
        return;
    struct part own = own_part(team);
    if (cluster_splits_k(&scheduler) && arch_thread() == 0) /* the ring is its buffer */
        open_cluster_reduction(&scheduler, ring + cfg.reduction_bytes);

    uint32_t acc[cfg.acc_words];
    uint32_t held[4 * (cfg.operands[OPERAND_A].copies + cfg.operands[OPERAND_B].copies +
                       cfg.operands[OPERAND_FURTHER].copies)];
    struct feed feed = {0};
    open_feed(&feed, p, work, held);
    clear_words(acc, cfg.acc_words);
    arch_wait_for_predecessor();
    arch_launch_dependents();
    if (mma_gives_up(p))
        return;
    fill_ring(&feed, ring);
    if (adds_directly())
        prefetch_addend(p, owned_tile(&scheduler, work, own.row, own.col));
    multiply_work(p, acc, &feed, ring, work.k_tiles, own);
    if (cfg.has_direct) /* afresh, so that the main loop need not keep it */
        own = own_part(team);
    if (cluster_splits_k(&scheduler))
        reduce_in_cluster(&scheduler, acc, ring, ring + cfg.reduction_bytes);
    arch_shared_sync(); /* the ring is free */
    if (cfg.teams == 1 || has_tile(&scheduler))
        finish_work(&scheduler, work, own, acc, ring);
}
