/* What a GEMM call to BLAS means: whose it is, and how wide its integers are. */
#ifndef GEMMLET_GEMM_COMPAT_BLAS_CALL_H
#define GEMMLET_GEMM_COMPAT_BLAS_CALL_H

#include "gemm/compat/blas_host.h"

enum blas_width { BLAS_UNKNOWN, BLAS_32, BLAS_64 };

struct blas_routine {
    struct shim_symbol symbol;
    gemmlet_type type;
    bool is_cblas;
    _Atomic bool searched; /* for `system` */
    _Atomic shim_function system;
};

struct blas_call {
    struct blas_routine *routine;
    int layout, trans_a, trans_b;            /* CBLAS's numbers, if they are valid */
    const void *m, *n, *k, *lda, *ldb, *ldc; /* integers of either width */
    const void *alpha, *beta, *a, *b;
    void *c;
};

int64_t blas_integer_at(const void *integer, enum blas_width width);

/* The call, if its integers have this width. alpha, beta and `next` are left empty. */
struct host_product blas_product_of(const struct blas_call *call, enum blas_width width);

/* NULL, or why the call is invalid. */
const char *blas_fault_of(const struct blas_call *call, const struct host_product *product);

/* The caller's own BLAS's function, or else the system's; or NULL. */
shim_function blas_next_of(const struct blas_call *call, const void *caller);

/* What computes a product on the CPU: `next`, or for want of one, perhaps a BLAS that has no CBLAS. */
struct host_gemm blas_host_gemm(const struct blas_routine *routine, shim_function next);

/* Found by trial each time, since MKL chooses at run time. With no BLAS, integers have 32 bits. */
enum blas_width blas_width_of(struct host_gemm gemm);

#endif
