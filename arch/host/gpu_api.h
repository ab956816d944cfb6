/* The functions, constants and structs that CUDA's driver and HIP have in common, under neutral names.
 * Declaring them here lets the library build with neither vendor's headers. */
#ifndef GEMMLET_ARCH_HOST_GPU_API_H
#define GEMMLET_ARCH_HOST_GPU_API_H

#include <stddef.h>

typedef unsigned gpu_result;

/* Makes the call and keeps its result, unless `result` holds an earlier failure. */
#define GPU_THEN(result, call) ((result) = (result) ? (result) : (call))

enum { GPU_SUCCESS = 0, GPU_OUT_OF_MEMORY = 2, GPU_NOT_SUPPORTED = 801 };
enum { GPU_NO_DEVICE = 100, GPU_CONTEXT_DESTROYED = 709 };
enum { GPU_INVALID_IMAGE = 200, GPU_NO_BINARY = 209, GPU_INVALID_PORTABLE = 218 };
enum { GPU_STREAM_NON_BLOCKING = 1, GPU_STREAM_PER_THREAD = 2, GPU_EVENT_UNTIMED = 2 };
enum { GPU_NOT_CAPTURING = 0 };
enum { GPU_CAPTURE_GLOBAL = 0, GPU_CAPTURE_RELAXED = 2 };

/* The test that compares these prototypes with a vendor's header supplies that vendor's types. */
#ifndef GPU_VENDOR_TYPES
typedef void *gpu_address, *gpu_stream, *gpu_event, *gpu_pool, *gpu_graph, *gpu_ready_graph;
typedef void *gpu_module, *gpu_function, *gpu_program;
typedef const void *gpu_host_source;
typedef const char *const *gpu_strings;
#endif

// clang-format off
/* A device attribute's name, CUDA's number and HIP's. CUDA's BLOCK_SHARED_BYTES is the limit on opting in. */
#define GPU_ATTRIBUTES(X) \
    X(MAX_GRID_X, 5, 29) \
    X(CLOCK_RATE, 13, 5) \
    X(PROCESSORS, 16, 63) \
    X(MEMORY_CLOCK_RATE, 36, 60) \
    X(MEMORY_BUS_WIDTH, 37, 59) \
    X(L2_BYTES, 38, 19) \
    X(PROCESSOR_THREADS, 39, 57) \
    X(BLOCK_SHARED_BYTES, 97, 74)

/* The member of struct gpu_api, CUDA's symbol, HIP's, and the parameters. A device is its number. */
#define GPU_FUNCTIONS(X) \
    X(device_count, cuDeviceGetCount, hipGetDeviceCount, int *count) \
    X(device_name, cuDeviceGetName, hipDeviceGetName, char *name, int capacity, int device) \
    X(device_memory, cuDeviceTotalMem_v2, hipDeviceTotalMem, size_t *bytes, int device) \
    X(device_attribute, cuDeviceGetAttribute, hipDeviceGetAttribute, int *value, unsigned attribute, \
      int device) \
    X(device_sync, cuCtxSynchronize, hipDeviceSynchronize, void) \
    X(allocate, cuMemAlloc_v2, hipMalloc, gpu_address *memory, size_t bytes) \
    X(release, cuMemFree_v2, hipFree, gpu_address memory) \
    X(upload, cuMemcpyHtoD_v2, hipMemcpyHtoD, gpu_address to, gpu_host_source from, size_t bytes) \
    X(download, cuMemcpyDtoH_v2, hipMemcpyDtoH, void *to, gpu_address from, size_t bytes) \
    X(copy, cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, gpu_address to, gpu_address from, size_t bytes, \
      gpu_stream stream) \
    X(fill, cuMemsetD8Async, hipMemsetD8Async, gpu_address to, unsigned char byte, size_t bytes, \
      gpu_stream stream) \
    X(pinned_allocate, cuMemHostAlloc, hipHostMalloc, void **memory, size_t bytes, unsigned flags) \
    X(pinned_release, cuMemFreeHost, hipHostFree, void *memory) \
    X(pinned_upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, gpu_address to, gpu_host_source from, \
      size_t bytes, gpu_stream stream) \
    X(pinned_download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, void *to, gpu_address from, size_t bytes, \
      gpu_stream stream) \
    X(stream_create, cuStreamCreate, hipStreamCreateWithFlags, gpu_stream *stream, unsigned flags) \
    X(stream_destroy, cuStreamDestroy_v2, hipStreamDestroy, gpu_stream stream) \
    X(stream_sync, cuStreamSynchronize, hipStreamSynchronize, gpu_stream stream) \
    X(stream_wait, cuStreamWaitEvent, hipStreamWaitEvent, gpu_stream stream, gpu_event event, \
      unsigned flags) \
    X(event_create, cuEventCreate, hipEventCreateWithFlags, gpu_event *event, unsigned flags) \
    X(event_destroy, cuEventDestroy_v2, hipEventDestroy, gpu_event event) \
    X(event_record, cuEventRecord, hipEventRecord, gpu_event event, gpu_stream stream) \
    X(event_query, cuEventQuery, hipEventQuery, gpu_event event) \
    X(event_sync, cuEventSynchronize, hipEventSynchronize, gpu_event event) \
    X(event_milliseconds, cuEventElapsedTime, hipEventElapsedTime, float *milliseconds, gpu_event start, \
      gpu_event end) \
    X(capture_mode_swap, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode, \
      unsigned *mode) \
    X(capture_begin, cuStreamBeginCapture_v2, hipStreamBeginCapture, gpu_stream stream, unsigned mode) \
    X(capture_end, cuStreamEndCapture, hipStreamEndCapture, gpu_stream stream, gpu_graph *graph) \
    X(graph_destroy, cuGraphDestroy, hipGraphDestroy, gpu_graph graph) \
    X(graph_instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, gpu_ready_graph *ready, \
      gpu_graph graph, unsigned long long flags) \
    X(ready_graph_launch, cuGraphLaunch, hipGraphLaunch, gpu_ready_graph ready, gpu_stream stream) \
    X(ready_graph_destroy, cuGraphExecDestroy, hipGraphExecDestroy, gpu_ready_graph ready) \
    X(module_function, cuModuleGetFunction, hipModuleGetFunction, gpu_function *function, gpu_module module, \
      const char *name) \
    X(module_unload, cuModuleUnload, hipModuleUnload, gpu_module module)

