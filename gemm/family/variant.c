/* From a configuration to its kernel: what holds for every family. */
#include "gemm/family/family.h"
#include "gemm/problem/types.h"

enum { LONGEST_TILE = 512 };

const struct family *const families[FAMILY_PACK] = {[FAMILY_MULTISTAGE] = &multistage_family,
                                                    [FAMILY_WARPGROUP] = &warpgroup_family,
                                                    [FAMILY_STREAMING] = &streaming_family,
                                                    [FAMILY_TINY] = &tiny_family,
                                                    [FAMILY_SHALLOW] = &shallow_family};

int64_t owned_bytes(const struct variant *v, int cluster_k)
{
    return divide_up(v->frags_n, cluster_k) * (v->acc_words / v->frags_n) * 4 * v->acc_threads;
}

struct split_room split_room(const struct config *c, const struct variant *v, int64_t tiles)
{
    int64_t owners = families[c->family]->uses_tma ? c->cluster_k : min64(c->cluster_k, v->frags_n);
    int64_t blocks = tiles * c->cluster_m * c->cluster_n * owners;
    return (struct split_room){round_up(blocks * c->warps_m * c->warps_n * 8, SCRATCH_ALIGNMENT),
                               blocks * owned_bytes(v, c->cluster_k)};
}

const char *launch_fault(const struct config *c, const struct variant *v)
{
    const char *fault =
        groups_launch_fault(c) ? groups_launch_fault(c) : families[c->family]->launch_fault(c);
    if (!fault && c->width &&
        (!v->narrowest || v->products > 1 || mma_kinds[v->mma].extra_sets || mma_kinds[v->mma].scales ||
         c->cluster_k > 1))
        return "a width is for warpgroup, with no gate, limbs, dequant, scaled or cluster along k";
    if (!fault && c->dequant && c->cluster_n > 1)
        return "the blocks of a cluster cannot share quantised weights";
    if (!fault && c->width &&
        (c->width % WIDTH_STEP != 0 || c->width > c->tile_n || c->width <= c->tile_n - WIDTHS * WIDTH_STEP))
        return "the width must be a multiple of 8, from the tile's n down to 56 less";
    if (!fault && c->split > 1 && v->never_splits)
        return "a lean kernel with over 128 accumulators a thread cannot split k";
    if (!fault && c->cluster_k > 1 && c->cluster_k * owned_bytes(v, c->cluster_k) > v->reduction_bytes)
        return "it has too many accumulators, or too little shared memory, for a cluster along k";
    return fault;
}

const char *product_fault(const struct plan_key *key, const struct config *c, const struct variant *v)
{
    const struct family *family = families[c->family];
    if (c->gated != ((key->terms & TERM_GATE) != 0))
        return c->gated ? "gated=1 is only for a product with a gate, b2"
                        : "gated=0 cannot serve a gate: a product with b2 needs gated=1";
    if ((c->gated || c->dequant) && c->swap != (further_side(c) == ARCH_A))
        return c->dequant ? "dequant needs swap=1"
                          : "a gated kernel needs swap=1 if it is streaming, and otherwise swap=0";
    const char *fault = groups_fault(key, c, v);
    fault = fault ? fault : mma_fault(v->mma, key);
    if (!fault && key->invariant && (c->split > 1 || c->cluster_k > 1 || family->reorders_k))
        return "it divides k or adds it otherwise than the usual kernels, which GEMMLET_BATCH_INVARIANT forbids";
    if (!fault && key->invariant && (c->full || c->tensor))
        return "full=1 and tensor=1 add otherwise than the type's usual kernels, which GEMMLET_BATCH_INVARIANT forbids";
    if (!fault && key->follows_panel && c->full != key->is_full)
        return "a complex product's panels must agree on full";
    return fault;
}

gemmlet_status target_multiplies(const struct arch_target_info *target, enum arch_type type)
{
    if (!arch_type_describe(type).needs_mma || arch_mma_depth(target->unit, type) > 0 ||
        has_dot(target, type))
        return GEMMLET_OK;
    return UNSUPPORTED("%s has no matrix instruction for %s inputs", target->name,
                       type == ARCH_E4M3 ? "fp8 (e4m3 or e5m2)" : kernel_type_name(type));
}

/* Sets what follows from the registers that a thread ends up with. */
static void derive_gather(struct variant *v, const struct arch_target_info *target)
{
    int warps = (int)divide_up((int64_t)v->blocks * v->threads, 4L * target->lanes); /* on a register file */
    int registers = v->consumer_registers ? v->consumer_registers
                                          : target->processor_registers / 4 / target->lanes / warps;
    int spare = (int)min64(registers, target->thread_registers) - v->acc_words - 40;
    v->gather_loads = spare >= 144 && v->acc_words <= 64 ? 32 : 16;
    while (v->gather_loads > 2 && 4 * v->gather_loads > spare)
        v->gather_loads /= 2;
}

