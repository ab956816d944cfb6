/* Reads pinned parameters, and walks the configurations that they allow. */
#include "tools/tune/pins.h"

#include <stdio.h>
#include <string.h>

#include "core/status.h"

enum { LARGEST_VALUE = 1024 };

static const struct {
    size_t offset;
    int parts;
    /* For a parameter whose values are words: a spelling to put one into, so that config_parse reads it. */
    const char *before, *after;
} parameters[PIN_COUNT] = {
#define ANY_KERNEL "tile=1x1x1,warps=1x1,stages=2"
    [PIN_FAMILY] = {offsetof(struct config, family), 1, "", ":" ANY_KERNEL},
    [PIN_TILE] = {offsetof(struct config, tile_m), 3, NULL, NULL},
    [PIN_WARPS] = {offsetof(struct config, warps_m), 2, NULL, NULL},
    [PIN_STAGES] = {offsetof(struct config, stages), 1, NULL, NULL},
    [PIN_TEAMS] = {offsetof(struct config, teams), 1, NULL, NULL},
    [PIN_LOAD_A] = {offsetof(struct config, load_a), 1, "multistage:" ANY_KERNEL ",load_a=", ""},
    [PIN_LOAD_B] = {offsetof(struct config, load_b), 1, "multistage:" ANY_KERNEL ",load_b=", ""},
    [PIN_STORE_C] = {offsetof(struct config, store_c), 1, "multistage:" ANY_KERNEL ",store_c=", ""},
    [PIN_LIMBS] = {offsetof(struct config, limbs), 1, NULL, NULL},
    [PIN_LEAN] = {offsetof(struct config, lean), 1, NULL, NULL},
    [PIN_COPIERS] = {offsetof(struct config, copiers), 1, NULL, NULL},
    [PIN_FULL] = {offsetof(struct config, full), 1, NULL, NULL},
    [PIN_TENSOR] = {offsetof(struct config, tensor), 1, NULL, NULL},
    [PIN_CLUSTER] = {offsetof(struct config, cluster_m), 3, NULL, NULL},
    [PIN_SPLIT] = {offsetof(struct config, split), 1, NULL, NULL},
    [PIN_BAND] = {offsetof(struct config, band), 1, NULL, NULL},
    [PIN_WIDTH] = {offsetof(struct config, width), 1, NULL, NULL},
    [PIN_SWAP] = {offsetof(struct config, swap), 1, NULL, NULL},
    [PIN_PACK] = {offsetof(struct config, pack), 1, NULL, NULL},
};

static int *values_of(struct config *config, int parameter)
{
    return (int *)((char *)config + parameters[parameter].offset);
}

static struct choice choice_from(struct config config, int parameter)
{
    struct choice choice = {0};
    const int *values = values_of(&config, parameter);
    for (int i = 0; i < parameters[parameter].parts; i++)
        choice.parts[i] = (struct range){values[i], values[i], 1};
    return choice;
}

static gemmlet_status read_word(int parameter, const char **text, struct choice *choice)
{
    char spelling[GEMMLET_CONFIG_SIZE];
    int length = (int)strcspn(*text, ", ");
    snprintf(spelling, sizeof spelling, "%s%.*s%s", parameters[parameter].before, length < 40 ? length : 40,
             *text, parameters[parameter].after);
    struct config config;
    if (config_parse(spelling, &config) != GEMMLET_OK) {
        const char *cause = strstr(gemmlet_last_error(), "\": ");
        return FAIL(GEMMLET_ERROR_ARGUMENT, "'%.*s' is not known: %s", length, *text, cause ? cause + 3 : "");
    }
    *choice = choice_from(config, parameter);
    *text += length;
    return GEMMLET_OK;
}

static gemmlet_status read_parts(int parameter, const char **text, struct choice *choice)
{
    bool is_switch =
        parameter == PIN_SWAP || parameter == PIN_PACK || parameter == PIN_LEAN || parameter == PIN_COPIERS;
    for (int part = 0;; part++) {
        if (**text == '*')
            ++*text;
        else
            TRY(range_read(text, !is_switch && parameter != PIN_WIDTH, is_switch ? 1 : LARGEST_VALUE,
                           &choice->parts[part]));
        if (**text != 'x' || part + 1 == parameters[parameter].parts)
            return GEMMLET_OK;
        ++*text;
    }
}

static gemmlet_status add_choice(struct pin *pin, struct choice choice)
{
    if (pin->count == MAX_CHOICES)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "a parameter takes a list of at most %d; use a range",
                    MAX_CHOICES);
    pin->choices[pin->count++] = choice;
    return GEMMLET_OK;
}

