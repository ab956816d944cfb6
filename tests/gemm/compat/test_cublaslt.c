/* cuBLASLt's calls, through its own header. The first argument says who answers:
 *
 *   alone   libgemmlet_cublas, which is all that this program is linked to
 *   front   the same, preloaded in front of the real cuBLASLt
 *   double  the same, with cublaslt_double.c between them, for a machine with no GPU
 *   real    the real one, which shows that the expected results are cuBLASLt's
 *
 * The second picks tests by name. With a third, batch invariance is expected even if it is not asked for. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gemm/module/device.h"
#include "gemmlet_compat.h"
#include "tests/gemm/compat/cublaslt_case.h"

static enum { ALONE, FRONT, DOUBLE, REAL } mode;
static gemmlet_device *device;
static cublasLtHandle_t handle;
static struct counts counts;

#define assert_calls(served, passed_on) \
    assert_counted(gemmlet_cublas_counts, counts, mode == REAL ? 0 : (served), mode == REAL ? 0 : (passed_on))

#define SMALL .m = 48, .n = 32, .k = 16
#define FP8 SMALL, .op_a = CUBLAS_OP_T, .a.type = GEMMLET_E4M3

/* Where the real cuBLASLt answers the heuristic, it may have no algorithm for a case that gemmlet serves. */
static void check_open(struct lt_case *t, const char *name)
{
    cublasLtMatmulHeuristicResult_t result;
    cublasStatus_t offered = mode == DOUBLE ? CUBLAS_STATUS_NOT_SUPPORTED : lt_heuristic(t, &result);
    if (offered != CUBLAS_STATUS_SUCCESS && mode == REAL) {
        print_message("cuBLASLt has no algorithm for %s\n", name);
    } else {
        cublasStatus_t status = lt_call(t, offered == CUBLAS_STATUS_SUCCESS ? &result.algo : NULL);
        if (status != CUBLAS_STATUS_SUCCESS || (mode == ALONE && offered != status) || !lt_is_right(t, true))
            fail_msg("%s: the heuristic gave %d, and the product %d", name, offered, status);
        assert_calls(1, 0);
    }
    lt_close(t);
}

static void check_case(struct lt_case t, const char *name)
{
    lt_open(&t, device, handle);
    check_open(&t, name);
}

#define CHECK(...) check_case((struct lt_case){__VA_ARGS__}, #__VA_ARGS__)

static void every_type_is_right(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
#define SCALED .alpha = 2, .beta = -1, .scalars_on_device = i
        CHECK(SMALL, SCALED, .compute = CUBLAS_COMPUTE_16F);
        CHECK(SMALL, SCALED);
        CHECK(SMALL, SCALED, .d.type = GEMMLET_F32);
        CHECK(SMALL, SCALED, .a.type = GEMMLET_BF16);
        CHECK(SMALL, SCALED, .a.type = GEMMLET_F32);
        CHECK(SMALL, SCALED, .a.type = GEMMLET_F32, .compute = CUBLAS_COMPUTE_32F_FAST_TF32);
        CHECK(SMALL, SCALED, .a.type = GEMMLET_F64, .compute = CUBLAS_COMPUTE_64F);
        CHECK(SMALL, .beta = 1, .scalars_on_device = i, .op_a = CUBLAS_OP_T, .a.type = GEMMLET_I8,
              .d.type = GEMMLET_I32, .compute = CUBLAS_COMPUTE_32I);
        CHECK(FP8, SCALED, .d.type = GEMMLET_BF16);
        CHECK(FP8, SCALED, .b.type = GEMMLET_E5M2, .d.type = GEMMLET_F32);
    }
}

static void every_order_and_operation_is_right(void **state)
{
    (void)state;
    for (int i = 0; i < 32; i++)
        CHECK(SMALL, .beta = 1, .op_a = i & 1, .op_b = i >> 1 & 1, .a = {.by_rows = i & 4, .gap = 8},
              .b.by_rows = i & 8, .c.gap = 16, .d = {.by_rows = i & 16, .gap = 8});
    CHECK(.m = 3, .n = 5, .k = 7, .beta = 1, .a.gap = 1, .in_place = true);
}

