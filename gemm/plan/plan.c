/* Fitting a configuration to a shape: its grid, its panels and its scratch memory. */
#include "gemm/plan/plan.h"

#include "core/arithmetic.h"
#include "gemm/family/variant.h"
#include "gemm/kernel/params.h"

/* Kernels hold rows, columns and items in ints. */
enum { LONGEST_PANEL = 1 << 30 };

/* From here on, the error of limbs is within the bound of a plain f32 sum. */
enum { SHORTEST_LIMB_K = 64 };

/* From here on, an i8 sum can reach 2^31. */
enum { SHORTEST_CARRY_K = 1 << 17 };

static struct traits traits_of(const struct matrix *matrix)
{
    int64_t ld = matrix->ld | CACHE_LINE;
    return (struct traits){(int32_t)matrix->type, matrix->by_rows,         matrix_aligned(matrix),
                           matrix->stride == 0,   matrix_mappable(matrix), (int32_t)(ld & -ld)};
}

struct plan_key plan_key_of(const struct problem *problem, int64_t scratch_limit)
{
    struct plan_key plan_key = {problem->m,
                                problem->n,
                                problem->k,
                                problem->count,
                                min64(scratch_limit, SCRATCH_CAP),
                                problem->invariant,
                                problem->may_cleave,
                                (int32_t)problem->type,
                                (int32_t)problem_terms(problem),
                                (int32_t)problem->activation,
                                traits_of(&problem->a),
                                traits_of(&problem->b),
                                traits_of(&problem->c)};
    if (problem->gate.type) {
        struct traits gate = traits_of(&problem->gate);
        plan_key.b.aligned &= gate.aligned;
        plan_key.b.shared &= gate.shared;
        plan_key.b.mappable &= gate.mappable;
    }
    return plan_key;
}

bool plan_key_needs_carry(const struct plan_key *plan_key)
{
    return plan_key->type == ARCH_I8 && plan_key->c.type != GEMMLET_I32 && plan_key->k >= SHORTEST_CARRY_K;
}

int64_t limb_count(int64_t k)
{
    return 2 * round_up(k, LIMB_TILE_K);
}

struct plan_key plan_key_for(const struct plan_key *plan_key, const struct config *config)
{
    struct plan_key seen = *plan_key;
    if (config->limbs > 1) {
        seen.k = limb_count(plan_key->k);
        seen.may_cleave =
            (int16_t)(plan_key->may_cleave && (plan_key->k == 0 || plan_key->k >= SHORTEST_LIMB_K));
    }
    if (!config->swap)
        return seen;
    seen.m = plan_key->n;
    seen.n = plan_key->m;
    seen.a = plan_key->b;
    seen.b = plan_key->a;
    seen.c.by_rows = !plan_key->c.by_rows;
    seen.terms = (int32_t)terms_swapped((unsigned)plan_key->terms);
    return seen;
}

struct grid grid_of(const gemmlet_device *device, const struct config *config, const struct variant *variant,
                    int64_t m, int64_t n, int64_t count)
{
    struct grid grid = {
        .patch_rows = divide_up(m, (int64_t)config->tile_m * config->cluster_m),
        .patch_cols = divide_up(n, (int64_t)config->tile_n * config->cluster_n),
        .cluster = config->cluster_m * config->cluster_n * config->cluster_k,
    };
    grid.wave = kernel_wave(device, variant, grid.cluster);
    grid.patches = grid.patch_rows * grid.patch_cols * count;
    grid_split(&grid, config->split);
    return grid;
}

void grid_split(struct grid *grid, int split)
{
    grid->split_patches = split > 1 && grid->wave > 0 ? grid->patches % grid->wave : 0;
    grid->items = grid->patches + grid->split_patches * (split - 1);
}

int64_t packed_ld(int64_t line_bytes)
{
    return round_up(line_bytes, line_bytes > CACHE_LINE ? CACHE_LINE : PIECE);
}

