/* Starts worker processes, replaces those that die, and keeps their output apart. */
#include "tests/support/suite/workers.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct progress *progress;

static int terminal = STDOUT_FILENO;
static int own_log = -1;
static int turn = -1; /* a file whose lock ends with the worker that has it */

static void require(bool done, const char *what)
{
    if (!done) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

/* Removes the lines in which cmocka counts its one test, so that a report has only the faults. */
static size_t drop_totals(char *text, size_t length)
{
    static const char *const starts[] = {"[====", "[ RUN", "[  PASSED", "[  FAILED", " 1 FAILED", "\n"};
    size_t kept = 0;
    for (size_t at = 0, line; at < length; at += line) {
        const char *end = memchr(text + at, '\n', length - at);
        line = end ? (size_t)(end - text) + 1 - at : length - at;
        bool keep = true;
        for (size_t i = 0; i < COUNT_OF(starts); i++)
            keep &= line < strlen(starts[i]) || memcmp(text + at, starts[i], strlen(starts[i])) != 0;
        memmove(text + kept, text + at, line);
        kept += keep ? line : 0;
    }
    return kept;
}

static void flush_log(int log, const char *headline, bool show)
{
    static char text[1 << 16];
    fflush(NULL);
    size_t length = (size_t)snprintf(text, sizeof text, "%s", headline);
    if (log >= 0) {
        ssize_t held = show ? pread(log, text + length, sizeof text - length, 0) : 0;
        require(held >= 0 && ftruncate(log, 0) == 0, "reading a worker's output");
        length += drop_totals(text + length, (size_t)held);
    }
    require(write(terminal, text, length) >= 0, "write");
}

void workers_flush(const char *headline, bool show)
{
    flush_log(own_log, headline, show);
}

void workers_take_turn(void)
{
    unsigned patience = alarm(0);
    require(lockf(turn, F_LOCK, 0) == 0, "lockf");
    alarm(patience);
}

void workers_end_turn(void)
{
    require(lockf(turn, F_ULOCK, 0) == 0, "lockf");
}

static pid_t start(int (*work)(struct worker_state *state), struct worker_state *state, int log)
{
    *state = (struct worker_state){0};
    pid_t pid = fork();
    require(pid >= 0, "fork");
    if (pid > 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGTERM, SIG_DFL);
    terminal = dup(STDOUT_FILENO);
    own_log = log;
    require(terminal >= 0 && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0, "dup");
    setvbuf(stdout, NULL, _IONBF, 0);
    exit(work(state));
}

static void report_death(const struct worker_state *state, int log, int status)
{
    char cause[64], headline[TEST_NAME_SIZE + NOTE_SIZE + 128];
    if (WIFSIGNALED(status))
        snprintf(cause, sizeof cause, "%s",
                 WTERMSIG(status) == SIGALRM ? "hung" : strsignal(WTERMSIG(status)));
    else
        snprintf(cause, sizeof cause, "exit status %d", WEXITSTATUS(status));
    snprintf(headline, sizeof headline, "FAILED %s (%s)\n  %s\n",
             state->test[0] ? state->test : "outside any test", cause, state->note);
    flush_log(log, headline, true);
    progress->failed++;
}

static volatile sig_atomic_t stopped;

static void stop(int signal_number)
{
    stopped = signal_number;
}

bool workers_run(int count, int (*work)(struct worker_state *state))
{
    progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(progress != MAP_FAILED, "mmap");
    require((turn = memfd_create("turn", 0)) >= 0, "memfd_create");
    if (count == 0) {
        int status = work(&progress->workers[0]);
        progress->failed += status == EXIT_FAILURE;
        return status != EXIT_SKIPPED;
    }

    pid_t pids[MAX_WORKERS];
    int logs[MAX_WORKERS], unable = 0, status;
    for (int i = 0; i < count; i++) {
        logs[i] = memfd_create("output", 0);
        require(logs[i] >= 0 && fcntl(logs[i], F_SETFL, O_APPEND) == 0, "memfd_create");
        pids[i] = start(work, &progress->workers[i], logs[i]);
    }
    /* A run that is cut short, as by timeout(1), still says how far it came. */
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = stop}, NULL);
    for (pid_t pid; (pid = wait(&status)) > 0 && !stopped;)
        for (int i = 0; i < count; i++) {
            if (pids[i] != pid)
                continue;
            struct worker_state *state = &progress->workers[i];
            int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
            if (state->test[0] || (code != EXIT_SUCCESS && code != EXIT_SKIPPED && code != EXIT_POISONED))
                report_death(state, logs[i], status);
            else if (code == EXIT_SKIPPED)
                flush_log(logs[i], "", unable++ == 0);
            if (state->test[0] || code == EXIT_POISONED)
                pids[i] = start(work, state, logs[i]);
        }
    for (int i = 0; stopped && i < count; i++)
        if (progress->workers[i].test[0])
            printf("unfinished %s\n", progress->workers[i].test);
    progress->failed += stopped != 0;
    return unable < count;
}
