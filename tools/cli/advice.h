/* What gemmlet explain knows of a product, and the advice that follows from it. */
#ifndef GEMMLET_TOOLS_CLI_ADVICE_H
#define GEMMLET_TOOLS_CLI_ADVICE_H

#include "gemm/plan/plan.h"
#include "tools/tune/model.h"

enum { MAX_ADVICE = 12, SENTENCE_SIZE = 512 };

struct explanation {
    gemmlet_device *device;
    const struct shape *shape;
    int64_t scratch_limit;
    struct complex_plan complex_plan; /* zero for a real product */
    struct plan_key plan_key;
    struct origin origin;
    struct draft chosen;
    struct config usual; /* the cost model's */
    double hertz;
    char reason[SENTENCE_SIZE];
    char advice[MAX_ADVICE][SENTENCE_SIZE];
    int advice_count;
};

/* "compute", "bandwidth" or "latency". */
const char *limit_of(struct cost cost);

/* Fills in `advice` from the members above it. */
void gather_advice(struct explanation *x);

#endif
