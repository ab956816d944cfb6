/* Runs tests in worker processes. A GPU fault poisons its process and a hang never returns, so a worker that
 * meets either is replaced, and the other tests still run. */
#ifndef GEMMLET_TESTS_SUPPORT_SUITE_WORKERS_H
#define GEMMLET_TESTS_SUPPORT_SUITE_WORKERS_H

#include <stdatomic.h>

#include "tests/support/suite/suite.h"

enum { MAX_WORKERS = 64, EXIT_SKIPPED = 77, EXIT_POISONED = 78 };

/* Memory that all the processes share. */
struct progress {
    atomic_uint next; /* test to take */
    atomic_int passed, failed, skipped, products;
    struct worker_state {
        char test[TEST_NAME_SIZE]; /* empty between tests */
        char note[NOTE_SIZE];
    } workers[MAX_WORKERS];
};

extern struct progress *progress;

/* Runs `work`, which returns an exit status, in `count` processes; with a count of 0, in this one. False if
 * they could not run. What a worker prints is held back until it calls workers_flush or dies. */
bool workers_run(int count, int (*work)(struct worker_state *state));

/* For a test that takes gigabytes: waits until no other worker has the turn. The runner ends it after the
 * test. */
void workers_take_turn(void);
void workers_end_turn(void);

/* Shows, in one piece, a headline (if not empty) and what this worker has printed (if `show`). */
void workers_flush(const char *headline, bool show);

#endif
