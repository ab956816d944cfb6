/* The warpgroup family, for sm_90a. Blocks are persistent. A producer thread for each input fills a ring of
 * stages by tensor copies, sharing tiles across the cluster, and consumer warpgroups multiply them with
 * wgmma. Two teams of consumers take turns, so that one's epilogue runs beside the other's products.
 *
 * The operands' layouts are run-time values here: they change only descriptors and two instruction flags. */
#ifndef GEMMLET_GEMM_KERNEL_WARPGROUP_H
#define GEMMLET_GEMM_KERNEL_WARPGROUP_H

#include "gemm/kernel/epilogue.h"
#include "gemm/kernel/wgmma.h"

/* Shared memory: the stages, each consumer warp's staging, then the barriers. */
ARCH_DEVICE arch_shared stage_at(int stage)
{
    return arch_shared_base() + stage * cfg.stage_bytes;
}

ARCH_DEVICE arch_shared warp_staging(int warp)
{
    return stage_at(cfg.stages) + warp * cfg.staging_bytes;
}

/* A phase ends when the stage's tiles have landed. */
ARCH_DEVICE arch_shared full_barrier(int stage)
{
    return warp_staging(cfg.teams * cfg.warps_m) + 8 * stage;
}

/* A phase ends when every warp that reads what this block writes, here or in a peer, is done with it. */
ARCH_DEVICE arch_shared empty_barrier(int stage)
{
    return full_barrier(cfg.stages + stage);
}

/* A phase ends when the other team has issued its tile's last product. */
ARCH_DEVICE arch_shared turn_barrier(int team)
{
    return full_barrier(2 * cfg.stages + team);
}

ARCH_DEVICE arch_shared inbox_barrier(void)
{
    return turn_barrier(cfg.teams);
}

struct cursor {
    int stage, parity;
};

ARCH_DEVICE void advance(struct cursor *cursor)
{
    if (++cursor->stage == cfg.stages) {
        cursor->stage = 0;
        cursor->parity ^= 1;
    }
}

/* The blocks that exchange tiles with this one, itself included: its column of the patch and its row. */
ARCH_DEVICE int peer_count(const struct tile_order *order)
{
    return order->cluster_m.by + order->cluster_n.by - 1;
}

ARCH_DEVICE int peer_rank(const struct tile_order *order, struct seat seat, int peer)
{
    int tall = order->cluster_m.by, across = peer - tall;
    if (across < 0)
        return seat.rank - seat.m + peer;
    return seat.rank + (across + (across >= seat.n) - seat.n) * tall;
}

/* ---- The producers ---- */

struct producer {
    const struct operand *operand;
    const struct array *input;
    struct mapping mapping;
    const struct tensor_input *tensor;
    const struct arch_tensor_map *maps;
    int index; /* among the blocks that need the same tiles */
    int ranks; /* of those blocks, or 0 if this is the only one */
};

/* `count` ranks, `pitch` apart, need the same tiles, and `rank` is number `index` of them. */
ARCH_DEVICE void join_sharers(struct producer *self, int rank, int count, int index, int pitch)
{
    if (self->tensor->alone)
        return;
    self->index = index;
    ARCH_ROLLED
    for (int i = 0; i < count; i++)
        self->ranks |= 1 << (rank + (i - index) * pitch);
}

ARCH_DEVICE bool is_a(const struct producer *self)
{
    return self->operand == &cfg.a;
}

ARCH_DEVICE int box_rows(const struct operand *operand)
{
    return operand->line_bytes / cfg.element_bytes;
}

/* This block's share of an item's tiles. */
struct share {
    const struct arch_tensor_map *map;
    int64_t z;
    int x, y;          /* the corner of its first box */
    int dx, dy;        /* and the move to the next tile's */
    int offset;        /* bytes from the start of a stage */
    int boxes, expect; /* the second is the bytes of all the shares */
};

/* A tile or a share that lies wholly outside the matrix repeats one inside it. It cannot be left out,
 * since a block keeps in step with its peers by waiting for their shares. */
ARCH_DEVICE struct share find_share(const struct producer *self, struct work work)
{
    int row = least(is_a(self) ? work.row : work.col, self->tensor->last_row), k = work.k_first * cfg.tile_k;
    const struct cut *cut = &self->tensor->cuts[row == self->tensor->last_row];
    int first = self->index * cut->pitch;
    bool k_major = cfg.only_k_major || self->mapping.by_rows;
    struct share share = {self->maps + cut->map,
                          plane_of(self->mapping, self->input, work.entry),
                          k_major ? k : row,
                          k_major ? row + (first < cut->rows ? first : 0) : k + first,

                          k_major ? cfg.tile_k : 0,
                          k_major ? 0 : cfg.tile_k,
                          self->operand->offset + first * (k_major ? ROW_BYTES : self->operand->line_bytes),
                          cut->boxes,
                          cut->bytes};
    return share;
}

