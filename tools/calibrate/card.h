/* A GPU's properties, and an emulated device that claims them. That serves to plan with, and runs nothing. */
#ifndef GEMMLET_TOOLS_CALIBRATE_CARD_H
#define GEMMLET_TOOLS_CALIBRATE_CARD_H

#include "gemm/module/device.h"

struct card {
    char emulator[32];
    int processors;
    int shared_kib; /* for a block */
    int cache_mib;
    double memory_bytes_per_second;
    int resident[ARCH_MAX_CLUSTER + 1]; /* clusters of each size */
    double hertz;
};

enum { CARD_TEXT_SIZE = 256 };

/* A line that describes the device, and the reading of one. */
void card_format(const gemmlet_device *device, double hertz, char line[CARD_TEXT_SIZE]);
gemmlet_status card_parse(const char *line, struct card *card);

/* NULL if that fails. gemmlet_close closes it. */
gemmlet_device *card_open(const struct card *card);

#endif
