/* GEMMLET_BATCH_INVARIANT: a row of C has the same bits however it is asked for. */
#include <stdlib.h>
#include <string.h>

#include "core/number.h"
#include "tests/support/suite/suite.h"
#include "tools/common/catalogue.h"
#include "tools/common/random_at.h"

static uint64_t bits_at(int64_t row, int64_t column)
{
    return random_at(random_at(random_at(1, (uint64_t)row), (uint64_t)column), 0);
}

/* Exact in every type of 16 bits or more, and of such mixed sizes that the order of summation shows. */
PATTERN(scattered,
        (double)((int)(bits_at(row, column) % 255) - 127) / (double)(64 << (bits_at(row, column) >> 8) % 12))
PATTERN(scattered_fp8,
        (double)((int)(bits_at(row, column) % 15) - 7) / (double)(2 << (bits_at(row, column) >> 8) % 6))
PATTERN(scattered_whole, (double)((int)(bits_at(row, column) % 256) - 128))
PATTERN(scales, (double)(float)(0.5 + (double)(bits_at(row, column) % 1000) / 999))

/* Their products underflow, to zeros whose sign padding along k might change. */
PATTERN(minute, (row + column) % 2 ? 0x1p-100 : -0x1p-100)

/* Some rows hold f16 subnormals, and their neighbours none. */
PATTERN(partly_subnormal, row % 5 == 2 && column % 7 == 3 ? 0x3p-20 : scattered(row, column) * 1024)

typedef double pattern(int64_t row, int64_t column);

static pattern *pattern_for(gemmlet_type type)
{
    if (type == GEMMLET_I8 || type == GEMMLET_I32)
        return scattered_whole;
    return gemmlet_type_size(type) == 1 ? scattered_fp8 : scattered;
}

/* Its values go by position, so they survive any change of layout. No output is an input. */
static struct check_spec layer_spec(enum arch_type type, gemmlet_type output, int64_t m, int64_t n, int64_t k,
                                    unsigned terms)
{
    struct check_spec spec = typed_spec(type, m, n, k);
    spec.fill = CHECK_RANDOM;
    spec.b.layout = GEMMLET_COL_MAJOR;
    spec.c.type = output;
    add_terms(&spec, terms);
    if (terms && output != GEMMLET_I32) { /* every step rounds, so a fused one shows */
        spec.alpha = (type == ARCH_I8 ? 0x1p-14 : 1) / 3.0;
        spec.beta /= 7;
    }
    spec.addend.home = spec.derivative_at.home = CHECK_APART;
    struct check_matrix *matrices[] = {&spec.a, &spec.b, &spec.b2, &spec.addend, &spec.derivative_at};
    for (size_t i = 0; i < COUNT_OF(matrices); i++)
        matrices[i]->value = pattern_for(matrices[i]->type);
    spec.bias_m.value = spec.bias_n.value = spec.bias_n2.value = pattern_for(output);
    spec.scale_m.value = spec.scale_n.value = spec.scale_n2.value = scales;
    return spec;
}

struct layer {
    struct check_spec spec;
    struct check *check;
    size_t row_bytes;
    char *expected, *got;      /* all of C, and one row */
    bool keeps_addend_aligned; /* as a kernel that has only the linear epilogue needs */
};

static struct layer make_layer(struct check_spec spec)
{
    struct layer layer = {.spec = spec, .row_bytes = (size_t)spec.n * gemmlet_type_size(spec.c.type)};
    layer.check = make_check(&layer.spec);
    run_check(layer.check, &layer.spec, (struct call){.flags = GEMMLET_BATCH_INVARIANT, .sample = true});
    layer.expected = malloc((size_t)spec.m * layer.row_bytes);
    layer.got = malloc(layer.row_bytes);
    assert_true(layer.expected && layer.got);
    MUST(gemmlet_download(device, layer.expected, check_args(layer.check).c.data,
                          (size_t)spec.m * layer.row_bytes));
    return layer;
}

static void drop_layer(struct layer *layer)
{
    check_destroy(layer->check);
    free(layer->expected);
    free(layer->got);
}

