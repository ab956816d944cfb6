/* Lays out the packed copies of a panel's inputs, and deals out the work of making them. */
#include "gemm/plan/pack.h"

#include "core/arithmetic.h"
#include "gemm/family/arguments.h"

/* An input, and its room in scratch memory. */
struct side {
    struct matrix *matrix;
    const struct operand *operand;
    int64_t rows, start, end;
    bool packed, stays;
};

/* Each of these sets the copy's ld and the units of work, and gives the blocks. */
static int64_t deal_pieces(struct pack_job *job, int bytes, int64_t entries)
{
    job->ld = packed_ld((int64_t)job->length * bytes);
    job->line_pieces = divider(job->ld / PIECE);
    job->entry_lines = divider(job->lines);
    job->units = (int)(entries * job->lines * job->line_pieces.by);
    return divide_up(job->units, PACK_THREADS * PACK_PIECES);
}

static int64_t deal_squares(struct pack_job *job, int bytes, int64_t entries)
{
    int64_t side = PIECE / bytes;
    job->transposes = true;
    job->ld = packed_ld((int64_t)job->lines * bytes);
    job->line_pieces = divider(divide_up(job->length, side));
    job->entry_lines = divider(divide_up(job->lines, side * PACK_SQUARES));
    job->units = (int)(entries * job->entry_lines.by * job->line_pieces.by * PACK_SQUARES);
    return divide_up(job->units, PACK_THREADS);
}

static int64_t deal_bands(struct pack_job *job, int64_t rows, int64_t k, int64_t entries)
{
    job->ld = 2 * limb_count(k) + LIMB_TAIL_BYTES;
    job->entry_lines = divider(divide_up(rows, LIMB_BAND));
    return entries * job->entry_lines.by;
}

static int64_t redirect(const struct variant *v, const struct problem *panel, const struct side *side,
                        char *to, struct pack_job *job)
{
    struct matrix *matrix = side->matrix;
    bool by_rows =
        v->only_k_major || (v->family == FAMILY_WARPGROUP ? matrix->by_rows : side->operand->k_major);
    int64_t entries = matrix->stride ? panel->count : 1;
    *job = (struct pack_job){.from = array_argument(matrix, side->rows, panel->k),
                             .to = to,
                             .lines = (int)(matrix->by_rows ? side->rows : panel->k),
                             .length = (int)(matrix->by_rows ? panel->k : side->rows)};
    int64_t blocks = v->limbs > 1                 ? deal_bands(job, side->rows, panel->k, entries)
                     : by_rows != matrix->by_rows ? deal_squares(job, v->element_bytes, entries)
                                                  : deal_pieces(job, v->element_bytes, entries);
    *matrix = (struct matrix){.data = to,
                              .ld = job->ld,
                              .stride = matrix->stride ? (by_rows ? side->rows : panel->k) * job->ld : 0,
                              .type = v->element_bytes == 2 ? (gemmlet_type)v->type : matrix->type,
                              .by_rows = by_rows};
    return blocks;
}

int64_t plan_packing(const struct plan *plan, char *scratch, bool a_stays, bool b_stays,
                     struct problem *panel, struct pack_params *params)
{
    const struct variant *v = &plan->kernel->variant;
    struct side sides[PACK_JOBS] = {
        {&panel->a, &v->a, panel->m, plan->a_at, plan->b_at, plan->packs_a, a_stays},
        {&panel->b, &v->b, panel->n, plan->b_at, plan->scratch_bytes, plan->packs_b, b_stays}};
    if (plan->config.gated) {
        sides[2] = sides[!plan->config.swap];
        sides[2].matrix = &panel->gate;
        sides[2].start = (sides[2].start + sides[2].end) / 2;
    }
    int64_t blocks = 0;
    *params = (struct pack_params){0};
    for (int i = 0; i < PACK_JOBS; i++) {
        int64_t own =
            sides[i].packed ? redirect(v, panel, &sides[i], scratch + sides[i].start, &params->jobs[i]) : 0;
        params->jobs[i].first_block = (int)blocks;
        blocks += sides[i].stays ? 0 : own;
    }
    return blocks;
}
