/* Random grouped products. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_STRESS_GROUPS_H
#define GEMMLET_TESTS_ROBUSTNESS_STRESS_GROUPS_H

#include "tests/robustness/stress/tasks.h"

/* Whether the family that the options ask for, if any, has grouped kernels. */
bool may_draw_groups(void);

/* Sets the task's spec and its groups' sizes, and if `forced` its configuration. */
void draw_grouped(struct task *task, bool forced, bool large);

#endif
