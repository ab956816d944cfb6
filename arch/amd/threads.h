/* AMD: thread numbers, barriers and atomics. */

ARCH_DEVICE int arch_thread(void)
{
    return (int)__builtin_amdgcn_workitem_id_x();
}

ARCH_DEVICE int arch_block(void)
{
    return (int)__builtin_amdgcn_workgroup_id_x();
}

/* The hardware counts a grid in threads. */
ARCH_DEVICE int arch_blocks(void)
{
    return (int)(__builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x());
}

/* The fences cover global memory too, because arch_device_fence passes on what a thread has
 * synchronised with. */
ARCH_DEVICE void arch_block_sync(void)
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

/* On RDNA a full fence would also empty the nearest cache. Older compilers have no other kind. */
ARCH_DEVICE void arch_shared_sync(void)
{
#if __clang_major__ >= 19
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
#else
    arch_block_sync();
#endif
}

/* Lanes run in step, so this only keeps the compiler from moving accesses across it. */
ARCH_DEVICE void arch_warp_sync(void)
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

ARCH_DEVICE uint32_t arch_broadcast(uint32_t value)
{
    return (uint32_t)__builtin_amdgcn_readfirstlane((int)value);
}

ARCH_DEVICE int arch_count_lanes(bool vote)
{
    return __builtin_popcountll(__builtin_amdgcn_uicmp(vote, 0, 33 /* not equal */));
}

ARCH_DEVICE bool arch_elect(void)
{
    return arch_thread() % ARCH_LANES == 0;
}

ARCH_DEVICE void arch_device_fence(void)
{
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent");
}

ARCH_DEVICE uint64_t arch_atomic_add(uint64_t *at, uint64_t value)
{
    return __hip_atomic_fetch_add((AMD_GLOBAL uint64_t *)at, value, __ATOMIC_ACQ_REL,
                                  __HIP_MEMORY_SCOPE_AGENT);
}

ARCH_DEVICE uint64_t arch_atomic_compare_swap(uint64_t *at, uint64_t expected, uint64_t value)
{
    __hip_atomic_compare_exchange_strong((AMD_GLOBAL uint64_t *)at, &expected, value, __ATOMIC_RELAXED,
                                         __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    return expected;
}

ARCH_DEVICE uint32_t arch_atomic_ticket(uint32_t *at, uint32_t count)
{
    return __builtin_amdgcn_atomic_inc32(at, count - 1, __ATOMIC_RELAXED, "agent");
}

ARCH_DEVICE void arch_launch_dependents(void)
{
}

ARCH_DEVICE void arch_wait_for_predecessor(void)
{
}
