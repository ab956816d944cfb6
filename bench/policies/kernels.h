/* The kernel of the cache-policy benchmark. Blocks take turns at the tiles of a buffer, round and round. */
#ifndef GEMMLET_BENCH_POLICIES_KERNELS_H
#define GEMMLET_BENCH_POLICIES_KERNELS_H

#include "arch/primitives.h"

/* A thread moves VECTORS of 16 bytes in each tile. A tile fits every target's nearest cache. */
enum { THREADS = 256, BLOCKS_PER_SM = 4, VECTORS = 4, TILE_WORDS = THREADS * VECTORS * 4 };

/* At its step s, block b visits tile (first + b + s blocks) % tiles. */
struct walk {
    uint32_t *words;
    int tiles, first;
};

struct params {
    struct walk data; /* read or written under the policy */
    struct walk hot;  /* read with ARCH_LOAD_CG after every `hot_every` steps, unless that is 0 */
    uint32_t *sums;   /* for each thread, of all that it read */
    int steps, hot_every, policy;
    bool store;
};

/* What a buffer holds, and what stores write. */
ARCH_CONST uint32_t pattern(int tile, int word)
{
    return (uint32_t)tile * 0x9e3779b1U + (uint32_t)word;
}

ARCH_DEVICE uint32_t read_tile(enum arch_load_policy policy, const uint32_t *words, int tile)
{
    arch_u32x4 vectors[VECTORS];
    ARCH_UNROLL
    for (int i = 0; i < VECTORS; i++)
        vectors[i] =
            arch_vloada4_u32(policy, i * THREADS + arch_thread(), words + (int64_t)tile * TILE_WORDS);
    uint32_t sum = 0;
    ARCH_UNROLL
    for (int i = 0; i < VECTORS; i++)
        sum += vectors[i].e[0] + vectors[i].e[1] + vectors[i].e[2] + vectors[i].e[3];
    return sum;
}

ARCH_DEVICE void write_tile(enum arch_store_policy policy, uint32_t *words, int tile)
{
    ARCH_UNROLL
    for (int i = 0; i < VECTORS; i++) {
        int offset = i * THREADS + arch_thread();
        uint32_t first = pattern(tile, 4 * offset);
        arch_u32x4 vector = {{first, first + 1, first + 2, first + 3}};
        arch_vstorea4_u32(policy, vector, offset, words + (int64_t)tile * TILE_WORDS);
    }
}

/* (tile + stride) % tiles, without a division, which would be slower than the nearest cache. */
ARCH_DEVICE int next_tile(int tile, int stride, int tiles)
{
    return tile + stride < tiles ? tile + stride : tile + stride - tiles;
}

ARCH_DEVICE void visit(const struct params *p, bool store, int policy)
{
    int tile = (p->data.first + arch_block()) % p->data.tiles, stride = arch_blocks() % p->data.tiles;
    int hot_tile = (p->hot.first + arch_block()) % p->hot.tiles, hot_stride = arch_blocks() % p->hot.tiles;
    uint32_t sum = 0;
    ARCH_ROLLED
    for (int step = 0, since_hot = 0; step < p->steps; step++) {
        if (store)
            write_tile((enum arch_store_policy)policy, p->data.words, tile);
        else
            sum += read_tile((enum arch_load_policy)policy, p->data.words, tile);
        tile = next_tile(tile, stride, p->data.tiles);
        if (++since_hot == p->hot_every) {
            sum += read_tile(ARCH_LOAD_CG, p->hot.words, hot_tile);
            hot_tile = next_tile(hot_tile, hot_stride, p->hot.tiles);
            since_hot = 0;
        }
    }
    p->sums[arch_block() * THREADS + arch_thread()] = sum;
}

/* Each policy gets a loop of its own, in which it is a constant. */
ARCH_KERNEL(THREADS, BLOCKS_PER_SM) visit_tiles(ARCH_GRID_CONSTANT struct params p)
{
    ARCH_UNROLL
    for (int policy = 0; policy <= ARCH_LOAD_NO_ALLOCATE; policy++)
        if (!p.store && p.policy == policy)
            visit(&p, false, policy);
    ARCH_UNROLL
    for (int policy = 0; policy <= ARCH_STORE_VOLATILE; policy++)
        if (p.store && p.policy == policy)
            visit(&p, true, policy);
}

#endif
