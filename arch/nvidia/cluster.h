/* NVIDIA: clusters, mbarrier and the tensor copy engine (TMA). */
#ifndef GEMMLET_ARCH_NVIDIA_CLUSTER_H
#define GEMMLET_ARCH_NVIDIA_CLUSTER_H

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

ARCH_DEVICE void arch_barrier_arrive_at(int rank, arch_shared barrier)
{
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(nvidia_peer_address(rank, barrier))
                 : "memory");
}

ARCH_DEVICE void arch_barrier_expect(arch_shared barrier, int bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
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

ARCH_DEVICE void arch_tensor_prefetch(const struct arch_tensor_map *map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

/* Every map has four dimensions, and a plane's two words are the last two coordinates. */
#define NVIDIA_CORNER "r"(x), "r"(y), "r"((uint32_t)plane), "r"((uint32_t)(plane >> 32))

ARCH_DEVICE void arch_tensor_prefetch_box(const struct arch_tensor_map *map, int x, int y, int64_t plane)
{
    asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" ::"l"(map),
                 NVIDIA_CORNER);
}

ARCH_DEVICE uint64_t nvidia_evict_first(void)
{
    uint64_t hint;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(hint));
    return hint;
}

#define NVIDIA_TENSOR_LOAD(modifiers, operands, hint)                                                    \
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes" modifiers \
                 " [%0], [%1, {%2, %3, %4, %5}], [%6]" operands ";" ::"r"(to),                           \
                 "l"(map), NVIDIA_CORNER, "r"(barrier), "h"((uint16_t)ranks), "l"(hint)                  \
                 : "memory")

ARCH_DEVICE void arch_tensor_load(enum arch_load_policy policy, arch_shared to,
                                  const struct arch_tensor_map *map, int x, int y, int64_t plane,
                                  arch_shared barrier, int ranks)
{
    bool once = policy == ARCH_LOAD_CS || policy == ARCH_LOAD_NO_ALLOCATE;
    if (once && ranks)
        NVIDIA_TENSOR_LOAD(".multicast::cluster.L2::cache_hint", ", %7, %8", nvidia_evict_first());
    else if (once)
        NVIDIA_TENSOR_LOAD(".L2::cache_hint", ", %8", nvidia_evict_first());
    else if (ranks)
        NVIDIA_TENSOR_LOAD(".multicast::cluster", ", %7", 0UL);
    else
        NVIDIA_TENSOR_LOAD("", "", 0UL);
}

ARCH_DEVICE void arch_async_fence(void)
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

#define NVIDIA_TENSOR_STORE(modifiers, operands, hint)                                                \
    asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group" modifiers                    \
                 " [%0, {%1, %2, %3, %4}], [%5]" operands "; cp.async.bulk.commit_group;" ::"l"(map), \
                 NVIDIA_CORNER, "r"(from), "l"(hint)                                                  \
                 : "memory")

ARCH_DEVICE void arch_tensor_store(enum arch_store_policy policy, const struct arch_tensor_map *map, int x,
                                   int y, int64_t plane, arch_shared from)
{
    if (policy == ARCH_STORE_CS)
        NVIDIA_TENSOR_STORE(".L2::cache_hint", ", %6", nvidia_evict_first());
    else
        NVIDIA_TENSOR_STORE("", "", 0UL);
}

ARCH_DEVICE void arch_tensor_store_wait(int pending)
{
    if (pending == 0)
        asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    else
        asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
}

#endif
