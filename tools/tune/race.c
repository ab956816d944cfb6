/* Sends candidates to the worker, records their times, and finds which of them is to blame for a fault. */
#include "tools/tune/race.h"

#include <math.h>
#include <stdlib.h>

#include "tools/tune/text.h"

enum { SLOWEST_RIGHT_CANDIDATE = 100 }; /* times as slow as the default, before it counts as hung */

const struct timing_plan race_plans[HEATS] = {
    {1e-3, 3, TIMING_MOST_CALLS / 4}, {3e-3, 7, TIMING_MOST_CALLS}, {3e-3, 11, TIMING_MOST_CALLS}};

void race_call_off(struct campaign *campaign, enum fate fate)
{
    campaign->stopped = true;
    campaign->shape->fate = fate;
    free(campaign->shape->note);
    campaign->shape->note = text_of_error();
}

void race_disqualify(struct campaign *campaign, struct candidate *candidate, enum standing standing)
{
    candidate->standing = standing;
    free(candidate->note);
    candidate->note = text_of_error();
    if (candidate != campaign->standard)
        return;
    status_set_message("the default configuration failed: %s", gemmlet_last_error());
    race_call_off(campaign, standing == CANDIDATE_REFUSED ? SHAPE_SKIPPED : SHAPE_FAILED);
}

/* Gives the worker the shape first, if it is new. */
static enum ending send_errand(struct campaign *campaign, const struct errand *errand, double patience,
                               struct answer *answer)
{
    struct worker *worker = &campaign->tuner->worker;
    if (!campaign->loaded) {
        struct errand load = {.kind = ERRAND_LOAD, .shape = campaign->shape->shape};
        enum ending ending = worker_run(worker, &load, INFINITY, answer);
        if (ending != ERRAND_DONE && ending != ERRAND_ABANDONED)
            race_call_off(campaign, ending == ERRAND_NO_ROOM ? SHAPE_SKIPPED : SHAPE_FAILED);
        if (ending != ERRAND_DONE)
            return ERRAND_ABANDONED;
    }
    enum ending ending = worker_run(worker, errand, patience, answer);
    campaign->loaded = ending == ERRAND_DONE;
    return ending;
}

bool race_check(struct campaign *campaign, struct candidate *candidate, bool in_full)
{
    struct errand errand = {
        .kind = ERRAND_CHECK, .count = 1, .full_check = in_full || campaign->tuner->info.emulated};
    struct answer answer;
    config_format(&candidate->config, errand.configs[0]);
    /* The default's check also computes the reference, and nothing says yet how long that should take. */
    double patience = candidate == campaign->standard
                          ? INFINITY
                          : campaign->tuner->request.patience * (in_full ? 4 : 1) +
                                SLOWEST_RIGHT_CANDIDATE * campaign->check_seconds;
    enum ending ending = send_errand(campaign, &errand, patience, &answer);
    if (ending == ERRAND_DONE && answer.results->outcome == OUTCOME_TIMED) {
        if (candidate->standing == CANDIDATE_UNTRIED)
            candidate->standing = CANDIDATE_CHECKED;
        return true;
    }
    if (ending == ERRAND_DONE) {
        status_set_message("%s", answer.results->note);
        race_disqualify(campaign, candidate,
                        answer.results->outcome == OUTCOME_WRONG ? CANDIDATE_WRONG : CANDIDATE_REFUSED);
    } else if (ending != ERRAND_ABANDONED) {
        race_disqualify(campaign, candidate, ending == ERRAND_HUNG ? CANDIDATE_HUNG : CANDIDATE_FAULTED);
    }
    return false;
}

static enum ending time_field(struct campaign *campaign, const struct field *field, struct timing_plan plan,
                              bool with_peer, struct answer *answer)
{
    struct errand errand = {.kind = ERRAND_TIME, .count = field->count, .with_peer = with_peer, .plan = plan};
    for (int i = 0; i < field->count; i++)
        config_format(&field->members[i]->config, errand.configs[i]);
    double patience = campaign->race_seconds > 0
                          ? campaign->tuner->request.patience * (with_peer ? 4 : 1) +
                                SLOWEST_RIGHT_CANDIDATE * campaign->race_seconds * field->count
                          : INFINITY;
    return send_errand(campaign, &errand, patience, answer);
}

/* After a race that went wrong: runs each member alone, and drops those that fail. Whether any did. */
static bool drop_culprits(struct campaign *campaign, struct field *field)
{
    int kept = 0, count = field->count;
    for (int i = 0; i < count && !campaign->stopped; i++) {
        struct answer answer;
        struct candidate *member = field->members[i];
        enum ending ending =
            time_field(campaign, &(struct field){{member}, 1}, race_plans[SCREENING], false, &answer);
        if (ending == ERRAND_DONE || ending == ERRAND_ABANDONED)
            field->members[kept++] = member;
        else
            race_disqualify(campaign, member, ending == ERRAND_HUNG ? CANDIDATE_HUNG : CANDIDATE_FAULTED);
    }
    field->count = kept;
    return kept < count;
}

static void record(struct campaign *campaign, const struct field *field, enum heat heat,
                   const struct answer *answer)
{
    const struct result *results = answer->results;
    for (int i = 0; i < field->count; i++) {
        struct timing timing = results[i].timing;
        field->members[i]->standing = CANDIDATE_TIMED;
        field->members[i]->laps[heat] =
            (struct lap){timing.seconds, timing.spread, timing.seconds / results[0].timing.seconds};
        struct tuner *tuner = campaign->tuner;
        tuner->progress.speed_up = fmax(tuner->progress.speed_up, results[0].timing.seconds / timing.seconds);
    }
    if (results[field->count].outcome == OUTCOME_TIMED) {
        campaign->shape->peer_seconds = results[field->count].timing.seconds;
        memcpy(campaign->tuner->peer, answer->peer, sizeof answer->peer);
    }
}

bool race_run(struct campaign *campaign, struct field *field, enum heat heat, struct timing_plan plan)
{
    for (bool with_peer = heat == FINAL; !campaign->stopped;) {
        struct answer answer;
        enum ending ending = time_field(campaign, field, plan, with_peer, &answer);
        if (ending == ERRAND_DONE)
            record(campaign, field, heat, &answer);
        if (ending == ERRAND_DONE || ending == ERRAND_ABANDONED)
            return ending == ERRAND_DONE;
        char cause[STATUS_MESSAGE_SIZE];
        snprintf(cause, sizeof cause, "%s", gemmlet_last_error());
        if (drop_culprits(campaign, field))
            continue;
        if (with_peer) {
            with_peer = false;
            continue;
        }
        /* The fault does not come back on demand, so none of them can be trusted. */
        status_set_message("in a race of %d: %s", field->count, cause);
        for (int i = field->count > 1; i < field->count; i++)
            race_disqualify(campaign, field->members[i],
                            ending == ERRAND_HUNG ? CANDIDATE_HUNG : CANDIDATE_FAULTED);
        field->count = 1;
    }
    return false;
}
