/* AMD: MFMA and WMMA. */
#ifndef GEMMLET_ARCH_AMD_MATRIX_H
#define GEMMLET_ARCH_AMD_MATRIX_H

/* A builtin that the target lacks fails even in a dead branch, so the preprocessor chooses. */
#if defined(__gfx90a__) || defined(__gfx942__)
#define AMD_MMA_F16(a, b, sums) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, sums, 0, 0, 0)
#define AMD_MMA_BF16(a, b, sums) __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, sums, 0, 0, 0)
#elif defined(__gfx1100__)
#define AMD_MMA_F16 __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#define AMD_MMA_BF16 __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32
#elif defined(__gfx1201__)
#define AMD_MMA_F16 __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#define AMD_MMA_BF16 __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12
#endif

#if defined(AMD_MMA_F16) && defined(__HIP_DEVICE_COMPILE__)
typedef _Float16 amd_f16_operand __attribute__((ext_vector_type(2 * arch_mma_words(ARCH_UNIT))));
typedef short amd_bf16_operand __attribute__((ext_vector_type(2 * arch_mma_words(ARCH_UNIT))));
typedef uint32_t amd_operand __attribute__((ext_vector_type(arch_mma_words(ARCH_UNIT))));
typedef float amd_sums __attribute__((ext_vector_type(ARCH_MMA_SIDE * ARCH_MMA_SIDE / ARCH_LANES)));

ARCH_DEVICE void arch_mma(enum arch_type type, uint32_t *sums, const uint32_t *a, const uint32_t *b)
{
    const int count = sizeof(amd_sums) / sizeof(float);
    amd_operand x, y;
    amd_sums z;
    ARCH_UNROLL
    for (int i = 0; i < arch_mma_words(ARCH_UNIT); i++) {
        x[i] = a[i];
        y[i] = b[i];
    }
    ARCH_UNROLL
    for (int i = 0; i < count; i++)
        z[i] = arch_as_float(sums[i]);

    if (type == ARCH_F16)
        z = AMD_MMA_F16(__builtin_bit_cast(amd_f16_operand, x), __builtin_bit_cast(amd_f16_operand, y), z);
    else if (type == ARCH_BF16)
        z = AMD_MMA_BF16(__builtin_bit_cast(amd_bf16_operand, x), __builtin_bit_cast(amd_bf16_operand, y), z);
    else
        AMD_REFUSE(mma_type, "arch_mma takes a constant f16 or bf16");
    if (ARCH_UNIT != ARCH_UNIT_MFMA) /* the compiler leaves MFMA where it stands, but would put WMMA off */
        AMD_COMPUTE_NOW(z);

    ARCH_UNROLL
    for (int i = 0; i < count; i++)
        sums[i] = arch_float_bits(z[i]);
}
#else
ARCH_DEVICE void arch_mma(enum arch_type, uint32_t *, const uint32_t *, const uint32_t *)
{
    AMD_REFUSE(mma, "arch_mma needs a matrix unit, which this target lacks");
}
#endif

#endif
