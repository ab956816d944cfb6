/* gemmlet_quantise, against the host's own rounding; and block-scaled products whose results are known. */
#include <stdlib.h>
#include <string.h>

#include "core/number.h"
#include "gemm/family/variant.h"
#include "tests/gemm/api/buffers.h"

/* A matrix that ends its buffer, and the bytes that the buffer should have. */
struct placed {
    gemmlet_output matrix;
    int64_t lead, elements;
    void *host;
};

static struct placed place(gemmlet_type type, int64_t rows, int64_t cols, bool plain)
{
    bool by_rows = plain || draw(0, 1);
    int64_t length = by_rows ? cols : rows, ld = length + (plain ? 0 : draw(0, 9)),
            lead = plain ? 0 : draw(0, 9);
    struct placed p = {{NULL, type, by_rows ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR, ld, 0},
                       lead,
                       lead + ((by_rows ? rows : cols) - 1) * ld + length,
                       NULL};
    size_t size = gemmlet_type_size(type), bytes = (size_t)p.elements * size;
    p.matrix.data = (char *)buffer_of(NULL, bytes) + (size_t)lead * size;
    p.host = malloc(bytes);
    assert_non_null(p.host);
    memset(p.host, 0xff, bytes);
    return p;
}

static size_t index_of(const struct placed *p, int64_t row, int64_t col)
{
    return (size_t)(p->lead + (p->matrix.layout == GEMMLET_ROW_MAJOR ? row * p->matrix.ld + col
                                                                     : col * p->matrix.ld + row));
}

static void expect_bytes(const struct placed *p, const char *name)
{
    size_t size = gemmlet_type_size(p->matrix.type), bytes = (size_t)p->elements * size;
    unsigned char *got = fetch_bytes((char *)p->matrix.data - (size_t)p->lead * size, bytes),
                  *wanted = p->host;
    for (size_t i = 0; i < bytes; i++)
        if (got[i] != wanted[i])
            fault("byte %zu of the %s is 0x%02x, not 0x%02x", i, name, got[i], wanted[i]);
    free(got);
}

static void quantise_block(const struct placed p[3], int64_t row, int64_t first, int64_t count,
                           uint32_t flags)
{
    float x[128], largest = 1e-4F;
    for (int64_t i = 0; i < count; i++) {
        x[i] = (float)number_load(p[0].matrix.type, p[0].host, index_of(&p[0], row, first + i));
        largest = isfinite(x[i]) ? fmaxf(largest, fabsf(x[i])) : largest;
    }
    float scale = flags ? (float)exp2(ceil(log2((double)(largest / 448)))) : largest / 448;
    number_store(GEMMLET_F32, p[2].host, index_of(&p[2], row, first / 128), scale);
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)p[1].host)[index_of(&p[1], row, first + i)] =
            isfinite(x[i]) ? (uint8_t)number_narrow(GEMMLET_E4M3, x[i] / scale) : 0x7f;
}

static void check_quantised(gemmlet_type type, int64_t m, int64_t k, bool plain, uint32_t flags,
                            uint16_t (*bits)(int64_t row, int64_t col))
{
    note("%s, %d x %d, flags %u", number_type_name(type), (int)m, (int)k, flags);
    struct placed p[] = {place(type, m, k, plain), place(GEMMLET_E4M3, m, k, plain),
                         place(GEMMLET_F32, m, divide_up(k, 128), false)};
    for (int64_t row = 0; row < m; row++) {
        for (int64_t col = 0; col < k; col++)
            ((uint16_t *)p[0].host)[index_of(&p[0], row, col)] = bits(row, col);
        for (int64_t col = 0; col < k; col += 128)
            quantise_block(p, row, col, min64(128, k - col), flags);
    }
    MUST(gemmlet_upload(device, (uint16_t *)p[0].matrix.data - p[0].lead, p[0].host,
                        2 * (size_t)p[0].elements));
    const gemmlet_input from = {p[0].matrix.data, type, p[0].matrix.layout, p[0].matrix.ld, 0};
    MUST(gemmlet_quantise(device, m, k, &from, &p[1].matrix, &p[2].matrix, flags, NULL));
    MUST(gemmlet_sync(device, NULL));
    expect_bytes(&p[1], "values");
    expect_bytes(&p[2], "scales");
    for (int i = 0; i < 3; i++)
        free(p[i].host);
    buffers_release();
}

