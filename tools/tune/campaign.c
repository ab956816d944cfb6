/* Screens one shape's candidates in small races, each with the default in it so that drift cancels. The
 * fastest few race again, and the best of those meets the default in a final whose timings chose nothing. */
#include "tools/tune/campaign.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/tune/text.h"

enum {
    SEMIFINALISTS = 5,
    SLOWEST_RIGHT_CANDIDATE = 100, /* times as slow as the default, before it counts as hung */
    REPLAYS_BESIDES_ROUNDS = 3,    /* that timing_compare makes */
    IDLE_MICROSECONDS = 20000
};

static const struct timing_plan plans[HEATS] = {{1e-3, 3}, {3e-3, 7}, {3e-3, 11}};

/* A kernel that draws more power looks better in short turns than it does when it runs for long. */
#define LONGEST_FINAL_REPLAY 15e-3
#define LEAST_MARGIN 0.02
#define LONGEST_SCREENING 0.4 /* seconds for one race, so that the compilers hear of its results soon */
#define FULL_CHECK_FLOPS 2e10 /* up to these, a winner has every element checked */
#define FULL_CHECK_ELEMENTS 16e6

/* Runs the default first. */
struct field {
    struct candidate *members[MAX_FIELD];
    int count;
};

static void end_shape(struct campaign *campaign, enum fate fate)
{
    campaign->stopped = true;
    campaign->shape->fate = fate;
    free(campaign->shape->note);
    campaign->shape->note = text_of_error();
}

static void disqualify(struct campaign *campaign, struct candidate *candidate, enum standing standing)
{
    candidate->standing = standing;
    free(candidate->note);
    candidate->note = text_of_error();
    if (candidate != campaign->standard)
        return;
    status_set_message("the default configuration failed: %s", gemmlet_last_error());
    end_shape(campaign, standing == CANDIDATE_REFUSED ? SHAPE_SKIPPED : SHAPE_FAILED);
}

static void enter(struct campaign *campaign, struct candidate *candidate, enum source source)
{
    candidate->source = source;
    candidate->turn = campaign->turns++;
    campaign->tuner->progress.tried = (size_t)campaign->turns;
}

/* ---- Errands ---- */

/* Gives the worker the shape first, if it is new. */
static enum ending send_errand(struct campaign *campaign, const struct errand *errand, double patience,
                               struct answer *answer)
{
    struct worker *worker = &campaign->tuner->worker;
    if (!campaign->loaded) {
        struct errand load = {.kind = ERRAND_LOAD, .shape = campaign->shape->shape};
        enum ending ending = worker_run(worker, &load, INFINITY, answer);
        if (ending != ERRAND_DONE && ending != ERRAND_ABANDONED)
            end_shape(campaign, ending == ERRAND_NO_ROOM ? SHAPE_SKIPPED : SHAPE_FAILED);
        if (ending != ERRAND_DONE)
            return ERRAND_ABANDONED;
    }
    enum ending ending = worker_run(worker, errand, patience, answer);
    campaign->loaded = ending == ERRAND_DONE;
    return ending;
}

/* Whether it is right. One that is cut short keeps its standing. */
static bool check(struct campaign *campaign, struct candidate *candidate, bool in_full)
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
        disqualify(campaign, candidate,
                   answer.results->outcome == OUTCOME_WRONG ? CANDIDATE_WRONG : CANDIDATE_REFUSED);
    } else if (ending != ERRAND_ABANDONED) {
        disqualify(campaign, candidate, ending == ERRAND_HUNG ? CANDIDATE_HUNG : CANDIDATE_FAULTED);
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
            time_field(campaign, &(struct field){{member}, 1}, plans[SCREENING], false, &answer);
        if (ending == ERRAND_DONE || ending == ERRAND_ABANDONED)
            field->members[kept++] = member;
        else
            disqualify(campaign, member, ending == ERRAND_HUNG ? CANDIDATE_HUNG : CANDIDATE_FAULTED);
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

/* Whether what is left of the field has been timed. The final has the vendor's library in it too. */
static bool race(struct campaign *campaign, struct field *field, enum heat heat, struct timing_plan plan)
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
            disqualify(campaign, field->members[i],
                       ending == ERRAND_HUNG ? CANDIDATE_HUNG : CANDIDATE_FAULTED);
        field->count = 1;
    }
    return false;
}

