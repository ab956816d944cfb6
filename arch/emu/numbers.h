/* The emulator: bit casts, conversions, arithmetic and optimisation barriers. */
#ifndef GEMMLET_ARCH_EMU_NUMBERS_H
#define GEMMLET_ARCH_EMU_NUMBERS_H

#define EMU_BIT_CAST(to, name, from)                  \
    ARCH_DEVICE to name(from value)                   \
    {                                                 \
        to same;                                      \
        __builtin_memcpy(&same, &value, sizeof same); \
        return same;                                  \
    }
EMU_BIT_CAST(float, arch_as_float, uint32_t)
EMU_BIT_CAST(uint32_t, arch_float_bits, float)
EMU_BIT_CAST(double, arch_as_double, uint64_t)
EMU_BIT_CAST(uint64_t, arch_double_bits, double)

ARCH_DEVICE float arch_widen(enum arch_type type, uint32_t bits)
{
    if (type == ARCH_BF16)
        return arch_as_float(bits << 16);
    /* Masks in place of branches, so that loops of this vectorise. */
    int32_t magnitude = (int32_t)(bits & 0x7fff);
    uint32_t tiny = -(uint32_t)(magnitude < 0x400), infinite = -(uint32_t)(magnitude >= 0x7c00);
    uint32_t normal = (((uint32_t)magnitude << 13) + (112U << 23)) | (infinite & 0x7f800000);
    uint32_t subnormal = arch_float_bits((float)magnitude * 0x1p-24F);
    return arch_as_float((bits & 0x8000) << 16 | (tiny & subnormal) | (~tiny & normal));
}

ARCH_DEVICE uint32_t arch_round_tf32(uint32_t bits)
{
    return arch_nearest_tf32(bits);
}

static inline float emu_flush(float x)
{
    uint32_t bits = arch_float_bits(x);
    return arch_as_float(bits & 0x7f800000 ? bits : bits & 0x80000000);
}

ARCH_DEVICE float arch_exp2(float x)
{
    return emu_flush(__builtin_exp2f(x));
}

ARCH_DEVICE float arch_reciprocal(float x)
{
    return emu_flush(1 / emu_flush(x));
}

/* No compiler contracts across a volatile. */
ARCH_DEVICE float arch_multiply(float a, float b)
{
    volatile float product = a * b;
    return product;
}

ARCH_DEVICE float arch_add(float a, float b)
{
    volatile float x = a, y = b;
    return x + y;
}

ARCH_DEVICE double arch_multiply64(double a, double b)
{
    volatile double product = a * b;
    return product;
}

ARCH_DEVICE double arch_add64(double a, double b)
{
    volatile double x = a, y = b;
    return x + y;
}

ARCH_DEVICE float arch_fma(float a, float b, float c)
{
    return __builtin_fmaf(a, b, c);
}

ARCH_DEVICE double arch_fma64(double a, double b, double c)
{
    return __builtin_fma(a, b, c);
}

ARCH_DEVICE uint32_t arch_afresh(uint32_t value)
{
    return value;
}

ARCH_DEVICE void arch_compute_now(const uint32_t *words, int count)
{
    (void)words;
    (void)count;
}

/* The wait is a call, above which the host compiler moves no read. */
ARCH_DEVICE void arch_wgmma_settle(uint32_t *acc, int count)
{
    (void)acc;
    (void)count;
}

#endif
