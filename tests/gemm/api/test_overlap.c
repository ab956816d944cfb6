/* The arithmetic that finds overlapping matrices, against marking their bytes one by one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include <cmocka.h>

#include "core/arithmetic.h"
#include "gemm/api/validate.h"
#include "tools/common/random.h"

enum { SPACE = 1 << 21 };

/* Each byte has the number of the last round that marked it. */
static int marks[SPACE], round_number;

static struct footprint batch(int64_t start, int64_t length, int64_t lines, int64_t ld, int64_t entries,
                              int64_t stride)
{
    ld = lines > 1 ? ld : 0;
    stride = entries > 1 ? stride : 0;
    int64_t bytes = (entries - 1) * stride + (lines - 1) * ld + length;
    return (struct footprint){(uintptr_t)start, bytes, length, lines, ld, entries, stride};
}

/* Whether any byte had this round's mark. */
static bool visit(const struct footprint *f, bool marking)
{
    bool marked = false;
    assert_true(f->start + (uintptr_t)f->bytes <= SPACE);
    for (int64_t line = 0; line < f->entries * f->lines; line++) {
        int *bytes = marks + f->start + line / f->lines * f->stride + line % f->lines * f->ld;
        for (int64_t i = 0; i < f->length; i++) {
            marked |= bytes[i] == round_number;
            bytes[i] = marking ? round_number : bytes[i];
        }
    }
    return marked;
}

/* Multiplying every measure by one factor changes no answer. */
static struct footprint scaled(struct footprint f, int64_t factor)
{
    return batch((int64_t)f.start * factor, f.length * factor, f.lines, f.ld * factor, f.entries,
                 f.stride * factor);
}

static bool check_pair(struct footprint a, struct footprint b)
{
    round_number++;
    bool repeats = visit(&a, true), shared = visit(&b, false);
    assert_int_equal(entries_overlap(&a), repeats);
    assert_int_equal(footprints_overlap(&a, &b), shared);
    assert_int_equal(footprints_overlap(&b, &a), shared);

    int64_t factor = INT64_MAX / max64((int64_t)a.start + a.bytes, (int64_t)b.start + b.bytes);
    a = scaled(a, factor);
    b = scaled(b, factor);
    a.start += INT64_MAX, b.start += INT64_MAX; /* up to the last address */
    assert_int_equal(entries_overlap(&a), repeats);
    assert_int_equal(footprints_overlap(&a, &b), shared);
    return shared;
}

struct limits {
    int64_t count, length, step, rounds;
};

/* Steps lie near the multiples of `unit`, as those of related matrices do, unless that is 1. */
static struct footprint draw_footprint(struct random *random, struct limits most, int64_t unit)
{
    int64_t length = random_between(random, 1, most.length), steps[2];
    for (int i = 0; i < 2; i++) {
        steps[i] = unit * random_between(random, 1, most.step / unit);
        steps[i] += random_between(random, 0, 3) ? 0 : random_between(random, 1, 3);
    }
    int64_t start = random_between(random, 0, 3 * most.step), lines = random_between(random, 1, most.count);
    return batch(start, length, lines, max64(length, steps[0]), random_between(random, 1, most.count),
                 steps[1]);
}

static void random_batches(void **state)
{
    (void)state;
    struct random random = {.seed = 2};
    const struct limits limits[] = {{5, 6, 60, 200000}, {12, 3, 900, 50000}, {40, 2, 20000, 10000}};
    for (const struct limits *most = limits; most < limits + COUNT_OF(limits); most++) {
        int64_t shared = 0;
        for (int64_t i = 0; i < most->rounds; i++) {
            int64_t unit = i % 2 ? 1 : random_between(&random, 2, most->step / 3);
            struct footprint a = draw_footprint(&random, *most, unit);
            shared += check_pair(a, draw_footprint(&random, *most, unit));
        }
        assert_in_range(shared, most->rounds / 10, most->rounds * 9 / 10);
    }
}

/* The lines of one block drift into those of the other, far from the first. */
static void blocks_whose_lds_differ_slightly(void **state)
{
    (void)state;
    int shared = 0, pairs = 0;
    for (int64_t drift = -4; drift <= 4; drift++)
        for (int64_t lines = 50; lines <= 400; lines += 50)
            for (int64_t column = 16; column < 1000; column += 37, pairs++)
                shared += check_pair(batch(0, 64, lines, 4096, 1, 0),
                                     batch(4 * column, 64, lines, 4 * (1024 + drift), 1, 0));
    assert_in_range(shared, pairs / 4, pairs * 3 / 4);
}

static void ranges(void **state)
{
    (void)state;
    struct footprint lines = batch((int64_t)(uintptr_t)marks, 4, 1000, 40, 1, 0);
    const struct {
        size_t first, bytes;
        bool shared;
    } cases[] = {
        {9001, 36, false}, {9001, 37, true}, {9000, 0, false}, {1, SIZE_MAX, true}, {9991, SIZE_MAX, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct footprint range = footprint_of_range(marks + cases[i].first, cases[i].bytes);
        assert_int_equal(footprints_overlap(&range, &lines), cases[i].shared);
    }
}

/* A walk over the lines or the entries of any of these takes many seconds. */
static void huge_batches_take_no_time(void **state)
{
    (void)state;
    const int64_t g = 1 << 30, m = 1 << 20;
    const struct {
        struct footprint a, b;
        bool shared;
    } cases[] = {
        /* Blocks of one array, heads of attention, and records that hold a matrix of each. */
        {batch(0, 64, g, 128, 1, 0), batch(64, 64, g, 128, 1, 0), false},
        {batch(0, 128, g, 384 * m, m, 128), batch(128 * m, 128, g, 384 * m, m, 128), false},
        {batch(0, 8, m, 9, g, 32 * m), batch(16 * m, 8, m, 11, g, 32 * m), false},
        /* Only the last lines meet, and then not even those. */
        {batch(0, 8, g + 2, 2 * g, 1, 0), batch(g + 8, 8, g + 2, 2 * g - 1, 1, 0), true},
        {batch(0, 8, g + 2, 2 * g, 1, 0), batch(g + 9, 8, g + 2, 2 * g - 1, 1, 0), false},
        /* Four strides, all different. */
        {batch(0, 8, m, 32, g, 96 * m), batch(8, 8, m, 48, g, 112 * m), false},
        {batch(0, 8, m, 9, g, 64 * m), batch(16 * m, 8, m, 11, g, 96 * m), false},
        /* Entries that wrap round within each other's lines. */
        {batch(0, 1, g, 2 * g, 2 * g, 2 * g + 1), batch(0, 1, 1, 0, 1, 0), true},
    };
    clock_t start = clock();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(footprints_overlap(&cases[i].a, &cases[i].b), cases[i].shared);
        assert_false(entries_overlap(&cases[i].a));
    }
    struct footprint coprime = batch(0, 1, g + 2, g, g, g + 1),
                     one_more = batch(0, 1, g + 2, g, g + 1, g + 1);
    assert_false(entries_overlap(&coprime));
    assert_true(entries_overlap(&one_more));
    assert_true(clock() - start < CLOCKS_PER_SEC / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_batches),
                                       cmocka_unit_test(blocks_whose_lds_differ_slightly),
                                       cmocka_unit_test(ranges), cmocka_unit_test(huge_batches_take_no_time)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
