/* GEMMLET_PRECISION_SPLIT: as accurate as plain f32 on any input, and plain f32 itself where the limbs' sums
 * cannot be vouched for. A line is a row of A or a column of B. */
#include <stdlib.h>
#include <string.h>

#include "tests/gemm/kernel/scenes.h"

/* ---- Lines that fit, and lines that do not ---- */

static void odd_lines(void)
{
    const struct oddity *oddity = &oddities[this_test->variation];
    for (int sides = IN_A; sides <= (oddity->alone ? IN_B : IN_BOTH); sides++) {
        struct check_spec spec = cells_spec();
        set_scene(&spec, oddity, sides);
        check_scene(&spec, draw(0, 3) ? 1 : 2, 0);
    }
}

static void every_layout_and_alignment(void)
{
    for (int i = 0; i < 4 * ALIGNMENTS; i++) {
        struct check_spec spec = cells_spec();
        spec.a.layout = i & 1 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
        spec.b.layout = i & 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
        align_spec(&spec, i / 4, draw(0, ALIGNMENTS - 1));
        set_scene(&spec, &mild, (int)draw(IN_A, IN_BOTH));
        check_scene(&spec, 1, 0);
    }
}

static void one_entry_of_a_batch(void)
{
    for (int i = 0; i < 6; i++) {
        struct check_spec spec = cells_spec();
        spec.count = 3;
        spec.batch = (enum check_batch)(i / 2);
        set_scene(&spec, &mild, i % 2 ? IN_B : IN_A);
        (i % 2 ? &spec.b : &spec.a)->only_entry = draw(1, 2);
        (i % 2 ? &spec.a : &spec.b)->shared = spec.batch == CHECK_STRIDED && draw(0, 1);
        check_scene(&spec, 1, 0);
    }
}

static void parts_of_k(void)
{
    for (int split = 2; split <= sized(8, 5); split++) {
        struct check_spec spec = cells_spec();
        spec.beta = 1;
        set_scene(&spec, &mild, (int)draw(IN_A, IN_BOTH));
        check_scene(&spec, split, 0);
    }
}

/* Two kernels write C, so an element that both finished, or neither, would show. */
static void epilogues_in_place(void)
{
    for (int i = 0; i < sized(24, 8); i++) {
        struct check_spec spec = cells_spec();
        spec.beta = -1.5;
        add_terms(&spec, (i == 0 ? UNGATED_TERMS : draw_terms()) | WITH_ADDEND);
        spec.addend.home = spec.save_z.type && draw(0, 1) ? CHECK_IN_SAVE_Z : CHECK_IN_C;
        if (spec.derivative_at.type && i % 2)
            spec.derivative_at.home = CHECK_IN_C;
        set_scene(&spec, &mild, (int)draw(IN_A, IN_BOTH));
        check_scene(&spec, draw(0, 3) ? 1 : 2, 0);
    }
}

static void panels(void)
{
    for (int i = 0; i < sized(12, 3); i++) {
        struct check_spec spec = split_spec(draw(260, sized(700, 300)), draw(260, sized(700, 300)), 70);
        spec.c.layout = draw_layout();
        spec.count = i % 3 == 2 ? 2 : 1;
        spec.beta = 1;
        set_scene(&spec, &mild, IN_A + i % 3);
        check_scene(&spec, 1, (int)draw(10, 45));
    }
}

/* ---- Accuracy ---- */

static void lines_scaled_far_apart(void)
{
    for (int i = 0; i < 3; i++) {
        struct check_spec spec = cells_spec();
        set_scaled_scene(&spec);
        check_scene(&spec, 1, 0);
    }
}

/* Relative. Each element must also be within the manual's bound, if it comes from limbs. */
static double positive_error(struct check *check, const struct check_spec *spec, struct call call)
{
    float *c = checked_c(check, spec, call);
    double squares = 0;
    for (int64_t i = 0; i < spec->m * spec->n; i++) {
        double sum = 0;
        for (int64_t p = 0; p < spec->k; p++)
            sum += spec->a.value(i / spec->n, p) * spec->b.value(p, i % spec->n);
        double error = fabs(c[i] - sum) / sum;
        if (call.config && !(error <= (34 + (double)spec->k / 30) * 0x1p-24))
            fault("element %d has a relative error of %g", (int)i, error);
        squares += error * error;
    }
    free(c);
    return sqrt(squares / (double)(spec->m * spec->n));
}

