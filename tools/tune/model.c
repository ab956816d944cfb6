/* What the planner and its cost model make of a shape, without running anything. */
#include "tools/tune/model.h"

#include <math.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/api/validate.h"

static gemmlet_status problem_of(gemmlet_device *device, const struct shape *shape, struct problem *problem)
{
    gemmlet_args args = shape_call(shape, device->target);
    return problem_from_call(device, shape->batch, 1, args.addend.type != 0, &args, false, problem);
}

gemmlet_status model_complex_plan(gemmlet_device *device, const struct shape *shape, int64_t scratch_limit,
                                  const char *forced, struct complex_plan *plan)
{
    struct problem problem;
    TRY(problem_of(device, shape, &problem));
    TRY(complex_choose(device, &problem, scratch_limit, forced, true, plan));
    if (plan->direct)
        return UNSUPPORTED(
            "with %lld bytes of workspace, a complex product is summed element by element, and has no configuration",
            (long long)scratch_limit);
    return GEMMLET_OK;
}

double model_products(const struct shape *shape, const struct plan_key *key)
{
    double each = 2 * (double)key->m * (double)key->n * (double)key->k * (double)key->count;
    return number_is_complex(shape->type.input) ? shape_flops(shape) / each : 1;
}

gemmlet_status model_plan_key(gemmlet_device *device, const struct shape *shape, int64_t scratch_limit,
                              struct plan_key *plan_key)
{
    if (number_is_complex(shape->type.input)) {
        struct complex_plan plan;
        TRY(model_complex_plan(device, shape, scratch_limit, NULL, &plan));
        *plan_key = plan.key;
        plan_key->scratch_limit = min64(plan.key.scratch_limit, scratch_limit - plan.real_at);
        return GEMMLET_OK;
    }
    struct problem problem;
    TRY(problem_of(device, shape, &problem));
    *plan_key = plan_key_of(&problem, scratch_limit);
    return GEMMLET_OK;
}

bool model_built_in(const gemmlet_device *device, const struct plan_key *plan_key,
                    const struct config *config)
{
    struct draft p;
    return draft_plan(device, plan_key, config, &p) == GEMMLET_OK &&
           kernels_built_in(device, config, &p.variant);
}

double model_hertz(const gemmlet_device *device)
{
    const struct arch_driver *driver = device->arch->driver;
    struct arch_device_info info;
    int count;
    if (device->form == ARCH_FORM_HOST || driver->count(&count) != GEMMLET_OK)
        return NAN;
    for (int i = 0; i < count; i++)
        if (driver->describe(i, &info) == GEMMLET_OK && strcmp(info.name, device->arch->info.name) == 0)
            return info.clock_hertz > 0 ? info.clock_hertz : NAN;
    return NAN;
}
