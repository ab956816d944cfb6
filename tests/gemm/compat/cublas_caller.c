/* A plug-in that knows nothing of gemmlet, on a double of cuBLAS. It says who had its product, which is empty
 * and so needs no memory. */
#include <stdio.h>

#include "tests/gemm/compat/cublas_double.h"

int main(void)
{
    cublasHandle_t handle;
    float x = 1;
    if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS)
        return 1;
    cublasStatus_t status =
        cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 0, 1, 1, &x, &x, 1, &x, 1, &x, &x, 1);
    printf("made by %s, multiplied by %s\n", handle->maker,
           status == DOUBLE_STATUS ? handle->multiplier : "another");
    return cublasDestroy(handle);
}
