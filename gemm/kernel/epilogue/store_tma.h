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

/* Whole warp, once the box is filled. `row` and `col` are its corner in the output. */
ARCH_DEVICE void send_box(struct target target, arch_shared box, int row, int col, bool inside, bool by_rows)
{
    col -= target.first_col;
    row -= target.first_row;
    arch_async_fence();
    arch_warp_sync(); /* the box is full */
    if (arch_elect() && inside)
        arch_tensor_store(store_policy(), target.map, by_rows ? col : row, by_rows ? row : col, target.plane,
                          box);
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

/* Whole warp. Stores all its accumulators in straight-line code, as the inputs' 16-bit type. A last box that
 * would pass the end of the tile moves left, and stores some columns a second time. */
ARCH_DEVICE void store_boxes(struct target target, uint32_t *acc, struct warp_tile tile, arch_shared staging,
                             bool by_rows)
{
    int frags = cfg.box_frags ? cfg.box_frags : 1, across = (cfg.frags_n + frags - 1) / frags;
    const struct layout layout = {2, frags, by_rows, true};
    int box_bytes = frags * NARROW_FRAG_BYTES, slots = cfg.staging_bytes / box_bytes;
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
        move_row(true, input_type(), layout, box, this_lane(), acc + fragment_at(i, first));
        int row = tile.row + i * cfg.frag_pitch, col = tile.col + first * ARCH_MMA_SIDE;
        send_box(target, box, row, col, row < tile.m_end && col < tile.n_end, by_rows);
    }
}

#endif
