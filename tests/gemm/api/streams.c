/* One device handle under streams, graphs and threads, and the same bits from the same call. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/suite/suite.h"

/* A product on a stream of its own. */
struct lane {
    struct check_spec spec;
    struct check *check;
    gemmlet_args args;
};

static struct lane open_lane(struct check_spec spec)
{
    struct lane lane = {.spec = spec, .check = make_check(&spec)};
    lane.args = check_args(lane.check);
    MUST(device->arch->driver->stream_create(device->arch, &lane.args.stream));
    return lane;
}

static void check_lane(struct lane *lane, bool sample)
{
    MUST(gemmlet_sync(device, lane->args.stream));
    check_result(lane->check, sample);
}

static void close_lane(struct lane *lane)
{
    MUST(gemmlet_sync(device, lane->args.stream));
    device->arch->driver->stream_destroy(device->arch, lane->args.stream);
    check_destroy(lane->check);
}

/* Few tiles and a long k, which is what gets split. C gathers the products: see add_or_subtract. */
static struct check_spec deep_spec(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, sized(384, 24), sized(384, 24), sized(16384, 1024));
    spec.c.type = GEMMLET_F32;
    spec.beta = 1;
    return spec;
}

static struct check_spec busy_spec(void)
{
    return plain_spec(GEMMLET_F16, sized(2048, 32), sized(2048, 32), sized(2048, 32));
}

/* After an odd number of rounds C is as after one, and an error in any round is still in it. */
static gemmlet_status add_or_subtract(gemmlet_device *on, const gemmlet_args *args, int64_t round)
{
    return gemmlet_gemm(on, round % 2 ? -1 : 1, 1, args);
}

/* The planner's choice, then the smallest line of each family with k split in scratch memory, and in a
 * cluster. */
struct ways {
    int count;
    struct config_text spellings[1 + 2 * MAX_FAMILIES];
};

static struct ways splitting_ways(int parts)
{
    struct ways ways = {.count = 1};
    struct config configs[MAX_FAMILIES], clusters[MAX_CLUSTER_SHAPES];
    for (int i = 0, families = smallest_configs(ARCH_F16, configs); i < families; i++) {
        if (cluster_configs(&configs[i], ARCH_F16, clusters) > 1)
            ways.spellings[ways.count++] = spell(&clusters[parts - 1]);
        configs[i].split = parts;
        ways.spellings[ways.count++] = spell(&configs[i]);
    }
    return ways;
}

static const char *take_way(const struct ways *ways, int way)
{
    note("%s", way > 0 ? ways->spellings[way].text : "planned");
    return way > 0 ? ways->spellings[way].text : NULL;
}

static void *capture(gemmlet_device *on, const struct lane *lane)
{
    const struct arch_driver *driver = on->arch->driver;
    void *graph;
    MUST(driver->capture_begin(on->arch, lane->args.stream));
    gemmlet_status status = gemmlet_gemm(on, lane->spec.alpha, lane->spec.beta, &lane->args);
    if (status != GEMMLET_OK)
        fault("in a capture: %s", gemmlet_last_error());
    MUST(driver->capture_end(on->arch, lane->args.stream, &graph));
    return graph;
}

/* A new handle has loaded no kernel and taken no scratch memory. As the first test, this also has the
 * process's first product. */
static void first_product_in_a_capture(void)
{
    gemmlet_device *usual = device;
    struct ways ways = splitting_ways(3);
    for (int way = 0; way < ways.count; way++) {
        MUST(gemmlet_open(NULL, &device));
        struct check_spec spec = deep_spec();
        spec.a.offset = way % 2; /* which may need packing */
        struct lane lane = open_lane(spec);
        lane.args.config = take_way(&ways, way);
        uint64_t before = hash_output(&lane.args, 1);
        void *graph = capture(device, &lane);
        MUST(gemmlet_sync(device, lane.args.stream));
        if (hash_output(&lane.args, 1) != before)
            fault("capturing changed C");
        for (int replay = 0; replay < 2; replay++) {
            MUST(check_reset(lane.check));
            MUST(device->arch->driver->graph_launch(device->arch, lane.args.stream, graph));
            check_lane(&lane, true);
        }
        device->arch->driver->graph_destroy(device->arch, graph);
        close_lane(&lane);
        gemmlet_close(device);
        device = usual;
    }
}

