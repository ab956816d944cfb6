/* Spreading slow, independent jobs over the cores. */
#ifndef GEMMLET_CORE_PARALLEL_H
#define GEMMLET_CORE_PARALLEL_H

#include <stddef.h>

/* Calls `job` once for each index below `count`, and returns when all are done. The caller's thread takes
 * part, so this works even if no other can be started. */
void parallel_for(size_t count, void (*job)(void *context, size_t index), void *context);

#endif
