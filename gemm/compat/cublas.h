/* What the parts of libgemmlet_cublas share. It has cuBLAS's numbers, so that it builds without the toolkit.
 *
 * Where the real cuBLAS is loaded, handles are the real one's, and whatever gemmlet does not serve is passed
 * on to it. Elsewhere this library stands alone. */
#ifndef GEMMLET_GEMM_COMPAT_CUBLAS_H
#define GEMMLET_GEMM_COMPAT_CUBLAS_H

#include <stdatomic.h>

#include "gemm/compat/shim.h"

typedef enum {
    PASS_ON = -1, /* not a status of cuBLAS's: the real one is to have the call */
    CUBLAS_SUCCESS = 0,
    CUBLAS_NOT_INITIALIZED = 1,
    CUBLAS_ALLOC_FAILED = 3,
    CUBLAS_INVALID_VALUE = 7,
    CUBLAS_ARCH_MISMATCH = 8,
    CUBLAS_MAPPING_ERROR = 11,
    CUBLAS_EXECUTION_FAILED = 13,
    CUBLAS_INTERNAL_ERROR = 14,
    CUBLAS_NOT_SUPPORTED = 15,
    CUBLAS_LICENSE_ERROR = 16
} cublas_status;

enum { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum { CUBLAS_POINTERS_ON_HOST, CUBLAS_POINTERS_ON_DEVICE };
enum {
    CUBLAS_MATH_TENSOR_OP = 1,
    CUBLAS_MATH_PEDANTIC = 2,
    CUBLAS_MATH_TF32 = 3,
    CUBLAS_MATH_BF16X9 = 4,
    CUBLAS_MATH_KIND = 7,
    CUBLAS_MATH_FIXED_POINT = 8,
    CUBLAS_MATH_FLAGS = CUBLAS_MATH_FIXED_POINT | 16
};
enum { CUDA_F32 = 0, CUDA_F64 = 1, CUDA_F16 = 2, CUDA_I8 = 3, CUDA_I32 = 10, CUDA_BF16 = 14 };
enum {
    COMPUTE_16F = 64,
    COMPUTE_16F_PEDANTIC = 65,
    COMPUTE_32F = 68,
    COMPUTE_32F_PEDANTIC = 69,
    COMPUTE_64F = 70,
    COMPUTE_64F_PEDANTIC = 71,
    COMPUTE_32I = 72,
    COMPUTE_32I_PEDANTIC = 73,
    COMPUTE_32F_FAST_16F = 74,
    COMPUTE_32F_FAST_16BF = 75,
    COMPUTE_32F_FAST_TF32 = 77,
    COMPUTE_32F_EMULATED = 78,
    COMPUTE_64F_EMULATED = 79
};
enum { CUBLAS_ALGORITHM_DEFAULT = -1 };

/* ---- cublas_handles.c ---- */

bool cublas_is_loaded(void);

/* The real cuBLAS's function of the same name and type as one of ours, or `otherwise` if it has none. */
#define REAL_OR(name, otherwise)                                           \
    (__extension__({                                                       \
        static _Atomic shim_function kept;                                 \
        shim_function found = cublas_find_once(&kept, #name);              \
        (__typeof__(&(name)))(found ? found : (shim_function)(otherwise)); \
    }))
#define REAL(name) REAL_OR(name, cublas_lacks_it)
shim_function cublas_find_once(_Atomic shim_function *found, const char *name);
cublas_status cublas_lacks_it(void);

/* The thread's current device, or NULL if gemmlet cannot work on it now. It stays open for the life of the
 * process. */
gemmlet_device *cublas_current_device(void);

struct cublas_state {
    bool real;              /* the handle is the real cuBLAS's */
    gemmlet_device *device; /* NULL if gemmlet cannot work for this handle */
    void *stream;
    int pointer_mode, math_mode, atomics_mode;
    bool has_workspace; /* even one of no bytes, which forbids the pool */
    void *workspace;
    size_t workspace_bytes;
};

/* As it is at this moment. An unknown handle has no device. */
struct cublas_state cublas_state_of(void *handle);

/* ---- cublas_product.c ---- */

/* The arguments of any of the GEMM calls. */
struct cublas_call {
    int64_t m, n, k, count;
    const void *alpha, *beta;
    struct cublas_matrix {
        const void *data;
        int type, operation;
        int64_t ld, stride;
    } a, b, c;
    int compute, algorithm;
    bool pointer_arrays;
};

cublas_status cublas_serve(void *handle, struct cublas_call call);

#endif
