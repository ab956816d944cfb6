/* A product to try: its matrices on the host and the device, and the check of its result against OpenBLAS. */
#ifndef GEMMLET_TOOLS_HARNESS_TRIAL_H
#define GEMMLET_TOOLS_HARNESS_TRIAL_H

#include <stdbool.h>

#include "tools/harness/data.h"

enum trial_fill {
    TRIAL_INTEGERS, /* small enough for every sum to be exact; so is the check, as far as the arithmetic is */
    TRIAL_RANDOM,   /* normally distributed, but never tiny: each element is held to a bound */
    TRIAL_REAL /* as in programs, with tiny and subnormal values: A has the spec's `data`, and the rest are
                  normal */
};

/* How the matrices of a batch's entries are found. Vectors always have a stride. */
enum trial_batch {
    TRIAL_STRIDED,
    TRIAL_POINTERS,        /* arrays of pointers, out of order, to entries moved on by 0 to 3 elements each */
    TRIAL_ALIGNED_POINTERS /* gaps and offsets are rounded up, so that each is a multiple of 16 bytes */
};

/* Whose memory an addend or a derivative_at is. */
enum trial_home { TRIAL_APART, TRIAL_IN_C, TRIAL_IN_SAVE_Z };

/* Padding, gaps and guards are bytes of 0xff: NaN, or -1 in an integer type. */
struct trial_matrix {
    gemmlet_type type; /* 0 leaves a matrix of the epilogue out */
    gemmlet_layout layout;
    int64_t pad;          /* elements after each row or column; ld is the tight one plus this */
    int64_t gap;          /* elements between batch entries */
    int64_t offset;       /* elements from a 256-byte boundary to the first one */
    bool shared;          /* an input: one matrix for the whole batch */
    bool at_end;          /* the last element ends the allocation: no padding or guard follows it */
    enum trial_home home; /* unless it is apart, that output's fields count in place of the others here */
    /* If not NULL, every entry's values in place of the fill's, even where alpha or beta is 0. Each is exact
     * in `type`. The fill still says how the result is compared. */
    double (*value)(int64_t row, int64_t column);
    int64_t only_entry; /* if not 0, `value` serves this entry alone */
};

/* The fields are as in a matrix of one row. */
struct trial_vector {
    gemmlet_type type; /* 0 leaves it out */
    int64_t gap, offset;
    bool single, shared, at_end;
    double (*value)(int64_t row, int64_t column);
};

/* The host's twin of an epilogue of the user's own, which the caller names in the arguments. */
struct trial_function {
    double (*apply)(double z, int64_t row, int64_t column, int64_t entry, const void *data); /* or NULL */
    const void *data; /* in host memory */
    double slope;     /* the most that the result moves for each unit of z */
    double error;     /* of the device's version, as a share of the larger of |z| and |result|; 0 if exact */
};

struct arena;
struct helper;

/* The fields that gemmlet_args has too mean what they do there. */
struct trial_spec {
    int64_t m, n, k, count;
    double alpha, beta;
    struct trial_matrix a, b, c; /* f32 against a 16-bit type asks for GEMMLET_ROUND_INPUT */
    enum trial_fill fill;
    enum data_kind data;
    uint64_t seed;
    gemmlet_precision precision;
    enum trial_batch batch;

    struct trial_vector scale_m, scale_n, bias_m, bias_n, scale_n2, bias_n2;
    struct trial_matrix addend, save_z, derivative_at, b2;
    bool device_alpha, device_beta; /* the scalar is put in device memory */
    gemmlet_activation activation;
    struct trial_function own;

    /* For those who make many large trials. Each may be zero. */
    struct arena *arena;
    const struct helper *filler;
    int sampled_lines; /* the most rows, and columns, in a sample: 128 by default */
};

struct trial_verdict {
    bool right;          /* every element compared is within its bound, and padding and guards are intact */
    int64_t compared;    /* elements */
    double error, bound; /* of the element that comes nearest to its bound, or passes it furthest */
    char fault[256];     /* if wrong: the first fault, with its position and both values */
};

struct trial;

/* Fills the matrices and uploads them between guard bytes. What the product must not read is blank like
 * them: the addend if beta is 0, an output that is no input, and A, B and the scales if alpha is 0.
 * Any stream may use them on return. The host keeps no copy. */
gemmlet_status trial_create(gemmlet_device *device, const struct trial_spec *spec, struct trial **trial);
void trial_destroy(struct trial *trial); /* NULL is allowed */

/* The sizes, matrices, epilogue and precision, and the flags that they need: add others with |=.
 * The stream, workspace, configuration and the fields of an epilogue of the user's own are zero. */
gemmlet_args trial_args(const struct trial *trial);

/* Puts back the outputs' first contents, so that no product can pass on the work of an earlier one. */
gemmlet_status trial_reset(struct trial *trial);

/* Both compare C, and save_z, with the result of one product. The caller has waited for its stream.
 * The second looks where sampled rows and columns of sampled entries cross, the first and last included,
 * and takes well under a second for any k up to millions. The reference is kept for the next check. */
gemmlet_status trial_check(struct trial *trial, struct trial_verdict *verdict);
gemmlet_status trial_check_sample(struct trial *trial, struct trial_verdict *verdict);

#endif
