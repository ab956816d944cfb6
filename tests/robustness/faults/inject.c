/* The loop over the calls to fail, and the comparison with the run in which none does. */
#include "tests/robustness/faults/inject.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/hash.h"

enum { MOST_VALUES = 64, MOST_DESCRIPTORS = 64, MOST_SECONDS = 30 };
enum { DRIVER_OUT_OF_MEMORY = 2, DRIVER_UNKNOWN_ERROR = 999 }; /* for both vendors */

/* Alone, and then lasting. AddressSanitizer makes each process several times dearer, so it gets only the
 * first. */
#ifdef __SANITIZE_ADDRESS__
enum { WAYS = 1 };
#else
enum { WAYS = 2 };
#endif

/* Written by the run with no failure. */
static struct usual {
    int calls, count;
    uint64_t values[MOST_VALUES];
} *usual;

const char *wanted_scenarios = "";
int scenarios_run;

static int chosen, calls, pauses; /* the first is 0 if no call is to fail */
static bool lasting, armed;
static enum fault first;

void arm(void)
{
    armed = true;
}

enum fault disarm(void)
{
    armed = false;
    return first;
}

void pause_faults(bool paused)
{
    pauses += paused ? 1 : -1;
}

bool faults_paused(void)
{
    return pauses > 0;
}

bool strikes(enum fault kind)
{
    if (!armed || pauses > 0)
        return false;
    calls++;
    if (calls == chosen)
        first = kind;
    return calls == chosen || (lasting && calls > chosen);
}

unsigned driver_strikes(void)
{
    if (lasting)
        return strikes(FAULT_OTHER) ? DRIVER_UNKNOWN_ERROR : 0;
    return strikes(FAULT_MEMORY) ? DRIVER_OUT_OF_MEMORY : 0;
}

void expect_usual(const char *what, const void *data, size_t bytes)
{
    uint64_t value = hash_bytes(hash_bytes(0, what, strlen(what)), data, bytes);
    for (int i = 0; i < usual->count; i++)
        if (usual->values[i] == value)
            return;
    if (chosen)
        FAIL_TEST("not as with no failure: %s", what);
    CHECK(usual->count < MOST_VALUES);
    usual->values[usual->count++] = value;
}

static _Noreturn void run(const char *folder, void (*scenario)(const void *), const void *context)
{
    alarm(MOST_SECONDS);
    CHECK(chdir(folder) == 0 && setenv("HOME", folder, 1) == 0 && setenv("XDG_CACHE_HOME", folder, 1) == 0 &&
          setenv("TMPDIR", folder, 1) == 0);
    take_holdings();
    scenario(context);
    struct holdings held = take_holdings();
    int descriptors = 0;
    for (int i = 0; i < MOST_DESCRIPTORS; i++)
        descriptors += fcntl(i, F_GETFD) >= 0;
    char text[128];
    snprintf(text, sizeof text, "%zu blocks of %zu bytes, %zu mapped bytes and %d descriptors are left",
             held.blocks, held.bytes, held.mapped_bytes, descriptors);
    expect_usual(text, "", 0);
    CHECK(!chosen || first != FAULT_NONE);
    if (chosen)
        _exit(EXIT_SUCCESS); /* without LeakSanitizer's search, which is slower than the scenario */
    usual->calls = calls;
    exit(EXIT_SUCCESS);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static bool passes(void (*scenario)(const void *), const void *context)
{
    char folder[] = "/tmp/gemmlet-faults-XXXXXX";
    int status = -1;
    fflush(NULL);
    pid_t child = mkdtemp(folder) ? fork() : -1;
    if (child == 0)
        run(folder, scenario, context);
    bool ended = child > 0 && waitpid(child, &status, 0) == child;
    if (ended && WIFSIGNALED(status))
        fprintf(stderr, "%s\n", strsignal(WTERMSIG(status)));
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return ended && status == 0;
}

bool fail_each_call(const char *name, void (*scenario)(const void *context), const void *context)
{
    if (!strstr(name, wanted_scenarios))
        return true;
    scenarios_run++;
    if (!usual)
        usual = mmap(NULL, sizeof *usual, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(usual != MAP_FAILED);
    *usual = (struct usual){0};
    for (int turn = 0; turn <= WAYS * usual->calls; turn++) {
        chosen = (turn + WAYS - 1) / WAYS;
        lasting = turn > 0 && (turn - 1) % WAYS == 1;
        if (!passes(scenario, context)) {
            printf("FAILED %s, at call %d of %d%s\n", name, chosen, usual->calls, lasting ? " and on" : "");
            return false;
        }
    }
    printf("%s: %d calls\n", name, usual->calls);
    return true;
}
