/* Which edits of a kernel's source make the build compile it again. */
#include <stdio.h>

#include "core/arithmetic.h"
#include "tests/tools/expect.h"
#include "tools/kernels/strip.h"

static void assert_strips(const char *source, const char *expected)
{
    char text[128];
    snprintf(text, sizeof text, "%s", source);
    strip_source(text);
    assert_string_equal(text, expected);
}

TEST(comments_and_the_lines_that_they_move_do_not_count)
{
    static const char *const sources[] = {
        "#define A 1\nint x = A;\n",
        "/* it's\n * \"new\n */\n#define A 1 // one\n\n    int x  = A; /* x */\n",
        "#line 1 \"a.h\"\n#define A /* two\nlines */ 1\n#line 17 \"b.h\"\nint/**/x = A;",
        "#define A    \\\n  /* why */ \\\n  1\n// goes \\\n on\nint x = A;\n",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        assert_strips(sources[i], "#define A 1\nint x = A;");
}

TEST(all_that_a_compiler_reads_counts)
{
    static const char *const sources[] = {
        "asm(\"a  /* b */ // c\");",
        "f(\"\\\"  /* b */\", '\"', \"/* c */\");",
        "#define F (x)\n#define G(x)\nx",
        "a - -b / *c",
        "#define S(line) #line x",
        "a /* never closed",
        "\"never closed\\",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        assert_strips(sources[i], sources[i]);
    assert_strips("\"a\\\\\" /* b */ c", "\"a\\\\\" c");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(comments_and_the_lines_that_they_move_do_not_count),
                                       cmocka_unit_test(all_that_a_compiler_reads_counts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
