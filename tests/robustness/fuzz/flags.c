/* The input is the value of one of the tuner's flags, and is tried as each. A walk visits only configurations
 * that the pins allow and that can be spelled, and a list of sizes gives only sizes from its ranges. */
#include "tests/robustness/fuzz/fuzz.h"
#include "tools/tune/pins.h"
#include "tools/tune/shapes.h"

enum { MOST_TRIED = 200 }; /* configurations or shapes; more would be slow and find no more */

struct walk {
    const struct pins *pins;
    int visits;
};

static void visit(void *context, const struct config *config)
{
    struct walk *walk = context;
    struct config again;
    char text[GEMMLET_CONFIG_SIZE];
    if (++walk->visits > MOST_TRIED)
        return;
    CHECK(pins_allow(walk->pins, config, PIN_COUNT));
    config_format(config, text);
    CHECK(config_parse(text, &again) == GEMMLET_OK && memcmp(config, &again, sizeof again) == 0);
}

static void check_pins(const struct pins *pins)
{
    static const struct choice none[PIN_COUNT];
    struct walk walk = {pins, 0};
    struct config config;
    if (!ACCEPTED(pins_validate(pins)))
        return;
    CHECK(config_parse("multistage:tile=64x64x64,warps=4x1,stages=2", &config) == GEMMLET_OK);
    pins_walk(pins, none, PIN_FAMILY, PIN_COUNT, config, visit, &walk);
    CHECK(walk.visits >= 1 && walk.visits <= MAX_PINNED_COMBINATIONS);
    pins_impose(pins, &config);
    CHECK(pins_allow(pins, &config, PIN_COUNT));
}

static void check_sizes(const char *text)
{
    static struct shape_source source = SHAPE_SOURCE_DEFAULT;
    struct sizes *sizes = source.sizes;
    struct shape_list list;
    double count = 0;
    sizes->count = 0;
    if (!ACCEPTED(sizes_read(text, sizes)))
        return;
    for (int i = 0; i < sizes->count; i++)
        count += (double)range_count(sizes->ranges[i]);
    source.base.n = source.base.k = 8;
    if ((count > MOST_TRIED && count <= SHAPE_LIST_MAX_ROWS) || !ACCEPTED(shapes_read(&source, &list)))
        return;
    const struct shape *shape = list.shapes;
    for (const struct range *range = sizes->ranges; range < sizes->ranges + sizes->count; range++)
        for (int64_t m = range->first; m <= range->last; m = range_next(*range, m), shape++)
            CHECK(shape->m == m && m >= 1);
    CHECK(shape == list.shapes + list.count);
    shape_list_free(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static struct pins pins;
    char *text = text_of(data, bytes);
    for (int parameter = 0; parameter < PIN_COUNT; parameter++) {
        if (ACCEPTED(pins_read(&pins, (enum parameter)parameter, text))) {
            CHECK(!strchr(text, '=')); /* which would be another parameter, and be ignored */
            check_pins(&pins);
        }
        pins.of[parameter].count = 0;
        pins.of[parameter].choices[0] = (struct choice){0};
    }
    if (ACCEPTED(pins_read_config(&pins, text))) {
        check_pins(&pins);
        pins = (struct pins){0};
    }
    check_sizes(text);
    free(text);
    return 0;
}
