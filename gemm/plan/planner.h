/* Choosing a plan for a shape, and remembering the choice. */
#ifndef GEMMLET_GEMM_PLAN_PLANNER_H
#define GEMMLET_GEMM_PLAN_PLANNER_H

#include "gemm/plan/plan.h"
#include "gemm/tuning/entry.h"

gemmlet_status planner_open(gemmlet_device *device);
void planner_close(gemmlet_device *device);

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

/* Gives a plan whose kernels are loaded. `forced` is a configuration's spelling, or NULL for the tuned one,
 * or else the cheapest. `origin` may be NULL; if it is not, the plan is made afresh. */
gemmlet_status planner_choose(gemmlet_device *device, const struct plan_key *key, const char *forced,
                              struct code_wanted code, struct plan *plan, struct origin *origin);

/* ---- search.c: the cost model's choice ---- */

/* Calls `visit` with every sensible way to launch the kernel, and its cost in clocks. A kernel of the
 * catalogue is launched only in ways that need no epilogue but those that are built in. */
typedef void plan_visitor(void *context, const struct plan *plan, double cost);
void search_launches(const gemmlet_device *device, const struct plan_key *key, const struct config *kernel,
                     plan_visitor *visit, void *context);

/* The cheapest launch of any kernel in the catalogue, whatever tuning the device has. */
gemmlet_status search_cheapest(const gemmlet_device *device, const struct plan_key *key,
                               struct config *config);

#endif
