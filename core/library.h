/* Opening a shared library at run time, and filling a table of its functions. */
#ifndef GEMMLET_CORE_LIBRARY_H
#define GEMMLET_CORE_LIBRARY_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* Lists end with NULL. */
struct library_search {
    const char *const *sonames;   /* best first */
    const char *const *variables; /* environment variables that may name an installation's root */
    const char *root;             /* where it is usually installed, or NULL */
};

/* Looks under each variable's root, then where the dynamic loader does, then under the usual root. The
 * library stays open for the life of the process. On failure: NULL, and gemmlet_last_error() says why. */
void *library_open(const struct library_search *search);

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
