/* Folders, files, products and child processes for the tests of tuning. */
#include "tests/gemm/tuning/support.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/file.h"
#include "gemm/api/validate.h"
#include "tools/check/check.h"

gemmlet_device *device;
static char folder[PATH_MAX];

int enter_folder(void **state)
{
    (void)state;
    snprintf(folder, sizeof folder, "%s/gemmlet-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    unsetenv("GEMMLET_TUNING");
    unsetenv("GEMMLET_LOG");
    unsetenv("GEMMLET_VERBOSE");
    /* The kernel cache asks nothing of the folders above HOME. */
    return !mkdtemp(folder) || chdir(folder) != 0 || setenv("HOME", folder, 1) != 0 ||
           setenv("XDG_CACHE_HOME", folder, 1) != 0 || gemmlet_open("emu:sm_80", &device) != GEMMLET_OK;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int leave_folder(void **state)
{
    (void)state;
    gemmlet_close(device);
    return chdir("/") != 0 || nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS) != 0;
}

void write_bytes(const char *path, const char *data, size_t bytes)
{
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(data, 1, bytes, file) == bytes;
    assert_true(file && fclose(file) == 0 && written);
}

void write_text(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

const char *read_text(const char *path)
{
    static struct file_text text;
    free(text.data);
    assert_true(file_read(path, SIZE_MAX, &text));
    return text.data;
}

const char *report(void)
{
    static char text[1 << 18];
    size_t length;
    assert_ok(gemmlet_tuning_report(device, text, sizeof text, &length));
    assert_int_equal(length, strlen(text));
    return text;
}

const char *chosen(gemmlet_args args)
{
    static char config[GEMMLET_CONFIG_SIZE];
    assert_ok(gemmlet_chosen_config(device, 1, &args, config));
    return config;
}

int count_files(const char *path)
{
    DIR *listing = opendir(path);
    if (!listing)
        return 0;
    int count = -2;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

gemmlet_args product(int64_t m)
{
    return (gemmlet_args){.m = m,
                          .n = 24,
                          .k = 128,
                          .a = {.type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR},
                          .b = {.type = GEMMLET_F16, .layout = GEMMLET_COL_MAJOR},
                          .c = {.type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR}};
}

struct plan_key outline_of_call(gemmlet_args args, int64_t count)
{
    struct problem problem;
    assert_ok(problem_from_call(device, count, 1, beta_of(&args), &args, false, &problem));
    return plan_key_of(&problem, args.flags & GEMMLET_NO_SCRATCH ? 0 : SCRATCH_CAP);
}

struct tuning_entry entry_for(int64_t m, const char *config)
{
    struct plan_key plan_key = outline_of_call(product(m), 1);
    struct tuning_entry entry = {.key = tuning_key_of(&plan_key), .target = device->target};
    if (config)
        assert_ok(config_parse(config, &entry.config));
    return entry;
}

bool multiplies_right(int64_t m)
{
    gemmlet_args args = product(m);
    struct check *check = NULL;
    struct check_verdict verdict = {0};
    struct check_spec spec = {.m = m,
                              .n = args.n,
                              .k = args.k,
                              .count = 1,
                              .alpha = 1,
                              .a = {.type = args.a.type, .layout = args.a.layout},
                              .b = {.type = args.b.type, .layout = args.b.layout},
                              .c = {.type = args.c.type, .layout = args.c.layout}};
    if (check_create(device, &spec, &check) != GEMMLET_OK)
        return false;
    args = check_args(check);
    bool ran = gemmlet_gemm(device, 1, 0, &args) == GEMMLET_OK && gemmlet_sync(device, NULL) == GEMMLET_OK &&
               check_all(check, &verdict) == GEMMLET_OK;
    check_destroy(check);
    return ran && verdict.right;
}

pid_t start_child(bool (*job)(int), int argument)
{
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        _exit(!job(argument));
    return child;
}

int wait_for(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}
