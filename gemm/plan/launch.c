/* Cuts a problem into the plan's panels, and builds the parameters of each panel's kernels. */
#include "gemm/plan/launch.h"

#include "arch/fragments.h"
#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/family/arguments.h"
#include "gemm/family/variant.h"
#include "gemm/plan/counters.h"
#include "gemm/plan/pack.h"

enum { MOST_PREFETCHED_TILES = 16 };

struct job {
    gemmlet_device *device;
    const struct plan *plan;
    char *scratch;
    void *stream;
    int64_t entry, row, col; /* the panel's corner */
    struct tails a_tails, b_tails;
    bool *wrote; /* set once a kernel that writes C is enqueued */
};

static struct k_shares k_shares(int64_t tiles, int parts)
{
    return (struct k_shares){(int)(tiles / parts), (int)(tiles % parts)};
}

static struct tile_order tile_order(const struct config *c, const struct variant *variant,
                                    const struct grid *grid, int64_t k)
{
    int64_t band = min64(divide_up(c->band, c->cluster_m), grid->patch_rows),
            last = (grid->patch_rows - 1) / band;
    int64_t k_tiles = divide_up(k, c->tile_k);
    return (struct tile_order){
        .items = (int)grid->items,
        .whole_patches = (int)(grid->patches - grid->split_patches),
        .parts = c->split,
        .split_patches = divider(max64(grid->split_patches, 1)),
        .entry_patches = divider(grid->patch_rows * grid->patch_cols),
        .band_patches = divider(band * grid->patch_cols),
        .band_rows = divider(band),
        .last_band_rows = divider(grid->patch_rows - last * band),
        .last_band = (int)last,
        .patch_rows = (int)grid->patch_rows,
        .patch_cols = (int)grid->patch_cols,
        .cluster = divider(grid->cluster),
        .cluster_m = divider(c->cluster_m),
        .cluster_n = divider(c->cluster_n),
        .cluster_k = c->cluster_k,
        .owned_frags = (int)divide_up(variant->b.frags, c->cluster_k),
        .whole_k = k_shares(k_tiles, c->cluster_k),
        .split_k = k_shares(k_tiles, c->cluster_k * c->split),
    };
}

/* Maps `rows` x `cols` of a matrix, with boxes whose lines are as long as their swizzle. */
static gemmlet_status map_matrix(const struct job *job, const struct problem *panel,
                                 const struct matrix *matrix, int64_t rows, int64_t cols, int box_width,
                                 int box_lines, struct arch_tensor_map *map)
{
    int bytes = (int)gemmlet_type_size(matrix->type);
    int64_t width = matrix->by_rows ? cols : rows,
            ld = matrix->ld ? matrix->ld : round_up(width * bytes, PIECE);
    struct arch_tensor tensor = {.base = matrix->data,
                                 .element_bytes = bytes,
                                 .width = width,
                                 .lines = matrix->by_rows ? rows : cols,
                                 .planes = matrix->stride ? panel->count : 1,
                                 .line_bytes = ld,
                                 .plane_bytes = matrix->stride ? matrix->stride : ld,
                                 .box_width = box_width,
                                 .box_lines = box_lines,
                                 .swizzle = box_width * bytes,
                                 .rounds_to_tf32 = panel->type == ARCH_TF32,
                                 .anywhere = matrix->indirect};
    return job->device->arch->driver->tensor_map(job->device->arch, &tensor, map);
}

/* Cuts a tile of which `rows` lie inside the matrix. Sets the lines of its boxes. */
static struct cut cut_tile(const struct variant *v, const struct operand *operand, bool k_major, int rows,
                           int sharers, int *box_lines)
{
    if (k_major) { /* a share starts where the swizzle's pattern of eight lines does */
        int pitch = (int)round_up(divide_up(rows, sharers), 8);
        *box_lines = (int)min64(pitch, rows);
        return (struct cut){pitch, 1, rows, sharers * *box_lines * v->tile_k * v->element_bytes, 0};
    }
    int boxes = (int)divide_up((int64_t)rows * v->element_bytes, operand->line_bytes);
    *box_lines = v->tile_k / sharers;
    return (struct cut){*box_lines, boxes, rows, boxes * v->tile_k * operand->line_bytes, 0};
}

static gemmlet_status map_input(const struct job *job, const struct problem *panel,
                                const struct matrix *matrix, int64_t rows, const struct operand *operand,
                                int sharers, struct tensor_input *tensor, struct arch_tensor_map maps[2])
{
    const struct variant *v = &job->plan->kernel->variant;
    int width = matrix->by_rows ? v->tile_k : operand->line_bytes / v->element_bytes, lines, last_lines;
    /* At a ragged end of k a share may lie wholly outside the matrix, which an `anywhere` map cannot serve.
     */
    if (matrix->indirect && !matrix->by_rows && panel->k % v->tile_k != 0)
        sharers = 1;
    tensor->alone = sharers == 1;
    tensor->last_row = (int)((rows - 1) / operand->rows * operand->rows);
    tensor->cuts[0] = cut_tile(v, operand, matrix->by_rows, (int)min64(rows, operand->rows), sharers, &lines);
    tensor->cuts[1] =
        cut_tile(v, operand, matrix->by_rows, (int)rows - tensor->last_row, sharers, &last_lines);
    tensor->cuts[1].map = last_lines != lines;
    if (last_lines != lines)
        TRY(map_matrix(job, panel, matrix, rows, panel->k, width, last_lines, &maps[1]));
    return map_matrix(job, panel, matrix, rows, panel->k, width, lines, &maps[0]);
}

