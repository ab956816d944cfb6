/* The inside of a workload, for timer.c, workload.c and race.c. Its callers have timer.h. */
#ifndef GEMMLET_TOOLS_TIMING_WORKLOAD_H
#define GEMMLET_TOOLS_TIMING_WORKLOAD_H

#include "tools/timing/timer.h"

struct workload {
    const struct timer *timer;
    struct product product;
    struct check *check;
    struct rotation *rotation;
    void *weights; /* B and B2 as one matrix, or NULL */
};

/* One of gemmlet's configurations, as the context of entrant_enqueue. */
struct entrant {
    gemmlet_device *device;
    const char *config;
};

gemmlet_status entrant_enqueue(const void *context, const struct product *product);

/* Adds the timer's stream, workspace, flags and scalars to `args`. */
struct product timer_product(const struct timer *timer, const struct shape *shape, gemmlet_args args);
gemmlet_status product_prepare(gemmlet_device *device, const struct product *product, const char *config);

/* Resets C, runs the routine once, and waits for it. */
gemmlet_status workload_run(const struct workload *workload, struct routine routine);

/* Both note the last error. A refusal skips one result, and any other failure is passed on. */
void result_skip(struct result *result);
gemmlet_status result_skip_if_refused(gemmlet_status status, struct result *result);

#endif
