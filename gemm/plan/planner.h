/* Choosing a plan for a shape, and remembering the choice. */
#ifndef GEMMLET_GEMM_PLAN_PLANNER_H
#define GEMMLET_GEMM_PLAN_PLANNER_H

#include "gemm/plan/plan.h"
#include "gemm/tuning/entry.h"

gemmlet_status planner_open(gemmlet_device *device);
void planner_close(gemmlet_device *device);

/* Gives a plan whose kernels are loaded. `forced` is a configuration's spelling, or NULL for the tuned one,
 * or else the cheapest. `custom` is the number of an epilogue of the user's own, or 0. */
gemmlet_status planner_choose(gemmlet_device *device, const struct plan_key *key, const char *forced,
                              int custom, bool may_compile, struct plan *plan);

/* Where a plan's configuration came from. */
struct origin {
    enum origin_kind { ORIGIN_COST_MODEL, ORIGIN_FORCED, ORIGIN_TUNING_FILE, ORIGIN_BUILT_IN } kind;
    /* The problem's entry, if it has one; else NULL and 0. With ORIGIN_COST_MODEL, the entry either says that
     * the default is best or was refused. */
    const char *file; /* valid until the device's next gemmlet_load_tuning */
    int line;
    struct tuning_key key; /* the entry's own, which may be a range */
    const char *refusal;   /* why the entry cannot serve this call, or NULL */
};

/* The plan that planner_choose gives when it may compile, and its origin. */
gemmlet_status planner_explain(gemmlet_device *device, const struct plan_key *key, const char *forced,
                               struct plan *plan, struct origin *origin);

/* The cost model's plan, whatever tuning the device has. */
gemmlet_status planner_default(gemmlet_device *device, const struct plan_key *key, struct plan *plan);

#endif
