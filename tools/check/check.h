/* A check of one product: its matrices on the device, and the comparison of its result with OpenBLAS's. */
#ifndef GEMMLET_TOOLS_CHECK_CHECK_H
#define GEMMLET_TOOLS_CHECK_CHECK_H

#include <stdbool.h>

#include "tools/common/data.h"

enum check_fill {
    CHECK_INTEGERS, /* small enough for every sum to be exact; so is the check, as far as the arithmetic is */
    CHECK_RANDOM,   /* normally distributed, but never tiny: each element is held to a bound */
    CHECK_REAL /* as in programs, with tiny and subnormal values: A has the spec's `data`, and the rest are
                  normal */
};

/* How the matrices of a batch's entries are found. Vectors always have a stride. */
enum check_batch {
    CHECK_STRIDED,
    CHECK_POINTERS, /* arrays of pointers, out of order, to entries moved on by 0 to 3 elements each */
    CHECK_ALIGNED_POINTERS,   /* gaps and offsets are rounded up, so that each is a multiple of 16 bytes */
    CHECK_UNPROMISED_POINTERS /* as the first for a matrix with an offset, else aligned without saying so */
};

/* Whose memory an addend or a derivative_at is. */
enum check_home { CHECK_APART, CHECK_IN_C, CHECK_IN_SAVE_Z };

/* Padding, gaps and guards are bytes of 0xff: NaN, or -1 in an integer type. */
struct check_matrix {
    gemmlet_type type; /* 0 leaves a matrix of the epilogue out */
    gemmlet_layout layout;
    int64_t pad;          /* elements after each row or column; ld is the tight one plus this */
    int64_t gap;          /* elements between batch entries */
    int64_t offset;       /* elements from a 256-byte boundary to the first one */
    bool shared;          /* an input: one matrix for the whole batch */
    bool at_end;          /* the last element ends the allocation: no padding or guard follows it */
    enum check_home home; /* unless it is apart, that output's fields count in place of the others here */
    /* If not NULL, every entry's values in place of the fill's, even where alpha or beta is 0. Each is exact
     * in `type`. The fill still says how the result is compared. */
    double (*value)(int64_t row, int64_t column);
    double (*imaginary)(int64_t row, int64_t column); /* with `value`, for a complex type; NULL gives 0 */
    bool conjugated;                                  /* A or B */
    int64_t only_entry;                               /* if not 0, `value` serves this entry alone */
};

/* The fields are as in a matrix of one row. */
struct check_vector {
    gemmlet_type type; /* 0 leaves it out */
    int64_t gap, offset;
    bool single, shared, at_end;
    double (*value)(int64_t row, int64_t column);
};

/* The host's twin of an epilogue of the user's own, which the caller names in the arguments. */
struct check_function {
    double (*apply)(double z, int64_t row, int64_t column, int64_t entry, const void *data); /* or NULL */
    const void *data; /* in host memory */
    double slope;     /* the most that the result moves for each unit of z */
    double error;     /* of the device's version, as a share of the larger of |z| and |result|; 0 if exact */
};

/* A grouped product has `count` groups. The matrices along its axis are shared, whatever their fields say. */
struct check_groups {
    gemmlet_axis axis;
    const int32_t *sizes;   /* as in a struct routing, and read only by check_create */
    bool gathers, scatters; /* through a permutation of the axis */
    bool strays; /* some indices are outside their matrix instead, and a gather repeats some rows */
};

struct arena;
struct helper;

/* The fields that gemmlet_args has too mean what they do there. */
struct check_spec {
    int64_t m, n, k, count;
    double alpha, beta;
    struct check_matrix a, b, c; /* f32 against a 16-bit type asks for GEMMLET_ROUND_INPUT */
    enum check_fill fill;
    enum data_kind data;
    uint64_t seed;
    gemmlet_precision precision;
    enum check_batch batch;

    struct check_vector scale_m, scale_n, bias_m, bias_n, scale_n2, bias_n2;
    struct check_matrix addend, save_z, derivative_at, b2;
    bool device_alpha, device_beta; /* the scalar is put in device memory */
    gemmlet_activation activation;
    struct check_function own;
    double alpha_imag, beta_imag;
    struct check_groups groups;
    int scaling; /* enum scaling. Quantised weights are described as the matrix that they stand for. */

    /* For those who make many large checks. Each may be zero. */
    struct arena *arena;
    const struct helper *filler;
    int sampled_lines; /* the most rows, and columns, in a sample: 128 by default */
};

static inline bool check_multiplies(const struct check_spec *spec)
{
    return (spec->alpha != 0 || spec->alpha_imag != 0) && spec->k > 0;
}

static inline bool check_adds(const struct check_spec *spec)
{
    return spec->beta != 0 || spec->beta_imag != 0;
}

struct check_verdict {
    bool right;          /* every element compared is within its bound, and padding and guards are intact */
    int64_t compared;    /* elements, or a complex type's parts */
    double error, bound; /* of the element that comes nearest to its bound, or passes it furthest */
    char fault[256];     /* if wrong: the first fault, with its position and both values */
};

struct check;

/* Fills the matrices and uploads them between guard bytes. What the product must not read is blank like
 * them: the addend if beta is 0, an output that is no input, and A, B and the scales if alpha is 0.
 * Any stream may use them on return. The host keeps no copy. */
gemmlet_status check_create(gemmlet_device *device, const struct check_spec *spec, struct check **check);
void check_destroy(struct check *check); /* NULL is allowed */

/* The sizes, matrices, epilogue and precision, and the flags that they need: add others with |=.
 * The stream, workspace, configuration and the fields of an epilogue of the user's own are zero. */
gemmlet_args check_args(const struct check *check);

/* Replaces any packed weights by the same values in A's type. */
void check_unpack(const struct check *check, gemmlet_args *args);

/* Puts back the outputs' first contents, so that no product can pass on the work of an earlier one. */
gemmlet_status check_reset(struct check *check);

/* Both compare C, and save_z, with the result of one product. The caller has waited for its stream.
 * The second looks where sampled rows and columns of sampled entries cross, the first and last included,
 * and takes well under a second for any k up to millions. The reference is kept for the next check. */
gemmlet_status check_all(struct check *check, struct check_verdict *verdict);
gemmlet_status check_sample(struct check *check, struct check_verdict *verdict);

#endif
