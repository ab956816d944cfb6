/* What libcuda and NVRTC have beyond arch/host/gpu_api.h. All of it is in CUDA 12.0. */
#ifndef GEMMLET_ARCH_NVIDIA_CUDA_API_H
#define GEMMLET_ARCH_NVIDIA_CUDA_API_H

#include "arch/host/gpu_api.h"

#include <stdint.h>

enum { CUDA_CAPABILITY_MAJOR = 75, CUDA_CAPABILITY_MINOR = 76, CUDA_HAS_POOLS = 115 };
enum { CUDA_PROCESSOR_SHARED_BYTES = 81, CUDA_RESERVED_SHARED_BYTES = 111 };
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

/* The member of struct cuda_api, the symbol, and the parameters. */
// clang-format off
#define CUDA_FUNCTIONS(X) \
    X(init, cuInit, unsigned flags) \
    X(version, cuDriverGetVersion, int *version) \
    X(error_name, cuGetErrorName, gpu_result result, const char **name) \
    X(error_string, cuGetErrorString, gpu_result result, const char **text) \
    X(primary_retain, cuDevicePrimaryCtxRetain, cuda_context *context, int device) \
    X(primary_release, cuDevicePrimaryCtxRelease_v2, int device) \
    X(context_current, cuCtxGetCurrent, cuda_context *context) \
    X(context_device, cuCtxGetDevice, int *device) \
    X(context_id, cuCtxGetId, cuda_context context, unsigned long long *id) \
    X(context_push, cuCtxPushCurrent_v2, cuda_context context) \
    X(context_pop, cuCtxPopCurrent_v2, cuda_context *context) \
    X(pool_create, cuMemPoolCreate, gpu_pool *pool, const cuda_pool_properties *properties) \
    X(pool_set, cuMemPoolSetAttribute, gpu_pool pool, unsigned attribute, void *value) \
    X(capture_info, cuStreamGetCaptureInfo_v2, gpu_stream stream, unsigned *status, uint64_t *id, \
      gpu_graph *graph, const cuda_node **dependencies, size_t *dependency_count) \
    X(stream_id, cuStreamGetId, gpu_stream stream, unsigned long long *id) \
    X(object_create, cuUserObjectCreate, cuda_object *object, void *data, void (*destroy)(void *data), \
      unsigned holds, unsigned flags) \
    X(object_release, cuUserObjectRelease, cuda_object object, unsigned holds) \
    X(graph_retain, cuGraphRetainUserObject, gpu_graph graph, cuda_object object, unsigned holds, \
      unsigned flags) \
    X(module_load, cuModuleLoadDataEx, gpu_module *module, const void *image, unsigned option_count, \
      unsigned *options, void **values) \
    X(function_set, cuFuncSetAttribute, gpu_function function, unsigned attribute, int value) \
    X(launch, cuLaunchKernelEx, const cuda_launch_config *config, gpu_function function, void **params, \
      void **extra) \
    X(resident_clusters, cuOccupancyMaxActiveClusters, int *count, gpu_function function, \
      const cuda_launch_config *config) \
    X(tensor_map, cuTensorMapEncodeTiled, cuda_tensor_map *map, unsigned type, uint32_t rank, void *base, \
      const uint64_t *sizes, const uint64_t *strides, const uint32_t *box, const uint32_t *steps, \
      unsigned interleave, unsigned swizzle, unsigned promotion, unsigned fill)
// clang-format on

struct cuda_api {
    struct gpu_api gpu;
    CUDA_FUNCTIONS(GPU_OWN_MEMBER)
};

struct nvrtc_api {
    struct rtc_api rtc;
    gpu_result (*target_count)(int *count);
    gpu_result (*targets)(int *capabilities);
};

/* Those beyond RTC_SYMBOLS. */
#define NVRTC_SYMBOLS(X)                       \
    X(rtc.portable.size, nvrtcGetPTXSize)      \
    X(rtc.portable.get, nvrtcGetPTX)           \
    X(target_count, nvrtcGetNumSupportedArchs) \
    X(targets, nvrtcGetSupportedArchs)

#endif
