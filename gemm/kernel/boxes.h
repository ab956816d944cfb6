/* How a C of the inputs' 16-bit type leaves: from the registers, through stmatrix, to tensor stores. A warp's
 * staging memory holds two boxes, so that one fills while the other is read. */
#ifndef GEMMLET_GEMM_KERNEL_BOXES_H
#define GEMMLET_GEMM_KERNEL_BOXES_H

#include "gemm/kernel/staging.h"

/* A batch entry's plane in its tensor map. */
ARCH_DEVICE int64_t plane_of(struct mapping mapping, const struct array *array, int entry)
{
    if (mapping.planes == PLANES_POINTED)
        return arch_tensor_plane(pointed_start(array, entry));
    return mapping.planes == PLANES_STRIDED ? entry : 0;
}

ARCH_DEVICE int row_boxes(void)
{
    return cfg.box_frags ? (cfg.b.frags + cfg.box_frags - 1) / cfg.box_frags : 0;
}

/* A byte's offset in a tensor box whose swizzle is as long as its lines. */
ARCH_DEVICE uint32_t box_offset(int line_bytes, int line, int byte)
{
    uint32_t offset = line * line_bytes + byte;
    return offset ^ (offset >> 3 & (line_bytes - PIECE));
}

ARCH_DEVICE void fill_box(const uint32_t *sums, arch_shared box, int lane, bool row_major)
{
    int line_bytes = 2 * ARCH_MMA_SIDE * (row_major ? cfg.box_frags : 1);
    uint32_t mine = box_offset(line_bytes, stmatrix_line(lane, row_major), stmatrix_byte(lane, row_major));
    ARCH_UNROLL
    for (int j = 0; j < cfg.box_frags; j++) {
        uint32_t pairs[4];
        narrow_sums(input_type(), pairs, sums + fragment_at(0, j), 8);
        uint32_t offset =
            row_major ? join_offsets(mine, j * 2 * PIECE) : mine + j * ARCH_MMA_SIDE * line_bytes;
        arch_stmatrix(4, !row_major, box + offset, pairs);
    }
}

/* Whole warp, after fill_box. `row` and `col` are the box's corner in C. */
ARCH_DEVICE void send_box(const struct gemm_params *p, arch_shared box, int64_t plane, int row, int col,
                          bool inside, bool row_major)
{
    arch_async_fence();
    arch_warp_sync(); /* the box is full */
    if (arch_elect() && inside)
        arch_tensor_store(store_policy(), &p->c_map, row_major ? col : row, row_major ? row : col, plane,
                          box);
}

/* Whole warp. Waits until at most `pending` of its stores have yet to read their boxes. */
ARCH_DEVICE void await_boxes(int pending)
{
    arch_tensor_store_wait(pending); /* which holds only the lane that sent them */
    arch_warp_sync();
}

/* The fast path, for a plain product. A last box that would pass the end of the tile moves left, and stores
 * some columns a second time. */
ARCH_DEVICE void store_boxes(const struct gemm_params *p, const uint32_t *sums, struct place place,
                             arch_shared staging, bool row_major)
{
    /* Boxes outside C are not stored, and then the count of stores no longer tells the two apart. */
    bool every_box = place.frags == cfg.b.frags && place.col + cfg.b.rows <= p->n &&
                     place.row + (cfg.a.frags - 1) * cfg.frag_pitch < p->m;
    int64_t plane = plane_of(p->c_mapping, &p->outputs[PASS_FINAL], place.entry);
    ARCH_UNROLL
    for (int index = 0; index < cfg.a.frags * row_boxes(); index++) {
        int i = index / row_boxes();
        int first = least(index % row_boxes() * cfg.box_frags, cfg.b.frags - cfg.box_frags);
        arch_shared box = staging + index % 2 * cfg.staging_bytes / 2;
        if (first >= place.frags) /* a cluster along k has left this block only some boxes */
            continue;
        if (index >= 2)
            await_boxes(every_box ? 1 : 0);
        fill_box(sums + fragment_at(i, first), box, this_lane(), row_major);
        int row = place.row + i * cfg.frag_pitch, col = place.col + first * ARCH_MMA_SIDE;
        send_box(p, box, plane, row, col, row < p->m && col < p->n, row_major);
    }
}

/* Whole warp. For a chunk that is a box, and whose staging memory is that box's. */
ARCH_DEVICE void store_chunk_box(const struct gemm_params *p, struct chunk chunk, const uint32_t *z)
{
    arch_warp_sync(); /* the staging memory is free */
    if (p->c_mapping.by_rows)
        fill_box(z, chunk.staging, fresh_lane(), true);
    else
        fill_box(z, chunk.staging, fresh_lane(), false);
    int64_t plane = plane_of(p->c_mapping, &p->outputs[PASS_FINAL], chunk.entry);
    send_box(p, chunk.staging, plane, chunk.row, chunk.col, true, p->c_mapping.by_rows);
}

ARCH_DEVICE bool boxes_serve(const struct gemm_params *p, struct place place)
{
    const struct mapping *c = &p->c_mapping;
    int length = c->by_rows ? p->n : p->m;
    int end = c->by_rows ? place.col + cfg.b.rows : place.row + cfg.a.frags * cfg.frag_pitch;
    return c->planes != PLANES_UNMAPPED && (end <= length || length % (PIECE / 2) == 0);
}

#endif
