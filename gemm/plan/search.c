/* Tries kernels with each sensible launch, and keeps the one that the cost model likes best. */
#include "gemm/family/family.h"
#include "gemm/plan/plan.h"
#include "gemm/problem/types.h"

enum { FEWEST_K_TILES = 2, USUAL_SLICES = 64 };        /* in a slice of split-K, and of one tile */
enum { SHORT_K = 1024, LOW_BAND = 4, HIGH_BAND = 64 }; /* for band_for; the bands in tiles */
enum { LAST_RESORT = 1 << 20 }; /* times the cost of a launch that should serve only if no other can */

#define MOST_SHARING_GAIN 1.4 /* that the model expects of multicast or a low band */
#define LEAST_TF32_GAIN 1.2   /* for which TF32 leaves the launch that f32 would take */

struct search {
    plan_visitor *visit;
    void *context;
    const double *to_beat; /* NULL if every launch is wanted */
    double least;          /* cost of the kernel at hand */
    struct draft draft;    /* with the kernel at hand */
};

/* Blocks that are not persistent spread over every SM, though each soon leaves it. */
static bool passes_limit(const struct draft *d)
{
    const struct config *c = &d->plan.config;
    bool persists = families[c->family]->uses_tma && c->cluster_k == 1;
    return d->key.sm_limit && !persists &&
           divide_up(d->grid.work_tiles, d->variant.teams) * d->grid.cluster > d->key.sm_limit;
}

static void try_launch(struct search *s, const struct config *config)
{
    if (launch_fault(config, &s->draft.variant) || draft_fit(&s->draft, config))
        return;
    double cost = s->draft.cost.total * (passes_limit(&s->draft) ? LAST_RESORT : 1);
    s->least = smaller(s->least, cost);
    s->visit(s->context, &s->draft.plan, cost);
}

/* If L2 can keep all of one input over many waves, the band is that input, and the other is read once. With a
 * short k, much of the time goes to writing C, which memory takes faster along its rows: a low band does that
 * too. */
static int band_for(const struct draft *d, const struct config *c, const struct grid *grid)
{
    double kept = (double)d->device->arch->info.cache_bytes / 4 / element_size(&d->variant) /
                  (double)d->key.k; /* rows */
    bool writes_lead = d->key.c.by_rows && d->key.k <= SHORT_K && 2 * (double)d->key.n <= kept;
    if (c->band != CONFIG_USUAL_BAND || c->grouped || !families[c->family]->cost || grid->cols == 1 ||
        grid->tiles <= (writes_lead ? 1 : 2) * (int64_t)grid->wave)
        return c->band;
    if (writes_lead || (d->key.n < d->key.m && (double)d->key.n <= kept))
        return d->key.k <= SHORT_K / 4 ? LOW_BAND / 2 : LOW_BAND;
    return (double)d->key.m <= kept ? (int)min64(max64(grid->rows * c->cluster_m, c->band), HIGH_BAND)
                                    : c->band;
}

/* No split, and those that cut the last wave's tiles into half a wave of slices, or into whole waves, as far
 * as scratch memory has room. A warp adds its slices one after another, so many pay only if k is slow to
 * multiply. */
static void try_splits(struct search *s, struct config config)
{
    const struct draft *d = &s->draft;
    struct grid grid = draft_grid(d, &config);
    int64_t k_tiles = divide_up(kernel_depth(&d->variant, d->key.k), config.tile_k);
    bool many = families[config.family]->most_slices || element_size(&d->variant) > 2;
    int64_t most =
        min64(k_tiles / config.cluster_k / FEWEST_K_TILES, many ? most_slices(&config) : USUAL_SLICES);
    if (grid.wave == 0 || (config.cluster_k > 1 && (most == 0 || grid.tiles > 2 * (int64_t)grid.wave)))
        return;
    config.band = band_for(d, &config, &grid);
    try_launch(s, &config);
    int64_t last = grid.tiles % grid.wave, tried = 1;
    struct split_room room = split_room(&config, &d->variant, max64(last, 1));
    most = min64(most, (d->key.scratch_limit - room.counters) / room.slice);
    for (int waves = 0; last > 0 && waves <= families[config.family]->most_split_waves; waves++) {
        int64_t slices = min64((waves ? grid.wave * waves : grid.wave / 2) / last, most);
        while (tried < slices && (waves <= 1 || (slices <= 8 && config.cluster_k == 1))) {
            tried = config.split = (int)(tried < USUAL_SLICES ? min64(slices, USUAL_SLICES) : slices);
            try_launch(s, &config);
        }
    }
}

