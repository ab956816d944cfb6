/* Grouped products whose results are known, and the calls that are refused. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/suite/suite.h"

enum { MOST_BUFFERS = 16 };

static void *buffers[MOST_BUFFERS];
static int buffer_count;

static void *keep(const void *host, size_t bytes)
{
    assert_true(buffer_count < MOST_BUFFERS);
    void **buffer = &buffers[buffer_count++ % MOST_BUFFERS];
    MUST(gemmlet_alloc(device, bytes, buffer));
    MUST(host ? gemmlet_upload(device, *buffer, host, bytes) : GEMMLET_OK);
    return *buffer;
}

static void release(void)
{
    while (buffer_count > 0)
        gemmlet_free(device, buffers[--buffer_count]);
}

#define INTS(...) ((const int32_t *)keep((const int32_t[]){__VA_ARGS__}, sizeof(int32_t[]){__VA_ARGS__}))

/* `count` runs of `length` elements, each with one of the values. */
static void *runs(gemmlet_type type, int64_t length, const double *values, int64_t count)
{
    size_t size = gemmlet_type_size(type);
    char *host = malloc((size_t)(length * count) * size);
    assert_non_null(host);
    for (int64_t i = 0; i < length * count; i++)
        MUST(gemmlet_convert(host + (size_t)i * size, type, &values[i / length], GEMMLET_F64, 1));
    void *memory = keep(host, (size_t)(length * count) * size);
    free(host);
    return memory;
}

#define DOUBLES(...) (const double[]){__VA_ARGS__}, (int64_t)(sizeof(double[]){__VA_ARGS__} / sizeof(double))

static void expect_runs(const void *c, int64_t length, const double *values, int64_t count)
{
    MUST(gemmlet_sync(device, NULL));
    float *got = (float *)fetch_bytes(c, (size_t)(length * count) * sizeof *got);
    for (int64_t i = 0; i < length * count; i++)
        if (got[i] != values[i / length] && !(isnan(got[i]) && isnan(values[i / length])))
            fault("element %d is %g, not %g", (int)i, got[i], values[i / length]);
    free(got);
}

/* bf16, all row-major, with an f32 C. */
static gemmlet_args groups_of_rows(int64_t m, int64_t n, int64_t k, const void *a, const void *b, void *c,
                                   const int32_t *ends)
{
    return (gemmlet_args){m,
                          n,
                          k,
                          {a, GEMMLET_BF16, .layout = GEMMLET_ROW_MAJOR},
                          {b, GEMMLET_BF16, GEMMLET_ROW_MAJOR, 0, k * n},
                          {c, GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR},
                          .group_axis = GEMMLET_AXIS_M,
                          .group_ends = ends};
}

static gemmlet_args groups_along_k(int64_t m, int64_t n, int64_t k, const void *a, const void *b, void *c,
                                   const int32_t *ends)
{
    return (gemmlet_args){m,
                          n,
                          k,
                          {a, GEMMLET_BF16, .layout = GEMMLET_COL_MAJOR},
                          {b, GEMMLET_BF16, .layout = GEMMLET_ROW_MAJOR},
                          {c, GEMMLET_F32, GEMMLET_ROW_MAJOR, 0, m * n},
                          .group_axis = GEMMLET_AXIS_K,
                          .group_ends = ends};
}

/* ---- Results ---- */

static void empty_experts_are_never_read(void)
{
    enum { M = 133, N = 64, K = 32 };
    void *a = runs(GEMMLET_BF16, (int64_t)M * K, DOUBLES(1)),
         *b = runs(GEMMLET_BF16, (int64_t)K * N, DOUBLES(NAN, 2, NAN, NAN, 5, NAN));
    float *c = runs(GEMMLET_F32, (int64_t)M * N, DOUBLES(NAN));
    gemmlet_args args = groups_of_rows(M, N, K, a, b, c, INTS(0, 0, 0, 0, 0, 0));
    MUST(gemmlet_gemm_batched(device, 6, 1, 0, &args));
    expect_runs(c, (int64_t)M * N, DOUBLES(NAN));
    args.group_ends = INTS(0, 3, 3, 3, 133, 133);
    MUST(gemmlet_gemm_batched(device, 6, 1, 0, &args));
    expect_runs(c, 3L * N, DOUBLES(64));
    expect_runs(c + 3L * N, 130L * N, DOUBLES(160));
    release();
}

