/* The work tiles of a grouped product, whose groups' ends only the device knows.
 *
 * A small kernel, ../list_groups.h, has turned those into a table. Its first slot counts the work tiles, and
 * the launch's raster is only an upper bound. A work tile's `batch` is its group.
 *
 * Where the groups run along m or n, each further slot stands for a row of tiles, with the band that it is
 * in. A band never crosses a group's end, and along n its tiles share its tokens evenly. Along k, each slot
 * is a group, and the deepest come first. */
#ifndef GEMMLET_GEMM_KERNEL_SCHEDULE_GROUPED_H
#define GEMMLET_GEMM_KERNEL_SCHEDULE_GROUPED_H

#include "gemm/kernel/schedule/raster.h"

/* A slot's words. The last is the first slot of its band, counted from 0. */
enum { SLOT_GROUP, SLOT_BEGIN, SLOT_END, SLOT_FIRST, SLOT_WORDS };

ARCH_DEVICE int listed_tiles(const struct group_params *g)
{
    uint32_t tiles;
    arch_wait_for_predecessor();
    arch_load(ARCH_LOAD_DEFAULT, 4, &tiles, g->table);
    return (int)tiles;
}

ARCH_DEVICE void read_slot(const struct group_params *g, int place, uint32_t *slot)
{
    arch_load(ARCH_LOAD_DEFAULT, GROUP_SLOT_BYTES, slot, g->table + GROUP_SLOT_BYTES * (1 + (int64_t)place));
}

/* Along m or n, the group that has a token; negative if none has. */
ARCH_DEVICE int group_of_token(const struct group_params *g, int token)
{
    int group = -1;
    ARCH_ROLLED
    for (int low = 0, high = quotient(listed_tiles(g), g->across); low < high && group < 0;) {
        int middle = low + (high - low) / 2;
        uint32_t slot[SLOT_WORDS];
        read_slot(g, middle, slot);
        if (token < (int)slot[SLOT_BEGIN])
            high = middle;
        else if (token >= (int)slot[SLOT_END])
            low = middle + 1;
        else
            group = (int)slot[SLOT_GROUP];
    }
    return group;
}

/* After listed_tiles. Tiles go down a band, and then across it. */
ARCH_DEVICE struct work_tile grouped_tile(const struct gemm_params *p, struct block_coords block, int index)
{
    const struct group_params *g = &p->groups;
    int row = quotient(index, g->across), place = quotient(row, g->slot_rows);
    uint32_t slot[SLOT_WORDS];
    read_slot(g, place, slot);
    struct work_tile work = {(int)slot[SLOT_GROUP], 0, 0, p->m, p->n, p->k, 0, p->raster.whole_k.each, 0};
    int begin = (int)slot[SLOT_BEGIN], end = (int)slot[SLOT_END], first = (int)slot[SLOT_FIRST];
    if (g->axis == GROUPS_K) {
        work.k_origin = begin;
        work.k_end = end - begin;
        work.k_tiles = (int)((uint32_t)(end - begin + cfg.tile_k - 1) / cfg.tile_k);
        int top = quotient(row - place * g->slot_rows.by, g->band) * g->band.by;
        first = place * g->slot_rows.by + top;
        begin = top * g->tile.by;
        end = least(p->m, begin + g->band.by * g->tile.by);
    }
    uint32_t rows = quotient(end - begin + g->tile.by - 1, g->tile), within = index - first * g->across.by;
    int col = (int)(within / rows), down = (int)(within - col * rows);
    if (!gate_is_beside_b() && g->axis == GROUPS_N) {
        uint32_t blocks = rows * p->raster.cluster_n.by;
        int share = (int)((end - begin + blocks - 1) / blocks + WIDTH_STEP - 1) & -WIDTH_STEP;
        work.m0 = (col * p->raster.cluster_m.by + block.m) * cfg.tile_m;
        work.n0 = begin + (down * p->raster.cluster_n.by + block.n) * share;
        work.n_end = least(end, work.n0 + share);
    } else {
        work.m0 = begin + down * g->tile.by + block.m * cfg.tile_m;
        work.n0 = (col * p->raster.cluster_n.by + block.n) * cfg.tile_n;
        work.m_end = g->axis == GROUPS_K ? p->m : end;
        work.n_end = least(p->n, work.n0 + cfg.tile_n);
    }
    return work;
}

#endif
