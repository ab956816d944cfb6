/* What the modes of test_stress share. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_STRESS_STRESS_H
#define GEMMLET_TESTS_ROBUSTNESS_STRESS_STRESS_H

#include "tests/support/specs.h"

enum { MOST_THREADS = 64 };

extern struct options {
    const char *mode;
    int64_t seed, first, count, threads;
    int64_t seconds; /* 0 for no limit */
    int family;      /* if not 0, the only one that is forced */
    bool tiny;       /* the mode is `kernels` */
} options;

/* Each reports what goes wrong with fault(). */
void stress_randomly(void);
void stress_kernels(void);
void stress_endurance(void);
void stress_full_device(void);
void stress_graphs(void);

int64_t device_bytes_in_use(void);
double seconds_so_far(void);

/* Says that the problems from `first` on are starting, for the report of a hang. */
void expect_progress(int64_t first);

#endif
