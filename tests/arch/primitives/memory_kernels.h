/* The kernels of memory.c. */
#ifndef GEMMLET_TESTS_ARCH_PRIMITIVES_MEMORY_KERNELS_H
#define GEMMLET_TESTS_ARCH_PRIMITIVES_MEMORY_KERNELS_H

#include "tests/arch/primitives/params.h"

/* Each thread has a slot for each width. An access starts one width into it, so it is no better aligned
 * than it must be. */
enum { WIDTHS = 5, SLOT_BYTES = 48, SLOTS_BYTES = WIDTHS * THREADS * SLOT_BYTES };

ARCH_CONST int slot(int thread, int level)
{
    return (level * THREADS + thread) * SLOT_BYTES;
}

/* From global memory, or from shared if `form` is set. Writes the words that it got to the slot's start. */
KERNEL(load_widths)
{
    block_copy(SHARED, IN, SLOTS_BYTES);
    arch_block_sync();
    ARCH_UNROLL
    for (int level = 0; level < WIDTHS; level++) {
        int bytes = 1 << level, at = slot(arch_thread(), level);
        uint32_t words[4] = {~0U, ~0U, ~0U, ~0U};
        arch_prefetch(p.in + at + bytes); /* a hint, which must change nothing */
        if (p.form)
            arch_shared_load(bytes, words, arch_shared_base() + at + bytes);
        else
            arch_load((enum arch_load_policy)p.policy, bytes, words, p.in + at + bytes);
        for (int i = 0; i < 4; i++)
            OUT[at / 4 + i] = words[i];
    }
}

/* To global memory, or to shared if `form` is set. Stores the words at the slot's start. */
KERNEL(store_widths)
{
    block_copy(SHARED, OUT, SLOTS_BYTES);
    arch_block_sync();
    ARCH_UNROLL
    for (int level = 0; level < WIDTHS; level++) {
        int bytes = 1 << level, at = slot(arch_thread(), level);
        uint32_t words[4];
        for (int i = 0; i < 4; i++)
            words[i] = IN[at / 4 + i];
        if (p.form)
            arch_shared_store(bytes, arch_shared_base() + at + bytes, words);
        else
            arch_store((enum arch_store_policy)p.policy, bytes, p.out + at + bytes, words);
    }
    arch_block_sync();
    if (p.form)
        block_copy(OUT, SHARED, SLOTS_BYTES);
}

KERNEL(shared_addresses)
{
    OUT[2 * arch_thread()] = arch_shared_base() % 1024;
    OUT[2 * arch_thread() + 1] = arch_shared_address(&SHARED[arch_thread()]) - arch_shared_base();
}

enum { COPY_GROUPS = 8 };

/* Thread t has a 16-byte slot in each group, and copies t % (bytes + 1) valid bytes to it. It reads each
 * group as soon as the rules allow. */
KERNEL(copy_groups)
{
    if (!ARCH_HAS(ARCH_ASYNC_COPY))
        return;
    block_copy(SHARED, OUT, COPY_GROUPS * THREADS * 16);
    arch_block_sync();
    for (int group = 0; group < COPY_GROUPS; group++) {
        int at = (group * THREADS + arch_thread()) * 16;
        ARCH_UNROLL
        for (int level = 2; level <= 4; level++)
            if (p.bytes == 1 << level)
                arch_copy((enum arch_load_policy)p.policy, 1 << level, arch_shared_base() + at, p.in + at,
                          arch_thread() % (p.bytes + 1));
        arch_copy_commit();
    }
    ARCH_UNROLL
    for (int group = 0; group < COPY_GROUPS; group++) {
        int at = (group * THREADS + arch_thread()) * 4;
        arch_copy_wait(COPY_GROUPS - 1 - group);
        for (int i = 0; i < 4; i++)
            OUT[at + i] = SHARED[at + i];
    }
}

#endif
