/* Making, calling and checking the products of cublaslt_case.h. */
#include "tests/gemm/compat/cublaslt_case.h"

#include <math.h>
#include <stdlib.h>

static const cudaDataType cuda_types[] = {[GEMMLET_F16] = CUDA_R_16F,      [GEMMLET_BF16] = CUDA_R_16BF,
                                          [GEMMLET_F32] = CUDA_R_32F,      [GEMMLET_F64] = CUDA_R_64F,
                                          [GEMMLET_I8] = CUDA_R_8I,        [GEMMLET_I32] = CUDA_R_32I,
                                          [GEMMLET_E4M3] = CUDA_R_8F_E4M3, [GEMMLET_E5M2] = CUDA_R_8F_E5M2};

static int64_t place_of(const struct lt_array *x, int64_t batch, int64_t row, int64_t col)
{
    return batch * x->stride + (x->by_rows ? row * x->ld + col : col * x->ld + row);
}

static double value_at(const struct lt_array *x, bool turned, int64_t batch, int64_t row, int64_t col)
{
    return x->values[place_of(x, batch, turned ? col : row, turned ? row : col)];
}

static void *upload(gemmlet_device *device, const void *from, size_t bytes)
{
    void *to = NULL;
    assert_ok(gemmlet_alloc(device, bytes, &to));
    assert_ok(gemmlet_upload(device, to, from, bytes));
    return to;
}

static void open_array(const struct lt_case *t, struct lt_array *x, gemmlet_type usual, int64_t rows,
                       int64_t cols)
{
    static uint64_t seed;
    x->type = x->type ? x->type : usual;
    x->rows = rows;
    x->cols = cols;
    x->ld = (x->by_rows ? cols : rows) + x->gap;
    int64_t each = x->ld * (x->by_rows ? rows : cols), size = (int64_t)gemmlet_type_size(x->type);
    x->stride = x->shared ? 0 : each;
    x->elements = each + x->stride * (t->count - 1);
    x->values = test_malloc((size_t)x->elements * sizeof(double));
    seed++;
    for (int64_t i = 0; i < x->elements; i++)
        x->values[i] = i % x->ld < x->ld - x->gap || x->type == GEMMLET_I8 || x->type == GEMMLET_I32
                           ? (double)small_number(seed, i)
                           : NAN;
    void *bytes = test_malloc((size_t)(x->elements * size));
    assert_ok(gemmlet_convert(bytes, x->type, x->values, GEMMLET_F64, (size_t)x->elements));
    x->data = upload(t->device, bytes, (size_t)(x->elements * size));
    test_free(bytes);
}

static void describe_matrix(const struct lt_case *t, struct lt_array *x)
{
    assert_int_equal(cublasLtMatrixLayoutCreate(&x->layout, cuda_types[x->type], (uint64_t)x->rows,
                                                (uint64_t)x->cols, x->ld),
                     0);
    SET(MatrixLayout, x->layout, CUBLASLT_MATRIX_LAYOUT_ORDER, int32_t,
        x->by_rows ? CUBLASLT_ORDER_ROW : CUBLASLT_ORDER_COL);
    SET(MatrixLayout, x->layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t, t->count);
    if (!t->by_pointers) {
        SET(MatrixLayout, x->layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t, x->stride);
        return;
    }
    SET(MatrixLayout, x->layout, CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, int32_t,
        CUBLASLT_BATCH_MODE_POINTER_ARRAY);
    char *pointers[8];
    assert_in_range(t->count, 1, COUNT_OF(pointers));
    for (int i = 0; i < t->count; i++)
        pointers[i] = (char *)x->data + i * x->stride * (int64_t)gemmlet_type_size(x->type);
    x->pointers = upload(t->device, (void *)pointers, (size_t)t->count * sizeof *pointers);
}

static bool has(const struct lt_case *t, unsigned parts)
{
    return (t->epilogue & parts) == parts;
}

/* A type is named only where a test gives one, so that the defaults are tested too. */
static void open_epilogue(struct lt_case *t)
{
    SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t, t->epilogue);
    if (t->bias.type)
        SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, int32_t, cuda_types[t->bias.type]);
    if (has(t, CUBLASLT_EPILOGUE_BIAS)) {
        bool widens_fp8 = t->a.type >= GEMMLET_E4M3 && t->d.type == GEMMLET_F32;
        open_array(t, &t->bias, widens_fp8 ? GEMMLET_BF16 : t->d.type, t->m, 1);
        SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, void *, t->bias.data);
        if (t->count > 1 && !t->bias.shared)
            SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, int64_t, t->bias.stride);
    }
    if (has(t, CUBLASLT_EPILOGUE_GELU_AUX) || has(t, CUBLASLT_EPILOGUE_DGELU)) {
        open_array(t, &t->aux, t->d.type, t->m, t->n);
        SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, void *, t->aux.data);
        SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t, t->aux.ld);
        SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, int64_t, t->aux.stride);
    }
}

