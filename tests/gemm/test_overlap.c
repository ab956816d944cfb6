/* The arithmetic that finds overlapping matrices, against marking their bytes one by one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "gemm/overlap.h"
#include "tools/harness/random.h"

enum { SPACE = 512, ROUNDS = 200000 };

static struct footprint draw_footprint(struct random *random)
{
    struct footprint f = {.start = (uintptr_t)random_between(random, 0, 60)};
    f.length = random_between(random, 1, 6);
    f.lines = random_between(random, 1, 5);
    f.entries = random_between(random, 1, 5);
    f.ld = f.lines > 1 ? f.length + random_between(random, 0, 24) : 0;
    f.stride = f.entries > 1 ? random_between(random, 1, 60) : 0;
    f.bytes = (f.entries - 1) * f.stride + (f.lines - 1) * f.ld + f.length;
    return f;
}

/* Whether any byte was marked twice. */
static bool mark(const struct footprint *f, bool marks[SPACE])
{
    bool twice = false;
    for (int64_t entry = 0; entry < f->entries; entry++)
        for (int64_t line = 0; line < f->lines; line++)
            for (int64_t byte = 0; byte < f->length; byte++) {
                bool *marked = &marks[(int64_t)f->start + entry * f->stride + line * f->ld + byte];
                twice |= *marked;
                *marked = true;
            }
    return twice;
}

static void entries_of_one_batch(void **state)
{
    (void)state;
    struct random random = {.seed = 1};
    for (int i = 0; i < ROUNDS; i++) {
        bool marks[SPACE] = {0};
        struct footprint f = draw_footprint(&random);
        assert_int_equal(entries_overlap(&f), mark(&f, marks));
    }
}

static bool is_interleaved(const struct footprint *f)
{
    return f->entries > 1 && f->stride < (f->lines - 1) * f->ld + f->length;
}

/* Between two interleaved batches an overlap may be missed, but one is never made up. */
static void two_batches(void **state)
{
    (void)state;
    struct random random = {.seed = 2};
    for (int i = 0; i < ROUNDS; i++) {
        bool a_marks[SPACE] = {0}, b_marks[SPACE] = {0}, shared = false;
        struct footprint a = draw_footprint(&random), b = draw_footprint(&random);
        mark(&a, a_marks);
        mark(&b, b_marks);
        for (int byte = 0; byte < SPACE; byte++)
            shared |= a_marks[byte] && b_marks[byte];
        if (!shared || !is_interleaved(&a) || !is_interleaved(&b))
            assert_int_equal(footprints_overlap(&a, &b), shared);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(entries_of_one_batch), cmocka_unit_test(two_batches)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
