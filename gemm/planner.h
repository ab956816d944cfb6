/* Choosing a plan for a shape, and remembering the choice. */
#ifndef GEMMLET_GEMM_PLANNER_H
#define GEMMLET_GEMM_PLANNER_H

#include "gemm/plan.h"

gemmlet_status planner_open(gemmlet_device *device);
void planner_close(gemmlet_device *device);

/* Gives a plan whose kernels are loaded. `forced` is a configuration's spelling, or NULL for the cheapest. */
gemmlet_status planner_choose(gemmlet_device *device, const struct shape *shape, const char *forced,
                              bool may_compile, struct plan *plan);

/* Calls `visit` with every sensible way to launch `config`'s kernel on the shape, and its cost. */
typedef void plan_visitor(void *context, const struct plan *plan, double cost);
void planner_launches(const gemmlet_device *device, const struct shape *shape, const struct config *config,
                      plan_visitor *visit, void *context);

#endif
