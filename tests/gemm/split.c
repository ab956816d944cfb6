/* GEMMLET_PRECISION_SPLIT: as accurate as plain f32 on any input, and plain f32 itself where limbs cannot
 * hold a line. A line is a row of A or a column of B. */
#include <stdlib.h>
#include <string.h>

#include "core/hash.h"
#include "tests/gemm/suite.h"

/* ---- Data ---- */

/* The magnitudes in an odd line. Every eighth element is a peak, and meets a zero in the other input. */
struct oddity {
    const char *name;
    double peak, rest;
    double usual; /* the magnitude of all other lines */
    bool fits;
    bool alone;  /* two such lines would overflow or underflow each other */
    int spread;  /* the rest are up to this many binades larger */
    double lone; /* if not 0, it replaces one of the rest */
};

static const struct oddity oddities[] = {
    {"1e30_among_1e-30", 0x1p100, 0x1p-100, 1, .fits = false},
    {"all_from_1e-30_to_1e30", 0x1p100, 0x1p-100, 1, .alone = true, .spread = 200},
    {"range_of_2^28", 0x1p20, 0x1p-8, 1, .fits = true},
    {"range_of_2^29", 0x1p20, 0x1p-9, 1, .fits = false},
    {"all_within_2^28", 0x1p20, 0x1p-8, 1, .fits = true, .spread = 28},
    {"at_2^48", 0x1p48, 0x1p48, 0x1p48, .fits = true},
    {"at_2^49", 0x1p49, 0x1p48, 0x1p48, .fits = false},
    {"at_2^-48", 0x1p-48, 0x1p-48, 0x1p-48, .fits = true},
    {"at_2^-49", 0x1p-49, 0x1p-49, 0x1p-48, .fits = false},
    {"range_of_2^28_below_2^-48", 0x1p-48, 0x1p-76, 0x1p-40, .fits = true, .alone = true},
    {"inputs_near_the_largest", 0x1p127, 0x1p127, 0x1p-40, .alone = true},
    {"results_near_the_largest", 0x1p127, 0x1p120, 1, .alone = true},
    {"only_subnormals", 0x1p-130, 0x1p-140, 0x1p30, .fits = false},
    {"subnormals_beside_normals", 1, 0x1p-140, 0x1p30, .fits = false},
    {"a_lone_subnormal", 1, 1, 1, .lone = 0x1p-149},
    {"infinity", 1, 1, 1, .lone = INFINITY},
    {"infinity_times_zero", INFINITY, 1, 1, .fits = false},
    {"nan", 1, 1, 1, .lone = NAN},
    {"zeros", 0, 0, 1, .fits = true},
};

/* Its results are of the usual size, so that they suit any epilogue. */
static const struct oddity mild = {"mild", 0x1p40, 1, 1, .fits = false};

enum { IN_A = 1, IN_B = 2, IN_BOTH = 3, NO_LINE = -1 };

static struct {
    const struct oddity *oddity;
    int64_t lines[2]; /* the odd one of A, and of B */
    int64_t lone_at;
    uint64_t seed;
} scene;

