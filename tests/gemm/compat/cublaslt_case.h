/* A product of small whole numbers on the device, its descriptors for cuBLASLt, and a check. */
#ifndef GEMMLET_TESTS_GEMM_COMPAT_CUBLASLT_CASE_H
#define GEMMLET_TESTS_GEMM_COMPAT_CUBLASLT_CASE_H

#include <cublasLt.h>

#include "tests/gemm/compat/support.h"

/* A test may set the first group. A vector is a matrix of one column. */
struct lt_array {
    gemmlet_type type;
    bool by_rows, shared;
    int gap; /* after each line */

    int64_t rows, cols, ld, stride, elements;
    double *values; /* on the host; NaN in the gaps, if the type has it */
    void *data, *pointers;
    cublasLtMatrixLayout_t layout;
};

/* A test sets the first group, and the arrays' types default to A's, and then to D's. */
struct lt_case {
    int m, n, k, count;
    cublasComputeType_t compute;
    cublasOperation_t op_a, op_b;
    cublasLtEpilogue_t epilogue;
    double alpha, beta;
    bool scalars_on_device, in_place, by_pointers;
    /* The last three have a scale for each 128 of k, and the last two for each 128 of A's rows or B's
     * columns. */
    enum { UNSCALED, TENSOR_SCALES, OUTER_SCALES, LINE_SCALES, SQUARES_OF_A, SQUARES_OF_B } scales;
    struct lt_array a, b, c, d, bias, aux, a_scale, b_scale;
    void *stream, *workspace;
    size_t workspace_bytes;

    gemmlet_device *device;
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t product;
    double scalars[2]; /* room for any type */
    void *device_scalars;
    const void *alpha_at, *beta_at;
};

#define SET(kind, descriptor, attribute, type, value) \
    assert_int_equal(cublasLt##kind##SetAttribute(descriptor, attribute, &(type){value}, sizeof(type)), 0)

void lt_open(struct lt_case *t, gemmlet_device *device, cublasLtHandle_t handle);
cublasStatus_t lt_heuristic(const struct lt_case *t, cublasLtMatmulHeuristicResult_t *result);
cublasStatus_t lt_call(const struct lt_case *t, const cublasLtMatmulAlgo_t *algorithm);

/* Whether D and a saved z hold the product, or if it was not `computed` what they held at first, and nothing
 * else has changed. */
bool lt_is_right(const struct lt_case *t, bool computed);
void lt_close(struct lt_case *t);

/* cublaslt_double.c. Its product gives a status that gemmlet never does. */
#define DOUBLE_STATUS CUBLAS_STATUS_LICENSE_ERROR
int double_calls_back(__typeof__(&cublasLtMatmul) matmul, const struct lt_case *t);

#endif
