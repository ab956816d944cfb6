/* A plan: how one problem is computed with one configuration, in the scratch memory that it may use. */
#ifndef GEMMLET_GEMM_PLAN_PLAN_H
#define GEMMLET_GEMM_PLAN_PLAN_H

#include "gemm/module/kernels.h"
#include "gemm/problem/problem.h"

enum { SCRATCH_ALIGNMENT = 256, CACHE_LINE = 128 };

/* The most scratch memory that any plan uses. Inputs that need more are packed in panels. */
#define SCRATCH_CAP ((int64_t)128 << 20)

/* All that a plan depends on. Plans are cached by its bytes, so it has no padding. */
struct plan_key {
    int64_t m, n, k, count;
    int64_t scratch_limit;
    int16_t invariant, may_cleave;
    int32_t type;       /* enum arch_type, as in the problem */
    int32_t terms;      /* bits of enum epilogue_term */
    int32_t activation; /* gemmlet_activation */
    /* A gate counts as part of the input beside which it stands. */
    struct traits {
        int32_t type; /* gemmlet_type */
        int32_t by_rows, aligned;
        int32_t shared; /* one matrix for the whole batch */
        int32_t mappable;
        int32_t ld_alignment; /* in bytes, up to a cache line */
    } a, b, c;
};

struct plan_key plan_key_of(const struct problem *problem, int64_t scratch_limit);

/* Whether its i8 sums could wrap before they become floats. */
bool plan_key_needs_carry(const struct plan_key *plan_key);

/* As the configuration's kernel sees it: after any swap, and with a k that counts any limbs. */
struct plan_key plan_key_for(const struct plan_key *plan_key, const struct config *config);

/* How one launch's work is dealt out. kernel/params.h has the words. */
struct grid {
    int64_t patch_rows, patch_cols, patches; /* the last counts every batch entry */
    int64_t split_patches, items;
    int cluster;
    int wave; /* items that run at once */
};

struct grid grid_of(const gemmlet_device *device, const struct config *config, const struct variant *variant,
                    int64_t m, int64_t n, int64_t count);

/* Deals the same patches out for another split. */
void grid_split(struct grid *grid, int split);

/* Its m, n, A and B are the kernel's own, after any swap. */
struct plan {
    struct config config;
    const struct kernel *kernel, *packer; /* set once the plan is chosen */
    const struct config *plain_config;    /* with limbs, these serve the cells that limbs cannot */
    const struct kernel *plain_kernel;
    int64_t panel_m, panel_n, panel_count; /* the most that one launch covers */
    bool packs_a, packs_b;
    /* Scratch memory has room for counters, then these, at these offsets. */
    int64_t sums_at, a_at, b_at, scratch_bytes; /* a gate has the second half of its twin's room */
};

/* Fits a legal configuration to a shape from plan_key_for. NULL, or why it cannot be used. */
const char *plan_fit(const gemmlet_device *device, const struct plan_key *plan_key,
                     const struct config *config, const struct variant *variant, struct plan *plan);

/* The plan that plan_fit starts from: one launch for everything, and no scratch memory yet. */
struct plan plan_whole(const struct plan_key *plan_key, const struct config *config);

/* Whether plan_fit has no cause to cut the product into panels. `grid` is the whole product's. */
bool plan_stays_whole(const gemmlet_device *device, const struct plan_key *plan_key,
                      const struct config *config, const struct variant *variant, const struct grid *grid);

/* Whether an input is not as the kernel likes it, so that packing would change it. */
bool packing_helps(const struct plan_key *plan_key, const struct config *config, const struct traits *input);

/* The kernel that does a plan's packing. */
struct variant plan_packer(const struct plan_key *plan_key, const struct plan *plan);

/* The limbs of a row of k elements, with their padding. */
int64_t limb_count(int64_t k);

/* Bytes from one line of a packed input to the next. */
int64_t packed_ld(int64_t line_bytes);

#endif
