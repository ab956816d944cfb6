/* A launch runs in rounds of as many items as the device holds. A round takes as long as the slowest of four
 * things: its busiest processor, its traffic to L2, its traffic to memory, and its energy at the card's
 * power limit. The launch's start and its last item's ending add to that. */
#include "gemm/plan/cost.h"

#include "core/arithmetic.h"
#include "gemm/plan/cost_parts.h"

#define RATE_VALUE(name, value) value,
const struct rates built_in_rates = {RATES(RATE_VALUE)};

#define NOMINAL_HERTZ 1.98e9   /* an H100's; drivers are slow to tell a device's own */
#define USUAL_MEMORY_RATE 12.8 /* bytes a clock for each processor, where the device does not say */
#define ROUNDING (1 - 1e-9)    /* keeps a bound under a cost that adds the same terms in another order */

/* ---- Describing a launch ---- */

/* Sets how tensor copies cut a tile into lines. `length` is the bytes in one of the matrix's own lines. */
static void describe_lines(const struct job *job, const struct operand *operand, double length,
                           double ld_alignment, struct side *s)
{
    const struct variant *v = job->variant;
    double k_outside = 1 - (double)job->plan_key->k / larger(1, job->k_tiles * v->tile_k), width;
    if (s->k_major) {
        width = job->row_bytes;
        s->boxes = 1;
        s->lines = s->fullest;
        s->cut = (k_outside > 0) / larger(1, job->k_tiles);
    } else {
        width = operand->line_bytes ? operand->line_bytes : operand->rows * v->element_bytes;
        double across = ceil(length / width);
        s->boxes = ceil(s->fullest * v->element_bytes / width);
        s->lines = s->boxes * v->tile_k;
        s->absent = k_outside;
        s->cut = (across * width > length) / across;
    }
    s->width = smaller(smaller(width, larger(PIECE, length)), CACHE_LINE);
    s->crooked = length <= PIECE ? 0 : larger(0, smaller(s->width, length) - ld_alignment) / CACHE_LINE;
}

/* `tiles` cover the `rows` in whole clusters. */
static struct side side_of(const struct job *job, const struct traits *traits, const struct operand *operand,
                           int64_t rows, int64_t tiles, int sharers, int64_t count, bool packed)
{
    double bytes = job->variant->element_bytes, k = (double)job->plan_key->k;
    /* A cluster's tiles past the edge repeat the last one. */
    int64_t whole_tiles = (rows - 1) / operand->rows, last_rows = rows - whole_tiles * operand->rows;
    int64_t repeats = tiles - whole_tiles - 1;
    struct side side = {.rows = operand->rows,
                        .fullest = (double)min64(operand->rows, rows),
                        .inside = (double)rows / (double)tiles,
                        .copied = (double)(rows + repeats * last_rows) / (double)tiles,
                        .sharers = sharers,
                        .bytes = (double)rows * k * bytes * (traits->shared ? 1 : (double)count),
                        .k_major = job->variant->family == FAMILY_WARPGROUP
                                       ? traits->by_rows || job->variant->only_k_major
                                       : operand->k_major,
                        .aligned = packed || traits->aligned,
                        .gathered = !packed && !traits->by_rows && job->variant->only_k_major};
    double length = (side.k_major ? k : (double)rows) * bytes;
    describe_lines(job, operand, length, packed ? INFINITY : (double)traits->ld_alignment, &side);
    return side;
}

/* A gate doubles the input beside which it stands, but has a producer of its own for its boxes. */
static void add_gate(struct side *s)
{
    s->rows *= 2, s->fullest *= 2, s->inside *= 2, s->copied *= 2, s->bytes *= 2, s->lines *= 2;
}

