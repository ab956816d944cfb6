/* The multistage family: its constraints, and its cost. */
#include <string.h>

#include "gemm/family/family.h"

enum { LONGEST_ROUND = 1024 }; /* FMA instructions in a loop, which the instruction cache should hold */

/* The swizzle spreads the lines that are read together over the banks. ldmatrix, and 16-byte reads of a row
 * each, take eight neighbouring lines. FMA takes every fourth row, or else a single line, of which f64 takes
 * every second vector. Slices of k that are read element by element lie eight lines apart, and are 32 bytes
 * wide; so are the halves of paired lines, which lie four apart. Those of f32 lie four apart, and have 64
 * bytes. What tensor cores take by single elements comes from four neighbouring lines, 32 bytes of each. */
static void derive_tile_layout(struct operand *operand, const struct variant *v, int features)
{
    operand->line_bytes = (operand->k_major ? v->tile_k : operand->rows) * element_size(v);
    operand->copies = operand->rows * v->tile_k * element_size(v) / VEC_BYTES / v->team_threads;
    int line_bits = log2_floor(operand->line_bytes);
    if (v->by_elements) {
        operand->line_bytes += VEC_BYTES;
    } else if (v->uses_mma && element_size(v) >= (operand->k_major ? 8 : 4) && (features & ARCH_LDMATRIX)) {
        operand->key_shift = (int)max64(line_bits, 7) - 5;
        operand->key_mask = SWIZZLE_BITS & ~0x1f;
    } else if (operand->k_major || (v->uses_mma && (features & ARCH_LDMATRIX))) {
        operand->key_shift = (int)max64(line_bits + (v->uses_mma ? 0 : 2), 7) - 4;
        operand->key_mask = SWIZZLE_BITS;
    } else if (element_size(v) == 2 && (features & ARCH_TRANSPOSING_LOAD) &&
               operand->rows <= v->team_threads && operand->policy == ARCH_LOAD_DEFAULT) {
        operand->transposed = 1;
    } else if (v->uses_mma && element_size(v) == 4) {
        operand->key_shift = (int)max64(line_bits + 2, 7) - 6;
        operand->key_mask = SWIZZLE_BITS & ~0x3f;
    } else if (v->uses_mma) {
        operand->paired = element_size(v) == 2 && operand->copies > 1;
        operand->key_shift = line_bits + 3 - operand->paired - 5;
        operand->key_mask = SWIZZLE_BITS & ~0x1f;
    } else if (FMA_SIDE * element_size(v) > VEC_BYTES) {
        operand->key_shift = 7 - 4;
        operand->key_mask = VEC_BYTES;
    }
}

/* How a multistage kernel's warps share a tile. */
static gemmlet_status derive_warp_parts(const struct config *c, const struct arch_target_info *target,
                                        struct variant *v)
{
    if (v->type == ARCH_E4M3 && (target->features & ARCH_WARPGROUPS)) {
        REQUIRE(c->warps_m % 4 == 0 && c->warps_n == 1 && c->teams == 1,
                "FP8 on %s is multiplied by warpgroups, which needs warps of 4x1 or 8x1 and one team",
                target->name);
        return derive_wgmma(c, target, v);
    }
    derive_steps(v, target);
    REQUIRE(v->steps >= 1 && v->steps <= 8, "the tile's k is %d, but must be from %d to %d", c->tile_k,
            v->step_k, 8 * v->step_k);
    v->frags_m = c->tile_m / c->warps_m / v->frag_m;
    v->frags_n = c->tile_n / c->warps_n / v->frag_n;
    REQUIRE(v->frags_m >= 1 && v->frags_n >= 1, "a warp's part of the tile is %dx%d, but a fragment is %dx%d",
            c->tile_m / c->warps_m, c->tile_n / c->warps_n, v->frag_m, v->frag_n);
    derive_accumulators(v, target->lanes);
    /* FMA is quickest if each step is one k of operands that are not K-major, and looks ahead. Copying by
     * elements gives it those from any input, but only a lane with many accumulators can afford the
     * instructions. */
    v->by_elements = !v->uses_mma && element_size(v) == 4 && (target->features & ARCH_ASYNC_COPY) &&
                     v->tile_k == 8 && v->acc_words >= 64 && v->products == 1 && !v->grouped;
    if (v->by_elements) {
        v->operands[OPERAND_A].k_major = v->operands[OPERAND_B].k_major = 0;
        v->step_k = v->lookahead = 1;
        v->step_words = FMA_SIDE;
        v->steps = v->tile_k;
        v->stage_bytes += 2 * v->tile_k * VEC_BYTES;
    }
    int step_fmas = v->uses_mma ? 1 : v->acc_words * 4 / v->acc_bytes * v->step_k;
    v->round_steps = (int)min64(v->steps, max64(1, LONGEST_ROUND / step_fmas));
    return GEMMLET_OK;
}

