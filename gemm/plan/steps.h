/* From a fitted plan to its steps, with their kernels loaded. */
#ifndef GEMMLET_GEMM_PLAN_STEPS_H
#define GEMMLET_GEMM_PLAN_STEPS_H

#include "gemm/plan/plan.h"

/* Which kernels a plan may use beside those that are built in or loaded. */
struct code_wanted {
    int custom; /* the number of an epilogue of the user's own, or 0 */
    bool may_compile;
    const struct variant *only; /* unless NULL, the one kernel outside the catalogue that it may use */
};

/* `key` has had the plan's swap. A kernel that `only` rules out sets `fault`, and fails. */
gemmlet_status plan_list_steps(gemmlet_device *device, const struct plan_key *key, struct code_wanted code,
                               struct plan *plan, const char **fault);

#endif
