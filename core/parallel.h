/* Spreading slow, independent jobs over the cores. */
#ifndef GEMMLET_CORE_PARALLEL_H
#define GEMMLET_CORE_PARALLEL_H

#include <sched.h>
#include <stddef.h>

/* The cores that this thread may use. */
static inline int core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/* Calls `job` once for each index below `count`, and returns when all are done. The caller's thread takes
 * part, so this works even if no other can be started. */
void parallel_for(size_t count, void (*job)(void *context, size_t index), void *context);

#endif
