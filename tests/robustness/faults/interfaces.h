/* The calls of CBLAS and cuBLAS that these tests make, so that they build without either's headers. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_FAULTS_INTERFACES_H
#define GEMMLET_TESTS_ROBUSTNESS_FAULTS_INTERFACES_H

#include "gemm/compat/cublas/cublas.h"

void cblas_dgemm(int layout, int trans_a, int trans_b, int m, int n, int k, double alpha, const void *a,
                 int lda, const void *b, int ldb, double beta, void *c, int ldc);

cublas_status cublasCreate_v2(void **handle);
cublas_status cublasDestroy_v2(void *handle);
cublas_status cublasSetStream_v2(void *handle, void *stream);
cublas_status cublasSetMathMode(void *handle, int mode);
cublas_status cublasSetPointerMode_v2(void *handle, int mode);
cublas_status cublasHgemm(void *handle, int op_a, int op_b, int m, int n, int k, const void *alpha,
                          const void *a, int lda, const void *b, int ldb, const void *beta, void *c, int ldc);
cublas_status cublasSetVector(int n, int size, const void *from, int from_step, void *to, int to_step);
cublas_status cublasGetVector(int n, int size, const void *from, int from_step, void *to, int to_step);
cublas_status cublasSgemm_v2(void *handle, int op_a, int op_b, int m, int n, int k, const void *alpha,
                             const void *a, int lda, const void *b, int ldb, const void *beta, void *c,
                             int ldc);
cublas_status cublasSgemmStridedBatched(void *handle, int op_a, int op_b, int m, int n, int k,
                                        const void *alpha, const void *a, int lda, long long a_stride,
                                        const void *b, int ldb, long long b_stride, const void *beta, void *c,
                                        int ldc, long long c_stride, int count);

cublas_status cublasLtCreate(void **handle);
cublas_status cublasLtDestroy(void *handle);
cublas_status cublasLtMatmulDescCreate(void **product, int compute, int scalar_type);
cublas_status cublasLtMatmulDescDestroy(void *product);
cublas_status cublasLtMatrixLayoutCreate(void **matrix, int type, int64_t rows, int64_t cols, int64_t ld);
cublas_status cublasLtMatrixLayoutDestroy(void *matrix);
cublas_status cublasLtMatmul(void *handle, const void *product, const void *alpha, const void *a,
                             const void *a_layout, const void *b, const void *b_layout, const void *beta,
                             const void *c, const void *c_layout, void *d, const void *d_layout,
                             const void *algorithm, void *workspace, size_t workspace_bytes, void *stream);

#endif
