/* Counters live in memory of the device's own, because a workspace may hold anything, and clearing it would
 * take a launch.
 *
 * Scratch memory serves one product at a time, in a stream or in a graph. So counters that belong to its
 * address do too. They never pass to another address, since a graph may still use them.
 *
 * A tile queue needs no scratch memory. Its counter belongs to a stream, or in a capture to the one launch.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/hash.h"
#include "core/status.h"
#include "gemm/plan/plan.h"

enum {
    ARENA_BYTES = 3 << 19,
    QUEUES = 1 << 17, /* whose counters follow the arena */
    STREAMS = 1024,
    LEAST_BYTES = 2 << 10,
    SLOTS = 2 * ARENA_BYTES / LEAST_BYTES /* so that the table is never more than half full */
};

struct counters {
    char *arena;
    pthread_mutex_t lock; /* guards the rest */
    int used;
    struct owner {
        const void *scratch; /* NULL in a free slot */
        int offset, bytes;
    } owners[SLOTS];
    int queues_used;
    struct stream_queue {
        uint64_t order;
        uint32_t *counter;
    } streams[STREAMS]; /* one that loses its slot takes a new counter */
};

gemmlet_status counters_open(gemmlet_device *device)
{
    ALLOCATE(device->counters, sizeof *device->counters, "a device");
    pthread_mutex_init(&device->counters->lock, NULL);
    return device->arch->driver->allocate_zeros(device->arch, ARENA_BYTES + QUEUES * sizeof(uint32_t),
                                                (void **)&device->counters->arena);
}

void counters_close(gemmlet_device *device)
{
    if (!device->counters)
        return;
    gemmlet_free(device, device->counters->arena);
    pthread_mutex_destroy(&device->counters->lock);
    free(device->counters);
}

/* The address's slot, or the free one that it would take. The caller holds the lock. */
static struct owner *owner_of(struct counters *table, const void *scratch)
{
    uint64_t slot = hash_bytes(0, (const void *)&scratch, sizeof scratch) % SLOTS;
    while (table->owners[slot].scratch && table->owners[slot].scratch != scratch)
        slot = (slot + 1) % SLOTS;
    return &table->owners[slot];
}

gemmlet_status counters_take(gemmlet_device *device, void *stream, char *scratch, int64_t offset,
                             int64_t bytes, uint64_t **counters)
{
    struct counters *table = device->counters;
    pthread_mutex_lock(&table->lock);
    struct owner *owner = owner_of(table, scratch);
    int64_t grown = max64(max64(bytes, LEAST_BYTES), 2L * owner->bytes);
    if (owner->bytes < bytes && grown <= ARENA_BYTES - table->used) {
        *owner = (struct owner){scratch, table->used, (int)grown};
        table->used += owner->bytes;
    }
    bool own = owner->bytes >= bytes;
    *counters = (void *)(own ? table->arena + owner->offset : scratch + offset);
    pthread_mutex_unlock(&table->lock);
    return own ? GEMMLET_OK : device->arch->driver->fill(device->arch, stream, *counters, 0, (size_t)bytes);
}

uint32_t *counters_queue(gemmlet_device *device, void *stream)
{
    struct counters *table = device->counters;
    uint64_t order = device->arch->driver->order_of(device->arch, stream);
    struct stream_queue *slot =
        order ? &table->streams[hash_bytes(0, &order, sizeof order) % STREAMS] : &(struct stream_queue){0};
    pthread_mutex_lock(&table->lock);
    if (slot->order != order || !slot->counter)
        *slot =
            (struct stream_queue){order, table->queues_used < QUEUES
                                             ? (uint32_t *)(table->arena + ARENA_BYTES) + table->queues_used++
                                             : NULL};
    uint32_t *counter = slot->counter;
    pthread_mutex_unlock(&table->lock);
    return counter;
}

void counters_abandon(gemmlet_device *device, const void *scratch)
{
    pthread_mutex_lock(&device->counters->lock);
    owner_of(device->counters, scratch)->bytes = 0;
    memset(device->counters->streams, 0, sizeof device->counters->streams);
    pthread_mutex_unlock(&device->counters->lock);
}
