/* The function that a caller would have reached if this library were not in front of it.
 *
 * A process may hold several libraries of the same names, each brought by a plug-in. Answers are kept until
 * a library is loaded or unloaded, under the address of `name`, which must be a string literal. */
#ifndef GEMMLET_GEMM_COMPAT_SHIM_NEXT_H
#define GEMMLET_GEMM_COMPAT_SHIM_NEXT_H

#include <stdbool.h>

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

struct shim_next shim_next(struct shim_symbol *symbol, const void *caller);

/* The function of this name in the library that has `function`, or NULL. */
shim_function shim_beside(const char *name, shim_function function);

/* Each other library's function of this name, in the order of loading, and then NULL. */
shim_function shim_definition(const char *name, int index);

/* Whether some loaded object's file name begins so, or with `linked`, that of a library that it needs. */
bool shim_has_library(const char *prefix, bool linked);

#endif
