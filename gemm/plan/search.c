/* Tries kernels with each sensible launch, and keeps the one that the cost model likes best. */
#include "gemm/plan/search.h"

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/family/variant.h"
#include "gemm/plan/cost_parts.h"
#include "gemm/problem/types.h"

enum { FEWEST_K_TILES = 2, MOST_PARTS = 64 }; /* in a part of a split k, and of one */

enum { SHORT_K = 1024, WRITING_BAND = 4 };

struct search {
    const gemmlet_device *device;
    plan_visitor *visit;
    void *context;
    const double *ceiling; /* launches that surely cost more are not visited; NULL visits all */

    /* The kernel at hand. */
    struct plan_key plan_key; /* after the swap */
    struct variant variant;
    struct bound bound;
};

static void try_launch(struct search *s, const struct config *config, const struct grid *grid)
{
    if (s->ceiling && bound_exceeds(&s->bound, config, grid, *s->ceiling) &&
        plan_stays_whole(s->device, &s->plan_key, config, &s->variant, grid))
        return;
    struct plan plan;
    if (!launch_fault(config, s->device->target, &s->variant) &&
        !plan_fit(s->device, &s->plan_key, config, &s->variant, &plan))
        s->visit(s->context, &plan, plan_cost(s->device, &s->plan_key, &s->variant, &plan).total);
}

/* With a short k, much of the time goes to writing C, which memory takes faster along its rows. A low band
 * does that, and costs nothing if L2 keeps all of B. */
static bool writes_lead(const struct search *s, const struct grid *grid)
{
    double b_bytes = (double)s->plan_key.n * (double)s->plan_key.k * s->variant.element_bytes;
    return s->plan_key.c.by_rows && s->plan_key.k <= SHORT_K && grid->patches > grid->wave &&
           grid->patch_cols > 1 && b_bytes <= (double)s->device->arch->info.cache_bytes / 8;
}

/* Splits that cut the last wave's patches into half a wave of parts, or one, two or three. Blocks that share
 * a processor take their items as they come, and so gain from up to six. */
static void try_splits(struct search *s, struct config config)
{
    struct grid grid =
        grid_of(s->device, &config, &s->variant, s->plan_key.m, s->plan_key.n, s->plan_key.count);
    int64_t most = divide_up(s->plan_key.k, config.tile_k) / config.cluster_k / FEWEST_K_TILES;
    if (grid.wave == 0 || (config.cluster_k > 1 && (most == 0 || grid.patches > 2 * (int64_t)grid.wave)))
        return;
    if (writes_lead(s, &grid) && config.band == CONFIG_USUAL_BAND)
        config.band = WRITING_BAND;
    try_launch(s, &config, &grid);
    int64_t last = grid.patches % grid.wave, tried = 1;
    int most_halves = config.family == FAMILY_MULTISTAGE ? 12 : 6;
    for (int halves = 1; last > 0 && halves <= most_halves; halves += halves == 1 ? 1 : 2) {
        config.split = (int)min64(grid.wave * halves / 2 / last, min64(most, MOST_PARTS));
        if (config.split > tried && (halves <= 2 || (config.split <= 8 && config.cluster_k == 1))) {
            grid_split(&grid, config.split);
            try_launch(s, &config, &grid);
        }
        tried = max64(tried, config.split);
    }
}

/* Two short, wide tiles, one above the other. Sharing their B measures up to 30% slower than the cost model
 * expects, and gains next to nothing over the other clusters. */
static bool is_lopsided_pair(const struct config *c)
{
    return c->tile_m == 64 && c->tile_n > 64 && c->cluster_m == 2 && c->cluster_n == 1;
}

static void try_clusters(struct search *s, struct config config)
{
    static const int clusters[][3] = {{2, 1, 1}, {1, 2, 1}, {2, 2, 1}, {4, 1, 1}, {1, 4, 1},
                                      {2, 1, 2}, {1, 2, 2}, {1, 1, 2}, {1, 1, 3}, {1, 1, 4},
                                      {1, 1, 5}, {1, 1, 6}, {1, 1, 8}};
    try_splits(s, config);
    for (size_t i = 0; i < COUNT_OF(clusters) && config.family != FAMILY_MULTISTAGE; i++) {
        config.cluster_m = clusters[i][0];
        config.cluster_n = clusters[i][1];
        config.cluster_k = clusters[i][2];
        if (!is_lopsided_pair(&config) && s->plan_key.m > (int64_t)config.tile_m * (config.cluster_m - 1) &&
            s->plan_key.n > (int64_t)config.tile_n * (config.cluster_n - 1))
            try_splits(s, config);
    }
}

