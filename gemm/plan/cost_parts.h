/* What the cost model's files share. Times are in clocks of a processor. */
#ifndef GEMMLET_GEMM_PLAN_COST_PARTS_H
#define GEMMLET_GEMM_PLAN_COST_PARTS_H

#include <math.h>

#include "gemm/plan/cost.h"

/* One input of one launch. */
struct side {
    double rows;    /* in a tile */
    double fullest; /* of those, the most that the matrix has in any tile */
    double inside;  /* that it has in the average tile */
    double copied;  /* that tensor copies bring to the average tile */
    double sharers; /* blocks that get a tile from one copy */
    double bytes;   /* of all of it */

    double boxes, lines; /* of tensor copies, in its fullest tile */
    double width;        /* bytes of a line, up to a cache line */
    double absent;       /* the share of lines that lie outside the matrix */
    double cut;          /* that cross its edge */
    double crooked;      /* that straddle two cache lines */
    bool k_major, aligned;
    bool gathered; /* element by element, across its lines */
};

/* One launch: a whole product, or a panel of it. */
struct job {
    const struct rates *rate;
    const struct arch_device_info *info;
    const struct plan_key *plan_key;
    const struct variant *variant;
    const struct config *config;
    struct grid grid;
    struct side a, b;
    double k_tiles;
    double row_bytes; /* of a tile of either input */
    double bundle;    /* items that a block works on side by side */
    double c_bytes;
    double memory_rate; /* bytes a clock for the whole device */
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

/* ---- cost_block.c ---- */

/* One tile of k in one block. */
struct step {
    double busy;         /* of the processor, which its blocks share */
    double wait;         /* of the block, during which others can work */
    double products;     /* the part of `busy` that the arithmetic needs */
    double shared_bytes; /* written and read */
};

struct step block_step(const struct job *job);

/* No slower than the step of the job's kernel in any cluster. */
struct step block_least_step(const struct job *job);

/* From taking an item to its first product. */
double block_start(const struct job *job);

/* What follows an item's last product. */
struct ending {
    double owned_bytes; /* a block's sums, once its cluster has dealt them out */
    double cluster;     /* adding them across the cluster */
    double epilogue;    /* writing them to C */
    double stores;      /* the part of that which a processor does for one item at a time */
    double hindrance;   /* the share of an ending that holds up the other products on its processor */
};

/* Of the launch parameters, only cluster_k matters to it. */
struct ending block_ending(const struct job *job);

/* Adding the parts of a split k. */
double block_gather(const struct job *job, const struct ending *ending);

/* ---- cost_demand.c ---- */

/* What a whole launch asks of the things that all processors share, as time. */
struct demand {
    double cache, memory, energy;
    double transfers; /* the part of `memory` that is not waiting */
    double writes;    /* and of that, C */
    double first;     /* the wait for the first tile, which nothing hides */
};

struct demand demand_of(const struct job *job, const struct step *step, const struct ending *ending);

/* Memory's time if it gave each input once and took C. */
double demand_least_memory(const struct job *job);

/* What the job's grid adds to that, because several patches wait for the same bytes. */
double demand_rereading(const struct job *job);

/* ---- cost.c ---- */

/* Lower bounds on plan_cost's total for the launches of one kernel, which are far quicker to find. */
struct bound {
    double least; /* for every launch */

    struct job job;
    struct step step;
    struct ending ending;
    int ending_cluster_k; /* that `ending` is for */
    double memory, packing;
};

/* `config` has the swap and the pack of the launches, but no cluster and no split. The bound keeps the other
 * pointers. */
void bound_prepare(struct bound *bound, const gemmlet_device *device, const struct plan_key *plan_key,
                   const struct variant *variant, const struct config *config);

/* True only if that launch costs more than `ceiling`, provided that it needs no panels. */
bool bound_exceeds(struct bound *bound, const struct config *config, const struct grid *grid, double ceiling);

#endif
