/* Checking and timing a campaign's candidates. Those that go wrong are disqualified on the way. */
#ifndef GEMMLET_TOOLS_TUNE_RACE_H
#define GEMMLET_TOOLS_TUNE_RACE_H

#include "tools/tune/campaign.h"

extern const struct timing_plan race_plans[HEATS];

/* The candidates that are timed together, the default first. */
struct field {
    struct candidate *members[MAX_FIELD];
    int count;
};

/* Whether it is right. One that is cut short keeps its standing. */
bool race_check(struct campaign *campaign, struct candidate *candidate, bool in_full);

/* Whether what is left of the field has been timed. The final has the vendor's library in it too. */
bool race_run(struct campaign *campaign, struct field *field, enum heat heat, struct timing_plan plan);

/* Both take the cause from gemmlet_last_error(). The second stops the campaign, as disqualifying the default
 * does. */
void race_disqualify(struct campaign *campaign, struct candidate *candidate, enum standing standing);
void race_call_off(struct campaign *campaign, enum fate fate);

#endif
