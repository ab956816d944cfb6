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

/* ---- cublas_real.c ---- */

/* The real cuBLAS's function for a caller, or NULL if none is loaded. `library` is the cublasCreate_v2 that
 * made the call's handle, or NULL if that is unknown. */
shim_function cublas_next(struct shim_symbol *symbol, shim_function library, const void *caller);
cublas_status cublas_lacks_it(void);

/* That library's own function, or else cublas_lacks_it. */
shim_function cublas_own(const char *name, shim_function library);

/* In an exported function: the real one of this name and type, or else `otherwise`. */
#define REAL_OR(name, library, otherwise)                                  \
    (__extension__({                                                       \
        static struct shim_symbol symbol = {#name, NULL};                  \
        shim_function found = cublas_next(&symbol, library, SHIM_CALLER);  \
        (__typeof__(&(name)))(found ? found : (shim_function)(otherwise)); \
    }))
#define REAL(name, library) REAL_OR(name, library, cublas_lacks_it)

bool cublas_is_loaded(void);

/* ---- cublas_devices.c ---- */

/* The thread's current device, or NULL if gemmlet cannot work on it now. It stays open for the life of the
 * process. */
gemmlet_device *cublas_current_device(void);

/* Opens a device again, in place, if its context has been destroyed. NULL if that fails, or for NULL. */
gemmlet_device *cublas_revive(gemmlet_device *device);
bool cublas_is_alive(const gemmlet_device *device);

/* NULL if another of the device's contexts is current. */
gemmlet_device *cublas_if_usable(gemmlet_device *device);

/* Whether products on this device are to be taken from the real cuBLAS. */
bool cublas_is_served_on(const gemmlet_device *device);

/* ---- cublas_handles.c ---- */

struct cublas_state {
    bool real;              /* the handle is the real cuBLAS's */
    shim_function library;  /* the cublasCreate_v2 that made it, if that is known */
    gemmlet_device *device; /* NULL if gemmlet cannot work for this handle */
    void *stream;
    int pointer_mode, math_mode, atomics_mode;
    bool has_workspace; /* even one of no bytes, which forbids the pool */
    void *workspace;
    size_t workspace_bytes;
};

shim_function cublas_library_of(const void *handle);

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

cublas_status cublas_serve(struct cublas_state state, struct cublas_call call);

#endif
