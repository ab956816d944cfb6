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

static bool is_transpose(int value)
{
    return value >= CBLAS_NO_TRANS && value <= CBLAS_CONJ_TRANS;
}

const char *blas_read(const struct blas_call *call, enum blas_width width, struct host_product *p)
{
    struct host_matrix a = {(char *)call->a, blas_integer_at(call->lda, width),
                            call->trans_a != CBLAS_NO_TRANS, call->trans_a == CBLAS_CONJ_TRANS};
    struct host_matrix b = {(char *)call->b, blas_integer_at(call->ldb, width),
                            call->trans_b != CBLAS_NO_TRANS, call->trans_b == CBLAS_CONJ_TRANS};
    struct host_matrix c = {(char *)call->c, blas_integer_at(call->ldc, width), false, false};
    int64_t m = blas_integer_at(call->m, width), n = blas_integer_at(call->n, width);
    int64_t k = blas_integer_at(call->k, width);
    gemmlet_type type = call->routine->type;
    /* A row-major C, read by columns, is its transpose: the product of B's and A's. */
    bool by_rows = call->layout == CBLAS_ROW_MAJOR;
    *p = by_rows ? (struct host_product){type, n, m, k, 0, 0, b, a, c, .next = p->next}
                 : (struct host_product){type, m, n, k, 0, 0, a, b, c, .next = p->next};
    if ((!by_rows && call->layout != CBLAS_COL_MAJOR) || !is_transpose(call->trans_a) ||
        !is_transpose(call->trans_b))
        return call->routine->fortran ? "the layout must be 101 or 102, and a transpose 111, 112 or 113"
                                      : "a transpose must be N, T or C";
    if (m < 0 || n < 0 || k < 0)
        return "m, n and k must be at least 0";
    if (p->a.ld < max64(1, p->a.transposed ? k : p->m) || p->b.ld < max64(1, p->b.transposed ? p->n : k) ||
        c.ld < max64(1, p->m))
        return "a leading dimension must be at least 1, and at least the length of its matrix's lines";
    if (m > 0 && n > 0) {
        p->alpha = host_number(type, call->alpha, 0);
        p->beta = host_number(type, call->beta, 0);
        p->alpha_imag = number_is_complex(type) ? host_number(type, call->alpha, 1) : 0;
        p->beta_imag = number_is_complex(type) ? host_number(type, call->beta, 1) : 0;
    }
    return NULL;
}

/* ---- A library's width ---- */

/* The count is 1 in 32 bits and negative in 64, for which a copy does nothing and reports nothing. */
enum blas_width blas_width_of(struct host_gemm gemm)
{
    typedef void fortran_copy(const int64_t *, const float *, const int64_t *, float *, const int64_t *);
    typedef void c_copy(int64_t, const float *, int64_t, float *, int64_t);
    shim_function copy = shim_beside(gemm.is_cblas ? "cblas_scopy" : "scopy_", gemm.function);
    if (!copy)
        return gemm.function ? BLAS_UNKNOWN : BLAS_32;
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
    double lines = (double)(matrix.transposed ? rows : cols);
    double elements = (lines - 1) * (double)matrix.ld + (double)(matrix.transposed ? cols : rows);
    size_t size = gemmlet_type_size(type), lead = (uintptr_t)matrix.data % (size_t)getpagesize();
    return rows == 0 || cols == 0 ||
           (elements < 0x1p50 && msync(matrix.data - lead, lead + (size_t)elements * size, MS_ASYNC) == 0);
}

/* Unknown if it makes no difference, or if the call is invalid either way. What follows a 32-bit integer
 * would make a matrix of 16 GiB or more, which the process would have to have at that address. */
static enum blas_width width_of_arguments(const struct blas_call *call)
{
    const void *integers[] = {call->m, call->n, call->k, call->lda, call->ldb, call->ldc};
    bool aligned = true, same = true;
    for (const void **at = integers; at < integers + COUNT_OF(integers); at++) {
        aligned = aligned && (uintptr_t)*at % sizeof(int64_t) == 0; /* and so within one page */
        same = same && aligned && blas_integer_at(*at, BLAS_64) == blas_integer_at(*at, BLAS_32);
    }
    struct host_product p = {0};
    if (!same && aligned && !blas_read(call, BLAS_64, &p) && is_mapped(p.type, p.a, p.m, p.k) &&
        is_mapped(p.type, p.b, p.k, p.n) && is_mapped(p.type, p.c, p.m, p.n))
        return BLAS_64;
    return same || blas_read(call, BLAS_32, &p) ? BLAS_UNKNOWN : BLAS_32;
}

/* ---- Whose it is ---- */

static struct host_gemm loaded_blas(const struct blas_routine *routine, enum blas_width width)
{
    for (int i = 0;; i++) {
        struct host_gemm gemm = {shim_definition(routine->symbol.name, i), routine->fortran};
        if (!gemm.function || blas_width_of(gemm) == width)
            return gemm;
    }
}

/* The system's BLAS, or else any with 32-bit integers. The linker drops a BLAS that comes after this library
 * if the program calls nothing else in it. */
static struct host_gemm usual_blas(struct blas_routine *routine)
{
    static const char *const names[] = {"libblas.so.3", "libopenblas.so.0"};
    if (!routine->searched) {
        void *address = NULL;
        for (size_t i = 0; i < COUNT_OF(names) && !address; i++) {
            void *library = dlopen(names[i], RTLD_LAZY | RTLD_LOCAL);
            address = library ? dlsym(library, routine->symbol.name) : NULL;
        }
        dlerror(); /* or the program would read our misses as its own */
        /* Either name may be a link to this library, for which this gives NULL. */
        routine->system = shim_beside(routine->symbol.name, (shim_function)address);
        routine->searched = true;
    }
    return routine->system ? (struct host_gemm){routine->system, routine->fortran}
                           : loaded_blas(routine, BLAS_32);
}

/* After a tail call, the return address is not the caller's. Any BLAS of the right width gives the right
 * result, so the arguments have the last word. */
struct host_gemm blas_next_of(const struct blas_call *call, const void *caller)
{
    struct blas_routine *routine = call->routine;
    struct shim_next next = shim_next(&routine->symbol, caller);
    if (!next.function) {
        struct host_gemm usual = usual_blas(routine);
        return usual.function || !routine->fortran ? usual : usual_blas(routine->fortran);
    }
    struct host_gemm gemm = {next.function, routine->fortran};
    if (!next.rivals && !next.guessed)
        return gemm;
    enum blas_width width = blas_width_of(gemm);
    bool in_doubt = width == BLAS_64 || (next.guessed && next.rivals);
    enum blas_width shown = in_doubt ? width_of_arguments(call) : BLAS_UNKNOWN;
    if (shown == BLAS_UNKNOWN || shown == width)
        return gemm;
    struct host_gemm rival = loaded_blas(routine, shown);
    rival = !rival.function && shown == BLAS_32 ? usual_blas(routine) : rival;
    return rival.function ? rival : gemm;
}
