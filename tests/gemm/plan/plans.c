/* gemmlet_prepare, gemmlet_chosen_config, and forced configurations. */
#include <string.h>
#include <time.h>

#include "gemm/api/validate.h"
#include "gemm/plan/plan.h"
#include "tests/support/suite/spy.h"

static void prepare_loads_the_kernels_and_runs_nothing(void)
{
    gemmlet_device *usual = device;
    for (int i = 0; i <= HUNGRY_SPECS; i++) {
        bool prepared = i < HUNGRY_SPECS;
        MUST(gemmlet_open(NULL, &device));
        struct check_spec spec = hungry_spec(prepared ? i : 0);
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check), sizes = args;
        sizes.a.data = sizes.b.data = sizes.c.data = NULL;
        uint64_t before = hash_output(&args, 1);
        if (prepared)
            MUST(gemmlet_prepare(device, 1, i == 0 ? &sizes : &args, NULL));
        assert_int_equal(hash_output(&args, 1), before);
        MUST(watch_product(&args, false));
        assert_int_equal(spy.loads == 0, prepared);
        check_result(check, true);
        check_destroy(check);
        gemmlet_close(device);
        device = usual;
    }
}

static void forcing_the_chosen_configuration_gives_the_same_bits(void)
{
    for (int i = 0; i < 2 * HUNGRY_SPECS; i++) {
        struct check_spec spec = hungry_spec(i / 2);
        spec.m = i % 2 ? 7 : spec.m;
        spec.c.layout += i / 2;
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        struct config_text chosen, again;
        MUST(gemmlet_chosen_config(device, 1, &args, chosen.text));
        run_check(check, &spec, (struct call){.sample = true});
        uint64_t planned = hash_output(&args, 1);
        MUST(check_reset(check));
        run_check(check, &spec, (struct call){.config = chosen.text, .sample = true});
        if (hash_output(&args, 1) != planned)
            fault("the bits differ from the planned call's");
        args.config = chosen.text;
        MUST(gemmlet_chosen_config(device, 1, &args, again.text));
        assert_string_equal(again.text, chosen.text);
        check_destroy(check);
    }
}

/* The same buffer holds each spelling in turn, so a plan must not be remembered by the text's address. */
static void forced_configurations_are_never_replaced(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 300, 200, 2048);
    struct check *check = make_check(&spec);
    struct config configs[MAX_FAMILIES], clusters[MAX_CLUSTER_SHAPES];
    struct config_text forced, chosen;
    gemmlet_args args = check_args(check);
    args.config = forced.text;
    for (int i = 0, families = smallest_configs(ARCH_F16, configs); i < families; i++)
        for (int j = 0, shapes = cluster_configs(&configs[i], ARCH_F16, clusters); j < 2 * shapes; j++) {
            struct config config = clusters[j / 2];
            config.split = 1 + j % 2;
            config.swap = (int)draw(0, 1);
            config.band = (int)draw(1, 5);
            forced = spell(&config);
            MUST(gemmlet_chosen_config(device, 1, &args, chosen.text));
            assert_string_equal(chosen.text, forced.text);
        }
    check_destroy(check);
}

/* Nothing runs, so the inputs can be far larger than any scratch memory, and the workspace is a mere address.
 */
static void the_reported_workspace_gets_the_prepared_plan(void)
{
    static char somewhere[256];
    struct config configs[MAX_FAMILIES];
    int families = smallest_configs(ARCH_F16, configs);
    for (int i = 0; i < 200; i++) {
        struct config config = configs[i / 2 % families];
        config.pack = 1;
        struct config_text forced = spell(&config), pooled, given;
        gemmlet_args args = {.m = draw(1, 64L << draw(0, 8)),
                             .n = draw(1, 64L << draw(0, 8)),
                             .k = draw(1, 1024L << draw(0, 9)) | 1,
                             .a = {.type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR},
                             .b = {.type = GEMMLET_F16, .layout = GEMMLET_COL_MAJOR},
                             .c = {.type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR},
                             .config = i % 2 ? forced.text : NULL};
        note("%d x %d x %d with %s", (int)args.m, (int)args.n, (int)args.k,
             i % 2 ? forced.text : "the planner");
        size_t wanted;
        if (gemmlet_prepare(device, 1, &args, &wanted) != GEMMLET_OK) {
            check_message("packed"); /* not even one tile's lines fit */
            continue;
        }
        MUST(gemmlet_chosen_config(device, 1, &args, pooled.text));
        args.workspace = somewhere + draw(0, sizeof somewhere - 1);
        args.workspace_size = wanted;
        if (gemmlet_chosen_config(device, 1, &args, given.text) != GEMMLET_OK)
            fault("%s", gemmlet_last_error());
        else if (strcmp(given.text, pooled.text) != 0)
            fault("the pool gets %s, but the workspace %s", pooled.text, given.text);
    }
}

