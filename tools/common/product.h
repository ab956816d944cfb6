/* A product that is ready to run, and a routine that runs it. */
#ifndef GEMMLET_TOOLS_COMMON_PRODUCT_H
#define GEMMLET_TOOLS_COMMON_PRODUCT_H

#include <stdbool.h>

#include "gemmlet.h"

/* Everything that one call takes. Leading dimensions are never 0. */
struct product {
    gemmlet_args args;
    int64_t count;
    double alpha, beta;
    bool has_misaligned_pointers; /* in its arrays, which only the device can read */
    int64_t idle_groups;          /* whose B is never read, as only the device knows */
    /* Quantised weights, if any. Then `args` has the same values in A's type, for the peer. */
    gemmlet_input packed[2];
    int64_t packed_bytes; /* of each matrix */
};

/* As gemmlet is called. */
static inline gemmlet_args product_call(const struct product *product)
{
    gemmlet_args args = product->args;
    if (product->packed[0].type) {
        args.b = product->packed[0];
        args.b2 = product->packed[1];
    }
    return args;
}

/* Whether B2's columns follow B's in memory, so that the two are one matrix of width 2n. */
static inline bool product_has_joined_gate(const struct product *product)
{
    const gemmlet_args *args = &product->args;
    const gemmlet_input *b = &args->b;
    return args->b2.type && product->count == 1 && !(args->flags & GEMMLET_POINTER_ARRAYS) &&
           b->layout == GEMMLET_COL_MAJOR && args->b2.ld == b->ld &&
           (uintptr_t)args->b2.data == (uintptr_t)b->data + args->n * b->ld * gemmlet_type_size(b->type);
}

/* One way to compute a product. `enqueue` uses the product's matrices, workspace and stream, and must work
 * during a capture once it has run outside one. */
struct routine {
    gemmlet_status (*enqueue)(const void *context, const struct product *product);
    const void *context;
};

#endif
