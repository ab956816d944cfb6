/* The cost model's view of one block: the time of a tile of k in each family, and of ending an item. */
#include "core/arithmetic.h"
#include "gemm/family/variant.h"
#include "gemm/plan/cost_parts.h"

enum {
    GROUP_THREADS = 128, /* of a warpgroup; the epilogue's rates are for this many */
    GROUP_ROWS = 64,     /* of A, in one wgmma */
    FEWEST_LOADS = 8,    /* that a thread has in flight while it gathers the parts of a split k */
    SCHEDULERS = 4       /* of a processor, each with its share of the arithmetic units */
};

static double tile_products(const struct job *job)
{
    return job->a.rows * job->b.rows * job->variant->tile_k *
           (job->variant->limbs > 1 ? job->rate->limb_products : 1);
}

/* ---- warpgroup ---- */

/* A block issues only its share of the lines that its cluster has in common. */
static double tensor_lines_time(const struct rates *rate, const struct side *s)
{
    double line = rate->tensor_line + s->crooked * rate->crooked_line + s->absent * rate->absent_line +
                  s->cut * rate->cut_line;
    return s->lines * line / s->sharers;
}

/* The times of a warpgroup's step that depend on its cluster. */
struct delivery {
    double lines;          /* issuing them all */
    double a_byte, b_byte; /* receiving one */
    double lone_byte;      /* a byte of B, for a lone warpgroup */
    double latency;
};

static struct delivery delivery_of(const struct job *job)
{
    const struct rates *rate = job->rate;
    bool shares_a = job->a.sharers > 1, shares_b = job->b.sharers > 1;
    return (struct delivery){.lines = tensor_lines_time(rate, &job->a) + tensor_lines_time(rate, &job->b),
                             .a_byte = shares_a ? rate->multicast_byte : rate->tensor_byte,
                             .b_byte = shares_b ? rate->multicast_byte : rate->tensor_byte,
                             .lone_byte = shares_b ? rate->lone_multicast : 0,
                             .latency = shares_a || shares_b ? rate->cluster_latency : rate->latency};
}

static struct step warpgroup_step(const struct job *job, struct delivery delivery)
{
    const struct rates *rate = job->rate;
    const struct variant *v = job->variant;
    /* Each wgmma reads its own rows of A and all of B from shared memory. */
    double read = job->a.rows / GROUP_ROWS * (GROUP_ROWS + job->b.rows) * job->row_bytes *
                  (v->limbs > 1 ? rate->limb_products : 1);
    double products = tile_products(job) * rate->wgmma * v->element_bytes / 2 *
                      (v->type == ARCH_I8 ? rate->integer_products : 1);
    double multiply = larger(products * (v->promotes ? rate->promoted_products : 1), read * rate->wgmma_read);
    double a_bytes = job->a.fullest * job->row_bytes, b_bytes = job->b.fullest * job->row_bytes;
    double receive = a_bytes * delivery.a_byte + b_bytes * delivery.b_byte;
    /* With one warpgroup and one set of sums, each product waits for the one before. */
    bool lone = v->warps_m == 4 && v->a.frags == 1;
    /* A warpgroup that promotes has nothing in flight while it adds. */
    double own = multiply * 4 / v->warps_m;
    double promoting = v->promotes && v->limbs == 1
                           ? own + v->a.frags * rate->promote_turn + v->sum_words * rate->promote_sum
                           : 0;
    /* One stage is being multiplied, and on average half of another is not yet released. */
    double refill = delivery.latency / (v->stages - 1.5);
    double issue = rate->tensor_box * larger(job->a.boxes, job->b.boxes);
    return (struct step){
        .busy = slowest(multiply, delivery.lines, receive, lone ? b_bytes * delivery.lone_byte : 0),
        .wait = slowest(rate->stage_turn, refill, issue,
                        larger(promoting, lone ? multiply * (1 + rate->lone_group) : 0)),
        .products = products,
        .shared_bytes = read + v->stage_bytes};
}

/* ---- multistage and streaming ---- */

static double warp_products_time(const struct job *job)
{
    const struct variant *v = job->variant;
    const struct rates *rate = job->rate;
    if (!v->matrix_unit) /* f64 runs at half the rate */
        return tile_products(job) * rate->fma * v->sum_bytes / 4;
    return tile_products(job) * (v->element_bytes == 8 ? rate->mma_f64 : rate->mma * v->element_bytes / 2);
}

/* Rows of the tile that are copied by elements. Gathered ones count for more, as each element has a sector of
 * its own. */
