/* GEMMLET_BATCH_INVARIANT: a row of C has the same bits however it is asked for. */
#include <stdlib.h>
#include <string.h>

#include "core/hash.h"
#include "core/number.h"
#include "tests/gemm/suite.h"

/* Exact in every type, and of such mixed sizes that the order of summation shows. */
static double scattered(int64_t row, int64_t column)
{
    uint64_t bits = hash_word(hash_word(hash_word(1, (uint64_t)row), (uint64_t)column), 0);
    return (double)((int)(bits % 255) - 127) / (double)(64 << (bits >> 8) % 12);
}

/* Their products underflow, to zeros whose sign padding along k might change. */
static double minute(int64_t row, int64_t column)
{
    return (row + column) % 2 ? 0x1p-100 : -0x1p-100;
}

struct layer {
    struct trial_spec spec;
    struct trial *trial;
    size_t row_bytes;
    char *expected, *got; /* all of C, and one row */
};

static char *c_row(const gemmlet_args *args, int64_t row)
{
    return (char *)args->c.data + row * args->c.ld * (int64_t)gemmlet_type_size(args->c.type);
}

static struct layer make_layer(gemmlet_type type, gemmlet_type output, int64_t m, int64_t n, int64_t k,
                               double (*value)(int64_t, int64_t))
{
    struct layer layer = {.spec = plain_spec(type, m, n, k),
                          .row_bytes = (size_t)n * gemmlet_type_size(output)};
    layer.spec.fill = TRIAL_RANDOM;
    layer.spec.a.value = layer.spec.b.value = value;
    layer.spec.b.layout = GEMMLET_COL_MAJOR;
    layer.spec.c.type = output;
    layer.trial = make_trial(&layer.spec);
    check_trial(layer.trial, &layer.spec, (struct call){.flags = GEMMLET_BATCH_INVARIANT, .sample = true});
    layer.expected = malloc((size_t)m * layer.row_bytes);
    layer.got = malloc(layer.row_bytes);
    assert_true(layer.expected && layer.got);
    MUST(gemmlet_download(device, layer.expected, trial_args(layer.trial).c.data,
                          (size_t)m * layer.row_bytes));
    return layer;
}

static void drop_layer(struct layer *layer)
{
    trial_destroy(layer->trial);
    free(layer->expected);
    free(layer->got);
}

/* Multiplies `m` rows from `first` on. True if the first, the last and one between have the layer's bits. */
static bool rows_agree(const struct layer *layer, gemmlet_args args, int64_t first, int64_t m)
{
    int64_t step = args.a.layout == GEMMLET_ROW_MAJOR ? args.a.ld : 1, rows[] = {0, draw(0, m - 1), m - 1};
    args.a.data = (const char *)args.a.data + first * step * (int64_t)gemmlet_type_size(args.a.type);
    args.m = m;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        MUST(device->arch->driver->fill(device->arch, NULL, c_row(&args, rows[i]), 0xff, layer->row_bytes));
    MUST(gemmlet_gemm(device, 1, 0, &args));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        MUST(gemmlet_download(device, layer->got, c_row(&args, rows[i]), layer->row_bytes));
        if (memcmp(layer->got, layer->expected + (size_t)(first + rows[i]) * layer->row_bytes,
                   layer->row_bytes) != 0)
            return false;
    }
    return true;
}

static void check_rows(const struct layer *layer, gemmlet_args args, int64_t m)
{
    int64_t first = draw(0, layer->spec.m - m);
    note("%d rows from row %d, flags %u, config %s", (int)m, (int)first, args.flags,
         args.config ? args.config : "none");
    args.flags |= GEMMLET_BATCH_INVARIANT;
    if (!rows_agree(layer, args, first, m))
        fault("a row's bits differ from those that it has in the whole product");
}

static void every_m(void)
{
    struct layer layer = make_layer(GEMMLET_BF16, GEMMLET_BF16, sized(4096, 140), sized(4096, 40),
                                    sized(4096, 136), scattered);
    for (int64_t m = 1; m <= layer.spec.m; m += sized(1, 1 + m / 2))
        check_rows(&layer, trial_args(layer.trial), m);
    drop_layer(&layer);
}

static void check_every_kernel(gemmlet_type type, int64_t k, double (*value)(int64_t, int64_t))
{
    gemmlet_type output = type == GEMMLET_F64 ? type : GEMMLET_F32;
    struct layer layer = make_layer(type, output, sized(300, 40), sized(264, 24), k, value);
    for (int i = 0; i < catalogue_size; i++) {
        struct config config = line_config(&catalogue[i]);
        if (!catalogue_serves(&catalogue[i], device->target, type) || config.family == FAMILY_STREAMING)
            continue;
        struct trial_spec spec = layer.spec;
        spec.a.layout = draw(0, 1) ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
        spec.b.layout = draw(0, 1) ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
        align_spec(&spec, draw(0, ALIGNMENTS - 1), draw(0, ALIGNMENTS - 1));
        struct trial *trial = make_trial(&spec);
        gemmlet_args args = trial_args(trial);
        config.swap = (int)draw(0, 1);
        struct spelling spelling = spell(&config);
        args.config = spelling.text;
        check_rows(&layer, args, draw(1, spec.m));
        args.config = NULL;
        args.flags = draw(0, 1) ? GEMMLET_NO_SCRATCH : 0;
        check_rows(&layer, args, draw(1, spec.m));
        trial_destroy(trial);
    }
    drop_layer(&layer);
}

static void every_kernel_layout_and_alignment(void)
{
    check_every_kernel(this_test->type, sized(2056, 136), scattered);
}

static void sums_that_underflow(void)
{
    check_every_kernel(GEMMLET_BF16, 32, minute);
    check_every_kernel(GEMMLET_F32, 8, minute);
}

/* The second half also shows that these tests can see a change of order. */
static void a_split_is_refused(void)
{
    struct layer layer = make_layer(GEMMLET_F16, GEMMLET_F32, 16, 32, 1024, scattered);
    struct config configs[MAX_FAMILIES];
    for (int i = 0, count = smallest_configs(GEMMLET_F16, configs); i < count; i++) {
        configs[i].split = configs[i].family == FAMILY_STREAMING ? 1 : 4;
        struct spelling spelling = spell(&configs[i]);
        gemmlet_args args = trial_args(layer.trial);
        args.config = spelling.text;
        args.flags = GEMMLET_BATCH_INVARIANT;
        note("%s", spelling.text);
        MUST(trial_reset(layer.trial));
        check_refusal(layer.trial, 1, &args, GEMMLET_ERROR_UNSUPPORTED, "GEMMLET_BATCH_INVARIANT");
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
    ADD_TEST("invariance", a_split_is_refused);
    for (gemmlet_type type = GEMMLET_F16; type <= GEMMLET_F64; type++)
        add_test(every_kernel_layout_and_alignment, "invariance/every_kernel_layout_and_alignment/%s",
                 number_type_name(type))
            ->type = type;
}
