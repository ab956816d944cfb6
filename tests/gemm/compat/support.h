/* What the tests of the two libraries share. */
#ifndef GEMMLET_TESTS_GEMM_COMPAT_SUPPORT_H
#define GEMMLET_TESTS_GEMM_COMPAT_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/arithmetic.h"
#include "gemmlet.h"
#include "tools/common/random_at.h"

enum { SKIPPED = 77 };

#define assert_ok(call)                                      \
    do {                                                     \
        if ((call) != GEMMLET_OK)                            \
            fail_msg("%s: %s", #call, gemmlet_last_error()); \
    } while (0)

/* From -2 to 2, so that sums are exact in every type. */
static inline int small_number(uint64_t seed, int64_t index)
{
    return (int)(random_at(random_at(seed, (uint64_t)index), 1) % 5) - 2;
}

/* CMPLX, which glibc hides from clang. It is for finite parts, and needs <complex.h>. */
#define COMPLEX_OF(re, im) ((double)(re) + (double)(im) * I)

struct counts {
    uint64_t served, passed_on;
};

/* Checks how the counts have grown since `last`, which it brings up to date. */
#define assert_counted(read, last, more_served, more_passed_on)                \
    do {                                                                       \
        struct counts before = (last);                                         \
        read(&(last).served, &(last).passed_on);                               \
        assert_int_equal((last).served - before.served, more_served);          \
        assert_int_equal((last).passed_on - before.passed_on, more_passed_on); \
    } while (0)

#endif
