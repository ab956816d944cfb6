/* Which number types go together in a product. */
#ifndef GEMMLET_GEMM_PROBLEM_TYPES_H
#define GEMMLET_GEMM_PROBLEM_TYPES_H

#include "gemm/problem/spelling.h"

/* Refuses a mixture by name, and otherwise gives the type that kernels multiply. */
gemmlet_status check_types(struct input_types inputs, gemmlet_type c, bool may_round, enum arch_type *type);

/* "f16, bf16 or f32", from bit t for the type t. */
struct spelling list_types(unsigned types);

/* That of alpha and beta, and of the epilogue's arithmetic, for a C of type `output`. */
gemmlet_type scalar_type(gemmlet_type output);

/* Of a type that kernels multiply: "bf16", "tf32", "fp8". NULL for any other number. */
static inline const char *kernel_type_name(enum arch_type type)
{
    return arch_type_describe(type).name;
}

#endif
