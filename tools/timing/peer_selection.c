/* Drops the peer's candidates that refuse the product or get it wrong, and then the slow ones. */
#include "tools/timing/peer_selection.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "arch/types.h"
#include "tools/timing/likeness.h"

/* A filter drops the candidates that take longer than `ratio` times the best, plus `slack` seconds, and all
 * but the `most` fastest. */
struct filter {
    struct timing_plan plan;
    double ratio, slack;
    int most;
};

/* Holds a result to gemmlet's bounds, or if there is a `likeness` only to that. */
static gemmlet_status judge(const struct workload *workload, struct routine routine,
                            const struct likeness *likeness, struct check_verdict *verdict)
{
    TRY(workload_run(workload, routine));
    return likeness ? likeness_check(likeness, verdict) : check_sample(workload->check, verdict);
}

/* Keeps the candidates that take the product and get it right. */
static gemmlet_status sift_candidates(const struct workload *workload, struct peer_selection *selection,
                                      int listed, const struct likeness *likeness, struct result *result)
{
    for (int i = 0; i < listed; i++) {
        struct peer_candidate candidate = selection->candidates[i];
        struct check_verdict verdict;
        if (judge(workload, candidate.routine, likeness, &verdict) != GEMMLET_OK) {
            if (result->outcome == OUTCOME_SKIPPED)
                result_skip(result);
            TRY(gemmlet_sync(workload->timer->device, workload->timer->stream)); /* a fault is no refusal */
        } else if (verdict.right) {
            selection->candidates[selection->count++] = candidate;
            result->verdict = verdict;
        } else {
            result->outcome = OUTCOME_WRONG;
            snprintf(result->note, sizeof result->note, "%s: %s", candidate.name, verdict.fault);
        }
    }
    if (selection->count)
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

static gemmlet_status check_candidates(const struct workload *workload, struct routine right,
                                       struct peer_selection *selection, struct result *result)
{
    struct peer *peer = workload->timer->peer;
    int listed;
    TRY(peer->list(peer, &workload->product, selection->candidates, &listed));
    if (!peer_approximates(&workload->product))
        return sift_candidates(workload, selection, listed, NULL, result);

    struct check_verdict verdict;
    struct likeness *likeness;
    TRY(judge(workload, right, NULL, &verdict));
    if (!verdict.right)
        return FAIL(GEMMLET_ERROR_DRIVER, "gemmlet's result was right once, but is now wrong: %s",
                    verdict.fault);
    TRY(likeness_take(workload->timer->device, &workload->product, workload->timer->sampled_lines,
                      &likeness));
    gemmlet_status status = sift_candidates(workload, selection, listed, likeness, result);
    likeness_free(likeness);
    return status;
}

/* Leaves the candidates in order, the fastest first. */
static gemmlet_status keep_fastest(const struct workload *workload, struct peer_selection *selection,
                                   struct filter filter)
{
    int count = selection->count, kept = 0;
    if (count <= workload->timer->finalists)
        return GEMMLET_OK;
    struct routine routines[PEER_MAX_CANDIDATES] = {0};
    struct timing timings[PEER_MAX_CANDIDATES];
    for (int i = 0; i < count; i++)
        routines[i] = selection->candidates[i].routine;
    TRY(workload_compare(workload, filter.plan, routines, count, timings));

    struct peer_candidate survivors[PEER_MAX_CANDIDATES];
    for (double limit = INFINITY; kept < count && kept < filter.most; kept++) {
        int best = 0;
        for (int i = 1; i < count; i++)
            if (timings[i].seconds < timings[best].seconds)
                best = i;
        if (timings[best].seconds > limit)
            break;
        limit = fmin(limit, filter.ratio * timings[best].seconds + filter.slack);
        survivors[kept] = selection->candidates[best];
        timings[best].seconds = INFINITY;
    }
    memcpy(selection->candidates, survivors, kept * sizeof *survivors);
    selection->count = kept;
    return GEMMLET_OK;
}

/* One call shows up the hopeless, which may be a hundred times slower. Short replays then pick the finalists,
 * to be timed afresh. In a hurry those are of one turn, which saves measuring it and capturing again. */
static gemmlet_status narrow_candidates(const struct workload *workload, struct peer_selection *selection)
{
    const struct timer *timer = workload->timer;
    struct timing_plan plan = timer->plan;
    bool hurried = plan.rounds <= 3;
    int rounds = hurried ? 1 : 3;
    TRY(keep_fastest(workload, selection, (struct filter){{0, rounds, 1}, 1.5, 10e-6, PEER_MAX_CANDIDATES}));
    plan = (struct timing_plan){hurried ? 0 : plan.replay_seconds / 6, rounds, plan.most_calls / 4};
    return keep_fastest(workload, selection, (struct filter){plan, 1.1, 0, timer->finalists});
}

gemmlet_status peer_select(const struct workload *workload, struct routine right,
                           struct peer_selection *selection, struct result *result)
{
    *result = (struct result){.outcome = OUTCOME_SKIPPED};
    selection->count = 0;
    gemmlet_status status = check_candidates(workload, right, selection, result);
    /* The peer may need memory that gemmlet does not. */
    TRY(result_skip_if_refused(status == GEMMLET_ERROR_MEMORY ? GEMMLET_ERROR_UNSUPPORTED : status, result));
    return narrow_candidates(workload, selection);
}
