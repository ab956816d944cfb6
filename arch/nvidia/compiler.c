/* NVRTC, which compiles every NVIDIA kernel, for the build and at run time alike. */
#include "arch/host/compiler.h"
#include "arch/nvidia/cuda_api.h"
#include "core/arithmetic.h"
#include "core/library.h"
#include "core/status.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Constant once open_nvrtc has succeeded. */
static struct nvrtc_api nvrtc;
static int major, minor, capabilities[128];
static _Atomic bool started;
static char name[32];

/* NVRTC opens its builtins by their bare name, which finds them outside the loader's path only if they
 * are already open. If they are not beside it, that search may still succeed. */
static void open_builtins(void *library)
{
    char folder[PATH_MAX], path[PATH_MAX + 64];
    if (!library_path(library, folder))
        return;
    snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", dirname(folder), major, minor);
    dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

static bool open_nvrtc(void)
{
    void *library = library_open(
        &(struct library_search){.sonames = (const char *[]){"libnvrtc.so.13", "libnvrtc.so.12", NULL},
                                 .variables = (const char *[]){"CUDA_HOME", "CUDA_PATH", NULL},
                                 .root = "/usr/local/cuda"});
#define COMMON_SYMBOL(member, symbol, hip) {#symbol, &nvrtc.rtc.member},
#define OWN_SYMBOL(member, symbol) {#symbol, &nvrtc.member},
    static const struct library_symbol symbols[] = {RTC_SYMBOLS(COMMON_SYMBOL) NVRTC_SYMBOLS(OWN_SYMBOL)};
    if (!library || !library_bind(library, symbols, COUNT_OF(symbols)))
        return false;
    int count = 0;
    if (nvrtc.rtc.version(&major, &minor) != GPU_SUCCESS || nvrtc.target_count(&count) != GPU_SUCCESS ||
        count > (int)COUNT_OF(capabilities) || nvrtc.targets(capabilities) != GPU_SUCCESS)
        return FAIL(false, "it does not give its version and targets");
    snprintf(name, sizeof name, "NVRTC %d.%d", major, minor);
    open_builtins(library);
    return true;
}

static bool knows(struct arch_target_info target)
{
    for (size_t i = 0; target.vendor == ARCH_NVIDIA && i < COUNT_OF(capabilities); i++)
        if (capabilities[i] == strtol(target.name + strlen("sm_"), NULL, 10))
            return true;
    return false;
}

static gemmlet_status set_up(enum arch_target target, struct rtc_setup *setup)
{
    if (!library_start(&started, open_nvrtc))
        return FAIL(
            GEMMLET_ERROR_UNSUPPORTED,
            "NVRTC is not available (%s); install the CUDA toolkit, 12.0 or later, or set CUDA_HOME to it",
            gemmlet_last_error());
    struct arch_target_info info = arch_target_describe(target);
    if (!knows(info))
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "%s cannot compile for %s; install a toolkit that can", name,
                    info.name);
    if ((info.features & ARCH_CLUSTERS) && major == 12 && minor == 0)
        return FAIL(
            GEMMLET_ERROR_UNSUPPORTED,
            "%s cannot compile for %s, since it lacks st.async; install the CUDA toolkit 12.1 or later", name,
            info.name);

    /* The third and fourth are for a user's plain C: it runs on the device, and is not contracted. From 12.9
     * NVRTC has a cache, which starts the driver, and whose hits come without ptxas's report. */
    *setup = (struct rtc_setup){.api = &nvrtc.rtc,
                                .name = name,
                                .options = {setup->target_option, "--std=c++20",
                                            "--device-as-default-execution-space", "--fmad=false",
                                            "--ptxas-options=--verbose",
                                            major > 12 || minor >= 9 ? "--no-cache" : NULL}};
    snprintf(setup->target_option, sizeof setup->target_option, "--gpu-architecture=%s", info.name);
    return GEMMLET_OK;
}

const struct arch_compiler arch_nvrtc = {set_up};
