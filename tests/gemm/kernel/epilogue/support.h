/* What the tests of this folder share. They run on the device that $GEMMLET_DEVICE names. */
#ifndef GEMMLET_TESTS_GEMM_KERNEL_EPILOGUE_SUPPORT_H
#define GEMMLET_TESTS_GEMM_KERNEL_EPILOGUE_SUPPORT_H

#include "gemmlet.h"
#include "tests/arch/drivers/support.h"

extern gemmlet_device *device;

/* Exits with 77 if there is no such device. An argument is a pattern for the names of the tests to run. */
void open_device(int argc, char **argv);
int close_device(void **state);

/* Device memory that holds `values` as `type`, until the end of the test. */
void *to_device(gemmlet_type type, const double *values, size_t count);
void from_device(double *values, gemmlet_type type, const void *memory, size_t count);

int free_memory(void **state);
#define TEST(name) cmocka_unit_test_teardown(name, free_memory)

#endif
