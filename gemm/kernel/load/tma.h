/* The warpgroup family's load stage. A producer thread for each operand fills the ring by TMA, and multicasts
 * its slice of each tile that the cluster shares. All producers run the same code, so it is fetched once. */

#include "gemm/kernel/load/ring.h"

/* The multicast mask of the blocks that need the same tiles. This one is number `sharer` among them. */
ARCH_DEVICE int sharing_ranks(const struct raster *r, int rank, int sharer, bool is_a)
{
    int ranks = 0;
    ARCH_ROLLED
    for (int i = 0; i < (is_a ? r->cluster_n.by : r->cluster_m.by); i++)
        ranks |= 1 << (rank + (i - sharer) * (is_a ? r->cluster_m.by : 1));
    return ranks;
}

/* This block's slice of a work tile's tiles of one operand. */
struct slice {
    const struct arch_tensor_map *map;
    int64_t z;
    int x, y;   /* the corner of its first box */
    int dx, dy; /* and the move to the next tile's */
    int offset; /* bytes from the start of a stage */
    int boxes;
    int expect; /* the bytes of all the slices */
};

/* A tile or a slice that lies wholly outside the matrix repeats one inside it. It cannot be left out,
 * since a block keeps in step with its peers by waiting for their slices. */
ARCH_DEVICE struct slice find_slice(const struct warpgroup_params *w, int operand, int sharer,
                                    struct work_tile work)
{
    const struct tma_input *input = &w->inputs[operand];
    int row = least(operand == OPERAND_A ? work.m0 : work.n0, input->last_row), k = work.k_begin * cfg.tile_k;
    const struct tma_slicing *slicing = &input->slicings[row == input->last_row];
    int first = sharer * slicing->pitch;
    bool k_major = cfg.k_major_only || input->mapping.by_rows;
    struct slice slice = {
        &w->maps[operand][slicing->map],
        batch_plane(input->mapping.planes, &w->gemm.operands[operand], work.batch),
        k_major ? k : row,
        k_major ? row + (first < slicing->rows ? first : 0) : k + first,
        k_major ? cfg.tile_k : 0,
        k_major ? 0 : cfg.tile_k,
        input->offset + first * (k_major ? WGMMA_ROW_BYTES : input->box_rows * arch_type_bytes(input_type())),
        cfg.k_major_only ? 1 : slicing->boxes,
        slicing->bytes};
    return slice;
}

/* Memory is idle from the end of one kernel until the next may read, so the first tiles go to L2 then.
 * The clusters that will read the same tiles take turns, since asking twice is slow. */
ARCH_DEVICE void prefetch_tiles(const struct warpgroup_params *w, int operand, struct slice slice,
                                struct work_tile work)
{
    bool is_a = operand == OPERAND_A;
    if (work.k_tiles > 0 && slice.map != w->maps[operand]) /* the set-up has asked for the first */
        arch_tensor_prefetch(slice.map);
    ARCH_ROLLED
    for (int tile = is_a ? work.cluster_col : work.cluster_row; tile < least(work.k_tiles, w->prefetch_tiles);
         tile += is_a ? w->gemm.raster.cols : w->gemm.raster.rows) {
        ARCH_ROLLED
        for (int box = 0; box < slice.boxes; box++)
            arch_tensor_prefetch_box(slice.map, slice.x + tile * slice.dx + box * w->inputs[operand].box_rows,
                                     slice.y + tile * slice.dy, slice.z);
    }
}

ARCH_DEVICE void load_tiles(const struct tma_input *input, int ranks, struct slice slice, int tiles,
                            struct cursor *cursor)
{
    enum arch_load_policy policy = (enum arch_load_policy)input->policy;
    int box_rows = input->box_rows;
    ARCH_ROLLED
    for (int tile = 0; tile < tiles; tile++, slice.x += slice.dx, slice.y += slice.dy, advance(cursor)) {
        arch_shared full = barrier_at(BARRIER_FULL, cursor->stage);
        arch_barrier_wait(barrier_at(BARRIER_EMPTY, cursor->stage), cursor->parity);
        arch_barrier_expect(full, slice.expect);
        int box = 0;
        ARCH_ROLLED
        do {
            arch_shared to = stage_at(cursor->stage) + slice.offset + box * box_rows * WGMMA_ROW_BYTES;
            arch_tensor_load(policy, to, slice.map, slice.x + box * box_rows, slice.y, slice.z, full, ranks);
        } while (++box < slice.boxes);
    }
}

ARCH_DEVICE void produce(const struct warpgroup_params *w, struct scheduler scheduler, struct work_tile work,
                         int operand)
{
    bool is_a = operand == OPERAND_A, alone = w->inputs[operand].alone;
    int sharer = alone ? 0 : is_a ? scheduler.block.n : scheduler.block.m, first = scheduler.index;
    int ranks = alone ? 0 : sharing_ranks(&w->gemm.raster, scheduler.block.rank, sharer, is_a);
    struct cursor cursor = {0, 1}; /* every stage starts empty */
    ARCH_ROLLED
    do {
        struct slice slice = find_slice(w, operand, sharer, work);
        if (scheduler.index == first)
            prefetch_tiles(w, operand, slice, work);
        arch_wait_for_predecessor();
        load_tiles(&w->inputs[operand], ranks, slice, work.k_tiles, &cursor);
    } while (next_tile(&scheduler, &work));
    /* Any sooner, and the next kernel's prefetches would compete with these copies. */
    arch_launch_dependents();

    /* The block must outlive its peers' last signals. */
    ARCH_ROLLED
    for (int i = 0; i < cfg.stages && w->peers > 1; i++, advance(&cursor))
        arch_barrier_wait(barrier_at(BARRIER_EMPTY, cursor.stage), cursor.parity);
}
