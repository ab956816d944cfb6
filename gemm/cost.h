/* The cost model: how long a plan should take. */
#ifndef GEMMLET_GEMM_COST_H
#define GEMMLET_GEMM_COST_H

#include "gemm/plan.h"

/* In clocks of a processor. `shape` has had the plan's swap. */
double plan_cost(const gemmlet_device *device, const struct shape *shape, const struct variant *variant,
                 const struct plan *plan);

#endif
