/* How far one shape's search has come, and the ways in which it fails. */
#ifndef GEMMLET_TOOLS_TUNE_SEARCH_STATE_H
#define GEMMLET_TOOLS_TUNE_SEARCH_STATE_H

#include "tools/tune/tuner.h"

struct search {
    struct tuner *tuner;
    struct tuned_shape *shape;
    struct frontier *frontier;
    const struct search *next; /* whose kernels are compiled once this one has no time for more; or NULL */
    double end;                /* of its share of the time */

    /* The rest start as zeros. */
    struct candidate *baseline; /* the default */
    bool loaded, stopped;
    int turns;
    double load_seconds, check_seconds, timing_seconds; /* that the default took alone, by the host's clock */
};

/* Both take the cause from gemmlet_last_error(). The second stops the search, as disqualifying the default
 * does. */
void search_disqualify(struct search *search, struct candidate *candidate, enum standing standing);
void search_call_off(struct search *search, enum fate fate);

#endif
