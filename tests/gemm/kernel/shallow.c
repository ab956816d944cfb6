/* The shallow family, whose warps move their columns to C's alignment. Every target can run it, though only
 * sm_90a has it built in. */
#include "tests/support/suite/suite.h"
#include "tools/common/compiler.h"

/* Two passes to a tile. */
static struct config smallest_config(enum arch_type type)
{
    if (kernels_can_compile(device) != GEMMLET_OK)
        skip();
    struct config config;
    int across = 16 / arch_type_bytes(type);
    MUST(config_parse("shallow:tile=1x1x8,warps=1x1,stages=4", &config));
    config.warps_m = across;
    config.tile_m = 2 * config.stages * config.warps_m;
    config.tile_n = across * arch_target_describe(device->target).lanes;
    return config;
}

/* A row's last elements belong to the first tile if n is just short of whole tiles. The addend may be
 * misaligned otherwise than C. */
static void every_alignment_and_edge(void)
{
    struct config config = smallest_config(this_test->type);
    int64_t across = config.warps_m;
    for (int64_t round = 0; round < across * across * sized(6, 2); round++) {
        int traits[TRAITS];
        draw_traits(traits);
        traits[TRAIT_C_TYPE] = traits[TRAIT_C_LAYOUT] = 0;
        int64_t n = round % 5 == 4 ? draw(1, across) : draw(1, 2) * config.tile_n + draw(-across, 1);
        struct check_spec spec = forced_spec(&config, this_test->type, draw(1, config.tile_m + across), n,
                                             draw(1, config.tile_k + 2), traits);
        spec.c.offset = round % across;
        spec.c.pad = round / across % across;
        if (spec.beta != 0 && draw(0, 1)) {
            spec.addend = spec.c;
            spec.addend.pad += draw(0, 1);
            spec.addend.offset += draw(0, 1);
        }
        add_terms(&spec, draw(0, 2) ? 0 : WITH_BIAS_N);
        spec.batch = draw(0, 4) ? spec.batch : CHECK_POINTERS;
        check_with(&config, &spec, (struct call){.prepare = true});
    }
}

static void other_epilogues_are_right(void)
{
    struct config config = smallest_config(this_test->type);
    for (int round = 0; round < sized(24, 4); round++) {
        config.swap = round % 2;
        struct check_spec spec = few_tiles_spec(&config, this_test->type);
        add_terms(&spec, draw_terms());
        check_with(&config, &spec, (struct call){.prepare = true});
    }
}

void add_shallow_tests(void)
{
    for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++) {
        const char *name = kernel_type_name(type);
        if (!name || !device_takes(type) || arch_type_bytes(type) == 1 || type == ARCH_TF32)
            continue;
        add_test(every_alignment_and_edge, "shallow/every_alignment_and_edge/%s", name)->type = type;
        add_test(other_epilogues_are_right, "shallow/other_epilogues_are_right/%s", name)->type = type;
    }
}
