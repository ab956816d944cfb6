/* The pretend GPU driver behind both doubles. */
#include "tests/arch/drivers/model.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OBJECTS = 256, RELAXED = 2, INVALID_VALUE = 1, NOT_READY = 600 };

static void reset(int device);

struct model model = {
    .devices = MODEL_DEVICES,
    .capability = {90, 90},
    .isa = {"gfx90a:sramecc+:xnack-", "gfx90a"},
    .reset = reset,
};

/* A handle is the address of `bytes` of host memory. */
static struct object {
    char *handle;
    size_t bytes;
    const char *kind;
    int device, shared_bytes;
    unsigned long long capture; /* that a graph comes from, or whose graph holds a user object */
    void (*destroy)(void *data);
    void *data;
} objects[MAX_OBJECTS];

void model_misuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!*model.misuse)
        vsnprintf(model.misuse, sizeof model.misuse, format, arguments);
    va_end(arguments);
}

unsigned model_may_fail(void)
{
    if (model.may_fail)
        return model.may_fail();
    return model.calls_until_failure > 0 && --model.calls_until_failure == 0 ? MODEL_FAILURE : 0;
}

__attribute__((format(printf, 1, 0))) static void record(const char *format, va_list arguments)
{
    char call[256];
    vsnprintf(call, sizeof call, format, arguments);
    size_t used = strlen(model.trace);
    if (snprintf(model.trace + used, sizeof model.trace - used, "%s; ", call) < 0)
        model_misuse("unprintable call");
}

void model_record(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(format, arguments);
    va_end(arguments);
}

unsigned model_call(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(format, arguments);
    va_end(arguments);
    if (model.current == MODEL_NO_DEVICE)
        model_misuse("\"%s\" with no current device", format);
    return model_may_fail();
}

void model_unsafe(const char *call)
{
    if (model.capturing && model.capture_mode != RELAXED)
        model_misuse("%s during a capture", call);
}

static struct object *find(const void *start, size_t bytes, const char *kind)
{
    for (struct object *object = objects; object < objects + MAX_OBJECTS; object++) {
        uintptr_t offset = (uintptr_t)start - (uintptr_t)object->handle;
        if (object->handle && offset < object->bytes && bytes <= object->bytes - offset &&
            strcmp(object->kind, kind) == 0)
            return object;
    }
    model_misuse("%p is no live %s", start, kind);
    return NULL;
}

static struct object *find_current(const void *start, size_t bytes, const char *kind)
{
    struct object *object = find(start, bytes, kind);
    if (object && object->device != model.current)
        model_misuse("a %s of device %d was used on device %d", kind, object->device, model.current);
    return object;
}

const char *model_use(const void *handle, const char *kind)
{
    if (!handle && strcmp(kind, "stream") == 0)
        return "default stream";
    return find_current(handle, 1, kind) ? kind : "?";
}

static unsigned add(unsigned result, void *handle, const char *kind, size_t bytes)
{
    if (result)
        return result;
    for (struct object *object = objects; object < objects + MAX_OBJECTS; object++) {
        if (!object->handle) {
            *object = (struct object){.handle = aligned_alloc(256, (bytes + 255) / 256 * 256),
                                      .bytes = bytes,
                                      .kind = kind,
                                      .device = model.current};
            if (!object->handle)
                break;
            memcpy(handle, &object->handle, sizeof object->handle);
            model.live_objects++;
            model.allocated_bytes += strcmp(kind, "memory") == 0 ? bytes : 0;
            return 0;
        }
    }
    return MODEL_FAILURE;
}

static void drop(struct object *object)
{
    if (object) {
        free(object->handle);
        object->handle = NULL;
        model.live_objects--;
        model.allocated_bytes -= strcmp(object->kind, "memory") == 0 ? object->bytes : 0;
        if (object->destroy)
            object->destroy(object->data);
    }
}

static void drop_unheld_user_objects(void)
{
    for (struct object *object = objects; object < objects + MAX_OBJECTS; object++) {
        bool held = !object->handle || !object->destroy || !object->capture;
        for (const struct object *holder = objects; holder < objects + MAX_OBJECTS && !held; holder++)
            held = holder->handle && !holder->destroy && holder->capture == object->capture;
        if (!held)
            drop(object);
    }
}

