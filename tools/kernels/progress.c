/* Tells how far the compiling has come. */
#include "tools/kernels/progress.h"

#include <stdio.h>

enum { SECONDS_BETWEEN_LINES = 5 };

void progress_start(struct progress *progress, size_t total, size_t kept)
{
    time_t now = time(NULL);
    *progress = (struct progress){.total = total, .started = now, .printed = now};
    if (total + kept > 0)
        fprintf(stderr, "gemmlet: %zu kernels to compile, and %zu up to date\n", total, kept);
}

void progress_advance(struct progress *progress)
{
    flockfile(stderr); /* which guards the counts too */
    time_t now = time(NULL);
    if (++progress->done == progress->total || now - progress->printed >= SECONDS_BETWEEN_LINES) {
        fprintf(stderr, "gemmlet: compiled %zu of %zu kernels in %.0f s\n", progress->done, progress->total,
                difftime(now, progress->started));
        progress->printed = now;
    }
    funlockfile(stderr);
}
