/* Sends candidates to the worker, records their times, and finds which of them is to blame for a fault. */
#include "tools/tune/measure.h"

#include <math.h>
#include <stdlib.h>

#include "tools/tune/text.h"

enum { SLOWEST_RIGHT_CANDIDATE = 100 }; /* times as slow as the default, before it counts as hung */

const struct timing_plan measure_plans[HEATS] = {
    {1e-3, 3, TIMING_MOST_CALLS / 4}, {3e-3, 7, TIMING_MOST_CALLS}, {3e-3, 11, TIMING_MOST_CALLS}};

void search_call_off(struct search *search, enum fate fate)
{
    search->stopped = true;
    search->shape->fate = fate;
    free(search->shape->note);
    search->shape->note = text_of_error();
}

void search_disqualify(struct search *search, struct candidate *candidate, enum standing standing)
{
    candidate->standing = standing;
    free(candidate->note);
    candidate->note = text_of_error();
    if (candidate != search->standard)
        return;
    status_set_message("the default configuration failed: %s", gemmlet_last_error());
    search_call_off(search, standing == CANDIDATE_REFUSED ? SHAPE_SKIPPED : SHAPE_FAILED);
}

/* Gives the worker the shape first, if it is new. */
static enum ending send_errand(struct search *search, const struct errand *errand, double patience,
                               struct answer *answer)
{
    struct worker *worker = &search->tuner->worker;
    if (!search->loaded) {
        struct errand load = {.kind = ERRAND_LOAD, .shape = search->shape->shape};
        enum ending ending = worker_run(worker, &load, INFINITY, answer);
        if (ending != ERRAND_DONE && ending != ERRAND_ABANDONED)
            search_call_off(search, ending == ERRAND_NO_ROOM ? SHAPE_SKIPPED : SHAPE_FAILED);
        if (ending != ERRAND_DONE)
            return ERRAND_ABANDONED;
    }
    enum ending ending = worker_run(worker, errand, patience, answer);
    search->loaded = ending == ERRAND_DONE;
    return ending;
}

bool measure_check(struct search *search, struct candidate *candidate, bool in_full)
{
    struct errand errand = {
        .kind = ERRAND_CHECK, .count = 1, .full_check = in_full || search->tuner->info.emulated};
    struct answer answer;
    config_format(&candidate->config, errand.configs[0]);
    /* The default's check also computes the reference, and nothing says yet how long that should take. */
    double patience = candidate == search->standard ? INFINITY
                                                    : search->tuner->request.patience * (in_full ? 4 : 1) +
                                                          SLOWEST_RIGHT_CANDIDATE * search->check_seconds;
    enum ending ending = send_errand(search, &errand, patience, &answer);
    if (ending == ERRAND_DONE && answer.results->outcome == OUTCOME_TIMED) {
        if (candidate->standing == CANDIDATE_UNTRIED)
            candidate->standing = CANDIDATE_CHECKED;
        return true;
    }
    if (ending == ERRAND_DONE) {
        status_set_message("%s", answer.results->note);
        search_disqualify(search, candidate,
                          answer.results->outcome == OUTCOME_WRONG ? CANDIDATE_WRONG : CANDIDATE_REFUSED);
    } else if (ending != ERRAND_ABANDONED) {
        search_disqualify(search, candidate, ending == ERRAND_HUNG ? CANDIDATE_HUNG : CANDIDATE_FAULTED);
    }
    return false;
}

static enum ending time_field(struct search *search, const struct field *field, struct timing_plan plan,
                              bool with_peer, struct answer *answer)
{
    struct errand errand = {.kind = ERRAND_TIME, .count = field->count, .with_peer = with_peer, .plan = plan};
    for (int i = 0; i < field->count; i++)
        config_format(&field->members[i]->config, errand.configs[i]);
    double patience = search->race_seconds > 0
                          ? search->tuner->request.patience * (with_peer ? 4 : 1) +
                                SLOWEST_RIGHT_CANDIDATE * search->race_seconds * field->count
                          : INFINITY;
    return send_errand(search, &errand, patience, answer);
}

/* After a race that went wrong: runs each member alone, and drops those that fail. Whether any did. */
static bool drop_culprits(struct search *search, struct field *field)
{
    int kept = 0, count = field->count;
    for (int i = 0; i < count && !search->stopped; i++) {
        struct answer answer;
        struct candidate *member = field->members[i];
        enum ending ending =
            time_field(search, &(struct field){{member}, 1}, measure_plans[SCREENING], false, &answer);
        if (ending == ERRAND_DONE || ending == ERRAND_ABANDONED)
            field->members[kept++] = member;
        else
            search_disqualify(search, member, ending == ERRAND_HUNG ? CANDIDATE_HUNG : CANDIDATE_FAULTED);
    }
    field->count = kept;
    return kept < count;
}

static void record(struct search *search, const struct field *field, enum heat heat,
                   const struct answer *answer)
{
    const struct result *results = answer->results;
    for (int i = 0; i < field->count; i++) {
        struct timing timing = results[i].timing;
        field->members[i]->standing = CANDIDATE_TIMED;
        field->members[i]->laps[heat] =
            (struct lap){timing.seconds, timing.spread, timing.seconds / results[0].timing.seconds};
        struct tuner *tuner = search->tuner;
        tuner->progress.speed_up = fmax(tuner->progress.speed_up, results[0].timing.seconds / timing.seconds);
    }
    if (results[field->count].outcome == OUTCOME_TIMED) {
        search->shape->peer_seconds = results[field->count].timing.seconds;
        memcpy(search->tuner->peer, answer->peer, sizeof answer->peer);
    }
}

bool measure_time(struct search *search, struct field *field, enum heat heat, struct timing_plan plan)
{
    for (bool with_peer = heat == FINAL; !search->stopped;) {
        struct answer answer;
        enum ending ending = time_field(search, field, plan, with_peer, &answer);
        if (ending == ERRAND_DONE)
            record(search, field, heat, &answer);
        if (ending == ERRAND_DONE || ending == ERRAND_ABANDONED)
            return ending == ERRAND_DONE;
        char cause[STATUS_MESSAGE_SIZE];
        snprintf(cause, sizeof cause, "%s", gemmlet_last_error());
        if (drop_culprits(search, field))
            continue;
        if (with_peer) {
            with_peer = false;
            continue;
        }
        /* The fault does not come back on demand, so none of them can be trusted. */
        status_set_message("in a race of %d: %s", field->count, cause);
        for (int i = field->count > 1; i < field->count; i++)
            search_disqualify(search, field->members[i],
                              ending == ERRAND_HUNG ? CANDIDATE_HUNG : CANDIDATE_FAULTED);
        field->count = 1;
    }
    return false;
}
