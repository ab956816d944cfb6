/* Fitting a configuration to a shape: its panels and its scratch memory. */
#include "gemm/plan/plan.h"

#include "gemm/family/family.h"

enum {
    LONGEST_PANEL = 1 << 30, /* kernels hold rows, columns and work tiles in ints */
    FEWEST_K_TILES = 2       /* in a panel of k */
};

/* The length of the fewest equal panels of whole tiles that are at most `longest`, or else 0. */
static int64_t even_panel(int64_t rows, int64_t tile, int64_t longest)
{
    if (rows <= longest)
        return rows;
    return longest < tile ? 0 : round_up(divide_up(rows, divide_up(rows, longest / tile * tile)), tile);
}

static void fit_launch_limits(struct draft *d)
{
    struct plan *plan = &d->plan;
    const struct config *c = &plan->config;
    const struct repacking *form = repacking_of(&d->variant); /* whose fix-up has a block for each cell */
    int64_t cells = form ? divide_up(c->tile_m, form->cell) * divide_up(c->tile_n, form->cell) : 1;
    int64_t blocks = min64(d->device->arch->info.max_blocks, LONGEST_PANEL);
    int64_t tiles = max64(1, blocks / (cells * d->grid.cluster * c->split));
    plan->panel_n = even_panel(d->key.n, d->grid.tile_n, min64(tiles * d->grid.tile_n, LONGEST_PANEL));
    tiles /= max64(1, divide_up(plan->panel_n, d->grid.tile_n));
    plan->panel_m = even_panel(d->key.m, d->grid.tile_m, min64(tiles * d->grid.tile_m, LONGEST_PANEL));
    plan->panel_count = min64(d->key.count, tiles / max64(1, divide_up(plan->panel_m, d->grid.tile_m)));
}

static bool covers_c(const struct draft *d)
{
    return d->plan.panel_m == d->key.m && d->plan.panel_n == d->key.n && d->plan.panel_count == d->key.count;
}

/* Panels of C have last waves of their own, for which split-K needs more room. */
static bool fit_split(struct draft *d, bool in_panels)
{
    struct plan *plan = &d->plan;
    const struct config *c = &plan->config;
    int64_t tiles = in_panels && c->split > 1 ? min64(d->grid.tiles, d->grid.wave - 1) : d->grid.split_tiles;
    struct split_room room = split_room(c, &d->variant, tiles);
    plan->slices_at = room.counters;
    plan->partial_at = room.counters + c->split * room.slice;
    plan->scratch_bytes = plan->partial_at;
    return plan->scratch_bytes <= d->key.scratch_limit;
}

/* Halves the panel's longer side until its partial sums take at most half of the room. */
static bool fit_partial(struct draft *d)
{
    struct plan *plan = &d->plan;
    plan->panel_count = 1;
    int64_t room = (d->key.scratch_limit - plan->partial_at) / 2, ld;
    while ((ld = packed_ld(plan->panel_n * d->variant.acc_bytes)) > room / plan->panel_m) {
        bool several_rows = plan->panel_m > d->grid.tile_m, several_cols = plan->panel_n > d->grid.tile_n;
        if (several_rows && (!several_cols || plan->panel_m > plan->panel_n))
            plan->panel_m = round_up(divide_up(plan->panel_m, 2), d->grid.tile_m);
        else if (several_cols)
            plan->panel_n = round_up(divide_up(plan->panel_n, 2), d->grid.tile_n);
        else
            return false;
    }
    plan->scratch_bytes += round_up(plan->panel_m * ld, SCRATCH_ALIGNMENT);
    return true;
}

int64_t fit_input(const struct draft *d, int input, int64_t room, int64_t tile, int64_t *rows)
{
    int64_t longest = *rows, bytes;
    while (longest > 0 && (bytes = packed_bytes(d, input, longest)) > max64(room, 0))
        longest = min64(longest - 1, (int64_t)((double)longest * (double)room / (double)bytes)) / tile * tile;
    *rows = even_panel(*rows, tile, longest);
    return packed_bytes(d, input, *rows);
}

/* Shrinks the panels until their copies fit. Each input may have half the room, or all the other leaves. */
static bool fit_packing(struct draft *d)
{
    struct plan *plan = &d->plan;
    const struct plan_key *key = &d->key;
    if (plan->panel_k < key->k && !plan->partial_in_c && !fit_partial(d))
        return false;
    int64_t room = key->scratch_limit - plan->scratch_bytes, b = packed_bytes(d, OPERAND_B, plan->panel_n);
    int64_t a = fit_input(d, OPERAND_A, max64(room - b, room / 2), d->grid.tile_m, &plan->panel_m);
    b = fit_input(d, OPERAND_B, room - a, d->grid.tile_n, &plan->panel_n);
    if (plan->panel_m == 0 || plan->panel_n == 0)
        return false;
    int64_t once = (key->a.shared ? a : 0) + (key->b.shared ? b : 0), each = a + b - once;
    if (each > 0)
        plan->panel_count = even_panel(key->count, 1, min64(plan->panel_count, (room - once) / each));
    plan->packed_at[OPERAND_A] = plan->scratch_bytes;
    plan->packed_at[OPERAND_B] = plan->scratch_bytes + a * (key->a.shared ? 1 : plan->panel_count);
    plan->scratch_bytes = plan->packed_at[OPERAND_B] + b * (key->b.shared ? 1 : plan->panel_count);
    return true;
}

