/* The driver's memory functions, restated in stream order. */
#include "tests/robustness/stress/lane.h"

#include "core/status.h"

static void *stream_of(struct arch_device *view)
{
    return ((struct lane *)view)->stream;
}

/* Sharing the library's pool also leaves junk in its scratch memory. */
static gemmlet_status allocate(struct arch_device *view, size_t bytes, void **memory)
{
    return device->arch->driver->scratch_take(device->arch, stream_of(view), bytes, memory);
}

static void release(struct arch_device *view, void *memory)
{
    MUST(device->arch->driver->scratch_return(device->arch, stream_of(view), memory));
}

static gemmlet_status wait_for(struct arch_device *view, void *default_stream)
{
    (void)default_stream;
    return gemmlet_sync(device, stream_of(view));
}

/* The vendors' copies take pageable memory too, at a lower speed. */
static gemmlet_status upload(struct arch_device *view, void *to, const void *from, size_t bytes)
{
    TRY(device->arch->driver->pinned_upload(device->arch, stream_of(view), to, from, bytes));
    return wait_for(view, NULL);
}

static gemmlet_status download(struct arch_device *view, void *to, const void *from, size_t bytes)
{
    TRY(device->arch->driver->pinned_download(device->arch, stream_of(view), to, from, bytes));
    return wait_for(view, NULL);
}

static gemmlet_status fill(struct arch_device *view, void *default_stream, void *to, int byte, size_t bytes)
{
    (void)default_stream;
    return device->arch->driver->fill(device->arch, stream_of(view), to, byte, bytes);
}

void lane_open(struct lane *lane)
{
    static const struct arch_driver driver = {.allocate = allocate,
                                              .release = release,
                                              .upload = upload,
                                              .download = download,
                                              .fill = fill,
                                              .stream_sync = wait_for};
    *lane = (struct lane){.arch = {&driver, device->arch->info}, .view = {.arch = &lane->arch}};
    MUST(device->arch->driver->stream_create(device->arch, &lane->stream));
}

void lane_close(struct lane *lane)
{
    MUST(gemmlet_sync(device, lane->stream));
    device->arch->driver->stream_destroy(device->arch, lane->stream);
}
