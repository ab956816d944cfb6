/* Very many calls on ever-changing shapes, over which memory and the time for a call must stay flat. */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "gemm/module/kernels.h"
#include "tests/robustness/stress/stress.h"
#include "tools/common/catalogue.h"

enum { WINDOWS = 10, BURSTS = 200 /* in a window */, LONGEST = 768, MOST_ENTRIES = 3, SLACK = 16 };

/* How far each may grow. A pool grows by 32 MiB at a time. */
enum { HEAP_GROWTH = 128 << 10, RESIDENT_GROWTH = 4 << 20, POOL_GROWTH = 32 << 20 };
static const double most_slowing = 1.5;

struct reading {
    int64_t heap, resident, device; /* bytes in use */
    double seconds;                 /* for a call, in the fastest tenth of the bursts */
};

static int64_t resident_bytes(void)
{
    char text[128] = "", *second;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(text, sizeof text, file))
        fault("/proc/self/statm cannot be read");
    if (file)
        fclose(file);
    (void)strtoll(text, &second, 10);
    return strtoll(second, NULL, 10) * sysconf(_SC_PAGESIZE);
}

static gemmlet_args arguments_for(const struct check_spec *spec, int layouts)
{
    gemmlet_layout either[] = {GEMMLET_ROW_MAJOR, GEMMLET_COL_MAJOR};
    return (gemmlet_args){.m = spec->m,
                          .n = spec->n,
                          .k = spec->k,
                          .a = {.type = spec->a.type, .layout = either[layouts & 1]},
                          .b = {.type = spec->b.type, .layout = either[layouts >> 1 & 1]},
                          .c = {.type = spec->c.type, .layout = either[layouts >> 2]},
                          .precision = spec->precision};
}

/* A kernel's first use takes memory, once. */
static void load_every_kernel(void)
{
    const struct built_in_line *lines = device->lines;
    int count = device->line_count;
    for (const struct built_in_line *item = lines; item < lines + count; item++)
        for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++)
            for (int layouts = 0;
                 layouts < 4 && (item->types >> type & 1) && !item->config.gated && is_dense(&item->config);
                 layouts++) {
                struct check_spec spec = typed_spec(type, 256, 256, 256);
                struct config_text config = spell(&item->config);
                gemmlet_args args = arguments_for(&spec, layouts);
                args.config = config.text;
                args.precision = item->config.limbs > 1 ? GEMMLET_PRECISION_SPLIT : args.precision;
                gemmlet_status status = gemmlet_prepare(device, 1, &args, NULL);
                MUST(status == GEMMLET_ERROR_UNSUPPORTED ? GEMMLET_OK : status); /* too large for the GPU */
                args.activation = item->general ? GEMMLET_ACTIVATION_RELU : GEMMLET_ACTIVATION_NONE;
                MUST(status == GEMMLET_OK ? gemmlet_prepare(device, 1, &args, NULL) : GEMMLET_OK);
            }
}

static size_t array_bytes(void)
{
    return (size_t)MOST_ENTRIES * (LONGEST + SLACK) * (LONGEST + SLACK) * sizeof(double);
}

/* A third of the calls have a new problem, which must be planned. The rest take a recent one, whose plan may
 * have been evicted. */
static void seed_problem(void)
{
    static int64_t calls;
    int64_t newest = calls / 3, age = calls % 3 ? (int64_t)(random_at(0, (uint64_t)calls) % 1000) : 0;
    calls++;
    dice = (struct random){.seed = random_at((uint64_t)options.seed, (uint64_t)(newest - age))};
}

/* `zeros` has room for an input and then for C. */
static void call_once(char *zeros, void *stream)
{
    seed_problem();
    int64_t unit = draw(0, 1) ? 16 : 1, most = LONGEST >> draw(0, 3), count = draw(0, 7) ? 1 : MOST_ENTRIES;
    struct check_spec spec = typed_spec(draw_type(), round_up(draw(1, most), unit),
                                        round_up(draw(1, most), unit), round_up(draw(1, LONGEST), unit));
    gemmlet_args args = arguments_for(&spec, (int)draw(0, 7));
    args.a.data = args.b.data = zeros;
    args.c.data = zeros + array_bytes();
    args.a.stride = args.m * args.k;
    args.c.stride = args.m * args.n;
    args.stream = stream;
    if (draw(0, 3) == 0)
        args.bias_n = (gemmlet_vector){.data = zeros, .type = args.c.type};
    if (kernel_type(&spec) == ARCH_F32 && draw(0, 1))
        args.precision = GEMMLET_PRECISION_SPLIT;
    if (gemmlet_gemm_batched(device, count, 1, (double)draw(0, 1), &args) != GEMMLET_OK)
        fault("%s: %s", describe_spec(&spec).text, gemmlet_last_error());
}

