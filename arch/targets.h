/* Each target's lanes, instructions and limits: one table for the host, the device and the emulator. */
#ifndef GEMMLET_ARCH_TARGETS_H
#define GEMMLET_ARCH_TARGETS_H

#include "dialect.h"

enum arch_vendor { ARCH_NVIDIA, ARCH_AMD };

/* The instruction behind arch_mma. fragments.h has each one's shape and lane maps. */
enum arch_unit {
    ARCH_UNIT_NONE,
    ARCH_UNIT_MMA_K8,  /* mma.sync on Turing: m16n8k8 for f16 */
    ARCH_UNIT_MMA_K16, /* mma.sync from Ampere on: m16n8k16 for f16 */
    ARCH_UNIT_MMA_FP8, /* the same from Ada on, with m16n8k32 for FP8 */
    ARCH_UNIT_MFMA_2,  /* v_mfma 16x16 on CDNA2 */
    ARCH_UNIT_MFMA_3,  /* v_mfma 16x16 on CDNA3 */
    ARCH_UNIT_MFMA_4,  /* v_mfma 16x16 on CDNA4 */
    ARCH_UNIT_WMMA_11, /* v_wmma 16x16x16 on RDNA3 */
    ARCH_UNIT_WMMA_12  /* v_wmma 16x16x16 on RDNA4 */
};

/* Instruction groups that only some targets have. */
enum arch_feature {
    ARCH_LDMATRIX = 1 << 0,
    ARCH_ASYNC_COPY = 1 << 1,
    ARCH_STMATRIX = 1 << 2,
    ARCH_CLUSTERS = 1 << 3,
    ARCH_WARPGROUPS = 1 << 4,   /* wgmma, and moving registers between warpgroups */
    ARCH_FLUSHING_MMA = 1 << 5, /* arch_mma takes f16 and bf16 subnormals as 0, which can be mended */
    ARCH_MBARRIER = 1 << 6,
    ARCH_TMA = 1 << 7, /* implies ARCH_MBARRIER, as ARCH_CLUSTERS does */
    ARCH_DEPENDENT_LAUNCH = 1 << 8,
    ARCH_CHIPLETS = 1 << 9, /* blocks are dealt in turn to ARCH_CHIPLET_COUNT parts, each with its own L2 */
    ARCH_DOT = 1 << 10,     /* dot products of a word's elements, on targets that have no tensor cores */
    ARCH_TRANSPOSING_LOAD = 1 << 11,

    ARCH_AMPERE = ARCH_LDMATRIX | ARCH_ASYNC_COPY,
    ARCH_HOPPER = ARCH_AMPERE | ARCH_STMATRIX | ARCH_CLUSTERS | ARCH_WARPGROUPS | ARCH_MBARRIER | ARCH_TMA |
                  ARCH_DEPENDENT_LAUNCH
};

enum { ARCH_CHIPLET_COUNT = 8 };

/* id, name, parent, vendor, lanes, MMA unit, KiB of shared memory for a block and in an SM, 32-bit registers
 * for a thread, KiB of registers in an SM, features. AMD's SM is a CU, or on RDNA a WGP of two.
 *
 * A target takes its parent's catalogue lines and tuning entries too, and stands after it. One that has its
 * parent's unit is a relative, and needs no kernels of its own. NVIDIA's stand oldest first. */
