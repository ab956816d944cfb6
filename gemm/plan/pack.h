/* Packing: copying inputs into scratch memory, in the form that a kernel needs. */
#ifndef GEMMLET_GEMM_PLAN_PACK_H
#define GEMMLET_GEMM_PLAN_PACK_H

#include "gemm/kernel/params.h"
#include "gemm/plan/plan.h"

/* Each is about OPERAND_A or OPERAND_B: whether packing would change it, and whether the kernel needs that.
 */
bool packing_helps(const struct plan_key *key, const struct variant *variant, int input);
bool packing_needed(const struct plan_key *key, const struct variant *variant, int input);

/* Of the copy of `rows` x `k` of that input, with any further operand beside it. */
int64_t packed_bytes(const struct plan_key *key, const struct variant *variant, int input, int64_t rows,
                     int64_t k);

/* Bytes from one line of a matrix in scratch memory to the next. */
int64_t packed_ld(int64_t line_bytes);

/* The kernel that does a plan's packing. */
struct variant plan_packer(const struct plan_key *key, const struct variant *variant,
                           const struct plan *plan);

/* Points the panel's inputs at their packed copies, and gives the blocks that make those. An input that
 * `stays` has its copy from the panel before. */
int64_t pack_panel(const struct plan *plan, const struct variant *variant, char *scratch, const bool stays[2],
                   struct problem *panel, struct pack_params *params);

#endif
