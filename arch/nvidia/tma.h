/* NVIDIA: the tensor memory accelerator (TMA). */
#ifndef GEMMLET_ARCH_NVIDIA_TMA_H
#define GEMMLET_ARCH_NVIDIA_TMA_H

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
