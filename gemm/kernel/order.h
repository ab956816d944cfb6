/* The tile order: which tile of C, and which part of k, a block works on.
 *
 * Patches go down a band of rows, then across it, so that the blocks running together share rows of A
 * and B in L2. Every second band runs backwards, and starts on the columns that are still there. */
#ifndef GEMMLET_GEMM_KERNEL_ORDER_H
#define GEMMLET_GEMM_KERNEL_ORDER_H

#include "gemm/kernel/common.h"

/* A block's position. Its rank in the cluster counts along m, then n, then k. */
struct seat {
    int cluster, rank;
    int m, n, k;
};

struct work {
    int entry, row, col; /* the tile's corner, which may lie outside C in a cluster */
    int patch_row, patch_col;
    int k_first, k_count; /* in tiles */
    int split_patch;      /* counted among those that are split; negative if this one is not */
    int part;
};

ARCH_DEVICE struct seat take_seat(const struct tile_order *order)
{
    struct seat seat = {arch_block(), 0, 0, 0, 0};
    if (ARCH_HAS(ARCH_CLUSTERS)) {
        seat.cluster = quotient(arch_block(), order->cluster);
        seat.rank = arch_block() - seat.cluster * order->cluster.by;
        int column = quotient(seat.rank, order->cluster_m);
        seat.m = seat.rank - column * order->cluster_m.by;
        seat.k = quotient(column, order->cluster_n);
        seat.n = column - seat.k * order->cluster_n.by;
    }
    return seat;
}

ARCH_DEVICE struct work find_work(const struct tile_order *order, struct seat seat, int item)
{
    struct work work;
    struct k_shares shares = order->whole_k;
    int patch = item;
    work.split_patch = item - order->whole_patches;
    work.part = 0;
    if (work.split_patch >= 0) {
        work.part = quotient(work.split_patch, order->split_patches);
        work.split_patch -= work.part * order->split_patches.by;
        patch = order->whole_patches + work.split_patch;
        shares = order->split_k;
    }
    int share = work.part * order->cluster_k + seat.k;
    work.k_first = share * shares.each + least(share, shares.extra);
    work.k_count = shares.each + (share < shares.extra);

    work.entry = quotient(patch, order->entry_patches);
    patch -= work.entry * order->entry_patches.by;
    int band = quotient(patch, order->band_patches);
    patch -= band * order->band_patches.by;
    struct divider rows = order->band_rows;
    if (band == order->last_band)
        rows = order->last_band_rows;
    int col = quotient(patch, rows);
    int row = band * order->band_rows.by + patch - col * rows.by;
    if (band & 1)
        col = order->patch_cols - 1 - col;
    work.patch_row = row;
    work.patch_col = col;
    work.row = (row * order->cluster_m.by + seat.m) * cfg.a.rows;
    work.col = (col * order->cluster_n.by + seat.n) * cfg.b.rows;
    return work;
}

#endif
