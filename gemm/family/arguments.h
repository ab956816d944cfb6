/* A problem as kernels see it. */
#ifndef GEMMLET_GEMM_FAMILY_ARGUMENTS_H
#define GEMMLET_GEMM_FAMILY_ARGUMENTS_H

#include "gemm/family/grid.h"
#include "gemm/kernel/params.h"

struct divider divider(int64_t by);

struct array array_argument(const struct matrix *matrix, int64_t rows, int64_t cols);

/* The parameters that follow from a problem whose m and n fit an int, and from its grid. The rest are zero.
 */
struct gemm_params problem_arguments(const struct problem *problem, const struct config *config,
                                     const struct variant *variant, const struct grid *grid);

#endif
