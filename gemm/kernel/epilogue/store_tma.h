/* How an aligned C leaves by TMA: from the registers to a box in the warp's staging memory, which holds two
 * or more, so that one fills while another is read. A box is 16 rows by a few fragments. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_STORE_TMA_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_STORE_TMA_H

#include "gemm/kernel/epilogue/store_smem.h"
#include "gemm/kernel/mma/wgmma.h"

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

/* How TMA reaches a warp's part of an output. */
struct target {
    const struct arch_tensor_map *map; /* NULL if it cannot */
    int64_t plane;
    int first_col, first_row; /* of the map */
};

ARCH_DEVICE struct target no_target(void)
{
    struct target none = {0, 0, 0, 0};
    return none;
}

/* TMA clips a line only to whole 16-byte vectors. A box may pass the end of a narrowed tile, so each of those
 * has a map of its own width. */
ARCH_DEVICE struct target find_target(const struct warpgroup_params *w, const struct arch_tensor_map maps[2],
                                      int planes, const struct array *output, struct warp_tile tile)
{
    struct mapping c = w->gemm.c_mapping;
    struct target target = no_target();
    if (planes == PLANES_UNMAPPED)
        return target;
    int length = c.by_rows ? tile.n_end : tile.m_end;
    int end = c.by_rows ? tile.col + cfg.tile_n : tile.row + cfg.frags_m * cfg.frag_pitch;
    bool serves = end <= length || (length & (is_narrow(matrix_type(c.type)) ? 7 : 3)) == 0;
    target.plane = planes == PLANES_STRIDED ? tile.batch : 0;
    if (cfg.grouped && planes == PLANES_SLID) {
        target.first_row = tile.m_end - w->gemm.m;
        target.first_col = c.by_rows ? 0 : tile.n_end - w->gemm.n;
        target.plane = slid_plane(output, -(target.first_row + target.first_col));
    } else if (!cfg.grouped && planes == PLANES_POINTED) {
        const char *start = batch_start(output, tile.batch);
        serves = serves && misalignment(start) == 0;
        target.first_col = w->is_narrowed ? tile.col : 0;
        target.plane = arch_tensor_plane(
            start + target.first_col * (c.by_rows ? (is_narrow(matrix_type(c.type)) ? 2 : 4) : output->ld));
        maps += w->is_narrowed && tile.n_end == w->gemm.n;
    }
    target.map = serves ? maps : 0;
    return target;
}

/* One thread. `row` and `col` are the box's corner in the output. */
ARCH_DEVICE void store_box(struct target target, arch_shared box, int row, int col, bool by_rows)
{
    col -= target.first_col;
    row -= target.first_row;
    arch_tensor_store(store_policy(), target.map, by_rows ? col : row, by_rows ? row : col, target.plane,
                      box);
}

/* Whole warp, once it has filled the box. */
ARCH_DEVICE void send_box(struct target target, arch_shared box, int row, int col, bool by_rows)
{
    arch_async_fence();
    arch_warp_sync(); /* the box is full */
    if (arch_elect())
        store_box(target, box, row, col, by_rows);
}

/* Whether C is of `type`. The test folds away where this kernel cannot give that type. */
ARCH_DEVICE bool c_is(const struct gemm_params *p, enum arch_type type)
{
    return (arch_type_describe(input_type()).outputs >> type & 1) &&
           matrix_type(p->c_mapping.type) == (int)type;
}

/* Whole warp. Waits until at most `pending` of its stores have yet to read their boxes. */
ARCH_DEVICE void await_boxes(int pending)
{
    arch_tensor_store_wait(pending); /* which holds only the lane that sent them */
    arch_warp_sync();
}

/* ---- Straight-line code, for a C of the inputs' 16-bit type ---- */

ARCH_DEVICE bool goes_straight(const struct gemm_params *p, struct target c)
{
    return cfg.box_frags && c.map && c_is(p, input_type());
}

