/* cuBLAS as a peer: its default call, and the first candidates of cuBLASLt's heuristic. */
#include "core/status.h"
#include "tools/harness/peer.h"

#ifndef GEMMLET_CUBLAS_HEADERS

gemmlet_status peer_open_cublas(struct peer **peer)
{
    *peer = NULL;
    return FAIL(GEMMLET_ERROR_UNSUPPORTED, "this program was built without cuBLAS's headers");
}

#else

#include <cublasLt.h>
#include <cublas_v2.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/harness/vendor.h"

enum { HEURISTICS = PEER_MAX_CANDIDATES - 1 };

#define BLAS_FUNCTIONS(X)    \
    X(cublasCreate_v2)       \
    X(cublasDestroy_v2)      \
    X(cublasGetVersion_v2)   \
    X(cublasSetMathMode)     \
    X(cublasSetStream_v2)    \
    X(cublasSetWorkspace_v2) \
    X(cublasGemmEx)          \
    X(cublasGemmStridedBatchedEx)

#define LT_FUNCTIONS(X)                     \
    X(cublasLtCreate)                       \
    X(cublasLtDestroy)                      \
    X(cublasLtMatmulDescCreate)             \
    X(cublasLtMatmulDescDestroy)            \
    X(cublasLtMatmulDescSetAttribute)       \
    X(cublasLtMatrixLayoutCreate)           \
    X(cublasLtMatrixLayoutDestroy)          \
    X(cublasLtMatrixLayoutSetAttribute)     \
    X(cublasLtMatmulPreferenceCreate)       \
    X(cublasLtMatmulPreferenceDestroy)      \
    X(cublasLtMatmulPreferenceSetAttribute) \
    X(cublasLtMatmulAlgoGetHeuristic)       \
    X(cublasLtMatmul)

#define POINTER(function) __typeof__(function) *(function);
#define SYMBOL(function) {#function, (void *)&api.function},
#define CALL(function, ...) check(#function, api.function(__VA_ARGS__))
#define QUOTE(text) #text
#define SONAME(library, major) library ".so." QUOTE(major)

static struct {
    BLAS_FUNCTIONS(POINTER)
    LT_FUNCTIONS(POINTER)
} api;

static gemmlet_status check(const char *function, cublasStatus_t code)
{
    if (code == CUBLAS_STATUS_SUCCESS)
        return GEMMLET_OK;
    if (code == CUBLAS_STATUS_NOT_SUPPORTED)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "%s does not support this product", function);
    return FAIL(GEMMLET_ERROR_DRIVER, "%s failed with status %d", function, (int)code);
}

struct cublas {
    struct peer peer;
    cublasHandle_t handle;
    cublasLtHandle_t lt;
    cublasLtMatmulPreference_t preference;

    /* Of the product listed last. */
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layouts[3];
    struct algorithm {
        const struct cublas *cublas;
        cublasLtMatmulAlgo_t choice;
    } algorithms[HEURISTICS];
};

static const cudaDataType data_types[] = {[GEMMLET_F16] = CUDA_R_16F,      [GEMMLET_BF16] = CUDA_R_16BF,
                                          [GEMMLET_F32] = CUDA_R_32F,      [GEMMLET_F64] = CUDA_R_64F,
                                          [GEMMLET_I8] = CUDA_R_8I,        [GEMMLET_I32] = CUDA_R_32I,
                                          [GEMMLET_E4M3] = CUDA_R_8F_E4M3, [GEMMLET_E5M2] = CUDA_R_8F_E5M2};

/* Plain CUBLAS_COMPUTE_32F never rounds f32 to TF32, and FP8's fast accumulation is off unless asked for. */
static cublasComputeType_t compute_type(const struct product *product, const struct peer_call *call)
{
    if (call->sum_type != GEMMLET_F32)
        return call->sum_type == GEMMLET_F64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32I;
    return product->args.precision == GEMMLET_PRECISION_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                             : CUBLAS_COMPUTE_32F;
}

