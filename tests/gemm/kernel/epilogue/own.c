/* Epilogues given as text: what they are handed, when they are compiled, and how they fail. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "gemm/module/kernels.h"
#include "tests/gemm/kernel/epilogue/support.h"
#include "tests/support/epilogue_texts.h"
#include "tools/common/random.h"

enum { M = 75, N = 52, K = 400, ENTRIES = 2, ELEMENTS = ENTRIES * M * N };

/* Adds the element's place, and counts its calls. The last counter is for calls outside C. */
static const char placing_text[] =
    HEAD "{\n"
         "    bool inside = row >= 0 && row < 75 && col >= 0 && col < 52 && entry >= 0 && entry < 2;\n"
         "    int64_t place = inside ? (entry * 75 + row) * 52 + col : 2 * 75 * 52;\n"
         "    ((int32_t *)data)[place] += 1;\n"
         "    return z + (gemmlet_real)(place * 100);\n"
         "}\n";

static const char outside_catalogue[] = "multistage:tile=32x32x32,warps=1x1,stages=2";

static double a[ENTRIES * M * K], b[K * N], bias[N];
static const double zeros[ELEMENTS + 1];

static gemmlet_args product(gemmlet_type type, gemmlet_layout layout, const char *text)
{
    struct random random = {.seed = 1};
    for (size_t i = 0; i < COUNT_OF(a); i++)
        a[i] = b[i % COUNT_OF(b)] = bias[i % N] = (double)random_between(&random, -2, 2);
    gemmlet_type out = type == GEMMLET_F64 ? type : GEMMLET_F32;
    return (gemmlet_args){.m = M,
                          .n = N,
                          .k = K,
                          .a = {to_device(type, a, COUNT_OF(a)), type, GEMMLET_ROW_MAJOR, 0, (int64_t)M * K},
                          .b = {to_device(type, b, COUNT_OF(b)), type, GEMMLET_COL_MAJOR, 0, 0},
                          .c = {to_device(out, zeros, ELEMENTS), out, layout, 0, (int64_t)M * N},
                          .bias_n = {.data = to_device(out, bias, N), .type = out},
                          .epilogue_source = text,
                          .epilogue_data =
                              text == placing_text ? to_device(GEMMLET_I32, zeros, ELEMENTS + 1) : NULL};
}

static gemmlet_status run(const gemmlet_args *args)
{
    return gemmlet_gemm_batched(device, ENTRIES, 1, 0, args);
}

/* C must be alpha A B + bias + shift, with the places added if the text does that. */
static void expect(const gemmlet_args *args, double alpha, double shift)
{
    static double c[ELEMENTS], calls[ELEMENTS + 1];
    bool places = args->epilogue_source == placing_text;
    from_device(c, args->c.type, args->c.data, ELEMENTS);
    for (int place = 0; place < ELEMENTS; place++) {
        int entry = place / (M * N), row = place / N % M, col = place % N;
        double wanted = bias[col] + shift + (places ? place * 100 : 0);
        for (int i = 0; i < K; i++)
            wanted += alpha * a[place / N * K + i] * b[col * K + i];
        double got = c[args->c.layout == GEMMLET_ROW_MAJOR ? place : (entry * N + col) * M + row];
        if (got != wanted)
            fail_msg("C[%d][%d][%d] is %g, not %g", entry, row, col, got, wanted);
    }
    if (!places)
        return;
    from_device(calls, GEMMLET_I32, args->epilogue_data, ELEMENTS + 1);
    for (int place = 0; place <= ELEMENTS; place++)
        assert_int_equal((int)calls[place], place < ELEMENTS);
}

static void prepare_and_run(const gemmlet_args *args, double shift)
{
    assert_ok(gemmlet_prepare(device, ENTRIES, args, NULL));
    assert_ok(run(args));
    expect(args, 1, shift);
}