static void d_may_be_apart_from_c(void **state)
{
    (void)state;
    CHECK(.m = 300, .n = 300, .k = 8, .alpha = 1.5, .beta = 1, .a.type = GEMMLET_F32,
          .compute = CUBLAS_COMPUTE_32F_FAST_TF32, .c.gap = 4, .d.gap = 12);
    for (int i = 0; i < 2; i++) { /* and with a beta of 0 there need be no C */
        struct lt_case t = {SMALL, .scalars_on_device = i && mode != REAL};
        lt_open(&t, device, handle);
        gemmlet_free(device, t.c.data);
        t.c.data = NULL;
        check_open(&t, "no C");
    }
}

static void batches_are_right(void **state)
{
    (void)state;
    CHECK(SMALL, .count = 3, .beta = 1);
    CHECK(SMALL, .count = 3, .beta = 1, .in_place = true, .a.shared = true);
    CHECK(SMALL, .count = 3, .beta = 1, .c.shared = true);
    CHECK(SMALL, .count = 3, .beta = 1, .by_pointers = true);
    CHECK(SMALL, .count = 3, .epilogue = CUBLASLT_EPILOGUE_BIAS);
    CHECK(.m = 3, .n = 2, .k = 8, .count = 2, .epilogue = CUBLASLT_EPILOGUE_BIAS, .bias.shared = true);
    CHECK(SMALL, .count = 2, .epilogue = CUBLASLT_EPILOGUE_GELU_AUX_BIAS, .alpha = 0.25, .aux.gap = 8);
    if (mode == ALONE) /* a launch for each product */
        CHECK(SMALL, .count = 2, .beta = 1, .a.shared = true, .b.shared = true,
              .epilogue = CUBLASLT_EPILOGUE_GELU_AUX_BIAS);
}

static void epilogues_are_right(void **state)
{
    (void)state;
    static const cublasLtEpilogue_t epilogues[] = {
        CUBLASLT_EPILOGUE_BIAS,          CUBLASLT_EPILOGUE_RELU,      CUBLASLT_EPILOGUE_RELU_BIAS,
        CUBLASLT_EPILOGUE_GELU,          CUBLASLT_EPILOGUE_GELU_BIAS, CUBLASLT_EPILOGUE_GELU_AUX,
        CUBLASLT_EPILOGUE_GELU_AUX_BIAS, CUBLASLT_EPILOGUE_DGELU};
    for (size_t i = 0; i < COUNT_OF(epilogues); i++) {
        CHECK(SMALL, .epilogue = epilogues[i], .alpha = 0.25, .op_a = CUBLAS_OP_T, .op_b = CUBLAS_OP_T);
        CHECK(SMALL, .epilogue = epilogues[i], .alpha = 0.25, .beta = 1, .a.type = GEMMLET_F32, .aux.gap = 8);
    }
    CHECK(.m = 3, .n = 2, .k = 8, .epilogue = CUBLASLT_EPILOGUE_BIAS);
}

static void fp8_is_scaled(void **state)
{
    (void)state;
    CHECK(FP8, .d.type = GEMMLET_BF16, .scales = TENSOR_SCALES, .beta = 1,
          .epilogue = CUBLASLT_EPILOGUE_BIAS);
    CHECK(FP8, .d.type = GEMMLET_F16, .scales = TENSOR_SCALES, .count = 2);
    CHECK(FP8, .d.type = GEMMLET_BF16, .scales = OUTER_SCALES, .epilogue = CUBLASLT_EPILOGUE_BIAS,
          .bias.type = GEMMLET_BF16);
    CHECK(FP8, .d.type = GEMMLET_F32, .scales = OUTER_SCALES);
}

/* In front of cuBLASLt they need GEMMLET_SERVE=all. */
static void fp8_is_scaled_by_blocks(void **state)
{
    (void)state;
    if (mode == FRONT && !getenv("GEMMLET_SERVE"))
        skip();
#define BLOCKS .m = 144, .n = 160, .k = 272, .op_a = CUBLAS_OP_T, .a.type = GEMMLET_E4M3
    CHECK(BLOCKS, .d.type = GEMMLET_F32, .scales = LINE_SCALES);
    CHECK(BLOCKS, .d.type = GEMMLET_F32, .scales = SQUARES_OF_A, .b.type = GEMMLET_E5M2, .beta = 1);
    CHECK(BLOCKS, .d.type = GEMMLET_BF16, .scales = SQUARES_OF_A, .epilogue = CUBLASLT_EPILOGUE_BIAS);
    CHECK(BLOCKS, .d.type = GEMMLET_BF16, .scales = SQUARES_OF_B, .epilogue = CUBLASLT_EPILOGUE_BIAS);
}

