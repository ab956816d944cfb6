/* A product that has been checked and restated in one form. */
#ifndef GEMMLET_GEMM_PROBLEM_PROBLEM_H
#define GEMMLET_GEMM_PROBLEM_PROBLEM_H

#include <stdbool.h>

#include "gemm/kernel/bricks.h"
#include "gemm/kernel/variant.h"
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
    bool conjugated;
    gemmlet_index index; /* of its lines, if it has any rows */
};

struct vector {
    const char *data;
    int64_t step, stride; /* bytes from one value, and one matrix of the batch, to the next */
    gemmlet_type type;    /* 0 if the problem has no such vector */
};

/* The epilogue's vectors along one side of C, for each product. */
struct vectors {
    struct vector scales[2], biases[2];
};

enum { MOST_TOKENS = 1 << 30 }; /* along a group axis */

/* C is row-major, unless a plan has swapped the operands again. With a gate, groups or scaling, the operands
 * are in the caller's order instead, so that a third stands beside B. */
struct problem {
    int64_t m, n, k, count;
    enum arch_type type;         /* what kernels multiply. ARCH_E4M3 stands for every pair of FP8 formats. */
    gemmlet_precision precision; /* GEMMLET_PRECISION_FULL wherever another would change nothing */
    union {
        struct matrix operands[MAX_OPERANDS];
        struct {
            struct matrix a, b, b2;
        };
    };
    struct matrix c;
    /* Quantised weights pass for a K-major matrix of A's type, whose `ld` is packing_ld. If they have an
     * order, k is their depth, and A can be read only through that order. */
    int scaling; /* enum scaling */
    struct vector order;
    struct matrix block_scales[MAX_OPERANDS]; /* each with its operand's first row as its `shift` */
    double alpha, beta;                       /* 1 for one that is on the device */
    double alpha_imag, beta_imag; /* a complex problem has complex matrices, but its `type` is real */
    int sm_limit;                 /* 0 if all may be used */
    bool invariant;               /* every sum must be taken in the plain order of k */

    /* Shaped like C. `partial` holds the sums of the panels of k before this one. */
    struct matrix addend, saved, derivative_at, partial;
    struct vectors rows, cols;
    const void *device_alpha, *device_beta;
    gemmlet_activation activation;
    float gate_limit;
    bool has_user_epilogue;
    const void *user_data;
    enum group_axis group_axis; /* `count` is then the number of groups */
    const int32_t *group_ends;
    bool clears_unused; /* the tokens of C after the last group, which are lines */
    bool swapped;       /* rows are the caller's columns */
};

/* Whether an operand's rows are C's rows, as A's are, and not its columns. */
static inline bool runs_along_m(const struct problem *problem, int operand)
{
    return operand == OPERAND_A || (operand != OPERAND_B && problem->swapped);
}

/* What beta multiplies. */
static inline const struct matrix *addend_of(const struct problem *problem)
{
    return problem->addend.type ? &problem->addend : &problem->c;
}

/* The same product with C transposed: B^T A^T. */
struct problem problem_swapped(const struct problem *problem);

/* Moves everything in the problem but its groups' ends on to start at that index of the batch, row and column
 * of C, and k. */
void problem_skip(struct problem *problem, int64_t batch, int64_t row, int64_t col, int64_t k);

/* The parts of an epilogue that a problem has, and how it is grouped, as bits. */
enum epilogue_term {
    TERM_SCALE_M = 1 << 0,
    TERM_SCALE_N = 1 << 1,
    TERM_BIAS_M = 1 << 2,
    TERM_BIAS_N = 1 << 3,
    TERM_ADDEND = 1 << 4, /* beta is not 0, so the addend or C is read */
    TERM_SAVE = 1 << 5,
    TERM_DERIVATIVE = 1 << 6,
    TERM_GATE = 1 << 7,
    TERM_PARTIAL = 1 << 8, /* only in the key of a last panel of k, which adds the earlier ones' sums */
    TERM_GROUPS_M = 1 << 9,
    TERM_GROUPS_N = 1 << 10, /* only after a swap */
    TERM_GROUPS_K = 1 << 11,
    TERM_GATHER = 1 << 12,
    TERM_SCATTER = 1 << 13,
    GROUP_TERMS = TERM_GROUPS_M | TERM_GROUPS_N | TERM_GROUPS_K | TERM_GATHER | TERM_SCATTER
};

