/* The MMA steps that scale along k, on each of their lines and as they are planned. The host makes the bricks
 * itself, and draws numbers whose sums are exact, so every result must be too. */
#include <stdlib.h>
#include <string.h>

#include "core/number.h"
#include "gemm/family/variant.h"
#include "gemm/problem/packing.h"
#include "tests/support/suite/suite.h"
#include "tools/common/catalogue.h"

enum { MOST_ARRAYS = 20, MOST_MATRICES = 4 };

struct scene {
    enum arch_type type;
    int scaling;
    int64_t m, n, k, count;
    bool gated, grouped, gathers, ordered, aligned;
    bool scatters, clears; /* rows leave in reverse; those after the last group are cleared */
    bool linear, lean;     /* so an addend is aligned; and is column-major, with a C of the inputs' type */
    const char *config;

    gemmlet_args args;
    double *a, *b[2]; /* as they count: m x k for each entry, and n x k */
    int64_t a_rows;
    void *arrays[MOST_ARRAYS];
    int array_count;
};

static void *upload(struct scene *s, const void *host, size_t bytes)
{
    void **memory = &s->arrays[s->array_count++];
    MUST(gemmlet_alloc(device, bytes, memory));
    MUST(gemmlet_upload(device, *memory, host, bytes));
    return *memory;
}

static double *doubles(int64_t count)
{
    double *values = calloc((size_t)count, sizeof *values);
    assert_non_null(values);
    return values;
}

/* From `count` tight row-major matrices, or if `turned` their transposes. Padding is NaN. */
static gemmlet_input upload_matrices(struct scene *s, gemmlet_type type, const double *values, int64_t count,
                                     int64_t rows, int64_t cols, bool by_rows, bool turned)
{
    int64_t length = by_rows ? cols : rows, ld = s->aligned ? round_up(length, 16) : length + draw(0, 2);
    int64_t stride = (by_rows ? rows : cols) * ld;
    size_t bytes = (size_t)(count * stride - ld + length) * gemmlet_type_size(type);
    void *host = memset(test_malloc(bytes), 0xff, bytes);
    for (int64_t i = 0; i < count * rows * cols; i++) {
        int64_t row = i / cols % rows, col = i % cols;
        number_store(type, host,
                     (size_t)(i / (rows * cols) * stride + (by_rows ? row * ld + col : col * ld + row)),
                     values[i]);
    }
    gemmlet_input matrix = {upload(s, host, bytes), type,
                            by_rows != turned ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR, ld,
                            count > 1 ? stride : 0};
    test_free(host);
    return matrix;
}

static double draw_scale(void)
{
    static const double scales[] = {0, 0.25, 0.5, 0.75, 1, 1.5, 2, -1, -0.5};
    return DRAW(scales);
}

/* ---- Block-scaled FP8 ---- */

/* Multiplies the values by scales for blocks of `block` rows, and gives those. */
static gemmlet_input apply_scales(struct scene *s, double *values, int64_t count, int64_t rows, int64_t block,
                                  bool turned)
{
    int64_t down = divide_up(rows, block), across = divide_up(s->k, SCALE_BLOCK);
    double *scales = doubles(count * down * across);
    for (int64_t i = 0; i < count * down * across; i++)
        scales[i] = draw_scale();
    for (int64_t i = 0; i < count * rows * s->k; i++)
        values[i] *=
            scales[(i / (rows * s->k) * down + i / s->k % rows / block) * across + i % s->k / SCALE_BLOCK];
    gemmlet_input matrix = upload_matrices(s, GEMMLET_F32, scales, count, down, across, draw(0, 1), turned);
    free(scales);
    return matrix;
}

/* ---- Bricks ---- */

static const double e2m1[8] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};

/* Draws one row of a brick. `order` has the position of each of its places, or -1. */
static void draw_brick_row(int scaling, unsigned char *brick, int row, const int32_t *order, double *weights)
{
    enum arch_unit unit = arch_target_describe(device->target).unit;
    bool is_float = scaling >= SCALING_MXFP4;
    int planes = brick_planes(scaling), block = scaling == SCALING_NVFP4 ? 16
                                                : is_float ? 32
                                                           : BRICK_K / brick_scale_sets(scaling);
    unsigned char *words = brick + (size_t)planes * PLANE_BYTES + 4L * row;
    for (int first = 0; first < BRICK_K; first += block) {
        int zero = is_float ? 0 : (int)draw(0, (1 << 4 * planes) - 1), exponent = (int)draw(-2, 1);
        float scale = scaling == SCALING_MXFP4 ? ldexpf(1, exponent) : (float)draw_scale();
        uint32_t word;
        memcpy(&word, &scale, sizeof word);
        word |= (uint32_t)zero;
        if (is_float)
            number_store(scaling == SCALING_MXFP4 ? GEMMLET_BF16 : GEMMLET_E4M3, words,
                         (size_t)(first / block), scale);
        else
            memcpy(words + (size_t)(first / block) * SCALE_SET_BYTES, &word, sizeof word);
        for (int k = first; k < first + block; k++) {
            int code = order[k] < 0 ? zero : (int)draw(0, (1 << 4 * planes) - 1),
                at = brick_code_at(unit, row, k);
            for (int plane = 0; plane < planes; plane++)
                brick[plane * PLANE_BYTES + at / 2] |= (code >> 4 * plane & 15) << at % 2 * 4;
            if (order[k] >= 0)
                weights[order[k]] = scale * (is_float ? e2m1[code & 7] * (code & 8 ? -1 : 1) : code - zero);
        }
    }
}

