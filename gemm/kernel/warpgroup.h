/* The warpgroup family, for sm_90a. Blocks are persistent. A producer thread for each operand fills a ring of
 * stages by TMA, sharing tiles across the cluster, and consumer warpgroups multiply them with wgmma. A full
 * and an empty barrier for each stage join the two. Two teams of consumers take turns (ping-pong), so that
 * one's epilogue runs beside the other's products. A single team's warpgroups take turns at the end of a
 * tile.
 *
 * The operands' layouts and the tile's width are run-time values here. They change only descriptors and the
 * instruction's form, so each has a main loop of its own. */

#include "gemm/kernel/epilogue/activated.h"
#include "gemm/kernel/epilogue/general.h"
#include "gemm/kernel/load/copiers.h"
#include "gemm/kernel/schedule/split_k.h"

struct consumer {
    const struct gemm_params *p;
    struct cursor cursor;
    int team, group;
    int peer;    /* from lane_peer */
    int cols;    /* of the work tile, that C has */
    int turn;    /* of the scheduler */
    int lag;     /* tiles of k that this warpgroup leaves until the one before has issued all its own */
    int row;     /* of this warp, in a tile */
    int scaling; /* these two are as in struct mma */
    bool is_usual;
    bool leads; /* the next warpgroup lags */
};

/* The other team may not look at a barrier until this one has seen its earlier phase end. In a single team,
 * the next warpgroup now has the tensor cores for its last tiles of k, which hide this one's epilogue. */
ARCH_DEVICE void pass_turn(const struct consumer *self)
{
    if (cfg.teams > 1 && this_lane() == 0)
        arch_barrier_arrive(barrier_at(BARRIER_TURN, self->team ^ 1));
    if (cfg.staggers && self->leads && this_lane() == 0)
        arch_barrier_arrive(barrier_at(BARRIER_TURN, self->group));
}

