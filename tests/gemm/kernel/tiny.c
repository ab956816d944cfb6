/* The tiny family, on products with many more tiles than a block has threads, and with many more slices. */
#include <string.h>

#include "tests/support/suite/suite.h"
#include "tools/common/catalogue.h"
#include "tools/common/compiler.h"

static void many_tiles_are_right(void)
{
    struct config config = line_config(this_test->line);
    for (int round = 0; round < sized(24, 6); round++) {
        int traits[TRAITS];
        draw_traits(traits);
        config.swap = (int)draw(0, 1);
        int64_t side = draw(1, sized(40, 12)), other = draw(1, sized(400, 40) / (config.tile_k > 1 ? 4 : 1));
        int64_t k = draw(1, (int64_t)3 * config.stages * config.tile_k);
        other =
            config.tile_k > 64 ? min64(other, sized(100, 2)) : other; /* a tile then takes a whole block */
        struct check_spec spec = round % 2 ? forced_spec(&config, this_test->type, side, other, k, traits)
                                           : forced_spec(&config, this_test->type, other, side, k, traits);
        spec.count *= spec.count > 1 ? draw(1, sized(50, 3)) : 1;
        add_terms(&spec, round % 3 == 0 ? draw_terms() : 0);
        spec.batch = draw(0, 4) ? spec.batch : CHECK_POINTERS;
        check_with(&config, &spec, (struct call){0});
    }
}

/* Tiles that a block shares, which every target can run though not all have them built in. */
static struct config deep_config(enum arch_type type)
{
    struct config config;
    MUST(config_parse("tiny:tile=1x1x128,warps=1x1,stages=2", &config));
    config.tile_m <<= draw(0, 1);
    config.tile_n = arch_type_bytes(type) == 1 || draw(0, 1) ? 1 : 16 / arch_type_bytes(type);
    config.tile_k <<= draw(0, 1);
    config.warps_m = config.tile_k / arch_target_describe(device->target).lanes;
    config.stages = (int)draw(2, 4);
    config.swap = (int)draw(0, 1);
    return config;
}

/* From fewer slices than the block has threads to several for each, with some left empty by a short k. */
static void deep_tiles_are_right(void)
{
    if (kernels_can_compile(device) != GEMMLET_OK)
        skip();
    for (int round = 0; round < 12; round++) {
        struct config config = deep_config(this_test->type);
        bool many = round == 0;
        config.full = this_test->type == ARCH_TF32;
        config.split = (int)(many ? draw(config.tile_k + 1, sized(4096, 2 * config.tile_k)) : draw(1, 9));
        int traits[TRAITS];
        draw_traits(traits);
        traits[TRAIT_BATCH] *= !many;
        int64_t k = many ? (int64_t)config.split * config.tile_k + draw(-200, 200)
                         : draw(1, (int64_t)config.split * config.tile_k * 5);
        int64_t m = draw(1, config.tile_m + 4 * !many), n = draw(1, config.tile_n + 4 * !many);
        struct check_spec spec = forced_spec(&config, this_test->type, m, n, k, traits);
        add_terms(&spec, round % 3 == 1 ? draw_terms() : 0);
        spec.batch = round % 4 == 2 ? CHECK_POINTERS : spec.batch;
        check_with(&config, &spec, (struct call){.prepare = true});
    }
}

/* Whichever slice arrives last, and whatever an earlier call has left in the workspace. */
static void slices_add_in_one_order(void)
{
    if (kernels_can_compile(device) != GEMMLET_OK)
        skip();
    struct config config = deep_config(ARCH_F32);
    config.split = (int)sized(1000, 40);
    struct check_spec spec = typed_spec(ARCH_F32, 2, 2, (int64_t)config.split * config.tile_k + 77);
    spec.fill = CHECK_RANDOM;
    struct check *check = make_check(&spec);
    struct config_text spelling = spell(&config);
    uint32_t first[4], again[4];
    for (int round = 0; round < sized(50, 5); round++) {
        MUST(check_reset(check));
        run_check(check, &spec,
                  (struct call){.config = spelling.text, .prepare = true, .workspace = round % 2});
        MUST(gemmlet_download(device, again, check_args(check).c.data, sizeof again));
        if (round == 0)
            memcpy(first, again, sizeof first);
        assert_memory_equal(first, again, sizeof first);
    }
    check_destroy(check);
}

void add_tiny_tests(void)
{
    ADD_TEST("tiny", slices_add_in_one_order);
    ADD_TYPED_TESTS("tiny", deep_tiles_are_right);
    for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++)
        for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++)
            if (catalogue_serves(line, device->target, type) && line_config(line).family == FAMILY_TINY) {
                struct test *test =
                    add_test(many_tiles_are_right, "tiny/%s/%s", line->config, kernel_type_name(type));
                test->line = line;
                test->type = type;
            }
}
