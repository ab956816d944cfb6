/* Everything that a kernel of your own can use: arch.h, and the typed loads and stores that are built on it.
 * docs/primitives.md is the manual. Bits move unchanged, a NaN's payload included. */
#ifndef GEMMLET_ARCH_PRIMITIVES_H
#define GEMMLET_ARCH_PRIMITIVES_H

#include "arch.h"

/* ---- Objects and arrays, in the widest words that their size and alignment allow ---- */

/* Runs `move` for each word of `bytes`, with `at` its offset and `width` its size: as many of the widest
 * as fit, then one narrower word for each bit of what is left. With constant arguments both loops unroll. */
#define ARCH_EACH_WORD(bytes, alignment, move)               \
    const int widest = (alignment) < 16 ? (alignment) : 16;  \
    uint32_t words[4] = {0};                                 \
    ARCH_UNROLL                                              \
    for (int i = 0; i < (bytes) / widest; i++) {             \
        const int width = widest, at = i * width;            \
        (move);                                              \
    }                                                        \
    ARCH_UNROLL                                              \
    for (int i = 0; i < 4; i++) {                            \
        const int width = 8 >> i, at = (bytes) & -2 * width; \
        if ((bytes) % widest & width)                        \
            (move);                                          \
    }

/* `bytes` and `alignment` are constants. The latter is a power of two that divides the global or shared
 * address; the thread's own copy may have any. Nothing outside the `bytes` is read or written. */
ARCH_DEVICE void arch_load_bytes(enum arch_load_policy policy, void *to, const void *global, int bytes,
                                 int alignment)
{
    ARCH_EACH_WORD(bytes, alignment,
                   (arch_load(policy, width, words, (const char *)global + at),
                    ARCH_LIBC(memcpy)((char *)to + at, words, width)));
}

ARCH_DEVICE void arch_store_bytes(enum arch_store_policy policy, void *global, const void *from, int bytes,
                                  int alignment)
{
    ARCH_EACH_WORD(bytes, alignment,
                   (ARCH_LIBC(memcpy)(words, (const char *)from + at, width),
                    arch_store(policy, width, (char *)global + at, words)));
}

ARCH_DEVICE void arch_shared_load_bytes(void *to, arch_shared from, int bytes, int alignment)
{
    ARCH_EACH_WORD(
        bytes, alignment,
        (arch_shared_load(width, words, from + at), ARCH_LIBC(memcpy)((char *)to + at, words, width)));
}

ARCH_DEVICE void arch_shared_store_bytes(arch_shared to, const void *from, int bytes, int alignment)
{
    ARCH_EACH_WORD(
        bytes, alignment,
        (ARCH_LIBC(memcpy)(words, (const char *)from + at, width), arch_shared_store(width, to + at, words)));
}

/* The size of a constant `count` of objects. The compiler objects unless both pointers are to one type. */
#define ARCH_BYTES_OF(count, own, global) ((int)((count) * sizeof(*(true ? &(own)[0] : &(global)[0]))))

/* `count` objects, or one, with the size and alignment of the type that the pointers point to. */
#define ARCH_LOAD_ARRAY(policy, to, global, count) \
    arch_load_bytes(policy, to, global, ARCH_BYTES_OF(count, to, global), __alignof__(*(global)))
#define ARCH_STORE_ARRAY(policy, global, from, count) \
    arch_store_bytes(policy, global, from, ARCH_BYTES_OF(count, from, global), __alignof__(*(global)))
#define ARCH_LOAD_OBJECT(policy, to, global) ARCH_LOAD_ARRAY(policy, to, global, 1)
#define ARCH_STORE_OBJECT(policy, global, from) ARCH_STORE_ARRAY(policy, global, from, 1)

/* ---- Numbers, each in a single instruction ----
 *   float arch_load_f32(enum arch_load_policy policy, const float *global);
 *   void arch_store_f32(enum arch_store_policy policy, float *global, float value); */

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

ARCH_SCALARS(ARCH_SCALAR)
ARCH_WIDE_SCALARS(ARCH_SCALAR)

