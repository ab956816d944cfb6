/* A 64-bit hash for tables. It does not resist someone who is looking for a collision. */
#ifndef GEMMLET_CORE_HASH_H
#define GEMMLET_CORE_HASH_H

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

/* `hash` is 0, or the hash of what came before. */
static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes)
{
    const char *at = data;
    uint64_t word = 0;
    hash = hash_word(hash, bytes + 1);
    for (; bytes >= sizeof word; at += sizeof word, bytes -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_word(hash, word);
    }
    word = 0;
    memcpy(&word, at, bytes);
    return hash_word(hash_word(hash, word), 0);
}

#endif