/* What follows quantised weights must still start where a swizzle's pattern does. */
static int tile_bytes(const struct variant *v, const struct operand *operand)
{
    int padding = v->by_elements * v->tile_k * VEC_BYTES;
    return (int)round_up(operand->rows * v->tile_k * operand->bits / 8 + padding, v->dequant ? 1024 : 1);
}

static bool wants_k_major(const struct config *c, const struct arch_target_info *target,
                          const struct variant *v)
{
    const struct family *family = families[c->family];
    /* Gated kernels, and grouped ones for f64 and TF32, are built for one layout, so that there are fewer. */
    bool is_rare = c->gated || (c->grouped && (v->type == ARCH_F64 || v->type == ARCH_TF32));
    bool takes_any = v->type == ARCH_TF32 && !family->uses_tma && (target->features & ARCH_LDMATRIX);
    return (arch_type_describe((enum arch_type)v->type).needs_mma && !family->rearranges && !takes_any) ||
           repacking_of(v) || c->dequant || (is_rare && !family->any_layout);
}

/* Sets A and B as far as they are the same in every family, and lays a stage out. */
static void list_operands(const struct config *c, bool a_k_major, bool b_k_major, struct variant *v)
{
    /* Packing transposes f32's B if both are K-major: FMA's operands then lie in different register banks. */
    b_k_major = b_k_major && !(c->pack && v->type == ARCH_F32 && !c->tensor && a_k_major &&
                               !families[c->family]->rearranges);
    int bits = arch_type_describe((enum arch_type)v->type).bits;
    v->operands[OPERAND_A] = (struct operand){
        v->type, bits, ARCH_A, c->tile_m, .policy = c->load_a, .k_major = a_k_major || v->k_major_only};
    v->operands[OPERAND_B] = (struct operand){
        v->type, bits, ARCH_B, c->tile_n, .policy = c->load_b, .k_major = b_k_major || v->k_major_only};
    if (c->dequant) /* a stage has room for any format */
        v->operands[OPERAND_A].bits = 8 * LARGEST_BRICK / (BRICK_ROWS * BRICK_K);
    for (int o = 0; o < v->operand_count; o++)
        v->stage_bytes += tile_bytes(v, &v->operands[o > OPERAND_B ? (int)further_side(c) : o]);
}

/* Once the family has derived A and B. A further operand is like the one beside which it stands. */
static void finish_operands(const struct config *c, struct variant *v)
{
    int offset = 0;
    for (int o = 0; o < v->operand_count; o++) {
        struct operand *operand = &v->operands[o];
        if (o > OPERAND_B)
            *operand = v->operands[further_side(c) == ARCH_A ? OPERAND_A : OPERAND_B];
        operand->frag_rows = operand->side == ARCH_A ? v->frag_m : v->frag_n;
        if (!operand->frags)
            operand->frags = operand->side == ARCH_A ? v->frags_m : v->frags_n;
        operand->offset = offset;
        offset += tile_bytes(v, operand);
    }
}

static gemmlet_status check_launch(const struct config *c, int features, const struct variant *v)
{
    REQUIRE(c->swap <= 1 && c->pack <= 1, "swap and pack must be 0 or 1");
    REQUIRE(c->band >= 1 && c->band <= 1024, "band must be from 1 to 1024");
    REQUIRE(c->split >= 1 && c->split <= most_slices(c), "split must be from 1 to %d", most_slices(c));
    double cluster = (double)c->cluster_m * c->cluster_n * c->cluster_k;
    REQUIRE(cluster == 1 || (families[c->family]->clusters && (features & ARCH_CLUSTERS)),
            "clusters need sm_90a, and another family than tiny or shallow");
    REQUIRE(is_power_of_two(c->cluster_m) && is_power_of_two(c->cluster_n) && cluster >= 1 &&
                cluster <= ARCH_MAX_CLUSTER,
            "a cluster has at most 8 blocks, and powers of two along m and n");
    REQUIRE(!launch_fault(c, v), "%s", launch_fault(c, v));
    return GEMMLET_OK;
}

