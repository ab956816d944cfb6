/* Compares a trial's device memory with its reference. */
#ifndef GEMMLET_TOOLS_HARNESS_TRIAL_COMPARE_H
#define GEMMLET_TOOLS_HARNESS_TRIAL_COMPARE_H

#include "tools/harness/trial_reference.h"

/* Looks at the reference's elements, at the padding after their lines and entries,
 * and at every guard. */
gemmlet_status trial_compare(struct arch_device *device, const struct trial_buffer buffers[TRIAL_ROLES],
                             const struct trial_reference *reference, struct trial_verdict *verdict);

#endif
