/* The host-side function table that each back end fills in.
 *
 * Every function may be called from any thread, leaves the thread's current device or context as it
 * found it, and on failure sets gemmlet_last_error(). A stream is the vendor's own handle.
 * Allocating, freeing and waiting for a stream do no harm to another stream's capture. */
#ifndef GEMMLET_ARCH_DRIVER_H
#define GEMMLET_ARCH_DRIVER_H

#include "gemmlet.h"
#include "targets.h"
#include "types.h"

enum { ARCH_MAX_CLUSTER = 8 };

/* How a device can run a target's kernels. */
enum arch_form {
    ARCH_FORM_NONE,
    ARCH_FORM_BINARY,   /* machine code */
    ARCH_FORM_PORTABLE, /* PTX, which the driver compiles */
    ARCH_FORM_HOST      /* the source itself, built for the emulator */
};

struct arch_device_info {
    char name[32];   /* "cuda:0", "emu:sm_80" */
    char model[128]; /* "NVIDIA H100 80GB HBM3" */
    char isa[16];    /* "sm_86", "gfx942" */
    enum arch_form runs[ARCH_TARGET_COUNT];
    int processors;             /* SMs, or CUs */
    int block_shared_bytes;     /* the most that one block may ask for */
    int processor_shared_bytes; /* for all the blocks on an SM */
    int reserved_shared_bytes;  /* which each block takes beyond what it asks for */
    int processor_threads;
    int max_blocks; /* in one launch, at any block size */
    int64_t memory_bytes, cache_bytes;
    double memory_bytes_per_second; /* peak */
    double clock_hertz;             /* peak; slow to ask, so 0 after a GPU's `open` */
};

/* A back end's own device struct begins with this. */
struct arch_device {
    const struct arch_driver *driver;
    struct arch_device_info info;
    /* How many clusters of each size fit at once, if a block takes a whole SM. The owner fills this in. */
    int resident_clusters[ARCH_MAX_CLUSTER + 1];
    int64_t graph_scratch_limit; /* the most bytes of scratch memory that graphs may hold; 0 for no limit */
    /* The owner waits for each of its streams, so `wait`, `release` and `close` need not wait for the whole
     * GPU, which would invalidate any capture in the process. */
    bool owner_waits;
};

/* A kernel to load. It has one parameter, a struct passed by value. */
struct arch_image {
    const char *name; /* of the entry point */
    const void *code; /* on a GPU: machine code, or PTX with its terminator; not needed after loading */
    size_t code_bytes;
    /* On the emulator: what each thread runs. `context` must outlive the kernel. */
    void (*host_entry)(const void *context, const void *params);
    const void *context;
    enum arch_target target; /* which the emulator then holds the kernel to */
    int threads, shared_bytes;
};

struct arch_launch {
    void *stream;
    int blocks;
    int cluster; /* blocks in a cluster, which divides `blocks`; 0 or 1 for none */
    bool early;  /* needs ARCH_DEPENDENT_LAUNCH, and a kernel that calls arch_wait_for_predecessor */
    const void *params;
    size_t params_bytes;
};

/* An array of planes of lines of elements, and the box of one plane that a TMA copy moves. */
struct arch_tensor {
    const void *base;                /* aligned to 16 bytes */
    int element_bytes;               /* 1, 2, 4 or 8 */
    int64_t width, lines, planes;    /* 1 to 2^31 each */
    int64_t line_bytes, plane_bytes; /* multiples of 16, under 2^40 */
    int box_width, box_lines;        /* 1 to 256; a box line is a multiple of 16 bytes */
    int swizzle;                     /* 0, or the bytes in a box line: 32, 64 or 128 */
    bool rounds_to_tf32;             /* the elements are f32, which loads round to nearest; not for stores */
    bool anywhere; /* each copy says where its plane starts; base, planes and plane_bytes are ignored */
};

struct arch_kernel;

struct arch_driver {
    const char *name; /* "cuda", "hip", "emu" */

    /* Devices are numbered from 0; the emulator's numbers are the values of enum arch_target. With no
     * driver or no device, `count` is GEMMLET_ERROR_NO_DEVICE and the message says what to do.
     * `current` is the thread's current device, else the default one. Only `open` creates a context. */
    gemmlet_status (*count)(int *count);
    int (*current)(void);
    gemmlet_status (*describe)(int index, struct arch_device_info *info);
    gemmlet_status (*open)(int index, struct arch_device **device);
    void (*wait)(struct arch_device *device);  /* for the work in flight, on every stream */
    void (*close)(struct arch_device *device); /* waits too */

