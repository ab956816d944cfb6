/* Turns a refusal into a skipped result. */
#include "tools/timing/result.h"

#include <stdio.h>

void result_skip(struct result *result)
{
    result->outcome = OUTCOME_SKIPPED;
    snprintf(result->note, sizeof result->note, "%s", gemmlet_last_error());
}

gemmlet_status result_skip_if_refused(gemmlet_status status, struct result *result)
{
    if (status != GEMMLET_ERROR_ARGUMENT && status != GEMMLET_ERROR_UNSUPPORTED)
        return status;
    result_skip(result);
    return GEMMLET_OK;
}
