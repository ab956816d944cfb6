/* The emulator's driver: its devices, and the limits on kernels and launches. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/emu/device.h"
#include "core/arithmetic.h"

struct arch_kernel {
    struct arch_image image;
    char name[];
};

static gemmlet_status count_devices(int *count)
{
    *count = ARCH_TARGET_COUNT;
    return GEMMLET_OK;
}

static int current_device(void)
{
    return ARCH_SM_90A;
}

/* A small device, so that small problems need several waves and several launches. */
static gemmlet_status describe(int index, struct arch_device_info *info)
{
    if (index < 0 || index >= ARCH_TARGET_COUNT)
        return FAIL(GEMMLET_ERROR_NO_DEVICE, "the emulator has devices 0 to %d, not %d",
                    ARCH_TARGET_COUNT - 1, index);
    struct arch_target_info target = arch_target_describe((enum arch_target)index);
    int reserved = target.features & ARCH_ASYNC_COPY ? 1024 : 0; /* as from sm_80 on */
    *info = (struct arch_device_info){
        .processors = 8,
        .block_shared_bytes = target.shared_bytes,
        .processor_shared_bytes = target.processor_shared_bytes + reserved,
        .reserved_shared_bytes = reserved,
        .processor_threads = index == ARCH_SM_75 ? 1024 : 2048,
        .max_blocks = EMU_MAX_BLOCKS,
        .memory_bytes = (int64_t)16 << 30,
        .cache_bytes = 4 << 20,
        .clock_hertz = 1.5e9,
        .memory_bytes_per_second = 200e9,
    };
    info->runs[index] = ARCH_FORM_HOST;
    snprintf(info->name, sizeof info->name, "emu:%s", target.name);
    snprintf(info->model, sizeof info->model, "Emulated %s", target.name);
    snprintf(info->isa, sizeof info->isa, "%s", target.name);
    return GEMMLET_OK;
}

static gemmlet_status read_settings(uint64_t *seed, double *timeout)
{
    char *end;
    const char *text = getenv("GEMMLET_EMU_SEED");
    if (text && *text) {
        errno = 0;
        *seed = strtoull(text, &end, 10);
        if (*end || errno || strchr(text, '-'))
            return REFUSE("GEMMLET_EMU_SEED is \"%s\", but must be a whole number from 0 to 2^64 - 1", text);
    }
    text = getenv("GEMMLET_EMU_TIMEOUT");
    if (text && *text) {
        *timeout = strtod(text, &end);
        if (*end || !(*timeout >= 0))
            return REFUSE("GEMMLET_EMU_TIMEOUT is \"%s\", but must be in seconds, or 0 for no limit", text);
    }
    return GEMMLET_OK;
}

static gemmlet_status open_device(int index, struct arch_device **device)
{
    struct emu_device opened = {
        .base.driver = &arch_emu_driver,
        .target = (enum arch_target)index,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        /* The default would let other threads' launches hold up a release for ever. */
        .work = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
    };
    TRY(describe(index, &opened.base.info));
    TRY(read_settings(&opened.seed, &opened.timeout));
    struct emu_device *emu;
    ALLOCATE(emu, sizeof *emu, "a device");
    *device = memcpy(emu, &opened, sizeof opened);
    return GEMMLET_OK;
}

static void wait_for_device(struct arch_device *device)
{
    pthread_rwlock_wrlock(&emu_device_of(device)->work);
    pthread_rwlock_unlock(&emu_device_of(device)->work);
}

static void close_device(struct arch_device *device)
{
    struct emu_device *emu = emu_device_of(device);
    wait_for_device(device);
    while (emu->streams)
        emu_stream_destroy(device, emu->streams);
    while (emu->allocations)
        emu_heap_return(emu, (void *)emu->allocations->range.start);
    pthread_rwlock_destroy(&emu->work);
    pthread_mutex_destroy(&emu->lock);
    free(emu);
}

static void release(struct arch_device *device, void *memory)
{
    wait_for_device(device);
    emu_heap_return(emu_device_of(device), memory);
}

static gemmlet_status pinned_allocate(struct arch_device *device, size_t bytes, void **memory)
{
    (void)device;
    ALLOCATE(*memory, bytes, "%zu pinned bytes", bytes);
    return GEMMLET_OK;
}

static void free_on_host(struct arch_device *device, void *memory)
{
    (void)device;
    free(memory);
}

