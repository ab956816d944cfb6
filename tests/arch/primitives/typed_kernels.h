/* The kernels of typed.c. */
#ifndef GEMMLET_TESTS_ARCH_PRIMITIVES_TYPED_KERNELS_H
#define GEMMLET_TESTS_ARCH_PRIMITIVES_TYPED_KERNELS_H

#include "tests/arch/primitives/params.h"

/* Thread t moves number t of a type to number 2t of that type's region, and notes after the last one
 * whether the number was above zero. */
enum { SCALAR_REGION = 3 * 16 * THREADS };

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses. */
#define MOVE_SCALAR(name, type)                                                                             \
    {                                                                                                       \
        type value = arch_load_##name((enum arch_load_policy)p.policy, (const type *)(p.in + at) + thread); \
        arch_store_##name((enum arch_store_policy)p.form, (type *)(p.out + at) + 2 * thread, value);        \
        p.out[at + 2 * 16 * THREADS + thread] = value > 0;                                                  \
        at += SCALAR_REGION;                                                                                \
    }

KERNEL(move_scalars)
{
    int thread = arch_thread(), at = 0;
    ARCH_SCALARS(MOVE_SCALAR)
    ARCH_WIDE_SCALARS(MOVE_SCALAR)
}

struct colour {
    uint8_t part[3];
};
struct triple {
    uint16_t part[3];
};
struct point {
    float x, y, z;
};
struct ARCH_ALIGNED(16) block {
    double part[6];
};

/* Thread t moves the second `count` objects of its slot in a region, through a variable of its own. */
enum { OBJECT_SLOT = 96, OBJECT_REGION = OBJECT_SLOT * THREADS };

#define MOVE_OBJECT(region, type)                                                              \
    {                                                                                          \
        type own;                                                                              \
        ARCH_LOAD_OBJECT(ARCH_LOAD_CS, &own, (const type *)(in + region * OBJECT_REGION) + 1); \
        ARCH_STORE_OBJECT(ARCH_STORE_CG, (type *)(out + region * OBJECT_REGION) + 1, &own);    \
    }

KERNEL(move_objects)
{
    const uint8_t *in = p.in + arch_thread() * OBJECT_SLOT;
    uint8_t *out = p.out + arch_thread() * OBJECT_SLOT;
    MOVE_OBJECT(0, struct colour)
    MOVE_OBJECT(1, struct triple)
    MOVE_OBJECT(2, struct point)
    MOVE_OBJECT(3, struct block)

    double array[5];
    ARCH_LOAD_ARRAY(ARCH_LOAD_CG, array, (const double *)(in + 4 * OBJECT_REGION) + 5, 5);
    ARCH_STORE_ARRAY(ARCH_STORE_WT, (double *)(out + 4 * OBJECT_REGION) + 5, array, 5);

    /* 31 bytes take one word of each width. */
    uint8_t first[31], second[31];
    arch_shared staged = arch_shared_base() + 32 * arch_thread();
    arch_load_bytes(ARCH_LOAD_NC, first, in + 5 * OBJECT_REGION + 32, 31, 16);
    arch_shared_store_bytes(staged, first, 31, 16);
    arch_shared_load_bytes(second, staged, 31, 16);
    arch_store_bytes(ARCH_STORE_CS, out + 5 * OBJECT_REGION + 32, second, 31, 16);
}

/* A few threads each have a copy of a slot of the input, in the space that `type` names. There, with the
 * vector form numbered `form`, they store vector 2 over vector 1 with its elements reversed. */
enum space { SPACE_GLOBAL, SPACE_SHARED, SPACE_PRIVATE };
enum { VECTOR_THREADS = 8, VECTOR_SLOT = 400 };

#define MOVE_VECTOR_FORM(suffix, name, element, n, skew)                                         \
    if (p.form == number++) {                                                                    \
        element *base = (element *)copy + skew;                                                  \
        arch_shared address = shared + skew * sizeof(element);                                   \
        arch_##name##x##n reversed,                                                              \
            vector = p.type == SPACE_GLOBAL ? arch_vload##suffix##_##name(ARCH_LOAD_CG, 2, base) \
                     : p.type == SPACE_SHARED                                                    \
                         ? arch_vload##suffix##_shared_##name(2, address)                        \
                         : arch_vload##suffix##_private_##name(2, (element *)own + skew);        \
        for (int i = 0; i < n; i++)                                                              \
            reversed.e[i] = vector.e[n - 1 - i];                                                 \
        if (p.type == SPACE_GLOBAL)                                                              \
            arch_vstore##suffix##_##name(ARCH_STORE_CS, reversed, 1, base);                      \
        else if (p.type == SPACE_SHARED)                                                         \
            arch_vstore##suffix##_shared_##name(reversed, 1, address);                           \
        else                                                                                     \
            arch_vstore##suffix##_private_##name(reversed, 1, (element *)own + skew);            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define MOVE_VECTOR(name, element, n) \
    MOVE_VECTOR_FORM(n, name, element, n, 1) MOVE_VECTOR_FORM(a##n, name, element, n, 0)
#define MOVE_VECTORS(name, element) \
    MOVE_VECTOR(name, element, 2)   \
    MOVE_VECTOR(name, element, 3)   \
    MOVE_VECTOR(name, element, 4)   \
    MOVE_VECTOR(name, element, 8)   \
    MOVE_VECTOR(name, element, 16)

KERNEL(move_vectors)
{
    if (arch_thread() >= VECTOR_THREADS)
        return;
    int at = arch_thread() * VECTOR_SLOT, number = 0;
    arch_shared shared = arch_shared_base() + at;
    ARCH_ALIGNED(16) word own[VECTOR_SLOT / 4];
    word *out = OUT + at / 4;
    word *copy = p.type == SPACE_GLOBAL ? out : p.type == SPACE_SHARED ? SHARED + at / 4 : own;
    ARCH_ROLLED
    for (int i = 0; i < VECTOR_SLOT / 4; i++)
        copy[i] = IN[at / 4 + i];
    ARCH_SCALARS(MOVE_VECTORS)
    ARCH_ROLLED
    for (int i = 0; i < VECTOR_SLOT / 4; i++)
        out[i] = copy[i];
}

#endif