// clang-format off
#define ARCH_TARGETS(X) \
    X(ARCH_SM_75, "sm_75", ARCH_SM_75, ARCH_NVIDIA, 32, ARCH_UNIT_MMA_K8, 64, 64, 255, 256, ARCH_LDMATRIX) \
    X(ARCH_SM_80, "sm_80", ARCH_SM_80, ARCH_NVIDIA, 32, ARCH_UNIT_MMA_K16, 163, 163, 255, 256, ARCH_AMPERE) \
    X(ARCH_SM_89, "sm_89", ARCH_SM_80, ARCH_NVIDIA, 32, ARCH_UNIT_MMA_FP8, 99, 99, 255, 256, ARCH_AMPERE) \
    X(ARCH_SM_90A, "sm_90a", ARCH_SM_90A, ARCH_NVIDIA, 32, ARCH_UNIT_MMA_FP8, 227, 227, 255, 256, ARCH_HOPPER) \
    X(ARCH_SM_100, "sm_100", ARCH_SM_89, ARCH_NVIDIA, 32, ARCH_UNIT_MMA_FP8, 227, 227, 255, 256, ARCH_AMPERE) \
    X(ARCH_SM_120, "sm_120", ARCH_SM_89, ARCH_NVIDIA, 32, ARCH_UNIT_MMA_FP8, 99, 99, 255, 256, ARCH_AMPERE) \
    X(ARCH_GFX906, "gfx906", ARCH_GFX906, ARCH_AMD, 64, ARCH_UNIT_NONE, 64, 64, 256, 256, ARCH_DOT) \
    X(ARCH_GFX1030, "gfx1030", ARCH_GFX1030, ARCH_AMD, 32, ARCH_UNIT_NONE, 64, 128, 256, 512, ARCH_DOT) \
    X(ARCH_GFX90A, "gfx90a", ARCH_GFX90A, ARCH_AMD, 64, ARCH_UNIT_MFMA_2, 64, 64, 512, 512, ARCH_FLUSHING_MMA) \
    X(ARCH_GFX942, "gfx942", ARCH_GFX942, ARCH_AMD, 64, ARCH_UNIT_MFMA_3, 64, 64, 512, 512, ARCH_CHIPLETS) \
    X(ARCH_GFX950, "gfx950", ARCH_GFX950, ARCH_AMD, 64, ARCH_UNIT_MFMA_4, 160, 160, 512, 512, ARCH_CHIPLETS) \
    X(ARCH_GFX1100, "gfx1100", ARCH_GFX1100, ARCH_AMD, 32, ARCH_UNIT_WMMA_11, 64, 128, 256, 768, 0) \
    X(ARCH_GFX1101, "gfx1101", ARCH_GFX1100, ARCH_AMD, 32, ARCH_UNIT_WMMA_11, 64, 128, 256, 768, 0) \
    X(ARCH_GFX1102, "gfx1102", ARCH_GFX1100, ARCH_AMD, 32, ARCH_UNIT_WMMA_11, 64, 128, 256, 512, 0) \
    X(ARCH_GFX1150, "gfx1150", ARCH_GFX1100, ARCH_AMD, 32, ARCH_UNIT_WMMA_11, 64, 128, 256, 512, 0) \
    X(ARCH_GFX1151, "gfx1151", ARCH_GFX1100, ARCH_AMD, 32, ARCH_UNIT_WMMA_11, 64, 128, 256, 768, 0) \
    X(ARCH_GFX1201, "gfx1201", ARCH_GFX1201, ARCH_AMD, 32, ARCH_UNIT_WMMA_12, 64, 128, 256, 768, ARCH_TRANSPOSING_LOAD) \
    X(ARCH_GFX1200, "gfx1200", ARCH_GFX1201, ARCH_AMD, 32, ARCH_UNIT_WMMA_12, 64, 128, 256, 768, ARCH_TRANSPOSING_LOAD)
// clang-format on

#define ARCH_TARGET_ID(id, ...) id,
enum arch_target { ARCH_TARGETS(ARCH_TARGET_ID) ARCH_TARGET_COUNT };
#undef ARCH_TARGET_ID

struct arch_target_info {
    const char *name;
    enum arch_target parent; /* itself if it has none */
    enum arch_vendor vendor;
    int lanes;
    enum arch_unit unit;
    int shared_bytes, processor_shared_bytes;
    int thread_registers;
    int processor_registers;
    int features;
};

ARCH_CONST struct arch_target_info arch_target_describe(enum arch_target target)
{
#define ARCH_TARGET_ROW(id, name, parent, vendor, lanes, unit, shared, all_shared, registers, file, \
                        features)                                                                   \
    {name,      parent,       vendor,  lanes, unit, (shared) * 1024, (all_shared) * 1024,           \
     registers, (file) * 256, features},
    const struct arch_target_info table[] = {ARCH_TARGETS(ARCH_TARGET_ROW)};
#undef ARCH_TARGET_ROW
    return table[target];
}

/* Bit t is set for the target itself, and for each of its ancestors. */
ARCH_CONST unsigned arch_target_lineage(enum arch_target target)
{
    unsigned lineage = 0;
    for (; !(lineage >> target & 1); target = arch_target_describe(target).parent)
        lineage |= 1U << target;
    return lineage;
}

#endif
