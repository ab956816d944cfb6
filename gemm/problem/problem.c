/* What can be said of a problem once it has been checked. */
#include "gemm/problem/problem.h"

struct problem problem_swapped(const struct problem *problem)
{
    struct problem swapped = *problem;
    swapped.m = problem->n;
    swapped.n = problem->m;
    swapped.a = problem->b;
    swapped.b = problem->a;
    swapped.rows = problem->cols;
    swapped.cols = problem->rows;
    swapped.c.by_rows ^= true;
    swapped.addend.by_rows ^= true;
    swapped.saved.by_rows ^= true;
    swapped.derivative_at.by_rows ^= true;
    swapped.swapped ^= true;
    return swapped;
}

static void skip_matrix(struct matrix *matrix, int64_t batch, int64_t row, int64_t col)
{
    if (!matrix->data) /* it is not read */
        return;
    int64_t within = (matrix->by_rows ? row : col) * matrix->ld +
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
    for (int o = 0; o < MAX_OPERANDS; o++)
        skip_matrix(&p->operands[o], batch, runs_along_m(p, o) ? row : col, k);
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
           (p->beta != 0 ? TERM_ADDEND : 0) | (p->saved.type ? TERM_SAVE : 0) |
           (p->derivative_at.type ? TERM_DERIVATIVE : 0) | (p->b2.type ? TERM_GATE : 0);
}
