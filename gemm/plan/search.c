/* Tries kernels with each sensible launch, and keeps the one that the cost model likes best. */

#include "gemm/family/family.h"
#include "gemm/family/mma.h"
#include "gemm/plan/cost.h"
#include "gemm/plan/pack.h"
#include "gemm/problem/types.h"

enum { FEWEST_K_TILES = 2, MOST_SLICES = 64 }; /* in a slice of split-K, and of one tile */

enum { SHORT_K = 1024, WRITING_BAND = 4 };

struct search {
    const gemmlet_device *device;
    plan_visitor *visit;
    void *context;

    /* The kernel at hand. */
    bool linear_only;
    struct plan_key key; /* after the swap */
    struct variant general;
};

static void try_launch(const struct search *s, const struct config *config, const struct variant *variant)
{
    struct plan plan;
    if (!launch_fault(config, s->device->target, variant) &&
        !plan_fit(s->device, &s->key, config, variant, &plan))
        s->visit(s->context, &plan, plan_cost(s->device, &s->key, variant, &plan).total);
}

/* With a short k, much of the time goes to writing C, which memory takes faster along its rows. A low band
 * does that, and costs nothing if L2 keeps all of B. */
static bool writes_lead(const struct search *s, const struct grid *grid)
{
    double b_bytes = (double)s->key.n * (double)s->key.k * element_size(&s->general);
    return s->key.c.by_rows && s->key.k <= SHORT_K && grid->tiles > grid->wave && grid->cols > 1 &&
           b_bytes <= (double)s->device->arch->info.cache_bytes / 8;
}

/* Splits that cut the last wave's tiles into half a wave of slices, or into whole waves. */
static void try_splits(const struct search *s, struct config config)
{
    struct grid grid = grid_of(s->device->arch, &config, &s->general, s->key.m, s->key.n, s->key.count);
    int64_t most =
        divide_up(kernel_depth(&s->general, s->key.k), config.tile_k) / config.cluster_k / FEWEST_K_TILES;
    if (grid.wave == 0 || (config.cluster_k > 1 && (most == 0 || grid.tiles > 2 * (int64_t)grid.wave)))
        return;
    struct variant variant = s->general;
    variant_choose_epilogue(&s->key, &config, &variant);
    if (s->linear_only && variant.epilogue != EPILOGUE_LINEAR)
        return;
    if (writes_lead(s, &grid) && config.band == CONFIG_USUAL_BAND)
        config.band = WRITING_BAND;
    try_launch(s, &config, &variant);
    int64_t last = grid.tiles % grid.wave, tried = 1;
    for (int halves = 1; last > 0 && halves <= 2 * families[config.family]->most_split_waves;
         halves += halves == 1 ? 1 : 2) {
        config.split = (int)min64(grid.wave * halves / 2 / last, min64(most, MOST_SLICES));
        if (config.split > tried && (halves <= 2 || (config.split <= 8 && config.cluster_k == 1)))
            try_launch(s, &config, &variant);
        tried = max64(tried, config.split);
    }
}

static void try_clusters(const struct search *s, struct config config)
{
    try_splits(s, config);
    for (const int (*cluster)[3] = families[config.family]->clusters; **cluster; cluster++) {
        config.cluster_m = (*cluster)[0];
        config.cluster_n = (*cluster)[1];
        config.cluster_k = (*cluster)[2];
        if (s->key.m > (int64_t)config.tile_m * (config.cluster_m - 1) &&
            s->key.n > (int64_t)config.tile_n * (config.cluster_n - 1))
            try_splits(s, config);
    }
}

static bool packing_is_a_choice(const struct search *s)
{
    return packing_helps(&s->key, &s->general, OPERAND_A) !=
               packing_needed(&s->key, &s->general, OPERAND_A) ||
           packing_helps(&s->key, &s->general, OPERAND_B) != packing_needed(&s->key, &s->general, OPERAND_B);
}

/* As it is and swapped, each also with packing if that is a choice. */
void search_launches(const gemmlet_device *device, const struct plan_key *key, const struct config *kernel,
                     plan_visitor *visit, void *context)
{
    const struct built_in_line *line = kernels_line(device, kernel, key->type);
    struct search s = {
        .device = device, .visit = visit, .context = context, .linear_only = line && !line->general};
    struct config config = *kernel;
    for (int choice = 0; choice < 4 && mma_is_candidate(kernel, key); choice++) {
        config.swap = choice / 2;
        config.pack = choice % 2;
        s.key = plan_key_for(key, config.swap);
        if ((!config.pack || !families[config.family]->uses_tma) &&
            variant_derive(&config, device->target, (enum arch_type)key->type, s.key.a.by_rows,
                           s.key.b.by_rows, &s.general) == GEMMLET_OK &&
            !product_fault(&s.key, &config, &s.general) && (!config.pack || packing_is_a_choice(&s)))
            try_clusters(&s, config);
    }
}

/* ---- The cheapest ---- */

struct cheapest {
    struct config config;
    double cost;
};

static void keep_cheapest(void *context, const struct plan *plan, double cost)
{
    struct cheapest *cheapest = context;
    if (cost < cheapest->cost)
        *cheapest = (struct cheapest){plan->config, cost};
}

static gemmlet_status nothing_serves(const gemmlet_device *device, const struct plan_key *key)
{
    const char *type = kernel_type_name((enum arch_type)key->type);
    struct arch_target_info target = arch_target_describe(device->target);
    TRY(target_multiplies(&target, (enum arch_type)key->type));
    if (gemmlet_type_size((gemmlet_type)key->a.type) != gemmlet_type_size((gemmlet_type)key->b.type))
        return FAIL(
            GEMMLET_ERROR_UNSUPPORTED,
            "GEMMLET_ROUND_INPUT rounds into scratch memory, and %lld bytes are too few for this product",
            (long long)key->scratch_limit);
    if (key->k > (int64_t)1 << 33)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED,
                    "k is %lld, but can be at most 2^30 tiles of a built-in %s kernel", (long long)key->k,
                    type);
    return FAIL(GEMMLET_ERROR_UNSUPPORTED, "no built-in %s kernel for %s fits device %s", type, target.name,
                device->arch->info.name);
}

gemmlet_status search_cheapest(const gemmlet_device *device, const struct plan_key *key,
                               struct config *config)
{
    struct cheapest cheapest = {.cost = INFINITY};
    for (const struct built_in_line *line = device->lines; line < device->lines + device->line_count; line++)
        if (line->types >> key->type & 1)
            search_launches(device, key, &line->config, keep_cheapest, &cheapest);
    *config = cheapest.config;
    return config->family ? GEMMLET_OK : nothing_serves(device, key);
}
