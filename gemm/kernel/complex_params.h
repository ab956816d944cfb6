/* What the host passes to the kernel in complex.h. */
#ifndef GEMMLET_GEMM_KERNEL_COMPLEX_PARAMS_H
#define GEMMLET_GEMM_KERNEL_COMPLEX_PARAMS_H

#include "gemm/kernel/params.h"

enum { COMPLEX_ROWS = 4 }; /* of one column, that a thread handles */

enum complex_task { COMPLEX_COPY, COMPLEX_EXPAND, COMPLEX_FINISH, COMPLEX_MULTIPLY };

struct complex_params {
    int task;              /* enum complex_task */
    int bytes;             /* of an element */
    int rows;              /* of one matrix of `to`, before any expansion */
    int units, first_unit; /* a unit is one thread's work */
    struct divider cols, bands;
    struct array to, from; /* `to` has rows for lines. To multiply, `from` is A. */
    /* x + iy expands to the rows (x, signs[0] y) and (signs[1] y, signs[2] x). To multiply, the first two are
     * those of A's and B's imaginary parts. */
    double signs[3];
    int tf32; /* to multiply, the inputs are rounded to it */
    int64_t k;
    struct array b, addend;
    double scalars[2][2]; /* alpha and beta, real part first */
    const char *device_scalars[2];
};

#endif