/* The packed copy of an input, and of a gate that stands beside it. */
struct packing {
    int64_t k, bytes, copies;
    bool by_rows;
};

static bool is_turned(const struct plan_key *o, const struct config *config, const struct traits *input)
{
    enum arch_type type = (enum arch_type)o->type;
    if (only_k_major(config, type))
        return !input->by_rows;
    return input == &o->b && turns_b(config, type, o->a.by_rows, o->b.by_rows);
}

static struct packing packing_of(const struct plan_key *plan_key, const struct config *config,
                                 const struct traits *input)
{
    if (config->limbs > 1)
        return (struct packing){plan_key->k + LIMB_TAIL_BYTES / 2, 2, 1, true};
    bool has_gate = config->gated && input == (config->swap ? &plan_key->a : &plan_key->b);
    return (struct packing){plan_key->k, arch_type_bytes((enum arch_type)plan_key->type), has_gate ? 2 : 1,
                            input->by_rows != is_turned(plan_key, config, input)};
}

static int64_t packed_bytes(struct packing p, int64_t rows)
{
    int64_t bytes = p.by_rows ? rows * packed_ld(p.bytes * p.k) : p.k * packed_ld(p.bytes * rows);
    return p.copies * round_up(bytes, SCRATCH_ALIGNMENT);
}

/* The length of the fewest equal panels of whole patches that are no longer than `longest`. */
static int64_t even_panel(int64_t rows, int64_t patch, int64_t longest)
{
    if (rows <= longest)
        return rows;
    return longest < patch ? 0 : round_up(divide_up(rows, divide_up(rows, longest / patch * patch)), patch);
}

/* The same, for panels that pack into `room`; 0 if not even one patch does. */
static int64_t packed_panel(struct packing p, int64_t rows, int64_t patch, int64_t room)
{
    /* Short rows are mostly padding. Without it in this bound, the loop below would take milliseconds. */
    int64_t row_bytes = p.by_rows ? packed_ld(p.bytes * p.k) : p.bytes * p.k;
    int64_t longest = min64(rows, room / (p.copies * row_bytes));
    if (longest == rows && packed_bytes(p, rows) <= room)
        return rows;
    longest = min64(rows - 1, longest) / patch * patch;
    while (longest > 0 && packed_bytes(p, longest) > room)
        longest -= patch;
    return even_panel(rows, patch, longest);
}

/* The plain kernel that follows one of limbs has a block for each cell. */
static int64_t most_blocks(const gemmlet_device *device, const struct config *c)
{
    int64_t cells = c->limbs > 1 ? divide_up(c->tile_m, LIMB_CELL) * divide_up(c->tile_n, LIMB_CELL) : 1;
    return min64(device->arch->info.max_blocks, LONGEST_PANEL) / cells;
}

static void fit_launch_limits(const gemmlet_device *device, const struct plan_key *plan_key, int cluster,
                              struct plan *plan)
{
    const struct config *c = &plan->config;
    int64_t patch_m = (int64_t)c->tile_m * c->cluster_m, patch_n = (int64_t)c->tile_n * c->cluster_n;
    int64_t patches = max64(1, most_blocks(device, c) / cluster / c->split);
    plan->panel_n = even_panel(plan_key->n, patch_n, min64(patches * patch_n, LONGEST_PANEL));
    patches /= max64(1, divide_up(plan->panel_n, patch_n));
    plan->panel_m = even_panel(plan_key->m, patch_m, min64(patches * patch_m, LONGEST_PANEL));
    plan->panel_count = min64(plan_key->count, patches / max64(1, divide_up(plan->panel_m, patch_m)));
}