/* m and n are the problem's own. The second product's vectors count as their twins. */
unsigned problem_terms(const struct problem *problem);

/* Whether every line starts on a 16-byte boundary, provided that any array of pointers holds such addresses.
 */
static inline bool matrix_may_align(const struct matrix *matrix)
{
    uintptr_t starts =
        matrix->indirect ? (uintptr_t)matrix->shift : (uintptr_t)matrix->data | (uintptr_t)matrix->stride;
    return (starts | (uintptr_t)matrix->ld) % 16 == 0;
}

/* Whether that is known. */
static inline bool matrix_aligned(const struct matrix *matrix)
{
    return matrix_may_align(matrix) && (!matrix->indirect || matrix->promised);
}

/* Whether its steps are within the limits of a tensor map, or of the warps that gather in its place. */
static inline bool matrix_mappable(const struct matrix *matrix)
{
    return (matrix->ld | matrix->stride) >> (matrix->index.rows ? 32 : 40) == 0;
}

/* A map clips a group by sliding its matrix back by up to this many lines, which must not pass address 0. */
static inline bool matrix_may_slide(const struct matrix *matrix, int64_t lines)
{
    return !matrix->data ||
           (double)(uintptr_t)matrix->data > (double)lines * (double)matrix->ld + ARCH_TENSOR_ORIGIN;
}

/* ---- The plan key, which is all that a plan depends on ---- */

enum { SCRATCH_ALIGNMENT = 256, CACHE_LINE = 128 };

/* The most scratch memory that any plan uses. Inputs that need more are packed in panels. */
#define SCRATCH_CAP ((int64_t)128 << 20)

struct traits {
    int32_t type; /* gemmlet_type */
    int32_t by_rows, aligned;
    int32_t shared;       /* one matrix for the whole batch */
    int32_t mappable;     /* by TMA */
    int32_t ld_alignment; /* in bytes, up to a cache line; under 16 unless matrix_may_align */
};

/* For a real product that is a panel of a complex one, the fields of the complex one's tuning key. */
struct tuned_as {
    int64_t sizes[4];
    int32_t layout, unaligned, shared;
    int16_t type, terms; /* type is 0 for any other product */
};

/* Whether a complex product's expanded input is K-major. FMA's operands are better lying different ways. */
static inline bool expands_k_major(enum arch_type type, gemmlet_precision precision)
{
    return type != ARCH_F32 || precision == GEMMLET_PRECISION_SPLIT;
}

/* Plans are cached by its bytes, so it has no padding. */
struct plan_key {
    int64_t m, n, k, count;
    int64_t scratch_limit;
    int32_t sm_limit;
    int16_t type;       /* enum arch_type, as in the problem */
    int16_t terms;      /* bits of enum epilogue_term */
    int16_t activation; /* gemmlet_activation */
    int16_t precision;  /* gemmlet_precision */
    bool invariant, has_user_epilogue, has_device_scalars;
    bool odd_matrix; /* a matrix of the epilogue differs from C in type or layout, or is out of TMA's reach */
    int32_t scaling;
    int16_t is_ordered;
    bool follows_panel, is_full; /* a complex product's later panels take the `full` of its first */
    union {
        struct traits inputs[2]; /* a further operand counts as part of the one beside which it stands */
        struct {
            struct traits a, b;
        };
    };
    struct traits c;
    struct tuned_as tuned_as;
};

static inline enum group_axis key_group_axis(const struct plan_key *key)
{
    return (enum group_axis)__builtin_ffs((key->terms / TERM_GROUPS_M) & 7);
}

struct plan_key plan_key_of(const struct problem *problem, int64_t scratch_limit);

/* As a kernel sees it that computes the transpose of C if `swap`. */
struct plan_key plan_key_for(const struct plan_key *key, bool swap);

#endif
