/* cuBLASLt's handle, its product and its heuristic: from descriptors to the call that cuBLAS's GEMMs make
 * too. */
#include "gemm/compat/cublaslt/cublaslt.h"

enum { A, B, C, D, MATRICES };

/* ---- From descriptors to a call ---- */

/* The matrix after its operation, whose sides go to `sides`. The layout is 0 if either is not known. */
static gemmlet_input input_of(const struct lt_matrix *matrix, int op, const void *data, int64_t sides[2])
{
    bool turned = op != CUBLAS_OP_N;
    sides[turned] = matrix->rows;
    sides[!turned] = matrix->cols;
    gemmlet_input input = {data, cublas_type(matrix->type), .ld = matrix->ld, matrix->stride};
    if ((unsigned)op <= CUBLAS_OP_C && (unsigned)matrix->order <= LT_ORDER_ROW)
        input.layout = turned == (matrix->order == LT_ORDER_ROW) ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    input.stride = matrix->batch_mode == LT_BATCH_POINTERS ? 0 : input.stride;
    return input;
}

static void take_matrices(struct cublas_call *call, const struct lt_product *product,
                          const struct lt_matrix matrices[MATRICES], const void *const data[MATRICES])
{
    gemmlet_args *args = &call->args;
    const struct lt_matrix *d = &matrices[D];
    int64_t sides[MATRICES][2];
    args->a = input_of(&matrices[A], product->op_a, data[A], sides[A]);
    args->b = input_of(&matrices[B], product->op_b, data[B], sides[B]);
    args->addend = input_of(&matrices[C], CUBLAS_OP_N, data[C], sides[C]);
    gemmlet_input output = input_of(d, CUBLAS_OP_N, data[D], sides[D]);
    args->c = (gemmlet_output){(void *)output.data, output.type, output.layout, output.ld, output.stride};
    args->m = d->rows;
    args->n = d->cols;
    args->k = sides[A][1];
    args->flags = d->batch_mode == LT_BATCH_POINTERS ? GEMMLET_POINTER_ARRAYS : 0;
    args->flags |= cublas_conjugates(product->op_a, product->op_b);
    call->count = d->count;
    if (sides[A][0] != args->m || sides[B][0] != args->k || sides[B][1] != args->n ||
        sides[C][0] != args->m || sides[C][1] != args->n)
        call->fault = "the sides of A, B, C and D do not go together";
    for (const struct lt_matrix *matrix = matrices; matrix <= d; matrix++) {
        if (matrix->count != d->count || matrix->batch_mode != d->batch_mode)
            call->fault = "A, B, C and D must have the same batch count and mode";
        if ((unsigned)matrix->order > LT_ORDER_ROW || matrix->plane ||
            (unsigned)matrix->batch_mode > LT_BATCH_POINTERS)
            call->obstacle = "gemmlet takes no tiled order, planar matrix or grouped batch";
    }
    if (matrices[C].type != d->type || product->op_c != CUBLAS_OP_N || product->fill != LT_FILL_FULL)
        call->obstacle = "C must have D's type and no transpose, and D must be filled whole";
}

static gemmlet_vector scale_of(struct cublas_call *call, const void *scale, int mode)
{
    if (scale && !cublas_is_fp8(call->args.a.type))
        call->fault = "only FP8 inputs take scales";
    if (lt_scales_blocks(mode))
        return (gemmlet_vector){0};
    if (mode != LT_SCALE_SCALAR && (mode != LT_SCALE_OUTER || call->count > 1))
        call->obstacle =
            "gemmlet takes a scale for a tensor, or outside a batch for each row, column or 128 of k";
    return scale ? (gemmlet_vector){scale, GEMMLET_F32, mode == LT_SCALE_SCALAR, 0} : (gemmlet_vector){0};
}

static void take_scales(struct cublas_call *call, const struct lt_product *product)
{
    call->args.scale_m = scale_of(call, product->a_scale, product->a_scale_mode);
    call->args.scale_n = scale_of(call, product->b_scale, product->b_scale_mode);
    if (product->c_scale || product->d_scale || product->out_scale || product->aux_scale || product->d_amax ||
        product->aux_amax)
        call->obstacle =
            "gemmlet neither scales C, D or the auxiliary matrix, nor finds their largest values";
    if ((unsigned)product->pointer_mode > CUBLAS_POINTERS_ON_DEVICE)
        call->obstacle = "gemmlet takes no vector for alpha or beta";
    if (cublas_type(product->scalar_type) != cublas_scalar_type(call))
        call->obstacle = "the scale type must be that of the compute type";
}

