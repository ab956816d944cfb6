/* The warpgroup family's own parameters: tensor maps, and how its producers use them. */
#include "gemm/family/family.h"

enum { FEWEST_QUEUED_K_TILES = 8 }; /* in a tile whose loads outlast the drawing of a ticket */
enum { LONGEST_LAG = 3 };           /* in tiles of k; by then an epilogue is mostly hidden */

/* `rows` x `cols` of a matrix, with boxes whose lines are as long as their swizzle. */
static struct arch_tensor tensor_of(const struct launch *launch, const struct matrix *matrix, int64_t rows,
                                    int64_t cols, int box_width, int box_lines)
{
    int bytes = (int)gemmlet_type_size(matrix->type);
    int64_t width = matrix->by_rows ? cols : rows,
            ld = matrix->ld ? matrix->ld : round_up(width * bytes, VEC_BYTES);
    return (struct arch_tensor){.base = matrix->data,
                                .element_bytes = bytes,
                                .width = width,
                                .lines = matrix->by_rows ? rows : cols,
                                .planes = matrix->stride ? launch->panel->count : 1,
                                .line_bytes = ld,
                                .plane_bytes = matrix->stride ? matrix->stride : ld,
                                .box_width = box_width,
                                .box_lines = box_lines,
                                .swizzle = box_width * bytes,
                                .anywhere = matrix->indirect};
}

static gemmlet_status encode(const struct launch *launch, struct arch_tensor tensor,
                             struct arch_tensor_map *map)
{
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
    return (struct tma_slicing){pitch, boxes, rows, bytes};
}

/* A group may end before a slice of a tile's k begins, where its map would fault. So each slice is some
 * boxes. */
static struct tma_slicing slice_boxes(const struct operand *operand, int rows, int sharers)
{
    int box_rows = 8 * operand->line_bytes / operand->bits, all = (int)divide_up(rows, box_rows),
        boxes = (int)divide_up(all, sharers);
    return (struct tma_slicing){boxes * box_rows, boxes, (all - boxes) * box_rows,
                                sharers * boxes * box_rows * WGMMA_ROW_BYTES};
}

/* Whether each cache line of an input belongs to one tile of one matrix of the batch. */
static bool lines_are_private(const struct problem *panel, const struct matrix *input, int tile_rows)
{
    int64_t width = input->by_rows ? 0 : tile_rows * (int64_t)gemmlet_type_size(input->type);
    return !input->indirect && (input->stride || panel->count == 1) &&
           ((int64_t)(uintptr_t)input->data | input->ld | input->stride | width) % CACHE_LINE == 0;
}

/* The ranks that need the same tiles as rank 0. Those of A stand a column of the cluster apart. */
static int sharing_ranks(const struct config *c, bool is_a)
{
    int ranks = 0;
    for (int i = 0; i < (is_a ? c->cluster_n : c->cluster_m); i++)
        ranks |= 1 << i * (is_a ? c->cluster_m : 1);
    return ranks;
}

/* Makes an input's lines the strips of its quantised weights, and its boxes a brick of each. */
static gemmlet_status map_bricks(struct launch *launch, int o)
{
    const struct matrix *matrix = &launch->panel->operands[o];
    struct tma_input *input = &launch->params.warpgroup.inputs[o];
    int bytes = brick_bytes(launch->panel->scaling);
    struct arch_tensor tensor =
        tensor_of(launch, matrix, divide_up(launch->panel->m, BRICK_ROWS), 2 * matrix->ld, bytes / 8, 0);
    tensor.element_bytes = 8; /* a box has at most 256 of them in a line */
    tensor.line_bytes *= BRICK_ROWS;
    tensor.plane_bytes = matrix->stride ? matrix->stride : tensor.line_bytes;
    tensor.swizzle = 0;
    input->box_rows = tensor.box_width;
    for (int last = 0; last < 2; last++) {
        tensor.box_lines = (int)divide_up(input->slicings[last].rows, BRICK_ROWS);
        input->slicings[last].bytes = tensor.box_lines * bytes;
        TRY(encode(launch, tensor, &launch->params.warpgroup.maps[o][last]));
    }
    return GEMMLET_OK;
}

