/* The kernels of warpgroup.c. */
#ifndef GEMMLET_TESTS_ARCH_PRIMITIVES_WARPGROUP_KERNELS_H
#define GEMMLET_TESTS_ARCH_PRIMITIVES_WARPGROUP_KERNELS_H

#include "tests/arch/primitives/params.h"

/* The input is an image of shared memory: 64 rows of A, and at B_START 256 rows of B, with as many bytes of k
 * as the swizzle has. The output has 64 rows of 256 sums. Before the product each sum is its column, as a
 * float. */
enum { B_START = 8 << 10, OPERANDS_BYTES = 40 << 10 };

ARCH_DEVICE void stage_operands(const word *in)
{
    block_copy(SHARED, in, OPERANDS_BYTES);
    arch_async_fence();
    arch_block_sync();
}

/* The descriptor of the 32 bytes of k numbered `step`. */
ARCH_DEVICE uint64_t operand(int start, int swizzle, bool k_major, int step)
{
    return arch_wgmma_operand(arch_shared_base() + start, swizzle, swizzle / 2 * swizzle) +
           (uint64_t)step * (k_major ? 2 : swizzle);
}

ARCH_DEVICE int column_of(int sum)
{
    return sum / 8 * 16 + arch_sum_col(ARCH_UNIT, ARCH_F16, arch_thread() % 32, sum % 8);
}

ARCH_DEVICE void start_sums(uint32_t *sums, int n)
{
    ARCH_UNROLL
    for (int i = 0; i < n / 2; i++)
        sums[i] = arch_float_bits((float)column_of(i));
    arch_wgmma_settle(sums, n / 2); /* keeps these writes above the fence */
}

ARCH_DEVICE void write_sums(word *out, uint32_t *sums, int n)
{
    int thread = arch_thread() % THREADS;
    arch_wgmma_settle(sums, n / 2);
    ARCH_UNROLL
    for (int i = 0; i < n / 2; i++)
        out[256 * (thread / 32 * 16 + arch_sum_row(ARCH_UNIT, ARCH_F16, thread % 32, i % 8)) + column_of(i)] =
            sums[i];
}

/* One group of products, over all of k. */
ARCH_DEVICE void start_product(enum arch_type type, int n, uint32_t *sums, int swizzle, bool a_k_major,
                               bool b_k_major, bool accumulate)
{
    arch_wgmma_fence();
    for (int step = 0; step < swizzle / 32; step++)
        arch_wgmma(type, n, sums, operand(0, swizzle, a_k_major, step), a_k_major,
                   operand(B_START, swizzle, b_k_major, step), b_k_major, accumulate || step > 0);
    arch_wgmma_commit();
}

/* The instructions of a width: the four layouts of f16 and of bf16, then each type that has one layout. */
enum { FORMS = 14 };

ARCH_CONST enum arch_type type_of_form(int form)
{
    const enum arch_type others[] = {ARCH_TF32, ARCH_I8,        ARCH_E4M3,
                                     ARCH_E5M2, ARCH_E4M3_E5M2, ARCH_E5M2_E4M3};
    return form < 4 ? ARCH_F16 : form < 8 ? ARCH_BF16 : others[form - 8];
}

ARCH_CONST bool is_k_major(int form, enum arch_operand which)
{
    return form >= 8 || (form & (which == ARCH_A ? 2 : 1));
}

/* Picks one of the instructions of a width at run time, a step at a time, to keep the code small. */
ARCH_DEVICE void product_of_width(const struct params *p, int n)
{
    uint32_t sums[128];
    start_sums(sums, n);
    ARCH_ROLLED
    for (int step = 0; step < p->swizzle / 32; step++) {
        uint64_t a = operand(0, p->swizzle, is_k_major(p->form, ARCH_A), step),
                 b = operand(B_START, p->swizzle, is_k_major(p->form, ARCH_B), step);
        ARCH_UNROLL
        for (int form = 0; form < FORMS; form++)
            if (p->form == form) {
                arch_wgmma_fence();
                arch_wgmma(type_of_form(form), n, sums, a, is_k_major(form, ARCH_A), b,
                           is_k_major(form, ARCH_B), p->accumulate || step > 0);
                arch_wgmma_commit();
                arch_wgmma_wait(0);
                arch_wgmma_settle(sums, n / 2);
            }
    }
    write_sums((word *)p->out, sums, n);
}

#define WIDTH(n)        \
    if (p.count == (n)) \
        product_of_width(&p, n);
#define FOUR_WIDTHS(n) WIDTH((n) + 16) WIDTH((n) + 32) WIDTH((n) + 48) WIDTH((n) + 64)

KERNEL(any_product)
{
    if (!ARCH_HAS(ARCH_WARPGROUPS))
        return;
    stage_operands(IN);
    FOUR_WIDTHS(0)
    FOUR_WIDTHS(64)
    FOUR_WIDTHS(128)
    FOUR_WIDTHS(192)
}

/* Two groups in flight. The first is read while the second may still run. */
KERNEL(two_products)
{
    if (!ARCH_HAS(ARCH_WARPGROUPS))
        return;
    stage_operands(IN);
    uint32_t first[32], second[32];
    start_sums(first, 64);
    start_sums(second, 64);
    start_product(ARCH_BF16, 64, first, 128, true, false, true);
    start_product(ARCH_BF16, 64, second, 128, true, false, false);
    arch_wgmma_wait(1);
    write_sums(OUT, first, 64);
    arch_wgmma_wait(0);
    write_sums(OUT + 64 * 256, second, 64);
}

