/* What the planner and its cost model make of a shape, without running anything. */
#include "tools/tune/model.h"

#include <math.h>
#include <string.h>

#include "core/status.h"
#include "gemm/api/validate.h"

gemmlet_status model_plan_key(gemmlet_device *device, const struct shape *shape, int64_t scratch_limit,
                              struct plan_key *plan_key)
{
    gemmlet_args args = shape_args(shape);
    struct problem problem;
    TRY(problem_from_call(device, shape->batch, 1, args.addend.type != 0, &args, false, &problem));
    *plan_key = plan_key_of(&problem, scratch_limit);
    return GEMMLET_OK;
}

gemmlet_status model_predict(const gemmlet_device *device, const struct plan_key *plan_key,
                             const struct config *config, struct prediction *prediction)
{
    struct prediction *p = prediction;
    p->plan_key = plan_key_for(plan_key, config->swap);
    TRY(variant_for(&p->plan_key, config, device->target, &p->variant));
    const char *fault = plan_fit(device, &p->plan_key, config, &p->variant, &p->plan);
    if (fault)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "%s", fault);
    p->grid = grid_of(device->arch, config, &p->variant, p->plan_key.m, p->plan_key.n, plan_key->count);
    p->cost = plan_cost(device, &p->plan_key, &p->variant, &p->plan);
    return GEMMLET_OK;
}

bool model_built_in(const gemmlet_device *device, const struct plan_key *plan_key,
                    const struct config *config)
{
    struct prediction p;
    return model_predict(device, plan_key, config, &p) == GEMMLET_OK &&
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
