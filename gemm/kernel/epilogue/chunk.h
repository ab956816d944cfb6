/* Visiting a warp's accumulators a chunk at a time, in a rolled loop that keeps an epilogue small. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_CHUNK_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_CHUNK_H

#include "gemm/kernel/accumulator.h"

/* Neighbouring fragments of one row of them, and how much of that lies inside C. */
struct chunk {
    struct warp_tile at; /* its corner */
    int rows, cols;
    arch_shared staging;
};

ARCH_DEVICE int chunk_cols(void)
{
    return cfg.chunk_frags * cfg.frag_n;
}

ARCH_DEVICE int chunk_words(void)
{
    return cfg.chunk_frags * cfg.frag_words;
}

ARCH_DEVICE int row_chunks(void)
{
    return (cfg.frags_n + cfg.chunk_frags - 1) / cfg.chunk_frags;
}

ARCH_DEVICE void move_forward(uint32_t *acc, int chunk)
{
    int i = chunk / row_chunks(), first = chunk % row_chunks() * cfg.chunk_frags;
    int words = least(cfg.chunk_frags, cfg.frags_n - first) * cfg.frag_words;
    ARCH_UNROLL
    for (int w = 0; w < cfg.products * words; w++) /* the optimisation barrier keeps this in its branch */
        acc[fragment_at(w / words, 0) + w % words] =
            arch_afresh(acc[fragment_at(i * cfg.products + w / words, first) + w % words]);
}

/* Registers can be named only by constants, so each chunk is moved to where the first one stood. The tests
 * come in two levels, or short moves would all be issued under predicates. */
ARCH_DEVICE void bring_forward(uint32_t *acc, int chunk)
{
    enum { GROUP = 4 };
    int chunks = cfg.frags_m * row_chunks(), group = (int)((uint32_t)chunk / GROUP);
    ARCH_UNROLL
    for (int first = 0; first < chunks; first += GROUP) {
        if (first / GROUP != group)
            continue;
        ARCH_UNROLL
        for (int which = first; which < least(first + GROUP, chunks); which++)
            if (which > 0 && which == chunk)
                move_forward(acc, which);
    }
}

struct chunk_walk {
    struct warp_tile next; /* the corner of the chunk to come */
    int index, row;        /* of that chunk, and of its row of fragments */
};

/* Brings the next chunk to the front of `acc`. */
ARCH_DEVICE struct chunk take_chunk(struct chunk_walk *walk, struct warp_tile tile, uint32_t *acc,
                                    arch_shared staging)
{
    int end = least(tile.n_end, tile.col + tile.frags * cfg.frag_n);
    struct chunk chunk = {walk->next, least(tile.m_end - walk->next.row, cfg.frag_m),
                          least(end - walk->next.col, chunk_cols()), staging};
    bring_forward(acc, walk->index++);
    walk->next.col += chunk_cols();
    if (walk->next.col >= end) {
        walk->next.col = tile.col;
        walk->next.row += cfg.frag_pitch;
        walk->index = ++walk->row * row_chunks();
    }
    return chunk;
}

ARCH_DEVICE bool has_chunk(const struct chunk_walk *walk)
{
    return walk->index < cfg.frags_m * row_chunks() &&
           (cfg.frags_m == 1 || walk->next.row < walk->next.m_end);
}

#endif
