/* The names and data that host code and kernels share. */
#ifndef GEMMLET_ARCH_TYPES_H
#define GEMMLET_ARCH_TYPES_H

#include "dialect.h"

/* Those that are stored are numbered as gemmlet_type is. Those from ARCH_TF32 on are only multiplied. */
enum arch_type {
    ARCH_F16 = 1,
    ARCH_BF16,
    ARCH_F32,
    ARCH_F64,
    ARCH_I8,
    ARCH_I32,
    ARCH_E4M3,
    ARCH_E5M2,
    ARCH_CF32, /* complex types are only stored: their parts are multiplied */
    ARCH_CF64,
    ARCH_TF32,      /* an f32 of which only the upper 19 bits count */
    ARCH_E4M3_E5M2, /* A is e4m3 and B is e5m2 */
    ARCH_E5M2_E4M3,
    ARCH_TYPE_COUNT
};

struct arch_type_info {
    const char *name; /* of the kernels that multiply it; 0 if there are none, or they go by another type */
    int bits;
    enum arch_type accumulator;
    bool needs_mma; /* a target needs an instruction for it, and no matrix load transposes it */
    int outputs;    /* bit t if C may be of type t */
};

/* The table of types. ARCH_E4M3's kernels serve every pair of FP8 formats. */
ARCH_CONST struct arch_type_info arch_type_describe(enum arch_type type)
{
    const int f16 = 1 << ARCH_F16, bf16 = 1 << ARCH_BF16, f32 = 1 << ARCH_F32, floats = f16 | bf16 | f32;
    switch (type) {
        // clang-format off
#define ARCH_TYPE_ROW(id, ...) case id: { const struct arch_type_info row = {__VA_ARGS__}; return row; }
    ARCH_TYPE_ROW(ARCH_F16,       "f16",  16, ARCH_F32, false, f16 | f32)
    ARCH_TYPE_ROW(ARCH_BF16,      "bf16", 16, ARCH_F32, false, bf16 | f32)
    ARCH_TYPE_ROW(ARCH_F32,       "f32",  32, ARCH_F32, false, f32)
    ARCH_TYPE_ROW(ARCH_F64,       "f64",  64, ARCH_F64, false, 1 << ARCH_F64)
    ARCH_TYPE_ROW(ARCH_I8,        "i8",    8, ARCH_I32, true,  floats | 1 << ARCH_I32)
    ARCH_TYPE_ROW(ARCH_E4M3,      "fp8",   8, ARCH_F32, true,  floats)
    ARCH_TYPE_ROW(ARCH_E5M2,      0,       8, ARCH_F32, true,  floats)
    ARCH_TYPE_ROW(ARCH_CF32,      0,      64, ARCH_F32, false, 1 << ARCH_CF32)
    ARCH_TYPE_ROW(ARCH_CF64,      0,     128, ARCH_F64, false, 1 << ARCH_CF64)
    ARCH_TYPE_ROW(ARCH_TF32,      "tf32", 32, ARCH_F32, true,  f32)
    ARCH_TYPE_ROW(ARCH_E4M3_E5M2, 0,       8, ARCH_F32, true,  floats)
    ARCH_TYPE_ROW(ARCH_E5M2_E4M3, 0,       8, ARCH_F32, true,  floats)
    default:
    ARCH_TYPE_ROW(ARCH_I32,       0,      32, ARCH_F32, false, 0)
#undef ARCH_TYPE_ROW
        // clang-format on
    }
}

ARCH_CONST int arch_type_bytes(enum arch_type type)
{
    return arch_type_describe(type).bits / 8;
}

ARCH_CONST enum arch_type arch_sum_type(enum arch_type type)
{
    return arch_type_describe(type).accumulator;
}

ARCH_CONST bool arch_type_is_fp8(enum arch_type type)
{
    return arch_type_describe(type).bits == 8 && arch_sum_type(type) == ARCH_F32;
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

/* Describes an array to the TMA. The host driver fills it in, and it reaches the
 * kernel inside an ARCH_GRID_CONSTANT parameter. */
struct ARCH_ALIGNED(64) arch_tensor_map {
    uint64_t opaque[16];
};

/* A map that reaches any address counts its planes from this one, since its base may not be null. A plane's
 * low word counts steps of 16 bytes, and its high word steps of 2^32. */
enum { ARCH_TENSOR_ORIGIN = 256 };

#endif
