/* The warpgroup family's load stage. A producer thread for each operand fills the ring by TMA, and multicasts
 * its slice of each tile that the cluster shares. All producers run the same code, so it is fetched once. */
#include "gemm/kernel/load/scales.h"
#include "gemm/kernel/schedule/queue.h"

enum { KEPT_SCALES = 8 };

/* This block's slice of a work tile's tiles of one operand. */
struct slice {
    const struct arch_tensor_map *map;
    int64_t z;
    int x, y;   /* the corner of its first box */
    int dx, dy; /* and the move to the next tile's */
    int offset; /* bytes from the start of a stage */
    int boxes, box_rows;
    int expect; /* the bytes of all the slices */
};

/* The block is number `sharer` of those that need these tiles. A tile or a slice that lies wholly outside the
 * matrix repeats one inside it. It cannot be left out, since a block keeps in step with its peers by waiting
 * for their slices. */
ARCH_DEVICE struct slice find_slice(const struct warpgroup_params *w, int operand, int sharer,
                                    struct work_tile work)
{
    const struct tma_input *input = &w->inputs[operand];
    int row = least(operand == OPERAND_A || holds_bricks(operand) ? work.m0 : work.n0, input->last_row),
        k = work.k_begin * cfg.tile_k;
    const struct tma_slicing *slicing = &input->slicings[row == input->last_row];
    int first = sharer * slicing->pitch;
    bool any_layout = !cfg.k_major_only || cfg.turns_a, k_major = !any_layout || input->k_major;
    struct slice slice = {
        &w->maps[operand][row == input->last_row],
        batch_plane(input->planes, &w->gemm.operands[operand], work.batch),
        k_major ? k : row,
        k_major ? row + (first < slicing->rows ? first : 0) : k + first,
        k_major ? cfg.tile_k : 0,
        k_major ? 0 : cfg.tile_k,
        input->offset + first * (k_major ? WGMMA_ROW_BYTES : input->box_rows * arch_type_bytes(input_type())),
        any_layout ? slicing->boxes : 1,
        input->box_rows,
        slicing->bytes};
    if (holds_bricks(operand)) { /* a line is a strip, and a box a brick of each */
        slice.x = work.k_begin * input->box_rows;
        slice.dx = input->box_rows;
        slice.y = row / BRICK_ROWS;
    }
    if (cfg.grouped && input->planes == PLANES_SLID) {
        first = least(first, slicing->rows); /* a slice is some of the boxes */
        slice.x += first;
        slice.offset = input->offset + first * WGMMA_ROW_BYTES;
        slice.y = (int)(w->gemm.k - work.k_end);
        slice.z = slid_plane(&w->gemm.operands[operand], slice.y - work.k_origin);
    }
    return slice;
}

/* One thread. Arrives at a stage's full barrier, and starts the slice's boxes on their way to it. */
ARCH_DEVICE void load_slice_boxes(struct slice slice, int policy, int ranks, int stage)
{
    arch_shared full = barrier_at(BARRIER_FULL, stage), to = stage_at(stage) + slice.offset;
    arch_barrier_expect(full, slice.expect);
    ARCH_ROLLED
    do {
        arch_tensor_load((enum arch_load_policy)policy, to, slice.map, slice.x, slice.y, slice.z, full,
                         ranks);
        to += slice.box_rows * WGMMA_ROW_BYTES;
        slice.x += slice.box_rows;
    } while (--slice.boxes > 0);
}

ARCH_DEVICE void load_tiles(struct slice slice, int policy, int ranks, int tiles, struct cursor cursor)
{
    ARCH_ROLLED
    for (; tiles > 0; tiles--, slice.x += slice.dx, slice.y += slice.dy, advance(&cursor)) {
        arch_barrier_wait(barrier_at(BARRIER_EMPTY, cursor.stage), cursor.parity);
        load_slice_boxes(slice, policy, ranks, cursor.stage);
    }
}

/* The warp after the operands' producers. */
ARCH_DEVICE bool brings_scales(int warp)
{
    return cfg.scale_bytes && warp == cfg.operand_count;
}

/* Whole warp. A lone warp is slow, so if it has the registers it keeps a pointer for each slot. */
ARCH_DEVICE void copy_scales(const struct gemm_params *p, struct work_tile work, int tile, int stage,
                             const char **scales)
{
    bool keeps = !cfg.grouped && first_slot(cfg.operand_count) <= KEPT_SCALES;
    uint32_t unused;
    ARCH_UNROLL
    for (int slot = 0; slot < first_slot(cfg.operand_count) && keeps && tile == 0; slot++)
        scales[slot] = find_scale(p, work, 0, slot);
    ARCH_UNROLL
    for (int slot = 0; slot < first_slot(cfg.operand_count); slot++) {
        if (!slot_is_used(p, slot))
            continue;
        fetch_scale(keeps ? scales[slot] : find_scale(p, work, tile, slot), stage, slot, &unused);
        if (keeps)
            scales[slot] += p->block_scales[slot_operand(slot)].step;
    }
}

