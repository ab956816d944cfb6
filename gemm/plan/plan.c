/* Fitting a configuration to a shape: its panels and its scratch memory. */
#include "gemm/plan/plan.h"

#include "gemm/family/family.h"
#include "gemm/family/mma.h"
#include "gemm/plan/cost.h"
#include "gemm/plan/pack.h"

enum {
    LONGEST_PANEL = 1 << 30, /* kernels hold rows, columns and work tiles in ints */
    FEWEST_K_TILES = 2       /* in a panel of k */
};

struct fit {
    const gemmlet_device *device;
    const struct plan_key *key;
    const struct variant *variant;
    struct grid grid;       /* of the whole product */
    int64_t tile_m, tile_n; /* of a cluster */
};

/* The length of the fewest equal panels of whole tiles that are no longer than `longest`; 0 if there are
 * none. */
static int64_t even_panel(int64_t rows, int64_t tile, int64_t longest)
{
    if (rows <= longest)
        return rows;
    return longest < tile ? 0 : round_up(divide_up(rows, divide_up(rows, longest / tile * tile)), tile);
}

static void fit_launch_limits(const struct fit *fit, struct plan *plan)
{
    const struct config *c = &plan->config;
    const struct repacking *form = repacking_of(fit->variant); /* whose fix-up has a block for each cell */
    int64_t cells = form ? divide_up(c->tile_m, form->cell) * divide_up(c->tile_n, form->cell) : 1;
    int64_t tiles = max64(1, min64(fit->device->arch->info.max_blocks, LONGEST_PANEL) /
                                 (cells * fit->grid.cluster * c->split));
    plan->panel_n = even_panel(fit->key->n, fit->tile_n, min64(tiles * fit->tile_n, LONGEST_PANEL));
    tiles /= max64(1, divide_up(plan->panel_n, fit->tile_n));
    plan->panel_m = even_panel(fit->key->m, fit->tile_m, min64(tiles * fit->tile_m, LONGEST_PANEL));
    plan->panel_count = min64(fit->key->count, tiles / max64(1, divide_up(plan->panel_m, fit->tile_m)));
}

static bool covers_c(const struct fit *fit, const struct plan *plan)
{
    return plan->panel_m == fit->key->m && plan->panel_n == fit->key->n &&
           plan->panel_count == fit->key->count;
}

/* Panels of C have last waves of their own, for which split-K needs more room. */
static void fit_split(const struct fit *fit, bool in_panels, struct plan *plan)
{
    const struct config *c = &plan->config;
    int64_t blocks =
        fit->grid.cluster *
        (in_panels && c->split > 1 ? min64(fit->grid.tiles, fit->grid.wave - 1) : fit->grid.split_tiles);
    plan->slices_at = round_up(blocks * c->warps_m * c->warps_n * 8, SCRATCH_ALIGNMENT);
    plan->scratch_bytes = plan->partial_at =
        plan->slices_at + blocks * c->split * owned_bytes(fit->variant, c->cluster_k);
}

/* Halves the panel's longer side until its partial sums take at most half of the room. */
static bool fit_partial(const struct fit *fit, struct plan *plan)
{
    plan->panel_count = 1;
    int64_t room = (fit->key->scratch_limit - plan->partial_at) / 2, ld;
    while ((ld = packed_ld(plan->panel_n * fit->variant->acc_bytes)) > room / plan->panel_m) {
        bool rows =
            plan->panel_n <= fit->tile_n || (plan->panel_m > fit->tile_m && plan->panel_m > plan->panel_n);
        if (rows && plan->panel_m <= fit->tile_m)
            return false;
        int64_t *side = rows ? &plan->panel_m : &plan->panel_n;
        *side = round_up(divide_up(*side, 2), rows ? fit->tile_m : fit->tile_n);
    }
    plan->scratch_bytes += round_up(plan->panel_m * ld, SCRATCH_ALIGNMENT);
    return true;
}

/* Shortens an input's panel until its copy fits in `room`, and gives the copy's bytes. */
static int64_t fit_input(const struct fit *fit, int input, int64_t room, struct plan *plan)
{
    int64_t *rows = input == OPERAND_A ? &plan->panel_m : &plan->panel_n,
            tile = input == OPERAND_A ? fit->tile_m : fit->tile_n;
    if (!plan->packs[input])
        return 0;
    int64_t bytes = packed_bytes(fit->key, fit->variant, input, *rows, plan->panel_k), longest = *rows;
    while (bytes > room && longest > 0) {
        longest = min64(longest - 1, (int64_t)((double)longest * (double)room / (double)bytes)) / tile * tile;
        bytes = packed_bytes(fit->key, fit->variant, input, longest, plan->panel_k);
    }
    *rows = even_panel(*rows, tile, longest);
    return packed_bytes(fit->key, fit->variant, input, *rows, plan->panel_k);
}

/* Shrinks the panels until their packed inputs fit. Each input may have half the room, or all that the other
 * leaves. */
