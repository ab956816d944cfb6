/* A double of NVRTC and of hipRTC, for any number of threads. Every source compiles, to the same few bytes.
 */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "arch/host/gpu_api.h"

/* Callers have these from the vendors' headers. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#ifndef MAJOR_VERSION
#define MAJOR_VERSION 13
#endif

enum { INTERNAL_ERROR = 11 };

static const char output[] = "code";

/* A test may set this to what decides whether a driver's call fails. */
gpu_result (*compiler_may_fail)(void);

static gpu_result outcome(void)
{
    gpu_result result = compiler_may_fail ? compiler_may_fail() : GPU_SUCCESS;
    return result == GPU_OUT_OF_MEMORY ? RTC_OUT_OF_MEMORY : result ? INTERNAL_ERROR : GPU_SUCCESS;
}

gpu_result nvrtcVersion(int *major, int *minor)
{
    *major = MAJOR_VERSION;
    *minor = 0;
    return GPU_SUCCESS;
}

gpu_result nvrtcGetNumSupportedArchs(int *count)
{
    *count = 4;
    return GPU_SUCCESS;
}

gpu_result nvrtcGetSupportedArchs(int *capabilities)
{
    memcpy(capabilities, (int[]){75, 80, 89, 90}, 4 * sizeof(int));
    return GPU_SUCCESS;
}

const char *nvrtcGetErrorString(gpu_result result)
{
    return result == RTC_OUT_OF_MEMORY ? "out of memory" : "an internal error";
}

gpu_result nvrtcCreateProgram(gpu_program *program, const char *source, const char *name, int header_count,
                              gpu_strings headers, gpu_strings header_names)
{
    (void)source, (void)name, (void)header_count, (void)headers, (void)header_names;
    *program = malloc(1);
    return *program ? GPU_SUCCESS : RTC_OUT_OF_MEMORY;
}

gpu_result nvrtcCompileProgram(gpu_program program, int option_count, gpu_strings options)
{
    (void)program, (void)option_count, (void)options;
    sched_yield(); /* so that other threads come upon a compilation half done */
    return outcome();
}

gpu_result nvrtcDestroyProgram(gpu_program *program)
{
    free(*program);
    return GPU_SUCCESS;
}

gpu_result nvrtcGetCUBINSize(gpu_program program, size_t *bytes)
{
    (void)program;
    *bytes = sizeof output;
    return outcome();
}

gpu_result nvrtcGetCUBIN(gpu_program program, char *to)
{
    (void)program;
    memcpy(to, output, sizeof output);
    return outcome();
}

#define SAME(name, as) extern __typeof__(as)(name) __attribute__((alias(#as)))
SAME(nvrtcGetPTXSize, nvrtcGetCUBINSize);
SAME(nvrtcGetPTX, nvrtcGetCUBIN);
SAME(nvrtcGetProgramLogSize, nvrtcGetCUBINSize);
SAME(nvrtcGetProgramLog, nvrtcGetCUBIN);
SAME(hiprtcVersion, nvrtcVersion);
SAME(hiprtcGetErrorString, nvrtcGetErrorString);
SAME(hiprtcCreateProgram, nvrtcCreateProgram);
SAME(hiprtcCompileProgram, nvrtcCompileProgram);
SAME(hiprtcDestroyProgram, nvrtcDestroyProgram);
SAME(hiprtcGetCodeSize, nvrtcGetCUBINSize);
SAME(hiprtcGetCode, nvrtcGetCUBIN);
SAME(hiprtcGetProgramLogSize, nvrtcGetCUBINSize);
SAME(hiprtcGetProgramLog, nvrtcGetCUBIN);
