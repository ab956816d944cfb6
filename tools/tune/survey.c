/* A candidate's time rises in steps, each where it needs another row of tiles, while the default can change
 * its tile. So a candidate does worst just past a step, and most of all where that starts another wave. */
#include "tools/tune/survey.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "tools/tune/model.h"
#include "tools/tune/tuned_shape.h"

enum { LEAST_STEP = 8, MOST_PREDICTIONS = 512 };

/* False if there is no such product, or if the entry that is being verified does not serve it. */
static bool shape_at(const struct search *search, int64_t size, struct tuned_shape *spot)
{
    const struct tuner *tuner = search->tuner;
    const struct tuned_shape *shape = search->shape;
    return tuned_shape_resize(tuner, shape, shape->key.side, size, spot) &&
           (!tuner->request.verify || tuning_serving(&tuner->file, &spot->key) == shape->entry);
}

/* Its time over the default's, by the model. 0 where the default would run: as itself, or in its place. */
static double predicted_ratio(const struct search *search, const struct tuned_shape *spot,
                              const struct config *config)
{
    struct draft draft;
    bool runs = memcmp(config, &spot->default_config, sizeof *config) != 0 &&
                draft_plan(search->tuner->device, &spot->plan_key, config, &draft) == GEMMLET_OK;
    return runs ? draft.cost.total / spot->cost : 0;
}

/* Sets each member's size between the ends, or leaves it if there is none. */
static void find_worst_sizes(const struct search *search, const struct group *group, int64_t first,
                             int64_t last, int64_t *sizes)
{
    double worst[MAX_GROUP] = {0};
    int64_t step = LEAST_STEP;
    while ((last - first) / step > MOST_PREDICTIONS)
        step *= 2;
    for (int64_t size = round_up(first, step) + 1; size < last; size += step) {
        struct tuned_shape spot;
        if (!shape_at(search, size, &spot))
            continue;
        for (int i = 0; i < group->count; i++) {
            double ratio = predicted_ratio(search, &spot, &group->members[i]->config);
            if (ratio > worst[i]) {
                worst[i] = ratio;
                sizes[i] = size;
            }
        }
    }
}

/* Passes on to a candidate what its stand-in met with at that size. */
static void take_result(struct search *search, struct candidate *candidate, const struct candidate *stand_in,
                        int64_t size)
{
    if (stand_in->standing >= CANDIDATE_REFUSED) {
        status_set_message("at %c=%" PRId64 ": %s", "mnk"[search->shape->key.side], size,
                           stand_in->note ? stand_in->note : "");
        search_disqualify(search, candidate, stand_in->standing);
    } else if (stand_in->times[SEMIFINAL].relative > candidate->worst.relative) {
        candidate->worst.relative = stand_in->times[SEMIFINAL].relative;
        candidate->worst.size = size;
    }
}

static void survey_size(struct search *search, const struct group *group, int64_t size)
{
    struct tuned_shape spot;
    if (!shape_at(search, size, &spot))
        return;
    struct candidate baseline = {.config = spot.default_config}, stand_ins[MAX_GROUP] = {0};
    struct search visit = {.tuner = search->tuner,
                           .shape = &spot,
                           .baseline = &baseline,
                           .check_seconds = search->check_seconds,
                           .timing_seconds = search->timing_seconds};
    struct group right = {{&baseline}, 1};
    for (int i = 0; i < group->count && !visit.stopped; i++) {
        stand_ins[i].config = group->members[i]->config;
        if (group->members[i]->standing >= CANDIDATE_REFUSED ||
            predicted_ratio(search, &spot, &stand_ins[i].config) == 0)
            continue;
        search->loaded = false;
        if ((baseline.standing != CANDIDATE_UNTRIED || measure_check(&visit, &baseline, false)) &&
            measure_check(&visit, &stand_ins[i], false))
            right.members[right.count++] = &stand_ins[i];
    }
    if (right.count > 1 && !search->tuner->info.emulated)
        measure_time(&visit, &right, SEMIFINAL, measure_plans[SEMIFINAL]);
    for (int i = 0; i < group->count; i++) {
        take_result(search, group->members[i], &stand_ins[i], size);
        free(stand_ins[i].note);
    }
    if (spot.fate == SHAPE_FAILED) {
        status_set_message("at %c=%" PRId64 ": %s", "mnk"[search->shape->key.side], size,
                           spot.note ? spot.note : "");
        search_call_off(search, SHAPE_FAILED);
    }
    free(baseline.note);
    free(spot.note);
}

void survey_range(struct search *search, const struct group *group)
{
    const struct tuning_key *key = &search->shape->key;
    const struct worker *worker = &search->tuner->worker;
    if (!key->last || group->count == 0)
        return;
    struct tuning_key searched = tuning_key_of(&search->shape->plan_key);
    int64_t sizes[3 + MAX_GROUP] = {searched.sizes[key->side], key->sizes[key->side], key->last};
    find_worst_sizes(search, group, sizes[1], sizes[2], sizes + 3);
    for (int i = 1; i < 3 + group->count && !search->stopped && worker->carry_on(worker->context); i++) {
        bool is_new = sizes[i] > 0;
        for (int j = 0; j < i; j++)
            is_new &= sizes[j] != sizes[i];
        if (is_new)
            survey_size(search, group, sizes[i]);
    }
}
