/* Checks gemmlet's configurations on one shape, and times the right ones beside the peer. */
#ifndef GEMMLET_TOOLS_TIMING_EVALUATE_H
#define GEMMLET_TOOLS_TIMING_EVALUATE_H

#include "tools/timing/result.h"
#include "tools/timing/workload.h"

/* Fills `results[i]` for each of the `count` configurations, of which a NULL one is the planner's choice,
 * and `results[count]` for the peer. The peer runs only if some configuration does. A candidate of the
 * peer's that fails or gives a wrong result is left out and named in the note. */
gemmlet_status evaluate_shape(const struct timer *timer, const struct shape *shape,
                              const char *const *configs, int count, struct result *results);

/* The steps of evaluate_shape, for those who try many configurations on one workload. The timer's plan, peer
 * and full_check may change between them. */

/* Resets C, runs the configuration and checks it. A right one gets OUTCOME_TIMED, but no timing yet. */
gemmlet_status evaluate_check(const struct workload *workload, const char *config, struct result *result);

/* Times the configurations whose results have OUTCOME_TIMED, and the peer, whose result is `results[count]`.
 */
gemmlet_status evaluate_time(const struct workload *workload, const char *const *configs, int count,
                             struct result *results);

#endif
