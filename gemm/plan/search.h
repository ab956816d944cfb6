/* The search for a problem's best configuration, by the cost model. */
#ifndef GEMMLET_GEMM_PLAN_SEARCH_H
#define GEMMLET_GEMM_PLAN_SEARCH_H

#include "gemm/plan/plan.h"

/* Calls `visit` with every sensible way to launch `config`'s kernel, and its cost in clocks. */
typedef void plan_visitor(void *context, const struct plan *plan, double cost);
void search_launches(const gemmlet_device *device, const struct plan_key *plan_key,
                     const struct config *config, plan_visitor *visit, void *context);

/* The cheapest launch of any kernel in the catalogue. */
gemmlet_status search_cheapest(const gemmlet_device *device, const struct plan_key *plan_key,
                               struct config *config);

#endif
