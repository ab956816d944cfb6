/* Sends candidates to the worker, records their times, and finds which of them is to blame for a fault. */
#include "tools/tune/measure.h"

#include <math.h>
#include <stdio.h>

enum { SLOWEST_RIGHT_CANDIDATE = 100 }; /* times as slow as the default, before it counts as hung */

const struct timing_plan measure_plans[STAGES] = {
    {1e-3, 3, TIMING_MOST_CALLS / 4}, {3e-3, 7, TIMING_MOST_CALLS}, {3e-3, 11, TIMING_MOST_CALLS}};

/* Gives the worker the shape first, if it is new. */
static enum ending send_task(struct search *search, const struct task *task, double patience,
                             struct answer *answer)
{
    struct worker *worker = &search->tuner->worker;
    if (!search->loaded) {
        struct task load = {.kind = TASK_LOAD, .shape = search->shape->shape};
        enum ending ending = worker_run(worker, &load, INFINITY, answer);
        if (ending != TASK_DONE && ending != TASK_ABANDONED)
            search_call_off(search, ending == TASK_NO_ROOM ? SHAPE_SKIPPED : SHAPE_FAILED);
        if (ending != TASK_DONE)
            return TASK_ABANDONED;
    }
    enum ending ending = worker_run(worker, task, patience, answer);
    search->loaded = ending == TASK_DONE;
    return ending;
}

bool measure_check(struct search *search, struct candidate *candidate, bool in_full)
{
    struct task task = {
        .kind = TASK_CHECK, .count = 1, .full_check = in_full || search->tuner->info.emulated};
    struct answer answer;
    config_format(&candidate->config, task.configs[0]);
    /* The default's check also computes the reference, and nothing says yet how long that should take. */
    double patience = candidate == search->baseline ? INFINITY
                                                    : search->tuner->request.patience * (in_full ? 4 : 1) +
                                                          SLOWEST_RIGHT_CANDIDATE * search->check_seconds;
    enum ending ending = send_task(search, &task, patience, &answer);
    if (ending == TASK_DONE && answer.results->outcome == OUTCOME_TIMED) {
        if (candidate->standing == CANDIDATE_UNTRIED)
            candidate->standing = CANDIDATE_CHECKED;
        return true;
    }
    if (ending == TASK_DONE) {
        status_set_message("%s", answer.results->note);
        search_disqualify(search, candidate,
                          answer.results->outcome == OUTCOME_WRONG ? CANDIDATE_WRONG : CANDIDATE_REFUSED);
    } else if (ending != TASK_ABANDONED) {
        search_disqualify(search, candidate, ending == TASK_HUNG ? CANDIDATE_HUNG : CANDIDATE_FAULTED);
    }
    return false;
}

static enum ending time_group(struct search *search, const struct group *group, struct timing_plan plan,
                              bool with_peer, struct answer *answer)
{
    struct task task = {.kind = TASK_TIME, .count = group->count, .with_peer = with_peer, .plan = plan};
    for (int i = 0; i < group->count; i++)
        config_format(&group->members[i]->config, task.configs[i]);
    double patience = search->timing_seconds > 0
                          ? search->tuner->request.patience * (with_peer ? 4 : 1) +
                                SLOWEST_RIGHT_CANDIDATE * search->timing_seconds * group->count
                          : INFINITY;
    return send_task(search, &task, patience, answer);
}

/* After a timing that went wrong: runs each member alone, and drops those that fail. Whether any did. */
static bool drop_culprits(struct search *search, struct group *group)
{
    int kept = 0, count = group->count;
    for (int i = 0; i < count && !search->stopped; i++) {
        struct answer answer;
        struct candidate *member = group->members[i];
        enum ending ending =
            time_group(search, &(struct group){{member}, 1}, measure_plans[SCREENING], false, &answer);
        if (ending == TASK_DONE || ending == TASK_ABANDONED)
            group->members[kept++] = member;
        else
            search_disqualify(search, member, ending == TASK_HUNG ? CANDIDATE_HUNG : CANDIDATE_FAULTED);
    }
    group->count = kept;
    return kept < count;
}

static void record(struct search *search, const struct group *group, enum stage stage,
                   const struct answer *answer)
{
    const struct result *results = answer->results;
    for (int i = 0; i < group->count; i++) {
        struct timing timing = results[i].timing;
        group->members[i]->standing = CANDIDATE_TIMED;
        group->members[i]->times[stage] =
            (struct stage_time){timing.seconds, timing.spread, timing.seconds / results[0].timing.seconds};
        struct tuner *tuner = search->tuner;
        tuner->progress.speed_up = fmax(tuner->progress.speed_up, results[0].timing.seconds / timing.seconds);
    }
    if (results[group->count].outcome == OUTCOME_TIMED) {
        search->shape->peer_seconds = results[group->count].timing.seconds;
        memcpy(search->tuner->peer, answer->peer, sizeof answer->peer);
    }
}

bool measure_time(struct search *search, struct group *group, enum stage stage, struct timing_plan plan)
{
    for (bool with_peer = stage == FINAL; !search->stopped;) {
        struct answer answer;
        enum ending ending = time_group(search, group, plan, with_peer, &answer);
        if (ending == TASK_DONE)
            record(search, group, stage, &answer);
        if (ending == TASK_DONE || ending == TASK_ABANDONED)
            return ending == TASK_DONE;
        char cause[STATUS_MESSAGE_SIZE];
        snprintf(cause, sizeof cause, "%s", gemmlet_last_error());
        if (drop_culprits(search, group))
            continue;
        if (with_peer) {
            with_peer = false;
            continue;
        }
        /* The fault does not come back on demand, so none of them can be trusted. */
        status_set_message("in a group of %d: %s", group->count, cause);
        for (int i = group->count > 1; i < group->count; i++)
            search_disqualify(search, group->members[i],
                              ending == TASK_HUNG ? CANDIDATE_HUNG : CANDIDATE_FAULTED);
        group->count = 1;
    }
    return false;
}
