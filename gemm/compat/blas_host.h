/* A product in host memory, and the CPU's ways to compute it. */
#ifndef GEMMLET_GEMM_COMPAT_BLAS_HOST_H
#define GEMMLET_GEMM_COMPAT_BLAS_HOST_H

#include "gemm/compat/shim.h"

enum { CBLAS_ROW_MAJOR = 101, CBLAS_COL_MAJOR };
enum { CBLAS_NO_TRANS = 111, CBLAS_TRANS, CBLAS_CONJ_TRANS };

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
    struct host_gemm {          /* the caller's own BLAS */
        shim_function function; /* NULL if there is none */
        bool is_cblas;
    } next;
};

/* A box of a product's multiplications. */
struct host_part {
    int64_t row, col, start; /* where it begins in m, n and k */
    int64_t m, n, k;
};

/* Parts that share some of C must be computed in the order of k, since only the first applies beta. */
struct host_product host_part_of(const struct host_product *whole, struct host_part part);

/* GEMM's interfaces, with every integer as a whole 64-bit word. A BLAS with 32-bit integers reads the low
 * half of each, whether from a register, the stack or memory. Fortran passes each string's length last. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8, "the low half comes first");
typedef void fortran_gemm(const char *trans_a, const char *trans_b, const void *m, const void *n,
                          const void *k, const void *alpha, const void *a, const void *lda, const void *b,
                          const void *ldb, const void *beta, void *c, const void *ldc, size_t a_length,
                          size_t b_length);
#define CBLAS_PARAMETERS(real)                                                                     \
    int64_t layout, int64_t trans_a, int64_t trans_b, int64_t m, int64_t n, int64_t k, real alpha, \
        const void *a, int64_t lda, const void *b, int64_t ldb, real beta, void *c, int64_t ldc
typedef void c_sgemm(CBLAS_PARAMETERS(float));
typedef void c_dgemm(CBLAS_PARAMETERS(double));

/* Computes a valid product with the next BLAS, or slowly without one. */
void host_multiply(const struct host_product *product);

#endif