/* Truncated sums of positive terms all err one way, so without promotion they are worse than plain ones. */
static void long_positive_sums_beat_plain_ones(void)
{
    struct config lines[MOST_LIMB_LINES];
    int count = limb_lines(lines);
    struct check_spec spec = split_spec(8, 8, sized(65536, 4096));
    set_positive_scene(&spec);
    struct check *check = make_check(&spec);
    double plain = positive_error(check, &spec, (struct call){.flags = GEMMLET_BATCH_INVARIANT});
    for (int i = 0; i < count; i++) {
        struct config_text config = spell(&lines[i]);
        double error = positive_error(check, &spec, (struct call){.config = config.text});
        if (!(error < plain / 2))
            fault("the error in norm is %g, but plain f32's is %g", error, plain);
    }
    check_destroy(check);
}

/* ---- The contract ---- */

static bool is_served(gemmlet_args args, void *workspace, size_t size)
{
    char chosen[GEMMLET_CONFIG_SIZE];
    args.workspace = workspace;
    args.workspace_size = size;
    return gemmlet_chosen_config(device, 1, &args, chosen) == GEMMLET_OK;
}

/* The planner serves every size, and a forced configuration each one down to its least. */
static void every_workspace_size(void)
{
    struct config_text config = draw_limb_config(1, true);
    struct check_spec spec = split_spec(sized(1500, 200), sized(1400, 200), sized(1000, 128));
    set_scene(&spec, &mild, IN_BOTH);
    struct check *check = make_check(&spec);
    for (int forced = 0; forced < 2; forced++) {
        gemmlet_args args = check_args(check);
        args.config = forced ? config.text : NULL;
        size_t wanted;
        MUST(gemmlet_prepare(device, 1, &args, &wanted));
        assert_true(wanted > 0 || !forced);
        void *memory = filled_memory(wanted + 1, 0);
        for (size_t size = wanted; size > 0; size = size > wanted / 16 ? size * 2 / 3 : size / 64) {
            if (forced && size < wanted && !is_served(args, memory, size)) {
                check_message("scratch");
                break;
            }
            MUST(check_reset(check));
            run_check(check, &spec,
                      (struct call){.config = args.config,
                                    .workspace = true,
                                    .withheld = wanted - size,
                                    .sample = !emulated});
        }
        gemmlet_free(device, memory);
    }
    MUST(check_reset(check));
    run_check(check, &spec, (struct call){.flags = GEMMLET_NO_SCRATCH, .sample = !emulated});
    check_destroy(check);
}

static void the_same_bits_every_time(void)
{
    for (int split = 1; split <= 3; split += 2) {
        struct config_text config = draw_limb_config(split, true);
        struct check_spec spec = cells_spec();
        set_scene(&spec, &mild, IN_A);
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        uint64_t first = 0;
        for (int round = 0; round < sized(20, 3); round++) {
            MUST(check_reset(check));
            run_check(check, &spec, (struct call){.config = config.text, .workspace = round % 2});
            first = round == 0 ? hash_output(&args, 1) : first;
            if (hash_output(&args, 1) != first)
                fault("run %d has other bits than the first", round);
        }
        check_destroy(check);
    }
}

/* The graph is made while every line fits, so only the device can notice that one no longer does. */
static void a_graph_decides_at_each_replay(void)
{
    static const struct oddity spoiled = {"spoiled", 1, 1, 1, .lone = 0x1p40};
    const struct arch_driver *driver = device->arch->driver;
    struct config_text config = draw_limb_config(1, true);
    struct check_spec spec = split_spec(130, 140, 96);
    set_scene(&spec, &spoiled, IN_A);
    scene.lone_at = 8; /* where it meets zeros, so that C is the same without it */
    struct check *check = make_check(&spec);
    float *plain = plain_c(check, &spec), zero = 0, lone = (float)spoiled.lone;
    gemmlet_args args = check_args(check);
    float *place = (float *)args.a.data + scene.lines[0] * spec.k + scene.lone_at;
    void *graph;
    args.config = config.text;
    note("%s in a graph", config.text);
    MUST(gemmlet_upload(device, place, &zero, sizeof zero));
    MUST(driver->stream_create(device->arch, &args.stream));
    MUST(driver->capture_begin(device->arch, args.stream));
    MUST(gemmlet_gemm(device, 1, 0, &args));
    MUST(driver->capture_end(device->arch, args.stream, &graph));
    struct oddity now = spoiled;
    scene.oddity = &now;
    for (int replay = 0; replay < 3; replay++) {
        now.fits = replay != 1;
        MUST(gemmlet_upload(device, place, now.fits ? &zero : &lone, sizeof lone));
        MUST(check_reset(check));
        MUST(driver->graph_launch(device->arch, args.stream, graph));
        MUST(gemmlet_sync(device, args.stream));
        check_result(check, false);
        float *got = fetch_c(check, &spec);
        compare_with_plain(&spec, got, plain);
        free(got);
    }
    driver->graph_destroy(device->arch, graph);
    driver->stream_destroy(device->arch, args.stream);
    free(plain);
    check_destroy(check);
}

