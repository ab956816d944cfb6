/* Reaches the vendors' libraries directly, as a CUDA or HIP program does, and not through gemmlet. */
#ifndef GEMMLET_TOOLS_PEER_VENDOR_H
#define GEMMLET_TOOLS_PEER_VENDOR_H

#include "core/library.h"
#include "gemmlet.h"

/* Opens the first of `sonames`, which end with NULL, where that vendor's toolkit is or where the loader
 * looks. The library stays open for the rest of the process. `symbols` end with a NULL name. */
gemmlet_status vendor_load_cuda(const char *const *sonames, const struct library_symbol *symbols);
gemmlet_status vendor_load_rocm(const char *const *sonames, const struct library_symbol *symbols);

/* Makes a device such as "cuda:0" or "hip:1" the thread's current one, and creates its context if there is
 * none. The context then lasts as long as the process. Does nothing for the emulator. */
gemmlet_status vendor_enter(const char *device_name);

/* The rest are for CUDA, after vendor_enter. */

/* Leaves the thread with no current context, as in a program that has no CUDA code of its own. */
gemmlet_status vendor_leave(void);

/* The CUDA version that the driver supports, such as 13000. */
gemmlet_status vendor_driver_version(int *version);

/* Loads a kernel that does nothing, and launches it with one bare call to the driver. */
gemmlet_status vendor_load_empty_kernel(void **kernel);
gemmlet_status vendor_launch(void *kernel, void *stream);

#endif
