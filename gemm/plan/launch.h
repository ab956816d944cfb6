/* Enqueuing a plan's kernels. */
#ifndef GEMMLET_GEMM_PLAN_LAUNCH_H
#define GEMMLET_GEMM_PLAN_LAUNCH_H

#include "gemm/plan/plan.h"

/* `scratch` has the plan's scratch_bytes, and is aligned to SCRATCH_ALIGNMENT. */
gemmlet_status launch_plan(gemmlet_device *device, const struct plan *plan, const struct problem *problem,
                           char *scratch, void *stream);

#endif
