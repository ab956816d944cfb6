/* The real peer on a GPU: each of its candidates must give the exact product, for every type, and its
 * epilogues must agree with gemmlet's. */
#include <stdio.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "tests/tools/expect.h"
#include "tools/timing/evaluate.h"

enum { M = 32, N = 48, K = 64, MOST_ENTRIES = 2, MOST_BYTES = MOST_ENTRIES * N * K * 8 };

static struct timer timer;

/* From -1 to 1, so that every type holds the sums exactly. */
static double value_at(int matrix, int entry, int row, int column)
{
    return (matrix + entry + row * (column + 1) + column / 3 + row / 5) % 3 - 1;
}

static void upload(void *to, gemmlet_input x, int matrix, int count, int rows, int columns)
{
    static double host[MOST_BYTES / 8];
    for (int entry = 0; entry < count; entry++)
        for (int i = 0; i < rows; i++)
            for (int j = 0; j < columns; j++)
                number_store(x.type, host,
                             entry * x.stride + (x.layout == GEMMLET_ROW_MAJOR ? i * x.ld + j : j * x.ld + i),
                             value_at(matrix, entry, i, j));
    assert_ok(gemmlet_upload(timer.device, to, host, MOST_BYTES));
}

static void check_candidate(const struct peer_candidate *candidate, const struct product *product)
{
    static double host[MOST_BYTES / 8];
    gemmlet_output c = product->args.c;
    memset(host, 0xFF, MOST_BYTES);
    assert_ok(gemmlet_upload(timer.device, c.data, host, MOST_BYTES));
    assert_ok(candidate->routine.enqueue(candidate->routine.context, product));
    assert_ok(gemmlet_sync(timer.device, timer.stream));
    assert_ok(gemmlet_download(timer.device, host, c.data, MOST_BYTES));
    for (int at = 0; at < product->count * M * N; at++) {
        int entry = at / (M * N), i = at / N % M, j = at % N;
        double sum = 0;
        for (int p = 0; p < K; p++)
            sum += value_at(0, entry, i, p) * value_at(1, entry, p, j);
        if (number_load(c.type, host, at) != sum)
            fail_msg("%s on %s: element %d is %g, not %g", candidate->name,
                     number_type_name(product->args.a.type), at, number_load(c.type, host, at), sum);
    }
}

/* Skips if the peer lacks the type on this GPU and `optional`. */
static void check_shape(const char *type, const char *layout, int count, bool optional)
{
    struct shape shape = SHAPE_DEFAULT;
    shape.m = M;
    shape.n = N;
    shape.k = K;
    shape.batch = count;
    assert_ok(input_types_read(type, &shape.type));
    assert_ok(shape_read_layout(layout, &shape.layout));
    struct product product = {shape_args(&shape), count, .alpha = 1};
    char *memory = timer.workspace; /* the matrices take its second half */
    char *a = memory + METHOD_WORKSPACE_BYTES / 2, *b = a + MOST_BYTES;
    product.args.a.data = a;
    product.args.b.data = b;
    product.args.c.data = b + MOST_BYTES;
    product.args.stream = timer.stream;
    product.args.workspace = memory;
    product.args.workspace_size = METHOD_WORKSPACE_BYTES / 2;
    upload(a, product.args.a, 0, count, M, K);
    upload(b, product.args.b, 1, count, K, N);

    struct peer_candidate candidates[PEER_MAX_CANDIDATES];
    int listed;
    gemmlet_status status = timer.peer->list(timer.peer, &product, candidates, &listed);
    if (optional && status == GEMMLET_ERROR_UNSUPPORTED)
        skip();
    assert_ok(status);
    assert_true(listed > 0);
    for (int i = 0; i < listed; i++)
        check_candidate(&candidates[i], &product);
}

