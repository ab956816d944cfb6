/* Which number types go together in a product. */
#ifndef GEMMLET_GEMM_PROBLEM_TYPES_H
#define GEMMLET_GEMM_PROBLEM_TYPES_H

#include "arch/types.h"
#include "gemmlet.h"

/* Refuses a mixture by name, and otherwise gives the type that kernels multiply. Each type is valid or 0. */
gemmlet_status check_types(const gemmlet_args *args, double alpha, double beta, enum arch_type *type);

/* That of alpha and beta, and of the epilogue's arithmetic, for a C of type `output`. */
gemmlet_type scalar_type(gemmlet_type output);

/* Of a type that kernels multiply: "bf16", "tf32", "fp8". NULL for any other number. */
static inline const char *kernel_type_name(enum arch_type type)
{
    return arch_type_describe(type).name;
}

#endif