/* The launch of one of the plan's panels. */
static void describe_job(const struct rates *rate, const gemmlet_device *device,
                         const struct plan_key *plan_key, const struct variant *variant,
                         const struct plan *plan, struct job *job)
{
    const struct arch_device_info *info = &device->arch->info;
    const struct config *c = &plan->config;
    int64_t m = plan->panel_m, n = plan->panel_n, count = plan->panel_count;
    double output_bytes = (double)gemmlet_type_size((gemmlet_type)plan_key->c.type);
    job->rate = rate;
    job->info = info;
    job->plan_key = plan_key;
    job->variant = variant;
    job->config = c;
    job->grid = grid_of(device, c, variant, m, n, count);
    job->k_tiles = (double)divide_up(plan_key->k, c->tile_k);
    job->row_bytes = c->tile_k * variant->element_bytes;
    job->bundle = c->family == FAMILY_MULTISTAGE ? c->teams : 1;
    job->c_bytes = (double)m * (double)n * (double)count * output_bytes;
    job->memory_rate = info->memory_bytes_per_second > 0 ? info->memory_bytes_per_second / NOMINAL_HERTZ
                                                         : USUAL_MEMORY_RATE * info->processors;
    job->a = side_of(job, &plan_key->a, &variant->a, m, job->grid.patch_rows * c->cluster_m, c->cluster_n,
                     count, plan->packs_a);
    job->b = side_of(job, &plan_key->b, &variant->b, n, job->grid.patch_cols * c->cluster_n, c->cluster_m,
                     count, plan->packs_b);
    if (c->gated)
        add_gate(c->family == FAMILY_STREAMING ? &job->a : &job->b);
}

/* ---- Rounds ---- */

/* Items that run at the same time. */
struct round {
    double times; /* that such a round is run */
    double items, k_tiles;
    double finish; /* from an item's last product to its end */
};

/* Full rounds of whole patches, full rounds of the parts of split ones, and the last round. Nothing overlaps
 * that one's finish, so it is counted apart, as `end`. */
struct schedule {
    struct round rounds[3];
    double end;
};

static struct schedule schedule_of(const struct job *job, const struct ending *ending)
{
    const struct config *c = job->config;
    const struct grid *g = &job->grid;
    int64_t wave = g->wave * (int64_t)job->bundle, whole_patches = g->patches - g->split_patches;
    int64_t k_tiles = divide_up((int64_t)job->k_tiles, c->cluster_k);
    struct round whole = {0, (double)wave, (double)k_tiles, ending->cluster + ending->epilogue};
    if (g->split_patches == 0) {
        int64_t full = (whole_patches - 1) / wave;
        whole.times = (double)full;
        struct round last = {1, (double)(whole_patches - full * wave), whole.k_tiles, 0};
        return (struct schedule){{whole, {.times = 0}, last}, whole.finish};
    }
    int64_t items = g->items - whole_patches, full = (items - 1) / wave;
    double leave = ending->cluster + job->rate->split_add + ending->owned_bytes * job->rate->split_byte;
    whole.times = (double)whole_patches / (double)wave;
    struct round parts = {(double)full, (double)wave, (double)divide_up(k_tiles, c->split), leave};
    struct round last = {1, (double)(items - full * wave), parts.k_tiles, 0};
    return (struct schedule){{whole, parts, last}, leave + block_gather(job, ending) + ending->epilogue};
}

/* Two teams of a warpgroup kernel: one multiplies while the other finishes its item and starts the next. */
static bool takes_turns(const struct job *job)
{
    return job->variant->family == FAMILY_WARPGROUP && job->variant->teams > 1;
}

/* Whether a processor holds only one item at a time. */
static bool runs_alone(const struct job *job)
{
    return job->variant->teams == 1 && job->grid.wave * job->grid.cluster <= job->info->processors;
}

/* The items on a round's busiest processor. Blocks are not spread evenly: most go where there is room. */
static double stacked_items(const struct job *job, double items)
{
    const struct grid *g = &job->grid;
    double room = (double)divide_up((int64_t)g->wave * g->cluster, job->info->processors); /* in blocks */
    double mean = items / (g->wave / room), even = ceil(mean);
    double chance = g->cluster > 1 ? job->rate->cluster_crowding : job->rate->crowding;
    double stacked = even + (room * job->bundle - even) * chance * smaller(1, mean);
    return larger(stacked, smaller(job->bundle, items));
}

