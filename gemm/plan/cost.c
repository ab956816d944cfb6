/* The cost model. A launch runs in rounds of as many work tiles as the device holds. A round takes as long as
 * the slowest of its busiest SM, its traffic to L2, its traffic to memory, and its energy at the power limit.
 * The launch's start and its last tile's ending add to that. Each family says what a block costs. */
#include "gemm/family/family.h"
#include "gemm/plan/plan.h"

enum { GPC_SMS = 16, MOST_MERGED = 4 }; /* SMs in a GPC, and reads of one line that it merges */

#define RATE_VALUE(name, value) value,
const struct rates built_in_rates = {RATES(RATE_VALUE)};

static struct side side_of(const struct job *job, const struct plan *plan, int input)
{
    const struct variant *v = job->variant;
    const struct operand *operand = &v->operands[input];
    const struct traits *traits = &job->key->inputs[input];
    bool is_a = input == OPERAND_A, packed = plan->packs[input];
    double rows = (double)(is_a ? plan->panel_m : plan->panel_n), bytes = element_size(v);
    double copies = operands_on_side(v, input);
    int64_t tiles = is_a ? job->grid.rows * plan->config.cluster_m : job->grid.cols * plan->config.cluster_n;
    double tile = is_a ? operand->rows : tile_width(&plan->config);
    /* A kernel with a main loop for each width multiplies only the rows that it loads. */
    double multiplied =
        is_a || !v->narrowest
            ? operand->rows
            : larger(v->narrowest, (double)round_up(min64((int64_t)tile, plan->panel_n),
                                                    v->width_steps[job->key->a.by_rows && traits->by_rows]));
    struct side s = {.rows = copies * multiplied, .aligned = packed || traits->ld_alignment >= VEC_BYTES};
    s.alignment = packed ? CACHE_LINE : traits->ld_alignment;
    s.sharers = is_a ? plan->config.cluster_n : plan->config.cluster_m;
    s.fullest = copies * smaller(tile, rows);
    s.inside = copies * rows / (double)tiles;
    s.bytes = copies * rows * job->k * bytes * (traits->shared ? 1 : (double)plan->panel_count);
    s.k_major = reads_k_major(v, input, traits->by_rows);
    s.gathered = !packed && !traits->by_rows && s.k_major;
    double line_bytes = operand->line_bytes ? operand->line_bytes : operand->rows * bytes;
    double width = s.k_major ? job->row_bytes : line_bytes;
    s.boxes = s.k_major ? 1 : ceil(s.fullest / copies * bytes / width);
    s.excess = s.k_major ? 1 : larger(1, copies * smaller(s.boxes * width / bytes, rows) / s.fullest);
    s.lines = s.k_major ? s.fullest : copies * s.boxes * v->tile_k;
    double length = (s.k_major ? job->k : rows) * bytes; /* of the matrix's lines */
    s.stubby = length <= VEC_BYTES;
    s.ragged = larger((fmod(job->k, v->tile_k) > 0) / larger(1, job->k_tiles),
                      !s.k_major && fmod(length, VEC_BYTES) > 0 ? 1 / sqrt((double)tiles) : 0);
    width = smaller(smaller(width, length), CACHE_LINE);
    int corners =
        s.k_major || tiles == 1 ? CACHE_LINE : (int)(tile * bytes); /* bytes from one tile to the next */
    s.misaligned =
        (larger(0, width - (double)min64(s.alignment, corners & -corners)) + CACHE_LINE - width) / CACHE_LINE;
    s.rounded = v->rounds && traits->type == GEMMLET_F32 && !packed;
    if (s.rounded) /* twice the bytes, on the path of unaligned ones */
        s.bytes *= 2, s.aligned = false, s.alignment = 2;
    if (is_a && v->dequant) { /* fewer bytes, which lie together */
        double share = brick_bytes(job->key->scaling) / (BRICK_ROWS * BRICK_K * bytes);
        s.bytes *= share, s.excess *= share, s.lines *= share, s.misaligned = 0;
    }
    return s;
}

