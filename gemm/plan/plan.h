/* A plan: how one problem is computed with one configuration, in the scratch memory that it may use. It is a
 * list of steps, which runs once for each panel of the batch, n, m and k. */
#ifndef GEMMLET_GEMM_PLAN_PLAN_H
#define GEMMLET_GEMM_PLAN_PLAN_H

#include "gemm/family/job.h"
#include "gemm/kernel/params.h"
#include "gemm/module/kernels.h"
#include "gemm/tuning/entry.h"

struct step {
    enum step_kind { STEP_LIST_GROUPS, STEP_PACK, STEP_PRODUCT, STEP_FIX_UP } kind;
    /* One panel of k has the product's own epilogue, and the others only add to a matrix. */
    enum step_panels { ADDING_PANELS = 1, MAIN_PANEL, EVERY_PANEL } panels;
    const struct config *config; /* NULL for the plan's own */
    const struct kernel *kernel;
    bool starts_late; /* never by programmatic dependent launch */
};

enum { MAX_STEPS = 5 };

/* Its m, n, A and B are the kernel's own, after any swap. */
struct plan {
    struct config config;
    int64_t panel_m, panel_n, panel_k, panel_count; /* the most that one launch covers */
    bool packs[2];                                  /* A, and B */
    bool partial_in_c;                              /* C holds the partial sums, and not scratch memory */
    /* Each panel of k adds alpha times its product to C, so the main one is the first. Otherwise it is the
     * last, and takes up the partial sums. */
    bool accumulates;
    /* Scratch memory has room for split-K's counters, then these, at these offsets. A further operand shares
     * the room of the one beside which it stands. */
    int64_t slices_at, partial_at, packed_at[2], scratch_bytes;

    int step_count; /* the steps are listed once the plan is chosen */
    struct step steps[MAX_STEPS];
};

/* A plan in the making, with what it is made from and what it would cost. */
struct draft {
    const gemmlet_device *device;
    struct plan_key key; /* after the configuration's swap */
    struct variant variant;
    const struct built_in_line *line; /* the catalogue's for this kernel, or NULL */
    struct plan plan;
    struct grid grid; /* as if one launch covered the product */
    struct cost cost;
    const char *fault; /* NULL, or why the configuration cannot serve this call, though it is legal */
};

/* Refuses a configuration that is illegal or has a fault. Loads no kernel, and lists no steps. */
gemmlet_status draft_plan(const gemmlet_device *device, const struct plan_key *key,
                          const struct config *config, struct draft *draft);

/* The whole product's grid, for a configuration of the draft's variant. */
struct grid draft_grid(const struct draft *d, const struct config *config);

/* Fits a launch of the draft's kernel to its key, and sets its plan, grid and cost; or else gives a fault. */
const char *draft_fit(struct draft *draft, const struct config *config);

/* The key of the panels of k that only add, whose C is the partial sums. */
struct plan_key adding_key(const struct draft *draft);

/* Shortens `rows` of an input, by whole tiles, until its copy fits in `room`. Gives the copy's bytes. */
int64_t fit_input(const struct draft *draft, int input, int64_t room, int64_t tile, int64_t *rows);

/* groups.c: the end of draft_fit, for a grouped product. Its scratch memory starts with the list of its
 * tiles. */
const char *fit_groups(struct draft *draft);

/* ---- cost.c: how long a plan should take. docs/architecture.md has an outline of the model. ---- */

extern const struct rates built_in_rates; /* the values in rates_sm_90a.h */

struct cost draft_cost(const struct rates *rate, const struct draft *draft);

/* ---- pack.c: copying inputs into scratch memory. An `input` is OPERAND_A or OPERAND_B. ---- */

/* Whether the kernel needs the input packed or, if `eager`, whether packing would change it at all. */
bool packs_input(const struct draft *draft, int input, bool eager);

/* Of the copy of `rows` of that input in a panel of k, with any further operand beside it. */
int64_t packed_bytes(const struct draft *draft, int input, int64_t rows);

/* Bytes from one line of a matrix in scratch memory to the next. */
int64_t packed_ld(int64_t line_bytes);

