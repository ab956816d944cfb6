/* What makes gemmlet-rigged differ from gemmlet. The linker sends a few of the tuner's calls here, so that
 * candidates can misbehave and the emulator can pose as a GPU whose timings are known. $RIG holds the words
 * that turn each on. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/status.h"
#include "gemm/module/kernels.h"
#include "tools/common/compiler.h"
#include "tools/timing/timing.h"
#include "tools/tune/save.h"

/* Declares the linker's names for a function and for its stand-in. */
#define WRAP(name)                                                \
    extern __typeof__(name) real_##name __asm__("__real_" #name); \
    __typeof__(name) rigged_##name __asm__("__wrap_" #name)

WRAP(gemmlet_gemm_sized);
WRAP(gemmlet_prepare_sized);
WRAP(gemmlet_describe);
WRAP(kernels_can_compile);
WRAP(timing_compare);
WRAP(tuning_save);

/* With "bad", a candidate's band says what it does. */
enum { SKIPS_A_TILE = 2, FAULTS, DIES, HANGS, FAULTS_WHEN_TIMED, DOES_NOT_COMPILE };

enum { FINAL_ROUNDS = 11 };

static bool being_timed, poisoned;
static struct config latest;
static int64_t latest_m; /* of the product that was checked last */

static bool rigged(const char *word)
{
    const char *words = getenv("RIG");
    return words && strstr(words, word);
}

static int misdeed(const gemmlet_args *args)
{
    struct config config;
    return rigged("bad") && args->config && config_parse(args->config, &config) == GEMMLET_OK ? config.band
                                                                                              : 0;
}

gemmlet_status rigged_gemmlet_prepare_sized(gemmlet_device *device, int64_t count, const gemmlet_args *args,
                                            size_t args_size, size_t *workspace_size)
{
    if (misdeed(args) == DOES_NOT_COMPILE)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "ptxas said\n\"no\"");
    return real_gemmlet_prepare_sized(device, count, args, args_size, workspace_size);
}

gemmlet_status rigged_gemmlet_gemm_sized(gemmlet_device *device, int64_t count, double alpha, double beta,
                                         const gemmlet_args *args, size_t args_size)
{
    TRY(config_parse(args->config, &latest));
    int deed = misdeed(args);
    poisoned |= deed == FAULTS || (deed == FAULTS_WHEN_TIMED && being_timed);
    if (poisoned) /* for as long as the process lives, as on a GPU */
        return FAIL(GEMMLET_ERROR_DRIVER, "an illegal memory access was encountered");
    if (deed == DIES)
        raise(SIGKILL);
    if (deed == HANGS)
        for (;;)
            pause();
    gemmlet_args changed = *args;
    latest_m = being_timed ? latest_m : args->m;
    if (deed == SKIPS_A_TILE || (rigged("wrong-first") && latest.load_b == ARCH_LOAD_CS && args->m == 65))
        changed.m = (args->m - 1) / latest.tile_m * latest.tile_m;
    return being_timed ? GEMMLET_OK
                       : real_gemmlet_gemm_sized(device, count, alpha, beta, &changed, args_size);
}

gemmlet_status rigged_gemmlet_describe(const gemmlet_device *device, gemmlet_device_info *info)
{
    TRY(real_gemmlet_describe(device, info));
    info->emulated = !rigged("gpu");
    return GEMMLET_OK;
}

gemmlet_status rigged_kernels_can_compile(const gemmlet_device *device)
{
    return rigged("driver-only") ? FAIL(GEMMLET_ERROR_UNSUPPORTED, "NVRTC is not available")
                                 : real_kernels_can_compile(device);
}

/* One slope, down to warpgroup:tile=64x48x64,warps=4x1,stages=7,load_b=cs, which the cost model cannot see.
 * The bad candidates would be faster still. */
static double seconds_of(const struct config *c)
{
    double steps = 4 * (c->family != FAMILY_WARPGROUP) + fabs(log2(c->tile_m / 64.0)) +
                   fabs(log2(c->tile_n / 48.0)) + fabs(log2(c->stages / 7.0)) + (c->teams - 1) +
                   (c->load_b != ARCH_LOAD_CS) + (c->load_a != 0) + (c->store_c != 0) + c->swap +
                   (c->split - 1) + (c->cluster_m * c->cluster_n * c->cluster_k - 1);
    bool is_bad = rigged("bad") && c->band >= SKIPS_A_TILE && c->band <= DOES_NOT_COMPILE;
    return is_bad ? 1e-6 : 10e-6 * (1 + 0.2 * steps);
}

/* The fastest candidate is slow in a part of the range 65:128. */
static bool is_past_a_cliff(const struct config *c)
{
    return c->load_b == ARCH_LOAD_CS && ((rigged("cliff-first") && latest_m == 65) ||
                                         (rigged("cliff-inside") && latest_m > 65 && latest_m < 128));
}

gemmlet_status rigged_timing_compare(const struct rotation *rotation, struct surroundings surroundings,
                                     struct timing_plan plan, const struct routine *routines, int count,
                                     struct timing *timings)
{
    (void)rotation, (void)surroundings;
    gemmlet_status status = GEMMLET_OK;
    being_timed = true;
    for (int i = 0; i < count && status == GEMMLET_OK; i++) {
        status = routines[i].enqueue(routines[i].context, &(struct product){0});
        timings[i] = (struct timing){seconds_of(&latest), rigged("noisy") ? 10 : 0.001};
        if (i > 0 && is_past_a_cliff(&latest))
            timings[i].seconds = timings[0].seconds * 2;
        if (i > 0 && rigged("narrow"))
            timings[i].seconds = timings[0].seconds / 1.01;
        if (i > 0 && rigged("fluke") && plan.rounds >= FINAL_ROUNDS)
            timings[i].seconds = timings[0].seconds * 1.1;
    }
    being_timed = false;
    return status;
}

gemmlet_status rigged_tuning_save(const char *path, const gemmlet_device *device,
                                  const struct tuning_entry *entry)
{
    static int saved;
    TRY(real_tuning_save(path, device, entry));
    if (entry && ++saved == 3 && (rigged("kill") || rigged("ctrl-c")))
        raise(rigged("kill") ? SIGKILL : SIGINT);
    return GEMMLET_OK;
}
