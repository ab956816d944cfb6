/* The names and data that host code and kernels share. */
#ifndef GEMMLET_ARCH_TYPES_H
#define GEMMLET_ARCH_TYPES_H

#include "dialect.h"

/* Numbered as gemmlet_type is. The last three are not stored, only multiplied. */
enum arch_type {
    ARCH_F16 = 1,
    ARCH_BF16,
    ARCH_F32,
    ARCH_F64,
    ARCH_I8,
    ARCH_I32,
    ARCH_E4M3,
    ARCH_E5M2,
    ARCH_TF32,      /* an f32 of which only the upper 19 bits count */
    ARCH_E4M3_E5M2, /* A is e4m3 and B is e5m2 */
    ARCH_E5M2_E4M3
};

ARCH_CONST bool arch_type_is_fp8(enum arch_type type)
{
    return type == ARCH_E4M3 || type == ARCH_E5M2 || type == ARCH_E4M3_E5M2 || type == ARCH_E5M2_E4M3;
}

ARCH_CONST int arch_type_bytes(enum arch_type type)
{
    if (type == ARCH_I8 || arch_type_is_fp8(type))
        return 1;
    return type == ARCH_F64 ? 8 : type == ARCH_F16 || type == ARCH_BF16 ? 2 : 4;
}

/* The type in which products of `type` are added. */
ARCH_CONST enum arch_type arch_sum_type(enum arch_type type)
{
    return type == ARCH_F64 ? ARCH_F64 : type == ARCH_I8 ? ARCH_I32 : ARCH_F32;
}

/* arch_round_tf32 in integer arithmetic, for the host and for targets that have no instruction. */
ARCH_CONST uint32_t arch_nearest_tf32(uint32_t bits)
{
    return ((bits & 0x7fffffff) > 0x7f800000 ? 0x7fffffff : bits + 0xfff + (bits >> 13 & 1)) & 0xffffe000;
}

/* Cache policies, named as in PTX. They change speed, and what other blocks' writes a load can see. */
enum arch_load_policy {
    ARCH_LOAD_DEFAULT,
    ARCH_LOAD_CA,         /* cache at all levels */
    ARCH_LOAD_CG,         /* cache only at the level that the whole device shares */
    ARCH_LOAD_CS,         /* streaming: evict first */
    ARCH_LOAD_CV,         /* fetch again */
    ARCH_LOAD_NC,         /* read-only: nothing writes the data while the kernel runs */
    ARCH_LOAD_VOLATILE,   /* never merged or dropped, and coherent with the whole system */
    ARCH_LOAD_NO_ALLOCATE /* read once: take no room in the nearest cache */
};

enum arch_store_policy {
    ARCH_STORE_DEFAULT,
    ARCH_STORE_WB, /* write back */
    ARCH_STORE_CG, /* cache only at the level that the whole device shares */
    ARCH_STORE_CS, /* streaming: evict first */
    ARCH_STORE_WT, /* write through */
    ARCH_STORE_VOLATILE
};

/* A byte address in the block's shared memory. */
typedef uint32_t arch_shared;

/* Describes an array to the tensor copy engine. The host driver fills it in, and it reaches the
 * kernel inside an ARCH_GRID_CONSTANT parameter. */
struct ARCH_ALIGNED(64) arch_tensor_map {
    uint64_t opaque[16];
};

/* A map that reaches any address counts its planes from this one, since its base may not be null. A plane's
 * low word counts steps of 16 bytes, and its high word steps of 2^32. */
enum { ARCH_TENSOR_ORIGIN = 256 };

#endif
