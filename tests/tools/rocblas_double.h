/* A stand-in for rocBLAS, which records its latest call and computes f32 products on the host. */
#ifndef GEMMLET_TESTS_TOOLS_ROCBLAS_DOUBLE_H
#define GEMMLET_TESTS_TOOLS_ROCBLAS_DOUBLE_H

#include <stddef.h>
#include <stdint.h>

struct rocblas_record {
    int handles; /* that are open */
    void *stream, *workspace;
    size_t workspace_bytes;
    int types[5]; /* of A, B, C, D and the sums */
    union {
        float f32;
        double f64;
        int32_t i32;
    } alpha;
    int status; /* for products to return */
};

struct rocblas_record *rocblas_double_record(void);

int rocblas_create_handle(void **handle);
int rocblas_destroy_handle(void *handle);
int rocblas_set_stream(void *handle, void *stream);
int rocblas_set_workspace(void *handle, void *workspace, size_t bytes);
int rocblas_gemm_ex(void *handle, int trans_a, int trans_b, int m, int n, int k, const void *alpha,
                    const void *a, int a_type, int lda, const void *b, int b_type, int ldb, const void *beta,
                    const void *c, int c_type, int ldc, void *d, int d_type, int ldd, int compute_type,
                    int algorithm, int32_t solution, uint32_t flags);
int rocblas_gemm_strided_batched_ex(void *handle, int trans_a, int trans_b, int m, int n, int k,
                                    const void *alpha, const void *a, int a_type, int lda, int64_t stride_a,
                                    const void *b, int b_type, int ldb, int64_t stride_b, const void *beta,
                                    const void *c, int c_type, int ldc, int64_t stride_c, void *d, int d_type,
                                    int ldd, int64_t stride_d, int count, int compute_type, int algorithm,
                                    int32_t solution, uint32_t flags);

#endif
