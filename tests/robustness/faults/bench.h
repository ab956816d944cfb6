/* What the scenarios share: their device, and a watch on its driver. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_FAULTS_BENCH_H
#define GEMMLET_TESTS_ROBUSTNESS_FAULTS_BENCH_H

#include "tests/arch/drivers/model.h"
#include "tests/robustness/faults/inject.h"
#include "tests/robustness/faults/product.h"

extern const char *device_name;
extern struct model *gpu_double; /* NULL on the emulator */

/* Each gives how many of its scenarios failed. */
int fail_api_calls(void);
int fail_input_calls(void);
int fail_compat_calls(void);

/* Fails unless the driver was used rightly, and the thread's context and capture mode are as they were. */
void check_driver(void);

/* The same, and that the driver holds as much as it does with no failure. */
void check_driver_at_end(void);

/* From now on, counts the launches that write C. */
void watch(gemmlet_device *device);
extern int writes;

#endif
