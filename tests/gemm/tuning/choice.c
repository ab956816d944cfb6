/* A device with a tuning file: which calls follow an entry, and loading one while products run. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "tests/gemm/tuning/support.h"

static void load(const char *text)
{
    write_text("t", text);
    assert_ok(gemmlet_load_tuning(device, "t"));
}

static struct origin origin_of(gemmlet_args args, int64_t count)
{
    struct plan_key plan_key = outline_of_call(args, count);
    struct plan plan;
    struct origin origin;
    char explained[GEMMLET_CONFIG_SIZE], config[GEMMLET_CONFIG_SIZE];
    assert_ok(planner_choose(device, &plan_key, args.config, (struct code_wanted){.may_compile = true}, &plan,
                             &origin));
    assert_ok(gemmlet_chosen_config(device, count, &args, config));
    config_format(&plan.config, explained);
    assert_string_equal(explained, config);
    return origin;
}

static void loading_replaces_the_plans_in_use(void **state)
{
    (void)state;
    char usual[GEMMLET_CONFIG_SIZE], untuned[GEMMLET_CONFIG_SIZE];
    snprintf(usual, sizeof usual, "%s", chosen(product(40)));
    load(HEAD ENTRY(40, SMALL) "\nend\n");
    assert_string_equal(chosen(product(40)), SMALL);
    assert_true(multiplies_right(40));

    struct plan_key plan_key = outline_of_call(product(40), 1);
    struct config cheapest;
    assert_ok(search_cheapest(device, &plan_key, &cheapest));
    config_format(&cheapest, untuned);
    assert_string_equal(untuned, usual);

    assert_fails(gemmlet_load_tuning(device, "missing"), GEMMLET_ERROR_FILE, "cannot read missing");
    assert_string_equal(chosen(product(40)), SMALL);
    load(HEAD ENTRY(40, OTHER ",swap=1") "\nend\n");
    assert_string_equal(chosen(product(40)), OTHER ",swap=1");
    assert_true(multiplies_right(40));
    assert_ok(gemmlet_load_tuning(device, NULL));
    assert_string_equal(chosen(product(40)), usual);
}

static void a_swapped_entry_has_its_kernel_in_every_layout(void **state)
{
    (void)state;
    for (int layout = 0; layout < 4; layout++) {
        char text[512];
        snprintf(text, sizeof text,
                 HEAD GPU "type=f16 layout=%s m=40 n=24 k=128 config=" SMALL ",swap=1,band=%d;\nend\n",
                 tuning_layouts[layout], layout + 1);
        gemmlet_close(device);
        assert_ok(gemmlet_open("emu:sm_80", &device));
        load(text);
        gemmlet_args args = product(40);
        args.a.layout = layout & 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
        args.b.layout = layout & 1 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
        assert_contains(chosen(args), SMALL);
    }
}

static void the_planner_says_where_a_choice_came_from(void **state)
{
    (void)state;
    load(HEAD ENTRY(40, SMALL ",split=2") "\n" ENTRY(41, "default") "\nend\n");
    struct origin origin = origin_of(product(40), 1);
    assert_true(origin.kind == ORIGIN_TUNING_FILE && origin.line == 2 && !origin.refusal);
    assert_string_equal(origin.file, "t");
    origin = origin_of(product(41), 1);
    assert_true(origin.kind == ORIGIN_COST_MODEL && origin.line == 3 && !origin.refusal);
    origin = origin_of(product(42), 1);
    assert_true(origin.kind == ORIGIN_COST_MODEL && !origin.file && origin.line == 0);

    gemmlet_args args = product(40);
    args.config = OTHER;
    assert_int_equal(origin_of(args, 1).kind, ORIGIN_FORCED);
    assert_string_equal(chosen(args), OTHER);

    /* The split needs scratch memory. */
    args = product(40);
    args.flags = GEMMLET_NO_SCRATCH;
    origin = origin_of(args, 1);
    assert_true(origin.kind == ORIGIN_COST_MODEL && origin.line == 2);
    assert_contains(origin.refusal, "scratch");
    args.flags = GEMMLET_BATCH_INVARIANT;
    origin = origin_of(args, 1);
    assert_int_equal(origin.kind, ORIGIN_COST_MODEL);
    assert_contains(origin.refusal, "GEMMLET_BATCH_INVARIANT");
}

static void an_entry_with_limbs_serves_only_the_split_precision(void **state)
{
    (void)state;
    load(
        HEAD GPU
        "type=split layout=nt m=40 n=24 k=128 config=multistage:tile=32x32x64,warps=2x2,stages=2,limbs=2;\nend\n");
    gemmlet_args args = product(40);
    args.a.type = args.b.type = args.c.type = GEMMLET_F32;
    assert_null(origin_of(args, 1).file);
    args.precision = GEMMLET_PRECISION_SPLIT;
    assert_int_equal(origin_of(args, 1).kind, ORIGIN_TUNING_FILE);
    assert_contains(chosen(args), "tile=32x32x64,warps=2x2,stages=2,limbs=2");
    args.flags = GEMMLET_NO_SCRATCH;
    assert_contains(origin_of(args, 1).refusal, "scratch");
    args.flags = GEMMLET_BATCH_INVARIANT;
    assert_null(origin_of(args, 1).file);
}

