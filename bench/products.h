/* A benchmark for each shape and configuration, and the summary of them all. */
#ifndef GEMMLET_BENCH_PRODUCTS_H
#define GEMMLET_BENCH_PRODUCTS_H

#include <stdio.h>

#include "tools/harness/contest.h"
#include "tools/harness/shape_list.h"

struct products {
    const struct contest *contest;
    struct shape_list list;
    const char **configs; /* the first is NULL, for the planner's choice */
    int config_count;
    bool failed; /* a result was wrong, or the device failed */

    /* products.c's own. */
    struct line *lines;      /* [shape][configuration] */
    struct result *results;  /* of the latest contest */
    const struct shape *met; /* in that contest */
};

gemmlet_status products_register(struct products *products);

/* Covers the benchmarks that ran, each by its last repetition. */
void products_summarise(const struct products *products, FILE *file);

void products_free(struct products *products);

#endif
