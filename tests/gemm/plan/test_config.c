/* The spelling of configurations, and the catalogue as data. No device is needed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "core/arithmetic.h"
#include "gemm/config/config.h"
#include "gemm/family/variant.h"
#include "gemm/problem/types.h"
#include "tools/common/catalogue.h"
#include "tools/common/random.h"

#define KERNEL "warpgroup:tile=128x256x64,warps=8x1,stages=4"

static struct config parsed(const char *text)
{
    struct config config;
    if (config_parse(text, &config) != GEMMLET_OK)
        fail_msg("%s: %s", text, gemmlet_last_error());
    return config;
}

static void each_parameter_reaches_its_field(void **state)
{
    (void)state;
    struct config config = parsed(KERNEL ",teams=2,cluster=4x2x3,split=5,band=7,swap=1");
    const int found[] = {config.tile_m, config.tile_n, config.tile_k,    config.warps_m,   config.warps_n,
                         config.stages, config.teams,  config.cluster_m, config.cluster_n, config.cluster_k,
                         config.split,  config.band,   config.swap};
    const int expected[] = {128, 256, 64, 8, 1, 4, 2, 4, 2, 3, 5, 7, 1};
    assert_memory_equal(found, expected, sizeof expected);
    assert_int_equal(config.family, FAMILY_WARPGROUP);
    assert_string_equal(family_name(config.family), "warpgroup");
}

static void defaults_are_left_out_and_order_is_free(void **state)
{
    (void)state;
    struct config config =
        parsed("warpgroup:swap=0,stages=4,split=1,warps=8x1,cluster=1x1x1,tile=128x256x64");
    char text[GEMMLET_CONFIG_SIZE];
    config_format(&config, text);
    assert_string_equal(text, KERNEL);
}

static void any_configuration_survives_its_spelling(void **state)
{
    (void)state;
    struct random random = {.seed = 1};
    for (int i = 0; i < 2000; i++) {
        struct config config = parsed(catalogue[i % catalogue_size].config);
        int *counts[] = {&config.tile_m,    &config.tile_n,    &config.tile_k, &config.warps_m,
                         &config.warps_n,   &config.stages,    &config.teams,  &config.cluster_m,
                         &config.cluster_n, &config.cluster_k, &config.split,  &config.band};
        for (size_t j = 0; j < COUNT_OF(counts); j++)
            *counts[j] = (int)random_between(&random, 1, i % 2 ? 2 : 999);
        config.swap = (int)random_between(&random, 0, 1);
        config.pack = (int)random_between(&random, 0, 1);
        config.load_a = (int)random_between(&random, 0, ARCH_LOAD_NO_ALLOCATE);
        config.load_b = (int)random_between(&random, 0, ARCH_LOAD_NO_ALLOCATE);
        config.store_c = (int)random_between(&random, 0, ARCH_STORE_VOLATILE);
        char text[GEMMLET_CONFIG_SIZE];
        config_format(&config, text);
        struct config again = parsed(text);
        assert_memory_equal(&again, &config, sizeof config);
    }
}

static void misspellings_are_named(void **state)
{
    (void)state;
    static const char *const wrong[][2] = {
        {"", ""},
        {"warpgroups:tile=128x256x64,warps=8x1,stages=4", "warpgroups"},
        {"warp:tile=128x256x64,warps=8x1,stages=4", "warp"},
        {"warpgroup:tile=128x256,warps=8x1,stages=4", "tile"},
        {"warpgroup:tile=128x256x64x2,warps=8x1,stages=4", "tile"},
        {KERNEL ",colour=3", "colour"},
        {KERNEL ",spl=3", "spl"},
        {KERNEL ",split", "split"},
        {KERNEL ",split=", "split"},
        {KERNEL ",split=two", "split"},
        {KERNEL ",split=2.5", "split"},
        {KERNEL ",split=-2", "split"},
        {KERNEL ",split=4294967298", "split"},
        {KERNEL ",split=99999999999999999999999", "split"},
        {KERNEL ",cluster=2x1x", "cluster"},
        {KERNEL ",stages=5", "stages"},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct config config;
        gemmlet_status status = config_parse(wrong[i][0], &config);
        if (status != GEMMLET_ERROR_ARGUMENT || !strstr(gemmlet_last_error(), wrong[i][1]))
            fail_msg("\"%s\" gives %s: %s", wrong[i][0], gemmlet_status_string(status), gemmlet_last_error());
    }
}

static void launch_parameters_do_not_choose_the_kernel(void **state)
{
    (void)state;
    const struct config plain = parsed(KERNEL),
                        launched = parsed(KERNEL ",cluster=2x2x2,split=3,band=4,swap=1,pack=1");
    assert_true(config_same_kernel(&plain, &launched));
    struct config other;
    int *fields[] = {&other.family,  &other.tile_m,  &other.tile_n, &other.tile_k,
                     &other.warps_m, &other.warps_n, &other.stages, &other.teams,
                     &other.load_a,  &other.load_b,  &other.store_c};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        other = plain;
        ++*fields[i];
        assert_false(config_same_kernel(&plain, &other));
    }
}

static void lines_are_distinct_and_spelled_the_one_way(void **state)
{
    (void)state;
    for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++) {
        struct config config = parsed(line->config);
        char text[GEMMLET_CONFIG_SIZE];
        config_format(&config, text);
        assert_string_equal(text, line->config);
        assert_true(line->targets != 0 && line->targets >> ARCH_TARGET_COUNT == 0 && line->types != 0);
        assert_true(config.cluster_m * config.cluster_n * config.cluster_k * config.split == 1 &&
                    !config.swap);
        for (const struct catalogue_line *other = catalogue; other < line; other++)
            if (line->targets & other->targets && line->types & other->types)
                assert_string_not_equal(line->config, other->config);
    }
}

/* That family takes any alignment without scratch memory. */
static void every_target_has_a_multistage_line_for_every_type(void **state)
{
    (void)state;
    for (enum arch_target target = 0; target < ARCH_TARGET_COUNT; target++)
        for (int kind = 0; kind < 2 * ARCH_TF32; kind++) {
            enum arch_type type = (enum arch_type)(ARCH_F16 + kind / 2);
            struct arch_target_info info = arch_target_describe(target);
            bool found = false,
                 wanted = kernel_type_name(type) && target_multiplies(&info, type) == GEMMLET_OK;
            for (int i = 0; i < catalogue_size; i++) {
                struct config config = parsed(catalogue[i].config);
                found |= catalogue_serves(&catalogue[i], target, type) &&
                         config.family == FAMILY_MULTISTAGE && config.gated == kind % 2;
            }
            if (found != wanted)
                fail_msg("%s has %s for type %d with gated=%d", info.name, found ? "one" : "none", (int)type,
                         kind % 2);
        }
}

