/* The part of a host driver that is the same for CUDA and HIP.
 *
 * Functions that return nothing also say nothing, so that cleaning up keeps the first failure's message. */
#include "arch/host/gpu.h"

#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- Visits ---- */

static gemmlet_status report(const struct gpu_vendor *vendor, int index, gpu_result result, const char *doing)
{
    char meaning[GPU_TEXT_SIZE];
    vendor->explain(result, meaning);
    if (result == GPU_CONTEXT_DESTROYED)
        snprintf(meaning, sizeof meaning,
                 "its context was destroyed, as by cudaDeviceReset; close the device and open it again");
    gemmlet_status status = result == GPU_OUT_OF_MEMORY   ? GEMMLET_ERROR_MEMORY
                            : result == GPU_NOT_SUPPORTED ? GEMMLET_ERROR_UNSUPPORTED
                                                          : GEMMLET_ERROR_DRIVER;
    return FAIL(status, "%s:%d: %s failed: %s", vendor->driver->name, index, doing, meaning);
}

struct gpu_visit gpu_enter(struct arch_device *device)
{
    struct gpu_device *gpu = (struct gpu_device *)device;
    struct gpu_visit visit = {.device = gpu, .api = gpu->vendor->api, .previous = GPU_NOT_SWITCHED};
    visit.lost = gpu->vendor->driver->is_lost && gpu->vendor->driver->is_lost(device);
    visit.result = visit.lost ? GPU_CONTEXT_DESTROYED : gpu->vendor->make_current(gpu, &visit.previous);
    return visit;
}

struct gpu_visit gpu_enter_relaxed(struct arch_device *device)
{
    struct gpu_visit visit = gpu_enter(device);
    visit.capture_mode = GPU_CAPTURE_RELAXED;
    /* Even after a failure, since cleaning up goes on. */
    gpu_result result = visit.lost ? visit.result : visit.api->capture_mode_swap(&visit.capture_mode);
    visit.relaxed = result == GPU_SUCCESS;
    GPU_STEP(visit, result);
    return visit;
}

static void leave_quietly(struct gpu_visit *visit)
{
    if (visit->relaxed)
        visit->api->capture_mode_swap(&visit->capture_mode);
    if (visit->previous != GPU_NOT_SWITCHED)
        visit->device->vendor->restore(visit->previous);
}

gemmlet_status gpu_leave(struct gpu_visit *visit, const char *doing, ...)
{
    leave_quietly(visit);
    if (visit->result == GPU_SUCCESS)
        return GEMMLET_OK;
    char text[GPU_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, doing);
    vsnprintf(text, sizeof text, doing, arguments);
    va_end(arguments);
    return report(visit->device->vendor, visit->device->index, visit->result, text);
}

static void destroy(struct arch_device *device, gpu_result (*function)(void *), void *handle)
{
    struct gpu_visit visit = gpu_enter_relaxed(device);
    if (!visit.lost)
        function(handle);
    leave_quietly(&visit);
}

/* A visit that is one call to a member of struct gpu_api. */
#define CALL(device, call, ...) GPU_VISIT(gpu_enter(device), api_of(device)->call, __VA_ARGS__)

static const struct gpu_api *api_of(const struct arch_device *device)
{
    return ((const struct gpu_device *)device)->vendor->api;
}

/* ---- Devices ---- */

gemmlet_status gpu_describe(const struct gpu_vendor *vendor, int index, bool with_clock,
                            struct arch_device_info *info)
{
    const char *name = vendor->driver->name;
    int count = 0;
    TRY(vendor->driver->count(&count));
    if (index < 0 || index >= count)
        return FAIL(GEMMLET_ERROR_NO_DEVICE, "there is no %s:%d; the last visible device is %s:%d", name,
                    index, name, count - 1);

    *info = (struct arch_device_info){0};
    snprintf(info->name, sizeof info->name, "%s:%d", name, index);
    size_t memory_bytes = 0;
    gpu_result result = vendor->api->device_name(info->model, sizeof info->model - 1, index);
    GPU_THEN(result, vendor->api->device_memory(&memory_bytes, index));
    info->memory_bytes = (int64_t)memory_bytes;

    int values[GPU_ATTRIBUTE_COUNT] = {0};
    for (int i = 0; i < GPU_ATTRIBUTE_COUNT; i++)
        if (i != GPU_CLOCK_RATE || with_clock)
            GPU_THEN(result, vendor->api->device_attribute(&values[i], vendor->attributes[i], index));
    info->processors = values[GPU_PROCESSORS];
    info->processor_threads = values[GPU_PROCESSOR_THREADS];
    info->block_shared_bytes = values[GPU_BLOCK_SHARED_BYTES];
    info->max_blocks = values[GPU_MAX_GRID_X];
    info->cache_bytes = values[GPU_L2_BYTES];
    info->memory_bytes_per_second = 1e3 * values[GPU_MEMORY_CLOCK_RATE] * values[GPU_MEMORY_BUS_WIDTH] / 8;
    info->clock_hertz = 1e3 * values[GPU_CLOCK_RATE];
    GPU_THEN(result, vendor->identify(index, info));
    return result == GPU_SUCCESS ? GEMMLET_OK : report(vendor, index, result, "reading its properties");
}

