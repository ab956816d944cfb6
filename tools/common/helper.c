/* Loads and launches the kernels that the build has embedded in the harness. */
#include "tools/common/helper.h"

#include "core/status.h"
#include "gemm/module/device.h"
#include "tools/rig/rig.h"

bool helpers_run_on(const gemmlet_device *device)
{
    return rig_runs(device->arch, device->target);
}

gemmlet_status helper_open(gemmlet_device *device, struct arch_image image, size_t bytes,
                           struct helper *helper)
{
    struct arch_device *arch = device->arch;
    *helper = (struct helper){.device = arch};
    if (!helpers_run_on(device))
        return FAIL(
            GEMMLET_ERROR_UNSUPPORTED,
            "this program lacks the kernel %s for %s; build it for that target, with nvcc for NVIDIA's",
            image.name, arch_target_describe(device->target).name);
    image.target = device->target;
    TRY(rig_load(arch, image, &helper->kernel));
    if (bytes == 0)
        return GEMMLET_OK;
    TRY(arch->driver->allocate(arch, bytes, &helper->memory));
    TRY(arch->driver->fill(arch, NULL, helper->memory, 0, bytes));
    return arch->driver->stream_sync(arch, NULL);
}

void helper_close(struct helper *helper)
{
    struct arch_device *arch = helper->device;
    if (helper->kernel) {
        arch->driver->wait(arch);
        arch->driver->unload(arch, helper->kernel);
    }
    if (helper->memory)
        arch->driver->release(arch, helper->memory);
    *helper = (struct helper){0};
}

gemmlet_status helper_launch(const struct helper *helper, void *stream, int blocks, const void *params,
                             size_t params_bytes)
{
    struct arch_launch launch = {
        .stream = stream, .blocks = blocks, .params = params, .params_bytes = params_bytes};
    return helper->device->driver->launch(helper->device, helper->kernel, &launch);
}