/* Those of a pool of memory that is taken and given back in stream order. Only CUDA's are bound. */
#define GPU_POOL_FUNCTIONS(X) \
    X(pool_take, cuMemAllocFromPoolAsync, hipMallocFromPoolAsync, gpu_address *memory, size_t bytes, \
      gpu_pool pool, gpu_stream stream) \
    X(pool_give_back, cuMemFreeAsync, hipFreeAsync, gpu_address memory, gpu_stream stream) \
    X(pool_destroy, cuMemPoolDestroy, hipMemPoolDestroy, gpu_pool pool)
// clang-format on

#define GPU_ATTRIBUTE(name, cuda, hip) GPU_##name,
enum gpu_attribute { GPU_ATTRIBUTES(GPU_ATTRIBUTE) GPU_ATTRIBUTE_COUNT };

/* Each declares a member: the first from a row above, and the second from a row of a vendor's own table. */
#define GPU_MEMBER(member, cuda, hip, ...) gpu_result (*(member))(__VA_ARGS__);
#define GPU_OWN_MEMBER(member, symbol, ...) gpu_result (*(member))(__VA_ARGS__);

struct gpu_api {
    GPU_FUNCTIONS(GPU_MEMBER)
    GPU_POOL_FUNCTIONS(GPU_MEMBER)
};

/* One of a compiled program's outputs. */
struct rtc_output {
    gpu_result (*size)(gpu_program program, size_t *bytes);
    gpu_result (*get)(gpu_program program, char *to);
};

/* NVRTC and hipRTC. Only NVRTC has `portable`. */
struct rtc_api {
    gpu_result (*version)(int *major, int *minor);
    const char *(*error_string)(gpu_result result);
    gpu_result (*create)(gpu_program *program, const char *source, const char *name, int header_count,
                         gpu_strings headers, gpu_strings header_names);
    gpu_result (*compile)(gpu_program program, int option_count, gpu_strings options);
    gpu_result (*destroy)(gpu_program *program);
    struct rtc_output log, binary, portable;
};

/* The member of struct rtc_api, NVRTC's symbol and hipRTC's. */
#define RTC_SYMBOLS(X)                                           \
    X(version, nvrtcVersion, hiprtcVersion)                      \
    X(error_string, nvrtcGetErrorString, hiprtcGetErrorString)   \
    X(create, nvrtcCreateProgram, hiprtcCreateProgram)           \
    X(compile, nvrtcCompileProgram, hiprtcCompileProgram)        \
    X(destroy, nvrtcDestroyProgram, hiprtcDestroyProgram)        \
    X(log.size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize) \
    X(log.get, nvrtcGetProgramLog, hiprtcGetProgramLog)          \
    X(binary.size, nvrtcGetCUBINSize, hiprtcGetCodeSize)         \
    X(binary.get, nvrtcGetCUBIN, hiprtcGetCode)

enum { RTC_OUT_OF_MEMORY = 1, RTC_COMPILATION = 6 };

#endif
