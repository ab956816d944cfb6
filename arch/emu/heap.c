/* Device memory: allocations that start as junk, and the table that tells whose an address is. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/emu/device.h"
#include "core/arithmetic.h"
#include "core/status.h"

/* A large allocation is one chunk of junk, mapped many times and copied on writing, so that only the
 * pages that are written take memory. */
enum { LARGE_BYTES = 16 << 20, CHUNK_BYTES = 4 << 20 };

static size_t mapped_bytes(size_t bytes)
{
    return (size_t)round_up((int64_t)bytes, CHUNK_BYTES);
}

static bool tile_with_junk(char *start, size_t bytes, int file)
{
    int access = PROT_READ | PROT_WRITE;
    if (ftruncate(file, CHUNK_BYTES) != 0 ||
        mmap(start, CHUNK_BYTES, access, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)
        return false;
    memset(start, EMU_POISON, CHUNK_BYTES);
    for (size_t at = 0; at < bytes; at += CHUNK_BYTES)
        if (mmap(start + at, CHUNK_BYTES, access, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) ==
            MAP_FAILED)
            return false;
    return true;
}

static void *obtain(size_t bytes)
{
    void *start = NULL;
    if (bytes < LARGE_BYTES)
        return posix_memalign(&start, 256, bytes) == 0 ? memset(start, EMU_POISON, bytes) : NULL;
    int file = memfd_create("gemmlet-emu", MFD_CLOEXEC);
    if (file < 0)
        return NULL;
    start = mmap(NULL, mapped_bytes(bytes), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start != MAP_FAILED && !tile_with_junk(start, bytes, file)) {
        munmap(start, mapped_bytes(bytes));
        start = MAP_FAILED;
    }
    close(file);
    return start == MAP_FAILED ? NULL : start;
}

static void discard(void *start, size_t bytes)
{
    if (bytes < LARGE_BYTES)
        free(start);
    else
        munmap(start, mapped_bytes(bytes));
}

/* How many allocations start at or before `address`. The caller holds the lock. */
static size_t count_up_to(const struct emu_device *device, uintptr_t address)
{
    size_t low = 0, high = device->allocation_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (device->allocations[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static gemmlet_status take_locked(struct emu_device *device, size_t bytes, void **memory)
{
    size_t spare = (size_t)device->base.info.memory_bytes - device->allocated_bytes;
    if (bytes > spare)
        return FAIL(GEMMLET_ERROR_MEMORY, "cannot allocate %zu bytes: %s has %zu free", bytes,
                    device->base.info.name, spare);
    struct emu_range *table = realloc(device->allocations, (device->allocation_count + 1) * sizeof *table);
    if (table)
        device->allocations = table;
    void *start = table ? obtain(bytes) : NULL;
    if (!start)
        return FAIL(GEMMLET_ERROR_MEMORY, "cannot allocate %zu bytes of host memory for %s", bytes,
                    device->base.info.name);
    size_t at = count_up_to(device, (uintptr_t)start);
    memmove(table + at + 1, table + at, (device->allocation_count++ - at) * sizeof *table);
    table[at] = (struct emu_range){(uintptr_t)start, bytes};
    device->allocated_bytes += bytes;
    *memory = start;
    return GEMMLET_OK;
}

gemmlet_status emu_heap_take(struct emu_device *device, size_t bytes, void **memory)
{
    if (bytes == 0)
        return FAIL(GEMMLET_ERROR_DRIVER, "an allocation of 0 bytes; the least is 1");
    pthread_mutex_lock(&device->lock);
    gemmlet_status status = take_locked(device, bytes, memory);
    pthread_mutex_unlock(&device->lock);
    return status;
}

gemmlet_status emu_allocate(struct arch_device *device, size_t bytes, void **memory)
{
    struct emu_device *emu = emu_device_of(device);
    pthread_mutex_lock(&emu->lock);
    bool capturing = emu->captures > 0;
    pthread_mutex_unlock(&emu->lock);
    if (capturing)
        return FAIL(GEMMLET_ERROR_DRIVER, "memory cannot be allocated while a stream is capturing");
    return emu_heap_take(emu, bytes, memory);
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
    struct emu_range *table = device->allocations;
    size_t after = count_up_to(device, (uintptr_t)memory);
    bool found = after > 0 && table[after - 1].start == (uintptr_t)memory;
    if (found) {
        discard(memory, table[after - 1].bytes);
        device->allocated_bytes -= table[after - 1].bytes;
        memmove(table + after - 1, table + after, (device->allocation_count-- - after) * sizeof *table);
    }
    pthread_mutex_unlock(&device->lock);
    return found;
}

void emu_heap_clear(struct emu_device *device)
{
    for (size_t i = 0; i < device->allocation_count; i++)
        discard((void *)device->allocations[i].start, device->allocations[i].bytes);
    free(device->allocations);
}

struct emu_range emu_heap_find(struct emu_device *device, uintptr_t address)
{
    pthread_mutex_lock(&device->lock);
    size_t after = count_up_to(device, address);
    struct emu_range range = after > 0 ? device->allocations[after - 1] : (struct emu_range){0};
    pthread_mutex_unlock(&device->lock);
    return range;
}

bool emu_owns(struct arch_device *device, const void *start, size_t bytes)
{
    struct emu_range range = emu_heap_find(emu_device_of(device), (uintptr_t)start);
    return range.bytes > 0 && emu_range_holds(range, (uintptr_t)start, bytes);
}