static gemmlet_status map_operand(struct launch *launch, int o)
{
    const struct problem *panel = launch->panel;
    const struct variant *v = launch->variant;
    const struct matrix *matrix = &panel->operands[o];
    const struct operand *operand = &v->operands[o];
    bool is_a = operand->side == ARCH_A, k_major = matrix->by_rows;
    int64_t rows = is_a ? panel->m : panel->n;
    int tile = is_a ? operand->rows : tile_width(launch->config), lines[2] = {v->tile_k, v->tile_k};
    int sharers = is_a ? launch->config->cluster_n : launch->config->cluster_m;
    /* At a ragged end of k a slice may be wholly outside the matrix, which `anywhere` maps cannot serve. */
    if (matrix->indirect && !k_major && panel->k % v->tile_k != 0)
        sharers = 1;
    /* Lines that are read once should be the first to leave L2. So are a group's weights, as a rule, if its
     * mean share of tokens fills under half a tile. */
    int64_t readers = is_a ? launch->grid.cols : launch->grid.rows;
    if (panel->group_axis == (is_a ? GROUPS_N : GROUPS_M))
        readers = divide_up(2 * (is_a ? panel->n : panel->m), panel->count * (is_a ? v->tile_n : v->tile_m));
    bool once = readers == 1 && lines_are_private(panel, matrix, tile);
    bool has_tokens = panel->group_axis == (is_a ? GROUPS_M : GROUPS_N); /* whose tiles start at any row */
    int planes = panel->group_axis == GROUPS_K ? PLANES_SLID : planes_of(matrix);
    bool is_copied = matrix->index.rows || (v->rounds && matrix->type == GEMMLET_F32);
    struct tma_input *input = &launch->params.warpgroup.inputs[o];
    *input = (struct tma_input){.last_row = (int)(has_tokens ? rows - 1 : (rows - 1) / tile * tile),
                                .offset = operand->offset,
                                .box_rows = 8 * operand->line_bytes / operand->bits,
                                .sharers = sharers > 1 ? sharing_ranks(launch->config, is_a) : 0,
                                .policy = operand->policy == ARCH_LOAD_DEFAULT && once ? ARCH_LOAD_CS
                                                                                       : operand->policy,
                                .k_major = k_major,
                                .planes = matrix_may_align(matrix) && !is_copied ? planes : PLANES_UNMAPPED};
    for (int last = 0; last < 2; last++) {
        int inside = (int)(last ? rows - input->last_row : min64(rows, tile));
        input->slicings[last] = planes == PLANES_SLID
                                    ? slice_boxes(operand, inside, sharers)
                                    : slice_tile(v, operand, k_major, inside, sharers, &lines[last]);
    }
    if (input->planes == PLANES_UNMAPPED)
        return GEMMLET_OK;
    if (is_a && v->dequant)
        return map_bricks(launch, o);
    struct arch_tensor_map *maps = launch->params.warpgroup.maps[o];
    struct arch_tensor tensor =
        tensor_of(launch, matrix, rows, panel->k, k_major ? v->tile_k : input->box_rows, lines[0]);
    tensor.anywhere |= planes == PLANES_SLID;
    tensor.rounds_to_tf32 = panel->type == ARCH_TF32;
    TRY(encode(launch, tensor, &maps[0]));
    maps[1] = maps[0];
    tensor.box_lines = lines[1];
    return lines[1] == lines[0] ? GEMMLET_OK : encode(launch, tensor, &maps[1]);
}

/* The first `rows` of an operand, as far along k as `depth` bytes; or the first `matrices` of a batch whole.
 * Lines come in the order of k, in which they are needed. */
