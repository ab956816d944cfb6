/* One shape of a tuning run: what it is, the entry that it is to get, and how it fared. */
#ifndef GEMMLET_TOOLS_TUNE_TUNED_SHAPE_H
#define GEMMLET_TOOLS_TUNE_TUNED_SHAPE_H

#include "tools/tune/tuner.h"

enum { TUNED_NAME_SIZE = SHAPE_NAME_SIZE + 48 };

/* Sets the plan key, key, default and cost from `shape->shape`. */
gemmlet_status tuned_shape_appraise(const struct tuner *tuner, struct tuned_shape *shape);

/* Makes one call of the product that differs from `like` only in one side of its key. False if the device
 * cannot run it, or no leading dimensions keep the rest of the key. */
bool tuned_shape_resize(const struct tuner *tuner, const struct tuned_shape *like, enum tuning_side side,
                        int64_t size, struct tuned_shape *resized);

/* "m=129:192", or nothing if its entry is exact. */
struct spelling tuned_shape_range(const struct tuned_shape *shape);

/* As shape_name, then any range: "shapes/bf16/nt/192x4096x4096x1/m=129:192". */
void tuned_shape_name(const struct tuned_shape *shape, char name[TUNED_NAME_SIZE]);

#endif
