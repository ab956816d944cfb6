/* Checking and timing a search's candidates. Those that go wrong are disqualified on the way. */
#ifndef GEMMLET_TOOLS_TUNE_MEASURE_H
#define GEMMLET_TOOLS_TUNE_MEASURE_H

#include "tools/tune/search.h"

extern const struct timing_plan measure_plans[HEATS];

/* The candidates that are timed together, the default first. */
struct field {
    struct candidate *members[MAX_FIELD];
    int count;
};

/* Whether it is right. One that is cut short keeps its standing. */
bool measure_check(struct search *search, struct candidate *candidate, bool in_full);

/* Whether what is left of the field has been timed. The final has the vendor's library in it too. */
bool measure_time(struct search *search, struct field *field, enum heat heat, struct timing_plan plan);

/* Both take the cause from gemmlet_last_error(). The second stops the search, as disqualifying the default
 * does. */
void search_disqualify(struct search *search, struct candidate *candidate, enum standing standing);
void search_call_off(struct search *search, enum fate fate);

#endif
