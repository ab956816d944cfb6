/* The emulator's driver: devices, memory, limits, streams, graphs, settings and host threads. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "tests/arch/emu/rig.h"

#define assert_driver_error(call, text) assert_refused(call, GEMMLET_ERROR_DRIVER, text)

static struct rig rig;

static int open_rig(void **state)
{
    (void)state;
    rig_open(&rig, NULL);
    return 0;
}

static int close_rig(void **state)
{
    (void)state;
    EMU.close(rig.device);
    unsetenv("GEMMLET_EMU_SEED");
    unsetenv("GEMMLET_EMU_TIMEOUT");
    return 0;
}

static void reopen_with(const char *variable, const char *value)
{
    EMU.close(rig.device);
    setenv(variable, value, 1);
    rig_open(&rig, NULL);
}

static uint32_t word_at(const void *at)
{
    uint32_t word;
    assert_ok(EMU.download(rig.device, &word, at, sizeof word));
    return word;
}

static void count_threads(const struct params *p)
{
    arch_block_sync();
    arch_atomic_add((uint64_t *)p->out, 1 + (uint64_t)p->fault);
}

static rig_kernel *const counter = count_threads;

static void report_target(const struct params *p)
{
    struct arch_target_info target = arch_target_describe(ARCH_TARGET);
    rig_expect((int)ARCH_TARGET == p->fault && ARCH_LANES == target.lanes && ARCH_UNIT == target.unit);
    rig_expect(arch_broadcast((uint32_t)arch_thread()) ==
               (uint32_t)(arch_thread() / target.lanes * target.lanes));
    arch_atomic_add((uint64_t *)p->out, (uint64_t)arch_blocks());
}

static void each_target_is_a_device(void **state)
{
    (void)state;
    int count;
    struct arch_device_info info;
    assert_ok(EMU.count(&count));
    assert_int_equal(count, ARCH_TARGET_COUNT);
    assert_int_equal(EMU.current(), ARCH_SM_90A);
    assert_refused(EMU.describe(count, &info), GEMMLET_ERROR_NO_DEVICE, "the emulator has devices 0 to");
    for (int i = 0; i < count; i++) {
        struct arch_target_info target = arch_target_describe((enum arch_target)i);
        char name[32];
        snprintf(name, sizeof name, "emu:%s", target.name);
        assert_ok(EMU.describe(i, &info));
        assert_string_equal(info.name, name);
        assert_int_equal(info.block_shared_bytes, target.shared_bytes);
        for (int other = 0; other < count; other++)
            assert_int_equal(info.runs[other], other == i ? ARCH_FORM_HOST : ARCH_FORM_NONE);

        EMU.close(rig.device);
        rig_open(&rig, target.name);
        rig.params.fault = i;
        assert_ok(rig_launch(&rig, report_target, (struct shape){.threads = 128, .blocks = 3}, NULL));
        assert_int_equal(rig_take_wrong(), 0);
        assert_int_equal(word_at(rig.params.out), 3 * 3 * 128);
    }
}

static void memory_is_junk_and_owned_to_the_byte(void **state)
{
    (void)state;
    void *memory;
    char host[8] = {0};
    assert_ok(EMU.allocate(rig.device, 1001, &memory));
    char *bytes = memory;
    assert_int_equal((uintptr_t)memory % 256, 0);
    assert_int_equal(word_at(bytes + 997), UINT32_MAX);
    assert_true(EMU.owns(rig.device, bytes, 1001));
    assert_true(EMU.owns(rig.device, bytes + 1000, 1));
    assert_false(EMU.owns(rig.device, bytes + 1000, 2));
    assert_false(EMU.owns(rig.device, bytes + 1, SIZE_MAX));
    assert_false(EMU.owns(rig.device, host, 1));
    assert_false(EMU.owns(rig.device, NULL, 0));
    assert_driver_error(EMU.upload(rig.device, bytes + 994, host, 8), "destination");
    assert_driver_error(EMU.download(rig.device, host, bytes + 994, 8), "source");
    assert_driver_error(EMU.copy(rig.device, NULL, bytes, host, 8), "source");
    assert_driver_error(EMU.fill(rig.device, NULL, bytes, 0, 1002), "1002 bytes");
    assert_int_equal(word_at(bytes), UINT32_MAX);
    EMU.release(rig.device, memory);
    assert_false(EMU.owns(rig.device, memory, 1));

    assert_refused(EMU.allocate(rig.device, SIZE_MAX, &memory), GEMMLET_ERROR_MEMORY, "free");
    assert_ok(EMU.scratch_take(rig.device, NULL, 64, &memory));
    assert_int_equal(word_at(memory), UINT32_MAX);
    assert_ok(EMU.scratch_return(rig.device, NULL, memory));
    assert_driver_error(EMU.scratch_return(rig.device, NULL, memory), "not scratch");
}

static void large_memory_costs_only_what_is_written(void **state)
{
    (void)state;
    struct rusage before, after;
    size_t bytes = ((size_t)5 << 30) + 4;
    void *memory;
    getrusage(RUSAGE_SELF, &before);
    assert_ok(EMU.allocate(rig.device, bytes, &memory));
    assert_ok(EMU.fill(rig.device, NULL, memory, 0, 4));
    assert_int_equal(word_at(memory), 0);
    assert_int_equal(word_at((char *)memory + bytes - 4), UINT32_MAX);
    getrusage(RUSAGE_SELF, &after);
    assert_in_range(after.ru_maxrss - before.ru_maxrss, 0, 1 << 20); /* KiB */
}

