/* A device's kernels: those it may use, and loading each at its first use. */
#ifndef GEMMLET_GEMM_MODULE_KERNELS_H
#define GEMMLET_GEMM_MODULE_KERNELS_H

#include "gemm/config/config.h"
#include "gemm/kernel/variant.h"
#include "gemm/module/device.h"
#include "gemm/module/source.h"

/* Stays until the device is closed. */
struct kernel {
    struct variant variant;
    struct arch_kernel *loaded;    /* NULL if the driver refused it for good */
    char *refusal;                 /* and then why, from malloc */
    user_host_function *user_host; /* on the emulator, if the variant is custom */
    void *user_library;            /* that holds it, unless it is built in */
    struct kernel *next;
};

/* A catalogue line of this device's target, or one of f32's with full=1. */
struct built_in_line {
    struct config config;
    unsigned types; /* bit t for the input type t */
    bool general;   /* it has that epilogue */
};

gemmlet_status kernels_open(gemmlet_device *device);
void kernels_close(gemmlet_device *device);

/* The line that has a configuration's kernel for `type`, an enum arch_type; NULL if there is none. */
const struct built_in_line *kernels_line(const gemmlet_device *device, const struct config *config, int type);

/* Whether the catalogue has that kernel with the variant's epilogue. */
bool kernels_built_in(const gemmlet_device *device, const struct config *config,
                      const struct variant *variant);

/* Refuses the kernels of a libgemmlet.so that was built from other source than this code. */
gemmlet_status kernels_match(void);

/* Whether this build has kernels for the target in that form. */
bool kernels_built(enum arch_target target, enum arch_form form);

/* Finds or loads a kernel of the catalogue, with any epilogue that is built in, or one that was compiled
 * before. Any other is compiled if `may_compile`, and otherwise refused. `config` is only for that refusal,
 * and NULL allows any kernel. */
gemmlet_status kernel_get(gemmlet_device *device, const struct config *config, const struct variant *variant,
                          bool may_compile, const struct kernel **kernel);

/* ---- user_code.c: the user's own epilogues. Each has a number, its kernels' variant.custom. ---- */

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
