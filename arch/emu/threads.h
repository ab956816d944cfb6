/* The emulator: thread numbers, and the synchronisation that needs no check of its own. */
#ifndef GEMMLET_ARCH_EMU_THREADS_H
#define GEMMLET_ARCH_EMU_THREADS_H

ARCH_DEVICE int arch_thread(void)
{
    return emu_here->thread;
}

ARCH_DEVICE int arch_block(void)
{
    return emu_here->block;
}

ARCH_DEVICE int arch_blocks(void)
{
    return emu_here->blocks;
}

ARCH_DEVICE void arch_shared_sync(void)
{
    arch_block_sync();
}

ARCH_DEVICE bool arch_elect(void)
{
    return arch_broadcast((uint32_t)arch_thread()) == (uint32_t)arch_thread();
}

ARCH_DEVICE void arch_device_fence(void)
{
    __atomic_thread_fence(__ATOMIC_ACQ_REL);
}

#endif
