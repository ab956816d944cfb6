/* The steps of a run-time compilation, which are the same for NVRTC and hipRTC. */
#ifndef GEMMLET_ARCH_RTC_H
#define GEMMLET_ARCH_RTC_H

#include "arch/compiler.h"
#include "arch/gpu_api.h"

/* A compiler, set up for one target. */
struct rtc_setup {
    const struct rtc_api *api;
    const char *name;       /* with the version */
    char target_option[48]; /* which comes first */
    const char *options[6]; /* the rest, up to the first NULL */
};

/* struct arch_compiler's functions. */
gemmlet_status rtc_identify(const struct rtc_setup *setup, char *text, size_t capacity);
gemmlet_status rtc_compile(const struct rtc_setup *setup, const char *source, struct arch_compiled *compiled);

#endif