/* Memory is idle from the end of one kernel until the next may read, so the first tiles go to L2 then.
 * The patches that will read the same tiles take turns, since asking twice is slow. */
ARCH_DEVICE void prefetch_tiles(const struct gemm_params *p, const struct producer *self, struct share share,
                                struct work work)
{
    int readers = is_a(self) ? p->order.patch_cols : p->order.patch_rows;
    if (work.k_count > 0 && share.map != self->maps) /* set_up has asked for the first */
        arch_tensor_prefetch(share.map);
    ARCH_ROLLED
    for (int tile = is_a(self) ? work.patch_col : work.patch_row;
         tile < least(work.k_count, p->prefetch_tiles); tile += readers) {
        ARCH_ROLLED
        for (int box = 0; box < share.boxes; box++)
            arch_tensor_prefetch_box(share.map, share.x + tile * share.dx + box * box_rows(self->operand),
                                     share.y + tile * share.dy, share.z);
    }
}

ARCH_DEVICE void copy_tiles(const struct producer *self, struct share share, int tiles, struct cursor *cursor)
{
    const struct operand *operand = self->operand;
    enum arch_load_policy policy =
        operand->policy == ARCH_LOAD_DEFAULT && self->tensor->once ? ARCH_LOAD_CS : load_policy(operand);
    ARCH_ROLLED
    for (int tile = 0; tile < tiles; tile++, share.x += share.dx, share.y += share.dy, advance(cursor)) {
        arch_barrier_wait(empty_barrier(cursor->stage), cursor->parity);
        arch_barrier_expect(full_barrier(cursor->stage), share.expect);
        int box = 0;
        ARCH_ROLLED
        do {
            arch_tensor_load(policy,
                             stage_at(cursor->stage) + share.offset + box * box_rows(operand) * ROW_BYTES,
                             share.map, share.x + box * box_rows(operand), share.y, share.z,
                             full_barrier(cursor->stage), self->ranks);
        } while (++box < share.boxes && operand->rows > box_rows(operand) && !cfg.only_k_major);
    }
}

/* Moves on to this cluster's next item. False if there is none. */
ARCH_DEVICE bool next_work(const struct tile_order *order, struct seat seat, int *item, struct work *work)
{
    *item += quotient(arch_blocks(), order->cluster);
    if (*item >= order->items)
        return false;
    *work = find_work(order, seat, *item);
    return true;
}

ARCH_DEVICE void produce(const struct gemm_params *p, struct seat seat, struct work work,
                         const struct producer *self)
{
    const struct tile_order *order = &p->order;
    struct cursor cursor = {0, 1}; /* every stage starts empty */
    int item = seat.cluster;
    ARCH_ROLLED
    do {
        struct share share = find_share(self, work);
        if (item == seat.cluster)
            prefetch_tiles(p, self, share, work);
        arch_wait_for_predecessor();
        copy_tiles(self, share, work.k_count, &cursor);
    } while (next_work(order, seat, &item, &work));
    /* Any sooner, and the next kernel's prefetches would compete with these copies. */
    arch_launch_dependents();

    /* The block must outlive its peers' last signals. */
    ARCH_ROLLED
    for (int i = 0; i < cfg.stages && peer_count(order) > 1; i++, advance(&cursor))
        arch_barrier_wait(empty_barrier(cursor.stage), cursor.parity);
}

/* ---- The consumers ---- */

struct consumer {
    struct cursor cursor;
    int team, group;
    int peer; /* the rank to which this lane reports free stages; negative for none */
};

ARCH_DEVICE void release_stage(const struct consumer *self, int stage)
{
    if (self->peer >= 0)
        arch_barrier_arrive_at(self->peer, empty_barrier(stage));
}

ARCH_DEVICE void pass_turn(const struct consumer *self)
{
    if (cfg.teams > 1 && this_lane() == 0)
        arch_barrier_arrive(turn_barrier(self->team ^ 1));
}

/* Waits until the next stage has landed and its products may start. Returns the stage. */
ARCH_DEVICE int enter_stage(const struct consumer *self)
{
    arch_barrier_wait(full_barrier(self->cursor.stage), self->cursor.parity);
    arch_wgmma_fence();
    return self->cursor.stage;
}

/* Once an item's last products, of stage `last` into `sums`, have been issued. */
ARCH_DEVICE void drain_products(const struct consumer *self, uint32_t *sums, int last)
{
    pass_turn(self);
    arch_wgmma_wait(0);
    arch_wgmma_settle(sums, cfg.sum_words);
    release_stage(self, last);
}

