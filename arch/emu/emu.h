/* The emulator's back end of arch.h, for a host C compiler. What runs once for each element is inline;
 * the rest is in the library. docs/primitives.md lists the checks. */
#ifndef GEMMLET_ARCH_EMU_EMU_H
#define GEMMLET_ARCH_EMU_EMU_H

#include <stddef.h>

/* Not zero, so that an offset mistaken for an address shows. */
enum { EMU_SHARED_BASE = 1024 };

/* What inline code needs to know about the running GPU thread. */
struct emu_place {
    enum arch_target target;
    enum arch_unit unit;
    int lanes, features;
    int thread, block, blocks;
    int fuel; /* primitives left until the thread must let others run */
    unsigned char *shared;
    uint32_t shared_bytes;
    /* Names the thread and counts its async fences. Each word of shared memory keeps its latest
     * writer's mark, so a write is unfenced for as long as the two are equal. */
    uint32_t mark;
    uint32_t *marks;
};

extern _Thread_local struct emu_place *emu_here;

#define ARCH_TARGET ((enum arch_target)emu_here->target)
#define ARCH_KERNEL(threads, blocks) static __attribute__((unused)) void
#define ARCH_GRID_CONSTANT const
#define ARCH_CONSTANT static const

/* The same values as arch.h's, without a search of the table at each use. */
#undef ARCH_LANES
#undef ARCH_UNIT
#undef ARCH_HAS
#define ARCH_LANES ((int)emu_here->lanes)
#define ARCH_UNIT ((enum arch_unit)emu_here->unit)
#define ARCH_HAS(feature) ((emu_here->features & (feature)) != 0)

/* Ends the launch with a message, to which it adds the kernel, block and thread. */
_Noreturn void emu_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void emu_fail_shared(const char *what, arch_shared address, int bytes, int alignment);
void emu_require(const char *what, int feature);
void emu_refuel(void);

static inline void emu_step(struct emu_place *here)
{
    if (--here->fuel < 0)
        emu_refuel();
}

/* Where a range starts in the block's shared memory. `alignment` is a power of two. */
static inline uint32_t emu_shared_offset(const char *what, arch_shared address, int bytes, int alignment)
{
    uint32_t offset = address - EMU_SHARED_BASE;
    if ((uint64_t)offset + (uint32_t)bytes > emu_here->shared_bytes || (address & (uint32_t)(alignment - 1)))
        emu_fail_shared(what, address, bytes, alignment);
    return offset;
}

/* Notes that this thread has written a range of the shared memory that `marks` describes. */
static inline void emu_mark(uint32_t *marks, uint32_t offset, int bytes)
{
    uint32_t mark = emu_here->mark;
    for (int at = 0; at < bytes; at += 4)
        marks[(offset + (uint32_t)at) / 4] = mark;
}

static inline void emu_check_width(const char *what, int bytes)
{
    if (bytes < 1 || bytes > 16 || (bytes & (bytes - 1)))
        emu_fail("%s takes 1, 2, 4, 8 or 16 bytes, not %d", what, bytes);
}

#include "memory.h"
#include "numbers.h"
#include "threads.h"

#endif
