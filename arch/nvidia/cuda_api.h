/* The host's view of libcuda and NVRTC: their names for arch/host/gpu_api.h's functions, and what only they
 * have. All of it is in CUDA 12.0. */
#ifndef GEMMLET_ARCH_NVIDIA_CUDA_API_H
#define GEMMLET_ARCH_NVIDIA_CUDA_API_H

#include "arch/host/gpu_api.h"

#include <stdint.h>

enum {
    CUDA_MAX_GRID_X = 5,
    CUDA_CLOCK_RATE = 13,
    CUDA_PROCESSORS = 16,
    CUDA_MEMORY_CLOCK_RATE = 36,
    CUDA_MEMORY_BUS_WIDTH = 37,
    CUDA_L2_BYTES = 38,
    CUDA_PROCESSOR_THREADS = 39,
    CUDA_CAPABILITY_MAJOR = 75,
    CUDA_CAPABILITY_MINOR = 76,
    CUDA_PROCESSOR_SHARED_BYTES = 81,
    CUDA_BLOCK_SHARED_BYTES_OPT_IN = 97,
    CUDA_RESERVED_SHARED_BYTES = 111,
    CUDA_HAS_POOLS = 115
};
enum { CUDA_INVALID_CONTEXT = 201, CUDA_NO_JIT = 221, CUDA_LATER_PTX = 222, CUDA_JIT_DISABLED = 223 };
enum { CUDA_ALLOCATION_PINNED = 1, CUDA_LOCATION_DEVICE = 1, CUDA_POOL_RELEASE_THRESHOLD = 4 };
enum { CUDA_OBJECT_NO_SYNC = 1, CUDA_OBJECT_MOVE = 1 };
enum { CUDA_JIT_ERROR_LOG = 5, CUDA_JIT_ERROR_LOG_BYTES = 6 };
enum { CUDA_FUNCTION_MAX_SHARED_BYTES = 8 };
enum { CUDA_LAUNCH_CLUSTER = 4, CUDA_LAUNCH_EARLY = 6 };
enum {
    CUDA_TENSOR_UINT8 = 0,
    CUDA_TENSOR_UINT16 = 1,
    CUDA_TENSOR_UINT32 = 2,
    CUDA_TENSOR_UINT64 = 4,
    CUDA_TENSOR_TFLOAT32 = 11
};
enum { CUDA_SWIZZLE_NONE, CUDA_SWIZZLE_32, CUDA_SWIZZLE_64, CUDA_SWIZZLE_128 };
enum { CUDA_INTERLEAVE_NONE = 0, CUDA_L2_PROMOTION_128 = 2, CUDA_FILL_ZERO = 0 };

struct cuda_pool_properties {
    unsigned allocation_type, handle_types;
    unsigned location_type;
    int location;
    void *security;
    unsigned char reserved[64];
};

struct cuda_launch_attribute {
    unsigned id;
    _Alignas(8) unsigned value[16];
};

struct cuda_launch_config {
    unsigned grid[3], block[3];
    unsigned shared_bytes;
    gpu_stream stream;
    struct cuda_launch_attribute *attributes;
    unsigned attribute_count;
};

#ifndef GPU_VENDOR_TYPES
typedef void *cuda_context, *cuda_node, *cuda_object;
typedef struct cuda_pool_properties cuda_pool_properties;
typedef struct cuda_launch_config cuda_launch_config;
typedef struct arch_tensor_map cuda_tensor_map;
#endif

struct cuda_api {
    struct gpu_api gpu;
    struct gpu_pool_api pool;
    gpu_result (*init)(unsigned flags);
    gpu_result (*version)(int *version);
    gpu_result (*error_name)(gpu_result result, const char **name);
    gpu_result (*error_string)(gpu_result result, const char **text);
    gpu_result (*primary_retain)(cuda_context *context, int device);
    gpu_result (*primary_release)(int device);
    gpu_result (*context_current)(cuda_context *context);
    gpu_result (*context_device)(int *device);
    gpu_result (*context_id)(cuda_context context, unsigned long long *id);
    gpu_result (*context_push)(cuda_context context);
    gpu_result (*context_pop)(cuda_context *context);
    gpu_result (*pool_create)(gpu_pool *pool, const cuda_pool_properties *properties);
    gpu_result (*pool_set)(gpu_pool pool, unsigned attribute, void *value);
    gpu_result (*capture_info)(gpu_stream stream, unsigned *status, uint64_t *id, gpu_graph *graph,
                               const cuda_node **dependencies, size_t *dependency_count);
    gpu_result (*object_create)(cuda_object *object, void *data, void (*destroy)(void *data), unsigned holds,
                                unsigned flags);
    gpu_result (*object_release)(cuda_object object, unsigned holds);
    gpu_result (*graph_retain)(gpu_graph graph, cuda_object object, unsigned holds, unsigned flags);
    gpu_result (*module_load)(gpu_module *module, const void *image, unsigned option_count, unsigned *options,
                              void **values);
    gpu_result (*function_set)(gpu_function function, unsigned attribute, int value);
    gpu_result (*launch)(const cuda_launch_config *config, gpu_function function, void **params,
                         void **extra);
    gpu_result (*resident_clusters)(int *count, gpu_function function, const cuda_launch_config *config);
    gpu_result (*tensor_map)(cuda_tensor_map *map, unsigned type, uint32_t rank, void *base,
                             const uint64_t *sizes, const uint64_t *strides, const uint32_t *box,
                             const uint32_t *steps, unsigned interleave, unsigned swizzle, unsigned promotion,
                             unsigned fill);
};

