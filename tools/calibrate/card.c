/* Describes a GPU in a line, and gives an emulated device its properties. */
#include "tools/calibrate/card.h"

#include <stdio.h>
#include <string.h>

#include "core/status.h"

#define PROPERTIES \
    "SMs=%d shared_kib=%d l2_mib=%d bytes_per_second=%lg hertz=%lg clusters=%d,%d,%d,%d,%d,%d,%d"

void card_format(const gemmlet_device *device, double hertz, char line[CARD_TEXT_SIZE])
{
    const struct arch_device_info *info = &device->arch->info;
    const int *r = device->arch->resident_clusters;
    snprintf(line, CARD_TEXT_SIZE, "# emu:%s " PROPERTIES " (%.60s)",
             arch_target_describe(device->target).name, info->processors, info->block_shared_bytes >> 10,
             (int)(info->cache_bytes >> 20), info->memory_bytes_per_second, hertz, r[2], r[3], r[4], r[5],
             r[6], r[7], r[8], info->model);
}

gemmlet_status card_parse(const char *line, struct card *card)
{
    *card = (struct card){.emulator = ""};
    int *r = card->resident;
    // NOLINTNEXTLINE(cert-err34-c,bugprone-unchecked-string-to-number-conversion): card_format wrote them
    if (sscanf(line, "# %31s " PROPERTIES, card->emulator, &card->processors, &card->shared_kib,
               &card->cache_mib, &card->memory_bytes_per_second, &card->hertz, &r[2], &r[3], &r[4], &r[5],
               &r[6], &r[7], &r[8]) != 13)
        return FAIL(GEMMLET_ERROR_FILE, "the first line does not describe a GPU, as --measure does");
    return GEMMLET_OK;
}

gemmlet_device *card_open(const struct card *card)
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
    memcpy(device->arch->resident_clusters, card->resident, sizeof card->resident);
    return device;
}
