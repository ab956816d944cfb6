/* The built-in activations and their derivatives. Each smooth one is x g(x), where g rises from 0 to 1.
 * Every operation is one of arch/'s, which no compiler contracts, so a value's bits depend on it alone. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_ACTIVATION_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_ACTIVATION_H

#include "arch/arch.h"

/* Numbered as gemmlet_activation is. The functions here take any but the first, the same in a whole warp. */
enum activation {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_GELU_TANH,
    ACTIVATION_GELU_ERF,
    ACTIVATION_SILU
};

/* ---- f32: g(x) = 1 / (1 + 2^u), with u = x P(x^2) ---- */

enum { FLAT_FROM = 128 }; /* beyond this, on either side, g is 0 or 1 */

/* P's coefficient of x^(2 power); or with `slope`, that of the polynomial which gives x u' (-ln 2). */
ARCH_DEVICE float logit_term(bool slope, int power, float value)
{
    return slope ? value * (-0.693147181F * (float)(2 * power + 1)) : value;
}

/* Chooses by arithmetic, because given a condition the compiler makes a copy of the loop for each answer. */
ARCH_DEVICE float tanh_or_silu(int activation, float of_tanh, float of_silu)
{
    uint32_t is_silu = (uint32_t)activation / ACTIVATION_SILU, bits = arch_float_bits(of_tanh);
    return arch_as_float(bits + is_silu * (arch_float_bits(of_silu) - bits));
}

/* Gives u; or with `slope`, x times the derivative of g's logit. Both flags are constants.
 *
 * P's highest coefficient is negative, so that u has the right sign even if x^2 overflows. SiLU's is there
 * only because 0 times infinity is NaN. The erf form's are a minimax fit, weighted to keep g within 6.2e-8 of
 * the normal distribution and the derivative within 2.5e-7. */
ARCH_DEVICE float logit(int activation, bool is_erf, bool slope, float x)
{
    float square = arch_multiply(x, x);
    float sum = tanh_or_silu(activation, logit_term(slope, 1, -0.102943240F), logit_term(slope, 1, -1e-30F));
    float first =
        tanh_or_silu(activation, logit_term(slope, 0, -2.30220820F), logit_term(slope, 0, -1.44269504F));
    if (is_erf) {
        sum = arch_fma(logit_term(slope, 6, -5.70412251e-09F), square, logit_term(slope, 5, 4.04248141e-07F));
        sum = arch_fma(sum, square, logit_term(slope, 4, -1.17289164e-05F));
        sum = arch_fma(sum, square, logit_term(slope, 3, 0.000161233809F));
        sum = arch_fma(sum, square, logit_term(slope, 2, 8.9788562e-05F));
        sum = arch_fma(sum, square, logit_term(slope, 1, -0.104830772F));
        first = logit_term(slope, 0, -2.30221033F);
    }
    return arch_multiply(x, arch_fma(sum, square, first));
}

ARCH_DEVICE uint32_t smooth_activation(int activation, bool is_erf, uint32_t bits)
{
    float x = arch_as_float(bits);
    x = x < -(float)FLAT_FROM ? -(float)FLAT_FROM : x; /* or minus infinity would give NaN */
    float power = arch_exp2(logit(activation, is_erf, false, x));
    return arch_float_bits(arch_multiply(x, arch_reciprocal(arch_add(power, 1))));
}

/* Moves the first `step` words to the end. A rolled loop can then reach every word by constant indices, as
 * it must if they are to stay in registers. */
ARCH_DEVICE void rotate_words(uint32_t *words, int count, int step)
{
    uint32_t first[32];
    ARCH_UNROLL
    for (int i = 0; i < step; i++)
        first[i] = words[i];
    ARCH_UNROLL
    for (int i = 0; i < count; i++)
        words[i] = i + step < count ? words[i + step] : first[i + step - count];
}