static void fit_split(const struct plan_key *plan_key, const struct grid *grid, const struct variant *variant,
                      struct plan *plan)
{
    const struct config *c = &plan->config;
    bool one_launch =
        plan->panel_m == plan_key->m && plan->panel_n == plan_key->n && plan->panel_count == plan_key->count;
    int64_t patches =
        one_launch || c->split == 1 ? grid->split_patches : min64(grid->patches, grid->wave - 1);
    int64_t blocks = patches * grid->cluster;
    plan->sums_at = round_up(blocks * c->warps_m * c->warps_n * 8, SCRATCH_ALIGNMENT);
    plan->a_at = plan->sums_at + blocks * c->split * owned_sum_bytes(variant, c->cluster_k);
    plan->b_at = plan->scratch_bytes = plan->a_at;
}

/* Shrinks the panels until their packed inputs fit. Each input may have half the room, or all that the
 * other leaves. */
static bool fit_packing(const struct plan_key *plan_key, struct plan *plan)
{
    const struct config *c = &plan->config;
    struct packing of_a = packing_of(plan_key, c, &plan_key->a), of_b = packing_of(plan_key, c, &plan_key->b);
    int64_t room = plan_key->scratch_limit - plan->a_at, a = 0;
    int64_t b = plan->packs_b ? packed_bytes(of_b, plan->panel_n) : 0;
    if (plan->packs_a) {
        plan->panel_m =
            packed_panel(of_a, plan->panel_m, (int64_t)c->tile_m * c->cluster_m, max64(room - b, room / 2));
        a = packed_bytes(of_a, plan->panel_m);
    }
    if (plan->packs_b) {
        plan->panel_n = packed_panel(of_b, plan->panel_n, (int64_t)c->tile_n * c->cluster_n, room - a);
        b = packed_bytes(of_b, plan->panel_n);
    }
    if (plan->panel_m == 0 || plan->panel_n == 0)
        return false;
    int64_t once = (plan_key->a.shared ? a : 0) + (plan_key->b.shared ? b : 0), each = a + b - once;
    if (each > 0)
        plan->panel_count = even_panel(plan_key->count, 1, min64(plan->panel_count, (room - once) / each));
    plan->b_at = plan->a_at + a * (plan_key->a.shared ? 1 : plan->panel_count);
    plan->scratch_bytes = plan->b_at + b * (plan_key->b.shared ? 1 : plan->panel_count);
    return true;
}

static bool is_rounded(const struct plan_key *plan_key, const struct traits *input)
{
    return input->type == GEMMLET_F32 && arch_type_bytes((enum arch_type)plan_key->type) == 2;
}

bool packing_helps(const struct plan_key *plan_key, const struct config *config, const struct traits *input)
{
    return plan_key->k > 0 && (config->limbs > 1 || !input->aligned || is_turned(plan_key, config, input) ||
                               is_rounded(plan_key, input));
}

static bool packs(const struct plan_key *plan_key, const struct config *config, const struct traits *input)
{
    bool must = config->family == FAMILY_WARPGROUP || config->limbs > 1 || is_rounded(plan_key, input) ||
                (config->family == FAMILY_STREAMING && is_turned(plan_key, config, input));
    return (must || config->pack) && packing_helps(plan_key, config, input);
}

struct variant plan_packer(const struct plan_key *o, const struct plan *plan)
{
    bool reshapes = (plan->packs_a && is_turned(o, &plan->config, &o->a)) || is_rounded(o, &o->a) ||
                    (plan->packs_b && is_turned(o, &plan->config, &o->b)) || is_rounded(o, &o->b);
    return plan->config.limbs > 1 ? cleave_variant() : pack_variant((enum arch_type)o->type, reshapes);
}

struct plan plan_whole(const struct plan_key *plan_key, const struct config *config)
{
    return (struct plan){.config = *config,
                         .panel_m = plan_key->m,
                         .panel_n = plan_key->n,
                         .panel_count = plan_key->count,
                         .packs_a = packs(plan_key, config, &plan_key->a),
                         .packs_b = packs(plan_key, config, &plan_key->b)};
}

