/* The warpgroup family's own parameters: tensor maps, and how its producers use them. */
#include "gemm/family/family.h"

enum { MOST_PREFETCHED_TILES = 16 };

/* Maps `rows` x `cols` of a matrix, with boxes whose lines are as long as their swizzle. */
static gemmlet_status map_matrix(const struct launch *launch, const struct matrix *matrix, int64_t rows,
                                 int64_t cols, int box_width, int box_lines, struct arch_tensor_map *map)
{
    bool is_operand = matrix != &launch->panel->c && matrix != addend_of(launch->panel);
    int bytes = (int)gemmlet_type_size(matrix->type);
    int64_t width = matrix->by_rows ? cols : rows,
            ld = matrix->ld ? matrix->ld : round_up(width * bytes, VEC_BYTES);
    struct arch_tensor tensor = {.base = matrix->data,
                                 .element_bytes = bytes,
                                 .width = width,
                                 .lines = matrix->by_rows ? rows : cols,
                                 .planes = matrix->stride ? launch->panel->count : 1,
                                 .line_bytes = ld,
                                 .plane_bytes = matrix->stride ? matrix->stride : ld,
                                 .box_width = box_width,
                                 .box_lines = box_lines,
                                 .swizzle = box_width * bytes,
                                 .rounds_to_tf32 = is_operand && launch->panel->type == ARCH_TF32,
                                 .anywhere = matrix->indirect};
    return launch->device->driver->tensor_map(launch->device, &tensor, map);
}

static uint8_t planes_of(const struct matrix *matrix)
{
    return matrix->indirect ? PLANES_POINTED : matrix->stride ? PLANES_STRIDED : PLANES_ONE;
}

/* ---- Operands ---- */

/* Slices a tile of which `rows` lie inside the matrix. Sets the lines of its boxes. */
static struct tma_slicing slice_tile(const struct variant *v, const struct operand *operand, bool k_major,
                                     int rows, int sharers, int *box_lines)
{
    /* A K-major slice starts where the swizzle's pattern of eight lines does. */
    int pitch = k_major ? (int)round_up(divide_up(rows, sharers), 8) : v->tile_k / sharers;
    int boxes = k_major ? 1 : (int)divide_up((int64_t)rows * operand->bits / 8, operand->line_bytes);
    *box_lines = k_major ? (int)min64(pitch, rows) : pitch;
    int bytes = sharers * boxes * *box_lines * (k_major ? WGMMA_ROW_BYTES : operand->line_bytes);
    return (struct tma_slicing){(int16_t)pitch, (int16_t)boxes, (int16_t)rows, 0, bytes};
}

/* Whether each cache line of an input belongs to one tile of one matrix of the batch. */
static bool lines_are_private(const struct problem *panel, const struct matrix *input, int tile_rows)
{
    int64_t width = input->by_rows ? 0 : tile_rows * (int64_t)gemmlet_type_size(input->type);
    return !input->indirect && (input->stride || panel->count == 1) &&
           ((int64_t)(uintptr_t)input->data | input->ld | input->stride | width) % CACHE_LINE == 0;
}

static gemmlet_status map_operand(struct launch *launch, int o)
{
    const struct problem *panel = launch->panel;
    const struct variant *v = launch->variant;
    const struct matrix *matrix = &panel->operands[o];
    const struct operand *operand = &v->operands[o];
    bool is_a = operand->side == ARCH_A, k_major = matrix->by_rows;
    int64_t rows = is_a ? panel->m : panel->n;
    int sharers = is_a ? launch->config->cluster_n : launch->config->cluster_m, lines, last_lines;
    /* At a ragged end of k a slice may be wholly outside the matrix, which `anywhere` maps cannot serve. */
    if (matrix->indirect && !k_major && panel->k % v->tile_k != 0)
        sharers = 1;
    /* Lines that are read once should be the first to leave L2. */
    bool once = (is_a ? launch->grid.cols : launch->grid.rows) == 1 &&
                lines_are_private(panel, matrix, operand->rows);
    struct tma_input *input = &launch->params.inputs[o];
    *input = (struct tma_input){
        .last_row = (int)((rows - 1) / operand->rows * operand->rows),
        .offset = operand->offset,
        .box_rows = (int16_t)(8 * operand->line_bytes / operand->bits),
        .alone = sharers == 1,
        .policy = (uint8_t)(operand->policy == ARCH_LOAD_DEFAULT && once ? ARCH_LOAD_CS : operand->policy),
        .mapping = {k_major, (uint8_t)matrix->type, planes_of(matrix)}};
    input->slicings[0] = slice_tile(v, operand, k_major, (int)min64(rows, operand->rows), sharers, &lines);
    input->slicings[1] = slice_tile(v, operand, k_major, (int)rows - input->last_row, sharers, &last_lines);
    input->slicings[1].map = (int16_t)(last_lines != lines);
    int width = k_major ? v->tile_k : input->box_rows;
    if (last_lines != lines)
        TRY(map_matrix(launch, matrix, rows, panel->k, width, last_lines, &launch->params.maps[o][1]));
    return map_matrix(launch, matrix, rows, panel->k, width, lines, &launch->params.maps[o][0]);
}

