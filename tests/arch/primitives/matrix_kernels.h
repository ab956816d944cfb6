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

/* Each warp's input: matrices in rows, with each element in the low bits of a slot. */
struct product {
    uint64_t a[16][64], b[16][64], sums[16][16];
};

/* A lane's words of an operand: with k as fragments.h gives it, or if `sliced` with each slice filled by
 * neighbouring elements. */
ARCH_DEVICE void gather(enum arch_type type, uint32_t *words, const uint64_t matrix[16][64],
                        enum arch_operand operand, int lane, bool sliced)
{
    int bytes = arch_type_bytes(type);
    ARCH_UNROLL
    for (int element = 0; element < 4 * arch_mma_words(ARCH_UNIT, type) / bytes; element++) {
        int row = arch_mma_row(ARCH_UNIT, type, operand, lane, element);
        int next =
            arch_mma_slice(ARCH_UNIT, lane) * arch_mma_depth(ARCH_UNIT, type) / arch_mma_slices(ARCH_UNIT);
        for (int earlier = 0; earlier < element; earlier++)
            next += arch_mma_row(ARCH_UNIT, type, operand, lane, earlier) == row;
        uint64_t bits = matrix[row][sliced ? next : arch_mma_k(ARCH_UNIT, type, operand, lane, element)];
        words[element * bytes / 4] |= (uint32_t)bits << element * bytes % 4 * 8;
        if (bytes == 8)
            words[2 * element + 1] = (uint32_t)(bits >> 32);
    }
}

/* The operands are sliced if `form` is set. The output is in slots too. */
ARCH_DEVICE void multiply_as(enum arch_type type, const struct params *p)
{
    int warp = arch_thread() / ARCH_LANES, lane = arch_thread() % ARCH_LANES,
        words = type == ARCH_F64 ? 2 : 1;
    const struct product *product = (const struct product *)p->in + warp;
    uint32_t a[8] = {0}, b[8] = {0}, sums[16] = {0};
    int slots[16];
    gather(type, a, product->a, ARCH_A, lane, p->form);
    gather(type, b, product->b, ARCH_B, lane, p->form);
    for (int i = 0; i < words * 256 / ARCH_LANES; i++) {
        slots[i] = 16 * arch_sum_row(ARCH_UNIT, type, lane, i / words) +
                   arch_sum_col(ARCH_UNIT, type, lane, i / words);
        sums[i] = ((const word *)product->sums)[2 * slots[i] + i % words];
    }
    arch_mma(type, sums, a, b);
    for (int i = 0; i < words * 256 / ARCH_LANES; i++)
        ((word *)p->out)[2 * (256 * warp + slots[i]) + i % words] = sums[i];
}

/* Each lane has four words of 16-bit elements. */
KERNEL(find_subnormals)
{
    const word *mine = IN + 4 * arch_thread();
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): only some kernels read it
    const uint32_t words[4] = {mine[0], mine[1], mine[2], mine[3]};
    if (ARCH_HAS(ARCH_FLUSHING_MMA))
        ((uint64_t *)p.out)[arch_thread()] = p.type == ARCH_F16 ? arch_subnormal_lanes(ARCH_F16, words, 4)
                                                                : arch_subnormal_lanes(ARCH_BF16, words, 4);
}

/* Each lane has an element of A and one of B. Each warp writes a matrix. */
KERNEL(multiply_f32)
{
    if (!arch_mma_depth(ARCH_UNIT, ARCH_F32))
        return;
    int thread = arch_thread(), lane = thread % ARCH_LANES;
    uint32_t sums[4] = {0};
    const uint32_t a = IN[2 * thread], b = IN[2 * thread + 1];
    arch_mma(ARCH_F32, sums, &a, &b);
    for (int i = 0; i < 4; i++)
        OUT[4 * (thread - lane) + 16 * arch_sum_row(ARCH_UNIT, ARCH_F32, lane, i) +
            arch_sum_col(ARCH_UNIT, ARCH_F32, lane, i)] = sums[i];
}

/* Each lane has a word of A, one of B, and an accumulator. */
KERNEL(multiply_words)
{
    if (!ARCH_HAS(ARCH_DOT))
        return;
    const word *mine = IN + 3 * arch_thread();
    OUT[arch_thread()] = p.type == ARCH_F16 ? arch_dot(ARCH_F16, mine[0], mine[1], mine[2])
                                            : arch_dot(ARCH_I8, mine[0], mine[1], mine[2]);
}

KERNEL(load_transposed)
{
    if (!ARCH_HAS(ARCH_TRANSPOSING_LOAD))
        return;
    uint32_t words[4];
    arch_load_transposed(words, IN + 4 * row_of(arch_thread()));
    for (int i = 0; i < 4; i++)
        OUT[4 * arch_thread() + i] = words[i];
}

#define MULTIPLY_AS(id)                                  \
    if (arch_mma_depth(ARCH_UNIT, id) && p.type == (id)) \
    multiply_as(id, &p)

KERNEL(multiply)
{
    MULTIPLY_AS(ARCH_F16);
    MULTIPLY_AS(ARCH_BF16);
    MULTIPLY_AS(ARCH_TF32);
    MULTIPLY_AS(ARCH_F64);
    MULTIPLY_AS(ARCH_I8);
    MULTIPLY_AS(ARCH_E4M3);
    MULTIPLY_AS(ARCH_E5M2);
    MULTIPLY_AS(ARCH_E4M3_E5M2);
    MULTIPLY_AS(ARCH_E5M2_E4M3);
}

#endif