bool plan_stays_whole(const gemmlet_device *device, const struct plan_key *plan_key,
                      const struct config *config, const struct variant *variant, const struct grid *grid)
{
    double blocks = (double)grid->patches * grid->cluster * config->split;
    if (max64(plan_key->m, plan_key->n) > LONGEST_PANEL || blocks > (double)most_blocks(device, config))
        return false;
    struct plan plan = plan_whole(plan_key, config);
    if (!plan.packs_a && !plan.packs_b)
        return true;
    fit_split(plan_key, grid, variant, &plan);
    double a =
        plan.packs_a ? (double)packed_bytes(packing_of(plan_key, config, &plan_key->a), plan_key->m) : 0;
    double b =
        plan.packs_b ? (double)packed_bytes(packing_of(plan_key, config, &plan_key->b), plan_key->n) : 0;
    double count = (double)plan_key->count;
    double packed = a * (plan_key->a.shared ? 1 : count) + b * (plan_key->b.shared ? 1 : count);
    return packed <= (double)(plan_key->scratch_limit - plan.a_at);
}

const char *plan_fit(const gemmlet_device *device, const struct plan_key *plan_key,
                     const struct config *config, const struct variant *variant, struct plan *plan)
{
    bool mapped = config->family == FAMILY_WARPGROUP;
    *plan = plan_whole(plan_key, config);
    struct grid grid = grid_of(device, config, variant, plan_key->m, plan_key->n, plan_key->count);
    if (config->gated != ((plan_key->terms & TERM_GATE) != 0))
        return config->gated ? "gated=1 is only for a product with b2" : "a product with b2 needs gated=1";
    if (config->gated && config->swap != (config->family == FAMILY_STREAMING))
        return "a gated kernel needs swap=1 if it is streaming, and otherwise swap=0";
    if (config->limbs > 1 && !plan_key->may_cleave)
        return "limbs=2 needs GEMMLET_PRECISION_SPLIT, a k of at least 64, and no GEMMLET_BATCH_INVARIANT";
    if (!config->carry && plan_key_needs_carry(plan_key))
        return "a float C from i8 needs carry=1 from a k of 131072 on, or its sums could wrap";
    if (plan_key->invariant &&
        (config->split > 1 || config->cluster_k > 1 || config->family == FAMILY_STREAMING))
        return "it divides k, which GEMMLET_BATCH_INVARIANT forbids";
    if (variant->shared_bytes > device->arch->info.block_shared_bytes)
        return "it needs more shared memory than a block of this device can have";
    if (grid.wave == 0)
        return "this device cannot hold a cluster of that size";
    if (plan_key->k / config->tile_k > LONGEST_PANEL)
        return "k can be at most 2^30 of its tiles";
    if (mapped && (plan_key->k > LONGEST_PANEL || !plan_key->a.mappable || !plan_key->b.mappable))
        return "tensor copies take k up to 2^30, and an ld and a stride under 2^40 bytes";

    fit_launch_limits(device, plan_key, grid.cluster, plan);
    fit_split(plan_key, &grid, variant, plan);
    if (plan->scratch_bytes > plan_key->scratch_limit)
        return "its split needs more scratch memory";
    if (!plan->packs_a && !plan->packs_b)
        return NULL;
    const struct plan unpacked = *plan;
    bool fits = fit_packing(plan_key, plan);
    if (fits && config->split > 1 &&
        (plan->panel_m < plan_key->m || plan->panel_n < plan_key->n || plan->panel_count < plan_key->count)) {
        /* Panels have last waves of their own, for which the split needs more room. */
        fit_split(plan_key, &grid, variant, plan);
        plan->panel_m = unpacked.panel_m;
        plan->panel_n = unpacked.panel_n;
        plan->panel_count = unpacked.panel_count;
        fits = plan->a_at < plan_key->scratch_limit && fit_packing(plan_key, plan);
    }
    return fits
               ? NULL
               : "an input that must be aligned to 16 bytes, transposed, rounded or split needs more scratch memory to be packed into";
}
