/* Random products of complex, quantised and block-scaled inputs. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_STRESS_INPUTS_H
#define GEMMLET_TESTS_ROBUSTNESS_STRESS_INPUTS_H

#include "tests/robustness/stress/tasks.h"

/* Makes a product of f32 or f64 that has no epilogue a complex one. False if it is another. */
bool make_complex(struct check_spec *spec);

/* Sets the task's spec, and if `forced` its configuration. False if the device, or the family that the
 * options ask for, has no kernel for weights, or with `blocks` for block-scaled FP8. */
bool draw_scaled(struct task *task, bool blocks, bool forced, bool large);

#endif