static void illegal_launches_are_refused(void **state)
{
    (void)state;
    assert_driver_error(rig_launch(&rig, counter, (struct shape){.threads = 48}, NULL), "48 threads");
    assert_driver_error(rig_launch(&rig, counter, (struct shape){.threads = 1056}, NULL), "1056 threads");
    assert_driver_error(rig_launch(&rig, counter, (struct shape){.blocks = 4097}, NULL), "4097 blocks");
    assert_driver_error(rig_launch(&rig, counter, (struct shape){.blocks = 9, .cluster = 9}, NULL),
                        "at most 8");
    assert_driver_error(rig_launch(&rig, counter, (struct shape){.blocks = 3, .cluster = 2}, NULL),
                        "whole clusters");
    assert_driver_error(rig_launch(&rig, counter, (struct shape){0}, &rig), "stream");
    assert_int_equal(word_at(rig.params.out), 0);
    assert_ok(rig_launch(&rig, counter, (struct shape){.threads = 1024, .blocks = 2, .cluster = 2}, NULL));
    assert_ok(rig_launch(&rig, counter, (struct shape){.threads = 32, .blocks = 4096, .cluster = 8}, NULL));
    assert_int_equal(word_at(rig.params.out), 2 * 1024 + 4096 * 32);

    struct arch_kernel *kernel;
    struct arch_image image = rig_image(&rig, &counter, 128);
    int count;
    image.shared_bytes = 227 * 1024;
    assert_ok(EMU.load(rig.device, &image, &kernel));
    assert_ok(EMU.resident_clusters(rig.device, kernel, 3, &count));
    assert_int_equal(count, 2);
    EMU.unload(rig.device, kernel);
    image.shared_bytes++;
    assert_driver_error(EMU.load(rig.device, &image, &kernel), "232449 bytes");

    EMU.close(rig.device);
    rig_open(&rig, "gfx942");
    assert_driver_error(EMU.load(rig.device, &image, &kernel), "runs only");
    assert_driver_error(rig_launch(&rig, counter, (struct shape){.threads = 32}, NULL), "warps of 64");
    assert_driver_error(rig_launch(&rig, counter, (struct shape){.blocks = 2, .cluster = 2}, NULL),
                        "at most 1");
    assert_driver_error(rig_launch(&rig, counter, (struct shape){.early = true}, NULL), "dependent launch");
}

static void load_last_box(const struct params *p)
{
    if (arch_thread() == 0)
        arch_tensor_load(ARCH_LOAD_DEFAULT, shared_word(256), &p->in_map, 0, 25, 0, shared_word(0), 0);
}

