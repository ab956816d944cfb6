/* A tuning file as a whole: its first and last lines, its report, and which entry serves a call. */
#include "gemm/tuning/file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/file.h"
#include "core/status.h"

#define BOM "\xef\xbb\xbf"

enum { MOST_REPORTED = 1000, SHORTEST_ENTRY = 32 /* bytes, a bound that the required fields exceed */ };

void tuning_skip(struct tuning *tuning, int line, const char *cause)
{
    char text[PATH_MAX + STATUS_MESSAGE_SIZE];
    if (++tuning->skipped > MOST_REPORTED + 1)
        return;
    snprintf(text, sizeof text, "%s:%d: %s", tuning->name, line,
             tuning->skipped > MOST_REPORTED ? "this fault and further ones are not listed" : cause);
    text_clean_line(text);
    size_t used = strlen(tuning->report);
    char *grown = realloc(tuning->report, used + strlen(text) + 2);
    tuning->report_is_short |= !grown;
    if (grown)
        sprintf((tuning->report = grown) + used, "%s\n", text);
}

void tuning_free(struct tuning *tuning)
{
    free(tuning->name);
    free(tuning->entries);
    free(tuning->report);
    *tuning = (struct tuning){0};
}

/* ---- Finding ---- */

static int compare_key(const void *key, const void *entry)
{
    return memcmp(key, &((const struct tuning_entry *)entry)->key, sizeof(struct tuning_key));
}

const struct tuning_entry *tuning_find(const struct tuning *tuning, const struct tuning_key *key)
{
    const struct tuning_entry *entries = tuning->entries;
    return entries ? bsearch(key, entries, tuning->count, sizeof *entries, compare_key) : NULL;
}

/* The exact entry, or else the narrowest range that holds the problem, and of those the last. */
static const struct tuning_entry *find_closest(const struct tuning *tuning, const struct tuning_key *key)
{
    const struct tuning_entry *closest = tuning_find(tuning, key);
    int64_t least = closest ? 0 : INT64_MAX;
    for (size_t i = tuning->count; i-- > 0 && tuning->entries[i].key.last;) {
        const struct tuning_entry *entry = &tuning->entries[i];
        enum tuning_side side = entry->key.side;
        int64_t first = entry->key.sizes[side], last = entry->key.last;
        if (key->sizes[side] < first || key->sizes[side] > last || last - first > least)
            continue;
        struct tuning_key range = *key;
        tuning_key_span(&range, side, first, last);
        if (compare_key(&range, entry) == 0 &&
            (!closest || last - first < least || entry->line > closest->line)) {
            closest = entry;
            least = last - first;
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

/* ---- Reading ---- */

static int compare_entries(const void *one, const void *other)
{
    const struct tuning_entry *a = one, *b = other;
    int order = compare_key(&a->key, b);
    return order ? order : a->line - b->line;
}

/* Of the entries for one problem, the last counts. */
static void sort_entries(struct tuning *tuning)
{
    struct tuning_entry *entries = tuning->entries;
    size_t kept = 0;
    qsort(entries, tuning->count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < tuning->count; i++) {
        if (i + 1 < tuning->count && compare_key(&entries[i].key, &entries[i + 1]) == 0) {
            status_set_message("line %d is for the same problem, and replaces this one", entries[i + 1].line);
            tuning_skip(tuning, entries[i].line, gemmlet_last_error());
        } else {
            entries[kept++] = entries[i];
        }
    }
    tuning->count = kept;
}

/* Whether nothing but blanks and a comment is left. */
static bool is_over(const char *rest)
{
    rest += strspn(rest, " \t");
    return !*rest || *rest == '#';
}

/* The line runs from `at` to `end` in the file's text. It `is_cut` if nothing ends it. */
static gemmlet_status read_line(struct tuning *tuning, const gemmlet_device *device, const char *text,
                                size_t at, size_t end, bool is_cut)
{
    if (++tuning->lines > TUNING_MAX_LINES)
        return BAD_FILE("the limit is %d lines", TUNING_MAX_LINES);
    char copy[TUNING_MAX_LINE + 1] = "";
    bool is_text = end - at <= TUNING_MAX_LINE && !memchr(text + at, '\0', end - at);
    memcpy(copy, text + at, is_text ? end - at : 0);
    char *line = copy + (memcmp(copy, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0), *rest = line;
    line += strspn(line, " \t");
    if (is_text && is_over(line))
        return GEMMLET_OK;

    size_t title = strlen(TUNING_TITLE);
    long version = strncasecmp(line, TUNING_TITLE, title) == 0 ? strtol(line + title, &rest, 10) : 0;
    if (version > TUNING_VERSION)
        return BAD_FILE(
            "the format is version %ld, but this release reads only version %d; use a later gemmlet", version,
            TUNING_VERSION);
    struct tuning_entry entry;
    if (version == TUNING_VERSION && is_over(rest)) {
        if (tuning->headed && !tuning->ended)
            tuning_skip(tuning, tuning->lines, "the part above has no line \"end\", so it was cut short");
        tuning->headed = true;
        tuning->ended = false;
    } else if (!tuning->headed) {
        tuning->end_at = at;
        if (!is_text || !is_cut ||
            (strncmp(line, TUNING_HEADER, strlen(line)) != 0 && strncmp(line, BOM, strlen(line)) != 0))
            return BAD_FILE("this is not a tuning file, which is UTF-8 text that starts with \"%s\"",
                            TUNING_HEADER);
    } else if (strncasecmp(line, "end", 3) == 0 && is_over(line + 3)) {
        tuning->ended = true;
        tuning->end_at = at;
    } else if (is_text && tuning_entry_parse(line, device, &entry) == GEMMLET_OK) {
        entry.line = tuning->lines;
        entry.offset = at;
        tuning->entries[tuning->count++] = entry;
    } else {
        if (!is_text)
            status_set_message("the line has a zero byte, or more than %d bytes", TUNING_MAX_LINE);
        tuning_skip(tuning, tuning->lines, gemmlet_last_error());
    }
    return GEMMLET_OK;
}

gemmlet_status tuning_parse(const char *name, const char *text, size_t bytes, const gemmlet_device *device,
                            struct tuning *tuning)
{
    *tuning = (struct tuning){.name = strdup(name), .report = calloc(1, 1), .end_at = bytes};
    tuning->entries = calloc(min64(bytes / SHORTEST_ENTRY + 1, TUNING_MAX_LINES), sizeof *tuning->entries);
    if (!tuning->name || !tuning->report || !tuning->entries)
        return NO_MEMORY("the entries of %s", name);
    for (size_t at = 0, end = 0; at < bytes; at = ++end) {
        while (end < bytes && text[end] != '\n' && text[end] != '\r')
            end++;
        if (read_line(tuning, device, text, at, end, end == bytes) != GEMMLET_OK)
            return BAD_FILE("%s:%d: %s", name, tuning->lines, gemmlet_last_error());
        end += end + 1 < bytes && text[end] == '\r' && text[end + 1] == '\n';
    }
    if (!tuning->ended)
        tuning_skip(tuning, max64(tuning->lines, 1), "the file has no line \"end\", so it was cut short");
    if (device)
        sort_entries(tuning);
    return GEMMLET_OK;
}

gemmlet_status tuning_cannot(const char *verb, const char *path)
{
    int cause = errno; // NOLINT(clang-analyzer-unix.Errno): every caller has just seen it set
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
        return tuning_cannot("read", path);
    gemmlet_status status = tuning_parse(path, text.data, text.bytes, device, tuning);
    free(text.data);
    return status;
}
