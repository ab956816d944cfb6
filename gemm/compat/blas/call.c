/* What a GEMM call to BLAS means: whose it is, and how wide its integers are. */
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "gemm/compat/blas/blas.h"

/* ---- Reading a call ---- */

int64_t blas_integer_at(const void *integer, enum blas_width width)
{
    int64_t value = 0;
    memcpy(&value, integer, width == BLAS_64 ? sizeof(int64_t) : sizeof(int32_t));
    return width == BLAS_64 ? value : (int32_t)value;
}

struct host_product blas_product_of(const struct blas_call *call, enum blas_width width)
{
    int64_t values[BLAS_INTEGERS];
    for (int i = 0; i < BLAS_INTEGERS; i++)
        values[i] = blas_integer_at(call->integers[i], width);
    struct host_matrix a = {(char *)call->a, values[BLAS_LDA], call->trans_a != CBLAS_NO_TRANS};
    struct host_matrix b = {(char *)call->b, values[BLAS_LDB], call->trans_b != CBLAS_NO_TRANS};
    /* A row-major C, read by columns, is its transpose: the product of B's and A's. */
    bool swap = call->layout == CBLAS_ROW_MAJOR;
    return (struct host_product){.type = call->routine->type,
                                 .m = values[swap ? BLAS_N : BLAS_M],
                                 .n = values[swap ? BLAS_M : BLAS_N],
                                 .k = values[BLAS_K],
                                 .a = swap ? b : a,
                                 .b = swap ? a : b,
                                 .c = {(char *)call->c, values[BLAS_LDC], false}};
}

static bool is_transpose(int value)
{
    return value >= CBLAS_NO_TRANS && value <= CBLAS_CONJ_TRANS;
}

const char *blas_fault_of(const struct blas_call *call, const struct host_product *p)
{
    if ((call->layout != CBLAS_ROW_MAJOR && call->layout != CBLAS_COL_MAJOR) ||
        !is_transpose(call->trans_a) || !is_transpose(call->trans_b))
        return call->routine->is_cblas ? "the layout must be 101 or 102, and a transpose 111, 112 or 113"
                                       : "a transpose must be N, T or C";
    if (p->m < 0 || p->n < 0 || p->k < 0)
        return "m, n and k must be at least 0";
    if (p->a.ld < max64(1, p->a.transposed ? p->k : p->m) ||
        p->b.ld < max64(1, p->b.transposed ? p->n : p->k) || p->c.ld < max64(1, p->m))
        return "a leading dimension must be at least 1, and at least the length of its matrix's lines";
    return NULL;
}

/* ---- A library's width ---- */

/* The count is 1 in 32 bits and negative in 64, for which a copy does nothing and reports nothing. */
enum blas_width blas_width_of(struct host_gemm gemm)
{
    typedef void fortran_copy(const int64_t *, const float *, const int64_t *, float *, const int64_t *);
    typedef void c_copy(int64_t, const float *, int64_t, float *, int64_t);
    if (!gemm.function)
        return BLAS_32;
    shim_function copy = shim_beside(gemm.is_cblas ? "cblas_scopy" : "scopy_", gemm.function);
    if (!copy)
        return BLAS_UNKNOWN;
    const int64_t count = 1 - ((int64_t)1 << 32), step = 1;
    float from = 1, to = 0;
    if (gemm.is_cblas)
        ((c_copy *)copy)(count, &from, step, &to, step);
    else
        ((fortran_copy *)copy)(&count, &from, &step, &to, &step);
    return to == from ? BLAS_32 : BLAS_64;
}

/* ---- A call's width, where its caller is in doubt ---- */

static bool is_mapped(gemmlet_type type, struct host_matrix matrix, int64_t rows, int64_t cols)
{
    if (rows == 0 || cols == 0)
        return true;
    double lines = (double)(matrix.transposed ? rows : cols),
           length = (double)(matrix.transposed ? cols : rows);
    double bytes = ((lines - 1) * (double)matrix.ld + length) * (double)gemmlet_type_size(type);
    size_t lead = (uintptr_t)matrix.data % (size_t)getpagesize();
    return bytes < 0x1p53 && msync(matrix.data - lead, lead + (size_t)bytes, MS_ASYNC) == 0;
}

