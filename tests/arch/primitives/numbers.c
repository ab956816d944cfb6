/* Conformance: conversions and fused multiply-add, against values worked out from the formats' definitions.
 */
#include "tests/arch/primitives/fixture.h"
#include "tests/arch/primitives/numbers_kernels.h"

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

/* (1 + x)(1 - x) - 1 is -x^2, which is lost if the product is rounded first. */
static void test_fma(void)
{
    for (enum arch_type type = ARCH_F32; type <= ARCH_F64; type++) {
        begin();
        for (int thread = 0; thread < THREADS; thread++) {
            double x = ldexp(thread + 1, type == ARCH_F32 ? -22 : -50);
            if (type == ARCH_F32) {
                memcpy(&input.f32[3 * thread], (float[]){(float)(1 + x), (float)(1 - x), -1},
                       sizeof(float[3]));
                expected.f32[thread] = (float)(-x * x);
            } else {
                memcpy(&input.f64[3 * thread], (double[]){1 + x, 1 - x, -1}, sizeof(double[3]));
                expected.f64[thread] = -x * x;
            }
        }
        run((struct run){OF(multiply_add)}, (struct params){.type = type});
        compare("%s", type == ARCH_F32 ? "f32" : "f64");
    }
}

const struct test numbers_tests[] = {
    {.name = "widen", .run = test_widen},
    {.name = "narrow", .run = test_narrow},
    {.name = "fma", .run = test_fma},
    {0},
};
