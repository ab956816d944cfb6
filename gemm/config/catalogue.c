/* The built-in configurations. To add a kernel, add a line. */
#include "gemm/config/config.h"

#include "core/arithmetic.h"

enum {
    SM_75 = 1 << ARCH_SM_75,
    SM_80 = 1 << ARCH_SM_80,
    SM_90A = 1 << ARCH_SM_90A,
    GCN = 1 << ARCH_GFX906,
    CDNA = 1 << ARCH_GFX90A | 1 << ARCH_GFX942,
    RDNA = 1 << ARCH_GFX1100 | 1 << ARCH_GFX1201,

    NVIDIA = SM_75 | SM_80 | SM_90A,
    AMD = GCN | CDNA | RDNA,
    GFX942 = 1 << ARCH_GFX942,
    GFX1201 = 1 << ARCH_GFX1201,

    F16 = 1 << ARCH_F16,
    BF16 = 1 << ARCH_BF16,
    HALVES = F16 | BF16,
    F32 = 1 << ARCH_F32,
    F64 = 1 << ARCH_F64,
    TF32 = 1 << ARCH_TF32,
    I8 = 1 << ARCH_I8,
    FP8 = 1 << ARCH_E4M3
};

/* Which epilogues a line has. The general one makes a kernel larger, and slower to build. */
enum { LINEAR, ANY };