static void two_streams_share_a_handle(void)
{
    struct lane lanes[2] = {open_lane(deep_spec()), open_lane(deep_spec())};
    struct ways ways = splitting_ways(4);
    for (int way = 0; way < ways.count; way++) {
        lanes[0].args.config = lanes[1].args.config = take_way(&ways, way);
        for (int64_t round = 0; round < sized(way == 0 ? 10001 : 301, 3); round++)
            for (int i = 0; i < 2; i++)
                MUST(add_or_subtract(device, &lanes[i].args, round));
        for (int i = 0; i < 2; i++) {
            check_lane(&lanes[i], false);
            MUST(check_reset(lanes[i].check));
        }
    }
    close_lane(&lanes[0]);
    close_lane(&lanes[1]);
}

/* The graph must not keep scratch memory that its first stream goes on to use. */
static void graph_replays_beside_its_stream(void)
{
    struct check_spec spec = deep_spec();
    struct lane small = open_lane(spec);
    spec.m *= 2;
    spec.seed++;
    struct lane large = open_lane(spec);
    struct ways ways = splitting_ways(2);
    for (int way = 0; way < ways.count; way++) {
        struct lane captured = small;
        captured.args.stream = large.args.stream;
        captured.args.config = large.args.config = take_way(&ways, way);
        void *adds = capture(device, &captured);
        captured.spec.alpha = -1;
        void *subtracts = capture(device, &captured);
        for (int64_t round = 0; round < sized(51, 3); round++) {
            MUST(add_or_subtract(device, &large.args, round));
            MUST(device->arch->driver->graph_launch(device->arch, small.args.stream,
                                                    round % 2 ? subtracts : adds));
        }
        check_lane(&small, false);
        check_lane(&large, false);
        device->arch->driver->graph_destroy(device->arch, adds);
        device->arch->driver->graph_destroy(device->arch, subtracts);
        MUST(check_reset(small.check));
        MUST(check_reset(large.check));
    }
    close_lane(&small);
    close_lane(&large);
}

static void same_bits_beside_a_busy_stream(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, sized(64, 16), sized(64, 16), sized(500000, 1500));
    spec.fill = CHECK_RANDOM;
    spec.c.type = GEMMLET_F32;
    struct lane lane = open_lane(spec), busy = open_lane(busy_spec());
    size_t bytes = (size_t)(spec.m * spec.n) * sizeof(float), most = (size_t)sized(200, 3);
    char *outputs = filled_memory(most * bytes, 0xff), *results = malloc(most * bytes);
    assert_non_null(results);
    struct ways ways = splitting_ways(7);
    for (int way = 0; way < ways.count; way++) {
        gemmlet_args args = lane.args;
        args.config = take_way(&ways, way);
        size_t rounds = way == 0 || emulated ? most : 20;
        for (size_t round = 0; round < rounds; round++) {
            if (round % 3 != 0)
                MUST(gemmlet_gemm(device, 1, 0, &busy.args));
            args.c.data = outputs + round * bytes;
            MUST(gemmlet_gemm(device, 1, 0, &args));
        }
        MUST(device->arch->driver->copy(device->arch, args.stream, lane.args.c.data, outputs, bytes));
        check_lane(&lane, false);
        MUST(gemmlet_download(device, results, outputs, rounds * bytes));
        if (memcmp(results, results + bytes, (rounds - 1) * bytes) != 0)
            fault("%zu calls gave more than one bit pattern", rounds);
    }
    check_lane(&busy, true);
    free(results);
    gemmlet_free(device, outputs);
    close_lane(&lane);
    close_lane(&busy);
}

static int64_t chain_width(void)
{
    return sized(1024, 32);
}

static double rotation(int64_t row, int64_t column)
{
    return column == (row + chain_width() / 32 * 5) % chain_width();
}

/* Each product rotates the columns of the one before, between two arrays. 32 rotations make a whole turn, so
 * 33 give the result of one. A kernel that starts early reads a stale array, or overwrites one that is being
 * read. */
