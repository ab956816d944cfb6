/* cuBLAS's 26 real GEMM calls. Each form gathers its arguments, and passes them on unchanged if gemmlet does
 * not serve them. Pointers to numbers are all `void *` here, and enums are all `int`. */
#include "gemm/compat/cublas.h"

/* Callers have these from cuBLAS's headers. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* Every call begins with the same parameters. `parameters` and `arguments` have the rest, in parentheses, and
 * the fields of the struct cublas_call follow. */
#define ITEMS(...) __VA_ARGS__
#define GEMM(name, integer, parameters, arguments, ...)                                                    \
    GEMMLET_API cublas_status name(void *handle, int op_a, int op_b, integer m, integer n, integer k,      \
                                   const void *alpha, const void *a, ITEMS parameters)                     \
    {                                                                                                      \
        struct cublas_state state = cublas_state_of(handle);                                               \
        cublas_status status =                                                                             \
            cublas_serve(state, (struct cublas_call){m, n, k, .alpha = alpha, .beta = beta, __VA_ARGS__}); \
        return status != PASS_ON                                                                           \
                   ? status                                                                                \
                   : REAL(name, state.library)(handle, op_a, op_b, m, n, k, alpha, a, ITEMS arguments);    \
    }

#define MATRICES(a_type, b_type, c_type, a_stride, b_stride, c_stride)            \
    .a = {a, a_type, op_a, lda, a_stride}, .b = {b, b_type, op_b, ldb, b_stride}, \
    .c = {c, c_type, CUBLAS_OP_N, ldc, c_stride}

/* ---- One type throughout ---- */

#define SINGLE(name, integer, type, sums)                                                                  \
    GEMM(name, integer, (integer lda, const void *b, integer ldb, const void *beta, void *c, integer ldc), \
         (lda, b, ldb, beta, c, ldc), MATRICES(type, type, type, 0, 0, 0), .count = 1, .compute = (sums),  \
         .algorithm = CUBLAS_ALGORITHM_DEFAULT)

#define BATCHED(name, integer, type, sums)                                                                 \
    GEMM(name, integer,                                                                                    \
         (integer lda, const void *b, integer ldb, const void *beta, void *c, integer ldc, integer count), \
         (lda, b, ldb, beta, c, ldc, count), MATRICES(type, type, type, 0, 0, 0), .count = count,          \
         .compute = (sums), .algorithm = CUBLAS_ALGORITHM_DEFAULT, .pointer_arrays = true)

#define STRIDED(name, integer, type, sums)                                                                   \
    GEMM(name, integer,                                                                                      \
         (integer lda, long long a_stride, const void *b, integer ldb, long long b_stride, const void *beta, \
          void *c, integer ldc, long long c_stride, integer count),                                          \
         (lda, a_stride, b, ldb, b_stride, beta, c, ldc, c_stride, count),                                   \
         MATRICES(type, type, type, a_stride, b_stride, c_stride), .count = count, .compute = (sums),        \
         .algorithm = CUBLAS_ALGORITHM_DEFAULT)

/* ---- A type for each matrix ---- */

#define SINGLE_F32_EX(name, integer)                                                                     \
    GEMM(name, integer,                                                                                  \
         (int a_type, integer lda, const void *b, int b_type, integer ldb, const void *beta, void *c,    \
          int c_type, integer ldc),                                                                      \
         (a_type, lda, b, b_type, ldb, beta, c, c_type, ldc), MATRICES(a_type, b_type, c_type, 0, 0, 0), \
         .count = 1, .compute = COMPUTE_32F, .algorithm = CUBLAS_ALGORITHM_DEFAULT)

#define SINGLE_EX(name, integer)                                                                      \
    GEMM(name, integer,                                                                               \
         (int a_type, integer lda, const void *b, int b_type, integer ldb, const void *beta, void *c, \
          int c_type, integer ldc, int compute, int algorithm),                                       \
         (a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute, algorithm),                     \
         MATRICES(a_type, b_type, c_type, 0, 0, 0), .count = 1, .compute = compute, .algorithm = algorithm)

#define BATCHED_EX(name, integer)                                                                     \
    GEMM(name, integer,                                                                               \
         (int a_type, integer lda, const void *b, int b_type, integer ldb, const void *beta, void *c, \
          int c_type, integer ldc, integer count, int compute, int algorithm),                        \
         (a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, count, compute, algorithm),              \
         MATRICES(a_type, b_type, c_type, 0, 0, 0), .count = count, .compute = compute,               \
         .algorithm = algorithm, .pointer_arrays = true)

#define STRIDED_EX(name, integer)                                                                            \
    GEMM(name, integer,                                                                                      \
         (int a_type, integer lda, long long a_stride, const void *b, int b_type, integer ldb,               \
          long long b_stride, const void *beta, void *c, int c_type, integer ldc, long long c_stride,        \
          integer count, int compute, int algorithm),                                                        \
         (a_type, lda, a_stride, b, b_type, ldb, b_stride, beta, c, c_type, ldc, c_stride, count, compute,   \
          algorithm),                                                                                        \
         MATRICES(a_type, b_type, c_type, a_stride, b_stride, c_stride), .count = count, .compute = compute, \
         .algorithm = algorithm)

/* ---- The calls, each with its twin for 64-bit sizes ---- */

#define TYPED(form, name, type, sums) form(name, int, type, sums) form(name##_64, int64_t, type, sums)
#define MIXED(form, name) form(name, int) form(name##_64, int64_t)

TYPED(SINGLE, cublasHgemm, CUDA_F16, COMPUTE_16F)
TYPED(SINGLE, cublasSgemm_v2, CUDA_F32, COMPUTE_32F)
TYPED(SINGLE, cublasDgemm_v2, CUDA_F64, COMPUTE_64F)
TYPED(BATCHED, cublasHgemmBatched, CUDA_F16, COMPUTE_16F)
TYPED(BATCHED, cublasSgemmBatched, CUDA_F32, COMPUTE_32F)
TYPED(BATCHED, cublasDgemmBatched, CUDA_F64, COMPUTE_64F)
TYPED(STRIDED, cublasHgemmStridedBatched, CUDA_F16, COMPUTE_16F)
TYPED(STRIDED, cublasSgemmStridedBatched, CUDA_F32, COMPUTE_32F)
TYPED(STRIDED, cublasDgemmStridedBatched, CUDA_F64, COMPUTE_64F)
MIXED(SINGLE_F32_EX, cublasSgemmEx)
MIXED(SINGLE_EX, cublasGemmEx)
MIXED(BATCHED_EX, cublasGemmBatchedEx)
MIXED(STRIDED_EX, cublasGemmStridedBatchedEx)
