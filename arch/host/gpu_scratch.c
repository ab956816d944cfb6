/* A GPU's scratch memory.
 *
 * Streams get it from the vendor's pool, where there is a sound one. Graphs cannot: one with an allocation
 * node cannot be cloned, instantiated twice, or be a child or a conditional's body. So graphs, and the
 * streams of a device without a pool, get blocks of ordinary memory. Freeing those waits for the whole
 * device, so idle ones are reused, and freed only when the caller has waited anyway. */
#include "arch/host/gpu.h"

#include <stdlib.h>

enum { LEAST_BLOCK = 64 << 10 };

/* A sequence of work that can share a block: a stream's, or what one capture takes from a stream. */
struct sequence {
    gpu_stream stream;
    pthread_t thread; /* matters only to the handle that names another stream in each */
    struct gpu_capture capture;
};

struct gpu_block {
    struct gpu_block *next;
    gpu_address memory;
    size_t bytes;
    enum { BLOCK_IDLE, BLOCK_TAKEN, BLOCK_RETURNED } state;
    struct sequence user; /* unless it is idle */
    gpu_event last_use;   /* recorded when it is returned */
    bool watched;         /* `graph_gone` has yet to be seen posted */
    sem_t graph_gone;
};

static bool is_same(const struct sequence *a, const struct sequence *b)
{
    return a->stream == b->stream && a->capture.active == b->capture.active &&
           (!a->capture.active || a->capture.id == b->capture.id) &&
           ((uintptr_t)a->stream != GPU_STREAM_PER_THREAD || pthread_equal(a->thread, b->thread));
}

static bool is_idle(const struct gpu_api *api, struct gpu_block *block)
{
    if (block->watched ? sem_trywait(&block->graph_gone) == 0
                       : block->state == BLOCK_RETURNED && !block->user.capture.active &&
                             api->event_query(block->last_use) == GPU_SUCCESS) {
        block->watched = false;
        block->state = BLOCK_IDLE;
    }
    return block->state == BLOCK_IDLE;
}

/* ---- Taking and returning. The static functions' callers hold the lock. ---- */

/* One that the sequence has returned, else the smallest idle one, else NULL. */
static struct gpu_block *find_block(const struct gpu_visit *visit, const struct sequence *user, size_t bytes)
{
    struct gpu_block *best = NULL;
    for (struct gpu_block *block = visit->device->blocks; block; block = block->next)
        if (block->bytes >= bytes && block->state == BLOCK_RETURNED && is_same(&block->user, user))
            return block;
    for (struct gpu_block *block = visit->device->blocks; block; block = block->next)
        if (block->bytes >= bytes && (!best || block->bytes < best->bytes) && is_idle(visit->api, block))
            best = block;
    return best;
}

/* Sizes are powers of two, so that all the blocks which a sequence outgrows are smaller than its last. */
static struct gpu_block *add_block(struct gpu_visit *visit, const struct sequence *user, size_t bytes)
{
    struct gpu_device *gpu = visit->device;
    size_t size = LEAST_BLOCK, held = 0, limit = (size_t)gpu->base.graph_scratch_limit;
    while (size < bytes)
        size *= 2;
    for (const struct gpu_block *block = gpu->blocks; block; block = block->next)
        held += block->user.capture.active ? block->bytes : 0;
    bool allowed = !user->capture.active || limit == 0 || held + size <= limit;
    struct gpu_block *block = allowed ? calloc(1, sizeof *block) : NULL;
    if (!block) {
        visit->result = GPU_OUT_OF_MEMORY;
        return NULL;
    }
    GPU_STEP(*visit, visit->api->event_create(&block->last_use, GPU_EVENT_UNTIMED));
    GPU_STEP(*visit, visit->api->allocate(&block->memory, size));
    if (visit->result != GPU_SUCCESS) {
        if (block->last_use)
            visit->api->event_destroy(block->last_use);
        free(block);
        return NULL;
    }
    sem_init(&block->graph_gone, 0, 0);
    block->bytes = size;
    block->next = gpu->blocks;
    return gpu->blocks = block;
}