static struct mapping mapping_of(const struct matrix *matrix)
{
    return (struct mapping){matrix->by_rows, matrix->indirect ? PLANES_POINTED
                                             : matrix->stride ? PLANES_STRIDED
                                                              : PLANES_ONE};
}

/* A boxed chunk has half of the staging memory, which holds a 16-bit input but nothing wider. */
static bool suits_boxes(const struct variant *v, const struct gemm_params *p)
{
    if (!v->chunks_are_boxes)
        return !p->fuses && !v->custom;
    const struct array *inputs = p->fusion.inputs;
    return !(p->fuses & FUSES_SAVE) && !(p->fuses & FUSES_ADDEND && inputs[PASS_LINEAR].type > ARCH_BF16) &&
           !(p->fuses & FUSES_DERIVATIVE && inputs[PASS_FINAL].type > ARCH_BF16);
}

static gemmlet_status map_matrices(const struct job *job, const struct problem *panel, struct gemm_params *p)
{
    const struct config *c = &job->plan->config;
    const struct variant *v = &job->plan->kernel->variant;
    if (panel->k > 0) {
        TRY(map_input(job, panel, &panel->a, panel->m, &v->a, c->cluster_n, &p->a_tensor, p->a_maps));
        TRY(map_input(job, panel, &panel->b, panel->n, &v->b, c->cluster_m, &p->b_tensor, p->b_maps));
    }
    if (panel->k > 0 && c->gated) /* with the same cuts as B */
        TRY(map_input(job, panel, &panel->gate, panel->n, &v->b, c->cluster_m, &p->b_tensor, p->gate_maps));
    p->a_mapping = mapping_of(&panel->a);
    p->b_mapping = mapping_of(&panel->b);
    p->gate_mapping = mapping_of(&panel->gate);
    if (!suits_boxes(v, p) || !matrix_aligned(&panel->c) || !matrix_mappable(&panel->c) ||
        (int)panel->c.type != v->type || !owns_whole_boxes(v, c->cluster_k))
        return GEMMLET_OK;
    p->c_mapping = mapping_of(&panel->c);
    int box = v->box_frags * ARCH_MMA_SIDE;
    return map_matrix(job, panel, &panel->c, panel->m, panel->n, panel->c.by_rows ? box : ARCH_MMA_SIDE,
                      panel->c.by_rows ? ARCH_MMA_SIDE : box, &p->c_map);
}

/* Whether each cache line of an input belongs to one tile of one batch entry. */
static bool lines_are_private(const struct problem *panel, const struct matrix *input, int tile_rows)
{
    int64_t width = input->by_rows ? 0 : tile_rows * (int64_t)gemmlet_type_size(input->type);
    return !input->indirect && (input->stride || panel->count == 1) &&
           ((int64_t)(uintptr_t)input->data | input->ld | input->stride | width) % CACHE_LINE == 0;
}

/* Memory can deliver about a sixteenth of the cache in the gap between two kernels. */
static void advise_cache(const struct job *job, const struct problem *panel, const struct grid *grid,
                         struct gemm_params *p)
{
    const struct config *c = &job->plan->config;
    double blocks = (double)min64(grid->items, grid->wave) * grid->cluster;
    /* A block's share of its tiles' rows, among the blocks that read the same ones. */
    double rows = (double)c->tile_m / (double)(min64(grid->patch_cols, grid->wave) * c->cluster_n) +
                  (double)c->tile_n / (double)(min64(grid->patch_rows, c->band) * c->cluster_m);
    double tile_bytes = blocks * rows * c->tile_k * job->plan->kernel->variant.element_bytes;
    p->prefetch_tiles = (int16_t)min64(
        MOST_PREFETCHED_TILES, (int64_t)((double)job->device->arch->info.cache_bytes / 16 / tile_bytes));
    p->a_tensor.once = grid->patch_cols == 1 && lines_are_private(panel, &panel->a, c->tile_m);
    p->b_tensor.once = grid->patch_rows == 1 && lines_are_private(panel, &panel->b, c->tile_n);
}

