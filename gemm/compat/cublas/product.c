/* From a call of cuBLAS's or cuBLASLt's to a product of gemmlet's, and back to a status. */
#include "core/number.h"
#include "core/status.h"
#include "gemm/compat/cublas/cublas.h"

enum { AMPLE_WORKSPACE = 32 << 20 }; /* what cuBLAS's manual asks for on an H100 */

static void *past(const void *data, gemmlet_type type, int64_t elements)
{
    return data ? (void *)((uintptr_t)data + (uintptr_t)elements * gemmlet_type_size(type)) : NULL;
}

/* The arguments of one product of a strided batch. */
static gemmlet_args one_of(gemmlet_args args, int64_t index)
{
#define SKIP(x) (args.x.data = past(args.x.data, args.x.type, index * args.x.stride), args.x.stride = 0)
    SKIP(a), SKIP(b), SKIP(c), SKIP(addend), SKIP(save_z), SKIP(derivative_at), SKIP(bias_m);
#undef SKIP
    return args;
}

/* TF32 and split are only allowed, and not every GPU has them. */
static bool falls_back(struct cublas_call *call, gemmlet_status status)
{
    gemmlet_precision was = call->args.precision;
    bool may_pass_on = call->state.real && !(call->args.flags & GEMMLET_BATCH_INVARIANT);
    if (status != GEMMLET_ERROR_UNSUPPORTED || (was == GEMMLET_PRECISION_TF32 && may_pass_on))
        return false;
    call->args.precision = GEMMLET_PRECISION_FULL;
    return was != GEMMLET_PRECISION_FULL;
}

/* As one batch, or else with a launch for each batch index. */
static gemmlet_status enqueue(struct cublas_call *call, double alpha, double beta)
{
    int64_t count = cublas_has_odd_strides(call) ? 1 : call->count;
    for (int64_t index = 0; index < call->count; index += count) {
        gemmlet_status status;
        do {
            gemmlet_args args = count == 1 ? one_of(call->args, index) : call->args;
            status = gemmlet_gemm_batched(call->state.device, count, alpha, beta, &args);
        } while (falls_back(call, status));
        if (status != GEMMLET_OK)
            return index > 0 ? GEMMLET_ERROR_DRIVER : status; /* the one status that lets C have changed */
    }
    return GEMMLET_OK;
}

/* cuBLASLt's C may be NULL, and then a beta on the device can only be 0. */
static bool has_no_c(const struct cublas_call *call)
{
    return call->is_light && !call->args.addend.data;
}

/* A product of no depth is its addend, in C's type. */
static gemmlet_status widen(const struct cublas_state *state, float *to, const void *half)
{
    gemmlet_input none = {NULL, GEMMLET_F16, GEMMLET_ROW_MAJOR, 0, 0};
    gemmlet_args args = {.m = 1, .n = 1, .a = none, .b = none, .stream = state->stream};
    args.c = (gemmlet_output){to, GEMMLET_F32, GEMMLET_ROW_MAJOR, 0, 0};
    args.addend = (gemmlet_input){half, GEMMLET_F16, GEMMLET_ROW_MAJOR, 0, 0};
    return gemmlet_gemm(state->device, 0, 1, &args);
}

/* The kernels read no f16 alpha or beta, so these are first widened in scratch memory. */
static gemmlet_status enqueue_with_device_halves(struct cublas_call *call)
{
    struct arch_device *arch = call->state.device->arch;
    void *scratch;
    TRY(arch->driver->scratch_take(arch, call->state.stream, 2 * sizeof(float), &scratch));
    float *alpha = scratch, *beta = alpha + 1;
    call->args.device_alpha = alpha;
    call->args.device_beta = has_no_c(call) ? NULL : beta;
    gemmlet_status status = widen(&call->state, alpha, call->alpha);
    status = status == GEMMLET_OK ? widen(&call->state, beta, call->beta) : status;
    status = status == GEMMLET_OK ? enqueue(call, 0, 0) : status;
    bool returned = arch->driver->scratch_return(arch, call->state.stream, scratch) == GEMMLET_OK;
    return status == GEMMLET_OK && !returned ? GEMMLET_ERROR_DRIVER : status; /* since C has changed */
}

/* Never promises GEMMLET_ALIGNED_POINTERS: for these calls, cuBLAS's manual does not demand 16 bytes. */
static void take_settings(struct cublas_call *call)
{
    gemmlet_args *args = &call->args;
    args->stream = call->state.stream;
    args->workspace = call->state.workspace.memory;
    args->workspace_size = call->state.workspace.bytes;
    args->flags |= call->state.workspace.flags;
    args->sm_limit = call->state.sm_target;
}

