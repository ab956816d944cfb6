/* Reading and saving tuning files: hand edits, damage, limits, and writers that race or are killed. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "tests/gemm/tuning/support.h"

static struct tuning tuning;

static gemmlet_status parse_bytes(const char *text, size_t bytes)
{
    tuning_free(&tuning);
    return tuning_parse("t", text, bytes, device, &tuning);
}

static void parse(const char *text)
{
    assert_ok(parse_bytes(text, strlen(text)));
}

static gemmlet_status save(const char *path, int64_t m, const char *config)
{
    struct tuning_entry entry = entry_for(m, config);
    return tuning_save(path, device, &entry);
}

/* The spelling of the entry's configuration, or "default" or "none". */
static const char *found(int64_t m)
{
    static char text[GEMMLET_CONFIG_SIZE];
    struct tuning_key key = entry_for(m, NULL).key;
    const struct tuning_entry *entry = tuning_find(&tuning, &key);
    if (!entry || !entry->config.family)
        return entry ? "default" : "none";
    config_format(&entry->config, text);
    return text;
}

static void types_and_epilogues_tell_problems_apart(void **state)
{
    (void)state;
    static const char *const keys[] = {
        "type=f32 out=f32 layout=nt m=1 n=2 k=3 batch=1",
        "type=tf32 out=f32 layout=nt m=1 n=2 k=3 batch=1",
        "type=split out=f32 layout=nt m=1 n=2 k=3 batch=1",
        "type=f32xbf16 out=f32 layout=nt m=1 n=2 k=3 batch=1",
        "type=bf16xf32 out=f32 layout=nt m=1 n=2 k=3 batch=1",
        "type=f32 out=f32 layout=nt m=1 n=2 k=3 batch=1 epilogue=silu",
        "type=f32 out=f32 layout=nt m=1 n=2 k=3 batch=1 epilogue=silu+gate",
        "type=f32 out=f32 layout=ntt m=1 n=2 k=3 batch=1 epilogue=silu+gate",
    };
    char text[2048] = HEAD, *end = text + strlen(text);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        end += sprintf(end, GPU "%s config=default;\n", keys[i]);
    sprintf(end, "end\n");
    parse(text);
    assert_string_equal(tuning.report, "");
    assert_int_equal(tuning.count, COUNT_OF(keys));
    for (size_t i = 0; i < tuning.count; i++) {
        tuning_key_format(&tuning.entries[i].key, text);
        assert_string_equal(text, keys[tuning.entries[i].line - 2]);
    }
}

static void hand_edits_read_the_same(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "\xef\xbb\xbfgemmlet tuning 1\r\n" ENTRY(40, SMALL) "\r\nend\r\n",
        "gemmlet tuning 1\r" ENTRY(40, SMALL) "\rend",
        "# mine\n\n  Gemmlet Tuning 1 # note\n\n\t" ENTRY(40, SMALL) "  # a; b\n END \n\n# more",
        HEAD "end\n" ENTRY(40, SMALL) "\n",
        HEAD "end\n\xef\xbb\xbf" HEAD ENTRY(40, SMALL) "\nend\n",
        HEAD
        "config=\"multistage:tile=32x16x32, warps=1x1, stages=2\"\tK = 128  n=24 m=040 Layout=NT type=F16 " GPU
        ";\nend\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        parse(texts[i]);
        assert_string_equal(tuning.report, "");
        assert_string_equal(found(40), SMALL);
    }
}

