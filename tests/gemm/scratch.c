/* Workspaces, scratch memory, gemmlet_prepare and gemmlet_chosen_config, watched from the driver's side. */
#include <string.h>
#include <time.h>

#include "core/status.h"
#include "tests/gemm/suite.h"

/* Counts the calls that an enqueued product must not make, or must undo. */
static struct spy {
    struct arch_driver driver;
    const struct arch_driver *real;
    int allocations, takes, returns, loads, syncs, early_launches;
    bool exhausted; /* the pool has no scratch memory to give */
} spy;

static gemmlet_status spy_allocate(struct arch_device *on, size_t bytes, void **memory)
{
    spy.allocations++;
    return spy.real->allocate(on, bytes, memory);
}

static gemmlet_status spy_take(struct arch_device *on, void *stream, size_t bytes, void **memory)
{
    if (spy.exhausted)
        return FAIL(GEMMLET_ERROR_MEMORY, "the pool has no room for %zu bytes", bytes);
    spy.takes++;
    return spy.real->scratch_take(on, stream, bytes, memory);
}

static gemmlet_status spy_return(struct arch_device *on, void *stream, void *memory)
{
    spy.returns++;
    return spy.real->scratch_return(on, stream, memory);
}

static gemmlet_status spy_load(struct arch_device *on, const struct arch_image *image,
                               struct arch_kernel **kernel)
{
    spy.loads++;
    return spy.real->load(on, image, kernel);
}

static gemmlet_status spy_launch(struct arch_device *on, const struct arch_kernel *kernel,
                                 const struct arch_launch *launch)
{
    spy.early_launches += launch->early;
    return spy.real->launch(on, kernel, launch);
}

static gemmlet_status spy_sync(struct arch_device *on, void *stream)
{
    spy.syncs++;
    return spy.real->stream_sync(on, stream);
}

/* Runs C = A B, and checks what holds for every call. */
static gemmlet_status watch_product(const gemmlet_args *args, bool exhausted)
{
    spy = (struct spy){.driver = *device->arch->driver, .real = device->arch->driver, .exhausted = exhausted};
    spy.driver.allocate = spy_allocate;
    spy.driver.scratch_take = spy_take;
    spy.driver.scratch_return = spy_return;
    spy.driver.load = spy_load;
    spy.driver.launch = spy_launch;
    spy.driver.stream_sync = spy_sync;
    device->arch->driver = &spy.driver;
    gemmlet_status status = gemmlet_gemm(device, 1, 0, args);
    device->arch->driver = spy.real;
    if (spy.allocations > 0 || spy.syncs > 0 || spy.takes != spy.returns)
        fault("the call allocated %d times, waited %d times, took scratch %d times and returned it %d times",
              spy.allocations, spy.syncs, spy.takes, spy.returns);
    if (spy.takes > 0 && (args->workspace || args->flags & GEMMLET_NO_SCRATCH))
        fault("the call took scratch memory from the pool");
    return status;
}

/* Products for which a planner wants scratch memory: to split k, and to pack unaligned inputs. */
enum { HUNGRY_SPECS = 2 };

static struct trial_spec hungry_spec(int which)
{
    struct trial_spec spec =
        which == 0 ? plain_spec(GEMMLET_F16, sized(128, 32), sized(128, 32), sized(100000, 2048))
                   : plain_spec(GEMMLET_F16, sized(1501, 131), sized(1503, 133), sized(1505, 135));
    spec.fill = TRIAL_RANDOM;
    spec.c.type = GEMMLET_F32;
    note("%d x %d x %d", (int)spec.m, (int)spec.n, (int)spec.k);
    return spec;
}

static void plans_fit_any_workspace(void)
{
    for (int which = 0; which < HUNGRY_SPECS; which++) {
        struct trial_spec spec = hungry_spec(which);
        struct trial *trial = make_trial(&spec);
        gemmlet_args args = trial_args(trial);
        size_t wanted;
        MUST(gemmlet_prepare(device, 1, &args, &wanted));
        const size_t sizes[] = {wanted, wanted - (wanted > 0), wanted / 3, 100, 0};
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            note("product %d with %zu bytes of the %zu it wants", which, sizes[i], wanted);
            args.workspace = filled_memory(wanted + 256, 0x7b);
            args.workspace_size = sizes[i];
            MUST(trial_reset(trial));
            MUST(watch_product(&args, false));
            check_result(trial, true);
            if (!still_filled((char *)args.workspace + sizes[i], wanted + 256 - sizes[i], 0x7b))
                fault("the bytes after the workspace were overwritten");
            gemmlet_free(device, args.workspace);
        }
        trial_destroy(trial);
    }
}