static gemmlet_input draw_packed(struct scene *s, struct packing packing, const int32_t *orders,
                                 double *weights)
{
    int64_t bytes = packing_bytes(packing, s->n);
    unsigned char *host = test_calloc((size_t)s->count, (size_t)bytes);
    for (int64_t i = 0; i < s->count * s->n; i++) {
        const int32_t *order = orders + i / s->n * packing.depth;
        unsigned char *matrix = host + i / s->n * bytes,
                      *brick = matrix + (i % s->n & -BRICK_ROWS) * packing_ld(packing);
        for (int64_t k = 0; k < packing.depth; k += BRICK_K, brick += brick_bytes(s->scaling))
            draw_brick_row(s->scaling, brick, (int)(i % s->n % BRICK_ROWS), order + k, weights + i * s->k);
        if (packing.order)
            memcpy(matrix + packing_order_at(packing, s->n), order, (size_t)packing.depth * sizeof *order);
    }
    gemmlet_input packed = {upload(s, host, (size_t)(s->count * bytes)), GEMMLET_I8, GEMMLET_PACKED,
                            packing_tag(packing, device->target, s->n, s->k), s->count > 1 ? bytes : 0};
    test_free(host);
    return packed;
}

/* ---- A product ---- */

static double *small_integers(int64_t count)
{
    double *values = doubles(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)draw(-2, 2);
    return values;
}

static void make_inputs(struct scene *s)
{
    gemmlet_args *args = &s->args;
    int64_t entries = s->grouped ? 1 : s->count;
    struct packing packing = {s->scaling, s->ordered, round_up(s->k + s->ordered * draw(0, 70), BRICK_K)};
    int32_t *orders = test_malloc((size_t)(s->count * packing.depth) * sizeof *orders);
    for (int64_t place = 0; place < s->count * packing.depth; place++) {
        int64_t i = place % packing.depth, other = s->ordered ? draw(0, i) : i;
        int32_t *order = orders + place - i;
        order[i] = other < i ? order[other] : 0;
        order[other] = i < s->k ? (int32_t)i : -1;
    }
    gemmlet_type type = s->type == ARCH_E4M3 && draw(0, 3) == 0 ? GEMMLET_E5M2 : (gemmlet_type)s->type;
    args->a = upload_matrices(s, type, s->a, entries, s->a_rows, s->k, s->aligned || s->gathers || draw(0, 1),
                              false);
    if (!is_bricks(s->scaling))
        args->scale_a = apply_scales(s, s->a, entries, s->a_rows, 1, false);
    args->block_n = s->scaling == SCALING_LINES;
    bool k_major = s->aligned || draw(0, 1);
    for (int i = 0; i <= s->gated; i++) {
        gemmlet_input *b = i ? &args->b2 : &args->b;
        if (is_bricks(s->scaling)) {
            *b = draw_packed(s, packing, orders, s->b[i]);
            continue;
        }
        *b = upload_matrices(s, GEMMLET_E4M3, s->b[i], s->count, s->n, s->k, k_major, true);
        *(i ? &args->scale_b2 : &args->scale_b) =
            apply_scales(s, s->b[i], s->count, s->n, args->block_n ? 1 : SCALE_BLOCK, true);
    }
    test_free(orders);
}

static float expected(const struct scene *s, int64_t a_row, int64_t b_row, double bias)
{
    double sums[2] = {bias, s->gated ? 0 : 1};
    for (int i = 0; i <= s->gated; i++)
        for (int64_t p = 0; p < s->k && a_row >= 0; p++)
            sums[i] += s->a[a_row * s->k + p] * s->b[i][b_row * s->k + p];
    return (float)(sums[0] * sums[1]);
}

