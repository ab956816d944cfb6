/* Forces each line of the catalogue in each of its types: at the edges of its tile and pipeline, with
 * launch parameters, and with epilogues and pointer arrays. A GPU runs a whole cover for each type, and so
 * every kernel; the emulator's types share one. */
#include "gemm/family/variant.h"
#include "tests/gemm/kernel/cover.h"
#include "tests/support/suite/suite.h"
#include "tools/common/catalogue.h"

enum { FACTOR_M = TRAITS, FACTOR_N, FACTOR_K, FACTOR_TYPE, FACTORS };

static int64_t edge_length(int level, int64_t tile)
{
    int64_t tiles = draw(1, sized(3, 1));
    tile = max64(tile, 4);
    const int64_t lengths[] = {draw(0, 1) ? 1 : draw(2, tile - 2), tiles * tile - 1, tiles * tile,
                               tiles * tile + (draw(0, 2) ? 1 : draw(2, tile - 2))};
    return lengths[level];
}

/* Within a tile; too short to fill the pipeline; about as deep as it; and deep enough to reuse stages. */
static int64_t edge_depth(int level, const struct config *config)
{
    int64_t stages = config->stages;
    const int64_t tiles[] = {0, draw(1, max64(stages - 1, 1)), stages,
                             draw(stages + 1, sized(3 * stages, stages + 2))};
    return level == 0 ? draw(1, max64(config->tile_k - 1, 1))
                      : max64(tiles[level] * config->tile_k + draw(-1, 1), 1);
}

/* How many of the line's types come before `type`. */
static int types_before(const struct catalogue_line *line, enum arch_type type)
{
    return __builtin_popcount(line->types & ((1U << type) - 1));
}

static void check_edges(const struct catalogue_line *line, enum arch_type type)
{
    int levels[FACTORS] = {[FACTOR_M] = 4, [FACTOR_N] = 4, [FACTOR_K] = 4};
    for (int i = 0; i < TRAITS; i++)
        levels[i] = trait_levels[i];
    levels[FACTOR_TYPE] = emulated ? __builtin_popcount(line->types) : 1;
    struct random shared = {.seed = random_at(run_seed, (uint64_t)(line - catalogue) * 64 + device->target)};
    struct cover cover;
    cover_build(&cover, FACTORS, levels, emulated ? &shared : &dice);

    struct config config = line_config(line);
    unsigned layouts_run = 0;
    for (int i = 0; i < cover.count; i++) {
        const int *row = cover.rows[i];
        if (emulated && row[FACTOR_TYPE] != types_before(line, type))
            continue;
        check_forced(&config, type, edge_length(row[FACTOR_M], config.tile_m),
                     edge_length(row[FACTOR_N], config.tile_n), edge_depth(row[FACTOR_K], &config), row);
        layouts_run |= 1U << row[TRAIT_LAYOUTS];
    }
    assert_int_equal(layouts_run, 15);
}

/* `config` with a band, a swap and packing drawn for it, and `split` parts if it takes them. */
static struct config launched(struct config config, int64_t split)
{
    static const int bands[] = {1, 2, 3, 4, 8, 100};
    if (draw(0, 2))
        config.band = DRAW(bands);
    config.swap |= !config.gated && draw(0, 2) == 0;
    config.pack = config.family != FAMILY_WARPGROUP && draw(0, 3) == 0;
    config.split = (int)split;
    if (!is_legal(&config, this_test->type))
        config.split = 1;
    return config;
}

static void check_launch_parameters(const struct catalogue_line *line, enum arch_type type)
{
    struct config base = line_config(line), clusters[MAX_CLUSTER_SHAPES], config;
    int shapes = cluster_configs(&base, type, clusters);
    config = launched(base, draw(2, sized(9, 3)));
    check_few_tiles(&config, type);
    config = base;
    config.swap |= !config.gated;
    check_few_tiles(&config, type);
    for (int i = 1; i < sized(shapes, min64(shapes, 2)); i++) {
        config = launched(clusters[sized(i, draw(1, shapes - 1))], draw(0, 3) ? 1 : 2);
        check_few_tiles(&config, type);
    }

    /* The emulator affords waves in one type, and with k in two parts at most. */
    if (emulated && types_before(line, type) != (line - catalogue) % __builtin_popcount(line->types))
        return;
    for (int i = 0; i < sized(2, 1); i++) {
        do
            config = launched(clusters[draw(0, 2) ? draw(0, shapes - 1) : 0],
                              sized(1 + i * draw(1, 3), draw(1, 2)));
        while (emulated && config.cluster_k * config.split > 2);
        check_waves(&config, type);
    }
}