/* ---- Vectors of 2, 3, 4, 8 and 16 numbers, as OpenCL's vloadN and vstoreN move them ----
 *   typedef struct { float e[4]; } arch_f32x4;
 *   arch_f32x4 arch_vload4_f32(enum arch_load_policy policy, int64_t offset, const float *global);
 *   arch_f32x4 arch_vload4_shared_f32(int offset, arch_shared base);
 *   arch_f32x4 arch_vload4_private_f32(int offset, const float *base);
 *   void arch_vstore4_f32(enum arch_store_policy policy, arch_f32x4 vector, int64_t offset, float *global);
 *   void arch_vstore4_shared_f32(arch_f32x4 vector, int offset, arch_shared base);
 *   void arch_vstore4_private_f32(arch_f32x4 vector, int offset, float *base);
 *
 * The offset counts whole vectors, and the base needs only an element's alignment.
 *
 * The aligned forms, arch_vloada4_f32 and so on, use the widest instructions. Their base is aligned to the
 * vector's size or to 16 bytes, whichever is less. There, as in OpenCL, vectors of 3 are spaced and aligned
 * as vectors of 4, and the fourth element is neither read nor written. */

/* `step` counts the elements from one vector to the next, and `aligned` those of its alignment. */
#define ARCH_VECTOR_FORM(form, name, type, vector, step, aligned)                                        \
    ARCH_DEVICE vector arch_vload##form##_##name(enum arch_load_policy policy, int64_t offset,           \
                                                 const type *global)                                     \
    {                                                                                                    \
        vector v;                                                                                        \
        arch_load_bytes(policy, &v, global + offset * step, sizeof v, aligned * sizeof(type));           \
        return v;                                                                                        \
    }                                                                                                    \
    ARCH_DEVICE vector arch_vload##form##_shared_##name(int offset, arch_shared base)                    \
    {                                                                                                    \
        vector v;                                                                                        \
        arch_shared_load_bytes(&v, base + offset * step * (int)sizeof(type), sizeof v,                   \
                               aligned * sizeof(type));                                                  \
        return v;                                                                                        \
    }                                                                                                    \
    ARCH_DEVICE vector arch_vload##form##_private_##name(int offset, const type *base)                   \
    {                                                                                                    \
        vector v;                                                                                        \
        ARCH_LIBC(memcpy)(v.e, base + (int64_t)offset * step, sizeof v);                                 \
        return v;                                                                                        \
    }                                                                                                    \
    ARCH_DEVICE void arch_vstore##form##_##name(enum arch_store_policy policy, vector v, int64_t offset, \
                                                type *global)                                            \
    {                                                                                                    \
        arch_store_bytes(policy, global + offset * step, &v, sizeof v, aligned * sizeof(type));          \
    }                                                                                                    \
    ARCH_DEVICE void arch_vstore##form##_shared_##name(vector v, int offset, arch_shared base)           \
    {                                                                                                    \
        arch_shared_store_bytes(base + offset * step * (int)sizeof(type), &v, sizeof v,                  \
                                aligned * sizeof(type));                                                 \
    }                                                                                                    \
    ARCH_DEVICE void arch_vstore##form##_private_##name(vector v, int offset, type *base)                \
    {                                                                                                    \
        ARCH_LIBC(memcpy)(base + (int64_t)offset * step, v.e, sizeof v);                                 \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define ARCH_VECTOR(name, type, n, aligned)                  \
    typedef struct {                                         \
        type e[n];                                           \
    } arch_##name##x##n;                                     \
    ARCH_VECTOR_FORM(n, name, type, arch_##name##x##n, n, 1) \
    ARCH_VECTOR_FORM(a##n, name, type, arch_##name##x##n, aligned, aligned)

#define ARCH_VECTORS(name, type)  \
    ARCH_VECTOR(name, type, 2, 2) \
    ARCH_VECTOR(name, type, 3, 4) \
    ARCH_VECTOR(name, type, 4, 4) \
    ARCH_VECTOR(name, type, 8, 8) \
    ARCH_VECTOR(name, type, 16, 16)

ARCH_SCALARS(ARCH_VECTORS)

/* ---- arch_ldmatrix and arch_stmatrix under PTX's names, such as arch_ldmatrix_x4_trans(out, row) ---- */

#define ARCH_MATRICES(form, count, transposed)                                       \
    ARCH_DEVICE void arch_ldmatrix_##form(uint32_t out[count], arch_shared row)      \
    {                                                                                \
        arch_ldmatrix(count, transposed, out, row);                                  \
    }                                                                                \
    ARCH_DEVICE void arch_stmatrix_##form(arch_shared row, const uint32_t in[count]) \
    {                                                                                \
        arch_stmatrix(count, transposed, row, in);                                   \
    }

ARCH_MATRICES(x1, 1, false)
ARCH_MATRICES(x2, 2, false)
ARCH_MATRICES(x4, 4, false)
ARCH_MATRICES(x1_trans, 1, true)
ARCH_MATRICES(x2_trans, 2, true)
ARCH_MATRICES(x4_trans, 4, true)

#endif