/* Returns their mode. */
static int open_block_scales(const struct lt_case *t, struct lt_array *x, int lines, bool squares)
{
    int blocks = (t->k + 127) / 128;
    x->by_rows = squares;
    x->gap = squares ? -blocks & 3 : 0;
    open_array(t, x, GEMMLET_F32, squares ? (lines + 127) / 128 : lines, blocks);
    return squares ? CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F : CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F;
}

static void open_scales(struct lt_case *t)
{
    if (t->scales >= LINE_SCALES) {
        SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_A_SCALE_MODE, int32_t,
            open_block_scales(t, &t->a_scale, t->m, t->scales == SQUARES_OF_A));
        SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_B_SCALE_MODE, int32_t,
            open_block_scales(t, &t->b_scale, t->n, t->scales == SQUARES_OF_B));
        return;
    }
    bool outer = t->scales == OUTER_SCALES;
    t->a_scale.shared = t->b_scale.shared = true;
    open_array(t, &t->a_scale, GEMMLET_F32, outer ? t->m : 1, 1);
    open_array(t, &t->b_scale, GEMMLET_F32, outer ? t->n : 1, 1);
    if (!outer) { /* so that neither is 0 */
        assert_ok(gemmlet_upload(t->device, t->a_scale.data, &(float){0.5F}, sizeof(float)));
        assert_ok(gemmlet_upload(t->device, t->b_scale.data, &(float){-3}, sizeof(float)));
        t->a_scale.values[0] = 0.5;
        t->b_scale.values[0] = -3;
    }
    int mode = outer ? CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F : CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
    SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_A_SCALE_MODE, int32_t, mode);
    SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_B_SCALE_MODE, int32_t, mode);
}

void lt_open(struct lt_case *t, gemmlet_device *device, cublasLtHandle_t handle)
{
    t->device = device;
    t->handle = handle;
    t->count = t->count ? t->count : 1;
    t->alpha = t->alpha != 0 ? t->alpha : 1;
    t->compute = t->compute ? t->compute : CUBLAS_COMPUTE_32F;
    t->epilogue = t->epilogue ? t->epilogue : CUBLASLT_EPILOGUE_DEFAULT;
    open_array(t, &t->a, GEMMLET_F16, t->op_a ? t->k : t->m, t->op_a ? t->m : t->k);
    open_array(t, &t->b, t->a.type, t->op_b ? t->n : t->k, t->op_b ? t->k : t->n);
    open_array(t, &t->d, t->a.type, t->m, t->n);
    describe_matrix(t, &t->a);
    describe_matrix(t, &t->b);
    describe_matrix(t, &t->d);
    t->c.by_rows = t->d.by_rows;
    if (t->in_place) {
        t->c = t->d;
    } else {
        open_array(t, &t->c, t->d.type, t->m, t->n);
        describe_matrix(t, &t->c);
    }

    gemmlet_type scalar = t->compute == CUBLAS_COMPUTE_16F   ? GEMMLET_F16
                          : t->compute == CUBLAS_COMPUTE_64F ? GEMMLET_F64
                          : t->compute == CUBLAS_COMPUTE_32I ? GEMMLET_I32
                                                             : GEMMLET_F32;
    assert_int_equal(cublasLtMatmulDescCreate(&t->product, t->compute, cuda_types[scalar]), 0);
    SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_TRANSA, int32_t, t->op_a);
    SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_TRANSB, int32_t, t->op_b);
    SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_POINTER_MODE, int32_t, t->scalars_on_device);
    assert_ok(gemmlet_convert(&t->scalars[0], scalar, &t->alpha, GEMMLET_F64, 1));
    assert_ok(gemmlet_convert(&t->scalars[1], scalar, &t->beta, GEMMLET_F64, 1));
    t->device_scalars = upload(device, t->scalars, sizeof t->scalars);
    t->alpha_at = t->scalars_on_device ? t->device_scalars : t->scalars;
    t->beta_at = (const double *)t->alpha_at + 1;
    open_epilogue(t);
    if (!t->scales)
        return;
    open_scales(t);
    SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, void *, t->a_scale.data);
    SET(MatmulDesc, t->product, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, void *, t->b_scale.data);
}

cublasStatus_t lt_heuristic(const struct lt_case *t, cublasLtMatmulHeuristicResult_t *result)
{
    cublasLtMatmulPreferenceOpaque_t preference;
    int count = -1;
    assert_int_equal(cublasLtMatmulPreferenceInit(&preference), 0);
    SET(MatmulPreference, &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t,
        t->workspace_bytes);
    cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(t->handle, t->product, t->a.layout, t->b.layout, t->c.layout,
                                       t->d.layout, &preference, 1, result, &count);
    if (status == CUBLAS_STATUS_SUCCESS)
        assert_true(count == 1 && result->state == status && result->workspaceSize <= t->workspace_bytes);
    return status;
}