ARCH_DEVICE void multiply_stages(uint32_t *sums, struct consumer *self, int tiles, bool a_k_major,
                                 bool b_k_major)
{
    int previous = 0, tile = 0;
    ARCH_ROLLED
    do {
        int stage = enter_stage(self);
        ARCH_UNROLL
        for (int step = 0; step < cfg.steps; step++) {
            ARCH_UNROLL
            for (int i = 0; i < cfg.a.frags; i++)
                issue_step(input_type(), sums + fragment_at(i * cfg.halves, 0), stage,
                           group_row(self->group, i), step, a_k_major, b_k_major, true);
        }
        arch_wgmma_commit();
        arch_wgmma_wait(1); /* the stage before has been read */
        if (tile > 0)
            release_stage(self, previous);
        previous = stage;
        advance(&self->cursor);
    } while (++tile < tiles);
    drain_products(self, sums, previous);
}

/* While one warpgroup adds up its products, the other's keep the matrix units busy. */
ARCH_DEVICE void promote_stages(const struct gemm_params *p, uint32_t *sums, struct consumer *self, int tiles)
{
    ARCH_ROLLED
    for (int tile = 0; tile < tiles; tile++, advance(&self->cursor)) {
        arch_barrier_wait(full_barrier(self->cursor.stage), self->cursor.parity);
        ARCH_UNROLL
        for (int i = 0; i < cfg.a.frags; i++) {
            uint32_t part[cfg.sum_words / cfg.a.frags];
            multiply_apart(p, part, self->cursor.stage, self->group, i);
            if (i == cfg.a.frags - 1)
                release_stage(self, self->cursor.stage);
            promote(sums, part, i);
        }
    }
    pass_turn(self);
}

/* The matrix units truncate their sums, so the high limbs' products are added apart, and promoted while the
 * cross products run. Those are 2^11 times smaller, and need no promotion. */
ARCH_DEVICE void multiply_limb_stages(const struct gemm_params *p, uint32_t *sums, struct consumer *self,
                                      int tiles, struct place place)
{
    uint32_t cross[cfg.sum_words], part[cfg.sum_words];
    int previous = 0, tile = 0, row = group_row(self->group, 0), half = cfg.steps / 2;
    clear_words(cross, cfg.sum_words);
    arch_wgmma_settle(cross, cfg.sum_words);
    ARCH_ROLLED
    do {
        int stage = enter_stage(self);
        ARCH_UNROLL
        for (int step = 0; step < half; step++)
            issue_limbs(part, stage, row, step, step, step > 0);
        arch_wgmma_commit();
        ARCH_UNROLL
        for (int step = 0; step < cfg.steps; step++)
            issue_limbs(cross, stage, row, step, step ^ half, true);
        arch_wgmma_commit();
        arch_wgmma_wait(1); /* the part is done, and the stage before has been read */
        arch_wgmma_settle(part, cfg.sum_words);
        if (tile > 0)
            release_stage(self, previous);
        add_words(sums, part, cfg.sum_words);
        previous = stage;
        advance(&self->cursor);
    } while (++tile < tiles);
    drain_products(self, cross, previous);
    join_limbs(p, sums, cross, place);
}

ARCH_DEVICE void multiply_item(const struct gemm_params *p, uint32_t *sums, struct consumer *self, int tiles,
                               struct place place)
{
    if (tiles == 0) {
        arch_warp_sync(); /* every lane has seen this turn come */
        pass_turn(self);
    } else if (cfg.limbs > 1) {
        multiply_limb_stages(p, sums, self, tiles, place);
    } else if (cfg.promotes) {
        promote_stages(p, sums, self, tiles);
    } else if (cfg.carry) { /* such a kernel has one team */
        ARCH_ROLLED
        for (; tiles > 0; tiles -= CARRY_DEPTH / cfg.tile_k) {
            multiply_stages(sums, self, least(tiles, CARRY_DEPTH / cfg.tile_k), true, true);
            carry_sums(sums);
            arch_wgmma_settle(sums, cfg.sum_words);
        }
    } else if (cfg.only_k_major || (p->a_mapping.by_rows && p->b_mapping.by_rows)) {
        multiply_stages(sums, self, tiles, true, true);
    } else if (p->a_mapping.by_rows) {
        multiply_stages(sums, self, tiles, true, false);
    } else if (p->b_mapping.by_rows) {
        multiply_stages(sums, self, tiles, false, true);
    } else {
        multiply_stages(sums, self, tiles, false, false);
    }
}

