/* The scratch memory of graphs: shared within one, reused after it, and all given back at close. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/robustness/stress/stress.h"

enum { PRODUCTS = 3 /* in a graph */, MIB = 1 << 20, MOST_SCRATCH = 128 * MIB, SLACK = 32 * MIB };

static void *capture(gemmlet_device *on, const gemmlet_args *args)
{
    void *graph;
    MUST(on->arch->driver->capture_begin(on->arch, args->stream));
    for (int i = 0; i < PRODUCTS; i++)
        MUST(gemmlet_gemm(on, 1, 0, args));
    MUST(on->arch->driver->capture_end(on->arch, args->stream, &graph));
    return graph;
}

static void expect_held(const char *when, int64_t before, int64_t least, int64_t most)
{
    int64_t held = device_bytes_in_use() - before;
    printf("%s: %lld MiB held\n", when, (long long)(held / MIB));
    if (held < least || held > most + SLACK)
        fault("that should be from %lld to %lld", (long long)(least / MIB), (long long)(most / MIB));
}

static void run_graphs(gemmlet_device *on, struct check *check, void *stream, int64_t before)
{
    void **graphs = calloc((size_t)options.count, sizeof *graphs);
    MUST(graphs ? GEMMLET_OK : GEMMLET_ERROR_MEMORY);
    gemmlet_args args = check_args(check);
    args.stream = stream;
    for (int64_t i = 0; i < options.count; i++)
        graphs[i] = capture(on, &args);
    for (int64_t i = 0; i < options.count; i++) {
        struct check_verdict verdict;
        MUST(check_reset(check));
        MUST(on->arch->driver->graph_launch(on->arch, stream, graphs[i]));
        MUST(gemmlet_sync(on, stream));
        MUST(check_sample(check, &verdict));
        if (!verdict.right)
            fault("graph %lld: %s", (long long)i, verdict.fault);
    }
    expect_held("with the graphs", before, MIB, options.count * MOST_SCRATCH);
    for (int64_t i = 0; i < options.count; i++)
        on->arch->driver->graph_destroy(on->arch, graphs[i]);
    free((void *)graphs);
}

void stress_graphs(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 8192, 8192, 4001); /* whose inputs are packed */
    struct check *check = make_check(&spec);
    void *stream;
    MUST(device->arch->driver->stream_create(device->arch, &stream));
    int64_t before = device_bytes_in_use();
    gemmlet_device *second;
    MUST(gemmlet_open(NULL, &second));
    for (int round = 0; round < 2; round++)
        run_graphs(second, check, stream, before);
    gemmlet_close(second);
    expect_held("after closing", before, -SLACK, 0);
    device->arch->driver->stream_destroy(device->arch, stream);
    check_destroy(check);
}
