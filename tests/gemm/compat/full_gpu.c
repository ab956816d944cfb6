/* Preloaded, this makes every device seem full. */
#include "gemmlet.h"

gemmlet_status gemmlet_alloc(gemmlet_device *device, size_t bytes, void **memory)
{
    (void)device, (void)bytes;
    *memory = NULL;
    return GEMMLET_ERROR_MEMORY;
}
