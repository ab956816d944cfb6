/* A double of libcuda for many threads: an H100 on which everything succeeds and nothing is computed.
 *
 * It has no locks, which would put the callers' accesses in order and so hide their races. Its slow calls
 * sleep, so that threads overlap even on one core. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "arch/nvidia/cuda_api.h"

/* Callers have these from the vendor's header. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define NUMBER(name, cuda, hip) CUDA_##name = (cuda),
enum { GPU_ATTRIBUTES(NUMBER) };
enum { INVALID_HANDLE = 400, PAUSE_MICROSECONDS = 200 };

/* What a test may look at. */
atomic_int live_objects;

static char primary;
static _Thread_local cuda_context current;

/* Handles are memory that their uses read, so that ThreadSanitizer sees them published and freed. */
static gpu_result create(void **handle, size_t bytes)
{
    usleep(PAUSE_MICROSECONDS);
    char *memory = *handle = aligned_alloc(256, (bytes + 255) / 256 * 256);
    if (!memory)
        return GPU_OUT_OF_MEMORY;
    *memory = 1;
    atomic_fetch_add_explicit(&live_objects, 1, memory_order_relaxed);
    return GPU_SUCCESS;
}

static gpu_result create_handle(void **handle)
{
    return create(handle, 1);
}

static gpu_result destroy(void *handle)
{
    free(handle);
    atomic_fetch_sub_explicit(&live_objects, 1, memory_order_relaxed);
    return GPU_SUCCESS;
}

static gpu_result use(const void *handle)
{
    return current && *(const char *)handle ? GPU_SUCCESS : INVALID_HANDLE;
}

static gpu_result succeed(void)
{
    return GPU_SUCCESS;
}

static gpu_result take_a_while(void)
{
    usleep(PAUSE_MICROSECONDS);
    return GPU_SUCCESS;
}

static gpu_result refuse(void)
{
    return GPU_NOT_SUPPORTED;
}

#define GIVES(name, parameters, action) \
    gpu_result name parameters          \
    {                                   \
        (action);                       \
        return GPU_SUCCESS;             \
    }

GIVES(cuDeviceGetCount, (int *count), *count = 1)
GIVES(cuDeviceGetName, (char *name, int capacity), snprintf(name, (size_t)capacity, "Hollow"))
GIVES(cuDeviceTotalMem_v2, (size_t *bytes), *bytes = (size_t)80 << 30)
GIVES(cuDevicePrimaryCtxRetain, (cuda_context * context), *context = &primary)
GIVES(cuCtxGetCurrent, (cuda_context * context), *context = current)
GIVES(cuCtxGetDevice, (int *device), *device = 0)
GIVES(cuStreamGetId, (gpu_stream stream, unsigned long long *id), *id = (uintptr_t)stream)
GIVES(cuCtxGetId, (cuda_context context, unsigned long long *id), *id = (uintptr_t)context)
GIVES(cuStreamGetCaptureInfo_v2, (gpu_stream stream, unsigned *status),
      ((void)stream, *status = GPU_NOT_CAPTURING))
GIVES(cuCtxPushCurrent_v2, (cuda_context context), current = context)
GIVES(cuCtxPopCurrent_v2, (void), current = NULL)
GIVES(cuModuleGetFunction, (gpu_function * function, gpu_module module), *function = module)
GIVES(cuOccupancyMaxActiveClusters, (int *count), *count = 15)

gpu_result cuDeviceGetAttribute(int *value, unsigned attribute)
{
    static const int values[CUDA_HAS_POOLS + 1] = {[CUDA_MAX_GRID_X] = INT32_MAX,
                                                   [CUDA_PROCESSORS] = 132,
                                                   [CUDA_MEMORY_CLOCK_RATE] = 2500000,
                                                   [CUDA_MEMORY_BUS_WIDTH] = 5120,
                                                   [CUDA_L2_BYTES] = 50 << 20,
                                                   [CUDA_PROCESSOR_THREADS] = 2048,
                                                   [CUDA_CAPABILITY_MAJOR] = 9,
                                                   [CUDA_PROCESSOR_SHARED_BYTES] = 228 << 10,
                                                   [CUDA_BLOCK_SHARED_BYTES] = 227 << 10,
                                                   [CUDA_HAS_POOLS] = 1};
    *value = values[attribute];
    return GPU_SUCCESS;
}

gpu_result cuMemAllocFromPoolAsync(void **memory, size_t bytes, gpu_pool pool)
{
    return use(pool) == GPU_SUCCESS ? create(memory, bytes) : INVALID_HANDLE;
}

gpu_result cuLaunchKernelEx(const cuda_launch_config *config, gpu_function function)
{
    (void)config;
    return use(function);
}

/* Each ignores the arguments that it has no use for. */
#define SAME(name, as) extern __typeof__(as)(name) __attribute__((alias(#as)))
SAME(cuMemAlloc_v2, create);
SAME(cuMemHostAlloc, create);
SAME(cuMemPoolCreate, create_handle);
SAME(cuStreamCreate, create_handle);
SAME(cuModuleLoadDataEx, create_handle);
SAME(cuMemFree_v2, destroy);
SAME(cuMemFreeHost, destroy);
SAME(cuMemFreeAsync, destroy);
SAME(cuMemPoolDestroy, destroy);
SAME(cuStreamDestroy_v2, destroy);
SAME(cuModuleUnload, destroy);
SAME(cuInit, take_a_while);
SAME(cuCtxSynchronize, take_a_while);
SAME(cuStreamSynchronize, take_a_while);
SAME(cuDevicePrimaryCtxRelease_v2, succeed);
SAME(cuMemcpyHtoDAsync_v2, succeed);
SAME(cuMemcpyDtoHAsync_v2, succeed);
SAME(cuMemsetD8Async, succeed);
SAME(cuMemPoolSetAttribute, succeed);
SAME(cuThreadExchangeStreamCaptureMode, succeed);
SAME(cuFuncSetAttribute, succeed);
SAME(cuTensorMapEncodeTiled, succeed);
SAME(cuMemcpyHtoD_v2, refuse);
SAME(cuMemcpyDtoH_v2, refuse);
SAME(cuMemcpyDtoDAsync_v2, refuse);
SAME(cuStreamWaitEvent, refuse);
SAME(cuEventQuery, refuse);
SAME(cuUserObjectCreate, refuse);
SAME(cuUserObjectRelease, refuse);
SAME(cuGraphRetainUserObject, refuse);
SAME(cuEventCreate, refuse);
SAME(cuEventDestroy_v2, refuse);
SAME(cuEventRecord, refuse);
SAME(cuEventSynchronize, refuse);
SAME(cuEventElapsedTime, refuse);
SAME(cuStreamBeginCapture_v2, refuse);
SAME(cuStreamEndCapture, refuse);
SAME(cuGraphDestroy, refuse);
SAME(cuGraphInstantiateWithFlags, refuse);
SAME(cuGraphLaunch, refuse);
SAME(cuGraphExecDestroy, refuse);
SAME(cuDriverGetVersion, refuse);
SAME(cuGetErrorName, refuse);
SAME(cuGetErrorString, refuse);