/* Whole warp, for what TMA cannot load: block scales, and an operand that comes through an index. The other
 * operands' producers then also load theirs. */
ARCH_DEVICE void copy_by_lanes(const struct warpgroup_params *w, int warp, struct slice slice, int policy,
                               int ranks, struct work_tile work, struct cursor cursor)
{
    uint32_t lines[(cfg.tile_m > cfg.tile_n ? cfg.tile_m : cfg.tile_n) / GATHER_LINES];
    const char *scales[KEPT_SCALES] = {0};
    struct gathering gathering = {lines, {0}};
    bool gathers = is_gathering(&w->gemm);
    if (gathers)
        open_gathering(&w->gemm, work, &gathering);
    ARCH_ROLLED
    for (int tile = 0; tile < work.k_tiles;
         tile++, slice.x += slice.dx, slice.y += slice.dy, advance(&cursor)) {
        if (gathers)
            advance_gathering(&w->gemm, work, tile, &gathering);
        arch_barrier_wait(barrier_at(BARRIER_EMPTY, cursor.stage), cursor.parity);
        if (gathers && warp < cfg.operand_count && warp != gathered_operand() && arch_elect())
            load_slice_boxes(slice, policy, ranks, cursor.stage);
        if (gathers)
            gather_stage(&w->gemm, work, tile, lines, cursor.stage);
        if (brings_scales(warp))
            copy_scales(&w->gemm, work, tile, cursor.stage, scales);
        arch_barrier_arrive_copied(barrier_at(BARRIER_FULL, cursor.stage));
    }
}

/* Whole warp. A short kernel spends much of its time getting here, so the first slice is worked out while the
 * barriers are being set up. */
ARCH_DEVICE void produce(const struct warpgroup_params *w, int warp)
{
    int operand = cfg.grouped || cfg.scale_bytes ? least(warp, cfg.operand_count - 1) : warp;
    const struct tma_input *input = &w->inputs[operand];
    struct scheduler scheduler = cluster_scheduler(&w->gemm);
    if (cfg.grouped) /* whose first slice must wait for the kernel before */
        await_set_up(w);
    if (is_spare(&scheduler))
        return;
    struct work_tile work = first_tile(&scheduler);
    bool is_a = operand == OPERAND_A, posts = is_a && is_queued(w);
    int sharer = !input->sharers ? 0 : is_a ? scheduler.block.n : scheduler.block.m;
    int ranks = input->sharers << (scheduler.block.rank - sharer * (is_a ? w->gemm.raster.cluster_m.by : 1));
    struct cursor cursor = {0, 1}; /* every stage starts empty */
    ARCH_ROLLED
    do {
        keep_tile_current(&scheduler, &work);
        struct slice slice = find_slice(w, operand, sharer, work);
        if (scheduler.turn == 0 && !cfg.grouped)
            await_set_up(w);
        arch_wait_for_predecessor();
        if (is_gathering(&w->gemm) || brings_scales(warp)) {
            uint32_t ticket = posts && arch_elect() ? draw_ticket(w, &scheduler) : 0;
            copy_by_lanes(w, warp, slice, input->policy, ranks, work, cursor);
            if (posts && arch_elect())
                post_tile(&scheduler, ticket);
        } else if (arch_elect()) {
            uint32_t ticket = posts ? draw_ticket(w, &scheduler) : 0;
            if (ranks || cfg.grouped) /* where there is room, each case has a loop without branches */
                load_tiles(slice, input->policy, ranks, work.k_tiles, cursor);
            else
                load_tiles(slice, input->policy, 0, work.k_tiles, cursor);
            if (posts)
                post_tile(&scheduler, ticket);
        }
        arch_warp_sync(); /* no lane waits for a tile that is yet to be posted */
        advance_by(&cursor, work.k_tiles);
    } while (next_tile(w, &scheduler, &work));
    /* Any sooner, and the next kernel's prefetches would compete with these copies. */
    arch_launch_dependents();
    if (cfg.grouped || cfg.scale_bytes) {
        arch_copy_commit();
        arch_copy_wait(0);
    }

    /* The block must outlive its peers' last signals. */
    if (posts)
        close_queue(&scheduler);
    ARCH_ROLLED
    for (int i = 0; i < cfg.stages && w->peers > 1; i++, advance(&cursor))
        arch_barrier_wait(barrier_at(BARRIER_EMPTY, cursor.stage), cursor.parity);
}

/* Whole warp. Memory would be idle until the producers have found their first slices and TMA has fetched its
 * maps, or until the previous kernel has finished. So the grid's warps deal out the first cache lines of an
 * operand, whichever blocks will need them, and ask L2 for those. */
ARCH_DEVICE void warm_up(const struct warm_up *lines)
{
    ARCH_ROLLED
    for (int line = arch_block() * ARCH_LANES + this_lane(); line < lines->lines;
         line += arch_blocks() * ARCH_LANES) {
        uint32_t run = quotient(line, lines->run);
        arch_prefetch(lines->start + run * lines->run_step +
                      (uint32_t)(line - run * lines->run.by) * lines->step);
    }
}
