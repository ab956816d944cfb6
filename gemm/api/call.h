/* A call's arguments that point at memory, as a list that validation walks. */
#ifndef GEMMLET_GEMM_API_CALL_H
#define GEMMLET_GEMM_API_CALL_H

#include "gemm/api/validate.h"
#include "gemm/problem/packing.h"

enum kind { OUTPUT, INPUT, VECTOR, SCALAR, INDEX };
enum dimension { M, N, K, ONE, GROUPS, GATHERED, SCATTERED, K_BLOCKS, N_BLOCKS };
enum use { ALWAYS, MULTIPLIED, ADDED }; /* MULTIPLIED unless alpha or k is 0; ADDED unless beta is */
enum typing {
    PRODUCT,
    LIKE_B,
    SCALE,
    BIAS,
    TERM,
    WHOLE
}; /* its row in check_type; PRODUCT is for A, B and C */

struct argument {
    const char *name, *title;
    size_t from, to; /* offsets in gemmlet_args and in the problem */
    enum kind kind;
    enum dimension rows, cols;
    enum use use;
    enum typing typing;
};

enum { MOST_ARGUMENTS = 21 };

extern const char *const dimension_names[];

/* An argument that the call has. */
struct given {
    const struct argument *is;
    gemmlet_input matrix;
    int64_t size;               /* of an element */
    bool indirect;              /* it is an array of pointers */
    struct footprint footprint; /* of one entry, if it is indirect */
    gemmlet_index index;        /* of its rows, if that has any */
};

struct call {
    struct arch_device *device;
    enum arch_target target;
    const gemmlet_args *args;
    int64_t count;
    bool has_data;
    struct given *given, *end;
    struct packing packing; /* of B, if it is packed */
};

/* Checks the matrix's type, layout and steps, and sets its footprint unless it is empty. */
gemmlet_status call_measure(struct given *given, int64_t rows, int64_t cols, int64_t count);

/* Lists those that the call has, and measures them. `given` must have room for MOST_ARGUMENTS. */
gemmlet_status call_list_arguments(struct call *call);

/* Bytes from an element to the next in its row or its column; 0 if there is no next. */
static inline int64_t element_step(const struct given *given, gemmlet_layout along)
{
    const struct footprint *f = &given->footprint;
    return given->matrix.layout != along ? f->ld : f->length > given->size ? given->size : 0;
}

#endif
