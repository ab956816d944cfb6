/* Writing to the log's file, a shape list, and to nothing else. Anyone may change the file, and the program
 * may take its descriptor, so both are checked before each write. */
#include "gemm/tuning/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/file.h"

#define HEADER "type,out,layout,m,n,k,batch,lda,ldb,ldc,unaligned,shared,pointers,epilogue,calls"
#define BOM "\xef\xbb\xbf"
#define FOREIGN "it exists, and is not a log of this release of gemmlet"

enum {
    COMMAS = 14,
    COUNT_WIDTH = 14,
    LINE_SIZE = LOG_CELLS_SIZE + 32,
    START_SIZE = 4096,       /* bytes in which a log shows that it is one */
    MOST_MENDED = 256 << 20, /* bytes */
    LOCK_WAIT_MS = 100,
    /* Where our descriptor's offset rests. It tells ours from one that the program has opened under the same
     * number, even for the same file. */
    MARK = 0x67656d6d
};

/* ---- The descriptor ---- */

static bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_ino == other->st_ino && one->st_dev == other->st_dev;
}

static bool is_held(const struct log_file *log)
{
    struct stat status;
    return log->descriptor && fstat(log->descriptor, &status) == 0 && is_same_file(&status, &log->opened) &&
           lseek(log->descriptor, 0, SEEK_CUR) == MARK;
}

void log_file_close(struct log_file *log)
{
    if (is_held(log))
        close(log->descriptor);
    log->descriptor = 0;
}

