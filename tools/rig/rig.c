/* Finds a device by name, and pairs kernels with the embedded code. */
#include "tools/rig/rig.h"

#include "core/arithmetic.h"
#include "core/status.h"

#include <string.h>

gemmlet_status rig_open(const char *name, struct arch_device **device)
{
    if (!name)
        return rig_open("cuda:0", device) == GEMMLET_OK ? GEMMLET_OK : rig_open("hip:0", device);

    const struct arch_driver *drivers[] = {&arch_cuda_driver, &arch_hip_driver, &arch_emu_driver};
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        if (strncmp(name, drivers[i]->name, strlen(drivers[i]->name)) != 0)
            continue;
        int count = 0;
        TRY(drivers[i]->count(&count));
        for (int index = 0; index < count; index++) {
            struct arch_device_info info;
            TRY(drivers[i]->describe(index, &info));
            if (strcmp(info.name, name) == 0)
                return drivers[i]->open(index, device);
        }
    }
    return FAIL(GEMMLET_ERROR_ARGUMENT,
                "no device is named \"%s\"; names look like cuda:0, hip:0 and emu:sm_80", name);
}

bool rig_runs(const struct arch_device *device, enum arch_target target)
{
    enum arch_form form = device->info.runs[target];
    return form == ARCH_FORM_HOST || (form != ARCH_FORM_NONE && rig_codes[target].start);
}

gemmlet_status rig_load(struct arch_device *device, struct arch_image image, struct arch_kernel **kernel)
{
    image.code = rig_codes[image.target].start;
    image.code_bytes = rig_codes[image.target].bytes;
    return device->driver->load(device, &image, kernel);
}