static void reset(int device)
{
    for (struct object *object = objects; object < objects + MAX_OBJECTS; object++)
        if (object->handle && object->device == device)
            drop(object);
    model.context_ids[device] = 0;
}

unsigned model_create(void *handle, const char *kind, unsigned flags)
{
    return add(model_call("create %s %u", kind, flags), handle, kind, 1);
}

/* Like the real drivers, this finds the device from the handle. */
unsigned model_destroy(void *handle, const char *kind)
{
    if (strstr(kind, "memory"))
        model_unsafe("freeing");
    model_record("destroy %s", kind);
    drop(find(handle, 1, kind));
    drop_unheld_user_objects();
    return 0;
}

/* No mode permits this during a capture, since it would wait for the captured stream too. */
unsigned model_device_sync(void)
{
    if (model.capturing)
        model_misuse("waiting for the device during a capture");
    return model_call("sync device %d", model.current);
}

unsigned model_stream_sync(void *stream)
{
    model_unsafe("waiting for a stream");
    return model_call("sync %s", model_use(stream, "stream"));
}

unsigned model_device_name(char *name, int capacity, int device)
{
    snprintf(name, (size_t)capacity, "Double %d", device);
    return model_may_fail();
}

unsigned model_device_memory(size_t *bytes, int device)
{
    *bytes = (size_t)(80 + device) << 30;
    return model_may_fail();
}

unsigned model_allocate(void *memory, size_t bytes)
{
    model_unsafe("allocating");
    return add(model_call("allocate %zu", bytes), memory, "memory", bytes);
}

unsigned model_upload(void *to, const void *from, size_t bytes)
{
    if (find_current(to, bytes, "memory"))
        memcpy(to, from, bytes);
    return model_call("upload %zu", bytes);
}

unsigned model_download(void *to, const void *from, size_t bytes)
{
    if (find_current(from, bytes, "memory"))
        memcpy(to, from, bytes);
    return model_call("download %zu", bytes);
}

unsigned model_copy(void *to, const void *from, size_t bytes, void *stream)
{
    if (find_current(to, bytes, "memory") && find_current(from, bytes, "memory"))
        memcpy(to, from, bytes);
    return model_call("copy %zu on %s", bytes, model_use(stream, "stream"));
}

unsigned model_fill(void *to, int byte, size_t bytes, void *stream)
{
    if (find_current(to, bytes, "memory"))
        memset(to, byte, bytes);
    return model_call("fill %zu on %s", bytes, model_use(stream, "stream"));
}

unsigned model_pinned_allocate(void *memory, size_t bytes, unsigned flags)
{
    model_unsafe("allocating");
    return add(model_call("pin %zu %u", bytes, flags), memory, "pinned memory", bytes);
}

unsigned model_pinned_copy(void *to, const void *from, size_t bytes, void *stream, bool up)
{
    if (find_current(up ? to : from, bytes, "memory") && find_current(up ? from : to, bytes, "pinned memory"))
        memcpy(to, from, bytes);
    return model_call("%s %zu on %s", up ? "upload" : "download", bytes, model_use(stream, "stream"));
}

unsigned model_pool_create(void *pool, bool pinned_on_device, int device)
{
    model_unsafe("creating a pool");
    if (!pinned_on_device || device != model.current || model.lacks_pools)
        model_misuse("wrong properties for a pool on device %d", device);
    return add(model_call("create pool"), pool, "pool", 1);
}

unsigned model_pool_keep(void *pool, bool is_release_threshold, const void *value)
{
    if (!is_release_threshold)
        return INVALID_VALUE;
    return model_call("%s keeps %llu", model_use(pool, "pool"), (unsigned long long)*(const uint64_t *)value);
}

unsigned model_pool_take(void *memory, size_t bytes, void *pool, void *stream)
{
    if (model.capturing && stream == model.captured_stream)
        model_misuse("an allocation node was captured");
    return add(
        model_call("take %zu from %s on %s", bytes, model_use(pool, "pool"), model_use(stream, "stream")),
        memory, "memory", bytes);
}

unsigned model_pool_return(void *memory, void *stream)
{
    unsigned result = model_call("return on %s", model_use(stream, "stream"));
    if (!result)
        drop(find(memory, 1, "memory"));
    return result;
}

