/* Integer arithmetic on sizes. */
#ifndef GEMMLET_CORE_ARITHMETIC_H
#define GEMMLET_CORE_ARITHMETIC_H

#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. Cannot overflow. */
static inline int64_t divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline int64_t round_up(int64_t a, int64_t multiple)
{
    return divide_up(a, multiple) * multiple;
}

static inline bool is_power_of_two(int64_t a)
{
    return a > 0 && (a & (a - 1)) == 0;
}

/* Sets `result` to a * b + c. False if that overflows. */
static inline bool checked_multiply_add(int64_t a, int64_t b, int64_t c, int64_t *result)
{
    return !__builtin_mul_overflow(a, b, result) && !__builtin_add_overflow(*result, c, result);
}

#endif