static void an_entry_serves_only_its_own_problem(void **state)
{
    (void)state;
    load(HEAD ENTRY(40, SMALL) "\nend\n");
    gemmlet_args others[9];
    for (size_t i = 0; i < COUNT_OF(others); i++)
        others[i] = product(40);
    others[0].n = 32;
    others[1].k = 64;
    others[2].a.type = others[2].b.type = others[2].c.type = GEMMLET_BF16;
    others[3].c.type = GEMMLET_F32;
    others[4].a.layout = GEMMLET_COL_MAJOR;
    others[5].b.layout = GEMMLET_ROW_MAJOR;
    others[6].a.ld = 129;
    others[7].b.data = (void *)2;
    others[8].c.ld = 28;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_null(origin_of(others[i], 1).file);

    gemmlet_args same = product(40);
    same.a.ld = 136;
    same.a.stride = same.c.stride = 8192;
    assert_non_null(origin_of(same, 1).file);
    assert_null(origin_of(same, 2).file);

    /* Its transpose. */
    same = product(24);
    same.n = 40;
    same.c.layout = GEMMLET_COL_MAJOR;
    assert_non_null(origin_of(same, 1).file);
}

static void the_environment_names_a_file(void **state)
{
    (void)state;
    gemmlet_close(device);
    setenv("GEMMLET_TUNING", "t", 1);
    assert_fails(gemmlet_open("emu:sm_80", &device), GEMMLET_ERROR_FILE, "GEMMLET_TUNING: cannot read t");
    assert_null(device);
    write_text("t", HEAD ENTRY(40, SMALL) "\nnonsense\nend\n");
    assert_ok(gemmlet_open("emu:sm_80", &device));
    assert_string_equal(chosen(product(40)), SMALL);

    char start[6];
    size_t length;
    assert_ok(gemmlet_tuning_report(device, start, sizeof start, &length));
    assert_string_equal(start, "t:3: ");
    assert_int_equal(length, strlen(report()));
    assert_ok(gemmlet_tuning_report(device, NULL, 0, &length));
    assert_fails(gemmlet_tuning_report(device, NULL, 1, &length), GEMMLET_ERROR_ARGUMENT, "text is NULL");
    assert_fails(gemmlet_load_tuning(NULL, "t"), GEMMLET_ERROR_ARGUMENT, "device is NULL");
}

static bool load_into_stderr(int verbose)
{
    setenv("GEMMLET_VERBOSE", verbose ? "1" : "0", 1);
    int printed = open("printed", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    return printed >= 0 && dup2(printed, STDERR_FILENO) >= 0 &&
           gemmlet_load_tuning(device, "t") == GEMMLET_OK;
}

static void the_report_is_printed_only_when_asked_for(void **state)
{
    (void)state;
    write_text("t", HEAD ENTRY(40, SMALL) "\nnonsense\nend\n");
    assert_int_equal(wait_for(start_child(load_into_stderr, 0)), 0);
    assert_string_equal(read_text("printed"), "");
    assert_int_equal(wait_for(start_child(load_into_stderr, 1)), 0);
    assert_contains(read_text("printed"), "t:3: the line does not end");
    assert_contains(read_text("printed"), "gemmlet: t has 1 usable entries for emu:sm_80");
}

static atomic_int running;

static void *multiply(void *unused)
{
    bool right = true;
    for (int i = 0; i < 60; i++)
        right = right && multiplies_right(40);
    running--;
    return right ? unused : "wrong";
}

static void loading_is_safe_beside_products(void **state)
{
    (void)state;
    pthread_t threads[3];
    write_text("0", HEAD ENTRY(40, SMALL) "\nend\n");
    write_text("1", HEAD ENTRY(40, OTHER ",split=2") "\nend\n");
    running = COUNT_OF(threads);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, multiply, NULL), 0);
    for (int round = 0; running > 0; round ^= 1) {
        assert_ok(gemmlet_load_tuning(device, round ? "1" : "0"));
        assert_string_equal(chosen(product(40)), round ? OTHER ",split=2" : SMALL);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *failure;
        assert_true(pthread_join(threads[i], &failure) == 0 && !failure);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(loading_replaces_the_plans_in_use),
        TEST(a_swapped_entry_has_its_kernel_in_every_layout),
        TEST(the_planner_says_where_a_choice_came_from),
        TEST(an_entry_serves_only_its_own_problem),
        TEST(an_entry_with_limbs_serves_only_the_split_precision),
        TEST(the_environment_names_a_file),
        TEST(the_report_is_printed_only_when_asked_for),
        TEST(loading_is_safe_beside_products),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
