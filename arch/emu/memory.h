/* The emulator: shared memory, and prefetching. */
#ifndef GEMMLET_ARCH_EMU_MEMORY_H
#define GEMMLET_ARCH_EMU_MEMORY_H

ARCH_DEVICE void arch_prefetch(const void *global)
{
    (void)global;
}

ARCH_DEVICE arch_shared arch_shared_base(void)
{
    return EMU_SHARED_BASE;
}

ARCH_DEVICE arch_shared arch_shared_address(const void *pointer)
{
    uintptr_t offset = (uintptr_t)pointer - (uintptr_t)emu_here->shared;
    if (offset > emu_here->shared_bytes)
        emu_fail("arch_shared_address: %p is not in this block's shared memory", pointer);
    return EMU_SHARED_BASE + (arch_shared)offset;
}

ARCH_DEVICE void *arch_shared_pointer(arch_shared address)
{
    return emu_here->shared + emu_shared_offset("arch_shared_pointer", address, 0, 1);
}

ARCH_DEVICE void arch_shared_load(int bytes, uint32_t *words, arch_shared from)
{
    struct emu_place *here = emu_here;
    emu_check_width("arch_shared_load", bytes);
    uint32_t offset = emu_shared_offset("arch_shared_load", from, bytes, bytes);
    words[0] = 0;
    __builtin_memcpy(words, here->shared + offset, (size_t)bytes);
    emu_step(here);
}

ARCH_DEVICE void arch_shared_store(int bytes, arch_shared to, const uint32_t *words)
{
    struct emu_place *here = emu_here;
    emu_check_width("arch_shared_store", bytes);
    uint32_t offset = emu_shared_offset("arch_shared_store", to, bytes, bytes);
    __builtin_memcpy(here->shared + offset, words, (size_t)bytes);
    emu_mark(here->marks, offset, bytes);
    emu_step(here);
}

#endif
