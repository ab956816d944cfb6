/* The epilogues of the user's own that a device knows. Each has a number: its kernels' variant.custom. */
#ifndef GEMMLET_GEMM_MODULE_USER_CODE_H
#define GEMMLET_GEMM_MODULE_USER_CODE_H

#include "gemm/module/device.h"
#include "gemm/module/source.h"

/* Sets `custom` to the number of the call's epilogue. A text that the device has not seen is copied and
 * numbered if `may_add`, and otherwise gets a number that no kernel has. `type` is what kernels multiply. */
gemmlet_status user_code_number(gemmlet_device *device, const gemmlet_args *args, enum arch_type type,
                                bool may_add, int *custom);

/* NULL for the number 0. Stays until the device is closed. */
const struct user_code *user_code_of(const gemmlet_device *device, int custom);

void user_codes_close(gemmlet_device *device);

/* Compiles an epilogue for the emulator. The caller gives `library` to dlclose, if it is set. */
gemmlet_status user_code_on_host(const struct user_code *code, bool wide, void **library,
                                 user_host_function **function);

#endif
