/* Typed loads and stores of one number under a cache policy, each a single instruction:
 *
 *   float arch_load_f32(enum arch_load_policy policy, const float *global);
 *   void arch_store_f32(enum arch_store_policy policy, float *global, float value);
 *
 * Bits move unchanged, a NaN's payload included. */
#ifndef GEMMLET_ARCH_TYPED_SCALARS_H
#define GEMMLET_ARCH_TYPED_SCALARS_H

#include "objects.h"

/* The suffix of each name, and its type. */
// clang-format off
#define ARCH_SCALARS(X) \
    X(i8, int8_t) X(u8, uint8_t) X(i16, int16_t) X(u16, uint16_t) X(i32, int32_t) X(u32, uint32_t) \
    X(i64, int64_t) X(u64, uint64_t) X(f32, float) X(f64, double)
// clang-format on

/* NVRTC has 128-bit integers only when given --device-int128. */
#if defined(__CUDACC_RTC__) ? defined(__CUDACC_RTC_INT128__) : defined(__SIZEOF_INT128__)
#define ARCH_WIDE_SCALARS(X) X(i128, __int128_t) X(u128, __uint128_t)
#else
#define ARCH_WIDE_SCALARS(X)
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses. */
#define ARCH_SCALAR(name, type)                                                                 \
    ARCH_DEVICE type arch_load_##name(enum arch_load_policy policy, const type *global)         \
    {                                                                                           \
        type value;                                                                             \
        arch_load_bytes(policy, &value, global, sizeof value, sizeof value);                    \
        return value;                                                                           \
    }                                                                                           \
    ARCH_DEVICE void arch_store_##name(enum arch_store_policy policy, type *global, type value) \
    {                                                                                           \
        arch_store_bytes(policy, global, &value, sizeof value, sizeof value);                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

ARCH_SCALARS(ARCH_SCALAR)
ARCH_WIDE_SCALARS(ARCH_SCALAR)

#endif