static void skip_rows(gemmlet_input *matrix, int64_t rows)
{
    int64_t step = matrix->layout == GEMMLET_ROW_MAJOR ? matrix->ld : 1;
    if (matrix->type)
        matrix->data = (const char *)matrix->data + rows * step * (int64_t)gemmlet_type_size(matrix->type);
}

static void skip_values(gemmlet_vector *vector, int64_t values)
{
    if (vector->type && !vector->single)
        vector->data = (const char *)vector->data + values * (int64_t)gemmlet_type_size(vector->type);
}

/* From a row's first element to its last. */
struct span {
    char *start;
    size_t step, bytes;
};

static struct span row_of_c(const gemmlet_args *args, int64_t row)
{
    char *c = args->c.data;
    if (args->flags & GEMMLET_POINTER_ARRAYS)
        MUST(gemmlet_download(device, &c, args->c.data, sizeof c));
    size_t size = gemmlet_type_size(args->c.type), ld = (size_t)args->c.ld * size;
    bool by_rows = args->c.layout == GEMMLET_ROW_MAJOR;
    size_t step = by_rows ? size : ld;
    return (struct span){c + (size_t)row * (by_rows ? ld : size), step, (size_t)(args->n - 1) * step + size};
}

static void fetch_row(const struct layer *layer, struct span span)
{
    size_t size = gemmlet_type_size(layer->spec.c.type);
    char *all = malloc(span.bytes);
    assert_non_null(all);
    MUST(gemmlet_download(device, all, span.start, span.bytes));
    for (size_t j = 0; j < (size_t)layer->spec.n; j++)
        memcpy(layer->got + j * size, all + j * span.step, size);
    free(all);
}

/* Multiplies `m` rows from `first` on. True if the first, the last and one between have the layer's bits. */
static bool rows_agree(const struct layer *layer, gemmlet_args args, int64_t first, int64_t m)
{
    int64_t rows[] = {0, draw(0, m - 1), m - 1};
    skip_rows(&args.a, first);
    skip_rows(&args.addend, first);
    skip_rows(&args.derivative_at, first);
    skip_values(&args.scale_m, first);
    skip_values(&args.bias_m, first);
    args.m = m;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct span span = row_of_c(&args, rows[i]);
        MUST(device->arch->driver->fill(device->arch, NULL, span.start, 0xff, span.bytes));
    }
    MUST(gemmlet_gemm(device, layer->spec.alpha, layer->spec.beta, &args));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        fetch_row(layer, row_of_c(&args, rows[i]));
        if (memcmp(layer->got, layer->expected + (size_t)(first + rows[i]) * layer->row_bytes,
                   layer->row_bytes) != 0)
            return false;
    }
    return true;
}

static void check_rows(const struct layer *layer, gemmlet_args args, int64_t m)
{
    int64_t first = args.flags & GEMMLET_POINTER_ARRAYS ? 0 : draw(0, layer->spec.m - m);
    if (layer->keeps_addend_aligned && args.config && args.addend.layout == GEMMLET_COL_MAJOR)
        first -= first % 8;
    args.flags |= GEMMLET_BATCH_INVARIANT;
    struct config_text chosen = {""};
    gemmlet_args part = args;
    part.m = m;
    note("%d rows with flags %u, config %s", (int)m, args.flags, args.config ? args.config : "none");
    MUST(gemmlet_chosen_config(device, 1, &part, chosen.text));
    note("%d rows from row %d, flags %u, layouts %d %d %d, activation %d, %s", (int)m, (int)first, args.flags,
         args.a.layout, args.b.layout, args.c.layout, args.activation, chosen.text);
    if (!rows_agree(layer, args, first, m))
        fault("a row's bits differ from those that it has in the whole product");
}

static void every_m(void)
{
    struct layer layer = make_layer(
        layer_spec(ARCH_BF16, GEMMLET_BF16, sized(4096, 140), sized(4096, 40), sized(4096, 136), 0));
    for (int64_t m = 1; m <= layer.spec.m; m += sized(1, 1 + m / 2))
        check_rows(&layer, check_args(layer.check), m);
    drop_layer(&layer);
}

/* The output that keeps the most bits. */
static gemmlet_type widest_output(enum arch_type type)
{
    return type == ARCH_F64 ? GEMMLET_F64 : GEMMLET_F32;
}

