/* Choosing a plan for a shape, and remembering the choice. */
#ifndef GEMMLET_GEMM_PLANNER_H
#define GEMMLET_GEMM_PLANNER_H

#include "gemm/plan.h"

gemmlet_status planner_open(gemmlet_device *device);
void planner_close(gemmlet_device *device);

/* Gives a plan whose kernels are loaded. `forced` is a configuration's spelling, or NULL for the cheapest. */
gemmlet_status planner_choose(gemmlet_device *device, const struct outline *outline, const char *forced,
                              bool may_compile, struct plan *plan);

#endif
