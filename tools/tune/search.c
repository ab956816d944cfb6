/* Screens one shape's candidates in small groups, each with the default in it so that drift cancels. The
 * fastest few are timed again, and the best of those meets the default in a final whose timings chose
 * nothing. */
#include "tools/tune/search.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/tune/measure.h"
#include "tools/tune/survey.h"

enum {
    SEMIFINALISTS = 5,
    USUAL_SURVEY = 3,           /* sizes */
    REPLAYS_BESIDES_ROUNDS = 3, /* that timing_compare makes */
    IDLE_MICROSECONDS = 20000
};

/* A kernel that draws more power looks better in short turns than it does when it runs for long. */
#define LONGEST_FINAL_REPLAY 15e-3
#define LEAST_MARGIN 0.02
#define MOST_LOSS 0.01 /* anywhere in a range; under LEAST_MARGIN, so that what is kept can be verified */
#define LONGEST_SCREENING 0.4 /* seconds for one group, so that the compilers hear of its results soon */
#define FULL_CHECK_FLOPS 2e10 /* up to these, a winner has every element checked */
#define FULL_CHECK_ELEMENTS 16e6

static void enter(struct search *search, struct candidate *candidate, enum source source)
{
    candidate->source = source;
    candidate->turn = search->turns++;
    search->tuner->progress.tried = (size_t)search->turns;
}

/* ---- Screening ---- */

struct intake {
    struct search *search;
    struct group group;
    enum source sources[MAX_GROUP];
    double seconds_left, timing_seconds;
    bool waiting; /* some candidate's kernel is yet to be compiled */
};

static bool admit_if_ready(void *context, struct candidate *candidate, enum source source)
{
    struct intake *intake = context;
    struct search *search = intake->search;
    double seconds = search->timing_seconds * fmax(1, candidate->predicted / search->baseline->predicted);
    if (intake->timing_seconds + seconds > intake->seconds_left)
        return false;
    for (int i = 0; i < intake->group.count; i++)
        if (intake->group.members[i] == candidate)
            return false;
    enum readiness readiness = compilers_readiness(search->tuner->compilers, candidate);
    if (readiness == KERNEL_FAILED) {
        enter(search, candidate, source);
        search_disqualify(search, candidate, CANDIDATE_REFUSED);
    }
    intake->waiting |= readiness == KERNEL_ABSENT || readiness == KERNEL_COMPILING;
    if (readiness != KERNEL_READY)
        return false;
    intake->sources[intake->group.count] = source;
    intake->group.members[intake->group.count++] = candidate;
    intake->timing_seconds += seconds;
    intake->seconds_left = fmin(intake->seconds_left, LONGEST_SCREENING + 2 * search->timing_seconds);
    return true;
}

static void compile_for_next(const struct search *search)
{
    const struct search *next = search->next;
    compilers_feed(search->tuner->compilers, next ? &next->shape->shape : NULL, next ? next->frontier : NULL);
}

static bool may_go_on(const struct search *search, double end)
{
    const struct worker *worker = &search->tuner->worker;
    return !search->stopped && seconds_now() < end && worker->carry_on(worker->context);
}

static void screen(struct search *search, double end)
{
    struct compilers *compilers = search->tuner->compilers;
    while (may_go_on(search, end)) {
        frontier_expand(search->frontier);
        if (seconds_now() + compilers_seconds(compilers) < end)
            compilers_feed(compilers, &search->shape->shape, search->frontier);
        else
            compile_for_next(search);

        struct intake intake = {search, {{search->baseline}, 1}, {0}, end - seconds_now(), 0, false};
        if (frontier_offer(search->frontier, MAX_GROUP - 1, 1, admit_if_ready, &intake) == 0) {
            if (!intake.waiting)
                return;
            usleep(IDLE_MICROSECONDS);
        }
        struct group right = {{search->baseline}, 1};
        for (int i = 1; i < intake.group.count && may_go_on(search, end); i++) {
            enter(search, intake.group.members[i], intake.sources[i]);
            if (measure_check(search, intake.group.members[i], false))
                right.members[right.count++] = intake.group.members[i];
        }
        if (right.count > 1 && !search->tuner->info.emulated)
            measure_time(search, &right, SCREENING, measure_plans[SCREENING]);
    }
}

/* ---- Finals ---- */

/* The fastest at that stage, leaving out the default and the group's members. NULL if there is none. */
static struct candidate *fastest(const struct search *search, enum stage stage, const struct group *group)
{
    size_t count;
    struct candidate *candidates = frontier_candidates(search->frontier, &count), *best = NULL;
    for (struct candidate *c = candidates; c < candidates + count; c++) {
        bool eligible = c->standing == CANDIDATE_TIMED && c->times[stage].seconds > 0;
        for (int i = 0; eligible && i < group->count; i++)
            eligible = group->members[i] != c;
        if (eligible && (!best || c->times[stage].relative < best->times[stage].relative))
            best = c;
    }
    return best;
}

