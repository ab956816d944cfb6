/* Reading a tuning file, and finding a problem's entry. docs/tuning.md has the format. */
#ifndef GEMMLET_GEMM_TUNING_FILE_H
#define GEMMLET_GEMM_TUNING_FILE_H

#include "gemm/tuning/entry.h"

#define TUNING_TITLE "gemmlet tuning "
#define TUNING_HEADER TUNING_TITLE "1"

enum { TUNING_VERSION = 1, TUNING_MAX_LINES = 200000, TUNING_MAX_BYTES = 64 << 20 };

struct tuning {
    char *name;                   /* the path, as given */
    struct tuning_entry *entries; /* legal ones, in the order of their keys */
    size_t count, skipped;
    char *report; /* a line "name:line: cause" for each thing that was skipped or damaged; never NULL */
    bool report_is_short; /* for want of memory */
    int lines;
    bool headed, ended; /* the file has a header; it has an `end` after the last */
    size_t end_at;      /* where the last `end` starts, or a header that was cut short */
};

/* Keeps the entries for `device`'s model and target. A file that is missing, is not a tuning file, is of a
 * later version or is over the limits is GEMMLET_ERROR_FILE; any other fault goes into the report.
 * `tuning` may be freed whatever the status. A NULL `device` keeps the entries of every GPU, in the file's
 * order, which tuning_find cannot search. */
gemmlet_status tuning_read(const char *path, const gemmlet_device *device, struct tuning *tuning);

/* The same, from memory. */
gemmlet_status tuning_parse(const char *name, const char *text, size_t bytes, const gemmlet_device *device,
                            struct tuning *tuning);
void tuning_free(struct tuning *tuning);

/* Adds a line to the report. */
void tuning_skip(struct tuning *tuning, int line, const char *cause);

/* The entry with that very key, or NULL. */
const struct tuning_entry *tuning_find(const struct tuning *tuning, const struct tuning_key *key);

/* The entry or range that a call gets, or NULL. A call with `addend` falls back on one without it. */
const struct tuning_entry *tuning_serving(const struct tuning *tuning, const struct tuning_key *key);

/* Fails with "cannot <verb> <path>", and the cause in errno. */
gemmlet_status tuning_cannot(const char *verb, const char *path);

/* ---- table.c: a device's tuning file, and what was built into the library ---- */

/* In the order in which they are consulted. */
enum tuned_source { TUNED_FILE, TUNED_BUILT_IN, TUNED_SOURCES };

/* Loads the built-in tuning and $GEMMLET_TUNING. */
gemmlet_status tuned_open(gemmlet_device *device);
void tuned_close(gemmlet_device *device);

/* Copies the problem's entry, whose kernel is loaded, and gives its file's name, which lasts until another
 * file is loaded. NULL if there is none. */
const char *tuned_find(gemmlet_device *device, enum tuned_source source, const struct tuning_key *key,
                       struct tuning_entry *entry);

#endif
