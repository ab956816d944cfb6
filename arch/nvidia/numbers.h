/* NVIDIA: conversions, arithmetic and optimisation barriers. */

ARCH_DEVICE float arch_widen(enum arch_type type, uint32_t bits)
{
    if (type == ARCH_BF16)
        return arch_as_float(bits << 16);
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((uint16_t)bits));
    return value;
}

ARCH_DEVICE uint32_t nvidia_narrow_one(enum arch_type type, float value)
{
    if (type == ARCH_BF16) {
        uint32_t bits = arch_float_bits(value);
        return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
    uint16_t half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}

ARCH_DEVICE uint32_t arch_narrow(enum arch_type type, float low, float high)
{
    if (NVIDIA_SM < 800)
        return nvidia_narrow_one(type, low) | nvidia_narrow_one(type, high) << 16;
    uint32_t pair;
    if (type == ARCH_BF16)
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

ARCH_DEVICE uint32_t arch_widen_fp8(enum arch_type type, uint32_t bits)
{
    if (NVIDIA_SM < 890)
        return arch_fp8_halves(type, bits);
    uint32_t pair;
    if (type == ARCH_E5M2)
        asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(pair) : "h"((uint16_t)bits));
    else
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"((uint16_t)bits));
    return pair;
}

ARCH_DEVICE uint32_t arch_select_bits(uint32_t mask, uint32_t a, uint32_t b)
{
    uint32_t bits;
    asm("lop3.b32 %0, %1, %2, %3, 0xe2;" : "=r"(bits) : "r"(a), "r"(mask), "r"(b));
    return bits;
}

ARCH_DEVICE uint32_t arch_fma_pairs(enum arch_type type, uint32_t a, uint32_t b, uint32_t c)
{
    if (type == ARCH_BF16 && NVIDIA_SM < 800)
        return arch_fma_halves(type, a, b, c);
    uint32_t pair;
    if (type == ARCH_BF16)
        asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(a), "r"(b), "r"(c));
    else
        asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(a), "r"(b), "r"(c));
    return pair;
}

ARCH_DEVICE uint32_t arch_round_tf32(uint32_t bits)
{
    if (NVIDIA_SM < 900)
        return arch_nearest_tf32(bits);
    uint32_t rounded;
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(arch_as_float(bits)));
    return rounded;
}

ARCH_DEVICE float arch_exp2(float x)
{
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

ARCH_DEVICE float arch_reciprocal(float x)
{
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
    return inverse;
}

ARCH_DEVICE float arch_multiply(float a, float b)
{
    return __fmul_rn(a, b);
}

ARCH_DEVICE float arch_add(float a, float b)
{
    return __fadd_rn(a, b);
}

ARCH_DEVICE double arch_multiply64(double a, double b)
{
    return __dmul_rn(a, b);
}

ARCH_DEVICE double arch_add64(double a, double b)
{
    return __dadd_rn(a, b);
}

ARCH_DEVICE uint32_t arch_afresh(uint32_t value)
{
    asm volatile("" : "+r"(value));
    return value;
}

ARCH_DEVICE void arch_compute_now(const uint32_t *, int)
{
}