/* Unknown if it makes no difference, or if the call is invalid either way. What follows a 32-bit integer
 * would make a matrix of 16 GiB or more, which the process would have to have at that address. */
static enum blas_width width_of_arguments(const struct blas_call *call)
{
    bool aligned = true, same = true;
    for (const void *const *at = call->integers; at < call->integers + BLAS_INTEGERS; at++) {
        aligned = aligned && (uintptr_t)*at % sizeof(int64_t) == 0; /* and so within one page */
        same = same && aligned && blas_integer_at(*at, BLAS_64) == blas_integer_at(*at, BLAS_32);
    }
    if (same)
        return BLAS_UNKNOWN;
    struct host_product p = blas_product_of(call, aligned ? BLAS_64 : BLAS_32);
    if (aligned && !blas_fault_of(call, &p) && is_mapped(p.type, p.a, p.m, p.k) &&
        is_mapped(p.type, p.b, p.k, p.n) && is_mapped(p.type, p.c, p.m, p.n))
        return BLAS_64;
    p = blas_product_of(call, BLAS_32);
    return blas_fault_of(call, &p) ? BLAS_UNKNOWN : BLAS_32;
}

/* ---- Whose it is ---- */

static shim_function loaded_blas(const struct blas_routine *routine, enum blas_width width)
{
    struct host_gemm gemm = {NULL, routine->is_cblas};
    for (int i = 0; (gemm.function = shim_definition(routine->symbol.name, i)); i++)
        if (blas_width_of(gemm) == width)
            break;
    return gemm.function;
}

/* The linker drops a BLAS that comes after this library if the program calls nothing else in it. */
static shim_function system_blas(struct blas_routine *routine)
{
    static const char *const usual[] = {"libblas.so.3", "libopenblas.so.0"};
    if (routine->searched)
        return routine->system;
    void *address = NULL;
    for (size_t i = 0; i < COUNT_OF(usual) && !address; i++) {
        void *library = dlopen(usual[i], RTLD_LAZY | RTLD_LOCAL);
        address = library ? dlsym(library, routine->symbol.name) : NULL;
    }
    dlerror(); /* or the program would read our misses as its own */
    shim_function found;
    memcpy(&found, &address, sizeof found);
    /* Either name may be a link to this library. */
    routine->system = shim_beside(routine->symbol.name, found);
    routine->searched = true;
    return routine->system;
}

static shim_function any_blas(struct blas_routine *routine, enum blas_width width)
{
    shim_function system = width == BLAS_32 ? system_blas(routine) : NULL;
    return system ? system : loaded_blas(routine, width);
}

/* After a tail call, the return address is not the caller's. Any BLAS of the right width gives the right
 * result, so the arguments have the last word. */
shim_function blas_next_of(const struct blas_call *call, const void *caller)
{
    struct blas_routine *routine = call->routine;
    struct shim_next next = shim_next(&routine->symbol, caller);
    if (!next.function)
        return any_blas(routine, BLAS_32);
    if (!next.rivals && !next.guessed)
        return next.function;
    enum blas_width width = blas_width_of((struct host_gemm){next.function, routine->is_cblas});
    bool in_doubt = width == BLAS_64 || (next.guessed && next.rivals);
    enum blas_width shown = in_doubt ? width_of_arguments(call) : BLAS_UNKNOWN;
    if (shown == BLAS_UNKNOWN || shown == width)
        return next.function;
    shim_function rival = loaded_blas(routine, shown);
    rival = rival ? rival : any_blas(routine, shown);
    return rival ? rival : next.function;
}

struct host_gemm blas_host_gemm(const struct blas_routine *routine, shim_function next)
{
    static struct blas_routine sgemm = {.symbol = {"sgemm_", NULL}}, dgemm = {.symbol = {"dgemm_", NULL}};
    if (next)
        return (struct host_gemm){next, routine->is_cblas};
    return (struct host_gemm){any_blas(routine->type == GEMMLET_F32 ? &sgemm : &dgemm, BLAS_32), false};
}
