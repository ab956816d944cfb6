/* The sizes of a grouped product's groups, as a shape list or a flag gives them. */
#ifndef GEMMLET_TOOLS_SHAPES_GROUP_SIZES_H
#define GEMMLET_TOOLS_SHAPES_GROUP_SIZES_H

#include "gemmlet.h"

struct group_sizes {
    const struct group_sizes *next; /* in the store */
    uint64_t hash;
    int64_t count, total;
    int32_t each[];
};

/* Reads "3 0 12" or "3,0,12". The result lasts as long as the program, so shapes may be copied, even to
 * a process that is forked later. Only one thread may call this. */
gemmlet_status group_sizes_read(const char *text, const struct group_sizes **sizes);

#endif
