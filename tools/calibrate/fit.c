/* Levenberg-Marquardt on the logarithms of the rates, which keeps them positive. Both stages' losses are sums
 * over shapes of a function of their launches' log times, so one descent serves both. */
#include "tools/calibrate/fit.h"

#include <math.h>
#include <stdlib.h>

#include "core/parallel.h"
#include "core/status.h"

/* Differences of log times, so 0.06 is about 6%. */
#define NEAR 0.06      /* a launch's weight falls off over this distance from the best */
#define OUTLIER 0.04   /* errors beyond this count by their size and not their square */
#define SOFTNESS 0.025 /* launches that are predicted this close share the chance of being chosen */
#define SCORED 0.15    /* the launches whose error is reported */

#define FAR_WEIGHT 0.03    /* that any launch keeps, against 1 for the best */
#define FORGIVEN 0.75      /* the share of a shape's mean error that is left out, as it changes no choice */
#define TIMES_WEIGHT 0.6   /* of the errors beside the regret, so that predictions still mean times */
#define TIMES_PULL 2e-3    /* towards the rates that a stage started from */
#define CHOICES_PULL 6e-4  /* the same, for each shape */
#define NUDGE 1e-3         /* of a log rate, to find derivatives */
#define LONGEST_STRIDE 0.7 /* of a log rate, in one step */

enum { MOST_TRIES = 10 }; /* of ever shorter steps */

/* A sample during a fit. */
struct term {
    double predicted;
    double weight;           /* its share of its shape; fixed during a step */
    double slope, curvature; /* of the loss, by `predicted` */
    double derivatives[RATE_COUNT];
};

/* A shape during a fit. */
struct part {
    const struct heat *heat;
    struct term *terms;
    double loss;
};

struct fit {
    enum fit_stage stage;
    struct part *parts;
    size_t count;
    union rate_list start, rates;
    double pull, damping;
    double gradient[RATE_COUNT], hessian[RATE_COUNT][RATE_COUNT]; /* its lower triangle */
};

static double predict(const union rate_list *rates, const struct sample *s)
{
    return log(draft_cost(&rates->named, &s->draft).total);
}

/* ---- One shape's loss ---- */

static double least_predicted(const struct part *part)
{
    double least = INFINITY;
    for (size_t i = 0; i < part->heat->count; i++)
        least = fmin(least, part->terms[i].predicted);
    return least;
}

/* What matters are the launches that are fast, and those that the model takes for fast. */
static void weigh(enum fit_stage stage, struct part *part)
{
    double least = least_predicted(part), sum = 0;
    for (size_t i = 0; i < part->heat->count; i++) {
        struct term *t = &part->terms[i];
        t->weight = exp(-part->heat->samples[i].regret / (2 * NEAR));
        if (stage == FIT_TIMES)
            t->weight += exp((least - t->predicted) / NEAR) + FAR_WEIGHT;
        sum += t->weight;
    }
    for (size_t i = 0; i < part->heat->count; i++)
        part->terms[i].weight /= sum;
}

static double times_loss(struct part *part)
{
    const struct sample *samples = part->heat->samples;
    size_t count = part->heat->count;
    double mean = 0, loss = 0, slopes = 0;
    for (size_t i = 0; i < count; i++)
        mean += part->terms[i].weight * (part->terms[i].predicted - samples[i].measured);
    for (size_t i = 0; i < count; i++) {
        struct term *t = &part->terms[i];
        double error = t->predicted - samples[i].measured - FORGIVEN * mean, size = hypot(error, OUTLIER);
        loss += t->weight * OUTLIER * size;
        t->curvature = t->weight * OUTLIER / size;
        t->slope = t->curvature * error;
        slopes += t->slope;
    }
    for (size_t i = 0; i < count; i++) /* each also moves the mean */
        part->terms[i].slope -= FORGIVEN * part->terms[i].weight * slopes;
    return loss;
}

