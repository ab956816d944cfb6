/* Any legal configuration must be right, not only the catalogue's, since a tuning file may name any. */
#include "gemm/family/variant.h"
#include "gemm/module/kernels.h"
#include "tests/support/suite/suite.h"
#include "tools/common/catalogue.h"
#include "tools/common/compiler.h"

enum { ATTEMPTS = 600000 };

static int power_of_two(int least, int most)
{
    return 1 << draw(__builtin_ctz((unsigned)least), __builtin_ctz((unsigned)most));
}

/* These know nothing of any family's constraints, so they also reach what the tuner's table leaves out. */
static struct config draw_kernel(int family, bool gated, int limbs)
{
    bool is_tiny = family == FAMILY_TINY, has_tma = family == FAMILY_WARPGROUP;
    int shortest = family == FAMILY_STREAMING ? 2 : 8;
    return (struct config){
        .family = family,
        .tile_m = is_tiny      ? power_of_two(1, 32)
                  : draw(0, 1) ? power_of_two(shortest, 512)
                               : 64 * (int)draw(1, 4),
        .tile_n = is_tiny      ? power_of_two(1, 16)
                  : draw(0, 1) ? power_of_two(shortest, 512)
                               : 16 * (int)draw(1, 16),
        .tile_k = limbs > 1 ? 64 : power_of_two(1, 512),
        .warps_m = draw(0, 1) ? power_of_two(1, 32) : (int)draw(1, 16),
        .warps_n = draw(0, 1) ? power_of_two(1, 16) : 1,
        .stages = draw(0, 2) ? (int)draw(2, 10) : 2,
        .teams = draw(0, 1) ? (int)draw(1, 8) : 1,
        .load_a = (int)draw(ARCH_LOAD_DEFAULT, ARCH_LOAD_NO_ALLOCATE),
        .load_b = (int)draw(ARCH_LOAD_DEFAULT, ARCH_LOAD_NO_ALLOCATE),
        .store_c = (int)draw(ARCH_STORE_DEFAULT, ARCH_STORE_VOLATILE),
        .gated = gated,
        .limbs = limbs,
        .lean = has_tma && draw(0, 2) == 0,
        .copiers = has_tma && draw(0, 2) == 0,
        .swap = gated && family == FAMILY_STREAMING,
        .cluster_m = 1,
        .cluster_n = 1,
        .cluster_k = 1,
        .split = 1,
        .band = 1,
    };
}

static void draw_launch(struct config *config)
{
    config->cluster_m = draw(0, 2) ? 1 : power_of_two(2, 8);
    config->cluster_n = draw(0, 2) ? 1 : power_of_two(2, 8);
    config->cluster_k = draw(0, 2) ? 1 : (int)draw(2, 8);
    config->split = draw(0, 1) ? 1 : (int)draw(2, 5);
    config->band = (int)draw(1, 20);
    config->swap = config->gated ? config->swap : (int)draw(0, 1);
    config->width = draw(0, 2) ? 0 : (int)max64(config->tile_n - 8 * draw(0, 8), 0);
    config->pack = draw(0, 3) == 0;
}

static bool fits(const struct config *config, enum arch_type type)
{
    struct variant variant;
    return variant_derive(config, device->target, type, true, true, &variant) == GEMMLET_OK &&
           variant.shared_bytes <= device->arch->info.block_shared_bytes &&
           grid_of(device->arch, config, &variant, 1, 1, 1, 0).wave > 0;
}

/* The emulator affords many blocks only if they are small. */
static bool is_affordable(const struct config *c)
{
    int64_t blocks = (int64_t)c->cluster_m * c->cluster_n * c->cluster_k * c->split;
    return !emulated || blocks == 1 || blocks * c->tile_m * c->tile_n * c->tile_k <= 4 << 20;
}

static bool in_catalogue(int family, enum arch_type type, bool gated, int limbs)
{
    for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++)
        if (dense_line_serves(line, device->target, type) && line_config(line).family == family &&
            line_config(line).gated == gated && line_config(line).limbs == limbs)
            return true;
    return false;
}

