/* A plan: how one problem is computed with one configuration, in the scratch memory that it may use. It is a
 * list of steps, which runs once for each panel of the batch, n, m and k. */
#ifndef GEMMLET_GEMM_PLAN_PLAN_H
#define GEMMLET_GEMM_PLAN_PLAN_H

#include "gemm/family/variant.h"
#include "gemm/module/kernels.h"

struct step {
    enum step_kind { STEP_PACK, STEP_PRODUCT, STEP_FIX_UP } kind;
    /* The early panels of k leave partial sums, which the last takes up in its epilogue. */
    enum step_panels { EARLY_PANELS = 1, LAST_PANEL, EVERY_PANEL } panels;
    const struct config *config; /* NULL for the plan's own */
    const struct kernel *kernel;
};

enum { MAX_STEPS = 5 };

/* Its m, n, A and B are the kernel's own, after any swap. */
struct plan {
    struct config config;
    int64_t panel_m, panel_n, panel_k, panel_count; /* the most that one launch covers */
    bool packs[2];                                  /* A, and B */
    bool partial_in_c;                              /* C holds the partial sums, and not scratch memory */
    /* Scratch memory has room for split-K's counters, then these, at these offsets. A further operand shares
     * the room of the one beside which it stands. */
    int64_t slices_at, partial_at, packed_at[2], scratch_bytes;

    int step_count; /* the steps are listed once the plan is chosen */
    struct step steps[MAX_STEPS];
};

/* Fits a legal configuration and its kernel to a key from plan_key_for. NULL, or why it cannot be used. */
const char *plan_fit(const gemmlet_device *device, const struct plan_key *key, const struct config *config,
                     const struct variant *variant, struct plan *plan);

/* The key of the early panels of k, whose C is the partial sums. */
struct plan_key plan_early_key(const struct plan_key *key, const struct plan *plan);

/* ---- steps.c: listing a fitted plan's steps, with their kernels loaded ---- */

/* Which kernels a plan may use beside those that are built in or loaded. */
struct code_wanted {
    int custom; /* the number of an epilogue of the user's own, or 0 */
    bool may_compile;
    const struct variant *only; /* unless NULL, the one kernel outside the catalogue that it may use */
};

/* `key` has had the plan's swap. A kernel that `only` rules out sets `fault`, and fails. */
gemmlet_status plan_list_steps(gemmlet_device *device, const struct plan_key *key, struct code_wanted code,
                               struct plan *plan, const char **fault);

/* `scratch` has the plan's scratch_bytes, and is aligned to SCRATCH_ALIGNMENT. */
gemmlet_status launch_plan(gemmlet_device *device, const struct plan *plan, const struct problem *problem,
                           char *scratch, void *stream);

#endif
