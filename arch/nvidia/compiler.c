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

static bool open_nvrtc(void)
{
    const char *const *sonames = NAMES("libnvrtc.so.13", "libnvrtc.so.12");
    void *library = library_open(sonames, NAMES("CUDA_HOME", "CUDA_PATH"), "/usr/local/cuda");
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

    /* NVRTC opens its builtins by their bare name, which finds them outside the loader's path only if they
     * are already open. If they are not beside it, that search may still succeed. */
    char real[PATH_MAX], path[PATH_MAX + 64];
    if (library_path(library, real)) {
        snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", dirname(real), major, minor);
        dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    }
    return true;
}

static bool knows(struct arch_target_info target)
{
    for (size_t i = 0; target.vendor == ARCH_NVIDIA && i < COUNT_OF(capabilities); i++)
        if (capabilities[i] == strtol(target.name + strlen("sm_"), NULL, 10))
            return true;
    return false;
}

gemmlet_status arch_nvrtc(enum arch_target target, struct rtc_setup *setup)
{
    if (!library_start(&started, open_nvrtc))
        return UNSUPPORTED(
            "NVRTC is not available (%s); install the CUDA toolkit, 12.0 or later, or set CUDA_HOME to it",
            gemmlet_last_error());
    struct arch_target_info info = arch_target_describe(target);
    if (!knows(info))
        return UNSUPPORTED("%s cannot compile for %s; install a toolkit that can%s", name, info.name,
                           info.vendor == ARCH_NVIDIA && info.parent != target
                               ? ", or open the device as cuda:0:sm_80"
                               : "");
    if ((info.features & ARCH_CLUSTERS) && major == 12 && minor == 0)
        return UNSUPPORTED("%s cannot compile for %s, for want of st.async; install CUDA 12.1 or later", name,
                           info.name);

    /* The third and fourth are for a user's plain C: it runs on the device, and is not contracted. From 12.9
     * NVRTC has a cache, which starts the driver, and whose hits come without ptxas's report. */
    *setup = (struct rtc_setup){&nvrtc.rtc, name,
                                .options = {setup->target_option, "--std=c++20",
                                            "--device-as-default-execution-space", "--fmad=false",
                                            "--ptxas-options=--verbose",
                                            major > 12 || minor >= 9 ? "--no-cache" : NULL}};
    snprintf(setup->target_option, sizeof setup->target_option, "--gpu-architecture=%s", info.name);
    return GEMMLET_OK;
}

/* ---- The version of PTX. A driver refuses a later one than its own, and NVRTC writes its toolkit's whatever
 * the kernel needs. ---- */

enum {
    KERNELS_NEED = 74,        /* for ld's hints to the caches */
    OLDEST_DRIVER_TAKES = 80, /* 525 */
    FP8_NEEDS = 84,           /* 550 */
    /* What later toolkits make of plain C is unknown. To raise this, run drivers.cuda.ptx with one. */
    NEWEST_CHECKED = 95
};

int arch_ptx_version(enum arch_target target, const char *user_text)
{
    /* Assembly and intrinsics may be of any version. */
    if (target > ARCH_SM_89 || (user_text && (strstr(user_text, "asm") || strstr(user_text, "__"))))
        return 0;
    return target == ARCH_SM_89 ? FP8_NEEDS : user_text ? OLDEST_DRIVER_TAKES : KERNELS_NEED;
}

void arch_ptx_relabel(char *ptx, int version)
{
    static const char directive[] = "\n.version ";
    char *label = strstr(ptx, directive);
    if (!label || version == 0)
        return;
    label += strlen(directive);
    char *end;
    long given = 10 * strtol(label, &end, 10);
    given += *end == '.' ? strtol(end + 1, &end, 10) : 0;
    if (end - label != 3 || given <= version || given > NEWEST_CHECKED)
        return;
    label[0] = (char)('0' + version / 10);
    label[2] = (char)('0' + version % 10);

    /* This pragma is of version 8.3, and only tells ptxas which bytes of a load go unused. */
    for (char *at = label; (at = strstr(at, ".pragma \"used_bytes_mask "));)
        memset(at, ' ', strcspn(at, "\n"));
}
