/* Conformance: conversions and arithmetic, against values worked out from the formats' definitions.
 */
#include "tests/arch/primitives/fixture.h"
#include "tests/arch/primitives/numbers_kernels.h"

#include "core/arithmetic.h"
#include "core/number.h"

#include <float.h>
#include <math.h>

static int fraction_bits(enum arch_type type)
{
    return type == ARCH_F16 ? 10 : 7;
}

static int infinity_bits(enum arch_type type)
{
    return 0x8000 - (1 << fraction_bits(type));
}

/* The value of bits without a sign. Infinity counts as the power of two that follows the largest number. */
static double magnitude(enum arch_type type, int bits)
{
    int width = fraction_bits(type), bias = type == ARCH_F16 ? 15 : 127;
    int exponent = bits >> width, fraction = bits & ((1 << width) - 1);
    return exponent ? ldexp(fraction + (1 << width), exponent - bias - width)
                    : ldexp(fraction, 1 - bias - width);
}

static void test_widen(void)
{
    for (enum arch_type type = ARCH_F16; type <= ARCH_BF16; type++) {
        begin();
        for (int bits = 0; bits < 65536; bits++) {
            int size = bits & 0x7fff, infinity = infinity_bits(type);
            float value = size < infinity ? (float)magnitude(type, size) : size == infinity ? INFINITY : NAN;
            input.u16[2 * bits] = (uint16_t)bits;
            expected.f32[bits] = bits & 0x8000 ? -value : value;
        }
        run((struct run){OF(widen)}, (struct params){.type = type, .count = 65536});
        for (int i = 0; i < 65536; i++)
            if (isnan(expected.f32[i]) && isnan(output.f32[i])) /* any NaN will do */
                expected.u32[i] = output.u32[i];
        compare("every %s", type == ARCH_F16 ? "f16" : "bf16");
    }
}

static void test_widen_fp8(void)
{
    for (gemmlet_type type = GEMMLET_E4M3; type <= GEMMLET_E5M2; type++) {
        begin();
        for (int i = 0; i < 256; i++) {
            const uint32_t codes[2] = {(uint32_t)i, (uint32_t)(i * 7 + 3) % 256};
            input.u32[i] = codes[0] | codes[1] << 8 | 0x5a5a0000;
            for (int half = 0; half < 2; half++)
                expected.u16[2 * i + half] =
                    (uint16_t)number_narrow(GEMMLET_F16, number_widen(type, codes[half]));
        }
        run((struct run){OF(widen_fp8)}, (struct params){.type = (int)type, .count = 256});
        for (int i = 0; i < 512; i++)
            if (isnan(number_widen(GEMMLET_F16, expected.u16[i])) &&
                isnan(number_widen(GEMMLET_F16, output.u16[i])))
                expected.u16[i] = output.u16[i]; /* any NaN will do */
        compare("every %s", number_type_name(type));
    }
}

/* Sets four inputs and their results: a number, and just below, on and just above halfway to the next. */
static void round_about(enum arch_type type, int bits, int at)
{
    int infinity = infinity_bits(type);
    if (bits < infinity) {
        float halfway = (float)((magnitude(type, bits) + magnitude(type, bits + 1)) / 2);
        float values[4] = {(float)magnitude(type, bits), nextafterf(halfway, 0), halfway,
                           nextafterf(halfway, INFINITY)};
        uint16_t results[4] = {bits, bits, bits + bits % 2, bits + 1};
        memcpy(&input.f32[at], values, sizeof values);
        memcpy(&expected.u16[at], results, sizeof results);
    } else {
        /* Infinity, the largest float, and the NaNs that careless rounding turns into infinity and zero. */
        memcpy(&input.u32[at], (uint32_t[]){0x7f800000, 0x7f7fffff, 0x7f800001, 0x7fffffff}, 16);
        memcpy(&expected.u16[at], (uint16_t[]){infinity, infinity, 0x7fff, 0x7fff}, 8);
    }
}

