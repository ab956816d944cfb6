/* A product's number types and epilogue: how they are spelled, and which types go together. */
#ifndef GEMMLET_GEMM_PROBLEM_TYPES_H
#define GEMMLET_GEMM_PROBLEM_TYPES_H

#include "gemm/problem/problem.h"

/* ---- The one spelling that shape lists, the command line, the log and tuning files share.
 * Reading ignores letter case, and a refusal lists the choices. ---- */

/* "bf16"; "tf32" and "split", which are f32 at another precision, as "ctf32" and "csplit" are cf32; or A's
 * type and B's, as in "e4m3xe5m2".
 * Any scaling follows a slash: "bf16/q4", "e4m3/block128". */
struct input_types {
    gemmlet_type input;
    gemmlet_type second; /* B's, or 0 if it is the same */
    gemmlet_precision precision : 16;
    int scaling : 16; /* enum scaling */
};

/* "bias_n+gelu_tanh", "addend+relu"; "none" or nothing for a plain product. */
struct epilogue_parts {
    unsigned terms; /* bits of enum epilogue_term */
    gemmlet_activation activation;
};

/* Returned by value, so `.text` can be an argument of printf. */
struct spelling {
    char text[112];
};

gemmlet_status input_types_read(const char *text, struct input_types *types);
gemmlet_status output_type_read(const char *text, gemmlet_type *type);
gemmlet_status epilogue_read(const char *text, struct epilogue_parts *epilogue);

struct spelling input_types_spell(struct input_types types);
struct spelling epilogue_spell(struct epilogue_parts epilogue); /* empty for a plain product */

/* C's type where none is named: i32 for i8, bf16 for FP8, and otherwise the narrower input's. */
gemmlet_type usual_output(struct input_types types);

/* ---- Which types go together ---- */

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
