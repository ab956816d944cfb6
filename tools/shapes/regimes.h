/* Draws products at random, from the regimes in which programs' products fall. */
#ifndef GEMMLET_TOOLS_SHAPES_REGIMES_H
#define GEMMLET_TOOLS_SHAPES_REGIMES_H

#include "tools/common/random.h"
#include "tools/shapes/shape.h"

/* What is drawn besides the sizes, the layout, the alignment and the batch. */
struct regime_choices {
    bool types, addend, bias;
    bool small; /* keeps the sizes within the emulator's reach */
};

/* `base` with all that drawn, and with its regime's name as the group. The shape is valid. */
struct shape regimes_draw(struct random *random, const struct shape *base, struct regime_choices choices);

#endif
