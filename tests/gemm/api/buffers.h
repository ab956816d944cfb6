/* Small arrays on the device, which last until a test releases them all. */
#ifndef GEMMLET_TESTS_GEMM_API_BUFFERS_H
#define GEMMLET_TESTS_GEMM_API_BUFFERS_H

#include "tests/support/suite/suite.h"

/* With `host` NULL, every byte is 0xff, which is NaN in each floating-point type. */
void *buffer_of(const void *host, size_t bytes);
void buffers_release(void);

/* `count` elements, which take the values in turn, `run` elements at a time. */
void *buffer_of_runs(gemmlet_type type, int64_t count, int64_t run, const double *values,
                     int64_t value_count);
#define RUNS(type, count, run, ...) \
    buffer_of_runs(type, count, run, (const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__})))

/* Reports a fault unless, once the default stream is idle, the array has these values. NaN matches NaN. */
void buffer_expect(const void *array, gemmlet_type type, int64_t count, const double *values);

#endif
