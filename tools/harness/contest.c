/* Checks, then times, gemmlet's configurations and the peer on one shape at a time. */
#include "tools/harness/contest.h"

#include <math.h>

#include "gemm/device.h"
#include "tools/harness/match.h"

enum { ROUNDS = 11, CACHE_MULTIPLE = 3 };

#define REPLAY_SECONDS 3e-3

static gemmlet_status equip(struct contest *contest)
{
    struct arch_device *arch = contest->device->arch;
    TRY(gemmlet_describe(contest->device, &contest->info));
    /* The emulator has no cache to defeat and no clock to settle. */
    contest->plan =
        contest->info.emulated ? (struct timing_plan){0, 1} : (struct timing_plan){REPLAY_SECONDS, ROUNDS};
    contest->rotation_bytes = contest->info.emulated ? 0 : CACHE_MULTIPLE * arch->info.cache_bytes;
    TRY(arch->driver->stream_create(arch, &contest->stream));
    return gemmlet_alloc(contest->device, CONTEST_WORKSPACE_BYTES, &contest->workspace);
}

gemmlet_status contest_open(const char *device, struct contest *contest)
{
    *contest = (struct contest){.alpha = 1, .beta = NAN, .seed = 1};
    TRY(gemmlet_open(device, &contest->device));
    gemmlet_status status = equip(contest);
    if (status != GEMMLET_OK)
        contest_close(contest);
    return status;
}

void contest_close(struct contest *contest)
{
    if (contest->peer)
        contest->peer->close(contest->peer);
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
