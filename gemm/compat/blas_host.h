/* A product in host memory, and the CPU's ways to compute it. */
#ifndef GEMMLET_GEMM_COMPAT_BLAS_HOST_H
#define GEMMLET_GEMM_COMPAT_BLAS_HOST_H

#include "gemm/compat/shim.h"

/* C = alpha op(A) op(B) + beta C, with the Fortran BLAS's meanings: every matrix is stored by columns. */
struct host_product {
    gemmlet_type type; /* f32 or f64 */
    int64_t m, n, k;
    double alpha, beta;
    struct host_matrix {
        char *data;
        int64_t ld; /* elements */
        bool transposed;
    } a, b, c;
};

/* A box of a product's multiplications. */
struct host_part {
    int64_t row, col, start; /* where it begins in m, n and k */
    int64_t m, n, k;
};

/* Parts that share some of C must be computed in the order of k, since only the first applies beta. */
struct host_product host_part_of(const struct host_product *whole, struct host_part part);

/* The next BLAS's functions for a type. Either may be NULL. */
struct next_blas {
    shim_function fortran, c;
};
struct next_blas host_next_blas(gemmlet_type type);

/* Calls its Fortran function, which must exist. The arguments need not be valid. */
void host_call_fortran(gemmlet_type type, const char *trans_a, const char *trans_b, const int *m,
                       const int *n, const int *k, const void *alpha, const void *a, const int *lda,
                       const void *b, const int *ldb, const void *beta, void *c, const int *ldc);

/* Computes a valid product with the next BLAS, or slowly without one. */
void host_multiply(const struct host_product *product);

#endif