static void test_narrow(void)
{
    enum { NUMBERS = BUFFER_BYTES / 16 };
    for (enum arch_type type = ARCH_F16; type <= ARCH_BF16; type++)
        for (int first = 0; first < 65536; first += NUMBERS) {
            begin();
            for (int i = 0; i < NUMBERS; i++)
                round_about(type, (first + i) & 0x7fff, 4 * i);
            for (int i = 0; i < 4 * NUMBERS; i++) {
                input.u32[i] |= (uint32_t)(first & 0x8000) << 16;
                expected.u16[i] |= first & 0x8000;
            }
            run((struct run){OF(narrow)}, (struct params){.type = type, .count = 2 * NUMBERS});
            for (int i = 0; i < 4 * NUMBERS; i++)
                if (isnan(input.f32[i]) && (output.u16[i] & 0x7fff) > infinity_bits(type))
                    expected.u16[i] = output.u16[i];
            compare("%s from %04x", type == ARCH_F16 ? "f16" : "bf16", first);
        }
}

enum { WORDS = BUFFER_BYTES / 4 };

/* Every exponent and both signs, at and about the ties. */
static void test_round_tf32(void)
{
    static const uint32_t lows[] = {0,      1,      0xfff,    0x1000,   0x1001,
                                    0x1fff, 0x3000, 0x7ff000, 0x7fefff, 0x7fffff};
    begin();
    for (uint32_t i = 0; i < 512 * COUNT_OF(lows); i++)
        input.u32[i] = i << 23 | lows[i / 512];
    run((struct run){OF(apply)}, (struct params){.form = ROUND_TF32, .count = WORDS});
    for (int i = 0; i < WORDS; i++) {
        float x = input.f32[i];
        int last_place = (isnormal(x) ? ilogbf(x) : FLT_MIN_EXP - 1) - 10;
        expected.f32[i] = (float)ldexp(nearbyint(ldexp(x, -last_place)), last_place);
        if (isnan(x) && isnan(arch_as_float(output.u32[i] & 0xffffe000)))
            expected.u32[i] = output.u32[i] & 0xffffe000;
        else if (isnan(x))
            expected.u32[i] = ~output.u32[i];
    }
    compare("edges, then random bits");
}

static double flushed(double x)
{
    return fabs(x) < FLT_MIN ? copysign(0, x) : x;
}

static void check_approximation(enum function function)
{
    static const float edges[] = {0, -0.0F, INFINITY, -INFINITY, NAN, 0x1p-130F, -130, 128, 0x1.8p127F, 1};
    begin();
    for (int i = 0; function == EXP2 && i < WORDS; i++)
        input.f32[i] = ldexpf((float)(int32_t)input.u32[i], -24 - i % 16);
    memcpy(&input, edges, sizeof edges);
    run((struct run){OF(apply)}, (struct params){.form = function, .count = WORDS});
    for (int i = 0; i < WORDS; i++) {
        double x = flushed(input.f32[i]);
        expected.f32[i] = (float)flushed(function == EXP2 ? exp2(x) : 1 / x);
        bool near = isnormal(expected.f32[i]) && output.u32[i] - expected.u32[i] + 2 <= 4;
        if (near || (isnan(x) && isnan(output.f32[i])))
            expected.u32[i] = output.u32[i];
    }
    compare("edges, then random numbers");
}

static void test_exp2(void)
{
    check_approximation(EXP2);
}

static void test_reciprocal(void)
{
    check_approximation(RECIPROCAL);
}

/* (1 + x)(1 - x) - 1 is -x^2, which is lost if the product is rounded first. */
static void check_multiply_add(int form)
{
    for (enum arch_type type = ARCH_F32; type <= ARCH_F64; type++) {
        begin();
        for (int thread = 0; thread < THREADS; thread++) {
            double x = ldexp(thread + 1, type == ARCH_F32 ? -22 : -50), result = form == 0 ? -x * x : 0;
            if (type == ARCH_F32) {
                memcpy(&input.f32[3 * thread], (float[]){(float)(1 + x), (float)(1 - x), -1},
                       sizeof(float[3]));
                expected.f32[thread] = (float)result;
            } else {
                memcpy(&input.f64[3 * thread], (double[]){1 + x, 1 - x, -1}, sizeof(double[3]));
                expected.f64[thread] = result;
            }
        }
        run((struct run){OF(multiply_add)}, (struct params){.type = type, .form = form});
        compare("%s, form %d", type == ARCH_F32 ? "f32" : "f64", form);
    }
}

