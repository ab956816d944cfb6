/* Ranges of whole numbers, as flags spell them: 16, 2:6 or 128:1024:128. */
#ifndef GEMMLET_TOOLS_TUNE_RANGE_H
#define GEMMLET_TOOLS_TUNE_RANGE_H

#include <stdbool.h>

#include "gemmlet.h"

enum { DOUBLING = -1 }; /* as a step */

/* `last` is included if a step lands on it. A step of 0 marks a range that was not given. */
struct range {
    int64_t first, last, step;
};

/* Reads one range of numbers from `least` to `most`, which is under 2^62, and moves `text` past it. */
gemmlet_status range_read(const char **text, int64_t least, int64_t most, struct range *range);

static inline int64_t range_next(struct range range, int64_t value)
{
    return range.step == DOUBLING ? 2 * value : value + range.step;
}

/* These two take what range_read gives. */
static inline int64_t range_count(struct range range)
{
    return (range.last - range.first) / range.step + 1;
}

static inline bool range_holds(struct range range, int64_t value)
{
    return value >= range.first && value <= range.last && (value - range.first) % range.step == 0;
}

#endif