/* ---- What all SMs share ---- */

/* The times that a whole launch asks of each. */
struct demand {
    double cache, memory, power;
    double transfers; /* the part of `memory` that is not waiting */
};

/* The share of an input that L2 has lost, if so many bytes are read from one use of it to the next. */
static double missed_share(const struct job *job, double between)
{
    return larger(0, 1 - job->rate->cache_share * (double)job->info->cache_bytes / (between + 1));
}

/* Each band reads all of B from memory, and each wave its band's rows of A, unless L2 has kept them. An
 * input that several clusters read also crosses between the halves of L2. */
static double memory_reads(const struct job *job)
{
    const struct grid *g = &job->grid;
    double band_rows = (double)min64(g->rows, divide_up(job->config->band, job->config->cluster_m));
    double bands = (double)g->rows / band_rows, waves = band_rows * (double)g->cols / g->wave; /* in a band */
    double count = (double)g->tiles / (double)(g->rows * g->cols), a_band = job->a.bytes / count / bands,
           b_all = job->b.bytes / count;
    double crossing = job->a.bytes * (g->cols > 1) + job->b.bytes * (g->rows > 1);
    return crossing * job->rate->crossing +
           job->a.bytes * (1 + larger(0, waves - 1) * missed_share(job, a_band + b_all / larger(1, waves))) +
           job->b.bytes * (1 + (bands - 1) * smaller(1, waves) * missed_share(job, a_band + b_all));
}

/* A GPC merges its SMs' reads of a line, unless those are multicast. It gets a run of neighbouring blocks,
 * but only scattered clusters. So multicast is not always a gain: a single wave often reads least with no
 * cluster and a band of 4. Merging cannot be relied on where boxes overlap, or lines are misaligned. A
 * cluster along k has nothing to merge, and crowds one GPC. */
static double cache_reads(const struct job *job, const struct side *s)
{
    const struct grid *g = &job->grid;
    double wide = smaller((double)g->cols, GPC_SMS / (double)min64(g->rows, job->config->band));
    double merged = smaller(MOST_MERGED, s == &job->a ? wide : smaller((double)g->rows, GPC_SMS / wide));
    double in_step = job->rate->merge_gain * (1 - s->misaligned) * (s->excess == 1) *
                     pow(smaller(1, g->wave / (double)g->work_tiles), 2); /* waves drift apart */
    double saved = g->cluster > 1 ? 1 - 1 / s->sharers : in_step * (1 - 1 / larger(1, merged));
    double crowding = job->rate->cluster_read * (1 - 1.0 / job->config->cluster_k);
    double overlap = g->cluster > 1 ? s->excess : s->excess * s->excess; /* measured: more than its bytes */
    return s->inside * overlap * job->row_bytes * (1 - saved) * (1 + s->misaligned) * (1 + crowding);
}

