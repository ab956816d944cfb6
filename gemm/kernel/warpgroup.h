/* The warpgroup family, for sm_90a. Blocks are persistent. A producer thread for each operand fills a ring of
 * stages by TMA, sharing tiles across the cluster, and consumer warpgroups multiply them with wgmma. A full
 * and an empty barrier for each stage join the two. Two teams of consumers take turns (ping-pong), so that
 * one's epilogue runs beside the other's products.
 *
 * The operands' layouts are run-time values here: they change only descriptors and two instruction flags. */

#include "gemm/kernel/epilogue/general.h"
#include "gemm/kernel/epilogue/linear.h"
#include "gemm/kernel/load/tma.h"
#include "gemm/kernel/schedule/split_k.h"

struct consumer {
    const struct gemm_params *p;
    struct cursor cursor;
    int team, group;
    int peer; /* from lane_peer */
};

/* The other team may not look at a barrier until this one has seen its earlier phase end. */
ARCH_DEVICE void pass_turn(const struct consumer *self)
{
    if (cfg.teams > 1 && this_lane() == 0)
        arch_barrier_arrive(barrier_at(BARRIER_TURN, self->team ^ 1));
}

/* The main loop. */
ARCH_DEVICE void multiply_stages(struct consumer *self, uint32_t *acc, int tiles, struct warp_tile tile,
                                 bool a_k_major, bool b_k_major)
{
    uint32_t part[cfg.acc_words], more[cfg.acc_words];
    const struct mma mma = {self->p, acc, {part, more}, {a_k_major, b_k_major}, self->group, 0, {0, 0}};
    int previous = 0, done = 0;
    mma_begin(&mma);
    ARCH_ROLLED
    do {
        int stage = self->cursor.stage;
        arch_barrier_wait(barrier_at(BARRIER_FULL, stage), self->cursor.parity);
        mma_multiply(&mma, stage);
        if (done > 0 || !mma_is_async())
            release_stage(self->peer, mma_is_async() ? previous : stage);
        mma_retire(&mma);
        previous = stage;
        advance(&self->cursor);
    } while (++done < tiles);
    pass_turn(self);
    if (mma_is_async()) {
        arch_wgmma_wait(0);
        release_stage(self->peer, previous);
    }
    mma_end(&mma, tile);
}

/* Each layout has a main loop of its own. */
ARCH_DEVICE void multiply_tile_k(struct consumer *self, const struct tma_input *inputs, uint32_t *acc,
                                 int tiles, struct warp_tile tile)
{
    bool a_k_major = inputs[OPERAND_A].mapping.by_rows, b_k_major = inputs[OPERAND_B].mapping.by_rows;
    if (tiles == 0) {
        arch_warp_sync(); /* every lane has seen this turn come */
        pass_turn(self);
    } else if (mma_run_tiles()) { /* such a kernel has one team */
        ARCH_ROLLED
        for (; tiles > 0; tiles -= mma_run_tiles())
            multiply_stages(self, acc, least(tiles, mma_run_tiles()), tile, true, true);
    } else if (cfg.k_major_only || (a_k_major && b_k_major)) {
        multiply_stages(self, acc, tiles, tile, true, true);
    } else if (a_k_major) {
        multiply_stages(self, acc, tiles, tile, true, false);
    } else if (b_k_major) {
        multiply_stages(self, acc, tiles, tile, false, true);
    } else {
        multiply_stages(self, acc, tiles, tile, false, false);
    }
}

