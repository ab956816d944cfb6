/* A library that has no BLAS of its own, and calls the one that it is given, as a compiler of Python does. */
#ifndef GEMMLET_TESTS_GEMM_COMPAT_BLAS_RELAY_H
#define GEMMLET_TESTS_GEMM_COMPAT_BLAS_RELAY_H

typedef void any_gemm(const char *trans_a, const char *trans_b, const void *m, const void *n, const void *k,
                      const double *alpha, const double *a, const void *lda, const double *b, const void *ldb,
                      const double *beta, double *c, const void *ldc);

/* C = A B. The integers are m, n, k, lda, ldb and ldc, each 8 bytes after the last. */
void relay(any_gemm *gemm, const void *integers, const double *a, const double *b, double *c);

#endif
