/* Packed weights as the host knows them. gemm/kernel/bricks.h has the form of their strips. */
#ifndef GEMMLET_GEMM_PROBLEM_PACKING_H
#define GEMMLET_GEMM_PROBLEM_PACKING_H

#include "gemm/kernel/bricks.h"
#include "gemmlet.h"

enum { DEEPEST_PACKING = 1 << 26 };

/* A matrix is its strips and then, if it has an order, an int32_t for each of its `depth` places: the
 * position along k that stands there, or -1 for padding. Without an order, place i is position i. */
struct packing {
    int32_t scaling; /* enum scaling */
    int32_t order;   /* 0 if it has none; else a hash of all the matrices' orders, from 1 to 65535 */
    int64_t depth;   /* a multiple of BRICK_K */
};

/* A sixteenth of the bytes from one strip to the next. It is a multiple of 16. */
int64_t packing_ld(struct packing packing);

/* Where a matrix's order starts, and its bytes in all. Both are multiples of 256. */
int64_t packing_order_at(struct packing packing, int64_t n);
int64_t packing_bytes(struct packing packing, int64_t n);

/* A packed input's `ld` is a tag, which holds its packing and a check of the rest. */
int64_t packing_tag(struct packing packing, enum arch_target target, int64_t n, int64_t k);

/* False if gemmlet_pack cannot have made this tag for that target, n and k. */
bool packing_read(int64_t tag, enum arch_target target, int64_t n, int64_t k, struct packing *packing);

#endif
