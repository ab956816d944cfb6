/* Any legal configuration must be right, not only the catalogue's, since a tuning file may name any. */
#include "gemm/derive.h"
#include "gemm/kernels.h"
#include "tests/gemm/forced.h"

enum { ATTEMPTS = 600000 };

static int power_of_two(int least, int most)
{
    return 1 << draw(__builtin_ctz((unsigned)least), __builtin_ctz((unsigned)most));
}

/* These know nothing of any family's constraints, so they also reach what the tuner's table leaves out. */
static struct config draw_kernel(int family)
{
    return (struct config){
        .family = family,
        .tile_m = draw(0, 1) ? power_of_two(8, 512) : 64 * (int)draw(1, 4),
        .tile_n = draw(0, 1) ? power_of_two(8, 512) : 16 * (int)draw(1, 16),
        .tile_k = power_of_two(2, 512),
        .warps_m = draw(0, 1) ? power_of_two(1, 32) : (int)draw(1, 16),
        .warps_n = draw(0, 1) ? power_of_two(1, 16) : 1,
        .stages = draw(0, 2) ? (int)draw(2, 10) : 2,
        .teams = draw(0, 1) ? (int)draw(1, 8) : 1,
        .load_a = (int)draw(ARCH_LOAD_DEFAULT, ARCH_LOAD_NO_ALLOCATE),
        .load_b = (int)draw(ARCH_LOAD_DEFAULT, ARCH_LOAD_NO_ALLOCATE),
        .store_c = (int)draw(ARCH_STORE_DEFAULT, ARCH_STORE_VOLATILE),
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
    config->swap = (int)draw(0, 1);
    config->pack = draw(0, 3) == 0;
}

static bool fits(const struct config *config, gemmlet_type type)
{
    struct variant variant;
    return variant_derive(config, device->target, type, true, true, &variant) == GEMMLET_OK &&
           variant.shared_bytes <= device->arch->info.block_shared_bytes &&
           kernel_wave(device, &variant, config->cluster_m * config->cluster_n * config->cluster_k) > 0;
}

/* The emulator affords many blocks only if they are small. */
static bool is_affordable(const struct config *c)
{
    int64_t blocks = (int64_t)c->cluster_m * c->cluster_n * c->cluster_k * c->split;
    return !emulated || blocks == 1 || blocks * c->tile_m * c->tile_n * c->tile_k <= 4 << 20;
}

/* A product never compiles, and check_few_tiles draws its own layouts. */
static void prepare_layouts(const struct config *config, gemmlet_type type)
{
    struct spelling spelling = spell(config);
    for (int layouts = 0; layouts < 4; layouts++) {
        gemmlet_args args = {
            .m = 64,
            .n = 64,
            .k = 64,
            .a = {.type = type, .layout = layouts & 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR},
            .b = {.type = type, .layout = layouts & 1 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR},
            .c = {.type = type, .layout = GEMMLET_ROW_MAJOR},
            .config = spelling.text};
        note("preparing %s", spelling.text);
        MUST(gemmlet_prepare(device, 1, &args, NULL));
    }
}

static bool in_catalogue(int family)
{
    for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++)
        if ((line->targets >> device->target & 1) && line_config(line).family == family)
            return true;
    return false;
}

static void check_family(int family)
{
    static const gemmlet_type types[] = {GEMMLET_F16, GEMMLET_BF16, GEMMLET_F32, GEMMLET_F64};
    int checked = 0, wanted = (int)sized(3, 40); /* a GPU has to compile each */
    for (int attempt = 0; attempt < ATTEMPTS && checked < wanted; attempt++) {
        gemmlet_type type = DRAW(types);
        struct config config = draw_kernel(family);
        if (!fits(&config, type))
            continue;
        do
            draw_launch(&config);
        while (!fits(&config, type) || !is_affordable(&config));
        prepare_layouts(&config, type);
        check_few_tiles(&config, type);
        checked++;
    }
    if (checked > 0 || in_catalogue(family))
        assert_int_equal(checked, wanted);
}

static void legal_configurations_are_right(void)
{
    if (kernels_can_compile(device) != GEMMLET_OK)
        skip();
    for (int family = 1; family < FAMILY_PACK; family++)
        check_family(family);
}

void add_random_config_tests(void)
{
    ADD_TEST("random", legal_configurations_are_right);
}
