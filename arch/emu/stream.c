/* Streams, events and graphs. Work is done at once, on the calling thread, unless its stream is capturing. */
#include <stdlib.h>
#include <string.h>

#include "arch/emu/device.h"

/* A graph is a list of these that starts with an empty fill. It owns the scratch memory that its capture
 * took, and makes it junk again at each replay. */
struct work {
    enum { FILL, SCRATCH, COPY, UPLOAD, DOWNLOAD, LAUNCH, EVENT } kind;
    struct arch_image image;
    struct arch_launch launch;
    void *to; /* memory, or an event: the time of its latest recording, which is 0 before the first */
    const void *from;
    size_t bytes;
    int byte;
    struct work *next;
    char params[]; /* a graph's copy of the launch's */
};

struct emu_stream {
    struct emu_stream *next;
    struct work *graph, **end; /* while it is capturing */
};

/* The link to `stream` in the device's list, or the null one at its end. The caller holds the lock. */
static struct emu_stream **link_to(struct emu_device *device, const void *stream)
{
    struct emu_stream **link = &device->streams;
    while (*link && *link != stream)
        link = &(*link)->next;
    return link;
}

static gemmlet_status check_stream(struct arch_device *device, const void *stream)
{
    struct emu_device *emu = emu_device_of(device);
    pthread_mutex_lock(&emu->lock);
    bool known = !stream || *link_to(emu, stream);
    pthread_mutex_unlock(&emu->lock);
    return known ? GEMMLET_OK : FAULT("stream %p is not one of %s's", stream, device->info.name);
}

/* The graph that a checked stream is capturing, or NULL. */
static struct work *graph_of(const struct emu_stream *stream)
{
    return stream ? stream->graph : NULL;
}

static gemmlet_status check_not_capturing(struct arch_device *device, const void *stream, const char *action)
{
    TRY(check_stream(device, stream));
    if (graph_of(stream))
        return FAULT("stream %p is already capturing, so it cannot %s", stream, action);
    return GEMMLET_OK;
}

static gemmlet_status check_range(struct arch_device *device, const char *name, const void *start,
                                  size_t bytes)
{
    if (!emu_owns(device, start, bytes))
        return FAULT("the %s, %zu bytes at %p, is not inside one of %s's allocations", name, bytes, start,
                     device->info.name);
    return GEMMLET_OK;
}

static gemmlet_status perform(struct arch_device *device, const struct work *work)
{
    if (work->kind == LAUNCH)
        return emu_run(emu_device_of(device), &work->image, &work->launch);
    if (work->kind == EVENT)
        *(double *)work->to = emu_now();
    if (work->bytes == 0)
        return GEMMLET_OK;
    if (work->kind != DOWNLOAD)
        TRY(check_range(device, "destination", work->to, work->bytes));
    if (work->kind == DOWNLOAD || work->kind == COPY)
        TRY(check_range(device, "source", work->from, work->bytes));
    if (work->kind == FILL || work->kind == SCRATCH)
        memset(work->to, work->byte, work->bytes);
    else
        memmove(work->to, work->from, work->bytes);
    return GEMMLET_OK;
}

static gemmlet_status record(struct emu_stream *stream, const struct work *work)
{
    struct work *node;
    ALLOCATE(node, sizeof *node + work->launch.params_bytes, "a graph's node");
    *node = *work;
    if (work->launch.params_bytes > 0)
        node->launch.params = memcpy(node->params, work->launch.params, work->launch.params_bytes);
    *stream->end = node;
    stream->end = &node->next;
    return GEMMLET_OK;
}

static gemmlet_status enqueue(struct arch_device *device, void *stream, const struct work *work)
{
    TRY(check_stream(device, stream));
    if (graph_of(stream))
        return record(stream, work);
    pthread_rwlock_rdlock(&emu_device_of(device)->work);
    gemmlet_status status = perform(device, work);
    pthread_rwlock_unlock(&emu_device_of(device)->work);
    return status;
}

gemmlet_status emu_enqueue_launch(struct arch_device *device, const struct arch_image *image,
                                  const struct arch_launch *launch)
{
    return enqueue(device, launch->stream, &(struct work){LAUNCH, *image, .launch = *launch});
}

gemmlet_status emu_copy(struct arch_device *device, void *stream, void *to, const void *from, size_t bytes)
{
    return enqueue(device, stream, &(struct work){.kind = COPY, .to = to, .from = from, .bytes = bytes});
}

gemmlet_status emu_pinned_upload(struct arch_device *device, void *stream, void *to, const void *from,
                                 size_t bytes)
{
    return enqueue(device, stream, &(struct work){.kind = UPLOAD, .to = to, .from = from, .bytes = bytes});
}

gemmlet_status emu_pinned_download(struct arch_device *device, void *stream, void *to, const void *from,
                                   size_t bytes)
{
    return enqueue(device, stream, &(struct work){.kind = DOWNLOAD, .to = to, .from = from, .bytes = bytes});
}

gemmlet_status emu_fill(struct arch_device *device, void *stream, void *to, int byte, size_t bytes)
{
    return enqueue(device, stream, &(struct work){.kind = FILL, .to = to, .byte = byte, .bytes = bytes});
}

