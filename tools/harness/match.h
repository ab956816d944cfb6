/* The inside of a match, for contest.c, match.c and race.c. Its callers have contest.h. */
#ifndef GEMMLET_TOOLS_HARNESS_MATCH_H
#define GEMMLET_TOOLS_HARNESS_MATCH_H

#include "tools/harness/contest.h"

struct match {
    const struct contest *contest;
    struct product product;
    struct trial *trial;
    struct rotation *rotation;
    void *weights; /* B and B2 as one matrix, or NULL */
};

/* One of gemmlet's configurations, as the context of entrant_enqueue. */
struct entrant {
    gemmlet_device *device;
    const char *config;
};

gemmlet_status entrant_enqueue(const void *context, const struct product *product);

/* Adds the contest's stream, workspace, flags and scalars to `args`. */
struct product contest_product(const struct contest *contest, const struct shape *shape, gemmlet_args args);
gemmlet_status product_prepare(gemmlet_device *device, const struct product *product, const char *config);

/* Resets C, runs the contestant once, and waits for it. */
gemmlet_status match_run(const struct match *match, struct contestant contestant);

/* Both note the last error. A refusal skips one result, and any other failure is passed on. */
void result_skip(struct result *result);
gemmlet_status result_skip_if_refused(gemmlet_status status, struct result *result);

#endif
