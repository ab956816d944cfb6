/* A bump allocator, which starts again once everything has been returned. */
#include "tools/common/arena.h"

#include "core/arithmetic.h"
#include "core/status.h"

enum { ALIGNMENT = 4096 };

void arena_free(struct arena *arena, struct arch_device *device)
{
    if (arena->memory)
        device->driver->release(device, arena->memory);
    arena->memory = NULL;
    arena->size = 0;
}

/* With room to spare, so that it seldom grows. A device that cannot give that much is not asked again. */
static void grow(struct arena *arena, struct arch_device *device)
{
    size_t size = arena->peak < arena->most / 2 ? 2 * arena->peak : arena->most;
    void *memory;
    arena_free(arena, device);
    if (device->driver->allocate(device, size, &memory) == GEMMLET_OK) {
        arena->memory = memory;
        arena->size = size;
    } else {
        arena->most = 0;
    }
}

gemmlet_status arena_take(struct arena *arena, struct arch_device *device, size_t bytes, void **memory)
{
    if (!arena)
        return device->driver->allocate(device, bytes, memory);
    if (arena->loans == 0) {
        arena->used = arena->wanted = 0;
        if (arena->peak > arena->size && arena->size < arena->most)
            grow(arena, device);
    }
    size_t room = (size_t)round_up((int64_t)bytes, ALIGNMENT);
    if (room <= arena->size - arena->used) {
        *memory = arena->memory + arena->used;
        arena->used += room;
    } else {
        TRY(device->driver->allocate(device, bytes, memory));
    }
    arena->loans++;
    arena->wanted += room;
    arena->peak = arena->wanted > arena->peak ? arena->wanted : arena->peak;
    return GEMMLET_OK;
}

void arena_return(struct arena *arena, struct arch_device *device, void *memory)
{
    if (!memory)
        return;
    if (!arena || (uintptr_t)memory - (uintptr_t)arena->memory >= arena->size)
        device->driver->release(device, memory);
    if (arena && --arena->loans == 0)
        device->driver->wait(device);
}