/* A round's time on its busiest processor, if nothing outside that held it up. */
static double processor_time(const struct job *job, const struct step *step, const struct ending *ending,
                             const struct round *round)
{
    double products = round->k_tiles * larger(step->busy, step->wait); /* of an item left to itself */
    double item = products + block_start(job) + round->finish;
    if (runs_alone(job))
        return item;
    double stacked = stacked_items(job, round->items), busy = round->k_tiles * stacked * step->busy;
    double hindrance = round->finish * ending->hindrance;
    double time = takes_turns(job) ? larger(larger(products, busy) + job->rate->turn + hindrance, item / 2)
                                   : larger(busy + stacked * hindrance, item);
    return round->finish > 0 ? slowest(time, stacked * ending->stores, 0, 0) : time;
}

static double round_time(const struct job *job, const struct step *step, const struct ending *ending,
                         const struct demand *demand, struct round round)
{
    double all_k_tiles = (double)job->grid.patches * larger(1, job->k_tiles) / job->config->cluster_k;
    double share = smaller(round.items * round.k_tiles / all_k_tiles, 1);
    /* Blocks that are alone on their processors all write C at once, and load nothing meanwhile. */
    double idle = 0;
    if (runs_alone(job) && round.finish > 0)
        idle = round.finish = larger(round.finish, share * demand->writes * job->rate->write_burst);
    return slowest(processor_time(job, step, ending, &round), share * demand->cache + idle,
                   share * demand->memory, share * demand->energy + idle * job->rate->idle_power);
}

/* ---- The whole plan ---- */

static double least_start_time(const struct job *job)
{
    return job->rate->launch + (job->a.rows + job->b.rows) * job->rate->first_row;
}

static double start_time(const struct job *job)
{
    /* A block sets itself up during the kernel before, if a processor has room for it. */
    bool exposed = 2 * job->grid.items > job->grid.wave;
    bool multicasts = job->config->cluster_m * job->config->cluster_n > 1;
    return least_start_time(job) + (exposed ? job->rate->exposed_start : 0) +
           (multicasts ? job->rate->cluster_start : 0) + (takes_turns(job) ? job->rate->teams_start : 0);
}

static double steps_of(const struct job *job)
{
    return (double)job->grid.patches * job->config->cluster_m * job->config->cluster_n * job->k_tiles;
}

static struct cost launch_cost(const struct job *job)
{
    struct step step = block_step(job);
    struct ending ending = block_ending(job);
    struct demand demand = demand_of(job, &step, &ending);
    struct schedule schedule = schedule_of(job, &ending);
    double total = start_time(job) + demand.first + schedule.end;
    for (size_t i = 0; i < COUNT_OF(schedule.rounds); i++)
        if (schedule.rounds[i].times > 0)
            total += schedule.rounds[i].times * round_time(job, &step, &ending, &demand, schedule.rounds[i]);
    return (struct cost){total, steps_of(job) * step.products / job->info->processors, demand.transfers};
}

/* Of packing a panel's A and B so many times each. One launch can pack both. */
static struct cost packing_cost(const struct job *job, double a_packs, double b_packs)
{
    double bytes = a_packs * job->a.bytes + b_packs * job->b.bytes;
    const struct rates *rate = job->rate;
    bool cleaves = job->config->limbs > 1;
    double traffic =
        bytes * (cleaves ? rate->cleave_byte : rate->pack_byte) * USUAL_MEMORY_RATE / job->memory_rate;
    /* A block cleaves its rows alone, and the plain kernel looks at every cell. */
    double lone = larger(a_packs, b_packs) * (double)job->plan_key->k * rate->cleave_k;
    double limbs = larger(a_packs, b_packs) * (rate->plain_launch + job->c_bytes * rate->plain_byte);
    double time = cleaves ? slowest(traffic, lone, 0, 0) + limbs : traffic;
    return (struct cost){larger(a_packs, b_packs) * rate->pack_launch + time, 0, traffic};
}

