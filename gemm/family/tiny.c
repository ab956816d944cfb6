/* The tiny family: its constraints, its parameters, and its cost. */
#include "gemm/family/family.h"
#include "gemm/problem/types.h"

enum { MOST_ELEMENTS = 16 };    /* in a tile */
enum { FP8_INSTRUCTIONS = 10 }; /* to load an element and widen it */
enum { DEEP_K = 128 };          /* from here on, a tile's k is a whole block's threads */

static gemmlet_status derive_tiny(const struct config *c, const struct arch_target_info *target,
                                  struct variant *v)
{
    int bytes = element_size(v), elements = c->tile_m * c->tile_n;
    if (v->mma != MMA_PLAIN || (bytes == 1 && c->tile_n > 1))
        return UNSUPPORTED(
            "the tiny family has no carry, and takes 8-bit inputs only in a tile whose n is 1");
    REQUIRE(c->warps_n == 1 && c->teams == 1 && !c->gated && c->stages <= 8,
            "tiny needs warps of Nx1, at most 8 stages, one team and no gate");
    REQUIRE((c->tile_n == 1 || c->tile_n * bytes == VEC_BYTES) && is_power_of_two(c->tile_m) &&
                elements * v->acc_bytes <= 4 * MOST_ELEMENTS,
            "the tile's n must be 1 or %d, and its m a power of two that makes at most %d elements",
            VEC_BYTES / bytes, 4 * MOST_ELEMENTS / v->acc_bytes);
    REQUIRE(
        c->tile_k == 1 ||
            (is_power_of_two(c->tile_k) && c->tile_k >= max64(elements, 4) && c->tile_k <= target->lanes) ||
            (c->tile_k >= DEEP_K && c->tile_k == v->team_threads && is_power_of_two(c->tile_k)),
        "the tile's k must be 1, or a power of two: from %d to %d, or all the threads from %d on",
        (int)max64(elements, 4), target->lanes, DEEP_K);
    /* The tile stands as one fragment, and each as a team's. */
    v->frag_m = c->tile_m;
    v->frag_n = c->tile_n;
    v->frags_m = v->frags_n = v->chunk_frags = v->steps = v->step_k = v->step_words = 1;
    v->acc_words = v->frag_words = (int)round_up(elements * v->acc_bytes / 4, 4);
    v->operands[OPERAND_A].k_major = v->operands[OPERAND_B].k_major = 0;
    v->uses_mma = 0;
    v->rounds = bytes == 2 ? 1 << OPERAND_A : 0; /* a row of B would be two vectors */
    v->acc_threads = 1;
    v->threads = v->team_threads;
    v->teams = v->threads / c->tile_k;
    v->shared_bytes = c->tile_k > 1 ? elements * (v->threads * v->acc_bytes + VEC_BYTES) : 0;
    v->shared_bytes += c->tile_k >= DEEP_K ? VEC_BYTES : 0; /* where a slice learns whether it is the last */
    int loaded = c->stages * (c->tile_m + c->tile_n) * v->acc_bytes / 4;
    return fit_registers(v, target, (int)max64(loaded + v->acc_words + 32, 4 * v->acc_words + 40),
                         target->vendor == ARCH_AMD ? 32 : 8);
}

static const char *tiny_fault(const struct config *c)
{
    return c->split > 1 && c->tile_k < DEEP_K ? "tiny can split k only if a whole block shares a tile" : NULL;
}

static struct strided strided(const struct matrix *matrix)
{
    int64_t bytes = (int64_t)gemmlet_type_size(matrix->type);
    return (struct strided){matrix->indirect ? NULL : matrix->data, matrix->by_rows ? matrix->ld : bytes,
                            matrix->by_rows ? bytes : matrix->ld, matrix->stride};
}

static gemmlet_status tiny_fill_params(struct launch *launch)
{
    const struct problem *p = launch->panel;
    struct tiny_params *t = &launch->params.tiny;
    launch->arch.params_bytes = sizeof *t;
    t->tiles = (int)launch->grid.tiles;
    t->m = (int)p->m;
    t->n = (int)p->n;
    t->k_each = (int)(p->k / launch->config->tile_k);
    t->k_extra = (int)(p->k % launch->config->tile_k);
    t->batch_tiles = t->gemm.raster.batch_tiles;
    t->row_tiles = divider(launch->grid.cols);
    t->is_plain = launch_is_plain(launch) && (int)p->c.type == plain_type(launch->variant) && !p->c.indirect;
    t->rounds = launch->variant->rounds && p->a.type == GEMMLET_F32;
    t->a = strided(&p->a);
    t->b = strided(&p->b);
    t->c = strided(&p->c);
    return GEMMLET_OK;
}

/* ---- Cost ---- */

/* The cache lines that one load of a warp reaches, if its lanes have `rows` of the operand and `ks` of k. */
static double lines_reached(const struct job *job, const struct side *s, double rows, double ks,
                            double length)
{
    double bytes = element_size(job->variant) << s->rounded, along = s->k_major ? ks : rows,
           lines = s->k_major ? rows : ks;
    return larger(1, lines * smaller(ceil(along * bytes / CACHE_LINE), length * bytes / CACHE_LINE));
}

