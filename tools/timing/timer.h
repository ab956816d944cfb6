/* Checks, then times, gemmlet's configurations and the peer on one shape at a time. */
#ifndef GEMMLET_TOOLS_TIMING_TIMER_H
#define GEMMLET_TOOLS_TIMING_TIMER_H

#include "core/status.h"
#include "tools/check/check.h"
#include "tools/common/arena.h"
#include "tools/peer/peer.h"
#include "tools/shapes/shape.h"
#include "tools/timing/method.h"
#include "tools/timing/neighbour.h"

struct timer {
    gemmlet_device *device;
    gemmlet_device_info info;
    void *stream, *workspace; /* shared by all routines */
    struct method method;     /* as it is followed */
    struct helper spacer, filler;
    struct neighbour neighbour;
    struct arena *arena;

    /* timer_open sets these for the device, and the caller may change them. */
    struct peer *peer; /* NULL at first; timer_close closes it */
    struct timing_plan plan;
    int finalists;     /* the most of the peer's candidates that are timed in full */
    int sampled_lines; /* as in a check_spec */
    int64_t rotation_bytes;
    double alpha, beta; /* NaN for a beta of 1 with an addend, and otherwise 0 */
    uint64_t seed;
    uint32_t flags;  /* gemmlet_args.flags, besides those that a shape needs */
    bool full_check; /* of every element of gemmlet's results, not of a sample */
};

enum outcome {
    OUTCOME_SKIPPED, /* refused, or too large for the device */
    OUTCOME_WRONG,
    OUTCOME_TIMED
};

struct result {
    enum outcome outcome;
    char label[GEMMLET_CONFIG_SIZE]; /* the configuration that ran, or the peer's fastest call */
    char note[STATUS_MESSAGE_SIZE];  /* why it was skipped, or its first fault */
    struct check_verdict verdict;
    struct timing timing;
};

/* `device` is as for gemmlet_open. A build that has no spacer for the device says so, and times back to back.
 */
gemmlet_status timer_open(const char *device, struct method method, struct timer *timer);
void timer_close(struct timer *timer);

/* Trades a percent or two of precision for time: fewer and shorter rounds, and a smaller sample. */
void timer_hurry(struct timer *timer);

/* Fills `results[i]` for each of the `count` configurations, of which a NULL one is the planner's choice,
 * and `results[count]` for the peer. The peer runs only if some configuration does. A candidate of the
 * peer's that fails or gives a wrong result is left out and named in the note. */
gemmlet_status timer_run(const struct timer *timer, const struct shape *shape, const char *const *configs,
                         int count, struct result *results);

/* The steps of timer_run, for those who try many configurations on one set of matrices. The timer's plan,
 * peer and full_check may change between them. A shape too large for the device is GEMMLET_ERROR_MEMORY. */
struct workload;
gemmlet_status workload_open(const struct timer *timer, const struct shape *shape,
                             struct workload **workload);
void workload_close(struct workload *workload); /* NULL is allowed */

/* Resets C, runs the configuration and checks it. A right one gets OUTCOME_TIMED, but no timing yet. */
gemmlet_status workload_check(const struct workload *workload, const char *config, struct result *result);

/* Times the configurations whose results have OUTCOME_TIMED, and the peer, whose result is `results[count]`.
 */
gemmlet_status workload_time(struct workload *workload, const char *const *configs, int count,
                             struct result *results);

double timer_beta(const struct timer *timer, const struct shape *shape);

/* The shape's matrices and epilogue with random values, for alpha 1 and beta 0. */
struct check_spec shape_check_spec(const struct shape *shape);

#endif
