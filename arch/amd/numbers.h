/* AMD: conversions, arithmetic and optimisation barriers. */

ARCH_DEVICE float arch_widen(enum arch_type type, uint32_t bits)
{
    return type == ARCH_BF16 ? arch_as_float(bits << 16)
                             : (float)__builtin_bit_cast(_Float16, (uint16_t)bits);
}

/* Only gfx950 has an instruction that rounds to bf16. */
ARCH_DEVICE uint32_t amd_narrow_one(enum arch_type type, float value)
{
    if (type != ARCH_BF16)
        return __builtin_bit_cast(uint16_t, (_Float16)value);
    uint32_t bits = arch_float_bits(value);
    return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

ARCH_DEVICE uint32_t arch_narrow(enum arch_type type, float low, float high)
{
    return amd_narrow_one(type, low) | amd_narrow_one(type, high) << 16;
}

ARCH_DEVICE uint32_t arch_widen_fp8(enum arch_type type, uint32_t bits)
{
    return arch_fp8_halves(type, bits);
}

ARCH_DEVICE uint32_t arch_select_bits(uint32_t mask, uint32_t a, uint32_t b)
{
    return (a & mask) | (b & ~mask);
}

ARCH_DEVICE uint32_t arch_fma_pairs(enum arch_type type, uint32_t a, uint32_t b, uint32_t c)
{
    typedef _Float16 pair __attribute__((ext_vector_type(2)));
    if (type == ARCH_BF16)
        return arch_fma_halves(type, a, b, c);
    pair result = __builtin_bit_cast(pair, a) * __builtin_bit_cast(pair, b) + __builtin_bit_cast(pair, c);
    return __builtin_bit_cast(uint32_t, result);
}

ARCH_DEVICE uint32_t arch_round_tf32(uint32_t bits)
{
    return arch_nearest_tf32(bits);
}

ARCH_DEVICE float arch_exp2(float x)
{
#if __has_builtin(__builtin_amdgcn_exp2f)
    return __builtin_amdgcn_exp2f(x);
#else /* older compilers add no code for subnormals to this one */
    return __builtin_exp2f(x);
#endif
}

ARCH_DEVICE float arch_reciprocal(float x)
{
    return __builtin_amdgcn_rcpf(x);
}

ARCH_DEVICE float arch_multiply(float a, float b)
{
#pragma clang fp contract(off)
    return a * b;
}

ARCH_DEVICE float arch_add(float a, float b)
{
#pragma clang fp contract(off)
    return a + b;
}

ARCH_DEVICE double arch_multiply64(double a, double b)
{
#pragma clang fp contract(off)
    return a * b;
}

ARCH_DEVICE double arch_add64(double a, double b)
{
#pragma clang fp contract(off)
    return a + b;
}

ARCH_DEVICE uint32_t arch_afresh(uint32_t value)
{
#if defined(__HIP_DEVICE_COMPILE__)
    asm volatile("" : "+v"(value));
#endif
    return value;
}

ARCH_DEVICE void arch_compute_now(const uint32_t *words, int count)
{
#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
    __builtin_amdgcn_sched_barrier(0); /* or the wait for these words would rise above earlier MFMAs */
#endif
    ARCH_UNROLL
    for (int w = 0; w < count; w++)
        AMD_COMPUTE_NOW(words[w]);
}
