/* Streams, events and graphs. Work is done at once, on the calling thread, unless its stream is
 * capturing. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "arch/emu/device.h"
#include "core/status.h"

struct work {
    enum { WORK_LAUNCH, WORK_COPY, WORK_UPLOAD, WORK_DOWNLOAD, WORK_FILL, WORK_SCRATCH, WORK_EVENT } kind;
    struct arch_image image;
    struct arch_launch launch;
    void *to; /* device memory, or an event: the time of its latest recording */
    const void *from;
    size_t bytes;
    int byte;
};

struct node {
    struct node *next;
    struct work work;
    char params[];
};

/* It owns the scratch memory that its capture took, and makes it junk again at each replay. */
struct graph {
    struct node *first, **end;
};

struct emu_stream {
    struct emu_stream *next;
    struct graph *capture;
};

#define OUT_OF_MEMORY(what) FAIL(GEMMLET_ERROR_MEMORY, "no host memory is left for " what)

/* The link to `stream` in the device's list, or the null one at its end. The caller holds the lock. */
static struct emu_stream **link_to(struct emu_device *device, const void *stream)
{
    struct emu_stream **link = &device->streams;
    while (*link && *link != stream)
        link = &(*link)->next;
    return link;
}

/* Checks the handle, and sets `capture` to the graph that the stream is recording, or NULL. */
static gemmlet_status capture_of(struct arch_device *device, const void *stream, struct graph **capture)
{
    struct emu_device *emu = emu_device_of(device);
    pthread_mutex_lock(&emu->lock);
    const struct emu_stream *found = *link_to(emu, stream);
    *capture = found ? found->capture : NULL;
    pthread_mutex_unlock(&emu->lock);
    if (stream && !found)
        return FAIL(GEMMLET_ERROR_DRIVER, "stream %p is not one of %s's", stream, device->info.name);
    return GEMMLET_OK;
}

static gemmlet_status check_range(struct arch_device *device, const char *name, const void *start,
                                  size_t bytes)
{
    if (!emu_owns(device, start, bytes))
        return FAIL(GEMMLET_ERROR_DRIVER, "the %s, %zu bytes at %p, is not inside one of %s's allocations",
                    name, bytes, start, device->info.name);
    return GEMMLET_OK;
}

static gemmlet_status perform(struct arch_device *device, const struct work *work)
{
    if (work->kind == WORK_LAUNCH)
        return emu_run(emu_device_of(device), &work->image, &work->launch);
    if (work->kind == WORK_EVENT)
        *(double *)work->to = emu_now();
    if (work->bytes == 0)
        return GEMMLET_OK;
    if (work->kind != WORK_DOWNLOAD)
        TRY(check_range(device, "destination", work->to, work->bytes));
    if (work->kind == WORK_DOWNLOAD || work->kind == WORK_COPY)
        TRY(check_range(device, "source", work->from, work->bytes));
    if (work->kind == WORK_FILL || work->kind == WORK_SCRATCH)
        memset(work->to, work->byte, work->bytes);
    else
        memmove(work->to, work->from, work->bytes);
    return GEMMLET_OK;
}

static gemmlet_status record(struct graph *graph, const struct work *work)
{
    struct node *node = malloc(sizeof *node + work->launch.params_bytes);
    if (!node)
        return OUT_OF_MEMORY("a graph's node");
    node->next = NULL;
    node->work = *work;
    if (work->launch.params_bytes > 0)
        node->work.launch.params = memcpy(node->params, work->launch.params, work->launch.params_bytes);
    *graph->end = node;
    graph->end = &node->next;
    return GEMMLET_OK;
}

static gemmlet_status enqueue(struct arch_device *device, const void *stream, const struct work *work)
{
    struct graph *capture;
    TRY(capture_of(device, stream, &capture));
    if (capture)
        return record(capture, work);
    pthread_rwlock_rdlock(&emu_device_of(device)->work);
    gemmlet_status status = perform(device, work);
    pthread_rwlock_unlock(&emu_device_of(device)->work);
    return status;
}

gemmlet_status emu_enqueue_launch(struct arch_device *device, const struct arch_image *image,
                                  const struct arch_launch *launch)
{
    return enqueue(device, launch->stream,
                   &(struct work){.kind = WORK_LAUNCH, .image = *image, .launch = *launch});
}

gemmlet_status emu_copy(struct arch_device *device, void *stream, void *to, const void *from, size_t bytes)
{
    return enqueue(device, stream, &(struct work){.kind = WORK_COPY, .to = to, .from = from, .bytes = bytes});
}

gemmlet_status emu_pinned_upload(struct arch_device *device, void *stream, void *to, const void *from,
                                 size_t bytes)
{
    return enqueue(device, stream,
                   &(struct work){.kind = WORK_UPLOAD, .to = to, .from = from, .bytes = bytes});
}

gemmlet_status emu_pinned_download(struct arch_device *device, void *stream, void *to, const void *from,
                                   size_t bytes)
{
    return enqueue(device, stream,
                   &(struct work){.kind = WORK_DOWNLOAD, .to = to, .from = from, .bytes = bytes});
}

gemmlet_status emu_fill(struct arch_device *device, void *stream, void *to, int byte, size_t bytes)
{
    return enqueue(device, stream, &(struct work){.kind = WORK_FILL, .to = to, .byte = byte, .bytes = bytes});
}

gemmlet_status emu_upload(struct arch_device *device, void *to, const void *from, size_t bytes)
{
    return perform(device, &(struct work){.kind = WORK_UPLOAD, .to = to, .from = from, .bytes = bytes});
}

gemmlet_status emu_download(struct arch_device *device, void *to, const void *from, size_t bytes)
{
    return perform(device, &(struct work){.kind = WORK_DOWNLOAD, .to = to, .from = from, .bytes = bytes});
}

