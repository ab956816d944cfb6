/* A kernel on another stream that keeps some SMs to itself, as a collective does in a training step. */
#ifndef GEMMLET_TOOLS_TIMING_NEIGHBOUR_H
#define GEMMLET_TOOLS_TIMING_NEIGHBOUR_H

#include "tools/common/helper.h"

struct neighbour {
    struct helper helper;
    void *stream;
    int sms;
};

/* Close it whatever the status. A zeroed one may be closed. */
gemmlet_status neighbour_open(gemmlet_device *device, int64_t sms, struct neighbour *neighbour);
void neighbour_close(struct neighbour *neighbour);

/* Returns once every block is resident. `seconds` is what the work beside it would take on the whole device:
 * the kernel leaves by itself after several times as long. Until neighbour_stop, nothing may wait for the
 * whole device, as loading a kernel and freeing memory do. */
gemmlet_status neighbour_start(const struct neighbour *neighbour, double seconds);

/* Waits for the kernel. Fails if it had left by itself, since the times are then of an emptier device. */
gemmlet_status neighbour_stop(const struct neighbour *neighbour);

#endif