/* A search with no room would have another winner for some thin products. */
static void a_reported_workspace_of_0_bytes_gets_the_prepared_plan(void)
{
    static char somewhere[1];
    for (int i = 0; i < 1000; i++) {
        gemmlet_args args = {
            8 * draw(8, 32),
            8,
            16 * draw(64, 192),
            .a = {.type = GEMMLET_F16, .layout = i % 2 ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR},
            .b = {.type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR},
            .c = {.type = GEMMLET_F16, .layout = i % 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR}};
        struct config_text pooled, given;
        MUST(gemmlet_chosen_config(device, 1, &args, pooled.text));
        MUST(gemmlet_prepare(device, 1, &args, &args.workspace_size));
        args.workspace = somewhere;
        MUST(gemmlet_chosen_config(device, 1, &args, given.text));
        assert_string_equal(given.text, pooled.text);
    }
}

/* No catalogue line has volatile stores, so only gemmlet_prepare can provide these kernels. */
static void a_prepared_configuration_serves_alpha_0(void)
{
    struct config configs[MAX_FAMILIES];
    for (int i = 0, families = smallest_configs(ARCH_F16, configs); i < families; i++) {
        configs[i].store_c = ARCH_STORE_VOLATILE;
        struct config_text spelling = spell(&configs[i]);
        struct check_spec spec = plain_spec(GEMMLET_F16, 33, 35, 40);
        spec.a.layout = GEMMLET_COL_MAJOR;
        spec.alpha = 0;
        spec.beta = 2;
        check_product(&spec, (struct call){.config = spelling.text, .workspace = true});
    }
}

/* What a scalar of 0 leaves unread changes the kind of epilogue, and so the kernel: an unaligned addend needs
 * the general one, and so does a scale in a lean kernel. */
static void preparing_covers_what_each_scalar_reads(void)
{
    for (int i = 0; i < 4; i++) {
        struct check_spec spec = plain_spec(GEMMLET_BF16, 64, 64, 64);
        if (i < 2) {
            spec.addend = spec.c;
            spec.addend.pad = 1;
            spec.beta = i;
        } else {
            spec.scale_m.type = GEMMLET_F32;
            spec.alpha = i - 2;
        }
        gemmlet_device *usual = device;
        MUST(gemmlet_open(NULL, &device));
        check_product(&spec,
                      (struct call){.config = i < 2 ? "warpgroup:tile=64x48x64,warps=4x1,stages=3"
                                                    : "warpgroup:tile=64x80x64,warps=4x1,stages=3,lean=1",
                                    .workspace = true});
        gemmlet_close(device);
        device = usual;
    }
}

static void an_unaligned_addend_is_asked_about_as_it_is_multiplied(void)
{
    for (int i = 0; i < 40; i++) {
        gemmlet_args args = {8 * draw(8, 512),
                             8 * draw(8, 512),
                             64L << draw(0, 8),
                             .a = {.type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR},
                             .b = {.type = GEMMLET_F16, .layout = GEMMLET_COL_MAJOR},
                             .c = {.type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR}};
        args.addend = (gemmlet_input){NULL, GEMMLET_F16, GEMMLET_ROW_MAJOR, .ld = args.n + 1};
        struct problem problem;
        struct plan plan;
        MUST(problem_from_call(device, 1, 1, 1, &args, false, &problem));
        struct plan_key key = plan_key_of(&problem, SCRATCH_CAP);
        MUST(planner_choose(device, &key, NULL, (struct code_wanted){0}, &plan, NULL));
        struct config_text chosen, planned = spell(&plan.config);
        size_t wanted;
        MUST(gemmlet_chosen_config(device, 1, &args, chosen.text));
        MUST(gemmlet_prepare(device, 1, &args, &wanted));
        assert_string_equal(chosen.text, planned.text);
        assert_true((int64_t)wanted >= plan.scratch_bytes);
    }
}

static void a_capture_starts_early_only_after_our_own_kernels(void)
{
    const struct arch_driver *driver = device->arch->driver;
    struct check_spec spec = plain_spec(GEMMLET_F16, 64, 64, 64);
    struct check *check = make_check(&spec);
    gemmlet_args args = check_args(check);
    void *graph, *other = filled_memory(16, 0);
    args.flags = GEMMLET_NO_SCRATCH;
    MUST(driver->stream_create(device->arch, &args.stream));
    MUST(driver->capture_begin(device->arch, args.stream));
    for (int i = 0; i < 4; i++) {
        if (i % 2 == 0)
            MUST(driver->fill(device->arch, args.stream, other, 0, 16));
        MUST(watch_product(&args, false));
        assert_int_equal(spy.early_launches, i % 2 == 1 && device_has(ARCH_DEPENDENT_LAUNCH));
    }
    MUST(driver->capture_end(device->arch, args.stream, &graph));
    MUST(driver->graph_launch(device->arch, args.stream, graph));
    MUST(gemmlet_sync(device, args.stream));
    check_result(check, false);
    driver->graph_destroy(device->arch, graph);
    driver->stream_destroy(device->arch, args.stream);
    gemmlet_free(device, other);
    check_destroy(check);
}