static void every_type(void **state)
{
    (void)state;
    static const gemmlet_type types[] = {GEMMLET_F16, GEMMLET_BF16, GEMMLET_F32, GEMMLET_F64,
                                         GEMMLET_F32, GEMMLET_I8,   GEMMLET_E5M2};
    for (size_t i = 0; i < 2 * COUNT_OF(types); i++) {
        gemmlet_args args =
            product(types[i / 2], i % 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR, placing_text);
        args.precision = i / 2 == 4 ? GEMMLET_PRECISION_TF32 : GEMMLET_PRECISION_FULL;
        gemmlet_args plain = args;
        plain.epilogue_source = NULL;
        /* The last three need instructions that a target may lack. */
        if (i / 2 < 4 || gemmlet_prepare(device, ENTRIES, &plain, NULL) != GEMMLET_ERROR_UNSUPPORTED)
            prepare_and_run(&args, 0);
        free_memory(NULL);
    }
}

static void every_family(void **state)
{
    (void)state;
    int count;
    unsigned seen = 0;
    const struct built_in_line *lines = device->lines;
    count = device->line_count;
    for (int i = 0; i < count; i++) {
        if (!(lines[i].types >> ARCH_F16 & 1) || lines[i].config.gated ||
            (seen >> lines[i].config.family & 1))
            continue;
        seen |= 1U << lines[i].config.family;
        for (int launch = 0; launch < (lines[i].config.family >= FAMILY_TINY ? 2 : 4); launch++) {
            struct config config = lines[i].config;
            char text[GEMMLET_CONFIG_SIZE];
            config.swap = launch % 2;
            config.split = 1 + launch / 2;
            config_format(&config, text);
            gemmlet_args args = product(GEMMLET_F16, GEMMLET_ROW_MAJOR, placing_text);
            args.config = text;
            prepare_and_run(&args, 0);
            free_memory(NULL);
        }
    }
    assert_true(seen >> FAMILY_MULTISTAGE & 1);
}

/* One row of A does not fit in limbs, so two kernels share C, and each element must still get one call. */
static void every_line_with_limbs(void **state)
{
    (void)state;
    int count, launches = 0;
    const struct built_in_line *lines = device->lines;
    count = device->line_count;
    for (int i = 0; i < count; i++) {
        for (int swap = 0; swap < 2 && lines[i].config.limbs > 1; swap++) {
            struct config config = lines[i].config;
            char text[GEMMLET_CONFIG_SIZE];
            config.swap = swap;
            config.split = 1 + launches++ / 2 % 2;
            config_format(&config, text);
            gemmlet_args args = product(GEMMLET_F32, GEMMLET_ROW_MAJOR, placing_text);
            a[(M + 70) * K] = 0x1p-100;
            args.a.data = to_device(GEMMLET_F32, a, COUNT_OF(a));
            args.precision = GEMMLET_PRECISION_SPLIT;
            args.config = text;
            prepare_and_run(&args, 0);
            free_memory(NULL);
        }
    }
    if (launches == 0)
        skip();
}

static void all_that_the_manual_allows(void **state)
{
    (void)state;
    gemmlet_args args = product(GEMMLET_BF16, GEMMLET_ROW_MAJOR, varied_text);
    prepare_and_run(&args, 7);
    args = product(GEMMLET_F64, GEMMLET_ROW_MAJOR, varied_text);
    prepare_and_run(&args, 7);
}

/* z is saved before the call, and the second product multiplies its result. */
static void stands_where_the_activation_does(void **state)
{
    (void)state;
    static const double nothing[K * N] = {0}, two = 2;
    gemmlet_args args = product(GEMMLET_F16, GEMMLET_ROW_MAJOR, HEAD "{ return z / 2 + 4; }");
    args.b2 = args.b;
    args.b2.data = to_device(GEMMLET_F16, nothing, COUNT_OF(nothing));
    args.bias_n2 = (gemmlet_vector){to_device(GEMMLET_F32, &two, 1), GEMMLET_F32, .single = 1};
    args.save_z = args.c;
    args.save_z.data = to_device(GEMMLET_F32, zeros, ELEMENTS);
    prepare_and_run(&args, 8);
    args.c = args.save_z;
    expect(&args, 1, 0);
}