static double rows_by_elements(const struct side *s)
{
    return s->gathered ? 4 * s->rows : s->aligned ? 0 : s->rows;
}

static struct step multistage_step(const struct job *job)
{
    const struct rates *rate = job->rate;
    const struct variant *v = job->variant;
    const struct side *a = &job->a, *b = &job->b;
    double products = warp_products_time(job);
    double read = (a->rows * v->warps_n + b->rows * v->warps_m) * job->row_bytes;
    if (!v->matrix_unit) { /* whose instructions share the schedulers with the loads */
        bool banks = a->k_major && b->k_major && v->sum_words <= 64;
        products = (products + read * rate->fma_read) *
                   (1 + (banks ? rate->fma_banks : 0) + (v->blocks == 1 ? rate->fma_lone : 0));
    }
    double copy = (a->inside + b->inside) * rate->copy_byte * job->row_bytes;

    /* Unaligned inputs are copied by elements. 8- and 16-bit ones are too small for an asynchronous copy, so
     * a thread also waits for each piece. */
    double unaligned_bytes = (rows_by_elements(a) + rows_by_elements(b)) * job->row_bytes;
    double by_elements = unaligned_bytes * (v->element_bytes < 4 ? rate->element_byte * 2 : rate->word_copy) /
                         v->element_bytes;
    double stalls = v->element_bytes < 4 ? unaligned_bytes / PIECE / v->team_threads : 0;

    double own_products = products * larger(1, (double)SCHEDULERS / (v->warps_m * v->warps_n));
    double turn = larger(rate->copy_turn + own_products, rate->latency / (v->stages - 1));
    return (struct step){.busy = slowest(products, read * rate->fragment_read, copy, 0) + by_elements,
                         .wait = turn + stalls * rate->element_turn,
                         .products = products,
                         .shared_bytes = read + v->stage_bytes};
}

static double stream_load_time(const struct job *job, const struct side *s, bool aligned)
{
    const struct rates *rate = job->rate;
    /* Across k, a lane's runs are an eighth of the tile's rows, which fill a piece from 64 rows on. */
    double short_runs = s->k_major || s->rows >= 64 ? 0 : rate->stream_across * 16 / s->rows;
    double rows = s->inside + s->rows / 8; /* a load takes a little time even outside the matrix */
    return rows * job->row_bytes * rate->stream_byte * (1 + short_runs) *
           (aligned ? 1 : 1 + rate->stream_unaligned);
}

/* The warps take tiles of k in turn. Each loads a whole tile at once if it can, and else step by step. */
static struct step streaming_step(const struct job *job)
{
    const struct variant *v = job->variant;
    bool aligned = job->a.aligned && job->b.aligned;
    double products = warp_products_time(job);
    return (struct step){
        .busy = products + stream_load_time(job, &job->a, aligned) + stream_load_time(job, &job->b, aligned),
        .wait = (aligned ? job->rate->stream_turn : v->steps * job->rate->step_turn) / v->warps_m,
        .products = products};
}

/* ---- Every family ---- */

struct step block_step(const struct job *job)
{
    return job->variant->family == FAMILY_WARPGROUP   ? warpgroup_step(job, delivery_of(job))
           : job->variant->family == FAMILY_STREAMING ? streaming_step(job)
                                                      : multistage_step(job);
}

struct step block_least_step(const struct job *job)
{
    if (job->variant->family != FAMILY_WARPGROUP) /* the only one whose clusters share tiles */
        return block_step(job);
    const struct rates *rate = job->rate;
    double byte = smaller(rate->tensor_byte, rate->multicast_byte);
    double latency = smaller(rate->latency, rate->cluster_latency);
    return warpgroup_step(job, (struct delivery){.a_byte = byte, .b_byte = byte, .latency = latency});
}

/* A streaming warp waits for its first tile with nothing else in flight. At an end of k, that is a step at a
 * time. */
static double streaming_start(const struct job *job)
{
    const struct variant *v = job->variant;
    bool by_steps = !job->a.aligned || !job->b.aligned || job->plan_key->k % v->tile_k != 0;
    double steps = smaller(v->steps, ceil((double)job->plan_key->k / v->step_k));
    return job->rate->streaming_item + (by_steps ? steps * job->rate->edge_turn : job->rate->stream_turn);
}

double block_start(const struct job *job)
{
    return job->variant->family == FAMILY_WARPGROUP   ? job->rate->warpgroup_item
           : job->variant->family == FAMILY_STREAMING ? streaming_start(job)
           : job->variant->matrix_unit                ? job->rate->multistage_item
                                                      : job->rate->fma_item;
}

