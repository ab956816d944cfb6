/* Benchmarks of the host's time: the first product of a process, and each call after it. */
#ifndef GEMMLET_BENCH_LATENCY_H
#define GEMMLET_BENCH_LATENCY_H

#include "tools/timing/timer.h"

/* The program runs itself with this word and a device. It is no option for users. */
#define LATENCY_CHILD_WORD "--first-product"

struct latency {
    const struct timer *timer;
    bool failed; /* a result was wrong, or the device failed */
};

void latency_register(struct latency *latency);

/* What the program does with that word, before anything else has touched the device, whose full `name` is
 * like "cuda:0": prints the seconds that opening it and the first product take. */
gemmlet_status latency_print_first_product(const char *name);

#endif