/* As the kernel will, if it is one that rounds them. */
static void round_weights(struct scene *s, double beta)
{
    char config[GEMMLET_CONFIG_SIZE];
    gemmlet_args args = s->args;
    if (beta != 0)
        args.addend = (gemmlet_input){args.c.data, args.c.type, args.c.layout, args.c.ld, args.c.stride};
    MUST(gemmlet_chosen_config(device, s->count, &args, config));
    for (int o = 0; o <= s->gated && strstr(config, "dequant=2"); o++)
        for (int64_t i = 0; i < s->count * s->n * s->k; i++)
            s->b[o][i] = number_widen(args.a.type, number_narrow(args.a.type, s->b[o][i]));
}

/* Sets the ends, and the row of A that each of the product's is. A small workspace puts act-order in panels.
 */
static void make_groups(struct scene *s, int32_t ends[MOST_MATRICES], int32_t *index)
{
    for (int64_t g = 0; g < s->count; g++)
        ends[g] = (int32_t)(g == s->count - 1 && !s->clears ? s->m : draw(g ? ends[g - 1] : 0, s->m));
    if (s->grouped) {
        s->args.group_axis = GEMMLET_AXIS_M;
        s->args.group_ends = upload(s, ends, MOST_MATRICES * sizeof *ends);
        s->args.flags = s->clears ? GEMMLET_CLEAR_UNUSED_ROWS : 0;
    }
    for (int64_t i = 0; i < s->m; i++)
        index[i] = (int32_t)(s->m - 1 - i);
    if (s->scatters)
        s->args.scatter = (gemmlet_index){upload(s, index, (size_t)s->m * sizeof *index), s->m};
    for (int64_t i = 0; i < s->m; i++)
        index[i] = (int32_t)(s->gathers ? draw(-1, s->a_rows - 1) : i);
    if (s->gathers)
        s->args.gather = (gemmlet_index){upload(s, index, (size_t)s->m * sizeof *index), s->a_rows};
    if (s->grouped && s->ordered && draw(0, 1)) {
        s->args.workspace_size = (size_t)(2048 + 2 * (s->k + 256) * draw(1 + s->m / 6, s->m));
        MUST(gemmlet_alloc(device, s->args.workspace_size, &s->args.workspace));
        s->arrays[s->array_count++] = s->args.workspace;
    }
}

static void check_scene(struct scene s)
{
    int64_t entries = s.grouped ? 1 : s.count, elements = entries * s.m * s.n;
    int32_t ends[MOST_MATRICES] = {0}, *index = test_malloc((size_t)s.m * sizeof *index);
    s.a_rows = s.gathers ? draw(1, s.m) : s.m;
    s.args = (gemmlet_args){s.m, s.n, s.k, .config = s.config};
    note("%s: scaling %d, %d of %dx%dx%d, gated %d, grouped %d, gathers %d, ordered %d, aligned %d",
         s.config ? s.config : "planned", s.scaling, (int)s.count, (int)s.m, (int)s.n, (int)s.k, s.gated,
         s.grouped, s.gathers, s.ordered, s.aligned);
    double *a = s.a = small_integers(entries * s.a_rows * s.k),
           *b = s.b[0] = small_integers(s.count * s.n * s.k),
           *b2 = s.b[1] = s.gated ? small_integers(s.count * s.n * s.k) : NULL;
    make_inputs(&s);
    make_groups(&s, ends, index);
    double *bias = small_integers(s.n), *old = small_integers(elements),
           beta = s.gated ? 0 : (double)draw(0, 1);
    gemmlet_type c_type = s.lean ? (gemmlet_type)s.type : GEMMLET_F32;
    s.args.bias_n = (gemmlet_vector){upload_matrices(&s, GEMMLET_F32, bias, 1, 1, s.n, true, false).data,
                                     .type = GEMMLET_F32};
    bool by_rows = s.scatters || s.clears || draw(0, 3);
    beta = (s.lean && by_rows) || (s.linear && !s.aligned) ? 0 : beta;
    gemmlet_input c = upload_matrices(&s, c_type, old, entries, s.m, s.n, by_rows, false);
    s.args.c = (gemmlet_output){(void *)c.data, c.type, c.layout, c.ld, c.stride};
    round_weights(&s, beta);
    MUST(gemmlet_gemm_batched(device, s.count, 1, beta, &s.args));
    MUST(gemmlet_sync(device, NULL));

    int64_t last = (entries - 1) * c.stride + (by_rows ? (s.m - 1) * c.ld + s.n : (s.n - 1) * c.ld + s.m);
    void *got = fetch_bytes(c.data, (size_t)last * gemmlet_type_size(c_type));
    for (int64_t i = 0, group = 0; i < elements; i++) {
        int64_t entry = i / (s.m * s.n), row = i / s.n % s.m, col = i % s.n;
        int64_t to = s.scatters ? s.m - 1 - row : row;
        while (s.grouped && group < s.count && row >= ends[group])
            group++;
        double is = number_load(c_type, got,
                                (size_t)(entry * c.stride + (by_rows ? to * c.ld + col : col * c.ld + to)));
        float wanted = group == s.count ? 0
                                        : expected(&s, entry * s.m + index[row], (entry + group) * s.n + col,
                                                   bias[col] + beta * old[i + (to - row) * s.n]);
        wanted = s.lean ? number_widen(c_type, number_narrow(c_type, wanted)) : wanted;
        if (is != wanted) {
            fault("C(%d, %d) of entry %d is %.9g, not %.9g", (int)row, (int)col, (int)entry, is, wanted);
            break;
        }
    }
    while (s.array_count > 0)
        gemmlet_free(device, s.arrays[--s.array_count]);
    void *owned[] = {got, bias, old, a, b, b2};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    test_free(index);
}

