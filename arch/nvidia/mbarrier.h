/* NVIDIA: mbarriers, in this block or a peer, and a cluster's own barrier. */

ARCH_DEVICE void arch_barrier_init(arch_shared barrier, int arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

ARCH_DEVICE void arch_barrier_publish(void)
{
    asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
}

ARCH_DEVICE void arch_barrier_arrive(arch_shared barrier)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

ARCH_DEVICE void arch_barrier_expect(arch_shared barrier, int bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

ARCH_DEVICE void arch_barrier_arrive_copied(arch_shared barrier)
{
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

ARCH_DEVICE void arch_barrier_wait(arch_shared barrier, int parity)
{
    asm volatile("{\n"
                 ".reg .pred over;\n"
                 "retry: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
                 "@!over bra retry;\n"
                 "}" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

ARCH_DEVICE void arch_cluster_sync(void)
{
    asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
}

ARCH_DEVICE void arch_cluster_meet(void)
{
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

ARCH_DEVICE uint32_t nvidia_peer_address(int rank, arch_shared address)
{
    uint32_t mapped;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
    return mapped;
}

ARCH_DEVICE void arch_cluster_store(int rank, arch_shared to, const uint32_t *words, arch_shared barrier)
{
    asm volatile(
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
            nvidia_peer_address(rank, to)),
        "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]), "r"(nvidia_peer_address(rank, barrier))
        : "memory");
}

ARCH_DEVICE void arch_barrier_arrive_at(int rank, arch_shared barrier)
{
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(nvidia_peer_address(rank, barrier))
                 : "memory");
}