static bool won_semifinal(const struct candidate *candidate)
{
    return candidate->times[SEMIFINAL].relative * (1 + LEAST_MARGIN) < 1;
}

/* The default, and those of the semifinal's winners that lose to it elsewhere in the shape's range. */
static struct group find_losers(struct search *search, const struct group *semifinal)
{
    struct group winners = {0}, losers = {{search->baseline}, 1};
    for (int i = 1; i < semifinal->count; i++)
        if (won_semifinal(semifinal->members[i]))
            winners.members[winners.count++] = semifinal->members[i];
    survey_range(search, &winners);
    for (int i = 0; i < winners.count; i++)
        if (winners.members[i]->worst.relative > 1 + MOST_LOSS)
            losers.members[losers.count++] = winners.members[i];
    return losers;
}

static struct candidate *find_challenger(struct search *search)
{
    const struct shape *shape = &search->shape->shape;
    bool in_full = shape_flops(shape) <= FULL_CHECK_FLOPS &&
                   (double)shape->m * (double)shape->n * (double)shape->batch <= FULL_CHECK_ELEMENTS;
    struct group group = {{search->baseline}, 1};
    for (struct candidate *c; group.count <= SEMIFINALISTS && (c = fastest(search, SCREENING, &group));)
        group.members[group.count++] = c;
    if (group.count == 1 || !measure_time(search, &group, SEMIFINAL, measure_plans[SEMIFINAL]))
        return NULL;
    const struct group losers = find_losers(search, &group);
    for (struct candidate *c; !search->stopped && (c = fastest(search, SEMIFINAL, &losers));) {
        if (c->times[SEMIFINAL].relative >= 1 || measure_check(search, c, in_full))
            return c;
        if (c->standing == CANDIDATE_TIMED)
            break; /* it was cut short */
    }
    return NULL;
}

/* Whether the challenger, which may be NULL, was timed beside the default. Sets the default's fate first. */
static bool hold_final(struct search *search, struct candidate *challenger, struct timing_plan plan)
{
    struct tuned_shape *shape = search->shape;
    struct group group = {{search->baseline, challenger}, challenger ? 2 : 1};
    if (!may_go_on(search, INFINITY) || !measure_time(search, &group, FINAL, plan))
        return false;
    const struct stage_time *baseline = &search->baseline->times[FINAL];
    shape->fate = SHAPE_DEFAULT_KEPT;
    shape->default_seconds = baseline->seconds;
    if (!challenger || group.count == 1)
        return false;
    shape->challenger_seconds = challenger->times[FINAL].seconds;
    /* About three standard errors of the ratio of two medians of this many rounds. */
    shape->margin = fmax(LEAST_MARGIN, hypot(baseline->spread, challenger->times[FINAL].spread));
    return true;
}

/* ---- A shape ---- */

/* Checks the default, and learns how long its tasks take. */
static bool begin(struct search *search)
{
    size_t count;
    search->baseline = frontier_candidates(search->frontier, &count);
    enter(search, search->baseline, FROM_DEFAULT);
    double start = 0, share = search->end - seconds_now();
    for (int i = 0; i < 2; i++) { /* the first also loads the shape and computes its reference */
        start = seconds_now();
        if (!measure_check(search, search->baseline, false))
            return false;
        search->load_seconds = fmax(search->load_seconds, seconds_now() - start);
    }
    search->check_seconds = seconds_now() - start;
    /* Starting a worker takes seconds, which the other shapes help to pay for. */
    search->end = fmin(fmax(search->end, seconds_now() + share * 2 / 3), search->tuner->deadline);
    if (search->tuner->info.emulated)
        return true;
    start = seconds_now();
    bool timed =
        measure_time(search, &(struct group){{search->baseline}, 1}, SCREENING, measure_plans[SCREENING]);
    search->timing_seconds = seconds_now() - start;
    return timed;
}

static struct timing_plan final_plan(const struct search *search)
{
    struct timing_plan plan = measure_plans[FINAL];
    plan.replay_seconds =
        fmax(plan.replay_seconds, fmin((search->end - seconds_now()) / 600, LONGEST_FINAL_REPLAY));
    return plan;
}

/* A rough count of the replays, of which the vendor's library makes three routines' worth and a screening. */
static double seconds_for_finals(const struct search *search, struct timing_plan final)
{
    double turn = search->timing_seconds / (measure_plans[SCREENING].rounds + REPLAYS_BESIDES_ROUNDS);
    double semifinal = (SEMIFINALISTS + 1) * (measure_plans[SEMIFINAL].rounds + 1) *
                       fmax(turn, measure_plans[SEMIFINAL].replay_seconds);
    return semifinal + (search->shape->key.last ? USUAL_SURVEY * (search->load_seconds + semifinal) : 0) +
           5 * (final.rounds + 1) * fmax(turn, final.replay_seconds) +
           PEER_MAX_CANDIDATES * (search->timing_seconds + search->check_seconds);
}