static bool descends_from_sm_89(const struct arch_target_info *target)
{
    return target->unit == ARCH_UNIT_MMA_FP8 && !(target->features & ARCH_WARPGROUPS);
}

/* What compilers want beyond the registers that a kernel must have, or they spill. */
static int spare_registers(const struct variant *v, const struct arch_target_info *target)
{
    bool is_amd = target->vendor == ARCH_AMD;
    /* Room to load ahead, except for FMA where it has been counted or arch_compute_now keeps the steps apart.
     * On AMD the epilogue of f64, or of two products, needs that room all the same. */
    bool lean = is_amd ? v->acc_bytes == 4 && v->products == 1
                       : target->features & ARCH_ASYNC_COPY && !v->by_elements;
    int spare = !v->uses_mma && lean ? 0 : v->mma == MMA_WIDENED ? 16 : 32;
    if (is_amd && v->mma != MMA_PLAIN)
        spare += held_accumulators(v);
    /* FP8 has code for four pairs of formats, and i8's dot products share their words between many. */
    if (v->type == ARCH_E4M3 ? !v->uses_wgmma : v->type == ARCH_I8 && v->uses_dot)
        spare += 64;
    if (is_amd && target->lanes == 32 && !v->uses_mma)
        spare += lean ? 16 : 64;
    bool crowded = descends_from_sm_89(target) || (!is_amd && spare == 0);
    return spare + (v->grouped && crowded ? 32 : 0);
}

/* The copies' branches would hold up AMD's products, the few that a tile of wide elements has, and those of a
 * 16-bit tile that has an SM to itself. The exception is f64 on sm_89 and its descendants, where it is mostly
 * slow. Teams share their barriers, and so must stay in one loop. */
static bool gains_from_smooth_loop(const struct variant *v, const struct arch_target_info *target)
{
    bool has_few = v->type == ARCH_F64 ? !descends_from_sm_89(target) : element_size(v) == 4 && !v->grouped;
    bool is_alone = element_size(v) == 2 && v->tile_m * v->tile_n > 128 * 128 && v->lookahead && !v->grouped;
    return v->uses_mma && v->teams == 1 && (target->vendor == ARCH_AMD || has_few || is_alone);
}

/* The largest tiles would spill, and FMA's longer main loops leave an image room only for the direct one. */
static void add_ways_out(struct variant *v)
{
    int bytes = element_size(v);
    bool is_roomy = v->acc_words < 128;
    v->has_direct =
        bytes == 2 ? v->frags_n <= 2 * v->chunk_frags : bytes > 2 && (is_roomy || v->type != ARCH_TF32);
    v->has_unaligned = v->has_direct && (v->uses_mma ? is_roomy || bytes == 8 : v->tile_k <= 8);
}

/* Other kernels would spill or outgrow their image, and on CDNA would wait too soon for their usual loads. */
static bool has_room_for_strips(const struct variant *v, const struct arch_target_info *target)
{
    bool crowded = descends_from_sm_89(target) && (v->type == ARCH_E4M3 || v->acc_words >= 128);
    return element_size(v) == 1 && v->products == 1 && !v->grouped && !v->scale_bytes && !crowded &&
           !arch_unit_is_mfma(target->unit);
}

static gemmlet_status derive_multistage(const struct config *c, const struct arch_target_info *target,
                                        struct variant *v)
{
    struct operand *a = &v->operands[OPERAND_A], *b = &v->operands[OPERAND_B];
    bool async = target->features & ARCH_ASYNC_COPY;
    REQUIRE(is_power_of_two(c->tile_m) && is_power_of_two(c->tile_n) && is_power_of_two(c->tile_k) &&
                is_power_of_two(c->warps_m) && is_power_of_two(c->warps_n),
            "multistage needs powers of two for tile and warps");
    REQUIRE(c->stages <= (async ? 8 : 2), "stages is %d, but multistage on %s has at most %d", c->stages,
            target->name, async ? 8 : 2);
    TRY(derive_warp_parts(c, target, v));
    if (v->acc_words >= 128 && v->chunk_frags > 2) { /* which leave few registers */
        v->staging_bytes /= v->chunk_frags / 2;
        v->chunk_frags = 2;
    }
    int round = v->team_threads * VEC_BYTES / element_size(v); /* elements that the team copies at once */
    int shortest = (int)min64(c->tile_m, c->tile_n), longest = (int)max64(c->tile_m, c->tile_n);
    REQUIRE(
        shortest * c->tile_k >= round && longest <= round,
        "%d threads copy %d elements at once, which must be whole lines and no more than an operand's tile",
        v->team_threads, round);
    derive_tile_layout(a, v, target->features);
    derive_tile_layout(b, v, target->features);
    if (c->dequant)
        a->copies = (int)divide_up(c->tile_m / BRICK_ROWS * LARGEST_BRICK / VEC_BYTES, v->team_threads);

