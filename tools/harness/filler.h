/* Fills a trial's arrays on the device, which takes a small part of the time to draw and upload them. */
#ifndef GEMMLET_TOOLS_HARNESS_FILLER_H
#define GEMMLET_TOOLS_HARNESS_FILLER_H

#include "tools/harness/helper.h"
#include "tools/harness/trial_buffer.h"

gemmlet_status filler_open(gemmlet_device *device, struct helper *filler);

/* Does what trial_buffer_write does, for a buffer that draws all its values. */
gemmlet_status filler_write(const struct helper *filler, const struct trial_buffer *buffer);

#endif
