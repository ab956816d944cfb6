/* Whether a configuration is legal, why not, and the kernel that it stands for. */
#ifndef GEMMLET_GEMM_FAMILY_VARIANT_H
#define GEMMLET_GEMM_FAMILY_VARIANT_H

#include "arch/driver.h"
#include "gemm/config/config.h"
#include "gemm/problem/problem.h"

/* Gives the kernel with the general epilogue. The layouts are those of its own A and B, after any swap, and
 * legality does not depend on them. A broken constraint is GEMMLET_ERROR_ARGUMENT, and a family or type that
 * the target lacks is GEMMLET_ERROR_UNSUPPORTED. */
gemmlet_status variant_derive(const struct config *config, enum arch_target target, enum arch_type type,
                              bool a_k_major, bool b_k_major, struct variant *variant);

/* The part of that judgement which concerns the launch parameters: NULL, or the broken constraint. */
const char *launch_fault(const struct config *config, enum arch_target target, const struct variant *variant);

/* Gives a general kernel the epilogue that suits the product, whose key has had the configuration's swap. */
void variant_choose_epilogue(const struct plan_key *key, const struct config *config,
                             struct variant *variant);

/* Derives the kernel for such a key, with that epilogue. */
gemmlet_status variant_for(const struct plan_key *key, const struct config *config, enum arch_target target,
                           struct variant *variant);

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

/* The kernel that packs inputs for `product`. One that `reshapes` can also transpose and round, but has fewer
 * threads in flight. */
struct variant pack_variant(const struct variant *product, bool reshapes);

/* ---- How one launch's work is dealt out. gemm/kernel/params.h has the words. ---- */

struct grid {
    int64_t rows, cols;  /* of cluster tiles in one C */
    int64_t tiles;       /* cluster tiles in the whole batch */
    int64_t split_tiles; /* of those, the ones that split-K divides */
    int64_t work_tiles;
    int cluster; /* blocks in one */
    int wave;    /* clusters that run at once */
};

/* How many clusters of `cluster` blocks of this kernel the device runs at once. */
int kernel_wave(const struct arch_device *device, const struct variant *variant, int cluster);

struct grid grid_of(const struct arch_device *device, const struct config *config,
                    const struct variant *variant, int64_t m, int64_t n, int64_t count);

#endif
