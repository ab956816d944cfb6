/* Checks, then times, gemmlet's configurations and the peer on one shape at a time. */
#include "tools/harness/contest.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "gemm/device.h"
#include "tools/harness/likeness.h"

enum {
    ROUNDS = 11,
    CACHE_MULTIPLE = 3,
    HEAT_ROUNDS = 4,
    FINALISTS = 2 /* of the peer's candidates, besides its first */
};

#define REPLAY_SECONDS 3e-3

static gemmlet_status equip(struct contest *contest)
{
    struct arch_device *arch = contest->device->arch;
    TRY(gemmlet_describe(contest->device, &contest->info));
    /* The emulator has no cache to defeat and no clock to settle. */
    contest->plan =
        contest->info.emulated ? (struct timing_plan){0, 1} : (struct timing_plan){REPLAY_SECONDS, ROUNDS};
    contest->rotation_bytes = contest->info.emulated ? 0 : CACHE_MULTIPLE * arch->info.cache_bytes;
    TRY(arch->driver->stream_create(arch, &contest->stream));
    return gemmlet_alloc(contest->device, CONTEST_WORKSPACE_BYTES, &contest->workspace);
}

gemmlet_status contest_open(const char *device, struct contest *contest)
{
    *contest = (struct contest){.alpha = 1, .beta = NAN, .seed = 1};
    TRY(gemmlet_open(device, &contest->device));
    gemmlet_status status = equip(contest);
    if (status != GEMMLET_OK)
        contest_close(contest);
    return status;
}

void contest_close(struct contest *contest)
{
    if (contest->peer)
        contest->peer->close(contest->peer);
    if (contest->workspace)
        gemmlet_free(contest->device, contest->workspace);
    if (contest->stream)
        contest->device->arch->driver->stream_destroy(contest->device->arch, contest->stream);
    gemmlet_close(contest->device);
    *contest = (struct contest){0};
}

double contest_beta(const struct contest *contest, const struct shape *shape)
{
    return isnan(contest->beta) ? (shape->epilogue.terms & TERM_ADDEND) != 0 : contest->beta;
}

/* A type of 0 leaves it out. */
static struct trial_matrix matrix_like(struct trial_matrix matrix, gemmlet_type type)
{
    matrix.type = type;
    return matrix;
}

static struct trial_vector vector_spec(gemmlet_vector vector)
{
    return (struct trial_vector){.type = vector.type, .shared = true};
}

struct trial_spec contest_trial_spec(const struct shape *shape)
{
    static const enum trial_batch batches[] = {[SHAPE_STRIDED] = TRIAL_STRIDED,
                                               [SHAPE_ANY_POINTERS] = TRIAL_POINTERS,
                                               [SHAPE_ALIGNED_POINTERS] = TRIAL_ALIGNED_POINTERS};
    gemmlet_args x = shape_args(shape);
    struct trial_matrix a = {.type = x.a.type,
                             .layout = x.a.layout,
                             .pad = x.a.ld - extent_of(x.a.layout, x.m, x.k).width,
                             .offset = shape->unaligned & 1,
                             .shared = shape->shared & 1};
    struct trial_matrix b = {.type = x.b.type,
                             .layout = x.b.layout,
                             .pad = x.b.ld - extent_of(x.b.layout, x.k, x.n).width,
                             .offset = shape->unaligned >> 1 & 1,
                             .shared = shape->shared & 2};
    struct trial_matrix c = {.type = x.c.type,
                             .layout = x.c.layout,
                             .pad = x.c.ld - extent_of(x.c.layout, x.m, x.n).width,
                             .offset = shape->unaligned >> 2};
    return (struct trial_spec){
        .m = x.m,
        .n = x.n,
        .k = x.k,
        .count = shape->batch,
        .alpha = 1,
        .a = a,
        .b = b,
        .c = c,
        .fill = TRIAL_RANDOM,
        .precision = x.precision,
        .batch = batches[shape->pointers],
        .scale_m = vector_spec(x.scale_m),
        .scale_n = vector_spec(x.scale_n),
        .bias_m = vector_spec(x.bias_m),
        .bias_n = vector_spec(x.bias_n),
        .scale_n2 = vector_spec(x.scale_n2),
        .bias_n2 = vector_spec(x.bias_n2),
        .addend = matrix_like(c, x.addend.type),
        .save_z = matrix_like(c, x.save_z.type),
        .derivative_at = matrix_like(c, x.derivative_at.type),
        .b2 = matrix_like(b, x.b2.type),
        .activation = x.activation,
    };
}

/* ---- One shape ---- */

