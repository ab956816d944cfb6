/* Products whose sizes derive from the configuration that they are forced to run with. */
#ifndef GEMMLET_TESTS_SUPPORT_FORCED_H
#define GEMMLET_TESTS_SUPPORT_FORCED_H

#include "tests/support/specs.h"

/* What varies in a product besides its sizes. */
enum trait {
    TRAIT_LAYOUTS, /* of A and B, as the kernel sees them */
    TRAIT_C_LAYOUT,
    TRAIT_C_TYPE,
    TRAIT_SCALARS,
    TRAIT_BATCH,
    TRAIT_INPUT_ALIGNMENT,
    TRAIT_C_ALIGNMENT,
    TRAITS
};

extern const int trait_levels[TRAITS];

void draw_traits(int traits[TRAITS]);

/* A product with these traits, whose m lies along the tile's m unless `swap`. */
struct check_spec spec_with_traits(enum arch_type type, int64_t m, int64_t n, int64_t k,
                                   const int traits[TRAITS], bool swap);

/* A product of a few small tiles each way, with traits and sizes drawn. */
struct check_spec small_spec(enum arch_type type);

/* Here m lies along the tile's m, whatever the configuration and traits. A gated configuration gets a gate.
 * One with limbs gets the split precision, and a k of as many of its tiles, or enough for limbs.
 */
struct check_spec forced_spec(const struct config *config, enum arch_type type, int64_t m, int64_t n,
                              int64_t k, const int traits[TRAITS]);

/* Both draw their traits. The first has a few clusters of tiles, and enough k for every part of it. The
 * second has over two waves of tiles for the device, the last of them partial. */
struct check_spec few_tiles_spec(const struct config *config, enum arch_type type);
struct check_spec waves_spec(const struct config *config, enum arch_type type);

/* Whether its pointer, ld and stride are multiples of 16 bytes. */
bool is_aligned(const struct check_matrix *matrix, int64_t rows, int64_t columns);

#endif