TEST(usual_types_in_every_layout)
{
    static const char *const types[] = {"f16", "bf16", "f32", "f64"}, *const layouts[] = {"nn", "nt", "tn",
                                                                                          "tt"};
    for (int i = 0; i < 32; i++)
        check_shape(types[i % 4], layouts[i / 4 % 4], i < 16 ? 1 : MOST_ENTRIES, false);
}

TEST(i8)
{
    check_shape("i8", "nt", 1, false);
}

TEST(tf32)
{
    check_shape("tf32", "nn", 1, true);
}

TEST(e4m3)
{
    check_shape("e4m3", "nt", 1, true);
}

/* Through a timer, which checks each candidate. */
static void check_timer(const char *type, const char *epilogue, enum shape_pointers pointers)
{
    struct shape shape = SHAPE_DEFAULT;
    shape.m = 384;
    shape.n = 512;
    shape.k = 256;
    shape.batch = pointers ? 3 : 1;
    shape.layout.b = GEMMLET_COL_MAJOR;
    shape.pointers = pointers;
    assert_ok(input_types_read(type, &shape.type));
    assert_ok(epilogue_read(epilogue, &shape.epilogue));
    struct result results[2];
    assert_ok(evaluate_shape(&timer, &shape, (const char *const[]){NULL}, 1, results));
    if (results[0].outcome == OUTCOME_SKIPPED ||
        (results[1].outcome == OUTCOME_SKIPPED && strncmp(timer.info.name, "cuda", 4) != 0))
        skip();
    if (results[0].outcome != OUTCOME_TIMED || results[1].outcome != OUTCOME_TIMED || *results[1].note)
        fail_msg("%s with %s: %s%s", type, epilogue, results[0].note, results[1].note);
}

TEST(fused_epilogues)
{
    static const char *const epilogues[] = {"addend",
                                            "bias_n",
                                            "bias_n+relu",
                                            "bias_n+gelu_tanh",
                                            "bias_n+save_z+gelu_tanh",
                                            "gelu_tanh+derivative"};
    for (size_t i = 0; i < COUNT_OF(epilogues); i++)
        check_timer("f16", epilogues[i], SHAPE_STRIDED);
}

TEST(scaled_fp8)
{
    check_timer("e4m3xe5m2", "scale_m+scale_n", SHAPE_STRIDED);
    check_timer("e4m3/block128", "none", SHAPE_STRIDED);
    check_timer("e4m3/block1", "none", SHAPE_STRIDED);
}

TEST(complex_types)
{
    check_timer("cf32", "none", SHAPE_STRIDED);
    check_timer("cf64", "addend", SHAPE_STRIDED);
    check_timer("cf32", "none", SHAPE_ALIGNED_POINTERS);
}

TEST(gated)
{
    check_timer("f16", "silu+gate", SHAPE_STRIDED);
    check_timer("f16/q4", "silu+gate", SHAPE_STRIDED);
}

TEST(pointer_arrays)
{
    check_timer("f16", "none", SHAPE_ALIGNED_POINTERS);
    check_timer("f16", "none", SHAPE_ANY_POINTERS);
}

int main(void)
{
    gemmlet_status status = timer_open(NULL, (struct method)METHOD_DEFAULT, &timer);
    if (status == GEMMLET_OK)
        status = peer_open(timer.device, &timer.peer);
    int code = status == GEMMLET_ERROR_NO_DEVICE || status == GEMMLET_ERROR_UNSUPPORTED ? 77 : 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test(usual_types_in_every_layout),
                                       cmocka_unit_test(i8),
                                       cmocka_unit_test(tf32),
                                       cmocka_unit_test(e4m3),
                                       cmocka_unit_test(fused_epilogues),
                                       cmocka_unit_test(scaled_fp8),
                                       cmocka_unit_test(complex_types),
                                       cmocka_unit_test(gated),
                                       cmocka_unit_test(pointer_arrays)};
    if (status == GEMMLET_OK)
        code = cmocka_run_group_tests(tests, NULL, NULL);
    else
        puts(gemmlet_last_error());
    timer_close(&timer);
    return code;
}
