/* How persistent blocks find their next tile: in the static order, or from a queue.
 *
 * In the static order cluster c takes tiles c, c + clusters, and so on. If another kernel holds some SMs, the
 * clusters that start late then do all their share alone. With a queue, one thread of the cluster draws a
 * ticket for each tile that it loads, and posts the next tile's index to every block. The counter has gone
 * full circle when the last tile is drawn for, so the next launch finds it 0. */
#ifndef GEMMLET_GEMM_KERNEL_SCHEDULE_QUEUE_H
#define GEMMLET_GEMM_KERNEL_SCHEDULE_QUEUE_H

#include "gemm/kernel/load/gather.h"

ARCH_DEVICE bool is_queued(const struct warpgroup_params *w)
{
    return !cfg.copiers && w->queue;
}

/* One thread. Every consumer warp and every producer's reads each slot. */
ARCH_DEVICE void open_queue(const struct warpgroup_params *w)
{
    ARCH_UNROLL
    for (int slot = 0; slot < QUEUE_SLOTS; slot++) {
        arch_barrier_init(barrier_at(BARRIER_POSTED, slot), 1);
        arch_barrier_init(barrier_at(BARRIER_TAKEN, slot),
                          w->gemm.raster.cluster.by * (cfg.teams * cfg.warps_m + producer_warps(&w->gemm)));
    }
}

/* A's producer thread, before a tile's loads, which then hide the wait for the answer. */
ARCH_DEVICE uint32_t draw_ticket(const struct warpgroup_params *w, const struct scheduler *s)
{
    return s->block.rank == 0 ? arch_atomic_ticket(w->queue, work_tiles(&w->gemm)) : 0;
}

ARCH_DEVICE void await_taken(int turn)
{
    arch_barrier_wait(barrier_at(BARRIER_TAKEN, turn & (QUEUE_SLOTS - 1)), (turn & QUEUE_SLOTS) != 0);
}

/* The same thread, after those loads. */
ARCH_DEVICE void post_tile(const struct scheduler *s, uint32_t ticket)
{
    int slot = s->turn & (QUEUE_SLOTS - 1), blocks = s->p->raster.cluster.by;
    arch_shared posted = barrier_at(BARRIER_POSTED, slot);
    const uint32_t words[4] = {grid_clusters(s) + ticket, 0, 0, 0};
    if (s->block.rank == 0)
        await_taken(s->turn - QUEUE_SLOTS);
    if (s->block.rank == 0)
        arch_shared_store(4, queue_slot(slot), words);
    arch_barrier_expect(posted, s->block.rank == 0 ? 0 : VEC_BYTES);
    ARCH_ROLLED
    for (int rank = 1; rank < blocks && s->block.rank == 0; rank++)
        arch_cluster_store(rank, queue_slot(slot), words, posted);
}

/* The same thread, at its end. Rank 0 must outlive the signals for every tile but the one that did not exist.
 */
ARCH_DEVICE void close_queue(const struct scheduler *s)
{
    ARCH_ROLLED
    for (int turn = s->turn - QUEUE_SLOTS; turn < s->turn - 1 && s->block.rank == 0; turn++)
        await_taken(turn);
}

/* Whole warp. False if this cluster has no more. */
ARCH_DEVICE bool next_tile(const struct warpgroup_params *w, struct scheduler *s, struct work_tile *work)
{
    uint32_t index = s->index + grid_clusters(s);
    if (is_queued(w)) {
        int slot = s->turn & (QUEUE_SLOTS - 1);
        arch_barrier_wait(barrier_at(BARRIER_POSTED, slot), (s->turn & QUEUE_SLOTS) != 0);
        arch_shared_load(4, &index, queue_slot(slot));
        index = arch_broadcast(index); /* so every lane has read it */
        if (this_lane() == 0 && (int)index < work_tiles(&w->gemm))
            arch_barrier_arrive_at(0, barrier_at(BARRIER_TAKEN, slot));
    }
    return go_to_tile(s, (int)index, work);
}

#endif