/* ---- Screening ---- */

struct draft {
    struct campaign *campaign;
    struct field field;
    enum source sources[MAX_FIELD];
    double seconds_left, race_seconds;
    bool waiting; /* some candidate's kernel is yet to be compiled */
};

static bool draft_if_ready(void *context, struct candidate *candidate, enum source source)
{
    struct draft *draft = context;
    struct campaign *campaign = draft->campaign;
    double seconds = campaign->race_seconds * fmax(1, candidate->predicted / campaign->standard->predicted);
    if (draft->race_seconds + seconds > draft->seconds_left)
        return false;
    for (int i = 0; i < draft->field.count; i++)
        if (draft->field.members[i] == candidate)
            return false;
    enum readiness readiness = compilers_readiness(campaign->tuner->compilers, candidate);
    if (readiness == KERNEL_FAILED) {
        enter(campaign, candidate, source);
        disqualify(campaign, candidate, CANDIDATE_REFUSED);
    }
    draft->waiting |= readiness == KERNEL_ABSENT || readiness == KERNEL_COMPILING;
    if (readiness != KERNEL_READY)
        return false;
    draft->sources[draft->field.count] = source;
    draft->field.members[draft->field.count++] = candidate;
    draft->race_seconds += seconds;
    draft->seconds_left = fmin(draft->seconds_left, LONGEST_SCREENING + 2 * campaign->race_seconds);
    return true;
}

static void compile_for_next(const struct campaign *campaign)
{
    const struct campaign *next = campaign->next;
    compilers_feed(campaign->tuner->compilers, next ? &next->shape->shape : NULL,
                   next ? next->frontier : NULL);
}

static bool may_go_on(const struct campaign *campaign, double end)
{
    const struct worker *worker = &campaign->tuner->worker;
    return !campaign->stopped && seconds_now() < end && worker->carry_on(worker->context);
}

static void screen(struct campaign *campaign, double end)
{
    struct compilers *compilers = campaign->tuner->compilers;
    while (may_go_on(campaign, end)) {
        frontier_expand(campaign->frontier);
        if (seconds_now() + compilers_seconds(compilers) < end)
            compilers_feed(compilers, &campaign->shape->shape, campaign->frontier);
        else
            compile_for_next(campaign);

        struct draft draft = {campaign, {{campaign->standard}, 1}, {0}, end - seconds_now(), 0, false};
        if (frontier_offer(campaign->frontier, MAX_FIELD - 1, 1, draft_if_ready, &draft) == 0) {
            if (!draft.waiting)
                return;
            usleep(IDLE_MICROSECONDS);
        }
        struct field right = {{campaign->standard}, 1};
        for (int i = 1; i < draft.field.count && may_go_on(campaign, end); i++) {
            enter(campaign, draft.field.members[i], draft.sources[i]);
            if (check(campaign, draft.field.members[i], false))
                right.members[right.count++] = draft.field.members[i];
        }
        if (right.count > 1 && !campaign->tuner->info.emulated)
            race(campaign, &right, SCREENING, plans[SCREENING]);
    }
}

/* ---- Finals ---- */

/* The fastest in that heat, leaving out the default and the field's members. NULL if there is none. */
static struct candidate *fastest(const struct campaign *campaign, enum heat heat, const struct field *field)
{
    size_t count;
    struct candidate *candidates = frontier_candidates(campaign->frontier, &count), *best = NULL;
    for (struct candidate *c = candidates; c < candidates + count; c++) {
        bool eligible = c->standing == CANDIDATE_TIMED && c->laps[heat].seconds > 0;
        for (int i = 0; eligible && i < field->count; i++)
            eligible = field->members[i] != c;
        if (eligible && (!best || c->laps[heat].relative < best->laps[heat].relative))
            best = c;
    }
    return best;
}

