/* Split-K: adding up the slices of a tile's k, inside the kernel that made them and always in the same order.
 *
 * Accumulators travel as they lie in registers, a vector from each lane at a time, so no lane map matters. */
#ifndef GEMMLET_GEMM_KERNEL_SCHEDULE_SPLIT_K_H
#define GEMMLET_GEMM_KERNEL_SCHEDULE_SPLIT_K_H

#include "gemm/kernel/accumulator.h"
#include "gemm/kernel/schedule/scheduler.h"

/* A lane's vectors are numbered down each column of fragments, so that the first columns' come first. */
ARCH_DEVICE int column_vecs(void)
{
    return cfg.acc_words / cfg.frags_n / 4;
}

ARCH_DEVICE int vec_at(int vec)
{
    int word = vec % column_vecs() * 4;
    return fragment_at(word / cfg.frag_words, vec / column_vecs()) + word % cfg.frag_words;
}

/* ---- Within a cluster, through shared memory ---- */

ARCH_DEVICE bool cluster_splits_k(const struct scheduler *s)
{
    return cfg.reduction_bytes && s->p->raster.cluster_k > 1;
}

ARCH_DEVICE int owned_columns(const struct scheduler *s)
{
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): only some kernels read it
    int owned = s->p->raster.owned_frags;
    return cfg.reduction_bytes ? clamp(cfg.frags_n - s->block.k * owned, owned) : cfg.frags_n;
}

/* What a warp is left with once its cluster has added, if its part of the tile starts at `row` and `col`. */
ARCH_DEVICE struct warp_tile owned_tile(const struct scheduler *s, struct work_tile work, int row, int col)
{
    int first = work.n0 + (col + s->block.k * s->p->raster.owned_frags * cfg.frag_n);
    struct warp_tile tile = {work.batch, work.m0 + row, first, owned_columns(s), work.m_end, work.n_end};
    return tile;
}

/* One thread, before the cluster first meets. The barrier's phase ends when its peers' slices have landed. */
ARCH_DEVICE void open_cluster_reduction(const struct scheduler *s, arch_shared barrier)
{
    arch_barrier_init(barrier, 1);
    arch_barrier_publish();
    arch_barrier_expect(barrier, (s->p->raster.cluster_k - 1) * owned_columns(s) * column_vecs() *
                                     cfg.acc_threads * VEC_BYTES);
}

/* Every thread that is left in the cluster. The blocks that share a tile deal out its columns of
 * fragments, send each to its owner's `buffer`, and add what they receive into their first columns. */
ARCH_DEVICE void reduce_in_cluster(const struct scheduler *s, uint32_t *acc, arch_shared buffer,
                                   arch_shared barrier)
{
    const struct raster *r = &s->p->raster;
    int owned = r->owned_frags, plane = r->cluster_m.by * r->cluster_n.by;
    int pitch = cfg.acc_threads * VEC_BYTES, column_bytes = column_vecs() * pitch;
    buffer += arch_thread() * VEC_BYTES;

    arch_cluster_meet(); /* every block has its barrier, and has finished with the memory of its buffer */
    int owner = s->block.rank - s->block.k * plane;
    arch_shared first = buffer + s->block.k * owned * column_bytes, to = first;
    ARCH_UNROLL
    for (int j = 0; j < cfg.frags_n; j++) {
        ARCH_UNROLL
        for (int i = 0; i < column_vecs(); i++) {
            const uint32_t *words = acc + vec_at(j * column_vecs() + i);
            if (owner == s->block.rank) /* the cluster's network is slow, even from a block to itself */
                arch_shared_store(VEC_BYTES, to + i * pitch, words);
            else
                arch_cluster_store(owner, to + i * pitch, words, barrier);
        }
        to += column_bytes;
        if (to == first + owned * column_bytes) {
            to = first;
            owner += plane;
        }
    }
    arch_barrier_wait(barrier, 0);

    clear_words(acc, cfg.acc_words);
    ARCH_ROLLED
    for (int slice = 0; slice < r->cluster_k; slice++) {
        ARCH_UNROLL
        for (int vec = 0; vec < (cfg.frags_n + 1) / 2 * column_vecs(); vec++) {
            uint32_t more[4] = {0, 0, 0, 0};
            if (vec / column_vecs() < owned_columns(s))
                arch_shared_load(VEC_BYTES, more, buffer + slice * owned * column_bytes + vec * pitch);
            add_words(acc + vec_at(vec), more, 4);
        }
    }
}

