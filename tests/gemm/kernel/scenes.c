/* Makes f32 inputs with one odd line, and compares their split product with the plain one. */
#include "tests/gemm/kernel/scenes.h"

#include <stdlib.h>
#include <string.h>

#include "tools/common/catalogue.h"
#include "tools/common/random_at.h"

/* ---- Data ---- */

const struct oddity oddities[] = {
    {"1e30_among_1e-30", 0x1p100, 0x1p-100, 1, .fits = false},
    {"all_from_1e-30_to_1e30", 0x1p100, 0x1p-100, 1, .alone = true, .spread = 200},
    {"range_of_2^28", 0x1p20, 0x1p-8, 1, .fits = true},
    {"range_of_2^29", 0x1p20, 0x1p-9, 1, .fits = false},
    {"all_within_2^28", 0x1p20, 0x1p-8, 1, .fits = true, .spread = 28},
    {"at_2^44", 0x1p44, 0x1p44, 0x1p44, .fits = true},
    {"at_2^45", 0x1p45, 0x1p44, 0x1p44, .fits = false},
    {"at_2^-53", 0x1p-53, 0x1p-53, 0x1p-53, .fits = true},
    {"subnormal_results", 0x1p-66, 0x1p-66, 0x1p-66, .fits = true},
    {"range_of_2^28_below_2^-48", 0x1p-48, 0x1p-76, 0x1p-40, .fits = true, .alone = true},
    {"inputs_near_the_largest", 0x1p127, 0x1p127, 0x1p-40, .fits = true, .alone = true},
    {"results_near_the_largest", 0x1p127, 0x1p120, 1, .alone = true},
    {"only_subnormals", 0x1p-130, 0x1p-140, 0x1p30, .fits = true},
    {"subnormals_beside_normals", 1, 0x1p-140, 0x1p30, .fits = false},
    {"a_lone_subnormal", 1, 1, 1, .fits = true, .lone = 0x1p-149},
    {"infinity", 1, 1, 1, .lone = INFINITY},
    {"infinity_times_zero", INFINITY, 1, 1, .fits = false},
    {"nan", 1, 1, 1, .lone = NAN},
    {"zeros", 0, 0, 1, .fits = true},
};

const int oddity_count = (int)COUNT_OF(oddities);

const struct oddity mild = {"mild", 0x1p40, 1, 1, .fits = false};

struct scene scene;

static uint64_t bits_at(int side, int64_t line, int64_t p)
{
    return random_at(random_at(scene.seed + (uint64_t)side, (uint64_t)line), (uint64_t)p);
}

/* From 1 to 2, with all 24 bits. */
static double significand_of(uint64_t bits)
{
    return 1 + (double)(bits >> 41) * 0x1p-23;
}

static double element(int side, int64_t line, int64_t p)
{
    const struct oddity *oddity = scene.oddity;
    uint64_t bits = bits_at(side, line, p);
    int64_t phase = (p + 4L * side) % 8;
    double value = phase == 4 ? 0 : bits & 1 ? significand_of(bits) : -significand_of(bits);
    if (line != scene.lines[side] || value == 0)
        return value * oddity->usual;
    if (oddity->lone != 0 && p == scene.lone_at)
        return oddity->lone;
    int binades = (int)((bits >> 1) % (uint64_t)(oddity->spread + 1));
    return (float)(value * (phase == 0 ? oddity->peak : ldexp(oddity->rest, binades)));
}

PATTERN(scene_a, element(0, row, column))
PATTERN(scene_b, element(1, column, row))

static int64_t draw_line(int64_t count)
{
    return draw(0, 2) ? draw(0, count - 1) : draw(0, 1) * (count - 1);
}

void set_scene(struct check_spec *spec, const struct oddity *oddity, int sides)
{
    scene.oddity = oddity;
    scene.lines[0] = sides & IN_A ? draw_line(spec->m) : NO_LINE;
    scene.lines[1] = sides & IN_B ? draw_line(spec->n) : NO_LINE;
    scene.lone_at = draw_line(spec->k / 2) * 2 + 1;
    scene.seed = spec->seed;
    spec->a.value = scene_a;
    spec->b.value = scene_b;
}

static double scaled_element(int side, int64_t line, int64_t p)
{
    return ldexp(element(side, line, p), (int)(bits_at(side, line, -1) % 81) - 40);
}

PATTERN(scaled_a, scaled_element(0, row, column))
PATTERN(scaled_b, scaled_element(1, column, row))

void set_scaled_scene(struct check_spec *spec)
{
    set_scene(spec, &mild, 0);
    spec->a.value = scaled_a;
    spec->b.value = scaled_b;
}

PATTERN(positive_a, significand_of(bits_at(0, row, column)))
PATTERN(positive_b, significand_of(bits_at(1, column, row)))

void set_positive_scene(struct check_spec *spec)
{
    scene.seed = spec->seed;
    spec->a.value = positive_a;
    spec->b.value = positive_b;
}

/* ---- Products ---- */

struct check_spec split_spec(int64_t m, int64_t n, int64_t k)
{
    struct check_spec spec = plain_spec(GEMMLET_F32, m, n, k);
    spec.precision = GEMMLET_PRECISION_SPLIT;
    spec.fill = CHECK_RANDOM;
    return spec;
}