/* The bytes before its first aligned one are of no use, so they must not count. */
static void an_unaligned_workspace_needs_more_bytes(void)
{
    enum { ALIGNMENT = 256 };
    struct config configs[MAX_FAMILIES];
    smallest_configs(ARCH_F16, configs);
    configs[0].split = 2;
    struct spelling config = spell(&configs[0]);
    struct trial_spec spec = plain_spec(GEMMLET_F16, configs[0].tile_m, configs[0].tile_n, 128);
    struct trial *trial = make_trial(&spec);
    gemmlet_args args = trial_args(trial);
    args.config = config.text;
    size_t wanted;
    MUST(gemmlet_prepare(device, 1, &args, &wanted));
    for (size_t offset = 1; offset < ALIGNMENT; offset += 127) {
        char *memory = filled_memory(wanted + ALIGNMENT, 0x7b);
        note("%s with a workspace %zu bytes past a boundary", config.text, offset);
        args.workspace = memory + offset;
        args.workspace_size = wanted - offset - 1;
        check_refusal(trial, 1, &args, GEMMLET_ERROR_UNSUPPORTED, "scratch");
        args.workspace_size++;
        MUST(trial_reset(trial));
        MUST(gemmlet_gemm(device, 1, 0, &args));
        check_result(trial, false);
        if (!still_filled(memory, offset, 0x7b) || !still_filled(memory + wanted, ALIGNMENT, 0x7b))
            fault("bytes outside the workspace were overwritten");
        gemmlet_free(device, memory);
    }
    trial_destroy(trial);
}

static void no_scratch_leaves_pool_and_workspace_alone(void)
{
    enum { BYTES = 16 << 20 };
    void *workspace = filled_memory(BYTES, 0x7b);
    for (int i = 0; i < 2 * HUNGRY_SPECS; i++) {
        struct trial_spec spec = hungry_spec(i / 2);
        struct trial *trial = make_trial(&spec);
        gemmlet_args args = trial_args(trial);
        args.flags = GEMMLET_NO_SCRATCH;
        args.workspace = i % 2 ? workspace : NULL;
        args.workspace_size = i % 2 ? BYTES : 0;
        size_t wanted;
        MUST(gemmlet_prepare(device, 1, &args, &wanted));
        assert_int_equal(wanted, 0);
        MUST(watch_product(&args, false));
        check_result(trial, true);
        trial_destroy(trial);
    }
    assert_true(still_filled(workspace, BYTES, 0x7b));
    gemmlet_free(device, workspace);
}

/* Each product finds the last one's sums and counters in the workspace, laid out for another size and family.
 */
static void one_workspace_serves_split_after_split(void)
{
    enum { BYTES = 8 << 20, PRODUCTS = 6 };
    void *workspace = filled_memory(BYTES, 0x01);
    struct config configs[MAX_FAMILIES];
    int families = smallest_configs(ARCH_F16, configs);
    struct trial *trials[PRODUCTS];
    struct spelling spellings[PRODUCTS];
    for (int i = 0; i < PRODUCTS; i++) {
        struct config config = configs[i % families];
        config.split = (int)draw(2, 5);
        spellings[i] = spell(&config);
        struct trial_spec spec = plain_spec(GEMMLET_F16, draw(1, 2 * (int64_t)config.tile_m),
                                            draw(1, 2 * (int64_t)config.tile_n), 5 * (int64_t)config.tile_k);
        trials[i] = make_trial(&spec);
    }
    for (int i = 0; i < 2 * PRODUCTS; i++) {
        gemmlet_args args = trial_args(trials[i / 2]);
        args.config = spellings[i / 2].text;
        args.workspace = workspace;
        args.workspace_size = BYTES;
        note("%s", args.config);
        MUST(gemmlet_gemm(device, i % 2 ? 1 : 3, 0, &args));
    }
    for (int i = 0; i < PRODUCTS; i++) {
        note("%s", spellings[i].text);
        check_result(trials[i], false);
        trial_destroy(trials[i]);
    }
    assert_false(still_filled(workspace, BYTES, 0x01));
    gemmlet_free(device, workspace);
}

