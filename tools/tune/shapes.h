/* Shape lists that come from flags: every combination of some sizes, or a random draw. */
#ifndef GEMMLET_TOOLS_TUNE_SHAPES_H
#define GEMMLET_TOOLS_TUNE_SHAPES_H

#include "tools/harness/shape_list.h"
#include "tools/tune/range.h"

enum { MAX_SIZE_RANGES = 256 };

struct sizes {
    int count;
    struct range ranges[MAX_SIZE_RANGES];
};

/* An option reader that adds a list such as "1,16,128:1024:128" to a struct sizes. */
gemmlet_status sizes_read(const char *text, void *to);

/* `base` with every m, n, k and batch of the four `sizes`. One that has none stays as in `base`. */
gemmlet_status shapes_combine(const struct shape *base, const struct sizes sizes[4], struct shape_list *list);

/* Of `base`'s types, in mixed layouts, with log-uniform sizes. Some are unaligned and some are batches.
 * `small` keeps them within the emulator's reach. */
gemmlet_status shapes_draw(const struct shape *base, int64_t count, uint64_t seed, bool small,
                           struct shape_list *list);

#endif
