/* The emulator: thread numbers, barriers, atomics and dependent launch. */
#ifndef GEMMLET_ARCH_EMU_THREADS_H
#define GEMMLET_ARCH_EMU_THREADS_H

void emu_block_sync(void);
void emu_warp_sync(void);
uint32_t emu_broadcast(uint32_t value);
void emu_wait_for_predecessor(void);
void emu_launch_dependents(void);
uint64_t emu_atomic_add(uint64_t *at, uint64_t value);
uint64_t emu_atomic_compare_swap(uint64_t *at, uint64_t expected, uint64_t value);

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

ARCH_DEVICE void arch_block_sync(void)
{
    emu_block_sync();
}

ARCH_DEVICE void arch_shared_sync(void)
{
    arch_block_sync();
}

ARCH_DEVICE void arch_warp_sync(void)
{
    emu_warp_sync();
}

ARCH_DEVICE uint32_t arch_broadcast(uint32_t value)
{
    return emu_broadcast(value);
}

ARCH_DEVICE bool arch_elect(void)
{
    return arch_broadcast((uint32_t)arch_thread()) == (uint32_t)arch_thread();
}

ARCH_DEVICE void arch_device_fence(void)
{
    __atomic_thread_fence(__ATOMIC_ACQ_REL);
}

ARCH_DEVICE uint64_t arch_atomic_add(uint64_t *at, uint64_t value)
{
    return emu_atomic_add(at, value);
}

ARCH_DEVICE uint64_t arch_atomic_compare_swap(uint64_t *at, uint64_t expected, uint64_t value)
{
    return emu_atomic_compare_swap(at, expected, value);
}

ARCH_DEVICE void arch_launch_dependents(void)
{
    emu_launch_dependents();
}

ARCH_DEVICE void arch_wait_for_predecessor(void)
{
    emu_wait_for_predecessor();
}

#endif
