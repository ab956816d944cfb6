/* The plan key: all that a plan depends on. */
#ifndef GEMMLET_GEMM_PROBLEM_KEY_H
#define GEMMLET_GEMM_PROBLEM_KEY_H

#include "gemm/problem/problem.h"

enum { SCRATCH_ALIGNMENT = 256, CACHE_LINE = 128 };

/* The most scratch memory that any plan uses. Inputs that need more are packed in panels. */
#define SCRATCH_CAP ((int64_t)128 << 20)

struct traits {
    int32_t type; /* gemmlet_type */
    int32_t by_rows, aligned;
    int32_t shared;       /* one matrix for the whole batch */
    int32_t mappable;     /* by TMA */
    int32_t ld_alignment; /* in bytes, up to a cache line */
};

/* Plans are cached by its bytes, so it has no padding. */
struct plan_key {
    int64_t m, n, k, count;
    int64_t scratch_limit;
    int32_t type;       /* enum arch_type, as in the problem */
    int32_t terms;      /* bits of enum epilogue_term */
    int16_t activation; /* gemmlet_activation */
    int16_t precision;  /* gemmlet_precision */
    bool invariant, has_user_epilogue, has_device_scalars;
    bool odd_addend; /* the addend differs from C in type or layout, or is out of TMA's reach */
    union {
        struct traits inputs[2]; /* a further operand counts as part of the one beside which it stands */
        struct {
            struct traits a, b;
        };
    };
    struct traits c;
};

struct plan_key plan_key_of(const struct problem *problem, int64_t scratch_limit);

/* As a kernel sees it that computes the transpose of C if `swap`. */
struct plan_key plan_key_for(const struct plan_key *key, bool swap);

#endif
