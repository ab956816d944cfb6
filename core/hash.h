/* A 64-bit hash for tables. It does not resist someone who is looking for a collision. */
#ifndef GEMMLET_CORE_HASH_H
#define GEMMLET_CORE_HASH_H

#define XXH_INLINE_ALL
#include <xxhash.h>

/* `hash` is 0, or the hash of what came before. */
static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes)
{
    return XXH3_64bits_withSeed(data, bytes, hash);
}

#endif
