/* A launch takes as long as the slowest of four things: its busiest processor, its traffic to L2, its
 * traffic to memory, and its energy at the card's power limit. Its start and its last tile's end add to that.
 */
#include "gemm/cost.h"

#include <math.h>

#include "core/arithmetic.h"
#include "gemm/rates.h"

#define RATE_VALUE(name, value) value,
static const struct rates rate = {RATES(RATE_VALUE)};

#define NOMINAL_HERTZ 1.98e9
#define USUAL_MEMORY_RATE 12.8 /* bytes a clock for each processor, where the device does not say */

/* One input of one launch. */
struct side {
    double rows, fullest;  /* in a tile */
    double inside, copied; /* of those, on average: that the matrix has, and that tensor copies bring */
    double sharers;        /* blocks that get a tile from one copy */
    double bytes;          /* of all of it */
    double boxes, lines;   /* in its fullest tile */
    double width;          /* bytes of a line */
    /* The shares of those lines that lie outside the matrix, that cross its edge, and that straddle two
     * cache lines. */
    double absent, cut, crooked;
    bool k_major, aligned;
};

struct job {
    const struct arch_device_info *info;
    const struct outline *outline;
    const struct variant *variant;
    const struct config *config;
    struct grid grid;
    struct side a, b;
    double k_tiles, row_bytes; /* the second of a tile */
    double bundle;             /* items that a block works on side by side */
    double c_bytes;
    double memory_rate; /* bytes a clock for the whole device */
};

