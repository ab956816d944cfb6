/* The tiny family's lines, on products with many more tiles than a block has threads. */
#include "tests/support/suite/suite.h"
#include "tools/common/catalogue.h"

static void many_tiles_are_right(void)
{
    struct config config = line_config(this_test->line);
    for (int round = 0; round < sized(24, 6); round++) {
        int traits[TRAITS];
        draw_traits(traits);
        config.swap = (int)draw(0, 1);
        int64_t side = draw(1, sized(40, 12)), other = draw(1, sized(400, 40) / (config.tile_k > 1 ? 4 : 1));
        int64_t k = draw(1, (int64_t)3 * config.stages * config.tile_k);
        struct check_spec spec = round % 2 ? forced_spec(&config, this_test->type, side, other, k, traits)
                                           : forced_spec(&config, this_test->type, other, side, k, traits);
        spec.count *= spec.count > 1 ? draw(1, sized(50, 3)) : 1;
        add_terms(&spec, round % 3 == 0 ? draw_terms() : 0);
        spec.batch = draw(0, 4) ? spec.batch : CHECK_POINTERS;
        check_with(&config, &spec, (struct call){0});
    }
}

void add_tiny_tests(void)
{
    for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++)
        for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++)
            if (catalogue_serves(line, device->target, type) && line_config(line).family == FAMILY_TINY) {
                struct test *test =
                    add_test(many_tiles_are_right, "tiny/%s/%s", line->config, kernel_type_name(type));
                test->line = line;
                test->type = type;
            }
}
