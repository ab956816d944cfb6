/* Any object or array, moved between a thread's own memory and global or shared memory in the widest words
 * that its size and alignment allow. The rest of the typed layer is built on this. */
#ifndef GEMMLET_ARCH_TYPED_OBJECTS_H
#define GEMMLET_ARCH_TYPED_OBJECTS_H

#include "../arch.h"

/* NVRTC knows only the plain name, and the others know it only through a header. */
#if defined(__CUDACC_RTC__)
#define ARCH_MEMCPY memcpy
#else
#define ARCH_MEMCPY __builtin_memcpy
#endif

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
                    ARCH_MEMCPY((char *)to + at, words, width)));
}

ARCH_DEVICE void arch_store_bytes(enum arch_store_policy policy, void *global, const void *from, int bytes,
                                  int alignment)
{
    ARCH_EACH_WORD(bytes, alignment,
                   (ARCH_MEMCPY(words, (const char *)from + at, width),
                    arch_store(policy, width, (char *)global + at, words)));
}

ARCH_DEVICE void arch_shared_load_bytes(void *to, arch_shared from, int bytes, int alignment)
{
    ARCH_EACH_WORD(bytes, alignment,
                   (arch_shared_load(width, words, from + at), ARCH_MEMCPY((char *)to + at, words, width)));
}

ARCH_DEVICE void arch_shared_store_bytes(arch_shared to, const void *from, int bytes, int alignment)
{
    ARCH_EACH_WORD(
        bytes, alignment,
        (ARCH_MEMCPY(words, (const char *)from + at, width), arch_shared_store(width, to + at, words)));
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

#endif
