/* What can be said of a problem once it has been checked. */
#include "gemm/problem.h"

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

static bool has_either(const struct vector pair[2])
{
    return pair[0].type || pair[1].type;
}

unsigned problem_terms(const struct problem *p)
{
    return (has_either(p->rows.scales) ? TERM_SCALE_M : 0) | (has_either(p->cols.scales) ? TERM_SCALE_N : 0) |
           (has_either(p->rows.biases) ? TERM_BIAS_M : 0) | (has_either(p->cols.biases) ? TERM_BIAS_N : 0) |
           (p->addend.type ? TERM_ADDEND : 0) | (p->saved.type ? TERM_SAVE : 0) |
           (p->derivative_at.type ? TERM_DERIVATIVE : 0) | (p->gate.type ? TERM_GATE : 0);
}

unsigned terms_swapped(unsigned terms)
{
    unsigned of_m = TERM_SCALE_M | TERM_BIAS_M, of_n = TERM_SCALE_N | TERM_BIAS_N;
    return (terms & ~(of_m | of_n)) | (terms & of_m) << 1 | (terms & of_n) >> 1;
}
