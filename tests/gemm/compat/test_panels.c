/* The panel pipeline on $GEMMLET_DEVICE: every way of cutting a product, and a GPU that fails part-way. */
#include <complex.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "gemm/compat/blas/blas.h"
#include "gemm/module/device.h"
#include "tests/gemm/compat/host_case.h"
#include "tests/gemm/compat/support.h"

static gemmlet_device *device;
static const struct arch_driver *real;
static bool emulated;

/* ---- A driver that counts, fails when told to, and on the emulator does work as late as it may ---- */

static atomic_int calls_until_failure;
static _Atomic int64_t bytes_sent;
static size_t most_memory;

static gemmlet_status may_fail(void)
{
    bool fails = atomic_fetch_sub(&calls_until_failure, 1) == 1;
    return fails ? FAIL(GEMMLET_ERROR_DRIVER, "a planted failure") : GEMMLET_OK;
}

/* The emulator works at once, which would hide a slot that is used again too soon. In a capture, the work
 * stays undone until the stream is waited for. */
static void *delayed(struct arch_device *arch, void *stream)
{
    if (emulated)
        real->capture_begin(arch, stream); /* which fails if it has begun already */
    return stream;
}

static gemmlet_status stream_sync(struct arch_device *arch, void *stream)
{
    void *graph;
    if (emulated && real->capture_end(arch, stream, &graph) == GEMMLET_OK) {
        gemmlet_status status = real->graph_launch(arch, stream, graph);
        real->graph_destroy(arch, graph);
        TRY(status);
    }
    TRY(real->stream_sync(arch, stream));
    return may_fail();
}

static gemmlet_status launch(struct arch_device *arch, const struct arch_kernel *kernel,
                             const struct arch_launch *request)
{
    TRY(may_fail());
    delayed(arch, request->stream);
    return real->launch(arch, kernel, request);
}

static gemmlet_status scratch_take(struct arch_device *arch, void *stream, size_t bytes, void **memory)
{
    return real->scratch_take(arch, delayed(arch, stream), bytes, memory);
}

static gemmlet_status upload(struct arch_device *arch, void *stream, void *to, const void *from, size_t bytes)
{
    TRY(may_fail());
    bytes_sent += (int64_t)bytes;
    return real->pinned_upload(arch, delayed(arch, stream), to, from, bytes);
}

static gemmlet_status download(struct arch_device *arch, void *stream, void *to, const void *from,
                               size_t bytes)
{
    TRY(may_fail());
    return real->pinned_download(arch, delayed(arch, stream), to, from, bytes);
}

static gemmlet_status pinned_allocate(struct arch_device *arch, size_t bytes, void **memory)
{
    TRY(may_fail());
    return real->pinned_allocate(arch, bytes, memory);
}

static gemmlet_status allocate(struct arch_device *arch, size_t bytes, void **memory)
{
    TRY(may_fail());
    if (most_memory && bytes > most_memory)
        return FAIL(GEMMLET_ERROR_MEMORY, "the device is full");
    return real->allocate(arch, bytes, memory);
}

/* ---- Tests ---- */

#define AMPLE ((int64_t)1 << 30)

static void multiply(int64_t limit, struct host_product product)
{
    struct panels panels = {.device = device, .memory_limit = limit};
    bytes_sent = 0;
    if (panels_multiply(&panels, &product) != GEMMLET_OK)
        fail_msg("%s", panels.failure);
    assert_in_range(panels.memory_bytes, 1, most_memory ? (int64_t)most_memory : limit);
    panels_release(&panels);
    assert_true(host_case_is_right(product));
}

/* On a GPU the products are larger, so that copies and arithmetic do overlap. */
static void matrices_larger_than_the_memory_are_cut_every_way(void **state)
{
    (void)state;
    static const int64_t shapes[][3] = {{1, 1, 1},   {81, 37, 35}, {65, 20, 9},
                                        {900, 3, 5}, {3, 900, 5},  {5, 3, 900}};
    int64_t scale = emulated ? 1 : 31, limit = (int64_t)PANELS_LEAST_MEMORY * scale * scale;
    for (int i = 0; i < 4 * (int)COUNT_OF(shapes); i++) {
        const int64_t *shape = shapes[i / 4];
        multiply(i % 3 ? limit : 2 * limit,
                 host_case((i + i / 4) % 2 ? GEMMLET_F32 : GEMMLET_F64, shape[0] * scale, shape[1] * scale,
                           shape[2] * scale, i % 4, i % 5 % 3 * -1.5));
    }
}

static void large_copies_go_in_chunks(void **state)
{
    (void)state;
    multiply(AMPLE, host_case(GEMMLET_F64, 601, 500, 1, 0, 1));
    multiply(AMPLE, host_case(GEMMLET_F64, 33, 1, 8193, 1, 0));
    if (!emulated)
        multiply(AMPLE, host_case(GEMMLET_F32, 6145, 4099, 2051, 2, -1));
}

