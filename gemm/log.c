/* The log, in the format of a shape list. A process appends a row at a problem's first call, and from then on
 * overwrites only that row's count, which has a fixed width. So the file is whole at every moment, and
 * processes can share it. */
#include "gemm/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/file.h"
#include "core/hash.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/tuning_entry.h"

#define HEADER "type,out,layout,m,n,k,batch,lda,ldb,ldc,unaligned,shared,pointers,epilogue,calls"

enum {
    SLOTS = 2 * LOG_MAX_ROWS,
    COUNT_WIDTH = 14,
    LAG = 256 /* a count in the file trails the true one by at most this part, so few calls cost a write */
};

struct row {
    struct call_key {
        /* Its `unaligned` leaves out the matrices whose ld or pointers already say so. */
        struct tuning_key problem;
        int64_t ld[3];    /* elements */
        int64_t pointers; /* an index of tuning_pointers */
    } key;
    int64_t calls, written; /* both 0 in a free slot */
    off_t count_at;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char name[PATH_MAX], folder[PATH_MAX]; /* as they were at the start, for forked children */
    bool stopped, full;
    struct row *rows; /* a hash table; NULL until this process has opened the file */
    int file, count;
} state;

/* The log stops at a failure, so the text is either all there or not at all. Gives where it ends. */
static off_t append(const char *text)
{
    bool locked = file_lock(state.file); /* a file system without locks can still serve one process */
    off_t end = lseek(state.file, 0, SEEK_END);
    char line[512], last = '\n';
    bool done = end == 0 || (end > 0 && pread(state.file, &last, 1, end - 1) == 1);
    int length = snprintf(line, sizeof line, "%s%s", end == 0 ? HEADER "\n" : last == '\n' ? "" : "\n", text);
    if (!done || pwrite(state.file, line, (size_t)length, end) != length) {
        state.stopped = true;
        (void)!ftruncate(state.file, end);
    }
    if (locked)
        file_unlock(state.file);
    return end + length;
}

static void write_count(struct row *row)
{
    char text[24];
    int length = snprintf(text, sizeof text, "%*" PRId64, COUNT_WIDTH, row->calls);
    if (!state.stopped && length == COUNT_WIDTH)
        state.stopped = pwrite(state.file, text, COUNT_WIDTH, row->count_at) != COUNT_WIDTH;
    row->written = row->calls;
}

static void flush(void)
{
    for (int i = 0; state.rows && i < SLOTS; i++)
        if (state.rows[i].calls != state.rows[i].written)
            write_count(&state.rows[i]);
}

static void forget(void)
{
    if (state.rows)
        close(state.file);
    free(state.rows);
    state.rows = NULL;
    state.count = 0;
    state.full = false;
}

/* False if the path is too long. */
static bool expand_name(char path[PATH_MAX])
{
    int used = snprintf(path, PATH_MAX, "%s", state.name[0] == '/' ? "" : state.folder);
    for (const char *at = state.name; *at && used < PATH_MAX; at++) {
        bool is_pid = at[0] == '%' && at[1] == 'p';
        used +=
            snprintf(path + used, (size_t)(PATH_MAX - used), is_pid ? "%d" : "%c", is_pid ? getpid() : *at);
        at += is_pid;
    }
    return used < PATH_MAX;
}

/* NULL, or why the open file cannot be the log. */
static const char *unfit(int file)
{
    struct stat status;
    char start[sizeof HEADER + 1] = "";
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return "it is not a regular file";
    /* Rows would not fit a header with a column more or less. */
    ssize_t got = pread(file, start, sizeof HEADER, 0);
    start[strcspn(start, "\r\n")] = '\0';
    return got == 0 || strcmp(start, HEADER) == 0 ? NULL
                                                  : "it exists, and is not a log of this release of gemmlet";
}

