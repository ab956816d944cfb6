/* The check that a shape stands for. */
#pragma once

#include "tools/check/check.h"
#include "tools/shapes/shape.h"

/* The shape's matrices and epilogue with random values, for alpha 1 and beta 0. */
struct check_spec shape_check_spec(const struct shape *shape);
