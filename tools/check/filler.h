/* Fills a check's arrays on the device, which takes a small part of the time to draw and upload them. */
#ifndef GEMMLET_TOOLS_CHECK_FILLER_H
#define GEMMLET_TOOLS_CHECK_FILLER_H

#include "tools/check/buffer.h"
#include "tools/common/helper.h"

gemmlet_status filler_open(gemmlet_device *device, struct helper *filler);

/* Does what check_buffer_write does, for a buffer that draws all its values. */
gemmlet_status filler_write(const struct helper *filler, const struct check_buffer *buffer);

#endif
