/* Watches a product from the driver's side. */
#ifndef GEMMLET_TESTS_SUPPORT_SUITE_SPY_H
#define GEMMLET_TESTS_SUPPORT_SUITE_SPY_H

#include "tests/support/suite/suite.h"

/* Counts the calls that an enqueued product must not make, or must undo. */
extern struct spy {
    struct arch_driver driver;
    const struct arch_driver *real;
    int allocations, takes, returns, loads, syncs, early_launches;
    bool exhausted; /* the pool has no scratch memory to give */
} spy;

/* Runs C = A B, and checks what holds for every call. */
gemmlet_status watch_product(const gemmlet_args *args, bool exhausted);

/* Products for which a planner wants scratch memory: to split k, and to pack unaligned inputs. */
enum { HUNGRY_SPECS = 2 };

struct check_spec hungry_spec(int which);

#endif
