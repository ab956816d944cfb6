/* Times the launches that the cost model likes, by the benchmark's method. Each is checked first. */
#include "tools/calibrate/measure.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/number.h"
#include "gemm/plan/plan.h"
#include "gemm/tuning/entry.h"
#include "tools/calibrate/card.h"
#include "tools/calibrate/layers.h"
#include "tools/shapes/regimes.h"
#include "tools/timing/evaluate.h"
#include "tools/tune/model.h"

enum {
    MOST_LAUNCHES = 4096, /* of a shape */
    TIMED = 24,           /* of those */
    TIMED_ALIKE = 3       /* with one kernel and swap */
};

#define DOUBT 0.15   /* of a log cost, so that launches which the model underrates get their turn */
#define HOPELESS 2.5 /* times the least cost */

struct launches {
    struct random random;
    int count;
    struct candidate {
        struct config config;
        double cost;
    } list[MOST_LAUNCHES];
};

static void note_launch(void *context, const struct plan *plan, double cost)
{
    struct launches *all = context;
    if (all->count < MOST_LAUNCHES)
        all->list[all->count++] =
            (struct candidate){plan->config, cost * exp(DOUBT * random_normal(&all->random))};
}

static int by_cost(const void *left, const void *right)
{
    double a = ((const struct candidate *)left)->cost, b = ((const struct candidate *)right)->cost;
    return (a > b) - (a < b);
}

/* Moves those to be timed to the front, the planner's own first, and gives their number. */
static int pick_launches(const gemmlet_device *device, const struct plan_key *key, struct launches *all)
{
    int line_count, picked = 1;
    const struct built_in_line *lines = device->lines;
    line_count = device->line_count;
    all->count = 1;
    if (search_cheapest(device, key, &all->list[0].config) != GEMMLET_OK)
        return 0;
    for (int i = 0; i < line_count; i++)
        if (lines[i].types >> key->type & 1)
            search_launches(device, key, &lines[i].config, note_launch, all);
    qsort(all->list + 1, (size_t)all->count - 1, sizeof *all->list, by_cost);
    double limit = HOPELESS * all->list[1].cost;
    for (const struct candidate *next = all->list + 1;
         next < all->list + all->count && picked < TIMED && next->cost < limit; next++) {
        int alike = memcmp(&next->config, &all->list[0].config, sizeof next->config) == 0 ? TIMED_ALIKE : 0;
        for (int i = 0; i < picked; i++)
            alike += config_same_kernel(&all->list[i].config, &next->config) &&
                     all->list[i].config.swap == next->config.swap;
        if (alike < TIMED_ALIKE)
            all->list[picked++] = *next;
    }
    return picked;
}

static gemmlet_status measure_shape(const struct timer *timer, const struct shape *s, struct launches *all,
                                    FILE *out)
{
    static struct result results[TIMED + 1];
    char texts[TIMED][GEMMLET_CONFIG_SIZE];
    const char *configs[TIMED];
    struct plan_key key;
    TRY(model_plan_key(timer->device, s, timer->method.workspace_bytes, &key));
    int count = pick_launches(timer->device, &key, all);
    for (int i = 0; i < count; i++) {
        config_format(&all->list[i].config, texts[i]);
        configs[i] = texts[i];
    }
    TRY(evaluate_shape(timer, s, configs, count, results));
    gemmlet_args args = shape_args(s);
    for (int i = 0; i < count; i++) {
        char name[SHAPE_NAME_SIZE];
        shape_name(s, name);
        if (results[i].outcome == OUTCOME_WRONG)
            return FAIL(GEMMLET_ERROR_DRIVER, "%s with %s: %s", name, configs[i], results[i].note);
        if (results[i].outcome == OUTCOME_TIMED && results[i].timing.seconds > 0)
            fprintf(out,
                    "%s,%s,%s,%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64
                    ",%" PRId64 ",%s,%s,\"%s\",timed,%.4g\n",
                    input_types_spell(s->type).text, number_type_name(args.c.type),
                    shape_layout_name(s->layout), s->m, s->n, s->k, s->batch, args.a.ld, args.b.ld, args.c.ld,
                    tuning_matrices[s->unaligned], epilogue_spell(s->epilogue).text, configs[i],
                    results[i].timing.seconds * 1e6);
    }
    return GEMMLET_OK;
}

gemmlet_status measure_launches(const char *device, int64_t count, int64_t seed, int64_t seconds, FILE *out)
{
    static struct launches all;
    struct timer timer;
    struct random random = {.seed = (uint64_t)seed};
    char card[CARD_TEXT_SIZE];
    TRY(timer_open(device, (struct method)METHOD_DEFAULT, &timer));
    timer_hurry(&timer);
    card_format(timer.device, model_hertz(timer.device), card);
    fprintf(out, "%s\ntype,out,layout,m,n,k,batch,lda,ldb,ldc,unaligned,epilogue,config,status,measured_us\n",
            card);
    gemmlet_status status = GEMMLET_OK;
    for (time_t end = time(NULL) + seconds; count > 0 && time(NULL) < end && status == GEMMLET_OK; count--) {
        struct regime_choices choices = {true, true, true, .small = timer.info.emulated};
        struct shape shape = choices.small || random_one_in(&random, 2)
                                 ? regimes_draw(&random, &(struct shape)SHAPE_DEFAULT, choices)
                                 : layers_draw(&random);
        status = measure_shape(&timer, &shape, &all, out);
    }
    timer_close(&timer);
    return status;
}