/* The kernel that does the plan's packing. */
struct variant draft_packer(const struct draft *draft);

/* Points the panel's inputs at their packed copies, and gives the blocks that make those. An input that
 * `stays` has its copy from the panel before. */
int64_t pack_panel(const struct plan *plan, const struct variant *variant, char *scratch, const bool stays[2],
                   struct problem *panel, struct pack_params *params);

/* ---- counters.c: through which split-K's blocks meet. A kernel finds them 0, and leaves them so. ---- */

gemmlet_status counters_open(gemmlet_device *device);
void counters_close(gemmlet_device *device);

/* Gives `bytes` of counters to the kernels that `stream` runs next on the scratch memory at `scratch`. They
 * are the device's own or, once those have run out, its `bytes` from `offset` on, cleared in stream order. */
gemmlet_status counters_take(gemmlet_device *device, void *stream, char *scratch, int64_t offset,
                             int64_t bytes, uint64_t **counters);

/* The counter of a tile queue, for the kernel that `stream` runs next. NULL once they have run out. */
uint32_t *counters_queue(gemmlet_device *device, void *stream);

/* After a launch that failed, and may have left its queue or those of `scratch` counting. */
void counters_abandon(gemmlet_device *device, const void *scratch);

/* ---- steps.c and launch.c ---- */

/* Which kernels a plan may use beside those that are built in or loaded. */
struct code_wanted {
    int custom; /* the number of an epilogue of the user's own, or 0 */
    bool may_compile;
    const struct variant *only; /* unless NULL, the one kernel outside the catalogue that it may use */
};

/* Lists the plan's steps, and loads their kernels. One that `only` rules out is a fault of the draft. */
gemmlet_status list_steps(gemmlet_device *device, struct code_wanted code, struct draft *draft);

/* `scratch` has the plan's scratch_bytes from `offset` on, where it is aligned to SCRATCH_ALIGNMENT. `wrote`
 * says, even after a failure, whether a kernel that may write C is enqueued. */
gemmlet_status launch_plan(gemmlet_device *device, const struct plan *plan, const struct problem *problem,
                           char *scratch, int64_t offset, void *stream, bool *wrote);

/* Says that the stream's latest kernel is one of gemmlet's, after which a captured product may start early.
 */
void launch_claim_latest(gemmlet_device *device, void *stream);

/* ---- planner.c: choosing a plan for a shape, and remembering the choice ---- */

gemmlet_status planner_open(gemmlet_device *device);
void planner_close(gemmlet_device *device);

/* Where a plan's configuration came from. */
struct origin {
    enum origin_kind { ORIGIN_COST_MODEL, ORIGIN_FORCED, ORIGIN_TUNING_FILE, ORIGIN_BUILT_IN } kind;
    /* The problem's entry, if it has one; else NULL and 0. With ORIGIN_COST_MODEL, the entry either says that
     * the default is best or was refused. */
    const char *file; /* valid until the device's next gemmlet_load_tuning */
    int line;
    struct tuning_key key; /* the entry's own, which may be a range */
    const char *refusal;   /* why the entry cannot serve this call, or NULL */
};

/* Gives a plan whose kernels are loaded. `forced` is a configuration's spelling, or NULL for the tuned one,
 * or else the cheapest. `origin` may be NULL; if it is not, the plan is made afresh. */
gemmlet_status planner_choose(gemmlet_device *device, const struct plan_key *key, const char *forced,
                              struct code_wanted code, struct plan *plan, struct origin *origin);

/* ---- search.c: the cost model's choice ---- */

/* Calls `visit` with every sensible way to launch the kernel, and its cost in clocks. A kernel of the
 * catalogue is launched only in ways that need no epilogue but those that are built in. */
typedef void plan_visitor(void *context, const struct plan *plan, double cost);
void search_launches(const gemmlet_device *device, const struct plan_key *key, const struct config *kernel,
                     plan_visitor *visit, void *context);

/* The cheapest launch of any kernel in the catalogue, whatever tuning the device has. */
gemmlet_status search_cheapest(const gemmlet_device *device, const struct plan_key *key,
                               struct config *config);

#endif
