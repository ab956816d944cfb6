/* Everything that a kernel of your own can use: arch.h, and the typed layer that is built on it.
 * docs/primitives.md is the manual. */
#ifndef GEMMLET_ARCH_PRIMITIVES_H
#define GEMMLET_ARCH_PRIMITIVES_H

#include "arch.h"

#include "typed/matrices.h"
#include "typed/objects.h"
#include "typed/scalars.h"
#include "typed/vectors.h"

#endif
