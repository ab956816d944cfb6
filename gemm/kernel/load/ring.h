/* The warpgroup family's shared memory: a ring of stages, each consumer warp's staging, then the barriers. */
#ifndef GEMMLET_GEMM_KERNEL_LOAD_RING_H
#define GEMMLET_GEMM_KERNEL_LOAD_RING_H

#include "gemm/kernel/schedule/scheduler.h"

ARCH_DEVICE arch_shared stage_at(int stage)
{
    return arch_shared_base() + stage * cfg.stage_bytes;
}

ARCH_DEVICE arch_shared warp_staging(int warp)
{
    return stage_at(cfg.stages) + warp * cfg.staging_bytes;
}

/* A phase ends when every producer's copies have landed in the stage. */
ARCH_DEVICE arch_shared full_barrier(int stage)
{
    return warp_staging(cfg.teams * cfg.warps_m) + 8 * stage;
}

/* A phase ends when every warp that reads what this block writes, here or in a peer, is done with it. */
ARCH_DEVICE arch_shared empty_barrier(int stage)
{
    return full_barrier(cfg.stages + stage);
}

/* A phase ends when the other team has seen the last of its tile's stages land. */
ARCH_DEVICE arch_shared turn_barrier(int team)
{
    return full_barrier(2 * cfg.stages + team);
}

/* For a cluster's reduction, and then one for each consumer warp's addend. */
ARCH_DEVICE arch_shared epilogue_barrier(int index)
{
    return turn_barrier(cfg.teams + index);
}

struct cursor {
    int stage, parity;
};

ARCH_DEVICE void advance(struct cursor *cursor)
{
    if (++cursor->stage == cfg.stages) {
        cursor->stage = 0;
        cursor->parity ^= 1;
    }
}

ARCH_DEVICE void advance_by(struct cursor *cursor, int stages)
{
    uint32_t position = cursor->stage + stages;
    cursor->parity ^= (int)(position / cfg.stages & 1);
    cursor->stage = (int)(position % cfg.stages);
}

/* The rank to which this lane reports free stages; negative for none. */
ARCH_DEVICE int lane_peer(const struct scheduler *s, int peers)
{
    int tall = s->p->raster.cluster_m.by, peer = this_lane(), across = peer - tall;
    if (peer >= peers)
        return -1;
    if (peers == 1)
        return s->block.rank;
    return s->block.rank +
           (across < 0 ? peer - s->block.m : (across + (across >= s->block.n) - s->block.n) * tall);
}

ARCH_DEVICE void release_stage(int peer, int stage)
{
    if (peer >= 0)
        arch_barrier_arrive_at(peer, empty_barrier(stage));
}

#endif
