/* The tile scheduler, which hands each block its work tiles. Every family calls it.
 *
 * Cluster c starts with tile c of the raster, or of the groups' table. A launch with a cluster for each tile
 * leaves the balancing to the hardware, and persistent blocks go on as queue.h says. A tile's bits must not
 * depend on which block takes it. */
#ifndef GEMMLET_GEMM_KERNEL_SCHEDULE_SCHEDULER_H
#define GEMMLET_GEMM_KERNEL_SCHEDULE_SCHEDULER_H

#include "gemm/kernel/schedule/grouped.h"

struct scheduler {
    const struct gemm_params *p;
    struct block_coords block;
    int index; /* of the tile at hand */
    int turn;  /* tiles that this cluster had before it */
};

ARCH_DEVICE struct scheduler cluster_scheduler(const struct gemm_params *p)
{
    struct scheduler self = {p, {0, 0, 0, 0}, arch_block(), 0};
    if (ARCH_HAS(ARCH_CLUSTERS)) {
        const struct raster *r = &p->raster;
        self.index = quotient(arch_block(), r->cluster);
        self.block.rank = arch_block() - self.index * r->cluster.by;
        int column = quotient(self.block.rank, r->cluster_m);
        self.block.m = self.block.rank - column * r->cluster_m.by;
        self.block.k = quotient(column, r->cluster_n);
        self.block.n = column - self.block.k * r->cluster_n.by;
    }
    return self;
}

/* For a block with no cluster, whose teams each take one tile. Slices of split-K and groups' tiles differ in
 * length, so they stay spread over the chiplets. */
ARCH_DEVICE struct scheduler team_scheduler(const struct gemm_params *p, int team)
{
    int block = cfg.grouped ? arch_block() : by_chiplet(arch_block(), p->raster.whole_tiles / cfg.teams);
    struct scheduler self = {p, {0, 0, 0, 0}, block * cfg.teams + team, 0};
    return self;
}

ARCH_DEVICE int work_tiles(const struct gemm_params *p)
{
    return cfg.grouped ? listed_tiles(&p->groups) : p->raster.work_tiles;
}

ARCH_DEVICE bool has_tile(const struct scheduler *self)
{
    return self->index < work_tiles(self->p);
}

/* Only a grouped launch has blocks with no tile at all. They must ask this before they take their first. */
ARCH_DEVICE bool is_spare(const struct scheduler *self)
{
    return cfg.grouped && !has_tile(self);
}

/* A team that has no tile gets the last one again. */
ARCH_DEVICE struct work_tile first_tile(const struct scheduler *self)
{
    int index = cfg.teams > 1 ? least(self->index, self->p->raster.work_tiles - 1) : self->index;
    return cfg.grouped ? grouped_tile(self->p, self->block, index) : raster_tile(self->p, self->block, index);
}

/* Moves on to the tile with that index. False if there is none. A grouped kernel has room for only one copy
 * of the code that finds a tile, so its loop starts with keep_tile_current. */
ARCH_DEVICE bool go_to_tile(struct scheduler *self, int index, struct work_tile *work)
{
    self->index = index;
    self->turn++;
    if (!has_tile(self))
        return false;
    if (!cfg.grouped)
        *work = raster_tile(self->p, self->block, index);
    return true;
}

ARCH_DEVICE void keep_tile_current(const struct scheduler *self, struct work_tile *work)
{
    if (cfg.grouped)
        *work = first_tile(self);
}

ARCH_DEVICE int grid_clusters(const struct scheduler *self)
{
    return quotient(arch_blocks(), self->p->raster.cluster);
}

#endif
