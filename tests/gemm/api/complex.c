/* Complex products. */
#include <stdlib.h>
#include <string.h>

#include "core/number.h"
#include "tests/support/suite/suite.h"
#include "tools/common/random_at.h"

static const struct input_types kinds[] = {{GEMMLET_CF32, 0, .precision = GEMMLET_PRECISION_FULL},
                                           {GEMMLET_CF64, 0, .precision = GEMMLET_PRECISION_FULL},
                                           {GEMMLET_CF32, 0, .precision = GEMMLET_PRECISION_SPLIT},
                                           {GEMMLET_CF32, 0, .precision = GEMMLET_PRECISION_TF32}};

static struct check_spec complex_spec(int64_t m, int64_t n, int64_t k)
{
    struct check_spec spec = plain_spec(kinds[this_test->variation].input, m, n, k);
    spec.precision = kinds[this_test->variation].precision;
    return spec;
}

static void set_layouts(struct check_spec *spec, int bits)
{
    spec->a.layout = bits & 1 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    spec->b.layout = bits & 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    spec->c.layout = bits & 4 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
}

/* Draws all but the sizes. */
static struct check_spec any_spec(int64_t m, int64_t n, int64_t k)
{
    static const double scalars[][2] = {{1, 0},   {1, 0}, {0, 0}, {-2, 0},
                                        {0.3, 0}, {0, 1}, {1, 1}, {0.7, -1.1}};
    struct check_spec spec = complex_spec(m, n, k);
    const double *alpha = DRAW(scalars), *beta = draw(0, 2) ? DRAW(scalars) : scalars[2];
    spec.alpha = alpha[0], spec.alpha_imag = alpha[1];
    spec.beta = beta[0], spec.beta_imag = beta[1];
    spec.device_alpha = !draw(0, 7), spec.device_beta = !draw(0, 7);
    spec.a.conjugated = draw(0, 1), spec.b.conjugated = draw(0, 1);
    spec.fill = draw(0, 1) ? CHECK_INTEGERS : CHECK_RANDOM;
    spec.count = draw(0, 2) ? 1 : draw(2, 3);
    spec.batch =
        draw(0, 2) ? CHECK_STRIDED : (enum check_batch)draw(CHECK_POINTERS, CHECK_UNPROMISED_POINTERS);
    spec.a.shared = !draw(0, 3), spec.b.shared = !spec.a.shared && !draw(0, 3);
    set_layouts(&spec, (int)draw(0, 7));
    static const enum alignment alignments[] = {ALIGNED, TIGHT, RAGGED};
    align_spec(&spec, DRAW(alignments), DRAW(alignments));
    if (!draw(0, 3)) {
        spec.addend = (struct check_matrix){spec.c.type, draw_layout(), .shared = draw(0, 1)};
        align_matrix(&spec.addend, m, n, DRAW(alignments));
    }
    return spec;
}

static void run_in_workspace(struct check *check, const struct check_spec *spec, gemmlet_args args,
                             size_t bytes)
{
    enum { GUARD = 1024, JUNK = 0xff };
    note("%s, %zu bytes: %s", args.config ? args.config : "planned", bytes, describe_spec(spec).text);
    args.workspace = filled_memory(bytes + GUARD, JUNK);
    args.workspace_size = bytes;
    MUST(enqueue_spec(device, spec, &args));
    MUST(gemmlet_sync(device, NULL));
    check_result(check, false);
    if (!still_filled((char *)args.workspace + bytes, GUARD, JUNK))
        fault("the bytes after the workspace were overwritten");
    gemmlet_free(device, args.workspace);
}

static void random_products(void)
{
    for (int i = 0; i < 60; i++) {
        int64_t most = sized(700, 60);
        struct check_spec spec =
            any_spec(draw_length(1, most), draw_length(1, most), draw_length(1, most) - !draw(0, 19));
        check_product(&spec,
                      (struct call){.workspace = i % 3 == 1, .flags = i % 6 == 2 ? GEMMLET_NO_SCRATCH : 0});
    }
}