/* Rows of zeros, of subnormals, of ordinary sizes, and of anything. */
static uint16_t any_bits(int64_t row, int64_t col)
{
    static const int ranges[][2] = {{0x3a00, 0x4100}, {0, 0x7fff}, {0, 0}, {0, 0x3ff}};
    (void)col;
    return (uint16_t)(draw(ranges[row % 4][0], ranges[row % 4][1]) | draw(0, 1) << 15);
}

static void any_size_layout_and_alignment(void)
{
    const struct arch_device_info usual = device->arch->info;
    device->arch->info.max_blocks = 2;
    for (int i = 0; i < 24; i++)
        check_quantised(i % 2 ? GEMMLET_F16 : GEMMLET_BF16, draw_length(1, 40), draw_length(1, 520),
                        i % 3 == 0, i / 2 % 2, any_bits);
    device->arch->info = usual;
}

/* Each block has 448, and so the scale 1, and the f16 values up to that in turn. */
static uint16_t up_to_448(int64_t row, int64_t col)
{
    return (uint16_t)((col == 127 ? 0x5f00 : min64(row * 127 + col, 0x5f00)) | row % 2 << 15);
}

static uint16_t in_turn(int64_t row, int64_t col)
{
    return (uint16_t)(row * 128 + col);
}

static void every_value_is_rounded_to_nearest_even(void)
{
    check_quantised(GEMMLET_F16, 192, 128, true, GEMMLET_POWER_OF_TWO_SCALES, up_to_448);
    check_quantised(GEMMLET_F16, 512, 128, true, 0, in_turn);
    check_quantised(GEMMLET_BF16, 512, 128, true, 0, in_turn);
}

static void quantising_follows_the_stream_and_the_graph(void)
{
    const struct arch_driver *driver = device->arch->driver;
    void *stream, *graph, *wanted = buffer_of(NULL, 4), *zeros = RUNS(GEMMLET_I8, COPY_ZEROS, 1, 0);
    const gemmlet_input from = {buffer_of(NULL, 4), GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR};
    const gemmlet_output values = {buffer_of(NULL, 2), GEMMLET_E4M3, .layout = GEMMLET_ROW_MAJOR},
                         scales = {buffer_of(NULL, 4), GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR};
    MUST(driver->stream_create(device->arch, &stream));
    for (int i = 0; i < 3; i++) { /* directly, captured, and replayed */
        MUST(
            gemmlet_upload(device, wanted, (uint16_t[]){0x5f00 + 0x400 * i, 0x4400}, 4)); /* 448 2^i, and 4 */
        MUST(i == 1 ? driver->capture_begin(device->arch, stream) : GEMMLET_OK);
        MUST(i < 2 ? copy_by_kernel(stream, (void *)from.data, wanted, GEMMLET_F32, 1, zeros) : GEMMLET_OK);
        MUST(i < 2 ? gemmlet_quantise(device, 1, 2, &from, &values, &scales, 0, stream) : GEMMLET_OK);
        MUST(i == 1 ? driver->capture_end(device->arch, stream, &graph) : GEMMLET_OK);
        MUST(i > 0 ? driver->graph_launch(device->arch, stream, graph) : GEMMLET_OK);
        MUST(gemmlet_sync(device, stream));
        buffer_expect(values.data, GEMMLET_E4M3, 2, (double[]){448, 4 >> i});
        buffer_expect(scales.data, GEMMLET_F32, 1, (double[]){1 << i});
    }
    driver->graph_destroy(device->arch, graph);
    driver->stream_destroy(device->arch, stream);
    buffers_release();
}

struct request {
    int64_t m, k;
    gemmlet_input from;
    gemmlet_output values, scales;
    uint32_t flags;
};

static void expect_status(struct request r, gemmlet_status status, const char *words)
{
    note("%s", words);
    assert_int_equal(gemmlet_quantise(device, r.m, r.k, &r.from, &r.values, &r.scales, r.flags, NULL),
                     status);
    check_message(words);
}

