/* What every kernel starts from. Whoever includes this has defined `cfg`, a struct variant. */
#ifndef GEMMLET_GEMM_KERNEL_COMMON_H
#define GEMMLET_GEMM_KERNEL_COMMON_H

#include "arch/arch.h"
#include "gemm/kernel/params.h"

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

ARCH_DEVICE void clear_words(uint32_t *words, int count)
{
    ARCH_UNROLL
    for (int w = 0; w < count; w++)
        words[w] = 0;
}

/* Unsigned arithmetic spares the compiler the negative case. */
ARCH_DEVICE int this_lane(void)
{
    return (int)((uint32_t)arch_thread() % (uint32_t)ARCH_LANES);
}

/* For code in a loop that is short of registers, which should work out its addresses where it uses them. */
ARCH_DEVICE int fresh_lane(void)
{
    return (int)(arch_afresh((uint32_t)arch_thread()) % (uint32_t)ARCH_LANES);
}

ARCH_DEVICE int this_warp(void)
{
    return (int)arch_broadcast((uint32_t)arch_thread() / (uint32_t)ARCH_LANES);
}

ARCH_DEVICE enum arch_type input_type(void)
{
    return (enum arch_type)cfg.type;
}

ARCH_DEVICE int element_bytes(const struct operand *operand)
{
    return operand->bits / 8;
}

ARCH_DEVICE enum arch_load_policy load_policy(const struct operand *operand)
{
    return (enum arch_load_policy)operand->policy;
}

ARCH_DEVICE enum arch_store_policy store_policy(void)
{
    return (enum arch_store_policy)cfg.store_policy;
}

/* One step of a pointer, behind the optimisation barrier: the compiler would multiply its way to each. */
ARCH_DEVICE char *moved_on(const char *at, int64_t bytes)
{
    uint64_t sum = (uint64_t)at + bytes;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may be outside its array
    return (char *)(arch_afresh((uint32_t)sum) | (uint64_t)arch_afresh((uint32_t)(sum >> 32)) << 32);
}

ARCH_DEVICE const struct array *array_c(const struct gemm_params *p)
{
    return &p->epilogue.outputs[PASS_FINAL - PASS_LINEAR];
}

ARCH_DEVICE int misalignment(const char *address)
{
    return (int)((uint64_t)address % VEC_BYTES);
}

ARCH_DEVICE char *pointed_start(const struct array *array, int batch)
{
    uint32_t words[2];
    arch_wait_for_predecessor(); /* which may be what writes the pointers */
    arch_load(ARCH_LOAD_DEFAULT, sizeof words, words, array->data + (uint32_t)batch * sizeof words);
    return (char *)(words[0] | (uint64_t)words[1] << 32) + array->shift;
}

ARCH_DEVICE char *batch_start(const struct array *array, int batch)
{
    return array->indirect ? pointed_start(array, batch) : array->data + (uint32_t)batch * array->stride;
}

/* The plane of a tensor map that holds a matrix of the batch. */
ARCH_DEVICE int64_t batch_plane(int planes, const struct array *array, int batch)
{
    if (planes == PLANES_POINTED)
        return arch_tensor_plane(pointed_start(array, batch));
    return planes == PLANES_STRIDED ? batch : 0;
}

/* The plane of a map with PLANES_SLID in which each line stands `slide` further on. */
ARCH_DEVICE int64_t slid_plane(const struct array *array, int slide)
{
    uint64_t start = (uint64_t)array->data - (uint32_t)slide * (uint64_t)array->ld;
    return arch_tensor_plane(
        (const void *)start); // NOLINT(performance-no-int-to-ptr): it is outside the array
}

/* Quantised weights stand as A, and so does their gate. */
ARCH_DEVICE bool holds_bricks(int operand)
{
    return cfg.dequant && operand != OPERAND_B;
}

/* Whether a gate's weights stand beside B, which leaves A to the tokens. */
ARCH_DEVICE bool gate_is_beside_b(void)
{
    return cfg.products > 1 && !cfg.dequant;
}

ARCH_DEVICE bool needs_rounding(const struct gemm_params *p, int operand)
{
    return (cfg.rounds >> operand & 1) && p->operands[operand].type == ARCH_F32;
}

/* A word of the input type, from the bits of two f32. */
ARCH_DEVICE uint32_t round_pair(uint32_t low, uint32_t high)
{
    return arch_narrow(input_type(), arch_as_float(low), arch_as_float(high));
}

ARCH_DEVICE bool is_indexed(const struct array *array)
{
    return cfg.grouped && array->indexed_lines;
}

/* Where a line of the product stands in memory. Negative if the array's index points outside it. */
ARCH_DEVICE int memory_line(const struct array *array, int line)
{
    uint32_t found;
    if (!is_indexed(array))
        return line;
    arch_load(ARCH_LOAD_DEFAULT, 4, &found, array->index + line);
    return found < (uint32_t)array->indexed_lines ? (int)found : -1;
}

/* Whether `at` is on a 16-byte boundary, and so is the same position of every other line. */
ARCH_DEVICE bool lines_aligned(const struct array *array, const char *at)
{
    return ((uint64_t)at | (uint64_t)array->ld) % VEC_BYTES == 0;
}

/* For a kernel of FP8, the formats that its inputs really have. */
ARCH_DEVICE enum arch_type fp8_formats(const struct gemm_params *p)
{
    int a = p->operands[OPERAND_A].type, b = p->operands[OPERAND_B].type;
    return a == b ? (enum arch_type)a : a == ARCH_E4M3 ? ARCH_E4M3_E5M2 : ARCH_E5M2_E4M3;
}

/* A swizzle XORs some address bits into others, so the swizzle of a sum whose terms share no bit is the
 * XOR of theirs. This joins a lane's swizzled offset to a constant one, leaving most of the constant to
 * be an instruction's immediate. */
ARCH_DEVICE uint32_t join_offsets(uint32_t lane_part, uint32_t constant_part)
{
    return (lane_part ^ (constant_part & SWIZZLE_BITS)) + (constant_part & ~(uint32_t)SWIZZLE_BITS);
}

/* The same in an operand's tile, whose lines may have no swizzle, and any length. */
ARCH_DEVICE uint32_t further_offset(const struct operand *operand, uint32_t lane_part, uint32_t constant_part)
{
    return operand->key_mask ? join_offsets(lane_part, constant_part) : lane_part + constant_part;
}

ARCH_DEVICE uint32_t swizzle(const struct operand *operand, uint32_t offset)
{
    return offset ^ (offset >> operand->key_shift & operand->key_mask);
}

/* Two lines that are paired stand four apart. The first has rows 0 to 3 of every 8, and the second the rest.
 */
ARCH_DEVICE uint32_t element_offset(const struct operand *operand, int row, int k)
{
    if (operand->transposed)
        return (k & ~7) * operand->line_bytes + row * VEC_BYTES + (k & 7) * 2;
    if (operand->paired)
        return swizzle(operand, ((k & ~7) | (row & 4) | (k >> 1 & 3)) * operand->line_bytes + (row & ~7) * 2 +
                                    (row & 3) * 4 + (k & 1) * 2);
    return swizzle(operand, operand->k_major ? row * operand->line_bytes + k * element_bytes(operand)
                                             : k * operand->line_bytes + row * element_bytes(operand));
}

#endif
