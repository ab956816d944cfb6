/* The order in which a launch's work tiles cover C.
 *
 * Cluster tiles go down a band of rows, then across it, so that the blocks running together share rows of A
 * and B in L2. Every second band runs backwards, and starts on the columns that are still there. */
#ifndef GEMMLET_GEMM_KERNEL_SCHEDULE_RASTER_H
#define GEMMLET_GEMM_KERNEL_SCHEDULE_RASTER_H

#include "gemm/kernel/common.h"

/* A block's position. Its rank in the cluster counts along m, then n, then k. */
struct block_coords {
    int rank, m, n, k;
};

/* What one block does at a time. Loaders and epilogues take their bounds from it. */
struct work_tile {
    int batch, m0, n0; /* the tile's corner, which may lie outside C in a cluster */
    int m_end, n_end;
    int64_t k_end;
    int k_begin, k_tiles; /* in tiles */
    int k_origin;         /* where in the operands its k is 0 */
};

/* Where chiplets take blocks in turn, this gives each a run of neighbours among the first `count`, so that
 * they still share an L2. */
ARCH_DEVICE int by_chiplet(int block, int count)
{
    if (!ARCH_HAS(ARCH_CHIPLETS) || block >= count)
        return block;
    int chiplet = block % ARCH_CHIPLET_COUNT;
    return chiplet * (count / ARCH_CHIPLET_COUNT) + least(chiplet, count % ARCH_CHIPLET_COUNT) +
           block / ARCH_CHIPLET_COUNT;
}

ARCH_DEVICE struct work_tile raster_tile(const struct gemm_params *p, struct block_coords block, int index)
{
    const struct raster *r = &p->raster;
    struct work_tile work = {0, 0, 0, p->m, p->n, p->k, 0, 0, 0};
    struct k_shares shares = r->whole_k;
    int slice = 0;
    if (index >= r->whole_tiles) {
        slice = quotient(index - r->whole_tiles, r->split_tiles);
        index -= slice * r->split_tiles.by;
        shares = r->split_k;
    }
    int share = slice * r->cluster_k + block.k;
    work.k_begin = share * shares.each + least(share, shares.extra);
    work.k_tiles = shares.each + (share < shares.extra);

    work.batch = quotient(index, r->batch_tiles);
    index -= work.batch * r->batch_tiles.by;
    int band = quotient(index, r->band_tiles);
    index -= band * r->band_tiles.by;
    struct divider rows = r->band_rows;
    if (band == r->last_band)
        rows = r->last_band_rows;
    int col = quotient(index, rows);
    int row = band * r->band_rows.by + index - col * rows.by;
    col = band & 1 ? r->cols - 1 - col : col;
    work.m0 = (row * r->cluster_m.by + block.m) * cfg.tile_m;
    work.n0 = (col * r->cluster_n.by + block.n) * (cfg.narrowest ? r->width : cfg.tile_n);
    if (cfg.narrowest)
        work.n_end = least(work.n_end, work.n0 + r->width);
    return work;
}

#endif
