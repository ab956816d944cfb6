/* Panels along k, which let packing fit a small workspace. */
#include "gemm/api/validate.h"
#include "gemm/plan/plan.h"
#include "tests/support/suite/suite.h"

/* The workspace and k shrink together on the emulator. */
static int64_t scaled(int64_t size)
{
    return sized(size, size * 5 / 12);
}

/* Unaligned inputs, and so deep that the workspace holds only a part of k for the rows of one tile. */
static struct check_spec deep_spec(enum arch_type type)
{
    int traits[TRAITS];
    draw_traits(traits);
    struct check_spec spec =
        spec_with_traits(type, draw(40, sized(300, 80)), draw(40, sized(300, 80)),
                         draw(1, scaled(999)) + scaled(16000) / arch_type_bytes(type), traits, false);
    spec.a.offset = spec.b.offset = 1;
    return spec;
}

static struct plan plan_of(const struct check_spec *spec, const gemmlet_args *args)
{
    struct problem problem;
    struct plan plan;
    MUST(problem_from_call(device, spec->count, spec->alpha, spec->beta, args, true, &problem));
    struct plan_key key = plan_key_of(&problem, (int64_t)args->workspace_size);
    MUST(planner_choose(device, &key, args->config, (struct code_wanted){0}, &plan, NULL));
    return plan;
}

/* Gives whether C itself held the partial sums. */
static bool check_in_panels(const struct check_spec *spec, struct config config)
{
    enum { GUARD = 256 };
    size_t bytes = (size_t)scaled(384 << 10);
    struct check *check = make_check(spec);
    config.pack = config.family != FAMILY_WARPGROUP && config.limbs == 1;
    config.swap = (int)draw(0, 1);
    struct config_text text = spell(&config);
    gemmlet_args args = check_args(check);
    args.config = text.text;
    args.workspace = filled_memory(bytes + GUARD, 0xff);
    args.workspace_size = bytes;
    note("%s: %s", text.text, describe_spec(spec).text);
    struct plan plan = plan_of(spec, &args);
    assert_true(plan.panel_k < spec->k);
    MUST(enqueue_spec(device, spec, &args));
    check_result(check, false);
    assert_true(still_filled((char *)args.workspace + bytes, GUARD, 0xff));
    gemmlet_free(device, args.workspace);
    check_destroy(check);
    return plan.partial_in_c;
}

static void partial_sums_stay_in_c_or_in_scratch(void)
{
    for (int i = 0; i < 4; i++) {
        struct check_spec spec = deep_spec(this_test->type);
        if (this_test->type == ARCH_F32)
            spec.precision = GEMMLET_PRECISION_SPLIT;
        bool in_c = i == 0 || i == 3;
        if (in_c) { /* C is of the accumulators' type, and has at most an addend or else a bias */
            spec.c.type = (gemmlet_type)arch_sum_type(this_test->type);
            spec.alpha = -3;
            spec.beta = i == 0 ? -2 * (double)draw(0, 1) : 0;
        }
        add_terms(&spec, i == 0 ? 0 : i == 3 ? WITH_BIAS_N : i == 1 ? UNGATED_TERMS : draw_terms());
        spec.batch = draw(0, 3) ? spec.batch : CHECK_POINTERS;
        struct config configs[MAX_FAMILIES];
        for (int family = 0, families = configs_for(&spec, configs); family < families; family++)
            assert_true(check_in_panels(&spec, configs[family]) == in_c || i == 2);
    }
}

static void split_k_serves_each_panel(void)
{
    struct check_spec spec = deep_spec(ARCH_F16);
    spec.m = spec.n = 32;
    spec.k *= 2;
    struct config configs[MAX_FAMILIES];
    for (int family = 0, families = configs_for(&spec, configs); family < families; family++) {
        configs[family].split = 2;
        spec.count = 1;
        if (!is_unsplittable(&configs[family]))
            check_in_panels(&spec, configs[family]);
    }
}

/* It must pack, and was refused where a tile's rows of all k did not fit. */
static void a_rounded_input_fits_any_depth(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 20, 20, 30000);
    spec.a.type = spec.c.type = GEMMLET_F32;
    struct check *check = make_check(&spec);
    gemmlet_args args = check_args(check);
    args.workspace_size = 64 << 10;
    args.workspace = filled_memory(args.workspace_size, 0xff);
    MUST(enqueue_spec(device, &spec, &args));
    check_result(check, false);
    gemmlet_free(device, args.workspace);
    check_destroy(check);
}

/* The copies of these inputs have more blocks than a launch takes. */
static void a_copy_takes_several_launches(void)
{
    gemmlet_device *usual = device;
    MUST(gemmlet_open(NULL, &device));
    device->arch->info.max_blocks = 4;
    struct check_spec spec = deep_spec(this_test->type);
    if (this_test->type == ARCH_F32)
        spec.precision = GEMMLET_PRECISION_SPLIT;
    struct config configs[MAX_FAMILIES];
    for (int i = 0, families = configs_for(&spec, configs); i < families; i++) {
        configs[i].pack = configs[i].family != FAMILY_WARPGROUP && configs[i].limbs == 1;
        struct config_text text = spell(&configs[i]);
        if (configs[i].family <= FAMILY_WARPGROUP) /* the others need no copy */
            check_product(&spec, (struct call){.config = text.text});
    }
    gemmlet_close(device);
    device = usual;
}

void add_panel_tests(void)
{
    ADD_TYPED_TESTS("panels", a_copy_takes_several_launches);
    ADD_TYPED_TESTS("panels", partial_sums_stay_in_c_or_in_scratch);
    ADD_TEST("panels", split_k_serves_each_panel);
    ADD_TEST("panels", a_rounded_input_fits_any_depth);
}