    /* Memory is aligned to 256 bytes, and `bytes` is not 0. `release` waits for the work in flight.
     * `allocate_zeros` waits for none but its own, and works during a capture.
     * Uploads and downloads follow the default stream's work, and are complete on return. */
    gemmlet_status (*allocate)(struct arch_device *device, size_t bytes, void **memory);
    gemmlet_status (*allocate_zeros)(struct arch_device *device, size_t bytes, void **memory);
    void (*release)(struct arch_device *device, void *memory);
    gemmlet_status (*upload)(struct arch_device *device, void *to, const void *from, size_t bytes);
    gemmlet_status (*download)(struct arch_device *device, void *to, const void *from, size_t bytes);
    gemmlet_status (*copy)(struct arch_device *device, void *stream, void *to, const void *from,
                           size_t bytes);
    gemmlet_status (*fill)(struct arch_device *device, void *stream, void *to, int byte, size_t bytes);

    /* Pinned host memory, and copies from and to it in stream order, at the bus's full speed. The memory must
     * not be touched or released until they are complete. */
    gemmlet_status (*pinned_allocate)(struct arch_device *device, size_t bytes, void **memory);
    void (*pinned_release)(struct arch_device *device, void *memory);
    gemmlet_status (*pinned_upload)(struct arch_device *device, void *stream, void *to, const void *from,
                                    size_t bytes);
    gemmlet_status (*pinned_download)(struct arch_device *device, void *stream, void *to, const void *from,
                                      size_t bytes);

    /* Whether the thread's calls to the vendor now go to this device and its context. NULL with no vendor. */
    bool (*is_current)(struct arch_device *device);

    /* Whether they go to another context of this device, whose work is in no order with this one's. NULL
     * where a device has only one. */
    bool (*in_other_context)(struct arch_device *device);

    /* Whether the program has destroyed the device's context, and with it all its memory, streams and
     * kernels. Calls then fail, or free only the host's part. NULL where that cannot be told. */
    bool (*is_lost)(struct arch_device *device);

    /* Whether the range lies in one of the device's allocations. NULL where asking would cost time. */
    bool (*owns)(struct arch_device *device, const void *start, size_t bytes);

    /* Memory for the work that the stream is given until it is returned. Neither call waits, or makes one
     * stream wait for another. In a capture it stays with the graph, which gets no allocation node. */
    gemmlet_status (*scratch_take)(struct arch_device *device, void *stream, size_t bytes, void **memory);
    gemmlet_status (*scratch_return)(struct arch_device *device, void *stream, void *memory);

    /* New streams do not wait for the default stream. */
    gemmlet_status (*stream_create)(struct arch_device *device, void **stream);
    void (*stream_destroy)(struct arch_device *device, void *stream);
    gemmlet_status (*stream_sync)(struct arch_device *device, void *stream);

    /* `event_seconds` waits for `end`. */
    gemmlet_status (*event_create)(struct arch_device *device, void **event);
    void (*event_destroy)(struct arch_device *device, void *event);
    gemmlet_status (*event_record)(struct arch_device *device, void *stream, void *event);
    gemmlet_status (*event_seconds)(struct arch_device *device, void *start, void *end, double *seconds);

    /* Captures in the strictest (global) mode. `capture_end` gives a graph that is ready to launch. */
    gemmlet_status (*capture_begin)(struct arch_device *device, void *stream);
    gemmlet_status (*capture_end)(struct arch_device *device, void *stream, void **graph);
    gemmlet_status (*graph_launch)(struct arch_device *device, void *stream, void *graph);
    void (*graph_destroy)(struct arch_device *device, void *graph);

    /* In a capture, what tells the stream's latest work from other work; else NULL. May itself be NULL. */
    const void *(*last_node)(struct arch_device *device, void *stream);

    /* A number that work has in common only if it runs in order, as one stream's does. 0 in a capture, or if
     * it cannot be told. NULL without ARCH_CLUSTERS. */
    uint64_t (*order_of)(struct arch_device *device, void *stream);

    /* `load` works during a capture, and gives GEMMLET_ERROR_UNSUPPORTED for an image that it will never
     * take. `unload` needs the kernel's launches to have finished. */
    gemmlet_status (*load)(struct arch_device *device, const struct arch_image *image,
                           struct arch_kernel **kernel);
    void (*unload)(struct arch_device *device, struct arch_kernel *kernel);
    gemmlet_status (*launch)(struct arch_device *device, const struct arch_kernel *kernel,
                             const struct arch_launch *launch);

    /* For ARCH_CLUSTERS and for ARCH_TMA; otherwise NULL. `resident_clusters` is how many clusters of this
     * kernel the device can hold at once, and works during a capture. */
    gemmlet_status (*resident_clusters)(struct arch_device *device, const struct arch_kernel *kernel,
                                        int cluster, int *count);
    gemmlet_status (*tensor_map)(struct arch_device *device, const struct arch_tensor *tensor,
                                 struct arch_tensor_map *map);
};

extern const struct arch_driver arch_cuda_driver, arch_hip_driver, arch_emu_driver;

/* gemmlet_last_error's name in libgemmlet_emu, which keeps messages of its own. */
const char *arch_emu_last_error(void);

#endif
