/* Calling an epilogue of the user's own, and the maths functions that it may call in turn. */

#include "gemm/kernel/epilogue/activation.h"
#include "gemm/kernel/variant.h"

/* ---- Maths. AMD's kernels have no libm, so these are the same code on every target. ---- */

ARCH_DEVICE float user_exp(float x)
{
    /* What rounding takes from x log2(e) is put back as a factor. Past 128, the power is 0 or infinite. */
    const float log2_e = 1.44269502F;
    x = x < -128 ? -128 : x > 128 ? 128 : x;
    float twos = arch_multiply(x, log2_e), lost = arch_fma(x, 1.92596303e-8F, arch_fma(x, log2_e, -twos));
    return arch_multiply(arch_exp2(twos), arch_fma(lost, 0.693147181F, 1));
}

ARCH_DEVICE double user_exp64(double x)
{
    bool high = x > 700;
    double power = exp_less64(x > 710 ? 702 : high ? arch_add64(x, -8) : x, 0);
    return high ? arch_multiply64(power, 2980.9579870417283) : power; /* e^8 */
}

ARCH_DEVICE float user_tanh(float x)
{
    /* The usual form cancels near 0, so a Chebyshev fit stands in for it there. */
    uint32_t sign = arch_float_bits(x) & 0x80000000U;
    float size = arch_as_float(arch_float_bits(x) ^ sign), square = arch_multiply(x, x);
    float sum = arch_fma(arch_fma(square, -0.00626911972F, 0.021110959F), square, -0.0538739488F);
    sum = arch_fma(arch_fma(sum, square, 0.133329154F), square, -0.333333303F);
    float small = arch_fma(arch_multiply(sum, square), size, size);
    float large = arch_fma(arch_reciprocal(arch_add(arch_exp2(arch_multiply(size, 2.88539008F)), 1)), -2, 1);
    return arch_as_float(arch_float_bits(size < 0.6F ? small : large) | sign);
}

ARCH_DEVICE double user_tanh64(double x)
{
    uint64_t sign = arch_double_bits(x) >> 63 << 63;
    double fall = exp_less64(arch_multiply64(arch_as_double(arch_double_bits(x) ^ sign), -2), 1);
    double ratio = arch_multiply64(fall, reciprocal64(arch_add64(fall, 2)));
    return arch_as_double(arch_double_bits(ratio) << 1 >> 1 | sign);
}

/* x is a value of the user's function's type, which is double if `wide`. */
ARCH_DEVICE double user_maths(int function, bool wide, double x)
{
    if (function == USER_EXP)
        return wide ? user_exp64(x) : user_exp((float)x);
    if (function == USER_TANH)
        return wide ? user_tanh64(x) : user_tanh((float)x);
    if (wide)
        return activate64(function, x);
    uint32_t bits = arch_float_bits((float)x);
    activate(function, &bits, 1);
    return arch_as_float(bits);
}

/* ---- The call ---- */

/* For an element inside C. If the user's function takes and gives floats, the conversions on the way are
 * exact, and fold away. */
ARCH_DEVICE double user_function(const struct user_params *user, double z, int64_t row, int64_t col,
                                 int64_t entry);

/* For a GPU, gemm/module/source.c puts the user's text and that function's body after the kernel. */
#ifndef USER_TEXT_FOLLOWS
ARCH_DEVICE double user_function(const struct user_params *user, double z, int64_t row, int64_t col,
                                 int64_t entry)
{
    return user->host(user_maths, z, row, col, entry, user->data);
}
#endif
