/* cuBLAS's 40 GEMM calls. Each gathers its arguments, and passes them on unchanged if gemmlet does not
 * serve them. Pointers to numbers are all `void *` here, and enums are all `int`. */
#include "gemm/compat/cublas/cublas.h"

static gemmlet_layout layout_of(int op)
{
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): 0 marks an operation that is refused
    return (unsigned)op > CUBLAS_OP_C ? 0 : op == CUBLAS_OP_N ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
}

/* A call has each of these groups of parameters, or lacks it: a type for each matrix, strides, a batch count,
 * and a compute type with an algorithm. */
#define HAS(...) __VA_ARGS__
#define LACKS(...)

#define MATRIX(x, integer, TYPES, STRIDES) \
    const void *x, TYPES(int x##_type, ) integer ld##x STRIDES(, long long x##_stride)
#define WORDS(x, TYPES, STRIDES) x, TYPES(x##_type, ) ld##x STRIDES(, x##_stride)

/* `own_type` and `own_compute` hold where the call has no parameter for them, and the first is that of the
 * scalars. A batch without strides is one of pointer arrays. */
#define GEMM(name, integer, TYPES, STRIDES, COUNT, COMPUTE, own_type, own_compute)                           \
    GEMMLET_API cublas_status name(                                                                          \
        void *handle, int op_a, int op_b, integer m, integer n, integer k, const void *alpha,                \
        MATRIX(a, integer, TYPES, STRIDES), MATRIX(b, integer, TYPES, STRIDES), const void *beta,            \
        MATRIX(c, integer, TYPES, STRIDES) COUNT(, integer count) COMPUTE(, int compute, int algorithm))     \
    {                                                                                                        \
        struct cublas_call call = {cublas_state_of(handle), .count = 1, alpha, beta, own_compute};           \
        gemmlet_args *args = &call.args;                                                                     \
        *args = (gemmlet_args){m, n, k, .c = {(void *)c, cublas_type(own_type), GEMMLET_COL_MAJOR, ldc, 0}}; \
        args->a = (gemmlet_input){a, cublas_type(own_type), layout_of(op_a), lda, 0};                        \
        args->b = (gemmlet_input){b, cublas_type(own_type), layout_of(op_b), ldb, 0};                        \
        TYPES(args->a.type = cublas_type(a_type), args->b.type = cublas_type(b_type),                        \
              args->c.type = cublas_type(c_type));                                                           \
        COUNT(call.count = count, args->flags = GEMMLET_POINTER_ARRAYS);                                     \
        STRIDES(args->a.stride = a_stride, args->b.stride = b_stride, args->c.stride = c_stride,             \
                args->flags = 0);                                                                            \
        COMPUTE(call.compute = compute, call.algorithm = algorithm);                                         \
        args->flags |= cublas_conjugates(op_a, op_b);                                                        \
        call.scalar = cublas_type(own_type);                                                                 \
        cublas_status status = cublas_serve(&call);                                                          \
        if (status != PASS_ON)                                                                               \
            return status;                                                                                   \
        return REAL(name, call.state.library, handle, op_a, op_b, m, n, k, alpha, WORDS(a, TYPES, STRIDES),  \
                    WORDS(b, TYPES, STRIDES), beta,                                                          \
                    WORDS(c, TYPES, STRIDES) COUNT(, count) COMPUTE(, compute, algorithm));                  \
    }

/* Each call has a twin for 64-bit sizes. The columns are GEMM's: types, strides, count, compute. */
#define TWINS(name, ...) GEMM(name, int, __VA_ARGS__) GEMM(name##_64, int64_t, __VA_ARGS__)

TWINS(cublasHgemm, LACKS, LACKS, LACKS, LACKS, CUDA_F16, COMPUTE_16F)
TWINS(cublasSgemm_v2, LACKS, LACKS, LACKS, LACKS, CUDA_F32, COMPUTE_32F)
TWINS(cublasDgemm_v2, LACKS, LACKS, LACKS, LACKS, CUDA_F64, COMPUTE_64F)
TWINS(cublasCgemm_v2, LACKS, LACKS, LACKS, LACKS, CUDA_CF32, COMPUTE_32F)
TWINS(cublasZgemm_v2, LACKS, LACKS, LACKS, LACKS, CUDA_CF64, COMPUTE_64F)
TWINS(cublasHgemmBatched, LACKS, LACKS, HAS, LACKS, CUDA_F16, COMPUTE_16F)
TWINS(cublasSgemmBatched, LACKS, LACKS, HAS, LACKS, CUDA_F32, COMPUTE_32F)
TWINS(cublasDgemmBatched, LACKS, LACKS, HAS, LACKS, CUDA_F64, COMPUTE_64F)
TWINS(cublasCgemmBatched, LACKS, LACKS, HAS, LACKS, CUDA_CF32, COMPUTE_32F)
TWINS(cublasZgemmBatched, LACKS, LACKS, HAS, LACKS, CUDA_CF64, COMPUTE_64F)
TWINS(cublasHgemmStridedBatched, LACKS, HAS, HAS, LACKS, CUDA_F16, COMPUTE_16F)
TWINS(cublasSgemmStridedBatched, LACKS, HAS, HAS, LACKS, CUDA_F32, COMPUTE_32F)
TWINS(cublasDgemmStridedBatched, LACKS, HAS, HAS, LACKS, CUDA_F64, COMPUTE_64F)
TWINS(cublasCgemmStridedBatched, LACKS, HAS, HAS, LACKS, CUDA_CF32, COMPUTE_32F)
TWINS(cublasZgemmStridedBatched, LACKS, HAS, HAS, LACKS, CUDA_CF64, COMPUTE_64F)
TWINS(cublasSgemmEx, HAS, LACKS, LACKS, LACKS, CUDA_F32, COMPUTE_32F)
TWINS(cublasCgemmEx, HAS, LACKS, LACKS, LACKS, CUDA_CF32, COMPUTE_32F)
TWINS(cublasGemmEx, HAS, LACKS, LACKS, HAS, -1, 0)
TWINS(cublasGemmBatchedEx, HAS, LACKS, HAS, HAS, -1, 0)
TWINS(cublasGemmStridedBatchedEx, HAS, HAS, HAS, HAS, -1, 0)