/* ---- Across the grid, through scratch memory ---- */

/* Adds the slices at `from` to the first `vecs` of the accumulators. Many loads are in
 * flight at once: `wide` vectors of each of `deep` slices. */
ARCH_DEVICE void gather_slices(uint32_t *acc, int vecs, const char *from, int slices, int slice_bytes)
{
    int all = cfg.acc_words / 4, wide = least(all, cfg.gather_loads), deep = cfg.gather_loads / wide;
    ARCH_ROLLED
    for (int slice = 0; slice < slices; slice += deep, from += deep * slice_bytes) {
        ARCH_UNROLL
        for (int first = 0; first < all; first += wide) {
            if (first >= vecs)
                break;
            /* Or ptxas would start every load at once, and have no registers left to choose FMA's banks. */
            if (cfg.by_elements)
                arch_device_fence();
            uint32_t more[cfg.gather_loads][4];
            ARCH_UNROLL
            for (int i = 0; i < deep * wide; i++) {
                int vec = first + i % wide;
                clear_words(more[i], 4);
                if (vec < all && vec < vecs && (i < wide || slice + i / wide < slices))
                    arch_load(ARCH_LOAD_CG, VEC_BYTES, more[i],
                              from + (i / wide * slice_bytes + vec * ARCH_LANES * VEC_BYTES));
            }
            ARCH_UNROLL
            for (int i = 0; i < deep * wide; i++)
                if (first + i % wide < all)
                    add_words(acc + vec_at(first + i % wide), more[i], 4);
        }
    }
}

/* Whole warp; `warp` counts within the team. True if its accumulators are now totals that belong in C.
 *
 * A slice goes to scratch memory, and the last to arrive adds them all. No warp waits for another, since
 * blocks need not be running at the same time. Each warp's part of a tile has a slot of its own: room for all
 * the slices, and a counter, which is 0 before and after the kernel. */
ARCH_DEVICE bool reduce_in_grid(const struct scheduler *s, int warp, uint32_t *acc, struct warp_tile tile)
{
    const struct raster *r = &s->p->raster;
    int index = (int)arch_afresh((uint32_t)s->index) - r->whole_tiles; /* kept out of the main loop */
    if (!reaches_c(tile) || index < 0 || cfg.never_splits)
        return reaches_c(tile);
    int slice = quotient(index, r->split_tiles), split_tile = index - slice * r->split_tiles.by;
    /* A thin tile has too few columns of fragments for every block of its cluster to own one. */
    int owners = cfg.family != FAMILY_WARPGROUP ? least(r->cluster.by, cfg.frags_n) : r->cluster.by;
    int slot = (split_tile * owners + s->block.rank) * (cfg.acc_threads / ARCH_LANES) + warp;
    int vecs = tile.frags * column_vecs(), lane = this_lane();
    int slice_bytes = r->owned_frags * column_vecs() * ARCH_LANES * VEC_BYTES;
    uint64_t *counter = s->p->split.counters + slot;
    uint32_t first = slot * r->slices * slice_bytes + lane * VEC_BYTES; /* scratch memory is under 2 GiB */
    char *mine = s->p->split.accs + arch_afresh(first + slice * slice_bytes);

    ARCH_UNROLL
    for (int vec = 0; vec < cfg.acc_words / 4; vec++)
        if (vec < vecs)
            arch_store(ARCH_STORE_CG, VEC_BYTES, mine + vec * ARCH_LANES * VEC_BYTES, acc + vec_at(vec));
    arch_warp_sync(); /* so lane 0's addition releases the whole warp's slice */

    uint32_t earlier = 0;
    if (lane == 0)
        earlier = (uint32_t)arch_atomic_add(counter, 1);
    if ((int)arch_broadcast(earlier) != r->slices - 1)
        return false;
    arch_warp_sync(); /* and acquires the other slices for every lane */
    if (lane == 0) {
        const uint32_t wiped[2] = {0, 0};
        arch_store(ARCH_STORE_CG, 8, counter, wiped);
    }
    /* Two slices have the same sum in either order, so this one need not be read back. That leaves out f64
     * and AMD GPUs, whose sum of two NaNs is the first. */
    bool keeps_own = cfg.uses_wgmma && r->slices == 2;
    if (!keeps_own)
        clear_words(acc, cfg.acc_words);
    first += keeps_own && slice == 0 ? slice_bytes : 0;
    gather_slices(acc, vecs, s->p->split.accs + first, r->slices - keeps_own, slice_bytes);
    return true;
}

#endif
