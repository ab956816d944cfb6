/* What the host knows of each MMA step in gemm/kernel/mma/. */
#ifndef GEMMLET_GEMM_FAMILY_MMA_H
#define GEMMLET_GEMM_FAMILY_MMA_H

#include "gemm/family/variant.h"

struct mma_kind {
    int acc_copies; /* words of accumulators for each of a plain step's */
    int extra_sets,
        extra_rows;  /* of fragments that it adds apart: as many as the accumulators, or single rows */
    double products; /* on a tile, over a plain step's */
    bool has_linear; /* the linear epilogue can follow it */
    bool resumes;    /* a sum can go on from one word of an earlier panel of k */

    /* A step may need its inputs in a form of its own, which a packing kernel makes a band of rows at a time.
     */
    struct repacking {
        int band; /* 0 if it does not */
        enum arch_type from, to;
        int k_multiple, k_copies; /* a row has k_copies elements for each of a k that is rounded up */
        int tail_bytes;           /* and then these */
        int threads, shared_bytes;
        int cell; /* the side of the tile of a plain kernel, the fix-up, that follows the product */
    } repacking;

    gemmlet_status (*check)(const struct config *config, const struct arch_target_info *target); /* or NULL */
};

extern const struct mma_kind mma_kinds[MMA_STEPS];

/* The step that a configuration asks for. A family may turn the plain one into another. */
gemmlet_status mma_step_of(const struct config *config, enum arch_type type, int *step);

/* Whether the product's i8 sums could wrap before they become floats. */
bool could_wrap(const struct plan_key *key);

/* NULL, or why the step cannot serve this product. */
const char *mma_fault(int step, const struct plan_key *key);

/* Whether the planner should try the configuration's step on this product. */
bool mma_is_candidate(const struct config *config, const struct plan_key *key);

static inline const struct repacking *repacking_of(const struct variant *variant)
{
    return mma_kinds[variant->mma].repacking.band ? &mma_kinds[variant->mma].repacking : NULL;
}

/* The elements of k that the kernel multiplies, for a product of depth `k`. */
int64_t kernel_depth(const struct variant *variant, int64_t k);

/* The type under which the catalogue lists the kernel. */
static inline enum arch_type served_type(const struct variant *variant)
{
    return repacking_of(variant) ? repacking_of(variant)->from : (enum arch_type)variant->type;
}

#endif
