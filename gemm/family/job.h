/* A launch as the cost model sees it, and what a family says of its blocks. Times are in clocks of an SM. */
#ifndef GEMMLET_GEMM_FAMILY_JOB_H
#define GEMMLET_GEMM_FAMILY_JOB_H

#include <math.h>

#include "core/arithmetic.h"
#include "gemm/family/rates_sm_90a.h"
#include "gemm/family/variant.h"
#include "gemm/kernel/bricks.h"

enum { SM_SCHEDULERS = 4 }; /* each with its share of the arithmetic units */

/* A or B, with any further operand beside it. */
struct side {
    double rows;    /* in a tile */
    double fullest; /* of those, the most that the matrix has in any tile */
    double inside;  /* that it has in the average tile */
    double excess;  /* what whole boxes of TMA fetch, over what is wanted */
    double sharers; /* blocks that get a tile from one copy */
    double bytes;   /* of all of it */

    double boxes, lines; /* of TMA, in its fullest tile */
    double misaligned;   /* the share of lines that straddle two cache lines, or that fill less than one */
    double ragged;       /* the share of its tiles that end inside k, or inside a vector */
    int alignment;       /* of its lines, as in struct traits */
    bool k_major, aligned;
    bool rounded;  /* from f32, on its way in */
    bool stubby;   /* its lines are no longer than a vector */
    bool gathered; /* element by element, across its lines */
};

/* An SM's clock, and its multiply-adds in each clock. */
struct peaks {
    const char *isa;
    double gigahertz;
    double half, tf32, i8, fp8, f64; /* on tensor cores, if they take the type */
    double f32;
};

/* NULL if the fitted rates stand for them. */
const struct peaks *peaks_of(const struct arch_device_info *info, enum arch_target target);

struct job {
    const struct rates *rate;
    const struct arch_device_info *info;
    const struct plan_key *key;
    const struct variant *variant;
    const struct config *config;
    const struct peaks *peaks;
    struct grid grid;
    struct side a, b;
    double k, k_tiles;
    double row_bytes;               /* of a tile of either input */
    double owned_cols, owned_bytes; /* of a tile, that a block writes; and of their accumulators */
};

/* Of a launch, or of a plan. */
struct cost {
    double total;
    double arithmetic; /* the products of its tiles alone, padding included, spread over every SM */
    double traffic;    /* the bytes to and from memory alone, packing included, with no wait for any */
};

struct block_cost {
    /* For one tile of k. */
    double busy;     /* of the SM, which its blocks share */
    double wait;     /* of the block, during which others can work */
    double products; /* the part of `busy` that the arithmetic needs */

    double tiles_in_flight; /* of k */
    double start;           /* from taking a work tile to its first product */
    double epilogue;
    double epilogue_busy; /* the part of that which the blocks of an SM cannot overlap */
    bool takes_turns;     /* one team multiplies while the other changes tiles; else they work side by side */
};

/* Unlike fmax and fmin, these compile to one instruction. */
static inline double larger(double a, double b)
{
    return a > b ? a : b;
}

static inline double smaller(double a, double b)
{
    return a < b ? a : b;
}

/* Limits that come close hold each other up, so this is a little more than the largest: their 8-norm. */
static inline double slowest(double a, double b, double c, double d)
{
    a *= a, b *= b, c *= c, d *= d;
    a *= a, b *= b, c *= c, d *= d;
    return sqrt(sqrt(sqrt(a * a + b * b + c * c + d * d)));
}

enum { FILLING_WARPS = 16 }; /* that take all of an SM's issue slots, though each waits for its own */

#define NOMINAL_HERTZ 1.98e9   /* an H100's; drivers are slow to tell a device's own */
#define SHARE_OF_PEAK 0.8      /* the fitted rates of wgmma and FMA, over the published ones */
#define USUAL_MEMORY_RATE 12.8 /* bytes a clock for each SM, where the device does not say */

/* Bytes a clock for the whole device. */
static inline double memory_rate(const struct arch_device_info *info)
{
    return info->memory_bytes_per_second > 0 ? info->memory_bytes_per_second / NOMINAL_HERTZ
                                             : USUAL_MEMORY_RATE * info->processors;
}

/* What the average tile of k waits for its stage. The copies in flight share one latency: as many as there
 * are stages not `in_use`, or all of a block's tiles of k if it has fewer. One that `persists` has many work
 * tiles. */
