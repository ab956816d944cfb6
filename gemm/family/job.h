/* One launch as the cost model sees it, and what each family says of one of its blocks. Times are in clocks
 * of an SM. */
#ifndef GEMMLET_GEMM_FAMILY_JOB_H
#define GEMMLET_GEMM_FAMILY_JOB_H

#include <math.h>

#include "gemm/family/rates_sm_90a.h"
#include "gemm/family/variant.h"

enum { SM_SCHEDULERS = 4 }; /* each with its share of the arithmetic units */

/* A or B, with any further operand beside it. */
struct side {
    double rows;    /* in a tile */
    double fullest; /* of those, the most that the matrix has in any tile */
    double inside;  /* that it has in the average tile */
    double sharers; /* blocks that get a tile from one copy */
    double bytes;   /* of all of it */

    double boxes, lines; /* of TMA, in its fullest tile */
    double misaligned;   /* the share of lines that straddle two cache lines, or that fill less than one */
    bool k_major, aligned;
    bool gathered; /* element by element, across its lines */
};

struct job {
    const struct rates *rate;
    const struct arch_device_info *info;
    const struct plan_key *key;
    const struct variant *variant;
    const struct config *config;
    struct grid grid;
    struct side a, b;
    double k, k_tiles;
    double row_bytes;  /* of a tile of either input */
    double owned_cols; /* of a tile, that a block writes */
};

struct block_cost {
    /* For one tile of k. */
    double busy;     /* of the SM, which its blocks share */
    double wait;     /* of the block, during which others can work */
    double products; /* the part of `busy` that the arithmetic needs */

    double tiles_in_flight; /* of k */
    double start;           /* from taking a work tile to its first product */
    double epilogue;
    int side_by_side; /* work tiles in a block */
    bool takes_turns; /* one team multiplies while the other finishes its tile and starts the next */
    bool uses_l1;     /* for its loads */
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

/* The multiply-adds of one tile of k, and their time without wgmma. */
double tile_products(const struct job *job);
double warp_products_time(const struct job *job);

/* Of an epilogue whose warps store C themselves, a chunk at a time. */
double rolled_epilogue_time(const struct job *job);

#endif
