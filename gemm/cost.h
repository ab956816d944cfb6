/* The cost model: how long a plan should take. docs/planner.md has an outline of it. */
#ifndef GEMMLET_GEMM_COST_H
#define GEMMLET_GEMM_COST_H

#include "gemm/plan.h"
#include "gemm/rates.h"

/* In clocks of a processor. */
struct cost {
    double total;
    double arithmetic; /* the products of its tiles alone, padding included, spread over every processor */
    double traffic;    /* the bytes to and from memory alone, packing included, with no wait for any */
};

/* The values in rates.h. */
extern const struct rates built_in_rates;

/* `outline` has had the plan's swap. */
struct cost plan_cost_at(const struct rates *rate, const gemmlet_device *device,
                         const struct outline *outline, const struct variant *variant,
                         const struct plan *plan);

static inline struct cost plan_cost(const gemmlet_device *device, const struct outline *outline,
                                    const struct variant *variant, const struct plan *plan)
{
    return plan_cost_at(&built_in_rates, device, outline, variant, plan);
}

#endif
