/* The AMD back end of arch.h, for clang, hipcc and hipRTC. It needs no ROCm header or device library. */

/* hipcc's host pass parses kernels too, and sees the oldest target. */
#if defined(__gfx906__) || !defined(__HIP_DEVICE_COMPILE__)
#define ARCH_TARGET ARCH_GFX906
#elif defined(__gfx90a__)
#define ARCH_TARGET ARCH_GFX90A
#elif defined(__gfx942__)
#define ARCH_TARGET ARCH_GFX942
#elif defined(__gfx1100__)
#define ARCH_TARGET ARCH_GFX1100
#elif defined(__gfx1201__)
#define ARCH_TARGET ARCH_GFX1201
#else
#error "gemmlet's arch headers know gfx906, gfx90a, gfx942, gfx1100 and gfx1201: see docs/architecture.md"
#endif

/* A CU deals its warps out to four SIMDs. */
#define ARCH_KERNEL(threads, blocks)                                           \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, threads), \
                              amdgpu_waves_per_eu(((threads) * (blocks) / ARCH_LANES + 3) / 4))) void
#define ARCH_GRID_CONSTANT const
#define ARCH_CONSTANT static constexpr __attribute__((device))

/* Stops the compilation with `message` if this statement survives optimisation. Without optimisation
 * dead branches survive too, so there it stops the kernel instead. */
#if defined(__OPTIMIZE__)
#define AMD_REFUSE(name, message)                                             \
    do {                                                                      \
        __attribute__((device, error(message))) void amd_refuse_##name(void); \
        amd_refuse_##name();                                                  \
    } while (0)
#else
#define AMD_REFUSE(name, message) __builtin_trap()
#endif

/* Needs `value` in vector registers at this point, and emits nothing. */
#if defined(__HIP_DEVICE_COMPILE__)
#define AMD_COMPUTE_NOW(value) asm volatile("" : : "v"(value))
#else
#define AMD_COMPUTE_NOW(value) (void)(value)
#endif

/* Builtins take and give these. Kernels keep any type in memory, so they may alias it. */
typedef uint32_t amd_words2 __attribute__((ext_vector_type(2), may_alias));
typedef uint32_t amd_words4 __attribute__((ext_vector_type(4), may_alias));

#include "lacking.h"
#include "matrix.h"
#include "memory.h"
#include "numbers.h"
#include "threads.h"
