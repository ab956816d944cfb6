/* f32 products from f16 ones. Each element, scaled by its row's power of two, is a high limb plus a low limb
 * over 2^11, and a product is high x high + (high x low + low x high) / 2^11.
 *
 * cleave.h makes the limbs. A tile's row is 32 high limbs, then their 32 low ones, and each row ends with a
 * tail. Cells of C that a row without limbs reaches are left to the plain f32 kernel, which is launched next.
 */
#ifndef GEMMLET_GEMM_KERNEL_LIMBS_H
#define GEMMLET_GEMM_KERNEL_LIMBS_H

#include "gemm/kernel/sums.h"

#define LOW_LIMB_SCALE 2048.0F

ARCH_DEVICE uint32_t tail_word(const struct tails *tails, int entry, int row, int rows, enum tail_word word)
{
    uint32_t value;
    arch_load(ARCH_LOAD_DEFAULT, 4, &value,
              tails->data + entry * tails->stride + (uint32_t)least(row, rows - 1) * (uint64_t)tails->ld +
                  4 * word);
    return value;
}

/* Whole warp. Whether the cell that holds this element of C belongs to the plain kernel. */
ARCH_DEVICE bool cell_is_plain(const struct gemm_params *p, int entry, int row, int col)
{
    uint32_t unfit = 0;
    ARCH_UNROLL
    for (int band = 0; band < LIMB_CELL; band += LIMB_BAND)
        unfit |= tail_word(&p->a_tails, entry, (row & -LIMB_CELL) + band, p->m, TAIL_UNFIT) |
                 tail_word(&p->b_tails, entry, (col & -LIMB_CELL) + band, p->n, TAIL_UNFIT);
    return arch_broadcast(unfit) != 0;
}

/* Adds the cross products to the sums of the high limbs, and undoes the rows' scales, which is exact. */
ARCH_DEVICE void join_limbs(const struct gemm_params *p, uint32_t *sums, const uint32_t *cross,
                            struct place place)
{
    enum { LONGEST = 16 }; /* from a lane's first row or column in a fragment to past its last */
    int lane = fresh_lane();
    place.row += sum_row(lane, 0);
    place.col += sum_col(lane, 0);
    ARCH_UNROLL
    for (int i = 0; i < cfg.a.frags; i++) {
        uint32_t rows[LONGEST], cols[LONGEST];
        ARCH_UNROLL
        for (int index = 0; index < cfg.b.frags * cfg.frag_words; index++) {
            int j = index / cfg.frag_words, w = fragment_at(i, 0) + index;
            int row = sum_row(0, index % cfg.frag_words), col = sum_col(0, index % cfg.frag_words);
            if (j == 0 && col == 0)
                rows[row] = tail_word(&p->a_tails, place.entry, place.row + i * cfg.frag_pitch + row, p->m,
                                      TAIL_SCALE);
            if (row == 0)
                cols[col] = tail_word(&p->b_tails, place.entry, place.col + j * cfg.b.frag_rows + col, p->n,
                                      TAIL_SCALE);
            float sum = arch_fma(arch_as_float(cross[w]), 1 / LOW_LIMB_SCALE, arch_as_float(sums[w]));
            sums[w] = arch_float_bits(
                arch_multiply(sum, arch_multiply(arch_as_float(rows[row]), arch_as_float(cols[col]))));
        }
    }
}

#endif