static void a_bad_line_is_skipped_with_its_cause(void **state)
{
    (void)state;
#define REST " type=f16 n=24 k=128 config=default;"
    static const char *const lines[][2] = {
        {GPU "m=1 type=f16 n=24 k=128 config=" SMALL, "semicolon"},
        {GPU "m=1" REST " m=2", "follows the semicolon"},
        {GPU REST, "m is missing"},
        {GPU "m=1 m=2" REST, "m is given twice"},
        {GPU "m=1 colour=red" REST, "\"colour\" is not a field that this release knows"},
        {GPU "m" REST, "\"m\" is not a field with a value"},
        {GPU "m=0" REST, "m is \"0\""},
        {GPU "m=4611686018427387905" REST, "from 1 to 2^62"},
        {GPU "m=\xc2\x9b\xff\xc3\xa9" REST, "m is \"???\xc3\xa9\""},
        {GPU "m=-4" REST, "m is \"-4\""},
        {GPU "m=4,096" REST, "m is \"4,096\""},
        {GPU "m=18446744073709551617" REST, "m is \"18446744073709551617\""},
        {GPU "m=1 out=f17" REST, "out: 'f17' is not an output type"},
        {GPU "m=1 epilogue=bias" REST, "epilogue: 'bias' is not a part"},
        {GPU "m=1 layout=ntt" REST, "layout is \"ntt\""},
        {GPU "m=1 type=f16xbf16 n=24 k=128 config=" SMALL ";", "must be the same"},
        {GPU "m=1 epilogue=gate type=f16 n=24 k=128 config=" SMALL ";", "gated=0 cannot serve a gate"},
        {ENTRY(1, SMALL ",gated=1"), "gated=1 is only for a product with a gate"},
        {GPU "type=f32 m=1 n=2 k=64 config=multistage:tile=64x64x64,warps=2x2,stages=2,limbs=2;",
         "limbs=2 needs GEMMLET_PRECISION_SPLIT (type=split)"},
        {GPU "m=1 layout=nx" REST, "layout is \"nx\""},
        {GPU "m=1 shared=ab" REST, "shared is \"ab\""},
        {GPU "m=1 unaligned=d" REST, "unaligned is \"d\""},
        {GPU "m=1 tuned_us=1,5" REST, "tuned_us is \"1,5\""},
        {GPU "m=\"1" REST, "no closing quote"},
        {GPU "m=\x1b[2J" REST, "m is \"?[2J\""},
        {"gpu=\"Emulated sm_80\" target=sm_75 m=1" REST, "(sm_75), but this GPU"},
        {ENTRY(1, SMALL ",split=$(id)"), "cannot read \"split=$(id)\""},
        {ENTRY(1, "../../kernel:tile=32x16x32"), "family"},
        {ENTRY(1, "warpgroup:tile=128x128x64,warps=8x1,stages=4"), "needs sm_90a"},
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        char text[1024];
        snprintf(text, sizeof text, HEAD "%s\n" ENTRY(40, SMALL) "\nend\n", lines[i][0]);
        parse(text);
        assert_contains(tuning.report, "t:2: ");
        assert_contains(tuning.report, lines[i][1]);
        assert_true(tuning.count == 1 && tuning.skipped == 1);
        assert_string_equal(found(40), SMALL);
    }
}

static void the_last_entry_for_a_problem_counts(void **state)
{
    (void)state;
    parse(HEAD ENTRY(40, SMALL) "\n" ENTRY(41, "default") "\n" ENTRY(40, OTHER) "\nend\n");
    assert_string_equal(found(40), OTHER);
    assert_string_equal(found(41), "default");
    assert_contains(tuning.report, "t:2: line 4 is for the same problem");
}

/* Only the last newline can go unnoticed, and it holds nothing. */
static void a_cut_at_any_byte_is_reported(void **state)
{
    (void)state;
    static const char text[] =
        "\xef\xbb\xbf" HEAD ENTRY(40, SMALL ",band=12") "\r\n# note\n" ENTRY(41, OTHER) "\nend\n";
    const size_t first = (size_t)(strchr(text, ';') - text), second = (size_t)(strrchr(text, ';') - text);
    char usual[2][GEMMLET_CONFIG_SIZE];
    for (int i = 0; i < 2; i++)
        snprintf(usual[i], sizeof usual[i], "%s", chosen(product(40 + i)));
    for (size_t cut = 0; cut < strlen(text) - 1; cut++) {
        write_bytes("cut", text, cut);
        assert_ok(gemmlet_load_tuning(device, "cut"));
        assert_contains(report(), "so it was cut short");
        assert_string_equal(chosen(product(40)), cut > first ? SMALL ",band=12" : usual[0]);
        assert_string_equal(chosen(product(41)), cut > second ? OTHER : usual[1]);
        assert_true(multiplies_right(40));

        /* Saving mends the file, and does not turn the cut line into an entry. */
        assert_ok(save("cut", 42, SMALL));
        parse(read_text("cut"));
        assert_null(strstr(tuning.report, "so it was cut short"));
        assert_int_equal(tuning.count, 1 + (cut > first) + (cut > second));
        assert_string_equal(found(42), SMALL);
    }
    parse(HEAD ENTRY(40, SMALL) "\n" HEAD "end\n");
    assert_contains(tuning.report, "t:3: the part above");
}