/* This lane's address for arch_ldmatrix_x4 of 16 rows from `row` on, in the order of arch_mma's words. */
ARCH_DEVICE arch_shared fragment_row(enum arch_operand which, int row, int step)
{
    int lane = arch_thread() % 32, element = lane / 8;
    int line = row + arch_mma_row(ARCH_UNIT, ARCH_TF32, which, 0, element) + lane % 8;
    int piece = 2 * step + arch_mma_k(ARCH_UNIT, ARCH_TF32, which, 0, element) / 4;
    return arch_shared_base() + (which == ARCH_A ? 0 : B_START) + 128 * line + 16 * (piece ^ line % 8);
}

ARCH_DEVICE void held_product_of(enum arch_type type, int n, bool accumulate, const struct params *p)
{
    uint32_t sums[64], a[16];
    ARCH_UNROLL
    for (int step = 0; step < 4; step++) /* a word's place is the same in TF32's map */
        arch_ldmatrix_x4(a + 4 * step, fragment_row(ARCH_A, arch_thread() / 32 * 16, step));
    start_sums(sums, n);
    arch_wgmma_settle(a, 16);
    arch_wgmma_fence();
    ARCH_UNROLL
    for (int step = 0; step < 4; step++)
        arch_wgmma_held(type, n, sums, a + 4 * step, operand(B_START, 128, true, step),
                        accumulate || step > 0);
    arch_wgmma_commit();
    arch_wgmma_wait(0);
    write_sums((word *)p->out, sums, n);
}

KERNEL(held_product)
{
    if (!ARCH_HAS(ARCH_WARPGROUPS))
        return;
    stage_operands(IN);
    ARCH_UNROLL
    for (int i = 0; i < 24; i++)
        if (p.form == i / 2 && p.accumulate == i % 2)
            held_product_of(i < 8 ? ARCH_F16 : i < 16 ? ARCH_BF16 : ARCH_TF32, 16 << i / 2 % 4, i % 2, &p);
}

/* One TF32 product by arch_wgmma, and again by arch_mma. */
KERNEL(both_units)
{
    if (!ARCH_HAS(ARCH_WARPGROUPS))
        return;
    stage_operands(IN);
    uint32_t sums[64], a[4], b[4];
    start_sums(sums, 128);
    start_product(ARCH_TF32, 128, sums, 128, true, true, true);
    arch_wgmma_wait(0);
    write_sums(OUT, sums, 128);
    start_sums(sums, 128);
    for (int step = 0; step < 4; step++) {
        arch_ldmatrix_x4(a, fragment_row(ARCH_A, arch_thread() / 32 * 16, step));
        ARCH_UNROLL
        for (int j = 0; j < 8; j++) {
            arch_ldmatrix_x4(b, fragment_row(ARCH_B, 16 * j, step));
            arch_mma(ARCH_TF32, sums + 8 * j, a, b);
        }
    }
    write_sums(OUT + 64 * 256, sums, 128);
}

/* Warpgroup g passes its words on by a warp, g + 1 times, so no barrier of the whole block could serve. */
ARCH_KERNEL(3 * THREADS, 1) pass_round(ARCH_GRID_CONSTANT struct params p)
{
    if (!ARCH_HAS(ARCH_WARPGROUPS))
        return;
    int thread = arch_thread(), group = thread / THREADS;
    uint32_t held = IN[thread];
    for (int round = 0; round <= group; round++) {
        SHARED[thread] = held;
        arch_warpgroup_sync(group);
        held = SHARED[group * THREADS + (thread + 32) % THREADS];
        arch_warpgroup_sync(group);
    }
    OUT[thread] = held;
}

/* The first warpgroup gives up registers, and each of the others takes them for a product of its own. */
#define TRADE_REGISTERS(groups, low, high, n)                                                       \
    ARCH_KERNEL((groups) * THREADS, 1) trade_##low##_for_##high(ARCH_GRID_CONSTANT struct params p) \
    {                                                                                               \
        if (!ARCH_HAS(ARCH_WARPGROUPS))                                                             \
            return;                                                                                 \
        stage_operands(IN);                                                                         \
        int group = (int)arch_broadcast(arch_thread() / THREADS);                                   \
        if (group == 0) {                                                                           \
            arch_set_registers(low);                                                                \
        } else {                                                                                    \
            arch_set_registers(high);                                                               \
            uint32_t sums[(n) / 2];                                                                 \
            start_sums(sums, n);                                                                    \
            start_product(ARCH_F16, n, sums, 128, true, true, false);                               \
            arch_wgmma_wait(0);                                                                     \
            write_sums(OUT + (group - 1) * 64 * 256, sums, n);                                      \
        }                                                                                           \
    }

TRADE_REGISTERS(3, 24, 240, 256)
TRADE_REGISTERS(3, 40, 232, 256)
TRADE_REGISTERS(3, 88, 208, 256)
TRADE_REGISTERS(4, 32, 160, 128)

#endif
