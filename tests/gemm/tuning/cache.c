/* The disk cache: damage, folders that cannot be trusted or written, its bound, and racing writers. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/disk_cache.h"
#include "tests/gemm/tuning/support.h"
#include "tools/common/compiler.h"

enum { ROOMY = 1 << 20, ENTRY_BYTES = 16 + 8 };
static char value[] = "sixteen bytes ok";

static struct cache_key key(int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    return cache_key_of((const char *[]){"compiler", text, NULL});
}

static const char *path_of(int number)
{
    static char path[64];
    snprintf(path, sizeof path, "gemmlet/%016" PRIx64, key(number).name);
    return path;
}

static void keep(int number, int64_t limit)
{
    disk_cache_keep(key(number), &(struct file_text){value, strlen(value)}, limit);
}

/* A hit must be the value. */
static bool recalls(int number)
{
    struct file_text text;
    bool hit = disk_cache_recall(key(number), &text);
    assert_true(hit ? text.bytes == strlen(value) && strcmp(text.data, value) == 0 : !text.data);
    free(text.data);
    return hit;
}

/* Gives the absolute path. */
static const char *keep_cache_in(const char *relative)
{
    static char here[PATH_MAX], path[2 * PATH_MAX];
    assert_non_null(getcwd(here, sizeof here));
    snprintf(path, sizeof path, "%s/%s", here, relative);
    setenv("XDG_CACHE_HOME", path, 1);
    return path;
}

static void an_entry_comes_back_under_its_own_key(void **state)
{
    (void)state;
    char first[64];
    assert_false(recalls(1));
    keep(1, ROOMY);
    assert_true(recalls(1));
    assert_false(recalls(2));
    snprintf(first, sizeof first, "%s", path_of(1));
    assert_int_equal(rename(first, path_of(2)), 0);
    assert_false(recalls(2));
    assert_true(cache_key_of((const char *[]){"ab", "c", NULL}).name !=
                cache_key_of((const char *[]){"a", "bc", NULL}).name);
}

static void a_damaged_entry_misses_and_is_replaced(void **state)
{
    (void)state;
    char entry[ENTRY_BYTES];
    keep(1, ROOMY);
    memcpy(entry, read_text(path_of(1)), sizeof entry);
    for (size_t bit = 0; bit < 8 * sizeof entry; bit++) {
        write_bytes(path_of(1), entry, bit / 8);
        assert_false(recalls(1));
        entry[bit / 8] ^= (char)(1 << bit % 8);
        write_bytes(path_of(1), entry, sizeof entry);
        assert_false(recalls(1));
        entry[bit / 8] ^= (char)(1 << bit % 8);
    }
    keep(1, ROOMY);
    assert_true(recalls(1));
}

static void what_others_can_write_is_not_trusted(void **state)
{
    (void)state;
    keep(1, ROOMY);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(chmod("gemmlet", i ? 0770 : 01707), 0);
        assert_false(recalls(1));
        keep(2, 0);
        assert_int_equal(count_files("gemmlet"), 1);
    }
    assert_int_equal(chmod("gemmlet", 0755), 0);
    assert_true(recalls(1));
    assert_int_equal(chmod(path_of(1), 0602), 0);
    assert_false(recalls(1));
}

static void what_another_user_owns_is_not_trusted(void **state)
{
    (void)state;
    keep(1, ROOMY);
    if (chown("gemmlet", geteuid() + 1, (gid_t)-1) != 0)
        skip(); /* only root can give a folder away */
    assert_false(recalls(1));
    assert_int_equal(chown("gemmlet", geteuid(), (gid_t)-1), 0);

    assert_true(symlink(".", "link") == 0);
    keep_cache_in("link");
    const char *const steps[] = {path_of(1), "link", "."};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        assert_true(recalls(1));
        assert_int_equal(lchown(steps[i], geteuid() + 1, (gid_t)-1), 0);
        assert_false(recalls(1));
        assert_int_equal(lchown(steps[i], geteuid(), (gid_t)-1), 0);
    }
}

static void an_entry_must_be_a_plain_file(void **state)
{
    (void)state;
    keep(1, ROOMY);
    assert_true(rename(path_of(1), "elsewhere") == 0 && symlink("../elsewhere", path_of(1)) == 0);
    assert_false(recalls(1));
    assert_true(unlink(path_of(1)) == 0 && mkfifo(path_of(1), 0600) == 0);
    assert_false(recalls(1));
    keep(1, ROOMY);
    assert_true(recalls(1));
}

