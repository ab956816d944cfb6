/* Whether a configuration is legal, why not, and the kernel that it stands for. */
#ifndef GEMMLET_GEMM_DERIVE_H
#define GEMMLET_GEMM_DERIVE_H

#include "gemm/config.h"

/* The layouts are those of the kernel's own A and B, after any swap. A broken constraint is
 * GEMMLET_ERROR_ARGUMENT, and a family or type that the target lacks is GEMMLET_ERROR_UNSUPPORTED.
 * Legality does not depend on the layouts. */
gemmlet_status variant_derive(const struct config *config, enum arch_target target, gemmlet_type type,
                              bool a_k_major, bool b_k_major, struct variant *variant);

/* The part of that judgement which concerns the launch parameters: NULL, or the broken constraint. */
const char *launch_fault(const struct config *config, enum arch_target target, const struct variant *variant);

struct variant pack_variant(void);

#endif
