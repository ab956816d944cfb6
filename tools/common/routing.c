/* Sums listed sizes, or shares the room among groups whose popularity is log-normal. */
#include "tools/common/routing.h"

#include "core/arithmetic.h"
#include "tools/common/random.h"

/* The sizes' deviation is about two fifths of their mean. */
static double popularity(struct random *random)
{
    return exp(0.4 * random_normal(random));
}

int64_t routing_ends(struct routing routing, int32_t *ends)
{
    struct random random = {.seed = routing.seed}, again = random;
    double total = 0, so_far = 0;
    for (int64_t group = 0; group < routing.groups && !routing.sizes; group++)
        total += popularity(&random);
    double rounding = random_uniform(&random);
    int64_t end = 0, empty = 0;
    for (int64_t group = 0; group < routing.groups; group++) {
        int64_t start = end;
        if (routing.sizes) {
            end += routing.sizes[group];
        } else {
            so_far += popularity(&again);
            end = min64(routing.room, (int64_t)(so_far / total * (double)routing.room + rounding));
        }
        empty += end == start;
        if (ends)
            ends[group] = (int32_t)end;
    }
    return empty;
}