/* The bias runs along D's rows. With FP8 inputs, that of an f32 D is bf16 unless it is named. */
static void take_epilogue(struct cublas_call *call, const struct lt_product *product)
{
    gemmlet_args *args = &call->args;
    int rest = product->epilogue & ~LT_BIAS;
    if (product->epilogue == LT_PLAIN)
        return;
    if (product->epilogue != LT_BIAS && rest != LT_RELU && (rest & ~LT_AUX) != LT_GELU &&
        product->epilogue != (LT_DGELU | LT_AUX))
        call->obstacle = "gemmlet has no bias gradients, and no masks for ReLU";
    if (args->c.layout != GEMMLET_COL_MAJOR || args->a.type == GEMMLET_I8 ||
        (args->flags & GEMMLET_POINTER_ARRAYS))
        call->obstacle = "an epilogue needs a D in column order, no integers, and no arrays of pointers";

    gemmlet_type usual =
        cublas_is_fp8(args->a.type) && args->c.type == GEMMLET_F32 ? GEMMLET_BF16 : args->c.type;
    gemmlet_type bias = product->bias_type < 0 ? usual : cublas_type(product->bias_type);
    gemmlet_type aux = product->aux_type < 0 ? args->c.type : cublas_type(product->aux_type);
    if (!bias || !aux)
        call->obstacle = "gemmlet does not have the type of the bias or of the auxiliary matrix";
    if (product->epilogue & LT_BIAS)
        args->bias_m = (gemmlet_vector){product->bias, bias, 0, product->bias_stride};
    if (rest)
        args->activation = rest & LT_RELU ? GEMMLET_ACTIVATION_RELU : GEMMLET_ACTIVATION_GELU_TANH;
    if (rest == (LT_GELU | LT_AUX))
        args->save_z =
            (gemmlet_output){product->aux, aux, GEMMLET_COL_MAJOR, product->aux_ld, product->aux_stride};
    if (rest == (LT_DGELU | LT_AUX))
        args->derivative_at =
            (gemmlet_input){product->aux, aux, GEMMLET_COL_MAJOR, product->aux_ld, product->aux_stride};
    if ((args->save_z.type || args->derivative_at.type) && product->aux_ld < args->m)
        call->fault = "the auxiliary matrix's leading dimension must be at least D's rows";
}

/* ---- Handles ---- */

/* Alone, a handle holds nothing: each call works on the current device. */
static char own_handle;

static cublas_status create_own(void **handle)
{
    if (!handle)
        return CUBLAS_INVALID_VALUE;
    *handle = cublas_current_device() ? &own_handle : NULL;
    return *handle ? CUBLAS_SUCCESS : CUBLAS_NOT_INITIALIZED;
}

GEMMLET_API cublas_status cublasLtCreate(void **handle)
{
    cublas_status status = REAL_OR(create_own(handle), cublasLtCreate, NULL, handle);
    if (status == CUBLAS_SUCCESS)
        cublas_current_device(); /* which opens it now, and not in the first product */
    return status;
}

GEMMLET_API cublas_status cublasLtDestroy(void *handle)
{
    return handle == &own_handle ? CUBLAS_SUCCESS
                                 : REAL_OR(CUBLAS_INVALID_VALUE, cublasLtDestroy, NULL, handle);
}

/* ---- Products ---- */

/* The real cuBLASLt may have been loaded after some of these were made, and could not read ours. A handle of
 * cuBLAS's serves as one of cuBLASLt's. */
static bool all_are_real(const void *handle, const void *product, const void *const matrices[MATRICES])
{
    struct cublas_state classic = cublas_recall(handle);
    bool own = handle == &own_handle || (classic.device && !classic.real) || lt_is_own(LT_PRODUCT, product);
    for (int i = 0; i < MATRICES; i++)
        own = own || lt_is_own(LT_MATRIX, matrices[i]);
    return !own;
}

