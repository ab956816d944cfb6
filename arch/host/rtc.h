/* The steps of a run-time compilation, which are the same for NVRTC and hipRTC. */
#ifndef GEMMLET_ARCH_HOST_RTC_H
#define GEMMLET_ARCH_HOST_RTC_H

#include "arch/host/compiler.h"
#include "arch/host/gpu_api.h"

/* A compiler, set up for one target. */
struct rtc_setup {
    const struct rtc_api *api;
    const char *name;       /* with the version */
    char target_option[48]; /* which comes first */
    const char *options[6]; /* the rest, up to the first NULL */
};

/* What each vendor adds: opening its library, and its options for a target. */
struct arch_compiler {
    gemmlet_status (*set_up)(enum arch_target target, struct rtc_setup *setup);
};

/* Calls `open` unless it has succeeded before, which `started` records. A failure may pass, so none is kept.
 */
bool rtc_start(bool *started, bool (*open)(void));

/* arch_compile once the compiler is set up. `compiled` starts empty. */
gemmlet_status rtc_compile(const struct rtc_setup *setup, const char *source, struct arch_compiled *compiled);

#endif
