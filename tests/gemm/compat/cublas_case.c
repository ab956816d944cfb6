/* A batch of small whole numbers on the device, each way of handing it to cuBLAS, and an exact check. */
#include "tests/gemm/compat/cublas_case.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ALPHA 2.0

static void *allocate(size_t bytes)
{
    void *memory = malloc(bytes + 1);
    if (!memory)
        abort();
    return memory;
}

static void *on_device(gemmlet_device *device, const void *from, size_t bytes)
{
    void *memory = NULL;
    assert_ok(gemmlet_alloc(device, bytes + 1, &memory));
    assert_ok(gemmlet_upload(device, memory, from, bytes));
    return memory;
}

static struct operand operand_of(const struct cublas_case *test, gemmlet_type type, int rows, int cols,
                                 cublasOperation_t operation, uint64_t seed)
{
    int length = operation == CUBLAS_OP_N ? rows : cols, lines = operation == CUBLAS_OP_N ? cols : rows;
    struct operand x = {.type = type, .ld = (int)max64(1, length + test->gap)};
    x.stride = (long long)x.ld * lines + test->gap + test->skew;
    x.elements = x.stride * CASE_COUNT;
    size_t size = gemmlet_type_size(type);
    double junk = type == GEMMLET_I8 || type == GEMMLET_I32 ? 99 : NAN;
    x.values = allocate((size_t)x.elements * sizeof(double));
    for (long long i = 0; i < x.elements; i++) {
        bool inside = i % x.stride % x.ld < length && i % x.stride / x.ld < lines;
        x.values[i] = seed && inside ? small_number(seed, i) : junk;
    }
    void *stored = allocate((size_t)x.elements * size), *pointers[CASE_COUNT];
    assert_ok(gemmlet_convert(stored, type, x.values, GEMMLET_F64, (size_t)x.elements));
    x.first = x.memory = on_device(test->device, stored, (size_t)x.elements * size);
    free(stored);
    for (int i = 0; i < CASE_COUNT; i++) /* backwards, which no stride would give */
        pointers[i] = x.memory + (size_t)((CASE_COUNT - 1 - i) * x.stride) * size;
    x.pointers = on_device(test->device, pointers, sizeof pointers);
    return x;
}

void case_open(struct cublas_case *test, gemmlet_device *device)
{
    test->device = device;
    test->count = test->form == SINGLE || test->form == F32_EX || test->form == SINGLE_EX ? 1 : CASE_COUNT;
    test->algorithm = CUBLAS_GEMM_DEFAULT;
    test->a = operand_of(test, test->kind.input, test->m, test->k, test->op_a, 1);
    test->b = operand_of(test, test->kind.input, test->k, test->n, test->op_b, 2);
    test->c = operand_of(test, test->kind.output, test->m, test->n, CUBLAS_OP_N, test->beta != 0 ? 3 : 0);

    /* The scalars are side by side, and junk follows, so reading either as a wider type goes wrong. */
    memset(test->scalars, 0xff, sizeof test->scalars);
    assert_ok(
        gemmlet_convert(test->scalars, test->kind.scalar, (double[]){ALPHA, test->beta}, GEMMLET_F64, 2));
    test->device_scalars = on_device(device, test->scalars, sizeof test->scalars);
    test->alpha_at = test->scalars_on_device ? test->device_scalars : test->scalars;
    test->beta_at = (const char *)test->alpha_at + gemmlet_type_size(test->kind.scalar);
}

void case_close(struct cublas_case *test)
{
    const struct operand *operands[] = {&test->a, &test->b, &test->c};
    for (int i = 0; i < 3; i++) {
        free(operands[i]->values);
        gemmlet_free(test->device, operands[i]->memory);
        gemmlet_free(test->device, operands[i]->pointers);
    }
    gemmlet_free(test->device, test->device_scalars);
}

/* ---- The calls, as cuBLAS's own header declares them ---- */

static cudaDataType cuda_type(gemmlet_type type)
{
    static const cudaDataType types[] = {[GEMMLET_F16] = CUDA_R_16F, [GEMMLET_BF16] = CUDA_R_16BF,
                                         [GEMMLET_F32] = CUDA_R_32F, [GEMMLET_F64] = CUDA_R_64F,
                                         [GEMMLET_I8] = CUDA_R_8I,   [GEMMLET_I32] = CUDA_R_32I};
    return types[type];
}

/* The header has f16 calls only for C++. */
#define HALF_CALLS(suffix, integer)                                                                          \
    cublasStatus_t cublasHgemm##suffix(cublasHandle_t, cublasOperation_t, cublasOperation_t, integer,        \
                                       integer, integer, const uint16_t *, const uint16_t *, integer,        \
                                       const uint16_t *, integer, const uint16_t *, uint16_t *, integer);    \
    cublasStatus_t cublasHgemmBatched##suffix(cublasHandle_t, cublasOperation_t, cublasOperation_t, integer, \
                                              integer, integer, const uint16_t *, const uint16_t *const *,   \
                                              integer, const uint16_t *const *, integer, const uint16_t *,   \
                                              uint16_t *const *, integer, integer);                          \
    cublasStatus_t cublasHgemmStridedBatched##suffix(                                                        \
        cublasHandle_t, cublasOperation_t, cublasOperation_t, integer, integer, integer, const uint16_t *,   \
        const uint16_t *, integer, long long, const uint16_t *, integer, long long, const uint16_t *,        \
        uint16_t *, integer, long long, integer);