static void limits_are_kept(void **state)
{
    (void)state;
    size_t bytes = strlen(HEAD) + 2 * TUNING_MAX_LINES;
    char *text = test_malloc(bytes + 1), *body = stpcpy(text, HEAD);
    memset(body, 'x', TUNING_MAX_LINE + 1);
    sprintf(body + TUNING_MAX_LINE + 1, "\n" ENTRY(40, SMALL) "\nend\n");
    parse(text);
    assert_contains(tuning.report, "t:2: the line has a zero byte, or more than 4096 bytes");
    assert_string_equal(found(40), SMALL);

    for (size_t i = 0; i < 2 * TUNING_MAX_LINES; i++)
        body[i] = i % 2 ? '\n' : 'x';
    assert_fails(parse_bytes(text, bytes), GEMMLET_ERROR_FILE, "the limit is 200000 lines");
    assert_ok(parse_bytes(text, bytes - 2));
    assert_int_equal(tuning.skipped, TUNING_MAX_LINES);
    assert_contains(tuning.report, "t:1002: this fault and further ones are not listed\n");
    assert_null(strstr(tuning.report, "t:1003:"));
    write_bytes("full", text, bytes - 2);
    test_free(text);
    assert_fails(save("full", 40, SMALL), GEMMLET_ERROR_FILE, "the limit is 200000 lines");

    assert_int_equal(truncate("full", TUNING_MAX_BYTES + 1), 0);
    assert_fails(gemmlet_load_tuning(device, "full"), GEMMLET_ERROR_FILE, "the limit is 64 MiB");
}

static void good_illegal_and_foreign_entries_survive_a_rewrite(void **state)
{
    (void)state;
#define ILLEGAL ENTRY(41, "multistage:tile=32x16x32,warps=1x1,stages=99") "\r\n"
#define FOREIGN "gpu=\"Other\" target=sm_80 type=f16 layout=nt m=42 n=24 k=128 config=" SMALL ";\r\n"
#define START "\xef\xbb\xbfgemmlet tuning 1\r\n# mine\r\n"
    write_text("t", START ENTRY(40, SMALL) " # why\r\n" ILLEGAL FOREIGN "end\r\n# after");
    assert_ok(gemmlet_load_tuning(device, "t"));
    assert_string_equal(chosen(product(40)), SMALL);
    assert_string_not_equal(chosen(product(42)), SMALL);
    assert_contains(report(), "t:4: ");
    assert_contains(report(), "stages");
    assert_contains(report(), "t:5: the entry is for \"Other\" (sm_80), but this GPU is \"Emulated sm_80\"");

    assert_ok(save("t", 42, NULL));
    assert_ok(save("t", 40, OTHER));
    assert_string_equal(read_text("t"), START ENTRY(40, OTHER) " # why\r\n" ILLEGAL FOREIGN ENTRY(
                                            42, "default") "\r\nend\r\n# after");
}

/* Version 0.1 ran sm_80's kernels on the GPUs that sm_89, sm_100 and sm_120 are for, and named it in their
 * files. */
static void an_ancestors_entries_serve_the_same_gpu(void **state)
{
    (void)state;
#define RTX_50(target, m, config)                                                 \
    "gpu=\"Emulated sm_120\" target=" #target " type=f16 out=f16 layout=nt m=" #m \
    " n=24 k=128 batch=1 config=" config ";\n"
    gemmlet_close(device);
    assert_ok(gemmlet_open("emu:sm_120", &device));
    write_text("t", HEAD RTX_50(sm_80, 40, SMALL) RTX_50(sm_75, 41, SMALL) "end\n");
    assert_ok(gemmlet_load_tuning(device, "t"));
    assert_string_equal(chosen(product(40)), SMALL);
    assert_true(multiplies_right(40));
    assert_string_not_equal(chosen(product(41)), SMALL);
    assert_contains(report(), "t:3: the entry is for");

    assert_ok(save("t", 40, OTHER));
    assert_string_equal(read_text("t"), HEAD RTX_50(sm_120, 40, OTHER) RTX_50(sm_75, 41, SMALL) "end\n");
}

static void saving_creates_a_file_and_keeps_links_and_modes(void **state)
{
    (void)state;
    struct stat status;
    struct tuning_entry entry = entry_for(40, SMALL);
    entry.default_us = 12.5;
    entry.tuned_us = 9.046;
    assert_ok(tuning_save("real", device, NULL));
    assert_string_equal(read_text("real"), HEAD "end\n");
    assert_true(chmod("real", 0640) == 0 && symlink("real", "link") == 0);
    assert_ok(tuning_save("link", device, &entry));
    assert_string_equal(read_text("real"), HEAD ENTRY(40, SMALL " default_us=12.50 tuned_us=9.05") "\nend\n");
    assert_true(lstat("real", &status) == 0 && (status.st_mode & 0777) == 0640);
    assert_true(lstat("link", &status) == 0 && S_ISLNK(status.st_mode));
    assert_int_equal(count_files("."), 2);
}

static void a_model_cannot_end_its_field_or_line(void **state)
{
    (void)state;
    snprintf(device->arch->info.model, sizeof device->arch->info.model, "a\" m=1; #\r\nend\n\xff");
    assert_ok(save("t", 40, SMALL));
    assert_ok(save("t", 40, OTHER));
    parse(read_text("t"));
    assert_string_equal(tuning.report, "");
    assert_true(tuning.count == 1 && tuning.entries->line == 2);
    assert_string_equal(found(40), OTHER);
}

