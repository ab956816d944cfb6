/* The clock by which the tuner keeps its budget. */
#ifndef GEMMLET_TOOLS_TUNE_CLOCK_H
#define GEMMLET_TOOLS_TUNE_CLOCK_H

#include <time.h>

/* It never goes back. */
static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