static void inputs_that_fit_are_sent_once(void **state)
{
    (void)state;
    multiply(PANELS_LEAST_MEMORY, host_case(GEMMLET_F64, 96, 96, 4, 0, 1));
    assert_int_equal(bytes_sent, sizeof(double) * 2 * 96 * 4);
}

static void a_full_device_gets_smaller_panels(void **state)
{
    (void)state;
    most_memory = 40000;
    multiply(AMPLE, host_case(GEMMLET_F64, 70, 60, 50, 0, 1));
    most_memory = 0;
}

static void memory_is_kept_until_more_is_needed(void **state)
{
    (void)state;
    struct panels panels = {.device = device, .memory_limit = AMPLE};
    int64_t sizes[] = {20, 10, 40}, held[3];
    for (int i = 0; i < 3; i++) {
        struct host_product product = host_case(GEMMLET_F32, sizes[i], sizes[i], sizes[i], i, 1);
        assert_ok(panels_multiply(&panels, &product));
        assert_true(host_case_is_right(product));
        held[i] = panels.memory_bytes;
    }
    assert_true(held[1] == held[0] && held[2] > held[0]);
    panels_release(&panels);
}

static void complex_products_are_cut_and_finished_by_the_host(void **state)
{
    (void)state;
    enum { SIDE = 30, NUMBERS = 2 * SIDE * SIDE };
    static double a[NUMBERS], b[NUMBERS], c[NUMBERS];
    for (int failing = 0; failing < 40; failing += 7) {
        for (int i = 0; i < NUMBERS; i++)
            a[i] = small_number(1, i), b[i] = small_number(2, i), c[i] = small_number(3, i);
        struct host_product product = {GEMMLET_CF64,
                                       SIDE,
                                       SIDE,
                                       SIDE,
                                       2,
                                       0,
                                       {(char *)a, SIDE, true, true},
                                       {(char *)b, SIDE, false, false},
                                       {(char *)c, SIDE, false, false},
                                       .alpha_imag = 1,
                                       .beta_imag = -3};
        struct panels panels = {.device = device, .memory_limit = PANELS_LEAST_MEMORY};
        calls_until_failure = failing;
        assert_int_equal(panels_multiply(&panels, &product), failing ? GEMMLET_ERROR_DRIVER : GEMMLET_OK);
        panels_release(&panels);
        for (int at = 0; at < NUMBERS; at += 2) {
            double complex sum = 0, old = COMPLEX_OF(small_number(3, at), small_number(3, at + 1));
            for (int i = 0, x = at / 2 % SIDE * 2 * SIDE, y = at - at % (2 * SIDE); i < 2 * SIDE; i += 2)
                sum += COMPLEX_OF(a[x + i], -a[x + i + 1]) * COMPLEX_OF(b[y + i], b[y + i + 1]);
            assert_true(COMPLEX_OF(c[at], c[at + 1]) == COMPLEX_OF(2, 1) * sum + COMPLEX_OF(0, -3) * old);
        }
    }
}

/* Fails each call in turn, and gives how many there were. */
static int fail_each_call(int64_t limit, int64_t m, int64_t n, int64_t k)
{
    for (int call = 1;; call++) {
        struct panels panels = {.device = device, .memory_limit = limit};
        struct host_product product = host_case(GEMMLET_F64, m, n, k, call % 4, -3);
        calls_until_failure = call;
        gemmlet_status status = panels_multiply(&panels, &product);
        bool failed = atomic_exchange(&calls_until_failure, 0) <= 0;
        panels_release(&panels);
        assert_true(host_case_is_right(product));
        assert_int_equal(status, failed ? GEMMLET_ERROR_DRIVER : GEMMLET_OK);
        if (!failed)
            return call - 1;
        assert_non_null(strstr(panels.failure, "a planted failure"));
    }
}

static void the_host_finishes_after_any_failure(void **state)
{
    (void)state;
    assert_true(fail_each_call(PANELS_LEAST_MEMORY, 30, 30, 30) > 30);
    assert_true(fail_each_call(AMPLE, 2000, 132, 1) > 10); /* whose tile is two chunks */
}

int main(void)
{
    if (gemmlet_open(NULL, &device) != GEMMLET_OK) {
        puts(gemmlet_last_error());
        return SKIPPED;
    }
    real = device->arch->driver;
    emulated = real == &arch_emu_driver;
    struct arch_driver driver = *real;
    driver.stream_sync = stream_sync;
    driver.launch = launch;
    driver.scratch_take = scratch_take;
    driver.pinned_upload = upload;
    driver.pinned_download = download;
    driver.pinned_allocate = pinned_allocate;
    driver.allocate = allocate;
    device->arch->driver = &driver;

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matrices_larger_than_the_memory_are_cut_every_way),
        cmocka_unit_test(large_copies_go_in_chunks),
        cmocka_unit_test(inputs_that_fit_are_sent_once),
        cmocka_unit_test(a_full_device_gets_smaller_panels),
        cmocka_unit_test(memory_is_kept_until_more_is_needed),
        cmocka_unit_test(complex_products_are_cut_and_finished_by_the_host),
        cmocka_unit_test(the_host_finishes_after_any_failure),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gemmlet_close(device);
    return failures != 0;
}
