/* The kernel that stands between timed calls. */
#ifndef GEMMLET_TOOLS_TIMING_SPACER_H
#define GEMMLET_TOOLS_TIMING_SPACER_H

#include "tools/common/helper.h"
#include "tools/common/product.h"

gemmlet_status spacer_open(gemmlet_device *device, struct helper *spacer);

/* A routine's `enqueue`, whose context is the helper. It uses only the product's stream. */
gemmlet_status spacer_enqueue(const void *context, const struct product *product);

#endif
