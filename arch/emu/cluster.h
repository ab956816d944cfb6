/* The emulator: clusters, transaction barriers and tensor copies. */
#ifndef GEMMLET_ARCH_EMU_CLUSTER_H
#define GEMMLET_ARCH_EMU_CLUSTER_H

void emu_cluster_sync(const char *what);
void emu_cluster_store(int rank, arch_shared to, const uint32_t *words, arch_shared barrier);
void emu_barrier_init(arch_shared address, int arrivals);
void emu_barrier_arrive(const char *what, arch_shared address, int bytes);
void emu_barrier_arrive_at(int rank, arch_shared address);
void emu_barrier_wait(arch_shared address, int parity);
void emu_async_fence(const char *what);
void emu_tensor_prefetch(const struct arch_tensor_map *map);
void emu_tensor_load(arch_shared to, const struct arch_tensor_map *map, int x, int y, int64_t plane,
                     arch_shared barrier, int ranks);
void emu_tensor_store(const struct arch_tensor_map *map, int x, int y, int64_t plane, arch_shared from);
void emu_tensor_store_wait(int pending);

ARCH_DEVICE void arch_cluster_sync(void)
{
    emu_cluster_sync("arch_cluster_sync");
}

ARCH_DEVICE void arch_cluster_meet(void)
{
    emu_cluster_sync("arch_cluster_meet");
}

ARCH_DEVICE void arch_cluster_store(int rank, arch_shared to, const uint32_t *words, arch_shared barrier)
{
    emu_cluster_store(rank, to, words, barrier);
}

ARCH_DEVICE void arch_barrier_init(arch_shared barrier, int arrivals)
{
    emu_barrier_init(barrier, arrivals);
}

ARCH_DEVICE void arch_barrier_publish(void)
{
    emu_async_fence("arch_barrier_publish");
}

ARCH_DEVICE void arch_barrier_arrive(arch_shared barrier)
{
    emu_barrier_arrive("arch_barrier_arrive", barrier, 0);
}

ARCH_DEVICE void arch_barrier_arrive_at(int rank, arch_shared barrier)
{
    emu_barrier_arrive_at(rank, barrier);
}

ARCH_DEVICE void arch_barrier_expect(arch_shared barrier, int bytes)
{
    emu_barrier_arrive("arch_barrier_expect", barrier, bytes);
}

ARCH_DEVICE void arch_barrier_wait(arch_shared barrier, int parity)
{
    emu_barrier_wait(barrier, parity);
}

ARCH_DEVICE void arch_tensor_prefetch(const struct arch_tensor_map *map)
{
    emu_tensor_prefetch(map);
}

ARCH_DEVICE void arch_tensor_prefetch_box(const struct arch_tensor_map *map, int x, int y, int64_t plane)
{
    (void)x, (void)y, (void)plane;
    emu_tensor_prefetch(map);
}

ARCH_DEVICE void arch_tensor_load(enum arch_load_policy policy, arch_shared to,
                                  const struct arch_tensor_map *map, int x, int y, int64_t plane,
                                  arch_shared barrier, int ranks)
{
    (void)policy;
    emu_tensor_load(to, map, x, y, plane, barrier, ranks);
}

ARCH_DEVICE void arch_async_fence(void)
{
    emu_async_fence("arch_async_fence");
}

ARCH_DEVICE void arch_tensor_store(enum arch_store_policy policy, const struct arch_tensor_map *map, int x,
                                   int y, int64_t plane, arch_shared from)
{
    (void)policy;
    emu_tensor_store(map, x, y, plane, from);
}

ARCH_DEVICE void arch_tensor_store_wait(int pending)
{
    emu_tensor_store_wait(pending);
}

#endif