/* The build holds a kernel's registers to what its `blocks` allow, and fails it if it then spills. */
static void cdnas_main_tiles_keep_two_waves_on_a_simd(void **state)
{
    (void)state;
    static const struct {
        enum arch_target target;
        enum arch_type type;
        int operations; /* for each byte that the largest tile loads */
    } cases[] = {{ARCH_GFX90A, ARCH_F16, 64},
                 {ARCH_GFX942, ARCH_F16, 128},
                 {ARCH_GFX942, ARCH_BF16, 128},
                 {ARCH_GFX950, ARCH_F16, 128},
                 {ARCH_GFX950, ARCH_BF16, 128}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int most = 0;
        for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++) {
            struct config c = parsed(line->config);
            struct variant v;
            if (!dense_line_serves(line, cases[i].target, cases[i].type) || c.family != FAMILY_MULTISTAGE ||
                c.gated)
                continue;
            assert_int_equal(variant_derive(&c, cases[i].target, cases[i].type, false, false, &v),
                             GEMMLET_OK);
            assert_true(v.blocks * v.threads >= 2 * 4 * 64);
            most = (int)max64(most, c.tile_m * c.tile_n / (c.tile_m + c.tile_n));
        }
        assert_int_equal(most, cases[i].operations);
    }
}

static void a_narrow_streaming_tile_that_is_too_tall_says_so(void **state)
{
    (void)state;
    struct config c = parsed("streaming:tile=512x4x64,warps=4x1,stages=2");
    struct variant v;
    assert_int_equal(variant_derive(&c, ARCH_SM_90A, ARCH_F32, true, true, &v), GEMMLET_ERROR_ARGUMENT);
    assert_non_null(strstr(gemmlet_last_error(), "the tile's m is 512, but"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_parameter_reaches_its_field),
        cmocka_unit_test(defaults_are_left_out_and_order_is_free),
        cmocka_unit_test(any_configuration_survives_its_spelling),
        cmocka_unit_test(misspellings_are_named),
        cmocka_unit_test(launch_parameters_do_not_choose_the_kernel),
        cmocka_unit_test(lines_are_distinct_and_spelled_the_one_way),
        cmocka_unit_test(a_narrow_streaming_tile_that_is_too_tall_says_so),
        cmocka_unit_test(cdnas_main_tiles_keep_two_waves_on_a_simd),
        cmocka_unit_test(every_target_has_a_multistage_line_for_every_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
