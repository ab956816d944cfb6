/* Reading and writing the spelling of a configuration. */
#include "gemm/config/config.h"

#include <stdio.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"

#define AT(member) offsetof(struct config, member)

static const char *const family_names[] = {
    [FAMILY_MULTISTAGE] = "multistage", [FAMILY_WARPGROUP] = "warpgroup",
    [FAMILY_STREAMING] = "streaming",   [FAMILY_TINY] = "tiny",
    [FAMILY_SHALLOW] = "shallow",       [FAMILY_PACK] = "pack"};
static const char *const loads[] = {"default", "ca", "cg", "cs", "cv", "nc", "volatile", "no-allocate", NULL};
static const char *const stores[] = {"default", "wb", "cg", "cs", "wt", "volatile", NULL};
static const char any_load[] = "default, ca, cg, cs, cv, nc, volatile or no-allocate";

enum { UNSET = -1, LARGEST_NUMBER = 1 << 20 };

static const struct parameter {
    const char *name;
    size_t offset;
    int count;                /* of numbers, joined by x */
    int usual;                /* the default of each; UNSET if the parameter is required */
    const char *const *words; /* that stand for the numbers, if any */
    const char *example;
} parameters[] = {
    {"tile", AT(tile_m), 3, UNSET, NULL, "128x128x64"},
    {"warps", AT(warps_m), 2, UNSET, NULL, "4x1"},
    {"stages", AT(stages), 1, UNSET, NULL, "3"},
    {"teams", AT(teams), 1, 1, NULL, "2"},
    {"load_a", AT(load_a), 1, ARCH_LOAD_DEFAULT, loads, any_load},
    {"load_b", AT(load_b), 1, ARCH_LOAD_DEFAULT, loads, any_load},
    {"store_c", AT(store_c), 1, ARCH_STORE_DEFAULT, stores, "default, wb, cg, cs, wt or volatile"},
    {"gated", AT(gated), 1, 0, NULL, "1"},
    {"grouped", AT(grouped), 1, 0, NULL, "1"},
    {"limbs", AT(limbs), 1, 1, NULL, "2"},
    {"carry", AT(carry), 1, 0, NULL, "1"},
    {"dequant", AT(dequant), 1, 0, NULL, "1"},
    {"scaled", AT(scaled), 1, 0, NULL, "1"},
    {"lean", AT(lean), 1, 0, NULL, "1"},
    {"copiers", AT(copiers), 1, 0, NULL, "1"},
    {"full", AT(full), 1, 0, NULL, "1"},
    {"tensor", AT(tensor), 1, 0, NULL, "1"},
    {"cluster", AT(cluster_m), 3, 1, NULL, "2x1x1"},
    {"split", AT(split), 1, 1, NULL, "4"},
    {"band", AT(band), 1, CONFIG_USUAL_BAND, NULL, "8"},
    {"width", AT(width), 1, 0, NULL, "136"},
    {"swap", AT(swap), 1, 0, NULL, "1"},
    {"pack", AT(pack), 1, 0, NULL, "1"},
};

const char *family_name(int family)
{
    return family > 0 && (size_t)family < COUNT_OF(family_names) ? family_names[family] : "unknown";
}

static int *values_of(const struct config *config, const struct parameter *parameter)
{
    return (int *)((const char *)config + parameter->offset);
}

static bool read_values(const struct parameter *parameter, const char *text, int *values)
{
    if (parameter->words) {
        for (*values = 0; parameter->words[*values] && strcmp(text, parameter->words[*values]) != 0;)
            ++*values;
        return parameter->words[*values];
    }
    for (int i = 0; i < parameter->count; i++) {
        if ((i > 0 && *text++ != 'x') || *text < '0' || *text > '9')
            return false;
        for (values[i] = 0; *text >= '0' && *text <= '9' && values[i] < LARGEST_NUMBER; text++)
            values[i] = values[i] * 10 + (*text - '0');
    }
    return !*text;
}

/* Reads one name=value. A parameter that has not been given is still UNSET. */
static gemmlet_status read_parameter(char *text, struct config *config)
{
    const char *name = strsep(&text, "=");
    for (const struct parameter *p = parameters; p < parameters + COUNT_OF(parameters); p++) {
        if (strcmp(name, p->name) != 0)
            continue;
        if (*values_of(config, p) != UNSET)
            return REFUSE("%s is given twice", name);
        if (!text || !read_values(p, text, values_of(config, p)))
            return REFUSE("cannot read \"%s%s%s\"; %s takes a value such as %s", name, text ? "=" : "",
                          text ? text : "", name, p->example);
        return GEMMLET_OK;
    }
    return REFUSE(
        "\"%s\" is not a parameter; they are tile, warps, stages, teams, load_a, load_b, store_c, "
        "gated, grouped, limbs, carry, dequant, scaled, lean, copiers, full, tensor, cluster, split, band, width, swap and pack",
        name);
}

static gemmlet_status read_config(const char *text, struct config *config)
{
    char copy[GEMMLET_CONFIG_SIZE], *rest = copy;
    if (!memccpy(copy, text, '\0', sizeof copy))
        return REFUSE("it is longer than %d characters", GEMMLET_CONFIG_SIZE - 1);
    memset(config, UNSET, sizeof *config);
    const char *name = strsep(&rest, ":");
    for (int family = 1; family < FAMILY_PACK; family++)
        if (strcmp(name, family_names[family]) == 0)
            config->family = family;
    if (config->family == UNSET)
        return REFUSE(
            "it must start with a family, multistage, warpgroup, streaming, tiny or shallow, and a colon");
    for (char *word; (word = strsep(&rest, ", "));)
        TRY(*word ? read_parameter(word, config) : GEMMLET_OK);
    for (const struct parameter *p = parameters; p < parameters + COUNT_OF(parameters); p++) {
        int *values = values_of(config, p);
        for (int i = 0; i < p->count && values[i] == UNSET; i++)
            values[i] = p->usual;
        if (*values == UNSET)
            return REFUSE("%s is missing; add, for example, %s=%s", p->name, p->name, p->example);
    }
    return GEMMLET_OK;
}

gemmlet_status config_parse(const char *text, struct config *config)
{
    gemmlet_status status = read_config(text, config);
    return status == GEMMLET_OK ? status : FAIL(status, "config \"%.255s\": %s", text, gemmlet_last_error());
}

void config_format(const struct config *config, char text[GEMMLET_CONFIG_SIZE])
{
    /* It fits: a spelling is no longer than any text that parses to it, and the planner's numbers are short.
     */
    char *at = stpcpy(text, family_name(config->family)), *end = text + GEMMLET_CONFIG_SIZE;
    for (const struct parameter *p = parameters; p < parameters + COUNT_OF(parameters); p++) {
        const int *values = values_of(config, p);
        bool usual = true;
        for (int i = 0; i < p->count; i++)
            usual = usual && values[i] == p->usual;
        if (usual)
            continue;
        at += snprintf(at, (size_t)(end - at), "%c%s=%s", p == parameters ? ':' : ',', p->name,
                       p->words ? p->words[*values] : "");
        for (int i = 0; i < p->count && !p->words; i++)
            at += snprintf(at, (size_t)(end - at), i == 0 ? "%d" : "x%d", values[i]);
    }
}

bool config_same_kernel(const struct config *a, const struct config *b)
{
    return memcmp(a, b, offsetof(struct config, cluster_m)) == 0;
}
