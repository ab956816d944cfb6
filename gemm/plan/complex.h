/* A complex product, as real ones. */
#ifndef GEMMLET_GEMM_PLAN_COMPLEX_H
#define GEMMLET_GEMM_PLAN_COMPLEX_H

#include "gemm/plan/plan.h"

enum panel_axis { AXIS_BATCH, AXIS_N, AXIS_M, AXIS_K, AXES }; /* from the outermost loop in */

/* Its A, B, m and n are those after the swap. */
struct complex_plan {
    bool swap;     /* the problem's A is expanded, and not its B */
    bool finishes; /* the sums go to scratch memory, and a kernel makes C from them */
    bool direct;   /* that kernel makes the sums too, and there is no real product */
    int64_t panel[AXES];
    /* Scratch memory holds the expanded B, then a copy of A, the sums, and what the real products need. */
    int64_t copy_at, sums_at, real_at, scratch_bytes, scratch_limit;
    const char *forced;
    const struct kernel *kernel;
    struct plan_key key;  /* of the first panel's real product */
    struct config config; /* likewise; zero if the plan is direct */
};

/* Plans every panel, and loads the kernels. `forced` is as for planner_choose, and must outlive the plan. */
gemmlet_status complex_choose(gemmlet_device *device, const struct problem *problem, int64_t scratch_limit,
                              const char *forced, bool may_compile, struct complex_plan *plan);

/* `wrote` is as for launch_plan. */
gemmlet_status complex_launch(gemmlet_device *device, const struct complex_plan *plan,
                              const struct problem *problem, char *scratch, void *stream, bool *wrote);

#endif
