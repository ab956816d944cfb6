/* The emulator: matrix loads, stores and products. */
#ifndef GEMMLET_ARCH_EMU_MATRIX_H
#define GEMMLET_ARCH_EMU_MATRIX_H

void emu_ldmatrix(int count, bool transposed, uint32_t *out, arch_shared row);
void emu_stmatrix(int count, bool transposed, arch_shared row, const uint32_t *in);
void emu_mma(enum arch_type type, uint32_t *sums, const uint32_t *a, const uint32_t *b);
uint64_t emu_subnormal_lanes(enum arch_type type, const uint32_t *words, int count);
void emu_mma_f32(uint32_t *sums, float a, float b);

ARCH_DEVICE void arch_ldmatrix(int count, bool transposed, uint32_t *out, arch_shared row)
{
    emu_ldmatrix(count, transposed, out, row);
}

ARCH_DEVICE void arch_stmatrix(int count, bool transposed, arch_shared row, const uint32_t *in)
{
    emu_stmatrix(count, transposed, row, in);
}

ARCH_DEVICE void arch_mma(enum arch_type type, uint32_t *sums, const uint32_t *a, const uint32_t *b)
{
    emu_mma(type, sums, a, b);
}

ARCH_DEVICE uint64_t arch_subnormal_lanes(enum arch_type type, const uint32_t *words, int count)
{
    return emu_subnormal_lanes(type, words, count);
}

ARCH_DEVICE void arch_mma_f32(uint32_t *sums, float a, float b)
{
    emu_mma_f32(sums, a, b);
}

#endif