/* The expected regret, if a launch's chance falls off with its predicted time. */
static double choices_loss(struct part *part)
{
    const struct sample *samples = part->heat->samples;
    double least = least_predicted(part), odds = 0, expected = 0, errors = 0;
    for (size_t i = 0; i < part->heat->count; i++) {
        double own = exp((least - part->terms[i].predicted) / SOFTNESS);
        odds += own;
        expected += own * samples[i].regret;
    }
    expected /= odds;
    for (size_t i = 0; i < part->heat->count; i++) {
        struct term *t = &part->terms[i];
        double chance = exp((least - t->predicted) / SOFTNESS) / odds;
        double gain = chance * (expected - samples[i].regret) / SOFTNESS;
        double error = t->predicted - samples[i].measured, size = hypot(error, OUTLIER);
        errors += t->weight * size;
        t->slope = gain + TIMES_WEIGHT * t->weight * error / size;
        t->curvature = fabs(gain) / SOFTNESS + TIMES_WEIGHT * t->weight / size; /* never negative */
    }
    return expected + TIMES_WEIGHT * errors;
}

static void judge(enum fit_stage stage, struct part *part)
{
    part->loss = stage == FIT_TIMES ? times_loss(part) : choices_loss(part);
}

static void evaluate_part(void *context, size_t index)
{
    const struct fit *fit = context;
    struct part *part = &fit->parts[index];
    for (size_t i = 0; i < part->heat->count; i++)
        part->terms[i].predicted = predict(&fit->rates, &part->heat->samples[i]);
    judge(fit->stage, part);
}

static void differentiate_part(void *context, size_t index)
{
    const struct fit *fit = context;
    struct part *part = &fit->parts[index];
    union rate_list nudged = fit->rates;
    for (size_t i = 0; i < part->heat->count; i++) {
        const struct sample *sample = &part->heat->samples[i];
        struct term *t = &part->terms[i];
        t->predicted = predict(&fit->rates, sample);
        for (int r = 0; r < RATE_COUNT; r++) {
            nudged.at[r] *= exp(NUDGE);
            t->derivatives[r] = (predict(&nudged, sample) - t->predicted) / NUDGE;
            nudged.at[r] = fit->rates.at[r];
        }
    }
    weigh(fit->stage, part);
    judge(fit->stage, part);
}

/* ---- The descent ---- */

static double drift(const struct fit *fit, int r)
{
    return log(fit->rates.at[r] / fit->start.at[r]);
}

static double total_loss(const struct fit *fit)
{
    double loss = 0;
    for (size_t i = 0; i < fit->count; i++)
        loss += fit->parts[i].loss;
    for (int r = 0; r < RATE_COUNT; r++)
        loss += fit->pull / 2 * drift(fit, r) * drift(fit, r);
    return loss;
}

/* Gauss and Newton's approximation. Neither loss minds much what moves all of a shape's times together. */
static void add_part(struct fit *fit, const struct part *part)
{
    const struct term *end = part->terms + part->heat->count;
    double mean[RATE_COUNT] = {0}, own[RATE_COUNT];
    for (const struct term *t = part->terms; t < end; t++)
        for (int r = 0; r < RATE_COUNT; r++)
            mean[r] += t->weight * t->derivatives[r];
    for (const struct term *t = part->terms; t < end; t++) {
        for (int r = 0; r < RATE_COUNT; r++) {
            fit->gradient[r] += t->slope * t->derivatives[r];
            own[r] = t->derivatives[r] - FORGIVEN * mean[r];
            for (int c = 0; c <= r; c++)
                fit->hessian[r][c] += t->curvature * own[r] * own[c];
        }
    }
}