/* The candidate for the shape's entry in the file, once it has been found right. Else NULL. */
static struct candidate *check_entry(struct search *search, const struct tuning_entry *entry)
{
    struct candidate *candidate = frontier_add(search->frontier, &entry->config);
    if (!candidate || candidate == search->baseline)
        return candidate;
    enter(search, candidate, FROM_FILE);
    return measure_check(search, candidate, false) ? candidate : NULL;
}

static void verify(struct search *search, const struct tuning_entry *entry)
{
    struct tuned_shape *shape = search->shape;
    struct timing_plan plan = final_plan(search);
    struct candidate *candidate = entry->config.family ? check_entry(search, entry) : search->baseline;
    search->tuner->cutoff = INFINITY;
    if (candidate && entry->config.family)
        survey_range(search, &(struct group){{candidate}, 1});
    if (!may_go_on(search, INFINITY))
        return;
    if (!candidate) {
        status_set_message("the entry on line %d failed: %s", entry->line, gemmlet_last_error());
        search_call_off(search, SHAPE_FAILED);
        return;
    }
    if (!candidate->note && search->tuner->info.emulated) {
        shape->fate = SHAPE_CHECKED;
    } else if (candidate == search->baseline) {
        hold_final(search, NULL, plan);
    } else if (!candidate->note && hold_final(search, candidate, plan)) {
        shape->config = candidate->config;
        shape->fate = candidate->times[FINAL].relative > 1 + shape->margin ? SHAPE_SLOWER : SHAPE_TUNED;
    } else if (candidate->note) {
        status_set_message("the entry on line %d failed: %s", entry->line, candidate->note);
        search_call_off(search, SHAPE_FAILED);
    }
    if (shape->default_seconds > 0 && !search->stopped &&
        candidate->worst.relative > 1 + fmax(LEAST_MARGIN, shape->margin)) {
        status_set_message("at %c=%" PRId64 ", the entry on line %d takes %.2f times as long as the default",
                           "mnk"[shape->key.side], candidate->worst.size, entry->line,
                           candidate->worst.relative);
        search_call_off(search, SHAPE_SLOWER);
    }
}

static void explore(struct search *search, const struct tuning_entry *entry)
{
    struct tuner *tuner = search->tuner;
    struct tuned_shape *shape = search->shape;
    if (tuner->info.emulated) {
        screen(search, search->end);
        shape->fate = search->stopped ? shape->fate : SHAPE_CHECKED;
        return;
    }
    /* The entry that is to be replaced or overridden competes too, so that tuning again loses nothing. */
    struct candidate *holder = entry && entry->config.family ? check_entry(search, entry) : NULL;
    if (holder && holder != search->baseline)
        measure_time(search, &(struct group){{search->baseline, holder}, 2}, SCREENING,
                     measure_plans[SCREENING]);

    struct timing_plan plan = final_plan(search);
    double now = seconds_now();
    screen(search, fmax(search->end - seconds_for_finals(search, plan), now + (search->end - now) / 3));
    compile_for_next(search);
    size_t count;
    frontier_candidates(search->frontier, &count);
    if (search->turns == 1 && count > 1 && may_go_on(search, INFINITY)) {
        /* To save the default as the best would keep a rerun from searching. */
        status_set_message("its share of --time was too short for any candidate");
        search_call_off(search, SHAPE_NOT_REACHED);
    }
    if (search->turns == 1 && count > 1)
        return;

    tuner->cutoff = INFINITY; /* the finals are what the search was for */
    struct candidate *challenger = may_go_on(search, INFINITY) ? find_challenger(search) : NULL;
    if (hold_final(search, challenger, plan) && won_semifinal(challenger) &&
        challenger->times[FINAL].relative * (1 + shape->margin) < 1) {
        shape->fate = SHAPE_TUNED;
        shape->config = challenger->config;
    }
}

static int by_turn(const void *a, const void *b)
{
    return ((const struct candidate *)a)->turn - ((const struct candidate *)b)->turn;
}

/* Moves the candidates that were tried, with their notes, from the frontier to the shape. */
static void keep_tried(struct search *search)
{
    size_t count;
    struct tuned_shape *shape = search->shape;
    struct candidate *candidates = frontier_candidates(search->frontier, &count);
    shape->tried = calloc((size_t)search->turns, sizeof *shape->tried);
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

void search_run(struct search *search)
{
    struct tuner *tuner = search->tuner;
    const struct tuning_entry *entry = search->shape->entry;
    double start = seconds_now();
    tuner->cutoff = tuner->deadline;
    if (tuner->request.verify && entry) {
        if (begin(search))
            verify(search, entry);
    } else {
        compilers_feed(tuner->compilers, &search->shape->shape, search->frontier);
        if (begin(search))
            explore(search, entry);
    }
    keep_tried(search);
    search->shape->seconds_spent = seconds_now() - start;
}
