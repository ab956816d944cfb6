/* A double of libamdhip64, written against ROCm 5's real header. With DOUBLE_R0600 it also has ROCm 6's
 * form of the device's properties. */
#include "tests/arch/drivers/model.h"

#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <string.h>

/* ROCm 5.2 exports this, but its header declares it only from 5.3 on. */
hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus *status,
                                   unsigned long long *id);

/* Parameters are named for this file's reader, not as the vendor's header has them. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

#define FORWARD(name, parameters, call) \
    hipError_t name parameters          \
    {                                   \
        return (hipError_t)(call);      \
    }

hipError_t hipGetDeviceCount(int *count)
{
    *count = model.devices;
    return model.start_result ? model.start_result : model_may_fail();
}

const char *hipGetErrorName(hipError_t result)
{
    return result == hipErrorOutOfMemory ? "hipErrorOutOfMemory" : "hipErrorUnknown";
}

hipError_t hipGetDevice(int *device)
{
    *device = model.current;
    return model_may_fail();
}

/* Every second switch is the way back, which cleans up. */
hipError_t hipSetDevice(int device)
{
    if (model.switches % 2 == 0 && model_may_fail())
        return hipErrorOutOfMemory;
    model.current = device;
    model.switches++;
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device)
{
    const int values[hipDeviceAttributeMaxSharedMemoryPerMultiprocessor + 1] = {
        [hipDeviceAttributeMaxGridDimX] = 2147483647,
        [hipDeviceAttributeClockRate] = 1980000,
        [hipDeviceAttributeMultiprocessorCount] = 132 - device,
        [hipDeviceAttributeMemoryClockRate] = 2500000,
        [hipDeviceAttributeMemoryBusWidth] = 5120,
        [hipDeviceAttributeL2CacheSize] = 50 << 20,
        [hipDeviceAttributeMaxThreadsPerMultiProcessor] = 2048,
        [hipDeviceAttributeMaxSharedMemoryPerMultiprocessor] = 64 << 10,
        [hipDeviceAttributeMaxSharedMemoryPerBlock] = 64 << 10,
    };
    model.clock_queries += attribute == hipDeviceAttributeClockRate;
    *value = values[attribute];
    return model_may_fail();
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device)
{
    memset(properties, 0, sizeof *properties);
    snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", model.isa[device]);
#ifdef DOUBLE_R0600
    model_misuse("the old form of the properties was asked for");
#endif
    return model_may_fail();
}

#ifdef DOUBLE_R0600
hipError_t hipGetDevicePropertiesR0600(char *properties, int device);
hipError_t hipGetDevicePropertiesR0600(char *properties, int device)
{
    snprintf(properties + 1160, 256, "%s", model.isa[device]);
    return model_may_fail();
}
#endif

FORWARD(hipDeviceGetName, (char *name, int capacity, hipDevice_t device),
        model_device_name(name, capacity, device))
FORWARD(hipDeviceTotalMem, (size_t *bytes, hipDevice_t device), model_device_memory(bytes, device))
FORWARD(hipDeviceSynchronize, (void), model_device_sync())
FORWARD(hipMalloc, (void **memory, size_t bytes), model_allocate(memory, bytes))
FORWARD(hipFree, (void *memory), model_destroy(memory, "memory"))
FORWARD(hipMemcpyHtoD, (hipDeviceptr_t to, void *from, size_t bytes), model_upload(to, from, bytes))
FORWARD(hipMemcpyDtoH, (void *to, hipDeviceptr_t from, size_t bytes), model_download(to, from, bytes))
FORWARD(hipMemcpyDtoDAsync, (hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes, hipStream_t stream),
        model_copy(to, from, bytes, stream))
FORWARD(hipMemsetD8Async, (hipDeviceptr_t to, unsigned char byte, size_t bytes, hipStream_t stream),
        model_fill(to, byte, bytes, stream))
FORWARD(hipHostMalloc, (void **memory, size_t bytes, unsigned flags),
        model_pinned_allocate(memory, bytes, flags))
