/* What the cost model and the search must do on real GPUs' properties, whichever kernels they end up with. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "core/arithmetic.h"
#include "gemm/plan/plan.h"
#include "tools/calibrate/card.h"
#include "tools/calibrate/fit.h"
#include "tools/common/random.h"
#include "tools/tune/model.h"

#define H100_HERTZ 1.98e9

static const struct card h100 = {"emu:sm_90a", 132,      227,
                                 50,           3.352e12, .resident = {0, 132, 66, 39, 30, 22, 17, 15, 15}};
static const struct card others[] = {
    {"emu:sm_90a", 78, 227, 60, 4.0e12,
     .resident = {0, 78, 39, 24, 16, 14, 8, 8, 0}},        /* with no room for clusters of 8 */
    {"emu:sm_80", 108, 163, 40, 1.55e12, .resident = {0}}, /* A100 */
    {"emu:sm_80", 82, 99, 6, 0.94e12, .resident = {0}},    /* RTX 3090 */
    {"emu:sm_89", 128, 99, 72, 1.01e12, .resident = {0}},  /* RTX 4090 */
    {"emu:sm_100", 148, 227, 126, 8e12, .resident = {0}},  /* B200 */
    {"emu:gfx1030", 40, 64, 4, 0.51e12, .resident = {0}},
    {"emu:gfx950", 256, 160, 4, 8e12, .resident = {0}},
    {"emu:sm_75", 40, 64, 4, 0.32e12, .resident = {0}}, /* T4 */
    {"emu:gfx906", 60, 64, 4, 0, .resident = {0}},      /* whose driver gives no rate */
    {"emu:gfx90a", 104, 64, 8, 1.6e12, .resident = {0}},
    {"emu:gfx942", 304, 64, 4, 5.3e12, .resident = {0}},
    {"emu:gfx1100", 48, 64, 6, 0.96e12, .resident = {0}},
    {"emu:gfx1201", 32, 64, 0, 0.64e12, .resident = {0}}};

static gemmlet_device *device;

static int open_h100(void **state)
{
    (void)state;
    device = card_open(&h100);
    return !device;
}

static int close_device(void **state)
{
    (void)state;
    gemmlet_close(device);
    return 0;
}

static void on_every_card(void (*check)(void))
{
    check();
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        gemmlet_close(device);
        device = card_open(&others[i]);
        assert_non_null(device);
        check();
    }
}

static struct shape shape_of(gemmlet_type type, int64_t m, int64_t n, int64_t k, int64_t batch)
{
    struct shape shape = SHAPE_DEFAULT;
    shape.type.input = type;
    shape.layout.b = GEMMLET_COL_MAJOR;
    shape.m = m, shape.n = n, shape.k = k, shape.batch = batch;
    return shape;
}

static struct plan_key plan_key_of_shape(struct shape shape)
{
    struct plan_key plan_key;
    assert_int_equal(model_plan_key(device, &shape, SCRATCH_CAP, &plan_key), GEMMLET_OK);
    return plan_key;
}

static struct draft choose_for(struct plan_key plan_key)
{
    struct config config;
    struct draft draft;
    if (search_cheapest(device, &plan_key, &config) != GEMMLET_OK)
        fail_msg("%lld x %lld x %lld: %s", (long long)plan_key.m, (long long)plan_key.n,
                 (long long)plan_key.k, gemmlet_last_error());
    assert_int_equal(draft_plan(device, &plan_key, &config, &draft), GEMMLET_OK);
    return draft;
}

static struct draft choose(gemmlet_type type, int64_t m, int64_t n, int64_t k, int64_t batch)
{
    return choose_for(plan_key_of_shape(shape_of(type, m, n, k, batch)));
}

static int parts_of_k(const struct draft *p)
{
    return p->plan.config.split * p->plan.config.cluster_k;
}

/* ---- Principles ---- */

static void thin_products_stream_at_memorys_rate(void **state)
{
    (void)state;
    for (int64_t thin = 1; thin <= 32; thin *= 2) {
        for (int side = 0; side < 2; side++) {
            struct draft p = choose(GEMMLET_BF16, side ? thin : 8192, side ? 8192 : thin, 8192, 1);
            double least = 2.0 * 8192 * 8192 / h100.memory_bytes_per_second * H100_HERTZ;
            assert_true(p.cost.traffic > p.cost.arithmetic && p.cost.traffic > p.cost.total / 2);
            assert_true(p.cost.traffic > 0.9 * least && p.cost.total < 1.5 * least);
            assert_true(p.grid.work_tiles * p.grid.cluster >= h100.processors * 3 / 4);
        }
    }
}

