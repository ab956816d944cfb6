/* The table of MMA steps, and which products each is for. */
#include "gemm/family/family.h"

enum {
    SPLIT_SHARED_BYTES =
        8 * SPLIT_F32_THREADS + SPLIT_F32_BAND, /* two words for each thread, and rows' flags */
    SHORTEST_SPLIT_K = 64,     /* from here on, split f32's error is within the bound of a plain f32 sum */
    SHORTEST_CARRY_K = 1 << 17 /* from here on, an i8 sum can reach 2^31 */
};

static const struct repacking hi_lo = {
    SPLIT_F32_BAND,       ARCH_F32,          ARCH_F16,           SPLIT_F32_TILE_K, 2,
    SPLIT_F32_TAIL_BYTES, SPLIT_F32_THREADS, SPLIT_SHARED_BYTES, SPLIT_F32_CELL};

const struct mma_kind mma_kinds[MMA_STEPS] = {
    [MMA_PLAIN] = {.acc_copies = 1, .products = 1, .has_linear = true, .resumes = true},
    [MMA_PROMOTED] =
        {.acc_copies = 1, .extra_rows = 1, .products = 1, .has_linear = true, .waits = true, .resumes = true},
    [MMA_CARRIED] = {.acc_copies = 2, .products = 1},
    [MMA_SPLIT_F32] = {.acc_copies = 1,
                       .extra_sets = 2,
                       .products = 1.5,
                       .has_linear = true,
                       .resumes = true,
                       .form = &hi_lo},
    [MMA_DEQUANT] =
        {.acc_copies = 1, .extra_sets = 1, .products = 1, .has_linear = true, .waits = true, .scales = true},
    [MMA_ROUNDED] = {.acc_copies = 1, .products = 1, .has_linear = true, .scales = true},
    [MMA_BLOCK_SCALED] =
        {.acc_copies = 1, .extra_rows = 1, .products = 1, .has_linear = true, .waits = true, .scales = true},
    /* Its sums take two sets, but the accumulators none until those are rounded. */
    [MMA_WIDENED] = {.acc_copies = 1, .extra_sets = 1, .products = 1, .resumes = true},
};

int mma_step_of(const struct config *c, enum arch_unit unit)
{
    if (c->tensor)
        return arch_mma_depth(unit, ARCH_F32) ? MMA_PLAIN : MMA_WIDENED;
    if (c->dequant || c->scaled)
        return c->scaled ? MMA_BLOCK_SCALED : c->dequant > 1 ? MMA_ROUNDED : MMA_DEQUANT;
    return c->carry ? MMA_CARRIED : c->limbs > 1 ? MMA_SPLIT_F32 : MMA_PLAIN;
}

static gemmlet_status check_scaling(const struct config *c, enum arch_type type,
                                    const struct arch_target_info *target)
{
    bool uses_tma = families[c->family]->uses_tma;
    REQUIRE(c->dequant <= (arch_type_bytes(type) == 2) * (1 + uses_tma) && c->scaled <= (type == ARCH_E4M3),
            "dequant must be 0, or for f16 or bf16 1, or 2 in warpgroup; and scaled 0, or 1 for FP8");
    if (!c->dequant && !c->scaled)
        return GEMMLET_OK;
    if (c->dequant && !arch_mma_depth(target->unit, type))
        return UNSUPPORTED("quantised weights need a matrix instruction for %s, which %s lacks",
                           arch_type_describe(type).name, target->name);
    int depth = c->dequant ? BRICK_K : SCALE_BLOCK;
    REQUIRE(!families[c->family]->reorders_k && c->teams == 1 && c->warps_n == 1 && c->tile_k == depth,
            "it needs multistage or warpgroup, warps of Nx1, one team, and a tile whose k is %d", depth);
    REQUIRE(c->dequant || (is_power_of_two(c->tile_n) && c->tile_n * (operand_count(c) - 1) <= SCALE_BLOCK),
            "scaled=1 needs a tile whose n is a power of two up to 128, or 64 with a gate");
    int most_rows = ARCH_MMA_SIDE * (c->gated || (c->scaled && !uses_tma) ? 1 : 2);
    REQUIRE(c->tile_m <= most_rows * c->warps_m, "the tile's m can be at most %d for each warp", most_rows);
    return GEMMLET_OK;
}

