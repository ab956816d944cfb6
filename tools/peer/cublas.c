/* cuBLAS as a peer: its default call, and the first candidates of cuBLASLt's heuristic, with its epilogues.
 */
#include "core/status.h"
#include "tools/peer/peer.h"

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

#include "core/arithmetic.h"
#include "core/number.h"
#include "tools/peer/vendor.h"

enum { HEURISTICS = PEER_LIBRARY_CANDIDATES - 1 };

#define BLAS_FUNCTIONS(X)    \
    X(cublasCreate_v2)       \
    X(cublasDestroy_v2)      \
    X(cublasGetVersion_v2)   \
    X(cublasSetMathMode)     \
    X(cublasSetStream_v2)    \
    X(cublasSetWorkspace_v2) \
    X(cublasGemmEx)          \
    X(cublasGemmBatchedEx)   \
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
#define SET(operation, attribute, type, value)                                                        \
    CALL(cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_##attribute, &(type){value}, \
         sizeof(type))
#define PREFER(cublas, attribute, type, value)                                                         \
    CALL(cublasLtMatmulPreferenceSetAttribute, (cublas)->preference, CUBLASLT_MATMUL_PREF_##attribute, \
         &(type){value}, sizeof(type))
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
    cublasLtMatrixLayout_t layouts[4]; /* of its A, B, addend and result */
    struct algorithm {
        const struct cublas *cublas;
        cublasLtMatmulAlgo_t choice;
    } algorithms[HEURISTICS];
};

static const cudaDataType data_types[] = {[GEMMLET_F16] = CUDA_R_16F,      [GEMMLET_BF16] = CUDA_R_16BF,
                                          [GEMMLET_F32] = CUDA_R_32F,      [GEMMLET_F64] = CUDA_R_64F,
                                          [GEMMLET_I8] = CUDA_R_8I,        [GEMMLET_I32] = CUDA_R_32I,
                                          [GEMMLET_E4M3] = CUDA_R_8F_E4M3, [GEMMLET_E5M2] = CUDA_R_8F_E5M2,
                                          [GEMMLET_CF32] = CUDA_C_32F,     [GEMMLET_CF64] = CUDA_C_64F};

/* Plain CUBLAS_COMPUTE_32F never rounds f32 to TF32, and FP8's fast accumulation is off unless asked for. */
static cublasComputeType_t compute_type(const struct product *product, const struct peer_call *call)
{
    gemmlet_type sums = number_part_type(call->sum_type);
    if (sums != GEMMLET_F32)
        return sums == GEMMLET_F64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32I;
    return product->args.precision == GEMMLET_PRECISION_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                             : CUBLAS_COMPUTE_32F;
}