/* Makes the descriptor that of the file with the log's name. NULL, or why it is unchanged, with errno. */
static const char *follow_name(struct log_file *log)
{
    struct stat named;
    bool exists = stat(log->path, &named) == 0;
    if (exists && is_same_file(&named, &log->opened) && is_held(log))
        return NULL;
    if (exists && !S_ISREG(named.st_mode)) { /* merely opening a pipe or a device can disturb it */
        errno = EINVAL;
        return "it is not a regular file";
    }
    int first = open(log->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
    if (first < 0)
        return strerror(errno);
    /* What a program prints to a standard stream that it has closed must not land in the log. */
    int file = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(first);
    if (file < 0)
        return strerror(EMFILE);
    log_file_close(log);
    lseek(file, MARK, SEEK_SET);
    log->descriptor = file;
    fstat(file, &log->opened);
    return NULL;
}

/* A process that has given up the right to open the log goes on with the file that it has. */
static bool reach(struct log_file *log)
{
    return !follow_name(log) || is_held(log);
}

/* Appending is safe without the lock, which only keeps processes from each adding a header, or from mending
 * while another adds a row. */
static void try_lock(struct log_file *log)
{
    int waits = log->lock_is_stuck ? 0 : LOCK_WAIT_MS;
    while (flock(log->descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && waits-- > 0)
        usleep(1000);
    log->lock_is_stuck = waits < 0;
}

/* ---- Bytes ---- */

/* -1 after a failure. */
static off_t size_of(int file)
{
    struct stat status;
    return fstat(file, &status) == 0 ? status.st_size : -1;
}

/* Whether the process may write up to there. */
static bool is_within_limit(off_t end)
{
    struct rlimit limit;
    bool within = getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)end <= limit.rlim_cur;
    errno = EFBIG;
    return within;
}

/* Whether errno tells of a want of room, which may pass, and so does not make a file unfit to be the log. */
static bool lacks_room(void)
{
    return errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
}

/* Adds all of the text, and gives where it ends; or none, and gives -1. */
static off_t append(int file, const char *text)
{
    size_t bytes = strlen(text);
    /* O_APPEND is not left on, since pwrite would then append too. */
    if (!is_within_limit(size_of(file) + (off_t)bytes) || fcntl(file, F_SETFL, O_APPEND) != 0)
        return -1;
    size_t done = file_write(file, text, bytes);
    int cause = errno; // NOLINT(clang-analyzer-unix.Errno): it is used only after a failure
    off_t end = lseek(file, 0, SEEK_CUR);
    if (done > 0 && done < bytes && size_of(file) == end)
        (void)!ftruncate(file, end - (off_t)done);
    fcntl(file, F_SETFL, 0);
    lseek(file, MARK, SEEK_SET);
    errno = cause;
    return done == bytes ? end : -1;
}

/* ---- Mending ---- */

static size_t bom_length(const char *text)
{
    return strncmp(text, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0;
}

/* Past what editing may put first: a byte-order mark, empty lines and comments. */
static const char *first_line(const char *text)
{
    for (text += bom_length(text); *(text += strspn(text, " \r\n")) == '#';)
        text += strcspn(text, "\r\n");
    return text;
}

static bool is_header(const char *line)
{
    return strncmp(line, HEADER, strlen(HEADER)) == 0 && strcspn(line, "\r\n") == strlen(HEADER);
}

static bool is_count(const char *text)
{
    size_t blanks = strspn(text, " ");
    return blanks < COUNT_WIDTH && blanks + strspn(text + blanks, "0123456789") >= COUNT_WIDTH;
}

static bool is_row(const char *line)
{
    size_t length = strcspn(line, "\r\n"), commas = 0;
    for (size_t i = 0; i < length; i++)
        commas += line[i] == ',';
    return commas == COMMAS && length > COUNT_WIDTH && is_count(line + length - COUNT_WIDTH);
}

/* Whether the text is blank, or is a log's lines with any comments. */
static bool has_only_rows(const char *text)
{
    bool rows = false, comments = false;
    for (const char *line = text; *(line += strspn(line, " \r\n")); line += strcspn(line, "\r\n")) {
        if (*line != '#' && !is_row(line) && !is_header(line))
            return false;
        *(*line == '#' ? &comments : &rows) = true;
    }
    return rows || !comments;
}

/* A count that is written past the end of a file leaves a gap of zero bytes before it. This drops each gap
 * with its count. False if the text has other zero bytes. */
static bool close_gaps(char *text, size_t bytes)
{
    char *to = text;
    for (const char *at = text, *end = text + bytes; at < end;) {
        if (*at) {
            *to++ = *at++;
            continue;
        }
        while (at < end && !*at)
            at++;
        if (!is_count(at))
            return false;
        at += COUNT_WIDTH;
    }
    *to = '\0';
    return true;
}

/* `text` is the whole file. */
static const char *mend_text(int file, char *text, size_t bytes)
{
    bool headed = is_header(first_line(text));
    if (headed && strlen(text) == bytes)
        return NULL;
    if (!close_gaps(text, bytes))
        return headed ? NULL : FOREIGN;
    text += bom_length(text);
    if (!headed && !has_only_rows(text))
        return FOREIGN;
    char *whole;
    if (asprintf(&whole, "%s%s", headed ? "" : HEADER "\n", text + strspn(text, " \r\n")) < 0)
        return NULL;
    /* The first append shows that there is room, before anything is taken away. The second is one write, so
     * that emptying the file cannot part the rows from their header. */
    bool done = (headed || append(file, "\n" HEADER "\n") >= 0) && is_within_limit((off_t)strlen(whole)) &&
                ftruncate(file, 0) == 0 && append(file, whole) >= 0;
    free(whole);
    return done || lacks_room() ? NULL : strerror(errno);
}

/* Gives the file a header and closes its gaps, but reads all of it only if it has at most `most` bytes.
 * NULL, or why it cannot be the log. */
static const char *mend(int file, off_t most)
{
    char start[START_SIZE + 1] = "";
    off_t size = size_of(file);
    if (size == 0)
        return append(file, HEADER "\n") < 0 && !lacks_room() ? strerror(errno) : NULL;
    if (size < 0 || pread(file, start, START_SIZE, 0) < 0)
        return strerror(errno);
    /* Rows would not fit a header with a column more or less. */
    bool is_log = is_header(first_line(start)) || is_row(first_line(start));
    if (size > most)
        return is_log ? NULL : FOREIGN;
    struct file_text text;
    lseek(file, 0, SEEK_SET);
    const char *fault = file_read_open(file, MOST_MENDED, &text) ? mend_text(file, text.data, text.bytes)
                        : is_log                                 ? NULL
                                                                 : strerror(errno);
    lseek(file, MARK, SEEK_SET);
    free(text.data);
    return fault;
}

static const char *mend_under_lock(struct log_file *log)
{
    try_lock(log);
    const char *fault = mend(log->descriptor, MOST_MENDED);
    flock(log->descriptor, LOCK_UN);
    return fault;
}

const char *log_file_open(struct log_file *log)
{
    char real[PATH_MAX];
    const char *fault = follow_name(log);
    bool may_pass = fault && lacks_room();
    if (fault && !is_held(log))
        return may_pass ? NULL : fault;
    /* A name such as /dev/stderr may come to stand for a file of the program's own. */
    if (realpath(log->path, real))
        snprintf(log->path, sizeof log->path, "%s", real);
    return mend_under_lock(log);
}

/* ---- Rows ---- */

/* A file that is emptied just before a write is mended just after, both here and in log_file_count. */
off_t log_file_add(struct log_file *log, const char *line)
{
    char last;
    off_t end = -1;
    if (!reach(log))
        return -1;
    int file = log->descriptor;
    try_lock(log);
    if (!mend(file, LINE_SIZE) && pread(file, &last, 1, size_of(file) - 1) == 1)
        end = append(file, line + (last == '\n'));
    if (end >= 0 && end <= (off_t)strlen(line))
        mend(file, MOST_MENDED);
    flock(file, LOCK_UN);
    return end;
}

/* With the line feeds on both sides. Gives its length. */
static off_t format_row(char line[LINE_SIZE], const char *cells, int64_t count)
{
    return snprintf(line, LINE_SIZE, "\n%s%*" PRId64 "\n", cells, COUNT_WIDTH, count);
}

bool log_file_count(struct log_file *log, const char *cells, int64_t calls, int64_t *written, off_t *end)
{
    char line[LINE_SIZE], found[LINE_SIZE];
    off_t length = format_row(line, cells, *written), count_at = *end - 1 - COUNT_WIDTH;
    if (*end < length || !reach(log) ||
        pread(log->descriptor, found, (size_t)length, *end - length) != length ||
        memcmp(found, line, (size_t)length) != 0 || format_row(line, cells, *written + calls) != length) {
        format_row(line, cells, calls);
        *end = log_file_add(log, line);
        *written = calls;
        return *end >= 0;
    }
    if (!is_within_limit(*end) ||
        pwrite(log->descriptor, line + length - 1 - COUNT_WIDTH, COUNT_WIDTH, count_at) != COUNT_WIDTH)
        return false;
    if (pread(log->descriptor, found, 1, count_at - 1) == 1 && *found == '\0')
        mend_under_lock(log);
    *written += calls;
    return true;
}
