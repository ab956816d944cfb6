/* Device memory that one shape after another uses, since the driver is slow to allocate and to free. */
#ifndef GEMMLET_TOOLS_COMMON_ARENA_H
#define GEMMLET_TOOLS_COMMON_ARENA_H

#include "arch/driver.h"

/* Starts zeroed, but for `most`. Whenever it is empty, it grows to the most that has been wanted at once. */
struct arena {
    size_t most; /* bytes that it may keep */
    char *memory;
    size_t size, used;
    size_t wanted, peak; /* since it was last empty, and ever */
    int64_t loans;
};

/* As the driver's `allocate` and `release`, which serve what does not fit, and everything if `arena` is NULL.
 */
gemmlet_status arena_take(struct arena *arena, struct arch_device *device, size_t bytes, void **memory);
void arena_return(struct arena *arena, struct arch_device *device, void *memory); /* NULL is allowed */

void arena_free(struct arena *arena, struct arch_device *device);

#endif
