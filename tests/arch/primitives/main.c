/* Runs the conformance tests on every target that $GEMMLET_DEVICE can run. An argument keeps only the tests
 * whose names contain it. Tests run in a worker process, so that a fault or a hang costs one of them. */
#include "tests/arch/primitives/fixture.h"

#include "core/arithmetic.h"
#include "tools/rig/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIPPED = 77, GPU_SECONDS = 30, EMULATOR_SECONDS = 600 };

/* Shared with the workers. */
struct progress {
    int started, passed, failed;
    char running[64]; /* empty between tests */
};

static void try_test(const struct test *test, enum arch_target on, unsigned seconds,
                     struct progress *progress)
{
    progress->started++;
    snprintf(progress->running, sizeof progress->running, "%s %s", arch_target_describe(on).name, test->name);
    alarm(seconds);
    int failed_cases = fixture_try(test, on);
    alarm(0);
    if (failed_cases)
        printf("FAILED %s, in %d cases\n", progress->running, failed_cases);
    else
        printf("ok     %s\n", progress->running);
    progress->failed += failed_cases != 0;
    progress->passed += failed_cases == 0;
    progress->running[0] = '\0';
}

/* Runs the tests that no worker has started. */
static int work(const char *wanted, struct progress *progress)
{
    struct arch_device *device = NULL;
    gemmlet_status status = fixture_open(&device);
    if (status != GEMMLET_OK) {
        printf("%s\n", gemmlet_last_error());
        return status == GEMMLET_ERROR_NO_DEVICE ? SKIPPED : EXIT_FAILURE;
    }
    const struct test *groups[] = {threads_tests, memory_tests,  typed_tests,    numbers_tests,
                                   matrix_tests,  cluster_tests, warpgroup_tests};
    unsigned seconds = device->driver == &arch_emu_driver ? EMULATOR_SECONDS : GPU_SECONDS;
    int number = 0;
    bool any_target = false;
    for (int on = 0; on < ARCH_TARGET_COUNT; on++) {
        if (!rig_runs(device, on))
            continue;
        any_target = true;
        struct arch_target_info info = arch_target_describe(on);
        for (size_t group = 0; group < COUNT_OF(groups); group++)
            for (const struct test *test = groups[group]; test->name; test++) {
                bool applies = !(test->features & ~info.features) &&
                               (!test->mma_type || arch_mma_depth(info.unit, test->mma_type));
                if (applies && strstr(test->name, wanted) && number++ == progress->started)
                    try_test(test, on, seconds, progress);
            }
    }
    if (!any_target)
        printf("This build has no kernels for %s; it needs that in GEMMLET_ARCHS, and nvcc or clang.\n",
               device->info.isa);
    fixture_close();
    return number ? EXIT_SUCCESS : SKIPPED;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (progress == MAP_FAILED) {
        perror("mmap");
        return EXIT_FAILURE;
    }
    for (;;) {
        pid_t worker = fork();
        if (worker == 0)
            return work(argc > 1 ? argv[1] : "", progress);
        int status = 0;
        if (worker < 0 || waitpid(worker, &status, 0) < 0) {
            perror("starting a worker");
            return EXIT_FAILURE;
        }
        if (!progress->running[0]) {
            printf("%d passed, %d failed\n", progress->passed, progress->failed);
            return progress->failed || !WIFEXITED(status) ? EXIT_FAILURE : WEXITSTATUS(status);
        }
        printf("FAILED %s: %s\n", progress->running,
               WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "stopped");
        progress->running[0] = '\0';
        progress->failed++;
    }
}