static void an_empty_gradient_is_written(void)
{
    void *a = runs(GEMMLET_BF16, 8L * 16, DOUBLES(1)), *b = runs(GEMMLET_BF16, 8L * 24, DOUBLES(2));
    for (int beta = 0; beta < 2; beta++) {
        void *c = runs(GEMMLET_F32, 3L * 16 * 24, DOUBLES(beta ? 7 : NAN));
        gemmlet_args args = groups_along_k(16, 24, 8, a, b, c, INTS(5, 5, 8));
        MUST(gemmlet_gemm_batched(device, 3, 1, beta, &args));
        expect_runs(c, 16L * 24, DOUBLES(10 + 7 * beta, 7 * beta, 6 + 7 * beta));
    }
    /* A mean over each expert's tokens divides by 0. */
    void *c = runs(GEMMLET_F32, 2L * 16 * 24, DOUBLES(5));
    gemmlet_args args = groups_along_k(16, 24, 8, a, b, c, INTS(0, 8));
    args.scale_n = (gemmlet_vector){runs(GEMMLET_F32, 1, DOUBLES(INFINITY, 0.125)), GEMMLET_F32, 1, 1};
    MUST(gemmlet_gemm_batched(device, 2, 1, 1, &args));
    expect_runs(c, 16L * 24, DOUBLES(5, 7));
    release();
}

static void rows_past_the_last_group_do_not_count(void)
{
    void *a =
        runs(GEMMLET_BF16, 8, DOUBLES(1, 1, 1, 1, 1, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN));
    void *b = runs(GEMMLET_BF16, 16L * 8, DOUBLES(1));
    float *c = runs(GEMMLET_F32, 16L * 8, DOUBLES(-1));
    gemmlet_args args = groups_of_rows(16, 8, 8, a, b, c, INTS(3, 5));
    MUST(gemmlet_gemm_batched(device, 2, 1, 0, &args));
    expect_runs(c, 5L * 8, DOUBLES(8));
    expect_runs(c + 5L * 8, 11L * 8, DOUBLES(-1));
    args = groups_along_k(8, 8, 16, a, b, c, args.group_ends);
    MUST(gemmlet_gemm_batched(device, 2, 1, 0, &args));
    expect_runs(c, 64, DOUBLES(3, 2));
    release();
}

/* C is the first n of each `ld` columns. The largest end counts, whichever group has it. */
static void check_cleared(int64_t m, int64_t n, int64_t ld, int32_t end)
{
    void *a = runs(GEMMLET_BF16, m * 8, DOUBLES(1)), *b = runs(GEMMLET_BF16, 3 * n * 8, DOUBLES(1));
    float *c = runs(GEMMLET_F32, (m + 1) * ld, DOUBLES(-1));
    gemmlet_args args = groups_of_rows(m, n, 8, a, b, c, INTS(end / 2, end, 0));
    args.c.ld = ld;
    args.flags = GEMMLET_CLEAR_UNUSED_ROWS;
    MUST(gemmlet_gemm_batched(device, 3, 1, 0, &args));
    for (int64_t row = 0; row < m; row++) {
        expect_runs(c + row * ld, n, DOUBLES(row < end ? 8 : 0));
        expect_runs(c + row * ld + n, ld - n, DOUBLES(-1));
    }
    expect_runs(c + m * ld, ld, DOUBLES(-1));
    release();
}

static void unused_rows_can_be_cleared(void)
{
    check_cleared(16, 8, 12, 5);
    check_cleared(19, 37, 38, 0);
    check_cleared(9, 1, 2, 100);
    check_cleared(300, 520, 524, 3); /* which several blocks share */
}

