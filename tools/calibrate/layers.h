/* Draws products like those of neural networks, of which the benchmark's regimes have few. */
#pragma once

#include "tools/common/random.h"
#include "tools/shapes/shape.h"

struct shape layers_draw(struct random *random);
