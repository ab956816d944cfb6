/* The checkpoint that stands for each kind of quantised weights in the commands. */
#ifndef GEMMLET_TOOLS_COMMON_WEIGHTS_H
#define GEMMLET_TOOLS_COMMON_WEIGHTS_H

#include "gemm/kernel/bricks.h"
#include "gemmlet.h"

/* Its codes are n x k and its scales n x k/group, both row-major. It has no zero points. */
struct weight_form {
    gemmlet_format format;
    int bits, group;
    int scale_bytes; /* 2 for A's type */
    int k_step;      /* k is a multiple of it */
};

/* All zero for any other scaling. */
static inline struct weight_form weight_form(int scaling)
{
    static const struct weight_form forms[SCALINGS] = {
        [SCALING_INT4] = {GEMMLET_FORMAT_COMPRESSED_TENSORS, 4, 128, 2, 1},
        [SCALING_INT4_32] = {GEMMLET_FORMAT_COMPRESSED_TENSORS, 4, 32, 2, 1},
        [SCALING_INT8] = {GEMMLET_FORMAT_COMPRESSED_TENSORS, 8, 128, 2, 1},
        [SCALING_INT8_32] = {GEMMLET_FORMAT_COMPRESSED_TENSORS, 8, 32, 2, 1},
        [SCALING_MXFP4] = {GEMMLET_FORMAT_MXFP4, 4, 32, 1, 32},
        [SCALING_NVFP4] = {GEMMLET_FORMAT_NVFP4, 4, 16, 1, 16}};
    return forms[scaling];
}

#endif
