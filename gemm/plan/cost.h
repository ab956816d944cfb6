/* The cost model: how long a plan should take. docs/architecture.md has an outline of it. */
#ifndef GEMMLET_GEMM_PLAN_COST_H
#define GEMMLET_GEMM_PLAN_COST_H

#include "gemm/family/rates_sm_90a.h"
#include "gemm/plan/plan.h"

/* In clocks of an SM. */
struct cost {
    double total;
    double arithmetic; /* the products of its tiles alone, padding included, spread over every SM */
    double traffic;    /* the bytes to and from memory alone, packing included, with no wait for any */
};

/* The values in rates_sm_90a.h. */
extern const struct rates built_in_rates;

/* `key` has had the plan's swap. */
struct cost plan_cost_at(const struct rates *rate, const gemmlet_device *device, const struct plan_key *key,
                         const struct variant *variant, const struct plan *plan);

static inline struct cost plan_cost(const gemmlet_device *device, const struct plan_key *key,
                                    const struct variant *variant, const struct plan *plan)
{
    return plan_cost_at(&built_in_rates, device, key, variant, plan);
}

/* ---- search.c: the cheapest configuration ---- */

/* Calls `visit` with every sensible way to launch `config`'s kernel, and its cost in clocks. A kernel of the
 * catalogue is launched only in ways that need no epilogue but those that are built in. */
typedef void plan_visitor(void *context, const struct plan *plan, double cost);
void search_launches(const gemmlet_device *device, const struct plan_key *key, const struct config *config,
                     plan_visitor *visit, void *context);

/* The cheapest launch of any kernel in the catalogue. */
gemmlet_status search_cheapest(const gemmlet_device *device, const struct plan_key *key,
                               struct config *config);

#endif