static struct warm_up first_lines(const struct launch *launch, const struct matrix *input, int64_t rows,
                                  int64_t depth, int64_t matrices)
{
    int64_t bytes = element_size(launch->variant), k = min64(launch->panel->k, depth / bytes);
    bool is_packed = input == &launch->panel->a && launch->variant->dequant;
    if (input->indirect || launch->panel->group_axis || is_packed || k == 0)
        return (struct warm_up){0};
    if (matrices > 1 && input->stride) {
        int64_t inside = (matrices - 1) * input->stride + rows * launch->panel->k * bytes;
        int64_t lines = min64(inside, matrices * rows * depth) / CACHE_LINE;
        return (struct warm_up){input->data, CACHE_LINE, 0, (int)lines, divider(max64(lines, 1))};
    }
    int64_t run = input->by_rows ? rows : divide_up(rows * bytes, CACHE_LINE),
            runs = input->by_rows ? divide_up(k * bytes, CACHE_LINE) : k;
    return (struct warm_up){input->data, input->by_rows ? input->ld : CACHE_LINE,
                            input->by_rows ? CACHE_LINE : input->ld, (int)(run * runs), divider(run)};
}

/* Memory can deliver about a thirty-second of L2 before the producers ask for anything. */
static void choose_warm_ups(struct launch *launch)
{
    const struct problem *p = launch->panel;
    const struct grid *g = &launch->grid;
    int64_t band = launch->params.gemm.raster.band_rows.by,
            matrices = min64(p->count, divide_up(g->wave, g->rows * g->cols));
    int64_t a_rows = min64(p->m, max64(band, divide_up(g->wave, g->cols)) * g->tile_m);
    int64_t b_rows = min64(p->n, divide_up(g->wave, band) * g->tile_n);
    int64_t budget = launch->device->info.cache_bytes / 32;
    int64_t depth = budget / (matrices * (a_rows + b_rows)) & -CACHE_LINE;
    launch->params.warpgroup.warm_ups[OPERAND_A] = first_lines(launch, &p->a, a_rows, depth, matrices);
    launch->params.warpgroup.warm_ups[OPERAND_B] = first_lines(launch, &p->b, b_rows, depth, matrices);
}

/* ---- The epilogue's matrices ---- */

/* `cols` of a matrix of C's size, with boxes of 16 rows by `frags` fragments. */
static struct arch_tensor boxes_of(const struct launch *launch, const struct matrix *matrix, int64_t cols,
                                   int frags)
{
    int width = (matrix->by_rows ? frags : 1) * ARCH_MMA_SIDE,
        lines = (matrix->by_rows ? 1 : frags) * ARCH_MMA_SIDE;
    return tensor_of(launch, matrix, launch->panel->m, cols, width, lines);
}

/* The linear epilogue's addend, or its derivative_at. */
static gemmlet_status map_matrix(struct launch *launch, const struct matrix *matrix)
{
    int frags = matrix_box_frags(launch->variant->strip_frags, gemmlet_type_size(matrix->type) == 2);
    launch->params.warpgroup.matrix_planes = planes_of(matrix);
    return encode(launch, boxes_of(launch, matrix, launch->panel->n, frags),
                  &launch->params.warpgroup.matrix_map);
}

static bool shares_c(const struct problem *panel)
{
    return panel->group_axis == GROUPS_M || panel->group_axis == GROUPS_N;
}

/* Narrowed tiles each stand as a matrix of their own, wherever that starts, and the last may be narrower
 * still. */
static gemmlet_status map_output(struct launch *launch, const struct matrix *output, int frags,
                                 struct arch_tensor_map maps[2], uint8_t *planes)
{
    int64_t n = launch->panel->n, width = tile_width(launch->config);
    bool narrowed = launch->params.warpgroup.is_narrowed;
    const int64_t cols[] = {narrowed ? width : n, (n - 1) % width + 1};
    *planes = narrowed ? PLANES_POINTED : shares_c(launch->panel) ? PLANES_SLID : planes_of(output);
    for (int last = 0; last <= narrowed; last++) {
        struct arch_tensor tensor = boxes_of(launch, output, cols[last], frags);
        if (!output->by_rows && stores_straight(launch->variant, output->type)) /* a warpgroup's rows */
            tensor = tensor_of(launch, output, launch->panel->m, cols[last], 4 * ARCH_MMA_SIDE,
                               tensor.box_lines / 4);
        tensor.anywhere = *planes >= PLANES_POINTED;
        TRY(encode(launch, tensor, &maps[last]));
    }
    return GEMMLET_OK;
}

