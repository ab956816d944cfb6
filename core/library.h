/* Opening a shared library at run time, and filling a table of its functions. */
#ifndef GEMMLET_CORE_LIBRARY_H
#define GEMMLET_CORE_LIBRARY_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Looks for each of the `sonames`, best first: under the root that each environment variable names, then
 * where the dynamic loader does, then under the usual `root`. Lists end with NULL, and the last two may be
 * NULL. The library is never closed. On failure: NULL, and gemmlet_last_error() says why. */
void *library_open(const char *const *sonames, const char *const *variables, const char *root);

struct library_symbol {
    const char *name;
    void *slot; /* the function pointer to set */
};

/* False if a symbol is missing, and gemmlet_last_error() names it. */
bool library_bind(void *library, const struct library_symbol *symbols, size_t count);

/* Calls `start` under a lock, unless `started` says that it has succeeded. After a failure it tries again. */
bool library_start(_Atomic bool *started, bool (*start)(void));

/* The file behind an open library, with links resolved. */
bool library_path(void *library, char path[PATH_MAX]);

#endif