/* The narrowest tiles that cover n with so many columns of clusters, as a configuration's width. Unless B is
 * K-major, its tiles should start on L2's sectors of 32 bytes. */
static int width_for(const struct draft *d, const struct config *c, int64_t cols)
{
    int64_t width = round_up(max64(divide_up(d->key.n, cols * c->cluster_n), d->variant.narrowest),
                             d->key.b.by_rows ? WIDTH_STEP : 2 * WIDTH_STEP);
    return width >= c->tile_n ? 0 : (int)width;
}

/* The widths that spread n evenly over the fewest columns of tiles, or over as many as fill the last wave or
 * one more; and the whole tile, whose rows of C may be better aligned. */
static void try_widths(struct search *s, struct config config)
{
    const struct draft *d = &s->draft;
    try_splits(s, config);
    if (!d->variant.narrowest || d->variant.narrowest == config.tile_n || config.cluster_k > 1 ||
        config.grouped)
        return;
    struct grid grid = draft_grid(d, &config);
    int64_t waves = grid.wave ? divide_up(grid.tiles, grid.wave) : 0, column = grid.rows * d->key.count;
    const int64_t cols[] = {grid.cols, waves * grid.wave / column, (waves + 1) * grid.wave / column};
    for (int i = 0, tried = 0; i < 3 && waves > 0; i++, tried = config.width) {
        config.width = width_for(d, &config, cols[i]);
        if (config.width != tried && d->key.n > (int64_t)config.width * config.cluster_n)
            try_splits(s, config);
    }
}

/* Groups' tiles differ in length, which the model does not see. Measured, only pairs gain: and neither with
 * teams along k, nor beside a gather of rows. */
static bool groups_may_gain(const struct plan_key *key, const struct config *c)
{
    return c->cluster_m * c->cluster_n == 2 &&
           (key_group_axis(key) == GROUPS_K ? c->teams == 1 : !(key->terms & TERM_GATHER));
}

static void try_clusters(struct search *s, struct config config)
{
    s->least = INFINITY;
    try_widths(s, config);
    bool may_win = !s->to_beat || s->least <= MOST_SHARING_GAIN * *s->to_beat;
    /* Without a cluster, the blocks in a GPC share the most lines if their tiles make a square. */
    if (may_win && families[config.family]->uses_tma && s->draft.key.m > LOW_BAND * (int64_t)config.tile_m &&
        s->draft.key.n > config.tile_n && config.band == CONFIG_USUAL_BAND && !config.grouped) {
        struct config square = config;
        square.band = LOW_BAND;
        try_widths(s, square);
    }
    for (const int (*cluster)[3] = families[config.family]->clusters; cluster && **cluster; cluster++) {
        config.cluster_m = (*cluster)[0];
        config.cluster_n = (*cluster)[1];
        config.cluster_k = (*cluster)[2];
        if ((may_win || config.cluster_k > 1) &&
            (!config.grouped || groups_may_gain(&s->draft.key, &config)) &&
            s->draft.key.m > (int64_t)config.tile_m * (config.cluster_m - 1) &&
            s->draft.key.n > (int64_t)config.tile_n * (config.cluster_n - 1) &&
            !launch_fault(&config, &s->draft.variant))
            try_widths(s, config);
    }
}

/* FMA gains less from turning an aligned input than that costs, which the model underrates. */
static bool packing_may_gain(const struct draft *d)
{
    if (!d->variant.uses_mma && d->key.a.aligned && d->key.b.aligned)
        return false;
    return packs_input(d, OPERAND_A, true) != packs_input(d, OPERAND_A, false) ||
           packs_input(d, OPERAND_B, true) != packs_input(d, OPERAND_B, false);
}

