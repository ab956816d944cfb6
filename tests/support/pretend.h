/* Emulated devices that claim the properties of real GPUs. They serve to plan with, and run nothing. */
#ifndef GEMMLET_TESTS_SUPPORT_PRETEND_H
#define GEMMLET_TESTS_SUPPORT_PRETEND_H

#include "gemm/module/device.h"

struct card {
    const char *emulator;
    int processors;
    int shared_kib; /* for a block */
    int cache_mib;
    double memory_bytes_per_second;
    int resident[ARCH_MAX_CLUSTER + 1]; /* clusters of each size */
};

extern const struct card h100;

/* NULL if that fails. gemmlet_close closes it. */
gemmlet_device *pretend_open(const struct card *card);

#endif
