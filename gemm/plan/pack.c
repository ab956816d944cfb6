/* Decides which inputs are packed, lays their copies out, and deals out the work of making them. */
#include "gemm/plan/pack.h"

#include "gemm/family/family.h"
#include "gemm/family/mma.h"

/* Whether the packed copy is K-major. */
static bool packs_by_rows(const struct variant *v, int operand, bool by_rows)
{
    return v->k_major_only || (families[v->family]->uses_tma ? by_rows : v->operands[operand].k_major);
}

static bool is_turned(const struct plan_key *key, const struct variant *v, int input)
{
    return packs_by_rows(v, input, key->inputs[input].by_rows) != key->inputs[input].by_rows;
}

static bool is_converted(const struct plan_key *key, const struct variant *v, int input)
{
    return (int)gemmlet_type_size((gemmlet_type)key->inputs[input].type) != element_size(v);
}

bool packing_helps(const struct plan_key *key, const struct variant *v, int input)
{
    return key->k > 0 &&
           (!key->inputs[input].aligned || is_turned(key, v, input) || is_converted(key, v, input));
}

bool packing_needed(const struct plan_key *key, const struct variant *v, int input)
{
    const struct family *family = families[v->family];
    return packing_helps(key, v, input) && (family->uses_tma || is_converted(key, v, input) ||
                                            (!family->gathers && is_turned(key, v, input)));
}

struct variant plan_packer(const struct plan_key *key, const struct variant *v, const struct plan *plan)
{
    bool reshapes = false;
    for (int input = OPERAND_A; input <= OPERAND_B; input++)
        reshapes |= plan->packs[input] && (is_turned(key, v, input) || is_converted(key, v, input));
    return pack_variant(v, reshapes);
}

/* ---- Layout ---- */

int64_t packed_ld(int64_t line_bytes)
{
    return round_up(line_bytes, line_bytes > CACHE_LINE ? CACHE_LINE : VEC_BYTES);
}

static int64_t packed_row(const struct variant *v, int64_t k)
{
    return packed_ld(kernel_depth(v, k) * element_size(v) + mma_kinds[v->mma].repacking.tail_bytes);
}

static int operands_beside(const struct variant *v, int input)
{
    return v->operands[v->operand_count - 1].side == v->operands[input].side ? v->products : 1;
}

int64_t packed_bytes(const struct plan_key *key, const struct variant *v, int input, int64_t rows, int64_t k)
{
    int64_t bytes = packs_by_rows(v, input, key->inputs[input].by_rows)
                        ? rows * packed_row(v, k)
                        : k * packed_ld(rows * element_size(v));
    return operands_beside(v, input) * round_up(bytes, SCRATCH_ALIGNMENT);
}

/* ---- Jobs ---- */

/* Each of these sets the copy's ld and the units of work, and gives the blocks. */
static int64_t deal_vecs(struct pack_job *job, int bytes, int64_t count)
{
    job->ld = packed_ld((int64_t)job->length * bytes);
    job->line_vecs = divider(job->ld / VEC_BYTES);
    job->batch_lines = divider(job->lines);
    job->units = (int)(count * job->lines * job->line_vecs.by);
    return divide_up(job->units, PACK_THREADS * PACK_VECS);
}

static int64_t deal_squares(struct pack_job *job, int bytes, int64_t count)
{
    int64_t side = VEC_BYTES / bytes;
    job->transposes = true;
    job->ld = packed_ld((int64_t)job->lines * bytes);
    job->line_vecs = divider(divide_up(job->length, side));
    job->batch_lines = divider(divide_up(job->lines, side * PACK_SQUARES));
    job->units = (int)(count * job->batch_lines.by * job->line_vecs.by * PACK_SQUARES);
    return divide_up(job->units, PACK_THREADS);
}

static int64_t redirect(const struct variant *v, struct problem *panel, int operand, char *to,
                        struct pack_job *job)
{
    struct matrix *matrix = &panel->operands[operand];
    bool by_rows = packs_by_rows(v, operand, matrix->by_rows);
    int64_t rows = runs_along_m(panel, operand) ? panel->m : panel->n,
            count = matrix->stride ? panel->count : 1, blocks;
    *job = (struct pack_job){.from = array_argument(matrix, rows, panel->k),
                             .to = to,
                             .lines = (int)(matrix->by_rows ? rows : panel->k),
                             .length = (int)(matrix->by_rows ? panel->k : rows)};
    if (repacking_of(v)) {
        job->ld = packed_row(v, panel->k);
        job->batch_lines = divider(divide_up(rows, repacking_of(v)->band));
        blocks = count * job->batch_lines.by;
    } else {
        blocks = (by_rows != matrix->by_rows ? deal_squares : deal_vecs)(job, element_size(v), count);
    }
    *matrix = (struct matrix){.data = to,
                              .ld = job->ld,
                              .stride = matrix->stride ? (by_rows ? rows : panel->k) * job->ld : 0,
                              .type = element_size(v) == 2 ? (gemmlet_type)v->type : matrix->type,
                              .by_rows = by_rows};
    return blocks;
}

int64_t pack_panel(const struct plan *plan, const struct variant *v, char *scratch, const bool stays[2],
                   struct problem *panel, struct pack_params *params)
{
    int64_t blocks = 0;
    *params = (struct pack_params){0};
    for (int o = 0; o < MAX_OPERANDS; o++) {
        int input = runs_along_m(panel, o) ? OPERAND_A : OPERAND_B;
        int64_t start = plan->packed_at[input],
                end = input == OPERAND_A ? plan->packed_at[OPERAND_B] : plan->scratch_bytes, own = 0;
        if (o < v->operand_count && plan->packs[input])
            own = redirect(v, panel, o, scratch + (o == input ? start : (start + end) / 2), &params->jobs[o]);
        params->jobs[o].first_block = (int)blocks;
        blocks += stays[input] ? 0 : own;
    }
    panel->k = kernel_depth(v, panel->k);
    return blocks;
}
