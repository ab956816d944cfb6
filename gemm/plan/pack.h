/* The packing kernel's work for one panel. */
#ifndef GEMMLET_GEMM_PLAN_PACK_H
#define GEMMLET_GEMM_PLAN_PACK_H

#include "gemm/kernel/params.h"
#include "gemm/plan/plan.h"

/* Points the panel's inputs at their packed copies, fills in the jobs that make those, and gives the blocks
 * that they take. `a_stays` and `b_stays` say that the panel before has left that input's copy in place. */
int64_t plan_packing(const struct plan *plan, char *scratch, bool a_stays, bool b_stays,
                     struct problem *panel, struct pack_params *params);

#endif
