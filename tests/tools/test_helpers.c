/* The harness's own kernels and its arena, on $GEMMLET_DEVICE or else on the emulator. */
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "gemm/module/device.h"
#include "tests/tools/expect.h"
#include "tools/check/filler.h"
#include "tools/timing/evaluate.h"
#include "tools/timing/neighbour_kernel.h"
#include "tools/timing/spacer.h"
#include "tools/timing/spacer_kernel.h"

static gemmlet_device *device;

TEST(the_spacer_adds_to_each_of_its_floats)
{
    struct helper spacer;
    float values[SPACER_BLOCKS * SPACER_THREADS];
    assert_ok(spacer_open(device, &spacer));
    for (int i = 0; i < 2; i++)
        assert_ok(spacer_enqueue(&spacer, &(struct product){0}));
    assert_ok(gemmlet_download(device, values, spacer.memory, sizeof values));
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_true(values[i] == 2);
    helper_close(&spacer);
}

static void compare_fills(const struct helper *filler, const struct check_spec *spec)
{
    struct check_buffer *buffer = test_calloc(1, sizeof *buffer);
    assert_ok(check_buffer_plan(buffer, spec, ROLE_A));
    size_t bytes = (size_t)(buffer->size * buffer->element_bytes);
    char *copies = test_malloc(2 * bytes);
    for (size_t way = 0; way < 2; way++) {
        void *memory;
        assert_ok(gemmlet_alloc(device, bytes, &memory));
        buffer->memory = memory;
        assert_ok(device->arch->driver->fill(device->arch, NULL, memory, 0x5a, bytes));
        assert_ok(way ? filler_write(filler, buffer) : check_buffer_write(buffer, device->arch));
        assert_ok(gemmlet_download(device, copies + way * bytes, memory, bytes));
        gemmlet_free(device, memory);
    }
    assert_memory_equal(copies, copies + bytes, bytes);
    test_free(copies);
    test_free(buffer);
}

TEST(the_filler_writes_the_bytes_that_the_host_does)
{
    static const gemmlet_type types[] = {GEMMLET_F16, GEMMLET_BF16, GEMMLET_F32,  GEMMLET_F64, GEMMLET_I8,
                                         GEMMLET_I32, GEMMLET_E4M3, GEMMLET_CF32, GEMMLET_CF64};
    struct helper filler;
    assert_ok(filler_open(device, &filler));
    for (int i = 0; i < 27; i++)
        compare_fills(&filler,
                      &(struct check_spec){.m = 37,
                                           .n = 1,
                                           .k = i == 2 ? 3001 : 19,
                                           .count = 3,
                                           .alpha = 1,
                                           .a = {.type = types[i / 3],
                                                 .layout = i % 2 ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR,
                                                 .pad = i % 4,
                                                 .gap = 5,
                                                 .offset = i % 2,
                                                 .shared = i == 3},
                                           .fill = CHECK_REAL,
                                           .data = (enum data_kind)(i % 5),
                                           .seed = (uint64_t)i,
                                           .batch = (enum check_batch)(i % 3)});
    helper_close(&filler);
}

TEST(the_neighbour_leaves_at_its_flag_or_at_its_limit)
{
    struct neighbour neighbour;
    assert_ok(neighbour_open(device, 3, &neighbour));
    for (uint32_t stop = 0; stop < 2; stop++) {
        struct neighbour_state seen = {.stop = stop};
        struct neighbour_params params = {neighbour.helper.memory, 1000};
        assert_ok(gemmlet_upload(device, params.state, &seen, sizeof seen));
        assert_ok(helper_launch(&neighbour.helper, NULL, 3, &params, sizeof params));
        assert_ok(gemmlet_download(device, &seen, params.state, sizeof seen));
        assert_int_equal(seen.arrived, 3);
        assert_int_equal(seen.gave_up, stop ? 0 : 3);
    }
    neighbour_close(&neighbour);
}

static double seconds_beside(int64_t sms)
{
    struct method method = METHOD_DEFAULT;
    struct timer timer;
    struct shape shape = SHAPE_DEFAULT;
    struct result results[2];
    method.neighbour_sms = sms;
    shape.type.input = GEMMLET_F16;
    shape.m = shape.n = shape.k = 4096;
    assert_ok(timer_open(NULL, method, &timer));
    timer_hurry(&timer);
    assert_ok(evaluate_shape(&timer, &shape, (const char *const[]){NULL}, 1, results));
    timer_close(&timer);
    assert_int_equal(results->outcome, OUTCOME_TIMED);
    return results->timing.seconds;
}

TEST(a_neighbour_on_half_the_sms_slows_a_large_product)
{
    if (device->form == ARCH_FORM_HOST)
        skip();
    assert_true(seconds_beside(device->arch->info.processors / 2) > 1.3 * seconds_beside(0));
}

TEST(the_arena_grows_to_serve_what_it_was_asked_for)
{
    struct arena arena = {.most = 1 << 20};
    const size_t sizes[] = {5000, 70000, 100};
    for (int round = 0; round < 3; round++) {
        void *loans[COUNT_OF(sizes)], *large = NULL;
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            assert_ok(arena_take(&arena, device->arch, sizes[i], &loans[i]));
            assert_int_equal((uintptr_t)loans[i] % 256, 0);
            assert_int_equal((uintptr_t)loans[i] - (uintptr_t)arena.memory < arena.size, round > 0);
            assert_true(round == 0 || i == 0 || (char *)loans[i] >= (char *)loans[i - 1] + sizes[i - 1]);
        }
        if (round == 1)
            assert_ok(arena_take(&arena, device->arch, 2 * arena.most, &large));
        arena_return(&arena, device->arch, large);
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            arena_return(&arena, device->arch, loans[i]);
    }
    assert_int_equal(arena.size, arena.most);
    arena_free(&arena, device->arch);
}

int main(void)
{
    gemmlet_status status = gemmlet_open(getenv("GEMMLET_DEVICE") ? NULL : "emu", &device);
    if (status != GEMMLET_OK || !helpers_run_on(device)) {
        puts(status == GEMMLET_OK ? "the build has no kernels for this device" : gemmlet_last_error());
        gemmlet_close(device);
        return status == GEMMLET_OK || status == GEMMLET_ERROR_NO_DEVICE ? 77 : 1;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_spacer_adds_to_each_of_its_floats),
                                       cmocka_unit_test(the_filler_writes_the_bytes_that_the_host_does),
                                       cmocka_unit_test(the_neighbour_leaves_at_its_flag_or_at_its_limit),
                                       cmocka_unit_test(a_neighbour_on_half_the_sms_slows_a_large_product),
                                       cmocka_unit_test(the_arena_grows_to_serve_what_it_was_asked_for)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gemmlet_close(device);
    return failures;
}