static void read_only_loads_are_never_launched_early(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 32, 32, 256);
    struct check *check = make_check(&spec);
    struct config configs[MAX_FAMILIES];
    for (int i = 0, families = smallest_configs(ARCH_F16, configs); i < 3 * families; i++) {
        struct config config = configs[i / 3];
        config.load_a = i % 3 == 1 ? ARCH_LOAD_NC : config.load_a;
        config.load_b = i % 3 == 2 ? ARCH_LOAD_NC : config.load_b;
        struct config_text spelling = spell(&config);
        gemmlet_args args = check_args(check);
        args.config = spelling.text;
        note("%s", args.config);
        MUST(gemmlet_prepare(device, 1, &args, NULL));
        MUST(watch_product(&args, false));
        assert_int_equal(spy.early_launches, i % 3 == 0 && device_has(ARCH_CLUSTERS));
    }
    check_destroy(check);
}

/* A dot product of 256 GiB vectors, whose tiles of k an int cannot count. */
static void too_many_tiles_of_k_are_refused(void)
{
    gemmlet_args args = {.m = 1,
                         .n = 1,
                         .k = (int64_t)1 << 35,
                         .a = {.type = GEMMLET_F64, .layout = GEMMLET_ROW_MAJOR},
                         .b = {.type = GEMMLET_F64, .layout = GEMMLET_ROW_MAJOR},
                         .c = {.type = GEMMLET_F64, .layout = GEMMLET_ROW_MAJOR}};
    struct config configs[MAX_FAMILIES];
    smallest_configs(ARCH_F64, configs);
    struct config_text spelling = spell(&configs[0]);
    args.config = spelling.text;
    assert_int_equal(gemmlet_prepare(device, 1, &args, NULL), GEMMLET_ERROR_UNSUPPORTED);
    check_message("2^30 tiles");
    args.config = NULL;
    args.k *= 2;
    args.flags = GEMMLET_BATCH_INVARIANT; /* which rules out the families with long tiles */
    assert_int_equal(gemmlet_prepare(device, 1, &args, NULL), GEMMLET_ERROR_UNSUPPORTED);
    check_message("68719476736 2^30 tiles");
}

/* Packed rows of two elements are mostly padding, and the search sizes their panels for every candidate. */
static void panels_of_short_rows_are_planned_quickly(void)
{
    gemmlet_args args = {.m = 100000000,
                         .n = 8,
                         .k = 2,
                         .a = {.type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR},
                         .b = {.type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR},
                         .c = {.type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR}};
    gemmlet_device *wide;
    MUST(gemmlet_open(NULL, &wide));
    wide->arch->info.max_blocks = INT32_MAX; /* as on a GPU */
    clock_t start = clock();
    MUST(gemmlet_prepare(wide, 1, &args, NULL));
    double milliseconds = (double)(clock() - start) * 1000 / CLOCKS_PER_SEC;
    gemmlet_close(wide);
    if (milliseconds > 30) /* about 100 times the usual */
        fault("planning took %.0f ms of processor time", milliseconds);
}

void add_plan_tests(void)
{
    ADD_TEST("plans", prepare_loads_the_kernels_and_runs_nothing);
    ADD_TEST("plans", forcing_the_chosen_configuration_gives_the_same_bits);
    ADD_TEST("plans", forced_configurations_are_never_replaced);
    ADD_TEST("plans", the_reported_workspace_gets_the_prepared_plan);
    ADD_TEST("plans", a_reported_workspace_of_0_bytes_gets_the_prepared_plan);
    ADD_TEST("plans", an_unaligned_addend_is_asked_about_as_it_is_multiplied);
    ADD_TEST("plans", too_many_tiles_of_k_are_refused);
    ADD_TEST("plans", a_capture_starts_early_only_after_our_own_kernels);
    if (emulated) { /* a GPU would need the compiler */
        ADD_TEST("plans", a_prepared_configuration_serves_alpha_0);
        if (device_has(ARCH_WARPGROUPS))
            ADD_TEST("plans", preparing_covers_what_each_scalar_reads);
        ADD_TEST("plans", read_only_loads_are_never_launched_early);
        ADD_TEST("plans", panels_of_short_rows_are_planned_quickly);
    }
}
