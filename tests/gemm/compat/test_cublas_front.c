/* libgemmlet_cublas preloaded in front of a double of cuBLAS, on the emulator. Like PyTorch, this is a
 * plug-in that was linked to cuBLAS alone, and asks for its symbols by their version. */

#include "gemm/module/device.h"
#include "gemmlet_compat.h"
#include "tests/gemm/compat/cublas_double.h"
#include "tests/gemm/compat/support.h"

static cublasHandle_t handle;
static gemmlet_device *device;
static float *memory; /* A, B and C, each 1 x 1 */
static struct counts counts;

#define assert_calls(served, passed_on) assert_counted(gemmlet_cublas_counts, counts, served, passed_on)

static int set_up(void **state)
{
    (void)state;
    assert_int_equal(cublasCreate(&handle), CUBLAS_STATUS_SUCCESS);
    assert_true(handle->alive);
    device = gemmlet_cublas_device(handle);
    assert_ok(gemmlet_alloc(device, 3 * sizeof(float), (void **)&memory));
    assert_ok(gemmlet_upload(device, memory, (float[]){3, 5, 7}, 3 * sizeof(float)));
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    gemmlet_free(device, memory);
    assert_int_equal(cublasDestroy(handle), CUBLAS_STATUS_SUCCESS);
    assert_false(handle->alive);
    assert_null(gemmlet_cublas_device(handle));
    return 0;
}

static cublasStatus_t multiply(cublasHandle_t with, float *c, int ldc)
{
    return cublasSgemm(with, CUBLAS_OP_N, CUBLAS_OP_T, 1, 1, 1, &(float){2}, memory, 4, memory + 1, 6,
                       &(float){10}, c, ldc);
}

static float result(void)
{
    float c = 0;
    assert_ok(gemmlet_download(device, &c, memory + 2, sizeof c));
    return c;
}

static void a_product_is_served(void **state)
{
    (void)state;
    assert_int_equal(multiply(handle, memory + 2, 1), CUBLAS_STATUS_SUCCESS);
    assert_true(result() == 100);
    assert_string_equal(handle->call, "");
    assert_calls(1, 0);
}

static void the_rest_is_passed_on_unchanged(void **state)
{
    (void)state;
    assert_int_equal(multiply(handle, memory + 2, 0), DOUBLE_STATUS); /* invalid */
    assert_string_equal(handle->call, "0 1 1 1 1 2 4 1 6 10 2 0");
    assert_int_equal(multiply(handle, memory, 1), DOUBLE_STATUS); /* refused, since C overlaps A */
    struct cublasContext stranger = {0};
    assert_int_equal(multiply(&stranger, memory + 2, 1), DOUBLE_STATUS);
    assert_true(result() == 7);

    assert_int_equal(cublasGemmStridedBatchedEx_64(handle, CUBLAS_OP_C, CUBLAS_OP_T, 1L << 33, 2, 3,
                                                   (void *)16, (void *)32, CUDA_C_32F, 5, 6, (void *)48,
                                                   CUDA_C_8I, 8, 9, (void *)64, (void *)80, CUDA_C_64F,
                                                   1L << 34, 11, 12, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_ALGO13),
                     DOUBLE_STATUS);
    assert_string_equal(handle->call,
                        "2 1 8589934592 2 3 0x10 0x20 4 5 6 0x30 7 8 9 0x40 0x50 5 17179869184 11 12 68 13");
    assert_calls(0, 4);
}

/* gemmlet would take many times as long, in full precision. */
static void a_shortcut_that_gemmlet_lacks_is_left_to_cublas(void **state)
{
    (void)state;
    assert_int_equal(cublasSetMathMode(handle, CUBLAS_FP32_EMULATED_BF16X9_MATH), CUBLAS_STATUS_SUCCESS);
    assert_int_equal(multiply(handle, memory + 2, 1), DOUBLE_STATUS);
    assert_calls(0, 1);
}

static void settings_reach_the_real_handle(void **state)
{
    (void)state;
    assert_int_equal(cublasSetStream(handle, cudaStreamPerThread), CUBLAS_STATUS_SUCCESS);
    assert_int_equal(cublasSetMathMode(handle, CUBLAS_PEDANTIC_MATH), CUBLAS_STATUS_SUCCESS);
    assert_int_equal(cublasSetWorkspace(handle, memory, 4), CUBLAS_STATUS_SUCCESS);
    assert_true(handle->stream == cudaStreamPerThread && handle->math_mode == CUBLAS_PEDANTIC_MATH &&
                handle->workspace_bytes == 4);
}

/* The workspace overlaps A, so the product is served only if the change of stream has dropped it. */
static void a_stream_that_was_set_out_of_sight_is_used(void **state)
{
    (void)state;
    struct arch_device *arch = device->arch;
    void *stream = NULL, *graph = NULL;
    assert_int_equal(cublasSetWorkspace(handle, memory, 4), CUBLAS_STATUS_SUCCESS);
    assert_ok(arch->driver->stream_create(arch, &stream));
    handle->stream = stream;
    assert_ok(arch->driver->capture_begin(arch, stream));
    assert_int_equal(multiply(handle, memory + 2, 1), CUBLAS_STATUS_SUCCESS);
    assert_ok(arch->driver->capture_end(arch, stream, &graph));
    assert_true(result() == 7);
    assert_ok(arch->driver->graph_launch(arch, stream, graph));
    assert_true(result() == 100);
    arch->driver->graph_destroy(arch, graph);
    arch->driver->stream_destroy(arch, stream);
    assert_calls(1, 0);
}

/* A launch may have changed part of C, so cuBLAS cannot start again from its old contents. */
static void a_failed_launch_is_not_repeated(void **state)
{
    (void)state;
    handle->stream = cudaStreamPerThread; /* which the emulator does not have */
    assert_int_equal(multiply(handle, memory + 2, 1), CUBLAS_STATUS_EXECUTION_FAILED);
    assert_string_equal(handle->call, "");
    assert_calls(0, 1);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_product_is_served),
        TEST(the_rest_is_passed_on_unchanged),
        TEST(a_shortcut_that_gemmlet_lacks_is_left_to_cublas),
        TEST(settings_reach_the_real_handle),
        TEST(a_stream_that_was_set_out_of_sight_is_used),
        TEST(a_failed_launch_is_not_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