static gemmlet_status load(struct arch_device *device, const struct arch_image *image,
                           struct arch_kernel **kernel)
{
    const char *name = image->name ? image->name : "a kernel";
    if (!image->host_entry)
        return FAULT("%s has no host_entry, which is what the emulator runs", name);
    if (image->target != emu_device_of(device)->target)
        return FAULT("%s is for target %d, but %s runs only target %d", name, (int)image->target,
                     device->info.name, (int)emu_device_of(device)->target);
    int lanes = arch_target_describe(image->target).lanes;
    if (image->threads < 1 || image->threads > EMU_MAX_THREADS || image->threads % lanes != 0)
        return FAULT("%s has %d threads, but a block is whole warps of %d, up to %d threads", name,
                     image->threads, lanes, EMU_MAX_THREADS);
    if (image->shared_bytes < 0 || image->shared_bytes > device->info.block_shared_bytes)
        return FAULT("%s asks for %d bytes of shared memory, but %s allows 0 to %d", name,
                     image->shared_bytes, device->info.name, device->info.block_shared_bytes);
    ALLOCATE(*kernel, sizeof **kernel + strlen(name) + 1, "%s", name);
    (*kernel)->image = *image;
    (*kernel)->image.name = memcpy((*kernel)->name, name, strlen(name) + 1);
    return GEMMLET_OK;
}

static void unload(struct arch_device *device, struct arch_kernel *kernel)
{
    free_on_host(device, kernel);
}

static bool has(const struct arch_kernel *kernel, enum arch_feature feature)
{
    return (arch_target_describe(kernel->image.target).features & feature) != 0;
}

static gemmlet_status check_cluster(const struct arch_device *device, const struct arch_kernel *kernel,
                                    int cluster)
{
    int most = has(kernel, ARCH_CLUSTERS) ? ARCH_MAX_CLUSTER : 1;
    if (cluster < 0 || cluster > most)
        return FAULT("%s has clusters of %d blocks, but %s allows at most %d", kernel->name, cluster,
                     device->info.name, most);
    return GEMMLET_OK;
}

static gemmlet_status launch_kernel(struct arch_device *device, const struct arch_kernel *kernel,
                                    const struct arch_launch *launch)
{
    if (launch->blocks < 1 || launch->blocks > device->info.max_blocks)
        return FAULT("%s has %d blocks, but a launch takes 1 to %d", kernel->name, launch->blocks,
                     device->info.max_blocks);
    TRY(check_cluster(device, kernel, launch->cluster));
    if (launch->cluster > 1 && launch->blocks % launch->cluster != 0)
        return FAULT("%s has %d blocks, which are not whole clusters of %d", kernel->name, launch->blocks,
                     launch->cluster);
    if (launch->early && !has(kernel, ARCH_DEPENDENT_LAUNCH))
        return FAULT("%s is launched early, but %s has no dependent launch", kernel->name, device->info.name);
    if (launch->params_bytes > EMU_MAX_PARAMS)
        return FAULT("%s has %zu bytes of parameters, but the limit is %d", kernel->name,
                     launch->params_bytes, EMU_MAX_PARAMS);
    return emu_enqueue_launch(device, &kernel->image, launch);
}

static gemmlet_status resident_clusters(struct arch_device *device, const struct arch_kernel *kernel,
                                        int cluster, int *count)
{
    TRY(check_cluster(device, kernel, cluster));
    const struct arch_device_info *info = &device->info;
    int64_t shared = max64(kernel->image.shared_bytes + info->reserved_shared_bytes, 1);
    int by_threads = info->processor_threads / kernel->image.threads;
    int64_t blocks = min64(by_threads, info->processor_shared_bytes / shared) * info->processors;
    *count = (int)(blocks / max64(cluster, 1));
    return GEMMLET_OK;
}

#define ENTRY(member) .member = emu_##member,
const struct arch_driver arch_emu_driver = {.name = "emu",
                                            .count = count_devices,
                                            .current = current_device,
                                            .describe = describe,
                                            .open = open_device,
                                            .wait = wait_for_device,
                                            .close = close_device,
                                            .release = release,
                                            .pinned_allocate = pinned_allocate,
                                            .pinned_release = free_on_host,
                                            .event_destroy = free_on_host,
                                            .load = load,
                                            .unload = unload,
                                            .launch = launch_kernel,
                                            .resident_clusters = resident_clusters,
                                            EMU_ENTRIES(ENTRY)};