#define REFUSED(change, status, words)                   \
    do {                                                 \
        struct request r = base;                         \
        change;                                          \
        expect_status(r, GEMMLET_ERROR_##status, words); \
    } while (0)

/* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): wrong values are the point */
static void wrong_calls_name_their_cause(void)
{
    char *in = buffer_of(NULL, 2048), *out = buffer_of(NULL, 2048);
    const struct request base = {4,
                                 256,
                                 {in, GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR},
                                 {out, GEMMLET_E4M3, .layout = GEMMLET_ROW_MAJOR},
                                 .scales = {out + 1024, GEMMLET_F32, .layout = GEMMLET_COL_MAJOR}};
    REFUSED(r.k = -1, ARGUMENT, "k -1");
    REFUSED(r.m = INT64_MAX / 2, ARGUMENT, "from overflows");
    REFUSED(r.flags = 2, ARGUMENT, "flags 0x2");
    REFUSED(r.from.type = GEMMLET_F32, UNSUPPORTED, "from.type f32 bf16");
    REFUSED(r.values.type = GEMMLET_E5M2, UNSUPPORTED, "values.type e5m2 e4m3");
    REFUSED(r.scales.type = 0, ARGUMENT, "scales.type 0");
    REFUSED(r.scales.layout = GEMMLET_PACKED, ARGUMENT, "scales.layout 201");
    REFUSED(r.scales.ld = 3, ARGUMENT, "scales.ld 3 4");
    REFUSED(r.from.data = NULL, ARGUMENT, "from.data NULL");
    REFUSED(r.scales.data = out + 1026, ARGUMENT, "scales.data aligned 4");
    REFUSED(r.scales.data = out + 1020, ARGUMENT, "values.data overlap scales.data");
    REFUSED(r.values.data = in, ARGUMENT, "values.data overlap from.data");
    MUST(gemmlet_quantise(device, 0, 256, &base.from, &base.values, &base.scales, 0, NULL));
    MUST(gemmlet_quantise(device, 4, 0, &base.from, &base.values, &base.scales, 0, NULL));
    assert_true(still_filled(out, 2048, 0xff));
    buffers_release();
}
/* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */

/* ---- Block-scaled products ---- */

static double (*a_scale)(int64_t row, int64_t column), (*b_scale)(int64_t row, int64_t column);

static gemmlet_input scales_of(int64_t rows, int64_t cols, bool by_rows,
                               double (*value)(int64_t row, int64_t column))
{
    double values[1024];
    assert_true(rows * cols <= (int64_t)COUNT_OF(values));
    for (int64_t i = 0; i < rows * cols; i++)
        values[i] = by_rows ? value(i / cols, i % cols) : value(i % rows, i / rows);
    return (gemmlet_input){buffer_of_runs(GEMMLET_F32, rows * cols, 1, values, rows * cols), GEMMLET_F32,
                           .layout = by_rows ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR};
}

static gemmlet_args scaled_ones(int64_t m, int64_t n, int64_t k, int layouts)
{
    return (gemmlet_args){
        m,
        n,
        k,
        {RUNS(GEMMLET_E4M3, m * k, 1, 1), GEMMLET_E4M3, .layout = GEMMLET_ROW_MAJOR},
        {RUNS(GEMMLET_E4M3, n * k, 1, 1), GEMMLET_E4M3, .layout = GEMMLET_COL_MAJOR},
        {buffer_of(NULL, (size_t)(m * n) * sizeof(float)), GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR},
        .scale_a = scales_of(m, divide_up(k, 128), layouts % 2, a_scale),
        .scale_b = scales_of(divide_up(k, 128), divide_up(n, 128), layouts / 2, b_scale)};
}

static void expect_product(const gemmlet_args *args, double (*wanted)(int64_t row, int64_t column))
{
    double *c = malloc((size_t)(args->m * args->n) * sizeof *c);
    assert_non_null(c);
    for (int64_t i = 0; i < args->m * args->n; i++)
        c[i] = wanted(i / args->n, i % args->n);
    MUST(gemmlet_gemm(device, 1, 0, args));
    buffer_expect(args->c.data, GEMMLET_F32, args->m * args->n, c);
    free(c);
    buffers_release();
}

static void expect_in_every_layout(int64_t m, int64_t n, int64_t k,
                                   double (*wanted)(int64_t row, int64_t column))
{
    for (int layouts = 0; layouts < 4; layouts++) {
        note("%d x %d x %d, layouts %d", (int)m, (int)n, (int)k, layouts);
        gemmlet_args args = scaled_ones(m, n, k, layouts);
        expect_product(&args, wanted);
    }
}

PATTERN(one_then_four, column ? 4 : 1)
PATTERN(one_then_two, column ? 2 : 1)
PATTERN(partial_sums, column < 128 ? 384 : 768)

static void last_blocks_may_be_partial(void)
{
    a_scale = one_then_four, b_scale = one_then_two;
    expect_in_every_layout(3, 192, 192, partial_sums);
}

PATTERN(rising, (double)column + 1)
PATTERN(rising_sum, 646400)

static void expect_rising_sum(const struct config *config)
{
    const struct config_text spelling = spell(config);
    note("%s", spelling.text);
    gemmlet_args args = scaled_ones(2, 8, 12800, (int)draw(0, 3));
    args.config = spelling.text;
    expect_product(&args, rising_sum);
}

static void slices_of_k_keep_their_scales(void)
{
    a_scale = rising, b_scale = all_ones;
    expect_in_every_layout(2, 8, 12800, rising_sum);
    int lines = 0, clusters = 0;
    for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++) {
        struct config config = line_config(line);
        struct variant variant;
        if (!(line->targets & arch_target_lineage(device->target)) || !config.scaled || config.gated ||
            config.grouped)
            continue;
        lines++;
        for (config.cluster_k = 2; config.cluster_k <= 8; config.cluster_k += 3) {
            if (variant_derive(&config, device->target, ARCH_E4M3, true, true, &variant) == GEMMLET_OK) {
                expect_rising_sum(&config);
                clusters++;
            }
        }
        config.cluster_k = 1;
        for (config.split = 2; config.split <= 8; config.split += 3)
            expect_rising_sum(&config);
    }
    assert_true(lines > 0 && (clusters > 0 || !device_has(ARCH_CLUSTERS)));
}