static struct demand demand_of(const struct job *job, const struct plan *plan, const struct block_cost *block,
                               double steps)
{
    const struct rates *rate = job->rate;
    const struct grid *g = &job->grid;
    const struct traits *c = &job->key->c;
    double sms = job->info->processors;
    int c_size = (int)gemmlet_type_size((gemmlet_type)c->type);
    double c_bytes = (double)plan->panel_m * (double)plan->panel_n * (double)plan->panel_count * c_size;
    double c_reads = c_bytes * (!!(job->key->terms & TERM_ADDEND) + !!(job->key->terms & TERM_DERIVATIVE));
    double c_writes = c_bytes * (job->key->terms & TERM_SAVE ? 2 : 1);
    double slice_bytes = (double)g->split_tiles * g->cluster * job->config->split * job->owned_bytes;

    bool whole_lines =
        c->ld_alignment >= 32 && (c->by_rows ? tile_width(job->config) * c_size % CACHE_LINE == 0
                                             : stores_straight(job->variant, (gemmlet_type)c->type));
    int parts = c->ld_alignment < (c->by_rows ? VEC_BYTES : 32) ? 2 : 1; /* sectors that 32 bytes straddle */
    double cache_bytes = steps * (cache_reads(job, &job->a) + cache_reads(job, &job->b)) + c_reads +
                         slice_bytes * (1 + rate->cache_write) +
                         c_writes * (whole_lines ? rate->cache_write : rate->partial_write * parts);
    double transfers = (memory_reads(job) + c_reads + c_writes * rate->memory_write) / memory_rate(job->info);
    double blocks = (double)min64(g->work_tiles, g->wave) * g->cluster;
    double used = job->a.inside * job->b.inside / (job->a.rows * job->b.rows);
    double waiting = steps / (blocks * block->tiles_in_flight) * rate->memory_latency;
    double energy = steps * block->products * used * rate->power_product + cache_bytes * rate->power_cache;
    return (struct demand){cache_bytes / sms * rate->cache_byte, transfers + waiting,
                           energy / sms + transfers * rate->power_memory, transfers};
}

/* ---- Rounds ---- */

/* Work tiles that run at the same time. */
struct round {
    double times; /* that such a round is run */
    double tiles, k_tiles;
    double finish; /* from a tile's last product to its end */
};

/* A round's time on its busiest SM, if nothing outside that held it up. */
static double sm_time(const struct job *job, const struct block_cost *block, const struct round *round)
{
    const struct grid *g = &job->grid;
    double products = round->k_tiles * larger(block->busy, block->wait); /* of a tile left to itself */
    double alone = products + block->start + round->finish;
    double room = (double)divide_up((int64_t)g->wave * g->cluster, job->info->processors); /* in blocks */
    double abreast = block->takes_turns ? 1 : job->variant->teams; /* work tiles in a block */
    double stacked = larger(ceil(round->tiles * room / g->wave), smaller(abreast, round->tiles));
    double busy = stacked * (round->k_tiles * block->busy + block->epilogue_busy);
    return block->takes_turns ? larger(larger(products, busy) + job->rate->warpgroup_start, alone / 2)
                              : larger(busy, alone);
}

static struct cost rounds_cost(const struct job *job, const struct plan *plan)
{
    const struct rates *rate = job->rate;
    const struct config *c = job->config;
    const struct grid *g = &job->grid;
    const struct block_cost block = families[c->family]->cost(job);
    double steps = (double)g->tiles * c->cluster_m * c->cluster_n * job->k_tiles;
    const struct demand demand = demand_of(job, plan, &block, steps);

    double owned = job->owned_bytes, k_tiles = ceil(job->k_tiles / c->cluster_k);
    double reduce = c->cluster_k > 1 ? rate->cluster_add + c->cluster_k * owned * rate->cluster_byte : 0;
    double leave = rate->split_add + owned * rate->split_byte,
           gather = c->split * (owned * rate->split_byte + rate->split_slice);
    /* Full rounds of whole tiles, those of split-K's slices, and the last, whose finish nothing overlaps. */
    bool splits = g->split_tiles > 0;
    double wave = g->wave * (block.takes_turns ? 1 : c->teams), whole = (double)(g->tiles - g->split_tiles);
    double rest = splits ? (double)g->work_tiles - whole : whole, full = floor((rest - 1) / wave);
    double rest_k_tiles = splits ? ceil(k_tiles / c->split) : k_tiles;
    const struct round rounds[] = {{splits ? whole / wave : 0, wave, k_tiles, reduce + block.epilogue},
                                   {full, wave, rest_k_tiles, reduce + (splits ? leave : block.epilogue)},
                                   {1, rest - full * wave, rest_k_tiles, 0}};
    double total = rate->launch + (double)min64(g->work_tiles, g->wave) * g->cluster * rate->block_launch +
                   ((tile_width(c) < c->tile_n) + (c->cluster_m * c->cluster_n > 1)) * rate->longer_start +
                   reduce + (splits ? leave + gather : 0) + block.epilogue;
    for (const struct round *round = rounds; round < rounds + COUNT_OF(rounds); round++) {
        double share = smaller(1, round->tiles * round->k_tiles * c->cluster_k /
                                      ((double)g->tiles * larger(1, job->k_tiles)));
        if (round->times > 0)
            total += round->times * slowest(sm_time(job, &block, round), share * demand.cache,
                                            share * demand.memory, share * demand.power);
    }
    return (struct cost){total, steps * block.products / job->info->processors, demand.transfers};
}

