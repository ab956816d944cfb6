/* Checks, text and scratch files for the fuzz targets. */
#include "tests/robustness/fuzz/fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <locale.h>
#include <unistd.h>
#include <wchar.h>

void property_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: failed: %s\nThe last message was: %s\n", file, line, condition,
            gemmlet_last_error());
    abort();
}

bool accepted(gemmlet_status status)
{
    CHECK(status == GEMMLET_OK || (*gemmlet_last_error() && is_printable(gemmlet_last_error(), "\n\t")));
    return status == GEMMLET_OK;
}

/* Its coverage would only distract the fuzzer. */
#ifdef __clang__
__attribute__((no_sanitize("coverage")))
#endif
bool is_printable(const char *text, const char *allowed)
{
    static locale_t utf8;
    utf8 = utf8 ? utf8 : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    CHECK(utf8);
    locale_t usual = uselocale(utf8);
    bool printable = true;
    for (const char *end = text + strlen(text); printable && text < end;) {
        wchar_t c = (unsigned char)*text;
        size_t bytes = c < 0x80 ? 1 : mbrtowc(&c, text, (size_t)(end - text), &(mbstate_t){0});
        bool control = c < ' ' || (c >= 0x7f && c < 0xa0);
        printable =
            bytes <= 4 && c <= 0x10ffff && c != 0xfffe && c != 0xffff && (!control || strchr(allowed, c));
        text += printable ? bytes : 0;
    }
    uselocale(usual);
    return printable;
}

char *text_of(const uint8_t *data, size_t bytes)
{
    char *text = calloc(bytes + 1, 1);
    CHECK(text);
    return memcpy(text, data, bytes);
}

/* In place of the C library's, since waiting for a disk would take most of the time. */
int fsync(int file) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    (void)file;
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch_folder(), remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void)
{
    static char folder[PATH_MAX];
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/gemmlet-fuzz-XXXXXX", parent ? parent : "/tmp");
        CHECK(mkdtemp(folder) && atexit(remove_scratch) == 0);
    }
    return folder;
}

const char *scratch_file(void)
{
    static char path[PATH_MAX + 8];
    snprintf(path, sizeof path, "%s/input", scratch_folder());
    return path;
}

void write_file(const char *path, const void *data, size_t bytes)
{
    unlink(path);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    CHECK(file >= 0 && write(file, data, bytes) == (ssize_t)bytes && close(file) == 0);
}

struct file_text read_file(const char *path)
{
    struct file_text text;
    CHECK(file_read(path, SIZE_MAX, &text));
    return text;
}
