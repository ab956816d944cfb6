/* An input's elements as the numbers that FMA multiplies, for kernels whose threads load them one by one. */
#ifndef GEMMLET_GEMM_KERNEL_LOAD_SCALARS_H
#define GEMMLET_GEMM_KERNEL_LOAD_SCALARS_H

#include "gemm/kernel/accumulator.h"

/* Bytes come one to a word. */
ARCH_DEVICE number input_element(const struct array *input, const uint32_t *words, int i)
{
    if (arch_type_bytes(input_type()) == 1)
        return cfg.type == ARCH_I8 ? (uint32_t)(int8_t)words[i]
                                   : arch_float_bits(arch_fp8_value(input->type, words[i]));
    if (arch_type_bytes(input_type()) == 2)
        return arch_float_bits(arch_widen(input_type(), words[i / 2] >> i % 2 * 16));
    return get_number(words, i);
}

#endif
