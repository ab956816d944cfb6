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

struct race {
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
static gemmlet_status enqueue_calls(const struct race *race, const struct routine *routine, int64_t calls)
{
    const struct routine *spacer = &race->surroundings.spacer;
    for (int64_t call = 0; call < calls; call++) {
        struct product product = rotation_product(race->rotation, call % race->turn);
        /* Every other turn takes away what the one before added, or C would grow until it overflowed. */
        if (accumulates(&product) && call / race->turn % 2)
            product.alpha = -product.alpha;
        TRY(spacer->enqueue ? spacer->enqueue(spacer->context, &product) : GEMMLET_OK);
        TRY(routine ? routine->enqueue(routine->context, &product) : GEMMLET_OK);
    }
    return GEMMLET_OK;
}

static gemmlet_status capture(const struct race *race, const struct routine *routine, int64_t calls,
                              struct replay *replay)
{
    struct arch_device *device = race->rotation->device;
    void *stream = race->rotation->product.args.stream;
    if (replay->graph)
        device->driver->graph_destroy(device, replay->graph);
    *replay = (struct replay){NULL, calls};

    TRY(device->driver->capture_begin(device, stream));
    gemmlet_status status = enqueue_calls(race, routine, calls);
    if (status == GEMMLET_OK)
        return device->driver->capture_end(device, stream, &replay->graph);

    /* The stream must leave the capture, but the routine's message is the one to keep. */
    char cause[STATUS_MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s", gemmlet_last_error());
    if (device->driver->capture_end(device, stream, &replay->graph) != GEMMLET_OK)
        replay->graph = NULL;
    return FAIL(status, "%s", cause);
}

static gemmlet_status enqueue_replay(const struct race *race, const struct replay *replay,
                                     const struct interval *interval)
{
    const struct rotation *r = race->rotation;
    const struct arch_driver *driver = r->device->driver;
    void *stream = r->product.args.stream;
    if (race->sweeps)
        TRY(driver->fill(r->device, stream, r->sweep, 0, r->sweep_bytes));
    TRY(driver->event_record(r->device, stream, interval->start));
    TRY(driver->graph_launch(r->device, stream, replay->graph));
    return driver->event_record(r->device, stream, interval->end);
}

static gemmlet_status read_interval(const struct race *race, const struct interval *interval, double *seconds)
{
    struct arch_device *device = race->rotation->device;
    return device->driver->event_seconds(device, interval->start, interval->end, seconds);
}

/* A graph holds whole turns, so the next replay carries on where it stops. Times one turn, to learn how many
 * make a graph of the wanted length. */
static gemmlet_status build_replay(const struct race *race, const struct routine *routine,
                                   struct replay *replay)
{
    TRY(capture(race, routine, race->turn, replay));
    if (race->plan.replay_seconds == 0 || race->sweeps)
        return GEMMLET_OK;
    TRY(enqueue_replay(race, replay, race->intervals)); /* a graph's first launch also uploads it */
    TRY(enqueue_replay(race, replay, race->intervals));
    double turn_seconds;
    TRY(read_interval(race, race->intervals, &turn_seconds));
    int64_t most = race->plan.most_calls / race->turn;
    int64_t turns = max64(1, llround(fmin(race->plan.replay_seconds / turn_seconds, (double)most)));
    turns += accumulates(&race->rotation->product) ? turns % 2 : 0;
    return turns > 1 ? capture(race, routine, turns * race->turn, replay) : GEMMLET_OK;
}

/* The spacers' graph has as many as the longest, so that the cost of launching a graph comes off too. */
static gemmlet_status build_replays(const struct race *race, const struct routine *routines, int count)
{
    int64_t longest = 0;
    for (int i = 0; i < count; i++) {
        TRY(build_replay(race, &routines[i], &race->replays[i]));
        longest = max64(longest, race->replays[i].calls);
    }
    return race->count > count ? capture(race, NULL, longest, &race->replays[count]) : GEMMLET_OK;
}

/* ---- Rounds ---- */

static struct interval *interval_of(const struct race *race, int graph, int round)
{
    return &race->intervals[graph * race->plan.rounds + round];
}

static gemmlet_status enqueue_round(const struct race *race, int round)
{
    for (int place = 0; place < race->count; place++) {
        int i = round % 2 ? race->count - 1 - place : place; /* so that a steady drift favours none */
        TRY(enqueue_replay(race, &race->replays[i], interval_of(race, i, round)));
    }
    return GEMMLET_OK;
}

/* The host never waits until the last replay. It runs ahead during the untimed round, so no interval holds
 * its time, and the card has no pause in which to cool. */
static gemmlet_status run_rounds(const struct race *race)
{
    const struct rotation *r = race->rotation;
    TRY(enqueue_round(race, 0));
    for (int round = 0; round < race->plan.rounds; round++)
        TRY(enqueue_round(race, round));
    return r->device->driver->stream_sync(r->device, r->product.args.stream);
}

/* One round comes first, so that no graph is uploaded beside the neighbour, and to learn how long it stays.
 */
static gemmlet_status run_beside(const struct race *race, const struct neighbour *neighbour)
{
    const struct rotation *r = race->rotation;
    struct interval whole = {interval_of(race, 0, 0)->start, interval_of(race, race->count - 1, 0)->end};
    double seconds;
    TRY(enqueue_round(race, 0));
    TRY(read_interval(race, &whole, &seconds));
    TRY(r->device->driver->stream_sync(r->device, r->product.args.stream));
    TRY(neighbour_start(neighbour, seconds * (race->plan.rounds + 1)));
    gemmlet_status status = run_rounds(race), stopped = neighbour_stop(neighbour);
    return status == GEMMLET_OK ? stopped : status;
}

static gemmlet_status read_timing(const struct race *race, int graph, double spacer_seconds,
                                  struct timing *timing)
{
    for (int round = 0; round < race->plan.rounds; round++) {
        double seconds;
        TRY(read_interval(race, interval_of(race, graph, round), &seconds));
        seconds /= (double)race->replays[graph].calls;
        race->samples[round] = fmax(seconds - spacer_seconds, LEAST_SHARE * seconds);
    }
    *timing = timing_summarise(race->samples, race->plan.rounds);
    return GEMMLET_OK;
}

static gemmlet_status run_race(const struct race *race, const struct routine *routines, int count,
                               struct timing *timings)
{
    struct arch_device *device = race->rotation->device;
    for (int i = 0; i < race->count * race->plan.rounds; i++) {
        TRY(device->driver->event_create(device, &race->intervals[i].start));
        TRY(device->driver->event_create(device, &race->intervals[i].end));
    }
    TRY(build_replays(race, routines, count));
    TRY(race->surroundings.neighbour ? run_beside(race, race->surroundings.neighbour) : run_rounds(race));