gemmlet_status emu_scratch_take(struct arch_device *device, void *stream, size_t bytes, void **memory)
{
    struct graph *capture;
    TRY(capture_of(device, stream, &capture));
    TRY(emu_heap_take(emu_device_of(device), bytes, memory));
    if (!capture)
        return GEMMLET_OK;
    struct work work = {.kind = WORK_SCRATCH, .to = *memory, .byte = EMU_POISON, .bytes = bytes};
    gemmlet_status status = record(capture, &work);
    if (status != GEMMLET_OK)
        emu_heap_return(emu_device_of(device), *memory);
    return status;
}

gemmlet_status emu_scratch_return(struct arch_device *device, void *stream, void *memory)
{
    struct graph *capture;
    TRY(capture_of(device, stream, &capture));
    if (!capture) {
        if (!emu_heap_return(emu_device_of(device), memory))
            return FAIL(GEMMLET_ERROR_DRIVER, "%p is not scratch memory of %s", memory, device->info.name);
        return GEMMLET_OK;
    }
    for (const struct node *node = capture->first; node; node = node->next)
        if (node->work.kind == WORK_SCRATCH && node->work.to == memory)
            return emu_fill(device, stream, memory, EMU_POISON, node->work.bytes);
    return FAIL(GEMMLET_ERROR_DRIVER, "%p is not scratch memory that this capture took", memory);
}

gemmlet_status emu_stream_create(struct arch_device *device, void **stream)
{
    struct emu_device *emu = emu_device_of(device);
    struct emu_stream *created = calloc(1, sizeof *created);
    if (!created)
        return OUT_OF_MEMORY("a stream");
    pthread_mutex_lock(&emu->lock);
    created->next = emu->streams;
    emu->streams = created;
    pthread_mutex_unlock(&emu->lock);
    *stream = created;
    return GEMMLET_OK;
}

void emu_stream_destroy(struct arch_device *device, void *stream)
{
    struct emu_device *emu = emu_device_of(device);
    pthread_mutex_lock(&emu->lock);
    struct emu_stream **link = link_to(emu, stream), *found = *link;
    if (found) {
        *link = found->next;
        emu->captures -= found->capture != NULL;
    }
    pthread_mutex_unlock(&emu->lock);
    if (found)
        emu_graph_destroy(device, found->capture);
    free(found);
}

gemmlet_status emu_stream_sync(struct arch_device *device, void *stream)
{
    struct graph *capture;
    TRY(capture_of(device, stream, &capture));
    if (capture)
        return FAIL(GEMMLET_ERROR_DRIVER, "stream %p cannot be waited for while it is capturing", stream);
    return GEMMLET_OK;
}

gemmlet_status emu_event_create(struct arch_device *device, void **event)
{
    (void)device;
    double *time = malloc(sizeof *time);
    if (!time)
        return OUT_OF_MEMORY("an event");
    *time = NAN;
    *event = time;
    return GEMMLET_OK;
}

gemmlet_status emu_event_record(struct arch_device *device, void *stream, void *event)
{
    return enqueue(device, stream, &(struct work){.kind = WORK_EVENT, .to = event});
}

gemmlet_status emu_event_seconds(struct arch_device *device, void *start, void *end, double *seconds)
{
    (void)device;
    double elapsed = *(double *)end - *(double *)start;
    if (isnan(elapsed))
        return FAIL(GEMMLET_ERROR_DRIVER,
                    "both events must be recorded before the time between them is read");
    *seconds = elapsed;
    return GEMMLET_OK;
}

static void set_capture(struct emu_device *device, struct emu_stream *stream, struct graph *capture)
{
    pthread_mutex_lock(&device->lock);
    stream->capture = capture;
    device->captures += capture ? 1 : -1;
    pthread_mutex_unlock(&device->lock);
}

gemmlet_status emu_capture_begin(struct arch_device *device, void *stream)
{
    struct graph *capture;
    TRY(capture_of(device, stream, &capture));
    if (!stream)
        return FAIL(GEMMLET_ERROR_DRIVER, "the default stream cannot be captured; create a stream");
    if (capture)
        return FAIL(GEMMLET_ERROR_DRIVER, "stream %p is already capturing", stream);
    capture = calloc(1, sizeof *capture);
    if (!capture)
        return OUT_OF_MEMORY("a graph");
    capture->end = &capture->first;
    set_capture(emu_device_of(device), stream, capture);
    return GEMMLET_OK;
}

gemmlet_status emu_capture_end(struct arch_device *device, void *stream, void **graph)
{
    struct graph *capture;
    TRY(capture_of(device, stream, &capture));
    if (!stream || !capture)
        return FAIL(GEMMLET_ERROR_DRIVER, "stream %p is not capturing", stream);
    set_capture(emu_device_of(device), stream, NULL);
    *graph = capture;
    return GEMMLET_OK;
}

gemmlet_status emu_graph_launch(struct arch_device *device, void *stream, void *graph)
{
    struct graph *capture;
    TRY(capture_of(device, stream, &capture));
    if (capture)
        return FAIL(GEMMLET_ERROR_DRIVER, "a graph cannot be launched on stream %p while it is capturing",
                    stream);
    for (const struct node *node = ((struct graph *)graph)->first; node; node = node->next)
        TRY(enqueue(device, stream, &node->work));
    return GEMMLET_OK;
}

void emu_graph_destroy(struct arch_device *device, void *graph)
{
    for (struct node *node = graph ? ((struct graph *)graph)->first : NULL, *next; node; node = next) {
        next = node->next;
        if (node->work.kind == WORK_SCRATCH)
            emu_heap_return(emu_device_of(device), node->work.to);
        free(node);
    }
    free(graph);
}
