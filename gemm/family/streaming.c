/* The streaming family: its constraints, and its cost. */
#include "gemm/family/family.h"
#include "gemm/problem/types.h"

static gemmlet_status derive_streaming(const struct config *c, const struct arch_target_info *target,
                                       struct variant *v)
{
    if (element_size(v) != 2)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "the streaming family takes f16 and bf16, not %s",
                    kernel_type_name((enum arch_type)v->type));
    REQUIRE(is_power_of_two(c->tile_m) && is_power_of_two(c->tile_n) && is_power_of_two(c->tile_k) &&
                c->warps_n == 1 && c->stages == 2 && c->teams == 1,
            "streaming needs powers of two for tile, warps of Nx1, stages=2 and one team");
    derive_steps(v, target);
    int slices = v->uses_mma ? arch_mma_slices(target->unit) : 1;
    if (v->uses_mma) { /* a lane's slice of a step is at least one vector of each of its rows */
        int passes = (int)max64(1, slices * VEC_BYTES / element_size(v) / v->step_k);
        v->step_k *= passes;
        v->step_words *= passes;
        v->steps = v->tile_k / v->step_k;
    }
    int frags = c->tile_m / v->frag_m, slice = v->step_k / slices;
    v->frags_m = 1;
    v->frags_n = c->tile_n / v->frag_n;
    REQUIRE(frags >= 1 && v->frags_n >= 1 && v->steps >= 1 && v->steps <= 8,
            "the tile must be at least %dx%dx%d, and its k at most %d", v->frag_m, v->frag_n, v->step_k,
            8 * v->step_k);
    REQUIRE(c->warps_m >= frags, "the tile's m is %d, which takes at least %d warps", c->tile_m, frags);
    for (struct operand *input = v->operands; input <= &v->operands[OPERAND_B]; input++) {
        int rows = (input->side == ARCH_A ? frags : v->frags_n) * 2 * v->step_words / slice; /* of a lane */
        REQUIRE(rows >= 2, "a lane must read at least two rows: the tile's m and n must be at least %d",
                2 * ARCH_MMA_SIDE);
        input->copies = rows * slice / (int)min64(input->k_major ? slice : rows, VEC_BYTES / 2);
    }
    derive_accumulators(v, target->lanes);

    v->threads = v->team_threads;
    v->acc_threads = frags * target->lanes;
    v->stage_bytes = (int)round_up(c->tile_m * (c->tile_n + 1) * 4, 128);
    if (target->features & ARCH_CLUSTERS)
        v->reduction_bytes =
            (int)round_up(v->frags_n, ARCH_MAX_CLUSTER) * v->products * v->frag_words * 4 * v->acc_threads;
    v->shared_bytes = c->warps_m * v->stage_bytes + frags * v->staging_bytes + v->reduction_bytes + 8;
    int registers = (frags + v->products - 1) * v->acc_words / v->products +
                    (int)max64(v->steps, 3) * (frags + v->frags_n) * v->step_words + 40;
    return fit_registers(v, target, registers, 16);
}

static const char *streaming_fault(const struct config *c)
{
    return c->cluster_m != 1 || c->cluster_n != 1 ? "streaming has clusters only along k" : NULL;
}

/* ---- Cost ---- */

static double load_time(const struct job *job, const struct side *s)
{
    /* Across k, a lane's runs are an eighth of the tile's rows, which fill a vector from 64 rows on. */
    double runs = s->k_major ? 1 : larger(1, 32 / s->rows);
    double rows = s->inside + s->rows / 8; /* a load takes a little time even outside the matrix */
    return rows * job->row_bytes * job->rate->stream_byte * runs *
           (job->a.aligned && job->b.aligned ? 1 : 1.5);
}

/* The warps take tiles of k in turn. Each loads a whole tile at once if it can, and else step by step. */
static struct block_cost streaming_cost(const struct job *job)
{
    const struct variant *v = job->variant;
    bool aligned = job->a.aligned && job->b.aligned;
    double products = warp_products_time(job),
           by_steps = job->rate->stream_turn * smaller(v->steps, ceil(job->k / v->step_k));
    return (struct block_cost){
        .busy = products + load_time(job, &job->a) + load_time(job, &job->b),
        .wait = (aligned ? job->rate->stream_turn : by_steps) / v->warps_m,
        .products = products,
        .tiles_in_flight = v->warps_m,
        /* A warp waits for its first tile with nothing else in flight. */
        .start = job->rate->block_start +
                 (aligned && job->k == job->k_tiles * v->tile_k ? job->rate->stream_turn : by_steps),
        .epilogue = rolled_epilogue_time(job)};
}

const struct family streaming_family = {
    .derive = derive_streaming,
    .launch_fault = streaming_fault,
    .cost = streaming_cost,
    .clusters = (const int[][3]){{1, 1, 2}, {1, 1, 3}, {1, 1, 4}, {1, 1, 5}, {1, 1, 6}, {1, 1, 8}, {0}},
    .most_split_waves = 3,
    .further_side = ARCH_A,
    .reorders_k = true};