/* One of gemmlet's configurations. */
struct entrant {
    gemmlet_device *device;
    const char *config;
};

struct match {
    const struct contest *contest;
    struct product product;
    struct trial *trial;
    struct rotation *rotation;
    void *weights; /* B and B2 as one matrix, or NULL */

    /* The rest last for one timing. */
    int count;
    struct entrant *entrants;
    struct result *results; /* the entrants', then the peer's */
    struct peer_candidate candidates[PEER_MAX_CANDIDATES];
    int candidate_count;

    struct contestant *field; /* those that are timed together */
    struct timing *timings;
};

static gemmlet_status enqueue_gemmlet(const void *context, const struct product *product)
{
    const struct entrant *entrant = context;
    gemmlet_args args = product->args;
    args.config = entrant->config;
    return gemmlet_gemm_batched(entrant->device, product->count, product->alpha, product->beta, &args);
}

static void skip(struct result *result)
{
    result->outcome = OUTCOME_SKIPPED;
    snprintf(result->note, sizeof result->note, "%s", gemmlet_last_error());
}

/* A refusal skips one result. Any other failure is passed on. */
static gemmlet_status skip_if_refused(gemmlet_status status, struct result *result)
{
    if (status != GEMMLET_ERROR_ARGUMENT && status != GEMMLET_ERROR_UNSUPPORTED)
        return status;
    skip(result);
    return GEMMLET_OK;
}

static struct product product_of(const struct contest *contest, const struct shape *shape, gemmlet_args args)
{
    args.stream = contest->stream;
    args.workspace = contest->workspace;
    args.workspace_size = CONTEST_WORKSPACE_BYTES;
    args.flags |= contest->flags;
    return (struct product){args, shape->batch, contest->alpha, contest_beta(contest, shape)};
}

static gemmlet_status prepare(gemmlet_device *device, const struct product *product, const char *config)
{
    gemmlet_args args = product->args;
    args.config = config;
    return gemmlet_prepare(device, product->count, &args, NULL);
}

/* Moves B2 to just after B where that makes one aligned matrix, as a program does so that the vendor's
 * library can make both products in one call. */
static gemmlet_status join_gate(struct match *match)
{
    gemmlet_args *args = &match->product.args;
    struct arch_device *arch = match->contest->device->arch;
    size_t size = gemmlet_type_size(args->b.type), apart = (size_t)(args->n * args->b.ld) * size;
    size_t bytes = apart - (size_t)(args->b.ld - args->k) * size;
    if (!args->b2.type || match->product.count > 1 || (args->flags & GEMMLET_POINTER_ARRAYS) ||
        args->b.layout != GEMMLET_COL_MAJOR || ((uintptr_t)args->b.data | apart) % 16 != 0)
        return GEMMLET_OK;
    TRY(gemmlet_alloc(match->contest->device, 2 * apart, &match->weights));
    char *second = (char *)match->weights + apart;
    TRY(arch->driver->copy(arch, args->stream, match->weights, args->b.data, bytes));
    TRY(arch->driver->copy(arch, args->stream, second, args->b2.data, bytes));
    args->b.data = match->weights;
    args->b2.data = second;
    return gemmlet_sync(match->contest->device, args->stream);
}

static gemmlet_status create_trial(struct match *match, const struct shape *shape)
{
    const struct contest *contest = match->contest;
    if (shape_bytes(shape) > (double)contest->info.memory_bytes)
        return FAIL(GEMMLET_ERROR_MEMORY, "the matrices take %.1f GB, but the device has %.1f",
                    shape_bytes(shape) * 1e-9, (double)contest->info.memory_bytes * 1e-9);
    struct trial_spec spec = contest_trial_spec(shape);
    spec.alpha = contest->alpha;
    spec.beta = contest_beta(contest, shape);
    spec.seed = contest->seed;
    TRY(trial_create(contest->device, &spec, &match->trial));
    match->product = product_of(contest, shape, trial_args(match->trial));
    TRY(join_gate(match));
    return rotation_create(contest->device, &match->product, contest->rotation_bytes, &match->rotation);
}

gemmlet_status match_open(const struct contest *contest, const struct shape *shape, struct match **match)
{
    *match = calloc(1, sizeof **match);
    if (!*match)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a match");
    (*match)->contest = contest;
    gemmlet_status status = create_trial(*match, shape);
    if (status != GEMMLET_OK) {
        match_close(*match);
        *match = NULL;
    }
    return status;
}

void match_close(struct match *match)
{
    if (!match)
        return;
    rotation_destroy(match->rotation);
    if (match->weights)
        gemmlet_free(match->contest->device, match->weights);
    trial_destroy(match->trial);
    free(match);
}