    struct timing spacer = {0};
    TRY(race->count > count ? read_timing(race, count, 0, &spacer) : GEMMLET_OK);
    for (int i = 0; i < count; i++)
        TRY(read_timing(race, i, spacer.seconds, &timings[i]));
    return GEMMLET_OK;
}

gemmlet_status timing_compare(const struct rotation *rotation, struct surroundings surroundings,
                              struct timing_plan plan, const struct routine *routines, int count,
                              struct timing *timings)
{
    struct arch_device *device = rotation->device;
    int graphs = count + (surroundings.spacer.enqueue != NULL);
    struct race race = {.rotation = rotation,
                        .surroundings = surroundings,
                        .plan = plan,
                        .turn = min64(rotation->sets, plan.most_calls),
                        .sweeps = rotation->too_few || rotation->sets > plan.most_calls,
                        .count = graphs,
                        .replays = calloc(graphs, sizeof *race.replays),
                        .intervals = calloc((size_t)graphs * plan.rounds, sizeof *race.intervals),
                        .samples = calloc(plan.rounds, sizeof *race.samples)};
    gemmlet_status status = race.replays && race.intervals && race.samples
                                ? run_race(&race, routines, count, timings)
                                : FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %d rounds", plan.rounds);
    for (int i = 0; race.replays && i < graphs; i++)
        if (race.replays[i].graph)
            device->driver->graph_destroy(device, race.replays[i].graph);
    for (int i = 0; race.intervals && i < graphs * plan.rounds; i++) {
        if (race.intervals[i].start)
            device->driver->event_destroy(device, race.intervals[i].start);
        if (race.intervals[i].end)
            device->driver->event_destroy(device, race.intervals[i].end);
    }
    free(race.replays);
    free(race.intervals);
    free(race.samples);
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
