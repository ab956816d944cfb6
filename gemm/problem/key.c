/* From a problem to its plan key. */
#include "gemm/problem/problem.h"

#include "core/arithmetic.h"

static struct traits traits_of(const struct matrix *matrix)
{
    int64_t ld = matrix->ld | CACHE_LINE;
    return (struct traits){(int32_t)matrix->type, matrix->by_rows,         matrix_aligned(matrix),
                           matrix->stride == 0,   matrix_mappable(matrix), (int32_t)(ld & -ld)};
}

struct plan_key plan_key_of(const struct problem *p, int64_t scratch_limit)
{
    const struct matrix *addend = addend_of(p);
    struct plan_key key = {.m = p->m,
                           .n = p->n,
                           .k = p->k,
                           .count = p->count,
                           .scratch_limit = min64(scratch_limit, SCRATCH_CAP),
                           .type = (int32_t)p->type,
                           .terms = (int32_t)problem_terms(p),
                           .activation = (int16_t)p->activation,
                           .precision = (int16_t)p->precision,
                           .invariant = p->invariant,
                           .has_user_epilogue = p->has_user_epilogue,
                           .has_device_scalars = p->device_alpha || p->device_beta,
                           .odd_addend = p->beta != 0 &&
                                         !(addend->type == p->c.type && addend->by_rows == p->c.by_rows &&
                                           matrix_aligned(addend) && matrix_mappable(addend)),
                           .inputs = {traits_of(&p->a), traits_of(&p->b)},
                           .c = traits_of(&p->c)};
    for (int o = OPERAND_B + 1; o < MAX_OPERANDS && p->operands[o].type; o++) {
        struct traits further = traits_of(&p->operands[o]);
        key.b.aligned &= further.aligned;
        key.b.shared &= further.shared;
        key.b.mappable &= further.mappable;
    }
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
    const int of_m = TERM_SCALE_M | TERM_BIAS_M, of_n = TERM_SCALE_N | TERM_BIAS_N;
    seen.terms = (key->terms & ~(of_m | of_n)) | (key->terms & of_m) << 1 | (key->terms & of_n) >> 1;
    return seen;
}
