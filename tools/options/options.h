/* Command-line options, from one table that also gives the help text. */
#ifndef GEMMLET_TOOLS_OPTIONS_OPTIONS_H
#define GEMMLET_TOOLS_OPTIONS_OPTIONS_H

#include <stdio.h>

#include "gemmlet.h"

/* A mistake on the command line. Every other failure is EXIT_FAILURE. */
enum { EXIT_USAGE = 2 };

/* A table ends with a NULL name. */
struct option_spec {
    const char *name;  /* "-m" or "--type" */
    const char *value; /* its name in the help, or NULL for a switch */
    const char *help;
    gemmlet_status (*read)(const char *text, void *to);
    void *to;
};

/* Reads `count` words: "--name value", "--name=value", "-m value" or "-mvalue". `more` is a second table, or
 * NULL. */
gemmlet_status options_parse(const struct option_spec *options, const struct option_spec *more, int count,
                             char **words);
void options_print(const struct option_spec *options, FILE *file);

/* How every program ends: prints a failure's message after the program's name, and gives the exit code.
 * GEMMLET_ERROR_ARGUMENT is EXIT_USAGE. Output that could not be written is a failure too. */
int program_exit_code(const char *program, gemmlet_status status);

/* Readers, with what `to` points at. */
gemmlet_status option_switch(const char *text, void *to);   /* bool */
gemmlet_status option_text(const char *text, void *to);     /* const char * */
gemmlet_status option_positive(const char *text, void *to); /* int64_t */
gemmlet_status option_count(const char *text, void *to);    /* int64_t, from 0 */
gemmlet_status option_bytes(const char *text, void *to);    /* int64_t, such as 0, 4096, 64K, 32MiB or 1G */
gemmlet_status option_bits(const char *text, void *to);     /* uint64_t, in decimal or after 0x */
gemmlet_status option_real(const char *text, void *to);     /* double, finite */
gemmlet_status option_type(const char *text, void *to);     /* struct input_types */
gemmlet_status option_output(const char *text, void *to);   /* gemmlet_type */
gemmlet_status option_layout(const char *text, void *to);   /* struct shape_layout */
gemmlet_status option_epilogue(const char *text, void *to); /* struct epilogue_parts */
gemmlet_status option_pointers(const char *text, void *to); /* enum shape_pointers */
gemmlet_status option_matrices(const char *text, void *to); /* unsigned, as in a shape */
gemmlet_status option_data(const char *text, void *to);     /* enum data_kind */
gemmlet_status option_group_sizes(const char *text, void *to); /* const struct group_sizes * */

/* The rows that describe a product but for its sizes, which every command that takes a `struct shape` has.
 * `beta` is a double that starts as NaN. */
// clang-format off
#define SHAPE_OPTIONS(shape, beta) \
    {"--type", "TYPE", "of A and B, such as f16, tf32, split, i8, cf32, e4m3xe5m2, f32xbf16 " \
     "or bf16/q4 (default: bf16)", \
     option_type, &(shape).type}, \
    {"--out-type", "TYPE", "of C (default: the narrower input's; i32 for i8, bf16 for FP8)", \
     option_output, &(shape).out}, \
    {"--layout", "XY", "nn, nt, tn or tt, where t transposes a row-major A or B; cuBLAS's TN is nt " \
     "(default: nn)", \
     option_layout, &(shape).layout}, \
    {"--epilogue", "PARTS", "such as bias_n+gelu_tanh, silu+gate or groups_m+gather (default: none)", \
     option_epilogue, &(shape).epilogue}, \
    {"--group-sizes", "LIST", "with groups_m or groups_k, such as 3,0,12 (default: --batch uneven groups)", \
     option_group_sizes, (void *)&(shape).group_sizes}, \
    {"--pointers", "KIND", "a batch as arrays of pointers: any, or aligned to 16 bytes", \
     option_pointers, &(shape).pointers}, \
    {"--beta", "X", "C = alpha A B + beta C (default: 0, or 1 with an addend)", option_real, &(beta)}, \
    {"--lda", "N", "elements from one line of A to the next (default: no padding)", \
     option_positive, &(shape).lda}, \
    {"--ldb", "N", "the same for B", option_positive, &(shape).ldb}, \
    {"--ldc", "N", "the same for C", option_positive, &(shape).ldc}, \
    {"--unaligned", "ABC", "the matrices whose addresses are not multiples of 16 bytes", \
     option_matrices, &(shape).unaligned}, \
    {"--shared", "A|B", "the input that the whole batch shares", option_matrices, &(shape).shared}
// clang-format on

#endif