static int compare_doubles(const void *x, const void *y)
{
    return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

static struct reading run_window(char *zeros, void *stream, int64_t burst)
{
    double times[BURSTS];
    for (int i = 0; i < BURSTS; i++) {
        double start = seconds_so_far();
        for (int64_t call = 0; call < burst; call++)
            call_once(zeros, stream);
        MUST(gemmlet_sync(device, stream));
        times[i] = (seconds_so_far() - start) / (double)burst;
    }
    qsort(times, BURSTS, sizeof times[0], compare_doubles);
    malloc_trim(0);
    struct mallinfo2 heap = mallinfo2();
    return (struct reading){(int64_t)(heap.uordblks + heap.hblkhd), resident_bytes(), device_bytes_in_use(),
                            times[BURSTS / 10]};
}

static void check_growth(const char *what, int64_t early, int64_t late, int64_t most)
{
    if (late - early > most)
        fault("%s grew by %" PRId64 " bytes, but may grow by %" PRId64, what, late - early, most);
}

static void check_a_product(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 65, 33, 1033);
    struct check *check = make_check(&spec);
    gemmlet_args args = check_args(check);
    struct check_verdict verdict;
    MUST(enqueue_spec(device, &spec, &args));
    MUST(check_all(check, &verdict));
    if (!verdict.right)
        fault("the product after them is wrong: %s", verdict.fault);
    check_destroy(check);
}

static gemmlet_status skip_launch(struct arch_device *on, const struct arch_kernel *kernel,
                                  const struct arch_launch *launch)
{
    (void)on, (void)kernel, (void)launch;
    return GEMMLET_OK;
}

void stress_endurance(void)
{
    const struct arch_driver *driver = device->arch->driver;
    struct arch_driver idle = *driver;
    idle.launch = skip_launch;
    if (emulated) {
        device->arch->driver = &idle;
        printf("The emulator skips the launches, so this measures the host's side alone\n");
    }
    void *stream;
    char *zeros = filled_memory(2 * array_bytes(), 0);
    MUST(driver->stream_create(device->arch, &stream));
    load_every_kernel();
    int64_t burst = divide_up(options.count, (int64_t)WINDOWS * BURSTS);
    struct reading readings[WINDOWS];
    printf("%10s %12s %12s %12s %8s\n", "calls", "heap", "resident", "device", "us/call");
    for (int i = 0; i < WINDOWS; i++) {
        expect_progress(burst * BURSTS * i);
        struct reading *now = &readings[i];
        *now = run_window(zeros, stream, burst);
        printf("%10" PRId64 " %12" PRId64 " %12" PRId64 " %12" PRId64 " %8.2f\n", burst * BURSTS * (i + 1),
               now->heap, now->resident, now->device, now->seconds * 1e6);
    }
    /* By the end of the second window the cache of plans is full. */
    const struct reading *early = &readings[1], *late = &readings[WINDOWS - 1];
    check_growth("the heap", early->heap, late->heap, HEAP_GROWTH);
    check_growth("resident memory", early->resident, late->resident, RESIDENT_GROWTH);
    check_growth("device memory", early->device, late->device, emulated ? 0 : POOL_GROWTH);
    double before = fmin(early[0].seconds, fmin(early[1].seconds, early[2].seconds));
    double after = fmin(late[0].seconds, fmin(late[-1].seconds, late[-2].seconds));
    if (after > most_slowing * before)
        fault("a call took %.2f us at first, and %.2f us at last", before * 1e6, after * 1e6);
    if (!still_filled(zeros, array_bytes(), 0))
        fault("an input was overwritten");
    device->arch->driver = driver;
    check_a_product();
    driver->stream_destroy(device->arch, stream);
    gemmlet_free(device, zeros);
}
