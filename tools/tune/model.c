/* What the planner and its cost model make of a shape, without running anything. */
#include "tools/tune/model.h"

#include <math.h>
#include <string.h>

#include "core/status.h"
#include "gemm/family/variant.h"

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
    p->plan_key = plan_key_for(plan_key, config);
    TRY(variant_derive(config, device->target, (enum arch_type)plan_key->type, p->plan_key.a.by_rows,
                       p->plan_key.b.by_rows, &p->variant));
    const char *fault = plan_fit(device, &p->plan_key, config, &p->variant, &p->plan);
    if (fault)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "%s", fault);
    p->grid = grid_of(device, config, &p->variant, p->plan_key.m, p->plan_key.n, plan_key->count);
    p->cost = plan_cost(device, &p->plan_key, &p->variant, &p->plan);
    return GEMMLET_OK;
}

bool model_built_in(const gemmlet_device *device, const struct config *config, enum arch_type type)
{
    int count;
    const struct built_in_line *lines = kernels_catalogue(device, &count);
    for (int i = 0; i < count; i++)
        if ((lines[i].types >> type & 1) && config_same_kernel(&lines[i].config, config))
            return true;
    return false;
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