/* Makes the draft's plan from `whole`, with that many panels of k. */
static bool fit_panels(struct draft *d, struct plan whole, int64_t panels)
{
    whole.panel_k = min64(d->key.k, round_up(divide_up(d->key.k, panels), whole.config.tile_k));
    d->plan = whole;
    bool fits = fit_packing(d);
    if (!fits || whole.config.split == 1 || covers_c(d))
        return fits;
    d->plan = whole;
    return fit_split(d, true) && fit_packing(d);
}

/* Only the general epilogue can take up partial sums, or add to an unaligned C; and only one product's. */
static bool may_cut_k(const struct draft *d, int64_t panels)
{
    return d->key.k / panels >= (int64_t)FEWEST_K_TILES * d->variant.tile_k && !d->key.invariant &&
           d->variant.products == 1 && mma_kinds[d->variant.mma].resumes &&
           (!d->line || d->line->general || (d->plan.accumulates && d->key.c.aligned && d->key.c.mappable));
}

/* Short panels of k let those of C be large. This tries all of k, then ever less, and keeps the cheapest. */
static bool fit_panels_of_k(struct draft *d)
{
    const struct plan whole = d->plan;
    struct plan best = whole;
    d->cost.total = INFINITY;
    for (int64_t panels = 1; panels == 1 || may_cut_k(d, panels); panels += (panels + 1) / 2) {
        if (!fit_panels(d, whole, panels))
            continue;
        struct cost cost = draft_cost(&built_in_rates, d);
        if (cost.total < d->cost.total)
            best = d->plan, d->cost = cost;
        if (cost.total > 2 * d->cost.total ||
            (d->plan.panel_m == whole.panel_m && d->plan.panel_n == whole.panel_n))
            break;
    }
    d->plan = best;
    return d->cost.total < INFINITY;
}

struct grid draft_grid(const struct draft *d, const struct config *config)
{
    struct batch_size all =
        launch_size(config, key_group_axis(&d->key), (struct batch_size){d->key.m, d->key.n, d->key.count});
    return grid_of(d->device->arch, config, &d->variant, all.m, all.n, all.count, d->key.sm_limit);
}

const char *draft_fit(struct draft *d, const struct config *config)
{
    const struct plan_key *key = &d->key;
    const char *fault = product_fault(key, config, &d->variant);
    int64_t depth = kernel_depth(&d->variant, key->k);
    d->grid = draft_grid(d, config);
    if (fault)
        return fault;
    if (d->variant.shared_bytes > d->device->arch->info.block_shared_bytes)
        return "it needs more shared memory than a block of this device can have";
    if (d->grid.wave == 0)
        return key->sm_limit ? "sm_limit leaves no room for a cluster of that size"
                             : "this device cannot hold a cluster of that size";
    if (depth / config->tile_k > LONGEST_PANEL)
        return "k can be at most 2^30 of its tiles";
    if (families[config->family]->uses_tma && (depth > LONGEST_PANEL || !key->a.mappable || !key->b.mappable))
        return "TMA takes k up to 2^30, and an ld and a stride under 2^40 bytes";

    struct plan *plan = &d->plan;
    *plan = (struct plan){.config = *config, .panel_k = key->k};
    bool holds_sums = key->c.type == (int)arch_sum_type((enum arch_type)key->type) && !key->has_user_epilogue;
    plan->accumulates =
        holds_sums && !(key->terms & ~TERM_ADDEND) && !key->activation && !key->has_device_scalars;
    plan->partial_in_c = plan->accumulates || (holds_sums && !(key->terms & (TERM_ADDEND | TERM_DERIVATIVE)));
    for (int input = OPERAND_A; input <= OPERAND_B; input++)
        plan->packs[input] = packs_input(d, input, config->pack);
    if (config->grouped)
        return fit_groups(d);
    fit_launch_limits(d);
    if (!fit_split(d, !covers_c(d)))
        return "its split needs more scratch memory";
    if (!plan->packs[OPERAND_A] && !plan->packs[OPERAND_B])
        d->cost = draft_cost(&built_in_rates, d);
    else if (!fit_panels_of_k(d))
        return "an input that must be aligned to 16 bytes, transposed, rounded or split needs more scratch memory to be packed into";
    return NULL;
}

gemmlet_status draft_plan(const gemmlet_device *device, const struct plan_key *key,
                          const struct config *config, struct draft *d)
{
    *d = (struct draft){device, plan_key_for(key, config->swap), .fault = NULL};
    d->line = kernels_line(device, config, key->type);
    TRY(variant_for(&d->key, config, device->target, &d->variant));
    d->fault = draft_fit(d, config);
    if (!d->fault)
        return GEMMLET_OK;
    char text[GEMMLET_CONFIG_SIZE];
    config_format(config, text);
    return UNSUPPORTED("config \"%s\" cannot serve this product, with %lld bytes of workspace or scratch: %s",
                       text, (long long)key->scratch_limit, d->fault);
}

struct plan_key adding_key(const struct draft *d)
{
    struct plan_key key = d->key;
    if (!d->plan.partial_in_c)
        key.c = (struct traits){(int32_t)arch_sum_type((enum arch_type)key.type), .by_rows = true,
                                .aligned = true, .mappable = true, .ld_alignment = CACHE_LINE};
    key.terms = TERM_ADDEND;
    key.activation = GEMMLET_ACTIVATION_NONE;
    key.has_user_epilogue = key.has_device_scalars = false;
    key.odd_matrix = !key.c.aligned || !key.c.mappable;
    return key;
}