static struct cublas_call call_of(shim_function real, const void *handle, const void *described,
                                  const void *const layouts[MATRICES], const void *const data[MATRICES])
{
    struct cublas_call call = {.state.real = real && all_are_real(handle, described, layouts),
                               .is_light = true};
    struct lt_product product;
    struct lt_matrix matrices[MATRICES];
    bool readable = lt_read(LT_PRODUCT, described, real, &product);
    for (int i = 0; i < MATRICES; i++) {
        if (i == D && layouts[D] == layouts[C]) /* as is usual */
            matrices[D] = matrices[C];
        else
            readable = lt_read(LT_MATRIX, layouts[i], real, &matrices[i]) && readable;
    }
    call.state.device = handle ? cublas_current_device() : NULL;
    if (call.state.real)
        call.state.device = cublas_if_current(call.state.device);
    call.state.pointer_mode = product.pointer_mode;
    call.state.sm_target = product.sm_target;
    call.compute = product.compute;
    call.accumulates_fast = product.fast_accumulation;
    take_matrices(&call, &product, matrices, data);
    take_scales(&call, &product);
    take_epilogue(&call, &product);
    if (lt_scales_blocks(product.a_scale_mode) || lt_scales_blocks(product.b_scale_mode))
        lt_take_block_scales(&call, &product);
    if (lt_has_met_the_unknown())
        call.obstacle = "the program has set an attribute that gemmlet does not know";
    if (!readable)
        call.fault = "a descriptor is missing, or was not made by the calls for its kind";
    return call;
}

/* NVIDIA's own libraries make descriptors by private means, and cuBLAS brings back calls that were passed on.
 */
static bool is_the_vendors(const void *caller)
{
    shim_function within = (shim_function)(uintptr_t)caller;
    return shim_beside("cublasCreate_v2", within) || shim_beside("cublasLtCreate", within);
}

GEMMLET_API cublas_status cublasLtMatmul(void *handle, const void *product, const void *alpha, const void *a,
                                         const void *a_layout, const void *b, const void *b_layout,
                                         const void *beta, const void *c, const void *c_layout, void *d,
                                         const void *d_layout, const void *algorithm, void *workspace,
                                         size_t workspace_bytes, void *stream)
{
    static struct shim_symbol symbol = {"cublasLtMatmul", NULL};
    shim_function real = cublas_next(&symbol, NULL, SHIM_CALLER);
    if (!real || !is_the_vendors(SHIM_CALLER)) {
        struct cublas_call call =
            call_of(real, handle, product, (const void *[]){a_layout, b_layout, c_layout, d_layout},
                    (const void *[]){a, b, c, d});
        call.alpha = alpha;
        call.beta = beta;
        call.state.stream = stream;
        call.state.workspace = (struct cublas_workspace){workspace, workspace ? workspace_bytes : 0, 0};
        cublas_status status = cublas_serve(&call);
        if (status != PASS_ON || !real)
            return status;
    }
    return ((__typeof__(&cublasLtMatmul))real)(handle, product, alpha, a, a_layout, b, b_layout, beta, c,
                                               c_layout, d, d_layout, algorithm, workspace, workspace_bytes,
                                               stream);
}

struct heuristic {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int status;
    float waves;
    int reserved[4];
};

/* Alone there is one algorithm, the planner's. In front of cuBLASLt they are its own, so that any call can be
 * passed on. */
GEMMLET_API cublas_status cublasLtMatmulAlgoGetHeuristic(void *handle, const void *product,
                                                         const void *a_layout, const void *b_layout,
                                                         const void *c_layout, const void *d_layout,
                                                         const void *preferred, int room,
                                                         struct heuristic *results, int *count)
{
    static struct shim_symbol symbol = {"cublasLtMatmulAlgoGetHeuristic", NULL};
    shim_function real = cublas_next(&symbol, NULL, SHIM_CALLER);
    const void *const layouts[] = {a_layout, b_layout, c_layout, d_layout};
    if (real && all_are_real(handle, product, layouts) && !lt_is_own(LT_PREFERENCE, preferred))
        return ((__typeof__(&cublasLtMatmulAlgoGetHeuristic))real)(
            handle, product, a_layout, b_layout, c_layout, d_layout, preferred, room, results, count);
    struct lt_preference preference;
    if (!lt_read(LT_PREFERENCE, preferred, real, &preference) || room < 1 || !results || !count)
        return CUBLAS_INVALID_VALUE;
    struct cublas_call call = call_of(real, handle, product, layouts, (const void *[MATRICES]){NULL});
    size_t wanted = 0;
    call.state.real = false;
    cublas_status status = cublas_prepare(&call, &wanted);
    *results =
        (struct heuristic){.workspace_bytes = wanted <= preference.workspace_bytes ? wanted : 0, status, 1};
    *count = status == CUBLAS_SUCCESS;
    return status;
}
