/* Spells an entry, and changes that one line of a tuning file. */
#include "tools/tune/save.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/file.h"
#include "core/number.h"
#include "core/status.h"

/* ---- Spelling ---- */

void tuning_key_format(const struct tuning_key *key, char text[TUNING_KEY_SIZE])
{
    struct spelling epilogue = epilogue_spell(key->epilogue);
    char ends[3][24] = {""};
    if (key->last)
        snprintf(ends[key->side], sizeof *ends, ":%" PRId64, key->last);
    snprintf(text, TUNING_KEY_SIZE,
             "type=%s out=%s layout=%s m=%" PRId64 "%s n=%" PRId64 "%s k=%" PRId64 "%s batch=%" PRId64
             "%s%s%s%s%s%s",
             input_types_spell(key->type).text, number_type_name(key->output_type),
             tuning_layouts[key->layout], key->m, ends[SIDE_M], key->n, ends[SIDE_N], key->k, ends[SIDE_K],
             key->batch, key->unaligned ? " unaligned=" : "", tuning_matrices[key->unaligned],
             key->shared ? " shared=" : "", tuning_matrices[key->shared], *epilogue.text ? " epilogue=" : "",
             epilogue.text);
}

/* In whole numbers, because %f follows the program's locale. */
static int format_time(char *text, const char *name, double microseconds)
{
    int64_t hundredths = microseconds > 0 && microseconds < 1e15 ? (int64_t)(100 * microseconds + 0.5) : 0;
    return hundredths ? sprintf(text, " %s=%" PRId64 ".%02d", name, hundredths / 100, (int)(hundredths % 100))
                      : 0;
}

void tuning_entry_format(const struct tuning_entry *entry, const gemmlet_device *device,
                         char line[TUNING_MAX_LINE])
{
    char key[TUNING_KEY_SIZE], config[GEMMLET_CONFIG_SIZE] = "default";
    tuning_key_format(&entry->key, key);
    if (entry->config.family)
        config_format(&entry->config, config);
    line += sprintf(line, "gpu=\"%s\" target=%s %s config=%s", tuning_gpu(device).model,
                    target_name(device->target), key, config);
    line += format_time(line, "default_us", entry->default_us);
    line += format_time(line, "tuned_us", entry->tuned_us);
    sprintf(line, ";");
}

/* ---- Saving ---- */

/* The old text with `entry`, which may be empty, in place of `replaced` or else before the end. A file that
 * was cut short gets the header and the end that it lacks. */
static bool splice_text(const struct tuning *tuning, const struct file_text *old,
                        const struct tuning_entry *replaced, const char *entry, struct file_text *text)
{
    FILE *out = open_memstream(&text->data, &text->bytes);
    if (!out)
        return false;
    const char *newline = strstr(old->data, "\r\n") ? "\r\n" : "\n";
    size_t bytes = tuning->headed ? old->bytes : tuning->end_at;
    size_t from = replaced ? replaced->offset : tuning->ended ? tuning->end_at : bytes;
    size_t to = replaced ? from + strcspn(old->data + from, ";") + 1 : from;
    bool inside = replaced || tuning->ended, failed = fwrite(old->data, 1, from, out) != from;
    /* The comment after a replaced entry moves to a line of its own if the two no longer fit on one. */
    bool ends_line =
        replaced ? strlen(entry) + strcspn(old->data + to, "\r\n") > TUNING_MAX_LINE : *entry != '\0';
    if (inside)
        failed |= fprintf(out, "%s%s", entry, ends_line ? newline : "") < 0;
    failed |= fwrite(old->data + to, 1, bytes - to, out) != bytes - to;
    if (!tuning->ended) {
        if (bytes > 0 && old->data[bytes - 1] != '\n')
            failed |= fputs(newline, out) < 0;
        if (!tuning->headed)
            failed |= fprintf(out, TUNING_HEADER "%s", newline) < 0;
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
    if (!file_read_open(file, TUNING_MAX_BYTES - 2 * TUNING_MAX_LINE, &old))
        return tuning_cannot("add to", path);
    gemmlet_status status = tuning_parse(path, old.data, old.bytes, device, &tuning);
    if (status == GEMMLET_OK && tuning.lines + 3 > TUNING_MAX_LINES)
        status = FAIL(GEMMLET_ERROR_FILE, "cannot add to %s: the limit is %d lines", path, TUNING_MAX_LINES);
    if (status == GEMMLET_OK &&
        (!splice_text(&tuning, &old, key ? tuning_find(&tuning, key) : NULL, entry, &text) ||
         !replace_file(path, mode, &text)))
        status = tuning_cannot("write", path);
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
            return tuning_cannot("write", path);
        if (TEMP_FAILURE_RETRY(flock(file, LOCK_EX)) != 0 || fstat(file, &locked) != 0)
            status = tuning_cannot("lock", path);
        else if (!S_ISREG(locked.st_mode))
            status = FAIL(GEMMLET_ERROR_FILE, "cannot write %s: it is not a regular file", path);
        else
            stale = stat(path, &named) != 0 || named.st_ino != locked.st_ino || named.st_dev != locked.st_dev;
        if (!stale)
            status = rewrite(file, path, locked.st_mode & 0777, device, entry ? &read_back.key : NULL, line);
        flock(file, LOCK_UN); /* closing would not be enough, since a forked child may share the descriptor */
        close(file);
        if (!stale || status != GEMMLET_OK)
            return status;
    }
}