/* Every term once, then mixtures. The last product has waves, so that a block goes from one tile's vectors
 * and pointers to the next one's. */
static void check_epilogues(const struct catalogue_line *line, enum arch_type type)
{
    struct config base = line_config(line), clusters[MAX_CLUSTER_SHAPES];
    int shapes = cluster_configs(&base, type, clusters), rounds = (int)sized(6, 4);
    for (int i = 0; i < rounds; i++) {
        bool waves = i == rounds - 1 && (!emulated || types_before(line, type) == 0);
        struct config config = launched(clusters[!waves && draw(0, 2) == 0 ? draw(0, shapes - 1) : 0],
                                        !waves && draw(0, 3) == 0 ? 2 : 1);
        struct check_spec spec = waves ? waves_spec(&config, type) : few_tiles_spec(&config, type);
        add_terms(&spec, i == 0 ? UNGATED_TERMS : draw_terms());
        if (i == 1 || draw(0, 4) == 0)
            spec.batch = draw(0, 1) ? CHECK_POINTERS : CHECK_ALIGNED_POINTERS;
        check_with(&config, &spec, (struct call){.sample = waves && !emulated});
    }
}

/* With no other output and no wider input, an aligned C of the inputs' type leaves the epilogue's loop by
 * TMA stores. */
static void check_boxed_chunks(const struct catalogue_line *line, enum arch_type type)
{
    struct config base = line_config(line), clusters[MAX_CLUSTER_SHAPES];
    struct variant variant;
    MUST(variant_derive(&base, device->target, type, true, true, &variant));
    int shapes = cluster_configs(&base, type, clusters);
    for (int i = 0; i < sized(8, 3) && line->general && variant.box_frags; i++) {
        bool waves = i < 2 && (!emulated || types_before(line, type) == i);
        struct config config = launched(clusters[waves ? 0 : draw(0, shapes - 1)], i % 3 == 2 ? 2 : 1);
        struct check_spec spec = waves ? waves_spec(&config, type) : few_tiles_spec(&config, type);
        spec.beta = i % 2 ? -1.5 : 0;
        int64_t length = spec.c.layout == GEMMLET_ROW_MAJOR ? spec.n : spec.m;
        spec.c = (struct check_matrix){.type = spec.a.type, .layout = spec.c.layout, .pad = -length & 7};
        unsigned left_out = WITH_SAVE_Z | (i < 2 ? WITH_ADDEND | WITH_DERIVATIVE | WITH_DEVICE_BETA : 0);
        add_terms(&spec, WITH_BIAS_N | (draw_terms() & ~left_out));
        check_with(&config, &spec, (struct call){.sample = waves && !emulated});
    }
}

/* Each type and layout of an aligned C, with each term. In waves, an addend follows the last tile's stores.
 */
static void check_linear_epilogue(const struct catalogue_line *line, enum arch_type type)
{
    struct config base = line_config(line), clusters[MAX_CLUSTER_SHAPES];
    struct variant variant;
    MUST(variant_for(&(struct plan_key){.type = (int16_t)type, .c.type = (int32_t)type}, &base,
                     device->target, &variant));
    int shapes = cluster_configs(&base, type, clusters), outputs = arch_type_describe(type).outputs;
    for (int i = 0; i < 2 * ARCH_TYPE_COUNT && variant.epilogue == EPILOGUE_LINEAR; i++) {
        for (int round = 0;
             round < sized(3, 1) && (outputs >> i / 2 & 1) && (!base.lean || i / 2 == (int)type); round++) {
            struct config config = clusters[draw(0, 1) ? 0 : draw(0, shapes - 1)];
            bool waves = config.cluster_k == 1 && (emulated ? draw(0, 3) == 0 : round == 0);
            config = launched(config, draw(0, 3) == 0 ? 2 : 1);
            config.swap = i % 2;
            struct check_spec spec = waves ? waves_spec(&config, type) : few_tiles_spec(&config, type);
            // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): `outputs` has no bit 0
            spec.c.type = (gemmlet_type)(i / 2);
            spec.alpha = spec.c.type == GEMMLET_I32 ? 3 : spec.alpha;
            spec.beta = draw(0, 1) ? 1 : -2;
            align_matrix(&spec.c, spec.m, spec.n, ALIGNED);
            add_terms(&spec, draw(0, 1) ? 0 : draw(0, 1) ? draw_terms() & LINEAR_TERMS : WITH_BIAS_N);
            spec.batch = draw(0, 4) ? spec.batch : CHECK_ALIGNED_POINTERS;
            keep_linear(&spec);
            check_with(&config, &spec, (struct call){.sample = waves && !emulated});
        }
    }
}

