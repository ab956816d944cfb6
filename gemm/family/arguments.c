/* From a problem's matrices, vectors and scalars to a kernel's parameters. */
#include "gemm/family/family.h"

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
    int64_t extent = (lines - 1) * matrix->ld + length * (int64_t)gemmlet_type_size(matrix->type);
    struct array array = {matrix->data,
                          matrix->ld,
                          matrix->stride,
                          matrix->by_rows,
                          (int)matrix->type,
                          matrix->indirect,
                          (int)matrix->index.rows,
                          {matrix->shift},
                          extent};
    if (matrix->index.rows)
        array.index = matrix->index.data;
    return array;
}

/* Gives whether the pair has either vector. */
static bool pair_argument(struct vector_pair *pair, const struct vector *rows, const struct vector *cols)
{
    pair->rows = (struct vector_param){rows->data, rows->stride, (int)rows->step, (int)rows->type};
    pair->cols = (struct vector_param){cols->data, cols->stride, (int)cols->step, (int)cols->type};
    return rows->type || cols->type;
}

static struct block_scales scales_argument(const struct problem *p, int operand)
{
    const struct matrix *scales = &p->block_scales[operand];
    bool has_blocks = p->scaling == SCALING_BLOCKS && runs_along_m(p, operand) == p->swapped;
    int64_t block = has_blocks ? SCALE_BLOCK : 1, row_step = scales->by_rows ? scales->ld : 4;
    return (struct block_scales){scales->data + scales->shift / block * row_step,
                                 row_step,
                                 scales->by_rows ? 4 : scales->ld,
                                 scales->stride,
                                 (int)(scales->shift % block),
                                 log2_floor(block)};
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

static struct raster raster_of(const struct launch *launch)
{
    const struct config *c = launch->config;
    const struct grid *grid = &launch->grid;
    int64_t band = min64(divide_up(c->band, c->cluster_m), grid->rows), last = (grid->rows - 1) / band;
    int64_t k_tiles = divide_up(launch->panel->k, c->tile_k);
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
        .width = tile_width(c),
        .owned_frags = (int)divide_up(launch->variant->frags_n, c->cluster_k),
        .whole_k = k_shares(k_tiles, c->cluster_k),
        .split_k = k_shares(k_tiles, c->cluster_k * c->split),
    };
}

bool launch_is_plain(const struct launch *launch)
{
    const struct problem *p = launch->panel;
    return !launch->params.gemm.terms && p->alpha == 1 && !p->invariant && launch->variant->type != ARCH_I8;
}

bool launch_is_linear(const struct launch *launch)
{
    const struct problem *p = launch->panel;
    const struct matrix *addend = p->beta != 0 ? addend_of(p) : &p->c;
    return !(launch->params.gemm.terms & ~(HAS_ADDEND | HAS_BIASES)) && p->c.by_rows && addend->by_rows &&
           addend->type == p->c.type;
}

gemmlet_status launch_prepare(struct launch *launch)
{
    const struct problem *p = launch->panel;
    const struct variant *variant = launch->variant;
    struct gemm_params *params = &launch->params.gemm;
    struct batch_size all =
        launch_size(launch->config, p->group_axis, (struct batch_size){p->m, p->n, p->count});
    launch->grid = grid_of(launch->device, launch->config, variant, all.m, all.n, all.count, p->sm_limit);
    /* With no products the sums are 0, and an alpha of -0 lets beta C keep the sign of its zeros. */
    double alpha = p->alpha == 0 && p->beta != 0 ? -0.0 : p->alpha;
    *params = (struct gemm_params){
        .m = (int)p->m,
        .n = (int)p->n,
        .k = p->k,
        .raster = raster_of(launch),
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
                     .activation = (int)(p->gate_limit > 0 ? GEMMLET_ACTIVATION_SILU : p->activation),
                     .swapped = p->swapped,
                     .device_alpha = p->device_alpha,
                     .device_beta = p->device_beta},
        .gate_limit = p->gate_limit,
        .scaling = p->scaling,
    };
    for (int o = 0; o < variant->operand_count; o++)
        params->operands[o] = array_argument(&p->operands[o], runs_along_m(p, o) ? p->m : p->n, p->k);
    for (int o = 0; o < variant->operand_count && p->scaling >= SCALING_BLOCKS; o++)
        params->block_scales[o] = scales_argument(p, o);
    for (int i = 0; i < variant->products; i++) {
        if (pair_argument(&params->epilogue.scales[i], &p->rows.scales[i], &p->cols.scales[i]))
            params->terms |= HAS_SCALES << i;
        if (pair_argument(&params->epilogue.biases[i], &p->rows.biases[i], &p->cols.biases[i]))
            params->terms |= HAS_BIASES << i;
    }
    int cluster = launch->grid.cluster, clusters = (int)divide_up(launch->grid.work_tiles, variant->teams);
    launch->arch = (struct arch_launch){NULL, clusters * cluster, cluster, false, params, sizeof *params};
    const struct family *family = families[variant->family];
    return family->fill_params ? family->fill_params(launch) : GEMMLET_OK;
}