static cublasOperation_t operation_of(struct peer_operand operand)
{
    return operand.conjugated ? CUBLAS_OP_C : operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

static gemmlet_status enqueue_default(const void *context, const struct product *product)
{
    cublasHandle_t handle = ((const struct cublas *)context)->handle;
    struct peer_call x;
    TRY(peer_restate(product, &x));
    /* In this order, because setting the stream forgets the workspace. */
    TRY(CALL(cublasSetStream_v2, handle, product->args.stream));
    TRY(CALL(cublasSetWorkspace_v2, handle, product->args.workspace, product->args.workspace_size));
    if (product->args.flags & GEMMLET_POINTER_ARRAYS)
        return CALL(cublasGemmBatchedEx, handle, operation_of(x.a), operation_of(x.b), x.m, x.n, x.k,
                    &x.alpha, (const void *const *)x.a.data, data_types[x.a.type], x.a.ld,
                    (const void *const *)x.b.data, data_types[x.b.type], x.b.ld, &x.beta, (void *const *)x.c,
                    data_types[x.c_type], x.ldc, x.count, compute_type(product, &x), CUBLAS_GEMM_DEFAULT);
    if (x.count == 1)
        return CALL(cublasGemmEx, handle, operation_of(x.a), operation_of(x.b), x.m, x.n, x.k, &x.alpha,
                    x.a.data, data_types[x.a.type], x.a.ld, x.b.data, data_types[x.b.type], x.b.ld, &x.beta,
                    x.c, data_types[x.c_type], x.ldc, compute_type(product, &x), CUBLAS_GEMM_DEFAULT);
    return CALL(cublasGemmStridedBatchedEx, handle, operation_of(x.a), operation_of(x.b), x.m, x.n, x.k,
                &x.alpha, x.a.data, data_types[x.a.type], x.a.ld, x.a.stride, x.b.data, data_types[x.b.type],
                x.b.ld, x.b.stride, &x.beta, x.c, data_types[x.c_type], x.ldc, x.c_stride, x.count,
                compute_type(product, &x), CUBLAS_GEMM_DEFAULT);
}

/* ---- Epilogues ---- */

/* cuBLASLt's bias runs along its rows, which are gemmlet's columns. Its GELU is the tanh form. With ReLU it
 * saves a mask of bits, not z, so that is no equal. Any of these may also have an addend. */
static const struct fusion {
    struct epilogue_parts parts;
    cublasLtEpilogue_t epilogue;
} fusions[] = {
    {{0, GEMMLET_ACTIVATION_NONE}, CUBLASLT_EPILOGUE_DEFAULT},
    {{TERM_BIAS_N, GEMMLET_ACTIVATION_NONE}, CUBLASLT_EPILOGUE_BIAS},
    {{0, GEMMLET_ACTIVATION_RELU}, CUBLASLT_EPILOGUE_RELU},
    {{TERM_BIAS_N, GEMMLET_ACTIVATION_RELU}, CUBLASLT_EPILOGUE_RELU_BIAS},
    {{0, GEMMLET_ACTIVATION_GELU_TANH}, CUBLASLT_EPILOGUE_GELU},
    {{TERM_BIAS_N, GEMMLET_ACTIVATION_GELU_TANH}, CUBLASLT_EPILOGUE_GELU_BIAS},
    {{TERM_SAVE, GEMMLET_ACTIVATION_GELU_TANH}, CUBLASLT_EPILOGUE_GELU_AUX},
    {{TERM_BIAS_N | TERM_SAVE, GEMMLET_ACTIVATION_GELU_TANH}, CUBLASLT_EPILOGUE_GELU_AUX_BIAS},
    {{TERM_DERIVATIVE, GEMMLET_ACTIVATION_GELU_TANH}, CUBLASLT_EPILOGUE_DGELU},
};

static bool is_fp8(const gemmlet_args *args)
{
    return arch_type_is_fp8((enum arch_type)args->a.type);
}

/* The matrix that the epilogue writes or reads beside C. */
static gemmlet_input auxiliary(const gemmlet_args *args)
{
    gemmlet_output z = args->save_z;
    return z.type ? (gemmlet_input){z.data, z.type, z.layout, z.ld, z.stride} : args->derivative_at;
}

static bool is_like_c(const gemmlet_args *args, gemmlet_input matrix)
{
    return !matrix.type || (matrix.type == args->c.type && matrix.layout == args->c.layout);
}

/* The commands' block scales are in cuBLASLt's layouts already. */
static gemmlet_status describe_block_scales(cublasLtMatmulDesc_t operation, const struct product *product)
{
    const gemmlet_args *args = &product->args;
    if (args->scale_m.type || args->scale_n.type || product->count > 1 || (args->m | args->n) % 4 != 0)
        return FAIL(
            GEMMLET_ERROR_UNSUPPORTED,
            "it takes block scales with no other scales and no batch, where m and n are multiples of 4");
#if CUBLAS_VERSION >= 120900
    TRY(SET(operation, A_SCALE_MODE, int32_t,
            args->block_n == 1 ? CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F
                               : CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F));
    TRY(SET(operation, B_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F));
    TRY(SET(operation, A_SCALE_POINTER, const void *, args->scale_b.data));
    return SET(operation, B_SCALE_POINTER, const void *, args->scale_a.data);
#else
    (void)operation;
    return FAIL(GEMMLET_ERROR_UNSUPPORTED, "it has no block scales before cuBLAS 12.9");
#endif
}

/* Only FP8 products have scales, and then blocks, or a vector for each side. */
static gemmlet_status describe_scales(cublasLtMatmulDesc_t operation, const struct product *product)
{
    const gemmlet_args *args = &product->args;
    if (args->scale_a.type)
        return describe_block_scales(operation, product);
    if (!args->scale_m.type && !args->scale_n.type)
        return GEMMLET_OK;
    if (!is_fp8(args) || !args->scale_m.type || !args->scale_n.type || args->scale_m.single ||
        args->scale_n.single || product->count > 1)
        return peer_refuse_epilogue(args, "(it takes both scales or neither, on one FP8 product)");
#if CUBLAS_VERSION >= 120900
    TRY(SET(operation, A_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F));
    TRY(SET(operation, B_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F));
    TRY(SET(operation, A_SCALE_POINTER, const void *, args->scale_n.data));
    return SET(operation, B_SCALE_POINTER, const void *, args->scale_m.data);
#else
    (void)operation;
    return peer_refuse_epilogue(args, "before cuBLAS 12.9");
#endif
}

static gemmlet_status describe_epilogue(cublasLtMatmulDesc_t operation, const struct product *product)
{
    const gemmlet_args *args = &product->args;
    unsigned terms = peer_epilogue(args).terms & ~(unsigned)(TERM_ADDEND | TERM_SCALE_M | TERM_SCALE_N);
    const struct fusion *fusion = fusions, *end = fusions + COUNT_OF(fusions);
    while (fusion < end && (fusion->parts.terms != terms || fusion->parts.activation != args->activation))
        fusion++;
    if (fusion == end)
        return peer_refuse_epilogue(args, "");
    gemmlet_vector bias = args->bias_n;
    gemmlet_input extra = auxiliary(args);
    gemmlet_type bias_type = is_fp8(args) && args->c.type == GEMMLET_F32 ? GEMMLET_BF16 : args->c.type;
    if ((bias.type && (bias.type != bias_type || bias.single)) || !is_like_c(args, extra) ||
        !is_like_c(args, args->addend))
        return peer_refuse_epilogue(args, "with these types and layouts");

    TRY(SET(operation, EPILOGUE, uint32_t, fusion->epilogue));
    if (bias.type)
        TRY(SET(operation, BIAS_POINTER, const void *, bias.data));
    if (bias.type && product->count > 1)
        TRY(SET(operation, BIAS_BATCH_STRIDE, int64_t, bias.stride));
    if (extra.type) {
        TRY(SET(operation, EPILOGUE_AUX_POINTER, const void *, extra.data));
        TRY(SET(operation, EPILOGUE_AUX_LD, int64_t, extra.ld));
        TRY(SET(operation, EPILOGUE_AUX_BATCH_STRIDE, int64_t, product->count > 1 ? extra.stride : 0));
    }
    return describe_scales(operation, product);
}

/* ---- cuBLASLt's candidates ---- */

static gemmlet_status enqueue_algorithm(const void *context, const struct product *product)
{
    const struct algorithm *algorithm = context;
    const struct cublas *cublas = algorithm->cublas;
    const cublasLtMatrixLayout_t *layouts = cublas->layouts;
    struct peer_call x;
    TRY(peer_restate(product, &x));
    gemmlet_input addend = product->args.addend, extra = auxiliary(&product->args);
    if (extra.type) /* which is rotated, as the other matrices are */
        TRY(SET(cublas->operation, EPILOGUE_AUX_POINTER, const void *, extra.data));
    if (product->args.scale_a.type)
        TRY(describe_block_scales(cublas->operation, product));
    return CALL(cublasLtMatmul, cublas->lt, cublas->operation, &x.alpha, x.a.data, layouts[0], x.b.data,
                layouts[1], &x.beta, addend.type ? addend.data : x.c, layouts[2], x.c, layouts[3],
                &algorithm->choice, product->args.workspace, product->args.workspace_size,
                product->args.stream);
}

static void forget_product(struct cublas *cublas)
{
    if (cublas->operation)
        api.cublasLtMatmulDescDestroy(cublas->operation);
    cublas->operation = NULL;
    for (int i = 0; i < 4; i++) {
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

/* In bytes, up to the 256 that the heuristic otherwise assumes. */
static uint32_t alignment_of(struct peer_operand x, int count)
{
    uintptr_t bits =
        (uintptr_t)x.data | (count > 1 ? (uintptr_t)x.stride * gemmlet_type_size(x.type) : 0) | 256;
    return (uint32_t)(bits & -bits);
}

static gemmlet_status describe_product(struct cublas *cublas, const struct product *product,
                                       struct peer_call x)
{
    gemmlet_input given = product->args.addend;
    struct peer_operand c = {x.c, x.c_type, 0, x.ldc, x.c_stride, false};
    struct peer_operand addend =
        given.type ? (struct peer_operand){given.data, given.type, 0, (int)given.ld, given.stride, false} : c;
    /* The other ways to join the parts of a split k round them to C's type. */
    uint32_t reductions =
        x.c_type == x.sum_type ? CUBLASLT_REDUCTION_SCHEME_MASK : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;

    forget_product(cublas);
    TRY(CALL(cublasLtMatmulDescCreate, &cublas->operation, compute_type(product, &x),
             data_types[x.sum_type]));
    TRY(SET(cublas->operation, TRANSA, int32_t, operation_of(x.a)));
    TRY(SET(cublas->operation, TRANSB, int32_t, operation_of(x.b)));
    TRY(describe_epilogue(cublas->operation, product));
    TRY(describe_matrix(x.a, x.m, x.k, x.count, &cublas->layouts[0]));
    TRY(describe_matrix(x.b, x.k, x.n, x.count, &cublas->layouts[1]));
    TRY(describe_matrix(addend, x.m, x.n, x.count, &cublas->layouts[2]));
    TRY(describe_matrix(c, x.m, x.n, x.count, &cublas->layouts[3]));
    TRY(PREFER(cublas, MIN_ALIGNMENT_A_BYTES, uint32_t, alignment_of(x.a, x.count)));
    TRY(PREFER(cublas, MIN_ALIGNMENT_B_BYTES, uint32_t, alignment_of(x.b, x.count)));
    TRY(PREFER(cublas, MIN_ALIGNMENT_C_BYTES, uint32_t, alignment_of(addend, x.count)));
    TRY(PREFER(cublas, MIN_ALIGNMENT_D_BYTES, uint32_t, alignment_of(c, x.count)));
    TRY(PREFER(cublas, REDUCTION_SCHEME_MASK, uint32_t, reductions));
    return PREFER(cublas, MAX_WORKSPACE_BYTES, uint64_t, product->args.workspace_size);
}

static gemmlet_status list(struct peer *peer, const struct product *product,
                           struct peer_candidate candidates[PEER_MAX_CANDIDATES], int *count)
{
    struct cublas *cublas = (struct cublas *)peer;
    const cublasLtMatrixLayout_t *layouts = cublas->layouts;
    const gemmlet_args *args = &product->args;
    bool indirect = args->flags & GEMMLET_POINTER_ARRAYS;
    struct peer_call call;
    *count = 0;
    TRY(peer_restate(product, &call));
    /* Only cuBLASLt takes FP8 and epilogues. */
    if (!is_fp8(args) && !peer_epilogue(args).terms && !args->activation) {
        struct peer_candidate *first = &candidates[(*count)++];
        first->routine = (struct routine){enqueue_default, cublas};
        snprintf(first->name, sizeof first->name, "cublasGemm%sEx", indirect ? "Batched" : "");
    }
    if (indirect)
        return *count && !product->has_misaligned_pointers
                   ? GEMMLET_OK
                   : FAIL(GEMMLET_ERROR_UNSUPPORTED,
                          "cublasGemmBatchedEx takes only aligned pointers, and neither FP8 nor an epilogue");
    TRY(describe_product(cublas, product, call));

    cublasLtMatmulHeuristicResult_t results[HEURISTICS];
    int found = 0;
    gemmlet_status status =
        CALL(cublasLtMatmulAlgoGetHeuristic, cublas->lt, cublas->operation, layouts[0], layouts[1],
             layouts[2], layouts[3], cublas->preference, HEURISTICS, results, &found);
    /* Some combinations of types and epilogue are refused as invalid, and some as unsupported. */
    for (int i = 0; status == GEMMLET_OK && i < found; i++) {
        if (results[i].state != CUBLAS_STATUS_SUCCESS)
            continue;
        struct peer_candidate *candidate = &candidates[(*count)++];
        cublas->algorithms[i] = (struct algorithm){cublas, results[i].algo};
        candidate->routine = (struct routine){enqueue_algorithm, &cublas->algorithms[i]};
        snprintf(candidate->name, sizeof candidate->name, "cuBLASLt #%d", i + 1);
    }
    if (*count)
        return GEMMLET_OK;
    return FAIL(GEMMLET_ERROR_UNSUPPORTED, "cuBLASLt has no kernel for this product%s: %s",
                is_fp8(args) && !(call.a.transposed && !call.b.transposed) ? ", and wants FP8 in layout nt"
                                                                           : "",
                status == GEMMLET_OK ? "its heuristic lists none" : gemmlet_last_error());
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
    /* Only the major version that the headers describe. */
    static const char *const lt_files[] = {SONAME("libcublasLt", CUBLAS_VER_MAJOR), NULL};
    static const char *const blas_files[] = {SONAME("libcublas", CUBLAS_VER_MAJOR), NULL};
    static const struct library_symbol lt_symbols[] = {LT_FUNCTIONS(SYMBOL){NULL, NULL}};
    static const struct library_symbol blas_symbols[] = {BLAS_FUNCTIONS(SYMBOL){NULL, NULL}};
    TRY(vendor_load_cuda(lt_files, lt_symbols));
    TRY(vendor_load_cuda(blas_files, blas_symbols));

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
