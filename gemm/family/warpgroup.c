/* The warpgroup family: its constraints, when it takes the linear epilogue, and its cost. */
#include "gemm/family/family.h"
#include "gemm/problem/types.h"

enum {
    GROUP_ROWS = 64,     /* of A, in one wgmma */
    LEAST_STAGING = 2048 /* bytes: two boxes of one fragment of a 32-bit C */
};

/* A thread's registers, with one to four consumer warpgroups. */
static const struct budget {
    int most_accumulators;
    int start, producer, consumer; /* of an even share, and after moving them */
} budgets[] = {{208, 255, 0, 0}, {208, 168, 40, 232}, {128, 128, 32, 160}, {64, 96, 32, 112}};

/* A warp for each producer is enough, unless the consumers need the registers of a whole warpgroup. */
static gemmlet_status share_registers(struct variant *v, const struct arch_target_info *target, int groups)
{
    const struct budget *budget = &budgets[groups - 1];
    int held = held_accumulators(v), registers = held + (v->mma == MMA_ROUNDED ? 112 : 64);
    int most = groups == 3 && held == v->acc_words ? 96 : budget->most_accumulators;
    REQUIRE(held <= most, "a thread would hold %d accumulators, but with %d consumer warpgroups can hold %d",
            held, groups, most);
    bool copies = v->copiers || v->grouped;
    v->threads =
        (4 * groups + (copies ? COPIER_WARPS : v->operand_count + (v->scale_bytes > 0))) * target->lanes;
    v->blocks = blocks_that_fit(v, target, copies && held <= 32 ? 80 : registers);
    if (groups > 1 && registers > budget->start) {
        REQUIRE(!copies || (groups == 2 && (v->copiers || held <= 128)),
                "%d consumer warpgroups with that tile leave copiers too few registers", groups);
        int more = copies ? -24 : held > 192 ? 8 : 0; /* copiers hold what they load */
        v->threads = 4 * (groups + 1) * target->lanes;
        v->producer_registers = budget->producer - 2 * more;
        v->consumer_registers = budget->consumer + more;
    }
    return GEMMLET_OK;
}

static gemmlet_status derive_warpgroup(const struct config *c, const struct arch_target_info *target,
                                       struct variant *v)
{
    if (!(target->features & ARCH_WARPGROUPS))
        return UNSUPPORTED("the warpgroup family needs sm_90a, not %s", target->name);
    if (v->type == ARCH_F32 || v->type == ARCH_F64)
        return UNSUPPORTED("the warpgroup family takes f16, bf16, tf32, i8 and fp8, not %s",
                           kernel_type_name((enum arch_type)v->type));
    int groups = c->teams * c->warps_m / 4;
    REQUIRE(c->warps_m % 4 == 0 && c->warps_n == 1 && c->teams <= 2 && groups <= 2 + c->teams,
            "warpgroup needs warps of 4x1, 8x1 or 12x1, or teams=2 with 4x1 or 8x1");
    TRY(derive_wgmma(c, target, v));
    REQUIRE(!(c->lean || c->copiers) || (element_size(v) == 2 && !repacking_of(v) && v->products == 1),
            "lean and copiers need f16 or bf16, and no gate");
    REQUIRE(!c->copiers || !c->dequant, "copiers cannot load quantised weights");
    REQUIRE(!c->copiers || c->tile_n % 64 == 0, "copiers need a tile whose n is a multiple of 64");
    v->never_splits = c->grouped || (c->lean && v->acc_words > 128);
    v->copiers = c->copiers;
    v->rounds = c->copiers ? BOTH_INPUTS : 0;
    v->turns_a = v->type == ARCH_TF32 && !c->grouped && v->frags_m * 16 + v->acc_words <= 176;
    v->staggers = c->teams == 1 && groups > 1 && !mma_kinds[v->mma].waits && v->mma != MMA_CARRIED &&
                  v->acc_words >= 64;
    v->narrowest = c->tile_n;
    /* Each main loop takes room, so the finest steps go to the layout of a layer's forward product. */
    v->width_steps[true] = WIDTH_STEP * (v->acc_words > 160 ? 2 : 1);
    v->width_steps[false] = WIDTH_STEP * (v->acc_words > 128 ? 4 : 2);
    if (c->grouped && v->products == 1 && element_size(v) == 2 && v->mma == MMA_PLAIN) {
        /* A tile may have any share of its tokens, but with few it waits for its weights all the same. */
        v->width_steps[true] = v->width_steps[false] = 4 * WIDTH_STEP;
        int narrower = c->tile_n > 192 ? 2 : 3; /* loops, for which the image has room */
        v->narrowest = (int)max64(c->tile_n - narrower * v->width_steps[true], min64(c->tile_n, 64));
    }
    v->staging_bytes = (int)max64(v->staging_bytes, LEAST_STAGING);
    /* Many accumulators leave few registers, and two products little room for code. */
    if (v->acc_words > (groups >= 3 ? 64 : 128) || v->products > 1)
        v->chunk_frags = (int)min64(v->chunk_frags, 2);
    int ring_bytes = v->stages * (v->stage_bytes + v->scale_bytes);
    if ((c->lean || c->scaled) && ring_bytes + 4 * groups * v->staging_bytes >= target->shared_bytes) {
        v->chunk_frags = (int)min64(v->chunk_frags, 2); /* half the staging is worth a stage */
        v->staging_bytes = LEAST_STAGING;
    }
    if (element_size(v) == 2 && v->products == 1 && !repacking_of(v) && v->frags_n % v->chunk_frags == 0)
        v->box_frags = v->chunk_frags;
    v->prefetches_early = held_accumulators(v) == v->acc_words;
    v->strip_frags = 1;
    struct operand *a = &v->operands[OPERAND_A], *b = &v->operands[OPERAND_B];
    a->k_major = b->k_major = 0; /* one kernel serves every layout */
    a->line_bytes = WGMMA_ROW_BYTES;
    int widest_box = (int)min64(c->tile_n & -c->tile_n, 64); /* that divides the tile */
    b->line_bytes = v->k_major_only ? WGMMA_ROW_BYTES : widest_box * element_size(v);
    /* A block with an SM to itself gives what the ring leaves to the staging, up to a warp's 32-bit C. */
    int warps = 4 * groups, barriers = 2 * v->stages + TURN_BARRIERS + 1 + 2 * QUEUE_SLOTS + warps;
    int fixed = ring_bytes + QUEUE_SLOTS * VEC_BYTES + (int)round_up(barriers * 8L, VEC_BYTES);
    int64_t spare = min64((target->shared_bytes - fixed) / warps, v->acc_words * 128L) & -LEAST_STAGING;
    if (fixed + warps * v->staging_bytes > target->shared_bytes / 2)
        v->staging_bytes = (int)max64(v->staging_bytes, spare);
    v->shared_bytes = fixed + warps * v->staging_bytes;

