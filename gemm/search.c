/* Tries kernels with each sensible launch, and keeps the one that the cost model likes best. */
#include "gemm/search.h"

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/cost.h"
#include "gemm/derive.h"

enum { FEWEST_K_TILES = 2 }; /* in a part of a split k */

struct search {
    const gemmlet_device *device;
    struct outline outline; /* after the swap */
    struct variant variant;
    plan_visitor *visit;
    void *context;
};

static void try_launch(const struct search *s, const struct config *config)
{
    struct plan plan;
    if (!launch_fault(config, s->device->target, &s->variant) &&
        !plan_fit(s->device, &s->outline, config, &s->variant, &plan))
        s->visit(s->context, &plan, plan_cost(s->device, &s->outline, &s->variant, &plan).total);
}

/* Splits that cut the last wave's patches into half a wave of parts, or one, two or three. */
static void try_splits(const struct search *s, struct config config)
{
    struct grid grid = grid_of(s->device, &config, &s->variant, s->outline.m, s->outline.n, s->outline.count);
    int64_t most = divide_up(s->outline.k, config.tile_k) / config.cluster_k / FEWEST_K_TILES;
    if (grid.wave == 0 || (config.cluster_k > 1 && (most == 0 || grid.patches > 2 * (int64_t)grid.wave)))
        return;
    try_launch(s, &config);
    int64_t last = grid.patches % grid.wave, tried = 1;
    for (int halves = 1; last > 0 && halves <= 6; halves += halves == 1 ? 1 : 2) {
        config.split = (int)min64(grid.wave * halves / 2 / last, min64(most, 64));
        if (config.split > tried && (halves <= 2 || (config.split <= 8 && config.cluster_k == 1)))
            try_launch(s, &config);
        tried = max64(tried, config.split);
    }
}

static void try_clusters(const struct search *s, struct config config)
{
    static const int clusters[][3] = {{2, 1, 1}, {1, 2, 1}, {2, 2, 1}, {4, 1, 1}, {1, 4, 1},
                                      {2, 1, 2}, {1, 2, 2}, {1, 1, 2}, {1, 1, 3}, {1, 1, 4},
                                      {1, 1, 5}, {1, 1, 6}, {1, 1, 8}};
    try_splits(s, config);
    for (size_t i = 0; i < COUNT_OF(clusters) && config.family != FAMILY_MULTISTAGE; i++) {
        config.cluster_m = clusters[i][0];
        config.cluster_n = clusters[i][1];
        config.cluster_k = clusters[i][2];
        if (s->outline.m > (int64_t)config.tile_m * (config.cluster_m - 1) &&
            s->outline.n > (int64_t)config.tile_n * (config.cluster_n - 1))
            try_splits(s, config);
    }
}

void search_launches(const gemmlet_device *device, const struct outline *outline, const struct config *config,
                     plan_visitor *visit, void *context)
{
    struct config launch = *config;
    for (launch.swap = 0; launch.swap <= 1; launch.swap++) {
        struct search s = {device, launch.swap ? outline_swapped(outline) : *outline, {0}, visit, context};
        launch.pack = 0;
        if (variant_derive(&launch, device->target, (gemmlet_type)outline->type, s.outline.a.by_rows,
                           s.outline.b.by_rows, &s.variant) != GEMMLET_OK)
            return;
        try_clusters(&s, launch);
        launch.pack = 1;
        if (config->family != FAMILY_WARPGROUP && !(outline->a.aligned && outline->b.aligned))
            try_clusters(&s, launch);
    }
}

struct cheapest {
    struct config config;
    double cost;
};

static void keep_cheapest(void *context, const struct plan *plan, double cost)
{
    struct cheapest *cheapest = context;
    if (!cheapest->config.family || cost < cheapest->cost)
        *cheapest = (struct cheapest){plan->config, cost};
}

gemmlet_status search_cheapest(const gemmlet_device *device, const struct outline *outline,
                               struct config *config)
{
    struct cheapest cheapest = {0};
    int count;
    const struct menu_item *menu = kernels_menu(device, &count);
    for (int i = 0; i < count; i++)
        if (menu[i].types >> outline->type & 1)
            search_launches(device, outline, &menu[i].config, keep_cheapest, &cheapest);
    if (!cheapest.config.family)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "no built-in %s kernel for %s fits device %s",
                    number_type_name((gemmlet_type)outline->type), arch_target_describe(device->target).name,
                    device->arch->info.name);
    *config = cheapest.config;
    return GEMMLET_OK;
}
