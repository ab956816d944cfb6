/* What the host passes to the kernel in repack.h. */
#ifndef GEMMLET_GEMM_KERNEL_REPACK_PARAMS_H
#define GEMMLET_GEMM_KERNEL_REPACK_PARAMS_H

#include "gemm/kernel/bricks.h"
#include "gemm/kernel/params.h"

/* A block has this many rows and bricks, and a thread one word of a row in each plane. */
enum { REPACK_WORDS = BRICK_K / 8, REPACK_ROWS = PACK_THREADS / REPACK_WORDS, REPACK_BRICKS = 16 };

/* One side of a checkpoint's array. Its units are `step` bits apart, and each holds 2^`shift` elements. An
 * element's place in its unit is its number there, rotated left by `turn` bits. */
struct stored_side {
    int64_t step;
    int shift, turn;
};

struct stored_array {
    const char *data; /* NULL if there is none */
    int64_t stride;   /* bits from one matrix to the next */
    int bits;         /* of an element: 4, 8 or 16 */
    struct stored_side n, k;
};

struct repack_params {
    int64_t first_block;
    struct stored_array codes, scales, zeros;
    const int32_t *g_idx; /* NULL if groups are runs of `group` */
    struct divider group;
    int scaling;    /* enum scaling */
    int scale_type; /* enum arch_type */
    int flip;       /* XORed into each code, to make a signed one unsigned */
    int zero;       /* added to each stored zero point, or standing for it */
    int n, k, first_row, row_step;
    int bricks, pieces, bands; /* a strip's bricks; blocks along k and along n */
    char *to;
    int64_t ld, stride, order_at; /* as in gemm/problem/packing.h; the last is 0 if there is no order */
};

#endif
