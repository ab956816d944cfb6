/* The host's side of neighbour_kernel.h. Uploads and downloads follow the default stream, which does not wait
 * for the neighbour's, so they reach its state while it spins. */
#include "tools/timing/neighbour.h"

#include <inttypes.h>
#include <math.h>

#include "core/status.h"
#include "gemm/module/device.h"
#include "tools/timing/neighbour_kernel.h"

/* Each poll waits for L2, which takes at least this long. So a count of polls is a limit in time. */
#define POLL_SECONDS 100e-9
#define SPARE_SECONDS 2.0
#define SLOWDOWN 8.0 /* that the work is allowed, beyond its share of the SMs */

enum { MOST_LOOKS = 100000 }; /* for the blocks' arrival, at some microseconds each */

static void enter_kernel(const void *context, const void *params)
{
    (void)context;
    hold_sm(*(const struct neighbour_params *)params);
}

gemmlet_status neighbour_open(gemmlet_device *device, int64_t sms, struct neighbour *neighbour)
{
    struct arch_device *arch = device->arch;
    *neighbour = (struct neighbour){.sms = (int)sms};
    if (sms >= arch->info.processors)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "--neighbour is %" PRId64 ", but %s has %d SMs, and the products need at least one", sms,
                    arch->info.name, arch->info.processors);
    /* With all the shared memory that a block may have, no two share an SM, and no tile fits beside one. */
    struct arch_image image = {.name = "hold_sm",
                               .host_entry = enter_kernel,
                               .threads = NEIGHBOUR_THREADS,
                               .shared_bytes = arch->info.block_shared_bytes};
    TRY(helper_open(device, image, sizeof(struct neighbour_state), &neighbour->helper));
    return arch->driver->stream_create(arch, &neighbour->stream);
}

void neighbour_close(struct neighbour *neighbour)
{
    if (neighbour->stream)
        neighbour->helper.device->driver->stream_destroy(neighbour->helper.device, neighbour->stream);
    helper_close(&neighbour->helper);
    *neighbour = (struct neighbour){0};
}

static gemmlet_status look(const struct neighbour *neighbour, struct neighbour_state *state)
{
    struct arch_device *arch = neighbour->helper.device;
    return arch->driver->download(arch, state, neighbour->helper.memory, sizeof *state);
}

gemmlet_status neighbour_start(const struct neighbour *neighbour, double seconds)
{
    struct arch_device *arch = neighbour->helper.device;
    struct neighbour_state state = {0};
    double share = 1 - (double)neighbour->sms / arch->info.processors;
    struct neighbour_params params = {neighbour->helper.memory,
                                      llround((SPARE_SECONDS + SLOWDOWN * seconds / share) / POLL_SECONDS)};
    TRY(arch->driver->upload(arch, params.state, &state, sizeof state));
    TRY(helper_launch(&neighbour->helper, neighbour->stream, neighbour->sms, &params, sizeof params));
    for (int looks = 0; looks < MOST_LOOKS && !state.gave_up; looks++) {
        TRY(look(neighbour, &state));
        if (state.arrived == (uint64_t)neighbour->sms && !state.gave_up)
            return GEMMLET_OK;
    }
    TRY(neighbour_stop(neighbour));
    return FAIL(GEMMLET_ERROR_DRIVER, "only %" PRIu64 " of the neighbour's %d blocks found a free SM",
                state.arrived, neighbour->sms);
}

gemmlet_status neighbour_stop(const struct neighbour *neighbour)
{
    struct arch_device *arch = neighbour->helper.device;
    struct neighbour_state state = {.stop = 1}, *on_device = neighbour->helper.memory;
    TRY(arch->driver->upload(arch, &on_device->stop, &state.stop, sizeof state.stop));
    TRY(arch->driver->stream_sync(arch, neighbour->stream));
    TRY(look(neighbour, &state));
    if (state.gave_up)
        return FAIL(GEMMLET_ERROR_DRIVER,
                    "the neighbour reached its time limit: a product waited for the SMs that it held");
    return GEMMLET_OK;
}
