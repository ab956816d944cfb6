/* Times routines against each other on one product. docs/performance.md describes the method. */
#ifndef GEMMLET_TOOLS_TIMING_TIMING_H
#define GEMMLET_TOOLS_TIMING_TIMING_H

#include "tools/common/product.h"

enum { TIMING_MOST_CALLS = 512 }; /* the most that a plan may ask for */

struct timing_plan {
    double replay_seconds; /* how long a graph should run; 0 for one turn of the buffers */
    int rounds;            /* timed replays of each routine's graph */
    int most_calls; /* in a graph. If the copies are more, it uses this many, and the cache is swept before
                       it. */
};

struct neighbour;

/* What else the device runs. Zero for nothing. */
struct surroundings {
    struct routine spacer; /* before every call; its own time is taken off */
    const struct neighbour *neighbour;
};

struct timing {
    double seconds; /* for one product: the median over the rounds */
    double spread;  /* the interquartile range, over the median */
};

/* Copies of a product's matrices, but not of its vectors, which calls use in turn so that none finds its data
 * in the cache. */
struct rotation;
struct arena;

/* Makes enough copies to exceed `bytes`. The product's own memory must outlive the rotation, and its C may
 * be overwritten. Its stream cannot be the default one. The entries behind an array of pointers lie in one
 * allocation. `arena` may be NULL. */
gemmlet_status rotation_create(gemmlet_device *device, struct arena *arena, const struct product *product,
                               int64_t bytes, struct rotation **rotation);
void rotation_destroy(struct rotation *rotation);

/* Fills `timings[i]` for each of the `count` routines, all of which have run this product before. */
gemmlet_status timing_compare(const struct rotation *rotation, struct surroundings surroundings,
                              struct timing_plan plan, const struct routine *routines, int count,
                              struct timing *timings);

/* Sorts the `count` samples, of which there is at least one. */
struct timing timing_summarise(double *samples, int count);

#endif