static gemmlet_status derive(const struct config *c, enum arch_target target, bool a_k_major, bool b_k_major,
                             struct variant *v)
{
    struct arch_target_info info = arch_target_describe(target);
    TRY(target_multiplies(&info, (enum arch_type)v->type));
    REQUIRE(c->gated <= 1, "gated must be 0 or 1");
    REQUIRE(max64(c->lean, c->copiers) <= families[c->family]->uses_tma,
            "lean and copiers must be 0, or 1 for warpgroup");
    REQUIRE(c->full <= (v->type == ARCH_TF32 && c->limbs == 1),
            "full must be 0, or 1 for tf32 with no limbs");
    v->type = c->full ? ARCH_F32 : v->type;
    /* Unless the family finds that it cannot. */
    v->uses_mma = v->type != ARCH_F32 || c->limbs > 1 || c->tensor;
    TRY(groups_check(c));
    TRY(mma_check(c, (enum arch_type)v->type, &info));
    REQUIRE(min64(min64(c->tile_m, c->tile_n), c->tile_k) >= 1 &&
                max64(max64(c->tile_m, c->tile_n), c->tile_k) <= LONGEST_TILE,
            "a tile's sides must be from 1 to %d", LONGEST_TILE);
    double threads = (double)c->warps_m * c->warps_n * c->teams * info.lanes;
    REQUIRE(threads >= 1 && threads <= MAX_BLOCK_THREADS,
            "warps and teams make %.0f threads, but a block has 1 to %d", threads, MAX_BLOCK_THREADS);
    REQUIRE(c->stages >= 2 && c->stages <= 32, "stages is %d, but must be from 2 to 32", c->stages);
    v->type = repacking_of(v) ? (int)repacking_of(v)->to : v->type;
    v->acc_bytes = arch_type_bytes(arch_sum_type((enum arch_type)v->type));
    v->acc_threads = v->team_threads = c->warps_m * c->warps_n * info.lanes;
    v->k_major_only = wants_k_major(c, &info, v);
    list_operands(c, a_k_major, b_k_major, v);

    TRY(families[c->family]->derive(c, &info, v));
    if (v->type == ARCH_TF32 && !v->uses_mma)
        return UNSUPPORTED("the %s family takes tf32 only with full=1", family_name(c->family));
    REQUIRE(v->shared_bytes <= info.shared_bytes, "it needs %d bytes of shared memory, but %s has %d",
            v->shared_bytes, info.name, info.shared_bytes);
    derive_gather(v, &info);
    finish_operands(c, v);
    return check_launch(c, info.features, v);
}

gemmlet_status variant_derive(const struct config *c, enum arch_target target, enum arch_type type,
                              bool a_k_major, bool b_k_major, struct variant *variant)
{
    if (!kernel_type_name(type))
        return UNSUPPORTED("no kernel takes inputs of type %d", (int)type);
    *variant = (struct variant){.family = c->family,
                                .type = (int)type,
                                .mma = mma_step_of(c, arch_target_describe(target).unit),
                                .operand_count = operand_count(c),
                                .products = operand_count(c) - 1,
                                .tile_m = c->tile_m,
                                .tile_n = c->tile_n,
                                .tile_k = c->tile_k,
                                .stages = c->stages,
                                .warps_m = c->warps_m,
                                .warps_n = c->warps_n,
                                .teams = c->teams,
                                .dequant = c->dequant > 0,
                                .grouped = c->grouped,
                                .store_policy = c->store_c};
    gemmlet_status status = derive(c, target, a_k_major, b_k_major, variant);
    if (status == GEMMLET_OK)
        return status;
    char text[GEMMLET_CONFIG_SIZE];
    config_format(c, text);
    return FAIL(status, "config \"%s\": %s", text, gemmlet_last_error());
}

gemmlet_status variant_for(const struct plan_key *key, const struct config *config, enum arch_target target,
                           struct variant *v)
{
    TRY(variant_derive(config, target, (enum arch_type)key->type, key->a.by_rows, key->b.by_rows, v));
    if (key->has_user_epilogue)
        v->epilogue = EPILOGUE_USER;
    else if (families[v->family]->take_linear && mma_kinds[v->mma].has_linear && v->products == 1 &&
             !(key->terms & TERM_PARTIAL) && !key->has_device_scalars && !key->odd_matrix)
        families[v->family]->take_linear(key, config, v);
    return GEMMLET_OK;
}

struct variant pack_variant(const struct variant *product, enum arch_target target, bool reshapes)
{
    const struct repacking *form = repacking_of(product);
    int bits = arch_type_describe(served_type(product)).bits;
    /* Only the size matters, except to a kernel that may round. */
    return (struct variant){.family = FAMILY_PACK,
                            .type = reshapes && bits == 16 ? product->type : 0,
                            .mma = form ? product->mma : MMA_PLAIN,
                            .operands = {{.bits = bits}},
                            .k_major_only = reshapes && !form,
                            .grouped = reshapes && bits == 16, /* for permute.h */
                            /* These three are unused, but compilers warn of dividing by 0. */
                            .acc_bytes = 4,
                            .tile_k = 1,
                            .frag_words = 1,
                            .threads = form ? form->threads : PACK_THREADS,
                            .shared_bytes = form ? form->shared_bytes : 0,
                            .blocks = form && target != ARCH_GFX1150 ? 2 : 1}; /* where two would spill */
}
