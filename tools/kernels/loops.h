/* What the loops in an AMD kernel's disassembly do. */
#ifndef GEMMLET_TOOLS_KERNELS_LOOPS_H
#define GEMMLET_TOOLS_KERNELS_LOOPS_H

#include <stdbool.h>

enum {
    DOES_MATRIX = 1 << 0,
    DOES_BARRIER = 1 << 1,
    DOES_LOAD = 1 << 2, /* from global memory, like the next two */
    DOES_LOAD_16 = 1 << 3,
    DOES_STORE_16 = 1 << 4,
    DOES_SHARED_LOAD = 1 << 5,
    DOES_AWAIT_LOADS = 1 << 6,
    DOES_NARROW_LOAD = 1 << 7,   /* of under 16 bytes, from global memory */
    DOES_NARROW_SHARED = 1 << 8, /* a load or a store of under 4 bytes */
    DOES_DOT = 1 << 9
};

/* Instructions. Waits and hints, which do no work, are not counted. */
struct loop {
    int matrix, branches, others;
};

/* Whether one loop, with those inside it, does all of `wanted` and none of `unwanted`. `listing` is
 * llvm-objdump's, of one kernel. False also if there is no memory to find out. `counts`, unless it is NULL,
 * gets those of the first such loop. */
bool has_loop(const char *listing, unsigned wanted, unsigned unwanted, struct loop *counts);

/* Whether a matrix instruction follows a wait for loads, with no load, barrier or branch between. It could
 * have hidden them. */
bool waits_too_soon(const char *listing);

#endif
