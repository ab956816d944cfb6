/* What can be said of a problem once it has been checked, and its plan key. */
#include "gemm/problem/problem.h"

#include "core/arithmetic.h"

struct problem problem_swapped(const struct problem *problem)
{
    struct problem swapped = *problem;
    swapped.m = problem->n;
    swapped.n = problem->m;
    swapped.a = problem->b;
    swapped.b = problem->a;
    swapped.block_scales[OPERAND_A] = problem->block_scales[OPERAND_B];
    swapped.block_scales[OPERAND_B] = problem->block_scales[OPERAND_A];
    swapped.rows = problem->cols;
    swapped.cols = problem->rows;
    swapped.c.by_rows ^= true;
    swapped.addend.by_rows ^= true;
    swapped.saved.by_rows ^= true;
    swapped.derivative_at.by_rows ^= true;
    swapped.swapped ^= true;
    if (problem->group_axis == GROUPS_M || problem->group_axis == GROUPS_N)
        swapped.group_axis = problem->group_axis == GROUPS_M ? GROUPS_N : GROUPS_M;
    return swapped;
}

static void skip_matrix(struct matrix *matrix, int64_t batch, int64_t row, int64_t col)
{
    if (!matrix->data) /* it is not read */
        return;
    int64_t line = matrix->by_rows ? row : col;
    if (matrix->index.data)
        matrix->index.data += line;
    int64_t within = (matrix->index.data ? 0 : line * matrix->ld) +
                     (matrix->by_rows ? col : row) * (int64_t)gemmlet_type_size(matrix->type);
    matrix->data += batch * matrix->stride + (matrix->indirect ? 0 : within);
    matrix->shift += matrix->indirect ? within : 0;
}

static void skip_vectors(struct vectors *vectors, int64_t batch, int64_t index)
{
    for (int i = 0; i < 4; i++) {
        struct vector *vector = i < 2 ? &vectors->scales[i] : &vectors->biases[i - 2];
        if (vector->data)
            vector->data += batch * vector->stride + index * vector->step;
    }
}

void problem_skip(struct problem *p, int64_t batch, int64_t row, int64_t col, int64_t k)
{
    for (int o = 0; o < MAX_OPERANDS; o++) {
        skip_matrix(&p->operands[o], batch, runs_along_m(p, o) ? row : col, k);
        skip_matrix(&p->block_scales[o], batch, 0, 0); /* their products have no panels of k */
        p->block_scales[o].shift += runs_along_m(p, o) ? row : col;
    }
    if (p->order.data)
        p->order.data += batch * p->order.stride;
    skip_matrix(&p->c, batch, row, col);
    skip_matrix(&p->addend, batch, row, col);
    skip_matrix(&p->saved, batch, row, col);
    skip_matrix(&p->derivative_at, batch, row, col);
    skip_vectors(&p->rows, batch, row);
    skip_vectors(&p->cols, batch, col);
}

static bool has_either(const struct vector pair[2])
{
    return pair[0].type || pair[1].type;
}

unsigned problem_terms(const struct problem *p)
{
    return (has_either(p->rows.scales) ? TERM_SCALE_M : 0) | (has_either(p->cols.scales) ? TERM_SCALE_N : 0) |
           (has_either(p->rows.biases) ? TERM_BIAS_M : 0) | (has_either(p->cols.biases) ? TERM_BIAS_N : 0) |
           (p->beta != 0 || p->beta_imag != 0 ? TERM_ADDEND : 0) | (p->saved.type ? TERM_SAVE : 0) |
           (p->derivative_at.type ? TERM_DERIVATIVE : 0) | (p->b2.type ? TERM_GATE : 0) |
           (p->group_axis ? TERM_GROUPS_M << (p->group_axis - GROUPS_M) : 0) |
           (p->a.index.rows || p->b.index.rows ? TERM_GATHER : 0) | (p->c.index.rows ? TERM_SCATTER : 0);
}

static struct traits traits_of(const struct matrix *matrix)
{
    int64_t steps = matrix->ld | CACHE_LINE;
    /* The address is left out, so that plans depend only on whether it is aligned. */
    if (!matrix_may_align(matrix))
        steps =
            (steps | matrix->stride) % 16 ? steps | matrix->stride : (int64_t)gemmlet_type_size(matrix->type);
    return (struct traits){(int32_t)matrix->type, matrix->by_rows,         matrix_aligned(matrix),
                           matrix->stride == 0,   matrix_mappable(matrix), (int32_t)(steps & -steps)};
}

static bool is_odd(const struct problem *p, const struct matrix *matrix)
{
    return matrix->type && !(matrix->type == p->c.type && matrix->by_rows == p->c.by_rows &&
                             matrix_aligned(matrix) && matrix_mappable(matrix) && p->group_axis != GROUPS_M);
}

struct plan_key plan_key_of(const struct problem *p, int64_t scratch_limit)
{
    struct plan_key key = {.m = p->m,
                           .n = p->n,
                           .k = p->k,
                           .count = p->count,
                           .scratch_limit = min64(scratch_limit, SCRATCH_CAP),
                           .sm_limit = p->sm_limit,
                           .type = (int16_t)p->type,
                           .terms = (int16_t)problem_terms(p),
                           .activation = (int16_t)p->activation,
                           .precision = (int16_t)p->precision,
                           .invariant = p->invariant,
                           .has_user_epilogue = p->has_user_epilogue,
                           .has_device_scalars = p->device_alpha || p->device_beta,
                           .odd_matrix = (p->beta != 0 && is_odd(p, addend_of(p))) || is_odd(p, &p->saved) ||
                                         is_odd(p, &p->derivative_at),
                           .scaling = p->scaling,
                           .is_ordered = p->order.type != 0,
                           .inputs = {traits_of(&p->a), traits_of(&p->b)},
                           .c = traits_of(&p->c)};
    for (int o = OPERAND_B + 1; o < MAX_OPERANDS && p->operands[o].type; o++) {
        struct traits further = traits_of(&p->operands[o]);
        key.b.aligned &= further.aligned;
        key.b.shared &= further.shared;
        key.b.mappable &= further.mappable;
    }
    /* Kernels read a copy of A, which is gathered, and made for each matrix of weights. */
    if (key.is_ordered) {
        key.terms &= ~TERM_GATHER;
        key.a.shared &= p->group_axis || key.b.shared;
    }
    if (p->group_axis == GROUPS_K)
        key.a.mappable &= matrix_may_slide(&p->a, p->k) && matrix_may_slide(&p->b, p->k);
    return key;
}

struct plan_key plan_key_for(const struct plan_key *key, bool swap)
{
    struct plan_key seen = *key;
    if (!swap)
        return seen;
    seen.m = key->n;
    seen.n = key->m;
    seen.a = key->b;
    seen.b = key->a;
    seen.c.by_rows = !key->c.by_rows;
    const int of_m = TERM_SCALE_M | TERM_BIAS_M | TERM_GROUPS_M, of_n = of_m << 1;
    seen.terms = (key->terms & ~(of_m | of_n)) | (key->terms & of_m) << 1 | (key->terms & of_n) >> 1;
    return seen;
}
