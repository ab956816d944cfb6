/* Opens a device and loads kernels for a program that brings its own and runs them through arch/driver.h.
 * gemmlet_rig() in rig.cmake compiles the kernels for each GPU target and embeds them. */
#ifndef GEMMLET_TOOLS_RIG_RIG_H
#define GEMMLET_TOOLS_RIG_RIG_H

#include "arch/driver.h"

/* PTX, with its terminator, or machine code. NULL where this build has none. */
struct rig_code {
    const unsigned char *start;
    size_t bytes;
};

extern const struct rig_code rig_codes[ARCH_TARGET_COUNT];

/* `name` is "cuda:0", "hip:1" or "emu:sm_80". NULL means the first GPU. */
gemmlet_status rig_open(const char *name, struct arch_device **device);

/* Whether the device can run `target` and the program has code for it. */
bool rig_runs(const struct arch_device *device, enum arch_target target);

/* Loads `image` with the program's code for its target. */
gemmlet_status rig_load(struct arch_device *device, struct arch_image image, struct arch_kernel **kernel);

#endif
