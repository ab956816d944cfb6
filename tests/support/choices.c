/* Finds the configurations to force, from the catalogue alone. */
#include "core/status.h"
#include "gemm/family/variant.h"
#include "tests/support/specs.h"
#include "tools/common/catalogue.h"

struct config_text spell(const struct config *config)
{
    struct config_text spelling;
    config_format(config, spelling.text);
    return spelling;
}

struct config line_config(const struct catalogue_line *line)
{
    struct config config;
    MUST(config_parse(line->config, &config));
    config.swap |= config.gated && config.family == FAMILY_STREAMING;
    return config;
}

bool is_unsplittable(const struct config *config)
{
    return config->family == FAMILY_SHALLOW || (config->family == FAMILY_TINY && config->tile_k < 128);
}

bool keeps_order_of_k(const struct config *config)
{
    return config->family == FAMILY_MULTISTAGE || config->family == FAMILY_WARPGROUP;
}

/* These families multiply by FMA whatever the type, and have no gate, carry or cluster. */
static bool is_for_short_sides(int family)
{
    return family == FAMILY_TINY || family == FAMILY_SHALLOW;
}

/* Lines with teams come last, since they take fewer launch parameters. */
static int64_t tile_work(const struct config *config)
{
    return (int64_t)config->tile_m * config->tile_n * config->tile_k + ((int64_t)(config->teams > 1) << 32);
}

/* Only small, plain tiles of wide types can, and each block must have room for whole fragments from every
 * other. */
static bool multistage_takes_cluster(const struct config *c, enum arch_type type)
{
    int64_t bytes = arch_type_bytes(type), frag_n = (type == ARCH_F32 || c->full) && !c->tensor ? 32 : 16;
    int64_t columns = c->warps_n * round_up(c->tile_n / c->warps_n, frag_n * c->cluster_k);
    return bytes > 2 && !c->gated && c->limbs == 1 &&
           bytes * c->tile_m * c->tile_n <= 128L * 32 * c->warps_m * c->warps_n &&
           c->tile_m * columns <= (int64_t)c->stages * (c->tile_m + c->tile_n) * c->tile_k;
}

/* The reasons for which a line may refuse launch parameters that its family has. */
static bool has_excuse(const struct config *c, enum arch_type type)
{
    int64_t halves = 1 + c->gated;
    int64_t sum_bytes = halves * (1 + c->carry) * arch_type_bytes(arch_sum_type(type)) * c->tile_m *
                        round_up(c->tile_n, 16 * (int64_t)c->cluster_k);
    int64_t stage_bytes = arch_type_bytes(type) * (int64_t)(c->tile_m + halves * c->tile_n) * c->tile_k;
    bool takes_no_parts = c->family == FAMILY_WARPGROUP &&
                          (c->limbs > 1 || halves * (1 + c->carry + c->scaled) * c->tile_m * c->tile_n >=
                                               96L * 32 * c->warps_m);
    bool is_too_full = c->lean && c->tile_m * c->tile_n > 128 * 32 * c->warps_m;
    if ((c->split > 1 && (is_unsplittable(c) || is_too_full)) ||
        (c->copiers && c->cluster_m * c->cluster_n * c->cluster_k > 1) ||
        (c->family == FAMILY_MULTISTAGE && c->cluster_k > 1 && !multistage_takes_cluster(c, type)))
        return true;
    return (c->teams > 1 && (c->cluster_k > 1 || (c->split > 1 && c->family == FAMILY_MULTISTAGE))) ||
           max64(c->cluster_m, c->cluster_n) > 4 || c->tile_n % (8 * c->cluster_m) != 0 ||
           (c->cluster_k > 1 && (takes_no_parts || sum_bytes > c->stages * stage_bytes));
}

bool is_legal(const struct config *config, enum arch_type type)
{
    struct variant variant;
    if (variant_derive(config, device->target, type, true, true, &variant) == GEMMLET_OK)
        return true;
    if (!has_excuse(config, type))
        fault("this should be legal: %s", gemmlet_last_error());
    return false;
}

bool is_smallest(const struct catalogue_line *line, enum arch_type type)
{
    struct config own = line_config(line);
    for (const struct catalogue_line *other = catalogue; other < catalogue + catalogue_size; other++) {
        struct config rival = line_config(other);
        if (dense_line_serves(other, device->target, type) && other->general && rival.family == own.family &&
            rival.gated == own.gated && rival.limbs == own.limbs && rival.carry == own.carry &&
            rival.tensor == own.tensor && tile_work(&rival) < tile_work(&own) + (other < line))
            return false;
    }
    return dense_line_serves(line, device->target, type) && line->general;
}

static int smallest_of(enum arch_type type, bool gated, int limbs, bool carry, struct config *configs)
{
    int count = 0;
    for (int i = 0; i < catalogue_size; i++)
        if (dense_line_serves(&catalogue[i], device->target, type) &&
            line_config(&catalogue[i]).gated == gated && line_config(&catalogue[i]).limbs == limbs &&
            line_config(&catalogue[i]).carry == carry && is_smallest(&catalogue[i], type) &&
            !is_for_short_sides(line_config(&catalogue[i]).family))
            configs[count++] = line_config(&catalogue[i]);
    MUST(count > 0
             ? GEMMLET_OK
             : FAIL(GEMMLET_ERROR_UNSUPPORTED, "the catalogue has no line for %s with gated=%d and limbs=%d",
                    kernel_type_name(type), gated, limbs));
    return count;
}

int smallest_configs(enum arch_type type, struct config configs[MAX_FAMILIES])
{
    return smallest_of(type, false, 1, false, configs);
}

int configs_for(const struct check_spec *spec, struct config configs[MAX_FAMILIES])
{
    bool carry = kernel_type(spec) == ARCH_I8 && spec->c.type != GEMMLET_I32 && spec->k >= LEAST_CARRY_K;
    int count = smallest_of(kernel_type(spec), spec->b2.type, 1, carry, configs);
    if (spec->precision == GEMMLET_PRECISION_SPLIT && spec->k >= LEAST_LIMB_K && !spec->b2.type &&
        device_has_limbs())
        count += smallest_of(ARCH_F32, false, 2, false, configs + count);
    /* A thread for every few elements suits only small products, and the shallow family short ones. */
    double work = (double)spec->m * (double)spec->n * (double)(spec->k + 16) * (double)spec->count;
    bool suits_tiny = work < (double)sized(1 << 28, 1 << 18) && !spec->b2.type && !carry;
    for (int i = 0; i < catalogue_size && suits_tiny; i++)
        if (is_for_short_sides(line_config(&catalogue[i]).family) &&
            is_smallest(&catalogue[i], kernel_type(spec)) &&
            (line_config(&catalogue[i]).family == FAMILY_TINY || spec->k <= sized(4096, 200)))
            configs[count++] = line_config(&catalogue[i]);
    return count;
}

int cluster_configs(const struct config *base, enum arch_type type, struct config configs[MAX_CLUSTER_SHAPES])
{
    int most = !is_for_short_sides(base->family) && device_has(ARCH_CLUSTERS) ? ARCH_MAX_CLUSTER : 1;
    int side = base->family == FAMILY_WARPGROUP ? ARCH_MAX_CLUSTER : 1, count = 0;
    for (int m = 1; m <= side; m *= 2)
        for (int n = 1; n <= side; n *= 2)
            for (int k = 1; m * n * k <= most; k++) {
                configs[count] = *base;
                configs[count].cluster_m = m;
                configs[count].cluster_n = n;
                configs[count].cluster_k = k;
                count += is_legal(&configs[count], type);
            }
    return count;
}