static void test_fma(void)
{
    check_multiply_add(0);
}

static void test_uncontracted(void)
{
    check_multiply_add(1);
    check_multiply_add(2);
}

/* Small whole numbers; and subnormals times the power of two that makes them such. */
static void test_fma_pairs(void)
{
    enum { COUNT = 1024 };
    for (gemmlet_type type = GEMMLET_F16; type <= GEMMLET_BF16; type++) {
        begin();
        for (int i = 0; i < 2 * COUNT; i++) {
            int a = i % 15 - 7, b = i / 15 % 7 + 1, c = i / 105 - 9,
                shift = i % 4 < 2             ? 0
                        : type == GEMMLET_F16 ? 15
                                              : 127;
            uint16_t *halves = &input.u16[i / 2 * 6 + i % 2];
            halves[0] = (uint16_t)number_narrow(type, ldexp(a, -shift - 2));
            halves[2] = (uint16_t)number_narrow(type, ldexp(b, shift ? shift - 2 : 2));
            halves[4] = (uint16_t)number_narrow(type, c + 0.5);
            expected.u16[i] = (uint16_t)number_narrow(type, ldexp(a * b, shift ? -4 : 0) + c + 0.5);
        }
        run((struct run){OF(fma_pairs)}, (struct params){.type = (int)type, .count = COUNT});
        compare("exact results in %s", number_type_name(type));
    }
}

/* Products of 5 and 11 bits, many of which are ties. */
static void test_fma_pairs_round(void)
{
    enum { COUNT = 1024 };
    begin();
    for (int i = 0; i < 2 * COUNT; i++) {
        int a = i % 31 - 15, b = 128 + i / 31;
        uint16_t *halves = &input.u16[i / 2 * 6 + i % 2];
        halves[0] = (uint16_t)number_narrow(GEMMLET_BF16, a);
        halves[2] = (uint16_t)number_narrow(GEMMLET_BF16, b);
        halves[4] = (uint16_t)number_narrow(GEMMLET_BF16, a * (i % 8) / 8.0);
        expected.u16[i] = (uint16_t)number_narrow(GEMMLET_BF16, a * (b + i % 8 / 8.0));
    }
    run((struct run){OF(fma_pairs)}, (struct params){.type = ARCH_BF16, .count = COUNT});
    compare("rounded results");
}

static void test_select_bits(void)
{
    enum { COUNT = 256 };
    begin();
    for (uint32_t i = 0; i < 3 * COUNT; i++)
        input.u32[i] = (i + 1) * 0x9e3779b9;
    for (size_t i = 0; i < COUNT; i++)
        expected.u32[i] =
            (input.u32[3 * i] & input.u32[3 * i + 1]) | (~input.u32[3 * i] & input.u32[3 * i + 2]);
    run((struct run){OF(select_bits)}, (struct params){.count = COUNT});
    compare("selected bits");
}

const struct test numbers_tests[] = {
    {.name = "widen", .run = test_widen},
    {.name = "widen_fp8", .run = test_widen_fp8},
    {.name = "narrow", .run = test_narrow},
    {.name = "round_tf32", .run = test_round_tf32},
    {.name = "exp2", .run = test_exp2},
    {.name = "reciprocal", .run = test_reciprocal},
    {.name = "fma", .run = test_fma},
    {.name = "fma_pairs", .run = test_fma_pairs},
    {.name = "fma_pairs_round", .run = test_fma_pairs_round, .features = ARCH_WARPGROUPS},
    {.name = "select_bits", .run = test_select_bits},
    {.name = "uncontracted", .run = test_uncontracted},
    {0},
};
