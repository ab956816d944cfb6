/* The search for a problem's best configuration, by the cost model. */
#ifndef GEMMLET_GEMM_PLAN_SEARCH_H
#define GEMMLET_GEMM_PLAN_SEARCH_H

#include "gemm/plan/plan.h"

/* Calls `visit` with every sensible way to launch `config`'s kernel, and its cost in clocks. A kernel of the
 * catalogue is launched only in ways that need no epilogue but those that are built in. */
typedef void plan_visitor(void *context, const struct plan *plan, double cost);
void search_launches(const gemmlet_device *device, const struct plan_key *key, const struct config *config,
                     plan_visitor *visit, void *context);

/* The cheapest launch of any kernel in the catalogue. */
gemmlet_status search_cheapest(const gemmlet_device *device, const struct plan_key *key,
                               struct config *config);

#endif
