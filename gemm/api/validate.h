/* Validation: from a caller's arguments to a problem, or to a message that says what to change. */
#ifndef GEMMLET_GEMM_API_VALIDATE_H
#define GEMMLET_GEMM_API_VALIDATE_H

#include "gemm/problem/problem.h"

/* Copies a caller's struct, of any release, into today's of `known` bytes. The names are for messages. */
gemmlet_status read_sized(const char *size_name, const char *type, const void *given, size_t size,
                          size_t first_size, void *copy, size_t known);

/* Checks and restates a call. With `has_data` false the pointers may be NULL, and are not looked behind.
 * A product with nothing to do gets a count of 0, and one that reads neither A nor B a k of 0. */
gemmlet_status problem_from_call(gemmlet_device *device, int64_t count, double alpha, double beta,
                                 const gemmlet_args *args, bool has_data, struct problem *problem);

/* ---- overlap.c: whether matrices share memory, which those whose ranges interleave need not ---- */

/* The bytes that a batch of matrices occupies. `ld` and `stride` are 0 if there is one line or entry. */
struct footprint {
    uintptr_t start;
    int64_t bytes; /* from the first to the last; 0 if there are none */
    int64_t length, lines, ld, entries, stride;
};

struct footprint footprint_of_range(const void *start, size_t bytes);

/* Exact, in logarithmic time. */
bool entries_overlap(const struct footprint *footprint);

/* Exact. The time is logarithmic unless the ranges interleave by three or four unrelated strides, and then at
 * worst that for each line of the smaller batch. */
bool footprints_overlap(const struct footprint *a, const struct footprint *b);

#endif
