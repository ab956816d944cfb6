/* A libgemmlet.so of another version, of which only the digest can be understood. */
#include "gemm/module/images.h"

const struct built_in *gemmlet_private_built_in(void)
{
    static const struct built_in all = {.source_digest = "another"};
    return &all;
}
