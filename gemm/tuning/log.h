/* The log of a program's products, which $GEMMLET_LOG names. One log serves all of a process's devices. */
#ifndef GEMMLET_GEMM_TUNING_LOG_H
#define GEMMLET_GEMM_TUNING_LOG_H

#include <limits.h>
#include <sys/stat.h>

#include "gemm/problem/problem.h"

enum { LOG_MAX_ROWS = 32768 }; /* from one process */

/* Sets `on` to whether a log is wanted, and if so opens it. */
gemmlet_status log_open(bool *on);

/* Counts one call of a problem that has something to multiply. It cannot fail, and leaves errno alone. */
void log_call(const struct problem *problem);

/* Makes the counts in the file exact. */
void log_flush(void);

/* ---- log_file.c ---- */

enum { LOG_CELLS_SIZE = 400 };

/* Zeroed, it is closed. */
struct log_file {
    char path[PATH_MAX];
    int descriptor; /* 0 if there is none */
    struct stat opened;
    bool lock_is_stuck; /* the last wait for it ran out */
};

/* Creates, checks or mends the file at `path`. NULL, or why it cannot be the log. */
const char *log_file_open(struct log_file *log);
void log_file_close(struct log_file *log);

/* Adds `calls` to the row that holds `cells` and the count `written`, and whose line ends at `end`. If there
 * is no such row it appends one. It updates `written` and `end`, and gives false if it could do neither. */
bool log_file_count(struct log_file *log, const char *cells, int64_t calls, int64_t *written, off_t *end);

/* Appends a line, whose first line feed is written only if the file lacks its last. Gives its end, or -1. */
off_t log_file_add(struct log_file *log, const char *line);

#endif
