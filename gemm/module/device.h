/* What is behind a gemmlet_device. */
#ifndef GEMMLET_GEMM_MODULE_DEVICE_H
#define GEMMLET_GEMM_MODULE_DEVICE_H

#include <stdatomic.h>

#include "arch/driver.h"
#include "gemmlet.h"

struct gemmlet_device {
    struct arch_device *arch; /* arch->driver has streams, events and graphs */
    enum arch_target target;  /* whose kernels it runs */
    enum arch_form form;
    struct counters *counters;
    struct kernel_table *kernels;
    struct user_text *_Atomic texts; /* the epilogues that gemmlet_prepare has been given */
    struct plan_cache *plans;
    struct tuned *tuned;
    atomic_uint tunings; /* how often `tuned` has changed */
    bool logs;
};

#endif