static inline double refill_time(const struct job *job, double in_use, bool persists)
{
    const struct grid *g = &job->grid;
    double ahead = job->variant->stages - in_use;
    double slices = (double)max64(g->work_tiles, 1) / (double)max64(g->tiles, 1) * job->config->cluster_k;
    double turns = persists ? larger(1, (double)g->work_tiles / g->wave) : 1;
    return job->rate->latency / smaller(ahead, larger(1, job->k_tiles / slices * turns));
}

/* The multiply-adds of one tile of k. */
static inline double tile_products(const struct job *job)
{
    return job->a.rows * job->b.rows * job->variant->tile_k * mma_kinds[job->variant->mma].products;
}

/* What an MMA step that scales takes of the SM's issue slots: so many instructions to decode a weight of
 * each format, more to round it, or else one to promote each sum, and three more if its
 * column has a scale. */
static inline double scaling_time(const struct job *job)
{
    static const double decoding[SCALINGS] = {[SCALING_INT4] = 3,    [SCALING_INT4_32] = 3.3,
                                              [SCALING_INT8] = 5.2,  [SCALING_INT8_32] = 5.6,
                                              [SCALING_MXFP4] = 3.8, [SCALING_NVFP4] = 5.5};
    int scaling = job->key->scaling;
    if (!scaling)
        return 0;
    bool twice = has_half_blocks(scaling) || scaling == SCALING_LINES ||
                 (scaling == SCALING_BLOCKS && job->config->swap);
    double weights = job->a.rows * job->variant->tile_k, sums = job->a.rows * job->b.rows;
    double more = job->variant->mma == MMA_ROUNDED ? 1.3 * weights : sums * (1 + 3 * twice);
    return (decoding[scaling] * weights + more) * job->rate->scaling;
}

/* The time of one multiply-add without wgmma. */
static inline double product_time(const struct job *job)
{
    const struct variant *v = job->variant;
    const struct rates *rate = job->rate;
    const struct peaks *peaks = job->peaks;
    bool is_f64 = v->type == ARCH_F64 || v->mma == MMA_WIDENED;
    if (peaks) {
        double peak = is_f64                 ? peaks->f64
                      : !v->uses_mma         ? peaks->f32
                      : v->type == ARCH_TF32 ? peaks->tf32
                      : v->type == ARCH_I8   ? peaks->i8
                      : v->type == ARCH_E4M3 ? peaks->fp8
                                             : peaks->half;
        return NOMINAL_HERTZ / (SHARE_OF_PEAK * peak * peaks->gigahertz * 1e9);
    }
    if (v->uses_dot)
        return rate->fma * element_size(v) / 4;
    if (!v->uses_mma) /* f64 runs at half the rate, and on tensor cores at the whole */
        return rate->fma * v->acc_bytes / 4;
    if (is_f64 || v->type == ARCH_F32)
        return is_f64 ? rate->fma : rate->fma / 2;
    /* The rate is fitted to small 16-bit tiles, which reach half of their peak: about all of TF32's.
     * streaming widens FP8 to f16. */
    return v->type == ARCH_I8 || v->uses_wgmma ? rate->mma / 2 : rate->mma;
}

/* Warps store C themselves, and take as long over a chunk that is mostly outside it as over a full one. Each
 * waits for its own instructions, so several on a scheduler take little longer than one. */
static inline double rolled_epilogue_time(const struct job *job)
{
    const struct rates *rate = job->rate;
    const struct plan_key *key = job->key;
    const struct variant *v = job->variant;
    double width = v->chunk_frags * v->frag_n;
    double chunks = v->frags_m * ceil(smaller(job->owned_cols, (double)key->n) / width);
    int terms = __builtin_popcount((unsigned)key->terms) + !!key->activation;
    double passes = v->epilogue == EPILOGUE_LINEAR ? 1 : 1 + terms * rate->general_term;
    int scatterings = !key->c.aligned + !key->c.by_rows;
    double element = rate->chunk_element * passes * (1 + scatterings);
    if (!key->c.aligned &&
        key->terms & TERM_ADDEND) /* whose elements come in rounds of eight for each lane */
        element += rate->load_round / (8 * 32);
    return chunks * (rate->chunk * passes + width * v->frag_m * element);
}

#endif
