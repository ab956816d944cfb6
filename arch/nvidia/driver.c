/* The host driver for NVIDIA GPUs, on libcuda. */
#include "arch/host/compiler.h"
#include "arch/host/gpu.h"
#include "arch/nvidia/cuda_api.h"
#include "core/arithmetic.h"
#include "core/library.h"
#include "core/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHARED_BYTES_WITHOUT_OPT_IN = 48 << 10 };

/* Constant once `start` has succeeded. */
static struct cuda_api cuda;
static int device_count;

static void explain(gpu_result result, char text[GPU_TEXT_SIZE])
{
    const char *name = NULL, *meaning = NULL;
    if (cuda.error_name(result, &name) == GPU_SUCCESS && cuda.error_string(result, &meaning) == GPU_SUCCESS)
        snprintf(text, GPU_TEXT_SIZE, "%s (%s)", name, meaning);
    else
        snprintf(text, GPU_TEXT_SIZE, "CUDA error %u", result);
}

#define COMMON_SYMBOL(member, name, ...) {#name, &cuda.gpu.member},
#define OWN_SYMBOL(member, name, ...) {#name, &cuda.member},

static bool start(void)
{
    static const struct library_symbol symbols[] = {
        GPU_FUNCTIONS(COMMON_SYMBOL) GPU_POOL_FUNCTIONS(COMMON_SYMBOL) CUDA_FUNCTIONS(OWN_SYMBOL)};
    void *library = library_open(NAMES("libcuda.so.1"), NULL, NULL);
    if (!library || !library_bind(library, symbols, COUNT_OF(symbols)))
        return FAIL(false, "the NVIDIA driver is %s (%s); install version 525 or later",
                    library ? "too old" : "missing", gemmlet_last_error());

    gpu_result result = cuda.init(0);
    GPU_THEN(result, cuda.gpu.device_count(&device_count));
    if (result == GPU_NO_DEVICE || (result == GPU_SUCCESS && device_count == 0))
        return FAIL(false, "the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
    if (result == GPU_SUCCESS)
        return true;
    char meaning[GPU_TEXT_SIZE];
    explain(result, meaning);
    return FAIL(false, "the NVIDIA driver did not start: %s; check that nvidia-smi works", meaning);
}

static gemmlet_status count_devices(int *count)
{
    static _Atomic bool started;
    *count = library_start(&started, start) ? device_count : 0;
    return *count ? GEMMLET_OK : GEMMLET_ERROR_NO_DEVICE;
}

/* Asking for the device with no context would fail, and compute-sanitizer reports every failed call. */
static int current_device(void)
{
    int count = 0, index = 0;
    cuda_context current = NULL;
    if (count_devices(&count) != GEMMLET_OK || cuda.context_current(&current) != GPU_SUCCESS || !current)
        return 0;
    return cuda.context_device(&index) == GPU_SUCCESS ? index : 0;
}

/* Machine code runs on later minor versions, except Tegra's, and PTX, where a target keeps it, on all later
 * ones. A target whose name ends in a letter has instructions that only its own version does. A capability
 * of 8.6 is 86. */
static enum arch_form form_on(int capability, enum arch_target target)
{
    struct arch_target_info info = arch_target_describe(target);
    if (info.vendor != ARCH_NVIDIA)
        return ARCH_FORM_NONE;
    char *letter = NULL;
    long needed = strtol(info.name + strlen("sm_"), &letter, 10);
    if (*letter ? capability != needed : capability < needed)
        return ARCH_FORM_NONE;
    bool is_tegra = capability == 87 || capability == 88 || capability == 101;
    if (capability / 10 == needed / 10 && !is_tegra)
        return ARCH_FORM_BINARY;
    return arch_ptx_version(target, NULL) ? ARCH_FORM_PORTABLE : ARCH_FORM_NONE;
}

static gpu_result identify(int index, struct arch_device_info *info)
{
    int major = 0, minor = 0, *reserved = &info->reserved_shared_bytes, *all = &info->processor_shared_bytes;
    gpu_result result = cuda.gpu.device_attribute(&major, CUDA_CAPABILITY_MAJOR, index);
    GPU_THEN(result, cuda.gpu.device_attribute(&minor, CUDA_CAPABILITY_MINOR, index));
    GPU_THEN(result, cuda.gpu.device_attribute(reserved, CUDA_RESERVED_SHARED_BYTES, index));
    GPU_THEN(result, cuda.gpu.device_attribute(all, CUDA_PROCESSOR_SHARED_BYTES, index));
    info->memory_bytes_per_second *= 2; /* transfers for each clock that the driver reports */
    int capability = 10 * major + minor;
    snprintf(info->isa, sizeof info->isa, "sm_%d", capability);
    for (int target = 0; target < ARCH_TARGET_COUNT; target++)
        info->runs[target] = form_on(capability, (enum arch_target)target);
    return result;
}

static void detach(struct gpu_device *device)
{
    cuda.primary_release(device->index);
}

/* The primary context is the one that the CUDA runtime uses, so its memory and streams work here. */
static gpu_result attach(struct gpu_device *device)
{
    gpu_result result = cuda.primary_retain(&device->context, device->index);
    if (result != GPU_SUCCESS)
        return result;
    result = cuda.context_id(device->context, &device->context_id);
    if (result != GPU_SUCCESS)
        detach(device);
    return result;
}

/* A context that is made anew may have the old one's handle, but never its id. */
static bool is_lost(struct arch_device *device)
{
    const struct gpu_device *gpu = (const struct gpu_device *)device;
    unsigned long long id = 0;
    gpu_result result = cuda.context_id(gpu->context, &id);
    return result == GPU_SUCCESS ? id != gpu->context_id
                                 : result == GPU_CONTEXT_DESTROYED || result == CUDA_INVALID_CONTEXT;
}

static gpu_result make_current(const struct gpu_device *device, int *previous)
{
    cuda_context current = NULL;
    gpu_result result = cuda.context_current(&current);
    if (result != GPU_SUCCESS || current == device->context)
        return result;
    result = cuda.context_push(device->context);
    if (result == GPU_SUCCESS)
        *previous = 0; /* the driver's own stack remembers */
    return result;
}

static void restore(int previous)
{
    (void)previous;
    cuda.context_pop(&(cuda_context){NULL});
}

static bool in_other_context(struct arch_device *device)
{
    const struct gpu_device *gpu = (const struct gpu_device *)device;
    cuda_context current = NULL;
    return cuda.context_current(&current) == GPU_SUCCESS && current && current != gpu->context &&
           current_device() == gpu->index;
}

static gpu_result capture_of(gpu_stream stream, struct gpu_capture *capture)
{
    unsigned status = GPU_NOT_CAPTURING;
    uint64_t id = 0;
    gpu_result result = cuda.capture_info(stream, &status, &id, &capture->graph, NULL, NULL);
    capture->active = status != GPU_NOT_CAPTURING;
    capture->id = id;
    return result;
}

static const void *last_node(struct arch_device *device, void *stream)
{
    unsigned status = GPU_NOT_CAPTURING;
    gpu_graph graph = NULL;
    const cuda_node *nodes = NULL;
    size_t count = 0;
    if (!stream) /* which cannot be captured */
        return NULL;
    struct gpu_visit visit = gpu_enter(device);
    GPU_STEP(visit, cuda.capture_info(stream, &status, &(uint64_t){0}, &graph, &nodes, &count));
    if (gpu_leave(&visit, "asking about a capture") != GEMMLET_OK || status == GPU_NOT_CAPTURING)
        return NULL;
    return count ? (const void *)nodes[count - 1] : graph;
}

/* A stream's handle may pass to another, or stand for one in each thread, but its id never does. */
static uint64_t order_of(struct arch_device *device, void *stream)
{
    struct gpu_capture capture = {.active = false};
    unsigned long long id = 0;
    struct gpu_visit visit = gpu_enter(device);
    GPU_STEP(visit, stream ? capture_of(stream, &capture) : GPU_SUCCESS);
    GPU_STEP(visit, capture.active ? GPU_SUCCESS : cuda.stream_id(stream, &id));
    return gpu_leave(&visit, "asking for a stream's id") == GEMMLET_OK && !capture.active ? id + 1 : 0;
}

/* The driver calls libc's own function, since a graph may outlive this library's code. */
static gpu_result watch_graph(gpu_graph graph, sem_t *gone)
{
    cuda_object object = NULL;
    gpu_result result =
        cuda.object_create(&object, gone, (void (*)(void *))(void (*)(void))sem_post, 1, CUDA_OBJECT_NO_SYNC);
    if (result != GPU_SUCCESS) {
        sem_post(gone);
        return result;
    }
    result = cuda.graph_retain(graph, object, 1, CUDA_OBJECT_MOVE);
    if (result != GPU_SUCCESS)
        cuda.object_release(object, 1);
    return result;
}

static gpu_result pool_open(int index, gpu_pool *pool)
{
    int has_pools = 0;
    gpu_result result = cuda.gpu.device_attribute(&has_pools, CUDA_HAS_POOLS, index);
    if (result != GPU_SUCCESS || !has_pools)
        return result;
    cuda_pool_properties properties = {
        .allocation_type = CUDA_ALLOCATION_PINNED, .location_type = CUDA_LOCATION_DEVICE, .location = index};
    gpu_pool made = NULL;
    result = cuda.pool_create(&made, &properties);
    if (result != GPU_SUCCESS)
        return result;
    result = cuda.pool_set(made, CUDA_POOL_RELEASE_THRESHOLD, &(uint64_t){GPU_SCRATCH_KEPT});
    if (result == GPU_SUCCESS)
        *pool = made;
    else
        cuda.gpu.pool_destroy(made);
    return result;
}

static gpu_result load(const struct arch_image *image, struct arch_kernel *kernel, char note[GPU_TEXT_SIZE])
{
    char log[GPU_TEXT_SIZE / 2] = "";
    unsigned options[] = {CUDA_JIT_ERROR_LOG, CUDA_JIT_ERROR_LOG_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)};
    gpu_module module = NULL;
    gpu_result result = cuda.module_load(&module, image->code, COUNT_OF(options), options, values);
    if (result != GPU_SUCCESS) {
        int version = 0;
        if (result != GPU_OUT_OF_MEMORY && cuda.version(&version) == GPU_SUCCESS)
            snprintf(note, GPU_TEXT_SIZE,
                     "The driver is for CUDA %d.%d; if the kernel was built by a later toolkit, update the "
                     "driver or rebuild. %s",
                     version / 1000, version % 1000 / 10, log);
        kernel->refused = result == CUDA_NO_JIT || result == CUDA_LATER_PTX || result == CUDA_JIT_DISABLED;
        return result;
    }
    kernel->module = module;
    result = cuda.gpu.module_function(&kernel->function, module, image->name);
    if (image->shared_bytes > SHARED_BYTES_WITHOUT_OPT_IN)
        GPU_THEN(result,
                 cuda.function_set(kernel->function, CUDA_FUNCTION_MAX_SHARED_BYTES, image->shared_bytes));
    return result;
}

