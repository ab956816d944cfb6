/* The cost model's view of what all processors share: memory, L2 and the card's power. */
#include "core/arithmetic.h"
#include "gemm/plan/cost_parts.h"

enum { SECTOR = 32 }; /* bytes, the least that L2 writes without reading first */

/* ---- Memory ---- */

/* The share of an input that L2 has lost, if so many bytes are read from one use of it to the next. */
static double missed_share(const struct job *job, double between)
{
    double kept = job->rate->cache_share * (double)job->info->cache_bytes;
    return between > kept ? 1 - kept / between : 0;
}

/* The bytes of inputs that come from memory. Each band reads all of B, and each wave its band's rows of A,
 * unless L2 has kept them. */
static double memory_reads(const struct job *job)
{
    const struct grid *g = &job->grid;
    double band_rows = (double)min64(g->patch_rows, divide_up(job->config->band, job->config->cluster_m));
    double bands = (double)g->patch_rows / band_rows;
    double waves = band_rows * (double)g->patch_cols / g->wave; /* in a band */
    double entries = (double)g->patches / (double)(g->patch_rows * g->patch_cols);
    double a_band = job->a.bytes / entries / bands, b_all = job->b.bytes / entries;
    double a_missed = missed_share(job, a_band + b_all / larger(1, waves));
    double b_missed = missed_share(job, a_band + b_all);
    return job->a.bytes * (1 + larger(0, waves - 1) * a_missed) +
           job->b.bytes * (1 + (bands - 1) * smaller(1, waves) * b_missed);
}

static double memory_writes_time(const struct job *job)
{
    return job->c_bytes * job->rate->memory_write / job->memory_rate;
}

double demand_least_memory(const struct job *job)
{
    return (job->a.bytes + job->b.bytes) * job->rate->memory / job->memory_rate + memory_writes_time(job);
}

/* Patches that ask for a byte at the same time do not bring in new ones meanwhile. The effect is none for
 * an input that one patch reads, and levels off for many. */
double demand_rereading(const struct job *job)
{
    double a_shared = 1 - 1 / (double)job->grid.patch_cols, b_shared = 1 - 1 / (double)job->grid.patch_rows;
    return (job->a.bytes * a_shared + job->b.bytes * b_shared) * job->rate->memory_reread / job->memory_rate;
}

/* Memory reaches its rate only with enough requests in flight. `steps` counts every block's tiles of k. */
static double memory_waiting_time(const struct job *job, double reads, double steps)
{
    const struct config *c = job->config;
    const struct grid *g = &job->grid;
    double depth = c->family == FAMILY_STREAMING ? c->warps_m : (c->stages - 1) * job->bundle; /* tiles */
    double blocks = (double)min64(g->items, g->wave) * g->cluster;
    double in_flight = blocks * depth * reads / (steps + 1); /* each 1 keeps k = 0 finite */
    return reads / (in_flight + 1) * job->rate->memory_latency;
}

/* More for a C that L2 cannot hold. Memory takes it best from small, full tiles, which keep the blocks
 * in step and their writes close together. */
static double write_back_time(const struct job *job)
{
    const struct rates *rate = job->rate;
    double area = job->a.rows * job->b.rows, padding = 1 - job->a.inside * job->b.inside / area;
    double evicted = job->c_bytes / (job->c_bytes + (double)job->info->cache_bytes);
    bool straddles =
        job->plan_key->c.by_rows &&
        job->config->tile_n * gemmlet_type_size((gemmlet_type)job->plan_key->c.type) % CACHE_LINE != 0;
    double weight = rate->write_back + padding * rate->write_padding + area * rate->write_area;
    if (!job->plan_key->c.aligned)
        weight += area * rate->write_parts_area + rate->write_parts_run / job->variant->chunk_frags;
    return job->c_bytes * (evicted * weight + (straddles ? rate->write_straddle : 0)) / job->memory_rate;
}

/* ---- L2 ---- */

/* A tile's bytes from L2, with narrow and straddling lines counted for more. */
static double cache_reads(const struct job *job, const struct side *s)
{
    double unused = 1 - s->width / CACHE_LINE;
    double waste = s->crooked * job->rate->crooked_cache + unused * job->rate->narrow_cache;
    return s->copied * job->row_bytes / s->sharers * (1 + waste * CACHE_LINE / s->width);
}

