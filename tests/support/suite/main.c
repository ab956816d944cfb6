/* The GEMM tests' program: chooses tests, runs them on $GEMMLET_DEVICE, and sums up. */
#include <cblas.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/suite/workers.h"

static const char usage[] =
    "Usage: test_gemm [OPTION]... [TEXT]...\n"
    "Runs the tests whose names contain any TEXT, or all, on the device that $GEMMLET_DEVICE names.\n"
    "  --skip TEXT   leave out the tests whose names contain TEXT; may be repeated\n"
    "  --smallest    of the catalogue's lines, take only the smallest of each family\n"
    "  --shard I/N   take every Nth test, starting with number I, from 0\n"
    "  --jobs N      worker processes (1); 0 runs in this process, for a debugger\n"
    "  --patience S  seconds after which one step counts as hung (120); 0 waits for ever\n"
    "  --seed N      draw other problems (1)\n"
    "  --list        print the names, and run nothing\n"
    "  --verbose     print each test with its time, not only those that fail or are skipped\n"
    "Example: GEMMLET_DEVICE=cuda:0 test_gemm --jobs 16 line/warpgroup\n";

enum { MAX_TESTS = 1024, MAX_SKIPS = 16, MAX_FAULTS = 3 };

uint64_t run_seed = 1;
const struct test *this_test;

static struct {
    char **wanted;
    const char *skips[MAX_SKIPS];
    int wanted_count, skip_count;
    int shard, shards, jobs, patience;
    bool smallest, list, verbose;
} options = {.shards = 1, .jobs = 1, .patience = 120};

static struct test tests[MAX_TESTS];
static int test_count, faults;
static bool finished; /* the test came to its end, rather than being skipped */
static struct worker_state *state;

struct test *add_test(void (*run)(void), const char *format, ...)
{
    if (test_count >= MAX_TESTS) {
        printf("There are more than %d tests.\n", MAX_TESTS);
        exit(EXIT_FAILURE);
    }
    struct test *test = &tests[test_count++];
    test->run = run;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(test->name, sizeof test->name, format, arguments);
    va_end(arguments);
    return test;
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(state->note, sizeof state->note, format, arguments);
    va_end(arguments);
    alarm((unsigned)options.patience);
}

void fault(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("  %s\n    ", state->note);
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
    if (++faults == MAX_FAULTS)
        fail();
}

void add_typed_tests(void (*run)(void), const char *name)
{
    for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++)
        if (device_takes(type))
            add_test(run, "%s/%s", name, kernel_type_name(type))->type = type;
}

static bool is_wanted(const char *name)
{
    bool wanted = options.wanted_count == 0;
    for (int i = 0; i < options.wanted_count; i++)
        wanted |= strstr(name, options.wanted[i]) != NULL;
    for (int i = 0; i < options.skip_count; i++)
        wanted &= strstr(name, options.skips[i]) == NULL;
    return wanted;
}

/* The lines come early: each loads kernels of its own, so a driver that compiles PTX does so in parallel, and
 * has the results in its cache for the rest. */