const struct catalogue_line catalogue[] = {
    /* Clusters are counted with the first line, which must have the general epilogue. */
    {SM_90A, HALVES, ANY, "warpgroup:tile=128x256x64,warps=8x1,stages=4"},
    /* For the usual layer, with one team on a whole SM. */
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=128x256x64,warps=8x1,stages=4,lean=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=256x160x64,warps=8x1,stages=4,lean=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=192x192x64,warps=12x1,stages=4,lean=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=128x192x64,warps=8x1,stages=5,lean=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=192x128x64,warps=12x1,stages=5,lean=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=128x128x64,warps=8x1,stages=6,lean=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=64x192x64,warps=4x1,stages=6,lean=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=128x64x64,warps=8x1,stages=8,lean=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=64x64x64,warps=4x1,stages=13,lean=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=64x32x64,warps=4x1,stages=16,lean=1"},
    /* With two teams, for a short k; and with several blocks on an SM. */
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=128x192x64,warps=4x1,stages=4,teams=2,lean=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=128x128x64,warps=8x1,stages=5,teams=2,lean=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=64x128x64,warps=4x1,stages=8,teams=2,lean=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=256x32x64,warps=4x1,stages=5,teams=2,lean=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=64x64x64,warps=4x1,stages=3,lean=1"},
    /* For any epilogue. They start a little later, and of two lines that cost the same the first wins. */
    {SM_90A, HALVES, ANY, "warpgroup:tile=128x128x64,warps=8x1,stages=6"},
    {SM_90A, HALVES, ANY, "warpgroup:tile=128x128x64,warps=8x1,stages=5,teams=2"},
    {SM_90A, HALVES, ANY, "warpgroup:tile=128x64x64,warps=8x1,stages=8"},
    {SM_90A, HALVES, ANY, "warpgroup:tile=64x64x64,warps=4x1,stages=6"},
    {SM_90A, HALVES, ANY, "warpgroup:tile=64x32x64,warps=4x1,stages=8"},
    {SM_90A, HALVES, ANY, "warpgroup:tile=64x16x64,warps=4x1,stages=10"},
    /* For inputs that may be unaligned. */
    {SM_90A, HALVES, ANY, "warpgroup:tile=128x128x64,warps=4x1,stages=6,teams=2,lean=1,copiers=1"},
    {SM_90A, HALVES, LINEAR, "warpgroup:tile=128x64x64,warps=4x1,stages=4,lean=1,copiers=1"},
    {SM_90A, HALVES, ANY, "warpgroup:tile=64x64x64,warps=4x1,stages=3,lean=1,copiers=1"},

    {SM_90A, TF32, ANY, "warpgroup:tile=128x256x32,warps=8x1,stages=4"},
    {SM_90A, TF32, LINEAR, "warpgroup:tile=192x192x32,warps=12x1,stages=3"},
    {SM_90A, TF32, ANY, "warpgroup:tile=128x128x32,warps=4x1,stages=6,teams=2"},
    {SM_90A, TF32, LINEAR, "warpgroup:tile=128x64x32,warps=8x1,stages=8"},
    {SM_90A, TF32, ANY, "warpgroup:tile=64x64x32,warps=4x1,stages=6"},
    {SM_90A, TF32, ANY, "warpgroup:tile=64x16x32,warps=4x1,stages=16"},

    {SM_90A, I8, LINEAR, "warpgroup:tile=128x256x128,warps=8x1,stages=4"},
    {SM_90A, I8, ANY, "warpgroup:tile=128x128x128,warps=4x1,stages=6,teams=2"},
    {SM_90A, FP8, LINEAR, "warpgroup:tile=256x128x128,warps=8x1,stages=4"},
    {SM_90A, FP8, ANY, "warpgroup:tile=192x128x128,warps=12x1,stages=4"},
    {SM_90A, I8 | FP8, ANY, "warpgroup:tile=128x128x128,warps=8x1,stages=6"},
    {SM_90A, I8 | FP8, LINEAR, "warpgroup:tile=128x96x128,warps=8x1,stages=6"},
    {SM_90A, I8 | FP8, LINEAR, "warpgroup:tile=128x48x128,warps=8x1,stages=8"},
    {SM_90A, I8 | FP8, ANY, "warpgroup:tile=64x64x128,warps=4x1,stages=6"},
    {SM_90A, I8 | FP8, ANY, "warpgroup:tile=64x16x128,warps=4x1,stages=16"},

    {SM_90A, HALVES, ANY, "warpgroup:tile=128x96x64,warps=4x1,stages=4,teams=2,gated=1"},
    {SM_90A, HALVES, ANY, "warpgroup:tile=128x64x64,warps=8x1,stages=6,gated=1"},
    {SM_90A, HALVES, ANY, "warpgroup:tile=64x64x64,warps=4x1,stages=8,gated=1"},
    {SM_90A, I8, ANY, "warpgroup:tile=128x64x128,warps=4x1,stages=6,teams=2,gated=1"},
    {SM_90A, FP8, ANY, "warpgroup:tile=128x64x128,warps=8x1,stages=6,gated=1"},
    {SM_90A, I8 | FP8, ANY, "warpgroup:tile=64x64x128,warps=4x1,stages=8,gated=1"},
    {SM_90A, TF32, ANY, "warpgroup:tile=128x64x32,warps=8x1,stages=6,gated=1"},

    {SM_90A, F32, ANY, "warpgroup:tile=128x128x64,warps=8x1,stages=6,limbs=2"},
    {SM_90A, F32, ANY, "warpgroup:tile=128x64x64,warps=8x1,stages=8,limbs=2"},
    {SM_90A, F32, ANY, "warpgroup:tile=64x32x64,warps=4x1,stages=8,limbs=2"},
    {SM_80, F32, ANY, "multistage:tile=128x64x64,warps=4x2,stages=3,limbs=2"},
    {SM_75 | GFX942, F32, ANY, "multistage:tile=64x64x64,warps=2x2,stages=2,limbs=2"},
    {RDNA, F32, ANY, "multistage:tile=64x64x64,warps=4x2,stages=2,limbs=2"},
    {GFX942, F32, ANY, "multistage:tile=64x64x16,warps=2x2,stages=2"}, /* split f32's fix-up */

    {SM_90A, HALVES, ANY, "multistage:tile=128x256x64,warps=2x4,stages=3"},
    {SM_80, HALVES, ANY, "multistage:tile=128x256x32,warps=2x4,stages=4"}, /* fits GPUs with 99 KiB */
    {SM_80, HALVES, ANY, "multistage:tile=128x128x32,warps=2x2,stages=4"},
    {SM_80 | SM_90A, HALVES, ANY, "multistage:tile=64x64x64,warps=2x2,stages=3"},
    {SM_90A, HALVES, ANY, "multistage:tile=32x32x32,warps=1x1,stages=2,teams=4"},
    {SM_80, F32, ANY, "multistage:tile=128x128x16,warps=4x2,stages=3"},
    {SM_90A, F32, ANY, "multistage:tile=32x32x32,warps=2x1,stages=3"},
    {SM_80 | SM_90A, F32, ANY, "multistage:tile=64x64x32,warps=2x2,stages=3"},
    {SM_80 | SM_90A, F64, ANY, "multistage:tile=64x64x16,warps=2x2,stages=4"},
    {SM_90A, F64, ANY, "multistage:tile=32x32x16,warps=2x1,stages=4"},
    {SM_80, TF32, ANY, "multistage:tile=128x128x16,warps=2x2,stages=4"},
    {SM_80 | SM_90A, TF32, ANY, "multistage:tile=64x64x32,warps=2x2,stages=3"},
    {SM_80, I8, ANY, "multistage:tile=128x128x64,warps=2x2,stages=4"},
    {SM_80 | SM_90A, I8, ANY, "multistage:tile=64x64x128,warps=2x2,stages=3"},
    {SM_90A, FP8, ANY, "multistage:tile=64x64x128,warps=4x1,stages=3"},

    {SM_80, HALVES, ANY, "multistage:tile=128x64x32,warps=2x2,stages=4,gated=1"},
    {SM_80 | SM_90A, HALVES, ANY, "multistage:tile=64x32x64,warps=2x2,stages=3,gated=1"},
    {SM_80 | SM_90A, F32 | F64 | TF32, ANY, "multistage:tile=64x32x16,warps=4x1,stages=3,gated=1"},
    {SM_80 | SM_90A, I8, ANY, "multistage:tile=64x32x128,warps=2x2,stages=3,gated=1"},
    {SM_90A, FP8, ANY, "multistage:tile=64x32x128,warps=4x1,stages=3,gated=1"},
    {SM_80 | SM_90A, HALVES, ANY, "streaming:tile=16x16x128,warps=8x1,stages=2,load_a=no-allocate,gated=1"},

    {SM_75 | SM_80 | SM_90A, F16, ANY, "streaming:tile=16x16x128,warps=8x1,stages=2,load_a=no-allocate"},
    {SM_80 | SM_90A, BF16, ANY, "streaming:tile=16x16x128,warps=8x1,stages=2,load_a=no-allocate"},
    {SM_90A, HALVES, ANY, "streaming:tile=64x16x32,warps=8x1,stages=2,load_a=no-allocate"},
    {CDNA | RDNA, HALVES, ANY, "streaming:tile=64x32x32,warps=4x1,stages=2,load_a=cs"},
    {GCN, HALVES, ANY, "streaming:tile=32x32x16,warps=4x1,stages=2"},
    {SM_75, BF16, ANY, "streaming:tile=16x32x16,warps=8x1,stages=2"},

    {NVIDIA, HALVES, ANY, "tiny:tile=1x8x1,warps=4x1,stages=4"},
    {SM_90A, HALVES, ANY, "tiny:tile=2x8x1,warps=4x1,stages=4"},
    {NVIDIA, HALVES, ANY, "tiny:tile=1x8x32,warps=4x1,stages=8"},
    {NVIDIA, HALVES | F32 | F64, ANY, "tiny:tile=1x1x32,warps=4x1,stages=8"},
    {NVIDIA, HALVES | F32 | F64, ANY, "tiny:tile=1x1x1,warps=8x1,stages=8"},
    {NVIDIA, F32, ANY, "tiny:tile=2x4x1,warps=4x1,stages=4"},
    {NVIDIA, F64, ANY, "tiny:tile=2x2x1,warps=4x1,stages=4"},
    {NVIDIA, HALVES | F32 | F64, ANY, "tiny:tile=1x1x256,warps=8x1,stages=8"},
    {NVIDIA, F32, ANY, "tiny:tile=4x4x128,warps=4x1,stages=4"},
    {NVIDIA, F64, ANY, "tiny:tile=4x2x128,warps=4x1,stages=4"},
    {SM_80 | SM_90A, TF32, ANY, "tiny:tile=1x1x32,warps=4x1,stages=8"},
    {SM_80 | SM_90A, TF32, ANY, "tiny:tile=1x1x1,warps=8x1,stages=8"},
    {SM_80 | SM_90A, TF32, ANY, "tiny:tile=2x4x1,warps=4x1,stages=4"},
    {SM_80 | SM_90A, TF32, ANY, "tiny:tile=1x1x256,warps=8x1,stages=8"},
    {SM_80 | SM_90A, TF32, ANY, "tiny:tile=4x4x128,warps=4x1,stages=4"},

    {SM_75, F16, ANY, "multistage:tile=128x128x32,warps=2x4,stages=2"},
    {SM_75, BF16 | F32, ANY, "multistage:tile=128x64x16,warps=4x1,stages=2"},
    {SM_75 | RDNA, F32, ANY, "multistage:tile=64x64x8,warps=2x2,stages=2"},

    {CDNA, HALVES, ANY, "multistage:tile=128x128x64,warps=2x2,stages=2"},
    {GCN | RDNA, HALVES, ANY, "multistage:tile=128x128x32,warps=4x2,stages=2"},
    {SM_75 | GCN | CDNA | RDNA, HALVES, ANY, "multistage:tile=64x64x32,warps=2x2,stages=2"},
    {GCN | CDNA | RDNA, F32, ANY, "multistage:tile=128x64x16,warps=2x2,stages=2"},
    {SM_75 | GCN, F64, ANY, "multistage:tile=64x64x8,warps=2x2,stages=2"},
    {CDNA | RDNA, F64, ANY, "multistage:tile=64x64x16,warps=4x2,stages=2"},
    {GFX942, TF32, ANY, "multistage:tile=128x128x32,warps=2x2,stages=2"},
    {SM_75 | CDNA | RDNA, I8, ANY, "multistage:tile=128x64x64,warps=2x2,stages=2"},
    {GFX1201, FP8, ANY, "multistage:tile=128x64x64,warps=4x2,stages=2"},

    {SM_75 | AMD, F16, ANY, "multistage:tile=64x32x32,warps=2x1,stages=2,gated=1"},
    {AMD, BF16, ANY, "multistage:tile=64x32x32,warps=2x1,stages=2,gated=1"},
    {SM_75, BF16, ANY, "multistage:tile=32x32x16,warps=2x1,stages=2,gated=1"},
    {SM_75 | AMD, F32, ANY, "multistage:tile=64x32x16,warps=2x1,stages=2,gated=1"},
    {SM_75 | RDNA, F64, ANY, "multistage:tile=32x32x8,warps=2x1,stages=2,gated=1"},
    {GCN | CDNA, F64, ANY, "multistage:tile=64x32x8,warps=2x1,stages=2,gated=1"},
    {GFX942, TF32, ANY, "multistage:tile=64x32x16,warps=2x1,stages=2,gated=1"},
    {SM_75 | CDNA, I8, ANY, "multistage:tile=64x32x64,warps=2x1,stages=2,gated=1"},
    {RDNA, I8, ANY, "multistage:tile=64x32x64,warps=2x2,stages=2,gated=1"},
    {GFX1201, FP8, ANY, "multistage:tile=64x32x64,warps=2x2,stages=2,gated=1"},

    /* Thin and deep products of the other types. */
    {SM_80 | SM_90A, TF32, ANY, "streaming:tile=32x16x32,warps=4x1,stages=2,load_a=no-allocate"},
    {SM_80 | SM_90A | GFX942, TF32, ANY, "streaming:tile=32x32x32,warps=2x1,stages=2"},
    {SM_90A, TF32, ANY, "streaming:tile=64x64x16,warps=4x1,stages=2"},
    {SM_80 | SM_90A | CDNA, F64, ANY, "streaming:tile=16x16x32,warps=4x1,stages=2,load_a=no-allocate"},
    {SM_80 | SM_90A | CDNA, F64, ANY, "streaming:tile=32x32x16,warps=4x1,stages=2"},
    {NVIDIA, I8, ANY, "streaming:tile=64x16x64,warps=4x1,stages=2,load_a=no-allocate"},
    {CDNA, I8, ANY, "streaming:tile=32x32x64,warps=4x1,stages=2,load_a=cs"},
    {RDNA, I8, ANY, "streaming:tile=32x32x32,warps=8x1,stages=2,load_a=cs"},
    {GFX1201, FP8, ANY, "streaming:tile=32x32x32,warps=8x1,stages=2,load_a=cs"},

    /* By FMA, with no more padding than memory leaves time for. */
    {NVIDIA | AMD, F32, ANY, "streaming:tile=32x4x32,warps=4x1,stages=2,load_a=no-allocate"},
    {NVIDIA | GCN | CDNA, F32, ANY, "streaming:tile=32x8x32,warps=4x1,stages=2,load_a=no-allocate"},
    {RDNA, F32, ANY, "streaming:tile=16x8x32,warps=4x1,stages=2,load_a=no-allocate"},
    {SM_80 | SM_90A | GFX942, TF32, ANY,
     "streaming:tile=32x4x32,warps=4x1,stages=2,load_a=no-allocate,fma=1"},
    {SM_80 | SM_90A | GFX942, TF32, ANY,
     "streaming:tile=32x8x32,warps=4x1,stages=2,load_a=no-allocate,fma=1"},
    {SM_75 | GCN | RDNA, F64, ANY, "streaming:tile=32x4x16,warps=4x1,stages=2,load_a=no-allocate"},
    {AMD, F32, ANY, "streaming:tile=4x4x256,warps=4x1,stages=2"},
    {GCN | RDNA, F64, ANY, "streaming:tile=4x4x128,warps=4x1,stages=2"},
    {SM_80 | SM_90A, F32, ANY, "multistage:tile=16x128x32,warps=1x4,stages=3"},

    /* For a float C from i8, with a k so long that 32 bits could wrap. */
    {SM_90A, I8, ANY, "warpgroup:tile=128x128x128,warps=8x1,stages=6,carry=1"},
    {SM_80 | SM_90A, I8, ANY, "multistage:tile=64x64x128,warps=2x2,stages=3,carry=1"},
    {SM_75 | CDNA | RDNA, I8, ANY, "multistage:tile=64x64x64,warps=2x2,stages=2,carry=1"},
    {SM_80 | SM_90A, I8, ANY, "multistage:tile=64x32x128,warps=2x2,stages=3,gated=1,carry=1"},
    {SM_75 | RDNA, I8, ANY, "multistage:tile=64x32x64,warps=2x2,stages=2,gated=1,carry=1"},
    {CDNA, I8, ANY, "multistage:tile=64x32x64,warps=2x1,stages=2,gated=1,carry=1"},
};

const int catalogue_size = (int)COUNT_OF(catalogue);