/* The main loop. */
ARCH_DEVICE void multiply_stages(struct consumer *self, uint32_t *acc, int tiles, bool a_k_major,
                                 bool b_k_major, int width)
{
    uint32_t part[cfg.acc_words], more[cfg.acc_words];
    const struct mma mma = {self->p,     acc,    {part, more}, {a_k_major, b_k_major}, self->group,   width,
                            stage_at(0), {0, 0}, self->row,    self->scaling,          self->is_usual};
    int previous = 0, done = 0;
    mma_begin(&mma);
    ARCH_ROLLED
    do {
        int stage = self->cursor.stage;
        if (cfg.staggers && done == tiles - self->lag)
            arch_barrier_wait(barrier_at(BARRIER_TURN, self->group - 1), self->turn & 1);
        arch_barrier_wait(barrier_at(BARRIER_FULL, stage), self->cursor.parity);
        if (cfg.copiers || is_gathering(self->p))
            arch_async_fence(); /* for what cp.async wrote */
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
    mma_end(&mma);
}

/* Runs the main loop that is `steps` narrower than the tile, if that is the narrowest to cover its columns.
 */
ARCH_DEVICE bool multiply_if_fit(struct consumer *self, uint32_t *acc, int tiles, bool a_k_major,
                                 bool b_k_major, int steps)
{
    int step = cfg.width_steps[a_k_major && b_k_major], width = cfg.tile_n - steps * step;
    if (width < cfg.narrowest || (width - step >= cfg.narrowest && self->cols <= width - step))
        return false;
    multiply_stages(self, acc, tiles, a_k_major, b_k_major, width);
    return true;
}

/* The calls are spelled out, since a loop would be unrolled only after every width of wgmma was inlined in
 * it. */
ARCH_DEVICE void multiply_widths(struct consumer *self, uint32_t *acc, int tiles, bool a_k_major,
                                 bool b_k_major)
{
#define FITS(steps) multiply_if_fit(self, acc, tiles, a_k_major, b_k_major, steps)
    (void)(FITS(0) || FITS(1) || FITS(2) || FITS(3) || FITS(4) || FITS(5) || FITS(6) || FITS(7));
#undef FITS
}

/* Decoding takes most of a warp's instructions, so each format of weights has a main loop of its own. */
ARCH_DEVICE bool multiply_if_format(struct consumer *self, uint32_t *acc, int tiles, int scaling)
{
    if (scaling != self->p->scaling && scaling != SCALING_NVFP4)
        return false;
    self->scaling = scaling;
    multiply_stages(self, acc, tiles, true, true, cfg.tile_n);
    return true;
}

ARCH_DEVICE void multiply_formats(struct consumer *self, uint32_t *acc, int tiles)
{
#define IS(format) multiply_if_format(self, acc, tiles, SCALING_##format)
    (void)(IS(INT4) || IS(INT4_32) || IS(INT8) || IS(INT8_32) || IS(MXFP4) || IS(NVFP4));
#undef IS
}

ARCH_DEVICE void multiply_tile_k(struct consumer *self, const struct tma_input *inputs, uint32_t *acc,
                                 int tiles)
{
    bool a_k_major = inputs[OPERAND_A].k_major, b_k_major = inputs[OPERAND_B].k_major;
    if (tiles == 0) {
        arch_warp_sync(); /* every lane has seen this turn come */
        pass_turn(self);
    } else if (cfg.dequant) {
        multiply_formats(self, acc, tiles);
    } else if (cfg.type == ARCH_E4M3) { /* a warpgroup has nothing in flight while it branches */
        self->is_usual = true;
        if (fp8_formats(self->p) == ARCH_E4M3 && (!cfg.scale_bytes || columns_are_alike(self->p))) {
            multiply_stages(self, acc, tiles, true, true, cfg.tile_n);
            return;
        }
        self->is_usual = false;
        multiply_stages(self, acc, tiles, true, true, cfg.tile_n);
    } else if (mma_run_tiles()) { /* such a kernel has one team */
        ARCH_ROLLED
        for (; tiles > 0; tiles -= mma_run_tiles())
            multiply_stages(self, acc, least(tiles, mma_run_tiles()), true, true, cfg.tile_n);
    } else if (cfg.turns_a && !a_k_major) {
        multiply_stages(self, acc, tiles, false, true, cfg.tile_n);
    } else if (cfg.k_major_only || (a_k_major && b_k_major)) {
        multiply_widths(self, acc, tiles, true, true);
    } else if (cfg.grouped && (cfg.products > 1 || !b_k_major)) { /* a gate's weights, or groups along k */
        multiply_stages(self, acc, tiles, cfg.products > 1, false, cfg.tile_n);
    } else if (a_k_major && !cfg.grouped) {
        multiply_widths(self, acc, tiles, true, false);
    } else if (b_k_major || cfg.grouped) {
        multiply_widths(self, acc, tiles, false, true);
    } else {
        multiply_widths(self, acc, tiles, false, false);
    }
}

/* Whole warp. Adds up the slices of split-K. True if the accumulators are then totals that belong in C. */
ARCH_DEVICE bool add_slices(const struct scheduler *scheduler, int warp, uint32_t *acc, struct warp_tile tile)
{
    if (cluster_splits_k(scheduler)) /* such a block has one tile */
        reduce_in_cluster(scheduler, acc, stage_at(0), barrier_at(BARRIER_REDUCTION, 0));
    return reduce_in_grid(scheduler, warp, acc, tile);
}

/* Whole warp. All that the linear epilogue does before it stores. False if there is nothing to store. */
ARCH_DEVICE bool finish_linear(const struct warpgroup_params *w, const struct scheduler *scheduler, int warp,
                               uint32_t *acc, struct warp_tile tile, struct pair_values biases,
                               struct staging *staging)
{
    linear_stage(&w->gemm, tile, biases, staging->start);
    if (!add_slices(scheduler, warp, acc, tile) || !mma_convert(&w->gemm, acc, tile, false)) {
        if (matrix_leads(&w->gemm) && reaches_c(tile))
            await_round(staging);
        return false;
    }
    linear_terms(w, acc, tile, staging);
    if (cfg.activates && w->gemm.terms & (HAS_SAVE | HAS_ACTIVATION))
        finish_activated(w, acc, tile, staging);
    return true;
}

/* Whole warp. What can be worked out before the main loop is, since the wait for the first stage hides it. */
ARCH_DEVICE void consume(const struct warpgroup_params *w, int block_warp)
{
    const struct gemm_params *p = &w->gemm;
    struct scheduler scheduler = cluster_scheduler(p);
    if (is_spare(&scheduler))
        return;
    struct work_tile work = first_tile(&scheduler);
    int team = cfg.teams > 1 ? block_warp / cfg.warps_m : 0, warp = block_warp - team * cfg.warps_m;
    struct consumer self = {p,
                            {0, 0},
                            team,
                            warp / GROUP_WARPS,
                            lane_peer(&scheduler, w->peers),
                            0,
                            0,
                            warp < GROUP_WARPS ? 0 : w->lag,
                            group_warp_row(warp),
                            0,
                            false,
                            w->lag > 0 && warp < cfg.warps_m - GROUP_WARPS};
    struct staging staging = {warp_staging(block_warp), barrier_at(BARRIER_MATRIX, block_warp), 0};
    ARCH_ROLLED
    do {
        keep_tile_current(&scheduler, &work);
        if (cfg.teams > 1 && (scheduler.turn & 1) != team) {
            advance_by(&self.cursor, work.k_tiles); /* past the other team's stages */
            continue;
        }
        uint32_t acc[cfg.acc_words];
        clear_words(acc, cfg.acc_words);
        arch_wgmma_settle(acc, cfg.acc_words); /* now, not when the turn has come */
        arch_wait_for_predecessor();
        struct warp_tile tile = owned_tile(&scheduler, work, self.row, 0);
        self.cols = work.n_end - work.n0;
        self.turn = scheduler.turn;
        struct warp_tile group = owned_tile(&scheduler, work, group_row(self.group, 0), 0);
        struct target c = find_target(w, w->c_maps, p->c_mapping.planes, array_c(p), group);
        /* Warps that store together must all come, and those of a split tile do not. */
        bool is_whole = scheduler.index < p->raster.whole_tiles;
        bool together = cfg.epilogue == EPILOGUE_LINEAR && goes_straight(p, c) && !p->c_mapping.by_rows;
        if (together && !(reaches_c(group) && is_whole))
            c.map = 0;
        bool is_plain = arch_afresh(w->is_plain && is_whole && reaches_c(tile));
        struct pair_values biases = {{{0, 0}}, {{0, 0}}};
        if (matrix_leads(p) && reaches_c(tile))
            request_round(w, tile, &staging, 0);
        if (cfg.prefetches_early)
            biases = prefetch_terms(p, tile);
        if (cfg.teams > 1)
            arch_barrier_wait(barrier_at(BARRIER_TURN, team), (scheduler.turn - 1) >> 1 & 1);
        multiply_tile_k(&self, w->inputs, acc, work.k_tiles);
        if (!cfg.prefetches_early)
            biases = prefetch_terms(p, tile);
        if (cfg.epilogue == EPILOGUE_LINEAR) {
            await_boxes(0); /* the last tile has left the staging memory */
            if (is_plain || finish_linear(w, &scheduler, warp, acc, tile, biases, &staging) ||
                (goes_straight(p, c) && !p->c_mapping.by_rows))
                linear_store(p, c, acc, tile, staging.start);
        } else if (add_slices(&scheduler, warp, acc, tile)) {
            general_epilogue(p, c, acc, tile, biases, staging.start, !work.k_tiles);
        }
    } while (next_tile(w, &scheduler, &work));
    arch_tensor_store_wait(0); /* shared memory must outlive the stores that read it */
}

/* One thread. The barriers that only some launches use. */
ARCH_DEVICE void open_other_barriers(const struct warpgroup_params *w)
{
    bool has_matrix = cfg.epilogue == EPILOGUE_LINEAR && w->gemm.terms & (HAS_ADDEND | HAS_DERIVATIVE);
    ARCH_UNROLL
    for (int i = 0; i < TURN_BARRIERS && (cfg.teams > 1 || cfg.staggers); i++)
        arch_barrier_init(barrier_at(BARRIER_TURN, i), cfg.staggers ? GROUP_WARPS : cfg.warps_m);
    ARCH_UNROLL
    for (int i = 0; i < cfg.teams * cfg.warps_m && has_matrix; i++)
        arch_barrier_init(barrier_at(BARRIER_MATRIX, i), 1);
    if (is_queued(w))
        open_queue(w);
    if (has_matrix || is_queued(w))
        arch_barrier_publish();
    struct scheduler scheduler = {&w->gemm, {0, 0, 0, 0}, 0, 0};
    if (cluster_splits_k(&scheduler)) {
        scheduler = cluster_scheduler(&w->gemm);
        open_cluster_reduction(&scheduler, barrier_at(BARRIER_REDUCTION, 0));
    }
}

/* The start of a kernel is short of time, so the first four warps share the jobs. */
ARCH_DEVICE void set_up(const struct warpgroup_params *w, int warp)
{
    if (warp < 2) {
        int arrivals = warp == 0 ? full_arrivals(&w->gemm) : cfg.warps_m * w->peers;
        if (arch_elect()) {
            ARCH_UNROLL
            for (int stage = 0; stage < cfg.stages; stage++) /* the empty barriers follow the full ones */
                arch_barrier_init(barrier_at(BARRIER_FULL, warp * cfg.stages + stage), arrivals);
            arch_barrier_publish();
        }
    } else if (warp < 4) {
        if (warp == 3 && arch_elect()) {
            ARCH_UNROLL
            for (int map = 0; map < 2 * cfg.operand_count; map++)
                if (cfg.copiers || cfg.grouped ? w->inputs[map / 2].planes != PLANES_UNMAPPED : w->gemm.k > 0)
                    arch_tensor_prefetch(&w->maps[map / 2][map % 2]);
        }
        warm_up(&w->warm_ups[warp - 2]);
        if (warp == 2 && arch_elect())
            open_other_barriers(w);
    }
    await_set_up(w);
    if (warp == 3 && w->gemm.c_mapping.planes != PLANES_UNMAPPED && arch_elect()) {
        arch_tensor_prefetch(&w->c_maps[0]);
        if (w->is_narrowed)
            arch_tensor_prefetch(&w->c_maps[1]);
    }
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_warpgroup(ARCH_GRID_CONSTANT struct warpgroup_params params)
{
    int warp = this_warp(), producer = warp - cfg.teams * cfg.warps_m;
    if (mma_gives_up(&params.gemm))
        return;
    if (producer >= 0) {
        if (cfg.producer_registers)
            arch_set_registers(cfg.producer_registers);
        if (cfg.copiers)
            copy_tiles(&params, producer);
        else if (brings_scales(producer) &&
                 !cfg.grouped) /* a copy of the code, which needs fewer registers */
            produce(&params, cfg.operand_count);
        else if (producer < producer_warps(&params.gemm))
            produce(&params, producer);
    } else {
        set_up(&params, warp);
        if (cfg.consumer_registers)
            arch_set_registers(cfg.consumer_registers);
        consume(&params, warp);
    }
}
