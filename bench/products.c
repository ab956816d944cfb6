/* A benchmark for each shape and configuration. */
#include "bench/products.h"

#include <stdlib.h>
#include <string.h>

#include "bench/wrapper.h"
#include "core/status.h"
#include "tools/tune/clock.h"

/* A shape's configurations are timed together, for the first of their lines to run. */
static gemmlet_status hold_timer(struct line *line)
{
    struct products *products = line->products;
    if (products->met == line->shape && line->waiting)
        return GEMMLET_OK;
    products->met = NULL;
    double start = seconds_now();
    TRY(evaluate_shape(products->timer, line->shape, products->configs, products->config_count,
                       products->results));
    products->met = line->shape;
    products->timers++;
    products->spent_seconds += seconds_now() - start;
    for (int i = 0; i < products->config_count; i++)
        (line - line->config)[i].waiting = true;

    char name[SHAPE_NAME_SIZE];
    const struct result *peer = &products->results[products->config_count];
    shape_name(line->shape, name);
    if (*peer->note)
        fprintf(stderr, "gemmlet-bench: %s: left out %s: %s\n", name,
                peer->outcome == OUTCOME_TIMED ? "one of the peer's candidates" : "the peer", peer->note);
    for (int i = 0; i <= products->config_count; i++)
        products->failed |= products->results[i].outcome == OUTCOME_WRONG;
    return GEMMLET_OK;
}

static void report(struct bench_state *state, struct line *line, const struct result *ours,
                   const struct result *peer)
{
    bool has_spread = line->products->timer->plan.rounds > 1;
    line->seconds = ours->timing.seconds;
    bench_counter(state, "gemmlet_us", line->seconds * 1e6);
    if (has_spread)
        bench_counter(state, "spread_pct", ours->timing.spread * 100);
    bench_counter(state, "TFLOP/s", shape_flops(line->shape) / line->seconds * 1e-12);
    bench_counter(state, "GB/s",
                  shape_traffic(line->shape, line->products->timer->seed) / line->seconds * 1e-9);
    double least = timer_floor(line->products->timer, line->shape);
    if (least > 0)
        bench_counter(state, "over_floor", line->seconds / least);
    if (line->shape->calls != 1)
        bench_counter(state, "calls", (double)line->shape->calls);
    if (peer->outcome == OUTCOME_TIMED) {
        line->peer_seconds = peer->timing.seconds;
        bench_counter(state, "peer_us", line->peer_seconds * 1e6);
        if (has_spread)
            bench_counter(state, "peer_spread_pct", peer->timing.spread * 100);
        bench_counter(state, "ratio", line->peer_seconds / line->seconds);
    }
    bench_report(state, line->seconds, ours->label);
}

static void run_line(struct bench_state *state, void *context)
{
    struct line *line = context;
    struct products *products = line->products;
    const struct result *ours = &products->results[line->config];
    gemmlet_status status = hold_timer(line);
    *line = (struct line){.products = products, .shape = line->shape, .config = line->config};
    if (status != GEMMLET_OK) {
        line->trouble = "FAILED";
        products->failed = true;
        bench_fail(state, gemmlet_last_error());
    } else if (ours->outcome == OUTCOME_WRONG) {
        char reason[sizeof ours->label + sizeof ours->note + 32];
        snprintf(reason, sizeof reason, "wrong result from %s: %s", ours->label, ours->note);
        line->trouble = "WRONG";
        bench_fail(state, reason);
    } else if (ours->outcome == OUTCOME_SKIPPED) {
        line->trouble = "skipped";
        bench_skip(state, ours->note);
    } else {
        report(state, line, ours, &products->results[products->config_count]);
    }
}

gemmlet_status products_register(struct products *products)
{
    products->lines = calloc(products->list.count * products->config_count, sizeof *products->lines);
    products->results = calloc(products->config_count + 1, sizeof *products->results);
    products->members = calloc(products->list.count, sizeof *products->members);
    if (!products->lines || !products->results || !products->members)
        return FAIL(GEMMLET_ERROR_MEMORY, "no memory for %zu shapes", products->list.count);
    for (size_t i = 0; i < products->list.count; i++)
        for (int config = 0; config < products->config_count; config++) {
            struct line *line = line_at(products, i, config);
            *line = (struct line){.products = products, .shape = &products->list.shapes[i], .config = config};
            char name[SHAPE_NAME_SIZE + GEMMLET_CONFIG_SIZE];
            shape_name(line->shape, name);
            if (config)
                snprintf(name + strlen(name), sizeof name - strlen(name), "/%s", products->configs[config]);
            text_clean_line(name); /* Google Benchmark's JSON passes most bytes through */
            bench_register(name, run_line, line);
        }
    return GEMMLET_OK;
}

void products_free(struct products *products)
{
    shape_list_free(&products->list);
    free((void *)products->configs);
    free(products->lines);
    free(products->results);
    free(products->members);
}
