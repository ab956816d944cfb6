/* A batch of small whole numbers on the device, each way of handing it to cuBLAS, and an exact check. */
#ifndef GEMMLET_TESTS_GEMM_COMPAT_CUBLAS_CASE_H
#define GEMMLET_TESTS_GEMM_COMPAT_CUBLAS_CASE_H

#include <cublas_v2.h>

#include "tests/gemm/compat/support.h"

struct kind {
    gemmlet_type input, output, scalar;
    cublasComputeType_t compute;
};

enum form { SINGLE, BATCHED, STRIDED, F32_EX, SINGLE_EX, BATCHED_EX, STRIDED_EX, FORMS };

enum { CASE_COUNT = 3 };

/* A test sets the first group, and may change the second once the case is open. */
struct cublas_case {
    struct kind kind;
    enum form form;
    bool wide; /* the _64 twin */
    bool scalars_on_device;
    int m, n, k, gap; /* the gap follows each column, and each entry */
    int skew;         /* more elements after each entry */
    cublasOperation_t op_a, op_b;
    double beta; /* alpha is 2 */

    int count;
    cublasGemmAlgo_t algorithm;
    const void *alpha_at, *beta_at;
    struct operand {
        gemmlet_type type;
        int ld;
        long long stride, elements;
        double *values; /* on the host; NaN where they must not be read, if the type has it */
        char *memory, *first;
        void *pointers;
    } a, b, c;

    gemmlet_device *device;
    double scalars[2]; /* room for any type */
    void *device_scalars;
};

void case_open(struct cublas_case *test, gemmlet_device *device);
cublasStatus_t case_call(const struct cublas_case *test, cublasHandle_t handle);

/* Whether all of C's memory holds the product, or if it was not `computed`, what it held at first. The call
 * must be complete, or on the default stream. */
bool case_is_right(const struct cublas_case *test, bool computed);
void case_close(struct cublas_case *test);

#endif