gemmlet_status gpu_open(const struct gpu_vendor *vendor, int index, struct arch_device **device)
{
    *device = NULL;
    struct arch_device_info info;
    TRY(gpu_describe(vendor, index, false, &info));
    struct gpu_device *gpu;
    ALLOCATE(gpu, sizeof *gpu, "%s", info.name);
    *gpu = (struct gpu_device){{vendor->driver, .info = info}, vendor, .index = index};
    pthread_mutex_init(&gpu->scratch_lock, NULL);
    gpu_result result = vendor->attach ? vendor->attach(gpu) : GPU_SUCCESS;
    if (result != GPU_SUCCESS) {
        free(gpu);
        return report(vendor, index, result, "opening its context");
    }
    *device = &gpu->base;
    return GEMMLET_OK;
}

bool gpu_is_current(struct arch_device *device)
{
    struct gpu_visit visit = gpu_enter(device);
    leave_quietly(&visit);
    return visit.result == GPU_SUCCESS && visit.previous == GPU_NOT_SWITCHED;
}

void gpu_wait(struct arch_device *device)
{
    gpu_release(device, NULL);
}

void gpu_close(struct arch_device *device)
{
    struct gpu_visit visit = gpu_enter_relaxed(device);
    struct gpu_device *gpu = visit.device;
    GPU_STEP(visit, device->owner_waits ? GPU_SUCCESS : visit.api->device_sync());
    gpu_scratch_close(&visit);
    leave_quietly(&visit);
    if (gpu->vendor->detach)
        gpu->vendor->detach(gpu);
    pthread_mutex_destroy(&gpu->scratch_lock);
    free(gpu);
}

/* ---- Memory ---- */

gemmlet_status gpu_allocate(struct arch_device *device, size_t bytes, void **memory)
{
    *memory = NULL;
    return GPU_VISIT(gpu_enter_relaxed(device), api_of(device)->allocate(memory, bytes),
                     "allocating %zu of its %lld bytes", bytes, (long long)device->info.memory_bytes);
}

gemmlet_status gpu_allocate_zeros(struct arch_device *device, size_t bytes, void **memory)
{
    gpu_address zeros = NULL;
    gpu_stream stream = NULL;
    struct gpu_visit visit = gpu_enter_relaxed(device);
    GPU_STEP(visit, visit.api->allocate(&zeros, bytes));
    GPU_STEP(visit, visit.api->stream_create(&stream, GPU_STREAM_NON_BLOCKING));
    GPU_STEP(visit, visit.api->fill(zeros, 0, bytes, stream));
    GPU_STEP(visit, visit.api->stream_sync(stream));
    if (stream)
        visit.api->stream_destroy(stream);
    if (zeros && visit.result != GPU_SUCCESS)
        visit.api->release(zeros);
    *memory = visit.result == GPU_SUCCESS ? zeros : NULL;
    return gpu_leave(&visit, "allocating and clearing %zu bytes", bytes);
}

void gpu_release(struct arch_device *device, void *memory)
{
    struct gpu_visit visit = gpu_enter_relaxed(device);
    /* The vendors do not promise that freeing waits. */
    GPU_STEP(visit, device->owner_waits ? GPU_SUCCESS : visit.api->device_sync());
    if (memory && !visit.lost)
        visit.api->release(memory);
    gpu_scratch_trim(&visit);
    leave_quietly(&visit);
}

gemmlet_status gpu_upload(struct arch_device *device, void *to, const void *from, size_t bytes)
{
    struct gpu_visit visit = gpu_enter(device);
    GPU_STEP(visit, visit.api->upload(to, from, bytes));
    GPU_STEP(visit, visit.api->stream_sync(NULL)); /* pageable memory may only have been staged so far */
    return gpu_leave(&visit, "uploading %zu bytes to %p", bytes, to);
}

gemmlet_status gpu_download(struct arch_device *device, void *to, const void *from, size_t bytes)
{
    return CALL(device, download(to, (gpu_address)from, bytes), "downloading %zu bytes from %p", bytes, from);
}

gemmlet_status gpu_copy(struct arch_device *device, void *stream, void *to, const void *from, size_t bytes)
{
    return CALL(device, copy(to, (gpu_address)from, bytes, stream), "copying %zu bytes from %p to %p", bytes,
                from, to);
}

gemmlet_status gpu_fill(struct arch_device *device, void *stream, void *to, int byte, size_t bytes)
{
    return CALL(device, fill(to, (unsigned char)byte, bytes, stream), "filling %zu bytes at %p", bytes, to);
}

