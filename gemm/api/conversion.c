/* The checks of memory, and the launches, of the calls that prepare a product's inputs. */
#include "gemm/api/conversion.h"

#include "core/arithmetic.h"
#include "core/status.h"

gemmlet_status conversion_check(const gemmlet_device *device, const struct named_array *arrays, int count,
                                int outputs)
{
    struct arch_device *arch = device->arch;
    for (const struct named_array *array = arrays; array < arrays + count; array++) {
        size_t bytes = (size_t)array->footprint.bytes;
        if (bytes == 0)
            continue;
        if (!array->data)
            return REFUSE("%s is NULL", array->name);
        if ((uintptr_t)array->data % array->alignment != 0)
            return REFUSE("%s is %p, but must be aligned to %d bytes", array->name, array->data,
                          array->alignment);
        if (bytes > UINTPTR_MAX - (uintptr_t)array->data ||
            (arch->driver->owns && !arch->driver->owns(arch, array->data, bytes)))
            return REFUSE("%s is %p, but the %zu bytes there are not memory of device %s", array->name,
                          array->data, bytes, arch->info.name);
        for (const struct named_array *output = arrays; output < array && output < arrays + outputs; output++)
            if (footprints_overlap(&output->footprint, &array->footprint))
                return REFUSE("%s is %p, which makes it overlap %s at %p", output->name, output->data,
                              array->name, array->data);
    }
    return GEMMLET_OK;
}

gemmlet_status conversion_launch(gemmlet_device *device, enum small_id id, struct arch_launch launch,
                                 int64_t blocks, int64_t *first_block)
{
    const struct variant variant = small_variant(id);
    const struct kernel *kernel;
    TRY(kernel_get(device, NULL, &variant, false, &kernel));
    for (*first_block = 0; *first_block < blocks; *first_block += launch.blocks) {
        launch.blocks = (int)min64(blocks - *first_block, device->arch->info.max_blocks);
        TRY(device->arch->driver->launch(device->arch, kernel->loaded, &launch));
    }
    return GEMMLET_OK;
}