static void other_files_are_refused_and_left_alone(void **state)
{
    (void)state;
    static const char *const files[][2] = {
        {"gemmlet tuning 2\nanything\n",
         "t:1: the format is version 2, but this release reads only version 1"},
        {HEAD "end\ngemmlet tuning 10 extra\n", "t:3: the format is version 10"},
        {"m,n,k\n1,2,3\n", "t:1: this is not a tuning file"},
        {"gemmlet\nnotes\n", "t:1: this is not a tuning file"},
        {"\xff\xfeg", "UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        write_text("t", files[i][0]);
        assert_fails(gemmlet_load_tuning(device, "t"), GEMMLET_ERROR_FILE, files[i][1]);
        assert_fails(save("t", 40, SMALL), GEMMLET_ERROR_FILE, files[i][1]);
        assert_string_equal(read_text("t"), files[i][0]);
    }
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_fails(save("pipe", 40, SMALL), GEMMLET_ERROR_FILE, "not a regular file");
    assert_fails(save("missing/t", 40, SMALL), GEMMLET_ERROR_FILE, "cannot write missing/t");
    assert_fails(save("new", 40, "multistage:tile=32x16x32,warps=1x1,stages=99"), GEMMLET_ERROR_ARGUMENT,
                 "stages");
    assert_fails(gemmlet_load_tuning(device, "."), GEMMLET_ERROR_FILE, "cannot read .");
    assert_int_equal(count_files("."), 2);
}

static bool save_without_room(int room)
{
    signal(SIGXFSZ, SIG_IGN);
    return setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, room}) == 0 &&
           save("t", 41, SMALL) == GEMMLET_ERROR_FILE;
}

static void a_failed_write_keeps_the_old_file(void **state)
{
    (void)state;
    assert_ok(save("t", 40, SMALL));
    assert_int_equal(wait_for(start_child(save_without_room, 200)), 0);
    assert_string_equal(read_text("t"), HEAD ENTRY(40, SMALL) "\nend\n");
    assert_int_equal(count_files("."), 1);
}

enum { WRITERS = 8, EACH = 12 };

static bool save_some(int writer)
{
    for (int i = 0; i < EACH; i++)
        if (save("t", 2 + writer * EACH + i, SMALL) != GEMMLET_OK)
            return false;
    return true;
}

static void *save_in_thread(void *writer)
{
    return save_some((int)(intptr_t)writer) ? NULL : "failed";
}

static void eight_processes_and_eight_threads_lose_nothing(void **state)
{
    (void)state;
    pid_t children[WRITERS];
    pthread_t threads[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        children[i] = start_child(save_some, i);
    for (intptr_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, save_in_thread, (void *)(WRITERS + i)), 0);
    for (int i = 0; i < WRITERS; i++) {
        void *failure;
        assert_true(pthread_join(threads[i], &failure) == 0 && !failure);
        assert_int_equal(wait_for(children[i]), 0);
    }
    parse(read_text("t"));
    assert_string_equal(tuning.report, "");
    assert_int_equal(tuning.count, 2 * WRITERS * EACH);
    assert_int_equal(count_files("."), 1);
}

static bool save_until_killed(int m)
{
    while (save("t", m++, SMALL) == GEMMLET_OK)
        continue;
    return false;
}

static void a_killed_writer_leaves_a_whole_file(void **state)
{
    (void)state;
    assert_ok(save("t", 2, SMALL));
    for (int round = 0; round < 20; round++) {
        size_t before = round ? tuning.count : 1;
        pid_t child = start_child(save_until_killed, 2 + (int)before);
        usleep(2000 + 370 * round);
        kill(child, SIGKILL);
        assert_int_equal(wait_for(child), SIGKILL);
        assert_ok(save("t", 2, SMALL));
        parse(read_text("t"));
        assert_string_equal(tuning.report, "");
        assert_true(tuning.count >= before);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(types_and_epilogues_tell_problems_apart),
        TEST(hand_edits_read_the_same),
        TEST(a_bad_line_is_skipped_with_its_cause),
        TEST(the_last_entry_for_a_problem_counts),
        TEST(a_cut_at_any_byte_is_reported),
        TEST(limits_are_kept),
        TEST(good_illegal_and_foreign_entries_survive_a_rewrite),
        TEST(an_ancestors_entries_serve_the_same_gpu),
        TEST(saving_creates_a_file_and_keeps_links_and_modes),
        TEST(a_model_cannot_end_its_field_or_line),
        TEST(other_files_are_refused_and_left_alone),
        TEST(a_failed_write_keeps_the_old_file),
        TEST(eight_processes_and_eight_threads_lose_nothing),
        TEST(a_killed_writer_leaves_a_whole_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
