/* What the host passes to a kernel for an epilogue of the user's own. */
#ifndef GEMMLET_GEMM_KERNEL_USER_PARAMS_H
#define GEMMLET_GEMM_KERNEL_USER_PARAMS_H

#include "arch/dialect.h"

/* The maths functions that the user may call are numbered as activations are, and then so. */
enum user_maths { USER_EXP = 16, USER_TANH };

/* The user's function as host code. `maths` is user_maths. */
typedef double user_host_function(double (*maths)(int function, bool wide, double x), double z, int64_t row,
                                  int64_t col, int64_t entry, const void *data);

struct user_params {
    const void *data;         /* gemmlet_args.epilogue_data */
    user_host_function *host; /* on the emulator */
};

#endif