/* Three tokens go to the experts (0, none), (1, 1) and (none, none), each with a weight of a half. */
static void tokens_are_routed_without_copies(void)
{
    void *tokens = runs(GEMMLET_BF16, 8, DOUBLES(1, 1, NAN)), *b = runs(GEMMLET_BF16, 64, DOUBLES(1, 2));
    void *c = runs(GEMMLET_F32, 6L * 8, DOUBLES(0));
    gemmlet_args args = groups_of_rows(6, 8, 8, tokens, b, c, INTS(1, 4));
    args.gather = (gemmlet_index){INTS(0, 1, 1, -1, 2, 2), 3};
    args.scatter = (gemmlet_index){INTS(0, 3, 2, -1, 4, 5), 6};
    args.scale_m = (gemmlet_vector){runs(GEMMLET_F32, 6, DOUBLES(0.5)), .type = GEMMLET_F32};
    MUST(gemmlet_gemm_batched(device, 2, 1, 0, &args));
    expect_runs(c, 8, DOUBLES(4, 0, 8, 8, 0, 0));
    release();
}

/* A product just before writes the ends, as an i32 C. */
static void a_graph_follows_new_ends(void)
{
    const struct arch_driver *driver = device->arch->driver;
    void *a = runs(GEMMLET_BF16, 4L * 8, DOUBLES(1)), *b = runs(GEMMLET_BF16, 64, DOUBLES(1, 2));
    void *c = runs(GEMMLET_F32, 4L * 8, DOUBLES(NAN)), *ends = (void *)INTS(0, 0), *graph;
    void *wanted = (void *)INTS(0, 0), *zeros = keep((char[COPY_ZEROS]){0}, COPY_ZEROS);
    gemmlet_args args = groups_of_rows(4, 8, 8, a, b, c, ends);
    MUST(driver->stream_create(device->arch, &args.stream));
    MUST(driver->capture_begin(device->arch, args.stream));
    MUST(copy_by_kernel(args.stream, ends, wanted, GEMMLET_F32, 2, zeros));
    MUST(gemmlet_gemm_batched(device, 2, 1, 0, &args));
    MUST(driver->capture_end(device->arch, args.stream, &graph));
    for (int32_t first = 4; first > 0; first -= 3) {
        MUST(gemmlet_upload(device, wanted, (int32_t[]){first, 4}, 2 * sizeof first));
        MUST(driver->graph_launch(device->arch, args.stream, graph));
        MUST(gemmlet_sync(device, args.stream));
        double later = first == 4 ? 8 : 16;
        expect_runs(c, 8, DOUBLES(8, later, later, later));
    }
    driver->graph_destroy(device->arch, graph);
    driver->stream_destroy(device->arch, args.stream);
    release();
}

/* The last expert starts at element 2^31, and then so does the last row of A and of C. Only what is used is
 * filled. */
static void offsets_beyond_31_bits(void)
{
    const int64_t n = sized(2048, 16), k = n, experts = 513, expert = 1 << 22, rows = (1 << 20) + 1;
    char *b = keep(NULL, (size_t)(experts * expert * 2));
    uint16_t *weights = malloc((size_t)(n * k) * sizeof *weights);
    int32_t ends[513] = {[511] = 1, [512] = 2};
    assert_non_null(weights);
    for (int last = 0; last < 2; last++) {
        for (int64_t i = 0; i < n * k; i++)
            weights[i] = last ? 0x4000 : 0x3f80;
        MUST(gemmlet_upload(device, b + (511 + last) * expert * 2, weights,
                            (size_t)(n * k) * sizeof *weights));
    }
    void *a = runs(GEMMLET_BF16, 2 * k, DOUBLES(1));
    gemmlet_args args =
        groups_of_rows(2, n, k, a, b, runs(GEMMLET_F32, 2 * n, DOUBLES(NAN)), keep(ends, sizeof ends));
    args.b.stride = expert;
    MUST(gemmlet_gemm_batched(device, experts, 1, 0, &args));
    expect_runs(args.c.data, n, DOUBLES((double)k, 2 * (double)k));

    /* Both groups are in the last row's reach only through an index, since the emulator could not multiply
     * the rest. */
    float *c = keep(NULL, (size_t)(rows * 2048) * sizeof *c);
    args.a = (gemmlet_input){b, GEMMLET_BF16, GEMMLET_ROW_MAJOR, .ld = 2048};
    args.c = (gemmlet_output){c, GEMMLET_F32, GEMMLET_ROW_MAJOR, .ld = 2048};
    args.gather = (gemmlet_index){INTS(-1, (int32_t)rows - 1), rows};
    args.scatter = (gemmlet_index){INTS(0, (int32_t)rows - 1), rows};
    MUST(gemmlet_gemm_batched(device, experts, 1, 0, &args));
    expect_runs(c, n, DOUBLES(0));
    expect_runs(c + (rows - 1) * 2048, n, DOUBLES(4 * (double)k));
    free(weights);
    release();
}