gemmlet_status mma_check(const struct config *c, enum arch_type type, const struct arch_target_info *target)
{
    REQUIRE(c->carry == 0 || (c->carry == 1 && type == ARCH_I8 && c->teams == 1),
            "carry must be 0, or 1 for i8 with one team");
    REQUIRE(c->limbs == 1 || (c->limbs == 2 && type == ARCH_F32), "limbs must be 1, or 2 for f32");
    REQUIRE(c->tensor <= (type == ARCH_F32 && c->family == FAMILY_MULTISTAGE && c->limbs == 1 && !c->gated &&
                          !c->grouped),
            "tensor must be 0, or 1 for f32 in multistage with no limbs, gate or groups");
    if (c->tensor && !arch_mma_depth(target->unit, ARCH_F64))
        return UNSUPPORTED("tensor=1 needs tensor cores for f32 or f64, which %s lacks", target->name);
    TRY(check_scaling(c, type, target));
    if (c->limbs == 1)
        return GEMMLET_OK;
    if (target->unit == ARCH_UNIT_NONE || (target->features & ARCH_FLUSHING_MMA))
        return UNSUPPORTED("limbs need tensor cores that keep f16 subnormals, which %s lacks", target->name);
    REQUIRE(
        !families[c->family]->reorders_k && operand_count(c) == 2 && c->tile_k == 2 * SPLIT_F32_TILE_K &&
            is_power_of_two(c->tile_n),
        "limbs need multistage or warpgroup, one product, and a tile whose n is a power of two and whose k is %d",
        2 * SPLIT_F32_TILE_K);
    REQUIRE(!families[c->family]->uses_tma || c->tile_m == ARCH_MMA_SIDE * c->warps_m,
            "with limbs, the tile's m must be %d for each warp", ARCH_MMA_SIDE);
    return GEMMLET_OK;
}

bool could_wrap(const struct plan_key *key)
{
    return key->type == ARCH_I8 && key->c.type != GEMMLET_I32 && key->k >= SHORTEST_CARRY_K;
}

const char *mma_fault(int step, const struct plan_key *key)
{
    if (step == MMA_SPLIT_F32 &&
        (key->precision != GEMMLET_PRECISION_SPLIT || (key->k > 0 && key->k < SHORTEST_SPLIT_K)))
        return "limbs=2 needs GEMMLET_PRECISION_SPLIT (type=split), a k of at least 64, and no GEMMLET_BATCH_INVARIANT";
    if ((step == MMA_DEQUANT || step == MMA_ROUNDED) != is_bricks(key->scaling))
        return "dequant serves every product of packed weights, and no other";
    if (step == MMA_ROUNDED && (key->invariant || (key->type == ARCH_F16 && key->scaling == SCALING_MXFP4)))
        return "dequant=2 rounds the weights, which GEMMLET_BATCH_INVARIANT forbids, and so does MXFP4's range in f16";
    if ((step == MMA_BLOCK_SCALED) != (key->scaling >= SCALING_BLOCKS))
        return "scaled=1 serves every product with scale_a and scale_b, and no other";
    if (step != MMA_CARRIED && could_wrap(key))
        return "a float C from i8 needs carry=1 from a k of 131072 on, or its sums could wrap";
    return NULL;
}

bool mma_is_candidate(const struct config *config, const struct plan_key *key)
{
    return config->carry == could_wrap(key) && (config->dequant || config->scaled) == !!key->scaling &&
           (config->limbs == 1 || key->precision == GEMMLET_PRECISION_SPLIT);
}

int64_t kernel_depth(const struct variant *variant, int64_t k)
{
    const struct repacking *form = repacking_of(variant);
    return form ? form->k_copies * round_up(k, form->k_multiple) : k;
}

struct form_params form_params_of(const struct repacking *form, const struct problem *packed)
{
    struct form_params p = {.patch_rows = (int)divide_up(packed->m, LEAST_PATCH_ROWS),
                            .patch_cols = (int)divide_up(packed->n, PATCH_COLS),
                            .count = (int)packed->count};
    for (int o = OPERAND_A; o <= OPERAND_B; o++) {
        const struct matrix *copy = &packed->operands[o];
        p.tails[o] =
            (struct row_tails){copy->data + copy->ld - form->tail_bytes, copy->stride, (uint32_t)copy->ld};
        if (o == verdicts_follow(packed->a.stride == 0))
            p.verdicts = copy->data + packed->count * (o == OPERAND_A ? packed->m : packed->n) * copy->ld + 1;
    }
    return p;
}
