/* The log's table of problems and their counts. A process appends a row at a problem's first call, and from
 * then on overwrites only that row's count, which has a fixed width. So the file is whole at every moment,
 * and processes can share it. If a row is not as it was left, the calls since then go into a new one. */
#include "gemm/tuning/log.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/hash.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/tuning/entry.h"

enum {
    SLOTS = 2 * LOG_MAX_ROWS,
    LAG = 256 /* a count in the file trails the true one by at most this part, so few calls cost a write */
};

struct row {
    struct call_key {
        /* Its `unaligned` leaves out the matrices whose ld or pointers already say so. */
        struct tuning_key problem;
        int64_t ld[3];    /* elements */
        int64_t pointers; /* an index of tuning_pointers */
    } key;
    int64_t written, unwritten; /* calls */
    int64_t due;                /* the unwritten calls that bring a write; 0 in a free slot */
    off_t end;                  /* of its line in the file */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char name[PATH_MAX], folder[PATH_MAX]; /* as they were at the start, for forked children */
    bool stopped;
    struct row *rows; /* a hash table; NULL until this process has started its log */
    int count;        /* of its rows, and one more once the file says that it is full */
    struct log_file file;
} state;

/* ---- The lock ---- */

/* What the C library's file calls would disturb in the thread that holds the lock. */
static int callers_errno, callers_cancellation;

static void shield_caller(void)
{
    callers_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &callers_cancellation);
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
    shield_caller();
}

static void release_lock(void)
{
    int cancellation = callers_cancellation;
    errno = callers_errno;
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancellation, NULL);
}

/* ---- Writing ---- */

/* Calls that cannot be written are kept, and tried again ever more rarely. */
static void write_row(struct row *row)
{
    const struct tuning_key *p = &row->key.problem;
    const int64_t *ld = row->key.ld;
    char cells[LOG_CELLS_SIZE];
    snprintf(cells, sizeof cells,
             "%s,%s,%s,%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64
             ",%s,%s,%s,%s,",
             input_types_spell(p->type).text, number_type_name(p->output_type), tuning_layouts[p->layout],
             p->m, p->n, p->k, p->batch, ld[0], ld[1], ld[2], tuning_matrices[p->unaligned],
             tuning_matrices[p->shared], tuning_pointers[row->key.pointers],
             epilogue_spell(p->epilogue).text);
    if (log_file_count(&state.file, cells, row->unwritten, &row->written, &row->end))
        row->unwritten = 0;
    row->due = row->unwritten ? 2 * row->unwritten : 1 + row->written / LAG;
}

static void flush(void)
{
    for (int i = 0; state.rows && i < SLOTS; i++)
        if (state.rows[i].unwritten)
            write_row(&state.rows[i]);
}

/* ---- Starting and ending ---- */

static void forget(void)
{
    log_file_close(&state.file);
    free(state.rows);
    state.rows = NULL;
    state.count = 0;
}

/* False if the path is too long. */
static bool expand_name(char path[PATH_MAX])
{
    int used = snprintf(path, PATH_MAX, "%s", state.name[0] == '/' ? "" : state.folder);
    for (const char *at = state.name; *at && used < PATH_MAX; at++) {
        bool is_pid = at[0] == '%' && at[1] == 'p';
        used += snprintf(path + used, PATH_MAX - used, is_pid ? "%d" : "%c", is_pid ? getpid() : *at);
        at += is_pid;
    }
    return used < PATH_MAX;
}

/* Opens the file, and makes the table if there is none. */
static gemmlet_status start(void)
{
    const char *fault =
        state.rows || expand_name(state.file.path) ? log_file_open(&state.file) : strerror(ENAMETOOLONG);
    if (!fault && !state.rows)
        state.rows = calloc(SLOTS, sizeof *state.rows);
    state.stopped = !state.rows;
    if (state.stopped)
        log_file_close(&state.file);
    if (fault)
        return BAD_FILE("GEMMLET_LOG: cannot write %.800s: %s", state.file.path, fault);
    return state.rows ? GEMMLET_OK : FAIL(GEMMLET_ERROR_MEMORY, "GEMMLET_LOG: no host memory for its rows");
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
    shield_caller();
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
    take_lock();
    if (state.stopped || strcmp(name, state.name) != 0) {
        char folder[PATH_MAX - 1];
        flush();
        forget();
        snprintf(state.name, sizeof state.name, "%s", name);
        snprintf(state.folder, sizeof state.folder, "%s/", getcwd(folder, sizeof folder) ? folder : ".");
    }
    gemmlet_status status = start();
    release_lock();
    return status;
}

/* ---- Counting ---- */

/* A row that has the call's own tuning key when read as a shape, whose batch is tight and starts aligned. */
static struct call_key key_of(const struct problem *problem)
{
    struct plan_key plan_key = plan_key_of(problem, 0);
    struct call_key key = {tuning_key_of(&plan_key), {0}, problem->c.indirect + problem->c.promised};
    /* In a shape, a further operand has B's ld, so the row takes the worse of the two. */
    const struct matrix *further = &problem->operands[OPERAND_B + 1];
    const struct matrix *matrices[] = {&problem->a, further->ld % 16 ? further : &problem->b, &problem->c};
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
            key.problem.unaligned &= ~(1 << i);
    }
    if (is_bricks(problem->scaling)) /* that of the matrix which the weights stand for */
        key.ld[1] = problem->k;
    return key;
}

static void count_call(const struct call_key *key, uint64_t slot)
{
    while (state.rows[slot].due && memcmp(&state.rows[slot].key, key, sizeof *key) != 0)
        slot = (slot + 1) % SLOTS;
    struct row *row = &state.rows[slot];
    if (!row->due && state.count <= LOG_MAX_ROWS) {
        if (state.count++ < LOG_MAX_ROWS)
            *row = (struct row){.key = *key, .due = 1};
        else
            log_file_add(&state.file, "\n# The log is full: a process's further problems are left out.\n");
    }
    if (row->due && ++row->unwritten >= row->due)
        write_row(row);
}

void log_call(const struct problem *problem)
{
    struct call_key key = key_of(problem);
    uint64_t slot = hash_bytes(0, &key, sizeof key) % SLOTS;
    take_lock();
    if (!state.stopped && (state.rows || start() == GEMMLET_OK))
        count_call(&key, slot);
    release_lock();
}

void log_flush(void)
{
    take_lock();
    flush();
    release_lock();
}