/* Limits that come close hold each other up, so this is a little more than the largest. */
static double slowest(double a, double b, double c, double d)
{
    a *= a, b *= b, c *= c, d *= d;
    a *= a, b *= b, c *= c, d *= d;
    return sqrt(sqrt(sqrt(a * a + b * b + c * c + d * d)));
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static double smaller(double a, double b)
{
    return a < b ? a : b;
}

static struct side side_of(const struct job *job, const struct traits *traits, const struct operand *operand,
                           int64_t rows, int64_t patches, int spread, int sharers, int64_t count, bool packed)
{
    double bytes = job->variant->element_bytes, k = (double)job->outline->k, tile_k = job->variant->tile_k;
    double fullest = smaller(operand->rows, (double)rows),
           length = (traits->by_rows ? k : (double)rows) * bytes;
    double width = traits->by_rows       ? job->row_bytes
                   : operand->line_bytes ? operand->line_bytes
                                         : operand->rows * bytes;
    double boxes = traits->by_rows ? 1 : ceil(fullest * bytes / width);
    /* A cluster's tiles past the edge repeat the last one. */
    int64_t last = (rows - 1) % operand->rows + 1,
            repeats = patches * spread - divide_up(rows, operand->rows);
    double tail = 1 - k / larger(1, job->k_tiles * tile_k);
    return (struct side){
        .rows = operand->rows,
        .fullest = fullest,
        .inside = (double)rows / (double)(patches * spread),
        .copied = (double)(rows + repeats * last) / (double)(patches * spread),
        .sharers = sharers,
        .bytes = (double)rows * k * bytes * (traits->shared ? 1 : (double)count),
        .lines = traits->by_rows ? fullest : boxes * tile_k,
        .boxes = boxes,
        .width = smaller(smaller(width, larger(PIECE, length)), CACHE_LINE),
        .absent = traits->by_rows ? 0 : tail,
        .cut = traits->by_rows ? (tail > 0) / larger(1, job->k_tiles)
                               : (fmod(length, width) > 0) / ceil(length / width),
        .crooked = packed || length <= PIECE
                       ? 0
                       : larger(0, smaller(width, length) - (double)traits->ld_alignment) / CACHE_LINE,
        .k_major = traits->by_rows,
        .aligned = packed || traits->aligned,
    };
}

/* ---- One tile of k in one block ---- */

struct step {
    double busy; /* of the processor, which its blocks share */
    double wait; /* of the block, during which others can work */
    double products, shared_bytes;
};

static double tile_products(const struct job *job)
{
    return job->a.rows * job->b.rows * job->variant->tile_k;
}

static double tensor_copy(const struct side *s)
{
    double line = rate.tensor_line + s->crooked * rate.crooked_line + s->absent * rate.absent_line +
                  s->cut * rate.cut_line;
    return s->lines * line / s->sharers;
}

static double tensor_bytes(const struct job *job, const struct side *s)
{
    return s->fullest * job->row_bytes * (s->sharers > 1 ? rate.multicast_byte : rate.tensor_byte);
}

static struct step warpgroup_step(const struct job *job)
{
    const struct variant *v = job->variant;
    const struct side *a = &job->a, *b = &job->b;
    double read = a->rows / 64 * (64 + b->rows) * job->row_bytes, products = tile_products(job) * rate.wgmma;
    double multiply = larger(products, read * rate.wgmma_read);
    bool lone = v->warps_m == 4 && v->a.frags == 1; /* so each product waits for the one before */
    return (struct step){
        .busy =
            slowest(multiply, tensor_copy(a) + tensor_copy(b), tensor_bytes(job, a) + tensor_bytes(job, b),
                    lone && b->sharers > 1 ? b->fullest * job->row_bytes * rate.lone_multicast : 0),
        .wait = slowest(
            rate.stage_turn,
            (a->sharers * b->sharers > 1 ? rate.cluster_latency : rate.latency) / (v->stages - 1.5),
            rate.tensor_box * larger(a->boxes, b->boxes), lone ? multiply * (1 + rate.lone_group) : 0),
        .products = products,
        .shared_bytes = read + v->stage_bytes};
}

static double unit_rate(const struct variant *v)
{
    return v->matrix_unit ? rate.mma : rate.fma * v->sum_bytes / 4;
}

static struct step multistage_step(const struct job *job)
{
    const struct variant *v = job->variant;
    double read = (job->a.rows * v->warps_n + job->b.rows * v->warps_m) * job->row_bytes;
    double by_elements = (job->a.aligned ? 0 : job->a.rows) + (job->b.aligned ? 0 : job->b.rows);
    double copy = (job->a.inside + job->b.inside) * rate.copy_byte;
    double products = tile_products(job) * unit_rate(v);
    double stalls = v->element_bytes == 2 ? by_elements * job->row_bytes / PIECE / v->team_threads : 0;
    return (struct step){slowest(products, read * rate.fragment_read, copy * job->row_bytes, 0) +
                             by_elements * job->row_bytes * rate.element_byte * 2 / v->element_bytes,
                         larger(rate.copy_turn + products * larger(1, 4.0 / (v->warps_m * v->warps_n)),
                                rate.latency / (v->stages - 1)) +
                             stalls * rate.element_turn,
                         products, read + v->stage_bytes};
}

static double stream_load(const struct job *job, const struct side *s, bool quick)
{
    double across = s->k_major || s->rows >= 64 ? 0 : rate.stream_across * 16 / s->rows;
    return (s->inside + s->rows / 8) * job->row_bytes * rate.stream_byte * (1 + across) *
           (quick ? 1 : 1 + rate.stream_unaligned);
}

static struct step streaming_step(const struct job *job)
{
    const struct variant *v = job->variant;
    bool quick = job->a.aligned && job->b.aligned;
    double products = tile_products(job) * unit_rate(v);
    return (struct step){products + stream_load(job, &job->a, quick) + stream_load(job, &job->b, quick),
                         (quick ? rate.stream_turn : v->steps * rate.step_turn) / v->warps_m, products, 0};
}

/* ---- What follows a tile's last product ---- */

/* A block's sums, once its cluster has dealt them out. */
static double owned_bytes(const struct job *job)
{
    const struct variant *v = job->variant;
    return job->a.rows * (double)divide_up(v->b.frags, job->config->cluster_k) * v->b.frag_rows *
           v->sum_bytes;
}

static bool is_mapped(const struct job *job)
{
    const struct outline *o = job->outline;
    return job->config->family == FAMILY_WARPGROUP && job->config->cluster_k == 1 &&
           o->output_type == o->type && o->c.aligned;
}

static double epilogue_time(const struct job *job)
{
    const struct outline *o = job->outline;
    double cols = owned_bytes(job) / job->variant->sum_bytes / job->a.rows,
           threads = job->variant->sum_threads;
    if (is_mapped(job))
        return job->a.rows * cols * (o->c.by_rows ? rate.mapped_sum : rate.transposed_sum) *
               larger(1, rate.mapped_threads / threads);
    /* A warp takes as long over a chunk that is mostly outside C as over a full one. */
    int64_t chunk = o->c.by_rows ? job->variant->chunk_frags * job->variant->b.frag_rows : 8;
    cols = (double)round_up((int64_t)smaller(cols, (double)o->n), chunk);
    return job->a.rows * cols * (o->c.aligned ? rate.aligned_sum : rate.unaligned_sum) * 128 / threads;
}

static double cluster_time(const struct job *job)
{
    int parts = job->config->cluster_k;
    return parts > 1 ? rate.cluster_add + parts * owned_bytes(job) * rate.cluster_byte : 0;
}

static double gather_time(const struct job *job)
{
    const struct variant *v = job->variant;
    int64_t pieces = v->sum_words / 4, owned = divide_up(pieces, job->config->cluster_k);
    int64_t rounds =
        divide_up(job->config->split, max64(1, v->gather_loads / pieces)) * divide_up(owned, v->gather_loads);
    return larger((double)rounds * rate.split_round, job->config->split * owned_bytes(job) * rate.split_byte);
}

/* ---- The whole launch ---- */

/* The bytes of inputs that come from memory. Each band reads all of B, and each wave its band's rows of A,
 * unless L2 has kept them. */
static double memory_reads(const struct job *job)
{
    const struct grid *g = &job->grid;
    double band =
        smaller((double)g->patch_rows, (double)divide_up(job->config->band, job->config->cluster_m));
    double entries = (double)g->patches / (double)(g->patch_rows * g->patch_cols),
           bands = (double)g->patch_rows / band;
    double waves = band * (double)g->patch_cols / g->wave; /* in a band */
    double kept = rate.cache_share * (double)job->info->cache_bytes;
    double a_band = job->a.bytes / entries / bands, b_all = job->b.bytes / entries;
    double a_missed = larger(0, 1 - kept / (a_band + b_all / larger(1, waves))),
           b_missed = larger(0, 1 - kept / (a_band + b_all));
    return job->a.bytes * (1 + larger(0, waves - 1) * a_missed) +
           job->b.bytes * (1 + (bands - 1) * smaller(1, waves) * b_missed);
}

/* What a whole launch asks of the things that all processors share, as time. */
struct demand {
    double cache, memory, energy;
    double writes; /* the part of `memory` that is C */
};

/* One tile's requests that queue behind those of other blocks: those for
 * the few cache lines of an input that every block is reading. */
static double contention(const struct job *job, const struct side *s)
{
    if (job->config->family == FAMILY_STREAMING) /* whose loads hit in the nearest cache */
        return 0;
    double reading =
        job->config->cluster_k * (job->grid.split_patches == job->grid.patches ? job->config->split : 1);
    double lines = s->bytes / CACHE_LINE * smaller(1, reading * rate.spread / larger(1, job->k_tiles));
    return s->lines / s->sharers * rate.hot_line / (lines + 1);
}

/* A tile's bytes from L2, with narrow and straddling lines counted for more. */
static double cache_reads(const struct job *job, const struct side *s)
{
    return s->copied * job->row_bytes / s->sharers *
           (1 + (s->crooked * rate.crooked_cache + (1 - s->width / CACHE_LINE) * rate.narrow_cache) *
                    CACHE_LINE / s->width);
}

/* What a byte of C costs in L2, over a byte read. Sectors that are written in parts cost most. */
static double write_weight(const struct job *job)
{
    const struct traits *c = &job->outline->c;
    if (!c->aligned)
        return c->by_rows ? rate.element_write : rate.transposed_element_write;
    if (c->ld_alignment < 32)
        return c->by_rows ? rate.sector_write : rate.transposed_sector_write;
    return c->by_rows ? rate.cache_write : rate.transposed_write;
}

static struct demand demand_of(const struct job *job, struct step step)
{
    const struct config *c = job->config;
    const struct grid *g = &job->grid;
    const struct side *a = &job->a, *b = &job->b;
    double processors = job->info->processors;
    double tiles = (double)g->patches * c->cluster_m * c->cluster_n * job->k_tiles / processors;
    double parts = 2 * (double)g->split_patches * g->cluster * c->split * owned_bytes(job);
    /* Neighbouring processors share their requests for the same lines, but not if they divide k. */
    double loads =
        tiles * (cache_reads(job, a) + cache_reads(job, b)) * (1 + rate.apart * (c->cluster_k - 1));
    double cache = loads + (job->c_bytes * write_weight(job) + parts * rate.cache_write) / processors;

    /* Memory reaches its rate only with enough requests in flight. */
    double reads = memory_reads(job), writes = job->c_bytes * rate.memory_write / job->memory_rate;
    double depth = c->family == FAMILY_STREAMING
                       ? c->warps_m
                       : (c->stages - 1.0) * (c->family == FAMILY_MULTISTAGE ? c->teams : 1);
    double in_flight =
        smaller((double)g->items, g->wave) * g->cluster * depth * reads / (tiles * processors + 1);
    double reread = a->bytes * (1 - 1 / (double)g->patch_cols) + b->bytes * (1 - 1 / (double)g->patch_rows);
    double memory = (reads * rate.memory + reread * rate.memory_reread) / job->memory_rate +
                    reads / (in_flight + 1) * rate.memory_latency + writes +
                    parts * rate.memory_part / job->memory_rate;

    double used = a->inside * b->inside / (a->rows * b->rows); /* zeros take little energy */
    double energy = tiles * (step.products * rate.power_product * (used + (1 - used) * rate.power_zero) +
                             step.shared_bytes * rate.power_shared) +
                    cache * rate.power_cache + memory * rate.power_memory;
    double crowd = tiles * processors * (contention(job, a) + contention(job, b));
    return (struct demand){larger(cache * rate.cache_byte, crowd), memory,
                           energy * energy / (energy + rate.cool), writes};
}

/* Items that run at the same time. */
struct round {
    double items, k_tiles;
    double finish; /* from an item's last product to its end; 0 in the last round, which the caller ends */
};

static double round_time(const struct job *job, struct step step, struct demand demand, struct round round)
{
    const struct config *c = job->config;
    const struct grid *g = &job->grid;
    bool persistent = c->family == FAMILY_WARPGROUP;
    double start = persistent                      ? rate.warpgroup_item
                   : c->family == FAMILY_STREAMING ? rate.streaming_item
                                                   : rate.multistage_item;
    double room = ceil((double)g->wave * g->cluster / job->info->processors), places = g->wave / room;
    double stacked = ceil(round.items / places); /* on the busiest processor, if blocks are spread evenly */
    stacked += (room * job->bundle - stacked) * (g->cluster > 1 ? rate.cluster_crowding : rate.crowding) *
               smaller(1, round.items / places);
    stacked = larger(stacked, smaller(job->bundle, round.items));

    double share =
        round.items * round.k_tiles / ((double)g->patches * larger(1, job->k_tiles) / c->cluster_k);
    share = smaller(share, 1);
    double alone = round.k_tiles * larger(step.busy, step.wait), busy = round.k_tiles * stacked * step.busy;
    double hindrance = round.finish * (is_mapped(job) ? rate.mapped_share : rate.staged_share) *
                       job->variant->sum_threads / 128;
    if (persistent && c->teams > 1)
        return slowest(
            larger(larger(alone, busy) + rate.turn + hindrance, (alone + start + round.finish) / 2),
            share * demand.cache, share * demand.memory, share * demand.energy);
    if (room * job->bundle > 1)
        return slowest(larger(busy + stacked * hindrance, alone + start + round.finish), share * demand.cache,
                       share * demand.memory, share * demand.energy);
    /* Blocks that are alone on their processors all write C at once, and multiply nothing meanwhile. */
    double finish = round.finish > 0 ? larger(round.finish, share * demand.writes * rate.write_burst) : 0;
    return slowest(alone + start + finish, share * demand.cache + finish, share * demand.memory,
                   share * demand.energy + finish * rate.idle_power);
}

static struct cost launch_cost(const struct job *job)
{
    const struct config *c = job->config;
    const struct grid *g = &job->grid;
    struct step step = c->family == FAMILY_WARPGROUP   ? warpgroup_step(job)
                       : c->family == FAMILY_STREAMING ? streaming_step(job)
                                                       : multistage_step(job);
    struct demand demand = demand_of(job, step);
    double wave = g->wave * job->bundle, whole = (double)(g->patches - g->split_patches);
    struct round full = {wave, ceil(job->k_tiles / c->cluster_k), cluster_time(job) + epilogue_time(job)},
                 last = full;
    double total = 0, items = whole, end = full.finish;
    if (g->split_patches > 0) {
        total = whole > 0 ? whole / wave * round_time(job, step, demand, full) : 0;
        items = (double)(g->items - g->patches + g->split_patches);
        last.k_tiles = ceil(job->k_tiles / c->cluster_k / c->split);
        last.finish = cluster_time(job) + rate.split_add + owned_bytes(job) * rate.split_byte;
        end = last.finish + gather_time(job) + epilogue_time(job);
    }
    double rounds = ceil(items / wave) - 1;
    total += rounds > 0 ? rounds * round_time(job, step, demand, last) : 0;
    last.items = items - rounds * wave;
    last.finish = 0;
    total += round_time(job, step, demand, last) + end;

    /* A block sets itself up during the kernel before, if a processor has room for it. */
    total += rate.launch + (2 * g->items > g->wave ? rate.exposed_start : 0) +
             (c->cluster_m * c->cluster_n > 1 ? rate.cluster_start : 0) +
             (c->tile_m + c->tile_n) * rate.first_row;
    double tiles = (double)g->patches * c->cluster_m * c->cluster_n * job->k_tiles;
    return (struct cost){total, tiles * step.products / job->info->processors, demand.memory};
}

struct cost plan_cost(const gemmlet_device *device, const struct outline *outline,
                      const struct variant *variant, const struct plan *plan)
{
    const struct arch_device_info *info = &device->arch->info;
    const struct config *c = &plan->config;
    int64_t m = plan->panel_m, n = plan->panel_n, count = plan->panel_count;
    struct job job = {
        .info = info,
        .outline = outline,
        .variant = variant,
        .config = c,
        .grid = grid_of(device, c, variant, m, n, count),
        .k_tiles = (double)divide_up(outline->k, c->tile_k),
        .bundle = c->family == FAMILY_MULTISTAGE ? c->teams : 1,
        .row_bytes = c->tile_k * variant->element_bytes,
        .c_bytes = (double)m * (double)n * (double)count *
                   (double)gemmlet_type_size((gemmlet_type)outline->output_type),
        .memory_rate = info->memory_bytes_per_second > 0 ? info->memory_bytes_per_second / NOMINAL_HERTZ
                                                         : USUAL_MEMORY_RATE * info->processors,
    };
    job.a = side_of(&job, &outline->a, &variant->a, m, job.grid.patch_rows, c->cluster_m, c->cluster_n, count,
                    plan->packs_a);
    job.b = side_of(&job, &outline->b, &variant->b, n, job.grid.patch_cols, c->cluster_n, c->cluster_m, count,
                    plan->packs_b);
    struct cost cost = launch_cost(&job);

    /* B is packed once for each column of panels, and A once for each panel unless it has only one. */
    double rows = (double)divide_up(outline->m, m), cols = (double)divide_up(outline->n, n);
    double batches = (double)divide_up(outline->count, count), panels = rows * cols * batches;
    double a_packs = plan->packs_a ? (rows > 1 ? panels : batches) : 0,
           b_packs = plan->packs_b ? cols * batches : 0;
    double packing = larger(a_packs, b_packs) * rate.pack_launch +
                     (a_packs * job.a.bytes + b_packs * job.b.bytes) * rate.pack_byte * USUAL_MEMORY_RATE /
                         job.memory_rate;
    return (struct cost){panels * cost.total + packing, panels * cost.arithmetic,
                         panels * cost.traffic + packing};
}
