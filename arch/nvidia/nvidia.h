/* The NVIDIA back end of arch.h, for NVRTC, nvcc and clang. */

/* nvcc's host pass parses kernels too, and sees the oldest target. */
#if defined(__CUDA_ARCH__)
#define NVIDIA_SM __CUDA_ARCH__
#else
#define NVIDIA_SM 750
#endif

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define ARCH_TARGET ARCH_SM_90A
#elif NVIDIA_SM >= 1200
#define ARCH_TARGET ARCH_SM_120
#elif NVIDIA_SM >= 1000
#define ARCH_TARGET ARCH_SM_100
#elif NVIDIA_SM >= 890
#define ARCH_TARGET ARCH_SM_89
#elif NVIDIA_SM >= 800
#define ARCH_TARGET ARCH_SM_80
#elif NVIDIA_SM >= 750
#define ARCH_TARGET ARCH_SM_75
#else
#error "gemmlet's arch headers need sm_75 or later"
#endif

static constexpr __attribute__((unused)) int nvidia_lanes = arch_target_describe(ARCH_TARGET).lanes;
static constexpr __attribute__((unused)) enum arch_unit nvidia_unit = arch_target_describe(ARCH_TARGET).unit;
static constexpr __attribute__((unused)) int nvidia_features = arch_target_describe(ARCH_TARGET).features;
#define ARCH_PROPERTY(name) nvidia_##name

#define ARCH_KERNEL(threads, blocks) extern "C" __global__ void __launch_bounds__(threads, blocks)
#define ARCH_GRID_CONSTANT const __grid_constant__
#define ARCH_CONSTANT static constexpr __device__

/* An instruction that the target lacks needs no guard here: if it survives, ptxas names it and the
 * target that it needs. This does the same for a parameter that no instruction has. In a debug build
 * dead branches survive too, so there it stops the kernel instead. */
#if defined(__CUDACC_DEBUG__)
#define NVIDIA_REFUSE(reason) __trap()
#else
#define NVIDIA_REFUSE(reason) asm volatile(#reason ";")
#endif

/* A row of a table of instructions: if `condition` holds, issues that one and leaves the function. */
#define NVIDIA_IF(condition, ...) \
    if (condition) {              \
        __VA_ARGS__;              \
        return;                   \
    }

/* Words that are reached as whole doubles stay in pairs of registers. Joined from their halves, they would be
 * moved before and after every f64 instruction. */
typedef double nvidia_word_pair __attribute__((may_alias, aligned(4)));

#include "copy.h"
#include "matrix.h"
#include "mbarrier.h"
#include "memory.h"
#include "numbers.h"
#include "threads.h"
#include "warpgroup.h"