#define NUMBER(name, cuda, hip) cuda,
static const struct gpu_vendor nvidia = {
    .driver = &arch_cuda_driver,
    .api = &cuda.gpu,
    .attributes = {GPU_ATTRIBUTES(NUMBER)},
    .explain = explain,
    .identify = identify,
    .attach = attach,
    .detach = detach,
    .make_current = make_current,
    .restore = restore,
    .capture_of = capture_of,
    .watch_graph = watch_graph,
    .pool_open = pool_open,
    .load = load,
};

static gemmlet_status describe_device(int index, struct arch_device_info *info)
{
    return gpu_describe(&nvidia, index, true, info);
}

static gemmlet_status open_device(int index, struct arch_device **device)
{
    return gpu_open(&nvidia, index, device);
}

static cuda_launch_config configure(const struct arch_kernel *kernel, int blocks, gpu_stream stream,
                                    struct cuda_launch_attribute *attributes, unsigned count)
{
    return (cuda_launch_config){.grid = {(unsigned)blocks, 1, 1},
                                .block = {(unsigned)kernel->threads, 1, 1},
                                .shared_bytes = (unsigned)kernel->shared_bytes,
                                .stream = stream,
                                .attributes = count ? attributes : NULL,
                                .attribute_count = count};
}

static gemmlet_status launch_kernel(struct arch_device *device, const struct arch_kernel *kernel,
                                    const struct arch_launch *launch)
{
    struct cuda_launch_attribute attributes[2];
    unsigned count = 0, cluster = (unsigned)max64(launch->cluster, 1);
    if (cluster > 1)
        attributes[count++] = (struct cuda_launch_attribute){CUDA_LAUNCH_CLUSTER, {cluster, 1, 1}};
    if (launch->early)
        attributes[count++] = (struct cuda_launch_attribute){CUDA_LAUNCH_EARLY, {1}};
    cuda_launch_config config = configure(kernel, launch->blocks, launch->stream, attributes, count);
    void *params[] = {(void *)launch->params};
    return GPU_VISIT(gpu_enter(device), cuda.launch(&config, kernel->function, params, NULL),
                     "launching %d blocks of %d threads in clusters of %u", launch->blocks, kernel->threads,
                     cluster);
}