static void illegal_tensor_maps_are_refused(void **state)
{
    (void)state;
    const struct arch_tensor legal = {rig.params.in, 2, 64, 33, 1, 128, 8192, 64, 8, 128, false, false};
    struct arch_tensor tensor;
    struct arch_tensor_map *map = &rig.params.in_map;
#define REFUSED(field, value)                \
    (tensor = legal, tensor.field = (value), \
     assert_driver_error(EMU.tensor_map(rig.device, &tensor, map), "'s " #field " is"))
    REFUSED(base, rig.params.in + 2);
    REFUSED(element_bytes, 3);
    REFUSED(width, 0);
    REFUSED(lines, ((int64_t)1 << 31) + 1);
    REFUSED(planes, 0);
    REFUSED(line_bytes, 136);
    REFUSED(plane_bytes, (int64_t)1 << 40);
    REFUSED(box_width, 60);
    REFUSED(box_lines, 257);
    REFUSED(swizzle, 64);
    tensor = legal;
    tensor.rounds_to_tf32 = true;
    assert_driver_error(EMU.tensor_map(rig.device, &tensor, map), "must be 4 to round");

    /* It has a line more than its allocation, which shows when a copy reaches it. */
    assert_ok(EMU.tensor_map(rig.device, &legal, map));
    assert_driver_error(rig_launch(&rig, load_last_box, (struct shape){0}, NULL),
                        "arch_tensor_load is out of range");
}

static void a_graph_replays_what_it_captured(void **state)
{
    (void)state;
    void *stream, *graph, *scratch, *memory;
    uint32_t *out = rig.params.out;
    struct arch_kernel *kernel;
    struct arch_image image = rig_image(&rig, &counter, 32);
    struct arch_launch launch = {.blocks = 1, .params = &rig.params, .params_bytes = sizeof rig.params};
    assert_ok(EMU.stream_create(rig.device, &stream));
    launch.stream = stream;
    assert_driver_error(EMU.capture_begin(rig.device, NULL), "default stream");
    assert_driver_error(EMU.capture_end(rig.device, stream, &graph), "not capturing");

    assert_ok(EMU.capture_begin(rig.device, stream));
    assert_driver_error(EMU.capture_begin(rig.device, stream), "already");
    assert_driver_error(EMU.stream_sync(rig.device, stream), "capturing");
    assert_driver_error(EMU.allocate(rig.device, 4, &memory), "capturing");
    assert_ok(EMU.load(rig.device, &image, &kernel));
    assert_ok(EMU.launch(rig.device, kernel, &launch));
    assert_ok(EMU.scratch_take(rig.device, stream, 4, &scratch));
    assert_ok(EMU.copy(rig.device, stream, out + 2, scratch, 4));
    assert_ok(EMU.fill(rig.device, stream, scratch, 7, 4));
    assert_ok(EMU.copy(rig.device, stream, out + 3, scratch, 4));
    assert_ok(EMU.scratch_return(rig.device, stream, scratch));
    assert_ok(EMU.capture_end(rig.device, stream, &graph));
    assert_int_equal(word_at(out) | word_at(out + 2) | word_at(out + 3), 0);

    rig.params.fault = 100; /* the graph has its own copy */
    for (int replay = 1; replay <= 2; replay++) {
        assert_ok(EMU.graph_launch(rig.device, replay == 1 ? stream : NULL, graph));
        assert_ok(EMU.stream_sync(rig.device, stream));
        assert_int_equal(word_at(out), 32 * replay);
        assert_int_equal(word_at(out + 2), UINT32_MAX);
        assert_int_equal(word_at(out + 3), 0x07070707);
    }
    EMU.graph_destroy(rig.device, graph);
    assert_false(EMU.owns(rig.device, scratch, 4));
    EMU.unload(rig.device, kernel);
    EMU.stream_destroy(rig.device, stream);
    assert_driver_error(EMU.stream_sync(rig.device, stream), "not one of");
}

static void loop_for_ever(const struct params *p)
{
    while (p->fault == 0)
        arch_block_sync();
}

static void a_timeout_stops_a_loop_and_events_time_it(void **state)
{
    (void)state;
    void *start, *end;
    double seconds;
    reopen_with("GEMMLET_EMU_TIMEOUT", "0.05");
    assert_ok(EMU.event_create(rig.device, &start));
    assert_ok(EMU.event_create(rig.device, &end));
    assert_ok(EMU.event_record(rig.device, NULL, start));
    assert_driver_error(EMU.event_seconds(rig.device, start, end, &seconds), "recorded");
    assert_driver_error(rig_launch(&rig, loop_for_ever, (struct shape){0}, NULL), "after 0.05 seconds");
    assert_ok(EMU.event_record(rig.device, NULL, end));
    assert_ok(EMU.event_seconds(rig.device, start, end, &seconds));
    assert_true(seconds >= 0.05 && seconds < 600);
    assert_ok(rig_launch(&rig, counter, (struct shape){0}, NULL));
    EMU.event_destroy(rig.device, start);
    EMU.event_destroy(rig.device, end);

    struct arch_device *device;
    setenv("GEMMLET_EMU_TIMEOUT", "soon", 1);
    assert_refused(EMU.open(0, &device), GEMMLET_ERROR_ARGUMENT, "GEMMLET_EMU_TIMEOUT is \"soon\"");
}

static void note_order(const struct params *p)
{
    uint64_t turn = arch_atomic_add((uint64_t *)p->out, 1);
    store_word(p->out + 2 + turn, (uint32_t)(arch_block() * 64 + arch_thread()));
}

static void the_seed_decides_the_order(void **state)
{
    (void)state;
    const char *seeds[] = {"1", "1", "2"};
    uint32_t orders[3][RIG_WORDS];
    for (int i = 0; i < 3; i++) {
        reopen_with("GEMMLET_EMU_SEED", seeds[i]);
        assert_ok(rig_launch(&rig, note_order, (struct shape){.blocks = 15}, NULL));
        assert_ok(EMU.download(rig.device, orders[i], rig.params.out, sizeof orders[i]));
    }
    assert_memory_equal(orders[0], orders[1], sizeof orders[0]);
    assert_memory_not_equal(orders[0], orders[2], sizeof orders[0]);

    struct arch_device *device;
    setenv("GEMMLET_EMU_SEED", "-1", 1);
    assert_refused(EMU.open(0, &device), GEMMLET_ERROR_ARGUMENT, "GEMMLET_EMU_SEED is \"-1\"");
}

enum { WORKERS = 4, WORKER_ROUNDS = 100 };

static void store_at_null(const struct params *p)
{
    (void)p;
    arch_block_sync();
    store_word(NULL, 0);
}

static void *work(void *failures)
{
    for (int round = 0; round < WORKER_ROUNDS; round++) {
        void *memory = NULL;
        *(int *)failures += EMU.allocate(rig.device, 64, &memory) != GEMMLET_OK;
        *(int *)failures += rig_launch(&rig, store_at_null, (struct shape){0}, NULL) != GEMMLET_ERROR_DRIVER;
        *(int *)failures += rig_launch(&rig, counter, (struct shape){.blocks = 4}, NULL) != GEMMLET_OK;
        EMU.release(rig.device, memory);
    }
    return NULL;
}

static void host_threads_share_a_device(void **state)
{
    (void)state;
    pthread_t workers[WORKERS];
    int failures[WORKERS] = {0};
    for (int i = 0; i < WORKERS; i++)
        assert_int_equal(pthread_create(&workers[i], NULL, work, &failures[i]), 0);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    for (int i = 0; i < WORKERS; i++)
        assert_int_equal(failures[i], 0);
    assert_int_equal(word_at(rig.params.out), WORKERS * WORKER_ROUNDS * 4 * 64);
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, open_rig, close_rig)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(each_target_is_a_device),
        RIG_TEST(memory_is_junk_and_owned_to_the_byte),
        RIG_TEST(large_memory_costs_only_what_is_written),
        RIG_TEST(illegal_launches_are_refused),
        RIG_TEST(illegal_tensor_maps_are_refused),
        RIG_TEST(a_graph_replays_what_it_captured),
        RIG_TEST(a_timeout_stops_a_loop_and_events_time_it),
        RIG_TEST(the_seed_decides_the_order),
        RIG_TEST(host_threads_share_a_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
