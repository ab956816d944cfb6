/* The cost model: how long a plan should take. */
#ifndef GEMMLET_GEMM_COST_H
#define GEMMLET_GEMM_COST_H

#include "gemm/plan.h"

/* In clocks of a processor. */
struct cost {
    double total;
    double arithmetic, traffic; /* what the products alone would take, and the accesses to memory alone */
};

/* `outline` has had the plan's swap. */
struct cost plan_cost(const gemmlet_device *device, const struct outline *outline,
                      const struct variant *variant, const struct plan *plan);

#endif
