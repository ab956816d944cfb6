/* Whether a configuration is legal, why not, and the kernel that it stands for. */
#ifndef GEMMLET_GEMM_FAMILY_VARIANT_H
#define GEMMLET_GEMM_FAMILY_VARIANT_H

#include "arch/driver.h"
#include "gemm/config/config.h"
#include "gemm/kernel/params.h"
#include "gemm/problem/problem.h"

/* Gives the kernel with the general epilogue. The layouts are those of its own A and B, after any swap, and
 * legality does not depend on them. A broken constraint is GEMMLET_ERROR_ARGUMENT, and a family or type that
 * the target lacks is GEMMLET_ERROR_UNSUPPORTED. */
gemmlet_status variant_derive(const struct config *config, enum arch_target target, enum arch_type type,
                              bool a_k_major, bool b_k_major, struct variant *variant);

/* The same, with the epilogue that suits the product. The key has had the configuration's swap. */
gemmlet_status variant_for(const struct plan_key *key, const struct config *config, enum arch_target target,
                           struct variant *variant);

/* NULL, or why this kernel cannot have the configuration's cluster or split. */
const char *launch_fault(const struct config *config, const struct variant *variant);

/* NULL, or why the kernel is not for this kind of product, whatever its size and the device. */
const char *product_fault(const struct plan_key *key, const struct config *config,
                          const struct variant *variant);

/* Refuses a type that the target has no instruction for. */
gemmlet_status target_multiplies(const struct arch_target_info *target, enum arch_type type);

/* Of the accumulators that each block keeps when a cluster along k has added its own. */
int64_t owned_bytes(const struct variant *variant, int cluster_k);

static inline int element_size(const struct variant *variant)
{
    return arch_type_bytes((enum arch_type)variant->type);
}

/* A or B, and any further operand that stands beside it. */
static inline int operands_on_side(const struct variant *v, int input)
{
    return v->operands[v->operand_count - 1].side == v->operands[input].side ? v->products : 1;
}

/* The kernel that packs inputs for `product`. One that `reshapes` can also transpose and round, but has fewer
 * threads in flight. */
struct variant pack_variant(const struct variant *product, enum arch_target target, bool reshapes);

/* ---- mma.c: what the host knows of each MMA step in gemm/kernel/mma/ ---- */

/* A step may need its inputs in a form of its own, which packing makes a band of rows at a time. */
struct repacking {
    int band;
    enum arch_type from, to;
    int k_multiple, k_copies;  /* a row has k_copies elements for each of a k that is rounded up */
    int tail_bytes;            /* and then these */
    int threads, shared_bytes; /* of a block that packs */
    int cell; /* the side of the tile of a plain kernel, the fix-up, that follows the product */
};

struct mma_kind {
    int acc_copies;               /* words of accumulators for each of a plain step's */
    int extra_sets, extra_rows;   /* that it adds apart: whole sets of accumulators, or rows of fragments */
    double products;              /* on a tile, over a plain step's */
    bool has_linear;              /* the linear epilogue can follow it */
    bool resumes;                 /* a sum can go on from one word of an earlier panel of k */
    bool scales;                  /* its inputs have scales along k */
    bool waits;                   /* a warpgroup has nothing in flight while it promotes */
    const struct repacking *form; /* or NULL */
};

extern const struct mma_kind mma_kinds[MMA_STEPS];

/* The step that a configuration asks for. A family may turn the plain one into another. */
int mma_step_of(const struct config *config, enum arch_unit unit);

/* Refuses a step that the type, the target or the rest of the configuration rules out. */
gemmlet_status mma_check(const struct config *c, enum arch_type type, const struct arch_target_info *target);

/* Whether the product's i8 sums could wrap before they become floats. */
bool could_wrap(const struct plan_key *key);

/* NULL, or why the step cannot serve this product. */
const char *mma_fault(int step, const struct plan_key *key);

/* Whether the planner should try the configuration's step on this product. */
bool mma_is_candidate(const struct config *config, const struct plan_key *key);

static inline const struct repacking *repacking_of(const struct variant *variant)
{
    return mma_kinds[variant->mma].form;
}

/* The verdicts say which parts of C the fix-up computes. They follow the copy of an input that has a matrix
 * for each C. */
static inline int verdicts_follow(bool a_is_shared)
{
    return a_is_shared ? OPERAND_B : OPERAND_A;
}

/* For a panel whose inputs have been packed into that form. */
struct form_params form_params_of(const struct repacking *form, const struct problem *packed);

/* The elements of k that the kernel multiplies, for a product of depth `k`. */
int64_t kernel_depth(const struct variant *variant, int64_t k);

/* The type under which the catalogue lists the kernel. */
static inline enum arch_type served_type(const struct variant *variant)
{
    return repacking_of(variant) ? repacking_of(variant)->from : (enum arch_type)variant->type;
}

/* ---- groups.c ---- */

/* What groups add to the checks of variant_derive, launch_fault and product_fault. */
gemmlet_status groups_check(const struct config *config);
const char *groups_launch_fault(const struct config *config);
const char *groups_fault(const struct plan_key *key, const struct config *config,
                         const struct variant *variant);

struct batch_size {
    int64_t m, n, count;
};

/* A batch with at least as many tiles as the product has, whatever its groups' ends. */
struct batch_size launch_size(const struct config *config, enum group_axis axis, struct batch_size all);

struct listing_params listing_of(const struct config *config, const struct problem *problem, char *table);

/* ---- How one launch's work is dealt out. gemm/kernel/params.h has the words. ---- */

struct grid {
    int tile_m, tile_n;  /* of a cluster tile */
    int64_t rows, cols;  /* of cluster tiles in one C */
    int64_t tiles;       /* cluster tiles in the whole batch */
    int64_t split_tiles; /* of those, the ones that split-K divides */
    int64_t work_tiles;
    int cluster; /* blocks in one */
    int wave;    /* clusters that run at once */
};

struct grid grid_of(const struct arch_device *device, const struct config *config,
                    const struct variant *variant, int64_t m, int64_t n, int64_t count, int sm_limit);

#endif