/* The member of struct cuda_api, and the symbol. */
#define CUDA_SYMBOLS(X)                                         \
    X(gpu.device_count, cuDeviceGetCount)                       \
    X(gpu.device_name, cuDeviceGetName)                         \
    X(gpu.device_memory, cuDeviceTotalMem_v2)                   \
    X(gpu.device_attribute, cuDeviceGetAttribute)               \
    X(gpu.device_sync, cuCtxSynchronize)                        \
    X(gpu.allocate, cuMemAlloc_v2)                              \
    X(gpu.release, cuMemFree_v2)                                \
    X(gpu.upload, cuMemcpyHtoD_v2)                              \
    X(gpu.download, cuMemcpyDtoH_v2)                            \
    X(gpu.copy, cuMemcpyDtoDAsync_v2)                           \
    X(gpu.fill, cuMemsetD8Async)                                \
    X(gpu.pinned_allocate, cuMemHostAlloc)                      \
    X(gpu.pinned_release, cuMemFreeHost)                        \
    X(gpu.pinned_upload, cuMemcpyHtoDAsync_v2)                  \
    X(gpu.pinned_download, cuMemcpyDtoHAsync_v2)                \
    X(gpu.stream_create, cuStreamCreate)                        \
    X(gpu.stream_destroy, cuStreamDestroy_v2)                   \
    X(gpu.stream_sync, cuStreamSynchronize)                     \
    X(gpu.stream_wait, cuStreamWaitEvent)                       \
    X(gpu.event_create, cuEventCreate)                          \
    X(gpu.event_destroy, cuEventDestroy_v2)                     \
    X(gpu.event_record, cuEventRecord)                          \
    X(gpu.event_query, cuEventQuery)                            \
    X(gpu.event_sync, cuEventSynchronize)                       \
    X(gpu.event_milliseconds, cuEventElapsedTime)               \
    X(gpu.capture_mode_swap, cuThreadExchangeStreamCaptureMode) \
    X(gpu.capture_begin, cuStreamBeginCapture_v2)               \
    X(gpu.capture_end, cuStreamEndCapture)                      \
    X(gpu.graph_destroy, cuGraphDestroy)                        \
    X(gpu.graph_instantiate, cuGraphInstantiateWithFlags)       \
    X(gpu.ready_graph_launch, cuGraphLaunch)                    \
    X(gpu.ready_graph_destroy, cuGraphExecDestroy)              \
    X(gpu.module_function, cuModuleGetFunction)                 \
    X(gpu.module_unload, cuModuleUnload)                        \
    X(init, cuInit)                                             \
    X(version, cuDriverGetVersion)                              \
    X(error_name, cuGetErrorName)                               \
    X(error_string, cuGetErrorString)                           \
    X(primary_retain, cuDevicePrimaryCtxRetain)                 \
    X(primary_release, cuDevicePrimaryCtxRelease_v2)            \
    X(context_current, cuCtxGetCurrent)                         \
    X(context_device, cuCtxGetDevice)                           \
    X(context_id, cuCtxGetId)                                   \
    X(context_push, cuCtxPushCurrent_v2)                        \
    X(context_pop, cuCtxPopCurrent_v2)                          \
    X(pool_create, cuMemPoolCreate)                             \
    X(pool_set, cuMemPoolSetAttribute)                          \
    X(pool.destroy, cuMemPoolDestroy)                           \
    X(pool.take, cuMemAllocFromPoolAsync)                       \
    X(pool.give_back, cuMemFreeAsync)                           \
    X(capture_info, cuStreamGetCaptureInfo_v2)                  \
    X(object_create, cuUserObjectCreate)                        \
    X(object_release, cuUserObjectRelease)                      \
    X(graph_retain, cuGraphRetainUserObject)                    \
    X(module_load, cuModuleLoadDataEx)                          \
    X(function_set, cuFuncSetAttribute)                         \
    X(launch, cuLaunchKernelEx)                                 \
    X(resident_clusters, cuOccupancyMaxActiveClusters)          \
    X(tensor_map, cuTensorMapEncodeTiled)

struct nvrtc_api {
    struct rtc_api rtc;
    gpu_result (*target_count)(int *count);
    gpu_result (*targets)(int *capabilities);
};

#define NVRTC_SYMBOLS(X)                       \
    X(rtc.version, nvrtcVersion)               \
    X(rtc.error_string, nvrtcGetErrorString)   \
    X(rtc.create, nvrtcCreateProgram)          \
    X(rtc.compile, nvrtcCompileProgram)        \
    X(rtc.destroy, nvrtcDestroyProgram)        \
    X(rtc.log.size, nvrtcGetProgramLogSize)    \
    X(rtc.log.get, nvrtcGetProgramLog)         \
    X(rtc.binary.size, nvrtcGetCUBINSize)      \
    X(rtc.binary.get, nvrtcGetCUBIN)           \
    X(rtc.portable.size, nvrtcGetPTXSize)      \
    X(rtc.portable.get, nvrtcGetPTX)           \
    X(target_count, nvrtcGetNumSupportedArchs) \
    X(targets, nvrtcGetSupportedArchs)

#endif
