/* The host's view of HIP and hipRTC: their names for arch/host/gpu_api.h's functions, and what only they
 * have. All of it is in ROCm 5.2. */
#ifndef GEMMLET_ARCH_AMD_HIP_API_H
#define GEMMLET_ARCH_AMD_HIP_API_H

#include "arch/host/gpu_api.h"

enum {
    HIP_CLOCK_RATE = 5,
    HIP_L2_BYTES = 19,
    HIP_MAX_GRID_X = 29,
    HIP_PROCESSOR_THREADS = 57,
    HIP_MEMORY_BUS_WIDTH = 59,
    HIP_MEMORY_CLOCK_RATE = 60,
    HIP_PROCESSORS = 63,
    HIP_BLOCK_SHARED_BYTES = 74
};
enum { HIP_EXTRA_PARAMS = 1, HIP_EXTRA_PARAMS_BYTES = 2, HIP_EXTRA_END = 3 };

/* The device's properties are read as bytes, since ROCm 6 changed their layout. The new one comes from
 * hipGetDevicePropertiesR0600, and hipGetDeviceProperties keeps the old. */
enum { HIP_PROPERTIES_BYTES = 4096, HIP_ISA_OFFSET = 396, HIP_ISA_OFFSET_R0600 = 1160 };

#ifndef GPU_VENDOR_TYPES
typedef void hip_properties;
#endif

struct hip_api {
    struct gpu_api gpu;
    const char *(*error_name)(gpu_result result);
    gpu_result (*get_device)(int *device);
    gpu_result (*set_device)(int device);
    gpu_result (*properties)(hip_properties *properties, int device);
    gpu_result (*capture_info)(gpu_stream stream, unsigned *status, unsigned long long *id);
    gpu_result (*module_load)(gpu_module *module, const void *image);
    gpu_result (*launch)(gpu_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                         unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                         gpu_stream stream, void **params, void **extra);
};

/* The member of struct hip_api, and the symbol. */
#define HIP_SYMBOLS(X)                                           \
    X(gpu.device_count, hipGetDeviceCount)                       \
    X(gpu.device_name, hipDeviceGetName)                         \
    X(gpu.device_memory, hipDeviceTotalMem)                      \
    X(gpu.device_attribute, hipDeviceGetAttribute)               \
    X(gpu.device_sync, hipDeviceSynchronize)                     \
    X(gpu.allocate, hipMalloc)                                   \
    X(gpu.release, hipFree)                                      \
    X(gpu.upload, hipMemcpyHtoD)                                 \
    X(gpu.download, hipMemcpyDtoH)                               \
    X(gpu.copy, hipMemcpyDtoDAsync)                              \
    X(gpu.fill, hipMemsetD8Async)                                \
    X(gpu.pinned_allocate, hipHostMalloc)                        \
    X(gpu.pinned_release, hipHostFree)                           \
    X(gpu.pinned_upload, hipMemcpyHtoDAsync)                     \
    X(gpu.pinned_download, hipMemcpyDtoHAsync)                   \
    X(gpu.stream_create, hipStreamCreateWithFlags)               \
    X(gpu.stream_destroy, hipStreamDestroy)                      \
    X(gpu.stream_sync, hipStreamSynchronize)                     \
    X(gpu.stream_wait, hipStreamWaitEvent)                       \
    X(gpu.event_create, hipEventCreateWithFlags)                 \
    X(gpu.event_destroy, hipEventDestroy)                        \
    X(gpu.event_record, hipEventRecord)                          \
    X(gpu.event_query, hipEventQuery)                            \
    X(gpu.event_sync, hipEventSynchronize)                       \
    X(gpu.event_milliseconds, hipEventElapsedTime)               \
    X(gpu.capture_mode_swap, hipThreadExchangeStreamCaptureMode) \
    X(gpu.capture_begin, hipStreamBeginCapture)                  \
    X(gpu.capture_end, hipStreamEndCapture)                      \
    X(gpu.graph_destroy, hipGraphDestroy)                        \
    X(gpu.graph_instantiate, hipGraphInstantiateWithFlags)       \
    X(gpu.ready_graph_launch, hipGraphLaunch)                    \
    X(gpu.ready_graph_destroy, hipGraphExecDestroy)              \
    X(gpu.module_function, hipModuleGetFunction)                 \
    X(gpu.module_unload, hipModuleUnload)                        \
    X(error_name, hipGetErrorName)                               \
    X(get_device, hipGetDevice)                                  \
    X(set_device, hipSetDevice)                                  \
    X(properties, hipGetDeviceProperties)                        \
    X(capture_info, hipStreamGetCaptureInfo)                     \
    X(module_load, hipModuleLoadData)                            \
    X(launch, hipModuleLaunchKernel)

/* The member of struct rtc_api, and the symbol. */
#define HIPRTC_SYMBOLS(X)                 \
    X(version, hiprtcVersion)             \
    X(error_string, hiprtcGetErrorString) \
    X(create, hiprtcCreateProgram)        \
    X(compile, hiprtcCompileProgram)      \
    X(destroy, hiprtcDestroyProgram)      \
    X(log.size, hiprtcGetProgramLogSize)  \
    X(log.get, hiprtcGetProgramLog)       \
    X(binary.size, hiprtcGetCodeSize)     \
    X(binary.get, hiprtcGetCode)

#endif
