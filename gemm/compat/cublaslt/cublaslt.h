/* cuBLASLt's descriptors, with its numbers.
 *
 * Where the real cuBLASLt is loaded they are its own, and are read through its calls. Elsewhere they are the
 * structs here, which fit the room that its header gives them. */
#ifndef GEMMLET_GEMM_COMPAT_CUBLASLT_CUBLASLT_H
#define GEMMLET_GEMM_COMPAT_CUBLASLT_CUBLASLT_H

#include "gemm/compat/cublas/cublas.h"

enum { LT_ORDER_COL, LT_ORDER_ROW };
enum { LT_BATCH_STRIDED, LT_BATCH_POINTERS };
enum { LT_FILL_FULL = 2 };
enum {
    LT_SCALE_SCALAR = 0,
    LT_SCALE_OUTER = 3,
    LT_SCALE_LINES = 4,  /* VEC128 */
    LT_SCALE_SQUARES = 5 /* BLK128x128 */
};
enum { LT_PLAIN = 1, LT_RELU = 2, LT_BIAS = 4, LT_GELU = 32, LT_DGELU = 64, LT_AUX = 128 };

typedef void *lt_pointer;

/* Each attribute's member, type, number and default, with the wide ones first. */
#define LT_PRODUCT_ATTRIBUTES(X)                         \
    X(bias, lt_pointer, 8, NULL)                         \
    X(bias_stride, int64_t, 10, 0)                       \
    X(aux, lt_pointer, 11, NULL)                         \
    X(aux_ld, int64_t, 12, 0)                            \
    X(aux_stride, int64_t, 13, 0)                        \
    X(alpha_stride, int64_t, 14, 0)                      \
    X(a_scale, lt_pointer, 17, NULL)                     \
    X(b_scale, lt_pointer, 18, NULL)                     \
    X(c_scale, lt_pointer, 19, NULL)                     \
    X(d_scale, lt_pointer, 20, NULL)                     \
    X(d_amax, lt_pointer, 21, NULL)                      \
    X(aux_scale, lt_pointer, 23, NULL)                   \
    X(aux_amax, lt_pointer, 24, NULL)                    \
    X(out_scale, lt_pointer, 36, NULL)                   \
    X(emulation, lt_pointer, 38, NULL)                   \
    X(compute, int32_t, 0, 0)                            \
    X(scalar_type, int32_t, 1, 0)                        \
    X(pointer_mode, int32_t, 2, CUBLAS_POINTERS_ON_HOST) \
    X(op_a, int32_t, 3, CUBLAS_OP_N)                     \
    X(op_b, int32_t, 4, CUBLAS_OP_N)                     \
    X(op_c, int32_t, 5, CUBLAS_OP_N)                     \
    X(fill, int32_t, 6, LT_FILL_FULL)                    \
    X(epilogue, int32_t, 7, LT_PLAIN)                    \
    X(sm_target, int32_t, 15, 0)                         \
    X(aux_type, int32_t, 22, -1)                         \
    X(bias_type, int32_t, 26, -1)                        \
    X(a_scale_mode, int32_t, 31, LT_SCALE_SCALAR)        \
    X(b_scale_mode, int32_t, 32, LT_SCALE_SCALAR)        \
    X(c_scale_mode, int32_t, 33, LT_SCALE_SCALAR)        \
    X(d_scale_mode, int32_t, 34, LT_SCALE_SCALAR)        \
    X(aux_scale_mode, int32_t, 35, LT_SCALE_SCALAR)      \
    X(out_scale_mode, int32_t, 37, LT_SCALE_SCALAR)      \
    X(fast_accumulation, int8_t, 25, 0)

#define LT_MATRIX_ATTRIBUTES(X)        \
    X(rows, int64_t, 2, 0)             \
    X(cols, int64_t, 3, 0)             \
    X(ld, int64_t, 4, 0)               \
    X(stride, int64_t, 6, 0)           \
    X(plane, int64_t, 7, 0)            \
    X(type, int32_t, 0, 0)             \
    X(order, int32_t, 1, LT_ORDER_COL) \
    X(count, int32_t, 5, 1)            \
    X(batch_mode, int32_t, 8, LT_BATCH_STRIDED)

/* Only the first counts. gemmlet takes any alignment, and adds split-K's slices in the compute type. */
#define LT_PREFERENCE_ATTRIBUTES(X)     \
    X(workspace_bytes, uint64_t, 1, 0)  \
    X(implementations, int64_t, 12, -1) \
    X(search_mode, uint32_t, 0, 0)      \
    X(reductions, uint32_t, 3, 7)       \
    X(a_alignment, uint32_t, 5, 256)    \
    X(b_alignment, uint32_t, 6, 256)    \
    X(c_alignment, uint32_t, 7, 256)    \
    X(d_alignment, uint32_t, 8, 256)    \
    X(waves, float, 9, 0)

/* `mark` tells these from the real one's. */
#define LT_MEMBER(member, type, number, usual) type member;
struct lt_product {
    uint64_t mark;
    LT_PRODUCT_ATTRIBUTES(LT_MEMBER)
};
struct lt_matrix {
    uint64_t mark;
    LT_MATRIX_ATTRIBUTES(LT_MEMBER)
};
struct lt_preference {
    uint64_t mark;
    LT_PREFERENCE_ATTRIBUTES(LT_MEMBER)
};

enum lt_kind { LT_PRODUCT, LT_MATRIX, LT_PREFERENCE };

bool lt_is_own(enum lt_kind kind, const void *descriptor);

/* Copies a descriptor of either library into its kind's struct. `real` is a function of the cuBLASLt that the
 * caller uses, or NULL. False if it is no such descriptor. */
bool lt_read(enum lt_kind kind, const void *descriptor, shim_function real, void *to);

/* Whether the real cuBLASLt has taken an attribute that is not listed here, which could mean anything. */
bool lt_has_met_the_unknown(void);

/* ---- block_scales.c ---- */

static inline bool lt_scales_blocks(int mode)
{
    return mode == LT_SCALE_LINES || mode == LT_SCALE_SQUARES;
}

/* Once the rest of the call is known, since it may be transposed. */
void lt_take_block_scales(struct cublas_call *call, const struct lt_product *product);

#endif
