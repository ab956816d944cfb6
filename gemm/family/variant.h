/* Whether a configuration is legal, why not, and the kernel that it stands for. */
#ifndef GEMMLET_GEMM_FAMILY_VARIANT_H
#define GEMMLET_GEMM_FAMILY_VARIANT_H

#include "gemm/config/config.h"
#include "gemm/problem/key.h"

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

#endif