ARCH_DEVICE void consume(const struct gemm_params *p, struct seat seat, struct work work, int block_warp)
{
    const struct tile_order *order = &p->order;
    int team = cfg.teams > 1 ? block_warp / cfg.warps_m : 0, warp = block_warp - team * cfg.warps_m;
    int peer = this_lane() < peer_count(order) ? peer_rank(order, seat, this_lane()) : -1;
    struct consumer self = {{0, 0}, team, warp / GROUP_WARPS, peer};
    int row = group_warp_row(warp);
    int item = seat.cluster, turn = -1;
    ARCH_ROLLED
    do {
        turn++;
        if (cfg.teams > 1 && (turn & 1) != team) {
            uint32_t position = self.cursor.stage + work.k_count; /* past the other team's stages */
            self.cursor.parity ^= (int)(position / cfg.stages & 1);
            self.cursor.stage = (int)(position % cfg.stages);
            continue;
        }
        uint32_t sums[cfg.sum_words];
        clear_words(sums, cfg.sum_words);
        arch_wgmma_settle(sums, cfg.sum_words); /* now, not when the turn has come */
        arch_wait_for_predecessor();
        struct place place = owned_place(order, seat, work, row);
        struct pair_values biases = {{{0, 0}, {0, 0}}, {0, 0}};
        if (!cfg.promotes) /* which leaves no registers for them */
            biases = anticipate(p, place);
        if (cfg.teams > 1)
            arch_barrier_wait(turn_barrier(team), (turn - 1) >> 1 & 1);
        multiply_item(p, sums, &self, work.k_count, place);
        if (cfg.promotes)
            biases = anticipate(p, place);
        if (cfg.inbox_bytes && order->cluster_k > 1) /* such a block has one item */
            add_across_cluster(order, seat, sums, stage_at(0), inbox_barrier());
        epilogue(p, seat, work, warp, sums, place, biases, warp_staging(block_warp));
    } while (next_work(order, seat, &item, &work));
    if (arch_elect())
        arch_tensor_store_wait(0); /* shared memory must outlive the stores that read it */
}

/* The start of a kernel is short of time, so the first four warps do one job each. */
ARCH_DEVICE void set_up(const struct gemm_params *p, struct seat seat, int warp)
{
    if (warp < 2 && arch_elect()) {
        ARCH_UNROLL
        for (int stage = 0; stage < cfg.stages; stage++)
            arch_barrier_init(full_barrier(warp * cfg.stages + stage),
                              warp == 0 ? 1 + cfg.halves : cfg.warps_m * peer_count(&p->order));
        arch_barrier_publish();
    } else if (warp == 2 && arch_elect()) {
        ARCH_UNROLL
        for (int team = 0; team < cfg.teams && cfg.teams > 1; team++)
            arch_barrier_init(turn_barrier(team), cfg.warps_m);
        if (cfg.inbox_bytes && p->order.cluster_k > 1)
            open_inbox(&p->order, seat, inbox_barrier());
    } else if (warp == 3 && arch_elect()) {
        if (p->k > 0) {
            arch_tensor_prefetch(p->a_maps);
            arch_tensor_prefetch(p->b_maps);
        }
        if (p->c_mapping.planes != PLANES_UNMAPPED)
            arch_tensor_prefetch(&p->c_map);
    }
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_warpgroup(ARCH_GRID_CONSTANT struct gemm_params params)
{
    const struct gemm_params *p = &params;
    const struct tile_order *order = &p->order;
    struct seat seat = take_seat(order);
    int warp = this_warp(), producer = warp - cfg.teams * cfg.warps_m;
    set_up(p, seat, warp);
    struct work work = find_work(order, seat, seat.cluster);
    arch_block_sync(); /* the barriers exist */
    if (peer_count(order) > 1)
        arch_cluster_meet(); /* and so do the peers' */

    if (producer >= 0) {
        if (cfg.producer_registers)
            arch_set_registers(cfg.producer_registers);
        if (producer == 0 && arch_elect()) {
            struct producer self = {&cfg.a, &p->a, p->a_mapping, &p->a_tensor, p->a_maps, 0, 0};
            join_sharers(&self, seat.rank, order->cluster_n.by, seat.n, order->cluster_m.by);
            produce(p, seat, work, &self);
        } else if (producer == 1 && arch_elect()) {
            struct producer self = {&cfg.b, &p->b, p->b_mapping, &p->b_tensor, p->b_maps, 0, 0};
            join_sharers(&self, seat.rank, order->cluster_m.by, seat.m, 1);
            produce(p, seat, work, &self);
        } else if (cfg.halves > 1 && producer == 2 && arch_elect()) {
            struct producer self = {&cfg.gate, &p->gate, p->gate_mapping, &p->b_tensor, p->gate_maps, 0, 0};
            join_sharers(&self, seat.rank, order->cluster_m.by, seat.m, 1);
            produce(p, seat, work, &self);
        }
    } else {
        if (cfg.consumer_registers)
            arch_set_registers(cfg.consumer_registers);
        consume(p, seat, work, warp);
    }
}

#endif