/* As it is and swapped, each also with packing if that is a choice. */
static void try_kernel(struct search *s, const struct plan_key *plan_key, struct config config)
{
    if (config.gated != ((plan_key->terms & TERM_GATE) != 0) || (config.limbs > 1 && !plan_key->may_cleave) ||
        config.carry != plan_key_needs_carry(plan_key))
        return;
    for (int choice = 0; choice < 4; choice++) {
        config.swap = choice / 2;
        config.pack = choice % 2;
        const struct plan_key *o = &s->plan_key;
        s->plan_key = plan_key_for(plan_key, &config);
        bool may_pack = config.family != FAMILY_WARPGROUP && config.limbs == 1 &&
                        (packing_helps(o, &config, &o->a) || packing_helps(o, &config, &o->b));
        if ((config.pack && !may_pack) ||
            variant_derive(&config, s->device->target, (enum arch_type)o->type, o->a.by_rows, o->b.by_rows,
                           &s->variant) != GEMMLET_OK)
            continue;
        if (s->ceiling)
            bound_prepare(&s->bound, s->device, o, &s->variant, &config);
        if (!s->ceiling || s->bound.least <= *s->ceiling)
            try_clusters(s, config);
    }
}

void search_launches(const gemmlet_device *device, const struct plan_key *plan_key,
                     const struct config *config, plan_visitor *visit, void *context)
{
    struct search s = {.device = device, .visit = visit, .context = context};
    try_kernel(&s, plan_key, *config);
}

/* ---- The cheapest ---- */

struct cheapest {
    struct config config;
    double cost;
    int line;      /* of the catalogue, which settles equal costs */
    int next_line; /* that is being tried */
};

static void keep_cheapest(void *context, const struct plan *plan, double cost)
{
    struct cheapest *cheapest = context;
    if (cost < cheapest->cost || (cost == cheapest->cost && cheapest->next_line < cheapest->line))
        *cheapest = (struct cheapest){plan->config, cost, cheapest->next_line, cheapest->next_line};
}

/* The line whose tiles have the least to load on one processor, which is a likely winner. */
static int likely_line(const gemmlet_device *device, const struct plan_key *plan_key,
                       const struct built_in_line *lines, int count)
{
    int64_t longer = max64(plan_key->m, plan_key->n), shorter = min64(plan_key->m, plan_key->n);
    int likeliest = 0;
    double least = INFINITY;
    for (int i = 0; i < count; i++) {
        const struct config *c = &lines[i].config;
        int64_t tiles = divide_up(longer, c->tile_m) * divide_up(shorter, c->tile_n) * plan_key->count;
        double rows = (double)divide_up(tiles, device->arch->info.processors) * (c->tile_m + c->tile_n);
        if (c->family == lines[0].config.family && (lines[i].types >> plan_key->type & 1) && rows < least) {
            least = rows;
            likeliest = i;
        }
    }
    return likeliest;
}

static gemmlet_status nothing_serves(const gemmlet_device *device, const struct plan_key *plan_key)
{
    const char *type = kernel_type_name((enum arch_type)plan_key->type);
    struct arch_target_info target = arch_target_describe(device->target);
    TRY(target_multiplies(&target, (enum arch_type)plan_key->type));
    if (gemmlet_type_size((gemmlet_type)plan_key->a.type) !=
        gemmlet_type_size((gemmlet_type)plan_key->b.type))
        return FAIL(
            GEMMLET_ERROR_UNSUPPORTED,
            "GEMMLET_ROUND_INPUT rounds into scratch memory, and %lld bytes are too few for this product",
            (long long)plan_key->scratch_limit);
    if (plan_key->k > (int64_t)1 << 33)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED,
                    "k is %lld, but can be at most 2^30 tiles of a built-in %s kernel",
                    (long long)plan_key->k, type);
    return FAIL(GEMMLET_ERROR_UNSUPPORTED, "no built-in %s kernel for %s fits device %s", type, target.name,
                device->arch->info.name);
}

gemmlet_status search_cheapest(const gemmlet_device *device, const struct plan_key *plan_key,
                               struct config *config)
{
    struct cheapest cheapest = {.cost = INFINITY};
    struct search s = {
        .device = device, .visit = keep_cheapest, .context = &cheapest, .ceiling = &cheapest.cost};
    int count;
    const struct built_in_line *lines = kernels_catalogue(device, &count);
    /* The sooner a cheap launch is found, the more are passed over. */
    int first = likely_line(device, plan_key, lines, count);
    for (int i = 0; i < count; i++) {
        cheapest.next_line = (first + i) % count;
        if (lines[cheapest.next_line].types >> plan_key->type & 1)
            try_kernel(&s, plan_key, lines[cheapest.next_line].config);
    }
    if (!cheapest.config.family)
        return nothing_serves(device, plan_key);
    *config = cheapest.config;
    return GEMMLET_OK;
}
