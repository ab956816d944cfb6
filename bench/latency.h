/* Benchmarks of the host's time: the first product of a process, and each call after it. */
#ifndef GEMMLET_BENCH_LATENCY_H
#define GEMMLET_BENCH_LATENCY_H

#include "tools/harness/contest.h"

#define LATENCY_FIRST_PRODUCT_OPTION "--first-product"

struct latency {
    const struct contest *contest;
    bool failed; /* a result was wrong, or the device failed */
};

void latency_register(struct latency *latency);

/* What the program does under that option, before anything else has touched the device, whose full `name` is
 * like "cuda:0": prints the seconds that opening it and the first product take. */
gemmlet_status latency_print_first_product(const char *name);

#endif