static struct candidate *find_challenger(struct campaign *campaign)
{
    const struct shape *shape = &campaign->shape->shape;
    bool in_full = shape_flops(shape) <= FULL_CHECK_FLOPS &&
                   (double)shape->m * (double)shape->n * (double)shape->batch <= FULL_CHECK_ELEMENTS;
    const struct field alone = {{campaign->standard}, 1};
    struct field field = alone;
    for (struct candidate *c; field.count <= SEMIFINALISTS && (c = fastest(campaign, SCREENING, &field));)
        field.members[field.count++] = c;
    if (field.count == 1 || !race(campaign, &field, SEMIFINAL, plans[SEMIFINAL]))
        return NULL;
    for (struct candidate *c; !campaign->stopped && (c = fastest(campaign, SEMIFINAL, &alone));) {
        if (c->laps[SEMIFINAL].relative >= 1 || check(campaign, c, in_full))
            return c;
        if (c->standing == CANDIDATE_TIMED)
            break; /* it was cut short */
    }
    return NULL;
}

/* Whether the challenger, which may be NULL, was timed beside the default. Sets the default's fate first. */
static bool hold_final(struct campaign *campaign, struct candidate *challenger, struct timing_plan plan)
{
    struct tuned_shape *shape = campaign->shape;
    struct field field = {{campaign->standard, challenger}, challenger ? 2 : 1};
    if (!may_go_on(campaign, INFINITY) || !race(campaign, &field, FINAL, plan))
        return false;
    const struct lap *standard = &campaign->standard->laps[FINAL];
    shape->fate = SHAPE_DEFAULT_KEPT;
    shape->default_seconds = standard->seconds;
    if (!challenger || field.count == 1)
        return false;
    shape->challenger_seconds = challenger->laps[FINAL].seconds;
    /* About three standard errors of the ratio of two medians of this many rounds. */
    shape->margin = fmax(LEAST_MARGIN, hypot(standard->spread, challenger->laps[FINAL].spread));
    return true;
}

/* ---- A shape ---- */

/* Checks the default, and learns how long its errands take. */
static bool begin(struct campaign *campaign)
{
    size_t count;
    campaign->standard = frontier_candidates(campaign->frontier, &count);
    enter(campaign, campaign->standard, FROM_DEFAULT);
    double start = 0, share = campaign->end - seconds_now();
    for (int i = 0; i < 2; i++) { /* the first also loads the shape and computes its reference */
        start = seconds_now();
        if (!check(campaign, campaign->standard, false))
            return false;
    }
    campaign->check_seconds = seconds_now() - start;
    /* Starting a worker takes seconds, which the other shapes help to pay for. */
    campaign->end = fmin(fmax(campaign->end, seconds_now() + share * 2 / 3), campaign->tuner->deadline);
    if (campaign->tuner->info.emulated)
        return true;
    start = seconds_now();
    bool timed = race(campaign, &(struct field){{campaign->standard}, 1}, SCREENING, plans[SCREENING]);
    campaign->race_seconds = seconds_now() - start;
    return timed;
}

static struct timing_plan final_plan(const struct campaign *campaign)
{
    struct timing_plan plan = plans[FINAL];
    plan.replay_seconds =
        fmax(plan.replay_seconds, fmin((campaign->end - seconds_now()) / 600, LONGEST_FINAL_REPLAY));
    return plan;
}

/* A rough count of the replays, of which the vendor's library makes three contestants' worth and a heat. */
static double seconds_for_finals(const struct campaign *campaign, struct timing_plan final)
{
    double turn = campaign->race_seconds / (plans[SCREENING].rounds + REPLAYS_BESIDES_ROUNDS);
    return (SEMIFINALISTS + 1) * (plans[SEMIFINAL].rounds + 1) * fmax(turn, plans[SEMIFINAL].replay_seconds) +
           5 * (final.rounds + 1) * fmax(turn, final.replay_seconds) +
           PEER_MAX_CANDIDATES * (campaign->race_seconds + campaign->check_seconds);
}

/* The candidate for the shape's entry in the file, once it has been found right. Else NULL. */
static struct candidate *check_entry(struct campaign *campaign, const struct tuning_entry *entry)
{
    struct candidate *candidate = frontier_add(campaign->frontier, &entry->config);
    if (!candidate || candidate == campaign->standard)
        return candidate;
    enter(campaign, candidate, FROM_FILE);
    return check(campaign, candidate, false) ? candidate : NULL;
}

