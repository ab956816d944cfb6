/* Runs and checks each configuration, then times those that are right together with the peer's finalists. */
#include "tools/timing/evaluate.h"

#include <stdio.h>
#include <stdlib.h>

#include "gemm/module/device.h"
#include "tools/timing/peer_selection.h"

/* One of gemmlet's configurations, as the context of enqueue_choice. */
struct choice {
    gemmlet_device *device;
    const char *config;
};

static gemmlet_status enqueue_choice(const void *context, const struct product *product)
{
    const struct choice *choice = context;
    gemmlet_args args = product_call(product);
    args.config = choice->config;
    return gemmlet_gemm_batched(choice->device, product->count, product->alpha, product->beta, &args);
}

/* For the calls that take no beta: naming C as the addend tells them that the product reads it. */
static gemmlet_args args_to_plan(const struct product *product, const char *config)
{
    gemmlet_args args = product_call(product);
    gemmlet_output c = args.c;
    args.config = config;
    args.addend = (gemmlet_input){0};
    if (product->beta != 0)
        args.addend = (gemmlet_input){c.data, c.type, c.layout, c.ld, c.stride};
    return args;
}

static gemmlet_status product_prepare(gemmlet_device *device, const struct product *product,
                                      const char *config)
{
    gemmlet_args args = args_to_plan(product, config);
    /* Preparing would also compile the kernel for the other kind of beta. */
    if (gemmlet_chosen_config(device, product->count, &args, (char[GEMMLET_CONFIG_SIZE]){0}) == GEMMLET_OK)
        return GEMMLET_OK;
    return gemmlet_prepare(device, product->count, &args, NULL);
}

/* ---- Checking ---- */

static gemmlet_status check_choice(const struct workload *workload, const struct choice *choice,
                                   struct result *result)
{
    gemmlet_args args = args_to_plan(&workload->product, choice->config);
    TRY(product_prepare(choice->device, &workload->product, choice->config));
    TRY(gemmlet_chosen_config(choice->device, workload->product.count, &args, result->label));
    TRY(workload_run(workload, (struct routine){enqueue_choice, choice}));
    TRY(workload->timer->full_check ? check_all(workload->check, &result->verdict)
                                    : check_sample(workload->check, &result->verdict));
    result->outcome = result->verdict.right ? OUTCOME_TIMED : OUTCOME_WRONG;
    if (!result->verdict.right)
        snprintf(result->note, sizeof result->note, "%s", result->verdict.fault);
    return GEMMLET_OK;
}

gemmlet_status evaluate_check(const struct workload *workload, const char *config, struct result *result)
{
    *result = (struct result){.outcome = OUTCOME_SKIPPED};
    return result_skip_if_refused(
        check_choice(workload, &(struct choice){workload->timer->device, config}, result), result);
}

/* ---- Timing ---- */

/* The routines that are timed together: the peer's finalists, then the right configurations. */
struct lineup {
    struct choice *configs;
    struct routine *routines;
    struct timing *timings;
};

static gemmlet_status time_lineup(const struct workload *workload, struct lineup lineup, int count,
                                  struct result *results)
{
    const struct timer *timer = workload->timer;
    struct result *peer = &results[count];
    struct peer_selection finalists = {.count = 0};
    int first_right = 0, size = 0;
    while (first_right + 1 < count && results[first_right].outcome != OUTCOME_TIMED)
        first_right++;
    if (timer->peer)
        TRY(peer_select(workload, (struct routine){enqueue_choice, &lineup.configs[first_right]}, &finalists,
                        peer));

    for (int i = 0; i < finalists.count; i++)
        lineup.routines[size++] = finalists.candidates[i].routine;
    for (int i = 0; i < count; i++)
        if (results[i].outcome == OUTCOME_TIMED)
            lineup.routines[size++] = (struct routine){enqueue_choice, &lineup.configs[i]};
    TRY(workload_compare(workload, timer->plan, lineup.routines, size, lineup.timings));

    const struct timing *timing = lineup.timings;
    for (int i = 0; i < finalists.count; i++, timing++)
        if (i == 0 || timing->seconds < peer->timing.seconds) {
            peer->timing = *timing;
            snprintf(peer->label, sizeof peer->label, "%s", finalists.candidates[i].name);
        }
    for (int i = 0; i < count; i++)
        if (results[i].outcome == OUTCOME_TIMED)
            results[i].timing = *timing++;
    return GEMMLET_OK;
}

gemmlet_status evaluate_time(const struct workload *workload, const char *const *configs, int count,
                             struct result *results)
{
    results[count] = (struct result){.outcome = OUTCOME_SKIPPED};
    struct lineup lineup = {calloc(count, sizeof *lineup.configs),
                            calloc(count + PEER_MAX_CANDIDATES, sizeof *lineup.routines),
                            calloc(count + PEER_MAX_CANDIDATES, sizeof *lineup.timings)};
    for (int i = 0; lineup.configs && i < count; i++)
        lineup.configs[i] = (struct choice){workload->timer->device, configs[i]};
    gemmlet_status status = lineup.configs && lineup.routines && lineup.timings
                                ? time_lineup(workload, lineup, count, results)
                                : FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %d configurations", count);
    free(lineup.configs);
    free(lineup.routines);
    free(lineup.timings);
    return status;
}

/* ---- Both ---- */

static gemmlet_status check_and_time(const struct timer *timer, const struct shape *shape,
                                     const char *const *configs, int count, struct result *results,
                                     struct workload **workload)
{
    /* Before any matrix is filled, so that an unsupported shape costs nothing. */
    struct product product = timer_product(timer, shape, shape_call(shape, timer->device->target));
    bool any = false;
    for (int i = 0; i < count; i++) {
        gemmlet_status status = product_prepare(timer->device, &product, configs[i]);
        any |= status == GEMMLET_OK;
        TRY(result_skip_if_refused(status, &results[i]));
    }
    if (!any)
        return GEMMLET_OK;
    TRY(workload_open(timer, shape, workload));

    any = false;
    for (int i = 0; i < count; i++) {
        TRY(evaluate_check(*workload, configs[i], &results[i]));
        any |= results[i].outcome == OUTCOME_TIMED;
    }
    return any ? evaluate_time(*workload, configs, count, results) : GEMMLET_OK;
}

gemmlet_status evaluate_shape(const struct timer *timer, const struct shape *shape,
                              const char *const *configs, int count, struct result *results)
{
    struct workload *workload = NULL;
    for (int i = 0; i <= count; i++)
        results[i] = (struct result){.outcome = OUTCOME_SKIPPED};
    gemmlet_status status = check_and_time(timer, shape, configs, count, results, &workload);
    if (status == GEMMLET_ERROR_MEMORY) {
        for (int i = 0; i <= count; i++)
            if (results[i].outcome != OUTCOME_WRONG)
                result_skip(&results[i]);
        status = GEMMLET_OK;
    }
    workload_close(workload);
    return status;
}