gemmlet_status emu_upload(struct arch_device *device, void *to, const void *from, size_t bytes)
{
    return perform(device, &(struct work){.kind = UPLOAD, .to = to, .from = from, .bytes = bytes});
}

gemmlet_status emu_download(struct arch_device *device, void *to, const void *from, size_t bytes)
{
    return perform(device, &(struct work){.kind = DOWNLOAD, .to = to, .from = from, .bytes = bytes});
}

gemmlet_status emu_scratch_take(struct arch_device *device, void *stream, size_t bytes, void **memory)
{
    TRY(check_stream(device, stream));
    TRY(emu_heap_take(emu_device_of(device), bytes, memory));
    struct work *work = &(struct work){.kind = SCRATCH, .to = *memory, .byte = EMU_POISON, .bytes = bytes};
    gemmlet_status status = graph_of(stream) ? record(stream, work) : GEMMLET_OK;
    if (status != GEMMLET_OK)
        emu_heap_return(emu_device_of(device), *memory);
    return status;
}

gemmlet_status emu_scratch_return(struct arch_device *device, void *stream, void *memory)
{
    TRY(check_stream(device, stream));
    for (const struct work *node = graph_of(stream); node; node = node->next)
        if (node->kind == SCRATCH && node->to == memory)
            return emu_fill(device, stream, memory, EMU_POISON, node->bytes);
    if (!graph_of(stream) && emu_heap_return(emu_device_of(device), memory))
        return GEMMLET_OK;
    return FAULT("%p is not scratch memory of %s", memory,
                 graph_of(stream) ? "this capture" : device->info.name);
}

gemmlet_status emu_stream_create(struct arch_device *device, void **stream)
{
    struct emu_device *emu = emu_device_of(device);
    ALLOCATE(*stream, sizeof(struct emu_stream), "a stream");
    pthread_mutex_lock(&emu->lock);
    *link_to(emu, NULL) = *stream;
    pthread_mutex_unlock(&emu->lock);
    return GEMMLET_OK;
}

void emu_stream_destroy(struct arch_device *device, void *stream)
{
    struct emu_device *emu = emu_device_of(device);
    pthread_mutex_lock(&emu->lock);
    struct emu_stream **link = link_to(emu, stream), *found = *link;
    if (found)
        *link = found->next;
    pthread_mutex_unlock(&emu->lock);
    emu->captures -= graph_of(found) != NULL;
    emu_graph_destroy(device, graph_of(found));
    free(found);
}

gemmlet_status emu_stream_sync(struct arch_device *device, void *stream)
{
    return check_not_capturing(device, stream, "be waited for");
}

gemmlet_status emu_event_create(struct arch_device *device, void **event)
{
    (void)device;
    ALLOCATE(*event, sizeof(double), "an event");
    return GEMMLET_OK;
}

gemmlet_status emu_event_record(struct arch_device *device, void *stream, void *event)
{
    return enqueue(device, stream, &(struct work){.kind = EVENT, .to = event});
}

gemmlet_status emu_event_seconds(struct arch_device *device, void *start, void *end, double *seconds)
{
    (void)device;
    if (*(double *)start == 0 || *(double *)end == 0)
        return FAULT("both events must be recorded before they are compared");
    *seconds = *(double *)end - *(double *)start;
    return GEMMLET_OK;
}

gemmlet_status emu_capture_begin(struct arch_device *device, void *stream)
{
    struct emu_stream *capturing = stream;
    TRY(check_not_capturing(device, stream, "start a capture"));
    if (!stream)
        return FAULT("the default stream cannot be captured; create a stream");
    capturing->end = &capturing->graph;
    TRY(record(capturing, &(struct work){.kind = FILL}));
    emu_device_of(device)->captures++;
    return GEMMLET_OK;
}

gemmlet_status emu_capture_end(struct arch_device *device, void *stream, void **graph)
{
    TRY(check_stream(device, stream));
    if (!graph_of(stream))
        return FAULT("stream %p is not capturing", stream);
    *graph = graph_of(stream);
    ((struct emu_stream *)stream)->graph = NULL;
    emu_device_of(device)->captures--;
    return GEMMLET_OK;
}

gemmlet_status emu_graph_launch(struct arch_device *device, void *stream, void *graph)
{
    TRY(check_not_capturing(device, stream, "launch a graph"));
    for (const struct work *node = graph; node; node = node->next)
        TRY(enqueue(device, stream, node));
    return GEMMLET_OK;
}

void emu_graph_destroy(struct arch_device *device, void *graph)
{
    for (struct work *node = graph, *next; node; node = next) {
        next = node->next;
        if (node->kind == SCRATCH)
            emu_heap_return(emu_device_of(device), node->to);
        free(node);
    }
}

const void *emu_last_node(struct arch_device *device, void *stream)
{
    return check_stream(device, stream) == GEMMLET_OK && graph_of(stream) ? ((struct emu_stream *)stream)->end
                                                                          : NULL;
}

/* Only one thread's work is in order here. */
uint64_t emu_order_of(struct arch_device *device, void *stream)
{
    static _Thread_local char thread;
    return check_stream(device, stream) == GEMMLET_OK && !graph_of(stream) ? (uintptr_t)&thread : 0;
}
