/* Times a workload: picks the peer's best right candidates, and races them against gemmlet's configurations.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/types.h"
#include "tools/timing/likeness.h"
#include "tools/timing/spacer.h"
#include "tools/timing/workload.h"

/* A heat drops the candidates that take longer than `ratio` times the best, plus `slack` seconds, and all but
 * the `most` fastest. */
struct heat {
    struct timing_plan plan;
    double ratio, slack;
    int most;
};

struct race {
    const struct workload *workload;
    int count;
    struct entrant *entrants;
    struct result *results; /* the entrants', then the peer's */
    struct peer_candidate candidates[PEER_MAX_CANDIDATES];
    int candidate_count;

    struct routine *field; /* those that are timed together */
    struct timing *timings;
};

/* Holds a result to gemmlet's bounds, or if there is a `likeness` only to that. */
static gemmlet_status judge(const struct workload *workload, struct routine routine,
                            const struct likeness *likeness, struct check_verdict *verdict)
{
    TRY(workload_run(workload, routine));
    return likeness ? likeness_check(likeness, verdict) : check_sample(workload->check, verdict);
}

/* Keeps the candidates that take the product and get it right. */
static gemmlet_status sift_candidates(struct race *race, int listed, const struct likeness *likeness,
                                      struct result *result)
{
    for (int i = 0; i < listed; i++) {
        struct peer_candidate candidate = race->candidates[i];
        struct check_verdict verdict;
        if (judge(race->workload, candidate.routine, likeness, &verdict) != GEMMLET_OK) {
            if (result->outcome == OUTCOME_SKIPPED)
                result_skip(result);
            TRY(gemmlet_sync(race->workload->timer->device,
                             race->workload->timer->stream)); /* a fault is no refusal */
        } else if (verdict.right) {
            race->candidates[race->candidate_count++] = candidate;
            result->verdict = verdict;
        } else {
            result->outcome = OUTCOME_WRONG;
            snprintf(result->note, sizeof result->note, "%s: %s", candidate.name, verdict.fault);
        }
    }
    if (race->candidate_count)
        result->outcome = OUTCOME_TIMED;
    return GEMMLET_OK;
}

/* The vendors bound neither their TF32 and FP8 products nor their GELU, the gated form rounds its halves, and
 * cuBLAS may round a product to 16 bits before it adds beta C. Such results are compared with a right one of
 * gemmlet's. */
static bool peer_approximates(const struct product *product)
{
    const gemmlet_args *args = &product->args;
    return args->precision == GEMMLET_PRECISION_TF32 || arch_type_is_fp8((enum arch_type)args->a.type) ||
           args->activation > GEMMLET_ACTIVATION_RELU || args->b2.type ||
           (product->beta != 0 && gemmlet_type_size(args->c.type) == 2);
}

static gemmlet_status check_candidates(struct race *race, struct result *result)
{
    struct peer *peer = race->workload->timer->peer;
    int listed, first = 0;
    TRY(peer->list(peer, &race->workload->product, race->candidates, &listed));
    if (!peer_approximates(&race->workload->product))
        return sift_candidates(race, listed, NULL, result);

    while (first + 1 < race->count && race->results[first].outcome != OUTCOME_TIMED)
        first++;
    struct check_verdict verdict;
    struct likeness *likeness;
    TRY(judge(race->workload, (struct routine){entrant_enqueue, &race->entrants[first]}, NULL, &verdict));
    if (!verdict.right)
        return FAIL(GEMMLET_ERROR_DRIVER, "gemmlet's result was right once, but is now wrong: %s",
                    verdict.fault);
    TRY(likeness_take(race->workload->timer->device, &race->workload->product,
                      race->workload->timer->sampled_lines, &likeness));
    gemmlet_status status = sift_candidates(race, listed, likeness, result);
    likeness_free(likeness);
    return status;
}

static gemmlet_status time_together(struct race *race, struct timing_plan plan, int size)
{
    const struct timer *timer = race->workload->timer;
    struct surroundings surroundings = {{timer->method.back_to_back ? NULL : spacer_enqueue, &timer->spacer},
                                        timer->method.neighbour_sms ? &timer->neighbour : NULL};
    return timing_compare(race->workload->rotation, surroundings, plan, race->field, size, race->timings);
}