/* z[i] = activation(z[i]), on the bits of floats. `count` is a constant. */
ARCH_DEVICE void activate(int activation, uint32_t *z, int count)
{
    if (activation == ACTIVATION_RELU) {
        ARCH_UNROLL
        for (int i = 0; i < count; i++)
            z[i] = arch_float_bits(arch_as_float(z[i]) <= 0 ? 0 : arch_as_float(z[i]));
    } else if (activation != ACTIVATION_GELU_ERF) {
        ARCH_UNROLL
        for (int i = 0; i < count; i++)
            z[i] = smooth_activation(activation, false, z[i]);
    } else {
        const int step = count % 8 == 0 ? 8 : count % 4 == 0 ? 4 : 1;
        ARCH_ROLLED
        for (int done = 0; done < count; done += step) {
            ARCH_UNROLL
            for (int i = 0; i < step; i++)
                z[i] = smooth_activation(activation, true, z[i]);
            rotate_words(z, count, step);
        }
    }
}

/* g + x g'. It is worked out at |x|, where 2^u cannot overflow, and g(-x) = 1 - g(x) gives the other side. */
ARCH_DEVICE float smooth_derivative(int activation, bool is_erf, float x)
{
    float size = arch_as_float(arch_float_bits(x) & 0x7fffffff);
    size = size > (float)FLAT_FROM ? (float)FLAT_FROM : size;
    float power = arch_exp2(logit(activation, is_erf, false, size));
    float high = arch_reciprocal(arch_add(power, 1)), low = arch_multiply(power, high);
    float rise = arch_multiply(logit(activation, is_erf, true, size), high);
    return x < 0 ? arch_fma(-rise, low, low) : arch_fma(rise, low, high);
}

/* z[i] *= activation'(x[i]), which takes x[i]'s place. ReLU chooses instead, since 0 times an infinite z
 * would be NaN. `count` is a constant multiple of 4. */
ARCH_DEVICE void times_derivative(int activation, uint32_t *z, uint32_t *x, int count)
{
    if (activation == ACTIVATION_RELU) {
        ARCH_UNROLL
        for (int i = 0; i < count; i++)
            z[i] = arch_as_float(x[i]) > 0 ? z[i] : 0;
        return;
    }
    const int step = 4;
    ARCH_ROLLED
    for (int done = 0; done < count; done += step) {
        if (activation != ACTIVATION_GELU_ERF) {
            ARCH_UNROLL
            for (int i = 0; i < step; i++)
                x[i] = arch_float_bits(smooth_derivative(activation, false, arch_as_float(x[i])));
        } else {
            ARCH_UNROLL
            for (int i = 0; i < step; i++)
                x[i] = arch_float_bits(smooth_derivative(activation, true, arch_as_float(x[i])));
        }
        rotate_words(x, count, step);
    }
    ARCH_UNROLL
    for (int i = 0; i < count; i++)
        z[i] = arch_float_bits(arch_multiply(arch_as_float(z[i]), arch_as_float(x[i])));
}

/* ---- f64 ---- */

enum { FLAT_FROM64 = 1024, EXP_TERMS = 12, TAIL_TERMS = 22 };

/* Chebyshev fits, highest power first: of (e^r - 1) / r for |r| <= ln(2) / 2; and of the normal
 * distribution's tail beyond a, divided by t e^(-a^2 / 2), in powers of 1 - 8 t with t = 1 / (a + 4). */
ARCH_CONSTANT double exp_terms[EXP_TERMS] = {2.09181596693241e-09,
                                             2.5110079917407737e-08,
                                             2.7557263219790347e-07,
                                             2.7557240804190355e-06,
                                             2.480158733649766e-05,
                                             0.00019841269890154013,
                                             0.0013888888888879054,
                                             0.008333333333319561,
                                             0.04166666666666668,
                                             0.1666666666666668,
                                             0.5,
                                             1.0};