static void verify(struct campaign *campaign, const struct tuning_entry *entry)
{
    struct tuned_shape *shape = campaign->shape;
    struct timing_plan plan = final_plan(campaign);
    struct candidate *candidate = entry->config.family ? check_entry(campaign, entry) : campaign->standard;
    campaign->tuner->cutoff = INFINITY;
    if (!candidate && may_go_on(campaign, INFINITY)) {
        status_set_message("the entry on line %d failed: %s", entry->line, gemmlet_last_error());
        end_shape(campaign, SHAPE_FAILED);
    } else if (candidate && campaign->tuner->info.emulated) {
        shape->fate = SHAPE_CHECKED;
    } else if (candidate == campaign->standard) {
        hold_final(campaign, NULL, plan);
    } else if (candidate && hold_final(campaign, candidate, plan)) {
        shape->config = candidate->config;
        shape->fate = candidate->laps[FINAL].relative > 1 + shape->margin ? SHAPE_SLOWER : SHAPE_TUNED;
    } else if (candidate && candidate->note) {
        status_set_message("the entry on line %d failed: %s", entry->line, candidate->note);
        end_shape(campaign, SHAPE_FAILED);
    }
}

static void search(struct campaign *campaign, const struct tuning_entry *entry)
{
    struct tuner *tuner = campaign->tuner;
    struct tuned_shape *shape = campaign->shape;
    if (tuner->info.emulated) {
        screen(campaign, campaign->end);
        shape->fate = campaign->stopped ? shape->fate : SHAPE_CHECKED;
        return;
    }
    /* The entry that is to be replaced competes too, so that tuning again loses nothing. */
    struct candidate *holder = entry && entry->config.family ? check_entry(campaign, entry) : NULL;
    if (holder && holder != campaign->standard)
        race(campaign, &(struct field){{campaign->standard, holder}, 2}, SCREENING, plans[SCREENING]);

    struct timing_plan plan = final_plan(campaign);
    double now = seconds_now();
    screen(campaign,
           fmax(campaign->end - seconds_for_finals(campaign, plan), now + (campaign->end - now) / 3));
    compile_for_next(campaign);
    size_t count;
    frontier_candidates(campaign->frontier, &count);
    if (campaign->turns == 1 && count > 1 && may_go_on(campaign, INFINITY)) {
        /* To save the default as the best would keep a rerun from searching. */
        status_set_message("its share of --time was too short for any candidate");
        end_shape(campaign, SHAPE_NOT_REACHED);
    }
    if (campaign->turns == 1 && count > 1)
        return;

    tuner->cutoff = INFINITY; /* the finals are what the search was for */
    struct candidate *challenger = may_go_on(campaign, INFINITY) ? find_challenger(campaign) : NULL;
    if (hold_final(campaign, challenger, plan) &&
        challenger->laps[SEMIFINAL].relative * (1 + LEAST_MARGIN) < 1 &&
        challenger->laps[FINAL].relative * (1 + shape->margin) < 1) {
        shape->fate = SHAPE_TUNED;
        shape->config = challenger->config;
    }
}

static int by_turn(const void *a, const void *b)
{
    return ((const struct candidate *)a)->turn - ((const struct candidate *)b)->turn;
}

/* Moves the candidates that were tried, with their notes, from the frontier to the shape. */
static void keep_tried(struct campaign *campaign)
{
    size_t count;
    struct tuned_shape *shape = campaign->shape;
    struct candidate *candidates = frontier_candidates(campaign->frontier, &count);
    shape->tried = calloc((size_t)campaign->turns, sizeof *shape->tried);
    if (!shape->tried)
        return;
    for (struct candidate *c = candidates; c < candidates + count; c++) {
        if (c->standing == CANDIDATE_UNTRIED)
            continue;
        shape->tried[shape->tried_count++] = *c;
        c->note = NULL;
    }
    shape->untried_count = count - shape->tried_count;
    qsort(shape->tried, shape->tried_count, sizeof *shape->tried, by_turn);
}

void campaign_run(struct campaign *campaign)
{
    struct tuner *tuner = campaign->tuner;
    const struct tuning_entry *entry =
        tuner->file.count ? tuning_find(&tuner->file, &campaign->shape->key) : NULL;
    double start = seconds_now();
    tuner->cutoff = tuner->deadline;
    if (tuner->request.verify && entry) {
        if (begin(campaign))
            verify(campaign, entry);
    } else {
        compilers_feed(tuner->compilers, &campaign->shape->shape, campaign->frontier);
        if (begin(campaign))
            search(campaign, entry);
    }
    keep_tried(campaign);
    campaign->shape->seconds_spent = seconds_now() - start;
}
