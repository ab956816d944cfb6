/* The benchmark's counters and summary, from timers and a benchmark library that this file stands in for.
 */
#include <stdlib.h>

#include "bench/products.h"
#include "bench/wrapper.h"
#include "tests/tools/expect.h"

static int timers;
static char lines[1024]; /* each benchmark's ratio or trouble */

/* gemmlet takes 2 us, or 4 with a forced configuration, and the peer m us. k = 2 is wrong, and 3 skipped. */
gemmlet_status evaluate_shape(const struct timer *timer UNUSED, const struct shape *shape,
                              const char *const *configs, int count, struct result *results)
{
    timers++;
    enum outcome outcome = shape->k == 2 ? OUTCOME_WRONG : shape->k == 3 ? OUTCOME_SKIPPED : OUTCOME_TIMED;
    for (int i = 0; i < count; i++)
        results[i] = (struct result){.outcome = outcome, .timing = {configs[i] ? 4e-6 : 2e-6, 0}};
    results[count] = (struct result){.outcome = OUTCOME_TIMED, .timing = {(double)shape->m * 1e-6, 0}};
    return GEMMLET_OK;
}

static void note(const char *word)
{
    snprintf(lines + strlen(lines), sizeof lines - strlen(lines), "%s ", word);
}

void bench_register(const char *name UNUSED, void (*function)(struct bench_state *state, void *context),
                    void *context)
{
    static void *waiting; /* a shape's two lines run once both are registered */
    if (waiting) {
        function(NULL, waiting);
        function(NULL, context);
    }
    waiting = waiting ? NULL : context;
}

void bench_counter(struct bench_state *state UNUSED, const char *name, double value)
{
    char word[32];
    snprintf(word, sizeof word, "%g", value);
    if (strcmp(name, "ratio") == 0)
        note(word);
}

void bench_report(struct bench_state *state UNUSED, double seconds, const char *label UNUSED)
{
    assert_true(seconds == 2e-6 || seconds == 4e-6);
}

void bench_skip(struct bench_state *state UNUSED, const char *reason UNUSED)
{
    note("skip");
}

void bench_fail(struct bench_state *state UNUSED, const char *reason UNUSED)
{
    note("fail");
}

/* Gives the summary with each run of spaces as one. Returns whether the benchmark failed. */
static bool run(const char *shapes, char summary[4096])
{
    struct timer timer = {.info = {.name = "cuda:0", .model = "Some card"},
                          .peer = &(struct peer){.name = "Some BLAS"}};
    struct products products = {
        .timer = &timer, .configs = (const char **)calloc(2, sizeof(char *)), .config_count = 2};
    products.configs[1] = "forced";
    timers = 0;
    lines[0] = '\0';
    assert_ok(shape_list_parse("list", shapes, &products.list));
    assert_ok(products_register(&products));
    FILE *file = fmemopen(summary, 4096, "w");
    products_summarise(&products, file);
    fclose(file);
    products_free(&products);

    char *to = summary;
    for (const char *from = summary; *from; from++)
        if (from[0] != ' ' || from[1] != ' ')
            *to++ = *from;
    *to = '\0';
    return products.failed;
}

TEST(ratios_means_and_the_slowest_shape)
{
    char summary[4096];
    assert_false(run("group,m,n,k\na,4,1000000,1\nb,1,1000000,1\na,16,1000000,1\na,1,1,3\n", summary));
    assert_int_equal(timers, 4);
    assert_string_equal(lines, "2 1 0.5 0.25 8 4 skip skip ");
    assert_holds(summary, "\na/bf16/nn/4x1000000x1x1 2.00 4 4.00 2.000\n");
    assert_holds(
        summary,
        "lowest\na 2 of 3 8 2 4.000 0% 2.000\na 2 of 3 4 2 2.000 0% 1.000 forced\nb 1 of 1 1 1 0.500 100% 0.500\n");
    assert_holds(summary, "\nAll shapes 3 of 4 4 3 2.000 33% 0.500\n");
    assert_holds(summary, "\nSlowest shape: b/bf16/nn/1x1000000x1x1, ratio 0.500\n");
    assert_holds(summary, "\nCard: Some card");
    assert_holds(summary, "\nPeer: Some BLAS");
}

TEST(calls_weigh_the_ratio_of_total_times)
{
    char summary[4096];
    assert_false(run("group,m,n,k,calls\nz,1,1000000,1,9\na,4,1000000,1,1\nz,16,1000000,1,1\n", summary));
    assert_holds(summary, "lowest of total times\nz 2 of 2 4 2 2.000 50% 0.500 1.250\n");
    assert_holds(summary, "\nAll shapes 3 of 3 4 3 2.000 33% 0.500 1.318\n"); /* 29 us over 22 */
}

TEST(a_wrong_result_fails_the_run_and_the_rest_go_on)
{
    char summary[4096];
    assert_true(run("m,n,k\n1,1,2\n2,1,1\n", summary));
    assert_string_equal(lines, "fail fail 1 0.5 ");
    assert_holds(summary, "\nshapes/bf16/nn/1x1x2x1 WRONG");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(ratios_means_and_the_slowest_shape),
                                       cmocka_unit_test(calls_weigh_the_ratio_of_total_times),
                                       cmocka_unit_test(a_wrong_result_fails_the_run_and_the_rest_go_on)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
