/* Entries that cover a range of sizes: which calls they serve, which of several wins, and saving one. */
#include "core/arithmetic.h"
#include "tests/gemm/tuning/support.h"
#include "tools/common/random_at.h"

#define SIZED(fields, config) GPU "type=f16 layout=nt " fields " config=" config ";\n"
#define ROWS(m, config) SIZED("m=" m " n=24 k=128", config)

static void load(const char *text)
{
    write_text("t", text);
    assert_ok(gemmlet_load_tuning(device, "t"));
}

static struct origin origin_of(gemmlet_args args)
{
    struct plan_key plan_key = outline_of_call(args, 1);
    struct plan plan;
    struct origin origin;
    assert_ok(
        planner_choose(device, &plan_key, NULL, (struct code_wanted){.may_compile = true}, &plan, &origin));
    return origin;
}

static void a_range_serves_from_end_to_end(void **state)
{
    (void)state;
    load(HEAD ROWS("33:64", SMALL) "end\n");
    assert_string_equal(report(), "");
    for (int m = 32; m <= 65; m++) {
        assert_int_equal(strcmp(chosen(product(m)), SMALL) == 0, m >= 33 && m <= 64);
        assert_true(multiplies_right(m));
    }
    gemmlet_args other = product(40);
    other.k = 64;
    assert_null(origin_of(other).file);

    /* With a column-major C, the caller's n is the entry's m. */
    gemmlet_args transposed = product(24);
    transposed.n = 47;
    transposed.c.layout = GEMMLET_COL_MAJOR;
    assert_string_equal(chosen(transposed), SMALL);
}

static void a_call_that_the_range_cannot_serve_gets_the_default(void **state)
{
    (void)state;
    load(HEAD ROWS("33:64", SMALL ",split=2") "end\n");
    gemmlet_args args = product(40);
    assert_int_equal(origin_of(args).kind, ORIGIN_TUNING_FILE);
    args.flags = GEMMLET_NO_SCRATCH;
    struct origin origin = origin_of(args);
    assert_true(origin.kind == ORIGIN_COST_MODEL && origin.line == 2 && origin.refusal);
}

static void a_range_with_addend_comes_before_any_entry_without(void **state)
{
    (void)state;
    load(HEAD ROWS("40", SMALL) ROWS("2:99", SMALL) ROWS("33:64 epilogue=addend", OTHER) "end\n");
    gemmlet_args args = product(40);
    args.device_beta = (void *)16;
    assert_int_equal(origin_of(args).line, 4);
    args.m = 70;
    assert_int_equal(origin_of(args).line, 3);
}

static int64_t pick(uint64_t *seed, int64_t choices)
{
    *seed = random_at(*seed, 1);
    return (int64_t)(*seed >> 33) % choices;
}

static void the_narrowest_entry_serves_and_of_those_the_last(void **state)
{
    (void)state;
    enum { ENTRIES = 150, SIZES = 7 };
    static char text[ENTRIES * 128] = HEAD;
    struct {
        int line, width;
    } expected[SIZES][SIZES][SIZES] = {0};
    uint64_t seed = 1;
    for (int line = 2; line < 2 + ENTRIES; line++) {
        int at[3] = {(int)pick(&seed, SIZES), (int)pick(&seed, 4), (int)pick(&seed, 3)};
        int side = (int)pick(&seed, 3), width = (int)pick(&seed, SIZES - at[side]);
        char *end = stpcpy(strchr(text, '\0'), GPU "type=f16 layout=nt config=default");
        for (int i = 0; i < 3; i++)
            end += sprintf(end, i == side ? " %c=%d:%d" : " %c=%d", "mnk"[i], 1 + at[i], 1 + at[i] + width);
        stpcpy(end, ";\n");
        for (int i = 0; i <= width; i++, at[side]++) {
            __typeof__(***expected) *best = &expected[at[0]][at[1]][at[2]];
            if (!best->line || width <= best->width)
                *best = (__typeof__(*best)){line, width};
        }
    }
    struct tuning tuning;
    struct tuning_key key = entry_for(40, NULL).key;
    assert_ok(tuning_parse("t", text, strlen(text), device, &tuning));
    for (int i = 0; i < SIZES * SIZES * SIZES; i++) {
        key.m = 1 + i % SIZES, key.n = 1 + i / SIZES % SIZES, key.k = 1 + i / SIZES / SIZES;
        const struct tuning_entry *entry = tuning_serving(&tuning, &key);
        assert_int_equal(entry ? entry->line : 0, expected[key.m - 1][key.n - 1][key.k - 1].line);
    }
    tuning_free(&tuning);
}

static void a_bad_range_is_skipped_with_its_cause(void **state)
{
    (void)state;
    static const char *const files[][2] = {
        {HEAD ROWS("64:33", SMALL), "m is \"64:33\", but a range is first:last"},
        {HEAD ROWS("0:64", SMALL), "1 <= first"},
        {HEAD ROWS("33:", SMALL), "m is \"33:\""},
        {HEAD ROWS(":64", SMALL), "m is \":64\""},
        {HEAD ROWS("32:64:8", SMALL), "m is \"32:64:8\""},
        {HEAD ROWS("1:4611686018427387905", SMALL), "2^62"},
        {HEAD ROWS("40 batch=1:2", SMALL), "batch is \"1:2\""},
        {HEAD SIZED("m=33:64 n=8:24 k=128", SMALL), "m and n are both ranges"}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        load(files[i][0]);
        assert_contains(report(), files[i][1]);
        assert_null(origin_of(product(40)).file);
    }
}

static void saving_replaces_only_the_same_range(void **state)
{
    (void)state;
#define SAVED(m, n, config) \
    GPU "type=f16 out=f16 layout=nt m=" m " n=" n " k=128 batch=1 config=" config ";\n"
    write_text("t", HEAD ROWS("33", SMALL) ROWS("33:64", SMALL) ROWS("33:48", SMALL) "end\n");
    struct tuning_entry entry = entry_for(33, OTHER);
    tuning_key_span(&entry.key, SIDE_M, 33, 64);
    assert_ok(tuning_save("t", device, &entry));
    tuning_key_span(&entry.key, SIDE_N, 24, 64);
    assert_ok(tuning_save("t", device, &entry));
    assert_string_equal(read_text("t"), HEAD ROWS("33", SMALL) SAVED("33:64", "24", OTHER)
                                            ROWS("33:48", SMALL) SAVED("33", "24:64", OTHER) "end\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_range_serves_from_end_to_end),
        TEST(a_call_that_the_range_cannot_serve_gets_the_default),
        TEST(a_range_with_addend_comes_before_any_entry_without),
        TEST(the_narrowest_entry_serves_and_of_those_the_last),
        TEST(a_bad_range_is_skipped_with_its_cause),
        TEST(saving_replaces_only_the_same_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