static uint64_t bits_at(int side, int64_t line, int64_t p)
{
    return random_at(hash_word(scene.seed + (uint64_t)side, (uint64_t)line), (uint64_t)p);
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

static void set_scene(struct trial_spec *spec, const struct oddity *oddity, int sides)
{
    scene.oddity = oddity;
    scene.lines[0] = sides & IN_A ? draw_line(spec->m) : NO_LINE;
    scene.lines[1] = sides & IN_B ? draw_line(spec->n) : NO_LINE;
    scene.lone_at = draw_line(spec->k / 2) * 2 + 1;
    scene.seed = spec->seed;
    spec->a.value = scene_a;
    spec->b.value = scene_b;
}

/* ---- Products ---- */

static struct trial_spec split_spec(int64_t m, int64_t n, int64_t k)
{
    struct trial_spec spec = plain_spec(GEMMLET_F32, m, n, k);
    spec.precision = GEMMLET_PRECISION_SPLIT;
    spec.fill = TRIAL_RANDOM;
    return spec;
}

/* More than a cell each way, so that limbs always keep some of C. */
static struct trial_spec cells_spec(void)
{
    struct trial_spec spec =
        split_spec(draw(80, sized(300, 140)), draw(80, sized(300, 140)), draw(LEAST_LIMB_K, sized(200, 100)));
    spec.a.layout = draw_layout();
    spec.b.layout = draw_layout();
    spec.c.layout = draw_layout();
    align_spec(&spec, draw(0, ALIGNMENTS - 1), draw(0, ALIGNMENTS - 1));
    return spec;
}

enum { MOST_LIMB_LINES = 16 };

static int limb_lines(struct config configs[MOST_LIMB_LINES])
{
    int count = 0;
    for (int i = 0; i < catalogue_size && count < MOST_LIMB_LINES; i++)
        if (catalogue_serves(&catalogue[i], device->target, ARCH_F32) && line_config(&catalogue[i]).limbs > 1)
            configs[count++] = line_config(&catalogue[i]);
    assert_true(count > 0);
    return (int)max64(count, 1);
}

/* Any line with limbs, launched in any way. Without `clustered`, its least panel is a tile. */
static struct spelling draw_config(int split, bool clustered)
{
    struct config lines[MOST_LIMB_LINES], clusters[MAX_CLUSTER_SHAPES];
    const struct config *line = &lines[draw(0, limb_lines(lines) - 1)];
    int shapes = cluster_configs(line, ARCH_F32, clusters);
    struct config config = clusters[!clustered || draw(0, sized(2, 7)) ? 0 : draw(0, shapes - 1)];
    config.swap = (int)draw(0, 1);
    config.split = split;
    return spell(&config);
}

/* All of an f32 C, tight and row-major. The caller frees it. */
static float *fetch_c(struct trial *trial, const struct trial_spec *spec)
{
    gemmlet_output c = trial_args(trial).c;
    int64_t row_step = c.layout == GEMMLET_ROW_MAJOR ? c.ld : 1,
            step = c.layout == GEMMLET_ROW_MAJOR ? 1 : c.ld;
    size_t bytes = (size_t)((spec->m - 1) * row_step + (spec->n - 1) * step + 1) * sizeof(float);
    float *all = calloc((size_t)(spec->count * spec->m * spec->n), sizeof *all), *stored = malloc(bytes);
    assert_true(all && stored);
    for (int64_t entry = 0; entry < spec->count; entry++) {
        float *start = (float *)c.data + entry * c.stride;
        if (spec->batch != TRIAL_STRIDED)
            MUST(gemmlet_download(device, (void *)&start, (const void *)((float **)c.data + entry),
                                  sizeof start));
        MUST(gemmlet_download(device, stored, start, bytes));
        for (int64_t i = 0; i < spec->m * spec->n; i++)
            all[entry * spec->m * spec->n + i] = stored[i / spec->n * row_step + i % spec->n * step];
    }
    free(stored);
    return all;
}

static float *checked_c(struct trial *trial, const struct trial_spec *spec, struct call call)
{
    MUST(trial_reset(trial));
    check_trial(trial, spec, call);
    return fetch_c(trial, spec);
}

/* That flag means FMAs in the order of k, whatever the precision. */
static const struct call in_plain_order = {.flags = GEMMLET_BATCH_INVARIANT};

/* A batch-invariant product makes every 0 positive, so that sign is not compared. */
static bool are_alike(float x, float y)
{
    return x == y || (isnan(x) && isnan(y));
}

/* Limbs show themselves by sums whose last bits are not the plain ones. */
static void compare_with_plain(const struct trial_spec *spec, const float *got, const float *plain)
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

static void check_scene(const struct trial_spec *spec, int split, int withheld_percent)
{
    struct spelling config = draw_config(split, withheld_percent == 0);
    struct trial *trial = make_trial(spec);
    gemmlet_args args = trial_args(trial);
    size_t wanted = 0;
    args.config = config.text;
    MUST(withheld_percent ? gemmlet_prepare(device, spec->count, &args, &wanted) : GEMMLET_OK);
    struct call call = {.config = config.text,
                        .workspace = withheld_percent || draw(0, 1),
                        .withheld = wanted / 100 * (size_t)withheld_percent};
    float *plain = checked_c(trial, spec, in_plain_order), *got = checked_c(trial, spec, call);
    compare_with_plain(spec, got, plain);
    free(plain);
    free(got);
    trial_destroy(trial);
}

/* ---- Lines that fit, and lines that do not ---- */

static void odd_lines(void)
{
    const struct oddity *oddity = &oddities[this_test->variation];
    for (int sides = IN_A; sides <= (oddity->alone ? IN_B : IN_BOTH); sides++) {
        struct trial_spec spec = cells_spec();
        set_scene(&spec, oddity, sides);
        check_scene(&spec, draw(0, 3) ? 1 : 2, 0);
    }
}

static void every_layout_and_alignment(void)
{
    for (int i = 0; i < 4 * ALIGNMENTS; i++) {
        struct trial_spec spec = cells_spec();
        spec.a.layout = i & 1 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
        spec.b.layout = i & 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
        align_spec(&spec, i / 4, draw(0, ALIGNMENTS - 1));
        set_scene(&spec, &mild, (int)draw(IN_A, IN_BOTH));
        check_scene(&spec, 1, 0);
    }
}

static void one_entry_of_a_batch(void)
{
    for (int i = 0; i < 6; i++) {
        struct trial_spec spec = cells_spec();
        spec.count = 3;
        spec.batch = (enum trial_batch)(i / 2);
        set_scene(&spec, &mild, i % 2 ? IN_B : IN_A);
        (i % 2 ? &spec.b : &spec.a)->only_entry = draw(1, 2);
        (i % 2 ? &spec.a : &spec.b)->shared = spec.batch == TRIAL_STRIDED && draw(0, 1);
        check_scene(&spec, 1, 0);
    }
}

static void parts_of_k(void)
{
    for (int split = 2; split <= sized(8, 5); split++) {
        struct trial_spec spec = cells_spec();
        spec.beta = 1;
        set_scene(&spec, &mild, (int)draw(IN_A, IN_BOTH));
        check_scene(&spec, split, 0);
    }
}

/* Two kernels write C, so an element that both finished, or neither, would show. */
static void epilogues_in_place(void)
{
    for (int i = 0; i < sized(24, 8); i++) {
        struct trial_spec spec = cells_spec();
        spec.beta = -1.5;
        add_terms(&spec, (i == 0 ? UNGATED_TERMS : draw_terms()) | WITH_ADDEND);
        spec.addend.home = spec.save_z.type && draw(0, 1) ? TRIAL_IN_SAVE_Z : TRIAL_IN_C;
        if (spec.derivative_at.type && i % 2)
            spec.derivative_at.home = TRIAL_IN_C;
        set_scene(&spec, &mild, (int)draw(IN_A, IN_BOTH));
        check_scene(&spec, draw(0, 3) ? 1 : 2, 0);
    }
}

static void panels(void)
{
    for (int i = 0; i < sized(12, 3); i++) {
        struct trial_spec spec = split_spec(draw(260, sized(700, 300)), draw(260, sized(700, 300)), 70);
        spec.c.layout = draw_layout();
        spec.count = i % 3 == 2 ? 2 : 1;
        spec.beta = 1;
        set_scene(&spec, &mild, IN_A + i % 3);
        check_scene(&spec, 1, (int)draw(10, 45));
    }
}

/* ---- Accuracy ---- */

static double scaled_element(int side, int64_t line, int64_t p)
{
    return ldexp(element(side, line, p), (int)(bits_at(side, line, -1) % 81) - 40);
}

PATTERN(scaled_a, scaled_element(0, row, column))
PATTERN(scaled_b, scaled_element(1, column, row))

static void lines_scaled_far_apart(void)
{
    for (int i = 0; i < 3; i++) {
        struct trial_spec spec = cells_spec();
        set_scene(&spec, &mild, 0);
        spec.a.value = scaled_a;
        spec.b.value = scaled_b;
        check_scene(&spec, 1, 0);
    }
}

PATTERN(positive_a, significand_of(bits_at(0, row, column)))
PATTERN(positive_b, significand_of(bits_at(1, column, row)))

/* Relative. Each element must also be within the manual's bound, if it comes from limbs. */
static double positive_error(struct trial *trial, const struct trial_spec *spec, struct call call)
{
    float *c = checked_c(trial, spec, call);
    double squares = 0;
    for (int64_t i = 0; i < spec->m * spec->n; i++) {
        double sum = 0;
        for (int64_t p = 0; p < spec->k; p++)
            sum += positive_a(i / spec->n, p) * positive_b(p, i % spec->n);
        double error = fabs(c[i] - sum) / sum;
        if (call.config && !(error <= (34 + (double)spec->k / 30) * 0x1p-24))
            fault("element %d has a relative error of %g", (int)i, error);
        squares += error * error;
    }
    free(c);
    return sqrt(squares / (double)(spec->m * spec->n));
}

/* Truncated sums of positive terms all err one way, so without promotion they are worse than plain ones. */
static void long_positive_sums_beat_plain_ones(void)
{
    struct config lines[MOST_LIMB_LINES];
    int count = limb_lines(lines);
    struct trial_spec spec = split_spec(8, 8, sized(65536, 4096));
    scene.seed = spec.seed;
    spec.a.value = positive_a;
    spec.b.value = positive_b;
    struct trial *trial = make_trial(&spec);
    double plain = positive_error(trial, &spec, in_plain_order);
    for (int i = 0; i < count; i++) {
        struct spelling config = spell(&lines[i]);
        double error = positive_error(trial, &spec, (struct call){.config = config.text});
        if (!(error < plain / 2))
            fault("the error in norm is %g, but plain f32's is %g", error, plain);
    }
    trial_destroy(trial);
}

/* ---- The contract ---- */

static bool is_served(gemmlet_args args, void *workspace, size_t size)
{
    char chosen[GEMMLET_CONFIG_SIZE];
    args.workspace = workspace;
    args.workspace_size = size;
    return gemmlet_chosen_config(device, 1, &args, chosen) == GEMMLET_OK;
}

/* The planner serves every size, and a forced configuration each one down to its least. */
static void every_workspace_size(void)
{
    struct spelling config = draw_config(1, true);
    struct trial_spec spec = split_spec(sized(1500, 200), sized(1400, 200), sized(1000, 128));
    set_scene(&spec, &mild, IN_BOTH);
    struct trial *trial = make_trial(&spec);
    for (int forced = 0; forced < 2; forced++) {
        gemmlet_args args = trial_args(trial);
        args.config = forced ? config.text : NULL;
        size_t wanted;
        MUST(gemmlet_prepare(device, 1, &args, &wanted));
        assert_true(wanted > 0 || !forced);
        void *memory = filled_memory(wanted + 1, 0);
        for (size_t size = wanted; size > 0; size = size > wanted / 16 ? size * 2 / 3 : size / 64) {
            if (forced && size < wanted && !is_served(args, memory, size)) {
                check_message("scratch");
                break;
            }
            MUST(trial_reset(trial));
            check_trial(trial, &spec,
                        (struct call){.config = args.config,
                                      .workspace = true,
                                      .withheld = wanted - size,
                                      .sample = !emulated});
        }
        gemmlet_free(device, memory);
    }
    MUST(trial_reset(trial));
    check_trial(trial, &spec, (struct call){.flags = GEMMLET_NO_SCRATCH, .sample = !emulated});
    trial_destroy(trial);
}

static void the_same_bits_every_time(void)
{
    for (int split = 1; split <= 3; split += 2) {
        struct spelling config = draw_config(split, true);
        struct trial_spec spec = cells_spec();
        set_scene(&spec, &mild, IN_A);
        struct trial *trial = make_trial(&spec);
        gemmlet_args args = trial_args(trial);
        uint64_t first = 0;
        for (int round = 0; round < sized(20, 3); round++) {
            MUST(trial_reset(trial));
            check_trial(trial, &spec, (struct call){.config = config.text, .workspace = round % 2});
            first = round == 0 ? hash_output(&args, 1) : first;
            if (hash_output(&args, 1) != first)
                fault("run %d has other bits than the first", round);
        }
        trial_destroy(trial);
    }
}

/* The graph is made while every line fits, so only the device can notice that one no longer does. */
static void a_graph_decides_at_each_replay(void)
{
    static const struct oddity spoiled = {"spoiled", 1, 1, 1, .lone = 0x1p-100};
    const struct arch_driver *driver = device->arch->driver;
    struct spelling config = draw_config(1, true);
    struct trial_spec spec = split_spec(130, 140, 96);
    set_scene(&spec, &spoiled, IN_A);
    struct trial *trial = make_trial(&spec);
    float *plain = checked_c(trial, &spec, in_plain_order), zero = 0, lone = (float)spoiled.lone;
    gemmlet_args args = trial_args(trial);
    float *place = (float *)args.a.data + scene.lines[0] * spec.k + scene.lone_at;
    void *graph;
    args.config = config.text;
    note("%s in a graph", config.text);
    MUST(gemmlet_upload(device, place, &zero, sizeof zero));
    MUST(driver->stream_create(device->arch, &args.stream));
    MUST(driver->capture_begin(device->arch, args.stream));
    MUST(gemmlet_gemm(device, 1, 0, &args));
    MUST(driver->capture_end(device->arch, args.stream, &graph));
    struct oddity now = spoiled;
    scene.oddity = &now;
    for (int replay = 0; replay < 3; replay++) {
        now.fits = replay != 1;
        MUST(gemmlet_upload(device, place, now.fits ? &zero : &lone, sizeof lone));
        MUST(trial_reset(trial));
        MUST(driver->graph_launch(device->arch, args.stream, graph));
        MUST(gemmlet_sync(device, args.stream));
        check_result(trial, false);
        float *got = fetch_c(trial, &spec);
        compare_with_plain(&spec, got, plain);
        free(got);
    }
    driver->graph_destroy(device->arch, graph);
    driver->stream_destroy(device->arch, args.stream);
    free(plain);
    trial_destroy(trial);
}

static void products_that_read_no_inputs(void)
{
    for (int i = 0; i < 4; i++) {
        struct spelling config = draw_config(1, true);
        struct trial_spec spec = cells_spec();
        spec.k = i % 2 ? spec.k : 0;
        spec.alpha = i % 2 ? 0 : 1;
        spec.device_alpha = i == 3;
        spec.beta = 2;
        check_product(&spec, (struct call){.config = config.text});
    }
}

enum obstacle { SHORT_K, NO_SCRATCH, INVARIANT, GATE, FULL_PRECISION, OBSTACLES };

static gemmlet_args obstructed(gemmlet_args args, enum obstacle obstacle)
{
    args.k = obstacle == SHORT_K ? LEAST_LIMB_K - 1 : args.k;
    args.flags = obstacle == NO_SCRATCH  ? GEMMLET_NO_SCRATCH
                 : obstacle == INVARIANT ? GEMMLET_BATCH_INVARIANT
                                         : 0;
    args.b2 = obstacle == GATE ? args.b : args.b2;
    args.precision = obstacle == FULL_PRECISION ? GEMMLET_PRECISION_FULL : args.precision;
    return args;
}

static void forced_limbs_are_refused_with_the_reason(void)
{
    static const char *const words[OBSTACLES] = {"64", "scratch", "GEMMLET_BATCH_INVARIANT", "gated=1",
                                                 "GEMMLET_PRECISION_SPLIT"};
    struct trial_spec spec = split_spec(20, 30, LEAST_LIMB_K);
    struct spelling config = {"multistage:tile=64x64x64,warps=2x2,stages=2,limbs=2"};
    config = device_has_limbs() ? draw_config(1, true) : config;
    struct trial *trial = make_trial(&spec);
    for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++) {
        gemmlet_args args = obstructed(trial_args(trial), obstacle);
        args.config = config.text;
        note("%s with obstacle %d", config.text, obstacle);
        check_refusal(trial, 1, &args, GEMMLET_ERROR_UNSUPPORTED,
                      device_has_limbs() ? words[obstacle] : "limbs subnormals");
    }
    trial_destroy(trial);
}

