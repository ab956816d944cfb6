/* A benchmark for each shape and configuration. products.c runs them, and summary.c sums them up. */
#ifndef GEMMLET_BENCH_PRODUCTS_H
#define GEMMLET_BENCH_PRODUCTS_H

#include <stdio.h>

#include "tools/shapes/list.h"
#include "tools/timing/evaluate.h"

struct products {
    const struct timer *timer;
    struct shape_list list;
    const char **configs; /* the first is NULL, for the planner's choice */
    int config_count;
    bool failed; /* a result was wrong, or the device failed */

    /* Set by products.c. */
    struct line *lines;      /* [shape][configuration] */
    struct result *results;  /* of the latest evaluation */
    const struct shape *met; /* in that evaluation */
    size_t timers;
    double spent_seconds;   /* on them all, by the host's clock */
    struct member *members; /* [shape]: room for the summary to sort them in */
};

struct member {
    const struct shape *shape, *first; /* of its group */
};

/* One shape with one configuration. */
struct line {
    struct products *products;
    const struct shape *shape;
    int config;
    bool waiting; /* for its turn to report the latest evaluation */

    /* What it reported. */
    const char *trouble; /* NULL if it was timed or has not run */
    double seconds;      /* 0 if it was not timed */
    double peer_seconds; /* likewise */
};

static inline struct line *line_at(const struct products *products, size_t shape, int config)
{
    return &products->lines[shape * products->config_count + config];
}

gemmlet_status products_register(struct products *products);

/* Covers the benchmarks that ran, each by its last repetition. */
void products_summarise(const struct products *products, FILE *file);

void products_free(struct products *products);

#endif
