/* Seeded random numbers (SplitMix64): the same sequence on every machine. */
#ifndef GEMMLET_TOOLS_COMMON_RANDOM_H
#define GEMMLET_TOOLS_COMMON_RANDOM_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "tools/common/random_at.h"

/* Any seed will do: `struct random random = {.seed = 7};` */
struct random {
    uint64_t seed, drawn;
};

static inline uint64_t random_bits(struct random *random)
{
    return random_at(random->seed, random->drawn++);
}

/* Both ends are included. */
static inline int64_t random_between(struct random *random, int64_t least, int64_t most)
{
    return least + (int64_t)(random_bits(random) % ((uint64_t)(most - least) + 1));
}

static inline bool random_one_in(struct random *random, int64_t count)
{
    return random_between(random, 1, count) == 1;
}

/* At least 0 and under 1. */
static inline double random_uniform(struct random *random)
{
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}

/* Mean 0 and variance 1. */
static inline double random_normal(struct random *random)
{
    double radius = sqrt(-2 * log(1 - random_uniform(random)));
    return radius * cos(2 * M_PI * random_uniform(random));
}

#endif