struct check_spec cells_spec(void)
{
    struct check_spec spec = split_spec(draw(140, sized(300, 160)), draw(140, sized(300, 160)),
                                        draw(LEAST_LIMB_K, sized(200, 100)));
    spec.a.layout = draw_layout();
    spec.b.layout = draw_layout();
    spec.c.layout = draw_layout();
    align_spec(&spec, draw(0, ALIGNMENTS - 1), draw(0, ALIGNMENTS - 1));
    return spec;
}

int limb_lines(struct config configs[MOST_LIMB_LINES])
{
    int count = 0;
    for (int i = 0; i < catalogue_size && count < MOST_LIMB_LINES; i++)
        if (dense_line_serves(&catalogue[i], device->target, ARCH_F32) &&
            line_config(&catalogue[i]).limbs > 1)
            configs[count++] = line_config(&catalogue[i]);
    assert_true(count > 0);
    return (int)max64(count, 1);
}

struct config_text draw_limb_config(int split, bool clustered)
{
    struct config lines[MOST_LIMB_LINES], clusters[MAX_CLUSTER_SHAPES];
    const struct config *line = &lines[draw(0, limb_lines(lines) - 1)];
    int shapes = cluster_configs(line, ARCH_F32, clusters);
    struct config config = clusters[!clustered || draw(0, sized(2, 7)) ? 0 : draw(0, shapes - 1)];
    config.swap = (int)draw(0, 1);
    config.split = split;
    return spell(&config);
}

float *fetch_c(struct check *check, const struct check_spec *spec)
{
    gemmlet_output c = check_args(check).c;
    int64_t row_step = c.layout == GEMMLET_ROW_MAJOR ? c.ld : 1,
            step = c.layout == GEMMLET_ROW_MAJOR ? 1 : c.ld;
    size_t bytes = (size_t)((spec->m - 1) * row_step + (spec->n - 1) * step + 1) * sizeof(float);
    float *all = calloc((size_t)(spec->count * spec->m * spec->n), sizeof *all), *stored = malloc(bytes);
    assert_true(all && stored);
    for (int64_t entry = 0; entry < spec->count; entry++) {
        float *start = (float *)c.data + entry * c.stride;
        if (spec->batch != CHECK_STRIDED)
            MUST(gemmlet_download(device, (void *)&start, (const void *)((float **)c.data + entry),
                                  sizeof start));
        MUST(gemmlet_download(device, stored, start, bytes));
        for (int64_t i = 0; i < spec->m * spec->n; i++)
            all[entry * spec->m * spec->n + i] = stored[i / spec->n * row_step + i % spec->n * step];
    }
    free(stored);
    return all;
}

float *checked_c(struct check *check, const struct check_spec *spec, struct call call)
{
    MUST(check_reset(check));
    run_check(check, spec, call);
    return fetch_c(check, spec);
}

const char *fix_up_config(void)
{
    const struct catalogue_line *line = catalogue;
    while (!dense_line_serves(line, device->target, ARCH_F32) || !strstr(line->config, "tile=64x64x") ||
           line_config(line).limbs > 1)
        assert_true(++line < catalogue + catalogue_size);
    return line->config;
}

float *plain_c(struct check *check, const struct check_spec *spec)
{
    return checked_c(check, spec, (struct call){.config = fix_up_config()});
}

static bool are_alike(float x, float y)
{
    return (x == y && !signbit(x) == !signbit(y)) || (isnan(x) && isnan(y));
}

/* Limbs show themselves by sums whose last bits are not the plain ones. */
void compare_with_plain(const struct check_spec *spec, const float *got, const float *plain)
{
    int64_t odd_changes = 0, other_changes = 0, only_entry = max64(spec->a.only_entry, spec->b.only_entry);
    for (int64_t i = 0; i < spec->count * spec->m * spec->n; i++) {
        bool odd = (i / spec->n % spec->m == scene.lines[0] || i % spec->n == scene.lines[1]) &&
                   (only_entry == 0 || i / (spec->m * spec->n) == only_entry);
        *(odd ? &odd_changes : &other_changes) += !are_alike(got[i], plain[i]);
    }
    if ((odd_changes > 0) != (scene.oddity->fits && scene.oddity->rest != 0))
        fault("%d results of row %d and column %d (%s) differ from plain f32's", (int)odd_changes,
              (int)scene.lines[0], (int)scene.lines[1], scene.oddity->name);
    if (other_changes == 0)
        fault("no result came from limbs");
}

void check_scene(const struct check_spec *spec, int split, int withheld_percent)
{
    struct config_text config = draw_limb_config(split, withheld_percent == 0);
    struct check *check = make_check(spec);
    gemmlet_args args = check_args(check);
    size_t wanted = 0;
    args.config = config.text;
    MUST(withheld_percent ? gemmlet_prepare(device, spec->count, &args, &wanted) : GEMMLET_OK);
    struct call call = {.config = config.text,
                        .workspace = withheld_percent || draw(0, 1),
                        .withheld = wanted / 100 * (size_t)withheld_percent};
    float *plain = plain_c(check, spec), *got = checked_c(check, spec, call);
    compare_with_plain(spec, got, plain);
    free(plain);
    free(got);
    check_destroy(check);
}
