/* Prints what each cache policy does to streamed and to re-read data on $GEMMLET_DEVICE, or on the first GPU.
 * Every figure's sums are checked. On the emulator it runs tiny, for the checks alone. */
#include "bench/policies/kernels.h"

#include "core/arithmetic.h"
#include "core/status.h"
#include "tools/options/options.h"
#include "tools/rig/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77, TILE_BYTES = 4 * TILE_WORDS, MAX_RUNS = 7 };

static const char *const load_names[] = {"default", "ca", "cg", "cs", "cv", "nc", "volatile", "no_allocate"};
static const char *const store_names[] = {"default", "wb", "cg", "cs", "wt", "volatile"};

struct bench {
    struct arch_device *device;
    struct arch_kernel *kernel;
    void *start, *end;        /* events */
    void *large, *hot, *sums; /* on the device */
    uint32_t *host_sums;
    int large_tiles, l2_tiles, hot_tiles;
    int blocks, steps, runs;
};

static void enter(const void *context, const void *params)
{
    (void)context;
    visit_tiles(*(const struct params *)params);
}

/* The sum of the words in the tiles that a launch visits in `steps` steps. */
static uint32_t walk_sum(const struct bench *bench, struct walk walk, int steps)
{
    uint32_t sum = 0;
    for (int visit = 0; visit < steps * bench->blocks; visit++)
        sum += pattern((walk.first + visit) % walk.tiles, 0) * TILE_WORDS + TILE_WORDS / 2 * (TILE_WORDS - 1);
    return sum;
}

static int hot_steps(const struct params *params)
{
    return params->hot_every ? params->steps / params->hot_every : 0;
}

static gemmlet_status launch(struct bench *bench, const struct params *params)
{
    struct arch_launch how = {.blocks = bench->blocks, .params = params, .params_bytes = sizeof *params};
    return bench->device->driver->launch(bench->device, bench->kernel, &how);
}

/* Checks the latest launch. */
static gemmlet_status check_sums(struct bench *bench, const struct params *params)
{
    TRY(bench->device->driver->download(bench->device, bench->host_sums, bench->sums,
                                        sizeof(uint32_t[THREADS]) * bench->blocks));
    uint32_t sum = 0;
    for (int i = 0; i < bench->blocks * THREADS; i++)
        sum += bench->host_sums[i];
    uint32_t expected = walk_sum(bench, params->data, params->store ? 0 : params->steps) +
                        walk_sum(bench, params->hot, hot_steps(params));
    if (sum != expected)
        return FAIL(GEMMLET_ERROR_DRIVER, "the words read add up to %08x, not %08x", sum, expected);
    return GEMMLET_OK;
}

static struct params params_of(const struct bench *bench, void *words, int tiles, bool store, int policy)
{
    return (struct params){.data = {words, tiles, 0},
                           .hot = {bench->hot, bench->hot_tiles, 0},
                           .sums = bench->sums,
                           .steps = bench->steps,
                           .policy = policy,
                           .store = store};
}

