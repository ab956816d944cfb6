/* What the parts of libgemmlet_cublas share. It has cuBLAS's numbers, so that it builds without the toolkit.
 *
 * Where the real cuBLAS is loaded, handles are the real one's, and whatever gemmlet does not serve is passed
 * on to it. Elsewhere this library stands alone. */
#ifndef GEMMLET_GEMM_COMPAT_CUBLAS_CUBLAS_H
#define GEMMLET_GEMM_COMPAT_CUBLAS_CUBLAS_H

#include "arch/types.h"
#include "gemm/compat/shim.h"

/* Each status's name, number and meaning. */
#define CUBLAS_STATUSES(X)                                             \
    X(SUCCESS, 0, "success")                                           \
    X(NOT_INITIALIZED, 1, "there is no such handle, or no usable GPU") \
    X(ALLOC_FAILED, 3, "out of memory")                                \
    X(INVALID_VALUE, 7, "an argument is invalid")                      \
    X(ARCH_MISMATCH, 8, "the GPU lacks a feature")                     \
    X(MAPPING_ERROR, 11, "a copy failed")                              \
    X(EXECUTION_FAILED, 13, "a kernel could not run")                  \
    X(INTERNAL_ERROR, 14, "an internal error")                         \
    X(NOT_SUPPORTED, 15, "gemmlet does not serve this call")           \
    X(LICENSE_ERROR, 16, "a licence is missing")

/* PASS_ON is not a status of cuBLAS's: the real one is to have the call. */
#define CUBLAS_NUMBER(name, number, meaning) CUBLAS_##name = (number),
typedef enum { PASS_ON = -1, CUBLAS_STATUSES(CUBLAS_NUMBER) } cublas_status;

enum {
    CUDA_F32 = 0,
    CUDA_F64 = 1,
    CUDA_F16 = 2,
    CUDA_I8 = 3,
    CUDA_CF32 = 4,
    CUDA_CF64 = 5,
    CUDA_I32 = 10,
    CUDA_BF16 = 14,
    CUDA_E4M3 = 28,
    CUDA_E5M2 = 29
};
enum { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum { CUBLAS_POINTERS_ON_HOST, CUBLAS_POINTERS_ON_DEVICE };
/* A math mode is a kind and some flags. */
enum { CUBLAS_MATH_TENSOR_OP = 1, CUBLAS_MATH_PEDANTIC, CUBLAS_MATH_TF32, CUBLAS_MATH_BF16X9 };
enum { CUBLAS_MATH_KIND = 7, CUBLAS_MATH_FIXED_POINT = 8, CUBLAS_MATH_FLAGS = CUBLAS_MATH_FIXED_POINT | 16 };
enum { COMPUTE_16F = 64, COMPUTE_32F = 68, COMPUTE_32F_PEDANTIC = 69, COMPUTE_64F = 70 };

/* ---- devices.c ---- */

/* The real cuBLAS's function for a caller, or NULL if none is loaded. `library` is the cublasCreate_v2 that
 * made the call's handle, or NULL if that is unknown. */
shim_function cublas_next(struct shim_symbol *symbol, shim_function library, const void *caller);

/* In an exported function: calls the real one of this name, or if there is none, gives `otherwise`. */
#define REAL_OR(otherwise, name, library, ...)                           \
    (__extension__({                                                     \
        static struct shim_symbol symbol = {#name, NULL};                \
        shim_function real = cublas_next(&symbol, library, SHIM_CALLER); \
        real ? ((__typeof__(&(name)))real)(__VA_ARGS__) : (otherwise);   \
    }))
#define REAL(...) REAL_OR(CUBLAS_NOT_SUPPORTED, __VA_ARGS__)

bool cublas_is_loaded(void);

/* The thread's current device, or NULL if gemmlet cannot work on it now. It is never closed. */
gemmlet_device *cublas_current_device(void);

/* Opens a device again, in place, if its context has been destroyed. NULL if that fails, or for NULL. */
gemmlet_device *cublas_revive(gemmlet_device *device);
bool cublas_is_alive(const gemmlet_device *device);

/* NULL if another of the device's contexts is current. */
gemmlet_device *cublas_if_usable(gemmlet_device *device);

/* NULL unless its own context is. Without one, the real cuBLAS decides where a call runs. */
gemmlet_device *cublas_if_current(gemmlet_device *device);

/* ---- handles.c ---- */

struct cublas_state {
    bool real;              /* the handle is the real cuBLAS's */
    shim_function library;  /* the cublasCreate_v2 that made it, if that is known */
    gemmlet_device *device; /* NULL if gemmlet cannot work for this handle */
    void *stream;
    int pointer_mode, math_mode, atomics_mode, sm_target;
    struct cublas_workspace {
        void *memory;
        size_t bytes;
        uint32_t flags; /* GEMMLET_NO_SCRATCH for one of no bytes, which forbids the pool too */
    } workspace;
};

/* As this library last saw it, and as it is at this moment. An unknown handle has no device. */
struct cublas_state cublas_recall(const void *handle);
struct cublas_state cublas_state_of(void *handle);

/* ---- rules.c ---- */

/* Any of the GEMM calls, or cuBLASLt's. */
struct cublas_call {
    struct cublas_state state;
    int64_t count;
    const void *alpha, *beta;
    int compute, algorithm;
    gemmlet_args args; /* its sizes, matrices and flags; a type or layout that is not known is 0 */

    gemmlet_type scalar;          /* of alpha and beta, if the call fixes it; else 0 */
    bool is_light;                /* it is cuBLASLt's: C is the addend, and D is the product's C */
    bool accumulates_fast;        /* FP8's sums need not be promoted */
    const char *fault, *obstacle; /* why its descriptors are invalid, or ask for what gemmlet lacks */
};

/* These give 0 for a number that is not known. The second is the type of alpha and beta. */
gemmlet_type cublas_type(int cuda_type);
gemmlet_type cublas_scalar_type(const struct cublas_call *call);

static inline bool cublas_is_fp8(gemmlet_type type)
{
    return arch_type_is_fp8((enum arch_type)type);
}

static inline uint32_t cublas_conjugates(int op_a, int op_b)
{
    return (op_a == CUBLAS_OP_C ? GEMMLET_CONJUGATE_A : 0) | (op_b == CUBLAS_OP_C ? GEMMLET_CONJUGATE_B : 0);
}

/* Strides that cuBLAS takes, and one batch of gemmlet's does not. */
bool cublas_has_odd_strides(const struct cublas_call *call);

/* Sets the precision and invariance of a call that gemmlet may serve. For any other it gives the status where
 * there is no cuBLAS to pass it on to, and says why. */
cublas_status cublas_check(struct cublas_call *call, const char **why);

/* Of a call with f32 inputs. */
bool cublas_is_pedantic(const struct cublas_call *call);

/* ---- speed.c ---- */

/* NULL, or why the real cuBLAS would be faster at a valid call whose precision is set. */
const char *cublas_loss(const struct cublas_call *call);

/* ---- product.c ---- */

/* Changes `call->args` as it goes. */
cublas_status cublas_serve(struct cublas_call *call);

/* The status that a call with no scalars or data yet would have, and the workspace that it could use. */
cublas_status cublas_prepare(struct cublas_call *call, size_t *workspace_bytes);

#endif
