/* Times routines against each other: replayed graphs, alternation and medians. */
#include "tools/timing/timing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "tools/timing/neighbour.h"
#include "tools/timing/rotation.h"

/* Of a call's time with its spacer. Only noise can leave less once the spacer is taken off. */
#define LEAST_SHARE 0.1

struct replay {
    void *graph;
    int64_t calls;
};

struct interval {
    void *start, *end; /* events */
};

struct comparison {
    const struct rotation *rotation;
    struct surroundings surroundings;
    struct timing_plan plan;
    int64_t turn; /* calls, each on a set of its own */
    bool sweeps;  /* the sets of a turn are too few to empty the cache */

    int count;                  /* of graphs: the routines', then any of spacers alone */
    struct replay *replays;     /* [graph] */
    struct interval *intervals; /* [graph][round] */
    double *samples;            /* [round] */
};

/* ---- Graphs ---- */

/* Whether each call adds to what the last one on its set left in C. Integers wrap, and so stay as random. */
static bool accumulates(const struct product *product)
{
    return product->beta != 0 && !product->args.addend.type && product->args.c.type != GEMMLET_I32;
}

/* With no routine, only the spacers. */
static gemmlet_status enqueue_calls(const struct comparison *comparison, const struct routine *routine,
                                    int64_t calls)
{
    const struct routine *spacer = &comparison->surroundings.spacer;
    for (int64_t call = 0; call < calls; call++) {
        struct product product = rotation_product(comparison->rotation, call % comparison->turn);
        /* Every other turn takes away what the one before added, or C would grow until it overflowed. */
        if (accumulates(&product) && call / comparison->turn % 2) {
            product.alpha = -product.alpha;
            product.args.alpha_imag = -product.args.alpha_imag;
        }
        TRY(spacer->enqueue ? spacer->enqueue(spacer->context, &product) : GEMMLET_OK);
        TRY(routine ? routine->enqueue(routine->context, &product) : GEMMLET_OK);
    }
    return GEMMLET_OK;
}

