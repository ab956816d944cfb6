/* What the host passes to the kernel in quantise_rows.h. */
#ifndef GEMMLET_GEMM_KERNEL_QUANTISE_PARAMS_H
#define GEMMLET_GEMM_KERNEL_QUANTISE_PARAMS_H

#include "gemm/kernel/bricks.h"
#include "gemm/kernel/params.h"

enum { QUANTISE_THREADS = SCALE_BLOCK / VEC_BYTES }; /* that share a scale */

struct stepped_matrix {
    char *data;
    int64_t down, across; /* bytes to the next row, and to the next column */
};

struct quantise_params {
    int64_t first_block;
    int64_t m, k, row_scales;
    struct stepped_matrix from, values, scales;
    int type; /* enum arch_type, of `from` */
    int powers_of_two;
};

#endif
