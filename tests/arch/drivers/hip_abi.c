/* Compiles only if arch/amd/hip_api.h agrees with ROCm 5's real headers. hip_double.c checks the markers in
 * a launch's `extra`, which are not integer constants. */
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

/* ROCm 5.2 exports this, but its header declares it only from 5.3 on. */
hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus *status,
                                   unsigned long long *id);

#define GPU_VENDOR_TYPES
typedef hipDeviceptr_t gpu_address;
typedef hipStream_t gpu_stream;
typedef hipEvent_t gpu_event;
typedef hipMemPool_t gpu_pool;
typedef hipGraph_t gpu_graph;
typedef hipGraphExec_t gpu_ready_graph;
typedef hipModule_t gpu_module;
typedef hipFunction_t gpu_function;
typedef hiprtcProgram gpu_program;
typedef void *gpu_host_source;
typedef const char **gpu_strings;
typedef hipDeviceProp_t hip_properties;

#include "arch/amd/hip_api.h"
#include "tests/arch/drivers/same.h"

#define COMMON_PROTOTYPE(member, cuda, symbol, ...) SAME_PROTOTYPE(struct gpu_api, member, symbol)
#define RUNTIME_PROTOTYPE(member, symbol, ...) SAME_PROTOTYPE(struct hip_api, member, symbol)
#define RTC_PROTOTYPE(member, cuda, symbol) SAME_PROTOTYPE(struct rtc_api, member, symbol)
GPU_FUNCTIONS(COMMON_PROTOTYPE)
HIP_FUNCTIONS(RUNTIME_PROTOTYPE)
SAME_PROTOTYPE(struct hip_api, error_name, hipGetErrorName)
RTC_SYMBOLS(RTC_PROTOTYPE)
ALL_BOUND(struct hip_api, 4,
          GPU_FUNCTIONS(ONE_SYMBOL) HIP_FUNCTIONS(ONE_SYMBOL)); /* error_name, and no pool */
ALL_BOUND(struct rtc_api, 2, RTC_SYMBOLS(ONE_SYMBOL));          /* no portable form */

#define NUMBER(name, cuda, hip) HIP_##name = (hip),
enum { GPU_ATTRIBUTES(NUMBER) };

SAME_VALUE(HIP_ISA_OFFSET, offsetof(hipDeviceProp_t, gcnArchName));
_Static_assert(sizeof(hipDeviceProp_t) <= HIP_PROPERTIES_BYTES, "the properties do not fit");

SAME_VALUE(GPU_SUCCESS, hipSuccess);
SAME_VALUE(GPU_OUT_OF_MEMORY, hipErrorOutOfMemory);
SAME_VALUE(GPU_NO_DEVICE, hipErrorNoDevice);
SAME_VALUE(GPU_NOT_SUPPORTED, hipErrorNotSupported);
SAME_VALUE(GPU_STREAM_NON_BLOCKING, hipStreamNonBlocking);
SAME_VALUE(GPU_CAPTURE_GLOBAL, hipStreamCaptureModeGlobal);
SAME_VALUE(GPU_CAPTURE_RELAXED, hipStreamCaptureModeRelaxed);
SAME_VALUE(GPU_INVALID_IMAGE, hipErrorInvalidImage);
SAME_VALUE(GPU_NO_BINARY, hipErrorNoBinaryForGpu);
SAME_VALUE(GPU_INVALID_PORTABLE, hipErrorInvalidKernelFile);
SAME_VALUE(GPU_CONTEXT_DESTROYED, hipErrorContextIsDestroyed);
SAME_VALUE(GPU_EVENT_UNTIMED, hipEventDisableTiming);
SAME_VALUE(GPU_NOT_CAPTURING, hipStreamCaptureStatusNone);
SAME_VALUE(GPU_SUCCESS, HIPRTC_SUCCESS);
SAME_VALUE(RTC_OUT_OF_MEMORY, HIPRTC_ERROR_OUT_OF_MEMORY);
SAME_VALUE(RTC_COMPILATION, HIPRTC_ERROR_COMPILATION);
SAME_VALUE(HIP_CLOCK_RATE, hipDeviceAttributeClockRate);
SAME_VALUE(HIP_L2_BYTES, hipDeviceAttributeL2CacheSize);
SAME_VALUE(HIP_MAX_GRID_X, hipDeviceAttributeMaxGridDimX);
SAME_VALUE(HIP_PROCESSOR_THREADS, hipDeviceAttributeMaxThreadsPerMultiProcessor);
SAME_VALUE(HIP_MEMORY_BUS_WIDTH, hipDeviceAttributeMemoryBusWidth);
SAME_VALUE(HIP_MEMORY_CLOCK_RATE, hipDeviceAttributeMemoryClockRate);
SAME_VALUE(HIP_PROCESSORS, hipDeviceAttributeMultiprocessorCount);
SAME_VALUE(HIP_BLOCK_SHARED_BYTES, hipDeviceAttributeMaxSharedMemoryPerBlock);