int c_box_frags(const struct variant *v, int cluster_k, gemmlet_type c)
{
    int frags = v->box_frags;
    bool straight = stores_straight(v, c);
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

static gemmlet_status map_epilogue(struct launch *launch)
{
    const struct variant *v = launch->variant;
    const struct problem *panel = launch->panel;
    struct warpgroup_params *w = &launch->params.warpgroup;
    bool is_linear = v->epilogue == EPILOGUE_LINEAR;
    int box = c_box_frags(v, launch->config->cluster_k, panel->c.type);
    if (is_linear && (panel->beta != 0 || panel->derivative_at.type))
        TRY(map_matrix(launch, panel->beta != 0 ? addend_of(panel) : &panel->derivative_at));
    if (is_linear && panel->saved.type)
        TRY(map_output(launch, &panel->saved, box, w->saved_maps, &w->saved_planes));
    bool clips =
        !shares_c(panel) || (panel->c.by_rows == (panel->group_axis == GROUPS_M) && !panel->c.index.rows &&
                             matrix_may_slide(&panel->c, panel->c.by_rows ? panel->m : panel->n));
    if (!box || !clips || !matrix_may_align(&panel->c) || !matrix_mappable(&panel->c) ||
        (!is_linear && !chunks_can_be_boxes(v, panel)))
        return GEMMLET_OK;
    return map_output(launch, &panel->c, box, w->c_maps, &w->gemm.c_mapping.planes);
}

/* A warpgroup that lags keeps one stage more than its lag from the producers. And only a tile that is longer
 * than the ring keeps the first warpgroup from passing the turn twice. */
static int lag_of(const struct launch *launch)
{
    const struct config *c = launch->config;
    const struct raster *r = &launch->params.gemm.raster;
    int k_tiles = launch->panel->group_axis == GROUPS_K ? 0
                  : launch->grid.split_tiles > 0        ? r->split_k.each
                                                        : r->whole_k.each;
    return c->cluster_k == 1 && k_tiles > c->stages ? (int)min64(LONGEST_LAG, c->stages - 1) : 0;
}

gemmlet_status warpgroup_fill_params(struct launch *launch)
{
    const struct grid *grid = &launch->grid;
    const struct config *c = launch->config;
    struct warpgroup_params *w = &launch->params.warpgroup;
    launch->arch.params_bytes = sizeof *w;
    /* Blocks are persistent, but a cluster's reduction overwrites the ring. */
    int64_t clusters = c->cluster_k > 1 ? grid->work_tiles : min64(grid->work_tiles, grid->wave);
    launch->arch.blocks = (int)clusters * grid->cluster;
    launch->takes_queue =
        grid->work_tiles > clusters && !c->copiers && w->gemm.raster.whole_k.each >= FEWEST_QUEUED_K_TILES;
    for (int o = 0; o < min64(launch->variant->operand_count, MAX_OPERANDS) && launch->panel->k > 0; o++)
        TRY(map_operand(launch, o));
    choose_warm_ups(launch);
    /* Blocks keep in step by waiting for each other's slices. With none, one could release a stage twice. */
    w->peers =
        w->inputs[OPERAND_A].sharers || w->inputs[OPERAND_B].sharers ? c->cluster_m + c->cluster_n - 1 : 1;
    w->meets = w->peers > 1 || (launch->takes_queue && grid->cluster > 1);
    w->lag = lag_of(launch);
    w->is_plain = launch_is_plain(launch) && c->cluster_k == 1 && !repacking_of(launch->variant);
    w->is_narrowed = tile_width(c) < c->tile_n;
    return map_epilogue(launch);
}