gemmlet_status gpu_pinned_allocate(struct arch_device *device, size_t bytes, void **memory)
{
    *memory = NULL;
    return GPU_VISIT(gpu_enter_relaxed(device), api_of(device)->pinned_allocate(memory, bytes, 0),
                     "allocating %zu bytes of pinned host memory", bytes);
}

void gpu_pinned_release(struct arch_device *device, void *memory)
{
    destroy(device, api_of(device)->pinned_release, memory);
}

gemmlet_status gpu_pinned_upload(struct arch_device *device, void *stream, void *to, const void *from,
                                 size_t bytes)
{
    return CALL(device, pinned_upload(to, from, bytes, stream), "uploading %zu bytes to %p", bytes, to);
}

gemmlet_status gpu_pinned_download(struct arch_device *device, void *stream, void *to, const void *from,
                                   size_t bytes)
{
    return CALL(device, pinned_download(to, (gpu_address)from, bytes, stream),
                "downloading %zu bytes from %p", bytes, from);
}

/* ---- Streams, events and graphs ---- */

gemmlet_status gpu_stream_create(struct arch_device *device, void **stream)
{
    return CALL(device, stream_create(stream, GPU_STREAM_NON_BLOCKING), "creating a stream");
}

void gpu_stream_destroy(struct arch_device *device, void *stream)
{
    destroy(device, api_of(device)->stream_destroy, stream);
}

gemmlet_status gpu_stream_sync(struct arch_device *device, void *stream)
{
    return GPU_VISIT(gpu_enter_relaxed(device), api_of(device)->stream_sync(stream), "waiting for a stream");
}

gemmlet_status gpu_event_create(struct arch_device *device, void **event)
{
    return CALL(device, event_create(event, 0), "creating an event");
}

void gpu_event_destroy(struct arch_device *device, void *event)
{
    destroy(device, api_of(device)->event_destroy, event);
}

gemmlet_status gpu_event_record(struct arch_device *device, void *stream, void *event)
{
    return CALL(device, event_record(event, stream), "recording an event");
}

gemmlet_status gpu_event_seconds(struct arch_device *device, void *start, void *end, double *seconds)
{
    float milliseconds = 0;
    struct gpu_visit visit = gpu_enter(device);
    GPU_STEP(visit, visit.api->event_sync(end));
    GPU_STEP(visit, visit.api->event_milliseconds(&milliseconds, start, end));
    *seconds = 1e-3 * milliseconds;
    return gpu_leave(&visit, "timing two events");
}

gemmlet_status gpu_capture_begin(struct arch_device *device, void *stream)
{
    return CALL(device, capture_begin(stream, GPU_CAPTURE_GLOBAL), "starting a capture");
}

gemmlet_status gpu_capture_end(struct arch_device *device, void *stream, void **graph)
{
    *graph = NULL;
    gpu_graph captured = NULL;
    struct gpu_visit visit = gpu_enter(device);
    GPU_STEP(visit, visit.api->capture_end(stream, &captured));
    GPU_STEP(visit, visit.api->graph_instantiate(graph, captured, 0));
    if (captured)
        visit.api->graph_destroy(captured);
    return gpu_leave(&visit, "ending a capture");
}

gemmlet_status gpu_graph_launch(struct arch_device *device, void *stream, void *graph)
{
    return CALL(device, ready_graph_launch(graph, stream), "launching a graph");
}

void gpu_graph_destroy(struct arch_device *device, void *graph)
{
    destroy(device, api_of(device)->ready_graph_destroy, graph);
}

/* ---- Kernels ---- */

gemmlet_status gpu_load(struct arch_device *device, const struct arch_image *image,
                        struct arch_kernel **kernel)
{
    ALLOCATE(*kernel, sizeof **kernel, "the kernel %s", image->name);
    **kernel = (struct arch_kernel){.threads = image->threads, .shared_bytes = image->shared_bytes};

    char note[GPU_TEXT_SIZE] = "";
    struct gpu_visit visit = gpu_enter_relaxed(device);
    GPU_STEP(visit, visit.device->vendor->load(image, *kernel, note));
    gemmlet_status status = gpu_leave(&visit, "loading the kernel %s, with %d bytes of shared memory,",
                                      image->name, image->shared_bytes);
    if (status == GEMMLET_OK)
        return status;
    if ((*kernel)->refused || visit.result == GPU_INVALID_IMAGE || visit.result == GPU_NO_BINARY ||
        visit.result == GPU_INVALID_PORTABLE)
        status = GEMMLET_ERROR_UNSUPPORTED;
    gpu_unload(device, *kernel);
    *kernel = NULL;
    return FAIL(status, "%s%s%s", gemmlet_last_error(), *note ? ". " : "", note);
}

void gpu_unload(struct arch_device *device, struct arch_kernel *kernel)
{
    if (kernel->module)
        destroy(device, api_of(device)->module_unload, kernel->module);
    free(kernel->code);
    free(kernel);
}
