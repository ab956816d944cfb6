/* The cost model's rates as a list, and as the text of gemm/family/rates_sm_90a.h. */
#ifndef GEMMLET_TOOLS_CALIBRATE_RATES_FILE_H
#define GEMMLET_TOOLS_CALIBRATE_RATES_FILE_H

#include "gemm/family/rates_sm_90a.h"
#include "gemmlet.h"

enum { RATE_COUNT = sizeof(struct rates) / sizeof(double) };

union rate_list {
    struct rates named;
    double at[RATE_COUNT];
};

/* To the digits that the file keeps. */
void rates_round(union rate_list *rates);

/* Gives `text` with these values in place of its own. The caller frees `result`, which is NULL on failure. */
gemmlet_status rates_rewrite(const char *text, const union rate_list *rates, char **result);

#endif
