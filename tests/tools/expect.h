/* cmocka, and assertions that show gemmlet's message. */
#ifndef GEMMLET_TESTS_TOOLS_EXPECT_H
#define GEMMLET_TESTS_TOOLS_EXPECT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "gemmlet.h"

#define UNUSED __attribute__((unused))
#define TEST(name) static void name(void **state UNUSED)

static inline const char *failure_of(gemmlet_status status)
{
    return status == GEMMLET_OK ? "no failure" : gemmlet_last_error();
}

/* Gives `part` if `text` holds it, and otherwise `text`, for the assertion to print. */
static inline const char *part_of(const char *text, const char *part)
{
    return strstr(text, part) ? part : text;
}

#define assert_ok(call) assert_string_equal(failure_of(call), "no failure")
#define assert_holds(text, part) assert_string_equal(part_of(text, part), part)
#define assert_refused(call, part) assert_holds(failure_of(call), part)

#endif
