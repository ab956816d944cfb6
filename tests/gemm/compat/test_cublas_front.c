/* libgemmlet_cublas preloaded in front of a double of cuBLAS, on the emulator. Like PyTorch, this is a
 * plug-in that was linked to cuBLAS alone, and asks for its symbols by their version. */
#include <stdlib.h>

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

struct kind {
    const char *name;
    cudaDataType type;
    cublasComputeType_t compute;
    cublasMath_t math;
    cublasOperation_t op_a;
    int m, n, k;
    bool served;
};

/* Matrices of zeros, each as tight as it can be. */
static bool is_served(const struct kind *kind)
{
    static const double zeros[2 * 520 * 256];
    const void *one =
        kind->type == CUDA_R_64F || kind->type == CUDA_C_64F ? (void *)(double[]){1, 0} : (float[]){1, 0};
    char *a = NULL;
    assert_ok(gemmlet_alloc(device, 3 * sizeof zeros, (void **)&a));
    char *b = a + sizeof zeros, *c = b + sizeof zeros;
    for (char *matrix = a; matrix <= c; matrix += sizeof zeros)
        assert_ok(gemmlet_upload(device, matrix, zeros, sizeof zeros));
    assert_int_equal(cublasSetMathMode(handle, kind->math), CUBLAS_STATUS_SUCCESS);
    cublasStatus_t status = cublasGemmStridedBatchedEx_64(
        handle, kind->op_a, CUBLAS_OP_N, kind->m, kind->n, kind->k, one, a, kind->type,
        kind->op_a ? kind->k : kind->m, 0, b, kind->type, kind->k, 0, zeros, c, kind->type, kind->m, 0, 1,
        kind->compute, CUBLAS_GEMM_DEFAULT);
    gemmlet_free(device, a);
    assert_true(status == CUBLAS_STATUS_SUCCESS || status == DOUBLE_STATUS);
    assert_calls(status == CUBLAS_STATUS_SUCCESS, status == DOUBLE_STATUS);
    return status == CUBLAS_STATUS_SUCCESS;
}

static void kinds_that_lose_are_left_to_cublas(void **state)
{
    (void)state;
#define PLAIN(compute) CUBLAS_COMPUTE_##compute, CUBLAS_DEFAULT_MATH
#define EMULATED CUBLAS_COMPUTE_32F, CUBLAS_FP32_EMULATED_BF16X9_MATH
    static const struct kind kinds[] = {
        {"bf16", CUDA_R_16BF, PLAIN(32F), CUBLAS_OP_N, 264, 64, 64, true},
        {"tiny f32", CUDA_R_32F, PLAIN(32F), CUBLAS_OP_N, 16, 16, 16, true},
        {"f32", CUDA_R_32F, PLAIN(32F), CUBLAS_OP_N, 264, 64, 64, false},
        {"large f32", CUDA_R_32F, PLAIN(32F), CUBLAS_OP_N, 264, 256, 256, true},
        {"pedantic f32", CUDA_R_32F, PLAIN(32F_PEDANTIC), CUBLAS_OP_N, 264, 256, 256, false},
        {"f64", CUDA_R_64F, PLAIN(64F), CUBLAS_OP_N, 264, 64, 64, false},
        {"complex", CUDA_C_64F, PLAIN(64F), CUBLAS_OP_N, 8, 8, 8, false},
        {"K-major TF32", CUDA_R_32F, PLAIN(32F_FAST_TF32), CUBLAS_OP_T, 264, 64, 64, true},
        {"transposed TF32", CUDA_R_32F, PLAIN(32F_FAST_TF32), CUBLAS_OP_N, 264, 64, 64, true},
        {"TF32 with a small C", CUDA_R_32F, PLAIN(32F_FAST_TF32), CUBLAS_OP_T, 256, 64, 64, false},
        {"deep TF32", CUDA_R_32F, PLAIN(32F_FAST_TF32), CUBLAS_OP_T, 16, 16, 4096, false},
        {"emulation by the math mode", CUDA_R_32F, EMULATED, CUBLAS_OP_N, 512, 256, 256, true},
        {"emulation by the compute type", CUDA_R_32F, PLAIN(32F_EMULATED_16BFX9), CUBLAS_OP_N, 512, 256, 256,
         true},
        {"complex emulation", CUDA_C_32F, EMULATED, CUBLAS_OP_N, 256, 256, 128, true},
        {"emulation too shallow to split", CUDA_R_32F, EMULATED, CUBLAS_OP_N, 264, 64, 32, false}};
    bool serves_all = getenv("GEMMLET_SERVE") || getenv("GEMMLET_BATCH_INVARIANT");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (!(serves_all && kinds[i].served) && is_served(&kinds[i]) != (kinds[i].served || serves_all))
            fail_msg("%s went to the wrong library", kinds[i].name);
}

/* gemmlet would take many times as long, in full precision. */
static void a_shortcut_that_gemmlet_lacks_is_left_to_cublas(void **state)
{
    (void)state;
    struct kind f64 = {"", CUDA_R_64F, PLAIN(64F_EMULATED_FIXEDPOINT), CUBLAS_OP_N, 1, 1, 1, false};
    assert_int_equal(is_served(&f64), getenv("GEMMLET_BATCH_INVARIANT") != NULL);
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
        TEST(kinds_that_lose_are_left_to_cublas),
        TEST(a_shortcut_that_gemmlet_lacks_is_left_to_cublas),
        TEST(settings_reach_the_real_handle),
        TEST(a_stream_that_was_set_out_of_sight_is_used),
        TEST(a_failed_launch_is_not_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
