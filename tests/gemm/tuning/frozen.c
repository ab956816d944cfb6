/* version1.tuning and version1.csv are a tuning file and a log as the first release wrote them, with every
 * kind of field. They must never change, and must go on meaning the same calls. h200.tuning and h200.csv are
 * what that release wrote on a GPU, for a step of training GPT-2. */
#include "gemm/api/validate.h"
#include "gemm/module/device.h"
#include "gemm/tuning/log.h"
#include "tests/gemm/tuning/support.h"
#include "tools/shapes/list.h"

#define TUNING FOLDER "/version1.tuning"
#define LOG FOLDER "/version1.csv"

enum { ENTRIES = 20, ROWS = 10, FIRST_ROW_S_LINE = 8 };

static void the_tuning_file_loads_whole(void **state)
{
    (void)state;
    struct tuning tuning;
    assert_ok(tuning_read(TUNING, NULL, &tuning));
    assert_string_equal(tuning.report, "");
    assert_int_equal(tuning.count, ENTRIES);

    /* What is left out has the same default for ever. */
    const struct tuning_entry *full = &tuning.entries[0], *terse = &tuning.entries[3];
    const struct config config = {.family = FAMILY_MULTISTAGE,
                                  .tile_m = 32,
                                  .tile_n = 16,
                                  .tile_k = 32,
                                  .warps_m = 1,
                                  .warps_n = 1,
                                  .stages = 2,
                                  .teams = 1,
                                  .limbs = 1,
                                  .cluster_m = 1,
                                  .cluster_n = 1,
                                  .cluster_k = 1,
                                  .split = 2,
                                  .band = 16};
    struct tuning_key key = terse->key;
    key.m = full->key.m;
    assert_memory_equal(&full->config, &config, sizeof config);
    assert_memory_equal(&full->key, &key, sizeof key);
    assert_true(full->default_us == 12.5 && full->tuned_us == 9.75 && terse->tuned_us == 0);
    tuning_free(&tuning);
}

static struct shape_list read_log_on_sm_90a(void)
{
    struct shape_list list;
    gemmlet_close(device);
    assert_ok(gemmlet_open("emu:sm_90a", &device));
    assert_ok(shape_list_read(LOG, &list));
    assert_int_equal(list.count, ROWS);
    return list;
}

static void each_logged_call_finds_its_entry(void **state)
{
    (void)state;
    struct shape_list list = read_log_on_sm_90a();
    struct tuning tuning;
    const char *text = read_text(TUNING);
    assert_ok(tuning_read(TUNING, device, &tuning));
    for (size_t i = 0; i < list.count; i++) {
        char line[TUNING_MAX_LINE];
        struct plan_key plan_key = outline_of_call(shape_args(&list.shapes[i]), list.shapes[i].batch);
        struct tuning_key key = tuning_key_of(&plan_key);
        const struct tuning_entry *entry = tuning_find(&tuning, &key);
        assert_int_equal(entry ? entry->line : 0, FIRST_ROW_S_LINE + i);
        tuning_entry_format(entry, device, line);
        assert_contains(text, line);
    }
    tuning_free(&tuning);
    shape_list_free(&list);
}

static void the_log_means_the_same_calls(void **state)
{
    (void)state;
    struct shape_list list = read_log_on_sm_90a();
    gemmlet_args args = shape_args(&list.shapes[1]);
    assert_true(args.a.type == GEMMLET_BF16 && args.b.type == GEMMLET_BF16 && args.c.type == GEMMLET_F32);
    assert_true(args.a.layout == GEMMLET_ROW_MAJOR && args.b.layout == GEMMLET_COL_MAJOR);
    assert_true(args.m == 64 && args.n == 51865 && args.k == 1280 && args.a.ld == 1288);
    assert_true(args.a.stride == 0 && args.b.stride > 0 && (uintptr_t)args.a.data % 16 != 0);
    assert_true(list.shapes[1].batch == 12 && list.shapes[1].calls == 300);

    setenv("GEMMLET_LOG", "again.csv", 1);
    assert_ok(log_open(&(bool){false}));
    for (const struct shape *shape = list.shapes; shape < list.shapes + list.count; shape++) {
        struct problem problem;
        args = shape_args(shape);
        assert_ok(problem_from_call(device, shape->batch, 1, beta_of(&args), &args, false, &problem));
        for (int64_t call = 0; call < shape->calls; call++)
            log_call(&problem);
    }
    log_flush();
    char *again = strdup(read_text("again.csv"));
    assert_string_equal(again, read_text(LOG));
    free(again);
    shape_list_free(&list);
}

static void a_gpu_s_tuning_file_opens_whole_and_grows(void **state)
{
    (void)state;
    struct arch_device arch = {.info = {.model = "NVIDIA H200"}};
    const gemmlet_device h200 = {.arch = &arch, .target = ARCH_SM_90A};
    struct tuning before, after;
    char *text = strdup(read_text(FOLDER "/h200.tuning"));
    write_text("t", text);
    assert_ok(tuning_read("t", &h200, &before));
    assert_string_equal(before.report, "");
    assert_int_equal(before.count, 13);

    struct tuning_entry added = {.key = before.entries->key};
    added.key.epilogue.terms |= TERM_ADDEND;
    assert_int_equal(tuning_serving(&before, &added.key)->line, before.entries->line);
    assert_ok(tuning_save("t", &h200, &added));
    assert_ok(tuning_read("t", &h200, &after));
    assert_true(after.count == 14 && !*after.report && tuning_serving(&after, &added.key)->line == 15);
    assert_memory_equal(read_text("t"), text, strlen(text) - strlen("end\n"));
    tuning_free(&before);
    tuning_free(&after);
    free(text);
}

static void a_gpu_s_log_opens_whole_and_grows(void **state)
{
    (void)state;
    struct shape_list before, after;
    char *text = strdup(read_text(FOLDER "/h200.csv"));
    write_text("grown.csv", text);
    assert_ok(shape_list_read("grown.csv", &before));
    assert_int_equal(before.count, 18);
    gemmlet_close(device);
    setenv("GEMMLET_LOG", "grown.csv", 1);
    assert_ok(gemmlet_open("emu:sm_80", &device));
    assert_true(multiplies_right(40));
    assert_ok(shape_list_read("grown.csv", &after));
    assert_true(after.count == before.count + 1 && after.shapes[before.count].m == 40);
    assert_memory_equal(read_text("grown.csv"), text, strlen(text));
    shape_list_free(&before);
    shape_list_free(&after);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_tuning_file_loads_whole), TEST(each_logged_call_finds_its_entry),
        TEST(the_log_means_the_same_calls), TEST(a_gpu_s_tuning_file_opens_whole_and_grows),
        TEST(a_gpu_s_log_opens_whole_and_grows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