static gemmlet_status enqueue(const struct job *job, const struct kernel *kernel, int64_t blocks, int cluster,
                              const void *params, size_t params_bytes)
{
    /* Read-only loads need data that is constant for the kernel's whole life, but one that starts early is
     * alive while its predecessor writes. */
    bool read_only = kernel->variant.a.policy == ARCH_LOAD_NC || kernel->variant.b.policy == ARCH_LOAD_NC;
    bool early = (arch_target_describe(job->device->target).features & ARCH_DEPENDENT_LAUNCH) && !read_only;
    struct arch_launch launch = {job->stream, (int)blocks, cluster, early, params, params_bytes};
    return job->device->arch->driver->launch(job->device->arch, kernel->loaded, &launch);
}

static gemmlet_status multiply_panel(const struct job *job, const struct problem *panel)
{
    const struct plan *plan = job->plan;
    const struct config *c = &plan->config;
    struct grid grid = grid_of(job->device, c, &plan->kernel->variant, panel->m, panel->n, panel->count);
    struct gemm_params p = problem_arguments(panel);
    p.order = tile_order(c, &plan->kernel->variant, &grid, panel->k);
    p.a_tails = job->a_tails;
    p.b_tails = job->b_tails;
    p.fusion.first_entry = job->entry;
    p.fusion.first_row = job->row;
    p.fusion.first_col = job->col;
    p.fusion.user = kernel_user_params(plan->kernel, panel->user_data);
    if (grid.split_patches > 0) {
        p.split.sums = job->scratch + plan->sums_at;
        TRY(counters_take(job->device, job->stream, job->scratch, plan->sums_at, &p.split.counters));
    }
    int64_t clusters = divide_up(grid.items, c->teams);
    if (c->family == FAMILY_WARPGROUP) {
        TRY(map_matrices(job, panel, &p));
        advise_cache(job, panel, &grid, &p);
        clusters = c->cluster_k > 1 ? grid.items : min64(grid.items, grid.wave);
    }
    gemmlet_status status = enqueue(job, plan->kernel, clusters * grid.cluster, grid.cluster, &p, sizeof p);
    if (status != GEMMLET_OK && p.split.counters)
        counters_abandon(job->device, job->scratch);
    *job->wrote |= status == GEMMLET_OK;
    return status;
}

static struct tails tails_of(const struct matrix *limbs)
{
    return (struct tails){limbs->data + limbs->ld - LIMB_TAIL_BYTES, limbs->stride, (uint32_t)limbs->ld};
}

/* The product of limbs, and then the plain one, whose blocks leave at once unless a row did not fit. */
static gemmlet_status multiply_limbs(struct job job, const struct problem *panel, struct problem limbs)
{
    const struct plan plain = {.config = *job.plan->plain_config, .kernel = job.plan->plain_kernel};
    limbs.k = limb_count(panel->k);
    job.a_tails = tails_of(&limbs.a);
    job.b_tails = tails_of(&limbs.b);
    TRY(multiply_panel(&job, &limbs));
    job.plan = &plain;
    return multiply_panel(&job, panel);
}

static gemmlet_status launch_panel(const struct job *job, const struct problem *panel, bool a_stays,
                                   bool b_stays)
{
    const struct plan *plan = job->plan;
    if (!plan->packer)
        return multiply_panel(job, panel);
    struct problem packed = *panel;
    struct pack_params p;
    int64_t blocks = plan_packing(plan, job->scratch, a_stays, b_stays, &packed, &p);
    p.early_blocks = (int)(job->device->arch->info.cache_bytes / 8 / (PACK_THREADS * PACK_PIECES * PIECE));
    if (blocks > 0)
        TRY(enqueue(job, plan->packer, blocks, 1, &p, sizeof p));
    return plan->plain_kernel ? multiply_limbs(*job, panel, packed) : multiply_panel(job, &packed);
}

gemmlet_status launch_plan(gemmlet_device *device, const struct plan *plan, const struct problem *problem,
                           char *scratch, void *stream)
{
    bool wrote = false;
    struct job job = {.device = device, .plan = plan, .scratch = scratch, .stream = stream, .wrote = &wrote};
    const struct problem whole = plan->config.swap ? problem_swapped(problem) : *problem;
    for (job.entry = 0; job.entry < whole.count; job.entry += plan->panel_count) {
        for (job.col = 0; job.col < whole.n; job.col += plan->panel_n) {
            for (job.row = 0; job.row < whole.m; job.row += plan->panel_m) {
                struct problem panel = whole;
                panel.m = min64(plan->panel_m, whole.m - job.row);
                panel.n = min64(plan->panel_n, whole.n - job.col);
                panel.count = min64(plan->panel_count, whole.count - job.entry);
                problem_skip(&panel, job.entry, job.row, job.col);
                gemmlet_status status =
                    launch_panel(&job, &panel, job.col > 0 && panel.m == whole.m, job.row > 0);
                if (status != GEMMLET_OK && wrote) /* any other status would say that C is as it was */
                    return FAIL(GEMMLET_ERROR_DRIVER, "%s; part of C is already written",
                                gemmlet_last_error());
                TRY(status);
            }
        }
    }
    return GEMMLET_OK;
}
