/* The kernels of cluster.c. */
#ifndef GEMMLET_TESTS_ARCH_PRIMITIVES_CLUSTER_KERNELS_H
#define GEMMLET_TESTS_ARCH_PRIMITIVES_CLUSTER_KERNELS_H

#include "tests/arch/primitives/params.h"

/* In clusters of `count`, each block stores its input in the next one's shared memory. */
KERNEL(pass_to_peer)
{
    if (!ARCH_HAS(ARCH_CLUSTERS))
        return;
    const word *in = IN + 4 * (arch_block() * THREADS + arch_thread());
    uint32_t words[4] = {in[0], in[1], in[2], in[3]};
    arch_shared barrier = arch_shared_base() + 16 * THREADS;
    if (arch_elect() && arch_thread() < 32) {
        arch_barrier_init(barrier, 1);
        arch_barrier_publish();
        arch_barrier_expect(barrier, 16 * THREADS);
    }
    arch_cluster_sync(); /* the peer's barrier exists */
    arch_cluster_store((arch_block() + 1) % p.count, arch_shared_base() + 16 * arch_thread(), words, barrier);
    arch_barrier_wait(barrier, 0);
    block_copy(OUT + 4 * THREADS * arch_block(), SHARED, 16 * THREADS);
}

/* The first warp copies a word for each lane, and arrives without waiting. The others then read those. */
KERNEL(hand_over_copies)
{
    if (!ARCH_HAS(ARCH_MBARRIER))
        return;
    int thread = arch_thread();
    arch_shared full = arch_shared_base() + 128;
    if (thread == 0) {
        arch_barrier_init(full, 32);
        arch_barrier_publish();
    }
    arch_block_sync();
    if (thread < 32) {
        arch_copy(ARCH_LOAD_CA, 4, arch_shared_base() + 4 * thread, IN + thread, 4);
        arch_barrier_arrive_copied(full);
    } else {
        arch_barrier_wait(full, 0);
        OUT[thread] = SHARED[thread % 32];
    }
}

/* The first warp hands `count` rounds of words to the other three, through one stage. */
KERNEL(hand_over)
{
    if (!ARCH_HAS(ARCH_MBARRIER))
        return;
    int thread = arch_thread();
    arch_shared full = arch_shared_base() + 128, empty = full + 8;
    if (thread == 0) {
        arch_barrier_init(full, 32);
        arch_barrier_init(empty, THREADS - 32);
        arch_barrier_publish();
    }
    arch_block_sync();
    for (int round = 0; round < p.count; round++)
        if (thread < 32) {
            arch_barrier_wait(empty, (round + 1) % 2);
            SHARED[thread] = IN[32 * round + thread];
            arch_barrier_arrive(full);
        } else {
            arch_barrier_wait(full, round % 2);
            OUT[THREADS * round + thread] = SHARED[thread % 32];
            arch_barrier_arrive(empty);
        }
}

/* In clusters of `count`, each block publishes a word and signals itself and every later rank. So rank r
 * waits for r + 1 arrivals, and then adds up those blocks' words. */
KERNEL(signal_peers)
{
    if (!ARCH_HAS(ARCH_CLUSTERS))
        return;
    int block = arch_block(), rank = block % p.count;
    arch_shared barrier = arch_shared_base();
    if (arch_thread() == 0) {
        arch_barrier_init(barrier, rank + 1);
        arch_barrier_publish();
    }
    arch_cluster_sync();
    if (arch_thread() == 0) {
        OUT[2 * block] = IN[block];
        arch_device_fence();
        for (int peer = rank; peer < p.count; peer++)
            arch_barrier_arrive_at(peer, barrier);
        arch_barrier_wait(barrier, 0);
        arch_device_fence();
        uint32_t sum = 0;
        for (int peer = block - rank; peer <= block; peer++)
            sum += arch_load_u32(ARCH_LOAD_CG, &OUT[2 * peer]);
        OUT[2 * block + 1] = sum;
    }
    arch_cluster_sync();
}

/* The shared memory that a tensor test fills and reads back. A box lies `offset` bytes into it. */
enum { STAGE_BYTES = 8 << 10 };

/* Plane z of `array`, which an `anywhere` map is told by its address. */
ARCH_DEVICE int64_t plane_of(const struct params *p, const uint8_t *array, int z)
{
    return p->plane_bytes ? arch_tensor_plane(array + z * p->plane_bytes) : z;
}

/* The grid is one cluster. Block `form` loads a box of `bytes`, for itself or for `ranks`. */
KERNEL(load_box)
{
    if (!ARCH_HAS(ARCH_CLUSTERS) || !ARCH_HAS(ARCH_TMA))
        return;
    int block = arch_block();
    bool receives = p.ranks ? p.ranks >> block & 1 : block == p.form;
    arch_shared barrier = arch_shared_base() + STAGE_BYTES;
    word *out = OUT + block * STAGE_BYTES / 4;
    block_copy(SHARED, out, STAGE_BYTES);
    arch_async_fence();
    if (arch_thread() == 0) {
        arch_tensor_prefetch(&p.map);
        arch_tensor_prefetch_box(&p.map, p.x, p.y, plane_of(&p, p.in, p.z));
        arch_barrier_init(barrier, 1);
        arch_barrier_publish();
    }
    arch_cluster_sync();
    if (arch_thread() == 0 && receives)
        arch_barrier_expect(barrier, p.bytes);
    if (arch_thread() == 0 && block == p.form)
        arch_tensor_load((enum arch_load_policy)p.policy, arch_shared_base() + p.offset, &p.map, p.x, p.y,
                         plane_of(&p, p.in, p.z), barrier, p.ranks);
    if (receives)
        arch_barrier_wait(barrier, 0);
    block_copy(out, SHARED, STAGE_BYTES);
    arch_cluster_sync();
}

/* Stores stage i of the input as a box of plane z + i, for two stages, and wipes each as soon as the rules
 * allow. */
KERNEL(store_boxes)
{
    if (!ARCH_HAS(ARCH_TMA))
        return;
    block_copy(SHARED, IN, 2 * STAGE_BYTES);
    arch_async_fence();
    arch_block_sync();
    for (int stage = 0; stage < 2 && arch_thread() == 0; stage++)
        arch_tensor_store((enum arch_store_policy)p.policy, &p.map, p.x, p.y,
                          plane_of(&p, p.out, p.z + stage),
                          arch_shared_base() + stage * STAGE_BYTES + p.offset);
    for (int stage = 0; stage < 2; stage++) {
        if (arch_thread() == 0)
            arch_tensor_store_wait(1 - stage);
        arch_block_sync();
        block_copy(SHARED + stage * STAGE_BYTES / 4, IN + STAGE_BYTES, STAGE_BYTES);
    }
}

#endif
