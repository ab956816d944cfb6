/* A stand-in for rocBLAS, which records its latest call and computes f32 products on the host. */
#include "tests/tools/rocblas_double.h"

#include <string.h>

enum { NONE = 111, TRANSPOSE = 112, F32 = 151, F64 = 152, INVALID = 11 };

static struct rocblas_record record;

struct rocblas_record *rocblas_double_record(void)
{
    return &record;
}

int rocblas_create_handle(void **handle)
{
    record.handles++;
    *handle = &record;
    return 0;
}

int rocblas_destroy_handle(void *handle)
{
    record.handles -= handle == &record;
    return 0;
}

int rocblas_set_stream(void *handle, void *stream)
{
    record.stream = stream;
    return handle == &record ? 0 : INVALID;
}

int rocblas_set_workspace(void *handle, void *workspace, size_t bytes)
{
    record.workspace = workspace;
    record.workspace_bytes = bytes;
    return handle == &record ? 0 : INVALID;
}

static double element(const void *matrix, int64_t start, int operation, int64_t ld, int row, int column)
{
    return ((const float *)matrix)[start + (operation == NONE ? row + column * ld : column + row * ld)];
}

int rocblas_gemm_strided_batched_ex(void *handle, int trans_a, int trans_b, int m, int n, int k,
                                    const void *alpha, const void *a, int a_type, int lda, int64_t stride_a,
                                    const void *b, int b_type, int ldb, int64_t stride_b, const void *beta,
                                    const void *c, int c_type, int ldc, int64_t stride_c, void *d, int d_type,
                                    int ldd, int64_t stride_d, int count, int compute_type, int algorithm,
                                    int32_t solution, uint32_t flags)
{
    if (handle != &record || (trans_a != NONE && trans_a != TRANSPOSE) ||
        (trans_b != NONE && trans_b != TRANSPOSE) || algorithm || solution || flags)
        return INVALID;
    memcpy(record.types, (int[]){a_type, b_type, c_type, d_type, compute_type}, sizeof record.types);
    memcpy(&record.alpha, alpha, compute_type == F64 ? 8 : 4);
    for (int entry = 0; a_type == F32 && entry < count; entry++)
        for (int i = 0; i < m; i++)
            for (int j = 0; j < n; j++) {
                double sum = 0;
                for (int p = 0; p < k; p++)
                    sum += element(a, entry * stride_a, trans_a, lda, i, p) *
                           element(b, entry * stride_b, trans_b, ldb, p, j);
                sum = sum * *(const float *)alpha +
                      *(const float *)beta * element(c, entry * stride_c, NONE, ldc, i, j);
                ((float *)d)[entry * stride_d + i + (int64_t)j * ldd] = (float)sum;
            }
    return record.status;
}

int rocblas_gemm_ex(void *handle, int trans_a, int trans_b, int m, int n, int k, const void *alpha,
                    const void *a, int a_type, int lda, const void *b, int b_type, int ldb, const void *beta,
                    const void *c, int c_type, int ldc, void *d, int d_type, int ldd, int compute_type,
                    int algorithm, int32_t solution, uint32_t flags)
{
    return rocblas_gemm_strided_batched_ex(handle, trans_a, trans_b, m, n, k, alpha, a, a_type, lda, 0, b,
                                           b_type, ldb, 0, beta, c, c_type, ldc, 0, d, d_type, ldd, 0, 1,
                                           compute_type, algorithm, solution, flags);
}
