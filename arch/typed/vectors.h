/* Vectors of 2, 3, 4, 8 and 16 numbers, loaded and stored as OpenCL's vloadN and vstoreN do. For four floats:
 *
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
#ifndef GEMMLET_ARCH_TYPED_VECTORS_H
#define GEMMLET_ARCH_TYPED_VECTORS_H

#include "scalars.h"

/* `step` is the elements from one vector to the next, and `aligned` those that its address is a multiple of.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses. */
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
        ARCH_MEMCPY(v.e, base + (int64_t)offset * step, sizeof v);                                       \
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
        ARCH_MEMCPY(base + (int64_t)offset * step, v.e, sizeof v);                                       \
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

#endif
