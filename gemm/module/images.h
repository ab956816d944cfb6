/* The kernels that the build compiled and embedded, with the tuning and the epilogues that go with them. */
#ifndef GEMMLET_GEMM_MODULE_IMAGES_H
#define GEMMLET_GEMM_MODULE_IMAGES_H

#include "arch/driver.h"
#include "core/hash.h"
#include "gemm/module/source.h"

struct image {
    enum arch_target target;
    enum arch_form form;
    uint64_t key;
    size_t offset, code_bytes; /* of a zstd frame in built_in.code, which it shares with others */
    size_t frame_bytes;        /* once that is expanded */
    size_t start, bytes;       /* of its own part of those */
};

struct built_in {
    const char *source_digest;  /* the library's; it stays first, so that any build can read it */
    const struct image *images; /* the list ends with ARCH_FORM_NONE */
    const unsigned char *code;
    size_t tuning_bytes; /* `code` starts with a tuning file, whose kernels are among the images */
    /* Those of GEMMLET_EPILOGUES. Each has an image for every catalogue kernel of its types. */
    const struct user_code *epilogues;
    int epilogue_count;
};

/* No part of the API. The commands and the tests have their own copy of the host code, whose internals they
 * use, and libgemmlet.so exports this so that they need none of the kernels. */
__attribute__((visibility("default"))) const struct built_in *gemmlet_private_built_in(void);

static inline const struct built_in *built_in(void)
{
    return gemmlet_private_built_in();
}

static inline uint64_t image_key(const struct variant *variant)
{
    return hash_bytes(0, variant, sizeof *variant);
}

/* The emulator's one image: an arch_image's host_entry, whose context is a struct variant. */
void run_emulated(const void *variant, const void *params);

#endif
