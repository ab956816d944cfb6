/* Turns a configuration, sizes and traits into a product. */
#include "tests/support/forced.h"

#include "gemm/family/variant.h"
#include "gemm/module/kernels.h"
#include "tests/support/terms.h"

enum batch { SINGLE, BATCHED, SHARED_A, SHARED_B };

const int trait_levels[TRAITS] = {4, 2, 2, 4, 4, ALIGNMENTS, ALIGNMENTS};

/* Favours the paths that most calls take. */
void draw_traits(int traits[TRAITS])
{
    for (int i = 0; i < TRAITS; i++)
        traits[i] = i >= TRAIT_SCALARS && draw(0, 2) == 0 ? 0 : (int)draw(0, trait_levels[i] - 1);
}

struct check_spec spec_with_traits(enum arch_type type, int64_t m, int64_t n, int64_t k,
                                   const int traits[TRAITS], bool swap)
{
    static const double scalars[][2] = {{1, 0}, {-0.5, 0}, {1, 1}, {2, -1.5}};
    struct check_spec spec = typed_spec(type, m, n, k);
    spec.a.layout = traits[TRAIT_LAYOUTS] & 1 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    spec.b.layout = traits[TRAIT_LAYOUTS] & 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    spec.c.layout = swap ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    if (traits[TRAIT_C_TYPE] && type != ARCH_F64)
        spec.c.type = type == ARCH_I8 ? (gemmlet_type)draw(GEMMLET_F16, GEMMLET_F32) : GEMMLET_F32;
    spec.alpha = scalars[traits[TRAIT_SCALARS]][0];
    spec.beta = scalars[traits[TRAIT_SCALARS]][1];
    if (draw(0, 3) == 0) {
        spec.fill = CHECK_RANDOM;
        if (traits[TRAIT_SCALARS] % 2 == 1) { /* scalars that f32 cannot hold */
            spec.alpha /= 3;
            spec.beta /= 7;
        }
    }
    if (spec.c.type == GEMMLET_I32) {
        spec.alpha = floor(spec.alpha);
        spec.beta = floor(spec.beta);
    } else if (type == ARCH_I8 && spec.fill == CHECK_RANDOM) {
        tame_alpha(&spec);
    }
    spec.count = traits[TRAIT_BATCH] == SINGLE ? 1 : draw(2, sized(5, 2));
    spec.a.shared = traits[TRAIT_BATCH] == SHARED_A;
    spec.b.shared = traits[TRAIT_BATCH] == SHARED_B;
    align_spec(&spec, traits[TRAIT_INPUT_ALIGNMENT], traits[TRAIT_C_ALIGNMENT]);
    /* The library turns a column-major C's product into this row-major one, and then applies `swap`. */
    if (traits[TRAIT_C_LAYOUT] != swap)
        transpose_spec(&spec);
    return spec;
}

struct check_spec small_spec(enum arch_type type)
{
    int traits[TRAITS];
    draw_traits(traits);
    int64_t most = sized(200, 80), unit = draw(0, 2) ? 1 : 16;
    return spec_with_traits(type, round_up(draw(1, most), unit), round_up(draw(1, most), unit),
                            draw(1, sized(1200, 500) / arch_type_bytes(type)), traits, draw(0, 1));
}

struct check_spec forced_spec(const struct config *config, enum arch_type type, int64_t m, int64_t n,
                              int64_t k, const int traits[TRAITS])
{
    if (config->limbs > 1) { /* the tile's k counts limbs */
        k -= (k + config->tile_k / 2) / config->tile_k * config->tile_k / 2;
        k += k < LEAST_LIMB_K ? LEAST_LIMB_K : 0;
    }
    struct check_spec spec = spec_with_traits(type, m, n, k, traits, config->swap);
    if (config->limbs > 1)
        spec.precision = GEMMLET_PRECISION_SPLIT;
    if (!config->gated)
        return spec;
    /* With a gate the library leaves the operands in their order, whatever C's layout. */
    if (traits[TRAIT_C_LAYOUT])
        transpose_spec(&spec);
    if (draw(0, 1)) {
        spec.c.layout = spec.c.layout == GEMMLET_ROW_MAJOR ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
        align_matrix(&spec.c, spec.m, spec.n, traits[TRAIT_C_ALIGNMENT]);
    }
    add_terms(&spec, WITH_GATE | (draw(0, 1) ? WITH_ACTIVATION : 0));
    return spec;
}

bool is_aligned(const struct check_matrix *matrix, int64_t rows, int64_t columns)
{
    int64_t ld = (matrix->layout == GEMMLET_ROW_MAJOR ? columns : rows) + matrix->pad;
    return (ld | matrix->gap | matrix->offset) * (int64_t)gemmlet_type_size(matrix->type) % 16 == 0;
}

/* A length that needs this many tiles, and as often as not fills the last. */
static int64_t length_of(int64_t tiles, int64_t tile)
{
    return tiles * tile - (draw(0, 1) && tile > 1 ? draw(1, tile - 1) : 0);
}

static int64_t depth_for(const struct config *config, int64_t most_extra_tiles)
{
    return length_of((int64_t)config->cluster_k * max64(config->split, 1) + draw(0, most_extra_tiles),
                     config->tile_k);
}

struct check_spec few_tiles_spec(const struct config *config, enum arch_type type)
{
    int traits[TRAITS];
    draw_traits(traits);
    int64_t extra = sized(3, 1), parts = (int64_t)config->cluster_k * max64(config->split, 1);
    return forced_spec(config, type, length_of(draw(1, config->cluster_m + extra), config->tile_m),
                       length_of(draw(1, config->cluster_n + extra), config->tile_n),
                       depth_for(config, sized(parts * (config->stages + 1), config->stages)), traits);
}

struct check_spec waves_spec(const struct config *config, enum arch_type type)
{
    struct variant variant;
    MUST(variant_derive(config, device->target, type, true, true, &variant));
    int patch = config->cluster_m * config->cluster_n;
    int64_t wave = (int64_t)grid_of(device->arch, config, &variant, 1, 1, 1, 0).wave * patch;
    int traits[TRAITS];
    draw_traits(traits);
    if (traits[TRAIT_BATCH] != SINGLE && draw(0, 1))
        traits[TRAIT_BATCH] = SINGLE;
    int64_t tiles =
        (2 * wave + draw(1, divide_up(wave, 2))) / (traits[TRAIT_BATCH] == SINGLE ? 1 : sized(3, 2));
    int64_t rows = draw(2, (int64_t)(2 * sqrt((double)tiles)));
    return forced_spec(config, type, length_of(rows, config->tile_m),
                       length_of(divide_up(tiles, rows), config->tile_n),
                       depth_for(config, sized(config->stages, 1)), traits);
}
