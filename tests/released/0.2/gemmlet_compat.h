/* What libgemmlet_blas and libgemmlet_cublas export besides BLAS's and cuBLAS's own names. A program needs
 * none of it to use them. docs/porting.md is the manual. */
#ifndef GEMMLET_COMPAT_H
#define GEMMLET_COMPAT_H

#include "gemmlet.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How many GEMM calls gemmlet has served in this process, and how many it has not: those went to the next
 * library, or were refused for want of one. Either pointer may be NULL. */
GEMMLET_API void gemmlet_blas_counts(uint64_t *served, uint64_t *passed_on);
GEMMLET_API void gemmlet_cublas_counts(uint64_t *served, uint64_t *passed_on);

/* The device behind a cublasHandle_t, for calls to gemmlet's own API; NULL if there is none. It stays open
 * for the life of the process, and must not be closed. */
GEMMLET_API gemmlet_device *gemmlet_cublas_device(void *handle);

#ifdef __cplusplus
}
#endif
#endif
