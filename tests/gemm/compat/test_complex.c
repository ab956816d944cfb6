/* The complex calls of cuBLAS and cuBLASLt on $GEMMLET_DEVICE, through their own headers. Results are exact,
 * so the real libraries pass too if they are preloaded. Usage: test_complex [real] */
#include <complex.h>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <stdio.h>
#include <string.h>

#include "gemmlet_compat.h"
#include "tests/gemm/compat/support.h"

enum { M = 5, N = 4, K = 3, LD = 6, STRIDE = LD * LD, COUNT = 2, ELEMENTS = COUNT * STRIDE };
enum { A, B, C, SCALARS, ARRAYS };
enum form { SINGLE, BATCHED, STRIDED, F32_EX, SINGLE_EX, BATCHED_EX, STRIDED_EX, LIGHT, FORMS };

static bool real;
static gemmlet_device *device;
static cublasHandle_t handle;
static cublasLtHandle_t light;
static struct counts counts;

struct product {
    gemmlet_type type;
    enum form form;
    bool wide; /* the _64 twin */
    bool scalars_on_device;
    cublasOperation_t op_a, op_b;

    double complex values[ARRAYS][ELEMENTS];
    _Alignas(16) char stored[ARRAYS][ELEMENTS * sizeof(double complex)];
    void *memory[ARRAYS], *pointers[SCALARS];
};

static void open_product(struct product *p)
{
    size_t size = gemmlet_type_size(p->type);
    for (int x = 0; x < ARRAYS; x++) {
        for (int i = 0; i < ELEMENTS; i++)
            p->values[x][i] = x == SCALARS ? COMPLEX_OF(2 * i, 1 + i)
                                           : COMPLEX_OF(small_number(x + 1, i), small_number(x + 5, i));
        assert_ok(gemmlet_convert(p->stored[x], p->type, p->values[x], GEMMLET_CF64, ELEMENTS));
        assert_ok(gemmlet_alloc(device, ELEMENTS * size, &p->memory[x]));
        assert_ok(gemmlet_upload(device, p->memory[x], p->stored[x], ELEMENTS * size));
    }
    for (int x = 0; x < SCALARS; x++) {
        void *pointers[COUNT] = {p->memory[x], (char *)p->memory[x] + STRIDE * size};
        assert_ok(gemmlet_alloc(device, sizeof pointers, &p->pointers[x]));
        assert_ok(gemmlet_upload(device, p->pointers[x], (const void *)pointers, sizeof pointers));
    }
}

static void close_product(struct product *p)
{
    for (int x = 0; x < ARRAYS; x++) {
        gemmlet_free(device, p->memory[x]);
        gemmlet_free(device, x < SCALARS ? p->pointers[x] : NULL);
    }
}

static cublasStatus_t call_light(const struct product *p, cudaDataType type, cublasComputeType_t compute,
                                 const void *alpha, const void *beta)
{
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t layouts[3];
    const int32_t settings[][2] = {{CUBLASLT_MATMUL_DESC_TRANSA, p->op_a},
                                   {CUBLASLT_MATMUL_DESC_TRANSB, p->op_b},
                                   {CUBLASLT_MATMUL_DESC_POINTER_MODE, p->scalars_on_device}};
    assert_int_equal(cublasLtMatmulDescCreate(&product, compute, type), 0);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        assert_int_equal(
            cublasLtMatmulDescSetAttribute(product, settings[i][0], &settings[i][1], sizeof(int32_t)), 0);
    assert_int_equal(cublasLtMatrixLayoutCreate(&layouts[A], type, p->op_a ? K : M, p->op_a ? M : K, LD), 0);
    assert_int_equal(cublasLtMatrixLayoutCreate(&layouts[B], type, p->op_b ? N : K, p->op_b ? K : N, LD), 0);
    assert_int_equal(cublasLtMatrixLayoutCreate(&layouts[C], type, M, N, LD), 0);
    cublasStatus_t status =
        cublasLtMatmul(light, product, alpha, p->memory[A], layouts[A], p->memory[B], layouts[B], beta,
                       p->memory[C], layouts[C], p->memory[C], layouts[C], NULL, NULL, 0, NULL);
    for (int x = A; x <= C; x++)
        cublasLtMatrixLayoutDestroy(layouts[x]);
    cublasLtMatmulDescDestroy(product);
    return status;
}

#define CALL(name, ...)                                                         \
    (p->wide ? name##_64(handle, p->op_a, p->op_b, M, N, K, alpha, __VA_ARGS__) \
             : name(handle, p->op_a, p->op_b, M, N, K, alpha, __VA_ARGS__))
#define TYPED(form, ...) (single ? CALL(cublasC##form, __VA_ARGS__) : CALL(cublasZ##form, __VA_ARGS__))

