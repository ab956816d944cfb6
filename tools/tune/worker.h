/* The process in which candidates run. A fault poisons a GPU's context and a hang never returns, so either
 * ends the worker, and another takes its place. */
#ifndef GEMMLET_TOOLS_TUNE_WORKER_H
#define GEMMLET_TOOLS_TUNE_WORKER_H

#include <sys/types.h>

#include "tools/timing/evaluate.h"

enum { MAX_GROUP = 9 }; /* configurations that are timed together */

struct task {
    enum { TASK_LOAD, TASK_CHECK, TASK_TIME } kind;
    struct shape shape; /* to load, which the other tasks need first */
    int count;          /* 1 for a check */
    char configs[MAX_GROUP][GEMMLET_CONFIG_SIZE];
    bool full_check, with_peer;
    struct timing_plan plan;
};

struct answer {
    struct result results[MAX_GROUP + 1]; /* as evaluate_check and evaluate_time give them */
    char peer[64];                        /* the library's name; empty if there is none */
};

/* After the last three, the worker is a new one, with no shape. All but the first set the message. */
enum ending {
    TASK_DONE,
    TASK_NO_ROOM, /* the shape is too large */
    TASK_FAULTED,
    TASK_HUNG,
    TASK_ABANDONED
};

struct worker {
    /* Called about ten times a second during a task. False abandons it. */
    bool (*carry_on)(void *context);
    void *context;

    int socket;
    pid_t nursery, pid; /* `pid` is 0 until the next worker is announced */
    unsigned serial;
};

/* Call this before the process opens a device or starts a thread: neither survives a fork. */
gemmlet_status worker_start(struct worker *worker, const char *device, struct method method);
void worker_stop(struct worker *worker);

/* A task that takes more than `patience` seconds has hung. */
enum ending worker_run(struct worker *worker, const struct task *task, double patience,
                       struct answer *answer);

#endif
