/* Workspaces and scratch memory. */
#include <string.h>

#include "tests/support/suite/spy.h"

static void plans_fit_any_workspace(void)
{
    for (int which = 0; which < HUNGRY_SPECS; which++) {
        struct check_spec spec = hungry_spec(which);
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        size_t wanted;
        MUST(gemmlet_prepare(device, 1, &args, &wanted));
        const size_t sizes[] = {wanted, wanted - (wanted > 0), wanted / 3, 100, 0};
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            note("product %d with %zu bytes of the %zu it wants", which, sizes[i], wanted);
            args.workspace = filled_memory(wanted + 256, 0x7b);
            args.workspace_size = sizes[i];
            MUST(check_reset(check));
            MUST(watch_product(&args, false));
            check_result(check, true);
            if (!still_filled((char *)args.workspace + sizes[i], wanted + 256 - sizes[i], 0x7b))
                fault("the bytes after the workspace were overwritten");
            gemmlet_free(device, args.workspace);
        }
        check_destroy(check);
    }
}

/* The bytes before its first aligned one are of no use, so they must not count. */
static void an_unaligned_workspace_needs_more_bytes(void)
{
    enum { ALIGNMENT = 256 };
    struct config configs[MAX_FAMILIES];
    smallest_configs(ARCH_F16, configs);
    configs[0].split = 2;
    struct config_text config = spell(&configs[0]);
    struct check_spec spec = plain_spec(GEMMLET_F16, configs[0].tile_m, configs[0].tile_n, 128);
    struct check *check = make_check(&spec);
    gemmlet_args args = check_args(check);
    args.config = config.text;
    size_t wanted;
    MUST(gemmlet_prepare(device, 1, &args, &wanted));
    for (size_t offset = 1; offset < ALIGNMENT; offset += 127) {
        char *memory = filled_memory(wanted + ALIGNMENT, 0x7b);
        note("%s with a workspace %zu bytes past a boundary", config.text, offset);
        args.workspace = memory + offset;
        args.workspace_size = wanted - offset - 1;
        check_refusal(check, 1, &args, GEMMLET_ERROR_UNSUPPORTED, "scratch");
        args.workspace_size++;
        MUST(check_reset(check));
        MUST(gemmlet_gemm(device, 1, 0, &args));
        check_result(check, false);
        if (!still_filled(memory, offset, 0x7b) || !still_filled(memory + wanted, ALIGNMENT, 0x7b))
            fault("bytes outside the workspace were overwritten");
        gemmlet_free(device, memory);
    }
    check_destroy(check);
}

static void no_scratch_leaves_pool_and_workspace_alone(void)
{
    enum { BYTES = 16 << 20 };
    void *workspace = filled_memory(BYTES, 0x7b);
    for (int i = 0; i < 2 * HUNGRY_SPECS; i++) {
        struct check_spec spec = hungry_spec(i / 2);
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        args.flags = GEMMLET_NO_SCRATCH;
        args.workspace = i % 2 ? workspace : NULL;
        args.workspace_size = i % 2 ? BYTES : 0;
        size_t wanted;
        MUST(gemmlet_prepare(device, 1, &args, &wanted));
        assert_int_equal(wanted, 0);
        MUST(watch_product(&args, false));
        check_result(check, true);
        check_destroy(check);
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
    struct check *checks[PRODUCTS];
    struct config_text spellings[PRODUCTS];
    for (int i = 0; i < PRODUCTS; i++) {
        struct config config = configs[i % families];
        config.split = (int)draw(2, 5);
        spellings[i] = spell(&config);
        struct check_spec spec = plain_spec(GEMMLET_F16, draw(1, 2 * (int64_t)config.tile_m),
                                            draw(1, 2 * (int64_t)config.tile_n), 5 * (int64_t)config.tile_k);
        checks[i] = make_check(&spec);
    }
    for (int i = 0; i < 2 * PRODUCTS; i++) {
        gemmlet_args args = check_args(checks[i / 2]);
        args.config = spellings[i / 2].text;
        args.workspace = workspace;
        args.workspace_size = BYTES;
        note("%s", args.config);
        MUST(gemmlet_gemm(device, i % 2 ? 1 : 3, 0, &args));
    }
    for (int i = 0; i < PRODUCTS; i++) {
        note("%s", spellings[i].text);
        check_result(checks[i], false);
        check_destroy(checks[i]);
    }
    assert_false(still_filled(workspace, BYTES, 0x01));
    gemmlet_free(device, workspace);
}

/* The forced configuration needs scratch memory, so it runs with enough and is refused with less. */
static void check_needs_scratch(const struct check_spec *spec, const struct config *config)
{
    struct check *check = make_check(spec);
    struct config_text spelling = spell(config);
    gemmlet_args args = check_args(check);
    args.config = spelling.text;
    note("%s with a workspace that is too small", args.config);
    size_t wanted;
    MUST(gemmlet_prepare(device, 1, &args, &wanted));
    assert_true(wanted > 16);
    args.workspace = filled_memory(wanted, 0x7b);
    args.workspace_size = 16;
    check_refusal(check, 1, &args, GEMMLET_OK, "workspace");

    note("%s with GEMMLET_NO_SCRATCH", args.config);
    args.workspace_size = wanted;
    args.flags = GEMMLET_NO_SCRATCH;
    check_refusal(check, 1, &args, GEMMLET_OK, "scratch");
    assert_true(still_filled(args.workspace, wanted, 0x7b));

    note("%s with a workspace", args.config);
    args.flags = 0;
    MUST(watch_product(&args, false));
    check_result(check, false);
    gemmlet_free(device, args.workspace);

    note("%s with the pool", args.config);
    args.workspace = NULL;
    args.workspace_size = 0;
    MUST(check_reset(check));
    uint64_t before = hash_output(&args, 1);
    assert_int_equal(watch_product(&args, true), GEMMLET_ERROR_MEMORY);
    assert_int_equal(hash_output(&args, 1), before);
    MUST(watch_product(&args, false));
    assert_true(spy.takes > 0);
    check_result(check, false);
    check_destroy(check);
}

static void forced_configurations_need_their_scratch(void)
{
    struct config configs[MAX_FAMILIES];
    for (int i = 0, families = smallest_configs(ARCH_F16, configs); i < families; i++) {
        struct check_spec spec = plain_spec(GEMMLET_F16, 40, 40, 3 * (int64_t)configs[i].tile_k);
        struct config config = configs[i];
        config.split = 3;
        check_needs_scratch(&spec, &config);
        spec.a.offset = 1;
        if (config.family == FAMILY_WARPGROUP)
            check_needs_scratch(&spec, &configs[i]);
    }
}

static void leave_plain(struct check_spec *spec)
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
        struct check_spec spec = hungry_spec(which);
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        uint64_t before = hash_output(&args, 1);
        MUST(watch_product(&args, false));
        check_result(check, true);
        uint64_t result = hash_output(&args, 1);
        MUST(check_reset(check));
        gemmlet_status status = watch_product(&args, true);
        assert_true(status == GEMMLET_OK || status == GEMMLET_ERROR_MEMORY);
        assert_int_equal(hash_output(&args, 1), status == GEMMLET_OK ? result : before);
        check_destroy(check);
    }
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
}
