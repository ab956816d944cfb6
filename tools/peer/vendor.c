/* Reaches the vendors' libraries directly, as a CUDA or HIP program does, and not through gemmlet. */
#include "tools/peer/vendor.h"

#include <stdlib.h>
#include <string.h>

#include "core/status.h"

static gemmlet_status load(const char *const *sonames, const char *const *variables, const char *root,
                           const struct library_symbol *symbols)
{
    void *library = library_open(sonames, variables, root);
    if (!library)
        return GEMMLET_ERROR_UNSUPPORTED;
    char path[PATH_MAX];
    for (; symbols->name; symbols++)
        if (!library_bind(library, symbols, 1))
            return FAIL(GEMMLET_ERROR_UNSUPPORTED, "%.200s has no %s",
                        library_path(library, path) ? path : *sonames, symbols->name);
    return GEMMLET_OK;
}

gemmlet_status vendor_load_cuda(const char *const *sonames, const struct library_symbol *symbols)
{
    static const char *const variables[] = {"CUDA_HOME", "CUDA_PATH", NULL};
    return load(sonames, variables, "/usr/local/cuda", symbols);
}

gemmlet_status vendor_load_rocm(const char *const *sonames, const struct library_symbol *symbols)
{
    static const char *const variables[] = {"ROCM_PATH", NULL};
    return load(sonames, variables, "/opt/rocm", symbols);
}

static struct {
    int (*cuInit)(unsigned flags);
    int (*cuDriverGetVersion)(int *version);
    int (*cuDeviceGet)(int *device, int index);
    int (*cuDevicePrimaryCtxRetain)(void **context, int device);
    int (*cuCtxSetCurrent)(void *context);
    int (*cuModuleLoadData)(void **module, const void *image);
    int (*cuModuleGetFunction)(void **function, void *module, const char *name);
    int (*cuLaunchKernel)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream,
                          void **params, void **extra);
    int (*hipSetDevice)(int index);
    int (*hipFree)(void *memory);
} api;

static gemmlet_status check(const char *function, int code)
{
    return code == 0 ? GEMMLET_OK : FAIL(GEMMLET_ERROR_DRIVER, "%s failed with error %d", function, code);
}

#define SYMBOL(function) {#function, (void *)&api.function}
#define CALL(function, ...) check(#function, api.function(__VA_ARGS__))

static gemmlet_status enter_cuda(int index)
{
    static const char *const files[] = {"libcuda.so.1", NULL};
    static const struct library_symbol symbols[] = {SYMBOL(cuInit),
                                                    SYMBOL(cuDriverGetVersion),
                                                    SYMBOL(cuDeviceGet),
                                                    SYMBOL(cuDevicePrimaryCtxRetain),
                                                    SYMBOL(cuCtxSetCurrent),
                                                    SYMBOL(cuModuleLoadData),
                                                    SYMBOL(cuModuleGetFunction),
                                                    SYMBOL(cuLaunchKernel),
                                                    {NULL, NULL}};
    int device;
    void *context;
    TRY(load(files, NULL, NULL, symbols));
    TRY(CALL(cuInit, 0));
    TRY(CALL(cuDeviceGet, &device, index));
    TRY(CALL(cuDevicePrimaryCtxRetain, &context, device));
    return CALL(cuCtxSetCurrent, context);
}

static gemmlet_status enter_hip(int index)
{
    static const char *const files[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", NULL};
    static const struct library_symbol symbols[] = {SYMBOL(hipSetDevice), SYMBOL(hipFree), {NULL, NULL}};
    TRY(vendor_load_rocm(files, symbols));
    TRY(CALL(hipSetDevice, index));
    return CALL(hipFree, NULL); /* the usual way to make the runtime set itself up */
}

gemmlet_status vendor_enter(const char *device_name)
{
    const char *colon = strchr(device_name, ':');
    int index = colon ? (int)strtol(colon + 1, NULL, 10) : 0;
    if (strncmp(device_name, "cuda", 4) == 0)
        return enter_cuda(index);
    if (strncmp(device_name, "hip", 3) == 0)
        return enter_hip(index);
    return GEMMLET_OK;
}

gemmlet_status vendor_leave(void)
{
    return CALL(cuCtxSetCurrent, NULL);
}

gemmlet_status vendor_driver_version(int *version)
{
    return CALL(cuDriverGetVersion, version);
}

gemmlet_status vendor_load_empty_kernel(void **kernel)
{
    static const char ptx[] = ".version 6.3\n.target sm_75\n.address_size 64\n"
                              ".visible .entry empty()\n{\nret;\n}\n";
    void *module;
    TRY(CALL(cuModuleLoadData, &module, ptx));
    return CALL(cuModuleGetFunction, kernel, module, "empty");
}

gemmlet_status vendor_launch(void *kernel, void *stream)
{
    return CALL(cuLaunchKernel, kernel, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL);
}
