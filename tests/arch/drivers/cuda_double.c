/* A double of libcuda. It is written against the real cuda.h, so it reads structs and constants, and names
 * its symbols, as the real driver does. */
#include "tests/arch/drivers/model.h"

#include <cuda.h>
#include <stdio.h>
#include <string.h>

/* The driver keeps the earlier versions of these for programs that must also run on CUDA 12.0. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd);
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies, size_t *count);

/* Parameters are named for this file's reader, not as the vendor's header has them. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

static char contexts[MODEL_DEVICES], own_context;
static int pushed_over[8], pushes;
static bool started;

#define FORWARD(name, parameters, call) \
    CUresult name parameters            \
    {                                   \
        return (CUresult)(call);        \
    }

CUresult cuInit(unsigned flags)
{
    unsigned result = model.start_result ? model.start_result : model_may_fail();
    started = flags == 0 && !result;
    return result;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = model.devices;
    return started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = 12040;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult result, const char **name)
{
    *name = result == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : NULL;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult result, const char **text)
{
    *text = result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : NULL;
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = 2147483647,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1980000,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132 - device,
        [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 2500000,
        [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 5120,
        [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 50 << 20,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = model.capability[device] / 10,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = model.capability[device] % 10,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 228 << 10,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 227 << 10,
        [CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = !model.lacks_pools,
    };
    model.clock_queries += attribute == CU_DEVICE_ATTRIBUTE_CLOCK_RATE;
    *value = values[attribute];
    return model_may_fail();
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    if (model_may_fail())
        return CUDA_ERROR_OUT_OF_MEMORY;
    *context = (CUcontext)&contexts[device];
    model.retained_contexts++;
    static unsigned long long made;
    if (!model.context_ids[device])
        model.context_ids[device] = ++made;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    *id = model.context_ids[(char *)context - contexts];
    return *id ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies, size_t *count)
{
    unsigned long long capture = 0;
    unsigned result = model_capture_info(stream, status, &capture);
    *id = capture;
    *graph = model.captured_graph;
    if (dependencies && count)
        *dependencies = NULL, *count = 0;
    return result;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    model_record("release context %d", device);
    model.retained_contexts--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = model.current == MODEL_NO_DEVICE ? NULL : (CUcontext)&contexts[model.current];
    if (model.in_own_context && pushes == 0)
        *context = (CUcontext)&own_context;
    return model_may_fail();
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    if (model.current == MODEL_NO_DEVICE) {
        model_misuse("cuCtxGetDevice was called with no context");
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    *device = model.current;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    if (pushes == sizeof pushed_over / sizeof *pushed_over || model_may_fail())
        return CUDA_ERROR_OUT_OF_MEMORY;
    pushed_over[pushes++] = model.current;
    model.current = (int)((char *)context - contexts);
    model.switches++;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    if (pushes == 0) {
        model_misuse("the caller's context was popped");
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    *context = (CUcontext)&contexts[model.current];
    model.current = pushed_over[--pushes];
    return CUDA_SUCCESS;
}

FORWARD(cuDeviceGetName, (char *name, int capacity, CUdevice device),
        model_device_name(name, capacity, device))
FORWARD(cuDeviceTotalMem, (size_t *bytes, CUdevice device), model_device_memory(bytes, device))
FORWARD(cuCtxSynchronize, (void), model_device_sync())
FORWARD(cuMemAlloc, (CUdeviceptr * memory, size_t bytes), model_allocate(memory, bytes))
FORWARD(cuMemFree, (CUdeviceptr memory), model_destroy((void *)memory, "memory"))
FORWARD(cuMemcpyHtoD, (CUdeviceptr to, const void *from, size_t bytes), model_upload((void *)to, from, bytes))
FORWARD(cuMemcpyDtoH, (void *to, CUdeviceptr from, size_t bytes), model_download(to, (void *)from, bytes))
FORWARD(cuMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),
        model_copy((void *)to, (void *)from, bytes, stream))
FORWARD(cuMemsetD8Async, (CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream),
        model_fill((void *)to, byte, bytes, stream))
FORWARD(cuMemHostAlloc, (void **memory, size_t bytes, unsigned flags),
        model_pinned_allocate(memory, bytes, flags))
FORWARD(cuMemFreeHost, (void *memory), model_destroy(memory, "pinned memory"))
FORWARD(cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t bytes, CUstream stream),
        model_pinned_copy((void *)to, from, bytes, stream, true))
FORWARD(cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t bytes, CUstream stream),
        model_pinned_copy(to, (void *)from, bytes, stream, false))
FORWARD(cuMemPoolCreate, (CUmemoryPool * pool, const CUmemPoolProps *properties),
        model_pool_create(pool,
                          properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
                              properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
                          properties->location.id))
FORWARD(cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value),
        model_pool_keep(pool, attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, value))
FORWARD(cuMemPoolDestroy, (CUmemoryPool pool), model_destroy(pool, "pool"))
FORWARD(cuMemAllocFromPoolAsync, (CUdeviceptr * memory, size_t bytes, CUmemoryPool pool, CUstream stream),
        model_pool_take(memory, bytes, pool, stream))
FORWARD(cuMemFreeAsync, (CUdeviceptr memory, CUstream stream), model_pool_return((void *)memory, stream))
FORWARD(cuStreamCreate, (CUstream * stream, unsigned flags), model_create(stream, "stream", flags))
FORWARD(cuStreamDestroy, (CUstream stream), model_destroy(stream, "stream"))
CUresult cuStreamGetId(CUstream stream, unsigned long long *id)
{
    *id = (uintptr_t)stream;
    return CUDA_SUCCESS;
}

FORWARD(cuStreamSynchronize, (CUstream stream), model_stream_sync(stream))
FORWARD(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags),
        flags ? CUDA_ERROR_INVALID_VALUE : model_stream_wait(stream, event))
FORWARD(cuEventQuery, (CUevent event), model_event_query(event))
FORWARD(cuUserObjectCreate,
        (CUuserObject * object, void *data, CUhostFn destroy, unsigned holds, unsigned flags),
        holds == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC
            ? model_user_object_create(object, data, destroy)
            : CUDA_ERROR_INVALID_VALUE)
FORWARD(cuUserObjectRelease, (CUuserObject object, unsigned holds),
        holds == 1 ? model_destroy(object, "user object") : CUDA_ERROR_INVALID_VALUE)
FORWARD(cuGraphRetainUserObject, (CUgraph graph, CUuserObject object, unsigned holds, unsigned flags),
        holds == 1 && flags == CU_GRAPH_USER_OBJECT_MOVE ? model_user_object_give(graph, object)
                                                         : CUDA_ERROR_INVALID_VALUE)
FORWARD(cuEventCreate, (CUevent * event, unsigned flags), model_create(event, "event", flags))
FORWARD(cuEventDestroy, (CUevent event), model_destroy(event, "event"))
FORWARD(cuEventRecord, (CUevent event, CUstream stream),
        model_call("record %s on %s", model_use(event, "event"), model_use(stream, "stream")))
FORWARD(cuEventSynchronize, (CUevent event), model_call("sync %s", model_use(event, "event")))
FORWARD(cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent end),
        model_elapsed(milliseconds, start, end))
FORWARD(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode * mode), model_capture_mode_swap(mode))
FORWARD(cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode),
        model_capture_begin(stream, mode == CU_STREAM_CAPTURE_MODE_GLOBAL))
FORWARD(cuStreamEndCapture, (CUstream stream, CUgraph *graph), model_capture_end(stream, graph))
FORWARD(cuGraphDestroy, (CUgraph graph), model_destroy(graph, "graph"))
FORWARD(cuGraphInstantiateWithFlags, (CUgraphExec * ready, CUgraph graph, unsigned long long flags),
        model_instantiate(ready, graph, flags))
FORWARD(cuGraphLaunch, (CUgraphExec ready, CUstream stream),
        model_call("launch %s on %s", model_use(ready, "ready graph"), model_use(stream, "stream")))
FORWARD(cuGraphExecDestroy, (CUgraphExec ready), model_destroy(ready, "ready graph"))
FORWARD(cuModuleGetFunction, (CUfunction * function, CUmodule module, const char *name),
        model_module_function(function, module, name))
FORWARD(cuModuleUnload, (CUmodule module), model_destroy(module, "module"))
FORWARD(cuFuncSetAttribute, (CUfunction function, CUfunction_attribute attribute, int value),
        attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? model_allow_shared(function, value)
                                                                     : CUDA_ERROR_INVALID_VALUE)

/* An image that starts with "new" is PTX from a later toolkit. */
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options,
                            void **values)
{
    if (strncmp(image, "new", 3) != 0 && !model.refuses_modules)
        return model_module_load(module, image, 48 << 10);
    model_record("refuse module");
    char *log = NULL;
    size_t capacity = 0;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
            log = values[i];
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            capacity = (size_t)values[i];
    }
    if (log)
        snprintf(log, capacity, "Unsupported .version 9.0");
    return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
}