static void take_block(struct gpu_visit *visit, const struct sequence *user, size_t bytes, void **memory)
{
    struct gpu_block *block = find_block(visit, user, bytes);
    block = block ? block : add_block(visit, user, bytes);
    if (!block)
        return;
    if (block->state == BLOCK_RETURNED) {
        /* Usually implied, but a new stream may have an old one's handle, and a capture may branch. */
        GPU_STEP(*visit, visit->api->stream_wait(user->stream, block->last_use, 0));
    } else if (user->capture.active && visit->device->vendor->watch_graph) {
        GPU_STEP(*visit, visit->device->vendor->watch_graph(user->capture.graph, &block->graph_gone));
        block->watched = true;
        block->state = BLOCK_TAKEN; /* even on failure, until the post is seen */
    }
    if (visit->result != GPU_SUCCESS)
        return;
    block->state = BLOCK_TAKEN;
    block->user = *user;
    *memory = block->memory;
}

gemmlet_status gpu_scratch_take(struct arch_device *device, void *stream, size_t bytes, void **memory)
{
    *memory = NULL;
    struct gpu_visit visit = gpu_enter_relaxed(device);
    struct gpu_device *gpu = visit.device;
    struct sequence user = {.stream = stream, .thread = pthread_self()};
    GPU_STEP(visit, gpu->vendor->capture_of(stream, &user.capture));
    pthread_mutex_lock(&gpu->scratch_lock);
    if (!gpu->pool && gpu->vendor->pool_open && !user.capture.active)
        GPU_STEP(visit, gpu->vendor->pool_open(gpu->index, &gpu->pool));
    gpu_pool pool = user.capture.active ? NULL : gpu->pool;
    if (!pool && visit.result == GPU_SUCCESS)
        take_block(&visit, &user, bytes, memory);
    pthread_mutex_unlock(&gpu->scratch_lock);
    if (pool)
        GPU_STEP(visit, visit.api->pool_take(memory, bytes, pool, stream));
    return gpu_leave(&visit, "taking %zu bytes of scratch memory%s", bytes,
                     user.capture.active ? " for a graph" : "");
}

/* A block whose last use cannot be recorded stays taken. */
gemmlet_status gpu_scratch_return(struct arch_device *device, void *stream, void *memory)
{
    struct gpu_visit visit = gpu_enter_relaxed(device);
    struct gpu_device *gpu = visit.device;
    pthread_mutex_lock(&gpu->scratch_lock);
    struct gpu_block *block = gpu->blocks;
    while (block && block->memory != memory)
        block = block->next;
    if (block)
        GPU_STEP(visit, visit.api->event_record(block->last_use, stream));
    if (block && visit.result == GPU_SUCCESS)
        block->state = BLOCK_RETURNED;
    pthread_mutex_unlock(&gpu->scratch_lock);
    if (!block)
        GPU_STEP(visit, visit.api->pool_give_back(memory, stream));
    return gpu_leave(&visit, "returning scratch memory");
}

/* ---- Freeing ---- */

/* The driver posts to a watched block whenever its graph goes, so the record must stay until then. */
static void free_record(struct gpu_block *block)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct gpu_block *records;
    pthread_mutex_lock(&lock);
    block->next = records;
    records = block;
    for (struct gpu_block **link = &records; (block = *link);) {
        if (block->watched && sem_trywait(&block->graph_gone) != 0) {
            link = &block->next;
        } else {
            *link = block->next;
            free(block);
        }
    }
    pthread_mutex_unlock(&lock);
}

static void free_block(const struct gpu_visit *visit, struct gpu_block **link)
{
    struct gpu_block *block = *link;
    *link = block->next;
    if (!visit->lost) {
        visit->api->release(block->memory);
        visit->api->event_destroy(block->last_use);
    }
    free_record(block);
}

void gpu_scratch_trim(struct gpu_visit *visit)
{
    size_t kept = 0;
    pthread_mutex_lock(&visit->device->scratch_lock);
    for (struct gpu_block **link = &visit->device->blocks; *link && visit->result == GPU_SUCCESS;) {
        size_t idle = is_idle(visit->api, *link) ? (*link)->bytes : 0;
        if (kept + idle > GPU_SCRATCH_KEPT) {
            free_block(visit, link);
        } else {
            kept += idle;
            link = &(*link)->next;
        }
    }
    pthread_mutex_unlock(&visit->device->scratch_lock);
}

void gpu_scratch_close(struct gpu_visit *visit)
{
    struct gpu_device *gpu = visit->device;
    while (gpu->blocks)
        free_block(visit, &gpu->blocks);
    if (gpu->pool && !visit->lost)
        visit->api->pool_destroy(gpu->pool);
}
