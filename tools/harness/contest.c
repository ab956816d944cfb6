/* Checks, then times, gemmlet's configurations and the peer on one shape at a time. */
#include "tools/harness/contest.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "gemm/module/device.h"
#include "tools/harness/filler.h"
#include "tools/harness/match.h"
#include "tools/harness/spacer.h"

enum {
    CACHE_MULTIPLE = 3,
    ARENA_SHARE = 8 /* the arena keeps at most this fraction of the device's memory */
};

static const struct timing_plan usual_plan = {3e-3, 11, TIMING_MOST_CALLS}, quick_plan = {0.5e-3, 3, 64};

static gemmlet_status open_helpers(struct contest *contest)
{
    gemmlet_device *device = contest->device;
    struct method *method = &contest->method;
    bool emulated = device->form == ARCH_FORM_HOST;
    if (method->neighbour_sms && emulated)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED,
                    "--neighbour needs a GPU: the emulator runs one kernel at a time");
    if (method->neighbour_sms)
        TRY(neighbour_open(device, method->neighbour_sms, &contest->neighbour));
    gemmlet_status status = method->back_to_back ? GEMMLET_OK : spacer_open(device, &contest->spacer);
    if (!helpers_run_on(device)) {
        if (!method->back_to_back)
            fprintf(stderr, "Calls are timed back to back, since %s.\n", gemmlet_last_error());
        method->back_to_back = true;
        return GEMMLET_OK;
    }
    /* The host fills the emulator's memory faster than an emulated kernel does. */
    return status != GEMMLET_OK || emulated ? status : filler_open(device, &contest->filler);
}

static gemmlet_status equip(struct contest *contest)
{
    struct arch_device *arch = contest->device->arch;
    TRY(gemmlet_describe(contest->device, &contest->info));
    /* The emulator has no cache to defeat and no clock to settle. It finds more stray accesses with no arena.
     */
    contest->plan = contest->info.emulated ? (struct timing_plan){0, 1, TIMING_MOST_CALLS} : usual_plan;
    contest->rotation_bytes = contest->info.emulated ? 0 : CACHE_MULTIPLE * arch->info.cache_bytes;
    contest->arena = calloc(1, sizeof *contest->arena);
    if (!contest->arena)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for an arena");
    contest->arena->most = contest->info.emulated ? 0 : (size_t)arch->info.memory_bytes / ARENA_SHARE;
    TRY(arch->driver->stream_create(arch, &contest->stream));
    TRY(open_helpers(contest));
    /* A workspace of no bytes still has an address, or gemmlet would take scratch memory of its own. */
    return gemmlet_alloc(contest->device, (size_t)max64(contest->method.workspace_bytes, 1),
                         &contest->workspace);
}

gemmlet_status contest_open(const char *device, struct method method, struct contest *contest)
{
    *contest = (struct contest){
        .method = method, .finalists = 3, .sampled_lines = 64, .alpha = 1, .beta = NAN, .seed = 1};
    TRY(gemmlet_open(device, &contest->device));
    gemmlet_status status = equip(contest);
    if (status != GEMMLET_OK)
        contest_close(contest);
    return status;
}

void contest_hurry(struct contest *contest)
{
    if (!contest->info.emulated)
        contest->plan = quick_plan;
    contest->finalists = 2;
    contest->sampled_lines = 16;
}

void contest_close(struct contest *contest)
{
    if (contest->peer)
        contest->peer->close(contest->peer);
    neighbour_close(&contest->neighbour);
    helper_close(&contest->spacer);
    helper_close(&contest->filler);
    if (contest->arena)
        arena_free(contest->arena, contest->device->arch);
    free(contest->arena);
    if (contest->workspace)
        gemmlet_free(contest->device, contest->workspace);
    if (contest->stream)
        contest->device->arch->driver->stream_destroy(contest->device->arch, contest->stream);
    gemmlet_close(contest->device);
    *contest = (struct contest){0};
}

double contest_beta(const struct contest *contest, const struct shape *shape)
{
    return isnan(contest->beta) ? (shape->epilogue.terms & TERM_ADDEND) != 0 : contest->beta;
}

static gemmlet_status play(const struct contest *contest, const struct shape *shape,
                           const char *const *configs, int count, struct result *results,
                           struct match **match)
{
    /* Before any matrix is filled, so that an unsupported shape costs nothing. */
    struct product product = contest_product(contest, shape, shape_args(shape));
    bool any = false;
    for (int i = 0; i < count; i++) {
        gemmlet_status status = product_prepare(contest->device, &product, configs[i]);
        any |= status == GEMMLET_OK;
        TRY(result_skip_if_refused(status, &results[i]));
    }
    if (!any)
        return GEMMLET_OK;
    TRY(match_open(contest, shape, match));

    any = false;
    for (int i = 0; i < count; i++) {
        TRY(match_check(*match, configs[i], &results[i]));
        any |= results[i].outcome == OUTCOME_TIMED;
    }
    return any ? match_time(*match, configs, count, results) : GEMMLET_OK;
}

gemmlet_status contest_run(const struct contest *contest, const struct shape *shape,
                           const char *const *configs, int count, struct result *results)
{
    struct match *match = NULL;
    for (int i = 0; i <= count; i++)
        results[i] = (struct result){.outcome = OUTCOME_SKIPPED};
    gemmlet_status status = play(contest, shape, configs, count, results, &match);
    if (status == GEMMLET_ERROR_MEMORY) {
        for (int i = 0; i <= count; i++)
            if (results[i].outcome != OUTCOME_WRONG)
                result_skip(&results[i]);
        status = GEMMLET_OK;
    }
    match_close(match);
    return status;
}
