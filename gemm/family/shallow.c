/* The shallow family: its constraints, its parameters, and its cost. */
#include "gemm/family/family.h"
#include "gemm/problem/types.h"

static gemmlet_status derive_shallow(const struct config *c, const struct arch_target_info *target,
                                     struct variant *v)
{
    int bytes = element_size(v), across = VEC_BYTES / bytes;
    if (bytes == 1 || v->mma != MMA_PLAIN)
        return UNSUPPORTED("the shallow family takes no 8-bit inputs");
    REQUIRE(c->warps_n == 1 && c->warps_m % across == 0 && c->teams == 1 && !c->gated,
            "shallow needs warps of Wx1, with W a multiple of %d, one team and no gate", across);
    REQUIRE(c->stages % 4 == 0 && c->tile_m % (c->stages * c->warps_m) == 0,
            "stages must be a multiple of 4, and the tile's m a multiple of the stages times the warps");
    REQUIRE(c->tile_n == across * target->lanes && c->tile_k % SHALLOW_LOADS == 0,
            "the tile's n must be %d, and its k a multiple of %d", across * target->lanes, SHALLOW_LOADS);
    /* A lane's vector stands as a fragment. */
    v->frag_m = v->frags_n = v->chunk_frags = v->steps = v->step_k = v->step_words = 1;
    v->frag_n = across;
    v->frags_m = c->stages;
    v->frag_words = across * v->acc_bytes / 4;
    v->acc_words = v->frags_m * v->frag_words;
    v->uses_mma = v->stage_bytes = 0;
    v->threads = v->team_threads;

    struct operand *a = &v->operands[OPERAND_A];
    int columns = c->tile_n + across - 1, gaps = columns * v->acc_bytes / 128;
    a->k_major = v->operands[OPERAND_B].k_major = 0;
    a->copies = (int)divide_up(c->tile_m + columns, v->threads);
    a->line_bytes = (int)round_up((int64_t)(c->tile_m + columns + gaps) * v->acc_bytes, VEC_BYTES);
    v->shared_bytes = c->tile_k * a->line_bytes;
    int loaded = (int)max64(a->copies * SHALLOW_LOADS * v->acc_bytes / 4, 4L * v->frags_m);
    return fit_registers(v, target, v->acc_words + (int)max64(loaded, 4L * v->frag_words) + 32,
                         target->vendor == ARCH_AMD ? 32 : 0);
}

static const char *shallow_fault(const struct config *c)
{
    return c->split > 1 ? "shallow cannot split k" : NULL;
}

/* Whether a row-major C of this type, with any addend like it, is written in aligned vectors. The terms are
 * bits of enum epilogue_term. */
static bool is_direct(const struct variant *v, int c_type, unsigned terms)
{
    return !(terms & ~(TERM_ADDEND | TERM_BIAS_N)) && c_type == plain_type(v);
}

static gemmlet_status shallow_fill_params(struct launch *launch)
{
    const struct problem *p = launch->panel;
    if (launch_is_linear(launch) && is_direct(launch->variant, (int)p->c.type, problem_terms(p)))
        launch->params.gemm.way_out = WAY_DIRECT;
    return GEMMLET_OK;
}

/* ---- Cost ---- */

#define QUICKER 0.67 /* an instruction's time as a share of the usual, since few wait for each other */

/* What a warp issues to finish a pass. These counts, and those below, are from the machine code. */
static double ending_instructions(const struct job *job, bool direct)
{
    const struct variant *v = job->variant;
    const struct plan_key *key = job->key;
    double elements = v->frags_m * v->frag_n, narrow = element_size(v) == 2;
    if (!direct)
        return (v->frags_m * 80 + elements * 16) *
               (2 + __builtin_popcount((unsigned)key->terms) + !key->c.by_rows);
    return 60 + v->frags_m * (8 + 4 * narrow) + !!(key->terms & TERM_BIAS_N) * (40 + elements) +
           !!(key->terms & TERM_ADDEND) * (v->frags_m * 12 + elements * (1 + narrow));
}

/* A launch takes as long as its busiest SM's instructions, its traffic to memory, or its waves of blocks,
 * each of which waits for its loads. */
static struct cost shallow_cost(const struct job *job)
{
    const struct rates *rate = job->rate;
    const struct variant *v = job->variant;
    const struct plan_key *key = job->key;
    bool direct = key->c.by_rows && !key->activation && !key->has_device_scalars && !key->has_user_epilogue &&
                  !(key->odd_matrix && key->c.aligned) && is_direct(v, key->c.type, (unsigned)key->terms);
    double blocks = (double)job->grid.tiles, sms = job->info->processors;
    double passes = ceil(job->a.inside / (v->frags_m * v->warps_m));
    double rounds = ceil(job->k / SHALLOW_LOADS) * (job->k_tiles > 1 ? passes : 1);
    /* A warp at an edge of C that cuts vectors goes through its stores element by element too. */
    double edges = key->c.aligned && key->n % v->frag_n == 0 ? 0 : smaller(1, 2.0 / (double)job->grid.cols);
    double step = v->acc_words + v->frag_n + 14;
    double ending = ending_instructions(job, direct) +
                    edges * v->frags_m * v->frag_n * 5 * (1 + !!(key->terms & TERM_ADDEND));
    double work = 150 + rounds * v->operands->copies * 90 + passes * (job->k * step + ending);
    double waits = rounds + passes * (direct ? 1 : v->frags_m) * __builtin_popcount((unsigned)key->terms);
    double waiting = ceil(blocks / job->grid.wave) * (waits * rate->load_round + work / rate->instruction);

    double c_bytes = blocks * job->a.inside * job->b.inside * arch_type_bytes((enum arch_type)key->c.type);
    double bytes =
        job->a.bytes + job->b.bytes + c_bytes * rate->memory_write * (key->terms & TERM_ADDEND ? 2 : 1);
    double traffic = bytes / memory_rate(job->info);
    double issue = ceil(blocks / sms) * v->warps_m * work * rate->instruction * QUICKER;
    /* Warps that wait for an addend issue nothing, so the two overlap less; and not at all if barriers hold
     * them together in each pass. */
    double reading = key->terms & TERM_ADDEND ? traffic + issue * (job->k_tiles > 1 ? 1 : 0.5) : traffic;
    return (struct cost){rate->launch + rate->block_start + slowest(issue, reading, waiting, 0),
                         blocks * tile_products(job) / v->tile_k * job->k * product_time(job) / sms, traffic};
}

const struct family shallow_family = {.derive = derive_shallow,
                                      .launch_fault = shallow_fault,
                                      .launch_cost = shallow_cost,
                                      .fill_params = shallow_fill_params,
                                      .any_layout = true,
                                      .gathers = true,
                                      .rearranges = true,
                                      .reorders_k = true};
