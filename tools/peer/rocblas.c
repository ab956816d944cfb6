/* rocBLAS as a peer. Its headers are not needed: every enum and size that it takes is a 32-bit int. */
#include <stdlib.h>

#include "core/number.h"
#include "core/status.h"
#include "tools/peer/peer.h"
#include "tools/peer/vendor.h"

enum { OPERATION_NONE = 111, ALGORITHM_STANDARD = 0 }; /* then come a transpose, and a conjugate one */

/* 0 for a type that rocBLAS lacks. */
static const int data_types[ARCH_TYPE_COUNT] = {
    [GEMMLET_F16] = 150, [GEMMLET_F32] = 151,  [GEMMLET_F64] = 152,  [GEMMLET_I8] = 160,
    [GEMMLET_I32] = 162, [GEMMLET_BF16] = 168, [GEMMLET_CF32] = 154, [GEMMLET_CF64] = 155};

static struct {
    int (*rocblas_create_handle)(void **handle);
    int (*rocblas_destroy_handle)(void *handle);
    int (*rocblas_set_stream)(void *handle, void *stream);
    int (*rocblas_set_workspace)(void *handle, void *workspace, size_t bytes);
    int (*rocblas_gemm_ex)(void *handle, int trans_a, int trans_b, int m, int n, int k, const void *alpha,
                           const void *a, int a_type, int lda, const void *b, int b_type, int ldb,
                           const void *beta, const void *c, int c_type, int ldc, void *d, int d_type, int ldd,
                           int compute_type, int algorithm, int32_t solution, uint32_t flags);
    int (*rocblas_gemm_strided_batched_ex)(void *handle, int trans_a, int trans_b, int m, int n, int k,
                                           const void *alpha, const void *a, int a_type, int lda,
                                           int64_t stride_a, const void *b, int b_type, int ldb,
                                           int64_t stride_b, const void *beta, const void *c, int c_type,
                                           int ldc, int64_t stride_c, void *d, int d_type, int ldd,
                                           int64_t stride_d, int count, int compute_type, int algorithm,
                                           int32_t solution, uint32_t flags);
} api;

static gemmlet_status check(const char *function, int code)
{
    return code == 0 ? GEMMLET_OK : FAIL(GEMMLET_ERROR_DRIVER, "%s failed with status %d", function, code);
}

#define SYMBOL(function) {#function, (void *)&api.function}
#define CALL(function, ...) check(#function, api.function(__VA_ARGS__))

struct rocblas {
    struct peer peer;
    void *handle;
};

static gemmlet_status enqueue(const void *context, const struct product *product)
{
    void *handle = ((const struct rocblas *)context)->handle;
    struct peer_call x;
    TRY(peer_restate(product, &x));
    int trans_a = OPERATION_NONE + x.a.transposed + x.a.conjugated;
    int trans_b = OPERATION_NONE + x.b.transposed + x.b.conjugated;
    int a_type = data_types[x.a.type], b_type = data_types[x.b.type], c_type = data_types[x.c_type];
    int compute_type = data_types[x.sum_type];

    TRY(CALL(rocblas_set_stream, handle, product->args.stream));
    if (x.count == 1)
        return CALL(rocblas_gemm_ex, handle, trans_a, trans_b, x.m, x.n, x.k, &x.alpha, x.a.data, a_type,
                    x.a.ld, x.b.data, b_type, x.b.ld, &x.beta, x.c, c_type, x.ldc, x.c, c_type, x.ldc,
                    compute_type, ALGORITHM_STANDARD, 0, 0);
    return CALL(rocblas_gemm_strided_batched_ex, handle, trans_a, trans_b, x.m, x.n, x.k, &x.alpha, x.a.data,
                a_type, x.a.ld, x.a.stride, x.b.data, b_type, x.b.ld, x.b.stride, &x.beta, x.c, c_type, x.ldc,
                x.c_stride, x.c, c_type, x.ldc, x.c_stride, x.count, compute_type, ALGORITHM_STANDARD, 0, 0);
}

static gemmlet_status list(struct peer *peer, const struct product *product,
                           struct peer_candidate candidates[PEER_MAX_CANDIDATES], int *count)
{
    const gemmlet_args *args = &product->args;
    *count = 0;
    if (!data_types[args->a.type] || args->precision == GEMMLET_PRECISION_TF32)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "rocblas_gemm_ex does not take %s",
                    data_types[args->a.type] ? "tf32" : number_type_name(args->a.type));
    if (args->flags & GEMMLET_POINTER_ARRAYS)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "rocblas_gemm_ex does not take arrays of pointers");
    if (peer_epilogue(args).terms || args->activation)
        return peer_refuse_epilogue(args, "");
    TRY(CALL(rocblas_set_workspace, ((struct rocblas *)peer)->handle, args->workspace, args->workspace_size));
    candidates[(*count)++] = (struct peer_candidate){{enqueue, peer}, "rocblas_gemm_ex"};
    return GEMMLET_OK;
}

static void close_rocblas(struct peer *peer)
{
    api.rocblas_destroy_handle(((struct rocblas *)peer)->handle);
    free(peer);
}

gemmlet_status peer_open_rocblas(struct peer **peer)
{
    static const char *const files[] = {"librocblas.so.5", "librocblas.so.4", "librocblas.so.3",
                                        "librocblas.so.0", NULL};
    static const struct library_symbol symbols[] = {SYMBOL(rocblas_create_handle),
                                                    SYMBOL(rocblas_destroy_handle),
                                                    SYMBOL(rocblas_set_stream),
                                                    SYMBOL(rocblas_set_workspace),
                                                    SYMBOL(rocblas_gemm_ex),
                                                    SYMBOL(rocblas_gemm_strided_batched_ex),
                                                    {NULL, NULL}};
    void *handle;
    TRY(vendor_load_rocm(files, symbols));
    TRY(CALL(rocblas_create_handle, &handle));
    struct rocblas *rocblas = malloc(sizeof *rocblas);
    if (!rocblas) {
        api.rocblas_destroy_handle(handle);
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for rocBLAS");
    }
    *rocblas = (struct rocblas){{"rocBLAS", list, close_rocblas}, handle};
    *peer = &rocblas->peer;
    return GEMMLET_OK;
}
