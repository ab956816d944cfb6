/* A double of libcublas, with one handle and two products that only record that they were called. */
#ifndef GEMMLET_TESTS_GEMM_COMPAT_CUBLAS_DOUBLE_H
#define GEMMLET_TESTS_GEMM_COMPAT_CUBLAS_DOUBLE_H

#include <cublas_v2.h>

struct cublasContext {
    int alive;
    const char *maker, *multiplier; /* the libraries that made it, and that had its latest product */
    cudaStream_t stream;
    cublasPointerMode_t pointer_mode;
    cublasMath_t math_mode;
    size_t workspace_bytes;
    char call[256]; /* the latest product's arguments */
};

/* What its products return, which gemmlet never does. */
#define DOUBLE_STATUS CUBLAS_STATUS_LICENSE_ERROR

#endif
