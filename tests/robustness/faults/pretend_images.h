/* Kernels for the drivers' doubles, which run nothing, so that tests on them need no GPU's compiler. The
 * program needs the CMake property GEMMLET_OWN_IMAGES. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_FAULTS_PRETEND_IMAGES_H
#define GEMMLET_TESTS_ROBUSTNESS_FAULTS_PRETEND_IMAGES_H

#include "arch/driver.h"

/* Makes it seem that the build has the catalogue's kernels for this target, and no others. */
void pretend_images(enum arch_target target, enum arch_form form);

#endif
