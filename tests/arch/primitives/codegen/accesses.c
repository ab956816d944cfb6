/* One kernel for each access whose instructions check.cmake reads. Each moves data between global and shared
 * memory at an address that differs by lane, so nothing is dropped or becomes a scalar load. */
#include "arch/primitives.h"

#define SHARED_SLOT (arch_shared_base() + 128 * arch_thread())
#define GLOBAL_SLOT(type) ((type *)(global + 128 * arch_thread()))

#define LOAD(name, policy, bytes)                           \
    ARCH_KERNEL(64, 1) load_##name##_##bytes(char *global)  \
    {                                                       \
        uint32_t words[4];                                  \
        arch_load(policy, bytes, words, GLOBAL_SLOT(char)); \
        arch_shared_store(bytes, SHARED_SLOT, words);       \
    }
#define STORE(name, policy, bytes)                           \
    ARCH_KERNEL(64, 1) store_##name##_##bytes(char *global)  \
    {                                                        \
        uint32_t words[4];                                   \
        arch_shared_load(bytes, words, SHARED_SLOT);         \
        arch_store(policy, bytes, GLOBAL_SLOT(char), words); \
    }
#define WIDTHS(X, name, policy) \
    X(name, policy, 1) X(name, policy, 2) X(name, policy, 4) X(name, policy, 8) X(name, policy, 16)

WIDTHS(LOAD, default, ARCH_LOAD_DEFAULT)
WIDTHS(LOAD, ca, ARCH_LOAD_CA)
WIDTHS(LOAD, cg, ARCH_LOAD_CG)
WIDTHS(LOAD, cs, ARCH_LOAD_CS)
WIDTHS(LOAD, cv, ARCH_LOAD_CV)
WIDTHS(LOAD, nc, ARCH_LOAD_NC)
WIDTHS(LOAD, volatile, ARCH_LOAD_VOLATILE)
WIDTHS(LOAD, no_allocate, ARCH_LOAD_NO_ALLOCATE)
WIDTHS(STORE, default, ARCH_STORE_DEFAULT)
WIDTHS(STORE, wb, ARCH_STORE_WB)
WIDTHS(STORE, cg, ARCH_STORE_CG)
WIDTHS(STORE, cs, ARCH_STORE_CS)
WIDTHS(STORE, wt, ARCH_STORE_WT)
WIDTHS(STORE, volatile, ARCH_STORE_VOLATILE)

/* The rest are all streaming, which shows that the typed layer passes the policy on. */
#define SCALAR(name, type)                                                    \
    ARCH_KERNEL(64, 1) scalar_##name(char *global, char *to)                  \
    {                                                                         \
        arch_store_##name(ARCH_STORE_CS, (type *)to + arch_thread(),          \
                          arch_load_##name(ARCH_LOAD_CS, GLOBAL_SLOT(type))); \
    }
ARCH_SCALARS(SCALAR)
ARCH_WIDE_SCALARS(SCALAR)

#define VECTOR(name, type, n)                                                                           \
    ARCH_KERNEL(64, 1) load_##name##x##n(char *global)                                                  \
    {                                                                                                   \
        arch_vstorea##n##_shared_##name(arch_vloada##n##_##name(ARCH_LOAD_CS, 0, GLOBAL_SLOT(type)), 0, \
                                        SHARED_SLOT);                                                   \
    }                                                                                                   \
    ARCH_KERNEL(64, 1) store_##name##x##n(char *global)                                                 \
    {                                                                                                   \
        arch_vstorea##n##_##name(ARCH_STORE_CS, arch_vloada##n##_shared_##name(0, SHARED_SLOT), 0,      \
                                 GLOBAL_SLOT(type));                                                    \
    }
#define VECTORS(name, type) \
    VECTOR(name, type, 2)   \
    VECTOR(name, type, 3) VECTOR(name, type, 4) VECTOR(name, type, 8) VECTOR(name, type, 16)
ARCH_SCALARS(VECTORS)

#define OBJECT(bytes, alignment)                                                 \
    struct ARCH_ALIGNED(alignment) bytes_##bytes {                               \
        char part[bytes];                                                        \
    };                                                                           \
    ARCH_KERNEL(64, 1) object_##bytes(char *global, struct bytes_##bytes *to)    \
    {                                                                            \
        struct bytes_##bytes own;                                                \
        ARCH_LOAD_OBJECT(ARCH_LOAD_CS, &own, GLOBAL_SLOT(struct bytes_##bytes)); \
        ARCH_STORE_OBJECT(ARCH_STORE_CS, to + arch_thread(), &own);              \
    }
OBJECT(3, 1)
OBJECT(6, 2)
OBJECT(12, 4)
OBJECT(24, 8)
OBJECT(64, 32)

#define MULTIPLY(type)                   \
    if (arch_mma_depth(ARCH_UNIT, type)) \
    arch_mma(type, words, words + 16, words + 24)

ARCH_KERNEL(64, 1) multiply(char *global)
{
    uint32_t *words = GLOBAL_SLOT(uint32_t);
    MULTIPLY(ARCH_F16);
    MULTIPLY(ARCH_BF16);
    MULTIPLY(ARCH_TF32);
    MULTIPLY(ARCH_F32);
    MULTIPLY(ARCH_F64);
    MULTIPLY(ARCH_I8);
    MULTIPLY(ARCH_E4M3);
    MULTIPLY(ARCH_E5M2);
    MULTIPLY(ARCH_E4M3_E5M2);
    MULTIPLY(ARCH_E5M2_E4M3);
    if (ARCH_HAS(ARCH_DOT))
        words[0] = arch_dot(ARCH_F16, words[1], words[2], arch_dot(ARCH_I8, words[3], words[4], words[5]));
    if (ARCH_HAS(ARCH_TRANSPOSING_LOAD))
        arch_load_transposed(words, words + 32);
}

ARCH_KERNEL(64, 1) numbers(char *global)
{
    uint32_t *words = GLOBAL_SLOT(uint32_t);
    words[0] = arch_round_tf32(words[0]);
    words[1] = arch_float_bits(arch_exp2(arch_as_float(words[1])));
    words[2] = arch_float_bits(arch_reciprocal(arch_as_float(words[2])));
}

/* Each primitive stands next to a plain operation, with which it would otherwise be contracted. */
ARCH_KERNEL(64, 1) uncontracted(char *global)
{
    float *x = GLOBAL_SLOT(float);
    double *y = GLOBAL_SLOT(double) + 4;
    x[0] = arch_multiply(x[0], x[1]) + x[2];
    x[3] = arch_add(x[3] * x[4], x[5]);
    y[0] = arch_multiply64(y[0], y[1]) + y[2];
    y[3] = arch_add64(y[3] * y[4], y[5]);
}
