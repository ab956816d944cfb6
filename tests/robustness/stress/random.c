/* Random problems: from many threads at once beside a memory-heavy kernel, or one by one for a sanitizer. */
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "core/status.h"
#include "tests/robustness/stress/lane.h"
#include "tests/robustness/stress/run.h"

static void start_thread(pthread_t *thread, void *(*work)(void *), void *argument)
{
    MUST(pthread_create(thread, NULL, work, argument) == 0
             ? GEMMLET_OK
             : FAIL(GEMMLET_ERROR_MEMORY, "no room for a thread"));
}

static bool time_is_up(void)
{
    return options.seconds > 0 && seconds_so_far() > (double)options.seconds;
}

/* ---- The memory-heavy kernel ---- */

static struct {
    struct check_spec spec;
    struct check *check;
    struct config_text config;
    void *spare;
    pthread_t thread;
    atomic_bool stop;
    int64_t rounds;
} hog;

/* C gains and loses the product in turn, so an error in any round is still there at the end. */
static void *read_memory(void *unused)
{
    gemmlet_args args = check_args(hog.check);
    args.config = hog.config.text;
    MUST(device->arch->driver->stream_create(device->arch, &args.stream));
    for (; !hog.stop || hog.rounds % 2 == 0; hog.rounds++) {
        MUST(gemmlet_gemm(device, hog.rounds % 2 ? -1 : 1, 1, &args));
        /* Without other work between them, waiting kernels would start early and fill the idle processors. */
        MUST(device->arch->driver->fill(device->arch, args.stream, hog.spare, 0, 1));
        if (hog.rounds % 64 == 63)
            MUST(gemmlet_sync(device, args.stream));
        if (emulated)
            nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    }
    MUST(gemmlet_sync(device, args.stream));
    device->arch->driver->stream_destroy(device->arch, args.stream);
    return unused;
}

/* It streams several times the cache's size on half the processors, so that products run beside it. */
static void start_hog(void)
{
    struct config configs[MAX_FAMILIES], *config = configs;
    smallest_configs(ARCH_F16, configs);
    while (config->family != FAMILY_STREAMING)
        config++;
    hog.config = spell(config);
    int64_t m = (int64_t)config->tile_m * divide_up(device->arch->info.processors, 2);
    hog.spec = plain_spec(GEMMLET_F16, m, 8, round_up(sized(128 << 20, 1 << 14) / m, 128));
    hog.spec.b.layout = GEMMLET_COL_MAJOR;
    hog.spec.c.type = GEMMLET_F32;
    hog.spec.beta = 1;
    hog.check = make_check(&hog.spec);
    hog.spare = filled_memory(1, 0);
    start_thread(&hog.thread, read_memory, NULL);
}

static void stop_hog(double seconds)
{
    hog.stop = true;
    pthread_join(hog.thread, NULL);
    struct check_verdict verdict;
    MUST(check_sample(hog.check, &verdict));
    if (!verdict.right)
        fault("the memory-heavy product is wrong: %s", verdict.fault);
    printf("The memory-heavy kernel ran %" PRId64 " times, and read %.3g GB/s\n", hog.rounds,
           (double)(hog.rounds * hog.spec.m * hog.spec.k) * 2e-9 / seconds);
    gemmlet_free(device, hog.spare);
    check_destroy(hog.check);
}

/* ---- Rounds ----
 *
 * A product takes microseconds and its check milliseconds, so left alone the threads' products would seldom
 * meet. Instead each thread readies a batch, all enqueue theirs behind kernels that end together, and then
 * all check. */

enum { BATCH = 10, DELAY_SIDE = 8 };

static struct worker {
    pthread_t thread;
    struct lane lane;
    void *start, *end; /* events around its batch */
    int size;          /* of the batch */
} workers[MOST_THREADS];

static struct {
    pthread_barrier_t barrier;
    int64_t first; /* of this round's problems */
    bool stop;
    char *zeros;
    void *origin; /* an event */
    int64_t batches, overlapped;
} rounds;

static int64_t delay_depth(void)
{
    return sized(1 << 21, 8);
}

/* One block on each stream, for some milliseconds. */
static void hold_streams(void)
{
    gemmlet_args args = {
        .m = DELAY_SIDE, .n = DELAY_SIDE, .k = delay_depth(), .flags = GEMMLET_BATCH_INVARIANT};
    args.a = (gemmlet_input){.data = rounds.zeros, .type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR};
    args.b = (gemmlet_input){.data = rounds.zeros, .type = GEMMLET_F16, .layout = GEMMLET_COL_MAJOR};
    args.c = (gemmlet_output){.type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR};
    MUST(device->arch->driver->event_record(device->arch, workers[0].lane.stream, rounds.origin));
    for (int i = 0; i < options.threads; i++) {
        args.c.data = rounds.zeros + (args.k + (int64_t)i * DELAY_SIDE) * DELAY_SIDE * 2;
        args.stream = workers[i].lane.stream;
        MUST(gemmlet_gemm(device, 1, 0, &args));
    }
}