ARCH_DEVICE void consume(const struct warpgroup_params *w, struct scheduler scheduler, struct work_tile work,
                         int block_warp)
{
    const struct gemm_params *p = &w->gemm;
    const bool is_linear = cfg.epilogue == EPILOGUE_LINEAR;
    int team = cfg.teams > 1 ? block_warp / cfg.warps_m : 0, warp = block_warp - team * cfg.warps_m;
    struct consumer self = {p, {0, 0}, team, warp / GROUP_WARPS, lane_peer(&scheduler, w->peers)};
    struct staging staging = {warp_staging(block_warp), barrier_at(BARRIER_ADDEND, block_warp), 0};
    int row = group_warp_row(warp), turn = -1;
    ARCH_ROLLED
    do {
        turn++;
        if (cfg.teams > 1 && (turn & 1) != team) {
            advance_by(&self.cursor, work.k_tiles); /* past the other team's stages */
            continue;
        }
        uint32_t acc[cfg.acc_words];
        clear_words(acc, cfg.acc_words);
        arch_wgmma_settle(acc, cfg.acc_words); /* now, not when the turn has come */
        arch_wait_for_predecessor();
        struct warp_tile tile = owned_tile(&scheduler, work, row, 0);
        struct pair_values biases = {{{0, 0}}, {{0, 0}}};
        if (addend_leads(p) && reaches_c(tile))
            request_round(w, tile, &staging, 0);
        if (cfg.prefetches_early)
            biases = prefetch_terms(p, tile);
        if (cfg.teams > 1)
            arch_barrier_wait(barrier_at(BARRIER_TURN, team), (turn - 1) >> 1 & 1);
        multiply_tile_k(&self, w->inputs, acc, work.k_tiles, tile);
        if (!cfg.prefetches_early)
            biases = prefetch_terms(p, tile);
        if (is_linear)
            linear_stage(p, tile, biases, staging.start);

        if (cluster_splits_k(&scheduler)) /* such a block has one tile */
            reduce_in_cluster(&scheduler, acc, stage_at(0), barrier_at(BARRIER_REDUCTION, 0));
        bool stores = reduce_in_grid(&scheduler, warp, acc, tile);
        if (stores && is_linear) {
            linear_terms(w, acc, tile, &staging);
            linear_store(w, acc, tile, staging.start);
        } else if (stores) {
            general_epilogue(p, &w->c_map, acc, tile, biases, staging.start);
        } else if (addend_leads(p) && reaches_c(tile)) {
            await_round(&staging);
        }
    } while (next_tile(&scheduler, &work));
    if (arch_elect())
        arch_tensor_store_wait(0); /* shared memory must outlive the stores that read it */
}

/* The start of a kernel is short of time, so the first four warps do one job each. */
ARCH_DEVICE void set_up(const struct warpgroup_params *w, const struct scheduler *scheduler, int warp)
{
    bool has_addend = cfg.epilogue == EPILOGUE_LINEAR && w->gemm.terms & HAS_ADDEND;
    if (warp < 2 && arch_elect()) {
        ARCH_UNROLL
        for (int stage = 0; stage < cfg.stages; stage++) /* the empty barriers follow the full ones */
            arch_barrier_init(barrier_at(BARRIER_FULL, warp * cfg.stages + stage),
                              warp == 0 ? cfg.operand_count : cfg.warps_m * w->peers);
        arch_barrier_publish();
    } else if (warp == 2 && arch_elect()) {
        ARCH_UNROLL
        for (int team = 0; team < cfg.teams && cfg.teams > 1; team++)
            arch_barrier_init(barrier_at(BARRIER_TURN, team), cfg.warps_m);
        ARCH_ROLLED
        for (int i = 0; i < cfg.teams * cfg.warps_m && has_addend; i++)
            arch_barrier_init(barrier_at(BARRIER_ADDEND, i), 1);
        if (has_addend)
            arch_barrier_publish();
        if (cluster_splits_k(scheduler))
            open_cluster_reduction(scheduler, barrier_at(BARRIER_REDUCTION, 0));
    } else if (warp == 3 && arch_elect()) {
        ARCH_UNROLL
        for (int o = 0; o < cfg.operand_count; o++)
            if (w->gemm.k > 0)
                arch_tensor_prefetch(w->maps[o]);
        if (w->gemm.c_mapping.planes != PLANES_UNMAPPED)
            arch_tensor_prefetch(&w->c_map);
        if (has_addend)
            arch_tensor_prefetch(&w->addend_map);
    }
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_warpgroup(ARCH_GRID_CONSTANT struct warpgroup_params params)
{
    struct scheduler scheduler = cluster_scheduler(&params.gemm);
    int warp = this_warp(), producer = warp - cfg.teams * cfg.warps_m;
    set_up(&params, &scheduler, warp);
    struct work_tile work = first_tile(&scheduler);
    arch_block_sync(); /* the barriers exist */
    if (params.peers > 1)
        arch_cluster_meet(); /* and so do the peers' */

    if (producer >= 0) {
        if (cfg.producer_registers)
            arch_set_registers(cfg.producer_registers);
        if (producer < cfg.operand_count && arch_elect())
            produce(&params, scheduler, work, producer);
    } else {
        if (cfg.consumer_registers)
            arch_set_registers(cfg.consumer_registers);
        consume(&params, scheduler, work, warp);
    }
}