/* ---- The whole plan ---- */

struct cost draft_cost(const struct rates *rate, const struct draft *d)
{
    const struct plan *plan = &d->plan;
    const struct config *c = &plan->config;
    const struct variant *variant = &d->variant;
    /* Every panel of k is costed as one that adds. */
    const struct plan_key *key = &d->key, costed = plan->panel_k < key->k ? adding_key(d) : *key;
    struct job job = {rate, &d->device->arch->info, &costed, variant, .config = c, .peaks = d->device->peaks};
    job.grid =
        grid_of(d->device->arch, c, variant, plan->panel_m, plan->panel_n, plan->panel_count, key->sm_limit);
    job.row_bytes = c->tile_k * element_size(variant);
    job.owned_cols =
        smaller(tile_width(c), (double)divide_up(variant->frags_n, c->cluster_k) * variant->frag_n);
    job.owned_bytes = (double)owned_bytes(variant, c->cluster_k);
    job.k = (double)kernel_depth(variant, plan->panel_k);
    job.k_tiles = ceil(job.k / c->tile_k);
    job.a = side_of(&job, plan, OPERAND_A);
    job.b = side_of(&job, plan, OPERAND_B);
    const struct family *family = families[c->family];
    struct cost panel = family->cost ? rounds_cost(&job, plan) : family->launch_cost(&job);

    double rows = (double)divide_up(key->m, plan->panel_m), cols = (double)divide_up(key->n, plan->panel_n);
    double deep = plan->panel_k < key->k ? (double)divide_up(key->k, plan->panel_k) : 1;
    double panels = rows * cols * deep * (double)divide_up(key->count, plan->panel_count);
    /* Unless k is cut, B is packed once for each column of panels, and A once if it is one panel. */
    double a_packs = !plan->packs[OPERAND_A] ? 0 : rows * deep > 1 ? panels : panels / cols;
    double b_packs = !plan->packs[OPERAND_B] ? 0 : deep > 1 ? panels : panels / rows;
    bool repacks = repacking_of(variant) && key->k > 0;
    double packing =
        (a_packs * job.a.bytes + b_packs * job.b.bytes) * rate->pack_byte / memory_rate(job.info);
    /* The ends of each matrix go by elements, which holds one of an SM's warps up. */
    packing += (a_packs * !key->a.shared + b_packs * !key->b.shared) * (double)plan->panel_count *
               rate->load_round / FILLING_WARPS / job.info->processors;
    /* A block repacks all of its rows' k alone. */
    packing = repacks ? slowest(packing, larger(a_packs, b_packs) * job.k * rate->repack_k, 0, 0) : packing;
    /* A fix-up counts as two launches, since it waits for a read even if it has nothing to do. */
    double launches = larger(a_packs, b_packs) + (repacks ? 2 * panels : 0);
    /* A thread that transposes bytes waits for four rounds of loads, which take as long as two more. */
    if (element_size(variant) == 1)
        launches += 2 * larger(a_packs * !key->a.by_rows, b_packs * !key->b.by_rows);
    return (struct cost){panels * panel.total + packing + launches * rate->pack_launch,
                         panels * panel.arithmetic, panels * panel.traffic + packing};
}