/* Every family, and with split precision its limbs, in room for a part of each side. */
static void forced_panels(void)
{
    struct config configs[MAX_FAMILIES];
    struct check_spec real = plain_spec(number_part_type(kinds[this_test->variation].input), 64, 64, 64);
    real.precision = kinds[this_test->variation].precision;
    int count = configs_for(&real, configs);
    for (int i = 0; i < 4 * count; i++) {
        struct config_text config = spell(&configs[i % count]);
        bool limbs =
            configs[i % count].limbs > 1; /* which need a long k in every panel, and room of their own */
        struct check_spec spec = any_spec(draw(20, 45), draw(20, 45), limbs ? 128 : draw(60, 150));
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        args.config = config.text;
        run_in_workspace(check, &spec, args, (size_t)(limbs ? 160 : draw(24, 80)) << 10);
        check_destroy(check);
    }
}

static void any_workspace(void)
{
    for (size_t bytes = 1; bytes < 4 << 20; bytes *= bytes < 65536 ? 256 : 2) {
        struct check_spec spec = any_spec(draw(65, 75), draw(65, 75), draw(260, 330));
        spec.count = 1;
        struct check *check = make_check(&spec);
        run_in_workspace(check, &spec, check_args(check), bytes);
        check_destroy(check);
    }
}

static uint64_t hash_after(struct check *check, const struct check_spec *spec, const gemmlet_args *args)
{
    MUST(check_reset(check));
    MUST(enqueue_spec(device, spec, args));
    return hash_output(args, spec->count);
}

static void the_prepared_workspace_gives_the_pools_bits(void)
{
    for (int i = 0; i < 6; i++) {
        struct check_spec spec = any_spec(draw(1, 20), draw(1, 20), draw(300, 900));
        spec.fill = CHECK_RANDOM, spec.batch = CHECK_STRIDED;
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        note("%s", describe_spec(&spec).text);
        uint64_t pooled = hash_after(check, &spec, &args);
        MUST(gemmlet_prepare(device, spec.count, &args, &args.workspace_size));
        args.workspace = filled_memory(args.workspace_size, 0xff);
        assert_int_equal(hash_after(check, &spec, &args), pooled);
        gemmlet_free(device, args.workspace);
        check_destroy(check);
    }
}

/* Nothing happens until the graph is launched. */
static void a_graph(void)
{
    struct arch_device *arch = device->arch;
    struct check_spec spec = complex_spec(67, 59, 61);
    spec.a.layout = GEMMLET_COL_MAJOR;
    spec.alpha_imag = 2, spec.beta = 1;
    struct check *check = make_check(&spec);
    gemmlet_args args = check_args(check);
    uint64_t before = hash_output(&args, 1);
    void *graph = NULL;
    note("%s", describe_spec(&spec).text);
    MUST(arch->driver->stream_create(arch, &args.stream));
    MUST(arch->driver->capture_begin(arch, args.stream));
    gemmlet_status status = enqueue_spec(device, &spec, &args);
    MUST(arch->driver->capture_end(arch, args.stream, &graph));
    MUST(status);
    assert_int_equal(hash_output(&args, 1), before);
    MUST(arch->driver->graph_launch(arch, args.stream, graph));
    MUST(gemmlet_sync(device, args.stream));
    check_result(check, false);
    arch->driver->graph_destroy(arch, graph);
    arch->driver->stream_destroy(arch, args.stream);
    check_destroy(check);
}

static void a_device_that_takes_few_blocks(void)
{
    struct check_spec spec = any_spec(67, 59, 5);
    const struct arch_device_info usual = device->arch->info;
    device->arch->info.max_blocks = 3;
    check_product(&spec, (struct call){.flags = GEMMLET_NO_SCRATCH});
    device->arch->info = usual;
}

/* ---- Known values ---- */

