/* The inside of a rotation, for rotation.c and timing.c. Its callers have timing.h. */
#ifndef GEMMLET_TOOLS_TIMING_ROTATION_H
#define GEMMLET_TOOLS_TIMING_ROTATION_H

#include "tools/common/arena.h"
#include "tools/timing/timing.h"

enum { ROTATION_MATRICES = 12 };

/* A set is one copy of each matrix, and of any array of pointers to its entries. */
struct rotation {
    struct arch_device *device;
    struct arena *arena;
    struct product product;
    int64_t sets, set_bytes;
    int64_t offsets[ROTATION_MATRICES]; /* in a set, of what each `data` points at */
    void *copies;                       /* NULL if the product's own matrices are the only set */
    bool too_few;                       /* to exceed the cache, for the limits on sets and memory */
    /* Where a replay has too few sets, it uses each once, and writing this buffer empties the cache first. */
    void *sweep;
    int64_t sweep_bytes;
};

/* The product on the set whose turn it is at that call. */
struct product rotation_product(const struct rotation *r, int64_t call);

#endif