/* Leaves the candidates in order, the fastest first. */
static gemmlet_status hold_heat(struct race *race, struct heat heat)
{
    int count = race->candidate_count, kept = 0;
    if (count <= race->workload->timer->finalists)
        return GEMMLET_OK;
    for (int i = 0; i < count; i++)
        race->field[i] = race->candidates[i].routine;
    TRY(time_together(race, heat.plan, count));

    struct peer_candidate survivors[PEER_MAX_CANDIDATES];
    for (double limit = INFINITY; kept < count && kept < heat.most; kept++) {
        int best = 0;
        for (int i = 1; i < count; i++)
            if (race->timings[i].seconds < race->timings[best].seconds)
                best = i;
        if (race->timings[best].seconds > limit)
            break;
        limit = fmin(limit, heat.ratio * race->timings[best].seconds + heat.slack);
        survivors[kept] = race->candidates[best];
        race->timings[best].seconds = INFINITY;
    }
    memcpy(race->candidates, survivors, kept * sizeof *survivors);
    race->candidate_count = kept;
    return GEMMLET_OK;
}

/* One call shows up the hopeless, which may be a hundred times slower. Short replays then pick the finalists,
 * to be timed afresh. In a hurry those are of one turn, which saves measuring it and capturing again. */
static gemmlet_status narrow_candidates(struct race *race)
{
    const struct timer *timer = race->workload->timer;
    struct timing_plan plan = timer->plan;
    bool hurried = plan.rounds <= 3;
    int rounds = hurried ? 1 : 3;
    TRY(hold_heat(race, (struct heat){{0, rounds, 1}, 1.5, 10e-6, PEER_MAX_CANDIDATES}));
    plan = (struct timing_plan){hurried ? 0 : plan.replay_seconds / 6, rounds, plan.most_calls / 4};
    return hold_heat(race, (struct heat){plan, 1.1, 0, timer->finalists});
}

static gemmlet_status time_field(struct race *race)
{
    int size = 0;
    for (int i = 0; i < race->candidate_count; i++)
        race->field[size++] = race->candidates[i].routine;
    for (int i = 0; i < race->count; i++)
        if (race->results[i].outcome == OUTCOME_TIMED)
            race->field[size++] = (struct routine){entrant_enqueue, &race->entrants[i]};
    TRY(time_together(race, race->workload->timer->plan, size));

    const struct timing *timing = race->timings;
    struct result *peer = &race->results[race->count];
    for (int i = 0; i < race->candidate_count; i++, timing++)
        if (i == 0 || timing->seconds < peer->timing.seconds) {
            peer->timing = *timing;
            snprintf(peer->label, sizeof peer->label, "%s", race->candidates[i].name);
        }
    for (int i = 0; i < race->count; i++)
        if (race->results[i].outcome == OUTCOME_TIMED)
            race->results[i].timing = *timing++;
    return GEMMLET_OK;
}

static gemmlet_status run_race(struct race *race, const char *const *configs)
{
    for (int i = 0; i < race->count; i++)
        race->entrants[i] = (struct entrant){race->workload->timer->device, configs[i]};
    if (race->workload->timer->peer) {
        struct result *result = &race->results[race->count];
        gemmlet_status status = check_candidates(race, result);
        /* The peer may need memory that gemmlet does not. */
        TRY(result_skip_if_refused(status == GEMMLET_ERROR_MEMORY ? GEMMLET_ERROR_UNSUPPORTED : status,
                                   result));
        TRY(narrow_candidates(race));
    }
    return time_field(race);
}

gemmlet_status workload_time(struct workload *workload, const char *const *configs, int count,
                             struct result *results)
{
    results[count] = (struct result){.outcome = OUTCOME_SKIPPED};
    struct race race = {.workload = workload,
                        .count = count,
                        .entrants = calloc(count, sizeof *race.entrants),
                        .results = results,
                        .field = calloc(count + PEER_MAX_CANDIDATES, sizeof *race.field),
                        .timings = calloc(count + PEER_MAX_CANDIDATES, sizeof *race.timings)};
    gemmlet_status status = race.entrants && race.field && race.timings
                                ? run_race(&race, configs)
                                : FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %d configurations", count);
    free(race.entrants);
    free(race.field);
    free(race.timings);
    return status;
}