static void every_step_of_the_way_must_be_safe(void **state)
{
    (void)state;
    char open[PATH_MAX];
    assert_true(mkdir("open", 0700) == 0 && realpath("open", open) && symlink("open/a", "relative") == 0 &&
                symlink(open, "absolute") == 0 && symlink("..", "open/out") == 0 &&
                symlink("open/out/b", "through") == 0);
    static const char *const ways[] = {"open", "open/a/b", "relative", "absolute/a", "through"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        keep_cache_in(ways[i]);
        keep(1, ROOMY);
        assert_int_equal(chmod("open", 0757), 0);
        assert_false(recalls(1) || disk_cache_is_usable());
        assert_contains(gemmlet_last_error(), "/open belongs to another user, or others can write to it");
        assert_int_equal(chmod("open", 01777), 0);
        assert_true(recalls(1) && disk_cache_is_usable());
    }

    assert_int_equal(chmod("open", 0777), 0);
    keep_cache_in("open/new");
    keep(1, ROOMY);
    assert_int_not_equal(access("open/new", F_OK), 0);
    setenv("HOME", keep_cache_in("open/new"), 1); /* above which nothing counts */
    keep(1, ROOMY);
    assert_true(recalls(1));

    assert_int_equal(symlink("loop", "loop"), 0);
    keep_cache_in("loop");
    assert_false(disk_cache_is_usable());
}

enum { USER = 4321, SHARED_GROUP = 4322 };

static bool is_usable_in_group(int group)
{
    return setgid((gid_t)group) == 0 && setuid(USER) == 0 && disk_cache_is_usable();
}

static void only_the_user_s_own_group_may_write_on_the_way(void **state)
{
    (void)state;
    setenv("HOME", keep_cache_in("."), 1);
    for (int group = USER; group <= SHARED_GROUP; group++) {
        if (chown(".", USER, (gid_t)group) != 0)
            skip();
        assert_int_equal(chmod(".", 0775), 0);
        assert_int_equal(wait_for(start_child(is_usable_in_group, group)) == 0, group == USER);
    }
}

static void the_folder_follows_xdg_and_may_be_unusable(void **state)
{
    (void)state;
    char here[PATH_MAX];
    assert_non_null(getcwd(here, sizeof here));
    setenv("HOME", here, 1);
    setenv("XDG_CACHE_HOME", "relative", 1);
    keep(1, ROOMY);
    assert_int_equal(count_files(".cache/gemmlet"), 1);

    write_text("file", "");
    keep_cache_in("file");
    keep(1, ROOMY);
    assert_false(recalls(1));
    unsetenv("XDG_CACHE_HOME");
    assert_true(recalls(1));
    unsetenv("HOME");
    keep(1, ROOMY);
    assert_false(recalls(1));
    assert_int_equal(count_files("."), 2);
}

static void the_entries_used_longest_ago_go_first(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++) {
        keep(i, ROOMY);
        assert_int_equal(utimensat(AT_FDCWD, path_of(i), (struct timespec[]){{i, 0}, {i, 0}}, 0), 0);
    }
    write_text("gemmlet/notes", "not an entry");
    assert_true(recalls(0));
    keep(4, 3 * ENTRY_BYTES);
    for (int i = 0; i <= 4; i++)
        assert_int_equal(recalls(i), i != 1 && i != 2);
    assert_int_equal(count_files("gemmlet"), 4);
}

static bool keep_and_recall(int rounds)
{
    bool hit = true;
    for (; hit && rounds > 0; rounds--) {
        keep(1, ROOMY);
        hit = recalls(1);
    }
    return hit;
}

static void racing_writers_never_show_half_an_entry(void **state)
{
    (void)state;
    pid_t children[4];
    for (int i = 0; i < 4; i++)
        children[i] = start_child(keep_and_recall, 50);
    for (int i = 0; i < 4; i++)
        assert_int_equal(wait_for(children[i]), 0);
    assert_int_equal(count_files("gemmlet"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_entry_comes_back_under_its_own_key),
        TEST(a_damaged_entry_misses_and_is_replaced),
        TEST(what_others_can_write_is_not_trusted),
        TEST(what_another_user_owns_is_not_trusted),
        TEST(the_folder_follows_xdg_and_may_be_unusable),
        TEST(the_entries_used_longest_ago_go_first),
        TEST(an_entry_must_be_a_plain_file),
        TEST(every_step_of_the_way_must_be_safe),
        TEST(only_the_user_s_own_group_may_write_on_the_way),
        TEST(racing_writers_never_show_half_an_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
