/* The part of a host driver that is the same for CUDA and HIP, and what each vendor adds to it. */
#ifndef GEMMLET_ARCH_HOST_GPU_H
#define GEMMLET_ARCH_HOST_GPU_H

#include "arch/driver.h"
#include "arch/host/gpu_api.h"

#include <pthread.h>
#include <semaphore.h>

struct gpu_device {
    struct arch_device base;
    const struct gpu_vendor *vendor;
    int index;
    void *context; /* CUDA's primary context */
    unsigned long long context_id;

    pthread_mutex_t scratch_lock; /* guards the rest */
    gpu_pool pool;                /* made at its first use */
    struct gpu_block *blocks;
};

struct arch_kernel {
    gpu_module module;
    gpu_function function;
    int threads, shared_bytes;
    void *code;   /* from malloc, where the vendor needs the image to outlive loading */
    bool refused; /* loading failed, and always will */
};

enum { GPU_NOT_SWITCHED = -1, GPU_TEXT_SIZE = 512, GPU_SCRATCH_KEPT = 256 << 20 };

struct gpu_capture {
    bool active;
    unsigned long long id; /* which no other capture in the process has */
    gpu_graph graph;       /* for watch_graph */
};

struct gpu_vendor {
    const struct arch_driver *driver;
    const struct gpu_api *api;                /* filled in once driver->count has succeeded */
    unsigned attributes[GPU_ATTRIBUTE_COUNT]; /* the vendor's number for each */

    /* The name and meaning of a result. */
    void (*explain)(gpu_result result, char text[GPU_TEXT_SIZE]);

    /* Sets `isa`, `runs` and whatever else `attributes` does not give, and multiplies the memory's rate by
     * its transfers for each clock. */
    gpu_result (*identify)(int index, struct arch_device_info *info);

    /* Take and drop a hold on the device's context. NULL where there is none to hold. */
    gpu_result (*attach)(struct gpu_device *device);
    void (*detach)(struct gpu_device *device);

    /* Makes the device current. If it was not, sets `previous` to what `restore` needs. */
    gpu_result (*make_current)(const struct gpu_device *device, int *previous);
    void (*restore)(int previous);

    gpu_result (*capture_of)(gpu_stream stream, struct gpu_capture *capture);

    /* Has `gone` posted once the graph, its copies and their launches end, or on failure. May be NULL. */
    gpu_result (*watch_graph)(gpu_graph graph, sem_t *gone);

    /* Makes a pool that keeps GPU_SCRATCH_KEPT bytes when idle, unless the device has none. May be NULL. */
    gpu_result (*pool_open)(int index, gpu_pool *pool);

    /* Sets the kernel's module and function. On failure, may leave a module, and advice in `note`. */
    gpu_result (*load)(const struct arch_image *image, struct arch_kernel *kernel, char note[GPU_TEXT_SIZE]);
};

/* A run of vendor calls with the device current. After one fails, GPU_STEP skips the rest. */
struct gpu_visit {
    struct gpu_device *device;
    const struct gpu_api *api;
    gpu_result result;
    int previous;
    bool relaxed;
    bool lost;             /* the device's objects are gone, and others may have their handles: free none */
    unsigned capture_mode; /* to go back to */
};

#define GPU_STEP(visit, call) GPU_THEN((visit).result, call)

struct gpu_visit gpu_enter(struct arch_device *device);

/* Also permits the calls that a capture, in this thread or another, would otherwise forbid. */
struct gpu_visit gpu_enter_relaxed(struct arch_device *device);

/* Puts the thread back as it was. `doing` completes "cuda:0: ... failed" if a step did. */
gemmlet_status gpu_leave(struct gpu_visit *visit, const char *doing, ...)
    __attribute__((format(printf, 2, 3)));

/* A visit of one step. `enter` starts it, and the rest is as for gpu_leave. */
#define GPU_VISIT(enter, call, ...)        \
    __extension__({                        \
        struct gpu_visit visit_ = (enter); \
        GPU_STEP(visit_, call);            \
        gpu_leave(&visit_, __VA_ARGS__);   \
    })

/* Both follow a wait for the whole device. The first frees idle scratch memory beyond GPU_SCRATCH_KEPT. */
void gpu_scratch_trim(struct gpu_visit *visit);
void gpu_scratch_close(struct gpu_visit *visit);

/* For the members of struct arch_driver that are given no device. The SMs' clock can take milliseconds. */
gemmlet_status gpu_describe(const struct gpu_vendor *vendor, int index, bool with_clock,
                            struct arch_device_info *info);
gemmlet_status gpu_open(const struct gpu_vendor *vendor, int index, struct arch_device **device);

/* The members that gpu.c and gpu_scratch.c define for both vendors, each as gpu_<member>. */
// clang-format off
#define GPU_ENTRIES(X) \
    X(wait) X(close) X(is_current) X(load) X(unload) \
    X(allocate) X(allocate_zeros) X(release) X(upload) X(download) X(copy) X(fill) \
    X(pinned_allocate) X(pinned_release) X(pinned_upload) X(pinned_download) X(scratch_take) X(scratch_return) \
    X(stream_create) X(stream_destroy) X(stream_sync) \
    X(event_create) X(event_destroy) X(event_record) X(event_seconds) \
    X(capture_begin) X(capture_end) X(graph_launch) X(graph_destroy)
// clang-format on
#define GPU_DECLARE(member) __typeof__(*arch_cuda_driver.member) gpu_##member;
#define GPU_ENTRY(member) .member = gpu_##member,
GPU_ENTRIES(GPU_DECLARE)

#endif