static void many_m_with_an_epilogue(void)
{
    enum arch_type type = this_test->type;
    for (unsigned gate = 0; gate <= WITH_GATE; gate += WITH_GATE) {
        struct layer layer = make_layer(
            layer_spec(type, widest_output(type), sized(1024, 70), sized(1024, 40), sized(2048, 272),
                       WITH_SCALE_M | WITH_SCALE_N | WITH_BIAS_N | WITH_ACTIVATION | gate));
        for (int64_t m = 1; m <= layer.spec.m; m += 1 + m / sized(4, 1))
            check_rows(&layer, check_args(layer.check), m);
        drop_layer(&layer);
    }
}

static void check_rearranged(const struct layer *layer, struct config config)
{
    struct check_spec spec = layer->spec;
    spec.a.layout = draw_layout();
    spec.b.layout = draw_layout();
    spec.c.layout = draw_layout();
    align_spec(&spec, draw(0, ALIGNMENTS - 1), draw(0, ALIGNMENTS - 1));
    arrange_terms(&spec);
    spec.batch = draw(0, 5) ? CHECK_STRIDED : CHECK_POINTERS;
    config.swap = !config.gated && !(config.lean && (spec.beta != 0 || spec.activation)) && draw(0, 1);
    config.width = config.lean && config.tile_n > 32 ? config.tile_n - 8 * (int)draw(0, 7) : 0;
    if (layer->keeps_addend_aligned && !spec.activation)
        keep_linear(&spec);
    if (layer->keeps_addend_aligned && spec.activation) {
        spec.c.layout = GEMMLET_ROW_MAJOR;
        spec.batch = CHECK_STRIDED;
        align_matrix(&spec.c, spec.m, spec.n, ALIGNED);
        if (spec.derivative_at.type) {
            spec.derivative_at.layout = GEMMLET_ROW_MAJOR;
            align_matrix(&spec.derivative_at, spec.m, spec.n, ALIGNED);
        }
    }
    struct check *check = make_check(&spec);
    gemmlet_args args = check_args(check);
    struct config_text spelling = spell(&config);
    args.config = spelling.text;
    check_rows(layer, args, draw(config.lean ? 2 : 1, spec.m));
    args.config = NULL;
    if (kernel_type(&spec) == ARCH_F32 && draw(0, 1))
        args.precision = GEMMLET_PRECISION_SPLIT;
    args.flags |= draw(0, 1) ? GEMMLET_NO_SCRATCH : 0;
    check_rows(layer, args, draw(1, spec.m));
    check_destroy(check);
}

/* Types with few lines go round them again. */
static void check_every_kernel(struct check_spec spec)
{
    struct layer layer = make_layer(spec);
    bool is_linear = !spec.activation && !spec.save_z.type && !spec.device_alpha && !spec.device_beta &&
                     (!spec.addend.type || spec.addend.type == spec.c.type);
    bool is_usual = spec.c.type == spec.a.type && !spec.scale_m.type && !spec.scale_n.type;
    for (int checked = 0; checked < 8;) {
        for (int i = 0; i < catalogue_size; i++) {
            struct config config = line_config(&catalogue[i]);
            if (dense_line_serves(&catalogue[i], device->target, kernel_type(&spec)) &&
                keeps_order_of_k(&config) && config.limbs == 1 && !config.tensor &&
                config.gated == (spec.b2.type != 0) &&
                (catalogue[i].general ||
                 (config.lean ? is_usual && (is_linear || config.teams * config.warps_m == 16)
                              : is_linear))) {
                layer.keeps_addend_aligned = !catalogue[i].general;
                check_rearranged(&layer, config);
                checked++;
            }
        }
        assert_true(checked > 0);
    }
    drop_layer(&layer);
}

static struct check_spec small_layer(enum arch_type type, unsigned terms)
{
    return layer_spec(type, widest_output(type), sized(300, 40), sized(264, 24),
                      sized(2056, arch_type_bytes(type) == 1 ? 272 : 136), terms);
}

static void every_kernel_layout_and_alignment(void)
{
    check_every_kernel(small_layer(this_test->type, 0));
}

