/* Calls each primitive that some target lacks: behind its guard, or with UNGUARDED on every target and
 * with parameters that none takes. */
#include "arch/arch.h"

#if defined(UNGUARDED)
#define IF(condition)
#else
#define IF(condition) if (condition)
#endif

ARCH_KERNEL(128, 1) optional(uint32_t *words, const struct arch_tensor_map *map)
{
    arch_shared at = arch_shared_base();
    IF(false)
    {
        arch_load(ARCH_LOAD_DEFAULT, 3, words, map);
        arch_mma(ARCH_I32, words, words + 8, words + 16);
        arch_wgmma(ARCH_TF32, 16, words, 0, false, 0, true, true);
        arch_wgmma(ARCH_F16, 20, words, 0, true, 0, true, true);
    }
    IF(arch_mma_depth(ARCH_UNIT, ARCH_BF16))
    {
        arch_mma(ARCH_BF16, words, words + 8, words + 16);
    }
    IF(ARCH_HAS(ARCH_DOT))
    {
        words[0] = arch_dot(ARCH_I8, words[1], words[2], words[3]);
    }
    IF(ARCH_HAS(ARCH_TRANSPOSING_LOAD))
    {
        arch_load_transposed(words, map);
    }
    IF(ARCH_HAS(ARCH_LDMATRIX))
    {
        arch_ldmatrix(4, false, words, at);
    }
    IF(ARCH_HAS(ARCH_STMATRIX))
    {
        arch_stmatrix(4, false, at, words);
    }
    IF(ARCH_HAS(ARCH_ASYNC_COPY))
    {
        arch_copy(ARCH_LOAD_CG, 16, at, words, 16);
        arch_copy_commit();
        arch_copy_wait(0);
    }
    IF(ARCH_HAS(ARCH_CLUSTERS))
    {
        arch_cluster_sync();
        arch_cluster_meet();
        arch_cluster_store(1, at, words, at);
        arch_barrier_arrive_at(1, at);
    }
    IF(ARCH_HAS(ARCH_MBARRIER))
    {
        arch_barrier_init(at, 1);
        arch_barrier_publish();
        arch_barrier_arrive(at);
        arch_barrier_expect(at, 16);
        arch_barrier_wait(at, 0);
    }
    IF(ARCH_HAS(ARCH_TMA))
    {
        arch_tensor_prefetch(map);
        arch_tensor_prefetch_box(map, 0, 0, 0);
        arch_tensor_load(ARCH_LOAD_DEFAULT, at, map, 0, 0, 0, at, 0);
        arch_async_fence();
        arch_tensor_store(ARCH_STORE_DEFAULT, map, 0, 0, 0, at);
        arch_tensor_store_wait(0);
    }
    IF(ARCH_HAS(ARCH_WARPGROUPS))
    {
        arch_set_registers(232);
        arch_warpgroup_sync(0);
        arch_wgmma_fence();
        arch_wgmma(ARCH_F16, 16, words, 0, true, 0, true, true);
        arch_wgmma_commit();
        arch_wgmma_wait(0);
        arch_wgmma_settle(words, 8);
    }
}
