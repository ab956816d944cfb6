/* The kernels that the build compiled and embedded. */
#ifndef GEMMLET_GEMM_IMAGES_H
#define GEMMLET_GEMM_IMAGES_H

#include "arch/driver.h"
#include "core/hash.h"
#include "gemm/source.h"

struct image {
    enum arch_target target;
    enum arch_form form;
    uint64_t key;
    size_t offset, code_bytes; /* of a zstd frame in image_code */
    size_t bytes;
};

/* The list ends with ARCH_FORM_NONE. */
extern const struct image images[];
extern const unsigned char image_code[];

/* image_code starts with this many bytes of a tuning file, whose kernels are among the images. */
extern const size_t built_in_tuning_bytes;

/* Those of GEMMLET_EPILOGUES. Each has an image for every catalogue kernel of its types. */
extern const struct user_code built_in_epilogues[];
extern const int built_in_epilogue_count;

static inline uint64_t image_key(const struct variant *variant)
{
    return hash_bytes(0, variant, sizeof *variant);
}

#endif
