/* What a library needs to stand in for another. Each of the two has its own copy of this state. */
#ifndef GEMMLET_GEMM_COMPAT_SHIM_H
#define GEMMLET_GEMM_COMPAT_SHIM_H

#include "gemm/compat/gemmlet_compat.h"
#include "gemm/module/device.h"

/* Callers have the exported functions from their own library's headers. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* ---- shim.c ---- */

extern const char shim_name[]; /* which each library defines, such as "gemmlet_blas" */

/* Prints a line to standard error. These interfaces have no other way to report a bad setting or a lost GPU.
 * Notes and reasons need $GEMMLET_VERBOSE. Only the first few distinct warnings and reasons are printed. */
enum shim_message { SHIM_WARNING, SHIM_REASON, SHIM_NOTE };
void shim_say(enum shim_message kind, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Whether an environment variable is set, and not to 0. */
bool shim_is_on(const char *variable);

/* The whole number in an environment variable. If there is none within the limits: `fallback`. */
int64_t shim_setting(const char *variable, int64_t least, int64_t most, int64_t fallback);

/* Like gemmlet_open, but says why it gives NULL. The device's `arch` may be used. */
gemmlet_device *shim_open(const char *name);

/* Whether the program has destroyed the device's context, as cudaDeviceReset does. */
bool shim_is_lost(const gemmlet_device *device);

/* Counts a call as passed on for this reason, or for NULL as served. */
void shim_count(const char *reason);
void shim_counts(uint64_t *served, uint64_t *passed_on);

/* ---- symbols.c ----
 *
 * A process may hold several libraries of the same names, each brought by a plug-in. Answers are kept until
 * a library is loaded or unloaded, under the address of `name`, which must be a string literal. */

typedef void (*shim_function)(void);

/* For use in an exported function. */
#define SHIM_CALLER __builtin_return_address(0)

/* One static variable for each name. */
struct shim_symbol {
    const char *name;
    _Atomic shim_function everyones; /* once it is known that all callers get the same for good */
};

struct shim_next {
    shim_function function; /* NULL if the caller has none */
    bool guessed; /* the caller does not import the name: it came by a pointer, or through a tail call */
    bool rivals;  /* other libraries define the name too */
};

/* The function that a caller would have reached if this library were not in front of it. */
struct shim_next shim_next(struct shim_symbol *symbol, const void *caller);

/* The function of this name in the library that has `function`, or NULL. */
shim_function shim_beside(const char *name, shim_function function);

/* Each other library's function of this name, in the order of loading, and then NULL. */
shim_function shim_definition(const char *name, int index);

#endif
