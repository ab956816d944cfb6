/* Benchmarks of the host's time: the first product of a process, and each call after it. */
#include "bench/latency.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "bench/wrapper.h"
#include "core/status.h"
#include "tools/check/shape_spec.h"
#include "tools/peer/vendor.h"

enum {
    PROCESSES = 3,
    BATCHES = 51,
    BATCH_CALLS = 100 /* far fewer than a stream's queue holds, so no call waits for the GPU */
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* f16 because every target has it, and small so that the kernel's own time hardly counts. */
static gemmlet_status create_check(gemmlet_device *device, struct check **check)
{
    gemmlet_device_info info;
    TRY(gemmlet_describe(device, &info));
    struct shape shape = SHAPE_DEFAULT;
    shape.type.input = GEMMLET_F16;
    shape.layout.b = GEMMLET_COL_MAJOR;
    shape.m = shape.n = shape.k = info.emulated ? 32 : 512;
    struct check_spec spec = shape_check_spec(&shape);
    return check_create(device, &spec, check);
}

static gemmlet_status run_check(struct check *check)
{
    struct check_verdict verdict;
    TRY(check_sample(check, &verdict));
    return verdict.right ? GEMMLET_OK : FAIL(GEMMLET_ERROR_DRIVER, "wrong result: %s", verdict.fault);
}

static void fail(struct bench_state *state, struct latency *latency)
{
    latency->failed = true;
    bench_fail(state, gemmlet_last_error());
}

/* ---- The first product ---- */

static gemmlet_status time_first_product(gemmlet_device *device, struct check *check, double *seconds)
{
    gemmlet_args args = check_args(check);
    double start = now();
    TRY(gemmlet_gemm(device, 1, 0, &args));
    TRY(gemmlet_sync(device, NULL));
    *seconds = now() - start;
    return run_check(check);
}

gemmlet_status latency_print_first_product(const char *name)
{
    TRY(vendor_enter(name));
    gemmlet_device *device;
    double start = now();
    TRY(gemmlet_open(name, &device));
    double open_seconds = now() - start, product_seconds = 0;

    struct check *check = NULL;
    gemmlet_status status = create_check(device, &check);
    if (status == GEMMLET_OK)
        status = time_first_product(device, check, &product_seconds);
    if (status == GEMMLET_OK)
        printf("%.9f %.9f\n", open_seconds, product_seconds);
    check_destroy(check);
    gemmlet_close(device);
    return status;
}

/* Runs this program again, since only a new process has a first product. */
static gemmlet_status ask_new_process(const char *device, double *open_seconds, double *product_seconds)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(GEMMLET_ERROR_FILE, "cannot make a pipe: %m");
    char *const words[] = {"gemmlet-bench", LATENCY_CHILD_WORD, (char *)device, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child;
    int error = posix_spawn(&child, "/proc/self/exe", &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    char reply[128] = "";
    int ending = -1;
    bool replied = !error && waitpid(child, &ending, 0) == child && ending == 0 &&
                   read(ends[0], reply, sizeof reply - 1) > 0;
    close(ends[0]);
    if (!replied)
        return FAIL(GEMMLET_ERROR_DRIVER, "the new process failed: %s",
                    error ? strerror(error) : "see its message");
    char *rest;
    *open_seconds = strtod(reply, &rest);
    *product_seconds = strtod(rest, NULL);
    return GEMMLET_OK;
}

static void first_product(struct bench_state *state, void *context)
{
    struct latency *latency = context;
    const gemmlet_device_info *info = &latency->timer->info;
    char device[sizeof info->name + sizeof info->target]; /* with the target, which may have been forced */
    snprintf(device, sizeof device, "%s:%s", info->emulated ? "emu" : info->name, info->target);

    double opens[PROCESSES], products[PROCESSES], totals[PROCESSES];
    for (int i = 0; i < PROCESSES; i++) {
        if (ask_new_process(device, &opens[i], &products[i]) != GEMMLET_OK) {
            fail(state, latency);
            return;
        }
        totals[i] = opens[i] + products[i];
    }
    double seconds = timing_summarise(totals, PROCESSES).seconds;
    bench_counter(state, "gemmlet_us", seconds * 1e6);
    bench_counter(state, "open_us", timing_summarise(opens, PROCESSES).seconds * 1e6);
    bench_counter(state, "product_us", timing_summarise(products, PROCESSES).seconds * 1e6);
    bench_report(state, seconds, "");
}

/* ---- Each call ---- */

struct calls {
    const struct timer *timer;
    bool keep_context;
    gemmlet_args args;
    void *empty_kernel; /* NULL except on CUDA */
    char config[GEMMLET_CONFIG_SIZE];
    struct timing ours, bare;
};

static bool is_cuda(const struct timer *timer)
{
    return strncmp(timer->info.name, "cuda", 4) == 0;
}

/* Gives the time of one call, and leaves the queue empty. */
static gemmlet_status time_batch(const struct calls *calls, bool bare, double *seconds)
{
    const struct timer *timer = calls->timer;
    int count = timer->info.emulated ? 1 : BATCH_CALLS;
    TRY(bare || calls->keep_context ? vendor_enter(timer->info.name) : vendor_leave());
    double start = now();
    for (int i = 0; i < count; i++)
        TRY(bare ? vendor_launch(calls->empty_kernel, timer->stream)
                 : gemmlet_gemm(timer->device, 1, 0, &calls->args));
    *seconds = (now() - start) / count;
    return gemmlet_sync(timer->device, timer->stream);
}

static gemmlet_status time_calls(struct calls *calls, struct check *check)
{
    const struct timer *timer = calls->timer;
    calls->args = check_args(check);
    calls->args.stream = timer->stream;
    calls->args.flags = timer->flags | GEMMLET_NO_SCRATCH;
    TRY(gemmlet_chosen_config(timer->device, 1, &calls->args, calls->config));
    TRY(gemmlet_gemm(timer->device, 1, 0, &calls->args));
    TRY(gemmlet_sync(timer->device, timer->stream));
    TRY(vendor_enter(timer->info.name));
    if (is_cuda(timer))
        TRY(vendor_load_empty_kernel(&calls->empty_kernel));

    double ours[BATCHES], bare[BATCHES] = {0};
    int batches = timer->info.emulated ? 3 : BATCHES;
    for (int i = 0; i < batches; i++) {
        TRY(time_batch(calls, false, &ours[i]));
        if (calls->empty_kernel) /* last, which leaves the context current for the peer */
            TRY(time_batch(calls, true, &bare[i]));
    }
    calls->ours = timing_summarise(ours, batches);
    calls->bare = timing_summarise(bare, batches);
    return run_check(check); /* last, because OpenBLAS's threads spin for a while after their work */
}

static void report_calls(struct bench_state *state, struct latency *latency, bool keep_context)
{
    struct calls calls = {.timer = latency->timer, .keep_context = keep_context};
    struct check *check = NULL;
    if (create_check(latency->timer->device, &check) != GEMMLET_OK ||
        time_calls(&calls, check) != GEMMLET_OK) {
        fail(state, latency);
    } else {
        bench_counter(state, "gemmlet_us", calls.ours.seconds * 1e6);
        bench_counter(state, "spread_pct", calls.ours.spread * 100);
        if (calls.empty_kernel) {
            bench_counter(state, "bare_launch_us", calls.bare.seconds * 1e6);
            bench_counter(state, "extra_us", (calls.ours.seconds - calls.bare.seconds) * 1e6);
        }
        bench_report(state, calls.ours.seconds, calls.config);
    }
    check_destroy(check);
}

static void call_with_context(struct bench_state *state, void *context)
{
    report_calls(state, context, true);
}

static void call_without_context(struct bench_state *state, void *context)
{
    report_calls(state, context, false);
}

void latency_register(struct latency *latency)
{
    bench_register("latency/first_product", first_product, latency);
    bench_register("latency/call", call_with_context, latency);
    if (is_cuda(latency->timer))
        bench_register("latency/call_without_context", call_without_context, latency);
}
