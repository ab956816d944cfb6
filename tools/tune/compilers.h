/* Threads that compile candidates' kernels into the disk cache, ahead of the worker that times them. */
#ifndef GEMMLET_TOOLS_TUNE_COMPILERS_H
#define GEMMLET_TOOLS_TUNE_COMPILERS_H

#include "tools/shapes/shape.h"
#include "tools/tune/frontier.h"

enum { MAX_COMPILERS = 256 };

enum readiness { KERNEL_ABSENT, KERNEL_COMPILING, KERNEL_READY, KERNEL_FAILED };

struct compilers;

/* One thread makes all the calls below. */
gemmlet_status compilers_start(gemmlet_device *device, int threads, struct compilers **compilers);

/* Waits for the compilations that have begun. NULL is allowed. */
void compilers_stop(struct compilers *compilers);

/* Replaces the kernels that wait for a thread with the frontier's most wanted. A NULL frontier wants none. */
void compilers_feed(struct compilers *compilers, const struct shape *shape, struct frontier *frontier);

/* For KERNEL_FAILED, sets the message to the compiler's. */
enum readiness compilers_readiness(struct compilers *compilers, const struct candidate *candidate);

/* How long the latest compilations took, leaving out those that the cache answered at once. */
double compilers_seconds(struct compilers *compilers);

#endif