    bool plain = (v->mma == MMA_PLAIN || v->mma == MMA_WIDENED) && v->products == 1,
         usual = plain && async && !v->grouped;
    v->has_smooth_loop = plain && gains_from_smooth_loop(v, target);
    if (usual)
        add_ways_out(v);
    v->has_strips = has_room_for_strips(v, target);
    v->never_splits = c->grouped;
    v->threads = v->teams * v->team_threads;
    v->shared_bytes =
        v->teams * (int)max64(v->stages * v->stage_bytes, c->warps_m * c->warps_n * v->staging_bytes) +
        v->stages * v->scale_bytes;
    /* Only small tiles are few enough to gain from a cluster along k. Its barrier follows the ring. */
    if (usual && (target->features & ARCH_CLUSTERS) && v->teams == 1 && v->acc_words <= 32 &&
        element_size(v) > 2) {
        v->reduction_bytes = v->shared_bytes;
        v->shared_bytes += 8;
    }
    REQUIRE(v->scale_bytes <= 4 * v->threads, "scaled=1 needs a thread for each row of each operand's tile");
    int operands = (v->frags_m + v->products * v->frags_n) * v->step_words;
    if (c->dequant) /* a whole stage's weights are decoded at once */
        operands += v->frags_m * v->products * v->steps * v->step_words;
    int widened =
        (v->mma == MMA_WIDENED) * operands;       /* each fragment is held once more, in twice the words */
    if (!v->uses_mma && async && !v->by_elements) /* ptxas loads a fragment just before it is needed */
        operands = (int)min64(operands, 4L * v->step_words);
    int registers = held_accumulators(v) + operands + widened +
                    (async ? 0 : 4 * (a->copies + v->products * b->copies)) + 32;
    /* With so many accumulators, looking ahead makes ptxas spill on sm_100. */
    bool crowded = v->acc_words >= 128 && strcmp(target->name, "sm_100") == 0;
    v->lookahead = v->lookahead && !crowded && registers + operands <= register_limit(v, target);
    return fit_registers(v, target, registers + v->lookahead * operands, spare_registers(v, target));
}

static const char *multistage_fault(const struct config *c)
{
    if (c->cluster_m * c->cluster_n > 1)
        return "multistage has clusters only along k";
    return c->split > 1 && c->teams > 1 ? "multistage teams share their barriers, so they cannot split k"
                                        : NULL;
}

/* For a row-major C of this type, with any addend like it. The terms are bits of enum epilogue_term. */
static enum way_out way_out(const struct variant *v, int c_type, unsigned terms, bool has_vectors)
{
    bool like_sums = c_type == (int)arch_sum_type((enum arch_type)v->type), is_narrow = element_size(v) == 2;
    if (!v->has_direct || terms & ~(TERM_ADDEND | TERM_BIAS_N) || !(like_sums || c_type == v->type))
        return WAY_GENERAL;
    bool is_direct = is_narrow ? !terms && !like_sums : !(terms & TERM_BIAS_N);
    return is_direct && has_vectors ? WAY_DIRECT : v->has_unaligned ? WAY_UNALIGNED : WAY_GENERAL;
}

static bool has_whole_vectors(const struct matrix *matrix, int64_t cols)
{
    int64_t steps = matrix->ld | matrix->stride | cols * (int64_t)gemmlet_type_size(matrix->type);
    return ((uintptr_t)matrix->data | (uintptr_t)steps) % VEC_BYTES == 0;
}

static gemmlet_status multistage_fill_params(struct launch *launch)
{
    const struct problem *p = launch->panel;
    const struct matrix *addend = p->beta != 0 ? addend_of(p) : &p->c;
    if (launch_is_linear(launch) && !p->c.indirect)
        launch->params.gemm.way_out =
            way_out(launch->variant, (int)p->c.type, problem_terms(p),
                    has_whole_vectors(&p->c, p->n) && has_whole_vectors(addend, p->n));
    return GEMMLET_OK;
}

/* ---- Cost ---- */

static bool is_transposed(const struct job *job, const struct side *s)
{
    return job->variant->has_strips && s->gathered && s->alignment >= 4;
}

/* The elements that the average tile of k copies alone. One that is gathered counts for more, as does one of
 * short unaligned lines, and one in a main loop that is made for them for less. Narrow ones take the careful
 * path, which costs as much for any ragged tile. */