/* As it is and swapped, each also with packing if that may gain. */
static void try_kernel(struct search *s, const struct plan_key *key, const struct config *kernel)
{
    struct draft *d = &s->draft;
    const gemmlet_device *device = d->device;
    d->line = kernels_line(device, kernel, key->type);
    struct config config = *kernel;
    for (int choice = 0; choice < 4 && mma_is_candidate(kernel, key) &&
                         !(kernel->copiers && key->a.aligned && key->b.aligned && key->a.type == key->b.type);
         choice++) {
        config.swap = choice / 2;
        config.pack = choice % 2;
        d->plan.config = config;
        const struct plan_key seen = d->key = plan_key_for(key, config.swap);
        if ((!config.pack || !families[config.family]->any_layout) &&
            variant_for(&seen, &config, device->target, &d->variant) == GEMMLET_OK &&
            (!d->line || d->line->general || d->variant.epilogue == EPILOGUE_LINEAR) &&
            !product_fault(&seen, &config, &d->variant) && (!config.pack || packing_may_gain(d)))
            try_clusters(s, config);
    }
}

void search_launches(const gemmlet_device *device, const struct plan_key *key, const struct config *kernel,
                     plan_visitor *visit, void *context)
{
    try_kernel(&(struct search){visit, context, .draft.device = device}, key, kernel);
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

/* Its configuration's family is 0 if nothing serves. */
static struct cheapest find_cheapest(const gemmlet_device *device, const struct plan_key *key, bool full)
{
    struct cheapest cheapest = {.cost = INFINITY};
    struct search s = {keep_cheapest, &cheapest, &cheapest.cost, .draft.device = device};
    for (const struct built_in_line *line = device->lines; line < device->lines + device->line_count; line++)
        if ((line->types >> key->type & 1) && line->config.grouped == !!key_group_axis(key) &&
            line->config.full == full)
            try_kernel(&s, key, &line->config);
    return cheapest;
}

static gemmlet_status nothing_serves(const gemmlet_device *device, const struct plan_key *key)
{
    const char *type = kernel_type_name((enum arch_type)key->type);
    struct arch_target_info target = arch_target_describe(device->target);
    TRY(target_multiplies(&target, (enum arch_type)key->type));
    if (gemmlet_type_size((gemmlet_type)key->a.type) != gemmlet_type_size((gemmlet_type)key->b.type))
        return UNSUPPORTED(
            "GEMMLET_ROUND_INPUT must round this product's input into scratch memory, and %lld bytes are too few",
            (long long)key->scratch_limit);
    if (is_bricks(key->scaling) && !arch_mma_depth(target.unit, (enum arch_type)key->type))
        return UNSUPPORTED("quantised weights need a matrix instruction for %s, which %s lacks", type,
                           target.name);
    if (key_group_axis(key) && key->terms & TERM_GATE && could_wrap(key))
        return UNSUPPORTED("k is %lld, but gated groups of i8 with a float C need it under 131072",
                           (long long)key->k);
    if (key_group_axis(key) && key->scratch_limit == SCRATCH_CAP)
        return UNSUPPORTED(
            "this grouped product is too large for one launch or for 128 MiB of scratch memory");
    if (key_group_axis(key)) /* a plan with ample room has been found */
        return UNSUPPORTED(
            "the workspace or GEMMLET_NO_SCRATCH leaves this grouped product %lld aligned bytes of scratch memory, but "
            "its list of tiles takes up to 16 for each group, and one for each token%s",
            (long long)key->scratch_limit,
            key->is_ordered ? ", and act-order needs a permuted copy of at least one row of A" : "");
    if (key->is_ordered)
        return UNSUPPORTED(
            "weights with act-order need a permuted copy of A, and %lld bytes of scratch memory are too few",
            (long long)key->scratch_limit);
    if (key->k > 1LL << 33)
        return UNSUPPORTED("k is %lld, but can be at most 2^30 tiles of a built-in %s kernel",
                           (long long)key->k, type);
    return UNSUPPORTED("no built-in %s kernel for %s fits device %s", type, target.name,
                       device->arch->info.name);
}

gemmlet_status search_cheapest(const gemmlet_device *device, const struct plan_key *key,
                               struct config *config)
{
    struct cheapest own = find_cheapest(device, key, false), full = find_cheapest(device, key, true);
    /* TF32 must not be slower than f32, and a small gain may be only the model's error. */
    *config = full.cost < LEAST_TF32_GAIN * own.cost ? full.config : own.config;
    return config->family ? GEMMLET_OK : nothing_serves(device, key);
}