static bool plans_limbs(gemmlet_args args)
{
    struct spelling split, full;
    MUST(gemmlet_chosen_config(device, 1, &args, split.text));
    args.precision = GEMMLET_PRECISION_FULL;
    MUST(gemmlet_chosen_config(device, 1, &args, full.text));
    bool limbs = strstr(split.text, "limbs=2");
    if (!limbs && strcmp(split.text, full.text) != 0)
        fault("%s is not the plain product's %s", split.text, full.text);
    return limbs;
}

static void the_planner_takes_limbs_only_where_it_may(void)
{
    gemmlet_input matrix = {.type = GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR};
    gemmlet_args args = {.m = 4096,
                         .n = 4096,
                         .k = 2048,
                         .a = matrix,
                         .b = matrix,
                         .c = {.type = GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR},
                         .precision = GEMMLET_PRECISION_SPLIT};
    if (device->target == ARCH_SM_90A || !device_has_limbs()) /* elsewhere it depends on the cache */
        assert_int_equal(plans_limbs(args), device_has_limbs());
    for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++)
        assert_false(plans_limbs(obstructed(args, obstacle)));
}

void add_split_tests(void)
{
    ADD_TEST("split", forced_limbs_are_refused_with_the_reason);
    ADD_TEST("split", the_planner_takes_limbs_only_where_it_may);
    if (!device_has_limbs())
        return;
    for (size_t i = 0; i < COUNT_OF(oddities); i++)
        add_test(odd_lines, "split/odd_lines/%s", oddities[i].name)->variation = (int)i;
    ADD_TEST("split", every_layout_and_alignment);
    ADD_TEST("split", one_entry_of_a_batch);
    ADD_TEST("split", parts_of_k);
    ADD_TEST("split", epilogues_in_place);
    ADD_TEST("split", panels);
    ADD_TEST("split", lines_scaled_far_apart);
    ADD_TEST("split", long_positive_sums_beat_plain_ones);
    ADD_TEST("split", every_workspace_size);
    ADD_TEST("split", the_same_bits_every_time);
    ADD_TEST("split", a_graph_decides_at_each_replay);
    ADD_TEST("split", products_that_read_no_inputs);
}
