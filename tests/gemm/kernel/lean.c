/* What only lean kernels have: a main loop for each width, or activations in the linear epilogue. */
#include "gemm/family/variant.h"
#include "tests/support/suite/suite.h"
#include "tools/common/catalogue.h"

static struct variant lean_variant(const struct config *config, enum arch_type type)
{
    struct variant variant;
    MUST(variant_for(&(struct plan_key){.type = (int16_t)type, .c.type = (int32_t)type}, config,
                     device->target, &variant));
    return variant;
}

/* A few narrowed tiles side by side, of which a box of the first would reach into the second. */
static void check_width(struct config config, enum arch_type type, int layouts)
{
    int traits[TRAITS];
    draw_traits(traits);
    traits[TRAIT_LAYOUTS] = layouts;
    traits[TRAIT_INPUT_ALIGNMENT] = ALIGNED;
    config.swap = (int)draw(0, 1);
    config.cluster_m = draw(0, sized(1, 5)) == 0 ? 2 : 1;
    config.cluster_n = draw(0, sized(1, 5)) == 0 ? 2 : 1;
    config.split = draw(0, 4) == 0 ? 2 : 1;
    config.split = is_legal(&config, type) ? config.split : 1;
    int64_t n = draw(1, sized(4, 1)) * config.width + draw(1, config.width),
            m = draw(1, sized(3, 1) * config.tile_m);
    struct check_spec spec =
        forced_spec(&config, type, m, n, draw(1, sized(config.stages + 1, 2) * config.tile_k), traits);
    add_terms(&spec, draw(0, 1) ? draw_terms() & LINEAR_TERMS : 0);
    spec.batch = draw(0, 5) ? spec.batch : CHECK_ALIGNED_POINTERS;
    check_with(&config, &spec, (struct call){0});
}

/* A GPU runs every width in every layout. The emulator's main loops are one code, so it takes a layout for
 * each. */
static void every_width_is_right(void)
{
    struct config config = line_config(this_test->line);
    int narrowest = lean_variant(&config, this_test->type).narrowest;
    for (config.width = config.tile_n; config.width >= narrowest; config.width -= WIDTH_STEP)
        for (int layouts = 0; layouts < sized(4, 1); layouts++)
            check_width(config, this_test->type, emulated ? (int)draw(0, 3) : layouts);
}

/* A kernel with one main loop takes a width too, with any epilogue. */
static void any_kernel_takes_a_width(void)
{
    struct config configs[MAX_FAMILIES];
    for (int i = 0, count = smallest_configs(this_test->type, configs); i < count; i++) {
        configs[i].width = configs[i].tile_n - WIDTH_STEP;
        for (int round = 0; round < sized(12, 3) && configs[i].family == FAMILY_WARPGROUP; round++) {
            struct check_spec spec = few_tiles_spec(&configs[i], this_test->type);
            add_terms(&spec, draw_terms());
            check_with(&configs[i], &spec, (struct call){0});
        }
    }
}

/* The line has no general epilogue, so a product that the linear one did not serve would be refused. */
static void activations_are_right(void)
{
    static const unsigned layers[] = {WITH_ACTIVATION,
                                      WITH_BIAS_N | WITH_SAVE_Z | WITH_ACTIVATION,
                                      WITH_DERIVATIVE,
                                      WITH_BIAS_M | WITH_DERIVATIVE,
                                      WITH_SAVE_Z | WITH_ADDEND | WITH_ACTIVATION,
                                      WITH_SAVE_Z};
    static const gemmlet_activation activations[] = {GEMMLET_ACTIVATION_GELU_TANH, GEMMLET_ACTIVATION_RELU,
                                                     GEMMLET_ACTIVATION_SILU};
    for (size_t i = 0; i < COUNT_OF(layers) * (size_t)sized(3, 1); i++) {
        struct config config = line_config(this_test->line);
        unsigned terms = layers[i % COUNT_OF(layers)];
        bool waves = draw(0, sized(1, 3)) == 0;
        config.split = !waves && draw(0, 3) == 0 ? 2 : 1;
        config.width = draw(0, 3) ? 0 : config.tile_n - 24;
        struct check_spec spec =
            waves ? waves_spec(&config, this_test->type) : few_tiles_spec(&config, this_test->type);
        if (spec.c.layout != GEMMLET_ROW_MAJOR)
            transpose_spec(&spec);
        spec.m = max64(spec.m, 2);
        spec.n = round_up(spec.n, 8);
        spec.c.type = spec.a.type;
        spec.beta = 0;
        if (terms & (WITH_ACTIVATION | WITH_DERIVATIVE))
            spec.activation = activations[(i + i / COUNT_OF(layers)) % COUNT_OF(activations)];
        add_terms(&spec, terms);
        struct check_matrix *matrices[] = {&spec.c, &spec.addend, &spec.save_z, &spec.derivative_at};
        for (size_t j = 0; j < COUNT_OF(matrices); j++) {
            if (!matrices[j]->type)
                continue;
            matrices[j]->layout = GEMMLET_ROW_MAJOR;
            matrices[j]->type = spec.c.type;
            align_matrix(matrices[j], spec.m, spec.n, ALIGNED);
        }
        check_product(&spec, (struct call){.config = spell(&config).text, .sample = waves && !emulated});
    }
}

void add_lean_tests(void)
{
    for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++) {
        for (enum arch_type type = ARCH_F16; type <= ARCH_BF16; type++) {
            struct config config = line_config(line);
            if (!config.lean || config.copiers || config.dequant ||
                !catalogue_serves(line, device->target, type) ||
                (emulated && (line - catalogue) % 2 == type % 2))
                continue;
            struct test *test =
                add_test(lean_variant(&config, type).activates ? activations_are_right : every_width_is_right,
                         "lean/%s/%s", line->config, kernel_type_name(type));
            test->line = line;
            test->type = type;
        }
    }
    if (device_has(ARCH_WARPGROUPS))
        add_typed_tests(any_kernel_takes_a_width, "lean/width");
}