static void check_drawn(int family, enum arch_type type, bool gated, int limbs)
{
    struct config config = draw_kernel(family, gated, limbs);
    for (int attempt = 0; !fits(&config, type); attempt++) {
        assert_true(attempt < ATTEMPTS);
        config = draw_kernel(family, gated, limbs);
        config.carry = type == ARCH_I8 && draw(0, 2) == 0;
        config.full = type == ARCH_TF32 && draw(0, 2) == 0;
        config.tensor = (type == ARCH_F32 || config.full) && draw(0, 2) == 0;
    }
    do
        draw_launch(&config);
    while (!fits(&config, type) || !is_affordable(&config));
    struct check_spec spec = few_tiles_spec(&config, type);
    if (draw(0, 1))
        add_terms(&spec, draw_terms());
    if (config.lean && draw(0, 2))
        keep_usual(&spec, config.swap);
    if (draw(0, 5) == 0)
        spec.batch = draw(0, 1) ? CHECK_POINTERS : CHECK_ALIGNED_POINTERS;
    check_with(&config, &spec, (struct call){.prepare = true});
}

static void legal_configurations_are_right(void)
{
    if (kernels_can_compile(device) != GEMMLET_OK)
        skip();
    int family = this_test->variation;
    /* A GPU has to compile each. */
    for (int i = 0; i < sized(1, 12) && in_catalogue(family, this_test->type, false, 1); i++)
        check_drawn(family, this_test->type, false, 1);
    for (int i = 0; i < sized(1, 6) && in_catalogue(family, this_test->type, true, 1); i++)
        check_drawn(family, this_test->type, true, 1);
    for (int i = 0; i < sized(1, 8) && in_catalogue(family, this_test->type, false, 2); i++)
        check_drawn(family, this_test->type, false, 2);
}

/* ---- An epilogue of the user's own, whose kernels are compiled too ---- */

static const char soft_cap_text[] =
    "gemmlet_real gemmlet_epilogue(gemmlet_real z, int64_t row, int64_t col, int64_t entry, const void *data)\n"
    "{\n"
    "    return gemmlet_tanh(z / 4) * ((gemmlet_real)(8 + (row * 3 + col * 5 + entry * 7) % 11) / 4);\n"
    "}\n";

static double soft_cap(double z, int64_t row, int64_t column, int64_t entry, const void *data)
{
    (void)data;
    return tanh(z / 4) * (double)(8 + (row * 3 + column * 5 + entry * 7) % 11) / 4;
}

static void add_own_epilogue(struct check_spec *spec)
{
    unsigned terms = draw_terms() & ~(unsigned)(WITH_ACTIVATION | WITH_DERIVATIVE);
    spec->c.type = spec->c.type == GEMMLET_I32 ? GEMMLET_F32 : spec->c.type;
    spec->count = draw(2, 3);
    add_terms(spec, terms | (this_test->variation ? WITH_GATE : 0));
    tame_alpha(spec);
    /* The manual's error for gemmlet_tanh, and one rounding. In f64 the host has as much again. */
    spec->own = (struct check_function){soft_cap, soft_cap_text, 18.0 / 16,
                                        1.125 * (spec->c.type == GEMMLET_F64 ? 0x1p-49 : 0x1p-21)};
}

/* The function must get the caller's coordinates in every panel. */
static void own_epilogue_among_other_terms(void)
{
    if (kernels_can_compile(device) != GEMMLET_OK)
        skip();
    check_panels(ARCH_BF16, add_own_epilogue);
    for (int i = 0; i < sized(0, 6); i++) {
        struct check_spec spec = small_spec(draw_type());
        add_own_epilogue(&spec);
        check_launches(&spec);
    }
}

void add_random_config_tests(void)
{
    add_test(own_epilogue_among_other_terms, "random/own_epilogue/plain");
    add_test(own_epilogue_among_other_terms, "random/own_epilogue/gated")->variation = 1;
    for (int family = 1; family < FAMILY_PACK; family++)
        for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++)
            if (in_catalogue(family, type, false, 1) || in_catalogue(family, type, false, 2)) {
                struct test *test = add_test(legal_configurations_are_right, "random/%s/%s",
                                             family_name(family), kernel_type_name(type));
                test->type = type;
                test->variation = family;
            }
}
