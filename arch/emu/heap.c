/* Device memory: allocations that start as junk, and the list that tells whose an address is. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/emu/device.h"
#include "core/arithmetic.h"

/* A large allocation is one chunk of junk, mapped many times and copied on writing, so that only the
 * pages that are written take memory. */
enum { LARGE_BYTES = 16 << 20, CHUNK_BYTES = 4 << 20 };

static size_t mapped_bytes(size_t bytes)
{
    return (size_t)round_up((int64_t)bytes, CHUNK_BYTES);
}

static void *map_junk(size_t bytes, int file)
{
    int access = PROT_READ | PROT_WRITE, copied = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE;
    char *start = mmap(NULL, mapped_bytes(bytes), access, MAP_SHARED, file, 0);
    if (start == MAP_FAILED)
        return NULL;
    memset(start, EMU_POISON, CHUNK_BYTES);
    for (size_t at = 0; at < bytes; at += CHUNK_BYTES) {
        if (mmap(start + at, CHUNK_BYTES, access, copied, file, 0) == MAP_FAILED) {
            munmap(start, mapped_bytes(bytes));
            return NULL;
        }
    }
    return start;
}

static void *obtain(size_t bytes)
{
    void *start = NULL;
    if (bytes < LARGE_BYTES)
        return posix_memalign(&start, 256, bytes) == 0 ? memset(start, EMU_POISON, bytes) : NULL;
    int file = memfd_create("gemmlet-emu", MFD_CLOEXEC);
    if (file < 0)
        return NULL;
    start = ftruncate(file, CHUNK_BYTES) == 0 ? map_junk(bytes, file) : NULL;
    close(file);
    return start;
}

/* The link to the last allocation that starts at or before `address`. The caller holds the lock. */
static struct emu_allocation **link_to(struct emu_device *device, uintptr_t address)
{
    struct emu_allocation **link = &device->allocations;
    while (*link && (*link)->range.start > address)
        link = &(*link)->next;
    return link;
}

static gemmlet_status take_locked(struct emu_device *device, size_t bytes, void **memory)
{
    const char *name = device->base.info.name;
    size_t spare = (size_t)device->base.info.memory_bytes - device->allocated_bytes;
    if (bytes > spare)
        return FAIL(GEMMLET_ERROR_MEMORY, "cannot allocate %zu bytes: %s has %zu free", bytes, name, spare);
    struct emu_allocation *allocation = malloc(sizeof *allocation);
    void *start = allocation ? obtain(bytes) : NULL;
    if (!start) {
        free(allocation);
        return NO_MEMORY("%zu bytes of %s", bytes, name);
    }
    struct emu_allocation **link = link_to(device, (uintptr_t)start);
    *allocation = (struct emu_allocation){*link, {(uintptr_t)start, bytes}};
    *link = allocation;
    device->allocated_bytes += bytes;
    *memory = start;
    return GEMMLET_OK;
}

gemmlet_status emu_heap_take(struct emu_device *device, size_t bytes, void **memory)
{
    if (bytes == 0)
        return FAULT("an allocation of 0 bytes; the least is 1");
    pthread_mutex_lock(&device->lock);
    gemmlet_status status = take_locked(device, bytes, memory);
    pthread_mutex_unlock(&device->lock);
    return status;
}

gemmlet_status emu_allocate(struct arch_device *device, size_t bytes, void **memory)
{
    if (emu_device_of(device)->captures > 0)
        return FAULT("memory cannot be allocated while a stream is capturing");
    return emu_heap_take(emu_device_of(device), bytes, memory);
}

gemmlet_status emu_allocate_zeros(struct arch_device *device, size_t bytes, void **memory)
{
    TRY(emu_heap_take(emu_device_of(device), bytes, memory));
    memset(*memory, 0, bytes);
    return GEMMLET_OK;
}

bool emu_heap_return(struct emu_device *device, void *memory)
{
    pthread_mutex_lock(&device->lock);
    struct emu_allocation **link = link_to(device, (uintptr_t)memory), *allocation = *link;
    bool found = allocation && allocation->range.start == (uintptr_t)memory;
    if (found) {
        if (allocation->range.bytes < LARGE_BYTES)
            free(memory);
        else
            munmap(memory, mapped_bytes(allocation->range.bytes));
        device->allocated_bytes -= allocation->range.bytes;
        *link = allocation->next;
        free(allocation);
    }
    pthread_mutex_unlock(&device->lock);
    return found;
}

struct emu_range emu_heap_find(struct emu_device *device, uintptr_t address)
{
    pthread_mutex_lock(&device->lock);
    const struct emu_allocation *allocation = *link_to(device, address);
    struct emu_range range = allocation ? allocation->range : (struct emu_range){0};
    pthread_mutex_unlock(&device->lock);
    return range;
}

bool emu_owns(struct arch_device *device, const void *start, size_t bytes)
{
    struct emu_range range = emu_heap_find(emu_device_of(device), (uintptr_t)start);
    return range.bytes > 0 && emu_range_holds(range, (uintptr_t)start, bytes);
}
