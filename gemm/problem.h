/* A product that has been checked and restated in one form. */
#ifndef GEMMLET_GEMM_PROBLEM_H
#define GEMMLET_GEMM_PROBLEM_H

#include <stdbool.h>

#include "gemmlet.h"

/* A matrix as lines of neighbouring elements. A's rows, B's columns and C's rows are all called rows. */
struct matrix {
    char *data;
    int64_t ld, stride; /* bytes */
    bool by_rows;       /* its lines are rows: for an input, it is K-major */
};

/* C is row-major, unless a plan has swapped the operands again. */
struct problem {
    int64_t m, n, k, count;
    gemmlet_type type, output_type;
    struct matrix a, b, c;
    double alpha, beta;
    bool invariant; /* every sum must be taken in the plain order of k */
};

/* The same product with C transposed: B^T A^T. */
static inline struct problem problem_swapped(const struct problem *problem)
{
    struct problem swapped = *problem;
    swapped.m = problem->n;
    swapped.n = problem->m;
    swapped.a = problem->b;
    swapped.b = problem->a;
    swapped.c.by_rows = !problem->c.by_rows;
    return swapped;
}

/* Whether every line starts on a 16-byte boundary. */
static inline bool matrix_aligned(const struct matrix *matrix)
{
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