ARCH_CONSTANT double tail_terms[TAIL_TERMS] = {
    2.1109251171464097e-09,  1.1562997972745353e-08, 7.387611153180708e-09,  -7.484346352292081e-08,
    -1.4337341225864483e-07, 2.6463915919518295e-07, 1.0105531916209806e-06, -6.272046695935478e-07,
    -5.914056870622099e-06,  7.164022028512249e-07,  3.514257718421017e-05,  -1.9083672241279354e-06,
    -0.00023109448260711144, 0.00013334435663403744, 0.0016308183992745414,  -0.0034796923739264084,
    -0.00754018896258533,    0.06039657489136119,    -0.18652185795979287,   0.38713740074220454,
    -0.6078966419718907,     0.7552851304157515};

ARCH_DEVICE double polynomial64(const double *terms, int count, double x)
{
    double sum = terms[0];
    ARCH_ROLLED
    for (int i = 1; i < count; i++)
        sum = arch_fma64(sum, x, terms[i]);
    return sum;
}

/* For x within f32's range. Each of Newton's steps doubles the bits that are right. */
ARCH_DEVICE double reciprocal64(double x)
{
    double guess = arch_reciprocal((float)x);
    guess = arch_fma64(guess, arch_fma64(-x, guess, 1), guess);
    return arch_fma64(guess, arch_fma64(-x, guess, 1), guess);
}

/* e^x - less, for x up to 709, with nothing lost near x = 0. Below -708, e^x counts as 0. */
ARCH_DEVICE double exp_less64(double x, double less)
{
    const double rounder = 6755399441055744.0 + 1023; /* leaves a biased exponent in a sum's low bits */
    double biased = arch_fma64(x, 1.4426950408889634, rounder), twos = arch_add64(biased, -rounder);
    double rest = arch_fma64(twos, -2.3190468138462996e-17, arch_fma64(twos, -0.6931471805599453, x));
    double scale = arch_as_double(arch_double_bits(biased) << 52);
    double growth = arch_multiply64(rest, polynomial64(exp_terms, EXP_TERMS, rest));
    return x < -708 ? 0 - less : arch_fma64(scale, growth, arch_add64(scale, -less));
}

/* g(x); or with `derivative`, g + x g'. */
ARCH_DEVICE double smooth_factor64(int activation, bool derivative, double x)
{
    bool is_erf = activation == ACTIVATION_GELU_ERF, is_silu = activation == ACTIVATION_SILU;
    double size = x < 0 ? -x : x;
    size = size > (double)FLAT_FROM64 ? (double)FLAT_FROM64 : size;
    double square = arch_multiply64(size, size);
    double linear = is_silu ? 1 : 1.5957691216057308, cubic = is_silu ? 0 : 0.07135481627260025;
    double rate = is_erf ? arch_multiply64(size, 0.5) : arch_fma64(square, cubic, linear);
    double power = exp_less64(arch_multiply64(-size, rate), 0);
    double t = reciprocal64(is_erf ? arch_add64(size, 4) : arch_add64(power, 1));
    double low = arch_multiply64(power, t), slope; /* g and g' at -|x| */
    if (is_erf) {
        low = arch_multiply64(low, polynomial64(tail_terms, TAIL_TERMS, arch_fma64(t, -8, 1)));
        slope = arch_multiply64(power, 0.3989422804014327);
    } else {
        slope = arch_multiply64(arch_multiply64(low, t), arch_fma64(square, 3 * cubic, linear));
    }
    if (derivative)
        low = arch_fma64(-size, slope, low);
    return x < 0 ? low : arch_add64(1, -low);
}

ARCH_DEVICE double activate64(int activation, double z)
{
    if (activation == ACTIVATION_RELU)
        return z <= 0 ? 0 : z;
    return arch_multiply64(z < -(double)FLAT_FROM64 ? -(double)FLAT_FROM64 : z,
                           smooth_factor64(activation, false, z));
}

ARCH_DEVICE double derivative64(int activation, double x)
{
    if (activation == ACTIVATION_RELU)
        return x > 0 ? 1 : 0;
    return smooth_factor64(activation, true, x);
}

#endif
