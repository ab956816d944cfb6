/* A double of libcublas, written against the real header. */
#include "tests/gemm/compat/cublas_double.h"

#include <stdio.h>

/* Parameters are named for this file's reader, not as the vendor's header has them. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

static struct cublasContext only;

#define DOES(name, parameters, action) \
    cublasStatus_t name parameters     \
    {                                  \
        (action);                      \
        return CUBLAS_STATUS_SUCCESS;  \
    }

DOES(cublasCreate, (cublasHandle_t * handle),
     (only = (struct cublasContext){.alive = 1, .maker = DOUBLE_NAME}, *handle = &only))
DOES(cublasDestroy, (cublasHandle_t handle), handle->alive = 0)
DOES(cublasSetStream, (cublasHandle_t handle, cudaStream_t stream), handle->stream = stream)
DOES(cublasGetStream, (cublasHandle_t handle, cudaStream_t *stream), *stream = handle->stream)
DOES(cublasGetPointerMode, (cublasHandle_t handle, cublasPointerMode_t *mode), *mode = handle->pointer_mode)
DOES(cublasSetMathMode, (cublasHandle_t handle, cublasMath_t mode), handle->math_mode = mode)
DOES(cublasGetMathMode, (cublasHandle_t handle, cublasMath_t *mode), *mode = handle->math_mode)
DOES(cublasSetWorkspace, (cublasHandle_t handle, void *workspace, size_t bytes),
     handle->workspace_bytes = workspace ? bytes : 0)

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                           int n, int k, const float *alpha, const float *a, int lda, const float *b, int ldb,
                           const float *beta, float *c, int ldc)
{
    handle->multiplier = DOUBLE_NAME;
    snprintf(handle->call, sizeof handle->call, "%d %d %d %d %d %g %d %td %d %g %td %d", op_a, op_b, m, n, k,
             *alpha, lda, b - a, ldb, *beta, c - a, ldc);
    return DOUBLE_STATUS;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int64_t m, int64_t n, int64_t k,
    const void *alpha, const void *a, cudaDataType a_type, int64_t lda, long long a_stride, const void *b,
    cudaDataType b_type, int64_t ldb, long long b_stride, const void *beta, void *c, cudaDataType c_type,
    int64_t ldc, long long c_stride, int64_t count, cublasComputeType_t compute, cublasGemmAlgo_t algorithm)
{
    snprintf(handle->call, sizeof handle->call,
             "%d %d %ld %ld %ld %p %p %d %ld %lld %p %d %ld %lld %p %p %d %ld %lld %ld %d %d", op_a, op_b, m,
             n, k, alpha, a, a_type, lda, a_stride, b, b_type, ldb, b_stride, beta, c, c_type, ldc, c_stride,
             count, compute, algorithm);
    return DOUBLE_STATUS;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