static double constants[6]; /* the parts of A, B and C */
PATTERN(a_real, constants[0])
PATTERN(a_imaginary, constants[1])
PATTERN(b_real, constants[2])
PATTERN(b_imaginary, constants[3])
PATTERN(c_real, constants[4])
PATTERN(c_imaginary, constants[5])

/* Runs a tight product of constant matrices. Every element must be exactly re + i im. */
static void expect(struct check_spec spec, const double given[6], uint32_t flags, double re, double im)
{
    memcpy(constants, given, sizeof constants);
    spec.a.value = a_real, spec.a.imaginary = a_imaginary;
    spec.b.value = b_real, spec.b.imaginary = b_imaginary;
    spec.c.value = c_real, spec.c.imaginary = c_imaginary;
    struct check *check = make_check(&spec);
    gemmlet_args args = check_args(check);
    args.flags |= flags;
    note("flags %u: %s", args.flags, describe_spec(&spec).text);
    MUST(enqueue_spec(device, &spec, &args));
    MUST(gemmlet_sync(device, NULL));
    if (spec.batch != CHECK_STRIDED)
        MUST(gemmlet_download(device, &args.c.data, args.c.data, sizeof args.c.data));
    size_t count = (size_t)(spec.m * spec.n);
    unsigned char *c = fetch_bytes(args.c.data, count * gemmlet_type_size(spec.c.type));
    for (size_t i = 0; i < 2 * count; i++)
        if (number_load(spec.c.type, c, i) != (i % 2 ? im : re))
            fault("part %zu is %.17g, but C is %.17g + %.17g i", i, number_load(spec.c.type, c, i), re, im);
    free(c);
    check_destroy(check);
}

static void conjugates_in_every_layout(void)
{
    static const int sizes[][2] = {{1, 1}, {97, 2}, {2, 3}, {128, 128}};
    static const double results[][2] = {{-5, 10}, {11, -2}, {11, 2}, {-5, -10}};
    for (int i = 0; i < 4 * 4 * 8 * 2; i++) {
        struct check_spec spec = complex_spec(sizes[i % 4][0], sizes[i % 4][1], 1);
        int which = i / 4 % 4;
        if (frugal && spec.m == 128 && draw(0, 7))
            continue;
        spec.a.conjugated = which & 1, spec.b.conjugated = which & 2;
        set_layouts(&spec, i / 16);
        spec.batch = i / 128 ? CHECK_POINTERS : CHECK_STRIDED;
        expect(spec, (double[]){1, 2, 3, 4, NAN, NAN}, 0, results[which][0], results[which][1]);
    }
}

static void both_parts_of_a_scalar_count(void)
{
    for (int i = 0; i < 8; i++) {
        struct check_spec spec = complex_spec(3, 5, 1);
        uint32_t flags = i & 4 ? GEMMLET_NO_SCRATCH : 0;
        spec.device_alpha = i & 1, spec.device_beta = i & 2;
        spec.alpha = 0, spec.alpha_imag = spec.beta_imag = 1;
        expect(spec, (double[]){1, 0, 1, 0, 2, 0}, flags, 0, 3);
        spec.alpha_imag = 0, spec.beta = 1;
        expect(spec, (double[]){NAN, NAN, NAN, NAN, 2, 0}, flags, 2, 2);
    }
}

/* Three products in place of four would give -2^-60. */
static void a_small_imaginary_part_survives(void)
{
    expect(complex_spec(2, 2, 1), (double[]){1, 0x1p-30, 1, 0x1p-30, NAN, NAN}, 0, 1, 0x1p-29);
}

/* A product with a real scalar's imaginary 0 would make the finite part NaN. */
static void real_scalars_keep_an_infinity_to_its_part(void)
{
    double big = kinds[this_test->variation].input == GEMMLET_CF64 ? 0x1p600 : 0x1p100;
    for (int i = 0; i < 16; i++) {
        struct check_spec spec = complex_spec(i & 8 ? 1 : 9, 5, 1);
        spec.alpha = 2, spec.beta = 3;
        spec.device_alpha = i & 1, spec.device_beta = i & 2;
        uint32_t flags = i & 4 ? GEMMLET_NO_SCRATCH : 0;
        expect(spec, (double[]){1, 0, 1, 1, INFINITY, 1}, flags, INFINITY, 5);
        expect(spec, (double[]){big, 0, big, 0, 1, 1}, flags, INFINITY, 3);
    }
}

