/* Reading and writing the spelling of a configuration. */
#include "gemm/config/config.h"

#include <stdio.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"

static const char *const family_names[] = {[FAMILY_MULTISTAGE] = "multistage",
                                           [FAMILY_WARPGROUP] = "warpgroup",
                                           [FAMILY_STREAMING] = "streaming",
                                           [FAMILY_PACK] = "pack"};
static const char *const loads[] = {"default", "ca", "cg", "cs", "cv", "nc", "volatile", "no-allocate", NULL};
static const char *const stores[] = {"default", "wb", "cg", "cs", "wt", "volatile", NULL};

enum { REQUIRED = -1, LARGEST_NUMBER = 1 << 20 };

static const struct parameter {
    const char *name;
    size_t offset;
    int count;                /* of numbers, joined by x */
    int usual;                /* the default of each */
    const char *const *words; /* that stand for the numbers, if any */
    const char *example;
} parameters[] = {
    {"tile", offsetof(struct config, tile_m), 3, REQUIRED, NULL, "128x128x64"},
    {"warps", offsetof(struct config, warps_m), 2, REQUIRED, NULL, "4x1"},
    {"stages", offsetof(struct config, stages), 1, REQUIRED, NULL, "3"},
    {"teams", offsetof(struct config, teams), 1, 1, NULL, "2"},
    {"load_a", offsetof(struct config, load_a), 1, ARCH_LOAD_DEFAULT, loads,
     "default, ca, cg, cs, cv, nc, volatile or no-allocate"},
    {"load_b", offsetof(struct config, load_b), 1, ARCH_LOAD_DEFAULT, loads,
     "default, ca, cg, cs, cv, nc, volatile or no-allocate"},
    {"store_c", offsetof(struct config, store_c), 1, ARCH_STORE_DEFAULT, stores,
     "default, wb, cg, cs, wt or volatile"},
    {"gated", offsetof(struct config, gated), 1, 0, NULL, "1"},
    {"limbs", offsetof(struct config, limbs), 1, 1, NULL, "2"},
    {"carry", offsetof(struct config, carry), 1, 0, NULL, "1"},
    {"cluster", offsetof(struct config, cluster_m), 3, 1, NULL, "2x1x1"},
    {"split", offsetof(struct config, split), 1, 1, NULL, "4"},
    {"band", offsetof(struct config, band), 1, CONFIG_USUAL_BAND, NULL, "8"},
    {"swap", offsetof(struct config, swap), 1, 0, NULL, "1"},
    {"pack", offsetof(struct config, pack), 1, 0, NULL, "1"},
};

const char *family_name(int family)
{
    return family > 0 && (size_t)family < COUNT_OF(family_names) ? family_names[family] : "unknown";
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && memcmp(text, word, length) == 0;
}

static bool read_values(const struct parameter *parameter, const char *text, size_t length, int *values)
{
    if (parameter->words) {
        for (*values = 0; parameter->words[*values]; ++*values)
            if (is_word(text, length, parameter->words[*values]))
                return true;
        return false;
    }
    size_t at = 0;
    for (int i = 0; i < parameter->count; i++) {
        if (i > 0 && (at == length || text[at++] != 'x'))
            return false;
        size_t start = at;
        for (values[i] = 0; at < length && text[at] >= '0' && text[at] <= '9' && values[i] < LARGEST_NUMBER;
             at++)
            values[i] = values[i] * 10 + (text[at] - '0');
        if (at == start)
            return false;
    }
    return at == length;
}

/* Reads one name=value, and marks its parameter in `seen`. */
static gemmlet_status read_parameter(const char *text, size_t length, struct config *config, unsigned *seen)
{
    size_t name_length = strcspn(text, "=, ");
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        const struct parameter *parameter = &parameters[i];
        if (!is_word(text, name_length, parameter->name))
            continue;
        if (*seen >> i & 1)
            return FAIL(GEMMLET_ERROR_ARGUMENT, "%s is given twice", parameter->name);
        *seen |= 1U << i;
        if (name_length == length || !read_values(parameter, text + name_length + 1, length - name_length - 1,
                                                  (int *)((char *)config + parameter->offset)))
            return FAIL(GEMMLET_ERROR_ARGUMENT, "cannot read \"%.*s\"; %s takes a value such as %s",
                        (int)length, text, parameter->name, parameter->example);
        return GEMMLET_OK;
    }
    return FAIL(GEMMLET_ERROR_ARGUMENT,
                "\"%.*s\" is not a parameter; they are tile, warps, stages, teams, load_a, load_b, store_c, "
                "gated, limbs, carry, cluster, split, band, swap and pack",
                (int)name_length, text);
}

static gemmlet_status read_config(const char *text, struct config *config)
{
    if (strnlen(text, GEMMLET_CONFIG_SIZE) == GEMMLET_CONFIG_SIZE)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "it is longer than %d characters", GEMMLET_CONFIG_SIZE - 1);
    size_t length = strcspn(text, ":");
    *config = (struct config){0};
    for (int family = 1; family < FAMILY_PACK; family++)
        if (is_word(text, length, family_names[family]))
            config->family = family;
    if (!config->family)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "it must start with a family, multistage, warpgroup or streaming, and a colon");

    unsigned seen = 0;
    for (text += length + (text[length] == ':'); *(text += strspn(text, ", ")); text += length) {
        length = strcspn(text, ", ");
        TRY(read_parameter(text, length, config, &seen));
    }
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        const struct parameter *parameter = &parameters[i];
        if (!(seen >> i & 1) && parameter->usual == REQUIRED)
            return FAIL(GEMMLET_ERROR_ARGUMENT, "%s is missing; add, for example, %s=%s", parameter->name,
                        parameter->name, parameter->example);
        for (int j = 0; j < parameter->count && !(seen >> i & 1); j++)
            ((int *)((char *)config + parameter->offset))[j] = parameter->usual;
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
    /* Numbers of at most eight digits, as the parser gives, keep the longest spelling inside the buffer. */
    char *at = stpcpy(text, family_name(config->family)), *end = text + GEMMLET_CONFIG_SIZE;
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        const struct parameter *parameter = &parameters[i];
        const int *values = (const int *)((const char *)config + parameter->offset);
        bool usual = true;
        for (int j = 0; j < parameter->count; j++)
            usual = usual && values[j] == parameter->usual;
        if (usual)
            continue;
        at += snprintf(at, (size_t)(end - at), "%c%s=", i == 0 ? ':' : ',', parameter->name);
        if (parameter->words)
            at = stpcpy(at, parameter->words[*values]);
        for (int j = 0; j < parameter->count && !parameter->words; j++)
            at += snprintf(at, (size_t)(end - at), j == 0 ? "%d" : "x%d", values[j]);
    }
}

bool config_same_kernel(const struct config *a, const struct config *b)
{
    return memcmp(a, b, offsetof(struct config, cluster_m)) == 0;
}
