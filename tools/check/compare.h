/* Compares a check's device memory with its reference. */
#ifndef GEMMLET_TOOLS_CHECK_COMPARE_H
#define GEMMLET_TOOLS_CHECK_COMPARE_H

#include "tools/check/reference.h"

/* Looks at the reference's elements, at the padding after their lines and entries,
 * and at every guard. */
gemmlet_status check_compare(struct arch_device *device, const struct check_buffer buffers[CHECK_ROLES],
                             const struct check_reference *reference, struct check_verdict *verdict);

#endif
