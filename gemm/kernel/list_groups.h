/* The kernel that makes the table of schedule/grouped.h from the groups' ends. Its first block does that,
 * with a thread for each group of a round. Any others only help to clear the rows of C that no group has.
 *
 * An end counts as no less than those before it, and no more than the room. So whatever the ends are, groups
 * neither overlap nor leave the matrices, and the table has no more slots than the host has reckoned with. */
#include "gemm/kernel/schedule/grouped.h"

struct scan {
    int before, through, total; /* up to this thread, with it, and with all */
};

ARCH_DEVICE arch_shared scan_word(int side, int thread)
{
    return arch_shared_base() + 4 * (side * PACK_THREADS + thread);
}

ARCH_DEVICE int join_scanned(bool adds, int value, int side, int thread)
{
    uint32_t other = 0;
    if (thread >= 0)
        arch_shared_load(4, &other, scan_word(side, thread));
    return adds ? value + (int)other : value > (int)other ? value : (int)other;
}

/* Whole block. The running sums, or else maxima, of `carry` and the first `count` threads' values. */
ARCH_DEVICE struct scan scan_block(bool adds, int carry, int value, int count)
{
    int thread = arch_thread(), side = 0;
    ARCH_ROLLED
    for (int step = 1;; step *= 2, side ^= 1) {
        const uint32_t word = value;
        arch_shared_store(4, scan_word(side, thread), &word);
        arch_shared_sync(); /* every value is there, and the other side has been read */
        if (step >= count)
            break;
        value = join_scanned(adds, value, side, thread - step);
    }
    struct scan scan = {join_scanned(adds, carry, side, thread - 1), join_scanned(adds, carry, side, thread),
                        join_scanned(adds, carry, side, count - 1)};
    arch_shared_sync(); /* both sides are free */
    return scan;
}

/* Whole block. This thread's place among the first `count`, with the largest value first. */
ARCH_DEVICE int rank_in_block(uint32_t value, int count)
{
    int rank = 0;
    arch_shared_store(4, scan_word(0, arch_thread()), &value);
    arch_shared_sync(); /* every value is there */
    ARCH_ROLLED
    for (int thread = 0; thread < count; thread++) {
        uint32_t other;
        arch_shared_load(4, &other, scan_word(0, thread));
        rank += other > value || (other == value && thread < arch_thread());
    }
    arch_shared_sync(); /* and has been read */
    return rank;
}

ARCH_DEVICE void write_slot(const struct group_params *g, int place, int group, int begin, int end, int first)
{
    const uint32_t slot[SLOT_WORDS] = {(uint32_t)group, (uint32_t)begin, (uint32_t)end, (uint32_t)first};
    arch_store(ARCH_STORE_DEFAULT, sizeof slot, g->table + sizeof slot * (1 + (int64_t)place), slot);
}

ARCH_DEVICE void write_bands(const struct listing_params *p, int place, int group, struct scan ends)
{
    ARCH_ROLLED
    for (int begin = ends.before; begin < ends.through;) {
        int first = place, band_begin = begin,
            band_end = least(ends.through, begin + p->groups.band.by * p->groups.tile.by);
        ARCH_ROLLED
        for (; begin < band_end; begin += p->groups.tile.by)
            write_slot(&p->groups, place++, group, band_begin, band_end, first);
    }
}

/* Whole grid. A warp takes a line at a time. Every type of C has a whole number of 2-byte halves. */
ARCH_DEVICE void clear_lines(const struct listing_params *p, int first)
{
    const int warps = PACK_THREADS / ARCH_LANES;
    const uint32_t zeros[VEC_BYTES / 4] = {0, 0, 0, 0};
    int width = ((uint64_t)p->c | p->ld | p->length) % VEC_BYTES == 0 ? VEC_BYTES : 2;
    ARCH_ROLLED
    for (int line = first + arch_block() * warps + this_warp(); line < p->room;
         line += arch_blocks() * warps) {
        ARCH_ROLLED
        for (int64_t at = this_lane() * width; at < p->length; at += ARCH_LANES * width) {
            if (width == VEC_BYTES)
                arch_store(ARCH_STORE_DEFAULT, VEC_BYTES, p->c + line * p->ld + at, zeros);
            else
                arch_store(ARCH_STORE_DEFAULT, 2, p->c + line * p->ld + at, zeros);
        }
    }
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_list_groups(ARCH_GRID_CONSTANT struct listing_params params)
{
    const struct listing_params *p = &params;
    const struct group_params *g = &p->groups;
    struct scan ends = {0, 0, 0}, places = {0, 0, 0};
    arch_wait_for_predecessor();
    arch_launch_dependents();
    ARCH_ROLLED
    for (int first = 0; first < p->count; first += PACK_THREADS) {
        int count = least(p->count - first, PACK_THREADS), group = first + arch_thread();
        uint32_t end = 0;
        if (group < p->count)
            arch_load(ARCH_LOAD_DEFAULT, 4, &end, p->ends + group);
        ends = scan_block(false, ends.total, clamp((int64_t)(int)end - p->first, p->room), count);
        if (arch_block() > 0)
            continue;
        int tokens = group < p->count ? ends.through - ends.before : 0;
        if (g->axis == GROUPS_K) {
            int rank = rank_in_block(tokens, count);
            if (group < p->count)
                write_slot(g, first + rank, group, ends.before, ends.through, 0);
        } else {
            places = scan_block(true, places.total, quotient(tokens + g->tile.by - 1, g->tile), count);
            if (group < p->count)
                write_bands(p, places.before, group, ends);
        }
    }
    const uint32_t tiles = (g->axis == GROUPS_K ? p->count * g->slot_rows.by : places.total) * g->across.by;
    if (arch_block() == 0 && arch_thread() == 0)
        arch_store(ARCH_STORE_DEFAULT, 4, g->table, &tiles);
    if (p->length > 0)
        clear_lines(p, ends.total);
}
