/* Which lane holds which element of arch_mma's operands and accumulators, for each kind of tensor core.
 *
 * arch_mma adds A B^T to a 16 x 16 fragment of accumulators, where A and B each have 16 rows of k.
 * A lane's elements are numbered from the low bits of its first word. In every map the lane's term and
 * the element's share no bit, so a kernel may work them out apart, and add or XOR them. */
#ifndef GEMMLET_ARCH_FRAGMENTS_H
#define GEMMLET_ARCH_FRAGMENTS_H

#include "targets.h"
#include "types.h"

enum { ARCH_MMA_SIDE = 16 };
enum arch_operand { ARCH_A, ARCH_B };

ARCH_CONST bool arch_unit_is_nvidia(enum arch_unit unit)
{
    return unit == ARCH_UNIT_MMA_K8 || unit == ARCH_UNIT_MMA_K16 || unit == ARCH_UNIT_MMA_FP8;
}

ARCH_CONST bool arch_unit_is_mfma(enum arch_unit unit)
{
    return unit == ARCH_UNIT_MFMA_2 || unit == ARCH_UNIT_MFMA_3 || unit == ARCH_UNIT_MFMA_4;
}

/* The k of one arch_mma, or 0 if the unit does not take the type. */
ARCH_CONST int arch_mma_depth(enum arch_unit unit, enum arch_type type)
{
    const int depths[][6] = {
        /* f16, bf16, TF32, f64, i8, FP8 */
        {0, 0, 0, 0, 0, 0},     /* ARCH_UNIT_NONE */
        {16, 0, 0, 0, 32, 0},   /* ARCH_UNIT_MMA_K8 */
        {16, 16, 8, 8, 32, 0},  /* ARCH_UNIT_MMA_K16 */
        {16, 16, 8, 8, 32, 32}, /* ARCH_UNIT_MMA_FP8 */
        {16, 16, 0, 4, 16, 0},  /* ARCH_UNIT_MFMA_2 */
        {16, 16, 8, 4, 32, 0},  /* ARCH_UNIT_MFMA_3, whose FP8 is another format */
        {32, 32, 0, 4, 64, 32}, /* ARCH_UNIT_MFMA_4 */
        {16, 16, 0, 0, 16, 0},  /* ARCH_UNIT_WMMA_11 */
        {16, 16, 0, 0, 16, 16}, /* ARCH_UNIT_WMMA_12 */
    };
    const int *depth = depths[unit];
    return type == ARCH_F32         ? 4 * arch_unit_is_mfma(unit)
           : type == ARCH_F16       ? depth[0]
           : type == ARCH_BF16      ? depth[1]
           : type == ARCH_TF32      ? depth[2]
           : type == ARCH_F64       ? depth[3]
           : type == ARCH_I8        ? depth[4]
           : arch_type_is_fp8(type) ? depth[5]
                                    : 0;
}

/* The 32-bit words of A, and of B, in each lane. Never 0, so that it may size an array. */
ARCH_CONST int arch_mma_words(enum arch_unit unit, enum arch_type type)
{
    int halved = arch_type_bytes(type) == 1;
    if (type == ARCH_F32 && arch_unit_is_mfma(unit))
        return 1;
    switch (unit) {
    case ARCH_UNIT_MFMA_2:
        return 2 >> halved;
    case ARCH_UNIT_MFMA_3:
        return 2;
    case ARCH_UNIT_MFMA_4:
        return type == ARCH_F64 || arch_type_is_fp8(type) ? 2 : 4;
    case ARCH_UNIT_WMMA_11:
        return 8 >> halved;
    case ARCH_UNIT_WMMA_12:
        return 4 >> halved;
    default:
        return type == ARCH_F64 ? 8 : 4;
    }
}

/* An NVIDIA lane holds four runs of this many neighbours along k: a word's worth, or one f64. */
ARCH_CONST int arch_nvidia_run(enum arch_type type)
{
    return type == ARCH_F64 ? 1 : 4 / arch_type_bytes(type);
}

/* The row of A or B that an element belongs to. */
ARCH_CONST int arch_mma_row(enum arch_unit unit, enum arch_type type, enum arch_operand operand, int lane,
                            int element)
{
    if (!arch_unit_is_nvidia(unit))
        return lane % 16;
    int run = element / arch_nvidia_run(type);
    return lane / 4 + 8 * (operand == ARCH_A ? run % 2 : run / 2);
}

/* Its position along k. */
ARCH_CONST int arch_mma_k(enum arch_unit unit, enum arch_type type, enum arch_operand operand, int lane,
                          int element)
{
    if (arch_unit_is_mfma(unit))
        return lane / 16 * (arch_mma_depth(unit, type) / 4) + element;
    if (unit == ARCH_UNIT_WMMA_11)
        return element;
    if (unit == ARCH_UNIT_WMMA_12)
        return arch_type_bytes(type) == 1 ? lane / 16 * 8 + element
                                          : element / 4 * 8 + lane / 16 * 4 + element % 4;
    int length = arch_nvidia_run(type), run = element / length;
    return (lane % 4 + 4 * (operand == ARCH_A ? run / 2 : run % 2)) * length + element % length;
}

/* k is dealt out in slices, and a lane holds one slice of each of its rows. Any order of k that A and
 * B share gives the same product, so a kernel may fill a slice with neighbouring elements. */
ARCH_CONST int arch_mma_slices(enum arch_unit unit)
{
    return unit == ARCH_UNIT_WMMA_11 ? 1 : unit == ARCH_UNIT_WMMA_12 ? 2 : 4;
}

ARCH_CONST int arch_mma_slice(enum arch_unit unit, int lane)
{
    return (arch_unit_is_nvidia(unit) ? lane : lane / 16) % arch_mma_slices(unit);
}

/* Where a lane's accumulator number `index` stands in the fragment. A lane has 256 / lanes of them. */
ARCH_CONST int arch_sum_row(enum arch_unit unit, enum arch_type type, int lane, int index)
{
    switch (unit) {
    case ARCH_UNIT_MFMA_2:
    case ARCH_UNIT_MFMA_3:
    case ARCH_UNIT_MFMA_4:
        return type == ARCH_F64 ? index * 4 + lane / 16 : lane / 16 * 4 + index;
    case ARCH_UNIT_WMMA_11:
        return index * 2 + lane / 16;
    case ARCH_UNIT_WMMA_12:
        return lane / 16 * 8 + index;
    default:
        return lane / 4 + index / 2 % 2 * 8;
    }
}

ARCH_CONST int arch_sum_col(enum arch_unit unit, enum arch_type type, int lane, int index)
{
    (void)type;
    return arch_unit_is_nvidia(unit) ? lane % 4 * 2 + index % 2 + index / 4 * 8 : lane % 16;
}

/* A lane's accumulators come in runs of this many neighbours in a row. */
ARCH_CONST int arch_sum_run(enum arch_unit unit)
{
    return arch_unit_is_nvidia(unit) ? 2 : 1;
}

/* Whether arch_wgmma takes this type with a B of `n` rows. */
ARCH_CONST bool arch_wgmma_has_width(enum arch_type type, int n)
{
    bool multiplied = arch_type_bytes(type) <= 2 || type == ARCH_TF32;
    return multiplied && n >= 8 && n <= 256 && n % (type == ARCH_I8 ? 16 : 8) == 0;
}

#endif