/* Memory can deliver about a sixteenth of L2 in the gap between two kernels. */
static int tiles_to_prefetch(const struct launch *launch)
{
    const struct config *c = launch->config;
    const struct grid *grid = &launch->grid;
    double blocks = (double)min64(grid->work_tiles, grid->wave) * grid->cluster;
    /* A block's share of its tiles' rows, among the blocks that read the same ones. */
    double rows = (double)c->tile_m / (double)(min64(grid->cols, grid->wave) * c->cluster_n) +
                  (double)c->tile_n / (double)(min64(grid->rows, c->band) * c->cluster_m);
    return (int)smaller(MOST_PREFETCHED_TILES,
                        (double)launch->device->info.cache_bytes / 16 / (blocks * rows * WGMMA_ROW_BYTES));
}

/* ---- The addend and C ---- */

/* Maps a matrix of C's size with boxes of 16 rows by `frags` fragments. */
static gemmlet_status map_boxes(const struct launch *launch, const struct matrix *matrix, int frags,
                                struct arch_tensor_map *map)
{
    int width = (matrix->by_rows ? frags : 1) * ARCH_MMA_SIDE,
        lines = (matrix->by_rows ? 1 : frags) * ARCH_MMA_SIDE;
    return map_matrix(launch, matrix, launch->panel->m, launch->panel->n, width, lines, map);
}

static gemmlet_status map_addend(struct launch *launch)
{
    const struct matrix *addend = addend_of(launch->panel);
    int frags = (int)min64(launch->variant->strip_frags, 8 / (int64_t)gemmlet_type_size(addend->type));
    launch->params.addend_planes = planes_of(addend);
    return map_boxes(launch, addend, frags, &launch->params.addend_map);
}

int c_box_frags(const struct variant *v, int cluster_k, gemmlet_type c)
{
    int frags = v->box_frags;
    bool straight = v->epilogue == EPILOGUE_LINEAR && frags && (int)c == v->type;
    if (v->epilogue == EPILOGUE_LINEAR && !straight) /* a chunk, or half a chunk of 32-bit elements */
        frags = gemmlet_type_size(c) == 2 ? v->chunk_frags : (v->chunk_frags + 1) / 2;
    bool divides = frags && (v->frags_n | divide_up(v->frags_n, cluster_k)) % frags == 0;
    return divides || (straight && cluster_k == 1) ? frags : 0;
}

/* A chunk that leaves as a box has half of the staging memory, which holds 16-bit elements but no wider. */
static bool chunks_can_be_boxes(const struct variant *v, const struct problem *panel)
{
    return (int)panel->c.type == v->type && !panel->saved.type && !panel->partial.type &&
           (panel->beta == 0 || gemmlet_type_size(addend_of(panel)->type) == 2) &&
           gemmlet_type_size(panel->derivative_at.type) <= 2;
}

static gemmlet_status map_c(struct launch *launch)
{
    const struct variant *v = launch->variant;
    const struct problem *panel = launch->panel;
    const struct matrix *c = &panel->c;
    int box = c_box_frags(v, launch->config->cluster_k, c->type);
    if (!box || !matrix_aligned(c) || !matrix_mappable(c) ||
        (v->epilogue != EPILOGUE_LINEAR && !chunks_can_be_boxes(v, panel)))
        return GEMMLET_OK;
    launch->params.gemm.c_mapping.planes = planes_of(c);
    return map_boxes(launch, c, box, &launch->params.c_map);
}

gemmlet_status warpgroup_fill_params(struct launch *launch)
{
    const struct grid *grid = &launch->grid;
    launch->arch.params = &launch->params;
    launch->arch.params_bytes = sizeof launch->params;
    /* Blocks are persistent, but a cluster's reduction overwrites the ring. */
    int64_t clusters = launch->config->cluster_k > 1 ? grid->work_tiles : min64(grid->work_tiles, grid->wave);
    launch->arch.blocks = (int)clusters * grid->cluster;
    launch->params.prefetch_tiles = tiles_to_prefetch(launch);
    for (int o = 0; o < launch->variant->operand_count && launch->panel->k > 0; o++)
        TRY(map_operand(launch, o));
    /* Blocks keep in step by waiting for each other's slices. With none, one could release a stage twice. */
    bool apart = launch->params.inputs[OPERAND_A].alone && launch->params.inputs[OPERAND_B].alone;
    launch->params.peers = apart ? 1 : launch->config->cluster_m + launch->config->cluster_n - 1;
    if (launch->variant->epilogue == EPILOGUE_LINEAR && launch->panel->beta != 0)
        TRY(map_addend(launch));
    return map_c(launch);
}
