/* A device set up for timing: its stream, workspace, helper kernels and peer, kept from shape to shape. */
#include "tools/timing/timer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/module/device.h"
#include "tools/check/filler.h"
#include "tools/timing/spacer.h"

enum {
    CACHE_MULTIPLE = 3,
    ARENA_SHARE = 8 /* the arena keeps at most this fraction of the device's memory */
};

static const struct timing_plan usual_plan = {3e-3, 11, TIMING_MOST_CALLS}, quick_plan = {0.5e-3, 3, 64};

static gemmlet_status open_helpers(struct timer *timer)
{
    gemmlet_device *device = timer->device;
    struct method *method = &timer->method;
    bool emulated = device->form == ARCH_FORM_HOST;
    if (method->neighbour_sms && emulated)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED,
                    "--neighbour needs a GPU: the emulator runs one kernel at a time");
    if (method->neighbour_sms)
        TRY(neighbour_open(device, method->neighbour_sms, &timer->neighbour));
    gemmlet_status status = method->back_to_back ? GEMMLET_OK : spacer_open(device, &timer->spacer);
    if (!helpers_run_on(device)) {
        if (!method->back_to_back)
            fprintf(stderr, "Calls are timed back to back, since %s.\n", gemmlet_last_error());
        method->back_to_back = true;
        return GEMMLET_OK;
    }
    /* The host fills the emulator's memory faster than an emulated kernel does. */
    return status != GEMMLET_OK || emulated ? status : filler_open(device, &timer->filler);
}

static gemmlet_status equip(struct timer *timer)
{
    struct arch_device *arch = timer->device->arch;
    TRY(gemmlet_describe(timer->device, &timer->info));
    /* The emulator has no cache to defeat and no clock to settle. It finds more stray accesses with no arena.
     */
    timer->plan = timer->info.emulated ? (struct timing_plan){0, 1, TIMING_MOST_CALLS} : usual_plan;
    timer->rotation_bytes = timer->info.emulated ? 0 : CACHE_MULTIPLE * arch->info.cache_bytes;
    timer->arena = calloc(1, sizeof *timer->arena);
    if (!timer->arena)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for an arena");
    timer->arena->most = timer->info.emulated ? 0 : (size_t)arch->info.memory_bytes / ARENA_SHARE;
    TRY(arch->driver->stream_create(arch, &timer->stream));
    TRY(open_helpers(timer));
    /* A workspace of no bytes still has an address, or gemmlet would take scratch memory of its own. */
    return gemmlet_alloc(timer->device, (size_t)max64(timer->method.workspace_bytes, 1), &timer->workspace);
}

gemmlet_status timer_open(const char *device, struct method method, struct timer *timer)
{
    *timer = (struct timer){
        .method = method, .finalists = 3, .sampled_lines = 64, .alpha = 1, .beta = NAN, .seed = 1};
    TRY(gemmlet_open(device, &timer->device));
    gemmlet_status status = equip(timer);
    if (status != GEMMLET_OK)
        timer_close(timer);
    return status;
}

void timer_hurry(struct timer *timer)
{
    if (!timer->info.emulated)
        timer->plan = quick_plan;
    timer->finalists = 2;
    timer->sampled_lines = 16;
}

void timer_close(struct timer *timer)
{
    if (timer->peer)
        timer->peer->close(timer->peer);
    neighbour_close(&timer->neighbour);
    helper_close(&timer->spacer);
    helper_close(&timer->filler);
    if (timer->arena)
        arena_free(timer->arena, timer->device->arch);
    free(timer->arena);
    if (timer->workspace)
        gemmlet_free(timer->device, timer->workspace);
    if (timer->stream)
        timer->device->arch->driver->stream_destroy(timer->device->arch, timer->stream);
    gemmlet_close(timer->device);
    *timer = (struct timer){0};
}

double timer_beta(const struct timer *timer, const struct shape *shape)
{
    return isnan(timer->beta) ? (shape->epilogue.terms & TERM_ADDEND) != 0 : timer->beta;
}

struct product timer_product(const struct timer *timer, const struct shape *shape, gemmlet_args args)
{
    args.stream = timer->stream;
    args.workspace = timer->workspace;
    args.workspace_size = (size_t)timer->method.workspace_bytes;
    args.flags |= timer->flags;
    args.alpha_imag = timer->alpha_imag;
    args.beta_imag = timer->beta_imag;
    return (struct product){.args = args,
                            .count = shape->batch,
                            .alpha = timer->alpha,
                            .beta = timer_beta(timer, shape),
                            .has_misaligned_pointers = shape->pointers && shape->unaligned,
                            .idle_groups = shape_idle_groups(shape, timer->seed)};
}

double timer_floor(const struct timer *timer, const struct shape *shape)
{
    const double launch = 1.1e-6, flops = gemmlet_type_size(shape->type.input) == 1 ? 1400e12 : 760e12;
    double bandwidth = strstr(timer->info.model, "H200")   ? 4.4e12
                       : strstr(timer->info.model, "H100") ? 3.1e12
                                                           : 0;
    bool is_known = shape->type.scaling || (shape_axis(shape) && gemmlet_type_size(shape->type.input) == 2);
    if (!is_known || bandwidth == 0)
        return 0;
    return launch + fmax(shape_flops(shape) / flops, shape_traffic(shape, timer->seed) / bandwidth);
}
