/* The host driver for AMD GPUs, on HIP. */
#include "arch/amd/hip_api.h"
#include "arch/host/gpu.h"
#include "core/arithmetic.h"
#include "core/library.h"
#include "core/status.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BLOCK_THREADS = 1024 };

/* Constant once `start` has succeeded. */
static struct hip_api hip;
static int isa_offset, device_count;

static void explain(gpu_result result, char text[GPU_TEXT_SIZE])
{
    snprintf(text, GPU_TEXT_SIZE, "%s (HIP error %u)", hip.error_name(result), result);
}

/* A program that uses HIP itself has streams and memory that only its own copy of HIP knows. */
static void *open_hip(void)
{
    static const char *const sonames[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", NULL};
    void *library = NULL;
    for (int i = 0; sonames[i] && !library; i++)
        library = dlopen(sonames[i], RTLD_LAZY | RTLD_NOLOAD);
    return library ? library : library_open(sonames, NAMES("ROCM_PATH"), "/opt/rocm");
}

#define COMMON_SYMBOL(member, cuda, name, ...) {#name, &hip.gpu.member},
#define OWN_SYMBOL(member, name, ...) {#name, &hip.member},

static bool start(void)
{
    static const struct library_symbol newer = {"hipGetDevicePropertiesR0600", &hip.properties};
    static const struct library_symbol symbols[] = {{"hipGetErrorName", &hip.error_name},
                                                    GPU_FUNCTIONS(COMMON_SYMBOL) HIP_FUNCTIONS(OWN_SYMBOL)};
    void *library = open_hip();
    if (!library || !library_bind(library, symbols, COUNT_OF(symbols)))
        return FAIL(false, "AMD's HIP runtime is %s (%s); install ROCm 5.2 or later, or set ROCM_PATH to it",
                    library ? "too old" : "missing", gemmlet_last_error());
    bool is_newer = dlsym(library, newer.name) && library_bind(library, &newer, 1);
    isa_offset = is_newer ? HIP_ISA_OFFSET_R0600 : HIP_ISA_OFFSET;

    gpu_result result = hip.gpu.device_count(&device_count);
    if (result == GPU_NO_DEVICE || (result == GPU_SUCCESS && device_count == 0))
        return FAIL(false, "HIP sees no AMD GPU; check rocminfo, access to /dev/kfd and HIP_VISIBLE_DEVICES");
    if (result == GPU_SUCCESS)
        return true;
    char meaning[GPU_TEXT_SIZE];
    explain(result, meaning);
    return FAIL(false, "HIP did not start: %s; check that rocminfo works", meaning);
}

static gemmlet_status count_devices(int *count)
{
    static _Atomic bool started;
    *count = library_start(&started, start) ? device_count : 0;
    return *count ? GEMMLET_OK : GEMMLET_ERROR_NO_DEVICE;
}

static int current_device(void)
{
    int count = 0, index = 0;
    return count_devices(&count) == GEMMLET_OK && hip.get_device(&index) == GPU_SUCCESS ? index : 0;
}

/* For each of the memory clocks that HIP reports: HBM2 makes 2, the chiplets' HBM3 4, and RDNA's GDDR6 16. */
static int memory_transfers(const struct arch_target_info *target)
{
    return target->lanes == 32 ? 16 : target->features & ARCH_CHIPLETS ? 4 : 2;
}

static gpu_result identify(int index, struct arch_device_info *info)
{
    _Alignas(16) char properties[HIP_PROPERTIES_BYTES] = {0};
    gpu_result result = hip.properties(properties, index);
    const char *isa = properties + isa_offset; /* such as "gfx90a:sramecc+:xnack-" */
    snprintf(info->isa, sizeof info->isa, "%.*s", (int)strcspn(isa, ":"), isa);
    for (int i = 0; i < ARCH_TARGET_COUNT; i++) {
        struct arch_target_info target = arch_target_describe((enum arch_target)i);
        if (strcmp(info->isa, target.name) != 0)
            continue;
        info->runs[i] = ARCH_FORM_BINARY;
        info->memory_bytes_per_second *= memory_transfers(&target);
        info->processor_shared_bytes = target.processor_shared_bytes; /* HIP counts WGPs, but gives a CU's */
    }
    /* The hardware counts a grid in threads, with 32 bits. */
    info->max_blocks = (int)min64(info->max_blocks, UINT32_MAX / MAX_BLOCK_THREADS);
    return result;
}

static gpu_result make_current(const struct gpu_device *device, int *previous)
{
    int current = 0;
    gpu_result result = hip.get_device(&current);
    if (result != GPU_SUCCESS || current == device->index)
        return result;
    result = hip.set_device(device->index);
    if (result == GPU_SUCCESS)
        *previous = current;
    return result;
}

static void restore(int previous)
{
    hip.set_device(previous);
}

static gpu_result capture_of(gpu_stream stream, struct gpu_capture *capture)
{
    unsigned status = GPU_NOT_CAPTURING;
    /* The default stream cannot be captured, and some versions refuse the question. */
    gpu_result result = stream ? hip.capture_info(stream, &status, &capture->id) : GPU_SUCCESS;
    capture->active = status != GPU_NOT_CAPTURING;
    return result;
}

static gpu_result load(const struct arch_image *image, struct arch_kernel *kernel, char note[GPU_TEXT_SIZE])
{
    /* HIP does not promise to copy the image. */
    kernel->code = malloc(image->code_bytes);
    if (!kernel->code) {
        snprintf(note, GPU_TEXT_SIZE, "The host has no room for a copy of its %zu bytes", image->code_bytes);
        return GPU_OUT_OF_MEMORY;
    }
    memcpy(kernel->code, image->code, image->code_bytes);
    gpu_module module = NULL;
    gpu_result result = hip.module_load(&module, kernel->code);
    if (result != GPU_SUCCESS)
        return result;
    kernel->module = module;
    return hip.gpu.module_function(&kernel->function, module, image->name);
}

#define NUMBER(name, cuda, hip) hip,

/* It has no pool, since HIP's are reported to lose stores and to crash. Nor does it watch graphs, since not
 * every HIP keeps a user object for as long as an instantiated graph needs it. */
static const struct gpu_vendor amd = {
    .driver = &arch_hip_driver,
    .api = &hip.gpu,
    .attributes = {GPU_ATTRIBUTES(NUMBER)},
    .explain = explain,
    .identify = identify,
    .make_current = make_current,
    .restore = restore,
    .capture_of = capture_of,
    .load = load,
};

static gemmlet_status describe_device(int index, struct arch_device_info *info)
{
    return gpu_describe(&amd, index, true, info);
}

static gemmlet_status open_device(int index, struct arch_device **device)
{
    return gpu_open(&amd, index, device);
}

static gemmlet_status launch_kernel(struct arch_device *device, const struct arch_kernel *kernel,
                                    const struct arch_launch *launch)
{
    if (launch->cluster > 1 || launch->early)
        return UNSUPPORTED("%s has neither clusters nor dependent launch", device->info.name);

    /* ROCm 5 takes parameters only as one buffer. */
    size_t bytes = launch->params_bytes;
    void *extra[] = {(void *)HIP_EXTRA_PARAMS, (void *)launch->params, (void *)HIP_EXTRA_PARAMS_BYTES, &bytes,
                     (void *)HIP_EXTRA_END};
    return GPU_VISIT(gpu_enter(device),
                     hip.launch(kernel->function, (unsigned)launch->blocks, 1, 1, (unsigned)kernel->threads,
                                1, 1, (unsigned)kernel->shared_bytes, launch->stream, NULL, extra),
                     "launching %d blocks of %d threads", launch->blocks, kernel->threads);
}

const struct arch_driver arch_hip_driver = {.name = "hip",
                                            .count = count_devices,
                                            .current = current_device,
                                            .describe = describe_device,
                                            .open = open_device,
                                            .launch = launch_kernel,
                                            GPU_ENTRIES(GPU_ENTRY)};