/* What a byte of C costs in L2, over a byte read. Sectors that are written in parts cost most. */
static double write_weight(const struct job *job)
{
    const struct rates *rate = job->rate;
    const struct traits *c = &job->plan_key->c;
    if (!c->aligned)
        return c->by_rows ? rate->element_write : rate->transposed_element_write;
    if (c->ld_alignment < SECTOR)
        return c->by_rows ? rate->sector_write : rate->transposed_sector_write;
    return c->by_rows ? rate->cache_write : rate->transposed_write;
}

/* L2 serves the requests for one cache line in turn. So when every block reads the same few lines of a
 * small input, a tile of it waits this long. */
static double queueing_time(const struct job *job, const struct side *s)
{
    const struct config *c = job->config;
    if (c->family == FAMILY_STREAMING) /* whose loads hit in the nearest cache */
        return 0;
    double parts_of_k = c->cluster_k * (job->grid.split_patches == job->grid.patches ? c->split : 1);
    double share_in_use = smaller(1, parts_of_k * job->rate->spread / larger(1, job->k_tiles));
    double lines_in_use = s->bytes / CACHE_LINE * share_in_use;
    return s->lines / s->sharers * job->rate->hot_line / (lines_in_use + 1);
}

/* The same for a launch's first tile of k, which every block asks for at once with nothing else to do. */
static double first_queueing_time(const struct job *job, const struct side *s)
{
    if (job->config->family == FAMILY_STREAMING)
        return 0;
    double blocks = smaller((double)job->grid.items, job->grid.wave) * job->grid.cluster;
    double lines =
        s->bytes / CACHE_LINE / larger(1, job->k_tiles) * job->config->cluster_k * job->config->split;
    return blocks * s->lines * (1 + s->crooked) / s->sharers * job->rate->first_line / (lines + 1);
}

/* ---- Power ---- */

/* Of one tile of k, apart from its loads. Products of padding have a weight of their own. */
static double step_energy(const struct job *job, const struct step *step)
{
    const struct rates *rate = job->rate;
    double used = job->a.inside * job->b.inside / (job->a.rows * job->b.rows);
    return step->products * rate->power_product * (used + (1 - used) * rate->power_zero) +
           step->shared_bytes * rate->power_shared;
}

struct demand demand_of(const struct job *job, const struct step *step, const struct ending *ending)
{
    const struct rates *rate = job->rate;
    const struct config *c = job->config;
    const struct grid *g = &job->grid;
    double processors = job->info->processors;
    double steps = (double)g->patches * c->cluster_m * c->cluster_n * job->k_tiles;
    /* The parts of a split k are written once and read once. */
    double part_bytes = 2 * (double)g->split_patches * g->cluster * c->split * ending->owned_bytes;

    /* Neighbouring processors share their requests for the same lines, but not if they divide k. */
    double apart = 1 + rate->apart * (c->cluster_k - 1);
    double loads = steps * (cache_reads(job, &job->a) + cache_reads(job, &job->b)) * apart;
    double stores = job->c_bytes * write_weight(job) + part_bytes * rate->cache_write;
    double cache_bytes = (loads + stores) / processors;
    double queueing = steps * (queueing_time(job, &job->a) + queueing_time(job, &job->b));

    double reads = memory_reads(job), writes = memory_writes_time(job) + write_back_time(job);
    double transfers = (reads * rate->memory + part_bytes * rate->memory_part) / job->memory_rate +
                       demand_rereading(job) + writes;
    double memory = transfers + memory_waiting_time(job, reads, steps);

    double energy = steps / processors * step_energy(job, step) + cache_bytes * rate->power_cache +
                    memory * rate->power_memory;
    return (struct demand){.cache = larger(cache_bytes * rate->cache_byte, queueing),
                           .memory = memory,
                           .energy = energy * energy / (energy + rate->cool), /* about `cool` less */
                           .transfers = transfers,
                           .writes = writes,
                           .first = first_queueing_time(job, &job->a) + first_queueing_time(job, &job->b)};
}
