/* Adding up the parts of a split k, inside the kernel that made them and always in the same order.
 *
 * Sums travel as they lie in registers, a piece from each lane at a time, so no lane map matters here. */
#ifndef GEMMLET_GEMM_KERNEL_SPLIT_H
#define GEMMLET_GEMM_KERNEL_SPLIT_H

#include "gemm/kernel/order.h"
#include "gemm/kernel/sums.h"

/* A lane's pieces are numbered down each column of fragments, so that those of the first columns come first.
 */
ARCH_DEVICE int column_pieces(void)
{
    return cfg.sum_words / cfg.b.frags / 4;
}

ARCH_DEVICE int piece_at(int piece)
{
    int word = piece % column_pieces() * 4;
    return fragment_at(word / cfg.frag_words, piece / column_pieces()) + word % cfg.frag_words;
}

ARCH_DEVICE int owned_columns(const struct tile_order *order, struct seat seat)
{
    if (!cfg.inbox_bytes) /* it has no cluster along k */
        return cfg.b.frags;
    return clamp(cfg.b.frags - seat.k * order->owned_frags, order->owned_frags);
}

/* The place of the sums that a warp will be left with, if its part of the tile starts at `row`. */
ARCH_DEVICE struct place owned_place(const struct tile_order *order, struct seat seat, struct work work,
                                     int row)
{
    struct place place = {work.entry, work.row + row,
                          work.col + seat.k * order->owned_frags * cfg.b.frag_rows,
                          owned_columns(order, seat)};
    return place;
}

/* One thread, before the cluster first meets. The barrier's phase ends when the block's inbox is full. */
ARCH_DEVICE void open_inbox(const struct tile_order *order, struct seat seat, arch_shared barrier)
{
    arch_barrier_init(barrier, 1);
    arch_barrier_publish();
    arch_barrier_expect(barrier, order->cluster_k * owned_columns(order, seat) * column_pieces() *
                                     cfg.sum_threads * PIECE);
}

/* Every thread that is left in the cluster. The blocks that share a tile deal out its columns of
 * fragments, send each to its owner's `inbox`, and add what they receive into their first columns. */
ARCH_DEVICE void add_across_cluster(const struct tile_order *order, struct seat seat, uint32_t *sums,
                                    arch_shared inbox, arch_shared barrier)
{
    int owned = order->owned_frags, plane = order->cluster_m.by * order->cluster_n.by;
    int pitch = cfg.sum_threads * PIECE, column_bytes = column_pieces() * pitch;
    inbox += arch_thread() * PIECE;

    arch_cluster_meet(); /* every block has its barrier, and has finished with the memory of its inbox */
    int owner = seat.rank - seat.k * plane;
    arch_shared first = inbox + seat.k * owned * column_bytes, to = first;
    ARCH_UNROLL
    for (int j = 0; j < cfg.b.frags; j++) {
        ARCH_UNROLL
        for (int i = 0; i < column_pieces(); i++)
            arch_cluster_store(owner, to + i * pitch, sums + piece_at(j * column_pieces() + i), barrier);
        to += column_bytes;
        if (to == first + owned * column_bytes) {
            to = first;
            owner += plane;
        }
    }
    arch_barrier_wait(barrier, 0);

    clear_words(sums, cfg.sum_words);
    ARCH_ROLLED
    for (int part = 0; part < order->cluster_k; part++) {
        ARCH_UNROLL
        for (int piece = 0; piece < (cfg.b.frags + 1) / 2 * column_pieces(); piece++) {
            uint32_t more[PIECE / 4] = {0, 0, 0, 0};
            if (piece / column_pieces() < owned_columns(order, seat))
                arch_shared_load(PIECE, more, inbox + part * owned * column_bytes + piece * pitch);
            add_piece(sums + piece_at(piece), more);
        }
    }
}

/* Replaces the first `pieces` of the sums with the total of the parts at `from`. Many loads are in flight
 * at once: `wide` pieces of each of `deep` parts. */
ARCH_DEVICE void gather_parts(uint32_t *sums, int pieces, const char *from, int parts, int part_bytes)
{
    int all = cfg.sum_words / 4, wide = least(all, cfg.gather_loads), deep = cfg.gather_loads / wide;
    clear_words(sums, cfg.sum_words);
    ARCH_ROLLED
    for (int part = 0; part < parts; part += deep, from += deep * part_bytes) {
        ARCH_UNROLL
        for (int first = 0; first < all; first += wide) {
            if (first >= pieces)
                break;
            uint32_t more[cfg.gather_loads][PIECE / 4];
            ARCH_UNROLL
            for (int i = 0; i < deep * wide; i++) {
                int piece = first + i % wide;
                more[i][0] = more[i][1] = more[i][2] = more[i][3] = 0;
                if (piece < all && piece < pieces && (i < wide || part + i / wide < parts))
                    arch_load(ARCH_LOAD_CG, PIECE, more[i],
                              from + (i / wide * part_bytes + piece * ARCH_LANES * PIECE));
            }
            ARCH_UNROLL
            for (int i = 0; i < deep * wide; i++)
                if (first + i % wide < all)
                    add_piece(sums + piece_at(first + i % wide), more[i]);
        }
    }
}

/* Whole warp. Leaves this part in scratch memory. True for the last part to arrive, whose sums are then the
 * total. No warp waits for another, since blocks need not be running at the same time.
 *
 * Each warp's share of a split tile has a slot of its own: room for all the parts, and a counter, which is 0
 * before and after the kernel. */
ARCH_DEVICE bool add_across_grid(const struct gemm_params *p, struct seat seat, struct work work, int warp,
                                 uint32_t *sums, struct place place)
{
    int slot = (work.split_patch * p->order.cluster.by + seat.rank) * (cfg.sum_threads / ARCH_LANES) + warp;
    int pieces = place.frags * column_pieces(), lane = this_lane();
    int part_bytes = p->order.owned_frags * column_pieces() * ARCH_LANES * PIECE;
    uint64_t *counter = p->split.counters + slot;
    uint32_t first = slot * p->order.parts * part_bytes + lane * PIECE; /* scratch memory is under 2 GiB */
    char *mine = p->split.sums + arch_afresh(first + work.part * part_bytes);

    ARCH_UNROLL
    for (int piece = 0; piece < cfg.sum_words / 4; piece++)
        if (piece < pieces)
            arch_store(ARCH_STORE_CG, PIECE, mine + piece * ARCH_LANES * PIECE, sums + piece_at(piece));
    arch_warp_sync(); /* so lane 0's addition releases the whole warp's part */

    uint32_t earlier = 0;
    if (lane == 0)
        earlier = (uint32_t)arch_atomic_add(counter, 1);
    if ((int)arch_broadcast(earlier) != p->order.parts - 1)
        return false;
    arch_warp_sync(); /* and acquires the other parts for every lane */
    if (lane == 0) {
        const uint32_t wiped[2] = {0, 0};
        arch_store(ARCH_STORE_CG, 8, counter, wiped);
    }
    gather_parts(sums, pieces, p->split.sums + first, p->order.parts, part_bytes);
    return true;
}

#endif
