/* The kernels of numbers.c. */
#ifndef GEMMLET_TESTS_ARCH_PRIMITIVES_NUMBERS_KERNELS_H
#define GEMMLET_TESTS_ARCH_PRIMITIVES_NUMBERS_KERNELS_H

#include "tests/arch/primitives/params.h"

KERNEL(widen)
{
    for (int i = arch_thread(); i < p.count; i += THREADS)
        OUT[i] = arch_float_bits(arch_widen((enum arch_type)p.type, IN[i]));
}

KERNEL(widen_fp8)
{
    for (int i = arch_thread(); i < p.count; i += THREADS)
        OUT[i] = arch_widen_fp8((enum arch_type)p.type, IN[i]);
}

KERNEL(narrow)
{
    for (int i = arch_thread(); i < p.count; i += THREADS)
        OUT[i] = arch_narrow((enum arch_type)p.type, arch_as_float(IN[2 * i]), arch_as_float(IN[2 * i + 1]));
}

KERNEL(fma_pairs)
{
    for (int i = arch_thread(); i < p.count; i += THREADS)
        OUT[i] = p.type == ARCH_F16 ? arch_fma_pairs(ARCH_F16, IN[3 * i], IN[3 * i + 1], IN[3 * i + 2])
                                    : arch_fma_pairs(ARCH_BF16, IN[3 * i], IN[3 * i + 1], IN[3 * i + 2]);
}

KERNEL(select_bits)
{
    for (int i = arch_thread(); i < p.count; i += THREADS)
        OUT[i] = arch_select_bits(IN[3 * i], IN[3 * i + 1], IN[3 * i + 2]);
}

enum function { ROUND_TF32, EXP2, RECIPROCAL };

/* Applies function `form` to `count` words. */
KERNEL(apply)
{
    for (int i = arch_thread(); i < p.count; i += THREADS) {
        float x = arch_as_float(IN[i]);
        OUT[i] = p.form == ROUND_TF32 ? arch_round_tf32(IN[i])
                                      : arch_float_bits(p.form == EXP2 ? arch_exp2(x) : arch_reciprocal(x));
    }
}

/* a b + c: fused if `form` is 0, and otherwise with one of the two operations left to the compiler. */
KERNEL(multiply_add)
{
    int thread = arch_thread();
    if (p.type == ARCH_F32) {
        const word *in = IN + 3 * thread;
        float a = arch_as_float(in[0]), b = arch_as_float(in[1]), c = arch_as_float(in[2]);
        OUT[thread] = arch_float_bits(p.form == 0   ? arch_fma(a, b, c)
                                      : p.form == 1 ? arch_multiply(a, b) + c
                                                    : arch_add(a * b, c));
    } else {
        const uint64_t *in = (const uint64_t *)p.in + 3 * thread;
        double a = arch_as_double(in[0]), b = arch_as_double(in[1]), c = arch_as_double(in[2]);
        ((uint64_t *)p.out)[thread] = arch_double_bits(p.form == 0   ? arch_fma64(a, b, c)
                                                       : p.form == 1 ? arch_multiply64(a, b) + c
                                                                     : arch_add64(a * b, c));
    }
}

#endif
