/* The inside of a rotation, for rotation.c and timing.c. Its callers have timing.h. */
#ifndef GEMMLET_TOOLS_HARNESS_ROTATION_H
#define GEMMLET_TOOLS_HARNESS_ROTATION_H

#include "arch/driver.h"
#include "tools/harness/timing.h"

enum { ROTATION_MAX_SETS = 2048, ROTATION_MATRICES = 7 };

/* A set is one copy of each matrix, and of any array of pointers to its entries. */
struct rotation {
    struct arch_device *device;
    struct product product;
    int64_t sets, set_bytes;
    int64_t offsets[ROTATION_MATRICES]; /* in a set, of what each `data` points at */
    void *copies;                       /* NULL if the product's own matrices are the only set */
    /* Where the limits on sets and memory allow too few, each replay uses each set once, and writing this
     * buffer empties the cache in between. */
    void *sweep;
    int64_t sweep_bytes;
};

/* The product on the set whose turn it is at that call. */
struct product rotation_product(const struct rotation *r, int64_t call);

#endif