/* C leaves by tensor copies. */
static double mapped_epilogue_time(const struct job *job, double cols)
{
    const struct rates *rate = job->rate;
    double element = job->plan_key->c.by_rows ? rate->mapped_sum : rate->transposed_sum;
    return job->a.rows * cols * element * larger(1, rate->mapped_threads / job->variant->sum_threads);
}

/* Warps store C themselves, and take as long over a chunk that is mostly outside it as over a full one. Each
 * waits for its own instructions, so several on a scheduler take little longer than one. */
static double staged_epilogue_time(const struct job *job, double cols)
{
    const struct rates *rate = job->rate;
    const struct plan_key *o = job->plan_key;
    const struct variant *v = job->variant;
    int64_t width = (int64_t)v->chunk_frags * v->b.frag_rows, inside = min64((int64_t)cols, o->n);
    double chunks = (double)(v->a.frags * divide_up(inside, width)); /* of a warp */
    double sums =
        v->a.rows * (double)round_up(inside, o->c.by_rows ? width : 8) * GROUP_THREADS / v->sum_threads;
    double wide = gemmlet_type_size((gemmlet_type)o->c.type) > 2 ? 1 + rate->wide_sum : 1;
    int matrices = __builtin_popcount((unsigned)o->terms & (TERM_ADDEND | TERM_SAVE | TERM_DERIVATIVE));
    int vectors = !!(o->terms & (TERM_SCALE_M | TERM_SCALE_N)) + !!(o->terms & (TERM_BIAS_M | TERM_BIAS_N));
    double chunk = rate->staged_chunk * (1 + matrices) + vectors * rate->vector_chunk;
    double sum = (o->c.aligned ? rate->aligned_sum * wide : rate->unaligned_sum) * (1 + matrices) +
                 vectors * rate->vector_sum +
                 (o->activation > GEMMLET_ACTIVATION_RELU ? rate->activation_sum : 0);
    double others = larger(0, (double)v->sum_threads / GROUP_THREADS - 1);
    return (chunks * chunk + sums * sum) * (1 + others * rate->crowded_chunk);
}

/* A store of single elements occupies the processor's memory unit for each line of C that it touches. */
static double unaligned_stores_time(const struct job *job)
{
    const struct variant *v = job->variant;
    double runs = job->plan_key->c.by_rows
                      ? job->a.fullest * ceil(job->b.fullest / (v->chunk_frags * v->b.frag_rows))
                      : job->b.fullest * ceil(job->a.fullest / v->a.frag_rows);
    return (runs * job->rate->unaligned_run + job->a.fullest * job->b.fullest * job->rate->unaligned_store) /
           job->config->cluster_k;
}

struct ending block_ending(const struct job *job)
{
    const struct rates *rate = job->rate;
    const struct plan_key *o = job->plan_key;
    const struct variant *v = job->variant;
    int parts = job->config->cluster_k;
    double cols = (double)divide_up(v->b.frags, parts) * v->b.frag_rows;
    double bytes = v->a.rows * cols * v->halves * v->sum_bytes;
    bool mapped =
        owns_whole_boxes(v, parts) && o->c.type == o->type && o->c.aligned && !o->terms && !o->activation;
    double stores = o->c.aligned ? 0 : unaligned_stores_time(job);
    return (struct ending){.owned_bytes = bytes,
                           .cluster = parts > 1 ? rate->cluster_add + parts * bytes * rate->cluster_byte : 0,
                           .epilogue = mapped ? mapped_epilogue_time(job, cols)
                                              : slowest(staged_epilogue_time(job, cols), stores, 0, 0),
                           .stores = stores,
                           .hindrance = (mapped ? rate->mapped_share : rate->staged_share) * v->sum_threads /
                                        GROUP_THREADS};
}

/* The last block to arrive loads every part, in rounds of as many pieces as it has registers for. The
 * compiler overlaps rounds that are shorter than FEWEST_LOADS. */
double block_gather(const struct job *job, const struct ending *ending)
{
    const struct variant *v = job->variant;
    int split = job->config->split;
    int64_t pieces = v->sum_words / 4, owned = divide_up(pieces, job->config->cluster_k);
    int64_t loads = max64(v->gather_loads, FEWEST_LOADS), parts_at_once = max64(1, loads / pieces);
    int64_t rounds = divide_up(split, parts_at_once) * divide_up(owned, loads);
    return larger((double)rounds * job->rate->split_round,
                  split * ending->owned_bytes * job->rate->split_byte);
}
