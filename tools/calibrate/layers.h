/* Draws products like those of neural networks, of which the benchmark's regimes have few. */
#ifndef GEMMLET_TOOLS_CALIBRATE_LAYERS_H
#define GEMMLET_TOOLS_CALIBRATE_LAYERS_H

#include "tools/common/random.h"
#include "tools/shapes/shape.h"

struct shape layers_draw(struct random *random);

#endif
