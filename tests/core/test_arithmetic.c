/* Integer arithmetic on sizes, at the ends of its range. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/arithmetic.h"

static void rounding_up_gives_the_least_multiple(void **state)
{
    (void)state;
    for (int64_t step = 1; step <= 17; step++)
        for (int64_t value = 0, count = 0; value < 100; value++) {
            count += count * step < value;
            assert_int_equal(divide_up(value, step), count);
            assert_int_equal(round_up(value, step), count * step);
        }
    assert_int_equal(divide_up(INT64_MAX, 2), 1LL << 62);
    assert_int_equal(divide_up(INT64_MAX, INT64_MAX), 1);
    assert_int_equal(divide_up(2, INT64_MAX), 1);
}

static void comparisons_are_signed_and_wide(void **state)
{
    (void)state;
    assert_true(min64(-1, 1) == -1 && min64(1LL << 40, 5) == 5);
    assert_true(max64(INT64_MIN, 0) == 0 && max64(1LL << 40, 5) == 1LL << 40);
}

static void powers_of_two_are_positive(void **state)
{
    (void)state;
    for (int shift = 2; shift < 63; shift++) {
        int64_t power = 1LL << shift;
        assert_true(is_power_of_two(power));
        assert_false(is_power_of_two(power - 1) || is_power_of_two(power + 1) || is_power_of_two(-power));
    }
    assert_true(is_power_of_two(1) && is_power_of_two(2));
    assert_false(is_power_of_two(0) || is_power_of_two(INT64_MIN));
}

static void overflow_is_seen_in_either_step(void **state)
{
    (void)state;
    int64_t result;
    assert_true(checked_multiply_add(6, 7, -2, &result) && result == 40);
    assert_true(checked_multiply_add(INT64_MAX / 2, 2, 1, &result) && result == INT64_MAX);
    assert_true(checked_multiply_add(0, INT64_MAX, INT64_MAX, &result) && result == INT64_MAX);
    assert_false(checked_multiply_add(INT64_MAX / 2, 2, 2, &result));
    assert_false(checked_multiply_add(1LL << 32, 1LL << 32, 0, &result));
    assert_false(checked_multiply_add(1LL << 62, 2, -1, &result));
    assert_false(checked_multiply_add(INT64_MIN, -1, 0, &result));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounding_up_gives_the_least_multiple),
        cmocka_unit_test(comparisons_are_signed_and_wide),
        cmocka_unit_test(powers_of_two_are_positive),
        cmocka_unit_test(overflow_is_seen_in_either_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