/* A is a column of values, and B and B2 are rows of 1 and of weights, so each element has its own G and U. */
static void the_clamped_gate(void)
{
    static const double gates[] = {-INFINITY, -30, -2, -0.25, 0, 0.5, 3, 6.5, 7, 8, 1000, INFINITY, NAN};
    static const double ups[] = {-9, -7, -1, 0, 2.5, 7, 100, NAN};
    const int64_t m = COUNT_OF(gates), n = COUNT_OF(ups);
    for (int i = 0; i < 4; i++) {
        gemmlet_type type = i % 2 ? GEMMLET_F64 : GEMMLET_F32;
        double limit = i < 2 ? 7 : 2.5, got[COUNT_OF(gates)][COUNT_OF(ups)];
        gemmlet_input zeros = {runs(type, max64(m, n), DOUBLES(0)), type, .layout = GEMMLET_ROW_MAJOR};
        gemmlet_args args = {m,
                             n,
                             1,
                             zeros,
                             zeros,
                             {keep(NULL, sizeof got), type, .layout = GEMMLET_ROW_MAJOR},
                             .b2 = zeros,
                             .bias_m = {runs(type, 1, gates, m), .type = type},
                             .bias_n2 = {runs(type, 1, ups, n), .type = type},
                             .activation = GEMMLET_ACTIVATION_CLAMPED_SWIGLU,
                             .gate_limit = i < 2 ? 0 : (float)limit};
        MUST(gemmlet_gemm(device, 1, 0, &args));
        void *bytes = fetch_bytes(args.c.data, sizeof got);
        MUST(gemmlet_convert(got, GEMMLET_F64, bytes, type, (size_t)(m * n)));
        free(bytes);
        for (int64_t e = 0; e < m * n; e++) {
            double gate = gates[e / n] > limit  ? limit
                          : gates[e / n] < -1e4 ? -1e4
                                                : gates[e / n],
                   up = ups[e % n];
            up = (up > limit ? limit : up < -limit ? -limit : up) + 1;
            double wanted = gate / (1 + exp(-1.702 * gate)) * up, is = got[e / n][e % n];
            if (isnan(wanted)
                    ? !isnan(is)
                    : !(fabs(is - wanted) <= fmin(fabs(gate), 30) * fabs(up) * (i % 2 ? 0x1p-49 : 0x1p-20)))
                fault("G = %g and U = %g give %.17g, not %.17g", gates[e / n], ups[e % n], is, wanted);
        }
        release();
    }
}

/* ---- Refusals ---- */

static void refused(gemmlet_args args, gemmlet_status status, const char *words)
{
    note("%s", words);
    assert_int_equal(gemmlet_gemm_batched(device, 2, 1, 0, &args), status);
    check_message(words);
}

