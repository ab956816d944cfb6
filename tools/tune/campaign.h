/* The work on one shape: screening candidates, then racing the fastest against the default. */
#ifndef GEMMLET_TOOLS_TUNE_CAMPAIGN_H
#define GEMMLET_TOOLS_TUNE_CAMPAIGN_H

#include "tools/tune/tune.h"

struct campaign {
    struct tuner *tuner;
    struct tuned_shape *shape;
    struct frontier *frontier;
    const struct campaign *next; /* whose kernels are compiled once this one has no time for more; or NULL */
    double end;                  /* of its share of the time */

    /* The rest start as zeros. */
    struct candidate *standard; /* the default */
    bool loaded, stopped;
    int turns;
    double load_seconds, check_seconds, race_seconds; /* that the default took alone, by the host's clock */
};

/* Sets the shape's fate and what goes with it. */
void campaign_run(struct campaign *campaign);

#endif
