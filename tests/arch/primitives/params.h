/* What every conformance kernel is given, and the helpers that they share. */
#ifndef GEMMLET_TESTS_ARCH_PRIMITIVES_PARAMS_H
#define GEMMLET_TESTS_ARCH_PRIMITIVES_PARAMS_H

#include "arch/primitives.h"

enum { THREADS = 128, SHARED_BYTES = 48 << 10, BUFFER_BYTES = 256 << 10 };

/* The output buffer's first contents. */
enum { POISON = 0xa5 };
#define POISON_64 0xa5a5a5a5a5a5a5a5UL

/* Each kernel reads the fields that it needs. */
struct params {
    struct arch_tensor_map map;
    const uint8_t *in;
    uint8_t *out;
    int policy, type, form, count;
    int x, y, z, offset, bytes, ranks, swizzle, plane_bytes;
    bool accumulate;
};

#define KERNEL(name) ARCH_KERNEL(THREADS, 1) name(ARCH_GRID_CONSTANT struct params p)

/* Tests move data with plain C wherever the move is not the thing under test. */
typedef uint32_t word __attribute__((may_alias));
#define IN ((const word *)p.in)
#define OUT ((word *)p.out)
#define SHARED ((word *)arch_shared_pointer(arch_shared_base()))

/* The block's first THREADS threads copy `bytes` between them. */
ARCH_DEVICE void block_copy(word *to, const word *from, int bytes)
{
    for (int i = arch_thread(); i < bytes / 4 && arch_thread() < THREADS; i += THREADS)
        to[i] = from[i];
}

#endif