gemmlet_status pins_read(struct pins *pins, enum parameter parameter, const char *text)
{
    for (;; text++) {
        struct choice choice = {0};
        text += strspn(text, " ");
        TRY(parameters[parameter].before ? read_word(parameter, &text, &choice)
                                         : read_parts(parameter, &text, &choice));
        TRY(add_choice(&pins->of[parameter], choice));
        if (!*text)
            return GEMMLET_OK;
        if (*text != ',')
            return FAIL(GEMMLET_ERROR_ARGUMENT, "a comma or the end should come before '%.40s'", text);
    }
}

gemmlet_status pins_read_config(struct pins *pins, const char *text)
{
    struct config config;
    TRY(config_parse(text, &config));
    for (int parameter = 0; parameter < PIN_COUNT; parameter++)
        if (pins->of[parameter].count == 0)
            TRY(add_choice(&pins->of[parameter], choice_from(config, parameter)));
    return GEMMLET_OK;
}

gemmlet_status pins_validate(const struct pins *pins)
{
    double combinations = 1;
    for (const struct pin *pin = pins->of; pin < pins->of + PIN_COUNT; pin++) {
        double values = pin->count == 0;
        for (const struct choice *choice = pin->choices; choice < pin->choices + pin->count; choice++) {
            double product = 1;
            for (int i = 0; i < MAX_PARTS; i++)
                product *= choice->parts[i].step ? (double)range_count(choice->parts[i]) : 1;
            values += product;
        }
        combinations *= values;
    }
    if (combinations > MAX_PINNED_COMBINATIONS)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "the parameters' lists make %.0f combinations, but the limit is %d", combinations,
                    MAX_PINNED_COMBINATIONS);
    return GEMMLET_OK;
}

static bool pin_allows(const struct pin *pin, const int *values)
{
    for (const struct choice *choice = pin->choices; choice < pin->choices + pin->count; choice++) {
        bool holds = true;
        for (int i = 0; i < MAX_PARTS; i++)
            holds = holds && (!choice->parts[i].step || range_holds(choice->parts[i], values[i]));
        if (holds)
            return true;
    }
    return pin->count == 0;
}

bool pins_allow(const struct pins *pins, const struct config *config, enum parameter end)
{
    struct config copy = *config;
    for (int parameter = 0; parameter < (int)end; parameter++)
        if (!pin_allows(&pins->of[parameter], values_of(&copy, parameter)))
            return false;
    return true;
}

void pins_impose(const struct pins *pins, struct config *config)
{
    for (int parameter = 0; parameter < PIN_COUNT; parameter++)
        for (int i = 0; i < parameters[parameter].parts; i++)
            if (pins->of[parameter].choices[0].parts[i].step)
                values_of(config, parameter)[i] = (int)pins->of[parameter].choices[0].parts[i].first;
}

struct walk {
    const struct pins *pins;
    const struct choice *usual;
    int end;
    config_visitor *visit;
    void *context;
};

static void walk_parameter(const struct walk *walk, int parameter, struct config config);

static void walk_part(const struct walk *walk, int parameter, const struct choice *choice, int part,
                      struct config config)
{
    if (part >= MAX_PARTS || part == parameters[parameter].parts) {
        walk_parameter(walk, parameter + 1, config);
        return;
    }
    int *value = values_of(&config, parameter) + part;
    struct range range = choice->parts[part].step ? choice->parts[part] : walk->usual[parameter].parts[part];
    if (!range.step)
        range = (struct range){*value, *value, 1};
    for (*value = (int)range.first; *value <= range.last; *value = (int)range_next(range, *value))
        walk_part(walk, parameter, choice, part + 1, config);
}

static void walk_parameter(const struct walk *walk, int parameter, struct config config)
{
    if (parameter == walk->end) {
        walk->visit(walk->context, &config);
        return;
    }
    /* A free parameter's first choice is all zeros, which leaves every part free. */
    const struct pin *pin = &walk->pins->of[parameter];
    for (int i = 0; i == 0 || i < pin->count; i++)
        walk_part(walk, parameter, &pin->choices[i], 0, config);
}

void pins_walk(const struct pins *pins, const struct choice usual[PIN_COUNT], enum parameter first,
               enum parameter end, struct config config, config_visitor *visit, void *context)
{
    walk_parameter(&(struct walk){pins, usual, end, visit, context}, first, config);
}
