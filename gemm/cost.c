/* A plan takes as long as its busiest processor, or as its traffic to memory if that is longer. */
#include "gemm/cost.h"

#include "core/arithmetic.h"

static double larger(double a, double b)
{
    return a > b ? a : b;
}

struct cost plan_cost(const gemmlet_device *device, const struct outline *outline,
                      const struct variant *variant, const struct plan *plan)
{
    const struct config *c = &plan->config;
    struct grid grid = grid_of(device, c, variant, outline->m, outline->n, outline->count);
    bool groups = c->family == FAMILY_WARPGROUP;
    double rate = groups ? 2048 : variant->matrix_unit ? 1100 : 400.0 / variant->sum_bytes;
    double loads =
        ((double)c->tile_m / c->cluster_n + (double)c->tile_n / c->cluster_m) * variant->element_bytes;
    double per_k = (double)c->tile_m * c->tile_n / rate;
    per_k = larger(per_k, loads / 40) + loads / 400;
    if ((!outline->a.aligned && !plan->packs_a) || (!outline->b.aligned && !plan->packs_b))
        per_k *= 4;
    double k = (double)round_up(outline->k, c->tile_k) / c->cluster_k,
           finish = c->tile_m * c->tile_n / 24.0 + 100;
    int64_t slots = max64(1, min64(grid.wave, device->arch->info.processors / grid.cluster));
    double whole = (double)divide_up(grid.patches - grid.split_patches, slots) * (k * per_k + finish);
    double parts = (double)divide_up(grid.split_patches * c->split, slots) *
                   (k / c->split * per_k + 3000 + finish * c->split);
    double bytes = (double)outline->count * (double)outline->k * variant->element_bytes;
    double packed = bytes * (double)(plan->packs_a * outline->m + plan->packs_b * outline->n);
    double total = whole + parts + (c->cluster_k > 1 ? 1500 + finish : 0) +
                   (packed > 0 ? 3000 + packed / 800 : 0) + c->swap * 100;
    return (struct cost){total, whole + parts, bytes * (double)(outline->m + outline->n) / 1700};
}
