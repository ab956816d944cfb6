/* One shape's matrices on the device, on which routines are run and timed. */
#ifndef GEMMLET_TOOLS_TIMING_WORKLOAD_H
#define GEMMLET_TOOLS_TIMING_WORKLOAD_H

#include "tools/check/check.h"
#include "tools/timing/timer.h"

struct workload {
    const struct timer *timer;
    struct product product;
    struct check *check;
    struct rotation *rotation;
    void *weights; /* B and B2 as one matrix, or NULL */
};

/* A shape too large for the device is GEMMLET_ERROR_MEMORY. */
gemmlet_status workload_open(const struct timer *timer, const struct shape *shape,
                             struct workload **workload);
void workload_close(struct workload *workload); /* NULL is allowed */

/* Resets C, runs the routine once, and waits for it. */
gemmlet_status workload_run(const struct workload *workload, struct routine routine);

/* timing_compare, by the timer's method. */
gemmlet_status workload_compare(const struct workload *workload, struct timing_plan plan,
                                const struct routine *routines, int count, struct timing *timings);

#endif