/* The forced configuration needs scratch memory, so it runs with enough and is refused with less. */
static void check_needs_scratch(const struct trial_spec *spec, const struct config *config)
{
    struct trial *trial = make_trial(spec);
    struct spelling spelling = spell(config);
    gemmlet_args args = trial_args(trial);
    args.config = spelling.text;
    note("%s with a workspace that is too small", args.config);
    size_t wanted;
    MUST(gemmlet_prepare(device, 1, &args, &wanted));
    assert_true(wanted > 16);
    args.workspace = filled_memory(wanted, 0x7b);
    args.workspace_size = 16;
    check_refusal(trial, 1, &args, GEMMLET_OK, "workspace");

    note("%s with GEMMLET_NO_SCRATCH", args.config);
    args.workspace_size = wanted;
    args.flags = GEMMLET_NO_SCRATCH;
    check_refusal(trial, 1, &args, GEMMLET_OK, "scratch");
    assert_true(still_filled(args.workspace, wanted, 0x7b));

    note("%s with a workspace", args.config);
    args.flags = 0;
    MUST(watch_product(&args, false));
    check_result(trial, false);
    gemmlet_free(device, args.workspace);

    note("%s with the pool", args.config);
    args.workspace = NULL;
    args.workspace_size = 0;
    MUST(trial_reset(trial));
    uint64_t before = hash_output(&args, 1);
    assert_int_equal(watch_product(&args, true), GEMMLET_ERROR_MEMORY);
    assert_int_equal(hash_output(&args, 1), before);
    MUST(watch_product(&args, false));
    assert_true(spy.takes > 0);
    check_result(trial, false);
    trial_destroy(trial);
}

static void forced_configurations_need_their_scratch(void)
{
    struct config configs[MAX_FAMILIES];
    for (int i = 0, families = smallest_configs(ARCH_F16, configs); i < families; i++) {
        struct trial_spec spec = plain_spec(GEMMLET_F16, 40, 40, 3 * (int64_t)configs[i].tile_k);
        struct config config = configs[i];
        config.split = 3;
        check_needs_scratch(&spec, &config);
        spec.a.offset = 1;
        if (config.family == FAMILY_WARPGROUP)
            check_needs_scratch(&spec, &configs[i]);
    }
}

static void leave_plain(struct trial_spec *spec)
{
    (void)spec;
}

/* With less room than the packed inputs need, they are packed a panel or a few batch entries at a time. */
static void packing_goes_in_panels(void)
{
    for (int i = 0; i < sized(12, 4); i++)
        check_panels(ARCH_F16, leave_plain);
}

static void an_empty_pool_never_changes_the_bits(void)
{
    for (int which = 0; which < HUNGRY_SPECS; which++) {
        struct trial_spec spec = hungry_spec(which);
        struct trial *trial = make_trial(&spec);
        gemmlet_args args = trial_args(trial);
        uint64_t before = hash_output(&args, 1);
        MUST(watch_product(&args, false));
        check_result(trial, true);
        uint64_t result = hash_output(&args, 1);
        MUST(trial_reset(trial));
        gemmlet_status status = watch_product(&args, true);
        assert_true(status == GEMMLET_OK || status == GEMMLET_ERROR_MEMORY);
        assert_int_equal(hash_output(&args, 1), status == GEMMLET_OK ? result : before);
        trial_destroy(trial);
    }
}

static void prepare_loads_the_kernels_and_runs_nothing(void)
{
    gemmlet_device *usual = device;
    for (int i = 0; i <= HUNGRY_SPECS; i++) {
        bool prepared = i < HUNGRY_SPECS;
        MUST(gemmlet_open(NULL, &device));
        struct trial_spec spec = hungry_spec(prepared ? i : 0);
        struct trial *trial = make_trial(&spec);
        gemmlet_args args = trial_args(trial), sizes = args;
        sizes.a.data = sizes.b.data = sizes.c.data = NULL;
        uint64_t before = hash_output(&args, 1);
        if (prepared)
            MUST(gemmlet_prepare(device, 1, i == 0 ? &sizes : &args, NULL));
        assert_int_equal(hash_output(&args, 1), before);
        MUST(watch_product(&args, false));
        assert_int_equal(spy.loads == 0, prepared);
        check_result(trial, true);
        trial_destroy(trial);
        gemmlet_close(device);
        device = usual;
    }
}