static bool fit_packing(const struct fit *fit, struct plan *plan)
{
    const struct plan_key *key = fit->key;
    if (plan->panel_k < key->k && !plan->partial_in_c && !fit_partial(fit, plan))
        return false;
    int64_t room = key->scratch_limit - plan->scratch_bytes;
    int64_t b =
        plan->packs[OPERAND_B] ? packed_bytes(key, fit->variant, OPERAND_B, plan->panel_n, plan->panel_k) : 0;
    int64_t a = fit_input(fit, OPERAND_A, max64(room - b, room / 2), plan);
    b = fit_input(fit, OPERAND_B, room - a, plan);
    if (plan->panel_m <= 0 || plan->panel_n <= 0)
        return false;
    int64_t once = (key->a.shared ? a : 0) + (key->b.shared ? b : 0), each = a + b - once;
    if (each > 0)
        plan->panel_count = even_panel(key->count, 1, min64(plan->panel_count, (room - once) / each));
    plan->packed_at[OPERAND_A] = plan->scratch_bytes;
    plan->packed_at[OPERAND_B] = plan->scratch_bytes + a * (key->a.shared ? 1 : plan->panel_count);
    plan->scratch_bytes = plan->packed_at[OPERAND_B] + b * (key->b.shared ? 1 : plan->panel_count);
    return true;
}

static bool fit_panels(const struct fit *fit, struct plan *plan)
{
    struct plan unpacked = *plan;
    bool fits = fit_packing(fit, plan);
    if (!fits || plan->config.split == 1 || covers_c(fit, plan))
        return fits;
    *plan = unpacked;
    fit_split(fit, true, plan);
    return plan->scratch_bytes < fit->key->scratch_limit && fit_packing(fit, plan);
}

/* The last panel of k takes up the partial sums in the general epilogue, which has room for one product's. */
static bool may_cut_k(const struct fit *fit, const struct config *config)
{
    const struct built_in_line *line = kernels_line(fit->device, config, fit->key->type);
    return !fit->key->invariant && fit->variant->products == 1 && mma_kinds[fit->variant->mma].resumes &&
           (!line || line->general);
}

/* Short panels of k let those of C be large. This tries k's halves, quarters and so on, and keeps the
 * cheapest. */
static bool fit_panels_of_k(const struct fit *fit, struct plan *plan)
{
    const struct plan whole = *plan;
    bool fits = fit_panels(fit, plan);
    if ((fits && plan->panel_m == whole.panel_m && plan->panel_n == whole.panel_n) ||
        !may_cut_k(fit, &plan->config))
        return fits;
    double least = fits ? plan_cost(fit->device, fit->key, fit->variant, plan).total : INFINITY;
    for (int64_t panels = 2; fit->key->k / panels >= (int64_t)FEWEST_K_TILES * whole.config.tile_k;
         panels += (panels + 1) / 2) {
        struct plan cut = whole;
        cut.panel_k = round_up(divide_up(fit->key->k, panels), whole.config.tile_k);
        if (!fit_panels(fit, &cut))
            continue;
        double cost = plan_cost(fit->device, fit->key, fit->variant, &cut).total;
        if (cost < least)
            *plan = cut, least = cost;
        if (cost > 2 * least || (cut.panel_m == whole.panel_m && cut.panel_n == whole.panel_n))
            break;
    }
    return least < INFINITY;
}

const char *plan_fit(const gemmlet_device *device, const struct plan_key *key, const struct config *config,
                     const struct variant *variant, struct plan *plan)
{
    const struct fit fit = {device,
                            key,
                            variant,
                            grid_of(device->arch, config, variant, key->m, key->n, key->count),
                            (int64_t)config->tile_m * config->cluster_m,
                            (int64_t)config->tile_n * config->cluster_n};
    const char *fault = product_fault(key, config, variant);
    int64_t depth = kernel_depth(variant, key->k);
    if (fault)
        return fault;
    if (variant->shared_bytes > device->arch->info.block_shared_bytes)
        return "it needs more shared memory than a block of this device can have";
    if (fit.grid.wave == 0)
        return "this device cannot hold a cluster of that size";
    if (depth / config->tile_k > LONGEST_PANEL)
        return "k can be at most 2^30 of its tiles";
    if (families[config->family]->uses_tma && (depth > LONGEST_PANEL || !key->a.mappable || !key->b.mappable))
        return "TMA takes k up to 2^30, and an ld and a stride under 2^40 bytes";

    *plan = (struct plan){.config = *config,
                          .panel_k = key->k,
                          .partial_in_c = key->c.type == (int)arch_sum_type((enum arch_type)key->type) &&
                                          !(key->terms & (TERM_ADDEND | TERM_DERIVATIVE)) &&
                                          !key->has_user_epilogue};
    for (int input = OPERAND_A; input <= OPERAND_B; input++)
        plan->packs[input] = (config->pack ? packing_helps : packing_needed)(key, variant, input);
    fit_launch_limits(&fit, plan);
    fit_split(&fit, !covers_c(&fit, plan), plan);
    if (plan->scratch_bytes > key->scratch_limit)
        return "its split needs more scratch memory";
    if ((plan->packs[OPERAND_A] || plan->packs[OPERAND_B]) && !fit_panels_of_k(&fit, plan))
        return "an input that must be aligned to 16 bytes, transposed, rounded or split needs more scratch memory to be packed into";
    return NULL;
}

struct plan_key plan_early_key(const struct plan_key *key, const struct plan *plan)
{
    struct plan_key early = *key;
    if (!plan->partial_in_c)
        early.c = (struct traits){(int32_t)arch_sum_type((enum arch_type)key->type), .by_rows = true,
                                  .aligned = true, .mappable = true, .ld_alignment = CACHE_LINE};
    early.terms = TERM_ADDEND;
    early.activation = GEMMLET_ACTIVATION_NONE;
    early.has_user_epilogue = early.has_device_scalars = false;
    early.odd_addend = !early.c.aligned || !early.c.mappable;
    return early;
}
