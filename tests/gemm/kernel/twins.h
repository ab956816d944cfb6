/* A grouped product with random matrices, held to its twins: the dense products of its groups, on rows that
 * the host has gathered and then scatters. Both are batch-invariant, so every byte of the outputs must agree.
 */
#ifndef GEMMLET_TESTS_GEMM_KERNEL_TWINS_H
#define GEMMLET_TESTS_GEMM_KERNEL_TWINS_H

#include "tests/support/suite/suite.h"

enum { MOST_GROUPS = 600 };

struct grouping {
    /* Its types, layouts, sizes, scalars and terms count. `count` is the number of groups, and the axis's
     * size is their room. Matrices' padding and offsets are drawn afresh. */
    struct check_spec spec;
    gemmlet_axis axis;
    int32_t ends[MOST_GROUPS]; /* any values */
    bool gathers, scatters;    /* through random indices, of which a few point outside */
    bool aligned;              /* A and B; and as often as not, all the rest */
    const char *config;
    int64_t sm_limit;
};

/* Draws `count` ends for groups of up to `most` tokens, some empty, and sets the room a little past the last.
 */
void draw_ends(struct grouping *grouping, int64_t count, int64_t most);

/* Reports a fault if the product is refused, or any byte of an output's memory is not the twins'. */
void check_grouping(const struct grouping *grouping);

#endif
