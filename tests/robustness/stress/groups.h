/* Random grouped products. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_STRESS_GROUPS_H
#define GEMMLET_TESTS_ROBUSTNESS_STRESS_GROUPS_H

#include "tests/robustness/stress/tasks.h"

/* Whether the family that the options ask for, if any, has grouped kernels. */
bool may_draw_groups(void);

/* Sets the task's spec and its groups' sizes, and if `forced` its configuration. */
void draw_grouped(struct task *task, bool forced, bool large);

/* The same for a type, and for a line of the catalogue unless that is NULL. */
void draw_grouped_for(struct task *task, const struct built_in_line *line, enum arch_type type, bool along_m,
                      bool large);

#endif