/* Its bytes, at the card's peak rate. */
static double memory_time(struct shape shape)
{
    return shape_bytes(&shape) / h100.memory_bytes_per_second * H100_HERTZ;
}

static struct shape laid_out(struct shape shape, int layout)
{
    shape.layout.a = layout & 1 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    shape.layout.b = layout & 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    return shape;
}

static void thin_and_deep_products_need_little_scratch(void **state)
{
    (void)state;
    static const int64_t sides[][3] = {{1, 16384, 16384},  {16384, 4, 16384}, {8, 16384, 16384},
                                       {16384, 16, 16384}, {1, 1, 100000000}, {2, 8, 16000000},
                                       {3, 3, 20000000},   {8, 64, 2000000}};
    static const struct input_types types[] = {{.input = GEMMLET_F32},
                                               {.input = GEMMLET_F32, .precision = GEMMLET_PRECISION_TF32},
                                               {.input = GEMMLET_F64},
                                               {.input = GEMMLET_I8}};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        for (const struct input_types *type = types; type < types + COUNT_OF(types); type++)
            for (int layout = 0; layout < 4 && (type->input != GEMMLET_I8 || sides[i][2] == 16384);
                 layout++) {
                struct shape shape =
                    laid_out(shape_of(type->input, sides[i][0], sides[i][1], sides[i][2], 1), layout);
                shape.type = *type;
                struct plan_key key = plan_key_of_shape(shape);
                key.scratch_limit = 128 << 10;
                struct draft p = choose_for(key);
                if (p.cost.total > 2 * memory_time(shape))
                    fail_msg("%s shape %zu in layout %d costs %.2f times its bytes",
                             input_types_spell(*type).text, i, layout, p.cost.total / memory_time(shape));
            }
}

static void tf32_has_f32s_kernels_for_small_sides(void **state)
{
    (void)state;
    static const int64_t sizes[][4] = {{1, 5001, 4001, 1}, {1, 1, 10000000, 1}, {3, 3, 1000000, 1},
                                       {4000000, 3, 3, 1}, {4, 4, 4, 262144},   {6, 6, 6, 6714}};
    for (size_t i = 0; i < 4 * COUNT_OF(sizes); i++) {
        const int64_t *s = sizes[i / 4];
        struct shape shape = laid_out(shape_of(GEMMLET_F32, s[0], s[1], s[2], s[3]), (int)(i % 4));
        double full = choose_for(plan_key_of_shape(shape)).cost.total;
        shape.type.precision = GEMMLET_PRECISION_TF32;
        struct plan_key key = plan_key_of_shape(shape);
        assert_true(choose_for(key).cost.total <= full);
        key.invariant = true;
        assert_true(choose_for(key).variant.uses_mma);
    }
}

/* Other families write such a C element by element. Its arithmetic is no match for theirs on a longer k. */
static void shallow_serves_odd_rows_of_a_short_k(void **state)
{
    (void)state;
    static const gemmlet_type types[] = {GEMMLET_F16, GEMMLET_BF16, GEMMLET_F32, GEMMLET_F64};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        for (int64_t k = 2; k <= 5; k++)
            assert_int_equal(choose(types[i], 6001, 7001, k, 1).plan.config.family, FAMILY_SHALLOW);
        assert_int_not_equal(choose(types[i], 6001, 7001, 128, 1).plan.config.family, FAMILY_SHALLOW);
    }
}

static void large_products_near_the_arithmetic_peak(void **state)
{
    (void)state;
    static const struct {
        gemmlet_type type;
        double peak; /* multiply-adds a clock in a processor */
    } units[] = {{GEMMLET_F16, 2048}, {GEMMLET_BF16, 2048}, {GEMMLET_F32, 128}, {GEMMLET_F64, 128}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        struct draft p = choose(units[i].type, 8192, 8192, 8192, 1);
        double least = pow(8192, 3) / units[i].peak / h100.processors;
        assert_true(p.cost.arithmetic > p.cost.traffic && p.cost.arithmetic > p.cost.total / 2);
        assert_true(p.cost.total > least && p.cost.total < 2 * least);
    }
}

static void limbs_are_chosen_only_where_they_pay(void **state)
{
    (void)state;
    for (int64_t size = 64; size <= 8192; size *= 2) {
        struct shape shape = shape_of(GEMMLET_F32, size, size, size, 1);
        double plain = choose_for(plan_key_of_shape(shape)).cost.total;
        shape.type.precision = GEMMLET_PRECISION_SPLIT;
        struct draft p = choose_for(plan_key_of_shape(shape));
        assert_true(p.plan.config.limbs > 1 ? p.cost.total <= plain : p.cost.total == plain);
        assert_true(size < 4096 || p.cost.total < plain / 2);
    }
    /* Making limbs moves more memory than this whole product does. */
    struct shape thin = shape_of(GEMMLET_F32, 1, 8192, 8192, 1);
    thin.type.precision = GEMMLET_PRECISION_SPLIT;
    assert_int_equal(choose_for(plan_key_of_shape(thin)).plan.config.limbs, 1);
}