static gemmlet_status resident_clusters(struct arch_device *device, const struct arch_kernel *kernel,
                                        int cluster, int *count)
{
    cluster = cluster > 1 ? cluster : 1;
    struct cuda_launch_attribute attribute = {CUDA_LAUNCH_CLUSTER, {(unsigned)cluster, 1, 1}};
    cuda_launch_config config = configure(kernel, cluster * device->info.processors, NULL, &attribute, 1);
    return GPU_VISIT(gpu_enter_relaxed(device), cuda.resident_clusters(count, kernel->function, &config),
                     "asking how many clusters of %d blocks fit", cluster);
}

static gemmlet_status tensor_map(struct arch_device *device, const struct arch_tensor *tensor,
                                 struct arch_tensor_map *map)
{
    /* Integer types move bits unchanged. */
    unsigned type = tensor->rounds_to_tf32       ? CUDA_TENSOR_TFLOAT32
                    : tensor->element_bytes == 1 ? CUDA_TENSOR_UINT8
                    : tensor->element_bytes == 2 ? CUDA_TENSOR_UINT16
                    : tensor->element_bytes == 4 ? CUDA_TENSOR_UINT32
                                                 : CUDA_TENSOR_UINT64;
    unsigned swizzle = tensor->swizzle == 128  ? CUDA_SWIZZLE_128
                       : tensor->swizzle == 64 ? CUDA_SWIZZLE_64
                       : tensor->swizzle == 32 ? CUDA_SWIZZLE_32
                                               : CUDA_SWIZZLE_NONE;
    void *base = (void *)tensor->base;
    uint64_t sizes[] = {(uint64_t)tensor->width, (uint64_t)tensor->lines, (uint64_t)tensor->planes, 1};
    uint64_t strides[] = {(uint64_t)tensor->line_bytes, (uint64_t)tensor->plane_bytes, (uint64_t)1 << 32};
    if (tensor->anywhere) { /* the planes of arch_tensor_plane, over 57 bits of addresses */
        base = (void *)ARCH_TENSOR_ORIGIN;
        strides[1] = 16;
        sizes[2] = 1 << 28;
        sizes[3] = 1 << 25;
    }
    const uint32_t box[] = {(uint32_t)tensor->box_width, (uint32_t)tensor->box_lines, 1, 1};
    const uint32_t steps[] = {1, 1, 1, 1};