struct cost plan_cost_at(const struct rates *rate, const gemmlet_device *device,
                         const struct plan_key *plan_key, const struct variant *variant,
                         const struct plan *plan)
{
    struct job job;
    describe_job(rate, device, plan_key, variant, plan, &job);
    double rows = (double)divide_up(plan_key->m, plan->panel_m);
    double cols = (double)divide_up(plan_key->n, plan->panel_n);
    double batches = (double)divide_up(plan_key->count, plan->panel_count), panels = rows * cols * batches;
    /* B is packed once for each column of panels, and A once for each panel unless it has only one. */
    double a_packs = rows > 1 ? panels : batches, b_packs = cols * batches;
    struct cost packing = packing_cost(&job, plan->packs_a ? a_packs : 0, plan->packs_b ? b_packs : 0);
    struct cost panel = launch_cost(&job);
    return (struct cost){panels * panel.total + packing.total, panels * panel.arithmetic,
                         panels * panel.traffic + packing.traffic};
}

/* ---- Lower bounds ----
 *
 * They leave out L2 and energy, and take the least step and the least traffic. Since `slowest` is a norm,
 * the rounds' times add up to at least the slowest of their processors' sum and memory's. */

static double bound_of_launch(const struct bound *bound)
{
    const struct job *job = &bound->job;
    struct schedule schedule = schedule_of(job, &bound->ending);
    double processor = 0, memory = bound->memory > 0 ? bound->memory + demand_rereading(job) : 0;
    for (const struct round *r = schedule.rounds; r < schedule.rounds + COUNT_OF(schedule.rounds); r++)
        if (r->times > 0)
            processor += r->times * processor_time(job, &bound->step, &bound->ending, r);
    return (bound->packing + start_time(job) + slowest(processor, memory, 0, 0) + schedule.end) * ROUNDING;
}

void bound_prepare(struct bound *bound, const gemmlet_device *device, const struct plan_key *plan_key,
                   const struct variant *variant, const struct config *config)
{
    struct plan whole = plan_whole(plan_key, config);
    struct job *job = &bound->job;
    describe_job(&built_in_rates, device, plan_key, variant, &whole, job);
    job->config = config;
    bound->step = block_least_step(job);
    bound->ending = block_ending(job);
    bound->ending_cluster_k = 1;
    bound->memory = plan_key->k > 0 ? demand_least_memory(job) : 0; /* rounds share it out by tiles of k */
    bound->packing = packing_cost(job, whole.packs_a, whole.packs_b).total;

    /* At best the steps are spread evenly over the processors, and over the blocks that they hold. */
    double steps = steps_of(job), busy = steps * bound->step.busy / job->info->processors;
    double waiting = steps * larger(bound->step.busy, bound->step.wait) / (job->grid.wave * job->bundle);
    double processor = larger(busy, waiting + (takes_turns(job) ? job->rate->turn : block_start(job)));
    bound->least =
        (bound->packing + least_start_time(job) + slowest(processor, bound->memory, 0, 0)) * ROUNDING;
}

bool bound_exceeds(struct bound *bound, const struct config *config, const struct grid *grid, double ceiling)
{
    struct job *job = &bound->job;
    job->config = config;
    job->grid = *grid;
    if (bound->ending_cluster_k != config->cluster_k) {
        bound->ending = block_ending(job);
        bound->ending_cluster_k = config->cluster_k;
    }
    /* What the launch adds to the kernel's bound is often enough to tell. */
    double added = start_time(job) - least_start_time(job) + bound->ending.cluster + bound->ending.epilogue +
                   (grid->split_patches > 0 ? job->rate->split_add + job->rate->split_round : 0);
    return bound->least + added * ROUNDING > ceiling || bound_of_launch(bound) > ceiling;
}
