/* Stands between libgemmlet_cublas and the real cuBLASLt where there is no GPU. The descriptors stay the real
 * one's, while the handle and the product are these. */
#include "tests/gemm/compat/cublaslt_case.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): named for this file's reader */

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
{
    static char only;
    *handle = (cublasLtHandle_t)&only;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle)
{
    return handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* NOLINTBEGIN(misc-unused-parameters): C11 cannot leave them unnamed */
cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product, const void *alpha,
                              const void *a, cublasLtMatrixLayout_t a_layout, const void *b,
                              cublasLtMatrixLayout_t b_layout, const void *beta, const void *c,
                              cublasLtMatrixLayout_t c_layout, void *d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace, size_t bytes,
                              cudaStream_t stream)
{
    return DOUBLE_STATUS;
}
/* NOLINTEND(misc-unused-parameters) */

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* As cuBLAS does for a call that was passed on to it. The status is negated, so this is no tail call. */
int double_calls_back(__typeof__(&cublasLtMatmul) matmul, const struct lt_case *t)
{
    return -(int)matmul(t->handle, t->product, t->alpha_at, t->a.data, t->a.layout, t->b.data, t->b.layout,
                        t->beta_at, t->c.data, t->c.layout, t->d.data, t->d.layout, NULL, NULL, 0, NULL);
}
