/* The calibration of the cost model, on timings made from rates that it does not know. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "core/arithmetic.h"
#include "gemm/plan/plan.h"
#include "tools/calibrate/card.h"
#include "tools/calibrate/fit.h"
#include "tools/common/random.h"
#include "tools/shapes/table.h"
#include "tools/tune/shapes.h"

#define HERTZ 2e9
#define HEADER "layout,m,n,k,batch,config,status,measured_us\n"
#define CONFIG "\"multistage:tile=64x64x64,warps=2x2,stages=3\""

static const struct card h100 = {"emu:sm_90a", 132,      227,
                                 50,           3.352e12, .resident = {0, 132, 66, 39, 30, 22, 17, 15, 15}};
static gemmlet_device *device;

static int open_device(void **state)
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

struct bench {
    union rate_list truth;
    struct random random;
    const struct shape *shape;
    struct plan_key plan_key;
    FILE *csv;
};

/* One launch in eight is timed, with 1% of noise; and one timing in a hundred is far off. */
static void time_launch(void *context, const struct plan *plan, double cost)
{
    (void)cost;
    struct bench *bench = context;
    if (random_between(&bench->random, 0, 7))
        return;
    struct draft p;
    assert_int_equal(draft_plan(device, &bench->plan_key, &plan->config, &p), GEMMLET_OK);
    double clocks = draft_cost(&bench->truth.named, &p).total;
    clocks *= exp(0.01 * random_normal(&bench->random)) * (random_between(&bench->random, 0, 99) ? 1 : 2);
    char config[GEMMLET_CONFIG_SIZE];
    config_format(&plan->config, config);
    const struct shape *s = bench->shape;
    fprintf(bench->csv, "%s,%lld,%lld,%lld,%lld,\"%s\",timed,%g\n", shape_layout_name(s->layout),
            (long long)s->m, (long long)s->n, (long long)s->k, (long long)s->batch, config,
            clocks / HERTZ * 1e6);
}

static void make_timings(struct timings *timings)
{
    struct bench bench = {.truth = {built_in_rates}, .random = {.seed = 3}};
    for (int r = 0; r < RATE_COUNT; r++)
        bench.truth.at[r] *= exp(0.6 * random_normal(&bench.random));

    char *text;
    size_t bytes;
    bench.csv = open_memstream(&text, &bytes);
    assert_non_null(bench.csv);
    fputs(HEADER, bench.csv);
    struct shape_list list;
    struct shape_source source = SHAPE_SOURCE_DEFAULT;
    source.random = 160;
    assert_int_equal(shapes_draw(&source, false, false, &list), GEMMLET_OK);
    const struct built_in_line *lines = device->lines;
    int count = device->line_count;
    for (bench.shape = list.shapes; bench.shape < list.shapes + list.count; bench.shape++) {
        assert_int_equal(model_plan_key(device, bench.shape, 64 << 20, &bench.plan_key), GEMMLET_OK);
        for (int i = 0; i < count; i++)
            if (lines[i].types >> GEMMLET_BF16 & 1)
                search_launches(device, &bench.plan_key, &lines[i].config, time_launch, &bench);
    }
    fclose(bench.csv);
    assert_int_equal(timings_parse(device, HERTZ, SCRATCH_CAP, "made.csv", text, timings), GEMMLET_OK);
    assert_int_equal(timings->unusable, 0);
    shape_list_free(&list);
    free(text);
}

static void fits_carry_over_to_held_out_shapes(void **state)
{
    (void)state;
    struct timings timings = {0};
    make_timings(&timings);
    union rate_list rates = {built_in_rates}, only_choices = rates;
    struct score before = fit_score(&timings, true, &rates);
    assert_int_equal(fit_rates(&timings, FIT_TIMES, 6, &rates), GEMMLET_OK);
    assert_true(fit_score(&timings, true, &rates).error < 0.04);
    assert_int_equal(fit_rates(&timings, FIT_CHOICES, 2, &rates), GEMMLET_OK);
    struct score after = fit_score(&timings, true, &rates);
    print_message("regret %.3f to %.3f, error %.3f to %.3f\n", before.regret, after.regret, before.error,
                  after.error);
    assert_true(before.error > 0.1 && after.error < 0.04);
    assert_true(after.regret - 1 < (before.regret - 1) / 2);
    assert_true(rates.named.fma == built_in_rates.fma); /* which no bf16 kernel uses */

    double regret = fit_score(&timings, false, &only_choices).regret;
    assert_int_equal(fit_rates(&timings, FIT_CHOICES, 8, &only_choices), GEMMLET_OK);
    assert_true(fit_score(&timings, false, &only_choices).regret - 1 < (regret - 1) / 2);
    timings_free(&timings);
}

