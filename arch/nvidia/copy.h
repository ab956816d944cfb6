/* NVIDIA: asynchronous copies, by cp.async and by the tensor memory accelerator (TMA). */

#define NVIDIA_COPY(cache, bytes)                                                                   \
    asm volatile("cp.async." cache ".shared.global.L2::128B [%0], [%1], " #bytes ", %2;" ::"r"(to), \
                 "l"(from), "r"(valid)                                                              \
                 : "memory")

ARCH_DEVICE void arch_copy(enum arch_load_policy policy, int bytes, arch_shared to, const void *from,
                           int valid)
{
    if (bytes == 4)
        NVIDIA_COPY("ca", 4);
    else if (bytes == 8)
        NVIDIA_COPY("ca", 8);
    else if (bytes != 16)
        NVIDIA_REFUSE(arch_copy_takes_a_constant_4_8_or_16_bytes);
    else if (policy == ARCH_LOAD_CA || policy == ARCH_LOAD_NC)
        NVIDIA_COPY("ca", 16);
    else
        NVIDIA_COPY("cg", 16);
}

ARCH_DEVICE void arch_copy_commit(void)
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}

#define NVIDIA_COPY_WAIT(n) \
    NVIDIA_IF(pending == (n), asm volatile("cp.async.wait_group " #n ";" :: : "memory"))

ARCH_DEVICE void arch_copy_wait(int pending)
{
    NVIDIA_COPY_WAIT(0);
    NVIDIA_COPY_WAIT(1);
    NVIDIA_COPY_WAIT(2);
    NVIDIA_COPY_WAIT(3);
    NVIDIA_COPY_WAIT(4);
    NVIDIA_COPY_WAIT(5);
    NVIDIA_COPY_WAIT(6);
    NVIDIA_COPY_WAIT(7);
    NVIDIA_REFUSE(arch_copy_wait_takes_a_constant_from_0_to_7);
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

/* The hint for L2: lines leave first if they are used `once`. The others' is evict_unchanged, since under
 * evict_normal SMs read a line that they share a third more slowly. */
ARCH_DEVICE uint64_t nvidia_eviction(bool once)
{
    uint64_t first, unchanged;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
    asm("createpolicy.fractional.L2::evict_unchanged.b64 %0;" : "=l"(unchanged));
    return once ? first : unchanged;
}

#define NVIDIA_TENSOR_LOAD(multicast, mask)                                                              \
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes" multicast \
                 ".L2::cache_hint [%0], [%1, {%2, %3, %4, %5}], [%6]" mask ", %8;" ::"r"(to),            \
                 "l"(map), NVIDIA_CORNER, "r"(barrier), "h"((uint16_t)ranks), "l"(hint)                  \
                 : "memory")

ARCH_DEVICE void arch_tensor_load(enum arch_load_policy policy, arch_shared to,
                                  const struct arch_tensor_map *map, int x, int y, int64_t plane,
                                  arch_shared barrier, int ranks)
{
    uint64_t hint = nvidia_eviction(policy == ARCH_LOAD_CS || policy == ARCH_LOAD_NO_ALLOCATE);
    if (ranks)
        NVIDIA_TENSOR_LOAD(".multicast::cluster", ", %7");
    else
        NVIDIA_TENSOR_LOAD("", "");
}

ARCH_DEVICE void arch_async_fence(void)
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

ARCH_DEVICE void arch_tensor_store(enum arch_store_policy policy, const struct arch_tensor_map *map, int x,
                                   int y, int64_t plane, arch_shared from)
{
    asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group.L2::cache_hint "
                 "[%0, {%1, %2, %3, %4}], [%5], %6; cp.async.bulk.commit_group;" ::"l"(map),
                 NVIDIA_CORNER, "r"(from), "l"(nvidia_eviction(policy == ARCH_STORE_CS))
                 : "memory");
}

ARCH_DEVICE void arch_tensor_store_wait(int pending)
{
    if (pending == 0)
        asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    else
        asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
}