static void forcing_the_chosen_configuration_gives_the_same_bits(void)
{
    for (int i = 0; i < 2 * HUNGRY_SPECS; i++) {
        struct trial_spec spec = hungry_spec(i / 2);
        spec.m = i % 2 ? 7 : spec.m;
        spec.c.layout += i / 2;
        struct trial *trial = make_trial(&spec);
        gemmlet_args args = trial_args(trial);
        struct spelling chosen, again;
        MUST(gemmlet_chosen_config(device, 1, &args, chosen.text));
        check_trial(trial, &spec, (struct call){.sample = true});
        uint64_t planned = hash_output(&args, 1);
        MUST(trial_reset(trial));
        check_trial(trial, &spec, (struct call){.config = chosen.text, .sample = true});
        if (hash_output(&args, 1) != planned)
            fault("the bits differ from the planned call's");
        args.config = chosen.text;
        MUST(gemmlet_chosen_config(device, 1, &args, again.text));
        assert_string_equal(again.text, chosen.text);
        trial_destroy(trial);
    }
}

/* The same buffer holds each spelling in turn, so a plan must not be remembered by the text's address. */
static void forced_configurations_are_never_replaced(void)
{
    struct trial_spec spec = plain_spec(GEMMLET_F16, 300, 200, 2048);
    struct trial *trial = make_trial(&spec);
    struct config configs[MAX_FAMILIES], clusters[MAX_CLUSTER_SHAPES];
    struct spelling forced, chosen;
    gemmlet_args args = trial_args(trial);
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
    trial_destroy(trial);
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
        struct spelling forced = spell(&config), pooled, given;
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

/* No catalogue line has volatile stores, so only gemmlet_prepare can provide these kernels. */
static void a_prepared_configuration_serves_alpha_0(void)
{
    struct config configs[MAX_FAMILIES];
    for (int i = 0, families = smallest_configs(ARCH_F16, configs); i < families; i++) {
        configs[i].store_c = ARCH_STORE_VOLATILE;
        struct spelling spelling = spell(&configs[i]);
        struct trial_spec spec = plain_spec(GEMMLET_F16, 33, 35, 40);
        spec.a.layout = GEMMLET_COL_MAJOR;
        spec.alpha = 0;
        spec.beta = 2;
        check_product(&spec, (struct call){.config = spelling.text, .workspace = true});
    }
}

static void read_only_loads_are_never_launched_early(void)
{
    struct trial_spec spec = plain_spec(GEMMLET_F16, 32, 32, 256);
    struct trial *trial = make_trial(&spec);
    struct config configs[MAX_FAMILIES];
    for (int i = 0, families = smallest_configs(ARCH_F16, configs); i < 3 * families; i++) {
        struct config config = configs[i / 3];
        config.load_a = i % 3 == 1 ? ARCH_LOAD_NC : config.load_a;
        config.load_b = i % 3 == 2 ? ARCH_LOAD_NC : config.load_b;
        struct spelling spelling = spell(&config);
        gemmlet_args args = trial_args(trial);
        args.config = spelling.text;
        note("%s", args.config);
        MUST(gemmlet_prepare(device, 1, &args, NULL));
        MUST(watch_product(&args, false));
        assert_int_equal(spy.early_launches, i % 3 == 0 && device_has(ARCH_CLUSTERS));
    }
    trial_destroy(trial);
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
    struct spelling spelling = spell(&configs[0]);
    args.config = spelling.text;
    assert_int_equal(gemmlet_prepare(device, 1, &args, NULL), GEMMLET_ERROR_UNSUPPORTED);
    check_message("2^30 tiles");
    args.config = NULL;
    args.k *= 2;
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

void add_scratch_tests(void)
{
    ADD_TEST("scratch", plans_fit_any_workspace);
    ADD_TEST("scratch", an_unaligned_workspace_needs_more_bytes);
    ADD_TEST("scratch", no_scratch_leaves_pool_and_workspace_alone);
    ADD_TEST("scratch", one_workspace_serves_split_after_split);
    ADD_TEST("scratch", forced_configurations_need_their_scratch);
    ADD_TEST("scratch", packing_goes_in_panels);
    ADD_TEST("scratch", an_empty_pool_never_changes_the_bits);
    ADD_TEST("plans", prepare_loads_the_kernels_and_runs_nothing);
    ADD_TEST("plans", forcing_the_chosen_configuration_gives_the_same_bits);
    ADD_TEST("plans", forced_configurations_are_never_replaced);
    ADD_TEST("plans", the_reported_workspace_gets_the_prepared_plan);
    ADD_TEST("plans", too_many_tiles_of_k_are_refused);
    if (emulated) { /* a GPU would need the compiler */
        ADD_TEST("plans", a_prepared_configuration_serves_alpha_0);
        ADD_TEST("plans", read_only_loads_are_never_launched_early);
        ADD_TEST("plans", panels_of_short_rows_are_planned_quickly);
    }
}