/* The backward pass reads the z that the forward one saved, as llm.c's does. */
static void a_gelu_layer_runs_forward_and_backward(void **state)
{
    (void)state;
    struct lt_case forward = {.m = 96,
                              .n = 40,
                              .k = 24,
                              .op_a = CUBLAS_OP_T,
                              .alpha = 0.125,
                              .a.type = GEMMLET_BF16,
                              .epilogue = CUBLASLT_EPILOGUE_GELU_AUX_BIAS};
    struct lt_case backward = {.m = 96,
                               .n = 40,
                               .k = 24,
                               .alpha = 0.125,
                               .a.type = GEMMLET_BF16,
                               .epilogue = CUBLASLT_EPILOGUE_DGELU};
    uint16_t z[96 * 40];
    lt_open(&forward, device, handle);
    lt_open(&backward, device, handle);
    assert_int_equal(lt_call(&forward, NULL), CUBLAS_STATUS_SUCCESS);
    assert_true(lt_is_right(&forward, true));
    assert_calls(1, 0);
    assert_ok(gemmlet_download(device, z, forward.aux.data, sizeof z));
    assert_ok(gemmlet_upload(device, backward.aux.data, z, sizeof z));
    assert_ok(gemmlet_convert(backward.aux.values, GEMMLET_F64, z, GEMMLET_BF16, COUNT_OF(z)));
    check_open(&backward, "the backward pass");
    lt_close(&forward);
    CHECK(.m = 24, .n = 96, .k = 40, .op_b = CUBLAS_OP_T, .a.type = GEMMLET_BF16, .beta = 1,
          .in_place = true);
}

/* ---- What gemmlet does not serve ---- */

/* With no real product to pass it on to, the call must change nothing. */
static void expect_refusal(struct lt_case *t, cublasStatus_t alone)
{
    if (mode == ALONE)
        assert_int_equal(lt_heuristic(t, &(cublasLtMatmulHeuristicResult_t){0}), alone);
    assert_int_equal(lt_call(t, NULL), mode == ALONE ? alone : DOUBLE_STATUS);
    assert_true(lt_is_right(t, false));
    assert_calls(0, 1);
    lt_close(t);
}

