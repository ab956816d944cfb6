/* What HIP has beyond arch/host/gpu_api.h. All of both is in ROCm 5.2. */
#ifndef GEMMLET_ARCH_AMD_HIP_API_H
#define GEMMLET_ARCH_AMD_HIP_API_H

#include "arch/host/gpu_api.h"

enum { HIP_EXTRA_PARAMS = 1, HIP_EXTRA_PARAMS_BYTES = 2, HIP_EXTRA_END = 3 };

/* The device's properties are read as bytes, since ROCm 6 changed their layout. The new one comes from
 * hipGetDevicePropertiesR0600, and hipGetDeviceProperties keeps the old. */
enum { HIP_PROPERTIES_BYTES = 4096, HIP_ISA_OFFSET = 396, HIP_ISA_OFFSET_R0600 = 1160 };

#ifndef GPU_VENDOR_TYPES
typedef void hip_properties;
#endif

/* The member of struct hip_api, the symbol, and the parameters. */
// clang-format off
#define HIP_FUNCTIONS(X) \
    X(get_device, hipGetDevice, int *device) \
    X(set_device, hipSetDevice, int device) \
    X(properties, hipGetDeviceProperties, hip_properties *properties, int device) \
    X(capture_info, hipStreamGetCaptureInfo, gpu_stream stream, unsigned *status, unsigned long long *id) \
    X(module_load, hipModuleLoadData, gpu_module *module, const void *image) \
    X(launch, hipModuleLaunchKernel, gpu_function function, unsigned grid_x, unsigned grid_y, \
      unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, \
      gpu_stream stream, void **params, void **extra)
// clang-format on

struct hip_api {
    struct gpu_api gpu;
    const char *(*error_name)(gpu_result result); /* hipGetErrorName */
    HIP_FUNCTIONS(GPU_OWN_MEMBER)
};

#endif
