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
