/* The kernels that a search may try, and which of them are neighbours. */
#ifndef GEMMLET_TOOLS_TUNE_SPACE_H
#define GEMMLET_TOOLS_TUNE_SPACE_H

#include "gemm/module/device.h"
#include "tools/tune/pins.h"

enum { SPACE_AXES = 7 };   /* the tile's m, n and k, warps along m and n, teams, and shared memory */
enum { SPACE_KINDS = 16 }; /* for a type: by gate, limbs or carries, groups, and scaling */

struct point {
    struct config config; /* launched in the default way */
    bool built_in;
    float at[SPACE_AXES]; /* logarithms */
    float novelty;        /* the distance to the nearest built-in kernel of its family */
};

/* Every legal kernel for one device and kernel type, and one kind of product. The built-in ones come
 * first. */
struct space {
    const gemmlet_device *device;
    enum arch_type type;
    bool gated, grouped, carry, dequant, scaled;
    bool may_split; /* it has kernels with limbs too */
    const struct pins *pins;
    bool catalogue_only;
    struct point *points;
    size_t count, capacity;
};

/* Fills in the points, once the members before them are set and the rest are zero. If the pins allow none,
 * the message names a constraint that they break. Free the space whatever the status. */
gemmlet_status space_fill(struct space *space);
void space_free(struct space *space);

/* Visits the nearest kernel on either side along each axis, and the same kernel with each other cache policy.
 * All keep `config`'s launch parameters, which they may not be able to take. */
void space_neighbours(const struct space *space, const struct config *config, config_visitor *visit,
                      void *context);

#endif