static void a_product_never_compiles(void **state)
{
    (void)state;
    gemmlet_args args = product(GEMMLET_F16, GEMMLET_ROW_MAJOR, HEAD "{ return z + 11; }");
    assert_fails(run(&args), GEMMLET_ERROR_UNSUPPORTED, "call gemmlet_prepare");
    prepare_and_run(&args, 11);
    args.config = outside_catalogue;
    assert_fails(run(&args), GEMMLET_ERROR_UNSUPPORTED, "call gemmlet_prepare");
    prepare_and_run(&args, 11);
}

static void texts_are_known_by_content(void **state)
{
    (void)state;
    char text[] = HEAD "{ return z + 1; }", copy[] = HEAD "{ return z + 1; }", *digit = strrchr(text, '1');
    gemmlet_args args = product(GEMMLET_F16, GEMMLET_ROW_MAJOR, text);
    prepare_and_run(&args, 1);
    *digit = '2';
    assert_fails(run(&args), GEMMLET_ERROR_UNSUPPORTED, "call gemmlet_prepare");
    prepare_and_run(&args, 2);
    args.epilogue_source = copy;
    assert_ok(run(&args));
    expect(&args, 1, 1);
    args.epilogue_source = NULL;
    assert_ok(run(&args));
    expect(&args, 1, 0);
}

/* gemmlet_prepare is given neither the scalars, the pointers nor the workspace that it asks for. */
static void one_preparation_serves(void **state)
{
    (void)state;
    gemmlet_args args = product(GEMMLET_F16, GEMMLET_ROW_MAJOR, HEAD "{ return z + 5; }"), early = args;
    early.a.data = early.b.data = early.bias_n.data = early.c.data = NULL;
    assert_ok(gemmlet_prepare(device, ENTRIES, &early, &args.workspace_size));
    assert_ok(gemmlet_alloc(device, args.workspace_size, &args.workspace));
    assert_ok(gemmlet_gemm_batched(device, ENTRIES, 0, 1, &args));
    expect(&args, 0, 5);
    assert_ok(run(&args));
    expect(&args, 1, 5);
    gemmlet_free(device, args.workspace);

    /* With nothing else to do, the function still runs. */
    gemmlet_args bare = product(GEMMLET_F16, GEMMLET_ROW_MAJOR, args.epilogue_source);
    bare.c = args.c;
    bare.bias_n = (gemmlet_vector){0};
    assert_ok(gemmlet_prepare(device, ENTRIES, &bare, NULL));
    assert_ok(gemmlet_gemm_batched(device, ENTRIES, 0, 1, &bare));
    expect(&args, 1, 10);
}

static void a_tuned_configuration_is_used(void **state)
{
    (void)state;
    gemmlet_args args = product(GEMMLET_F16, GEMMLET_ROW_MAJOR, HEAD "{ return z + 6; }");
    char path[] = "/tmp/gemmlet-test-XXXXXX", chosen[GEMMLET_CONFIG_SIZE];
    const char *tuned = "multistage:tile=32x64x32,warps=1x1,stages=2";
    gemmlet_device_info info;
    assert_ok(gemmlet_describe(device, &info));
    int file = mkstemp(path);
    assert_true(file >= 0);
    dprintf(
        file,
        "gemmlet tuning 1\ngpu=\"%s\" target=%s type=f16 out=f32 layout=nt m=%d n=%d k=%d batch=1 config=%s;\nend\n",
        info.model, info.target, M, N, K, tuned);
    close(file);
    assert_ok(gemmlet_load_tuning(device, path));
    unlink(path);
    gemmlet_args single = args;
    single.bias_n = (gemmlet_vector){0};
    assert_ok(gemmlet_prepare(device, 1, &single, NULL));
    assert_ok(gemmlet_chosen_config(device, 1, &single, chosen));
    assert_string_equal(chosen, tuned);
    assert_ok(gemmlet_load_tuning(device, NULL));
    args.config = tuned; /* whose kernel must be there by now */
    assert_ok(run(&args));
    expect(&args, 1, 6);
}

