/* How an aligned C leaves by TMA: from the registers to a box in the warp's staging memory, which holds two
 * or more, so that one fills while another is read. A box is 16 rows by a few fragments. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_STORE_TMA_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_STORE_TMA_H

#include "gemm/kernel/epilogue/store_smem.h"

enum { NARROW_FRAG_BYTES = 2 * ARCH_MMA_SIDE * ARCH_MMA_SIDE };

/* Whole warp. Writes `frags` fragments of accumulators to a box in C's layout, or else reads them from it. */
ARCH_DEVICE void move_c_box(const struct gemm_params *p, bool writes, enum arch_type type, uint32_t *acc,
                            int frags, arch_shared box)
{
    int bytes = arch_type_bytes(type);
    const struct layout by_rows = {bytes, frags, true, true}, by_cols = {bytes, frags, false, true};
    if (p->c_mapping.by_rows)
        move_row(writes, type, by_rows, box, fresh_lane(), acc);
    else
        move_row(writes, type, by_cols, box, fresh_lane(), acc);
}

ARCH_DEVICE const struct array *array_c(const struct gemm_params *p)
{
    return &p->epilogue.outputs[PASS_FINAL - PASS_LINEAR];
}

ARCH_DEVICE int64_t plane_of_c(const struct gemm_params *p, int batch)
{
    return batch_plane(p->c_mapping.planes, array_c(p), batch);
}

/* Whole warp, once the box is filled. `row` and `col` are its corner in C. */
ARCH_DEVICE void send_box(const struct arch_tensor_map *map, arch_shared box, int64_t plane, int row, int col,
                          bool inside, bool by_rows)
{
    arch_async_fence();
    arch_warp_sync(); /* the box is full */
    if (arch_elect() && inside)
        arch_tensor_store(store_policy(), map, by_rows ? col : row, by_rows ? row : col, plane, box);
}

/* Whether C is of `type`. The test folds away where this kernel cannot give that type. */
ARCH_DEVICE bool c_is(const struct gemm_params *p, enum arch_type type)
{
    return (arch_type_describe(input_type()).outputs >> type & 1) && p->c_mapping.type == type;
}

/* Whole warp. Waits until at most `pending` of its stores have yet to read their boxes. */
ARCH_DEVICE void await_boxes(int pending)
{
    arch_tensor_store_wait(pending); /* which holds only the lane that sent them */
    arch_warp_sync();
}

/* TMA clips a line only to whole 16-byte vectors. */
ARCH_DEVICE bool boxes_serve(const struct gemm_params *p, struct warp_tile tile)
{
    struct mapping c = p->c_mapping;
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): only some kernels read it
    int length = c.by_rows ? tile.n_end : tile.m_end;
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): only some kernels read it
    int end = c.by_rows ? tile.col + cfg.tile_n : tile.row + cfg.frags_m * cfg.frag_pitch;
    return (cfg.box_frags || cfg.epilogue == EPILOGUE_LINEAR) && c.planes != PLANES_UNMAPPED &&
           (end <= length || (length & (is_narrow(c.type) ? 7 : 3)) == 0);
}

/* Whole warp. Stores all its accumulators in straight-line code, as the inputs' 16-bit type. A last box that
 * would pass the end of the tile moves left, and stores some columns a second time. */
ARCH_DEVICE void store_boxes(const struct arch_tensor_map *map, int64_t plane, uint32_t *acc,
                             struct warp_tile tile, arch_shared staging, bool by_rows)
{
    int frags = cfg.box_frags ? cfg.box_frags : 1, across = (cfg.frags_n + frags - 1) / frags;
    const struct layout layout = {2, frags, by_rows, true};
    int box_bytes = frags * NARROW_FRAG_BYTES, slots = cfg.staging_bytes / box_bytes;
    /* Boxes outside C are not stored, and then the count of stores no longer tells the slots apart. */
    bool every_box = tile.frags == cfg.frags_n && tile.col + cfg.tile_n <= tile.n_end &&
                     tile.row + (cfg.frags_m - 1) * cfg.frag_pitch < tile.m_end;
    ARCH_UNROLL
    for (int index = 0; index < cfg.frags_m * across; index++) {
        int i = index / across, first = least(index % across * frags, cfg.frags_n - frags);
        arch_shared box = staging + index % slots * box_bytes;
        if (first >= tile.frags) /* a cluster along k has left this block only some boxes */
            continue;
        if (index >= slots)
            await_boxes(every_box ? 1 : 0);
        move_row(true, input_type(), layout, box, this_lane(), acc + fragment_at(i, first));
        int row = tile.row + i * cfg.frag_pitch, col = tile.col + first * ARCH_MMA_SIDE;
        send_box(map, box, plane, row, col, row < tile.m_end && col < tile.n_end, by_rows);
    }
}

#endif
