/* What the host knows of a family of kernels. To add one, give it a file here and a row in `families`. */
#ifndef GEMMLET_GEMM_FAMILY_FAMILY_H
#define GEMMLET_GEMM_FAMILY_FAMILY_H

#include "arch/fragments.h"
#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/family/job.h"
#include "gemm/kernel/params.h"

/* One kernel's launch on one panel. */
struct launch {
    struct arch_device *device;
    const struct config *config;
    const struct variant *variant;
    const struct problem *panel;

    /* launch_prepare sets these. */
    struct grid grid;
    struct arch_launch arch; /* but for its stream, and whether it starts early */
    bool takes_queue;        /* its blocks are persistent, and have tiles that are worth drawing for */
    union {
        struct warpgroup_params warpgroup; /* the largest, so an initialiser clears them all */
        struct gemm_params gemm;           /* the head of every family's */
        struct tiny_params tiny;
    } params;
};

struct family {
    /* Checks the kernel's parameters, and sets what follows from them. */
    gemmlet_status (*derive)(const struct config *config, const struct arch_target_info *target,
                             struct variant *variant);
    /* NULL, or which constraint of its own a cluster or a split breaks. */
    const char *(*launch_fault)(const struct config *config);
    /* Turns a general kernel into a linear one, if that can serve the product. NULL if it has no such kind.
     */
    void (*take_linear)(const struct plan_key *key, const struct config *config, struct variant *variant);
    /* One of these: what a block costs in the model of plan/cost.c, or what the whole launch does. */
    struct block_cost (*cost)(const struct job *job);
    struct cost (*launch_cost)(const struct job *job);
    gemmlet_status (*fill_params)(struct launch *launch); /* adds its own to the head; or NULL */

    /* The candidates that the planner tries. */
    const int (*clusters)[3]; /* besides none, in a list that ends with zeros; or NULL */
    int most_split_waves;     /* that the slices of a last wave may fill */
    int most_slices;          /* if a whole block adds them; 0 if each warp adds its own, one after another */

    enum arch_operand further_side; /* where operands after B stand */
    bool uses_tma;                  /* so blocks are persistent, and without copiers inputs must be aligned */
    bool any_layout;                /* one kernel serves them all */
    bool gathers;    /* it can read an input in place that is not laid out as the kernel likes */
    bool rearranges; /* in registers, so tensor cores get any layout */
    bool reorders_k; /* even without split-K */
};

extern const struct family multistage_family, warpgroup_family, streaming_family, tiny_family, shallow_family;
extern const struct family *const families[FAMILY_PACK];

/* Whether the kernel wants an input K-major, if the caller's is or is not. Packing makes it so. */
static inline bool reads_k_major(const struct variant *v, int input, bool by_rows)
{
    if (v->by_elements || (v->turns_a && input == OPERAND_A))
        return by_rows;
    return v->k_major_only || (families[v->family]->any_layout ? by_rows : v->operands[input].k_major);
}

/* The side on which a gate's weights stand. */
static inline enum arch_operand further_side(const struct config *config)
{
    return config->dequant ? ARCH_A : families[config->family]->further_side;
}

static inline int most_slices(const struct config *config)
{
    return families[config->family]->most_slices ? families[config->family]->most_slices : 255;
}

/* The scratch memory in which split-K meets, for so many cluster tiles: the counters, and each slice. */
struct split_room {
    int64_t counters, slice;
};

struct split_room split_room(const struct config *config, const struct variant *variant, int64_t tiles);

static inline bool needs_alignment(const struct config *config)
{
    return families[config->family]->uses_tma && !config->copiers;
}

/* ---- For the families' derive functions ---- */

enum { MAX_BLOCK_THREADS = 1024, BOTH_INPUTS = 1 << OPERAND_A | 1 << OPERAND_B };

#define REQUIRE(condition, ...)                               \
    do {                                                      \
        if (!(condition))                                     \
            return FAIL(GEMMLET_ERROR_ARGUMENT, __VA_ARGS__); \
    } while (0)

static inline int log2_floor(int64_t value)
{
    return 63 - __builtin_clzll((uint64_t)value);
}

static inline bool has_dot(const struct arch_target_info *target, enum arch_type type)
{
    return (target->features & ARCH_DOT) && (type == ARCH_F16 || type == ARCH_I8);
}

/* Each sets the fragments' sides and the steps of a tile: for warps' own products, or for wgmma. The second
 * also deals the tile out, and derives the accumulators. */
void derive_steps(struct variant *v, const struct arch_target_info *target);
gemmlet_status derive_wgmma(const struct config *c, const struct arch_target_info *target, struct variant *v);

/* Sets what follows from the fragments that a warp holds. */
void derive_accumulators(struct variant *v, int lanes);

/* A thread's words of accumulators, with those that the MMA step adds apart. */
int held_accumulators(const struct variant *v);

/* The most registers that a thread can have; and the blocks that fit on an SM, if it takes `registers`. */
int register_limit(const struct variant *v, const struct arch_target_info *target);
int blocks_that_fit(const struct variant *v, const struct arch_target_info *target, int registers);

/* Checks that a thread can have the registers `needed`, and sets the blocks as if it took `spare` more. */
gemmlet_status fit_registers(struct variant *v, const struct arch_target_info *target, int needed, int spare);

/* ---- warpgroup_tma.c ---- */

gemmlet_status warpgroup_fill_params(struct launch *launch);

/* Whether the kernel has straight-line code to store a C of this type. */
static inline bool stores_straight(const struct variant *v, gemmlet_type c)
{
    return v->epilogue == EPILOGUE_LINEAR && v->box_frags && (int)c == v->type;
}

/* The fragments in a box that TMA stores to a C of this type; 0 unless boxes make up each block's columns. */
int c_box_frags(const struct variant *variant, int cluster_k, gemmlet_type c);

/* ---- arguments.c: a problem as kernels see it ---- */

struct divider divider(int64_t by);
struct array array_argument(const struct matrix *matrix, int64_t rows, int64_t cols);

/* Once the head of the parameters is set: whether the sums need only be rounded and stored. */
bool launch_is_plain(const struct launch *launch);

/* And whether C is row-major, with no terms but biases and an addend like itself. */
bool launch_is_linear(const struct launch *launch);

/* Of a C that can do without the general epilogue. */
static inline int plain_type(const struct variant *v)
{
    return element_size(v) == 2 ? v->type : (int)arch_sum_type((enum arch_type)v->type);
}

/* Deals out a panel whose m and n fit an int, and sets the parameters that follow from it. */
gemmlet_status launch_prepare(struct launch *launch);

#endif