/* Sets `beta`'s two parts if that is on the host. */
static gemmlet_status multiply(struct cublas_call *call, double beta[2])
{
    gemmlet_args *args = &call->args;
    gemmlet_type type = cublas_scalar_type(call), wide = number_is_complex(type) ? GEMMLET_CF64 : GEMMLET_F64;
    double alpha[2] = {0};
    if (call->state.pointer_mode == CUBLAS_POINTERS_ON_HOST) {
        TRY(gemmlet_convert(alpha, wide, call->alpha, type, 1));
        TRY(gemmlet_convert(beta, wide, call->beta, type, 1));
        args->alpha_imag = alpha[1];
        args->beta_imag = beta[1];
    } else if (type == GEMMLET_F16) {
        return enqueue_with_device_halves(call);
    } else {
        args->device_alpha = call->alpha;
        args->device_beta = has_no_c(call) ? NULL : call->beta;
    }
    return enqueue(call, alpha[0], beta[0]);
}

/* cuBLASLt's callers often give it little workspace, so the device's own scratch memory is tried first. */
static gemmlet_status multiply_with_room(struct cublas_call *call, double beta[2])
{
    take_settings(call);
    if (call->is_light && call->args.workspace_size < AMPLE_WORKSPACE) {
        struct cublas_call pooled = *call;
        pooled.args.workspace = NULL;
        pooled.args.workspace_size = 0;
        gemmlet_status status = multiply(&pooled, beta);
        if (status != GEMMLET_ERROR_MEMORY) {
            *call = pooled;
            return status;
        }
        call->args.flags |= call->args.workspace_size ? 0 : GEMMLET_NO_SCRATCH;
    }
    return multiply(call, beta);
}

/* After a failed launch, cuBLAS may start again only if C's old contents are not needed, or are intact. They
 * are if this plan's kernels cannot even be loaded; gemmlet_prepare would ask about another plan too. */
static bool may_start_again(struct cublas_call *call, double beta)
{
    gemmlet_args *args = &call->args;
    char config[GEMMLET_CONFIG_SIZE];
    /* An addend asks for the plan of a beta that is not 0. */
    if (!call->is_light)
        args->addend =
            (gemmlet_input){args->c.data, args->c.type, args->c.layout, args->c.ld, args->c.stride};
    return (beta == 0 && args->beta_imag == 0 && call->state.pointer_mode == CUBLAS_POINTERS_ON_HOST &&
            !args->derivative_at.type) ||
           (!cublas_has_odd_strides(call) &&
            gemmlet_chosen_config(call->state.device, call->count, args, config) != GEMMLET_OK);
}

static cublas_status status_of(gemmlet_status status)
{
    return status == GEMMLET_OK                  ? CUBLAS_SUCCESS
           : status == GEMMLET_ERROR_ARGUMENT    ? CUBLAS_INVALID_VALUE
           : status == GEMMLET_ERROR_UNSUPPORTED ? CUBLAS_NOT_SUPPORTED
           : status == GEMMLET_ERROR_MEMORY      ? CUBLAS_ALLOC_FAILED
                                                 : CUBLAS_EXECUTION_FAILED;
}

cublas_status cublas_serve(struct cublas_call *call)
{
    const char *why;
    double beta[2] = {0};
    cublas_status status = cublas_check(call, &why);
    if (status == CUBLAS_SUCCESS && call->args.m > 0 && call->args.n > 0 && call->count > 0) {
        bool has_scalars = call->alpha && call->beta;
        status = has_scalars ? status_of(multiply_with_room(call, beta)) : CUBLAS_INVALID_VALUE;
        why = has_scalars ? gemmlet_last_error() : "alpha or beta is NULL";
    }
    shim_count(status == CUBLAS_SUCCESS ? NULL : why);
    if (status == CUBLAS_EXECUTION_FAILED)
        shim_say(SHIM_WARNING, "a product failed: %s", why);
    bool passes_on = status != CUBLAS_SUCCESS && call->state.real &&
                     (status != CUBLAS_EXECUTION_FAILED || may_start_again(call, beta[0]));
    return passes_on ? PASS_ON : status;
}

cublas_status cublas_prepare(struct cublas_call *call, size_t *workspace_bytes)
{
    const char *why;
    cublas_status checked = cublas_check(call, &why);
    gemmlet_status status = GEMMLET_OK;
    if (checked == CUBLAS_SUCCESS) {
        take_settings(call);
        int64_t count = cublas_has_odd_strides(call) ? 1 : call->count;
        call->args = count == 1 ? one_of(call->args, 0) : call->args;
        do
            status = gemmlet_prepare(call->state.device, count, &call->args, workspace_bytes);
        while (falls_back(call, status));
    }
    if (checked != CUBLAS_SUCCESS || status != GEMMLET_OK)
        shim_say(SHIM_REASON, "offering no algorithm: %s", why ? why : gemmlet_last_error());
    return checked != CUBLAS_SUCCESS ? checked : status_of(status);
}
