/* Whether matrices share memory. Their ranges may interleave without that, as blocks of one array do. */
#ifndef GEMMLET_GEMM_API_OVERLAP_H
#define GEMMLET_GEMM_API_OVERLAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
