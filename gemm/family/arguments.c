/* From a problem's matrices, vectors and scalars to a kernel's parameters. */
#include "gemm/family/arguments.h"

#include <string.h>

struct divider divider(int64_t by)
{
    uint32_t shift = by > 1 ? 64 - (uint32_t)__builtin_clzll((uint64_t)by - 1) : 0;
    return (struct divider){(int)by, (uint32_t)((((1ULL << shift) - (uint64_t)by) << 32) / (uint64_t)by + 1),
                            shift};
}

struct array array_argument(const struct matrix *matrix, int64_t rows, int64_t cols)
{
    int64_t lines = matrix->by_rows ? rows : cols, length = matrix->by_rows ? cols : rows;
    return (struct array){.data = matrix->data,
                          .ld = matrix->ld,
                          .stride = matrix->stride,
                          .by_rows = matrix->by_rows,
                          .type = (int)matrix->type,
                          .indirect = matrix->indirect,
                          .shift = matrix->shift,
                          .extent =
                              (lines - 1) * matrix->ld + length * (int64_t)gemmlet_type_size(matrix->type)};
}

/* Gives `bit` if the pair has either vector. */
static int pair_argument(struct vector_pair *pair, const struct vector *rows, const struct vector *cols,
                         int bit)
{
    pair->rows = (struct vector_param){rows->data, rows->stride, (int)rows->step, (int)rows->type};
    pair->cols = (struct vector_param){cols->data, cols->stride, (int)cols->step, (int)cols->type};
    return rows->type || cols->type ? bit : 0;
}

static uint64_t scalar_argument(gemmlet_type output, double value)
{
    if (output == GEMMLET_I32)
        return (uint32_t)(int32_t)value;
    uint64_t bits = 0;
    float narrow = (float)value;
    if (output == GEMMLET_F64)
        memcpy(&bits, &value, sizeof value);
    else
        memcpy(&bits, &narrow, sizeof narrow);
    return bits;
}

struct gemm_params problem_arguments(const struct problem *p)
{
    /* With no products the sums are 0, and an alpha of -0 lets beta C keep the sign of its zeros. */
    double alpha = p->alpha == 0 && p->beta != 0 ? -0.0 : p->alpha;
    struct gemm_params params = {
        .m = (int)p->m,
        .n = (int)p->n,
        .k = p->k,
        .fuses = (p->beta != 0 ? FUSES_ADDEND : 0) | (p->saved.type ? FUSES_SAVE : 0) |
                 (p->derivative_at.type ? FUSES_DERIVATIVE : 0) | (p->activation ? FUSES_ACTIVATION : 0) |
                 (p->device_alpha || p->device_beta ? FUSES_DEVICE_SCALARS : 0),
        .alpha = scalar_argument(p->c.type, alpha),
        .beta = scalar_argument(p->c.type, p->beta),
        .zero = scalar_argument(p->c.type, p->invariant && p->k > 0 ? 0.0 : -0.0),
        .a = array_argument(&p->a, p->m, p->k),
        .b = array_argument(&p->b, p->n, p->k),
        .gate = array_argument(&p->gate, p->swapped ? p->m : p->n, p->k),
        .outputs = {[PASS_LINEAR] = array_argument(&p->saved, p->m, p->n),
                    [PASS_FINAL] = array_argument(&p->c, p->m, p->n)},
        .fusion = {.activation = (int)p->activation,
                   .swapped = p->swapped,
                   .inputs = {[PASS_LINEAR] = array_argument(p->addend.type ? &p->addend : &p->c, p->m, p->n),
                              [PASS_FINAL] = array_argument(&p->derivative_at, p->m, p->n)},
                   .device_alpha = p->device_alpha,
                   .device_beta = p->device_beta},
    };
    for (int half = 0; half < 2; half++)
        params.fuses |= pair_argument(&params.fusion.scales[half], &p->rows.scales[half],
                                      &p->cols.scales[half], FUSES_SCALES << half) |
                        pair_argument(&params.fusion.biases[half], &p->rows.biases[half],
                                      &p->cols.biases[half], FUSES_BIASES << half);
    return params;
}