static struct scene draw_scene(enum arch_type type, int round, bool gated, bool grouped)
{
    int scaling = type == ARCH_E4M3 ? SCALING_BLOCKS + round % 2 : SCALING_INT4 + round % SCALING_NVFP4;
    int64_t ending = grouped ? draw(0, 3) : 0;
    return (struct scene){type,
                          scaling,
                          draw_length(1, sized(400, 150)),
                          draw_length(1, sized(600, 300)),
                          draw_length(1, sized(2000, 700)),
                          grouped || draw(0, 3) == 0 ? draw(1, MOST_MATRICES) : 1,
                          gated,
                          grouped,
                          grouped && draw(0, 1),
                          type != ARCH_E4M3 && draw(0, grouped ? 1 : 3) == 0,
                          .aligned = draw(0, 1),
                          .scatters = ending == 1,
                          .clears = ending == 2};
}

static void line_is_right(void)
{
    for (int round = 0; round < sized(24, 6); round++) {
        struct config config = line_config(this_test->line), other;
        struct scene s = draw_scene(this_test->type, round, config.gated, config.grouped);
        bool uses_tma = config.family == FAMILY_WARPGROUP;
        if (config.dequant == 2 && s.type == ARCH_F16 && s.scaling == SCALING_MXFP4)
            continue;
        s.aligned |= uses_tma && config.grouped;
        s.linear = !this_test->line->general;
        s.lean = config.lean;
        s.k = uses_tma && s.gathers ? round_up(s.k, 16) : s.k;
        config.swap = config.dequant || (!config.gated && ((uses_tma && config.grouped) || draw(0, 1)));
        other = config;
        other.split = (int)draw(1, 3);
        *(draw(0, 1) ? &other.cluster_m : &other.cluster_k) = uses_tma ? (int)draw(1, 2) : 1;
        struct variant variant;
        if (!config.grouped &&
            variant_derive(&other, device->target, this_test->type, true, true, &variant) == GEMMLET_OK)
            config = other;
        struct config_text text = spell(&config);
        s.config = text.text;
        check_scene(s);
    }
}

static bool has_lines(enum arch_type type)
{
    enum arch_unit unit = arch_target_describe(device->target).unit;
    return type == ARCH_E4M3 ? device_takes(type)
                             : arch_type_bytes(type) == 2 && arch_mma_depth(unit, type) > 0;
}

static void any_product_is_served(void)
{
    for (int round = 0; round < sized(48, 12); round++)
        check_scene(draw_scene(this_test->type, round, draw(0, 2) == 0, draw(0, 2) == 0));
}

/* Their permuted copy has more blocks than a launch takes, though the product has fewer. */
static void tokens_are_permuted_in_several_launches(void)
{
    gemmlet_device *usual = device;
    MUST(gemmlet_open(NULL, &device));
    device->arch->info.max_blocks = 16;
    for (int grouped = 0; grouped < 2; grouped++)
        check_scene((struct scene){ARCH_F16, SCALING_INT4, 70, 20, 1100, 2, .grouped = grouped,
                                   .gathers = grouped, .ordered = true});
    gemmlet_close(device);
    device = usual;
}

void add_scaled_tests(void)
{
    if (has_lines(ARCH_F16))
        ADD_TEST("scaled", tokens_are_permuted_in_several_launches);
    for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++) {
        if (has_lines(type))
            add_test(any_product_is_served, "scaled/any_product_is_served/%s", kernel_type_name(type))->type =
                type;
        for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++)
            if (catalogue_serves(line, device->target, type) &&
                (line_config(line).dequant || line_config(line).scaled)) {
                struct test *test =
                    add_test(line_is_right, "scaled/line/%s/%s", line->config, kernel_type_name(type));
                test->line = line;
                test->type = type;
            }
    }
}
