/* Takes one parameter through all its values, on the smallest line of each family. */
#include <stdlib.h>

#include "tests/support/suite/suite.h"

/* Each call takes the first k of the same ones, and writes its own small C. */
static void every_k_through_two_pipelines(void)
{
    enum { SIDE = 2, ELEMENTS = SIDE * SIDE };
    struct config config = line_config(this_test->line);
    int64_t most = (int64_t)(2 * config.stages + 1) * config.tile_k;
    struct check_spec spec = plain_spec(GEMMLET_F16, SIDE, SIDE, most);
    spec.a.value = spec.b.value = all_ones;
    spec.b.layout = GEMMLET_COL_MAJOR;
    struct check *check = make_check(&spec);
    size_t bytes = (size_t)most * ELEMENTS * sizeof(float);
    float *sums = filled_memory(bytes, 0xff), *results = malloc(bytes);
    assert_non_null(results);

    gemmlet_args args = check_args(check);
    args.config = this_test->line->config;
    for (args.k = 1; args.k <= most; args.k++) {
        note("%s with k = %d", args.config, (int)args.k);
        args.c = (gemmlet_output){sums + (args.k - 1) * ELEMENTS, GEMMLET_F32, GEMMLET_ROW_MAJOR, 0, 0};
        MUST(gemmlet_gemm(device, 1, 0, &args));
    }
    MUST(gemmlet_download(device, results, sums, bytes));
    note("%s", args.config);
    for (int64_t k = 1; k <= most; k++)
        for (int64_t i = (k - 1) * ELEMENTS; i < k * ELEMENTS; i++)
            if (results[i] != (float)k)
                fault("%d ones add up to %g", (int)k, results[i]);
    free(results);
    gemmlet_free(device, sums);
    check_destroy(check);
}

/* Every remainder of a 16-byte access, on each side of each matrix. */
static void every_short_edge(void)
{
    struct config config = line_config(this_test->line);
    for (int length = 1; length <= 18; length++)
        for (int side = 0; side < 3; side++) {
            int traits[TRAITS];
            draw_traits(traits);
            check_forced(&config, ARCH_F16, side == 0 ? length : 16, side == 1 ? length : 16,
                         side == 2 ? length : 16, traits);
        }
}

static void every_cluster(void)
{
    struct config base = line_config(this_test->line), clusters[MAX_CLUSTER_SHAPES];
    for (int i = 1, count = cluster_configs(&base, ARCH_F16, clusters); i < count; i++) {
        check_few_tiles(&clusters[i], ARCH_F16);
        if (!emulated || draw(0, 3) == 0)
            check_waves(&clusters[i], ARCH_F16);
        clusters[i].split = (int)draw(2, 3);
        check_few_tiles(&clusters[i], ARCH_F16);
    }
}

static void every_split(void)
{
    static const int splits[] = {2, 3, 4, 5, 6, 7, 8, 13, 16};
    struct config config = line_config(this_test->line);
    for (size_t i = 0; i < COUNT_OF(splits); i++) {
        config.split = splits[i];
        check_few_tiles(&config, ARCH_F16);
        if (config.split <= sized(16, 3))
            check_waves(&config, ARCH_F16);
    }
}

static void every_band(void)
{
    struct config config = line_config(this_test->line);
    for (config.band = 1; config.band <= 6; config.band++) {
        int traits[TRAITS];
        draw_traits(traits);
        config.swap = config.band % 2;
        check_forced(&config, ARCH_F16, 5 * config.tile_m - 3, 2 * config.tile_n + 1, 8, traits);
    }
}

/* Parts with nothing to add must not hang the others or leave their sums out. */
static void more_parts_than_k_tiles(void)
{
    struct config base = line_config(this_test->line), clusters[MAX_CLUSTER_SHAPES];
    int shapes = cluster_configs(&base, ARCH_F16, clusters);
    for (int i = 0; i < 8; i++) {
        struct config config = clusters[i % 2 && shapes > 7 ? draw(3, 7) : 0];
        config.split = config.cluster_k > 1 ? (int)draw(1, 2) : (int)draw(4, 9);
        struct check_spec spec =
            plain_spec(GEMMLET_F16, config.tile_m + 1, 9, draw(1, 3 * (int64_t)config.tile_k));
        spec.beta = 1;
        struct config_text spelling = spell(&config);
        check_product(&spec, (struct call){.config = spelling.text});
    }
}

static void add_sweep(const struct catalogue_line *line, void (*run)(void), const char *name)
{
    add_test(run, "sweep/%s/%s", family_name(line_config(line).family), name)->line = line;
}
#define ADD_SWEEP(line, function) add_sweep(line, function, #function)

void add_sweep_tests(void)
{
    for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++) {
        if (!is_smallest(line, ARCH_F16) || line_config(line).gated)
            continue;
        struct config base = line_config(line), clusters[MAX_CLUSTER_SHAPES];
        if (cluster_configs(&base, ARCH_F16, clusters) > 1)
            ADD_SWEEP(line, every_cluster);
        ADD_SWEEP(line, every_k_through_two_pipelines);
        ADD_SWEEP(line, every_short_edge);
        ADD_SWEEP(line, every_band);
        if (is_unsplittable(&base))
            continue;
        ADD_SWEEP(line, every_split);
        ADD_SWEEP(line, more_parts_than_k_tiles);
    }
}
