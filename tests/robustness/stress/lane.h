/* A stream with a view of the device in which a check's allocations and copies use that stream alone. The
 * device's own calls would wait for every other thread's work. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_STRESS_LANE_H
#define GEMMLET_TESTS_ROBUSTNESS_STRESS_LANE_H

#include "tests/robustness/stress/stress.h"

struct lane {
    struct arch_device arch; /* comes first, so that the view's functions find the lane */
    gemmlet_device view;     /* for checks and memory, not for products */
    void *stream;
};

/* The lane must stay where it is. */
void lane_open(struct lane *lane);
void lane_close(struct lane *lane);

#endif
