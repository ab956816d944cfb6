/* The host's view of an emulated device: its memory, its streams, and running a launch. */
#ifndef GEMMLET_ARCH_EMU_DEVICE_H
#define GEMMLET_ARCH_EMU_DEVICE_H

#include <pthread.h>
#include <stdatomic.h>

#include "arch/driver.h"
#include "core/status.h"

/* Every byte of fresh or unfinished memory. It makes a NaN in each floating-point type. */
enum { EMU_POISON = 0xff };

enum { EMU_MAX_THREADS = 1024, EMU_MAX_BLOCKS = 4096, EMU_MAX_PARAMS = 4096 };

/* What a GPU's driver would refuse. */
#define FAULT(...) FAIL(GEMMLET_ERROR_DRIVER, __VA_ARGS__)

struct emu_range {
    uintptr_t start;
    size_t bytes;
};

struct emu_allocation {
    struct emu_allocation *next; /* at a lower address */
    struct emu_range range;
};

struct emu_device {
    struct arch_device base;
    enum arch_target target;
    uint64_t seed;
    double timeout;                /* seconds for one launch; 0 for no limit */
    atomic_uint_fast64_t launches; /* so that each has an order of its own */
    atomic_int captures;           /* streams that are capturing */
    pthread_rwlock_t work;         /* held for reading by the work in flight */

    pthread_mutex_t lock; /* guards the rest */
    struct emu_allocation *allocations;
    size_t allocated_bytes;
    struct emu_stream *streams;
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

/* The last allocation that starts at or before `address`, or an empty range. */
struct emu_range emu_heap_find(struct emu_device *device, uintptr_t address);

/* ---- launch.c ---- */

/* Seconds on a steady clock. */
double emu_now(void);

/* Runs a legal launch to its end, on this thread. */
gemmlet_status emu_run(struct emu_device *device, const struct arch_image *image,
                       const struct arch_launch *request);

/* ---- stream.c ---- */

gemmlet_status emu_enqueue_launch(struct arch_device *device, const struct arch_image *image,
                                  const struct arch_launch *launch);

/* ---- The members of struct arch_driver that heap.c, stream.c and tma.c define, each as emu_<member> ---- */

// clang-format off
#define EMU_ENTRIES(X) \
    X(allocate) X(allocate_zeros) X(owns) X(tensor_map) X(upload) X(download) X(copy) X(fill) \
    X(pinned_upload) X(pinned_download) X(scratch_take) X(scratch_return) \
    X(stream_create) X(stream_destroy) X(stream_sync) X(event_create) X(event_record) X(event_seconds) \
    X(capture_begin) X(capture_end) X(graph_launch) X(graph_destroy) X(last_node) X(order_of)
// clang-format on
#define EMU_DECLARE(member) __typeof__(*arch_emu_driver.member) emu_##member;
EMU_ENTRIES(EMU_DECLARE)

#endif
