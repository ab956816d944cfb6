/* A product to try: its matrices on the host and the device, and the check of its result against OpenBLAS. */
#ifndef GEMMLET_TOOLS_HARNESS_TRIAL_H
#define GEMMLET_TOOLS_HARNESS_TRIAL_H

#include <stdbool.h>

#include "gemmlet.h"

enum trial_fill {
    TRIAL_INTEGERS, /* small enough for every sum to be exact: any difference is a fault */
    TRIAL_RANDOM    /* normally distributed: each element is held to a bound */
};

struct trial_matrix {
    gemmlet_type type;
    gemmlet_layout layout;
    int64_t pad;    /* elements of NaN after each row or column; ld is the tight one plus this */
    int64_t gap;    /* elements of NaN between batch entries */
    int64_t offset; /* elements from a 256-byte boundary to the first one */
    bool shared;    /* A or B: one matrix for the whole batch */
    bool at_end;    /* the last element ends the allocation: no padding or guard follows it */
    /* If not NULL, every entry's values in place of the fill's, even where alpha or beta is 0. Each is exact
     * in `type`. The fill still says how the result is compared. */
    double (*value)(int64_t row, int64_t column);
};

struct trial_spec {
    int64_t m, n, k, count;
    double alpha, beta;
    struct trial_matrix a, b, c;
    enum trial_fill fill;
    uint64_t seed;
};

struct trial_verdict {
    bool right;          /* every element compared is within its bound, and padding and guards are intact */
    int64_t compared;    /* elements */
    double error, bound; /* of the element that comes nearest to its bound, or passes it furthest */
    char fault[256];     /* if wrong: the first fault, with its position and both values */
};

struct trial;

/* Fills the matrices and uploads them between guard bytes. C holds NaN if beta is 0, and A and B do if
 * alpha is 0. Any stream may use them on return. The host keeps no copy. */
gemmlet_status trial_create(gemmlet_device *device, const struct trial_spec *spec, struct trial **trial);
void trial_destroy(struct trial *trial); /* NULL is allowed */

/* The sizes and matrices, with every other field zero. */
gemmlet_args trial_args(const struct trial *trial);

/* Puts back C's first contents, so that no product can pass on the work of an earlier one. */
gemmlet_status trial_reset(struct trial *trial);

/* Both compare the device's C with the result of one product. The caller has waited for its stream.
 * The second looks where sampled rows and columns of sampled entries cross, the first and last included,
 * and takes well under a second for any k up to millions. The reference is kept for the next check. */
gemmlet_status trial_check(struct trial *trial, struct trial_verdict *verdict);
gemmlet_status trial_check_sample(struct trial *trial, struct trial_verdict *verdict);

#endif
