/* Reading a 16-byte vector from any address, at the speed of aligned loads. */
#ifndef GEMMLET_GEMM_KERNEL_LOAD_UNALIGNED_H
#define GEMMLET_GEMM_KERNEL_LOAD_UNALIGNED_H

#include "gemm/kernel/common.h"

/* Reads the first `valid` elements of a vector one by one, `step` bytes apart. The rest are zero. */
ARCH_DEVICE void load_elements(uint32_t *words, const char *from, int bytes, int64_t step, int valid)
{
    words[0] = words[1] = words[2] = words[3] = 0;
    ARCH_UNROLL
    for (int e = 0; e < VEC_BYTES / bytes; e++, from += step) {
        uint32_t part = 0;
        if (e < valid)
            arch_load(ARCH_LOAD_DEFAULT, bytes, bytes < 4 ? &part : words + e * bytes / 4, from);
        if (bytes < 4)
            words[e * bytes / 4] |= part << e * bytes % 4 * 8;
    }
}

/* A word of the bytes at `shift` in four others, which are `pitch` apart. */
ARCH_DEVICE uint32_t join_bytes(const uint32_t *words, int pitch, int shift)
{
    uint32_t word = 0;
    ARCH_UNROLL
    for (int e = 0; e < 4; e++)
        word |= (words[e * pitch] >> shift & 0xff) << 8 * e;
    return word;
}

/* Loads the two aligned vectors around `from`, through the nearest cache: a neighbour reads each too. */
ARCH_DEVICE void load_straddle(uint32_t *pair, const char *from)
{
    arch_load(ARCH_LOAD_DEFAULT, VEC_BYTES, pair, from - misalignment(from));
    arch_load(ARCH_LOAD_DEFAULT, VEC_BYTES, pair + 4, from - misalignment(from) + VEC_BYTES);
}

/* Reads both words. Given `?:` between two elements of an array, clang computes an index instead, which moves
 * the array from registers to local memory. */
ARCH_DEVICE uint32_t either(bool first, uint32_t a, uint32_t b)
{
    return first ? a : b;
}

/* Takes the vector that starts `skip` bytes, which are whole elements of `bytes`, into the pair. */
ARCH_DEVICE void shift_straddle(uint32_t *words, const uint32_t *pair, int skip, int bytes)
{
    uint32_t six[6], five[5];
    ARCH_UNROLL
    for (int w = 0; w < 6; w++)
        six[w] = either(skip & 8, pair[w + 2], pair[w]);
    ARCH_UNROLL
    for (int w = 0; w < 5; w++)
        five[w] = either(skip & 4, six[w + 1], six[w]);
    ARCH_UNROLL
    for (int w = 0; w < 4; w++)
        words[w] = (uint32_t)(((uint64_t)five[w + 1] << 32 | five[w]) >> (skip & 3 & -bytes) * 8);
}

#endif
