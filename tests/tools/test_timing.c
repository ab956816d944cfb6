/* The timing method, on the emulator's memory with graphs and a clock that the test controls. */
#include <math.h>

#include "core/status.h"
#include "gemm/module/device.h"
#include "tests/tools/expect.h"
#include "tools/timing/neighbour.h"
#include "tools/timing/neighbour_kernel.h"
#include "tools/timing/timing.h"

enum {
    SIDE = 8,
    MATRIX_BYTES = SIDE * SIDE * 4,
    SET_BYTES = 3 * MATRIX_BYTES,
    MOST_CALLS = TIMING_MOST_CALLS
};

struct runner {
    char name;
    double seconds; /* of one call */
    int fails_after;
};

struct graph {
    const struct runner *runner;
    int calls, spacers;
    double alphas; /* their sum */
    const void *a[MOST_CALLS];
};

static struct {
    gemmlet_device *device;
    struct arch_driver driver;
    struct product product;
    unsigned char contents[SET_BYTES];

    struct graph *capturing, launched;
    double clock;
    int launches, slow_launch, sweeps;
    char order[256]; /* of graphs by their runners, with _ for spacers alone, and ( and ) for the neighbour */

    struct surroundings surroundings;
    int most_calls;
    double spacer_seconds, lone_spacer_seconds, launch_seconds;
    struct neighbour_params neighbour;
    bool neighbour_gives_up;
} rig;

/* Also checks that the set holds the product's data, at the product's alignment. */
static gemmlet_status enqueue(const void *context, const struct product *product)
{
    const struct runner *runner = context;
    if (runner->fails_after && rig.capturing->calls == runner->fails_after)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "the runner gave up");
    const void *matrices[] = {product->args.a.data, product->args.b.data, product->args.c.data};
    for (size_t i = 0; i < 3; i++) {
        assert_memory_equal(matrices[i], rig.contents + i * MATRIX_BYTES, MATRIX_BYTES);
        assert_int_equal((uintptr_t)matrices[i] % 256, 4);
    }
    assert_in_range(rig.capturing->calls, 0, MOST_CALLS - 1);
    assert_int_equal(rig.capturing->spacers, rig.surroundings.spacer.enqueue ? rig.capturing->calls + 1 : 0);
    rig.capturing->runner = runner;
    rig.capturing->alphas += product->alpha;
    rig.capturing->a[rig.capturing->calls++] = product->args.a.data;
    return GEMMLET_OK;
}

static gemmlet_status enqueue_spacer(const void *context UNUSED, const struct product *product UNUSED)
{
    rig.capturing->spacers++;
    return GEMMLET_OK;
}

/* The neighbour's blocks arrive at once. */
static gemmlet_status launch(struct arch_device *device UNUSED, const struct arch_kernel *kernel UNUSED,
                             const struct arch_launch *given)
{
    rig.neighbour = *(const struct neighbour_params *)given->params;
    assert_int_equal(rig.neighbour.state->stop, 0);
    rig.neighbour.state->arrived = (uint64_t)given->blocks;
    rig.order[rig.launches++] = '(';
    return GEMMLET_OK;
}

static gemmlet_status stream_sync(struct arch_device *device UNUSED, void *stream)
{
    if (rig.surroundings.neighbour && stream == rig.surroundings.neighbour->stream) {
        assert_int_equal(rig.neighbour.state->stop, 1);
        rig.neighbour.state->gave_up = rig.neighbour_gives_up;
        rig.order[rig.launches++] = ')';
    }
    return GEMMLET_OK;
}

static gemmlet_status capture_begin(struct arch_device *device UNUSED, void *stream UNUSED)
{
    rig.capturing = test_calloc(1, sizeof *rig.capturing);
    return GEMMLET_OK;
}

static gemmlet_status capture_end(struct arch_device *device UNUSED, void *stream UNUSED, void **graph)
{
    *graph = rig.capturing;
    rig.capturing = NULL;
    return GEMMLET_OK;
}

static gemmlet_status graph_launch(struct arch_device *device UNUSED, void *stream UNUSED, void *graph)
{
    const struct graph *given = graph;
    rig.clock += rig.launch_seconds;
    if (!given->runner) {
        rig.order[rig.launches++] = '_';
        rig.clock += given->spacers * rig.lone_spacer_seconds;
        return GEMMLET_OK;
    }
    rig.launched = *given;
    rig.order[rig.launches++] = given->runner->name;
    rig.clock += given->spacers * rig.spacer_seconds +
                 given->calls * given->runner->seconds * (rig.launches == rig.slow_launch ? 50 : 1);
    return GEMMLET_OK;
}