static void products_that_read_no_inputs(void)
{
    for (int i = 0; i < 4; i++) {
        struct config_text config = draw_limb_config(1, true);
        struct check_spec spec = cells_spec();
        spec.k = i % 2 ? spec.k : 0;
        spec.alpha = i % 2 ? 0 : 1;
        spec.device_alpha = i == 3;
        spec.beta = 2;
        check_product(&spec, (struct call){.config = config.text});
    }
}

enum obstacle { SHORT_K, NO_SCRATCH, INVARIANT, GATE, FULL_PRECISION, OBSTACLES };

static gemmlet_args obstructed(gemmlet_args args, enum obstacle obstacle)
{
    args.k = obstacle == SHORT_K ? LEAST_LIMB_K - 1 : args.k;
    args.flags = obstacle == NO_SCRATCH  ? GEMMLET_NO_SCRATCH
                 : obstacle == INVARIANT ? GEMMLET_BATCH_INVARIANT
                                         : 0;
    args.b2 = obstacle == GATE ? args.b : args.b2;
    args.precision = obstacle == FULL_PRECISION ? GEMMLET_PRECISION_FULL : args.precision;
    return args;
}

static void forced_limbs_are_refused_with_the_reason(void)
{
    static const char *const words[OBSTACLES] = {"64", "scratch", "GEMMLET_BATCH_INVARIANT", "gated=1",
                                                 "GEMMLET_PRECISION_SPLIT"};
    struct check_spec spec = split_spec(20, 30, LEAST_LIMB_K);
    struct config_text config = {"multistage:tile=64x64x64,warps=2x2,stages=2,limbs=2"};
    config = device_has_limbs() ? draw_limb_config(1, true) : config;
    struct check *check = make_check(&spec);
    for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++) {
        gemmlet_args args = obstructed(check_args(check), obstacle);
        args.config = config.text;
        note("%s with obstacle %d", config.text, obstacle);
        check_refusal(check, 1, &args, GEMMLET_ERROR_UNSUPPORTED,
                      device_has_limbs() ? words[obstacle] : "limbs subnormals");
    }
    check_destroy(check);
}

static bool plans_limbs(gemmlet_args args)
{
    struct config_text split, full;
    MUST(gemmlet_chosen_config(device, 1, &args, split.text));
    args.precision = GEMMLET_PRECISION_FULL;
    MUST(gemmlet_chosen_config(device, 1, &args, full.text));
    bool limbs = strstr(split.text, "limbs=2");
    if (!limbs && strcmp(split.text, full.text) != 0)
        fault("%s is not the plain product's %s", split.text, full.text);
    return limbs;
}

static void the_planner_takes_limbs_only_where_it_may(void)
{
    gemmlet_input matrix = {.type = GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR};
    gemmlet_args args = {.m = 4096,
                         .n = 4096,
                         .k = 2048,
                         .a = matrix,
                         .b = matrix,
                         .c = {.type = GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR},
                         .precision = GEMMLET_PRECISION_SPLIT};
    if (device->target == ARCH_SM_90A || !device_has_limbs()) /* elsewhere it depends on the cache */
        assert_int_equal(plans_limbs(args), device_has_limbs());
    for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++)
        assert_false(plans_limbs(obstructed(args, obstacle)));
}

void add_split_tests(void)
{
    ADD_TEST("split", forced_limbs_are_refused_with_the_reason);
    ADD_TEST("split", the_planner_takes_limbs_only_where_it_may);
    if (!device_has_limbs())
        return;
    for (int i = 0; i < oddity_count; i++)
        add_test(odd_lines, "split/odd_lines/%s", oddities[i].name)->variation = i;
    add_verdict_tests();
    ADD_TEST("split", every_layout_and_alignment);
    ADD_TEST("split", one_entry_of_a_batch);
    ADD_TEST("split", parts_of_k);
    ADD_TEST("split", epilogues_in_place);
    ADD_TEST("split", panels);
    ADD_TEST("split", lines_scaled_far_apart);
    ADD_TEST("split", long_positive_sums_beat_plain_ones);
    ADD_TEST("split", every_workspace_size);
    ADD_TEST("split", the_same_bits_every_time);
    ADD_TEST("split", a_graph_decides_at_each_replay);
    ADD_TEST("split", products_that_read_no_inputs);
}
