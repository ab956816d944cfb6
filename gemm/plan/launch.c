/* Cuts a problem into the plan's panels, and runs the plan's steps on each. */
#include <string.h>

#include "gemm/family/family.h"
#include "gemm/plan/plan.h"

enum { CLEARED_BY_BLOCK = 1 << 18 }; /* bytes of C for each block of the kernel that lists groups */

struct run {
    gemmlet_device *device;
    const struct plan *plan;
    char *whole_scratch, *scratch; /* the call's, and the plan's part of it */
    void *stream;
    bool captured;
    bool wrote; /* a kernel that may write C is enqueued */

    /* The panel at hand. */
    int64_t batch, row, col, k;
    struct problem given, packed;
    bool stays[2];
    struct form_params form;
    struct group_params groups;
};

/* The node that this thread's latest kernel made in a capture. */
static _Thread_local const void *own_node;

static const void *last_node(const struct run *run)
{
    struct arch_device *arch = run->device->arch;
    return arch->driver->last_node ? arch->driver->last_node(arch, run->stream) : NULL;
}

void launch_claim_latest(gemmlet_device *device, void *stream)
{
    own_node = last_node(&(struct run){.device = device, .stream = stream});
}

/* Starting early, with prefetches, saves a microsecond after a kernel that allows it, as ours do, and costs a
 * little after any other. Only a capture can say which comes before. */
static bool starts_early(struct run *run, const struct kernel *kernel)
{
    /* Read-only loads need data that is constant for the kernel's whole life, but one that starts early is
     * alive while its predecessor writes. */
    const struct operand *operands = kernel->variant.operands;
    bool read_only = operands[OPERAND_A].policy == ARCH_LOAD_NC || operands[OPERAND_B].policy == ARCH_LOAD_NC;
    if (!(arch_target_describe(run->device->target).features & ARCH_DEPENDENT_LAUNCH))
        return false;
    const void *node = last_node(run);
    run->captured = node != NULL;
    return !read_only && (!node || node == own_node);
}

static gemmlet_status enqueue(const struct run *run, const struct kernel *kernel, struct arch_launch launch)
{
    launch.stream = run->stream;
    TRY(run->device->arch->driver->launch(run->device->arch, kernel->loaded, &launch));
    own_node = run->captured ? last_node(run) : NULL;
    return GEMMLET_OK;
}

static gemmlet_status run_pack(struct run *run, const struct step *step)
{
    const struct variant *product = &step[1].kernel->variant;
    struct pack_params p;
    int64_t blocks = pack_panel(run->plan, product, run->scratch, run->stays, &run->packed, &p);
    bool early = starts_early(run, step->kernel);
    p.early_blocks =
        early * (int)(run->device->arch->info.cache_bytes / 8 / (PACK_THREADS * PACK_VECS * VEC_BYTES));
    p.groups = run->groups;
    if (repacking_of(product))
        run->form = form_params_of(repacking_of(product), &run->packed);
    for (int most = run->device->arch->info.max_blocks; blocks > 0; blocks -= most) {
        TRY(enqueue(run, step->kernel,
                    (struct arch_launch){NULL, (int)min64(blocks, most), 1, early, &p, sizeof p}));
        for (int o = 0; o < MAX_OPERANDS; o++) /* the next launch counts its blocks from 0 again */
            p.jobs[o].first_block -= most;
    }
    return GEMMLET_OK;
}

static gemmlet_status run_listing(struct run *run, const struct step *step)
{
    struct listing_params p = listing_of(&run->plan->config, &run->given, run->scratch);
    int64_t most = run->given.sm_limit ? run->given.sm_limit : run->device->arch->info.processors;
    int blocks = (int)min64(1 + p.room * p.length / CLEARED_BY_BLOCK, most);
    p.first = (int)(run->row + run->col); /* only the tokens come in panels */
    run->groups = p.groups;
    TRY(enqueue(run, step->kernel,
                (struct arch_launch){NULL, blocks, 1, starts_early(run, step->kernel), &p, sizeof p}));
    run->wrote |= p.length > 0;
    return GEMMLET_OK;
}

