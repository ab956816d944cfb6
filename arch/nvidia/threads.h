/* NVIDIA: thread numbers, barriers, atomics and dependent launch. */

ARCH_DEVICE int arch_thread(void)
{
    return (int)threadIdx.x;
}

ARCH_DEVICE int arch_block(void)
{
    return (int)blockIdx.x;
}

ARCH_DEVICE int arch_blocks(void)
{
    return (int)gridDim.x;
}

/* __syncthreads would need every warp to come to the same instruction. */
ARCH_DEVICE void arch_block_sync(void)
{
    asm volatile("barrier.sync 0;" ::: "memory");
}

ARCH_DEVICE void arch_shared_sync(void)
{
    __syncthreads();
}

ARCH_DEVICE void arch_warp_sync(void)
{
    __syncwarp();
}

ARCH_DEVICE uint32_t arch_broadcast(uint32_t value)
{
    return __shfl_sync(~0U, value, 0);
}

ARCH_DEVICE int arch_count_lanes(bool vote)
{
    return __popc(__ballot_sync(~0U, vote));
}

ARCH_DEVICE bool arch_elect(void)
{
    if (NVIDIA_SM < 900)
        return arch_thread() % 32 == 0;
    uint32_t elected;
    asm volatile("{\n"
                 ".reg .pred me;\n"
                 "elect.sync _|me, 0xffffffff;\n"
                 "selp.b32 %0, 1, 0, me;\n"
                 "}"
                 : "=r"(elected));
    return elected != 0;
}

ARCH_DEVICE void arch_device_fence(void)
{
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
}

ARCH_DEVICE uint64_t arch_atomic_add(uint64_t *at, uint64_t value)
{
    uint64_t old;
    asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], %2;"
                 : "=l"(old)
                 : "l"(at), "l"(value)
                 : "memory");
    return old;
}

ARCH_DEVICE uint64_t arch_atomic_compare_swap(uint64_t *at, uint64_t expected, uint64_t value)
{
    uint64_t old;
    asm volatile("atom.relaxed.gpu.global.cas.b64 %0, [%1], %2, %3;"
                 : "=l"(old)
                 : "l"(at), "l"(expected), "l"(value)
                 : "memory");
    return old;
}

ARCH_DEVICE uint32_t arch_atomic_ticket(uint32_t *at, uint32_t count)
{
    uint32_t old;
    asm volatile("atom.relaxed.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(old)
                 : "l"(at), "r"(count - 1)
                 : "memory");
    return old;
}

ARCH_DEVICE void arch_launch_dependents(void)
{
    if (NVIDIA_SM >= 900)
        asm volatile("griddepcontrol.launch_dependents;");
}

ARCH_DEVICE void arch_wait_for_predecessor(void)
{
    if (NVIDIA_SM >= 900)
        asm volatile("griddepcontrol.wait;" ::: "memory");
}