HALF_CALLS(, int)
HALF_CALLS(_64, int64_t)

#define CALL(name, ...)                                                                        \
    (t->wide ? name##_64(handle, t->op_a, t->op_b, t->m, t->n, t->k, t->alpha_at, __VA_ARGS__) \
             : name(handle, t->op_a, t->op_b, t->m, t->n, t->k, t->alpha_at, __VA_ARGS__))
#define TYPED(form, ...)                                           \
    (t->a.type == GEMMLET_F16   ? CALL(cublasH##form, __VA_ARGS__) \
     : t->a.type == GEMMLET_F32 ? CALL(cublasS##form, __VA_ARGS__) \
                                : CALL(cublasD##form, __VA_ARGS__))

cublasStatus_t case_call(const struct cublas_case *t, cublasHandle_t handle)
{
    bool arrays = t->form == BATCHED || t->form == BATCHED_EX;
    void *a = arrays ? t->a.pointers : t->a.first, *b = arrays ? t->b.pointers : t->b.first;
    void *c = arrays ? t->c.pointers : t->c.first;
    cudaDataType a_type = cuda_type(t->a.type), b_type = cuda_type(t->b.type), c_type = cuda_type(t->c.type);
    switch (t->form) {
    case SINGLE:
        return TYPED(gemm, a, t->a.ld, b, t->b.ld, t->beta_at, c, t->c.ld);
    case BATCHED:
        return TYPED(gemmBatched, a, t->a.ld, b, t->b.ld, t->beta_at, c, t->c.ld, t->count);
    case STRIDED:
        return TYPED(gemmStridedBatched, a, t->a.ld, t->a.stride, b, t->b.ld, t->b.stride, t->beta_at, c,
                     t->c.ld, t->c.stride, t->count);
    case F32_EX:
        return CALL(cublasSgemmEx, a, a_type, t->a.ld, b, b_type, t->b.ld, t->beta_at, c, c_type, t->c.ld);
    case SINGLE_EX:
        return CALL(cublasGemmEx, a, a_type, t->a.ld, b, b_type, t->b.ld, t->beta_at, c, c_type, t->c.ld,
                    t->kind.compute, t->algorithm);
    case BATCHED_EX:
        return CALL(cublasGemmBatchedEx, a, a_type, t->a.ld, b, b_type, t->b.ld, t->beta_at, c, c_type,
                    t->c.ld, t->count, t->kind.compute, t->algorithm);
    default:
        return CALL(cublasGemmStridedBatchedEx, a, a_type, t->a.ld, t->a.stride, b, b_type, t->b.ld,
                    t->b.stride, t->beta_at, c, c_type, t->c.ld, t->c.stride, t->count, t->kind.compute,
                    t->algorithm);
    }
}

/* ---- The check ---- */

static long long index_of(const struct operand *x, cublasOperation_t operation, int entry, long long row,
                          long long col)
{
    long long first = (x->first - x->memory) / (long long)gemmlet_type_size(x->type) + entry * x->stride;
    return first + (operation == CUBLAS_OP_N ? row + col * x->ld : col + row * x->ld);
}

static void multiply(const struct cublas_case *t, int entry, double *c)
{
    for (int col = 0; col < t->n; col++) {
        for (int row = 0; row < t->m; row++) {
            double sum = 0, *to = &c[index_of(&t->c, CUBLAS_OP_N, entry, row, col)];
            for (int i = 0; i < t->k; i++)
                sum += t->a.values[index_of(&t->a, t->op_a, entry, row, i)] *
                       t->b.values[index_of(&t->b, t->op_b, entry, i, col)];
            *to = ALPHA * sum + (t->beta != 0 ? t->beta * *to : 0);
        }
    }
}

bool case_is_right(const struct cublas_case *t, bool computed)
{
    size_t elements = (size_t)t->c.elements, bytes = elements * sizeof(double), i = 0;
    double *expected = memcpy(allocate(bytes), t->c.values, bytes), *got = allocate(bytes);
    void *stored = allocate(bytes);
    for (int entry = 0; computed && entry < t->count; entry++)
        multiply(t, entry, expected);
    assert_ok(gemmlet_convert(stored, t->c.type, expected, GEMMLET_F64, elements));
    assert_ok(gemmlet_convert(expected, GEMMLET_F64, stored, t->c.type, elements));
    assert_ok(gemmlet_download(t->device, stored, t->c.memory, elements * gemmlet_type_size(t->c.type)));
    assert_ok(gemmlet_convert(got, GEMMLET_F64, stored, t->c.type, elements));
    while (i < elements && (got[i] == expected[i] || (isnan(got[i]) && isnan(expected[i]))))
        i++;
    if (i < elements)
        print_error("element %zu of C, whose ld is %d, is %g, not %g\n", i, t->c.ld, got[i], expected[i]);
    free(expected);
    free(got);
    free(stored);
    return i == elements;
}