FORWARD(hipHostFree, (void *memory), model_destroy(memory, "pinned memory"))
FORWARD(hipMemcpyHtoDAsync, (hipDeviceptr_t to, void *from, size_t bytes, hipStream_t stream),
        model_pinned_copy(to, from, bytes, stream, true))
FORWARD(hipMemcpyDtoHAsync, (void *to, hipDeviceptr_t from, size_t bytes, hipStream_t stream),
        model_pinned_copy(to, from, bytes, stream, false))
FORWARD(hipStreamCreateWithFlags, (hipStream_t * stream, unsigned flags),
        model_create(stream, "stream", flags))
FORWARD(hipStreamDestroy, (hipStream_t stream), model_destroy(stream, "stream"))
FORWARD(hipStreamSynchronize, (hipStream_t stream), model_stream_sync(stream))
FORWARD(hipStreamWaitEvent, (hipStream_t stream, hipEvent_t event, unsigned flags),
        flags ? hipErrorInvalidValue : model_stream_wait(stream, event))
FORWARD(hipEventQuery, (hipEvent_t event), model_event_query(event))
FORWARD(hipStreamGetCaptureInfo, (hipStream_t stream, hipStreamCaptureStatus *status, unsigned long long *id),
        stream ? model_capture_info(stream, status, id) : hipErrorStreamCaptureImplicit)
FORWARD(hipEventCreateWithFlags, (hipEvent_t * event, unsigned flags), model_create(event, "event", flags))
FORWARD(hipEventDestroy, (hipEvent_t event), model_destroy(event, "event"))
FORWARD(hipEventRecord, (hipEvent_t event, hipStream_t stream),
        model_call("record %s on %s", model_use(event, "event"), model_use(stream, "stream")))
FORWARD(hipEventSynchronize, (hipEvent_t event), model_call("sync %s", model_use(event, "event")))
FORWARD(hipEventElapsedTime, (float *milliseconds, hipEvent_t start, hipEvent_t end),
        model_elapsed(milliseconds, start, end))
FORWARD(hipThreadExchangeStreamCaptureMode, (hipStreamCaptureMode * mode), model_capture_mode_swap(mode))
FORWARD(hipStreamBeginCapture, (hipStream_t stream, hipStreamCaptureMode mode),
        model_capture_begin(stream, mode == hipStreamCaptureModeGlobal))
FORWARD(hipStreamEndCapture, (hipStream_t stream, hipGraph_t *graph), model_capture_end(stream, graph))
FORWARD(hipGraphDestroy, (hipGraph_t graph), model_destroy(graph, "graph"))
FORWARD(hipGraphInstantiateWithFlags, (hipGraphExec_t * ready, hipGraph_t graph, unsigned long long flags),
        model_instantiate(ready, graph, flags))
FORWARD(hipGraphLaunch, (hipGraphExec_t ready, hipStream_t stream),
        model_call("launch %s on %s", model_use(ready, "ready graph"), model_use(stream, "stream")))
FORWARD(hipGraphExecDestroy, (hipGraphExec_t ready), model_destroy(ready, "ready graph"))
FORWARD(hipModuleLoadData, (hipModule_t * module, const void *image),
        model.refuses_modules ? (model_record("refuse module"), hipErrorNoBinaryForGpu)
                              : model_module_load(module, image, 64 << 10))
FORWARD(hipModuleGetFunction, (hipFunction_t * function, hipModule_t module, const char *name),
        model_module_function(function, module, name))
FORWARD(hipModuleUnload, (hipModule_t module), model_destroy(module, "module"))

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 hipStream_t stream, void **params, void **extra)
{
    if (params || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER || extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE ||
        extra[4] != HIP_LAUNCH_PARAM_END)
        return hipErrorInvalidValue;
    return model_launch(function, (unsigned[]){grid_x, grid_y, grid_z},
                        (unsigned[]){block_x, block_y, block_z}, shared_bytes, stream, extra[1],
                        *(size_t *)extra[3]);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