static void held_out_shapes_take_no_part(void **state)
{
    (void)state;
    struct timings timings = {0};
    make_timings(&timings);
    union rate_list rates = {built_in_rates}, again = rates;
    assert_int_equal(fit_rates(&timings, FIT_TIMES, 1, &rates), GEMMLET_OK);
    for (size_t i = 0; i < timings.count; i += HELD_OUT_EVERY)
        for (size_t j = 0; j < timings.heats[i].count; j++)
            timings.heats[i].samples[j].measured += 1;
    assert_int_equal(fit_rates(&timings, FIT_TIMES, 1, &again), GEMMLET_OK);
    for (int r = 0; r < RATE_COUNT; r++)
        assert_true(rates.at[r] == again.at[r]);
    assert_true(fit_score(&timings, true, &rates).error > 0.5);
    timings_free(&timings);
}

static void timed_rows_are_grouped_by_shape(void **state)
{
    (void)state;
    const char *text = HEADER "nt,64,64,64,1," CONFIG ",timed,2\n"
                              "nt,64,64,64,1," CONFIG ",wrong,\n"
                              "nn,64,64,64,1," CONFIG ",timed,9\n"
                              "\n" HEADER "nt,64,64,64,1," CONFIG ",timed,3\n"
                              "nt,64,64,64,1,\"multistage:tile=63x64x64,warps=2x2,stages=3\",timed,1\n";
    struct timings t = {0};
    assert_int_equal(timings_parse(device, HERTZ, SCRATCH_CAP, "t.csv", text, &t), GEMMLET_OK);
    assert_true(t.count == 2 && t.samples == 3 && t.unusable == 1 && t.heats[0].count == 2);
    assert_float_equal(exp(t.heats[0].samples[0].measured), 4000, 0.01);
    assert_float_equal(exp(t.heats[0].samples[1].regret), 1.5, 1e-6);
    union rate_list rates = {built_in_rates};
    assert_int_equal(fit_rates(&t, FIT_TIMES, 1, &rates), GEMMLET_ERROR_FILE);
    assert_non_null(strstr(gemmlet_last_error(), "2 shapes, but a fit needs at least 8"));
    timings_free(&t);
}

static void bad_timings_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "t.csv:1: the header has no column config"},
        {"m,n,k,config,status\n", "t.csv:1: the header has no column measured_us"},
        {HEADER "nt,64,64\n", "t.csv:2: the row ends at cell 3"},
        {HEADER "nt,64,64,64,1," CONFIG ",timed,soon\n", "t.csv:2: measured_us is 'soon'"},
        {HEADER "nt,64,64,64,1," CONFIG ",timed,0\n", "t.csv:2: measured_us is '0'"},
        {HEADER "\nnt,0,64,64,1," CONFIG ",timed,1\n", "t.csv:3: m: 0 is below"},
        {HEADER "nt,64,64,64,1,fastest,timed,1\n", "fastest"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct timings timings = {0};
        assert_int_not_equal(timings_parse(device, HERTZ, SCRATCH_CAP, "t.csv", cases[i][0], &timings),
                             GEMMLET_OK);
        if (!strstr(gemmlet_last_error(), cases[i][1]))
            fail_msg("'%s' lacks '%s'", gemmlet_last_error(), cases[i][1]);
        timings_free(&timings);
    }
}

static void only_the_values_are_rewritten(void **state)
{
    (void)state;
    char *text, *changed, *restored;
    union rate_list usual = {built_in_rates}, rates = usual;
    rates.named.memory_write = 1.23456;
    rates.named.launch = 98765;
    rates_round(&rates);
    assert_int_equal(table_load(RATES_FILE, &text), GEMMLET_OK);
    assert_int_equal(rates_rewrite(text, &rates, &changed), GEMMLET_OK);
    assert_true(strstr(changed, "X(memory_write, 1.23) ") && strstr(changed, "X(launch, 98800) "));
    assert_int_equal(rates_rewrite(changed, &usual, &restored), GEMMLET_OK);
    assert_string_equal(restored, text);
    free(restored);
    free(changed);
    free(text);
    assert_int_equal(rates_rewrite("X(wgmma, 1)", &rates, &changed), GEMMLET_ERROR_FILE);
    assert_null(changed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fits_carry_over_to_held_out_shapes), cmocka_unit_test(held_out_shapes_take_no_part),
        cmocka_unit_test(timed_rows_are_grouped_by_shape), cmocka_unit_test(bad_timings_are_refused),
        cmocka_unit_test(only_the_values_are_rewritten)};
    return cmocka_run_group_tests(tests, open_device, close_device) != 0;
}