static gemmlet_status capture(const struct comparison *comparison, const struct routine *routine,
                              int64_t calls, struct replay *replay)
{
    struct arch_device *device = comparison->rotation->device;
    void *stream = comparison->rotation->product.args.stream;
    if (replay->graph)
        device->driver->graph_destroy(device, replay->graph);
    *replay = (struct replay){NULL, calls};

    TRY(device->driver->capture_begin(device, stream));
    gemmlet_status status = enqueue_calls(comparison, routine, calls);
    if (status == GEMMLET_OK)
        return device->driver->capture_end(device, stream, &replay->graph);

    /* The stream must leave the capture, but the routine's message is the one to keep. */
    char cause[STATUS_MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s", gemmlet_last_error());
    if (device->driver->capture_end(device, stream, &replay->graph) != GEMMLET_OK)
        replay->graph = NULL;
    return FAIL(status, "%s", cause);
}

static gemmlet_status enqueue_replay(const struct comparison *comparison, const struct replay *replay,
                                     const struct interval *interval)
{
    const struct rotation *r = comparison->rotation;
    const struct arch_driver *driver = r->device->driver;
    void *stream = r->product.args.stream;
    if (comparison->sweeps)
        TRY(driver->fill(r->device, stream, r->sweep, 0, r->sweep_bytes));
    TRY(driver->event_record(r->device, stream, interval->start));
    TRY(driver->graph_launch(r->device, stream, replay->graph));
    return driver->event_record(r->device, stream, interval->end);
}

static gemmlet_status read_interval(const struct comparison *comparison, const struct interval *interval,
                                    double *seconds)
{
    struct arch_device *device = comparison->rotation->device;
    return device->driver->event_seconds(device, interval->start, interval->end, seconds);
}

/* A graph holds whole turns, so the next replay carries on where it stops. Times one turn, to learn how many
 * make a graph of the wanted length. */
static gemmlet_status build_replay(const struct comparison *comparison, const struct routine *routine,
                                   struct replay *replay)
{
    TRY(capture(comparison, routine, comparison->turn, replay));
    if (comparison->plan.replay_seconds == 0 || comparison->sweeps)
        return GEMMLET_OK;
    TRY(enqueue_replay(comparison, replay,
                       comparison->intervals)); /* a graph's first launch also uploads it */
    TRY(enqueue_replay(comparison, replay, comparison->intervals));
    double turn_seconds;
    TRY(read_interval(comparison, comparison->intervals, &turn_seconds));
    int64_t most = comparison->plan.most_calls / comparison->turn;
    int64_t turns = max64(1, llround(fmin(comparison->plan.replay_seconds / turn_seconds, (double)most)));
    turns += accumulates(&comparison->rotation->product) ? turns % 2 : 0;
    return turns > 1 ? capture(comparison, routine, turns * comparison->turn, replay) : GEMMLET_OK;
}

/* The spacers' graph has as many as the longest, so that the cost of launching a graph comes off too. */
static gemmlet_status build_replays(const struct comparison *comparison, const struct routine *routines,
                                    int count)
{
    int64_t longest = 0;
    for (int i = 0; i < count; i++) {
        TRY(build_replay(comparison, &routines[i], &comparison->replays[i]));
        longest = max64(longest, comparison->replays[i].calls);
    }
    return comparison->count > count ? capture(comparison, NULL, longest, &comparison->replays[count])
                                     : GEMMLET_OK;
}

/* ---- Rounds ---- */

static struct interval *interval_of(const struct comparison *comparison, int graph, int round)
{
    return &comparison->intervals[graph * comparison->plan.rounds + round];
}

static gemmlet_status enqueue_round(const struct comparison *comparison, int round)
{
    for (int place = 0; place < comparison->count; place++) {
        int i = round % 2 ? comparison->count - 1 - place : place; /* so that a steady drift favours none */
        TRY(enqueue_replay(comparison, &comparison->replays[i], interval_of(comparison, i, round)));
    }
    return GEMMLET_OK;
}

/* The host never waits until the last replay. It runs ahead during the untimed round, so no interval holds
 * its time, and the card has no pause in which to cool. */
static gemmlet_status run_rounds(const struct comparison *comparison)
{
    const struct rotation *r = comparison->rotation;
    TRY(enqueue_round(comparison, 0));
    for (int round = 0; round < comparison->plan.rounds; round++)
        TRY(enqueue_round(comparison, round));
    return r->device->driver->stream_sync(r->device, r->product.args.stream);
}

/* One round comes first, so that no graph is uploaded beside the neighbour, and to learn how long it stays.
 */
static gemmlet_status run_beside(const struct comparison *comparison, const struct neighbour *neighbour)
{
    const struct rotation *r = comparison->rotation;
    struct interval whole = {interval_of(comparison, 0, 0)->start,
                             interval_of(comparison, comparison->count - 1, 0)->end};
    double seconds;
    TRY(enqueue_round(comparison, 0));
    TRY(read_interval(comparison, &whole, &seconds));
    TRY(r->device->driver->stream_sync(r->device, r->product.args.stream));
    TRY(neighbour_start(neighbour, seconds * (comparison->plan.rounds + 1)));
    gemmlet_status status = run_rounds(comparison), stopped = neighbour_stop(neighbour);
    return status == GEMMLET_OK ? stopped : status;
}

static gemmlet_status read_timing(const struct comparison *comparison, int graph, double spacer_seconds,
                                  struct timing *timing)
{
    for (int round = 0; round < comparison->plan.rounds; round++) {
        double seconds;
        TRY(read_interval(comparison, interval_of(comparison, graph, round), &seconds));
        seconds /= (double)comparison->replays[graph].calls;
        comparison->samples[round] = fmax(seconds - spacer_seconds, LEAST_SHARE * seconds);
    }
    *timing = timing_summarise(comparison->samples, comparison->plan.rounds);
    return GEMMLET_OK;
}

static gemmlet_status run_comparison(const struct comparison *comparison, const struct routine *routines,
                                     int count, struct timing *timings)
{
    struct arch_device *device = comparison->rotation->device;
    for (int i = 0; i < comparison->count * comparison->plan.rounds; i++) {
        TRY(device->driver->event_create(device, &comparison->intervals[i].start));
        TRY(device->driver->event_create(device, &comparison->intervals[i].end));
    }
    TRY(build_replays(comparison, routines, count));
    TRY(comparison->surroundings.neighbour ? run_beside(comparison, comparison->surroundings.neighbour)
                                           : run_rounds(comparison));

    struct timing spacer = {0};
    TRY(comparison->count > count ? read_timing(comparison, count, 0, &spacer) : GEMMLET_OK);
    for (int i = 0; i < count; i++)
        TRY(read_timing(comparison, i, spacer.seconds, &timings[i]));
    return GEMMLET_OK;
}

gemmlet_status timing_compare(const struct rotation *rotation, struct surroundings surroundings,
                              struct timing_plan plan, const struct routine *routines, int count,
                              struct timing *timings)
{
    struct arch_device *device = rotation->device;
    int graphs = count + (surroundings.spacer.enqueue != NULL);
    struct comparison comparison = {.rotation = rotation,
                                    .surroundings = surroundings,
                                    .plan = plan,
                                    .turn = min64(rotation->sets, plan.most_calls),
                                    .sweeps = rotation->too_few || rotation->sets > plan.most_calls,
                                    .count = graphs,
                                    .replays = calloc(graphs, sizeof *comparison.replays),
                                    .intervals =
                                        calloc((size_t)graphs * plan.rounds, sizeof *comparison.intervals),
                                    .samples = calloc(plan.rounds, sizeof *comparison.samples)};
    gemmlet_status status = comparison.replays && comparison.intervals && comparison.samples
                                ? run_comparison(&comparison, routines, count, timings)
                                : FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %d rounds", plan.rounds);
    for (int i = 0; comparison.replays && i < graphs; i++)
        if (comparison.replays[i].graph)
            device->driver->graph_destroy(device, comparison.replays[i].graph);
    for (int i = 0; comparison.intervals && i < graphs * plan.rounds; i++) {
        if (comparison.intervals[i].start)
            device->driver->event_destroy(device, comparison.intervals[i].start);
        if (comparison.intervals[i].end)
            device->driver->event_destroy(device, comparison.intervals[i].end);
    }
    free(comparison.replays);
    free(comparison.intervals);
    free(comparison.samples);
    return status;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double quantile(const double *sorted, int count, double share)
{
    double place = share * (count - 1);
    int below = (int)place, above = (int)ceil(place);
    return sorted[below] + (place - below) * (sorted[above] - sorted[below]);
}

struct timing timing_summarise(double *samples, int count)
{
    qsort(samples, count, sizeof *samples, compare_doubles);
    double median = quantile(samples, count, 0.5);
    double range = quantile(samples, count, 0.75) - quantile(samples, count, 0.25);
    return (struct timing){median, median > 0 ? range / median : 0};
}