static void *address_of(const struct lt_array *x)
{
    return x->pointers ? x->pointers : x->data;
}

cublasStatus_t lt_call(const struct lt_case *t, const cublasLtMatmulAlgo_t *algorithm)
{
    return cublasLtMatmul(t->handle, t->product, t->alpha_at, address_of(&t->a), t->a.layout,
                          address_of(&t->b), t->b.layout, t->beta_at, address_of(&t->c), t->c.layout,
                          address_of(&t->d), t->d.layout, algorithm, t->workspace, t->workspace_bytes,
                          t->stream);
}

/* ---- The check ---- */

static double gelu(double x)
{
    return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

/* Of a row of A, or a column of B, at this place along k. */
static double scale_at(const struct lt_array *x, int line, int i)
{
    return x->values ? value_at(x, false, 0, x->by_rows ? line / 128 : line % x->rows, i / 128 % x->cols) : 1;
}

static double z_at(const struct lt_case *t, int batch, int row, int col)
{
    double z = 0;
    for (int i = 0; i < t->k; i++)
        z += value_at(&t->a, t->op_a, batch, row, i) * value_at(&t->b, t->op_b, batch, i, col) *
             scale_at(&t->a_scale, row, i) * scale_at(&t->b_scale, col, i);
    return t->alpha * z + (t->beta != 0 ? t->beta * value_at(&t->c, false, batch, row, col) : 0) +
           (t->bias.values ? value_at(&t->bias, false, batch, row, 0) : 0);
}

static double d_at(const struct lt_case *t, int batch, int row, int col)
{
    double z = z_at(t, batch, row, col), nudge = 1e-6;
    if (has(t, CUBLASLT_EPILOGUE_DGELU)) {
        double x = value_at(&t->aux, false, batch, row, col);
        return z * (gelu(x + nudge) - gelu(x - nudge)) / (2 * nudge);
    }
    return has(t, CUBLASLT_EPILOGUE_GELU) ? gelu(z) : has(t, CUBLASLT_EPILOGUE_RELU) ? fmax(z, 0) : z;
}

/* Each element is exact but for its rounding, unless the array holds GELU or its derivative: cuBLASLt's have
 * about the digits of bf16. Without `at`, the array must be as it was. */
static bool holds(const struct lt_case *t, const struct lt_array *x,
                  double (*at)(const struct lt_case *, int, int, int))
{
    size_t count = (size_t)x->elements;
    double *wanted = test_malloc(3 * count * sizeof(double)), *found = wanted + count;
    void *bytes = found + count;
    for (size_t i = 0; i < count; i++)
        wanted[i] = x->values[i];
    for (int i = 0; at && i < t->count * t->m * t->n; i++)
        wanted[place_of(x, i / t->m / t->n, i % t->m, i / t->m % t->n)] =
            at(t, i / t->m / t->n, i % t->m, i / t->m % t->n);
    assert_ok(gemmlet_convert(bytes, x->type, wanted, GEMMLET_F64, count));
    assert_ok(gemmlet_convert(wanted, GEMMLET_F64, bytes, x->type, count));
    assert_ok(gemmlet_download(t->device, bytes, x->data, count * gemmlet_type_size(x->type)));
    assert_ok(gemmlet_convert(found, GEMMLET_F64, bytes, x->type, count));
    double share =
        at == d_at && (has(t, CUBLASLT_EPILOGUE_GELU) || has(t, CUBLASLT_EPILOGUE_DGELU)) ? 0x1p-7 : 0;
    size_t i = 0;
    while (i < count &&
           (isnan(wanted[i]) ? isnan(found[i]) : fabs(found[i] - wanted[i]) <= share * (fabs(wanted[i]) + 1)))
        i++;
    if (i < count)
        print_message("element %zu is %g, not %g\n", i, found[i], wanted[i]);
    test_free(wanted);
    return i == count;
}

bool lt_is_right(const struct lt_case *t, bool computed)
{
    return holds(t, &t->d, computed ? d_at : NULL) && (t->in_place || !t->c.data || holds(t, &t->c, NULL)) &&
           (!t->aux.data || holds(t, &t->aux, computed && has(t, CUBLASLT_EPILOGUE_GELU_AUX) ? z_at : NULL));
}

void lt_close(struct lt_case *t)
{
    struct lt_array *arrays[] = {&t->a, &t->b, &t->d, &t->bias, &t->aux, &t->a_scale, &t->b_scale, &t->c};
    for (size_t i = 0; i < COUNT_OF(arrays) - t->in_place; i++) {
        gemmlet_free(t->device, arrays[i]->data);
        gemmlet_free(t->device, arrays[i]->pointers);
        assert_int_equal(cublasLtMatrixLayoutDestroy(arrays[i]->layout), 0);
        if (arrays[i]->values)
            test_free(arrays[i]->values);
    }
    gemmlet_free(t->device, t->device_scalars);
    assert_int_equal(cublasLtMatmulDescDestroy(t->product), 0);
}