#define REFUSES(status, change, ...)                \
    do {                                            \
        struct lt_case t = {__VA_ARGS__};           \
        lt_open(&t, device, handle);                \
        change;                                     \
        expect_refusal(&t, CUBLAS_STATUS_##status); \
    } while (0)
#define PRODUCT(name, type, value) SET(MatmulDesc, t.product, CUBLASLT_MATMUL_DESC_##name, type, value)
#define MATRIX(x, name, type, value) SET(MatrixLayout, t.x.layout, CUBLASLT_MATRIX_LAYOUT_##name, type, value)

static void what_gemmlet_lacks_is_never_ignored(void **state)
{
    (void)state;
    if (mode != ALONE && mode != DOUBLE)
        skip();
    REFUSES(NOT_SUPPORTED, , SMALL, .epilogue = CUBLASLT_EPILOGUE_BGRADB);
    REFUSES(NOT_SUPPORTED, , SMALL, .epilogue = CUBLASLT_EPILOGUE_DGELU_BGRAD);
    REFUSES(NOT_SUPPORTED, , SMALL, .epilogue = CUBLASLT_EPILOGUE_RELU_AUX_BIAS);
    REFUSES(NOT_SUPPORTED, , .m = 384, .n = 1, .k = 8, .d.by_rows = true, .epilogue = CUBLASLT_EPILOGUE_BIAS);
    REFUSES(NOT_SUPPORTED, , FP8);
    REFUSES(NOT_SUPPORTED, , SMALL, .c.type = GEMMLET_F32);
    REFUSES(NOT_SUPPORTED, PRODUCT(COMPUTE_TYPE, int32_t, CUBLAS_COMPUTE_16F), SMALL);
    REFUSES(NOT_SUPPORTED, PRODUCT(POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_DEVICE_VECTOR), SMALL);
    REFUSES(NOT_SUPPORTED, PRODUCT(FILL_MODE, int32_t, CUBLAS_FILL_MODE_LOWER), SMALL);
    REFUSES(NOT_SUPPORTED, PRODUCT(AMAX_D_POINTER, void *, t.device_scalars), FP8, .d.type = GEMMLET_F16);
    REFUSES(NOT_SUPPORTED, PRODUCT(D_SCALE_POINTER, void *, t.device_scalars), FP8, .d.type = GEMMLET_F16);
    REFUSES(NOT_SUPPORTED, PRODUCT(A_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F), FP8,
            .d.type = GEMMLET_F16, .scales = TENSOR_SCALES);
    REFUSES(NOT_SUPPORTED, PRODUCT(B_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F), FP8,
            .d.type = GEMMLET_F16, .scales = SQUARES_OF_A);
    REFUSES(NOT_SUPPORTED, MATRIX(a, ORDER, int32_t, CUBLASLT_ORDER_COL32), SMALL);
}

static void invalid_calls_change_nothing(void **state)
{
    (void)state;
    if (mode != ALONE && mode != DOUBLE)
        skip();
    REFUSES(INVALID_VALUE, MATRIX(b, ROWS, uint64_t, 8), SMALL);
    REFUSES(INVALID_VALUE, MATRIX(c, COLS, uint64_t, 8), SMALL);
    REFUSES(INVALID_VALUE, MATRIX(a, BATCH_COUNT, int32_t, 1), SMALL, .count = 2);
    REFUSES(INVALID_VALUE, MATRIX(c, LD, int64_t, 0), SMALL, .beta = 1);
    REFUSES(INVALID_VALUE, MATRIX(d, LD, int64_t, 0), SMALL);
    REFUSES(INVALID_VALUE, PRODUCT(EPILOGUE_AUX_LD, int64_t, 0), SMALL,
            .epilogue = CUBLASLT_EPILOGUE_GELU_AUX);
    REFUSES(INVALID_VALUE, PRODUCT(TRANSA, int32_t, 9), .m = 16, .n = 16, .k = 16);
    REFUSES(INVALID_VALUE, , SMALL, .scales = TENSOR_SCALES);
    REFUSES(INVALID_VALUE, (cublasLtMatrixLayoutDestroy(t.a.layout), t.a.layout = NULL), SMALL);
}

static void the_real_one_finishes_what_is_passed_on(void **state)
{
    (void)state;
    if (mode != FRONT)
        skip();
    struct lt_case t = {FP8, .d.type = GEMMLET_F32, .scales = TENSOR_SCALES,
                        .epilogue = CUBLASLT_EPILOGUE_BIAS};
    lt_open(&t, device, handle);
    assert_int_equal(lt_call(&t, NULL), CUBLAS_STATUS_SUCCESS);
    assert_true(lt_is_right(&t, true));
    assert_calls(0, 1);
    lt_close(&t);
}

static void cublas_own_calls_are_left_alone(void **state)
{
    (void)state;
    if (mode != DOUBLE)
        skip();
    __typeof__(&double_calls_back) call_back =
        (__typeof__(call_back))dlsym(RTLD_DEFAULT, "double_calls_back");
    struct lt_case t = {SMALL};
    lt_open(&t, device, handle);
    assert_int_equal(-call_back(cublasLtMatmul, &t), DOUBLE_STATUS);
    assert_calls(0, 0);
    lt_close(&t);
}

/* cuBLASLt 13 takes an attribute 16 that its header leaves out. No later call is served, so this comes last.
 */
static void an_unknown_attribute_ends_the_serving(void **state)
{
    (void)state;
    if (mode != DOUBLE)
        skip();
    struct lt_case t = {SMALL};
    lt_open(&t, device, handle);
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): that is the point
    if (cublasLtMatmulDescSetAttribute(t.product, 16, &(int32_t){1}, sizeof(int32_t)) ==
        CUBLAS_STATUS_SUCCESS)
        expect_refusal(&t, CUBLAS_STATUS_NOT_SUPPORTED);
    else
        lt_close(&t);
}

/* ---- Batch invariance ---- */

static bool expects_invariance;

