/* hipRTC, which compiles AMD kernels at run time. */
#include "arch/host/compiler.h"
#include "arch/host/gpu_api.h"
#include "core/arithmetic.h"
#include "core/library.h"
#include "core/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Constant once open_hiprtc has succeeded. */
static struct rtc_api hiprtc;
static _Atomic bool started;
static char name[NAME_MAX + 32];

/* The targets that hipRTC has been seen to compile for. */
static _Atomic bool known[ARCH_TARGET_COUNT];

static bool open_hiprtc(void)
{
    /* Early versions of ROCm 5 keep hipRTC inside the runtime. */
    void *library =
        library_open(NAMES("libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5", "libamdhip64.so.5"),
                     NAMES("ROCM_PATH"), "/opt/rocm");
#define SYMBOL(member, cuda, symbol) {#symbol, &hiprtc.member},
    static const struct library_symbol symbols[] = {RTC_SYMBOLS(SYMBOL)};
    if (!library || !library_bind(library, symbols, COUNT_OF(symbols)))
        return false;

    /* hiprtcVersion stays the same from release to release, but the file's name has the whole version. */
    int major = 0, minor = 0;
    char path[PATH_MAX];
    if (hiprtc.version(&major, &minor) != GPU_SUCCESS || !library_path(library, path))
        return FAIL(false, "it does not give its version");
    snprintf(name, sizeof name, "hipRTC %d.%d (%s)", major, minor, basename(path));
    return true;
}

gemmlet_status arch_hiprtc(enum arch_target target, struct rtc_setup *setup)
{
    if (!library_start(&started, open_hiprtc))
        return UNSUPPORTED("hipRTC is not available (%s); install ROCm 5.2 or later, or set ROCM_PATH to it",
                           gemmlet_last_error());
    struct arch_target_info info = arch_target_describe(target);
    if (info.vendor != ARCH_AMD)
        return UNSUPPORTED("%s cannot compile for %s", name, info.name);
    /* Given a target that it does not know, ROCm 5's compiler aborts the process. */
    if (strstr(name, ".so.5") && target > ARCH_GFX90A)
        return UNSUPPORTED("%s is too old for %s; install ROCm 6 or later", name, info.name);

    *setup = (struct rtc_setup){.api = &hiprtc,
                                .name = name,
                                .options = {setup->target_option, "-std=c++17", "-O3", "-ffp-contract=off"}};
    snprintf(setup->target_option, sizeof setup->target_option, "--offload-arch=%s", info.name);
    if (known[target])
        return GEMMLET_OK;

    /* hipRTC has no list of its targets, so this tries an empty kernel. */
    struct arch_compiled empty = {0};
    gemmlet_status status = rtc_compile(setup, "extern \"C\" __attribute__((global)) void f() {}", &empty);
    free(empty.binary);
    free(empty.log);
    if (status != GEMMLET_OK && status != GEMMLET_ERROR_MEMORY)
        return UNSUPPORTED("install a ROCm whose hipRTC can compile for %s: %s", info.name,
                           gemmlet_last_error());
    known[target] = status == GEMMLET_OK;
    return status;
}
