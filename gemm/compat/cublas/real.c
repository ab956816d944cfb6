/* The real cuBLAS, of which a process may have none, or several versions. */
#include <stdlib.h>
#include <string.h>

#include "gemm/compat/cublas/cublas.h"

const char shim_name[] = "gemmlet_cublas";

static const char create[] = "cublasCreate_v2";

bool cublas_is_loaded(void)
{
    return shim_definition(create, 0);
}

/* A handle belongs to the version that made it, whoever seems to be calling. A library that does not make
 * handles, such as a tracer, keeps its place. */
shim_function cublas_next(struct shim_symbol *symbol, shim_function library, const void *caller)
{
    shim_function next = shim_next(symbol, caller).function;
    shim_function its_library = library ? shim_beside(create, next) : NULL;
    bool is_anothers = its_library && its_library != library;
    shim_function own = !next || is_anothers ? shim_beside(symbol->name, library) : NULL;
    return own ? own : next || library ? next : shim_definition(symbol->name, 0);
}

/* A preloaded library is also in every shell and launcher on the way to the program. Those stay quiet. */
__attribute__((destructor)) static void note_silence(void)
{
    uint64_t served, passed_on;
    shim_counts(&served, &passed_on);
    const char *preloads = getenv("LD_PRELOAD");
    bool preloaded = preloads && strstr(preloads, shim_name);
    if (!served && !passed_on && shim_is_on("GEMMLET_VERBOSE") &&
        (!preloaded || cublas_is_loaded() || shim_definition("cublasLtCreate", 0)))
        shim_say(SHIM_NOTE,
                 "no GEMM call arrived: calls to cuBLASLt, through dlsym, or to a static cuBLAS never do");
}
