/* The stress tests' program: runs one mode on $GEMMLET_DEVICE, and counts its faults. */
#include <cblas.h>
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "gemm/module/kernels.h"
#include "tests/robustness/stress/stress.h"

static const char usage[] =
    "Usage: test_stress MODE [OPTION]...\n"
    "Runs on the device that $GEMMLET_DEVICE names. Each mode has its usual count in brackets.\n"
    "  random        random problems from many threads, beside a memory-heavy kernel (20000)\n"
    "  kernels       tiny forced problems one by one, for compute-sanitizer (200)\n"
    "  endurance     calls on ever-changing shapes: memory and time must stay flat (1000000)\n"
    "  full          products on a device whose memory is all taken (60)\n"
    "  graphs        graphs with scratch memory, which closing the device must give back (16)\n"
    "  --count N     problems or calls\n"
    "  --seed N      draw other problems (1)\n"
    "  --first N     the number of the first problem (0)\n"
    "  --threads N   for random (8)\n"
    "  --family F    force only multistage, warpgroup, streaming, tiny or shallow\n"
    "  --seconds S   for random and kernels: start no more problems after that time\n";

enum { EXIT_USAGE = 2, EXIT_SKIPPED = 77, MOST_FAULTS = 20, PATIENCE_SECONDS = 300 };

struct options options = {.seed = 1, .threads = 8};

static atomic_int faults;
static char hang_report[128];

double seconds_so_far(void)
{
    static double start;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    double seconds = (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
    if (start == 0)
        start = seconds;
    return seconds - start;
}

static _Atomic int64_t latest_first;

void expect_progress(int64_t first)
{
    latest_first = first;
    snprintf(hang_report, sizeof hang_report,
             "FAILED: stopped in the problems from %lld on, which began after %.0f s\n", (long long)first,
             seconds_so_far());
    alarm(PATIENCE_SECONDS);
}

static void report_hang(int signal_number)
{
    (void)signal_number;
    _exit(write(STDOUT_FILENO, hang_report, strlen(hang_report)) < 0 ? EXIT_USAGE : EXIT_FAILURE);
}

void fault(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flockfile(stdout);
    printf("FAILED: ");
    vprintf(format, arguments);
    printf("\n");
    funlockfile(stdout);
    va_end(arguments);
    if (++faults == MOST_FAULTS)
        _exit(EXIT_FAILURE);
}

/* Other threads may be inside the driver, so this runs no exit handlers. */
void must(gemmlet_status status, const char *call, const char *file, int line)
{
    if (status == GEMMLET_OK)
        return;
    fault("%s:%d, in the problems from %lld on: %s: %s: %s", file, line, (long long)latest_first, call,
          gemmlet_status_string(status), gemmlet_last_error());
    _exit(EXIT_FAILURE);
}

static bool read_number(const char *text, int64_t least, int64_t most, int64_t *number)
{
    char *end;
    *number = strtoll(text, &end, 10);
    return end != text && !*end && *number >= least && *number <= most;
}

static bool read_option(int letter, const char *text)
{
    switch (letter) {
    case 'c':
        return read_number(text, 1, INT32_MAX, &options.count);
    case 'r':
        return read_number(text, 0, INT32_MAX, &options.seed);
    case 'i':
        return read_number(text, 0, INT32_MAX, &options.first);
    case 't':
        return read_number(text, 1, MOST_THREADS, &options.threads);
    case 's':
        return read_number(text, 0, INT32_MAX, &options.seconds);
    case 'f':
        for (int family = 1; family < FAMILY_PACK; family++)
            options.family = strcmp(text, family_name(family)) == 0 ? family : options.family;
        return options.family;
    default:
        return false;
    }
}

static bool device_has_family(void)
{
    const struct built_in_line *lines = device->lines;
    int count = device->line_count;
    for (int i = 0; i < count; i++)
        if (!options.family || lines[i].config.family == options.family)
            return true;
    return false;
}

static int run_mode(void (*run)(void))
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    seconds_so_far();
    expect_progress(options.first);
    signal(SIGALRM, report_hang);
    signal(SIGTERM, report_hang);
    openblas_set_num_threads(1);
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0); /* or some streams would share a queue */
    gemmlet_status status = gemmlet_open(NULL, &device);
    if (status != GEMMLET_OK) {
        printf("%s\n", gemmlet_last_error());
        return status == GEMMLET_ERROR_NO_DEVICE || status == GEMMLET_ERROR_UNSUPPORTED ? EXIT_SKIPPED
                                                                                        : EXIT_FAILURE;
    }
    emulated = device->arch->driver == &arch_emu_driver;
    frugal = emulated || options.tiny;
    dice.seed = (uint64_t)options.seed;
    bool runs = device_has_family();
    if (runs)
        run();
    printf("%s on %s: %s in %.1f s\n", options.mode, device->arch->info.model,
           !runs    ? "skipped"
           : faults ? "FAILED"
                    : "passed",
           seconds_so_far());
    gemmlet_close(device);
    return !runs ? EXIT_SKIPPED : faults ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static const struct option known[] = {{"count", 1, NULL, 'c'},  {"seed", 1, NULL, 'r'},
                                          {"first", 1, NULL, 'i'},  {"threads", 1, NULL, 't'},
                                          {"family", 1, NULL, 'f'}, {"seconds", 1, NULL, 's'},
                                          {"help", 0, NULL, 'h'},   {NULL, 0, NULL, 0}};
    static const struct {
        const char *name;
        void (*run)(void);
        int64_t count;
    } modes[] = {{"random", stress_randomly, 20000},
                 {"kernels", stress_kernels, 200},
                 {"endurance", stress_endurance, 1000000},
                 {"full", stress_full_device, 60},
                 {"graphs", stress_graphs, 16}};
    for (int letter; (letter = getopt_long(argc, argv, "", known, NULL)) != -1;)
        if (!read_option(letter, optarg)) {
            fputs(usage, letter == 'h' ? stdout : stderr);
            return letter == 'h' ? EXIT_SUCCESS : EXIT_USAGE;
        }
    for (size_t i = 0; i < COUNT_OF(modes) && optind == argc - 1; i++)
        if (strcmp(argv[optind], modes[i].name) == 0) {
            options.mode = modes[i].name;
            options.count = options.count ? options.count : modes[i].count;
            options.tiny = modes[i].run == stress_kernels;
            return run_mode(modes[i].run);
        }
    fputs(usage, stderr);
    return EXIT_USAGE;
}
