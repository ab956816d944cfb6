/* The warpgroup family, for sm_90a. Blocks are persistent. One producer thread fills a ring of stages by
 * tensor copies, sharing tiles across its cluster, and consumer warpgroups multiply them with wgmma.
 * Two teams of consumers take turns, so that one's epilogue runs beside the other's products.
 *
 * The operands' layouts are run-time values here: they change only descriptors and two instruction flags. */
#ifndef GEMMLET_GEMM_KERNEL_WARPGROUP_H
#define GEMMLET_GEMM_KERNEL_WARPGROUP_H

#include "gemm/kernel/epilogue.h"

enum { GROUP_WARPS = 4, GROUP_ROWS = 64, ROW_BYTES = 128 };

/* Shared memory: the stages, each consumer warp's staging, then the barriers. */
ARCH_DEVICE arch_shared stage_at(int stage)
{
    return arch_shared_base() + stage * cfg.stage_bytes;
}

ARCH_DEVICE arch_shared staging_at(int warp)
{
    return stage_at(cfg.stages) + warp * cfg.staging_bytes;
}

/* A phase ends when the stage's tiles have landed. */
ARCH_DEVICE arch_shared full_barrier(int stage)
{
    return staging_at(cfg.teams * cfg.warps_m) + 8 * stage;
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

/* ---- The producer ---- */

/* This block's share of an operand's tile: some rows if it is K-major, else some k of every box. */
struct share {
    int k_major;
    int row, k, offset;
    int ranks; /* that receive it, or 0 for this block alone */
};

/* `sharers` blocks, `pitch` ranks apart, need the same tile, and this one is number `index` of them. */
ARCH_DEVICE struct share find_share(const struct operand *operand, const struct input *input, int rank,
                                    struct divider sharers, int index, int pitch)
{
    struct share share = {input->k_major, 0, 0, operand->offset, 0};
    if (input->k_major)
        share.row = index * quotient(operand->rows, sharers);
    else
        share.k = index * quotient(cfg.tile_k, sharers);
    share.offset += share.row * ROW_BYTES + share.k * operand->line_bytes;
    ARCH_ROLLED
    for (int i = 0; i < sharers.by && sharers.by > 1; i++)
        share.ranks |= 1 << (rank + (i - index) * pitch);
    return share;
}

ARCH_DEVICE void copy_share(const struct operand *operand, const struct arch_tensor_map *map,
                            struct share share, int stage, int entry, int row, int k)
{
    arch_shared to = stage_at(stage) + share.offset;
    if (share.k_major) {
        arch_tensor_load(load_policy(operand), to, map, k, row + share.row, entry, full_barrier(stage),
                         share.ranks);
        return;
    }
    ARCH_ROLLED
    for (int first = 0; first < operand->rows; first += operand->line_bytes / cfg.element_bytes)
        arch_tensor_load(load_policy(operand), to + first * ROW_BYTES, map, row + first, k + share.k, entry,
                         full_barrier(stage), share.ranks);
}

ARCH_DEVICE void produce(const struct gemm_params *p, struct seat seat)
{
    const struct tile_order *order = &p->order;
    struct share a = find_share(&cfg.a, &p->a, seat.rank, order->cluster_n, seat.n, order->cluster_m.by);
    struct share b = find_share(&cfg.b, &p->b, seat.rank, order->cluster_m, seat.m, 1);
    struct cursor cursor = {0, 1}; /* every stage starts empty */
    ARCH_ROLLED
    for (int item = seat.cluster; item < order->items; item += quotient(arch_blocks(), order->cluster)) {
        struct work work = find_work(order, seat, item);
        arch_wait_for_predecessor();
        ARCH_ROLLED
        for (int tile = work.k_first; tile < work.k_first + work.k_count; tile++, advance(&cursor)) {
            arch_barrier_wait(empty_barrier(cursor.stage), cursor.parity);
            arch_barrier_expect(full_barrier(cursor.stage), cfg.stage_bytes);
            copy_share(&cfg.a, &p->a_map, a, cursor.stage, p->a.stride ? work.entry : 0, work.row,
                       tile * cfg.tile_k);
            copy_share(&cfg.b, &p->b_map, b, cursor.stage, p->b.stride ? work.entry : 0, work.col,
                       tile * cfg.tile_k);
        }
    }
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

/* The descriptor of an operand's rows from `row` on, at one step of a stage. */
ARCH_DEVICE uint64_t describe(const struct operand *operand, bool k_major, int stage, int row, int step)
{
    int line_bytes = k_major ? ROW_BYTES : operand->line_bytes;
    int step_bytes = cfg.step_k * (k_major ? cfg.element_bytes : line_bytes);
    uint64_t first = arch_wgmma_operand(stage_at(0) + operand->offset, line_bytes, cfg.tile_k * line_bytes);
    uint32_t pieces =
        stage * (cfg.stage_bytes / PIECE) + row * (ROW_BYTES / PIECE) + step * step_bytes / PIECE;
    return (first >> 32 << 32) | ((uint32_t)first + pieces);
}

ARCH_DEVICE void multiply_stages(uint32_t *sums, struct consumer *self, int tiles, bool a_k_major,
                                 bool b_k_major)
{
    int previous = 0, tile = 0;
    ARCH_ROLLED
    do {
        int stage = self->cursor.stage;
        arch_barrier_wait(full_barrier(stage), self->cursor.parity);
        arch_wgmma_fence();
        ARCH_UNROLL
        for (int step = 0; step < cfg.steps; step++) {
            ARCH_UNROLL
            for (int i = 0; i < cfg.a.frags; i++)
                arch_wgmma(
                    input_type(), cfg.b.rows, sums + fragment_at(i, 0),
                    describe(&cfg.a, a_k_major, stage, (self->group * cfg.a.frags + i) * GROUP_ROWS, step),
                    a_k_major, describe(&cfg.b, b_k_major, stage, 0, step), b_k_major, true);
        }
        arch_wgmma_commit();
        arch_wgmma_wait(1); /* the stage before has been read */
        if (tile > 0)
            release_stage(self, previous);
        previous = stage;
        advance(&self->cursor);
    } while (++tile < tiles);
    pass_turn(self);
    arch_wgmma_wait(0);
    arch_wgmma_settle(sums, cfg.sum_words);
    release_stage(self, previous);
}

ARCH_DEVICE void multiply_item(const struct gemm_params *p, uint32_t *sums, struct consumer *self, int tiles)
{
    if (tiles == 0) {
        pass_turn(self);
    } else if (p->a.k_major && p->b.k_major) {
        multiply_stages(sums, self, tiles, true, true);
    } else if (p->a.k_major) {
        multiply_stages(sums, self, tiles, true, false);
    } else if (p->b.k_major) {
        multiply_stages(sums, self, tiles, false, true);
    } else {
        multiply_stages(sums, self, tiles, false, false);
    }
}

ARCH_DEVICE void consume(const struct gemm_params *p, struct seat seat, int block_warp)
{
    const struct tile_order *order = &p->order;
    int team = cfg.teams > 1 ? block_warp / cfg.warps_m : 0, warp = block_warp - team * cfg.warps_m;
    int peer = this_lane() < peer_count(order) ? peer_rank(order, seat, this_lane()) : -1;
    struct consumer self = {{0, 0}, team, warp / GROUP_WARPS, peer};
    int row = self.group * cfg.a.frags * GROUP_ROWS + warp % GROUP_WARPS * ARCH_MMA_SIDE;
    ARCH_ROLLED
    for (int item = seat.cluster, turn = 0; item < order->items;
         item += quotient(arch_blocks(), order->cluster), turn++) {
        struct work work = find_work(order, seat, item);
        if (cfg.teams > 1 && (turn & 1) != team) {
            uint32_t position = self.cursor.stage + work.k_count; /* past the other team's stages */
            self.cursor.parity ^= (int)(position / cfg.stages & 1);
            self.cursor.stage = (int)(position % cfg.stages);
            continue;
        }
        uint32_t sums[cfg.sum_words];
        clear_words(sums, cfg.sum_words);
        arch_wgmma_settle(sums, cfg.sum_words); /* now, not when the turn has come */
        if (cfg.teams > 1)
            arch_barrier_wait(turn_barrier(team), (turn - 1) >> 1 & 1);
        arch_wait_for_predecessor();
        multiply_item(p, sums, &self, work.k_count);
        struct place place = {work.entry, work.row + row, work.col, cfg.b.frags};
        if (cfg.teams == 1 && order->cluster_k > 1)
            add_across_cluster(order, seat, sums, &place, stage_at(0)); /* such a block has one item */
        epilogue(p, seat, work, warp, sums, place, staging_at(block_warp));
    }
    if (this_lane() == 0)
        arch_tensor_store_wait(0); /* shared memory must outlive the stores that read it */
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_warpgroup(ARCH_GRID_CONSTANT struct gemm_params params)
{
    const struct gemm_params *p = &params;
    struct seat seat = take_seat(&p->order);
    int warp = this_warp(), producer = cfg.teams * cfg.team_threads;
    arch_launch_dependents();
    if (arch_thread() == producer && p->k > 0) {
        arch_tensor_prefetch(&p->a_map);
        arch_tensor_prefetch(&p->b_map);
    }
    if (arch_thread() == producer && p->c.mapped)
        arch_tensor_prefetch(&p->c_map);
    if (arch_thread() < cfg.stages) {
        arch_barrier_init(full_barrier(arch_thread()), 1);
        arch_barrier_init(empty_barrier(arch_thread()), cfg.warps_m * peer_count(&p->order));
        if (arch_thread() < cfg.teams)
            arch_barrier_init(turn_barrier(arch_thread()), cfg.warps_m);
        arch_barrier_publish();
    }
    arch_block_sync(); /* the barriers exist */
    if (peer_count(&p->order) > 1)
        arch_cluster_meet(); /* and so do the peers' */

    if (warp >= cfg.teams * cfg.warps_m) {
        if (cfg.producer_registers)
            arch_set_registers(cfg.producer_registers);
        if (arch_thread() == producer)
            produce(p, seat);
    } else {
        if (cfg.consumer_registers)
            arch_set_registers(cfg.consumer_registers);
        consume(p, seat, warp);
    }
}

#endif
