/* Number conversions. The narrow types are checked at every value and every rounding boundary, against a
 * reference that counts up from zero in steps and knows nothing of bit fields. */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "core/arithmetic.h"
#include "core/number.h"

static const struct narrow {
    gemmlet_type type;
    uint32_t sign;
    double least, least_normal, largest;
    bool has_infinity;
} narrows[] = {
    {GEMMLET_F16, 0x8000, 0x1p-24, 0x1p-14, 65504, true},
    {GEMMLET_BF16, 0x8000, 0x1p-133, 0x1p-126, 0x1.fep127, true},
    {GEMMLET_E4M3, 0x80, 0x1p-9, 0x1p-6, 448, false},
    {GEMMLET_E5M2, 0x80, 0x1p-16, 0x1p-14, 57344, true},
};

/* The step to the next value doubles at each power of two past the least normal one. */
static double next_value(const struct narrow *narrow, double value)
{
    return value + (value < narrow->least_normal ? narrow->least
                                                 : ldexp(narrow->least, ilogb(value / narrow->least_normal)));
}

static void check_rounding(const struct narrow *narrow, double value, uint32_t bits)
{
    if (number_narrow(narrow->type, value) != bits ||
        number_narrow(narrow->type, -value) != (bits | narrow->sign))
        fail_msg("%a becomes %#x in %s, not %#x", value, number_narrow(narrow->type, value),
                 number_type_name(narrow->type), bits);
}

static void every_narrow_value_widens(void **state)
{
    (void)state;
    for (const struct narrow *narrow = narrows; narrow < narrows + COUNT_OF(narrows); narrow++) {
        double value = 0;
        for (uint32_t bits = 0; bits < narrow->sign; bits++) {
            float positive = number_widen(narrow->type, bits);
            float negative = number_widen(narrow->type, bits | narrow->sign);
            assert_true(!signbit(positive) && signbit(negative));
            if (value <= narrow->largest)
                assert_true(positive == value && negative == -value);
            else if (narrow->has_infinity && value == next_value(narrow, narrow->largest))
                assert_true(isinf(positive) && isinf(negative));
            else
                assert_true(isnan(positive) && isnan(negative));
            value = next_value(narrow, value);
        }
    }
}

/* A double next to a tie would round to the tie itself if it passed through a float. */
static void check_every_boundary(const struct narrow *narrow)
{
    uint32_t bits = 0;
    for (double value = 0; value <= narrow->largest; bits++) {
        double next = next_value(narrow, value), tie = (value + next) / 2;
        check_rounding(narrow, value, bits);
        check_rounding(narrow, nextafter(value, next), bits);
        check_rounding(narrow, nextafter(tie, value), bits);
        check_rounding(narrow, tie, bits + bits % 2);
        check_rounding(narrow, nextafter(tie, next), bits + 1);
        check_rounding(narrow, nextafter(next, value), bits + 1);
        value = next;
    }
    for (int exponent = ilogb(narrow->largest) + 1; exponent < DBL_MAX_EXP; exponent++)
        check_rounding(narrow, ldexp(1.5, exponent), bits);
    for (int exponent = ilogb(narrow->least) - 2; exponent >= DBL_MIN_EXP - DBL_MANT_DIG; exponent--)
        check_rounding(narrow, ldexp(1.75, exponent), 0);
    check_rounding(narrow, INFINITY, bits);
    assert_true(isnan(number_widen(narrow->type, number_narrow(narrow->type, NAN))));
}

static void narrowing_rounds_to_nearest_even_in_any_mode(void **state)
{
    (void)state;
    static const int modes[] = {FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST};
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        assert_int_equal(fesetround(modes[mode]), 0);
        for (size_t i = 0; i < COUNT_OF(narrows); i++)
            check_every_boundary(&narrows[i]);
    }
}

static void integers_round_to_even_and_saturate(void **state)
{
    (void)state;
    const double from[] = {0.5,   1.5,    2.5,          -0.5, -1.5,     -2.6, 126.5,
                           127.5, -128.5, 2147483646.5, -3e9, INFINITY, NAN};
    const int8_t expected_8[] = {0, 2, 2, 0, -2, -3, 126, 127, -128, 127, -128, 127, 0};
    const int32_t expected_32[] = {0, 2, 2, 0, -2, -3, 126, 128, -128, 2147483646, INT32_MIN, INT32_MAX, 0};
    int8_t found_8[COUNT_OF(from)];
    int32_t found_32[COUNT_OF(from)];
    assert_int_equal(gemmlet_convert(found_8, GEMMLET_I8, from, GEMMLET_F64, COUNT_OF(from)), GEMMLET_OK);
    assert_int_equal(gemmlet_convert(found_32, GEMMLET_I32, from, GEMMLET_F64, COUNT_OF(from)), GEMMLET_OK);
    assert_memory_equal(found_8, expected_8, sizeof found_8);
    assert_memory_equal(found_32, expected_32, sizeof found_32);
}

