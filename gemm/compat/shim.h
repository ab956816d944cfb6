/* What a library needs to stand in for another: messages, settings, a device and counts.
 * Each of the two libraries has its own copy of this state. */
#ifndef GEMMLET_GEMM_COMPAT_SHIM_H
#define GEMMLET_GEMM_COMPAT_SHIM_H

#include <stdbool.h>

#include "gemm/compat/shim_next.h"
#include "gemmlet.h"

extern const char shim_name[]; /* which each library defines, such as "gemmlet_blas" */

/* Prints a line to standard error. These interfaces have no other way to report a bad setting or a lost GPU.
 * Only the first few distinct warnings are printed. A note is printed only if $GEMMLET_VERBOSE asks for it.
 */
void shim_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
void shim_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
bool shim_is_verbose(void);

/* The whole number in an environment variable. If there is none within the limits: `fallback`. */
int64_t shim_setting(const char *variable, int64_t least, int64_t most, int64_t fallback);

/* Like gemmlet_open, but says why it gives NULL. The device's `arch` may be used. */
gemmlet_device *shim_open(const char *name);

/* Whether the program has destroyed the device's context, as cudaDeviceReset does. */
bool shim_is_lost(const gemmlet_device *device);

/* `why` is a string literal or gemmlet_last_error(). The first few distinct ones are noted. */
void shim_count_served(void);
void shim_count_passed(const char *why);
void shim_counts(uint64_t *served, uint64_t *passed_on);

#endif
