/* The planner: tries the catalogue's kernels with each sensible launch, and keeps the cheapest. */
#include "gemm/planner.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/hash.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/cost.h"
#include "gemm/derive.h"

enum { CACHE_SETS = 256, CACHE_WAYS = 4, FEWEST_K_TILES = 2 /* in a part of a split k */ };

struct request {
    struct shape shape;
    struct config forced; /* all zero if none is */
};

struct plan_cache {
    pthread_mutex_t lock;
    unsigned victim;
    struct cached {
        struct request request;
        struct plan plan;
    } sets[CACHE_SETS][CACHE_WAYS];
};

gemmlet_status planner_open(gemmlet_device *device)
{
    device->plans = calloc(1, sizeof *device->plans);
    if (!device->plans)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a device");
    pthread_mutex_init(&device->plans->lock, NULL);
    return GEMMLET_OK;
}

void planner_close(gemmlet_device *device)
{
    if (device->plans)
        pthread_mutex_destroy(&device->plans->lock);
    free(device->plans);
}

/* ---- The search ---- */

struct search {
    const gemmlet_device *device;
    struct shape shape; /* after the swap */
    struct variant variant;
    plan_visitor *visit;
    void *context;
};

static void try_launch(const struct search *s, const struct config *config)
{
    struct plan plan;
    if (!launch_fault(config, s->device->target, &s->variant) &&
        !plan_fit(s->device, &s->shape, config, &s->variant, &plan))
        s->visit(s->context, &plan, plan_cost(s->device, &s->shape, &s->variant, &plan));
}

/* Splits that cut the last wave's patches into half a wave of parts, or one, two or three. */
static void try_splits(const struct search *s, struct config config)
{
    struct grid grid = grid_of(s->device, &config, &s->variant, s->shape.m, s->shape.n, s->shape.count);
    int64_t most = divide_up(s->shape.k, config.tile_k) / config.cluster_k / FEWEST_K_TILES;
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
    static const int clusters[][3] = {{2, 1, 1}, {1, 2, 1}, {1, 1, 2}, {1, 1, 3}, {1, 1, 4},
                                      {1, 1, 6}, {1, 1, 8}, {2, 1, 2}, {1, 2, 2}};
    try_splits(s, config);
    for (size_t i = 0; i < COUNT_OF(clusters) && config.family != FAMILY_MULTISTAGE; i++) {
        config.cluster_m = clusters[i][0];
        config.cluster_n = clusters[i][1];
        config.cluster_k = clusters[i][2];
        if (s->shape.m > (int64_t)config.tile_m * (config.cluster_m - 1) &&
            s->shape.n > (int64_t)config.tile_n * (config.cluster_n - 1))
            try_splits(s, config);
    }
}

void planner_launches(const gemmlet_device *device, const struct shape *shape, const struct config *config,
                      plan_visitor *visit, void *context)
{
    struct config launch = *config;
    for (launch.swap = 0; launch.swap <= 1; launch.swap++) {
        struct search s = {device, launch.swap ? shape_swapped(shape) : *shape, {0}, visit, context};
        launch.pack = 0;
        if (variant_derive(&launch, device->target, (gemmlet_type)shape->type, s.shape.a.by_rows,
                           s.shape.b.by_rows, &s.variant) != GEMMLET_OK)
            return;
        try_clusters(&s, launch);
        launch.pack = 1;
        if (config->family != FAMILY_WARPGROUP && !(shape->a.aligned && shape->b.aligned))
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

static gemmlet_status cheapest_config(const gemmlet_device *device, const struct shape *shape,
                                      struct config *config)
{
    struct cheapest cheapest = {0};
    int count;
    const struct menu_item *menu = kernels_menu(device, &count);
    for (int i = 0; i < count; i++)
        if (menu[i].types >> shape->type & 1)
            planner_launches(device, shape, &menu[i].config, keep_cheapest, &cheapest);
    if (!cheapest.config.family)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "no built-in %s kernel for %s fits device %s",
                    number_type_name((gemmlet_type)shape->type), arch_target_describe(device->target).name,
                    device->arch->info.name);
    *config = cheapest.config;
    return GEMMLET_OK;
}

/* ---- From a configuration to a plan that is ready to launch ---- */

static gemmlet_status make_plan(gemmlet_device *device, const struct shape *given,
                                const struct config *config, bool may_compile, struct plan *plan)
{
    struct shape shape = config->swap ? shape_swapped(given) : *given;
    struct variant variant, packer = pack_variant();
    TRY(variant_derive(config, device->target, (gemmlet_type)shape.type, shape.a.by_rows, shape.b.by_rows,
                       &variant));
    const char *fault = plan_fit(device, &shape, config, &variant, plan);
    if (fault) {
        char text[GEMMLET_CONFIG_SIZE];
        config_format(config, text);
        return FAIL(GEMMLET_ERROR_UNSUPPORTED,
                    "config \"%s\" cannot serve this product, with %" PRId64
                    " bytes of workspace or scratch: %s",
                    text, shape.scratch_limit, fault);
    }
    if (plan->packs_a || plan->packs_b)
        TRY(kernel_get(device, NULL, &packer, false, &plan->packer));
    return kernel_get(device, config, &variant, may_compile, &plan->kernel);
}

gemmlet_status planner_choose(gemmlet_device *device, const struct shape *shape, const char *forced,
                              bool may_compile, struct plan *plan)
{
    struct request request;
    memset(&request, 0, sizeof request);
    request.shape = *shape;
    if (forced)
        TRY(config_parse(forced, &request.forced));

    struct plan_cache *cache = device->plans;
    struct cached *set = cache->sets[hash_bytes(0, &request, sizeof request) % CACHE_SETS];
    pthread_mutex_lock(&cache->lock);
    int way = 0;
    while (way < CACHE_WAYS && memcmp(&set[way].request, &request, sizeof request) != 0)
        way++;
    if (way < CACHE_WAYS)
        *plan = set[way].plan;
    pthread_mutex_unlock(&cache->lock);
    if (way < CACHE_WAYS)
        return GEMMLET_OK;

    struct config config = request.forced;
    if (!forced)
        TRY(cheapest_config(device, shape, &config));
    TRY(make_plan(device, shape, &config, may_compile, plan));
    pthread_mutex_lock(&cache->lock);
    struct cached *slot = &set[cache->victim++ % CACHE_WAYS];
    memcpy(&slot->request, &request, sizeof request);
    slot->plan = *plan;
    pthread_mutex_unlock(&cache->lock);
    return GEMMLET_OK;
}
