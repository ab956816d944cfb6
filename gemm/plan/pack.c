/* Decides which inputs are packed, lays their copies out, and deals out the work of making them. */
#include "gemm/family/family.h"
#include "gemm/plan/plan.h"

static bool is_turned(const struct draft *d, int input)
{
    return reads_k_major(&d->variant, input, d->key.inputs[input].by_rows) != d->key.inputs[input].by_rows;
}

static bool is_converted(const struct draft *d, int input)
{
    return arch_type_bytes((enum arch_type)d->key.inputs[input].type) != element_size(&d->variant);
}

/* Activations stand as B beside quantised weights. */
static bool is_permuted(const struct draft *d, int input)
{
    return d->key.is_ordered && input == OPERAND_B;
}

bool packs_input(const struct draft *d, int input, bool eager)
{
    const struct family *family = families[d->variant.family];
    return d->key.k > 0 && ((is_converted(d, input) && (eager || !(d->variant.rounds >> input & 1))) ||
                            is_permuted(d, input) || (is_turned(d, input) && (eager || !family->gathers)) ||
                            (!d->key.inputs[input].aligned && (eager || needs_alignment(&d->plan.config))));
}

struct variant draft_packer(const struct draft *d)
{
    bool reshapes = false;
    for (int input = OPERAND_A; input <= OPERAND_B; input++)
        reshapes |=
            d->plan.packs[input] && (is_turned(d, input) || is_converted(d, input) || is_permuted(d, input));
    return pack_variant(&d->variant, d->device->target, reshapes);
}

/* ---- Layout ---- */

int64_t packed_ld(int64_t line_bytes)
{
    return round_up(line_bytes, line_bytes > CACHE_LINE ? CACHE_LINE : VEC_BYTES);
}

static int64_t packed_row(const struct variant *v, int64_t k)
{
    return packed_ld(kernel_depth(v, k) * element_size(v) +
                     (repacking_of(v) ? repacking_of(v)->tail_bytes : 0));
}

int64_t packed_bytes(const struct draft *d, int input, int64_t rows)
{
    const struct variant *v = &d->variant;
    if (!d->plan.packs[input])
        return 0;
    bool by_rows = reads_k_major(v, input, d->key.inputs[input].by_rows);
    int64_t k = d->plan.panel_k, ld = by_rows ? packed_row(v, k) : packed_ld(rows * element_size(v));
    double bytes = smaller((double)(by_rows ? rows : k) * (double)ld, 0x1p60); /* padding could overflow */
    if (repacking_of(v) && input == verdicts_follow(d->key.a.shared)) {
        int64_t m = input == OPERAND_A ? rows : d->plan.panel_m,
                n = input == OPERAND_B ? rows : d->plan.panel_n;
        bytes += rows > 0 ? (double)(1 + divide_up(m, LEAST_PATCH_ROWS) * divide_up(n, PATCH_COLS)) : 0;
    }
    return operands_on_side(v, input) * round_up((int64_t)bytes, SCRATCH_ALIGNMENT);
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

/* Makes the job that copies an operand to `to`, points the panel at the copy, and gives the blocks. */
static int64_t redirect(const struct variant *v, struct problem *panel, int operand, char *to,
                        struct pack_job *job)
{
    struct matrix *matrix = &panel->operands[operand];
    bool by_rows = reads_k_major(v, operand, matrix->by_rows);
    bool is_batch = matrix->stride || (panel->order.stride && !panel->group_axis);
    int64_t rows = runs_along_m(panel, operand) ? panel->m : panel->n, count = is_batch ? panel->count : 1,
            blocks;
    *job = (struct pack_job){.from = array_argument(matrix, rows, panel->k), .to = to};
    job->lines = (int)(matrix->by_rows ? rows : panel->k);
    job->length = (int)(matrix->by_rows ? panel->k : rows);
    if (repacking_of(v)) {
        job->ld = packed_row(v, panel->k);
        job->batch_lines = divider(divide_up(rows, repacking_of(v)->band));
        blocks = count * job->batch_lines.by;
    } else if (panel->order.type) {
        job->order = panel->order.data;
        job->order_stride = panel->order.stride;
        job->lines = (int)rows;
        job->length = (int)panel->k;
        deal_vecs(job, element_size(v), count);
        blocks = divide_up(job->units, PACK_THREADS);
    } else {
        blocks = (by_rows != matrix->by_rows ? deal_squares : deal_vecs)(job, element_size(v), count);
    }
    gemmlet_type type = v->operands[operand].bits == 16 ? (gemmlet_type)v->operands->type : matrix->type;
    int64_t stride = is_batch ? (by_rows ? rows : panel->k) * job->ld : 0;
    *matrix = (struct matrix){to, job->ld, stride, .type = type, .by_rows = by_rows};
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
