/* A tuning file as a whole: its first and last lines, its report, and changing one entry in place. */
#include "gemm/tuning/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/file.h"
#include "core/status.h"
#include "core/text.h"

#define TITLE "gemmlet tuning "
#define HEADER TITLE "1"
#define BOM "\xef\xbb\xbf"

enum { MOST_REPORTED = 1000 };

void tuning_skip(struct tuning *tuning, int line, const char *cause)
{
    char *text;
    if (++tuning->skipped > MOST_REPORTED + 1)
        return;
    int length =
        asprintf(&text, "%s:%d: %s\n", tuning->name, line,
                 tuning->skipped > MOST_REPORTED ? "this fault and further ones are not listed" : cause);
    tuning->report_is_short |= length < 0;
    if (length < 0)
        return;
    text_clean_line(text);
    text[length - 1] = '\n';
    char *grown = realloc(tuning->report, tuning->report_bytes + (size_t)length + 1);
    tuning->report_is_short |= !grown;
    if (grown) {
        tuning->report = grown;
        tuning->report_bytes = (size_t)(stpcpy(grown + tuning->report_bytes, text) - grown);
    }
    free(text);
}

void tuning_free(struct tuning *tuning)
{
    free(tuning->name);
    free(tuning->entries);
    free(tuning->report);
    *tuning = (struct tuning){0};
}

/* ---- Reading ---- */

/* Exact keys come first. Ranges that differ only in their bounds are neighbours. */
static int compare_series(const struct tuning_key *one, const struct tuning_key *other)
{
    struct tuning_key a = *one, b = *other;
    if (!a.last || !b.last)
        return !!a.last - !!b.last;
    if (a.side != b.side)
        return (int)a.side - (int)b.side;
    tuning_key_span(&a, one->side, 0, 0);
    tuning_key_span(&b, one->side, 0, 0);
    return memcmp(&a, &b, sizeof a);
}

static int compare_keys(const void *key, const void *entry)
{
    const struct tuning_key *other = &((const struct tuning_entry *)entry)->key;
    int order = compare_series(key, other);
    return order ? order : memcmp(key, other, sizeof *other);
}

static int compare_entries(const void *one, const void *other)
{
    const struct tuning_entry *a = one, *b = other;
    int order = compare_keys(&a->key, b);
    return order ? order : a->line - b->line;
}

const struct tuning_entry *tuning_find(const struct tuning *tuning, const struct tuning_key *key)
{
    return tuning->count ? bsearch(key, tuning->entries, tuning->count, sizeof *tuning->entries, compare_keys)
                         : NULL;
}

