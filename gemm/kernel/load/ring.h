/* The warpgroup family's shared memory: a ring of stages, each consumer warp's staging, the tile queue's
 * slots, then the barriers. */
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

/* The kinds of barrier, and when a phase of each ends. */
enum barrier_kind {
    BARRIER_FULL,      /* by stage: every producer's copies have landed in it */
    BARRIER_EMPTY,     /* by stage: every warp, here or in a peer, is done with what this block wrote to it */
    BARRIER_TURN,      /* the other team, or this warpgroup, has seen the last of its tile's stages land */
    BARRIER_REDUCTION, /* the cluster's slices of split-K have landed */
    BARRIER_POSTED,    /* by slot of the queue: it holds a tile's index */
    BARRIER_TAKEN,     /* by slot, in rank 0: every warp of the cluster has read it */
    BARRIER_MATRIX     /* by consumer warp: a round of the epilogue's matrix has landed */
};

ARCH_DEVICE arch_shared queue_slot(int slot)
{
    return warp_staging(cfg.teams * cfg.warps_m) + slot * VEC_BYTES;
}

ARCH_DEVICE arch_shared barrier_at(enum barrier_kind kind, int index)
{
    const int turn = 2 * cfg.stages, posted = turn + TURN_BARRIERS + 1;
    const int first[] = {
        0, cfg.stages, turn, posted - 1, posted, posted + QUEUE_SLOTS, posted + 2 * QUEUE_SLOTS};
    return queue_slot(QUEUE_SLOTS) + 8 * (first[kind] + index);
}

/* Every warp that stays, once. After it the barriers exist, and so do those of any peer that it signals. */
ARCH_DEVICE void await_set_up(const struct warpgroup_params *w)
{
    if (w->meets)
        arch_cluster_meet();
    else
        arch_block_sync();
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
        arch_barrier_arrive_at(peer, barrier_at(BARRIER_EMPTY, stage));
}

#endif
