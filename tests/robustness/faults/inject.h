/* Runs a scenario again and again, each time in a new process, and fails another of its calls each time. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_FAULTS_INJECT_H
#define GEMMLET_TESTS_ROBUSTNESS_FAULTS_INJECT_H

#include <stdbool.h>
#include <stddef.h>

#include "tests/robustness/faults/check.h"

enum fault {
    FAULT_NONE,
    FAULT_MEMORY, /* of the host or of the device */
    FAULT_OTHER
};

/* The scenario runs first with no failure. Then its nth call between `arm` and `disarm` fails, for every n:
 * once alone, and once with all the calls that follow. It must leave behind as much memory, and as many
 * mappings and descriptors, as it does with no failure. Its current folder starts empty. False if a run
 * fails. */
bool fail_each_call(const char *name, void (*scenario)(const void *context), const void *context);

/* Scenarios whose names lack this text are left out. */
extern const char *wanted_scenarios;
extern int scenarios_run;

void arm(void);

/* Gives the kind of the first call that failed. */
enum fault disarm(void);

/* For whatever stands in for a call: whether this one is to fail. */
bool strikes(enum fault kind);

/* The same for a driver's call, as its result. A lone failure is for want of memory. */
unsigned driver_strikes(void);

/* While paused, nothing fails and no memory is counted. Pauses nest. */
void pause_faults(bool paused);
bool faults_paused(void);

/* Fails unless the run with no failure gave these bytes too, at any time, under this name. */
void expect_usual(const char *what, const void *data, size_t bytes);

/* ---- system.c: the C library's calls that can fail ---- */

/* What has been taken since the last call, and not yet returned. */
struct holdings {
    size_t blocks, bytes, mapped_bytes;
};
struct holdings take_holdings(void);

#endif