static gemmlet_status fill(struct arch_device *device UNUSED, void *stream UNUSED, void *to UNUSED,
                           int byte UNUSED, size_t bytes UNUSED)
{
    rig.sweeps++;
    rig.clock += 1;
    return GEMMLET_OK;
}

static gemmlet_status event_create(struct arch_device *device UNUSED, void **event)
{
    *event = test_malloc(sizeof(double));
    return GEMMLET_OK;
}

static gemmlet_status event_record(struct arch_device *device UNUSED, void *stream UNUSED, void *event)
{
    *(double *)event = rig.clock;
    return GEMMLET_OK;
}

static gemmlet_status event_seconds(struct arch_device *device UNUSED, void *start, void *end,
                                    double *seconds)
{
    *seconds = *(double *)end - *(double *)start;
    return GEMMLET_OK;
}

/* cmocka fails a test that leaves a graph or an event behind. */
static void destroy(struct arch_device *device UNUSED, void *object)
{
    test_free(object);
}

static int set_up(void **state)
{
    memset(&rig, 0, sizeof rig);
    assert_ok(gemmlet_open("emu", &rig.device));
    assert_ok(gemmlet_alloc(rig.device, SET_BYTES + 4, state));
    char *data = (char *)*state + 4;
    for (int i = 0; i < SET_BYTES; i++)
        rig.contents[i] = (unsigned char)(i % 251);
    assert_ok(gemmlet_upload(rig.device, data, rig.contents, SET_BYTES));
    rig.product =
        (struct product){{.m = SIDE,
                          .n = SIDE,
                          .k = SIDE,
                          .a = {data, GEMMLET_F32, GEMMLET_ROW_MAJOR, SIDE, 0},
                          .b = {data + MATRIX_BYTES, GEMMLET_F32, GEMMLET_COL_MAJOR, SIDE, 0},
                          .c = {data + SET_BYTES - MATRIX_BYTES, GEMMLET_F32, GEMMLET_ROW_MAJOR, SIDE, 0}},
                         1,
                         1,
                         .beta = 0};
    rig.driver = arch_emu_driver;
    rig.driver.capture_begin = capture_begin;
    rig.driver.capture_end = capture_end;
    rig.driver.graph_launch = graph_launch;
    rig.driver.fill = fill;
    rig.driver.launch = launch;
    rig.driver.stream_sync = stream_sync;
    rig.most_calls = MOST_CALLS;
    rig.driver.event_create = event_create;
    rig.driver.event_record = event_record;
    rig.driver.event_seconds = event_seconds;
    rig.driver.graph_destroy = rig.driver.event_destroy = destroy;
    rig.device->arch->driver = &rig.driver;
    return 0;
}

static int tear_down(void **state)
{
    gemmlet_free(rig.device, *state);
    gemmlet_close(rig.device);
    return 0;
}

static gemmlet_status compare_runners(int sets, int rounds, const struct runner *runners, int count,
                                      struct timing *timings)
{
    struct rotation *rotation;
    struct routine routines[3];
    for (int i = 0; i < count; i++)
        routines[i] = (struct routine){enqueue, &runners[i]};
    assert_ok(rotation_create(rig.device, NULL, &rig.product, (int64_t)(sets - 1) * SET_BYTES, &rotation));
    gemmlet_status status =
        timing_compare(rotation, rig.surroundings, (struct timing_plan){3e-3, rounds, rig.most_calls},
                       routines, count, timings);
    rotation_destroy(rotation);
    return status;
}

static void assert_near(double value, double expected)
{
    assert_true(fabs(value - expected) <= 1e-6 * expected);
}

TEST(routines_alternate_and_an_outlier_is_ignored)
{
    const struct runner runners[] = {{'a', 1e-5, 0}, {'b', 2e-4, 0}, {'c', 5e-3, 0}};
    struct timing timings[3];
    rig.slow_launch = 11;
    assert_ok(compare_runners(1, 5, runners, 3, timings));
    assert_string_equal(rig.order, "aabbcc"
                                   "abc"
                                   "abccbaabccbaabc");
    for (int i = 0; i < 3; i++)
        assert_near(timings[i].seconds, runners[i].seconds);
    assert_int_equal(rig.sweeps, 0);
}

TEST(a_replay_is_whole_turns_of_distinct_copies)
{
    struct timing timing;
    assert_ok(compare_runners(7, 1, &(struct runner){'a', 1e-5, 0}, 1, &timing));
    assert_int_equal(rig.launched.calls, 301); /* the multiple of 7 nearest to 3 ms */
    for (int call = 0; call < rig.launched.calls; call++)
        for (int first = 0; first < 7; first++)
            assert_int_equal(rig.launched.a[call] == rig.launched.a[first], call % 7 == first);
}

