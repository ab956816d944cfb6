/* Opens an emulated device, replaces its properties, and has its kernel table made again. */
#include "tests/support/pretend.h"

#include "gemm/module/kernels.h"

const struct card h100 = {"emu:sm_90a", 132, 227, 50, 3.352e12, {0, 132, 66, 39, 30, 22, 17, 15, 15}};

static const struct card *opening;

static gemmlet_status resident_clusters(struct arch_device *device, const struct arch_kernel *kernel,
                                        int cluster, int *count)
{
    (void)device, (void)kernel;
    *count = opening->resident[cluster];
    return GEMMLET_OK;
}

gemmlet_device *pretend_open(const struct card *card)
{
    gemmlet_device *device;
    if (gemmlet_open(card->emulator, &device) != GEMMLET_OK)
        return NULL;
    struct arch_device_info *info = &device->arch->info;
    info->processors = card->processors;
    info->block_shared_bytes = card->shared_kib << 10;
    info->processor_shared_bytes = info->block_shared_bytes + info->reserved_shared_bytes;
    info->cache_bytes = (int64_t)card->cache_mib << 20;
    info->memory_bytes_per_second = card->memory_bytes_per_second;
    info->max_blocks = INT32_MAX;

    const struct arch_driver *own = device->arch->driver;
    struct arch_driver driver = *own;
    driver.resident_clusters = resident_clusters;
    opening = card;
    kernels_close(device);
    device->arch->driver = &driver;
    gemmlet_status status = kernels_open(device);
    device->arch->driver = own;
    if (status == GEMMLET_OK)
        return device;
    gemmlet_close(device);
    return NULL;
}