static void choose_tests(void)
{
    add_stream_tests();
    add_line_tests(options.smallest);
    add_lean_tests();
    add_tiny_tests();
    add_shallow_tests();
    add_in_place_tests();
    add_sharing_tests();
    add_stagger_tests();
    add_random_config_tests();
    add_size_tests();
    add_sweep_tests();
    add_planner_tests();
    add_type_tests();
    add_epilogue_tests();
    add_pointer_tests();
    add_value_tests();
    add_scaled_tests();
    add_group_tests();
    add_expert_tests();
    add_split_tests();
    add_invariance_tests();
    add_complex_tests();
    add_checkpoint_tests();
    add_activation_tests();
    add_scratch_tests();
    add_counter_tests();
    add_panel_tests();
    add_plan_tests();
    add_argument_tests();
    add_device_tests();
    add_checker_tests();
    int total = test_count, wanted = 0;
    test_count = 0;
    for (int i = 0; i < total; i++)
        if (is_wanted(tests[i].name) && wanted++ % options.shards == options.shard)
            tests[test_count++] = tests[i];
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void run_this_test(void **unused)
{
    (void)unused;
    this_test->run();
    finished = true;
    if (faults > 0)
        fail();
}

static void run_and_report(const struct test *test)
{
    this_test = test;
    faults = 0;
    finished = false;
    dice = (struct random){.seed = run_seed};
    for (const char *letter = test->name; *letter; letter++)
        dice.seed = random_at(dice.seed, (uint64_t)*letter);
    memcpy(state->test, test->name, sizeof state->test);
    note("%s", test->name);

    double start = seconds();
    const struct CMUnitTest one[] = {{.name = test->name, .test_func = run_this_test}};
    bool failed = cmocka_run_group_tests(one, NULL, NULL) != 0 || faults > 0;
    *(failed ? &progress->failed : finished ? &progress->passed : &progress->skipped) += 1;
    char headline[TEST_NAME_SIZE + 64] = "";
    if (failed || !finished || options.verbose)
        snprintf(headline, sizeof headline, "%s %s (%.2f s)\n",
                 failed     ? "FAILED"
                 : finished ? "passed"
                            : "skipped",
                 test->name, seconds() - start);
    workers_flush(headline, failed);
    state->test[0] = '\0';
}

static int work(struct worker_state *own_state)
{
    state = own_state;
    note("opening the device");
    openblas_set_num_threads(1);
    gemmlet_status status = gemmlet_open(NULL, &device);
    if (status != GEMMLET_OK) {
        printf("%s\n", gemmlet_last_error());
        return status == GEMMLET_ERROR_NO_DEVICE || status == GEMMLET_ERROR_UNSUPPORTED ? EXIT_SKIPPED
                                                                                        : EXIT_FAILURE;
    }
    emulated = frugal = device->arch->driver == &arch_emu_driver;
    /* While this lives, a GPU's driver keeps the pages from which it serves small allocations. */
    void *anchor = filled_memory(1, 0);
    choose_tests();
    for (unsigned i; (i = progress->next++) < (unsigned)test_count;) {
        if (options.list) {
            printf("%s\n", tests[i].name);
            workers_flush("", true);
            continue;
        }
        run_and_report(&tests[i]);
        workers_end_turn();
        if (gemmlet_sync(device, NULL) != GEMMLET_OK) {
            progress->failed += progress->failed == 0;
            fflush(NULL);
            _exit(options.jobs > 0 ? EXIT_POISONED : EXIT_FAILURE);
        }
    }
    note("closing the device");
    gemmlet_free(device, anchor);
    gemmlet_close(device);
    return EXIT_SUCCESS;
}

/* Reads a number up to `most` that ends at `stop`. Returns what follows, or NULL. */
static const char *read_number(const char *text, char stop, int most, int *number)
{
    char *end;
    long value = strtol(text, &end, 10);
    *number = (int)value;
    return end != text && *end == stop && value >= 0 && value <= most ? end + 1 : NULL;
}

static bool read_option(int letter, const char *text)
{
    int seed;
    switch (letter) {
    case 'x':
        if (options.skip_count == MAX_SKIPS)
            return false;
        options.skips[options.skip_count++] = text;
        return true;
    case 's':
        text = read_number(text, '/', MAX_TESTS, &options.shard);
        return text && read_number(text, '\0', MAX_TESTS, &options.shards) && options.shard < options.shards;
    case 'j':
        return read_number(text, '\0', MAX_WORKERS, &options.jobs);
    case 'p':
        return read_number(text, '\0', INT32_MAX, &options.patience);
    case 'r':
        text = read_number(text, '\0', INT32_MAX, &seed);
        run_seed = (uint64_t)seed;
        return text;
    case 'm':
        return options.smallest = true;
    case 'l':
        return options.list = true;
    case 'v':
        return options.verbose = true;
    default:
        return false;
    }
}

int main(int argc, char **argv)
{
    static const struct option known[] = {{"skip", 1, NULL, 'x'},     {"smallest", 0, NULL, 'm'},
                                          {"shard", 1, NULL, 's'},    {"jobs", 1, NULL, 'j'},
                                          {"patience", 1, NULL, 'p'}, {"seed", 1, NULL, 'r'},
                                          {"list", 0, NULL, 'l'},     {"verbose", 0, NULL, 'v'},
                                          {"help", 0, NULL, 'h'},     {NULL, 0, NULL, 0}};
    for (int letter; (letter = getopt_long(argc, argv, "", known, NULL)) != -1;)
        if (!read_option(letter, optarg)) {
            fputs(usage, letter == 'h' ? stdout : stderr);
            return letter == 'h' ? EXIT_SUCCESS : 2;
        }
    options.wanted = argv + optind;
    options.wanted_count = argc - optind;

    double start = seconds();
    if (!workers_run(options.jobs, work))
        return EXIT_SKIPPED;
    if (options.list)
        return progress->failed > 0;
    const char *name = getenv("GEMMLET_DEVICE");
    printf("%s: %d passed, %d failed, %d skipped; %d results checked in %.1f s\n",
           name ? name : "default device", progress->passed, progress->failed, progress->skipped,
           progress->products, seconds() - start);
    return progress->failed > 0 ? EXIT_FAILURE : progress->passed > 0 ? EXIT_SUCCESS : EXIT_SKIPPED;
}