static cublasOperation_t operation_of(struct peer_operand operand)
{
    return operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

static gemmlet_status enqueue_default(const void *context, const struct product *product)
{
    cublasHandle_t handle = ((const struct cublas *)context)->handle;
    struct peer_call x;
    TRY(peer_restate(product, &x));
    /* In this order, because setting the stream forgets the workspace. */
    TRY(CALL(cublasSetStream_v2, handle, product->args.stream));
    TRY(CALL(cublasSetWorkspace_v2, handle, product->args.workspace, product->args.workspace_size));
    if (x.count == 1)
        return CALL(cublasGemmEx, handle, operation_of(x.a), operation_of(x.b), x.m, x.n, x.k, &x.alpha,
                    x.a.data, data_types[x.a.type], x.a.ld, x.b.data, data_types[x.b.type], x.b.ld, &x.beta,
                    x.c, data_types[x.c_type], x.ldc, compute_type(product, &x), CUBLAS_GEMM_DEFAULT);
    return CALL(cublasGemmStridedBatchedEx, handle, operation_of(x.a), operation_of(x.b), x.m, x.n, x.k,
                &x.alpha, x.a.data, data_types[x.a.type], x.a.ld, x.a.stride, x.b.data, data_types[x.b.type],
                x.b.ld, x.b.stride, &x.beta, x.c, data_types[x.c_type], x.ldc, x.c_stride, x.count,
                compute_type(product, &x), CUBLAS_GEMM_DEFAULT);
}

static gemmlet_status enqueue_algorithm(const void *context, const struct product *product)
{
    const struct algorithm *algorithm = context;
    const struct cublas *cublas = algorithm->cublas;
    const cublasLtMatrixLayout_t *layouts = cublas->layouts;
    struct peer_call x;
    TRY(peer_restate(product, &x));
    return CALL(cublasLtMatmul, cublas->lt, cublas->operation, &x.alpha, x.a.data, layouts[0], x.b.data,
                layouts[1], &x.beta, x.c, layouts[2], x.c, layouts[2], &algorithm->choice,
                product->args.workspace, product->args.workspace_size, product->args.stream);
}

static void forget_product(struct cublas *cublas)
{
    if (cublas->operation)
        api.cublasLtMatmulDescDestroy(cublas->operation);
    cublas->operation = NULL;
    for (int i = 0; i < 3; i++) {
        if (cublas->layouts[i])
            api.cublasLtMatrixLayoutDestroy(cublas->layouts[i]);
        cublas->layouts[i] = NULL;
    }
}

/* `rows` and `columns` are those after the operand's transposition. */
static gemmlet_status describe_matrix(struct peer_operand x, int rows, int columns, int32_t count,
                                      cublasLtMatrixLayout_t *layout)
{
    TRY(CALL(cublasLtMatrixLayoutCreate, layout, data_types[x.type], x.transposed ? columns : rows,
             x.transposed ? rows : columns, x.ld));
    if (count == 1)
        return GEMMLET_OK;
    TRY(CALL(cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count,
             sizeof count));
    return CALL(cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                &x.stride, sizeof x.stride);
}

static gemmlet_status describe_product(struct cublas *cublas, const struct product *product)
{
    struct peer_call x;
    TRY(peer_restate(product, &x));
    int32_t trans_a = operation_of(x.a), trans_b = operation_of(x.b);
    struct peer_operand c = {x.c, x.c_type, 0, x.ldc, x.c_stride};
    uint64_t workspace_bytes = product->args.workspace_size;
    /* The other ways to join the parts of a split k round them to C's type. */
    uint32_t reductions =
        x.c_type == x.sum_type ? CUBLASLT_REDUCTION_SCHEME_MASK : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;

    forget_product(cublas);
    TRY(CALL(cublasLtMatmulDescCreate, &cublas->operation, compute_type(product, &x),
             data_types[x.sum_type]));
    TRY(CALL(cublasLtMatmulDescSetAttribute, cublas->operation, CUBLASLT_MATMUL_DESC_TRANSA, &trans_a,
             sizeof trans_a));
    TRY(CALL(cublasLtMatmulDescSetAttribute, cublas->operation, CUBLASLT_MATMUL_DESC_TRANSB, &trans_b,
             sizeof trans_b));
    TRY(describe_matrix(x.a, x.m, x.k, x.count, &cublas->layouts[0]));
    TRY(describe_matrix(x.b, x.k, x.n, x.count, &cublas->layouts[1]));
    TRY(describe_matrix(c, x.m, x.n, x.count, &cublas->layouts[2]));
    TRY(CALL(cublasLtMatmulPreferenceSetAttribute, cublas->preference,
             CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions));
    return CALL(cublasLtMatmulPreferenceSetAttribute, cublas->preference,
                CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes, sizeof workspace_bytes);
}

/* The heuristic takes the matrices to start on 256-byte boundaries, as a shape's do. */
static gemmlet_status list(struct peer *peer, const struct product *product,
                           struct peer_candidate candidates[PEER_MAX_CANDIDATES], int *count)
{
    struct cublas *cublas = (struct cublas *)peer;
    const cublasLtMatrixLayout_t *layouts = cublas->layouts;
    gemmlet_type input = product->args.a.type;
    *count = 0;
    TRY(describe_product(cublas, product));
    if (input != GEMMLET_E4M3 && input != GEMMLET_E5M2) /* only cuBLASLt takes FP8 */
        candidates[(*count)++] = (struct peer_candidate){{enqueue_default, cublas}, "cublasGemmEx"};

    cublasLtMatmulHeuristicResult_t results[HEURISTICS];
    int found = 0;
    gemmlet_status status =
        CALL(cublasLtMatmulAlgoGetHeuristic, cublas->lt, cublas->operation, layouts[0], layouts[1],
             layouts[2], layouts[2], cublas->preference, HEURISTICS, results, &found);
    if (status != GEMMLET_OK)
        return status == GEMMLET_ERROR_UNSUPPORTED && *count ? GEMMLET_OK : status;
    for (int i = 0; i < found; i++) {
        if (results[i].state != CUBLAS_STATUS_SUCCESS)
            continue;
        struct peer_candidate *candidate = &candidates[(*count)++];
        cublas->algorithms[i] = (struct algorithm){cublas, results[i].algo};
        candidate->contestant = (struct contestant){enqueue_algorithm, &cublas->algorithms[i]};
        snprintf(candidate->name, sizeof candidate->name, "cuBLASLt #%d", i + 1);
    }
    return *count ? GEMMLET_OK : FAIL(GEMMLET_ERROR_UNSUPPORTED, "cuBLASLt has no kernel for this product");
}

static void close_cublas(struct peer *peer)
{
    struct cublas *cublas = (struct cublas *)peer;
    forget_product(cublas);
    if (cublas->preference)
        api.cublasLtMatmulPreferenceDestroy(cublas->preference);
    if (cublas->lt)
        api.cublasLtDestroy(cublas->lt);
    if (cublas->handle)
        api.cublasDestroy_v2(cublas->handle);
    free(cublas);
}

static gemmlet_status create_handles(struct cublas *cublas)
{
    int version;
    TRY(CALL(cublasCreate_v2, &cublas->handle));
    TRY(CALL(cublasSetMathMode, cublas->handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
    TRY(CALL(cublasLtCreate, &cublas->lt));
    TRY(CALL(cublasLtMatmulPreferenceCreate, &cublas->preference));
    TRY(CALL(cublasGetVersion_v2, cublas->handle, &version));
    snprintf(cublas->peer.name, sizeof cublas->peer.name, "cuBLAS %d.%d.%d", version / 10000,
             version / 100 % 100, version % 100);
    return GEMMLET_OK;
}

gemmlet_status peer_open_cublas(struct peer **peer)
{
    /* Only the major version that the headers describe: by the loader's search, then in the usual place. */
    static const char *const lt_files[] = {SONAME("libcublasLt", CUBLAS_VER_MAJOR),
                                           SONAME("/usr/local/cuda/lib64/libcublasLt", CUBLAS_VER_MAJOR),
                                           NULL};
    static const char *const blas_files[] = {SONAME("libcublas", CUBLAS_VER_MAJOR),
                                             SONAME("/usr/local/cuda/lib64/libcublas", CUBLAS_VER_MAJOR),
                                             NULL};
    static const struct vendor_symbol lt_symbols[] = {LT_FUNCTIONS(SYMBOL){NULL, NULL}};
    static const struct vendor_symbol blas_symbols[] = {BLAS_FUNCTIONS(SYMBOL){NULL, NULL}};
    TRY(vendor_load(lt_files, lt_symbols));
    TRY(vendor_load(blas_files, blas_symbols));

    struct cublas *cublas = calloc(1, sizeof *cublas);
    if (!cublas)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for cuBLAS");
    cublas->peer = (struct peer){.list = list, .close = close_cublas};
    gemmlet_status status = create_handles(cublas);
    if (status == GEMMLET_OK)
        *peer = &cublas->peer;
    else
        close_cublas(&cublas->peer);
    return status;
}

#endif
