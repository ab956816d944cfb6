/* Google Benchmark for C programs whose benchmarks take their own times. */
#ifndef GEMMLET_BENCH_WRAPPER_H
#define GEMMLET_BENCH_WRAPPER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct bench_state;

/* Takes Google Benchmark's flags out of the command line. On --help, calls `help` and exits. */
void bench_initialize(int *argc, char **argv, void (*help)(void));
void bench_print_flags(void);
void bench_add_context(const char *key, const char *value);

/* `function` runs once for each repetition, and ends with bench_report, bench_skip or bench_fail. */
void bench_register(const char *name, void (*function)(struct bench_state *state, void *context),
                    void *context);

/* Returns how many benchmarks the filter chose. `file_format` is that of --benchmark_out, "json" or
 * "console", or NULL if there is no such file. `error` gets the errno of the first failure to write it. */
size_t bench_run(const char *file_format, int *error);

void bench_counter(struct bench_state *state, const char *name, double value);
void bench_report(struct bench_state *state, double seconds, const char *label);
void bench_skip(struct bench_state *state, const char *reason);
void bench_fail(struct bench_state *state, const char *reason);

#ifdef __cplusplus
}
#endif

#endif
