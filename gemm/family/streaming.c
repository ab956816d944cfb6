/* The streaming family: its constraints, and its cost. */
#include "gemm/family/family.h"
#include "gemm/problem/types.h"

static gemmlet_status derive_streaming(const struct config *c, const struct arch_target_info *target,
                                       struct variant *v)
{
    int bytes = element_size(v);
    derive_steps(v, target);
    if (bytes == 1 && (!v->uses_mma || v->mma != MMA_PLAIN))
        return UNSUPPORTED(
            "the streaming family has no carry, and takes 8-bit inputs only where a warp has tensor cores for them");
    REQUIRE(is_power_of_two(c->tile_m) && is_power_of_two(c->tile_n) && is_power_of_two(c->tile_k) &&
                c->warps_n == 1 && c->stages == 2 && c->teams == 1,
            "streaming needs powers of two for tile, warps of Nx1, stages=2 and one team");
    int slices = v->uses_mma ? arch_mma_slices(target->unit) : 1;
    if (v->uses_mma) { /* a lane's slice of a step is at least one vector of each of its rows */
        int passes = (int)max64(1, slices * VEC_BYTES / bytes / v->step_k);
        v->step_k *= passes;
        v->step_words *= passes;
    }
    /* In a tile that is narrower than FMA's fragment, a lane has one row of squares, and lanes split k. */
    bool narrow = !v->uses_mma && c->tile_n < v->frag_n;
    int least_m = narrow ? FMA_SIDE : v->frag_m, least_n = narrow ? FMA_SIDE : v->frag_n;
    REQUIRE(!narrow || c->tile_m <= target->lanes * FMA_SIDE,
            "the tile's m is %d, but with an n under %d it can be at most %d", c->tile_m, v->frag_n,
            target->lanes * FMA_SIDE);
    int lane_slices = narrow ? target->lanes * FMA_SIDE / c->tile_m : 1, depth = v->step_k * lane_slices;
    REQUIRE(c->tile_m >= least_m && c->tile_n >= least_n && c->tile_k >= depth && c->tile_k <= 8 * depth,
            "the tile must be at least %dx%dx%d, and its k at most %d", least_m, least_n, depth, 8 * depth);
    int frags = (int)divide_up(c->tile_m, v->frag_m), slice = v->step_k / slices;
    REQUIRE(c->warps_m >= frags, "the tile's m is %d, which takes at least %d warps", c->tile_m, frags);
    struct operand *a = &v->operands[OPERAND_A], *b = &v->operands[OPERAND_B];
    a->frags = narrow ? 1 : frags;
    b->frags = c->tile_n / least_n;
    v->steps = c->tile_k / depth;
    v->frags_m = 1;
    v->frags_n = (int)divide_up(c->tile_n, v->frag_n);
    for (struct operand *input = a; input <= b; input++) {
        int rows = input->frags * v->step_words * 4 / bytes / slice; /* of a lane */
        REQUIRE(rows >= 2 || bytes >= 4,
                "a lane must read at least two rows: the tile's m and n must be at least %d",
                2 * ARCH_MMA_SIDE);
        input->copies = rows * slice / (int)min64(input->k_major ? slice : rows, VEC_BYTES / bytes);
    }
    derive_accumulators(v, target->lanes);

    /* FMA's patches, and RDNA3's, are too large to hold as f32. */
    v->rounds = bytes == 2 && v->products == 1 && slices > 1 ? BOTH_INPUTS : 0;
    v->threads = v->team_threads;
    v->acc_threads = frags * target->lanes;
    v->stage_bytes = (int)round_up(c->tile_m * (c->tile_n * lane_slices + 1) * v->acc_bytes, 128);
    if (target->features & ARCH_CLUSTERS)
        v->reduction_bytes =
            (int)round_up(v->frags_n, ARCH_MAX_CLUSTER) * v->products * v->frag_words * 4 * v->acc_threads;
    v->shared_bytes = c->warps_m * v->stage_bytes + frags * v->staging_bytes + v->reduction_bytes + 8;
    /* Shifting a step of narrow elements into place takes the registers of three. */
    int registers = (a->frags * b->frags + (v->products - 1) * v->frags_n) * v->frag_words +
                    (int)max64(v->steps, bytes < 4 ? 3 : 1) * (a->frags + b->frags) * v->step_words + 40;
    /* Loads of elements take more for their addresses, and more again on AMD. */
    return fit_registers(v, target, registers, bytes == 2 ? 16 : target->vendor == ARCH_AMD ? 112 : 48);
}

static const char *streaming_fault(const struct config *c)
{
    return c->cluster_m != 1 || c->cluster_n != 1 ? "streaming has clusters only along k" : NULL;
}

/* ---- Cost ---- */

static double load_time(const struct job *job, const struct side *s)
{
    /* Across k, a lane's runs are an eighth of the tile's rows, which fill a vector from 128 bytes on. */
    double bytes = element_size(job->variant);
    double runs =
        s->k_major || (!job->variant->uses_mma && bytes > 2) ? 1 : larger(1, 64 / (s->rows * bytes));
    double rows = s->inside + s->rows / 8; /* a load takes a little time even outside the matrix */
    /* Unaligned, wide elements load one by one. Narrow ones are shifted, in both inputs, but bytes across k
     * load one by one too. */
    double shifting = bytes == 1 && !s->k_major ? 3 : 0.5;
    double unaligned = bytes < 4 ? !(job->a.aligned && job->b.aligned) * shifting : !s->aligned * 4 / bytes;
    return rows * job->row_bytes * job->rate->stream_byte * runs * (1 + unaligned) * (1 + s->rounded);
}

/* The warps take tiles of k in turn. Each loads a whole tile at once if it can, and else step by step. */
static struct block_cost streaming_cost(const struct job *job)
{
    const struct variant *v = job->variant;
    bool wide = element_size(v) >= 4, aligned = wide || (job->a.aligned && job->b.aligned);
    double products = tile_products(job) * product_time(job),
           by_steps = job->rate->latency * smaller(v->steps, ceil(job->k * v->steps / v->tile_k));
    return (struct block_cost){
        .busy = products + load_time(job, &job->a) + load_time(job, &job->b),
        .wait = (aligned ? job->rate->latency : by_steps) / v->warps_m,
        .products = products,
        .tiles_in_flight = v->warps_m,
        /* A warp waits for its first tile with nothing else in flight. */
        .start = job->rate->block_start +
                 (wide || (aligned && job->k == job->k_tiles * v->tile_k) ? job->rate->latency : by_steps),
        .epilogue = rolled_epilogue_time(job)};
}

const struct family streaming_family = {
    .derive = derive_streaming,
    .launch_fault = streaming_fault,
    .cost = streaming_cost,
    .clusters = (const int[][3]){{1, 1, 2}, {1, 1, 3}, {1, 1, 4}, {1, 1, 5}, {1, 1, 6}, {1, 1, 8}, {0}},
    .most_split_waves = 3,
    .further_side = ARCH_A,
    .rearranges = true,
    .reorders_k = true};
