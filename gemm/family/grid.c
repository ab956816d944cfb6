/* Counting a launch's tiles and waves. */
#include "gemm/family/grid.h"

#include "core/arithmetic.h"

int kernel_wave(const struct arch_device *device, const struct variant *variant, int cluster)
{
    const struct arch_device_info *info = &device->info;
    int64_t blocks =
        info->processor_shared_bytes / max64(1, variant->shared_bytes + info->reserved_shared_bytes);
    return (int)max64(1, min64(blocks, variant->blocks)) *
           (cluster == 1 ? info->processors : device->resident_clusters[cluster]);
}

struct grid grid_of(const struct arch_device *device, const struct config *c, const struct variant *variant,
                    int64_t m, int64_t n, int64_t count)
{
    struct grid grid = {.rows = divide_up(m, (int64_t)c->tile_m * c->cluster_m),
                        .cols = divide_up(n, (int64_t)c->tile_n * c->cluster_n),
                        .cluster = c->cluster_m * c->cluster_n * c->cluster_k};
    grid.wave = kernel_wave(device, variant, grid.cluster);
    grid.tiles = grid.rows * grid.cols * count;
    grid.split_tiles = c->split > 1 && grid.wave > 0 ? grid.tiles % grid.wave : 0;
    grid.work_tiles = grid.tiles + grid.split_tiles * (c->split - 1);
    return grid;
}
