/* What is behind a gemmlet_device. */
#ifndef GEMMLET_GEMM_MODULE_DEVICE_H
#define GEMMLET_GEMM_MODULE_DEVICE_H

#include <pthread.h>
#include <stdatomic.h>
#include <strings.h>

#include "arch/driver.h"

struct gemmlet_device {
    struct arch_device *arch; /* arch->driver has streams, events and graphs */
    enum arch_target target;  /* whose kernels it runs */
    enum arch_form form;
    const struct peaks *peaks;
    struct counters *counters;
    struct plan_cache *plans;
    struct built_in_line *lines; /* the catalogue's, for this target */
    int line_count;
    bool logs;

    pthread_mutex_t lock;    /* guards the next three */
    struct kernel *kernels;  /* a list of those that are loaded */
    struct user_text *texts; /* a list of the epilogues that gemmlet_prepare has been given */
    struct tuning *tuned;    /* one for each enum tuned_source */
    atomic_uint tunings;     /* how often `tuned` has changed */
};

static inline const char *target_name(enum arch_target target)
{
    return arch_target_describe(target).name;
}

/* In any letter case. ARCH_TARGET_COUNT if there is none. */
static inline enum arch_target target_named(const char *name)
{
    enum arch_target target = 0;
    while (target < ARCH_TARGET_COUNT && strcasecmp(name, target_name(target)) != 0)
        target++;
    return target;
}

#endif
