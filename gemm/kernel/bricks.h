/* The packed form of quantised weights, which the host and the kernels share.
 *
 * A matrix is strips of 16 rows, and a strip is bricks of 64 of k. A brick has a plane of 4-bit codes, or for
 * 8 bits a plane of low halves and then one of high halves, in the order of the target's fragments. Then come
 * its scales, as a word for each row and each block of k:
 *
 *     integers   the scale as an f32, whose low 8 bits are the zero point instead
 *     MXFP4      one word, whose halves are the scales in bf16
 *     NVFP4      one word, whose bytes are the E4M3 scales
 *
 * Codes that pad n or k stand for 0, and scales that only they have are 0. */
#ifndef GEMMLET_GEMM_KERNEL_BRICKS_H
#define GEMMLET_GEMM_KERNEL_BRICKS_H

#include "arch/fragments.h"

/* How a product's inputs are scaled along k. Integers have a scale for each 64 of k, unless it says 32. */
enum scaling {
    SCALING_NONE,
    SCALING_INT4,
    SCALING_INT4_32,
    SCALING_INT8,
    SCALING_INT8_32,
    SCALING_MXFP4,
    SCALING_NVFP4,
    SCALING_BLOCKS, /* FP8, which is not packed: B has a scale for each 128 x 128 */
    SCALING_LINES,  /* or for each 128 of a column */
    SCALINGS
};

enum {
    BRICK_ROWS = ARCH_MMA_SIDE,
    BRICK_K = 64,
    PLANE_BYTES = BRICK_ROWS * BRICK_K / 2,
    SCALE_SET_BYTES = 4 * BRICK_ROWS,
    LARGEST_BRICK = 2 * PLANE_BYTES + 2 * SCALE_SET_BYTES,
    SCALE_BLOCK = 128 /* of FP8 */
};

ARCH_CONST bool is_bricks(int scaling)
{
    return scaling != SCALING_NONE && scaling < SCALING_BLOCKS;
}

ARCH_CONST int brick_planes(int scaling)
{
    return scaling == SCALING_INT8 || scaling == SCALING_INT8_32 ? 2 : 1;
}

ARCH_CONST int brick_scale_sets(int scaling)
{
    return scaling == SCALING_INT4_32 || scaling == SCALING_INT8_32 ? 2 : 1;
}

/* Whether each half of a brick has a scale of its own for its sums. */
ARCH_CONST bool has_half_blocks(int scaling)
{
    return scaling == SCALING_MXFP4 || brick_scale_sets(scaling) == 2;
}

ARCH_CONST int brick_bytes(int scaling)
{
    return brick_planes(scaling) * PLANE_BYTES + brick_scale_sets(scaling) * SCALE_SET_BYTES;
}

/* A lane's slice of a row is runs of this many neighbours along k. The slices take turns. */
ARCH_CONST int brick_run(enum arch_unit unit)
{
    return arch_unit_is_nvidia(unit) ? 2 : unit == ARCH_UNIT_WMMA_11 ? 16 : 8;
}

/* The byte of a plane at which that slice of that row starts. Neighbouring lanes have neighbouring slices. */
ARCH_CONST int brick_slice_at(enum arch_unit unit, int row, int slice)
{
    int slices = arch_mma_slices(unit);
    return (arch_unit_is_nvidia(unit) ? row * slices + slice : slice * BRICK_ROWS + row) *
           (BRICK_K / 2 / slices);
}

/* The half-byte of a plane that holds a code, counted from the low bits of the first. Neighbours along k are
 * 16 bits apart, so that one mask makes them a pair. */
ARCH_CONST int brick_code_at(enum arch_unit unit, int row, int k)
{
    int run = brick_run(unit), slices = arch_mma_slices(unit), index = k / (run * slices) * run + k % run;
    return 2 * brick_slice_at(unit, row, k / run % slices) + index / 8 * 8 + index % 8 / 2 + index % 2 * 4;
}

#endif
