/* A task on the device, in three steps, so that many can be enqueued together; and the tally of them all. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_STRESS_RUN_H
#define GEMMLET_TESTS_ROBUSTNESS_STRESS_RUN_H

#include "tests/robustness/stress/tasks.h"

struct run {
    struct task task;
    struct arch_device *memory; /* which allocates and copies */
    struct check *check;        /* NULL once the run has failed */
    gemmlet_args args;
    char *room;   /* the workspace between its guards */
    void *bare_c; /* for a sanitizer: a C that has never been written */
    int family;   /* 0 if there is nothing to compute */
    unsigned features;
};

/* Draws problem `index` until it is not refused. Its memory comes from `view`, which may be the device. */
void run_prepare(struct run *run, int64_t index, gemmlet_device *view, void *stream);
void run_enqueue(struct run *run);

/* Judges it, counts it and frees it. The caller has waited for the stream. */
void run_finish(struct run *run);

/* Prints the tally, and returns how many were right. */
int64_t runs_report(void);

#endif