TEST(a_replay_covers_every_copy_even_if_that_is_too_long)
{
    struct timing timing;
    assert_ok(compare_runners(7, 1, &(struct runner){'a', 1e-2, 0}, 1, &timing));
    assert_int_equal(rig.launched.calls, 7);
}

TEST(too_many_copies_give_way_to_an_untimed_sweep)
{
    struct timing timing;
    assert_ok(compare_runners(3 * MOST_CALLS, 2, &(struct runner){'a', 1e-6, 0}, 1, &timing));
    assert_int_equal(rig.launched.calls, MOST_CALLS);
    assert_int_equal(rig.sweeps, rig.launches);
    assert_near(timing.seconds, 1e-6);
}

TEST(a_short_replay_uses_some_of_the_copies_after_a_sweep)
{
    struct timing timing;
    rig.most_calls = 5;
    assert_ok(compare_runners(7, 2, &(struct runner){'a', 1e-6, 0}, 1, &timing));
    assert_int_equal(rig.launched.calls, 5);
    assert_int_equal(rig.sweeps, rig.launches);
    assert_near(timing.seconds, 1e-6);
}

TEST(spacers_are_timed_in_the_same_rounds_and_taken_off)
{
    const struct runner runners[] = {{'a', 3e-6, 0}, {'b', 4e-6, 0}};
    struct timing timings[2];
    rig.surroundings.spacer.enqueue = enqueue_spacer;
    rig.spacer_seconds = rig.lone_spacer_seconds = 1.5e-6;
    rig.launch_seconds = 5e-6;
    rig.most_calls = 4;
    assert_ok(compare_runners(7, 3, runners, 2, timings));
    assert_string_equal(rig.order, "ab_"
                                   "ab__baab_");
    for (int i = 0; i < 2; i++)
        assert_near(timings[i].seconds, runners[i].seconds);

    rig.lone_spacer_seconds = 1;
    assert_ok(compare_runners(7, 3, runners, 2, timings));
    assert_true(timings[0].seconds > 0 && timings[0].seconds < timings[1].seconds);
}

TEST(a_replay_takes_from_c_what_it_adds)
{
    struct timing timing;
    assert_ok(compare_runners(7, 1, &(struct runner){'a', 1e-5, 0}, 1, &timing));
    assert_near(rig.launched.alphas, rig.launched.calls);
    rig.product.beta = 1;
    for (int i = 0; i < 2; i++) {
        assert_ok(compare_runners(7, 1, &(struct runner){'a', i ? 1e-2 : 1e-5, 0}, 1, &timing));
        assert_true(rig.launched.alphas == 0);
    }
}

TEST(the_neighbour_stays_for_the_rounds_alone)
{
    struct neighbour neighbour;
    struct timing timing;
    assert_refused(neighbour_open(rig.device, 8, &neighbour), "has 8 SMs");
    assert_ok(neighbour_open(rig.device, 2, &neighbour));
    rig.surroundings.neighbour = &neighbour;
    assert_ok(compare_runners(1, 3, &(struct runner){'a', 10, 0}, 1, &timing));
    assert_string_equal(rig.order, "aaa(aaaa)");
    assert_in_range(rig.neighbour.most_polls, 40 / 100e-9, 1000 / 100e-9); /* the rounds take 40 seconds */

    rig.neighbour_gives_up = true;
    assert_refused(compare_runners(1, 3, &(struct runner){'a', 10, 0}, 1, &timing), "time limit");
    neighbour_close(&neighbour);
}

TEST(a_failure_ends_the_capture)
{
    struct timing timing;
    assert_refused(compare_runners(7, 1, &(struct runner){'a', 1e-5, 20}, 1, &timing), "the runner gave up");
    assert_null(rig.capturing);
}

TEST(the_spread_is_the_interquartile_range)
{
    struct timing odd = timing_summarise((double[]){100, 2, 4, 1, 5}, 5);
    assert_near(odd.seconds, 4);
    assert_near(odd.spread, 0.75);
    assert_near(timing_summarise((double[]){8, 2, 4, 1}, 4).seconds, 3);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {RIGGED(routines_alternate_and_an_outlier_is_ignored),
                                       RIGGED(a_replay_is_whole_turns_of_distinct_copies),
                                       RIGGED(a_replay_covers_every_copy_even_if_that_is_too_long),
                                       RIGGED(too_many_copies_give_way_to_an_untimed_sweep),
                                       RIGGED(a_short_replay_uses_some_of_the_copies_after_a_sweep),
                                       RIGGED(spacers_are_timed_in_the_same_rounds_and_taken_off),
                                       RIGGED(a_replay_takes_from_c_what_it_adds),
                                       RIGGED(the_neighbour_stays_for_the_rounds_alone),
                                       RIGGED(a_failure_ends_the_capture),
                                       cmocka_unit_test(the_spread_is_the_interquartile_range)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
