/* A device set up for timing: its stream, workspace, helper kernels and peer, kept from shape to shape. */
#ifndef GEMMLET_TOOLS_TIMING_TIMER_H
#define GEMMLET_TOOLS_TIMING_TIMER_H

#include "tools/common/arena.h"
#include "tools/peer/peer.h"
#include "tools/shapes/shape.h"
#include "tools/timing/method.h"
#include "tools/timing/neighbour.h"
#include "tools/timing/timing.h"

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
    double alpha_imag, beta_imag;
    uint64_t seed;
    uint32_t flags;  /* gemmlet_args.flags, besides those that a shape needs */
    bool full_check; /* of every element of gemmlet's results, not of a sample */
};

/* `device` is as for gemmlet_open. A build that has no spacer for the device says so, and times back to back.
 */
gemmlet_status timer_open(const char *device, struct method method, struct timer *timer);
void timer_close(struct timer *timer);

/* Trades a percent or two of precision for time: fewer and shorter rounds, and a smaller sample. */
void timer_hurry(struct timer *timer);

double timer_beta(const struct timer *timer, const struct shape *shape);

/* Adds the timer's stream, workspace, flags and scalars to `args`. */
struct product timer_product(const struct timer *timer, const struct shape *shape, gemmlet_args args);

/* The least seconds that a product could take. It is known for groups of 16-bit types and for scaled types,
 * on an H100 or H200, and is otherwise 0. */
double timer_floor(const struct timer *timer, const struct shape *shape);

#endif