/* ---- Batch invariance ---- */

static double scatter(int64_t row, int64_t column, uint64_t part)
{
    uint64_t bits = random_at(random_at(random_at(part, (uint64_t)row), (uint64_t)column), 0);
    return (double)((int)(bits % 2047) - 1023) / (double)(64 << (bits >> 16) % 20);
}

PATTERN(scattered_real, scatter(row, column, 1))
PATTERN(scattered_imaginary, scatter(row, column, 2))

static void an_element_has_the_same_bits_in_any_product(void)
{
    unsigned char first[16];
    for (int i = 0; i < 16; i++) {
        struct check_spec spec = complex_spec(draw_length(1, 70), draw_length(1, 70), 90);
        spec.fill = CHECK_RANDOM;
        spec.alpha = 1 / 3.0, spec.beta = 1 / 7.0;
        spec.a.conjugated = true;
        spec.a.value = spec.b.value = spec.c.value = scattered_real;
        spec.a.imaginary = spec.b.imaginary = spec.c.imaginary = scattered_imaginary;
        set_layouts(&spec, i);
        align_spec(&spec, RAGGED, RAGGED);
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        args.flags |= GEMMLET_BATCH_INVARIANT;
        run_in_workspace(check, &spec, args, i & 8 ? 64 << 10 : 4 << 20);
        size_t bytes = gemmlet_type_size(spec.c.type);
        unsigned char *corner = fetch_bytes(args.c.data, bytes);
        if (i == 0)
            memcpy(first, corner, bytes);
        assert_memory_equal(first, corner, bytes);
        free(corner);
        check_destroy(check);
    }
}

/* ---- The rest of the API ---- */