/* A warp's 16 rows of a column fill only a quarter of a cache line. So if C is column-major, a box has all
 * the rows of a warpgroup, and each warp sends a quarter of the columns from its own staging memory, `box`.
 * Whole warp. This writes its rows of `frags` fragments to all four boxes. */
ARCH_DEVICE void share_columns(const uint32_t *acc, int frags, int warp, arch_shared box)
{
    int lane = this_lane(), share = frags * ARCH_MMA_SIDE / GROUP_WARPS;
    int col = lane / 16 * 8 + lane % 8, line = col % share, vec = 2 * warp + lane / 8 % 2;
    box += (col / share - warp) * cfg.staging_bytes + line * WGMMA_ROW_BYTES + (vec ^ line % 8) * VEC_BYTES;
    ARCH_UNROLL
    for (int j = 0; j < frags; j++, acc += cfg.frag_words) {
        uint32_t pairs[4];
        ARCH_UNROLL
        for (int w = 0; w < 4; w++)
            pairs[w] = arch_narrow(input_type(), arch_as_float(acc[2 * w]), arch_as_float(acc[2 * w + 1]));
        arch_stmatrix(4, true, box + j * ARCH_MMA_SIDE / share * cfg.staging_bytes, pairs);
    }
}

/* Whole warp, or unless `by_rows` whole warpgroup. Stores all its accumulators. A last box that would pass
 * the end of the tile moves left, and stores some columns a second time. */
ARCH_DEVICE void store_boxes(struct target target, uint32_t *acc, struct warp_tile tile, arch_shared staging,
                             bool by_rows)
{
    int frags = cfg.box_frags ? cfg.box_frags : 1, across = (cfg.frags_n + frags - 1) / frags;
    const struct layout layout = {2, frags, true, true};
    int box_bytes = (frags > 1 ? frags : 2) * NARROW_FRAG_BYTES; /* a whole pattern of the swizzle */
    int slots = cfg.staging_bytes / box_bytes;
    uint32_t block_warp = by_rows ? 0 : this_warp();
    int warp = (int)(block_warp % GROUP_WARPS);
    int group = cfg.teams * cfg.warps_m > GROUP_WARPS ? (int)(block_warp / GROUP_WARPS) : 0;
    tile.row -= warp * ARCH_MMA_SIDE;
    tile.col += warp * frags * ARCH_MMA_SIDE / GROUP_WARPS;
    /* Boxes outside C are not stored, and then the count of stores no longer tells the slots apart. */
    bool every_box = tile.frags == cfg.frags_n &&
                     tile.col + (cfg.frags_n - frags) * ARCH_MMA_SIDE < tile.n_end &&
                     tile.row + (cfg.frags_m - 1) * cfg.frag_pitch < tile.m_end;
    ARCH_UNROLL
    for (int index = 0; index < cfg.frags_m * across; index++) {
        int i = index / across, first = least(index % across * frags, cfg.frags_n - frags);
        arch_shared box = staging + index % slots * box_bytes;
        if (first >= tile.frags) /* a cluster along k has left this block only some boxes */
            continue;
        if (index >= slots)
            await_boxes(every_box ? 1 : 0);
        if (!by_rows && (index == 0 || index >= slots))
            arch_warpgroup_sync(group); /* every warp's slot is free */
        if (by_rows)
            move_row(true, input_type(), layout, box, this_lane(), acc + fragment_at(i, first));
        else
            share_columns(acc + fragment_at(i, first), frags, warp, box);
        arch_async_fence();
        if (by_rows)
            arch_warp_sync(); /* the box is full */
        else
            arch_warpgroup_sync(group);
        int row = tile.row + i * cfg.frag_pitch, col = tile.col + first * ARCH_MMA_SIDE;
        if (arch_elect() && row < tile.m_end && col < tile.n_end)
            store_box(target, box, row, col, by_rows);
    }
}

#endif
