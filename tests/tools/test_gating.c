/* The gated form's peer, on the emulator with gemmlet's plain products as its library; and the bound that a
 * peer's approximate results are held to. */
#include <math.h>
#include <stdio.h>

#include "gemm/module/device.h"
#include "tests/tools/expect.h"
#include "tools/check/shape_spec.h"
#include "tools/timing/evaluate.h"
#include "tools/timing/likeness.h"

static struct timer timer;
static gemmlet_device *device; /* the timer's */
static int library_calls;

static gemmlet_status enqueue(const void *context UNUSED, const struct product *product)
{
    library_calls++;
    return gemmlet_gemm_batched(device, product->count, product->alpha, product->beta, &product->args);
}

static gemmlet_status list(struct peer *library UNUSED, const struct product *product,
                           struct peer_candidate candidates[PEER_MAX_CANDIDATES], int *count)
{
    assert_true(!product->args.b2.type && !product->args.activation);
    candidates[0] = (struct peer_candidate){{enqueue, NULL}, "plain"};
    *count = 1;
    return GEMMLET_OK;
}

static void close_library(struct peer *library UNUSED)
{
}

static gemmlet_status open_library(struct peer **opened)
{
    static struct peer library = {"gemmlet", list, close_library};
    *opened = &library;
    return GEMMLET_OK;
}

static struct shape gated_shape(const char *type, const char *layout, const char *epilogue)
{
    struct shape shape = SHAPE_DEFAULT;
    shape.m = 70;
    shape.n = 40;
    shape.k = 8;
    shape.ldc = 48;
    assert_ok(input_types_read(type, &shape.type));
    assert_ok(shape_read_layout(layout, &shape.layout));
    assert_ok(epilogue_read(epilogue, &shape.epilogue));
    return shape;
}

/* Small integers keep the halves exact in 16 bits, so gemmlet's own bound applies. */
static void check_ways(struct shape shape, bool joined)
{
    struct check_spec spec = shape_check_spec(&shape);
    spec.fill = CHECK_INTEGERS;
    struct check *check;
    assert_ok(check_create(device, &spec, &check));
    struct product product = {check_args(check), shape.batch, .alpha = 1};
    size_t bytes = (size_t)(2 * shape.n * shape.k);
    void *weights;
    assert_ok(gemmlet_alloc(device, 2 * bytes, &weights));
    for (int i = 0; i < 2 && joined; i++) {
        gemmlet_input *b = i ? &product.args.b2 : &product.args.b;
        assert_ok(
            device->arch->driver->copy(device->arch, NULL, (char *)weights + i * bytes, b->data, bytes));
        b->data = (char *)weights + i * bytes;
    }

    struct peer_candidate candidates[PEER_MAX_CANDIDATES];
    int count;
    assert_ok(timer.peer->list(timer.peer, &product, candidates, &count));
    assert_int_equal(count, 1 + joined);
    for (int i = 0; i < count; i++) {
        struct check_verdict verdict;
        library_calls = 0;
        assert_ok(check_reset(check));
        assert_ok(candidates[i].routine.enqueue(candidates[i].routine.context, &product));
        assert_ok(gemmlet_sync(device, NULL));
        assert_ok(check_all(check, &verdict));
        assert_string_equal(verdict.fault, "");
        assert_int_equal(library_calls, joined && i == 0 ? 1 : 2);
    }
    gemmlet_free(device, weights);
    check_destroy(check);
}

TEST(both_ways_give_the_gated_product)
{
    check_ways(gated_shape("bf16", "nt", "silu+gate"), true);
    check_ways(gated_shape("f16", "tt", "gelu_tanh+gate"), true);
    struct shape batched = gated_shape("f16", "nn", "silu+gate");
    batched.batch = 3;
    check_ways(batched, false);
}

/* With random values the halves are rounded, which only the peer's own bound allows. */
TEST(a_timer_accepts_both_ways)
{
    struct shape shape = gated_shape("bf16", "nt", "silu+gate");
    shape.k = 4096;
    struct result results[2];
    assert_ok(evaluate_shape(&timer, &shape, (const char *const[]){NULL}, 1, results));
    assert_true(results[0].outcome == OUTCOME_TIMED && results[1].outcome == OUTCOME_TIMED);
    assert_string_equal(results[1].note, "");
    assert_true(results[1].verdict.error > 0 && results[1].verdict.error < results[1].verdict.bound);
}

TEST(what_the_kernel_cannot_do_is_refused)
{
    struct shape shapes[] = {gated_shape("bf16", "nt", "relu+gate"),
                             gated_shape("bf16", "nt", "bias_m+silu+gate"),
                             gated_shape("f32", "nt", "silu+gate"), gated_shape("f16", "nt", "silu+gate")};
    const char *const causes[] = {"no equal of the epilogue relu+gate", "bias_m+silu+gate", "16-bit C",
                                  "16 bytes"};
    shapes[3].n = 41;
    for (int i = 0; i < 4; i++) {
        struct peer_candidate candidates[PEER_MAX_CANDIDATES];
        int count;
        assert_refused(timer.peer->list(timer.peer, &(struct product){shape_args(&shapes[i]), 1, .alpha = 1},
                                        candidates, &count),
                       causes[i]);
    }
}

/* Every element is 100, but for the last, which is 0 in the right result. */
static bool is_alike(float others, float last)
{
    enum { M = 200, N = 3 };
    float host[M * N];
    struct product product = {
        {.m = M, .n = N, .c = {NULL, GEMMLET_F32, GEMMLET_ROW_MAJOR, N, 0}}, 1, .alpha = 1};
    struct likeness *likeness = NULL;
    struct check_verdict verdict;
    assert_ok(gemmlet_alloc(device, sizeof host, &product.args.c.data));
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < M * N; i++)
            host[i] = pass ? others : 100;
        host[M * N - 1] = pass ? last : 0;
        assert_ok(gemmlet_upload(device, product.args.c.data, host, sizeof host));
        assert_ok(pass ? likeness_check(likeness, &verdict) : likeness_take(device, &product, 61, &likeness));
    }
    likeness_free(likeness);
    gemmlet_free(device, product.args.c.data);
    return verdict.right;
}

TEST(a_likeness_allows_rounding_and_no_more)
{
    assert_true(is_alike(100, 0) && is_alike(102, 0.7F));
    assert_false(is_alike(103, 0));
    assert_false(is_alike(100, 0.9F));
    assert_false(is_alike(100, NAN));
}

int main(void)
{
    if (timer_open("emu:sm_80", (struct method)METHOD_DEFAULT, &timer) != GEMMLET_OK ||
        peer_open_gating(timer.device, open_library, &timer.peer) != GEMMLET_OK) {
        puts(gemmlet_last_error());
        return 1;
    }
    device = timer.device;
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_ways_give_the_gated_product),
                                       cmocka_unit_test(a_timer_accepts_both_ways),
                                       cmocka_unit_test(what_the_kernel_cannot_do_is_refused),
                                       cmocka_unit_test(a_likeness_allows_rounding_and_no_more)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    timer_close(&timer);
    return failures;
}
