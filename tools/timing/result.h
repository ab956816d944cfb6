/* What became of one configuration, or of the peer, on one shape. */
#ifndef GEMMLET_TOOLS_TIMING_RESULT_H
#define GEMMLET_TOOLS_TIMING_RESULT_H

#include "core/status.h"
#include "tools/check/check.h"
#include "tools/timing/timing.h"

enum outcome {
    OUTCOME_SKIPPED, /* refused, or too large for the device */
    OUTCOME_WRONG,
    OUTCOME_TIMED
};

struct result {
    enum outcome outcome;
    char label[GEMMLET_CONFIG_SIZE]; /* the configuration that ran, or the peer's fastest call */
    char note[STATUS_MESSAGE_SIZE];  /* why it was skipped, or its first fault */
    struct check_verdict verdict;
    struct timing timing;
};

/* Both note the last error. A refusal skips one result, and any other failure is passed on. */
void result_skip(struct result *result);
gemmlet_status result_skip_if_refused(gemmlet_status status, struct result *result);

#endif
