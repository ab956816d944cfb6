/* SplitMix64, for the host and for kernels. */
#ifndef GEMMLET_TOOLS_COMMON_RANDOM_AT_H
#define GEMMLET_TOOLS_COMMON_RANDOM_AT_H

#include "arch/dialect.h"

/* Number `index` of a seed's sequence, without drawing those before it. */
ARCH_CONST uint64_t random_at(uint64_t seed, uint64_t index)
{
    uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

#endif
