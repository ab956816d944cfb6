/* A product that has been checked and restated in one form. */
#ifndef GEMMLET_GEMM_PROBLEM_PROBLEM_H
#define GEMMLET_GEMM_PROBLEM_PROBLEM_H

#include <stdbool.h>

#include "arch/types.h"
#include "gemmlet.h"

/* A matrix as lines of neighbouring elements. A's rows, B's columns and C's rows are all called rows. */
struct matrix {
    char *data;
    int64_t ld, stride; /* bytes */
    int64_t shift;      /* bytes to add to each pointer of an array */
    gemmlet_type type;  /* 0 if the problem has no such matrix */
    bool by_rows;       /* its lines are rows: for an input, it is K-major */
    bool indirect;      /* `data` is an array of pointers, `stride` bytes apart */
    bool promised;      /* and they are aligned to 16 bytes */
};

struct vector {
    const char *data;
    int64_t step, stride; /* bytes from one value, and one batch entry, to the next */
    gemmlet_type type;    /* 0 if the problem has no such vector */
};

/* The epilogue's vectors along one side of C. The second of each pair is for the gate's product. */
struct vectors {
    struct vector scales[2], biases[2];
};

/* C is row-major, unless a plan has swapped the operands again. With a gate, the operands are in the caller's
 * order instead, so that the gate stands beside B. */
struct problem {
    int64_t m, n, k, count;
    enum arch_type type; /* what kernels multiply. ARCH_E4M3 stands for every pair of FP8 formats. */
    struct matrix a, b, c;
    double alpha, beta; /* 1 for one that is on the device */
    bool invariant;     /* every sum must be taken in the plain order of k */
    bool may_cleave;    /* its f32 inputs may be multiplied as f16 limbs */

    struct matrix gate;                         /* the caller's B2 */
    struct matrix addend, saved, derivative_at; /* shaped like C */
    struct vectors rows, cols;
    const void *device_alpha, *device_beta;
    gemmlet_activation activation;
    const void *user_data;
    bool swapped; /* rows are the caller's columns */
};

/* The same product with C transposed: B^T A^T. */
struct problem problem_swapped(const struct problem *problem);

/* Moves everything in the problem on to start at that entry, row and column of C. */
void problem_skip(struct problem *problem, int64_t entry, int64_t row, int64_t col);

/* The parts of an epilogue that a problem has, as bits. */
enum epilogue_term {
    TERM_SCALE_M = 1 << 0,
    TERM_SCALE_N = 1 << 1,
    TERM_BIAS_M = 1 << 2,
    TERM_BIAS_N = 1 << 3,
    TERM_ADDEND = 1 << 4, /* beta is not 0, so the addend or C is read */
    TERM_SAVE = 1 << 5,
    TERM_DERIVATIVE = 1 << 6,
    TERM_GATE = 1 << 7
};

/* m and n are the problem's own. A gate's vectors count as their twins. */
unsigned problem_terms(const struct problem *problem);
unsigned terms_swapped(unsigned terms);

/* Whether every line is known to start on a 16-byte boundary. */
static inline bool matrix_aligned(const struct matrix *matrix)
{
    if (matrix->indirect)
        return matrix->promised && (matrix->ld | matrix->shift) % 16 == 0;
    return ((uintptr_t)matrix->data | (uintptr_t)matrix->ld | (uintptr_t)matrix->stride) % 16 == 0;
}

/* Whether its steps are within a tensor map's limits. */
static inline bool matrix_mappable(const struct matrix *matrix)
{
    return (matrix->ld | matrix->stride) >> 40 == 0;
}

/* Copies a caller's arguments, of any release, into today's struct. */
gemmlet_status read_args(const gemmlet_args *given, size_t size, gemmlet_args *args);

/* Checks and restates a call. With `has_data` false the pointers may be NULL, and are not looked behind.
 * A product with nothing to do gets a count of 0, and one that reads neither A nor B a k of 0. */
gemmlet_status problem_from_call(gemmlet_device *device, int64_t count, double alpha, double beta,
                                 const gemmlet_args *args, bool has_data, struct problem *problem);

#endif
