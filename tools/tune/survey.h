/* Trying candidates elsewhere in a range than where they were found. */
#ifndef GEMMLET_TOOLS_TUNE_SURVEY_H
#define GEMMLET_TOOLS_TUNE_SURVEY_H

#include "tools/tune/measure.h"

/* Checks each of the group, and times it against the default there, at both ends of the shape's range and
 * where the cost model expects it to do worst. Sets its `worst`, or disqualifies it. The group has fewer than
 * MAX_GROUP members, and need not have the default. Does nothing for a shape with no range. */
void survey_range(struct search *search, const struct group *group);

#endif