#define REFUSED(base, change, status, words)          \
    do {                                              \
        gemmlet_args args = (base);                   \
        change;                                       \
        refused(args, GEMMLET_ERROR_##status, words); \
    } while (0)

static void wrong_calls_name_their_cause(void)
{
    void *a = runs(GEMMLET_F32, 256, DOUBLES(1)), *b = runs(GEMMLET_F32, 256, DOUBLES(1));
    void *c = runs(GEMMLET_F32, 256, DOUBLES(-1));
    const int32_t *ends = INTS(3, 8), *index = INTS(0, 1, 2, 3, 4, 5, 6, 7);
    const gemmlet_args rows = groups_of_rows(8, 8, 8, a, b, c, ends),
                       deep = groups_along_k(8, 8, 8, a, b, c, ends);
    const gemmlet_index all = {index, 8};
    const gemmlet_input same_as_c = {c, GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR};
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): a wrong value is the point
    REFUSED(rows, args.group_axis = 3, ARGUMENT, "group_axis 3");
    REFUSED(rows, args.n = (1L << 30) + 1, UNSUPPORTED, "n 1073741825 groups");
    REFUSED(deep, args.m = (1L << 30) + 1, UNSUPPORTED, "m 1073741825 groups");
    REFUSED(rows, args.group_axis = 0, ARGUMENT, "group_ends group_axis");
    REFUSED(rows, args.group_ends = NULL, ARGUMENT, "group_ends NULL");
    REFUSED(rows, args.group_ends = (const int32_t *)c + 8, ARGUMENT, "overlap group_ends");
    REFUSED(rows, args.a.stride = 64, ARGUMENT, "a.stride 0 group");
    REFUSED(rows, args.c.stride = 64, ARGUMENT, "c.stride 0 group");
    REFUSED(deep, args.b.stride = 64, ARGUMENT, "b.stride 0 group");
    REFUSED(deep, args.c.stride = 0, ARGUMENT, "c.stride overlap");
    REFUSED(deep, args.scatter = all, ARGUMENT, "scatter GEMMLET_AXIS_M");
    REFUSED(rows, args.gather.data = index, ARGUMENT, "gather.rows 0");
    REFUSED(rows, args.gather.rows = 8, ARGUMENT, "gather.data NULL");
    REFUSED(rows, (args.gather = all, args.a.layout = GEMMLET_COL_MAJOR), UNSUPPORTED, "a.layout gather");
    REFUSED(rows, (args.scatter = all, args.c.layout = GEMMLET_COL_MAJOR), UNSUPPORTED, "c.layout scatter");
    REFUSED(rows,
            (args.scatter = all, args.derivative_at = same_as_c, args.activation = GEMMLET_ACTIVATION_RELU),
            ARGUMENT, "overlap derivative_at");
    REFUSED(rows, args.flags = GEMMLET_POINTER_ARRAYS, UNSUPPORTED, "GEMMLET_POINTER_ARRAYS group_axis");
    REFUSED(deep, args.flags = GEMMLET_CLEAR_UNUSED_ROWS, ARGUMENT, "CLEAR_UNUSED_ROWS GEMMLET_AXIS_M");
    REFUSED(rows, (args.flags = GEMMLET_CLEAR_UNUSED_ROWS, args.scatter = all), ARGUMENT,
            "CLEAR_UNUSED_ROWS scatter");
    REFUSED(rows, (args.flags = GEMMLET_CLEAR_UNUSED_ROWS, args.c.layout = GEMMLET_COL_MAJOR), ARGUMENT,
            "CLEAR_UNUSED_ROWS row-major");
    REFUSED(rows, args.flags = GEMMLET_NO_SCRATCH, UNSUPPORTED, "grouped scratch GEMMLET_NO_SCRATCH");
    REFUSED(rows, (args.flags = GEMMLET_ROUND_INPUT, args.b.type = GEMMLET_F32), UNSUPPORTED,
            "b.type f32 group_axis");
    REFUSED(rows, (args.flags = GEMMLET_ROUND_INPUT, args.a.type = GEMMLET_F32), UNSUPPORTED,
            "a.type group_axis");
    REFUSED(rows, args.a.type = args.b.type = args.c.type = GEMMLET_CF32, UNSUPPORTED, "cf32 group_axis");
    REFUSED(rows, args.m = 1LL << 31, UNSUPPORTED, "m 1073741824");
    REFUSED(rows, args.config = "multistage:tile=64x64x32,warps=2x2,stages=2", UNSUPPORTED, "grouped=1");
    REFUSED(rows, args.activation = GEMMLET_ACTIVATION_CLAMPED_SWIGLU, ARGUMENT, "CLAMPED_SWIGLU b2");
    REFUSED(rows, args.gate_limit = 7, ARGUMENT, "gate_limit CLAMPED_SWIGLU");
    expect_runs(c, 256, DOUBLES(-1));
    release();
}

void add_expert_tests(void)
{
    ADD_TEST("groups", empty_experts_are_never_read);
    ADD_TEST("groups", an_empty_gradient_is_written);
    ADD_TEST("groups", rows_past_the_last_group_do_not_count);
    ADD_TEST("groups", unused_rows_can_be_cleared);
    ADD_TEST("groups", tokens_are_routed_without_copies);
    ADD_TEST("groups", a_graph_follows_new_ends);
    ADD_TEST("groups", the_clamped_gate);
    ADD_TEST("groups", wrong_calls_name_their_cause);
    ADD_TEST("huge", offsets_beyond_31_bits);
}
