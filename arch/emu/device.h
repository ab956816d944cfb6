/* The host's view of an emulated device: its memory, its streams, and running a launch. */
#ifndef GEMMLET_ARCH_EMU_DEVICE_H
#define GEMMLET_ARCH_EMU_DEVICE_H

#include <pthread.h>
#include <stdatomic.h>

#include "arch/driver.h"

/* Every byte of fresh or unfinished memory. It makes a NaN in each floating-point type. */
enum { EMU_POISON = 0xff };

enum { EMU_MAX_THREADS = 1024, EMU_MAX_BLOCKS = 4096, EMU_MAX_PARAMS = 4096 };

struct emu_range {
    uintptr_t start;
    size_t bytes;
};

struct emu_device {
    struct arch_device base;
    enum arch_target target;
    uint64_t seed;
    double timeout;                /* seconds for one launch; 0 for no limit */
    atomic_uint_fast64_t launches; /* so that each has an order of its own */
    pthread_rwlock_t work;         /* held for reading by the work in flight */

    pthread_mutex_t lock;          /* guards the rest */
    struct emu_range *allocations; /* in order of address */
    size_t allocation_count, allocated_bytes;
    struct emu_stream *streams;
    int captures;
};

static inline struct emu_device *emu_device_of(struct arch_device *device)
{
    return (struct emu_device *)device;
}

static inline bool emu_range_holds(struct emu_range range, uintptr_t start, size_t bytes)
{
    return start - range.start <= range.bytes && bytes <= range.bytes - (start - range.start);
}

/* ---- heap.c ---- */

gemmlet_status emu_heap_take(struct emu_device *device, size_t bytes, void **memory);

/* False if no allocation starts at `memory`. */
bool emu_heap_return(struct emu_device *device, void *memory);
void emu_heap_clear(struct emu_device *device);

/* The last allocation that starts at or before `address`, or an empty range. */
struct emu_range emu_heap_find(struct emu_device *device, uintptr_t address);
bool emu_owns(struct arch_device *device, const void *start, size_t bytes);

/* ---- launch.c ---- */

/* Seconds on a steady clock. */
double emu_now(void);

/* Runs a legal launch to its end, on this thread. */
gemmlet_status emu_run(struct emu_device *device, const struct arch_image *image,
                       const struct arch_launch *request);

/* ---- tensor.c ---- */

gemmlet_status emu_tensor_map(struct arch_device *device, const struct arch_tensor *tensor,
                              struct arch_tensor_map *map);

/* ---- stream.c: all but the first are entries of the driver's table ---- */

gemmlet_status emu_enqueue_launch(struct emu_device *device, const struct arch_image *image,
                                  const struct arch_launch *launch);
gemmlet_status emu_upload(struct arch_device *device, void *to, const void *from, size_t bytes);
gemmlet_status emu_download(struct arch_device *device, void *to, const void *from, size_t bytes);
gemmlet_status emu_enqueue_copy(struct arch_device *device, void *stream, void *to, const void *from,
                                size_t bytes);
gemmlet_status emu_enqueue_upload(struct arch_device *device, void *stream, void *to, const void *from,
                                  size_t bytes);
gemmlet_status emu_enqueue_download(struct arch_device *device, void *stream, void *to, const void *from,
                                    size_t bytes);
gemmlet_status emu_enqueue_fill(struct arch_device *device, void *stream, void *to, int byte, size_t bytes);
gemmlet_status emu_scratch_take(struct arch_device *device, void *stream, size_t bytes, void **memory);
gemmlet_status emu_scratch_return(struct arch_device *device, void *stream, void *memory);
gemmlet_status emu_stream_create(struct arch_device *device, void **stream);
void emu_stream_destroy(struct arch_device *device, void *stream);
gemmlet_status emu_stream_sync(struct arch_device *device, void *stream);
gemmlet_status emu_event_create(struct arch_device *device, void **event);
void emu_event_destroy(struct arch_device *device, void *event);
gemmlet_status emu_event_record(struct arch_device *device, void *stream, void *event);
gemmlet_status emu_event_seconds(struct arch_device *device, void *start, void *end, double *seconds);
gemmlet_status emu_capture_begin(struct arch_device *device, void *stream);
gemmlet_status emu_capture_end(struct arch_device *device, void *stream, void **graph);
gemmlet_status emu_graph_launch(struct arch_device *device, void *stream, void *graph);
void emu_graph_destroy(struct arch_device *device, void *graph);

#endif
