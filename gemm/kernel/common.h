/* What every kernel starts from. Whoever includes this has defined `cfg`, a struct variant. */
#ifndef GEMMLET_GEMM_KERNEL_COMMON_H
#define GEMMLET_GEMM_KERNEL_COMMON_H

#include "arch/arch.h"
#include "gemm/kernel/params.h"
#include "gemm/kernel/variant.h"

ARCH_DEVICE int least(int a, int b)
{
    return a < b ? a : b;
}

ARCH_DEVICE int clamp(int64_t value, int most)
{
    return value < 0 ? 0 : value < most ? (int)value : most;
}

ARCH_DEVICE int quotient(int value, struct divider divider)
{
    uint32_t high = (uint32_t)((uint64_t)(uint32_t)value * divider.multiplier >> 32);
    return (int)((high + (uint32_t)value) >> divider.shift);
}

/* Unsigned arithmetic spares the compiler the negative case. */
ARCH_DEVICE int this_lane(void)
{
    return (int)((uint32_t)arch_thread() % (uint32_t)ARCH_LANES);
}

ARCH_DEVICE int this_warp(void)
{
    return (int)arch_broadcast((uint32_t)arch_thread() / (uint32_t)ARCH_LANES);
}

ARCH_DEVICE enum arch_type input_type(void)
{
    return (enum arch_type)cfg.type;
}

ARCH_DEVICE enum arch_load_policy load_policy(const struct operand *operand)
{
    return (enum arch_load_policy)operand->policy;
}

ARCH_DEVICE enum arch_store_policy store_policy(void)
{
    return (enum arch_store_policy)cfg.store_policy;
}

/* A swizzle XORs some address bits into others, so the swizzle of a sum whose terms share no bit is the
 * XOR of theirs. This joins a lane's swizzled offset to a constant one, leaving most of the constant to
 * be an instruction's immediate. */
ARCH_DEVICE uint32_t join_offsets(uint32_t lane_part, uint32_t constant_part)
{
    return (lane_part ^ (constant_part & SWIZZLE_BITS)) + (constant_part & ~(uint32_t)SWIZZLE_BITS);
}

#endif