/* Sums of thirds round, so their bits show the order of the additions. */
static void a_column_has_the_same_bits_among_any_number(void **state)
{
    (void)state;
    if (!expects_invariance)
        skip();
    enum { M = 32, K = 4096, MOST = 512 };
    static float thirds[K * MOST];
    static const int widths[] = {1, 7, MOST};
    float columns[COUNT_OF(widths)][M];
    for (int i = 0; i < K * MOST; i++)
        thirds[i] = (float)small_number(1, i) / 3 + 1.0F / 7;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        struct lt_case t = {
            .m = M, .n = widths[i], .k = K, .a.type = GEMMLET_F32, .epilogue = CUBLASLT_EPILOGUE_BIAS};
        lt_open(&t, device, handle);
        assert_ok(gemmlet_upload(device, t.a.data, thirds + 1, sizeof(float) * M * K));
        assert_ok(gemmlet_upload(device, t.b.data, thirds, sizeof(float) * K * (size_t)t.n));
        assert_ok(gemmlet_upload(device, t.bias.data, thirds, sizeof(float) * M));
        assert_int_equal(lt_call(&t, NULL), CUBLAS_STATUS_SUCCESS);
        assert_calls(1, 0);
        assert_ok(gemmlet_download(device, columns[i], t.d.data, sizeof columns[i]));
        lt_close(&t);
        assert_memory_equal(columns[i], columns[0], sizeof columns[i]);
    }
}

/* ---- Scratch memory ---- */

static const struct arch_driver *usual_driver;
static int takes;
static bool is_full;

static gemmlet_status count_take(struct arch_device *on, void *stream, size_t bytes, void **memory)
{
    takes++;
    return is_full ? GEMMLET_ERROR_MEMORY : usual_driver->scratch_take(on, stream, bytes, memory);
}

/* Deep, so that its fastest plan splits k or packs. */
static void a_small_workspace_gives_way_to_the_pool(void **state)
{
    (void)state;
    if (mode == REAL)
        skip();
    struct arch_driver driver = *(usual_driver = device->arch->driver);
    driver.scratch_take = count_take;
    device->arch->driver = &driver;
    static const size_t sizes[] = {0, 1024, 32 << 20};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        struct lt_case t = {
            .m = 64, .n = 64, .k = 16384, .a.type = GEMMLET_F32, .workspace_bytes = sizes[i / 2]};
        assert_ok(gemmlet_alloc(device, t.workspace_bytes + 1, &t.workspace));
        takes = 0;
        is_full = i % 2;
        check_case(t, "a deep product");
        assert_int_equal(takes, t.workspace_bytes < 32 << 20);
        gemmlet_free(device, t.workspace);
    }
    device->arch->driver = usual_driver;
}

int main(int count, char **arguments)
{
    static const char *const modes[] = {"alone", "front", "double", "real"};
    for (int i = 0; i < (int)COUNT_OF(modes) && count > 1; i++)
        mode = strcmp(arguments[1], modes[i]) == 0 ? i : (int)mode;
    if (count > 2)
        cmocka_set_test_filter(arguments[2]);
    expects_invariance = getenv("GEMMLET_BATCH_INVARIANT") || count > 3;
    gemmlet_device *own;
    if (gemmlet_open(NULL, &own) != GEMMLET_OK) {
        puts(gemmlet_last_error());
        return SKIPPED;
    }
    cublasHandle_t classic = NULL; /* which leads to the device; each emulator has memory of its own */
    if (cublasLtCreate(&handle) != CUBLAS_STATUS_SUCCESS ||
        cublasCreate_v2(&classic) != CUBLAS_STATUS_SUCCESS)
        return 1;
    device = mode == REAL ? own : gemmlet_cublas_device(classic);

    const struct CMUnitTest tests[] = {cmocka_unit_test(every_type_is_right),
                                       cmocka_unit_test(every_order_and_operation_is_right),
                                       cmocka_unit_test(d_may_be_apart_from_c),
                                       cmocka_unit_test(batches_are_right),
                                       cmocka_unit_test(epilogues_are_right),
                                       cmocka_unit_test(fp8_is_scaled),
                                       cmocka_unit_test(fp8_is_scaled_by_blocks),
                                       cmocka_unit_test(a_gelu_layer_runs_forward_and_backward),
                                       cmocka_unit_test(what_gemmlet_lacks_is_never_ignored),
                                       cmocka_unit_test(invalid_calls_change_nothing),
                                       cmocka_unit_test(the_real_one_finishes_what_is_passed_on),
                                       cmocka_unit_test(cublas_own_calls_are_left_alone),
                                       cmocka_unit_test(a_column_has_the_same_bits_among_any_number),
                                       cmocka_unit_test(a_small_workspace_gives_way_to_the_pool),
                                       cmocka_unit_test(an_unknown_attribute_ends_the_serving)};
    int failures = cmocka_run_group_tests_name(modes[mode], tests, NULL, NULL);
    gemmlet_close(own);
    return failures || cublasLtDestroy(handle) || cublasDestroy_v2(classic);
}