static const char *const racing_texts[] = {HEAD "{ return z + 20; }", HEAD "{ return z + 21; }"};

static void prepare_racing(void *context, size_t index)
{
    gemmlet_args args = *(const gemmlet_args *)context;
    args.epilogue_source = racing_texts[index / 2];
    if (gemmlet_prepare(device, ENTRIES, &args, NULL) != GEMMLET_OK)
        puts(gemmlet_last_error());
}

static void threads_prepare_at_once(void **state)
{
    (void)state;
    gemmlet_args args = product(GEMMLET_F16, GEMMLET_ROW_MAJOR, NULL);
    parallel_for(4, prepare_racing, &args);
    for (int i = 0; i < 2; i++) {
        args.epilogue_source = racing_texts[i];
        assert_ok(run(&args));
        expect(&args, 1, 20 + i);
    }
}

static void errors_have_the_users_lines(void **state)
{
    (void)state;
    gemmlet_args args = product(GEMMLET_F16, GEMMLET_ROW_MAJOR, NULL);
    for (size_t i = 0; i < COUNT_OF(broken_texts); i++) {
        args.epilogue_source = broken_texts[i].text;
        assert_fails(gemmlet_prepare(device, ENTRIES, &args, NULL), GEMMLET_ERROR_ARGUMENT,
                     "the epilogue does not compile");
        if (!explains(gemmlet_last_error(), broken_texts[i].words))
            fail_msg("text %zu: %s", i, gemmlet_last_error());
        assert_fails(run(&args), GEMMLET_ERROR_UNSUPPORTED, "call gemmlet_prepare");
    }
    args.epilogue_source = NULL;
    args.epilogue_name = "no such name";
    assert_fails(run(&args), GEMMLET_ERROR_UNSUPPORTED,
                 "\"no such name\", but this build's GEMMLET_EPILOGUES");
}

/* Last, since it changes the environment. */
static void the_emulator_needs_a_compiler_and_leaves_nothing(void **state)
{
    (void)state;
    if (device->form != ARCH_FORM_HOST)
        skip();
    char folder[] = "/tmp/gemmlet test-XXXXXX";
    gemmlet_args args = product(GEMMLET_F16, GEMMLET_ROW_MAJOR, HEAD "{ return z + 30; }");
    assert_non_null(mkdtemp(folder));
    setenv("TMPDIR", folder, 1);
    setenv("CC", "gemmlet-no-such-compiler", 1);
    assert_fails(gemmlet_prepare(device, ENTRIES, &args, NULL), GEMMLET_ERROR_UNSUPPORTED,
                 "install one, or set CC");
    setenv("CC", HOST_COMPILER " -g", 1);
    prepare_and_run(&args, 30);
    args.epilogue_source = broken_texts[0].text;
    assert_fails(gemmlet_prepare(device, ENTRIES, &args, NULL), GEMMLET_ERROR_ARGUMENT, "nonsense");
    assert_int_equal(rmdir(folder), 0);
    assert_fails(gemmlet_prepare(device, ENTRIES, &args, NULL), GEMMLET_ERROR_FILE, "set TMPDIR");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {TEST(every_type),
                                       TEST(every_family),
                                       TEST(every_line_with_limbs),
                                       TEST(all_that_the_manual_allows),
                                       TEST(stands_where_the_activation_does),
                                       TEST(a_product_never_compiles),
                                       TEST(texts_are_known_by_content),
                                       TEST(one_preparation_serves),
                                       TEST(a_tuned_configuration_is_used),
                                       TEST(threads_prepare_at_once),
                                       TEST(errors_have_the_users_lines),
                                       TEST(the_emulator_needs_a_compiler_and_leaves_nothing)};
    open_device(argc, argv);
    return cmocka_run_group_tests(tests, NULL, close_device);
}