static void small_products_are_bound_by_neither(void **state)
{
    (void)state;
    for (gemmlet_type type = GEMMLET_F16; type <= GEMMLET_F64; type++) {
        struct draft p = choose(type, 64, 64, 64, 1);
        assert_true(fmax(p.cost.arithmetic, p.cost.traffic) < p.cost.total / 2);
        assert_true(p.cost.total < 10e-6 * H100_HERTZ);
    }
    /* One block waits for each of its tiles in turn, which is no load on memory. */
    struct plan_key deep = plan_key_of_shape(shape_of(GEMMLET_F32, 16, 16, 1 << 16, 1));
    deep.invariant = true;
    struct draft p = choose_for(deep);
    assert_true(p.cost.traffic < p.cost.total / 100);
}

static void check_deep_products(void)
{
    for (gemmlet_type type = GEMMLET_F16; type <= GEMMLET_F64; type++) {
        struct plan_key plan_key = plan_key_of_shape(shape_of(type, 64, 64, 1 << 18, 1));
        struct draft divided = choose_for(plan_key);
        plan_key.invariant = true;
        struct draft plain = choose_for(plan_key);
        /* A GeForce's f64 is so slow that a block for each few elements, whose threads divide k, keeps it
         * busy. */
        bool is_slow = type == GEMMLET_F64 && device->peaks && device->peaks->f64 == 2;
        assert_true(parts_of_k(&divided) > 1 || (is_slow && divided.plan.config.family == FAMILY_TINY));
        assert_int_equal(parts_of_k(&plain), 1);
        assert_true(divided.cost.total < plain.cost.total / 2);
    }
}

static void deep_products_divide_k_unless_invariant(void **state)
{
    (void)state;
    on_every_card(check_deep_products);
}

static void unaligned_sizes_are_no_cliff(void **state)
{
    (void)state;
    double even = choose(GEMMLET_BF16, 4096, 4096, 4096, 1).cost.total;
    for (int64_t size = 4088; size <= 4104; size++) {
        struct draft p = choose(GEMMLET_BF16, size, size, size, 1);
        assert_true(p.cost.total < 1.5 * even);
        assert_int_equal(p.plan.packs[OPERAND_A] && p.plan.packs[OPERAND_B], size % 8 != 0);
    }
}

/* ---- Extremes ---- */

static void assert_finite(void *context, const struct plan *plan, double cost)
{
    char text[GEMMLET_CONFIG_SIZE];
    config_format(&plan->config, text);
    if (!isfinite(cost) || cost <= 0)
        fail_msg("%s costs %g for %s", text, cost, (const char *)context);
}

static void check_extreme(struct shape shape)
{
    struct plan_key plan_key = plan_key_of_shape(shape);
    char name[SHAPE_NAME_SIZE];
    shape_name(&shape, name);
    const struct built_in_line *lines = device->lines;
    int count = device->line_count;
    for (int i = 0; i < count; i++)
        if (lines[i].types >> plan_key.type & 1)
            search_launches(device, &plan_key, &lines[i].config, assert_finite, name);
    struct draft p = choose_for(plan_key);
    assert_true(p.cost.arithmetic >= 0 && p.cost.arithmetic <= p.cost.total);
    assert_true(isfinite(p.cost.traffic) && p.cost.traffic > 0);
    if (shape.k > 0)
        assert_true(p.cost.traffic <= p.cost.total);
    else
        assert_true(parts_of_k(&p) == 1 && p.plan.scratch_bytes == 0);
}

static void check_extremes(void)
{
    const int64_t sizes[] = {0, 1, 67, (int64_t)1 << 31}, *end = sizes + COUNT_OF(sizes);
    for (gemmlet_type type = GEMMLET_F16; type <= GEMMLET_F64; type++)
        for (const int64_t *m = sizes + 1; m < end; m++)
            for (const int64_t *n = sizes + 1; n < end; n++)
                for (const int64_t *k = sizes; k < end; k++)
                    for (const int64_t *batch = sizes + 1; batch < end; batch++) {
                        struct shape shape = shape_of(type, *m, *n, *k, *batch);
                        if (shape_bytes(&shape) > 0x1p60)
                            continue;
                        check_extreme(shape);
                        shape.layout = (struct shape_layout){.a = GEMMLET_COL_MAJOR, .b = GEMMLET_ROW_MAJOR};
                        check_extreme(shape);
                        shape.type.precision = GEMMLET_PRECISION_SPLIT;
                        if (type == GEMMLET_F32)
                            check_extreme(shape);
                    }
}