static void record_attributes(const CUlaunchConfig *config)
{
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const CUlaunchAttributeValue *value = &config->attrs[i].value;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
            model_record("cluster %ux%ux%u", value->clusterDim.x, value->clusterDim.y, value->clusterDim.z);
            if (config->gridDimX % value->clusterDim.x)
                model_misuse("%u blocks are not whole clusters", config->gridDimX);
        } else if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
            model_record("early %d", value->programmaticStreamSerializationAllowed);
        } else {
            model_misuse("unknown launch attribute");
        }
    }
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params, void **extra)
{
    if (extra)
        return CUDA_ERROR_INVALID_VALUE;
    record_attributes(config);
    return model_launch(function, (unsigned[]){config->gridDimX, config->gridDimY, config->gridDimZ},
                        (unsigned[]){config->blockDimX, config->blockDimY, config->blockDimZ},
                        config->sharedMemBytes, config->hStream, params[0], model.params_bytes);
}

CUresult cuOccupancyMaxActiveClusters(int *count, CUfunction function, const CUlaunchConfig *config)
{
    if (config->numAttrs != 1)
        return CUDA_ERROR_INVALID_VALUE;
    model_unsafe("asking for occupancy");
    record_attributes(config);
    if (model.occupancy_result)
        return model.occupancy_result;
    *count = 128 / (int)config->attrs[0].value.clusterDim.x;
    return model_call("occupancy of %s with %u threads and %u shared", model_use(function, "module"),
                      config->blockDimX, config->sharedMemBytes);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *base,
                                const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill)
{
    const char *types[] = {[CU_TENSOR_MAP_DATA_TYPE_UINT8] = "u8",
                           [CU_TENSOR_MAP_DATA_TYPE_UINT16] = "u16",
                           [CU_TENSOR_MAP_DATA_TYPE_UINT32] = "u32",
                           [CU_TENSOR_MAP_DATA_TYPE_UINT64] = "u64",
                           [CU_TENSOR_MAP_DATA_TYPE_TFLOAT32] = "tf32"};
    const int swizzle_bytes[] = {[CU_TENSOR_MAP_SWIZZLE_32B] = 32,
                                 [CU_TENSOR_MAP_SWIZZLE_64B] = 64,
                                 [CU_TENSOR_MAP_SWIZZLE_128B] = 128};
    if ((size_t)map % 64 || !base || (size_t)base % 16 || rank != 4 || strides[2] % 16 || strides[0] % 16 ||
        strides[1] % 16 || type > CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 || !types[type] ||
        swizzle > CU_TENSOR_MAP_SWIZZLE_128B || steps[0] * steps[1] * steps[2] * steps[3] != 1 ||
        interleave != CU_TENSOR_MAP_INTERLEAVE_NONE || promotion != CU_TENSOR_MAP_L2_PROMOTION_L2_128B ||
        fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy((void *)map, &base, sizeof base);
    return model_call("map %lux%lux%lux%lu of %s, strides %lu %lu %lu, box %ux%ux%ux%u, swizzle %d", sizes[0],
                      sizes[1], sizes[2], sizes[3], types[type], strides[0], strides[1], strides[2], box[0],
                      box[1], box[2], box[3], swizzle_bytes[swizzle]);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
