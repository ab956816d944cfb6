/* Chooses which of the peer's ways to compute a workload are timed in full. */
#ifndef GEMMLET_TOOLS_TIMING_PEER_SELECTION_H
#define GEMMLET_TOOLS_TIMING_PEER_SELECTION_H

#include "tools/timing/result.h"
#include "tools/timing/workload.h"

struct peer_selection {
    struct peer_candidate candidates[PEER_MAX_CANDIDATES];
    int count;
};

/* Keeps the fastest of the peer's right candidates, up to the timer's `finalists`. Sets all of `result` but
 * its label and timing. `right` is a routine of gemmlet's that has passed its check. */
gemmlet_status peer_select(const struct workload *workload, struct routine right,
                           struct peer_selection *selection, struct result *result);

#endif
