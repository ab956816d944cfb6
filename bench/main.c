/* gemmlet-bench: reads the options and the shapes, opens the device and its peer, and runs the benchmarks. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/latency.h"
#include "bench/products.h"
#include "bench/wrapper.h"
#include "tools/options/options.h"
#include "tools/peer/vendor.h"
#include "tools/tune/shapes.h"

enum { MAX_ROUNDS = 10000 };

extern const char bench_suite[]; /* the text of suite.csv */

static struct {
    const char *device;
    const char *out, *out_format; /* of Google Benchmark's file; `out` is empty if there is none */
    bool no_peer, quick, version;
    uint64_t flags;
    int64_t rounds;
    double replay_ms;
    struct method method;
} request = {.method = METHOD_DEFAULT};

static struct shape_source source = SHAPE_SOURCE_DEFAULT;
static struct products products;

static gemmlet_status add_config(const char *text, void *to)
{
    struct products *all = to;
    all->configs[all->config_count++] = text;
    return GEMMLET_OK;
}

static const struct option_spec options[] = {
    SHAPE_SOURCE_OPTIONS(source, "a shape list (default: the built-in suite)"),
    {"--device", "NAME", "such as cuda:0, hip:1 or emu (default: $GEMMLET_DEVICE, else a GPU)", option_text,
     (void *)&request.device},
    {"--config", "TEXT", "time this configuration too; may be repeated", add_config, &products},
    {"--no-peer", NULL, "leave out cuBLAS or rocBLAS", option_switch, &request.no_peer},
    {"--flags", "N", "bits of gemmlet_args.flags for every product: 1 is no scratch, 2 batch-invariant",
     option_bits, &request.flags},
    METHOD_OPTIONS(request.method),
    {"--quick", NULL, "fewer and shorter rounds, and a smaller sample to check", option_switch,
     &request.quick},
    {"--rounds", "N", "timed replays of each routine (default: 11)", option_positive, &request.rounds},
    {"--replay-ms", "X", "the length of a replay (default: 3)", option_real, &request.replay_ms},
    {"--version", NULL, "print the version", option_switch, &request.version},
    {0}};

static void print_help(void)
{
    puts("Usage: gemmlet-bench [options]\n\n"
         "Checks and times gemmlet beside the vendor's library on a list of shapes.\n\nOptions:");
    options_print(options, stdout);
    puts("\n--random also draws the type, beta and bias, unless an option gives them.\n\n"
         "Example:\n  gemmlet-bench -m 1,16,333 -n 4096 -k 4096 --layout nt\n"
         "  gemmlet-bench --random 500 --seed 7 --quick\n"
         "  gemmlet-bench --benchmark_filter='^(square|decode)/' --benchmark_out=results.json\n\n"
         "Google Benchmark's flags:");
    bench_print_flags();
}

/* Google Benchmark does not tell what it was asked for. Its flags override its variables. */
static const char *setting(int argc, char **argv, const char *flag, const char *variable, const char *usual)
{
    const char *value = getenv(variable);
    for (int i = 1; i < argc; i++)
        if (strncmp(argv[i], flag, strlen(flag)) == 0)
            value = argv[i] + strlen(flag);
    return value ? value : usual;
}

/* Leaves random shapes for later, since their sizes suit the device. */
static gemmlet_status read_request(int argc, char **argv, bool wants_csv)
{
    products.configs = (const char **)calloc(argc + 1, sizeof *products.configs);
    products.config_count = 1;
    if (!products.configs)
        return FAIL(GEMMLET_ERROR_MEMORY, "no memory for %d options", argc);
    TRY(options_parse(options, NULL, argc - 1, argv + 1));
    if (wants_csv)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "CSV needs the same counters on every line, so use the format json");
    if (request.flags > UINT32_MAX)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "--flags is %" PRIu64 ", but the limit is 2^32 - 1",
                    request.flags);
    if (request.flags & (GEMMLET_POINTER_ARRAYS | GEMMLET_ALIGNED_POINTERS))
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "--flags is %" PRIu64
                    ", but a shape list asks for arrays of pointers, in its column pointers",
                    request.flags);
    if (request.rounds > MAX_ROUNDS)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "--rounds is %" PRId64 ", but the limit is %d", request.rounds,
                    MAX_ROUNDS);
    if (request.replay_ms < 0)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "--replay-ms is %g, but it cannot be negative",
                    request.replay_ms);
    TRY(shapes_check(&source, true));
    if (source.list || source.random || shapes_are_sized(&source))
        return shapes_read(&source, &products.list);
    return shape_list_parse("suite.csv", bench_suite, &products.list);
}

