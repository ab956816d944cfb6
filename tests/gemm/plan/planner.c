/* Seeded random problems, run as the planner chooses. */
#include "tests/support/suite/suite.h"

static void check_planned(int64_t m, int64_t n, int64_t k, int64_t count)
{
    int traits[TRAITS];
    draw_traits(traits);
    struct check_spec spec = spec_with_traits(this_test->type, m, n, k, traits, draw(0, 1));
    spec.precision = this_test->variation ? GEMMLET_PRECISION_SPLIT : spec.precision;
    if (count > 0)
        spec.count = count;
    if (draw(0, 3) == 0)
        add_terms(&spec, draw_terms() | (draw(0, 2) == 0 ? WITH_GATE : 0));
    if (draw(0, 7) == 0)
        spec.batch = draw(0, 1) ? CHECK_POINTERS : CHECK_ALIGNED_POINTERS;
    int64_t memory = draw(0, 3);
    double work = (double)(m * n) * (double)(spec.count * (k + 500)); /* of a whole check */
    check_product(&spec, (struct call){.workspace = memory == 0,
                                       .flags = memory == 1 ? GEMMLET_NO_SCRATCH : 0,
                                       .sample = work > 2e9});
}

static void any_shape(void)
{
    for (int i = 0; i < sized(30, 20); i++)
        check_planned(draw_length(1, sized(3000, 200)), draw_length(1, sized(3000, 200)),
                      draw_length(1, sized(3000, 200)), 0);
}

/* Where the planner turns to other families, splits and clusters. */
static void extreme_shapes(void)
{
    for (int i = 0; i < sized(4, 2); i++) {
        check_planned(draw_length(1, 40), draw_length(200, sized(16000, 400)),
                      draw_length(100, sized(8000, 400)), 1);
        check_planned(draw_length(1, sized(300, 40)), draw_length(1, sized(300, 40)),
                      draw_length(1000, sized(100000, 2000)), 1);
        check_planned(draw_length(1, sized(130, 40)), draw_length(1, sized(130, 40)),
                      draw_length(1, sized(130, 40)), draw_length(5, sized(600, 20)));
        if (!emulated)
            check_planned(draw_length(1500, 6000), draw_length(1500, 6000), draw_length(32, 5000), 1);
    }
}

static void add_at_split_precision(void (*run)(void), const char *name)
{
    struct test *test = add_test(run, "planner/%s/split", name);
    test->type = ARCH_F32;
    test->variation = 1;
}

void add_planner_tests(void)
{
    add_at_split_precision(any_shape, "any_shape");
    add_at_split_precision(extreme_shapes, "extreme_shapes");
    ADD_TYPED_TESTS("planner", any_shape);
    ADD_TYPED_TESTS("planner", extreme_shapes);
}
