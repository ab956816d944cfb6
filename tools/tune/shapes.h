/* The shapes that the flags of the tuner and of the benchmark name: a file, every combination of some sizes,
 * or a random draw. */
#ifndef GEMMLET_TOOLS_TUNE_SHAPES_H
#define GEMMLET_TOOLS_TUNE_SHAPES_H

#include <math.h>

#include "tools/options/options.h"
#include "tools/shapes/list.h"
#include "tools/tune/range.h"

enum { MAX_SIZE_RANGES = 256 };

struct sizes {
    int count;
    struct range ranges[MAX_SIZE_RANGES];
};

/* An option reader that adds a list such as "1,16,128:1024:128" to a struct sizes. */
gemmlet_status sizes_read(const char *text, void *to);

struct shape_source {
    const char *list;
    struct sizes sizes[4]; /* m, n, k and batch */
    struct shape base;     /* only what the flags gave */
    double beta;
    int64_t random;
    uint64_t seed;
};

/* No epilogue has these terms, so they tell "--epilogue none" from no such flag. */
#define TERMS_NOT_GIVEN (~0U)

// NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): 0 stands for a flag that was not given
#define SHAPE_SOURCE_DEFAULT {.base.epilogue.terms = TERMS_NOT_GIVEN, .beta = NAN, .seed = 1}

// clang-format off
#define SHAPE_SOURCE_OPTIONS(source, list_help) \
    {"--shapes", "FILE", list_help, option_text, (void *)&(source).list}, \
    {"-m", "SIZES", "or every combination of these rows of C, such as 1,16,128:1024:128", \
     sizes_read, &(source).sizes[0]}, \
    {"-n", "SIZES", "these columns of C", sizes_read, &(source).sizes[1]}, \
    {"-k", "SIZES", "these lengths of a sum", sizes_read, &(source).sizes[2]}, \
    {"--batch", "SIZES", "and these counts of products in a batch (default: 1)", \
     sizes_read, &(source).sizes[3]}, \
    {"--random", "N", "or this many shapes, drawn at random", option_positive, &(source).random}, \
    {"--seed", "N", "of that draw (default: 1)", option_bits, &(source).seed}, \
    SHAPE_OPTIONS((source).base, (source).beta)
// clang-format on

/* Whether -m, -n, -k or --batch was given. */
bool shapes_are_sized(const struct shape_source *source);

/* Refuses flags that do not go together. With `has_default`, naming no shapes stands for a list. */
gemmlet_status shapes_check(const struct shape_source *source, bool has_default);

/* Reads the file, or combines the sizes. Otherwise it leaves the list as it is. */
gemmlet_status shapes_read(const struct shape_source *source, struct shape_list *list);

/* With `every_kind`, the type, beta and bias are drawn too, unless a flag gave them, and a shape's group is
 * its regime. `small` keeps the sizes within the emulator's reach. */
gemmlet_status shapes_draw(const struct shape_source *source, bool every_kind, bool small,
                           struct shape_list *list);

#endif
