/* Finds the configurations to force, from the catalogue alone. */
#include "gemm/derive.h"
#include "tests/gemm/suite.h"

struct spelling spell(const struct config *config)
{
    struct spelling spelling;
    config_format(config, spelling.text);
    return spelling;
}

struct config line_config(const struct catalogue_line *line)
{
    struct config config;
    MUST(config_parse(line->config, &config));
    return config;
}

/* Lines with teams come last, since they take fewer launch parameters. */
static int64_t tile_work(const struct config *config)
{
    return (int64_t)config->tile_m * config->tile_n * config->tile_k + ((int64_t)(config->teams > 1) << 32);
}

/* The reasons for which a line may refuse launch parameters that its family has. */
static bool has_excuse(const struct config *c)
{
    int64_t sum_bytes = 4 * c->tile_m * round_up(c->tile_n, 16 * (int64_t)c->cluster_k);
    int64_t stage_bytes = 2 * (int64_t)(c->tile_m + c->tile_n) * c->tile_k;
    return (c->teams > 1 && (c->cluster_k > 1 || (c->split > 1 && c->family == FAMILY_MULTISTAGE))) ||
           max64(c->cluster_m, c->cluster_n) > 4 || c->tile_n % (8 * c->cluster_m) != 0 ||
           (c->cluster_k > 1 && sum_bytes > c->stages * stage_bytes);
}

bool is_legal(const struct config *config, gemmlet_type type)
{
    struct variant variant;
    if (variant_derive(config, device->target, type, true, true, &variant) == GEMMLET_OK)
        return true;
    if (!has_excuse(config))
        fault("this should be legal: %s", gemmlet_last_error());
    return false;
}

bool is_smallest(const struct catalogue_line *line, gemmlet_type type)
{
    struct config own = line_config(line);
    for (const struct catalogue_line *other = catalogue; other < catalogue + catalogue_size; other++) {
        struct config rival = line_config(other);
        if (catalogue_serves(other, device->target, type) && rival.family == own.family &&
            tile_work(&rival) < tile_work(&own) + (other < line))
            return false;
    }
    return catalogue_serves(line, device->target, type);
}

int smallest_configs(gemmlet_type type, struct config configs[MAX_FAMILIES])
{
    int count = 0;
    for (int i = 0; i < catalogue_size; i++)
        if (is_smallest(&catalogue[i], type))
            configs[count++] = line_config(&catalogue[i]);
    assert_true(count > 0);
    return count;
}

int cluster_configs(const struct config *base, gemmlet_type type, struct config configs[MAX_CLUSTER_SHAPES])
{
    int most = base->family != FAMILY_MULTISTAGE && device_has(ARCH_CLUSTERS) ? ARCH_MAX_CLUSTER : 1;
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

static void check_config(struct trial *trial, const struct trial_spec *spec, struct call call,
                         const struct config *config)
{
    struct spelling spelling = spell(config);
    call.config = spelling.text;
    MUST(trial_reset(trial));
    check_trial(trial, spec, call);
}

void check_every_way(const struct trial_spec *spec, struct call call, bool split)
{
    struct trial *trial = make_trial(spec);
    check_trial(trial, spec, call);
    struct config configs[MAX_FAMILIES], clusters[MAX_CLUSTER_SHAPES];
    for (int i = 0, count = smallest_configs(spec->a.type, configs); i < count; i++) {
        check_config(trial, spec, call, &configs[i]);
        for (int parts = 2; split && parts <= 8; parts += emulated ? 5 : 1) {
            struct config config = configs[i];
            config.split = parts;
            check_config(trial, spec, call, &config);
            if (cluster_configs(&configs[i], spec->a.type, clusters) >=
                parts) /* the first ones lie along k */
                check_config(trial, spec, call, &clusters[parts - 1]);
        }
    }
    trial_destroy(trial);
}
