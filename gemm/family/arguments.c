/* From a problem's matrices, vectors and scalars to a kernel's parameters. */
#include "gemm/family/family.h"

#include <string.h>

#include "core/arithmetic.h"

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

static struct k_shares k_shares(int64_t tiles, int slices)
{
    return (struct k_shares){(int)(tiles / slices), (int)(tiles % slices)};
}

static struct raster raster_of(const struct config *c, const struct variant *variant, const struct grid *grid,
                               int64_t k)
{
    int64_t band = min64(divide_up(c->band, c->cluster_m), grid->rows), last = (grid->rows - 1) / band;
    int64_t k_tiles = divide_up(k, c->tile_k);
    return (struct raster){
        .work_tiles = (int)grid->work_tiles,
        .whole_tiles = (int)(grid->tiles - grid->split_tiles),
        .slices = c->split,
        .split_tiles = divider(max64(grid->split_tiles, 1)),
        .batch_tiles = divider(grid->rows * grid->cols),
        .band_tiles = divider(band * grid->cols),
        .band_rows = divider(band),
        .last_band_rows = divider(grid->rows - last * band),
        .last_band = (int)last,
        .rows = (int)grid->rows,
        .cols = (int)grid->cols,
        .cluster = divider(grid->cluster),
        .cluster_m = divider(c->cluster_m),
        .cluster_n = divider(c->cluster_n),
        .cluster_k = c->cluster_k,
        .owned_frags = (int)divide_up(variant->frags_n, c->cluster_k),
        .whole_k = k_shares(k_tiles, c->cluster_k),
        .split_k = k_shares(k_tiles, c->cluster_k * c->split),
    };
}

struct gemm_params problem_arguments(const struct problem *p, const struct config *config,
                                     const struct variant *variant, const struct grid *grid)
{
    /* With no products the sums are 0, and an alpha of -0 lets beta C keep the sign of its zeros. */
    double alpha = p->alpha == 0 && p->beta != 0 ? -0.0 : p->alpha;
    struct gemm_params params = {
        .m = (int)p->m,
        .n = (int)p->n,
        .k = p->k,
        .raster = raster_of(config, variant, grid, p->k),
        .terms = (p->partial.type ? HAS_PARTIAL : 0) | (p->beta != 0 ? HAS_ADDEND : 0) |
                 (p->saved.type ? HAS_SAVE : 0) | (p->derivative_at.type ? HAS_DERIVATIVE : 0) |
                 (p->activation ? HAS_ACTIVATION : 0) |
                 (p->device_alpha || p->device_beta ? HAS_DEVICE_SCALARS : 0),
        .c_mapping = {p->c.by_rows, (uint8_t)p->c.type, PLANES_UNMAPPED},
        .alpha = scalar_argument(p->c.type, alpha),
        .beta = scalar_argument(p->c.type, p->beta),
        .zero = scalar_argument(p->c.type, p->invariant && p->k > 0 ? 0.0 : -0.0),
        .epilogue = {.outputs = {array_argument(&p->saved, p->m, p->n), array_argument(&p->c, p->m, p->n)},
                     .inputs = {[PASS_PARTIAL] = array_argument(&p->partial, p->m, p->n),
                                [PASS_LINEAR] = array_argument(addend_of(p), p->m, p->n),
                                [PASS_FINAL] = array_argument(&p->derivative_at, p->m, p->n)},
                     .activation = (int)p->activation,
                     .swapped = p->swapped,
                     .device_alpha = p->device_alpha,
                     .device_beta = p->device_beta},
    };
    for (int o = 0; o < variant->operand_count; o++)
        params.operands[o] = array_argument(&p->operands[o], runs_along_m(p, o) ? p->m : p->n, p->k);
    for (int i = 0; i < variant->products; i++)
        params.terms |= pair_argument(&params.epilogue.scales[i], &p->rows.scales[i], &p->cols.scales[i],
                                      HAS_SCALES << i) |
                        pair_argument(&params.epilogue.biases[i], &p->rows.biases[i], &p->cols.biases[i],
                                      HAS_BIASES << i);
    return params;
}
