/* The work on one shape: screening candidates, then racing the fastest against the default. */
#ifndef GEMMLET_TOOLS_TUNE_SEARCH_H
#define GEMMLET_TOOLS_TUNE_SEARCH_H

#include "tools/tune/tune.h"

struct search {
    struct tuner *tuner;
    struct tuned_shape *shape;
    struct frontier *frontier;
    const struct search *next; /* whose kernels are compiled once this one has no time for more; or NULL */
    double end;                /* of its share of the time */

    /* The rest start as zeros. */
    struct candidate *standard; /* the default */
    bool loaded, stopped;
    int turns;
    double load_seconds, check_seconds, race_seconds; /* that the default took alone, by the host's clock */
};

/* Sets the shape's fate and what goes with it. */
void search_run(struct search *search);

#endif
