/* Times contestants against each other: replayed graphs, alternation and medians. */
#include "tools/harness/timing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/status.h"
#include "tools/harness/rotation.h"

enum { MAX_CALLS = ROTATION_MAX_SETS }; /* in one graph */

/* ---- Graphs ---- */

/* A graph holds whole turns of the rotation, so the next graph carries on where it stops. */
struct replay {
    void *graph;
    int64_t calls;
};

struct interval {
    void *start, *end; /* events */
};

static gemmlet_status capture(const struct rotation *r, const struct contestant *contestant, int64_t turns,
                              struct replay *replay)
{
    const struct arch_driver *driver = r->device->driver;
    void *stream = r->product.args.stream;
    if (replay->graph)
        driver->graph_destroy(r->device, replay->graph);
    *replay = (struct replay){NULL, turns * r->sets};

    TRY(driver->capture_begin(r->device, stream));
    gemmlet_status status = GEMMLET_OK;
    for (int64_t call = 0; call < replay->calls && status == GEMMLET_OK; call++) {
        struct product product = rotation_product(r, call);
        status = contestant->enqueue(contestant->context, &product);
    }
    if (status == GEMMLET_OK)
        return driver->capture_end(r->device, stream, &replay->graph);

    /* The stream must leave the capture, but the contestant's message is the one to keep. */
    char cause[STATUS_MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s", gemmlet_last_error());
    if (driver->capture_end(r->device, stream, &replay->graph) != GEMMLET_OK)
        replay->graph = NULL;
    return FAIL(status, "%s", cause);
}

static gemmlet_status enqueue_replay(const struct rotation *r, const struct replay *replay,
                                     const struct interval *interval)
{
    const struct arch_driver *driver = r->device->driver;
    void *stream = r->product.args.stream;
    if (r->sweep)
        TRY(driver->fill(r->device, stream, r->sweep, 0, r->sweep_bytes));
    TRY(driver->event_record(r->device, stream, interval->start));
    TRY(driver->graph_launch(r->device, stream, replay->graph));
    return driver->event_record(r->device, stream, interval->end);
}

/* Times one turn, to learn how many make a graph of the wanted length. */
static gemmlet_status build_replay(const struct rotation *r, const struct contestant *contestant,
                                   double seconds, const struct interval *interval, struct replay *replay)
{
    TRY(capture(r, contestant, 1, replay));
    if (seconds == 0 || r->sweep)
        return GEMMLET_OK;
    TRY(enqueue_replay(r, replay, interval)); /* a graph's first launch also uploads it */
    TRY(enqueue_replay(r, replay, interval));
    double turn_seconds;
    TRY(r->device->driver->event_seconds(r->device, interval->start, interval->end, &turn_seconds));
    int64_t most = MAX_CALLS / r->sets;
    int64_t turns = llround(fmin(seconds / turn_seconds, (double)most));
    return turns > 1 ? capture(r, contestant, turns, replay) : GEMMLET_OK;
}

/* ---- Rounds ---- */

struct race {
    int count, rounds;
    struct replay *replays;
    struct interval *intervals; /* [contestant][round] */
    double *samples;            /* [round] */
};

static gemmlet_status run_race(const struct rotation *r, const struct race *race, double replay_seconds,
                               const struct contestant *contestants, struct timing *timings)
{
    const struct arch_driver *driver = r->device->driver;
    for (int i = 0; i < race->count * race->rounds; i++) {
        TRY(driver->event_create(r->device, &race->intervals[i].start));
        TRY(driver->event_create(r->device, &race->intervals[i].end));
    }
    for (int i = 0; i < race->count; i++)
        TRY(build_replay(r, &contestants[i], replay_seconds, race->intervals, &race->replays[i]));

    /* The host never waits from here to the last replay. It runs ahead during the untimed round, so no
     * interval holds its time, and the card has no pause in which to cool. */
    for (int i = 0; i < race->count; i++)
        TRY(enqueue_replay(r, &race->replays[i], race->intervals));
    for (int round = 0; round < race->rounds; round++)
        for (int place = 0; place < race->count; place++) {
            int i = round % 2 ? race->count - 1 - place : place; /* so that a steady drift favours none */
            TRY(enqueue_replay(r, &race->replays[i], &race->intervals[i * race->rounds + round]));
        }

    for (int i = 0; i < race->count; i++) {
        for (int round = 0; round < race->rounds; round++) {
            const struct interval *interval = &race->intervals[i * race->rounds + round];
            TRY(driver->event_seconds(r->device, interval->start, interval->end, &race->samples[round]));
            race->samples[round] /= (double)race->replays[i].calls;
        }
        timings[i] = timing_summarise(race->samples, race->rounds);
    }
    return driver->stream_sync(r->device, r->product.args.stream);
}

gemmlet_status timing_compare(const struct rotation *rotation, struct timing_plan plan,
                              const struct contestant *contestants, int count, struct timing *timings)
{
    struct arch_device *device = rotation->device;
    struct race race = {count, plan.rounds, calloc(count, sizeof *race.replays),
                        calloc((size_t)count * plan.rounds, sizeof *race.intervals),
                        calloc(plan.rounds, sizeof *race.samples)};
    gemmlet_status status = race.replays && race.intervals && race.samples
                                ? run_race(rotation, &race, plan.replay_seconds, contestants, timings)
                                : FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %d rounds", plan.rounds);
    for (int i = 0; race.replays && i < count; i++)
        if (race.replays[i].graph)
            device->driver->graph_destroy(device, race.replays[i].graph);
    for (int i = 0; race.intervals && i < count * plan.rounds; i++) {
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