/* Holds the result to gemmlet's bounds, or if there is a `likeness` only to that. */
static gemmlet_status check(const struct match *match, struct contestant contestant,
                            const struct likeness *likeness, struct trial_verdict *verdict)
{
    const struct contest *contest = match->contest;
    TRY(trial_reset(match->trial));
    TRY(contestant.enqueue(contestant.context, &match->product));
    TRY(gemmlet_sync(contest->device, contest->stream));
    if (likeness)
        return likeness_check(likeness, verdict);
    return contest->full_check ? trial_check(match->trial, verdict)
                               : trial_check_sample(match->trial, verdict);
}

static gemmlet_status check_entrant(const struct match *match, const struct entrant *entrant,
                                    struct result *result)
{
    gemmlet_args args = match->product.args;
    args.config = entrant->config;
    TRY(prepare(entrant->device, &match->product, entrant->config));
    TRY(gemmlet_chosen_config(entrant->device, match->product.count, &args, result->label));
    TRY(check(match, (struct contestant){enqueue_gemmlet, entrant}, NULL, &result->verdict));
    result->outcome = result->verdict.right ? OUTCOME_TIMED : OUTCOME_WRONG;
    if (!result->verdict.right)
        snprintf(result->note, sizeof result->note, "%s", result->verdict.fault);
    return GEMMLET_OK;
}

gemmlet_status match_check(const struct match *match, const char *config, struct result *result)
{
    *result = (struct result){.outcome = OUTCOME_SKIPPED};
    return skip_if_refused(check_entrant(match, &(struct entrant){match->contest->device, config}, result),
                           result);
}

/* Keeps the candidates that take the product and get it right. */
static gemmlet_status sift_candidates(struct match *match, int listed, const struct likeness *likeness,
                                      struct result *result)
{
    for (int i = 0; i < listed; i++) {
        struct peer_candidate candidate = match->candidates[i];
        struct trial_verdict verdict;
        if (check(match, candidate.contestant, likeness, &verdict) != GEMMLET_OK) {
            if (result->outcome == OUTCOME_SKIPPED)
                skip(result);
            TRY(gemmlet_sync(match->contest->device, match->contest->stream)); /* a fault is no refusal */
        } else if (verdict.right) {
            match->candidates[match->candidate_count++] = candidate;
            result->verdict = verdict;
        } else {
            result->outcome = OUTCOME_WRONG;
            snprintf(result->note, sizeof result->note, "%s: %s", candidate.name, verdict.fault);
        }
    }
    if (match->candidate_count)
        result->outcome = OUTCOME_TIMED;
    return GEMMLET_OK;
}

/* The vendors bound neither their TF32 and FP8 products nor their GELU, and the gated form rounds its halves.
 * Such results are compared with a right one of gemmlet's. */
static bool peer_approximates(const gemmlet_args *args)
{
    return args->precision == GEMMLET_PRECISION_TF32 || arch_type_is_fp8((enum arch_type)args->a.type) ||
           args->activation > GEMMLET_ACTIVATION_RELU || args->b2.type;
}

static gemmlet_status check_candidates(struct match *match, struct result *result)
{
    struct peer *peer = match->contest->peer;
    int listed, first = 0;
    TRY(peer->list(peer, &match->product, match->candidates, &listed));
    if (!peer_approximates(&match->product.args))
        return sift_candidates(match, listed, NULL, result);

    while (first + 1 < match->count && match->results[first].outcome != OUTCOME_TIMED)
        first++;
    struct trial_verdict verdict;
    struct likeness *likeness;
    TRY(check(match, (struct contestant){enqueue_gemmlet, &match->entrants[first]}, NULL, &verdict));
    if (!verdict.right)
        return FAIL(GEMMLET_ERROR_DRIVER, "gemmlet's result was right once, but is now wrong: %s",
                    verdict.fault);
    TRY(likeness_take(match->contest->device, &match->product, &likeness));
    gemmlet_status status = sift_candidates(match, listed, likeness, result);
    likeness_free(likeness);
    return status;
}

