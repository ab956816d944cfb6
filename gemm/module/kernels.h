/* A device's kernels: those it may use, and loading each at its first use. */
#ifndef GEMMLET_GEMM_MODULE_KERNELS_H
#define GEMMLET_GEMM_MODULE_KERNELS_H

#include "gemm/config/config.h"
#include "gemm/kernel/user_params.h"
#include "gemm/module/device.h"

/* Stays until the device is closed. */
struct kernel {
    struct variant variant;
    struct arch_kernel *loaded;    /* NULL if the driver refused it for good */
    char *refusal;                 /* and then why, from malloc */
    user_host_function *user_host; /* on the emulator, if the variant is custom */
    void *user_library;            /* that holds it, unless it is built in */
    struct kernel *next;
};

/* A catalogue line of this device's target. */
struct built_in_line {
    struct config config;
    unsigned types; /* bit t for the input type t */
    bool general;   /* it has that epilogue */
};

gemmlet_status kernels_open(gemmlet_device *device);
void kernels_close(gemmlet_device *device);

const struct built_in_line *kernels_catalogue(const gemmlet_device *device, int *count);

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

#endif