/* Clears a buffer, writes the pattern under a store policy, and checks it by reading it back. */
static gemmlet_status write_pattern(struct bench *bench, void *words, int tiles, int policy)
{
    struct params params = params_of(bench, words, tiles, true, policy);
    params.steps = (int)divide_up(tiles, bench->blocks);
    TRY(bench->device->driver->fill(bench->device, NULL, words, 0, (size_t)tiles * TILE_BYTES));
    TRY(launch(bench, &params));
    params.store = false;
    params.policy = ARCH_LOAD_DEFAULT;
    TRY(launch(bench, &params));
    return check_sums(bench, &params);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Prints the median GB/s of all that the kernel moves. An untimed launch first fills the caches. */
static gemmlet_status print_cell(struct bench *bench, struct params params)
{
    struct arch_device *device = bench->device;
    double seconds[MAX_RUNS];
    for (int run = 0; run < bench->runs; run++) {
        TRY(launch(bench, &params));
        TRY(device->driver->event_record(device, NULL, bench->start));
        TRY(launch(bench, &params));
        TRY(device->driver->event_record(device, NULL, bench->end));
        TRY(device->driver->event_seconds(device, bench->start, bench->end, &seconds[run]));
    }
    TRY(check_sums(bench, &params));
    qsort(seconds, bench->runs, sizeof *seconds, ascending);
    double bytes = (double)(params.steps + hot_steps(&params)) * bench->blocks * TILE_BYTES;
    printf(" %12.0f |", bytes / seconds[bench->runs / 2] / 1e9);
    return GEMMLET_OK;
}

static gemmlet_status print_row(struct bench *bench, bool store, int policy)
{
    printf("| %-5s %-11s |", store ? "store" : "load", store ? store_names[policy] : load_names[policy]);
    if (store)
        TRY(write_pattern(bench, bench->large, bench->large_tiles, policy));
    struct params streamed = params_of(bench, bench->large, bench->large_tiles, store, policy);
    TRY(print_cell(bench, streamed));

    if (store)
        printf(" %12s |", "");
    else
        TRY(print_cell(bench, params_of(bench, bench->large, 1, store, policy)));

    struct params in_l2 = params_of(bench, bench->large, bench->l2_tiles, store, policy);
    if (store) {
        in_l2.hot = (struct walk){bench->large, bench->l2_tiles, bench->l2_tiles / 2};
        in_l2.hot_every = 1;
    }
    TRY(print_cell(bench, in_l2));

    streamed.hot_every = 2;
    TRY(print_cell(bench, streamed));
    printf("\n");
    return GEMMLET_OK;
}

static double mebibytes(int tiles)
{
    return (double)tiles * TILE_BYTES / (1 << 20);
}

static gemmlet_status print_table(struct bench *bench)
{
    TRY(write_pattern(bench, bench->large, bench->large_tiles, ARCH_STORE_DEFAULT));
    TRY(write_pattern(bench, bench->hot, bench->hot_tiles, ARCH_STORE_DEFAULT));
    printf(
        "%s: GB/s of 16-byte accesses, median of %d\n"
        "  streamed      %.1f MiB\n"
        "  fits L1       %d KiB, read by every block\n"
        "  fits L2       %.1f MiB; stores write it while other blocks read it back\n"
        "  beside hot    two bytes streamed for each one re-read, with cg, from a hot %.1f MiB; all counted\n\n",
        bench->device->info.model, bench->runs, mebibytes(bench->large_tiles), TILE_BYTES >> 10,
        mebibytes(bench->l2_tiles), mebibytes(bench->hot_tiles));
    printf("| Policy            |     Streamed |      Fits L1 |      Fits L2 |   Beside hot |\n"
           "| ----------------- | -----------: | -----------: | -----------: | -----------: |\n");
    for (int policy = 0; policy < (int)COUNT_OF(load_names); policy++)
        TRY(print_row(bench, false, policy));
    for (int policy = 0; policy < (int)COUNT_OF(store_names); policy++)
        TRY(print_row(bench, true, policy));
    return GEMMLET_OK;
}

/* The most tiles, up to `limit`, that share no factor with the grid. Each block then visits them all in
 * turn, and so cannot keep a share of its own in L1. */
static int coprime_tiles(int limit, int blocks)
{
    for (int factor = 2; factor <= blocks; factor++)
        if (blocks % factor == 0 && limit % factor == 0)
            return coprime_tiles(limit - 1, blocks);
    return limit;
}

static gemmlet_status prepare(struct bench *bench)
{
    TRY(rig_open(getenv("GEMMLET_DEVICE"), &bench->device));
    struct arch_device *device = bench->device;
    const struct arch_driver *driver = device->driver;
    int newest = ARCH_TARGET_COUNT - 1;
    while (newest >= 0 && !rig_runs(device, newest))
        newest--;
    if (newest < 0)
        return FAIL(GEMMLET_ERROR_NO_DEVICE,
                    "this build has no kernel for %s; it needs that in GEMMLET_ARCHS, and nvcc or clang",
                    device->info.isa);
    TRY(rig_load(
        device,
        (struct arch_image){.name = "visit_tiles", .host_entry = enter, .target = newest, .threads = THREADS},
        &bench->kernel));

    bool emulated = driver == &arch_emu_driver;
    int cache_tiles = emulated ? 8 : (int)max64(device->info.cache_bytes / TILE_BYTES, 8);
    bench->blocks = emulated ? 5 : device->info.processors * BLOCKS_PER_SM;
    bench->runs = emulated ? 1 : MAX_RUNS;
    /* At least 1 GiB, which is also several times any cache that lies behind L2. */
    bench->large_tiles = emulated ? 24 : (int)max64(8 * (int64_t)cache_tiles, (1 << 30) / TILE_BYTES);
    bench->l2_tiles = coprime_tiles(cache_tiles / 4, bench->blocks);
    bench->hot_tiles = coprime_tiles(cache_tiles * 3 / 8, bench->blocks);
    bench->steps = (emulated ? 1 : 8) * (int)divide_up(bench->large_tiles, bench->blocks);

    size_t sums_bytes = sizeof(uint32_t[THREADS]) * bench->blocks;
    bench->host_sums = malloc(sums_bytes);
    if (!bench->host_sums)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %zu bytes of sums", sums_bytes);
    TRY(driver->allocate(device, sums_bytes, &bench->sums));
    TRY(driver->allocate(device, (size_t)bench->large_tiles * TILE_BYTES, &bench->large));
    TRY(driver->allocate(device, (size_t)bench->hot_tiles * TILE_BYTES, &bench->hot));
    TRY(driver->event_create(device, &bench->start));
    return driver->event_create(device, &bench->end);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        bool asked = strcmp(argv[1], "--help") == 0;
        fputs(
            "Usage: gemmlet-policies\n\nPrints each cache policy's bandwidth on $GEMMLET_DEVICE, or on the first GPU.\n",
            asked ? stdout : stderr);
        return asked ? EXIT_SUCCESS : EXIT_USAGE;
    }
    static struct bench bench; /* lasts as long as the process */
    gemmlet_status status = prepare(&bench);
    if (status == GEMMLET_OK)
        status = print_table(&bench);
    if (status == GEMMLET_OK)
        return EXIT_SUCCESS;
    fflush(stdout);
    fprintf(stderr, "\ngemmlet-policies: %s\n", gemmlet_last_error());
    return status == GEMMLET_ERROR_NO_DEVICE ? SKIPPED : EXIT_FAILURE;
}
