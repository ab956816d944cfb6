/* The log of a program's products, which $GEMMLET_LOG names. One log serves all of a process's devices. */
#ifndef GEMMLET_GEMM_TUNING_LOG_H
#define GEMMLET_GEMM_TUNING_LOG_H

#include "gemm/problem/problem.h"

enum { LOG_MAX_ROWS = 32768 }; /* from one process */

/* Sets `on` to whether a log is wanted, and if so opens it. */
gemmlet_status log_open(bool *on);

/* Counts one call of a problem that has something to multiply. It cannot fail, and leaves errno alone. */
void log_call(const struct problem *problem);

/* Makes the counts in the file exact. */
void log_flush(void);

#endif
