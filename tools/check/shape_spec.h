/* The check that a shape stands for. */
#ifndef GEMMLET_TOOLS_CHECK_SHAPE_SPEC_H
#define GEMMLET_TOOLS_CHECK_SHAPE_SPEC_H

#include "tools/check/check.h"
#include "tools/shapes/shape.h"

/* The shape's matrices and epilogue with random values, for alpha 1 and beta 0. */
struct check_spec shape_check_spec(const struct shape *shape);

#endif
