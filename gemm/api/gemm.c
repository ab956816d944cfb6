/* The product calls of the API: validate, plan, launch. */
#include <stdio.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/api/validate.h"
#include "gemm/module/kernels.h"
#include "gemm/plan/complex.h"
#include "gemm/tuning/log.h"

struct call {
    gemmlet_args args;
    struct problem problem;
    struct plan plan; /* of a complex product, only its configuration and its scratch bytes */
    struct complex_plan complex_plan;
};

static gemmlet_status read_call(gemmlet_device *device, int64_t count, double alpha, double beta,
                                const gemmlet_args *args, size_t args_size, bool has_data, struct call *call)
{
    NEED(device);
    TRY(read_args(args, args_size, &call->args));
    return problem_from_call(device, count, alpha, beta, &call->args, has_data, &call->problem);
}

/* Bytes from a workspace's start to its first aligned one. */
static size_t lead(const void *workspace)
{
    return -(uintptr_t)workspace % SCRATCH_ALIGNMENT;
}

static int64_t scratch_limit(const gemmlet_args *args)
{
    if (args->flags & GEMMLET_NO_SCRATCH)
        return 0;
    if (!args->workspace || args->workspace_size >= SCRATCH_CAP + lead(args->workspace))
        return SCRATCH_CAP;
    return max64(0, (int64_t)args->workspace_size - (int64_t)lead(args->workspace));
}

static gemmlet_status plan_call(gemmlet_device *device, struct call *call, int64_t limit, bool may_compile)
{
    struct code_wanted code = {.may_compile = may_compile};
    call->plan = (struct plan){0};
    if (call->args.epilogue_source || call->args.epilogue_name)
        TRY(user_code_number(device, &call->args, call->problem.type, may_compile, &code.custom));
    if (call->problem.count == 0)
        return call->args.config ? config_parse(call->args.config, &call->plan.config) : GEMMLET_OK;
    if (number_is_complex(call->problem.c.type)) {
        TRY(complex_choose(device, &call->problem, limit, call->args.config, may_compile,
                           &call->complex_plan));
        call->plan =
            (struct plan){call->complex_plan.config, .scratch_bytes = call->complex_plan.scratch_bytes};
        return GEMMLET_OK;
    }
    struct plan_key plan_key = plan_key_of(&call->problem, limit);
    return planner_choose(device, &plan_key, call->args.config, code, &call->plan, NULL);
}

static gemmlet_status launch_call(gemmlet_device *device, const struct call *call, char *scratch)
{
    if (number_is_complex(call->problem.c.type))
        return complex_launch(device, &call->complex_plan, &call->problem, scratch, call->args.stream);
    return launch_plan(device, &call->plan, &call->problem, scratch, 0, call->args.stream);
}

static gemmlet_status launch_with_scratch(gemmlet_device *device, struct call *call)
{
    const struct arch_driver *driver = device->arch->driver;
    void *scratch, *stream = call->args.stream;
    TRY(driver->scratch_take(device->arch, stream, (size_t)call->plan.scratch_bytes, &scratch));
    gemmlet_status status = launch_call(device, call, scratch);
    if (status != GEMMLET_OK) {
        char cause[STATUS_MESSAGE_SIZE];
        snprintf(cause, sizeof cause, "%s", gemmlet_last_error());
        driver->scratch_return(device->arch, stream, scratch);
        return FAIL(status, "%s", cause);
    }
    if (driver->scratch_return(device->arch, stream, scratch) != GEMMLET_OK)
        return FAIL(GEMMLET_ERROR_DRIVER, "%s; all of C is already written", gemmlet_last_error());
    return GEMMLET_OK;
}

/* Whether the call is C = C. */
static bool changes_nothing(const struct problem *p)
{
    return p->k == 0 && p->beta == 1 && p->beta_imag == 0 && !p->device_beta && !p->addend.type &&
           !p->activation && problem_terms(p) == TERM_ADDEND && !p->has_user_epilogue;
}

gemmlet_status gemmlet_gemm_sized(gemmlet_device *device, int64_t count, double alpha, double beta,
                                  const gemmlet_args *args, size_t args_size)
{
    struct call call;
    TRY(read_call(device, count, alpha, beta, args, args_size, true, &call));
    TRY(plan_call(device, &call, scratch_limit(&call.args), false));
    if (call.problem.count == 0 || changes_nothing(&call.problem))
        return GEMMLET_OK;
    if (device->logs && call.problem.k > 0)
        log_call(&call.problem);
    char *workspace = call.args.workspace;
    if (call.plan.scratch_bytes > 0 && !workspace)
        return launch_with_scratch(device, &call);
    char *scratch = call.plan.scratch_bytes > 0 ? workspace + lead(workspace) : NULL;
    return launch_call(device, &call, scratch);
}

/* Plans the call with a beta of 0 and with any other, and a complex one also with scalars that are not real.
 * Gives the scratch bytes that serve them all. */
static gemmlet_status plan_either_beta(gemmlet_device *device, struct call *call, int64_t limit,
                                       int64_t *bytes)
{
    *bytes = 0;
    for (int i = 0; i < 2 << number_is_complex(call->problem.c.type); i++) {
        call->problem.beta = i % 2 || call->args.device_beta;
        call->problem.alpha_imag = i >= 2;
        call->problem.beta_imag = 0;
        TRY(plan_call(device, call, limit, true));
        *bytes = max64(*bytes, call->plan.scratch_bytes);
    }
    return GEMMLET_OK;
}

gemmlet_status gemmlet_prepare_sized(gemmlet_device *device, int64_t count, const gemmlet_args *args,
                                     size_t args_size, size_t *workspace_size)
{
    struct call call;
    int64_t wanted;
    TRY(read_call(device, count, 1, 0, args, args_size, false, &call));
    TRY(plan_either_beta(device, &call, call.args.flags & GEMMLET_NO_SCRATCH ? 0 : SCRATCH_CAP, &wanted));
    if (workspace_size)
        *workspace_size = wanted > 0 ? (size_t)wanted + SCRATCH_ALIGNMENT : 0;
    /* A workspace of another size may call for another kernel. */
    if (call.args.workspace)
        TRY(plan_either_beta(device, &call, scratch_limit(&call.args), &wanted));
    if (!call.args.epilogue_source)
        return GEMMLET_OK;
    /* So may an alpha of 0. */
    TRY(read_call(device, count, 0, 0, args, args_size, false, &call));
    return plan_either_beta(device, &call, scratch_limit(&call.args), &wanted);
}

gemmlet_status gemmlet_chosen_config_sized(gemmlet_device *device, int64_t count, const gemmlet_args *args,
                                           size_t args_size, char config[GEMMLET_CONFIG_SIZE])
{
    struct call call;
    NEED(config);
    config[0] = '\0';
    TRY(read_call(device, count, 1, 0, args, args_size, false, &call));
    call.problem.beta = call.args.addend.type || call.args.device_beta;
    TRY(plan_call(device, &call, scratch_limit(&call.args), false));
    if (call.problem.count > 0 && call.plan.config.family)
        config_format(&call.plan.config, config);
    return GEMMLET_OK;
}
