/* The epilogue's fast path, for a plain 16-bit product: from the registers, through stmatrix, to tensor
 * stores. */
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

ARCH_DEVICE int box_cols(void)
{
    return cfg.box_frags * ARCH_MMA_SIDE;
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

ARCH_DEVICE void box_fragment(const uint32_t *sums, arch_shared box, int j, bool row_major)
{
    uint32_t pairs[4];
    narrow_sums(input_type(), pairs, sums, 8);
    int line_bytes = 2 * (row_major ? box_cols() : ARCH_MMA_SIDE);
    uint32_t mine =
        box_offset(line_bytes, stmatrix_line(this_lane(), row_major), stmatrix_byte(this_lane(), row_major));
    arch_stmatrix(
        4, !row_major,
        box + (row_major ? join_offsets(mine, j * 2 * PIECE) : mine + j * ARCH_MMA_SIDE * line_bytes), pairs);
}

/* The staging memory holds two boxes, so that one fills while the other is read. A last box that
 * would pass the end of the tile moves left, and stores some columns a second time. */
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
        if (index >= 2) {
            if (arch_elect())
                arch_tensor_store_wait(every_box ? 1 : 0);
            arch_warp_sync(); /* the box's last store has read it */
        }
        ARCH_UNROLL
        for (int j = 0; j < cfg.box_frags; j++)
            box_fragment(sums + fragment_at(i, first + j), box, j, row_major);
        arch_async_fence();
        arch_warp_sync(); /* the box is full */
        int row = place.row + i * cfg.frag_pitch, col = place.col + first * ARCH_MMA_SIDE;
        if (arch_elect() && row < p->m && col < p->n)
            arch_tensor_store(store_policy(), &p->c_map, row_major ? col : row, row_major ? row : col, plane,
                              box);
    }
}

ARCH_DEVICE bool boxes_serve(const struct gemm_params *p, struct place place)
{
    const struct mapping *c = &p->c_mapping;
    int length = c->by_rows ? p->n : p->m;
    int end = c->by_rows ? place.col + cfg.b.rows : place.row + cfg.a.frags * cfg.frag_pitch;
    return c->planes != PLANES_UNMAPPED && (end <= length || length % (PIECE / 2) == 0);
}

#endif