#define REFUSED(status, words, ...)                    \
    do {                                               \
        gemmlet_args args = check_args(check);         \
        __VA_ARGS__;                                   \
        note("%s", #__VA_ARGS__);                      \
        check_refusal(check, 1, &args, status, words); \
    } while (0)

static void refusals_name_their_cause(void)
{
    const gemmlet_status unsupported = GEMMLET_ERROR_UNSUPPORTED, wrong = GEMMLET_ERROR_ARGUMENT;
    struct check_spec spec = plain_spec(GEMMLET_CF32, 8, 8, 8);
    struct check *check = make_check(&spec);
    REFUSED(unsupported, "bias_n cf32 addend",
            args.bias_n = (gemmlet_vector){args.a.data, GEMMLET_CF32, 0, 0});
    REFUSED(unsupported, "scale_m cf32", args.scale_m = (gemmlet_vector){args.a.data, GEMMLET_F32, 0, 0});
    REFUSED(unsupported, "b2 cf32", args.b2 = args.b);
    REFUSED(unsupported, "save_z cf32", args.save_z = args.c);
    REFUSED(unsupported, "activation cf32", args.activation = GEMMLET_ACTIVATION_RELU);
    REFUSED(unsupported, "own cf32", args.epilogue_name = "any");
    REFUSED(unsupported, "addend.type f32 cf32", args.addend = args.a, args.addend.type = GEMMLET_F32);
    REFUSED(unsupported, "cf32 f32", args.b.type = GEMMLET_F32);
    REFUSED(unsupported, "c.type f32 cf32", args.c.type = GEMMLET_F32);
    REFUSED(unsupported, "c.type cf32 f32", args.a.type = args.b.type = GEMMLET_F32);
    REFUSED(unsupported, "GEMMLET_BATCH_INVARIANT scratch",
            args.flags = GEMMLET_NO_SCRATCH | GEMMLET_BATCH_INVARIANT);
    REFUSED(wrong, "a.data cf32 8", args.a.data = (const char *)args.a.data + 4);
    REFUSED(wrong, "beta_imag f64", args.a.type = args.b.type = args.c.type = GEMMLET_F64,
            args.beta_imag = 1);
    REFUSED(wrong, "nonsense", args.config = "nonsense");

    char config[GEMMLET_CONFIG_SIZE];
    gemmlet_args plain = check_args(check);
    MUST(gemmlet_chosen_config(device, 1, &plain, config));
    run_check(check, &spec, (struct call){.config = config});
    REFUSED(unsupported, "config scratch", args.config = config, args.flags = GEMMLET_NO_SCRATCH);
    check_destroy(check);
}

static void cblas_arguments(void)
{
    for (int i = 0; i < 2 * 2 * 9; i++) {
        struct check_spec spec = plain_spec(i % 2 ? GEMMLET_CF64 : GEMMLET_CF32, 5, 4, 3);
        int by_columns = i / 2 % 2, a = i / 4 % 3, b = i / 12;
        set_layouts(&spec, (by_columns ^ (a > 0)) + 2 * (by_columns ^ (b > 0)) + 4 * by_columns);
        spec.a.conjugated = a == 2, spec.b.conjugated = b == 2;
        spec.alpha = 1, spec.alpha_imag = 2, spec.beta = 3, spec.beta_imag = 4;
        struct check *check = make_check(&spec);
        gemmlet_args x = check_args(check);
        note("%s", describe_spec(&spec).text);
        const void *alpha = i % 2 ? (void *)(double[]){1, 2} : (float[]){1, 2};
        const void *beta = i % 2 ? (void *)(double[]){3, 4} : (float[]){3, 4};
        MUST((i % 2 ? gemmlet_zgemm : gemmlet_cgemm)(device, 101 + by_columns, 111 + a, 111 + b, 5, 4, 3,
                                                     alpha, x.a.data, x.a.ld, x.b.data, x.b.ld, beta,
                                                     x.c.data, x.c.ld, NULL));
        MUST(gemmlet_sync(device, NULL));
        check_result(check, false);
        check_destroy(check);
    }
    assert_int_equal(
        gemmlet_cgemm(device, 101, 111, 111, 0, 0, 0, NULL, NULL, 1, NULL, 1, NULL, NULL, 1, NULL),
        GEMMLET_ERROR_ARGUMENT);
    check_message("alpha NULL");
}

static void conversions(void)
{
    float narrow[4];
    MUST(gemmlet_convert(narrow, GEMMLET_CF32, (double[]){1, 2, 3, 0.1}, GEMMLET_CF64, 2));
    assert_memory_equal(narrow, ((float[]){1, 2, 3, 0.1F}), sizeof narrow);
    assert_int_equal(gemmlet_convert(narrow, GEMMLET_F32, (double[]){1, 2}, GEMMLET_CF64, 1),
                     GEMMLET_ERROR_ARGUMENT);
    check_message("f32 cf64 complex");
}

#define ADD_KIND(function) add_test(function, "complex/%s/%s", #function, name.text)->variation = kind

void add_complex_tests(void)
{
    for (int kind = 0; kind < 3 + device_takes(ARCH_TF32); kind++) {
        struct spelling name = input_types_spell(kinds[kind]);
        ADD_KIND(random_products);
        ADD_KIND(forced_panels);
        ADD_KIND(any_workspace);
        ADD_KIND(the_prepared_workspace_gives_the_pools_bits);
        ADD_KIND(a_graph);
        ADD_KIND(a_device_that_takes_few_blocks);
        ADD_KIND(conjugates_in_every_layout);
        ADD_KIND(both_parts_of_a_scalar_count);
        ADD_KIND(a_small_imaginary_part_survives);
        ADD_KIND(real_scalars_keep_an_infinity_to_its_part);
        ADD_KIND(an_element_has_the_same_bits_in_any_product);
    }
    ADD_TEST("complex", refusals_name_their_cause);
    ADD_TEST("complex", cblas_arguments);
    ADD_TEST("complex", conversions);
}
