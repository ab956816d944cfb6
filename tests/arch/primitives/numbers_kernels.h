/* The kernels of numbers.c. */
#ifndef GEMMLET_TESTS_ARCH_PRIMITIVES_NUMBERS_KERNELS_H
#define GEMMLET_TESTS_ARCH_PRIMITIVES_NUMBERS_KERNELS_H

#include "tests/arch/primitives/params.h"

KERNEL(widen)
{
    for (int i = arch_thread(); i < p.count; i += THREADS)
        OUT[i] = arch_float_bits(arch_widen((enum arch_type)p.type, IN[i]));
}

KERNEL(narrow)
{
    for (int i = arch_thread(); i < p.count; i += THREADS)
        OUT[i] = arch_narrow((enum arch_type)p.type, arch_as_float(IN[2 * i]), arch_as_float(IN[2 * i + 1]));
}

KERNEL(multiply_add)
{
    int thread = arch_thread();
    if (p.type == ARCH_F32) {
        const word *in = IN + 3 * thread;
        OUT[thread] =
            arch_float_bits(arch_fma(arch_as_float(in[0]), arch_as_float(in[1]), arch_as_float(in[2])));
    } else {
        const uint64_t *in = (const uint64_t *)p.in + 3 * thread;
        ((uint64_t *)p.out)[thread] =
            arch_double_bits(arch_fma64(arch_as_double(in[0]), arch_as_double(in[1]), arch_as_double(in[2])));
    }
}

#endif
