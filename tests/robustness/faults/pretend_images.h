/* Kernels for the drivers' doubles, which run nothing, so that tests on them need no GPU's compiler. The
 * program needs the CMake property GEMMLET_OWN_IMAGES. */
#pragma once

#include "arch/driver.h"

/* Makes it seem that the build has the catalogue's kernels for this target, and no others. */
void pretend_images(enum arch_target target, enum arch_form form);
