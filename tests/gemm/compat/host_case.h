/* A product of small whole numbers in host memory, with gaps between its columns, and an exact check. */
#ifndef GEMMLET_TESTS_GEMM_COMPAT_HOST_CASE_H
#define GEMMLET_TESTS_GEMM_COMPAT_HOST_CASE_H

#include "gemm/compat/blas/blas.h"

/* Has alpha 2. Whatever must not be read is NaN. `transposes` has bit 0 for A and bit 1 for B. */
struct host_product host_case(gemmlet_type type, int64_t m, int64_t n, int64_t k, int transposes,
                              double beta);

/* Whether C is right and its gaps are untouched; if not, it prints where. Frees the matrices. */
bool host_case_is_right(struct host_product product);
void host_case_free(struct host_product product);

#endif
