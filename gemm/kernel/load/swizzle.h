/* The swizzled layout of an operand's tile in shared memory, for the multistage family. */
#ifndef GEMMLET_GEMM_KERNEL_LOAD_SWIZZLE_H
#define GEMMLET_GEMM_KERNEL_LOAD_SWIZZLE_H

#include "gemm/kernel/common.h"

ARCH_DEVICE uint32_t swizzle(const struct operand *operand, uint32_t offset)
{
    return offset ^ (offset >> operand->key_shift & operand->key_mask);
}

ARCH_DEVICE uint32_t element_offset(const struct operand *operand, int row, int k)
{
    return swizzle(operand, operand->k_major ? row * operand->line_bytes + k * element_bytes(operand)
                                             : k * operand->line_bytes + row * element_bytes(operand));
}

#endif