/* The sectors that one store of a warp reaches, if its tiles stand `across` by `down`. */
static double sectors_reached(const struct job *job, double across, double down)
{
    const struct variant *v = job->variant;
    double bytes = arch_type_bytes((enum arch_type)job->key->c.type),
           rows = smaller(down, (double)job->grid.rows);
    double sectors = job->key->c.by_rows ? across * down * v->tile_n * bytes / 32
                                         : across * down / rows * ceil(rows * v->tile_m * bytes / 32);
    return smaller(across * down, sectors) * job->a.inside * job->b.inside / (v->tile_m * v->tile_n);
}

/* What a tile takes from L2 for each k, of an operand with `rows` in all. */
static double sector_bytes(const struct job *job, const struct side *s, double rows)
{
    double bytes = element_size(job->variant);
    return s->k_major ? s->inside * bytes : smaller(rows * bytes, 32);
}

/* A launch takes as long as its instructions, its traffic to memory, or its threads' waits: for each round of
 * loads, and for their SM's accesses to the nearest cache. */
static struct cost tiny_cost(const struct job *job)
{
    const struct rates *rate = job->rate;
    const struct variant *v = job->variant;
    const struct plan_key *key = job->key;
    double m = (double)job->grid.rows * v->tile_m, n = (double)key->n, sms = job->info->processors;
    double slices = (double)job->grid.work_tiles / (double)job->grid.tiles,
           ks = smaller(v->tile_k, 32); /* ks of a warp */
    double k_tiles = ceil(job->k_tiles / slices), rounds = ceil(k_tiles / v->stages);
    double warps = ceil((double)job->grid.work_tiles * v->tile_k / 32);
    double tiles = 32 / ks, across = smaller(tiles, (double)job->grid.cols), down = tiles / across;
    double matrices = larger(1, down / (double)job->grid.rows);
    bool vectors = v->tile_n == 1 || (!job->b.k_major && job->b.aligned);
    double b_loads = vectors ? 1 : smaller(v->tile_n, n), elements = v->tile_m * v->tile_n;
    double a_lines =
        v->tile_m * lines_reached(job, &job->a, down * v->tile_m, ks, job->a.k_major ? job->k : m);
    double b_lines =
        b_loads * matrices * lines_reached(job, &job->b, across * v->tile_n, ks, job->b.k_major ? job->k : n);
    double stores = key->c.by_rows && key->c.aligned ? v->tile_m : elements;
    double c_lines = (stores + elements * !!(key->terms & TERM_ADDEND)) *
                     (key->c.by_rows ? ceil(tiles * v->tile_n * v->acc_bytes / CACHE_LINE / 2) : across);
    double terms = key->terms || key->activation || key->c.type != plain_type(v) || v->type == ARCH_I8
                       ? 2 + __builtin_popcount((unsigned)key->terms)
                       : 0;
    double work =
        rounds * v->stages *
            (elements * v->acc_bytes / 4 + (v->type == ARCH_E4M3 ? FP8_INSTRUCTIONS : 3) *
                                               (v->tile_m + (vectors ? v->tile_n / 2.0 : v->tile_n))) +
        stores * (key->c.by_rows && key->c.aligned ? 3 : 16) + 16 * elements * terms + 80 +
        (v->tile_k > 1) * (ks + 2 * elements);
    double waves = larger(1, warps / sms / (v->blocks * v->warps_m));
    double waiting = waves * (rounds + terms) * rate->load_round + work / rate->instruction;
    double bytes = job->a.bytes + job->b.bytes +
                   (double)job->grid.tiles * elements * arch_type_bytes((enum arch_type)key->c.type);
    double busiest = ceil(warps / sms / v->warps_m) * smaller(v->warps_m, warps);
    waiting += busiest * (k_tiles * (a_lines + b_lines) + c_lines) * rate->tiny_line;
    double traffic = bytes * rate->memory_write / memory_rate(job->info);
    double total = rate->launch * rate->tiny_launch;
    double cache = warps / sms * stores * sectors_reached(job, across, down) * rate->tiny_line;
    if (v->tile_k >= DEEP_K) { /* blocks share no loads; and each adds up, as the last slice does once more */
        cache = (double)job->grid.tiles * job->k *
                (sector_bytes(job, &job->a, (double)key->m) + sector_bytes(job, &job->b, n)) *
                rate->cache_byte / sms;
        waiting += (waves - 1) * rate->load_round;
        total = rate->launch + rate->block_start +
                (double)min64(job->grid.work_tiles, job->grid.wave) * rate->block_launch;
        total += (slices > 1) *
                 (rate->split_add + rate->load_round * (1 + ceil(job->config->split / (double)v->threads)));
    }
    double products = (double)job->grid.tiles * elements * job->k * product_time(job) / sms;
    total += slowest(waiting, larger(products, busiest * work * rate->instruction), traffic, cache);
    return (struct cost){total, products, traffic};
}

const struct family tiny_family = {.derive = derive_tiny,
                                   .launch_fault = tiny_fault,
                                   .launch_cost = tiny_cost,
                                   .fill_params = tiny_fill_params,
                                   .most_split_waves = 1,
                                   .most_slices = 4096,
                                   .any_layout = true,
                                   .gathers = true,
                                   .rearranges = true,
                                   .reorders_k = true};
