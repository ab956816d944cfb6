/* NVRTC, which compiles every NVIDIA kernel, for the build and at run time alike. */
#include "arch/host/rtc.h"
#include "arch/nvidia/cuda_api.h"
#include "core/arithmetic.h"
#include "core/library.h"
#include "core/status.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Constant once open_nvrtc has succeeded. */
static struct nvrtc_api nvrtc;
static int major, minor, capabilities[128];
static bool started;
static char name[32];

/* NVRTC opens its builtins by their bare name, which finds them outside the loader's path only if they
 * are already open. If they are not beside it, that search may still succeed. */
static void open_builtins(void *library)
{
    char folder[PATH_MAX], path[PATH_MAX + 64];
    char *slash = library_path(library, folder) ? strrchr(folder, '/') : NULL;
    if (slash) {
        *slash = '\0';
        snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", folder, major, minor);
        dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    }
}

static bool open_nvrtc(void)
{
    void *library = library_open(
        &(struct library_search){.sonames = (const char *[]){"libnvrtc.so.13", "libnvrtc.so.12", NULL},
                                 .variables = (const char *[]){"CUDA_HOME", "CUDA_PATH", NULL},
                                 .root = "/usr/local/cuda"});
#define SYMBOL(member, symbol) {#symbol, &nvrtc.member},
    static const struct library_symbol symbols[] = {NVRTC_SYMBOLS(SYMBOL)};
#undef SYMBOL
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
    if (target.vendor != ARCH_NVIDIA)
        return false;
    long capability = strtol(target.name + strlen("sm_"), NULL, 10);
    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        if (capabilities[i] == capability)
            return true;
    return false;
}

static gemmlet_status set_up(enum arch_target target, struct rtc_setup *setup)
{
    if (!rtc_start(&started, open_nvrtc))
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

    /* From 12.9 NVRTC has a cache, which starts the driver, and whose hits come without ptxas's report. */
    bool has_cache = major > 12 || minor >= 9;
    /* The middle two are for plain C of the user's: it runs on the device, and as elsewhere is not
     * contracted. */
    *setup =
        (struct rtc_setup){.api = &nvrtc.rtc,
                           .name = name,
                           .options = {"--std=c++20", "--device-as-default-execution-space", "--fmad=false",
                                       "--ptxas-options=--verbose", has_cache ? "--no-cache" : NULL}};
    snprintf(setup->target_option, sizeof setup->target_option, "--gpu-architecture=%s", info.name);
    return GEMMLET_OK;
}

const struct arch_compiler arch_nvrtc = {set_up};