    /* The largest tiles never gain from a cluster along k, whose code would be a tenth of the kernel. */
    if (c->teams == 1 && v->acc_words < 96 && !c->copiers && !c->grouped && !repacking_of(v) &&
        !(mma_kinds[v->mma].scales && v->acc_words >= 64))
        v->reduction_bytes = v->stages * v->stage_bytes;
    return share_registers(v, target, groups);
}

static const char *warpgroup_fault(const struct config *c)
{
    if (c->tile_n % (8 * c->cluster_m) != 0)
        return "the blocks of a cluster along m each load a multiple of 8 of the tile's columns";
    if (c->copiers && c->cluster_m * c->cluster_n * c->cluster_k > 1)
        return "copiers cannot share a cluster";
    return c->cluster_k > 1 && c->teams > 1 ? "teams cannot share a cluster along k" : NULL;
}

/* What a lean kernel's linear epilogue serves. */
static bool is_usual_layer(const struct plan_key *key)
{
    const int biases = TERM_BIAS_M | TERM_BIAS_N;
    return key->c.type == key->type && !(key->terms & (TERM_SCALE_M | TERM_SCALE_N)) &&
           (key->terms & biases) != biases && (key->c.by_rows || !(key->terms & TERM_ADDEND));
}

/* What kernel/epilogue/activated.h serves. */
static bool is_usual_activation(const struct plan_key *key)
{
    return key->c.by_rows && key->c.aligned && key->c.mappable && key->n % 8 == 0 &&
           key->activation != GEMMLET_ACTIVATION_GELU_ERF &&
           !(key->terms & TERM_DERIVATIVE && key->terms & (TERM_ADDEND | TERM_SAVE));
}

static void take_linear(const struct plan_key *key, const struct config *c, struct variant *v)
{
    /* Two teams of eight warps have the time to hide an activation, and few enough accumulators for its code.
     */
    bool activates = c->lean && v->teams * v->warps_m == 16 && v->frags_n % 4 == 0;
    bool scales_empty_groups = key_group_axis(key) == GROUPS_K && key->terms & (TERM_SCALE_M | TERM_SCALE_N);
    if (scales_empty_groups || (c->lean && !is_usual_layer(key)) ||
        ((key->activation || key->terms & TERM_SAVE) && !(activates && is_usual_activation(key))))
        return;
    v->lean = c->lean;
    v->activates = activates;
    if (c->lean && !activates && !c->copiers && !c->dequant)
        v->narrowest = (int)max64(v->tile_n - (WIDTHS - 1) * WIDTH_STEP, WIDTH_STEP);
    int64_t most = min64(v->chunk_frags, v->gather_loads >= 8 ? 4 : 2);
    v->strip_frags = (int)min64(v->frags_n & -v->frags_n, most);
    v->epilogue = EPILOGUE_LINEAR;
    int64_t box =
        min64(min64(v->frags_n, 4), v->staging_bytes / 1024); /* so that the staging memory holds two */
    v->box_frags = element_size(v) == 2 && !repacking_of(v) ? 1 << log2_floor(box) : 0;
    v->prefetches_early = v->prefetches_early && v->acc_words <= 128;
}

/* ---- Cost ---- */

enum { GATHERED_LINE = 7 }; /* clocks, by cp.async beside wgmma */

