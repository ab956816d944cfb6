/* Seeded random problems, each with the way to call it. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_STRESS_TASKS_H
#define GEMMLET_TESTS_ROBUSTNESS_STRESS_TASKS_H

#include "tests/robustness/stress/stress.h"

enum scratch { SCRATCH_POOL, SCRATCH_FORBIDDEN, SCRATCH_EXACT, SCRATCH_SHORT, SCRATCH_AMPLE, SCRATCH_KINDS };

enum { JUNK_STALE = -1 }; /* a workspace keeps whatever its memory last held */

enum { MOST_GROUPS = 300 };

struct task {
    int64_t index;
    struct check_spec spec;
    int32_t group_sizes[MOST_GROUPS]; /* for spec.groups, once the task has stopped moving */
    struct config config;             /* of family 0 if the planner chooses */
    struct config_text spelling;
    uint32_t flags;
    enum scratch scratch;
    double share;  /* of the wanted workspace that is given */
    size_t offset; /* of the workspace, from an aligned address */
    int junk;      /* the byte that it holds */
};

/* Depends only on the kind of device, the options' seed, mode and family, and the arguments. A task that is
 * refused makes way for the next attempt. */
struct task draw_task(int64_t index, int attempt);

/* What a product exercises. */
enum feature {
    FEATURE_UNALIGNED,
    FEATURE_FUSED,
    FEATURE_GATED,
    FEATURE_SPLIT,
    FEATURE_CLUSTER,
    FEATURE_CLUSTER_K,
    FEATURE_TEAMS,
    FEATURE_PACKED,
    FEATURE_LIMBS,
    FEATURE_POINTERS,
    FEATURE_COMPLEX,
    FEATURE_QUANTISED,
    FEATURE_BLOCK_SCALED,
    FEATURE_GROUPED,
    FEATURE_GATHERED,
    FEATURE_SCATTERED,
    FEATURES
};

/* Bit f for feature f, if the task runs with `config`. Only a plan can be sure of a split and of packing. */
unsigned task_features(const struct task *task, const struct config *config);

bool task_rounds_input(const struct task *task);

/* Whether the reference of every element would take too long. */
bool task_is_sampled(const struct task *task);

/* The check's arguments with the task's configuration and flags. */
gemmlet_args task_args(const struct task *task, const struct check *check);

/* Reports a fault, with the task and the command that repeats it. */
void task_fault(const struct task *task, const char *what, const char *detail);

#endif