static cublasStatus_t call(const struct product *p)
{
    bool single = p->type == GEMMLET_CF32;
    cudaDataType type = single ? CUDA_C_32F : CUDA_C_64F;
    cublasComputeType_t compute = single ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F;
    void *const *data = p->form == BATCHED || p->form == BATCHED_EX ? p->pointers : p->memory;
    void *a = data[A], *b = data[B], *c = data[C];
    const void *alpha = p->scalars_on_device ? p->memory[SCALARS] : p->stored[SCALARS];
    const void *beta = (const char *)alpha + gemmlet_type_size(p->type);
    assert_int_equal(cublasSetPointerMode(handle, p->scalars_on_device), 0);
    switch (p->form) {
    case SINGLE:
        return TYPED(gemm, a, LD, b, LD, beta, c, LD);
    case BATCHED:
        return TYPED(gemmBatched, a, LD, b, LD, beta, c, LD, COUNT);
    case STRIDED:
        return TYPED(gemmStridedBatched, a, LD, STRIDE, b, LD, STRIDE, beta, c, LD, STRIDE, COUNT);
    case F32_EX:
        return CALL(cublasCgemmEx, a, type, LD, b, type, LD, beta, c, type, LD);
    case SINGLE_EX:
        return CALL(cublasGemmEx, a, type, LD, b, type, LD, beta, c, type, LD, compute, CUBLAS_GEMM_DEFAULT);
    case BATCHED_EX:
        return CALL(cublasGemmBatchedEx, a, type, LD, b, type, LD, beta, c, type, LD, COUNT, compute,
                    CUBLAS_GEMM_DEFAULT);
    case STRIDED_EX:
        return CALL(cublasGemmStridedBatchedEx, a, type, LD, STRIDE, b, type, LD, STRIDE, beta, c, type, LD,
                    STRIDE, COUNT, compute, CUBLAS_GEMM_DEFAULT);
    default:
        return call_light(p, type, compute, alpha, beta);
    }
}

static double complex element(const double complex *matrix, cublasOperation_t op, int row, int col)
{
    double complex z = matrix[op == CUBLAS_OP_N ? row + col * LD : col + row * LD];
    return op == CUBLAS_OP_C ? conj(z) : z;
}

/* Checks all of C's memory, of which `count` entries hold a product. */
static void check(struct product *p, int count)
{
    double complex got[ELEMENTS];
    assert_ok(gemmlet_download(device, p->stored[C], p->memory[C], ELEMENTS * gemmlet_type_size(p->type)));
    assert_ok(gemmlet_convert(got, GEMMLET_CF64, p->stored[C], p->type, ELEMENTS));
    for (int i = 0; i < ELEMENTS; i++) {
        int start = i - i % STRIDE, row = i % LD, col = i % STRIDE / LD;
        double complex sum = 0, expected = p->values[C][i];
        for (int k = 0; k < K; k++)
            sum += element(p->values[A] + start, p->op_a, row, k) *
                   element(p->values[B] + start, p->op_b, k, col);
        if (row < M && col < N && i / STRIDE < count)
            expected = p->values[SCALARS][0] * sum + p->values[SCALARS][1] * expected;
        if (got[i] != expected)
            fail_msg("type %d, form %d, ops %d %d: element %d is %g + %g i, not %g + %g i", p->type, p->form,
                     p->op_a, p->op_b, i, creal(got[i]), cimag(got[i]), creal(expected), cimag(expected));
    }
}

static void every_call_is_right(void **state)
{
    (void)state;
    for (int i = 0; i < FORMS * 2 * 9; i++) {
        struct product p = {i / FORMS % 2 ? GEMMLET_CF64 : GEMMLET_CF32, i % FORMS, .op_a = i / FORMS / 2 % 3,
                            .op_b = i / FORMS / 6};
        p.wide = i / FORMS / 2 % 2, p.scalars_on_device = i / FORMS / 4 % 2;
        if (p.form == F32_EX && p.type == GEMMLET_CF64)
            continue;
        open_product(&p);
        assert_int_equal(call(&p), CUBLAS_STATUS_SUCCESS);
        assert_counted(gemmlet_cublas_counts, counts, !real, 0);
        check(&p, p.form == SINGLE || p.form == F32_EX || p.form == SINGLE_EX || p.form == LIGHT ? 1 : COUNT);
        close_product(&p);
    }
}

/* Their scalars would be read at the wrong width. */
static void a_call_for_other_types_is_refused(void **state)
{
    (void)state;
    if (real)
        skip();
    struct product p = {GEMMLET_CF32, .form = SINGLE};
    open_product(&p);
    void *a = p.memory[A], *b = p.memory[B], *c = p.memory[C], *s = p.stored[SCALARS];
    const cudaDataType x = CUDA_C_32F, y = CUDA_R_32F;
    assert_int_equal(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST), 0);
#define REFUSED(name, ...)                                                            \
    assert_int_equal(name(handle, CUBLAS_OP_N, CUBLAS_OP_N, M, N, K, s, __VA_ARGS__), \
                     CUBLAS_STATUS_NOT_SUPPORTED)
    REFUSED(cublasSgemmEx, a, x, LD, b, x, LD, s, c, x, LD);
    REFUSED(cublasCgemmEx, a, y, LD, b, y, LD, s, c, y, LD);
    REFUSED(cublasCgemmEx, a, CUDA_R_16F, LD, b, CUDA_R_16F, LD, s, c, CUDA_R_16F, LD);
    REFUSED(cublasGemmEx, a, x, LD, b, x, LD, s, c, x, LD, CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT);
    REFUSED(cublasGemmEx, a, y, LD, b, y, LD, s, c, x, LD, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    REFUSED(cublasGemmEx, a, CUDA_R_8I, LD, b, CUDA_R_8I, LD, s, c, x, LD, CUBLAS_COMPUTE_32F,
            CUBLAS_GEMM_DEFAULT);
    check(&p, 0);
    close_product(&p);
}

int main(int count, char **arguments)
{
    gemmlet_device *own;
    real = count > 1 && strcmp(arguments[1], "real") == 0;
    if (gemmlet_open(NULL, &own) != GEMMLET_OK) {
        puts(gemmlet_last_error());
        return SKIPPED;
    }
    if (cublasCreate(&handle) || cublasLtCreate(&light))
        return 1;
    device = real ? own : gemmlet_cublas_device(handle); /* each emulator has memory of its own */
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_call_is_right),
                                       cmocka_unit_test(a_call_for_other_types_is_refused)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gemmlet_close(own);
    return failures || cublasLtDestroy(light) || cublasDestroy(handle);
}