static double lone_elements(const struct job *job, const struct side *s)
{
    int bytes = element_size(job->variant);
    double weight =
        job->variant->by_elements ? 0.3
        : is_transposed(job, s)   ? 0.12
        : bytes < 4               ? (s->gathered ? 4 : 2.5 * !s->aligned) + s->ragged * bytes / 2
        : s->gathered
            ? 1.5
            : larger(!s->aligned * (s->k_major && job->row_bytes < CACHE_LINE ? 1.5 : 1), s->ragged);
    return weight * s->rows * job->variant->tile_k;
}

/* 8- and 16-bit elements are too small for cp.async, so a thread also waits for each vector of them. */
static double vector_waits(const struct job *job, const struct side *s)
{
    return is_transposed(job, s) ? 1 : s->gathered ? 4 : !s->aligned;
}

/* FMA loses time to the banks of its registers, and K-major operands leave ptxas less choice of those. These
 * were measured. */
static double bank_conflicts(const struct variant *v)
{
    static const double slowdowns[] = {1.12, 1.18, 1.29};
    return v->uses_mma ? 1 : slowdowns[v->operands[OPERAND_A].k_major + v->operands[OPERAND_B].k_major];
}

/* TF32's products wait while each element of a fragment is rounded, and loaded alone unless ldmatrix can. */
static double fragment_time(const struct job *job, const struct side *s, int warps)
{
    double instructions = job->variant->type != ARCH_TF32 ? 0 : s->k_major ? 2.25 : 3;
    return s->rows * warps * job->variant->tile_k * instructions / 32 * job->rate->instruction;
}

static double epilogue_time(const struct job *job)
{
    const struct plan_key *key = job->key;
    const struct variant *v = job->variant;
    bool adds = key->terms & TERM_ADDEND,
         has_vectors = key->c.aligned && key->n % (VEC_BYTES / element_size(v)) == 0;
    enum way_out way =
        key->activation || key->has_device_scalars || !key->c.by_rows || (key->odd_matrix && key->c.aligned)
            ? WAY_GENERAL
            : way_out(v, key->c.type, (unsigned)key->terms, has_vectors);
    if (way == WAY_GENERAL)
        return rolled_epilogue_time(job);
    double straight = (1 + adds) * v->acc_words * job->rate->straight_word / 2;
    /* With few registers to spare, an addend comes 32 words at a time. Each chunk waits for its biases. */
    if (way == WAY_DIRECT)
        return straight + adds * (v->acc_words > 64 ? v->acc_words / 32 : 1) * job->rate->load_round;
    int chunks = v->frags_m * v->frags_n / v->chunk_frags;
    return 2 * straight +
           (key->terms & TERM_BIAS_N ? max64(chunks, 2 * adds) : 2 * adds) * job->rate->load_round;
}

static struct block_cost multistage_cost(const struct job *job)
{
    const struct rates *rate = job->rate;
    const struct variant *v = job->variant;
    const struct side *a = &job->a, *b = &job->b;
    double read = (a->rows * v->warps_n + b->rows * v->warps_m) * job->row_bytes * rate->shared_read;
    /* Loads take the products' issue slots. */
    double loads = v->uses_mma ? fragment_time(job, a, v->warps_n) + fragment_time(job, b, v->warps_m) : read;
    double products = (tile_products(job) * product_time(job) + loads) * bank_conflicts(v);
    double copy = (a->inside + b->inside) * job->row_bytes * rate->receive_byte;
    double issue = (lone_elements(job, a) + lone_elements(job, b)) * rate->element_copy;

    double waited_rows = a->rows * vector_waits(job, a) + b->rows * vector_waits(job, b);
    double stalls = element_size(v) < 4 ? waited_rows * job->row_bytes / VEC_BYTES / v->team_threads : 0;
    double own_products = products * larger(1, (double)SM_SCHEDULERS / (v->warps_m * v->warps_n));
    double turn = own_products + (1 + stalls) * rate->stage_turn, epilogue = epilogue_time(job);
    return (struct block_cost){.busy = slowest(products + scaling_time(job), read, copy, 0) + issue,
                               .wait = slowest(turn + issue, refill_time(job, 0.5, false), 0, 0),
                               .products = products,
                               .tiles_in_flight =
                                   is_transposed(job, a) || is_transposed(job, b) ? 1 : v->stages - 1,
                               .start = rate->block_start,
                               .epilogue = epilogue,
                               .epilogue_busy = epilogue * v->warps_m * v->warps_n / FILLING_WARPS};
}

const struct family multistage_family = {
    .derive = derive_multistage,
    .launch_fault = multistage_fault,
    .cost = multistage_cost,
    .fill_params = multistage_fill_params,
    .clusters = (const int[][3]){{1, 1, 2}, {1, 1, 4}, {1, 1, 8}, {0}},
    .most_split_waves = 6, /* its blocks share an SM, and take their tiles as they come */
    .further_side = ARCH_B,
    .gathers = true};