static void extreme_sizes_have_finite_costs(void **state)
{
    (void)state;
    on_every_card(check_extremes);
}

/* A is just under 2^63 bytes, so its packed copy, whose rows are longer, would be over that. */
static void the_largest_input_is_packed_within_the_limit(void **state)
{
    (void)state;
    struct shape shape = shape_of(GEMMLET_F32, 1 << 30, 1, INT32_MAX, 1);
    shape.type.precision = GEMMLET_PRECISION_SPLIT;
    struct plan_key key = plan_key_of_shape(shape);
    struct config config;
    struct draft p;
    assert_int_equal(config_parse("multistage:tile=64x64x64,warps=2x2,stages=2,limbs=2", &config),
                     GEMMLET_OK);
    assert_int_equal(draft_plan(device, &key, &config, &p), GEMMLET_OK);
    assert_in_range(p.plan.scratch_bytes, 1, SCRATCH_CAP);
    assert_true(4.0 * (double)p.plan.panel_m * (double)p.plan.panel_k <= (double)p.plan.scratch_bytes);
}

/* Split f32 takes three 16-bit products, which a GeForce makes more slowly than one by FMA. */
static void each_gpu_is_planned_with_its_own_rates(void **state)
{
    (void)state;
    static const struct {
        const char *device, *isa;
        int limbs;
    } gpus[] = {{"emu:sm_80", "sm_80", 2},
                {"emu:sm_80", "sm_86", 1},
                {"emu:sm_89", "sm_89", 1},
                {"emu:sm_100", "sm_103", 2},
                {"emu:sm_120", "sm_121", 1}};
    struct shape shape = shape_of(GEMMLET_F32, 2048, 2048, 1024, 1);
    shape.type.precision = GEMMLET_PRECISION_SPLIT;
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        gemmlet_close(device);
        struct card card = {"", 108, 99, 40, 1.5e12, .resident = {0}};
        snprintf(card.emulator, sizeof card.emulator, "%s", gpus[i].device);
        device = card_open(&card);
        assert_non_null(device);
        snprintf(device->arch->info.isa, sizeof device->arch->info.isa, "%s", gpus[i].isa);
        device->peaks = peaks_of(&device->arch->info, device->target);
        assert_int_equal(choose_for(plan_key_of_shape(shape)).plan.config.limbs, gpus[i].limbs);
    }
}

/* ---- Random products ---- */

static struct plan_key draw_key(struct random *random)
{
    bool batched = random_between(random, 0, 3) == 0;
    int64_t unit = random_between(random, 0, 2) ? 8 << random_between(random, 0, 4) : 1, sizes[3];
    for (int i = 0; i < 3; i++)
        sizes[i] = round_up((int64_t)pow(batched ? 2048 : 40000, random_uniform(random)), unit);
    gemmlet_type type =
        random_between(random, 0, 1) ? GEMMLET_BF16 : random_between(random, GEMMLET_F16, GEMMLET_F64);
    struct shape shape =
        shape_of(type, sizes[0], sizes[1], sizes[2], batched ? random_between(random, 2, 999) : 1);
    shape.layout.a = random_between(random, 0, 1) ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
    shape.layout.b = random_between(random, 0, 1) ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
    if (type == GEMMLET_F32 && random_between(random, 0, 1))
        shape.type.precision = GEMMLET_PRECISION_SPLIT;
    shape.shared = batched ? (unsigned)random_between(random, 0, 2) : 0;
    shape.k = random_between(random, 0, 40) ? shape.k : 0;
    struct plan_key plan_key = plan_key_of_shape(shape);
    plan_key.scratch_limit >>= random_between(random, 0, 1) ? 0 : random_between(random, 1, 12);
    plan_key.invariant = random_between(random, 0, 9) == 0;
    return plan_key;
}

static void check_drawn_products(void)
{
    struct random random = {.seed = 5};
    for (int round = 0; round < 2000; round++) {
        struct plan_key plan_key = draw_key(&random);
        struct draft p = choose_for(plan_key);
        assert_true(isfinite(p.cost.total) && p.plan.scratch_bytes <= plan_key.scratch_limit);
        assert_true(!plan_key.invariant || (parts_of_k(&p) == 1 && p.plan.panel_k == plan_key.k));
    }
}