static void count_overlaps(void)
{
    const struct arch_driver *driver = device->arch->driver;
    double starts[MOST_THREADS], ends[MOST_THREADS];
    for (int i = 0; i < options.threads; i++) {
        MUST(driver->event_seconds(device->arch, rounds.origin, workers[i].start, &starts[i]));
        MUST(driver->event_seconds(device->arch, rounds.origin, workers[i].end, &ends[i]));
    }
    for (int i = 0; i < options.threads; i++) {
        bool overlaps = false;
        for (int j = 0; j < options.threads; j++)
            overlaps |= j != i && workers[j].size > 0 && starts[j] < ends[i] && starts[i] < ends[j];
        rounds.batches += workers[i].size > 0;
        rounds.overlapped += workers[i].size > 0 && overlaps;
    }
}

static void end_round(void)
{
    count_overlaps();
    rounds.first += BATCH * options.threads;
    rounds.stop = rounds.first >= options.first + options.count || time_is_up();
    expect_progress(rounds.first);
}

/* Waits for every thread. One of them does `action` before any goes on. */
static void meet(void (*action)(void))
{
    if (pthread_barrier_wait(&rounds.barrier) != 0)
        action();
    pthread_barrier_wait(&rounds.barrier);
}

static void *run_rounds(void *argument)
{
    const struct arch_driver *driver = device->arch->driver;
    struct worker *worker = argument;
    void *stream = worker->lane.stream;
    while (!rounds.stop) {
        struct run runs[BATCH];
        int64_t first = rounds.first + (worker - workers);
        worker->size = 0;
        for (int64_t index = first; worker->size < BATCH && index < options.first + options.count;
             index += options.threads)
            run_prepare(&runs[worker->size++], index, &worker->lane.view, stream);
        MUST(gemmlet_sync(device, stream));
        meet(hold_streams);
        MUST(driver->event_record(device->arch, stream, worker->start));
        for (int i = 0; i < worker->size; i++)
            run_enqueue(&runs[i]);
        MUST(driver->event_record(device->arch, stream, worker->end));
        MUST(gemmlet_sync(device, stream));
        for (int i = 0; i < worker->size; i++)
            run_finish(&runs[i]);
        meet(end_round);
    }
    return NULL;
}

void stress_randomly(void)
{
    const struct arch_driver *driver = device->arch->driver;
    /* Mapping fresh pages for each reference would take most of the time. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    mallopt(M_TOP_PAD, 64 << 20);
    rounds.first = options.first;
    rounds.zeros = filled_memory((size_t)(delay_depth() + options.threads * DELAY_SIDE) * DELAY_SIDE * 2, 0);
    pthread_barrier_init(&rounds.barrier, NULL, (unsigned)options.threads);
    MUST(driver->event_create(device->arch, &rounds.origin));
    for (struct worker *worker = workers; worker < workers + options.threads; worker++) {
        lane_open(&worker->lane);
        MUST(driver->event_create(device->arch, &worker->start));
        MUST(driver->event_create(device->arch, &worker->end));
    }
    start_hog();
    double start = seconds_so_far();
    for (int i = 0; i < options.threads; i++)
        start_thread(&workers[i].thread, run_rounds, &workers[i]);
    for (int i = 0; i < options.threads; i++)
        pthread_join(workers[i].thread, NULL);
    stop_hog(seconds_so_far() - start);

    printf("%" PRId64 " of %" PRId64 " batches from %d threads were on the device together with another\n",
           rounds.overlapped, rounds.batches, (int)options.threads);
    if (!emulated && options.threads > 1 && rounds.batches >= 100 && rounds.overlapped < rounds.batches / 2)
        fault("the threads' products seldom overlapped");
    int64_t started = min64(options.count, rounds.first - options.first); /* fewer if the time was up */
    if (runs_report() != started)
        fault("not all %" PRId64 " problems ran and were right", started);
    for (struct worker *worker = workers; worker < workers + options.threads; worker++) {
        driver->event_destroy(device->arch, worker->start);
        driver->event_destroy(device->arch, worker->end);
        lane_close(&worker->lane);
    }
    driver->event_destroy(device->arch, rounds.origin);
    pthread_barrier_destroy(&rounds.barrier);
    gemmlet_free(device, rounds.zeros);
}

/* ---- For a sanitizer ---- */

void stress_kernels(void)
{
    /* With so few, a persistent block has several tiles even in a tiny product. */
    device->arch->info.processors = 2;
    /* While this lives, a GPU's driver keeps the pages from which it serves small allocations. */
    void *anchor = filled_memory(1, 0);
    for (int64_t index = options.first; index < options.first + options.count && !time_is_up(); index++) {
        struct run run;
        expect_progress(index);
        run_prepare(&run, index, device, NULL);
        printf("Problem %" PRId64 " at %.1f s: %s: %s\n", index, seconds_so_far(), run.task.spelling.text,
               describe_spec(&run.task.spec).text);
        run_enqueue(&run);
        MUST(gemmlet_sync(device, NULL));
        run_finish(&run);
    }
    if (runs_report() == 0)
        fault("no problem ran and was right");
    gemmlet_free(device, anchor);
}
