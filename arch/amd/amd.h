/* The AMD back end of arch.h, for clang, hipcc and hipRTC. It needs no ROCm header or device library. */

/* hipcc's host pass parses kernels too, and sees the oldest target. */
#if defined(__HIP_DEVICE_COMPILE__)
#define AMD_TARGET_IF(id, name, ...) __builtin_strcmp(name, __amdgcn_processor__) == 0 ? (id):
static constexpr enum arch_target amd_target = ARCH_TARGETS(AMD_TARGET_IF) ARCH_TARGET_COUNT;
static_assert(amd_target != ARCH_TARGET_COUNT,
              "gemmlet's arch/targets.h has no row for " __amdgcn_processor__);
#define ARCH_TARGET amd_target
#else
#define ARCH_TARGET ARCH_GFX906
#endif

static constexpr __attribute__((unused)) int amd_lanes = arch_target_describe(ARCH_TARGET).lanes;
static constexpr __attribute__((unused)) enum arch_unit amd_unit = arch_target_describe(ARCH_TARGET).unit;
static constexpr __attribute__((unused)) int amd_features = arch_target_describe(ARCH_TARGET).features;
#define ARCH_PROPERTY(name) amd_##name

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