    struct gpu_visit visit = gpu_enter(device); /* encoding fails without a current context */
    GPU_STEP(visit, cuda.tensor_map(map, type, COUNT_OF(sizes), base, sizes, strides, box, steps,
                                    CUDA_INTERLEAVE_NONE, swizzle, CUDA_L2_PROMOTION_128, CUDA_FILL_ZERO));
    return gpu_leave(
        &visit,
        "mapping %lld x %lld x %lld elements of %d bytes at %p (strides %lld and %lld bytes, box "
        "%d x %d, swizzle %d)",
        (long long)tensor->width, (long long)tensor->lines, (long long)tensor->planes, tensor->element_bytes,
        base, (long long)tensor->line_bytes, (long long)tensor->plane_bytes, tensor->box_width,
        tensor->box_lines, tensor->swizzle);
}

const struct arch_driver arch_cuda_driver = {.name = "cuda",
                                             .count = count_devices,
                                             .current = current_device,
                                             .describe = describe_device,
                                             .open = open_device,
                                             .in_other_context = in_other_context,
                                             .is_lost = is_lost,
                                             .last_node = last_node,
                                             .order_of = order_of,
                                             .launch = launch_kernel,
                                             .resident_clusters = resident_clusters,
                                             .tensor_map = tensor_map,
                                             GPU_ENTRIES(GPU_ENTRY)};