/* A short heat among all but the first candidate. Only its fastest go on, to be timed afresh. */
static gemmlet_status narrow_candidates(struct match *match)
{
    struct peer_candidate *rivals = match->candidates + 1;
    int count = match->candidate_count - 1;
    if (count <= FINALISTS)
        return GEMMLET_OK;
    for (int i = 0; i < count; i++)
        match->field[i] = rivals[i].contestant;
    struct timing_plan heat = {match->contest->plan.replay_seconds / 3, HEAT_ROUNDS};
    TRY(timing_compare(match->rotation, heat, match->field, count, match->timings));

    struct peer_candidate finalists[FINALISTS];
    for (int place = 0; place < FINALISTS; place++) {
        int best = 0;
        for (int i = 1; i < count; i++)
            if (match->timings[i].seconds < match->timings[best].seconds)
                best = i;
        finalists[place] = rivals[best];
        match->timings[best].seconds = INFINITY;
    }
    for (int place = 0; place < FINALISTS; place++)
        rivals[place] = finalists[place];
    match->candidate_count = 1 + FINALISTS;
    return GEMMLET_OK;
}

static gemmlet_status time_field(struct match *match)
{
    int size = 0;
    for (int i = 0; i < match->candidate_count; i++)
        match->field[size++] = match->candidates[i].contestant;
    for (int i = 0; i < match->count; i++)
        if (match->results[i].outcome == OUTCOME_TIMED)
            match->field[size++] = (struct contestant){enqueue_gemmlet, &match->entrants[i]};
    TRY(timing_compare(match->rotation, match->contest->plan, match->field, size, match->timings));

    const struct timing *timing = match->timings;
    struct result *peer = &match->results[match->count];
    for (int i = 0; i < match->candidate_count; i++, timing++)
        if (i == 0 || timing->seconds < peer->timing.seconds) {
            peer->timing = *timing;
            snprintf(peer->label, sizeof peer->label, "%s", match->candidates[i].name);
        }
    for (int i = 0; i < match->count; i++)
        if (match->results[i].outcome == OUTCOME_TIMED)
            match->results[i].timing = *timing++;
    return GEMMLET_OK;
}

static gemmlet_status race(struct match *match, const char *const *configs)
{
    for (int i = 0; i < match->count; i++)
        match->entrants[i] = (struct entrant){match->contest->device, configs[i]};
    if (match->contest->peer) {
        struct result *result = &match->results[match->count];
        gemmlet_status status = check_candidates(match, result);
        /* The peer may need memory that gemmlet does not. */
        TRY(skip_if_refused(status == GEMMLET_ERROR_MEMORY ? GEMMLET_ERROR_UNSUPPORTED : status, result));
        TRY(narrow_candidates(match));
    }
    return time_field(match);
}

gemmlet_status match_time(struct match *match, const char *const *configs, int count, struct result *results)
{
    results[count] = (struct result){.outcome = OUTCOME_SKIPPED};
    match->count = count;
    match->results = results;
    match->candidate_count = 0;
    match->entrants = calloc(count, sizeof *match->entrants);
    match->field = calloc(count + PEER_MAX_CANDIDATES, sizeof *match->field);
    match->timings = calloc(count + PEER_MAX_CANDIDATES, sizeof *match->timings);
    gemmlet_status status = match->entrants && match->field && match->timings
                                ? race(match, configs)
                                : FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %d configurations", count);
    free(match->entrants);
    free(match->field);
    free(match->timings);
    return status;
}

static gemmlet_status play(const struct contest *contest, const struct shape *shape,
                           const char *const *configs, int count, struct result *results,
                           struct match **match)
{
    /* Before any matrix is filled, so that an unsupported shape costs nothing. */
    struct product product = product_of(contest, shape, shape_args(shape));
    bool any = false;
    for (int i = 0; i < count; i++) {
        gemmlet_status status = prepare(contest->device, &product, configs[i]);
        any |= status == GEMMLET_OK;
        TRY(skip_if_refused(status, &results[i]));
    }
    if (!any)
        return GEMMLET_OK;
    TRY(match_open(contest, shape, match));

    any = false;
    for (int i = 0; i < count; i++) {
        TRY(match_check(*match, configs[i], &results[i]));
        any |= results[i].outcome == OUTCOME_TIMED;
    }
    return any ? match_time(*match, configs, count, results) : GEMMLET_OK;
}

gemmlet_status contest_run(const struct contest *contest, const struct shape *shape,
                           const char *const *configs, int count, struct result *results)
{
    struct match *match = NULL;
    for (int i = 0; i <= count; i++)
        results[i] = (struct result){.outcome = OUTCOME_SKIPPED};
    gemmlet_status status = play(contest, shape, configs, count, results, &match);
    if (status == GEMMLET_ERROR_MEMORY) {
        for (int i = 0; i <= count; i++)
            if (results[i].outcome != OUTCOME_WRONG)
                skip(&results[i]);
        status = GEMMLET_OK;
    }
    match_close(match);
    return status;
}