PATTERN(by_row, (double)((1 + row % 3) << column))
PATTERN(by_block, (double)(1 << (row + 2 * column)))
PATTERN(tile_sums, (double)(1 + row % 3) * (column < 128 ? 640 : 2560))

static void every_tile_finds_its_scales(void)
{
    a_scale = by_row, b_scale = by_block;
    expect_in_every_layout(257, 256, 256, tile_sums);
}

PATTERN(zero_between, column != 1)
PATTERN(two_blocks, 256)

static void a_scale_may_be_zero(void)
{
    a_scale = zero_between, b_scale = all_ones;
    expect_in_every_layout(3, 8, 384, two_blocks);
}

PATTERN(quantised_sums, row ? 128 * 7 + 64 * 0.875 : 128 * 448 + 64 * 28)

static void quantised_activations_are_a_products_inputs(void)
{
    a_scale = b_scale = all_ones;
    for (int layout = 0; layout < 2; layout++) {
        gemmlet_args args = scaled_ones(2, 8, 192, layout);
        const gemmlet_input from = {RUNS(GEMMLET_BF16, 384, 64, 448, 448, 28, 7, 7, 0.875), GEMMLET_BF16,
                                    .layout = GEMMLET_ROW_MAJOR};
        const gemmlet_output values = {(void *)args.a.data, args.a.type, .layout = args.a.layout},
                             scales = {(void *)args.scale_a.data, GEMMLET_F32, .layout = args.scale_a.layout};
        MUST(gemmlet_quantise(device, 2, 192, &from, &values, &scales, 0, NULL));
        expect_product(&args, quantised_sums);
    }
}

void add_activation_tests(void)
{
    ADD_TEST("quantise", any_size_layout_and_alignment);
    ADD_TEST("quantise", every_value_is_rounded_to_nearest_even);
    ADD_TEST("quantise", quantising_follows_the_stream_and_the_graph);
    ADD_TEST("quantise", wrong_calls_name_their_cause);
    if (!device_takes(ARCH_E4M3))
        return;
    ADD_TEST("block_scales", last_blocks_may_be_partial);
    ADD_TEST("block_scales", slices_of_k_keep_their_scales);
    ADD_TEST("block_scales", every_tile_finds_its_scales);
    ADD_TEST("block_scales", a_scale_may_be_zero);
    ADD_TEST("block_scales", quantised_activations_are_a_products_inputs);
}
