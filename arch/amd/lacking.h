/* AMD: the primitives that no AMD target has. Each is an error if a call to it survives. */

#define AMD_LACKS(feature, name, ...)                                          \
    ARCH_DEVICE void name(__VA_ARGS__)                                         \
    {                                                                          \
        AMD_REFUSE(name, #name " needs " #feature ", which AMD targets lack"); \
    }

AMD_LACKS(ARCH_ASYNC_COPY, arch_copy, enum arch_load_policy, int, arch_shared, const void *, int)
AMD_LACKS(ARCH_ASYNC_COPY, arch_copy_commit, void)
AMD_LACKS(ARCH_ASYNC_COPY, arch_copy_wait, int)

AMD_LACKS(ARCH_LDMATRIX, arch_ldmatrix, int, bool, uint32_t *, arch_shared)
AMD_LACKS(ARCH_STMATRIX, arch_stmatrix, int, bool, arch_shared, const uint32_t *)

AMD_LACKS(ARCH_CLUSTERS, arch_cluster_sync, void)
AMD_LACKS(ARCH_CLUSTERS, arch_cluster_meet, void)
AMD_LACKS(ARCH_CLUSTERS, arch_cluster_store, int, arch_shared, const uint32_t *, arch_shared)
AMD_LACKS(ARCH_MBARRIER, arch_barrier_init, arch_shared, int)
AMD_LACKS(ARCH_MBARRIER, arch_barrier_publish, void)
AMD_LACKS(ARCH_MBARRIER, arch_barrier_arrive, arch_shared)
AMD_LACKS(ARCH_CLUSTERS, arch_barrier_arrive_at, int, arch_shared)
AMD_LACKS(ARCH_MBARRIER, arch_barrier_expect, arch_shared, int)
AMD_LACKS(ARCH_MBARRIER, arch_barrier_arrive_copied, arch_shared)
AMD_LACKS(ARCH_MBARRIER, arch_barrier_wait, arch_shared, int)
AMD_LACKS(ARCH_TMA, arch_tensor_prefetch, const struct arch_tensor_map *)
AMD_LACKS(ARCH_TMA, arch_tensor_prefetch_box, const struct arch_tensor_map *, int, int, int64_t)
AMD_LACKS(ARCH_TMA, arch_tensor_load, enum arch_load_policy, arch_shared, const struct arch_tensor_map *, int,
          int, int64_t, arch_shared, int)
AMD_LACKS(ARCH_TMA, arch_async_fence, void)
AMD_LACKS(ARCH_TMA, arch_tensor_store, enum arch_store_policy, const struct arch_tensor_map *, int, int,
          int64_t, arch_shared)
AMD_LACKS(ARCH_TMA, arch_tensor_store_wait, int)

AMD_LACKS(ARCH_WARPGROUPS, arch_wgmma, enum arch_type, int, uint32_t *, uint64_t, bool, uint64_t, bool, bool)
AMD_LACKS(ARCH_WARPGROUPS, arch_wgmma_held, enum arch_type, int, uint32_t *, const uint32_t *, uint64_t, bool)
AMD_LACKS(ARCH_WARPGROUPS, arch_wgmma_fence, void)
AMD_LACKS(ARCH_WARPGROUPS, arch_wgmma_commit, void)
AMD_LACKS(ARCH_WARPGROUPS, arch_wgmma_wait, int)
AMD_LACKS(ARCH_WARPGROUPS, arch_wgmma_settle, uint32_t *, int)
AMD_LACKS(ARCH_WARPGROUPS, arch_warpgroup_sync, int)
AMD_LACKS(ARCH_WARPGROUPS, arch_set_registers, int)
