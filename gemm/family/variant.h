/* Whether a configuration is legal, why not, and the kernel that it stands for. */
#ifndef GEMMLET_GEMM_FAMILY_VARIANT_H
#define GEMMLET_GEMM_FAMILY_VARIANT_H

#include "gemm/config/config.h"

/* The layouts are those of the kernel's own A and B, after any swap. A broken constraint is
 * GEMMLET_ERROR_ARGUMENT, and a family or type that the target lacks is GEMMLET_ERROR_UNSUPPORTED.
 * Legality does not depend on the layouts. */
gemmlet_status variant_derive(const struct config *config, enum arch_target target, enum arch_type type,
                              bool a_k_major, bool b_k_major, struct variant *variant);

/* The part of that judgement which concerns the launch parameters: NULL, or the broken constraint. */
const char *launch_fault(const struct config *config, enum arch_target target, const struct variant *variant);

/* Of the sums that each block keeps when a cluster along k has added its own. */
int64_t owned_sum_bytes(const struct variant *variant, int cluster_k);

/* Refuses a type that the target has no instruction for. */
gemmlet_status target_multiplies(const struct arch_target_info *target, enum arch_type type);

/* Whether the kernel has the epilogue's fast path, and a cluster along k leaves each block whole boxes of it.
 */
bool owns_whole_boxes(const struct variant *variant, int cluster_k);

/* Whether the kernel takes only K-major inputs, so that packing also transposes. */
bool only_k_major(const struct config *config, enum arch_type type);

/* Whether packing transposes a K-major B. FMA's operands then come from different register banks more often.
 */
bool turns_b(const struct config *config, enum arch_type type, bool a_k_major, bool b_k_major);

/* The type under which the catalogue lists it. */
static inline enum arch_type served_type(const struct variant *variant)
{
    return variant->limbs > 1 ? ARCH_F32 : (enum arch_type)variant->type;
}

/* The kernel that packs f32 inputs as limbs. */
struct variant cleave_variant(void);

/* The kernel that packs inputs for products of `type`. One that `reshapes` can also transpose and round, but
 * has fewer threads in flight. */
struct variant pack_variant(enum arch_type type, bool reshapes);

#endif
