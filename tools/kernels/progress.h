/* Tells how far the compiling has come, in whole lines, which suit a terminal and a log alike. */
#ifndef GEMMLET_TOOLS_KERNELS_PROGRESS_H
#define GEMMLET_TOOLS_KERNELS_PROGRESS_H

#include <stddef.h>
#include <time.h>

struct progress {
    size_t done, total;
    time_t started, printed;
};

/* `total` kernels are to be compiled, and `kept` others need not be. */
void progress_start(struct progress *progress, size_t total, size_t kept);

/* Counts one kernel. Any thread may call it. */
void progress_advance(struct progress *progress);

#endif