/* Solves (hessian + damping) stride = -gradient, by Cholesky's factors. */
static void solve(const struct fit *fit, double stride[RATE_COUNT])
{
    double lower[RATE_COUNT][RATE_COUNT];
    for (int r = 0; r < RATE_COUNT; r++) {
        stride[r] = -fit->gradient[r];
        for (int c = 0; c <= r; c++) {
            double rest = fit->hessian[r][c] + (c == r ? fit->damping : 0);
            for (int i = 0; i < c; i++)
                rest -= lower[r][i] * lower[c][i];
            lower[r][c] = c == r ? sqrt(rest) : rest / lower[c][c];
            stride[r] = c == r ? stride[r] / lower[r][r] : stride[r] - lower[r][c] * stride[c];
        }
    }
    for (int r = RATE_COUNT - 1; r >= 0; r--) {
        for (int i = r + 1; i < RATE_COUNT; i++)
            stride[r] -= lower[i][r] * stride[i];
        stride[r] /= lower[r][r];
    }
}

/* False if no step lowers the loss. */
static bool take_step(struct fit *fit)
{
    parallel_for(fit->count, differentiate_part, fit);
    for (int r = 0; r < RATE_COUNT; r++) {
        fit->gradient[r] = fit->pull * drift(fit, r);
        for (int c = 0; c <= r; c++)
            fit->hessian[r][c] = c == r ? fit->pull : 0;
    }
    for (size_t i = 0; i < fit->count; i++)
        add_part(fit, &fit->parts[i]);

    const union rate_list before = fit->rates;
    double loss = total_loss(fit), stride[RATE_COUNT];
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        solve(fit, stride);
        for (int r = 0; r < RATE_COUNT; r++)
            fit->rates.at[r] = before.at[r] * exp(fmax(-LONGEST_STRIDE, fmin(stride[r], LONGEST_STRIDE)));
        parallel_for(fit->count, evaluate_part, fit);
        if (total_loss(fit) < loss) {
            fit->damping /= 3;
            return true;
        }
        fit->damping *= 5;
    }
    fit->rates = before;
    return false;
}

static bool is_held_out(size_t heat)
{
    return heat % HELD_OUT_EVERY == 0;
}

gemmlet_status fit_rates(const struct timings *timings, enum fit_stage stage, int64_t steps,
                         union rate_list *rates)
{
    if (timings->count < HELD_OUT_EVERY)
        return FAIL(GEMMLET_ERROR_FILE, "there are timings of %zu shapes, but a fit needs at least %d",
                    timings->count, HELD_OUT_EVERY);
    struct fit fit = {.stage = stage, .start = *rates, .rates = *rates, .damping = 1e-3};
    struct term *terms = calloc(timings->samples, sizeof *terms);
    struct part *parts = calloc(timings->count, sizeof *parts);
    bool has_memory = terms && parts;
    if (has_memory) {
        for (size_t i = 0, first = 0; i < timings->count; first += timings->heats[i++].count)
            if (!is_held_out(i))
                parts[fit.count++] = (struct part){&timings->heats[i], terms + first, 0};
        fit.parts = parts;
        fit.pull = stage == FIT_TIMES ? TIMES_PULL : CHOICES_PULL * (double)fit.count;
        while (steps > 0 && take_step(&fit))
            steps--;
        *rates = fit.rates;
    }
    free(terms);
    free(parts);
    return has_memory ? GEMMLET_OK
                      : FAIL(GEMMLET_ERROR_MEMORY, "no host memory to fit %zu timings", timings->samples);
}

struct score fit_score(const struct timings *timings, bool held_out, const union rate_list *rates)
{
    double regrets = 0, shapes = 0, squares = 0, scored = 0;
    for (size_t i = 0; i < timings->count; i++) {
        if (is_held_out(i) != held_out)
            continue;
        const struct heat *heat = &timings->heats[i];
        double least = INFINITY, regret = 0;
        for (const struct sample *s = heat->samples; s < heat->samples + heat->count; s++) {
            double predicted = predict(rates, s);
            if (predicted < least) {
                least = predicted;
                regret = s->regret;
            }
            if (s->regret < SCORED) {
                squares += (predicted - s->measured) * (predicted - s->measured);
                scored++;
            }
        }
        regrets += regret;
        shapes++;
    }
    return (struct score){exp(regrets / shapes), sqrt(squares / scored)};
}
