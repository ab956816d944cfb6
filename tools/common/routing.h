/* How a grouped product's tokens fall into its groups. */
#ifndef GEMMLET_TOOLS_COMMON_ROUTING_H
#define GEMMLET_TOOLS_COMMON_ROUTING_H

#include <stdint.h>

struct routing {
    int64_t groups, room;
    const int32_t *sizes; /* of each group; or NULL to fill the room unevenly, as a router does */
    uint64_t seed;
};

/* Writes the groups' running totals, unless `ends` is NULL. Returns how many groups are empty. */
int64_t routing_ends(struct routing routing, int32_t *ends);

#endif
