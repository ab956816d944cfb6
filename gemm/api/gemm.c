/* The product calls of the API: validate, plan, launch. */
#include <stdio.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/api/validate.h"
#include "gemm/module/kernels.h"
#include "gemm/plan/complex.h"
#include "gemm/tuning/log.h"

struct product_call {
    gemmlet_args args;
    struct problem problem;
    struct plan plan; /* of a complex product, only its configuration and its scratch bytes */
    struct complex_plan complex_plan;
};

static gemmlet_status read_args(const gemmlet_device *device, const gemmlet_args *args, size_t args_size,
                                gemmlet_args *copy)
{
    NEED(device);
    NEED(args);
    size_t first_size = offsetof(gemmlet_args, flags) + sizeof args->flags;
    return read_sized("args_size", "gemmlet_args", args, args_size, first_size, copy, sizeof *copy);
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

static gemmlet_status plan_call(gemmlet_device *device, struct product_call *call, int64_t limit,
                                bool may_compile)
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

static gemmlet_status launch_call(gemmlet_device *device, const struct product_call *call, char *scratch)
{
    bool wrote = false;
    void *stream = call->args.stream;
    gemmlet_status status =
        number_is_complex(call->problem.c.type)
            ? complex_launch(device, &call->complex_plan, &call->problem, scratch, stream, &wrote)
            : launch_plan(device, &call->plan, &call->problem, scratch, 0, stream, &wrote);
    if (status != GEMMLET_OK && wrote) /* any other status would say that C is as it was */
        return FAIL(GEMMLET_ERROR_DRIVER, "%s; part of C is already written", gemmlet_last_error());
    return status;
}

static gemmlet_status launch_with_scratch(gemmlet_device *device, struct product_call *call)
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
    struct product_call call;
    TRY(read_args(device, args, args_size, &call.args));
    TRY(problem_from_call(device, count, alpha, beta, &call.args, true, &call.problem));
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

/* Plans the call with a beta of 0 and with any other, and a complex one also with an alpha that is not real.
 * Each is restated afresh, since that drops what its scalars leave unread. Gives the scratch bytes that serve
 * them all. */
static gemmlet_status plan_either_beta(gemmlet_device *device, int64_t count, double alpha,
                                       struct product_call *call, int64_t limit, int64_t *bytes)
{
    *bytes = 0;
    for (int i = 0; i < 2 << number_is_complex(call->args.c.type); i++) {
        call->args.alpha_imag = i >= 2 ? alpha : 0;
        call->args.beta_imag = 0;
        TRY(problem_from_call(device, count, alpha, i % 2, &call->args, false, &call->problem));
        TRY(plan_call(device, call, limit, true));
        *bytes = max64(*bytes, call->plan.scratch_bytes);
    }
    return GEMMLET_OK;
}

gemmlet_status gemmlet_prepare_sized(gemmlet_device *device, int64_t count, const gemmlet_args *args,
                                     size_t args_size, size_t *workspace_size)
{
    struct product_call call;
    int64_t wanted;
    TRY(read_args(device, args, args_size, &call.args));
    TRY(problem_from_call(device, count, 1, 0, &call.args, false, &call.problem)); /* with its own scalars */
    int64_t ample = call.args.flags & GEMMLET_NO_SCRATCH ? 0 : SCRATCH_CAP, limit = scratch_limit(&call.args);
    TRY(plan_either_beta(device, count, 1, &call, ample, &wanted));
    if (workspace_size)
        *workspace_size = wanted > 0 ? (size_t)wanted + SCRATCH_ALIGNMENT : 0;
    /* A workspace of another size may call for another kernel. */
    if (call.args.workspace)
        TRY(plan_either_beta(device, count, 1, &call, limit, &wanted));
    if (!call.args.epilogue_source && !call.args.config)
        return GEMMLET_OK;
    /* So may an alpha of 0. A forced configuration that cannot serve that is refused only in such a call. */
    gemmlet_status status = plan_either_beta(device, count, 0, &call, limit, &wanted);
    return call.args.config && status == GEMMLET_ERROR_UNSUPPORTED ? GEMMLET_OK : status;
}

gemmlet_status gemmlet_chosen_config_sized(gemmlet_device *device, int64_t count, const gemmlet_args *args,
                                           size_t args_size, char config[GEMMLET_CONFIG_SIZE])
{
    struct product_call call;
    NEED(config);
    config[0] = '\0';
    TRY(read_args(device, args, args_size, &call.args));
    TRY(problem_from_call(device, count, 1, call.args.addend.type != 0, &call.args, false, &call.problem));
    TRY(plan_call(device, &call, scratch_limit(&call.args), false));
    if (call.problem.count > 0 && call.plan.config.family)
        config_format(&call.plan.config, config);
    return GEMMLET_OK;
}