/* A lean kernel has straight-line code, and any 16-bit one for a bias along n. Otherwise biases, scales and
 * the addend each take a turn of the rolled loop over the strips. */
static double linear_terms_time(const struct job *job)
{
    const struct variant *v = job->variant;
    int terms = job->key->terms, strips = v->frags_m * v->frags_n / v->strip_frags;
    if (v->lean || (v->box_frags && terms == TERM_BIAS_N))
        return (__builtin_popcount((unsigned)terms) + 1.5 * !!job->key->activation) * v->acc_words *
               job->rate->straight_word;
    bool addend = terms & TERM_ADDEND, scales = terms & (TERM_SCALE_M | TERM_SCALE_N);
    bool biases = terms & (TERM_BIAS_M | TERM_BIAS_N);
    return strips * job->rate->strip * (biases + scales + addend);
}

static double linear_store_time(const struct job *job)
{
    const struct traits *c = &job->key->c;
    gemmlet_type type = (gemmlet_type)c->type;
    bool straight = stores_straight(job->variant, type);
    if (c->ld_alignment < VEC_BYTES || (straight && !c->by_rows && job->grid.split_tiles > 0) ||
        !c_box_frags(job->variant, job->config->cluster_k, type))
        return rolled_epilogue_time(job);
    double bytes = job->variant->tile_m * job->owned_cols * (double)gemmlet_type_size(type);
    return bytes * job->rate->box_byte * (c->by_rows || straight ? 1 : 1.4);
}

/* A block issues only its slice of the lines that its cluster has in common. */
static double lines_time(const struct rates *rate, const struct side *s)
{
    return s->lines * ((1 + s->misaligned) * rate->tma_line + s->stubby * rate->tma_stub) / s->sharers;
}

/* The instructions that each warp of copiers spends on a tile, in units of a word for every lane. */
static double copied_words(const struct job *job, const struct side *s)
{
    return job->variant->copiers && s->alignment < VEC_BYTES ? s->lines * WGMMA_ROW_BYTES / 4 / s->alignment
                                                             : 0;
}

/* What passes through the copiers' registers comes 64 lines at a time, and they wait for each batch. */
static double copier_batches(const struct job *job, const struct side *s)
{
    return job->variant->copiers && s->alignment == 2 ? ceil(s->lines / 64) : 0;
}

static struct block_cost warpgroup_cost(const struct job *job)
{
    const struct rates *rate = job->rate;
    const struct variant *v = job->variant;
    const struct side *a = &job->a, *b = &job->b;
    double products = tile_products(job) * rate->wgmma * element_size(v) / 2;
    /* Each wgmma reads its own rows of A, unless those are decoded, and all of B from shared memory. */
    double read = a->rows / GROUP_ROWS * (GROUP_ROWS * !v->dequant + b->rows) * job->row_bytes *
                  mma_kinds[v->mma].products;
    double multiply = larger(products, read * rate->shared_read), scaling = scaling_time(job);
    double receive = (a->fullest * a->excess + b->fullest * b->excess) * job->row_bytes * rate->receive_byte;
    /* A warpgroup that waits for its products does one thing after another. */
    double own = (multiply + scaling) * 4 / v->warps_m;
    own = mma_kinds[v->mma].waits ? own + rate->stage_turn / 2 + v->acc_words * rate->promote_word : 0;
    /* One stage is being multiplied, and on average half of another is not yet released. */
    double refill = refill_time(job, 1.5, true);
    double copying = copied_words(job, a) + copied_words(job, b);
    refill += (copier_batches(job, a) + copier_batches(job, b)) * rate->load_round;
    double gathering =
        job->key->terms & TERM_GATHER ? (v->products > 1 && !v->dequant ? a : b)->fullest * GATHERED_LINE : 0;
    return (struct block_cost){
        .busy = slowest(multiply + scaling / 3, larger(gathering, lines_time(rate, a) + lines_time(rate, b)),
                        receive, scaling) +
                copying * rate->copier_word,
        .wait = slowest(rate->stage_turn, refill, rate->tma_box * larger(a->boxes, b->boxes), own),
        .products = products,
        .tiles_in_flight = v->stages - 1,
        .start = rate->warpgroup_start,
        .epilogue = v->epilogue == EPILOGUE_LINEAR ? linear_terms_time(job) + linear_store_time(job)
                                                   : rolled_epilogue_time(job),
        .takes_turns = v->teams > 1};
}

static const int clusters[][3] = {{2, 1, 1}, {1, 2, 1}, {2, 2, 1}, {4, 1, 1}, {1, 4, 1}, {2, 1, 2}, {1, 2, 2},
                                  {1, 1, 2}, {1, 1, 3}, {1, 1, 4}, {1, 1, 5}, {1, 1, 6}, {1, 1, 8}, {0}};

const struct family warpgroup_family = {.derive = derive_warpgroup,
                                        .launch_fault = warpgroup_fault,
                                        .take_linear = take_linear,
                                        .cost = warpgroup_cost,
                                        .fill_params = warpgroup_fill_params,
                                        .clusters = clusters,
                                        .most_split_waves = 3,
                                        .further_side = ARCH_B,
                                        .uses_tma = true,
                                        .any_layout = true};