static gemmlet_status start(void)
{
    char path[PATH_MAX];
    errno = ENAMETOOLONG;
    state.file = expand_name(path) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
    const char *fault = state.file < 0 ? strerror(errno) : unfit(state.file);
    state.rows = fault ? NULL : calloc(SLOTS, sizeof *state.rows);
    state.stopped = !state.rows;
    if (state.rows)
        append("");
    else if (state.file >= 0)
        close(state.file);
    if (!fault && !state.rows)
        return FAIL(GEMMLET_ERROR_MEMORY, "GEMMLET_LOG: no host memory for its table of products");
    if (state.stopped)
        return FAIL(GEMMLET_ERROR_FILE, "GEMMLET_LOG: cannot write %.800s: %s", path,
                    fault ? fault : strerror(errno));
    return GEMMLET_OK;
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A child counts its own calls, in rows of its own. */
static void enter_child(void)
{
    forget();
    release_lock();
}

static void watch_forks(void)
{
    pthread_atfork(take_lock, release_lock, enter_child);
}

/* At exit. It does not wait, since the thread that holds the lock may be this one, in a signal handler. */
__attribute__((destructor)) static void finish(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    flush();
    forget();
    state.stopped = true;
    release_lock();
}

gemmlet_status log_open(bool *on)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *name = secure_getenv("GEMMLET_LOG");
    *on = name && *name;
    if (!*on)
        return GEMMLET_OK;
    pthread_once(&once, watch_forks);
    gemmlet_status status = GEMMLET_OK;
    take_lock();
    if (state.stopped || strcmp(name, state.name) != 0) {
        char folder[PATH_MAX - 1];
        flush();
        forget();
        snprintf(state.name, sizeof state.name, "%s", name);
        snprintf(state.folder, sizeof state.folder, "%s/", getcwd(folder, sizeof folder) ? folder : ".");
    }
    if (!state.rows)
        status = start();
    release_lock();
    return status;
}

/* A shape list packs a batch's entries tightly and aligns their start. This is a row that then has the call's
 * own tuning key. */
static struct call_key key_of(const struct problem *problem)
{
    struct outline outline = outline_of(problem, 0);
    struct call_key key = {tuning_key_of(&outline), {0}, problem->c.indirect + problem->c.promised};
    /* In a shape, B2 has B's ld, so the row takes the worse of the two. */
    const struct matrix *matrices[] = {&problem->a, problem->gate.ld % 16 ? &problem->gate : &problem->b,
                                       &problem->c};
    const int64_t widths[] = {problem->a.by_rows ? problem->k : problem->m,
                              problem->b.by_rows ? problem->k : problem->n,
                              problem->c.by_rows ? problem->n : problem->m};
    for (int i = 0; i < 3; i++) {
        const struct matrix *matrix = matrices[i];
        int64_t size = (int64_t)gemmlet_type_size(matrix->type);
        bool batched = problem->count > 1 && !(key.problem.shared >> i & 1);
        /* A matrix of one line has no ld of its own, so there the ld only spaces the batch. */
        key.ld[i] = matrix->ld ? matrix->ld / size : batched ? round_up(widths[i], 16 / size) : widths[i];
        if (matrix->ld % 16 != 0 || matrix->indirect)
            key.problem.unaligned &= (int16_t)~(1 << i);
    }
    return key;
}

static void add_row(struct row *row, const struct call_key *key)
{
    if (state.count == LOG_MAX_ROWS) {
        if (!state.full)
            append("# The log is full: a process's further problems are left out.\n");
        state.full = true;
        return;
    }
    char text[400];
    const struct tuning_key *p = &key->problem;
    snprintf(text, sizeof text,
             "%s,%s,%s,%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64
             ",%s,%s,%s,%s,%*d\n",
             input_types_spell(p->type).text, number_type_name(p->output_type), tuning_layouts[p->layout],
             p->m, p->n, p->k, p->batch, key->ld[0], key->ld[1], key->ld[2], tuning_matrices[p->unaligned],
             tuning_matrices[p->shared], tuning_pointers[key->pointers], epilogue_spell(p->epilogue).text,
             COUNT_WIDTH, 1);
    *row = (struct row){*key, 1, 1, append(text) - 1 - COUNT_WIDTH};
    state.count++;
}

void log_call(const struct problem *problem)
{
    struct call_key key = key_of(problem);
    uint64_t slot = hash_bytes(0, &key, sizeof key) % SLOTS;
    take_lock();
    if (!state.stopped && (state.rows || start() == GEMMLET_OK)) {
        while (state.rows[slot].calls && memcmp(&state.rows[slot].key, &key, sizeof key) != 0)
            slot = (slot + 1) % SLOTS;
        struct row *row = &state.rows[slot];
        if (!row->calls)
            add_row(row, &key);
        else if (++row->calls - row->written > row->written / LAG)
            write_count(row);
    }
    release_lock();
}

void log_flush(void)
{
    take_lock();
    flush();
    release_lock();
}