/* As a float, the integer would be a tie between two bf16 values. */
static void wide_integers_round_once(void **state)
{
    (void)state;
    const int32_t from = (1 << 30) + (1 << 22) + 1;
    uint16_t to;
    assert_int_equal(gemmlet_convert(&to, GEMMLET_BF16, &from, GEMMLET_I32, 1), GEMMLET_OK);
    assert_int_equal(to, 0x4e81);
}

static void arrays_convert_between_every_two_types(void **state)
{
    (void)state;
    const struct {
        const char *name;
        size_t size;
        const void *values; /* 1, -2, 48 */
    } types[] = {
        [GEMMLET_F16] = {"f16", 2, (const uint16_t[]){0x3c00, 0xc000, 0x5200}},
        [GEMMLET_BF16] = {"bf16", 2, (const uint16_t[]){0x3f80, 0xc000, 0x4240}},
        [GEMMLET_F32] = {"f32", 4, (const float[]){1, -2, 48}},
        [GEMMLET_F64] = {"f64", 8, (const double[]){1, -2, 48}},
        [GEMMLET_I8] = {"i8", 1, (const int8_t[]){1, -2, 48}},
        [GEMMLET_I32] = {"i32", 4, (const int32_t[]){1, -2, 48}},
        [GEMMLET_E4M3] = {"e4m3", 1, (const uint8_t[]){0x38, 0xc0, 0x64}},
        [GEMMLET_E5M2] = {"e5m2", 1, (const uint8_t[]){0x3c, 0xc0, 0x52}},
    };
    for (gemmlet_type to = GEMMLET_F16; to < COUNT_OF(types); to++) {
        assert_string_equal(number_type_name(to), types[to].name);
        assert_int_equal(gemmlet_type_size(to), types[to].size);
        for (gemmlet_type from = GEMMLET_F16; from < COUNT_OF(types); from++) {
            _Alignas(double) unsigned char found[32];
            memset(found, 0xaa, sizeof found);
            assert_int_equal(gemmlet_convert(found, to, types[from].values, from, 3), GEMMLET_OK);
            assert_memory_equal(found, types[to].values, 3 * types[to].size);
            assert_int_equal(found[3 * types[to].size], 0xaa);
        }
    }
}

static void check_refused(gemmlet_status status, const char *words)
{
    assert_int_equal(status, GEMMLET_ERROR_ARGUMENT);
    if (!strstr(gemmlet_last_error(), words))
        fail_msg("the message lacks \"%s\": %s", words, gemmlet_last_error());
}

/* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): wrong values are the point */
static void wrong_conversions_are_refused(void **state)
{
    (void)state;
    float array[4] = {1, 2, 3, 4};
    check_refused(gemmlet_convert(array, 0, array + 2, GEMMLET_F32, 2), "to_type is 0");
    check_refused(gemmlet_convert(array, GEMMLET_F32, array + 2, 99, 2), "from_type is 99");
    check_refused(gemmlet_convert(NULL, GEMMLET_F32, array, GEMMLET_F32, 2), "to is");
    check_refused(gemmlet_convert(array, GEMMLET_F32, (char *)array + 9, GEMMLET_F16, 2), "from is");
    check_refused(gemmlet_convert(array, GEMMLET_F32, array + 2, GEMMLET_F32, SIZE_MAX / 2), "count is");
    check_refused(gemmlet_convert(array, GEMMLET_F32, array + 1, GEMMLET_F16, 2), "overlaps");
    check_refused(gemmlet_convert(array + 1, GEMMLET_I8, array, GEMMLET_F32, 2), "overlaps");
    assert_true(array[0] == 1 && array[1] == 2);
    assert_int_equal(gemmlet_convert(NULL, GEMMLET_F16, NULL, GEMMLET_F32, 0), GEMMLET_OK);
    assert_int_equal(gemmlet_convert(array, GEMMLET_F32, array + 2, GEMMLET_F32, 2), GEMMLET_OK);
    assert_true(array[0] == 3 && array[1] == 4);

    static const int not_types[] = {0, -1, 99};
    for (size_t i = 0; i < COUNT_OF(not_types); i++) {
        assert_int_equal(gemmlet_type_size((gemmlet_type)not_types[i]), 0);
        assert_null(number_type_name((gemmlet_type)not_types[i]));
    }
}
/* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_narrow_value_widens),
        cmocka_unit_test(narrowing_rounds_to_nearest_even_in_any_mode),
        cmocka_unit_test(integers_round_to_even_and_saturate),
        cmocka_unit_test(wide_integers_round_once),
        cmocka_unit_test(arrays_convert_between_every_two_types),
        cmocka_unit_test(wrong_conversions_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
