/* The kernels of matrix.c. */
#ifndef GEMMLET_TESTS_ARCH_PRIMITIVES_MATRIX_KERNELS_H
#define GEMMLET_TESTS_ARCH_PRIMITIVES_MATRIX_KERNELS_H

#include "tests/arch/primitives/params.h"

enum { ROWS_BYTES = THREADS * 16 };

/* The 16-byte row that a thread names. Rows are shuffled, so that no matrix is contiguous. */
ARCH_CONST int row_of(int thread)
{
    return (thread * 37 + 5) % THREADS;
}

/* The named forms, by `count` and whether they transpose. */
#define MATRIX_FORMS(X) \
    X(1, false, x1)     \
    X(2, false, x2) X(4, false, x4) X(1, true, x1_trans) X(2, true, x2_trans) X(4, true, x4_trans)

#define LOAD_MATRICES(matrices, transposed, name)        \
    if (p.count == (matrices) && p.form == (transposed)) \
        arch_ldmatrix_##name(words, row);

KERNEL(load_matrices)
{
    if (!ARCH_HAS(ARCH_LDMATRIX))
        return;
    block_copy(SHARED, IN, ROWS_BYTES);
    arch_block_sync();
    arch_shared row = arch_shared_address(SHARED + 4 * row_of(arch_thread()));
    uint32_t words[4] = {0};
    MATRIX_FORMS(LOAD_MATRICES)
    for (int i = 0; i < p.count; i++)
        OUT[4 * arch_thread() + i] = words[i];
}

#define STORE_MATRICES(matrices, transposed, name)       \
    if (p.count == (matrices) && p.form == (transposed)) \
        arch_stmatrix_##name(row, words);

KERNEL(store_matrices)
{
    if (!ARCH_HAS(ARCH_STMATRIX))
        return;
    block_copy(SHARED, OUT, ROWS_BYTES);
    arch_block_sync();
    arch_shared row = arch_shared_address(SHARED + 4 * row_of(arch_thread()));
    uint32_t words[4];
    for (int i = 0; i < 4; i++)
        words[i] = IN[4 * arch_thread() + i];
    MATRIX_FORMS(STORE_MATRICES)
    arch_block_sync();
    block_copy(OUT, SHARED, ROWS_BYTES);
}

/* Each warp's input: 16 x 16 matrices in rows. */
struct product {
    uint16_t a[16][16], b[16][16];
    uint32_t sums[16][16];
};

/* A lane's words of an operand: with k as fragments.h gives it, or if `sliced` with each slice filled by
 * neighbouring elements. */
ARCH_DEVICE void gather(uint32_t *words, const uint16_t matrix[16][16], enum arch_operand operand, int lane,
                        bool sliced)
{
    ARCH_UNROLL
    for (int element = 0; element < 2 * arch_mma_words(ARCH_UNIT, ARCH_F16); element++) {
        int row = arch_mma_row(ARCH_UNIT, ARCH_F16, operand, lane, element);
        int next = arch_mma_slice(ARCH_UNIT, lane) * 16 / arch_mma_slices(ARCH_UNIT);
        for (int earlier = 0; earlier < element; earlier++)
            next += arch_mma_row(ARCH_UNIT, ARCH_F16, operand, lane, earlier) == row;
        int k = sliced ? next : arch_mma_k(ARCH_UNIT, ARCH_F16, operand, lane, element);
        words[element / 2] |= (uint32_t)matrix[row][k] << element % 2 * 16;
    }
}

/* The operands are sliced if `form` is set. */
KERNEL(multiply)
{
    int warp = arch_thread() / ARCH_LANES, lane = arch_thread() % ARCH_LANES;
    const struct product *product = (const struct product *)p.in + warp;
    uint32_t a[8] = {0}, b[8] = {0}, sums[8] = {0};
    gather(a, product->a, ARCH_A, lane, p.form);
    gather(b, product->b, ARCH_B, lane, p.form);
    for (int i = 0; i < 256 / ARCH_LANES; i++)
        sums[i] = product->sums[arch_sum_row(ARCH_UNIT, ARCH_F16, lane, i)]
                               [arch_sum_col(ARCH_UNIT, ARCH_F16, lane, i)];
    if (arch_mma_depth(ARCH_UNIT, ARCH_F16) && p.type == ARCH_F16)
        arch_mma(ARCH_F16, sums, a, b);
    if (arch_mma_depth(ARCH_UNIT, ARCH_BF16) && p.type == ARCH_BF16)
        arch_mma(ARCH_BF16, sums, a, b);
    for (int i = 0; i < 256 / ARCH_LANES; i++)
        OUT[256 * warp + 16 * arch_sum_row(ARCH_UNIT, ARCH_F16, lane, i) +
            arch_sum_col(ARCH_UNIT, ARCH_F16, lane, i)] = sums[i];
}

#endif