/* The index of the first entry that is not before the ranges like `range`. */
static size_t start_of_series(const struct tuning *tuning, const struct tuning_key *range)
{
    size_t low = 0;
    for (size_t high = tuning->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_series(&tuning->entries[middle].key, range) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The exact entry, or else the narrowest range that holds the problem, and of those the last. */
static const struct tuning_entry *find_closest(const struct tuning *tuning, const struct tuning_key *key)
{
    const struct tuning_entry *closest = tuning_find(tuning, key);
    int64_t least = 0;
    for (enum tuning_side side = SIDE_M; side <= SIDE_K; side++) {
        struct tuning_key range = *key;
        int64_t size = tuning_key_size(key, side);
        tuning_key_span(&range, side, 1, 2);
        for (size_t i = start_of_series(tuning, &range);
             i < tuning->count && compare_series(&tuning->entries[i].key, &range) == 0; i++) {
            const struct tuning_entry *entry = &tuning->entries[i];
            int64_t first = tuning_key_size(&entry->key, side), width = entry->key.last - first;
            if (size >= first && size <= entry->key.last &&
                (!closest || width < least || (width == least && entry->line > closest->line))) {
                closest = entry;
                least = width;
            }
        }
    }
    return closest;
}

const struct tuning_entry *tuning_serving(const struct tuning *tuning, const struct tuning_key *key)
{
    struct tuning_key plain = *key;
    plain.epilogue.terms &= ~(unsigned)TERM_ADDEND;
    const struct tuning_entry *entry = find_closest(tuning, key);
    return entry ? entry : find_closest(tuning, &plain);
}

/* Of the entries for one problem, the last counts. */
static void sort_entries(struct tuning *tuning)
{
    struct tuning_entry *entries = tuning->entries;
    size_t kept = 0;
    qsort(entries, tuning->count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < tuning->count; i++) {
        if (i + 1 < tuning->count && compare_keys(&entries[i].key, &entries[i + 1]) == 0) {
            status_set_message("line %d is for the same problem, and replaces this one", entries[i + 1].line);
            tuning_skip(tuning, entries[i].line, gemmlet_last_error());
        } else {
            entries[kept++] = entries[i];
        }
    }
    tuning->count = kept;
}

struct reader {
    const gemmlet_device *device;
    struct tuning *tuning;
    int line;
    size_t at;          /* where that line starts */
    bool headed, ended; /* a header has been seen; so has an `end` since the last */
    size_t end_at;      /* where the last `end` starts, or a header that was cut short */
};

static gemmlet_status add_entry(struct reader *reader, char *line)
{
    struct tuning *tuning = reader->tuning;
    struct tuning_entry entry;
    if (tuning_entry_parse(line, reader->device, &entry) != GEMMLET_OK) {
        tuning_skip(tuning, reader->line, gemmlet_last_error());
        return GEMMLET_OK;
    }
    if (tuning->count == 0 || is_power_of_two((int64_t)tuning->count)) {
        struct tuning_entry *grown = realloc(tuning->entries, (2 * tuning->count + 1) * sizeof *grown);
        if (!grown)
            return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %zu entries", 2 * tuning->count);
        tuning->entries = grown;
    }
    entry.line = reader->line;
    entry.offset = reader->at;
    tuning->entries[tuning->count++] = entry;
    return GEMMLET_OK;
}

/* Whether nothing but blanks and a comment is left. */
static bool is_over(const char *rest)
{
    rest += strspn(rest, " \t");
    return !*rest || *rest == '#';
}

static gemmlet_status read_line(struct reader *reader, const char *start, size_t length, bool is_cut)
{
    char copy[TUNING_MAX_LINE + 1] = "";
    bool is_text = length <= TUNING_MAX_LINE && !memchr(start, '\0', length);
    *(char *)mempcpy(copy, start, is_text ? length : 0) = '\0';
    char *line = copy + (memcmp(copy, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0);
    line += strspn(line, " \t");
    if (is_text && is_over(line))
        return GEMMLET_OK;

    char *rest = line;
    long version = strncasecmp(line, TITLE, strlen(TITLE)) == 0 ? strtol(line + strlen(TITLE), &rest, 10) : 0;
    if (version > TUNING_VERSION)
        return FAIL(GEMMLET_ERROR_FILE,
                    "the format is version %ld, but this release reads only version %d; use a later gemmlet",
                    version, TUNING_VERSION);
    if (version == TUNING_VERSION && is_over(rest)) {
        if (reader->headed && !reader->ended)
            tuning_skip(reader->tuning, reader->line,
                        "the part above has no line \"end\", so it was cut short");
        reader->headed = true;
        reader->ended = false;
    } else if (!reader->headed) {
        reader->end_at = reader->at;
        if (!is_text || !is_cut ||
            (strncmp(line, HEADER, strlen(line)) != 0 && strncmp(line, BOM, strlen(line)) != 0))
            return FAIL(GEMMLET_ERROR_FILE,
                        "this is not a tuning file, which is UTF-8 text that starts with \"" HEADER "\"");
    } else if (strncasecmp(line, "end", 3) == 0 && is_over(line + 3)) {
        reader->ended = true;
        reader->end_at = reader->at;
    } else if (is_text) {
        return add_entry(reader, line);
    } else {
        status_set_message("the line has a zero byte, or more than %d bytes", TUNING_MAX_LINE);
        tuning_skip(reader->tuning, reader->line, gemmlet_last_error());
    }
    return GEMMLET_OK;
}

static gemmlet_status read_text(struct reader *reader, const char *name, const char *text, size_t bytes)
{
    struct tuning *tuning = reader->tuning;
    *tuning = (struct tuning){.name = strdup(name), .report = calloc(1, 1)};
    if (!tuning->name || !tuning->report)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a tuning file");
    reader->end_at = bytes;
    while (reader->at < bytes) {
        size_t end = reader->at;
        while (end < bytes && text[end] != '\n' && text[end] != '\r')
            end++;
        gemmlet_status status = ++reader->line > TUNING_MAX_LINES
                                    ? FAIL(GEMMLET_ERROR_FILE, "the limit is %d lines", TUNING_MAX_LINES)
                                    : read_line(reader, text + reader->at, end - reader->at, end == bytes);
        if (status != GEMMLET_OK)
            return FAIL(status, "%s:%d: %s", name, reader->line, gemmlet_last_error());
        reader->at = end + 1 + (end + 1 < bytes && text[end] == '\r' && text[end + 1] == '\n');
    }
    if (!reader->ended)
        tuning_skip(tuning, reader->line + (reader->line == 0),
                    "the file has no line \"end\", so it was cut short");
    if (reader->device && tuning->count > 0)
        sort_entries(tuning);
    return GEMMLET_OK;
}

gemmlet_status tuning_parse(const char *name, const char *text, size_t bytes, const gemmlet_device *device,
                            struct tuning *tuning)
{
    return read_text(&(struct reader){.device = device, .tuning = tuning}, name, text, bytes);
}

/* Takes the cause from errno. */
static gemmlet_status cannot(const char *verb, const char *path)
{
    int cause = errno; // NOLINT(clang-analyzer-unix.Errno): a memory stream that fails sets it too
    gemmlet_status status = cause == ENOMEM ? GEMMLET_ERROR_MEMORY : GEMMLET_ERROR_FILE;
    if (cause == EFBIG)
        return FAIL(status, "cannot %s %s: it is too large; the limit is %d MiB", verb, path,
                    TUNING_MAX_BYTES >> 20);
    return FAIL(status, "cannot %s %s: %s", verb, path, strerror(cause));
}

gemmlet_status tuning_read(const char *path, const gemmlet_device *device, struct tuning *tuning)
{
    struct file_text text;
    *tuning = (struct tuning){0};
    if (!file_read(path, TUNING_MAX_BYTES, &text))
        return cannot("read", path);
    gemmlet_status status = tuning_parse(path, text.data, text.bytes, device, tuning);
    free(text.data);
    return status;
}

/* ---- Saving ---- */

/* The old text with `entry`, which may be empty, in place of `replaced` or else before the end. A file that
 * was cut short gets the header and the end that it lacks. */
static bool splice_text(const struct reader *reader, const struct file_text *old,
                        const struct tuning_entry *replaced, const char *entry, struct file_text *text)
{
    FILE *out = open_memstream(&text->data, &text->bytes);
    if (!out)
        return false;
    const char *newline = strstr(old->data, "\r\n") ? "\r\n" : "\n";
    size_t bytes = reader->headed ? old->bytes : reader->end_at;
    size_t from = replaced ? replaced->offset : reader->ended ? reader->end_at : bytes;
    size_t to = replaced ? from + strcspn(old->data + from, ";") + 1 : from;
    bool inside = replaced || reader->ended, failed = fwrite(old->data, 1, from, out) != from;
    /* The comment after a replaced entry moves to a line of its own if the two no longer fit on one. */
    bool ends_line =
        replaced ? strlen(entry) + strcspn(old->data + to, "\r\n") > TUNING_MAX_LINE : *entry != '\0';
    if (inside)
        failed |= fprintf(out, "%s%s", entry, ends_line ? newline : "") < 0;
    failed |= fwrite(old->data + to, 1, bytes - to, out) != bytes - to;
    if (!reader->ended) {
        if (bytes > 0 && old->data[bytes - 1] != '\n')
            failed |= fputs(newline, out) < 0;
        if (!reader->headed)
            failed |= fprintf(out, HEADER "%s", newline) < 0;
        if (!inside && *entry)
            failed |= fprintf(out, "%s%s", entry, newline) < 0;
        failed |= fprintf(out, "end%s", newline) < 0;
    }
    /* Out of memory, glibc's stream sets no error, and closing it may succeed with no text. */
    return fclose(out) == 0 && !failed && text->data;
}

/* Through any symbolic link, so that the link stays one. */
static bool replace_file(const char *path, mode_t mode, const struct file_text *text)
{
    char real[PATH_MAX];
    if (!realpath(path, real))
        return false;
    char *name = strrchr(real, '/');
    *name++ = '\0';
    int folder = open(real[0] ? real : "/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    bool done = file_publish(folder, name, mode, text->data, text->bytes);
    close(folder);
    return done;
}

static gemmlet_status rewrite(int file, const char *path, mode_t mode, const gemmlet_device *device,
                              const struct tuning_key *key, const char *entry)
{
    struct file_text old, text = {0};
    struct tuning tuning;
    struct reader reader = {.device = device, .tuning = &tuning};
    if (!file_read_open(file, TUNING_MAX_BYTES - 2 * TUNING_MAX_LINE, &old))
        return cannot("add to", path);
    gemmlet_status status = read_text(&reader, path, old.data, old.bytes);
    if (status == GEMMLET_OK && reader.line + 3 > TUNING_MAX_LINES)
        status = FAIL(GEMMLET_ERROR_FILE, "cannot add to %s: the limit is %d lines", path, TUNING_MAX_LINES);
    if (status == GEMMLET_OK &&
        (!splice_text(&reader, &old, key ? tuning_find(&tuning, key) : NULL, entry, &text) ||
         !replace_file(path, mode, &text)))
        status = cannot("write", path);
    tuning_free(&tuning);
    free(old.data);
    free(text.data);
    return status;
}

gemmlet_status tuning_save(const char *path, const gemmlet_device *device, const struct tuning_entry *entry)
{
    char line[TUNING_MAX_LINE] = "", copy[TUNING_MAX_LINE];
    struct tuning_entry read_back;
    if (entry) {
        tuning_entry_format(entry, device, line);
        if (tuning_entry_parse(memcpy(copy, line, sizeof line), device, &read_back) != GEMMLET_OK)
            return FAIL(GEMMLET_ERROR_ARGUMENT, "cannot save an entry in %s: %s", path, gemmlet_last_error());
    }
    /* The lock is on the file itself, which its holder replaces; so whoever waited for it starts again. */
    for (bool stale = true;;) {
        struct stat locked, named;
        gemmlet_status status = GEMMLET_OK;
        int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (file < 0)
            return cannot("write", path);
        if (!file_lock(file) || fstat(file, &locked) != 0)
            status = cannot("lock", path);
        else if (!S_ISREG(locked.st_mode))
            status = FAIL(GEMMLET_ERROR_FILE, "cannot write %s: it is not a regular file", path);
        else
            stale = stat(path, &named) != 0 || named.st_ino != locked.st_ino || named.st_dev != locked.st_dev;
        if (!stale)
            status = rewrite(file, path, locked.st_mode & 0777, device, entry ? &read_back.key : NULL, line);
        file_unlock(file);
        close(file);
        if (!stale || status != GEMMLET_OK)
            return status;
    }
}
