/* Checking and timing a search's candidates. Those that go wrong are disqualified on the way. */
#ifndef GEMMLET_TOOLS_TUNE_MEASURE_H
#define GEMMLET_TOOLS_TUNE_MEASURE_H

#include "tools/tune/search_state.h"

extern const struct timing_plan measure_plans[STAGES];

/* The candidates that are timed together, the default first. */
struct group {
    struct candidate *members[MAX_GROUP];
    int count;
};

/* Whether it is right. One that is cut short keeps its standing. */
bool measure_check(struct search *search, struct candidate *candidate, bool in_full);

/* Whether what is left of the group has been timed. The final has the vendor's library in it too. */
bool measure_time(struct search *search, struct group *group, enum stage stage, struct timing_plan plan);

#endif
