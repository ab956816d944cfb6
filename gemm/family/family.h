/* What the host knows of a family of kernels. To add one, give it a file here and a row in `families`. */
#ifndef GEMMLET_GEMM_FAMILY_FAMILY_H
#define GEMMLET_GEMM_FAMILY_FAMILY_H

#include "arch/fragments.h"
#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/family/job.h"
#include "gemm/family/variant.h"
#include "gemm/kernel/params.h"

/* One kernel's launch on one panel. */
struct launch {
    struct arch_device *device;
    const struct config *config;
    const struct variant *variant;
    const struct problem *panel;
    struct grid grid;

    /* The caller fills in the common head of the parameters, and sets these as if that were all. */
    struct warpgroup_params *room; /* for any family's; the head is room->gemm */
    const void *params;
    size_t params_bytes;
    int64_t clusters;
};

struct family {
    /* Checks the kernel's parameters, and sets what follows from them. */
    gemmlet_status (*derive)(const struct config *config, const struct arch_target_info *target,
                             struct variant *variant);
    /* NULL, or which constraint of its own a cluster or a split breaks. */
    const char *(*launch_fault)(const struct config *config, const struct variant *variant);
    /* Turns a general kernel into a linear one. NULL if it has no such kind. */
    void (*take_linear)(struct variant *variant);
    struct block_cost (*cost)(const struct job *job);
    gemmlet_status (*fill_params)(struct launch *launch); /* NULL if the head is all */

    /* The candidates that the planner tries. */
    const int (*clusters)[3]; /* besides none; the list ends with zeros */
    int most_split_waves;     /* that the slices of a last wave may fill */

    enum arch_operand further_side; /* where operands after B stand */
    bool uses_tma;                  /* so inputs must be aligned, and one kernel serves every layout */
    bool gathers;    /* it can read an input in place that is not laid out as the kernel likes */
    bool reorders_k; /* even without split-K */
};

extern const struct family multistage_family, warpgroup_family, streaming_family;
extern const struct family *const families[FAMILY_PACK];

/* ---- For the families' derive functions ---- */

enum { MAX_BLOCK_THREADS = 1024 };

#define REQUIRE(condition, ...)                               \
    do {                                                      \
        if (!(condition))                                     \
            return FAIL(GEMMLET_ERROR_ARGUMENT, __VA_ARGS__); \
    } while (0)

static inline int log2_floor(int64_t value)
{
    return 63 - __builtin_clzll((uint64_t)value);
}

/* Each sets the fragments' sides and the steps of a tile: for warps' own products, or for wgmma. The second
 * also deals the tile out, and derives the accumulators. */
void derive_steps(struct variant *v, const struct arch_target_info *target);
gemmlet_status derive_wgmma(const struct config *c, const struct arch_target_info *target, struct variant *v);

/* Sets what follows from the fragments that a warp holds. */
void derive_accumulators(struct variant *v, int lanes);

/* A thread's words of accumulators, with those that the MMA step adds apart. */
int held_accumulators(const struct variant *v);

int register_limit(const struct variant *v, const struct arch_target_info *target);
gemmlet_status check_registers(const struct variant *v, const struct arch_target_info *target, int registers);

/* How many blocks fit on an SM, if a thread needs `registers`. */
int blocks_that_fit(const struct variant *v, const struct arch_target_info *target, int registers);

/* ---- warpgroup_tma.c ---- */

gemmlet_status warpgroup_fill_params(struct launch *launch);

/* The fragments in a box that TMA stores to a C of this type; 0 unless boxes make up each block's columns. */
int c_box_frags(const struct variant *variant, int cluster_k, gemmlet_type c);

/* ---- arguments.c: a problem as kernels see it ---- */

struct divider divider(int64_t by);

struct array array_argument(const struct matrix *matrix, int64_t rows, int64_t cols);

/* The parameters that follow from a problem whose m and n fit an int, and from its grid. The rest are zero.
 */
struct gemm_params problem_arguments(const struct problem *problem, const struct config *config,
                                     const struct variant *variant, const struct grid *grid);

#endif