static void every_kernel_with_an_epilogue(void)
{
    check_every_kernel(small_layer(this_test->type, UNGATED_TERMS & ~(draw(0, 2) ? WITH_DERIVATIVE : 0U)));
}

/* The linear epilogue and the general one must agree. */
static void every_kernel_with_linear_terms(void)
{
    struct check_spec spec =
        small_layer(this_test->type, LINEAR_TERMS & ~(unsigned)(draw(0, 1) * (WITH_SCALE_M | WITH_BIAS_M)));
    spec.addend.type = spec.c.type;
    check_every_kernel(spec);
}

/* Lean kernels serve only these, which must agree with the others too. */
static void every_kernel_on_the_usual_layer(void)
{
    static const unsigned layers[] = {0, WITH_BIAS_N | WITH_ADDEND, WITH_BIAS_M,
                                      WITH_BIAS_N | WITH_ACTIVATION, WITH_DERIVATIVE};
    enum arch_type type = this_test->variation % 2 ? ARCH_F16 : ARCH_BF16;
    struct check_spec spec = layer_spec(type, (gemmlet_type)type, sized(300, 40), sized(264, 24),
                                        sized(2056, 136), layers[this_test->variation]);
    if (spec.addend.type)
        spec.addend.type = spec.c.type;
    if (spec.derivative_at.type)
        spec.derivative_at.type = spec.c.type;
    spec.activation = spec.activation ? GEMMLET_ACTIVATION_GELU_TANH : GEMMLET_ACTIVATION_NONE;
    check_every_kernel(spec);
}

static void every_kernel_with_a_gate(void)
{
    check_every_kernel(small_layer(this_test->type, WITH_GATE | WITH_ACTIVATION | draw_terms()));
}

static void sums_that_underflow(void)
{
    for (enum arch_type type = ARCH_BF16; type <= ARCH_F32; type++) {
        struct check_spec spec = small_layer(type, 0);
        spec.k = type == ARCH_F32 ? 8 : 32;
        spec.a.value = spec.b.value = minute;
        check_every_kernel(spec);
    }
}

static void rows_beside_subnormals(void)
{
    struct check_spec spec = small_layer(ARCH_F16, 0);
    spec.a.value = partly_subnormal;
    check_every_kernel(spec);
}

/* The second half also shows that these tests can see a change of order. */
static void a_split_is_refused(void)
{
    struct layer layer = make_layer(layer_spec(ARCH_F16, GEMMLET_F32, 16, 32, 1024, 0));
    struct config configs[MAX_FAMILIES];
    for (int i = 0, count = smallest_configs(ARCH_F16, configs); i < count; i++) {
        configs[i].split = configs[i].family == FAMILY_STREAMING ? 1 : 4;
        struct config_text spelling = spell(&configs[i]);
        gemmlet_args args = check_args(layer.check);
        args.config = spelling.text;
        args.flags = GEMMLET_BATCH_INVARIANT;
        note("%s", spelling.text);
        MUST(check_reset(layer.check));
        check_refusal(layer.check, 1, &args, GEMMLET_ERROR_UNSUPPORTED, "GEMMLET_BATCH_INVARIANT");
        args.flags = 0;
        if (rows_agree(&layer, args, 0, 16))
            fault("another order of summation gave the same bits");
    }
    drop_layer(&layer);
}

void add_invariance_tests(void)
{
    ADD_TEST("invariance", every_m);
    ADD_TEST("invariance", sums_that_underflow);
    ADD_TEST("invariance", rows_beside_subnormals);
    ADD_TEST("invariance", a_split_is_refused);
    ADD_TYPED_TESTS("invariance", every_kernel_layout_and_alignment);
    ADD_TYPED_TESTS("invariance", every_kernel_with_an_epilogue);
    ADD_TYPED_TESTS("invariance", every_kernel_with_linear_terms);
    for (int i = 0; i < 5; i++)
        add_test(every_kernel_on_the_usual_layer, "invariance/every_kernel_on_the_usual_layer/%d", i)
            ->variation = i;
    ADD_TYPED_TESTS("invariance", every_kernel_with_a_gate);
    ADD_TYPED_TESTS("invariance", many_m_with_an_epilogue);
}
