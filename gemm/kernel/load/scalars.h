/* An input's elements as the numbers that FMA multiplies, for kernels whose threads load them one by one. */
#ifndef GEMMLET_GEMM_KERNEL_LOAD_SCALARS_H
#define GEMMLET_GEMM_KERNEL_LOAD_SCALARS_H

#include "gemm/kernel/accumulator.h"

/* e5m2 is the high byte of an f16. With its exponent a bit lower, e4m3 is an f16 over 256, except for its
 * NaN. */
ARCH_DEVICE float widen_fp8(int type, uint32_t byte)
{
    if (type == ARCH_E5M2)
        return arch_widen(ARCH_F16, byte << 8);
    return 256 * arch_widen(ARCH_F16, (byte & 0x7f) == 0x7f ? 0x7fff : (byte + (byte & 0x80)) << 7);
}

/* Bytes come one to a word. */
ARCH_DEVICE number input_element(const struct array *input, const uint32_t *words, int i)
{
    if (arch_type_bytes(input_type()) == 1)
        return cfg.type == ARCH_I8 ? (uint32_t)(int8_t)words[i]
                                   : arch_float_bits(widen_fp8(input->type, words[i]));
    if (arch_type_bytes(input_type()) == 2)
        return arch_float_bits(arch_widen(input_type(), words[i / 2] >> i % 2 * 16));
    return cfg.type == ARCH_TF32 ? arch_round_tf32(words[i]) : get_number(words, i);
}

#endif
