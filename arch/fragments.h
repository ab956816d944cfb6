/* Which lane holds which element of arch_mma's operands and sums, for each matrix unit.
 *
 * arch_mma adds A B^T to a 16 x 16 fragment of sums, where A and B each have 16 rows of k.
 * A lane's elements are numbered from the low bits of its first word. */
#ifndef GEMMLET_ARCH_FRAGMENTS_H
#define GEMMLET_ARCH_FRAGMENTS_H

#include "targets.h"
#include "types.h"

enum { ARCH_MMA_SIDE = 16 };
enum arch_operand { ARCH_A, ARCH_B };

ARCH_CONST bool arch_unit_is_nvidia(enum arch_unit unit)
{
    return unit == ARCH_UNIT_MMA_K8 || unit == ARCH_UNIT_MMA_K16;
}

/* The k of one arch_mma, or 0 if the unit does not take the type. */
ARCH_CONST int arch_mma_depth(enum arch_unit unit, enum arch_type type)
{
    if (unit == ARCH_UNIT_NONE)
        return 0;
    return type == ARCH_F16 || (type == ARCH_BF16 && unit != ARCH_UNIT_MMA_K8) ? 16 : 0;
}

/* The 32-bit words of A, and of B, in each lane. */
ARCH_CONST int arch_mma_words(enum arch_unit unit)
{
    return unit == ARCH_UNIT_MFMA ? 2 : unit == ARCH_UNIT_WMMA_11 ? 8 : 4;
}

/* The row of A or B that an element belongs to. */
ARCH_CONST int arch_mma_row(enum arch_unit unit, enum arch_operand operand, int lane, int element)
{
    if (arch_unit_is_nvidia(unit))
        return lane / 4 + 8 * (operand == ARCH_A ? element / 2 % 2 : element / 4);
    return lane % 16;
}

/* Its position along k. */
ARCH_CONST int arch_mma_k(enum arch_unit unit, enum arch_operand operand, int lane, int element)
{
    switch (unit) {
    case ARCH_UNIT_MFMA:
        return lane / 16 * 4 + element;
    case ARCH_UNIT_WMMA_11:
        return element;
    case ARCH_UNIT_WMMA_12:
        return element / 4 * 8 + lane / 16 * 4 + element % 4;
    default:
        return lane % 4 * 2 + element % 2 + 8 * (operand == ARCH_A ? element / 4 : element / 2 % 2);
    }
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

/* Where a lane's sum number `sum` stands in the fragment. A lane has 256 / lanes of them. */
ARCH_CONST int arch_sum_row(enum arch_unit unit, int lane, int sum)
{
    switch (unit) {
    case ARCH_UNIT_MFMA:
        return lane / 16 * 4 + sum;
    case ARCH_UNIT_WMMA_11:
        return sum * 2 + lane / 16;
    case ARCH_UNIT_WMMA_12:
        return lane / 16 * 8 + sum;
    default:
        return lane / 4 + sum / 2 % 2 * 8;
    }
}

ARCH_CONST int arch_sum_col(enum arch_unit unit, int lane, int sum)
{
    return arch_unit_is_nvidia(unit) ? lane % 4 * 2 + sum % 2 + sum / 4 * 8 : lane % 16;
}

/* A lane's sums come in runs of this many neighbours in a row. */
ARCH_CONST int arch_sum_run(enum arch_unit unit)
{
    return arch_unit_is_nvidia(unit) ? 2 : 1;
}

#endif