/* Events lie 1.5 ms apart, in the order of their places in the table. */
unsigned model_elapsed(float *milliseconds, void *start, void *end)
{
    struct object *first = find_current(start, 1, "event"), *second = find_current(end, 1, "event");
    *milliseconds = first && second ? 1.5F * (float)(second - first) : 0;
    return model_call("elapsed");
}

unsigned model_capture_mode_swap(unsigned *mode)
{
    unsigned old = model.capture_mode;
    if (old != RELAXED && !model.capturing && model_may_fail()) /* or nothing could be freed safely */
        return MODEL_FAILURE;
    model.capture_mode = *mode;
    *mode = old;
    return 0;
}

unsigned model_capture_begin(void *stream, bool global)
{
    unsigned result = add(model_call("capture %s%s", model_use(stream, "stream"), global ? " globally" : ""),
                          &model.captured_graph, "graph", 1);
    model.capturing = !result;
    model.captured_stream = stream;
    if (!result)
        find(model.captured_graph, 1, "graph")->capture = ++model.capture_id;
    return result;
}

unsigned model_capture_end(void *stream, void *graph)
{
    model.capturing = false;
    unsigned result = model_call("end capture of %s", model_use(stream, "stream"));
    if (result)
        model_destroy(model.captured_graph, "graph");
    else
        memcpy(graph, &model.captured_graph, sizeof model.captured_graph);
    return result;
}

unsigned model_instantiate(void *ready, void *graph, unsigned long long flags)
{
    unsigned result =
        add(model_call("instantiate %s %llu", model_use(graph, "graph"), flags), ready, "ready graph", 1);
    const struct object *from = find(graph, 1, "graph");
    if (!result && from)
        find(*(void **)ready, 1, "ready graph")->capture = from->capture;
    return result;
}

unsigned model_capture_info(void *stream, unsigned *status, unsigned long long *id)
{
    *status = model.capturing && stream == model.captured_stream;
    *id = model.capture_id;
    return model_may_fail();
}

unsigned model_stream_wait(void *stream, void *event)
{
    return model_call("%s waits for %s", model_use(stream, "stream"), model_use(event, "event"));
}

unsigned model_event_query(void *event)
{
    model_unsafe("querying an event");
    model_use(event, "event");
    return model.is_busy ? NOT_READY : 0;
}

unsigned model_user_object_create(void *object, void *data, void (*destroy)(void *))
{
    unsigned result = add(model_may_fail(), object, "user object", 1);
    struct object *made = result ? NULL : find(*(void **)object, 1, "user object");
    if (made) {
        made->data = data;
        made->destroy = destroy;
    }
    return result;
}

unsigned model_user_object_give(void *graph, void *object)
{
    struct object *holder = find(graph, 1, "graph"), *held = find(object, 1, "user object");
    unsigned result = model_call("graph holds user object");
    if (!result && holder && held)
        held->capture = holder->capture;
    return result;
}

unsigned model_module_load(void *module, const void *image, int shared_bytes)
{
    model_unsafe("loading a module");
    unsigned result = add(model_call("load %.4s", (const char *)image), module, "module", 1);
    struct object *object = result ? NULL : find(*(void **)module, 1, "module");
    if (object)
        object->shared_bytes = shared_bytes;
    return result;
}

unsigned model_module_function(void *function, void *module, const char *name)
{
    model_unsafe("loading a function");
    memcpy(function, &module, sizeof module);
    return model_call("find %s in %s", name, model_use(module, "module"));
}

unsigned model_allow_shared(void *function, int bytes)
{
    struct object *object = find_current(function, 1, "module");
    if (object)
        object->shared_bytes = bytes;
    return model_call("allow %d shared", bytes);
}

unsigned model_launch(void *function, const unsigned grid[3], const unsigned block[3], unsigned shared_bytes,
                      void *stream, const void *params, size_t params_bytes)
{
    const struct object *object = find_current(function, 1, "module");
    if (!object || (int)shared_bytes > object->shared_bytes)
        return INVALID_VALUE;
    if ((int)shared_bytes > model.launched_shared_bytes[object->device])
        model.launched_shared_bytes[object->device] = (int)shared_bytes;
    memcpy(model.params, params, params_bytes < sizeof model.params ? params_bytes : sizeof model.params);
    return model_call("launch %ux%ux%u of %ux%ux%u with %u shared on %s", grid[0], grid[1], grid[2], block[0],
                      block[1], block[2], shared_bytes, model_use(stream, "stream"));
}