/* A fix-up reads the inputs as they were given. */
static gemmlet_status run_product(struct run *run, const struct step *step)
{
    const struct problem *panel = step->kind == STEP_FIX_UP ? &run->given : &run->packed;
    const struct config *config = step->config ? step->config : &run->plan->config;
    struct launch launch = {run->device->arch, config, &step->kernel->variant, .panel = panel};
    struct gemm_params *p = &launch.params.gemm;
    TRY(launch_prepare(&launch));
    p->form = run->form;
    p->groups = run->groups;
    p->epilogue.first_batch = run->batch;
    p->epilogue.first_row = run->row;
    p->epilogue.first_col = run->col;
    p->epilogue.user = (struct user_params){panel->user_data, step->kernel->user_host};
    if (launch.grid.split_tiles > 0) {
        p->split.accs = run->scratch + run->plan->slices_at;
        TRY(counters_take(run->device, run->stream, run->whole_scratch, run->scratch - run->whole_scratch,
                          run->plan->slices_at, &p->split.counters));
    }
    launch.arch.early = starts_early(run, step->kernel) && !step->starts_late;
    if (launch.takes_queue)
        launch.params.warpgroup.queue = counters_queue(run->device, run->stream);
    gemmlet_status status = enqueue(run, step->kernel, launch.arch);
    if (status != GEMMLET_OK && (p->split.counters || launch.takes_queue))
        counters_abandon(run->device, run->whole_scratch);
    run->wrote |= status == GEMMLET_OK;
    return status;
}

/* Makes a panel of k add its plain product to the partial sums, or gives those to the main one. */
static void use_partial_sums(const struct run *run, bool is_main, struct problem *panel)
{
    const struct plan *plan = run->plan;
    if (is_main && plan->accumulates)
        return;
    gemmlet_type type = (gemmlet_type)arch_sum_type(panel->type);
    int64_t ld = packed_ld(plan->panel_n * (int64_t)gemmlet_type_size(type));
    struct matrix in_scratch = {run->scratch + plan->partial_at, ld, .type = type, .by_rows = true};
    panel->partial = plan->partial_in_c ? panel->c : in_scratch;
    struct problem plain = {panel->m, panel->n, panel->k, panel->count, panel->type, .c = panel->partial};
    memcpy(plain.operands, panel->operands, sizeof plain.operands);
    plain.alpha = plan->accumulates ? panel->alpha : 1;
    plain.sm_limit = panel->sm_limit;
    plain.beta = run->k > 0;
    if (!is_main)
        *panel = plain;
}

static gemmlet_status run_panel(struct run *run, const struct problem *whole)
{
    const struct plan *plan = run->plan;
    struct problem *panel = &run->given;
    bool is_main = plan->accumulates ? run->k == 0 : run->k + plan->panel_k >= whole->k;
    *panel = *whole;
    panel->m = min64(plan->panel_m, whole->m - run->row);
    panel->n = min64(plan->panel_n, whole->n - run->col);
    panel->k = min64(plan->panel_k, whole->k - run->k);
    panel->count = min64(plan->panel_count, whole->count - run->batch);
    problem_skip(panel, run->batch, run->row, run->col, run->k);
    if (plan->panel_k < whole->k)
        use_partial_sums(run, is_main, panel);
    run->packed = *panel;
    /* An input keeps its packed copy from the panel before if its part is the same. */
    run->stays[OPERAND_A] = panel->k == whole->k && run->col > 0 && panel->m == whole->m;
    run->stays[OPERAND_B] = panel->k == whole->k && run->row > 0;
    for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (step->panels & (is_main ? MAIN_PANEL : ADDING_PANELS))
            TRY((step->kind == STEP_PACK          ? run_pack
                 : step->kind == STEP_LIST_GROUPS ? run_listing
                                                  : run_product)(run, step));
    return GEMMLET_OK;
}

static gemmlet_status run_panels(struct run *run, const struct problem *whole)
{
    const struct plan *plan = run->plan;
    for (run->batch = 0; run->batch < whole->count; run->batch += plan->panel_count)
        for (run->col = 0; run->col < whole->n; run->col += plan->panel_n)
            for (run->row = 0; run->row < whole->m; run->row += plan->panel_m)
                for (run->k = 0; run->k < max64(whole->k, 1); run->k += max64(plan->panel_k, 1))
                    TRY(run_panel(run, whole));
    return GEMMLET_OK;
}

gemmlet_status launch_plan(gemmlet_device *device, const struct plan *plan, const struct problem *problem,
                           char *scratch, int64_t offset, void *stream, bool *wrote)
{
    struct run run = {.device = device,
                      .plan = plan,
                      .whole_scratch = scratch,
                      .scratch = scratch ? scratch + offset : NULL,
                      .stream = stream};
    const struct problem whole = plan->config.swap ? problem_swapped(problem) : *problem;
    gemmlet_status status = run_panels(&run, &whole);
    *wrote = run.wrote;
    return status;
}