static void chain_without_synchronisation(void)
{
    struct ways ways = splitting_ways(2);
    for (int64_t m = 8; m <= sized(2048, 8); m *= 16) {
        struct check_spec spec = plain_spec(GEMMLET_F16, m, chain_width(), chain_width());
        spec.b.value = rotation;
        struct lane lane = open_lane(spec);
        void *arrays[2] = {lane.args.c.data, filled_memory((size_t)(m * spec.n) * 2, 0xff)};
        for (int way = 0; way < sized(ways.count, 1); way++) {
            gemmlet_args args = lane.args;
            args.config = take_way(&ways, way);
            MUST(check_reset(lane.check));
            for (int64_t step = 0; step < sized(129, 33); step++) {
                args.c.data = arrays[step % 2];
                MUST(gemmlet_gemm(device, 1, 0, &args));
                args.a.data = args.c.data;
            }
            check_lane(&lane, false);
        }
        gemmlet_free(device, arrays[1]);
        close_lane(&lane);
    }
}

struct runner {
    pthread_t thread;
    gemmlet_device *device;
    struct lane lane;
    char complaint[256];
};

/* Between its products, each thread fails in its own way and must read its own message. */
static void *run_rounds(void *argument)
{
    struct runner *runner = argument;
    gemmlet_args wrong = runner->lane.args;
    wrong.m = -1000 - wrong.m;
    char value[32];
    snprintf(value, sizeof value, "%d", (int)wrong.m);
    for (int64_t round = 0; round < sized(201, 3); round++)
        if (gemmlet_gemm(runner->device, 1, 0, &wrong) == GEMMLET_OK ||
            add_or_subtract(runner->device, &runner->lane.args, round) != GEMMLET_OK ||
            !strstr(gemmlet_last_error(), value))
            snprintf(runner->complaint, sizeof runner->complaint, "m = %s, then: %s", value,
                     gemmlet_last_error());
    return NULL;
}

/* The handle is new, so the threads race to plan and to load the same kernels. */
static void threads_share_a_handle(void)
{
    enum { THREADS = 6 };
    gemmlet_device *usual = device;
    MUST(gemmlet_open(NULL, &device));
    struct ways ways = splitting_ways(2);
    struct runner runners[THREADS];
    for (int i = 0; i < THREADS; i++) {
        struct check_spec spec = deep_spec();
        spec.m += i / 2;
        spec.k /= 4;
        runners[i] = (struct runner){.device = device, .lane = open_lane(spec)};
        runners[i].lane.args.config = take_way(&ways, i < 4 ? 0 : ways.count - 1);
    }
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&runners[i].thread, NULL, run_rounds, &runners[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(runners[i].thread, NULL);
    for (int i = 0; i < THREADS; i++) {
        note("thread %d", i);
        if (runners[i].complaint[0])
            fault("%s", runners[i].complaint);
        check_lane(&runners[i].lane, false);
        close_lane(&runners[i].lane);
    }
    gemmlet_close(device);
    device = usual;
}

static void freeing_an_input_waits_for_its_product(void)
{
    struct lane lane = open_lane(busy_spec());
    size_t bytes = (size_t)(lane.spec.m * lane.spec.k) * 2;
    void *a = filled_memory(bytes, 0xff);
    MUST(device->arch->driver->copy(device->arch, lane.args.stream, a, lane.args.a.data, bytes));
    lane.args.a.data = a;
    for (int64_t round = 0; round < sized(50, 1); round++)
        MUST(gemmlet_gemm(device, 1, 0, &lane.args));
    gemmlet_free(device, a);
    gemmlet_free(device, filled_memory(bytes, 0xff));
    check_lane(&lane, true);
    close_lane(&lane);
}

void add_stream_tests(void)
{
    ADD_TEST("streams", first_product_in_a_capture);
    ADD_TEST("streams", two_streams_share_a_handle);
    ADD_TEST("streams", graph_replays_beside_its_stream);
    ADD_TEST("streams", same_bits_beside_a_busy_stream);
    ADD_TEST("streams", chain_without_synchronisation);
    ADD_TEST("streams", threads_share_a_handle);
    ADD_TEST("streams", freeing_an_input_waits_for_its_product);
}