/* TF32 is a permission, so the planner must find for it what it would for f32. */
static void tf32_is_never_planned_slower_than_f32(void **state)
{
    (void)state;
    struct random random = {.seed = 6};
    double worst = 0;
    for (int round = 0; round < 2000; round++) {
        int64_t sizes[3], batch = random_between(&random, 0, 3) ? 1 : random_between(&random, 2, 999);
        for (int i = 0; i < 3; i++)
            sizes[i] = (int64_t)pow(batch > 1 ? 2048 : 40000, random_uniform(&random));
        struct shape shape = laid_out(shape_of(GEMMLET_F32, sizes[0], sizes[1], sizes[2], batch), round % 4);
        int cramp = round % 3 * 5;
        double costs[2];
        for (int i = 0; i < 2; i++, shape.type.precision = GEMMLET_PRECISION_TF32) {
            struct plan_key key = plan_key_of_shape(shape);
            key.scratch_limit >>= cramp;
            costs[i] = choose_for(key).cost.total;
        }
        worst = fmax(worst, costs[1] / costs[0]);
    }
    assert_true(worst < 1.02);
}

static void tf32_leaves_the_launch_of_f32_only_for_a_clear_gain(void **state)
{
    (void)state;
    struct random random = {.seed = 7};
    int stayed = 0, left = 0;
    for (int round = 0; round < 1000; round++) {
        int64_t sizes[3];
        for (int i = 0; i < 3; i++)
            sizes[i] = (int64_t)pow(64, random_uniform(&random));
        struct shape shape = laid_out(shape_of(GEMMLET_F32, sizes[0], sizes[1], sizes[2], 20000), round % 4);
        struct draft f32 = choose_for(plan_key_of_shape(shape));
        shape.type.precision = GEMMLET_PRECISION_TF32;
        struct draft tf32 = choose_for(plan_key_of_shape(shape));
        f32.plan.config.full = 1;
        bool stays = memcmp(&tf32.plan.config, &f32.plan.config, sizeof f32.plan.config) == 0;
        assert_true(stays || 1.2 * tf32.cost.total <= f32.cost.total);
        struct plan_key later = plan_key_of_shape(shape); /* as a complex product's next panel */
        later.follows_panel = true;
        later.is_full = !stays;
        assert_int_equal(choose_for(later).plan.config.full, !stays);
        stayed += stays;
        left += !stays;
    }
    assert_true(stayed > 0 && left > 0);
}

static void every_product_has_a_plan_within_its_limits(void **state)
{
    (void)state;
    on_every_card(check_drawn_products);
}

/* ---- Against a GPU's timings ---- */

static void choices_are_fast_on_held_out_shapes(void **state)
{
    (void)state;
    struct timings timings;
    assert_int_equal(timings_load(TIMINGS_FILE, &timings), GEMMLET_OK);
    struct score score = fit_score(&timings, true, &(union rate_list){built_in_rates});
    print_message("%zu shapes; held out, the regret is %.3f and the error %.3f\n", timings.count,
                  score.regret, score.error);
    assert_true(timings.count >= 1000 && timings.unusable < timings.samples / 100);
    assert_true(score.regret < 1.04 && score.error < 0.15);
    assert_true(RATE_COUNT <= 50);
    timings_free(&timings);
}

#define ON_H100(test) cmocka_unit_test_setup_teardown(test, open_h100, close_device)

int main(void)
{
    const struct CMUnitTest tests[] = {ON_H100(thin_products_stream_at_memorys_rate),
                                       ON_H100(each_gpu_is_planned_with_its_own_rates),
                                       ON_H100(tf32_is_never_planned_slower_than_f32),
                                       ON_H100(tf32_leaves_the_launch_of_f32_only_for_a_clear_gain),
                                       ON_H100(thin_and_deep_products_need_little_scratch),
                                       ON_H100(tf32_has_f32s_kernels_for_small_sides),
                                       ON_H100(shallow_serves_odd_rows_of_a_short_k),
                                       ON_H100(large_products_near_the_arithmetic_peak),
                                       ON_H100(small_products_are_bound_by_neither),
                                       ON_H100(deep_products_divide_k_unless_invariant),
                                       ON_H100(unaligned_sizes_are_no_cliff),
                                       ON_H100(extreme_sizes_have_finite_costs),
                                       ON_H100(the_largest_input_is_packed_within_the_limit),
                                       ON_H100(limbs_are_chosen_only_where_they_pay),
                                       ON_H100(every_product_has_a_plan_within_its_limits),
                                       cmocka_unit_test(choices_are_fast_on_held_out_shapes)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