static void describe_timer(const struct timer *timer)
{
    char text[256];
    bench_add_context("card", timer->info.model);
    bench_add_context("device", timer->info.name);
    bench_add_context("target", timer->info.target);
    bench_add_context("gemmlet_version", gemmlet_version());
    bench_add_context("peer", timer->peer ? timer->peer->name : "none");
    int version;
    if (strncmp(timer->info.name, "cuda", 4) == 0 && vendor_enter(timer->info.name) == GEMMLET_OK &&
        vendor_driver_version(&version) == GEMMLET_OK) {
        snprintf(text, sizeof text, "%d.%d", version / 1000, version / 10 % 100);
        bench_add_context("cuda_driver_version", text);
    }
    snprintf(text, sizeof text,
             "%s, %d rounds of %g ms, buffers rotated past %" PRId64 " MiB, flags %" PRIu32,
             method_spell(timer->method).text, timer->plan.rounds, timer->plan.replay_seconds * 1e3,
             timer->rotation_bytes >> 20, timer->flags);
    bench_add_context("method", text);
}

static gemmlet_status run_benchmarks(struct timer *timer, FILE *summary)
{
    timer->flags = (uint32_t)request.flags;
    if (request.quick)
        timer_hurry(timer);
    if (request.rounds)
        timer->plan.rounds = (int)request.rounds;
    if (request.replay_ms > 0)
        timer->plan.replay_seconds = request.replay_ms * 1e-3;
    if (!request.no_peer && peer_open(timer->device, &timer->peer) != GEMMLET_OK)
        fprintf(stderr, "gemmlet-bench: timing gemmlet alone: %s\n", gemmlet_last_error());
    describe_timer(timer);

    struct latency latency = {timer, false};
    products.timer = timer;
    if (source.random)
        TRY(shapes_draw(&source, true, timer->info.emulated, &products.list));
    TRY(products_register(&products));
    if (!source.random && !shapes_are_sized(&source))
        latency_register(&latency);
    int error = 0;
    if (bench_run(*request.out ? request.out_format : NULL, &error) == 0)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "no benchmark ran; --benchmark_list_tests lists their names");
    products_summarise(&products, summary);
    if (error)
        return FAIL(GEMMLET_ERROR_FILE, "--benchmark_out: cannot write %s: %s", request.out, strerror(error));
    if (products.failed || latency.failed)
        return FAIL(GEMMLET_ERROR_DRIVER, "a benchmark failed or gave a wrong result");
    return GEMMLET_OK;
}

static gemmlet_status serve_request(FILE *summary)
{
    if (request.version) {
        printf("gemmlet-bench %s\n", gemmlet_version());
        return GEMMLET_OK;
    }
    struct timer timer;
    TRY(timer_open(request.device, request.method, &timer));
    gemmlet_status status = run_benchmarks(&timer, summary);
    timer_close(&timer);
    return status;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], LATENCY_CHILD_WORD) == 0)
        return program_exit_code("gemmlet-bench", latency_print_first_product(argv[2]));
    const char *format = setting(argc, argv, "--benchmark_format=", "BENCHMARK_FORMAT", "console");
    request.out = setting(argc, argv, "--benchmark_out=", "BENCHMARK_OUT", "");
    request.out_format = setting(argc, argv, "--benchmark_out_format=", "BENCHMARK_OUT_FORMAT", "json");
    bool wants_csv = strcmp(format, "csv") == 0 || strcmp(request.out_format, "csv") == 0;
    bench_initialize(&argc, argv, print_help);
    gemmlet_status status = read_request(argc, argv, wants_csv);
    if (status == GEMMLET_OK)
        status = serve_request(strcmp(format, "console") == 0 ? stdout : stderr);
    products_free(&products);
    return program_exit_code("gemmlet-bench", status);
}