/* A C whose rows are whole vectors, with at most an addend: none, C itself, and then a matrix of its own. */
static void check_direct_epilogue(const struct catalogue_line *line, enum arch_type type)
{
    struct config base = line_config(line), clusters[MAX_CLUSTER_SHAPES];
    struct variant variant;
    MUST(variant_derive(&base, device->target, type, true, true, &variant));
    int shapes = cluster_configs(&base, type, clusters);
    for (int i = 0; i < sized(6, 3) && variant.has_direct; i++) {
        struct config config = launched(clusters[draw(0, shapes - 1)], draw(0, 3) == 0 ? 2 : 1);
        config.swap = 0;
        struct check_spec spec = few_tiles_spec(&config, type);
        spec.n = round_up(spec.n, 16 / (int64_t)gemmlet_type_size(spec.a.type));
        spec.beta = i % 3 ? -1.5 : 0;
        spec.c = (struct check_matrix){.type = spec.a.type, .layout = GEMMLET_ROW_MAJOR};
        align_matrix(&spec.c, spec.m, spec.n, ALIGNED);
        if (i % 3 == 2)
            spec.addend = spec.c;
        check_with(&config, &spec, (struct call){0});
    }
}

/* A row-major C of either type that is not whole vectors, with each choice of a bias and an addend. */
static void check_unaligned_epilogue(const struct catalogue_line *line, enum arch_type type)
{
    struct config base = line_config(line), clusters[MAX_CLUSTER_SHAPES];
    struct variant variant;
    MUST(variant_derive(&base, device->target, type, true, true, &variant));
    int shapes = cluster_configs(&base, type, clusters);
    for (int i = 0; i < sized(12, 4) && variant.has_unaligned; i++) {
        struct config config = launched(clusters[draw(0, shapes - 1)], draw(0, 3) == 0 ? 2 : 1);
        config.swap = 0;
        struct check_spec spec = few_tiles_spec(&config, type);
        gemmlet_type wide = (gemmlet_type)arch_sum_type(type);
        spec.n |= 1;
        spec.beta = i % 2 ? -1.5 : 0;
        spec.c = (struct check_matrix){.type = draw(0, 1) ? wide : spec.a.type, .layout = GEMMLET_ROW_MAJOR};
        if (i % 2 && draw(0, 1))
            spec.addend = spec.c;
        if (i / 2 % 2)
            spec.bias_n.type = draw(0, 1) ? wide : spec.c.type;
        check_with(&config, &spec, (struct call){0});
    }
}

/* A GPU with less shared memory than the target whose kernels it runs may refuse the larger ones. */
static bool is_too_large(const struct catalogue_line *line, enum arch_type type)
{
    struct config config = line_config(line);
    struct variant variant;
    MUST(variant_derive(&config, device->target, type, true, true, &variant));
    return variant.shared_bytes > device->arch->info.block_shared_bytes;
}

static void line_is_right(void)
{
    if (is_too_large(this_test->line, this_test->type))
        skip();
    check_edges(this_test->line, this_test->type);
    check_launch_parameters(this_test->line, this_test->type);
    check_epilogues(this_test->line, this_test->type);
    check_boxed_chunks(this_test->line, this_test->type);
    check_linear_epilogue(this_test->line, this_test->type);
    check_direct_epilogue(this_test->line, this_test->type);
    check_unaligned_epilogue(this_test->line, this_test->type);
}

void add_line_tests(bool smallest_only)
{
    for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++)
        for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++)
            if (smallest_only ? is_smallest(line, type) : dense_line_serves(line, device->target, type)) {
                struct test *test =
                    add_test(line_is_right, "line/%s/%s", line->config, kernel_type_name(type));
                test->line = line;
                test->type = type;
            }
}
