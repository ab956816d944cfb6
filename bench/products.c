/* A benchmark for each shape and configuration, and the summary of them all. */
#include "bench/products.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/wrapper.h"

/* One shape with one configuration. */
struct line {
    struct products *products;
    const struct shape *shape;
    int config;
    bool waiting; /* for its turn to report the latest contest */

    /* What it reported. */
    const char *trouble; /* NULL if it was timed or has not run */
    double seconds;      /* 0 if it was not timed */
    double peer_seconds; /* likewise */
};

static struct line *line_at(const struct products *products, size_t shape, int config)
{
    return &products->lines[shape * products->config_count + config];
}

/* A shape's configurations are timed together, for the first of their lines to run. */
static gemmlet_status hold_contest(struct line *line)
{
    struct products *products = line->products;
    if (products->met == line->shape && line->waiting)
        return GEMMLET_OK;
    products->met = NULL;
    TRY(contest_run(products->contest, line->shape, products->configs, products->config_count,
                    products->results));
    products->met = line->shape;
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
    bool has_spread = line->products->contest->plan.rounds > 1;
    line->seconds = ours->timing.seconds;
    bench_counter(state, "gemmlet_us", line->seconds * 1e6);
    if (has_spread)
        bench_counter(state, "spread_pct", ours->timing.spread * 100);
    bench_counter(state, "TFLOP/s", shape_flops(line->shape) / line->seconds * 1e-12);
    bench_counter(state, "GB/s", shape_bytes(line->shape) / line->seconds * 1e-9);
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
    gemmlet_status status = hold_contest(line);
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
    if (!products->lines || !products->results)
        return FAIL(GEMMLET_ERROR_MEMORY, "no memory for %zu shapes", products->list.count);
    for (size_t i = 0; i < products->list.count; i++)
        for (int config = 0; config < products->config_count; config++) {
            struct line *line = line_at(products, i, config);
            *line = (struct line){.products = products, .shape = &products->list.shapes[i], .config = config};
            char name[SHAPE_NAME_SIZE + GEMMLET_CONFIG_SIZE];
            shape_name(line->shape, name);
            if (config)
                snprintf(name + strlen(name), sizeof name - strlen(name), "/%s", products->configs[config]);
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
}

/* ---- The summary ---- */

static bool has_run(const struct line *line)
{
    return line->trouble || line->seconds > 0;
}

static double teraflops(const struct line *line)
{
    return shape_flops(line->shape) / line->seconds * 1e-12;
}

static void end_row(const struct products *products, int config, FILE *file)
{
    fprintf(file, "%s%s\n", config ? "  " : "", config ? products->configs[config] : "");
}

static void print_line(const struct line *line, int width, FILE *file)
{
    char name[SHAPE_NAME_SIZE];
    shape_name(line->shape, name);
    fprintf(file, "%-*s", width, name);
    if (line->trouble)
        fprintf(file, " %11s %9s %11s %7s", line->trouble, "-", "-", "-");
    else if (line->peer_seconds > 0)
        fprintf(file, " %11.2f %9.4g %11.2f %7.3f", line->seconds * 1e6, teraflops(line),
                line->peer_seconds * 1e6, line->peer_seconds / line->seconds);
    else
        fprintf(file, " %11.2f %9.4g %11s %7s", line->seconds * 1e6, teraflops(line), "-", "-");
    end_row(line->products, line->config, file);
}

/* The group is that of shape `first`, which is its first member. */
static void print_group(const struct products *products, size_t first, int config, int width, FILE *file)
{
    const char *group = products->list.shapes[first].group;
    int ran = 0, timed = 0, compared = 0;
    double log_speeds = 0, log_ratios = 0;
    for (size_t i = first; i < products->list.count; i++) {
        const struct line *line = line_at(products, i, config);
        if (!has_run(line) || strcmp(line->shape->group, group) != 0)
            continue;
        ran++;
        if (line->trouble)
            continue;
        timed++;
        log_speeds += log(teraflops(line));
        if (line->peer_seconds > 0) {
            compared++;
            log_ratios += log(line->peer_seconds / line->seconds);
        }
    }
    if (!timed)
        return;
    char members[32];
    snprintf(members, sizeof members, "%d of %d", timed, ran);
    fprintf(file, "%-*s %11s %9.4g %11d", width, group, members, exp(log_speeds / timed), compared);
    if (compared)
        fprintf(file, " %7.3f", exp(log_ratios / compared));
    else
        fprintf(file, " %7s", "-");
    end_row(products, config, file);
}

static bool opens_group(const struct shape_list *list, size_t index)
{
    for (size_t i = index; i-- > 0;)
        if (strcmp(list->shapes[i].group, list->shapes[index].group) == 0)
            return false;
    return true;
}

static void print_slowest(const struct products *products, int config, FILE *file)
{
    const struct shape *slowest = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < products->list.count; i++) {
        const struct line *line = line_at(products, i, config);
        if (line->peer_seconds > 0 && line->peer_seconds / line->seconds < least) {
            least = line->peer_seconds / line->seconds;
            slowest = line->shape;
        }
    }
    if (!slowest)
        return;
    char name[SHAPE_NAME_SIZE];
    shape_name(slowest, name);
    fprintf(file, "Slowest shape: %s, ratio %.3f", name, least);
    end_row(products, config, file);
}

static int name_width(const struct products *products)
{
    int width = 40;
    for (size_t i = 0; i < products->list.count * products->config_count; i++) {
        char name[SHAPE_NAME_SIZE];
        shape_name(products->lines[i].shape, name);
        if (has_run(&products->lines[i]) && (int)strlen(name) > width)
            width = (int)strlen(name);
    }
    return width;
}

void products_summarise(const struct products *products, FILE *file)
{
    const struct contest *contest = products->contest;
    size_t printed = 0;
    int width = name_width(products);
    for (size_t i = 0; i < products->list.count * products->config_count; i++) {
        if (!has_run(&products->lines[i]))
            continue;
        if (printed++ == 0)
            fprintf(file, "\n%-*s %11s %9s %11s %7s\n", width, "Shape", "gemmlet us", "TFLOP/s", "peer us",
                    "ratio");
        print_line(&products->lines[i], width, file);
    }
    if (!printed)
        return;

    fprintf(file, "\n%-*s %11s %9s %11s %7s\n", width, "Group (geometric means)", "timed", "TFLOP/s",
            "with peer", "ratio");
    for (size_t i = 0; i < products->list.count; i++)
        if (opens_group(&products->list, i))
            for (int config = 0; config < products->config_count; config++)
                print_group(products, i, config, width, file);
    fputc('\n', file);
    for (int config = 0; config < products->config_count; config++)
        print_slowest(products, config, file);
    fprintf(file, "Card: %s (%s, %s kernels)%s\n", contest->info.model, contest->info.name,
            contest->info.target, contest->info.emulated ? ", whose times say nothing about a GPU" : "");
    if (contest->peer)
        fprintf(file, "Peer: %s; a ratio is its time over gemmlet's\n", contest->peer->name);
}
