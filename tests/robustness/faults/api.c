/* The scenarios of gemmlet.h. Each sets up, acts while a call fails, and then acts again with no failure. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/emu/machine.h"
#include "core/arithmetic.h"
#include "core/file.h"
#include "core/status.h"
#include "gemm/module/kernels.h"
#include "tests/robustness/faults/bench.h"
#include "tools/common/catalogue.h"

enum { MOST_THREADS = 512, LARGE_BYTES = 16 << 20 };

struct scenario {
    const char *name;
    void (*set_up)(void);
    gemmlet_status (*act)(void);
    void (*judge)(gemmlet_status status); /* after each act, if there is more to check than the status */
};

static gemmlet_device *device;
static struct product product;
static char config[GEMMLET_CONFIG_SIZE];
static void *memory, *stream;
static int64_t groups;

static void open_device(void)
{
    CHECK_OK(gemmlet_open(device_name, &device));
    watch(device);
}

/* ---- Devices and memory ---- */

static gemmlet_status open_and_close(void)
{
    gemmlet_device *opened;
    gemmlet_device_info info;
    gemmlet_status status = gemmlet_open(device_name, &opened);
    CHECK(!opened == (status != GEMMLET_OK));
    if (opened) {
        CHECK_OK(gemmlet_describe(opened, &info));
        expect_usual("the device's description", &info, sizeof info);
    }
    gemmlet_close(opened);
    return status;
}

static gemmlet_device_info listed[32];
static size_t listed_count;

static gemmlet_status list(void)
{
    return gemmlet_list_devices(listed, COUNT_OF(listed), &listed_count);
}

/* The GPUs of a driver that does not start are left out, but not for ever. */
static void judge_list(gemmlet_status status)
{
    static int acts;
    for (size_t i = 0; i < listed_count && status == GEMMLET_OK; i++)
        expect_usual("a device in the list", &listed[i], sizeof *listed);
    if (++acts == 2)
        CHECK(listed_count == ARCH_TARGET_COUNT + (gpu_double ? MODEL_DEVICES : 0));
}

static gemmlet_status copy_through(size_t bytes)
{
    void *buffer;
    char text[8] = "";
    gemmlet_status status = gemmlet_alloc(device, bytes, &buffer);
    CHECK(!buffer == (status != GEMMLET_OK));
    status = status ? status : gemmlet_upload(device, buffer, "gemmlet", sizeof text);
    status = status ? status : gemmlet_sync(device, NULL);
    status = status ? status : gemmlet_download(device, text, buffer, sizeof text);
    CHECK(status != GEMMLET_OK || strcmp(text, "gemmlet") == 0);
    gemmlet_free(device, buffer);
    return status;
}

static gemmlet_status use_memory(void)
{
    TRY(copy_through(8));
    return copy_through(LARGE_BYTES);
}

/* ---- Products ---- */

/* Forces the catalogue's smallest tile of the target's own family, with `more` settings. */
static void force(enum arch_type type, int limbs, const char *more)
{
    const struct built_in_line *lines = device->lines;
    int count = device->line_count;
    const struct config *best = NULL;
    for (const struct built_in_line *item = lines; item < lines + count; item++) {
        const struct config *c = &item->config;
        if (item->general && (item->types >> type & 1) && c->limbs == limbs && !c->gated && is_dense(c) &&
            c->family <= FAMILY_WARPGROUP && (!best || c->tile_m * c->tile_n < best->tile_m * best->tile_n))
            best = c;
    }
    CHECK(best);
    config_format(best, config);
    snprintf(config + strlen(config), sizeof config - strlen(config), "%s", more);
    product.args.config = config;
}

static void plain(void)
{
    open_device();
    product = product_create(device, GEMMLET_F16, 16, 8, 32);
}

static void split(void)
{
    open_device();
    product = product_create(device, GEMMLET_F16, 8, 8, 256);
    force(ARCH_F16, 1, ",split=2");
}

/* The product would take scratch memory. Only the doubles can lack it. */
static void without_pools(void)
{
    size_t bytes;
    open_device();
    product = product_create(device, GEMMLET_F16, 8, 8, 1 << 18);
    CHECK(gemmlet_prepare(device, 1, &product.args, &bytes) == GEMMLET_OK && bytes > 0);
    gpu_double->lacks_pools = true;
}

/* The workspace holds one tile's rows of A, but not two. */
static void in_panels(void)
{
    enum { BYTES = 6 << 10 };
    open_device();
    product = product_create(device, GEMMLET_F16, 129, 8, 32);
    force(ARCH_F16, 1, arch_target_describe(device->target).features & ARCH_WARPGROUPS ? "" : ",pack=1");
    CHECK_OK(gemmlet_alloc(device, BYTES, &memory));
    product.args.workspace = memory;
    product.args.workspace_size = BYTES;
}

static void limbs(void)
{
    open_device();
    product = product_create(device, GEMMLET_F32, 8, 8, 64);
    product.args.precision = GEMMLET_PRECISION_SPLIT;
    force(ARCH_F32, 2, "");
}

/* The groups share B, so C is the plain product's. */
static void grouped(void)
{
    static const int32_t ends[] = {5, 5, 16};
    plain();
    CHECK_OK(gemmlet_alloc(device, sizeof ends, &memory));
    CHECK_OK(gemmlet_upload(device, memory, ends, sizeof ends));
    product.args.group_axis = GEMMLET_AXIS_M;
    product.args.group_ends = memory;
    groups = COUNT_OF(ends);
}

static void captured(void)
{
    split();
    CHECK_OK(device->arch->driver->stream_create(device->arch, &stream));
    product.args.stream = stream;
}

static gemmlet_status multiply(void)
{
    return gemmlet_gemm(device, 1, 1, &product.args);
}

static gemmlet_status multiply_groups(void)
{
    return gemmlet_gemm_batched(device, groups, 1, 1, &product.args);
}

/* The calls round the product are the program's own, and so do not fail. */
static gemmlet_status multiply_in_capture(void)
{
    const struct arch_driver *driver = device->arch->driver;
    void *graph;
    pause_faults(true);
    CHECK_OK(driver->capture_begin(device->arch, stream));
    pause_faults(false);
    gemmlet_status status = multiply();
    pause_faults(true);
    CHECK_OK(driver->capture_end(device->arch, stream, &graph));
    if (status != GEMMLET_ERROR_DRIVER)
        CHECK_OK(driver->graph_launch(device->arch, stream, graph));
    driver->graph_destroy(device->arch, graph);
    pause_faults(false);
    return status;
}

/* Only GEMMLET_ERROR_DRIVER may leave C changed, and the message says if an earlier launch did. */
static void judge_product(gemmlet_status status)
{
    const char *said = strstr(gemmlet_last_error(), "of C is already written");
    if (status == GEMMLET_OK) {
        expect_usual("the number of launches", &writes, sizeof writes);
        product.done++;
    } else if (status == GEMMLET_ERROR_DRIVER) {
        CHECK(said ? writes > 0 && !strstr(said + 1, "of C is already written") : writes <= !gpu_double);
        product_reset(&product);
    } else {
        CHECK(writes == 0 && !said);
    }
    product_check(&product);
    writes = 0;
}

static void judge_launches(gemmlet_status status)
{
    CHECK(status != GEMMLET_OK || writes > 1);
    judge_product(status);
}

/* ---- Compiling ---- */

static void unbuilt(void)
{
    plain();
    product.args.config = UNBUILT;
}

static void on_disk(void)
{
    unbuilt();
    gemmlet_device *earlier;
    CHECK_OK(gemmlet_open(device_name, &earlier));
    CHECK_OK(gemmlet_prepare(earlier, 1, &product.args, NULL));
    gemmlet_close(earlier);
}

static void own_epilogue(void)
{
    unbuilt();
    product.args.epilogue_source = IDENTITY_EPILOGUE;
}

static gemmlet_status prepare(void)
{
    size_t bytes;
    char chosen[GEMMLET_CONFIG_SIZE];
    TRY(gemmlet_prepare(device, 1, &product.args, &bytes));
    expect_usual("the workspace's size", &bytes, sizeof bytes);
    TRY(gemmlet_chosen_config(device, 1, &product.args, chosen));
    expect_usual("the configuration", chosen, strlen(chosen));
    return GEMMLET_OK;
}

static void judge_prepared(gemmlet_status status)
{
    glob_t left;
    CHECK(glob("gemmlet-*", 0, NULL, &left) == GLOB_NOMATCH &&
          glob("gemmlet/*.*", 0, NULL, &left) == GLOB_NOMATCH);
    if (status == GEMMLET_OK) {
        CHECK_OK(multiply());
        judge_product(GEMMLET_OK);
    }
}

/* ---- Tuning and the log ---- */

static void tuning_file(void)
{
    plain();
    product_write_tuning(device, "a.tuning");
}

static gemmlet_status load_tuning(void)
{
    return gemmlet_load_tuning(device, "a.tuning");
}

/* A file that is refused changes nothing. The choice of kernel never depends on how much memory is free,
 * though an entry is skipped, with its reason, if the compiler or the driver fails otherwise. */
static void judge_tuning(gemmlet_status status)
{
    static int acts;
    char report[4096], chosen[GEMMLET_CONFIG_SIZE];
    size_t length;
    CHECK_OK(gemmlet_tuning_report(device, report, sizeof report, &length));
    CHECK_OK(gemmlet_chosen_config(device, 1, &product.args, chosen));
    bool tuned = strcmp(chosen, UNBUILT) == 0, may_skip = ++acts == 1 && disarm() == FAULT_OTHER;
    if (status != GEMMLET_OK)
        CHECK(!tuned && length == 0);
    else
        CHECK(strstr(report, "a.tuning:2: ") && (tuned || (may_skip && strstr(report, "a.tuning:3: "))));
}

static void logged(void)
{
    plain();
    CHECK(setenv("GEMMLET_LOG", "log.csv", 1) == 0);
}

/* On a handle of its own, which opens the log and flushes it. */
static gemmlet_status log_product(void)
{
    gemmlet_device *logging;
    TRY(gemmlet_open(device_name, &logging));
    pause_faults(true);
    struct product own = product_create(logging, GEMMLET_F16, 16, 8, 32);
    own.args.config = UNBUILT;
    CHECK_OK(gemmlet_prepare(logging, 1, &own.args, NULL));
    pause_faults(false);
    gemmlet_status status = gemmlet_gemm(logging, 1, 1, &own.args);
    product_destroy(&own);
    gemmlet_close(logging);
    return status;
}

/* The file is whole at every moment, and the next handle starts a log that has stopped. */
static void judge_log(gemmlet_status status)
{
    static int acts;
    struct file_text log;
    (void)status;
    file_read("log.csv", SIZE_MAX, &log);
    CHECK(log.bytes == 0 || (strncmp(log.data, "type,", 5) == 0 && log.data[log.bytes - 1] == '\n'));
    CHECK(++acts == 1 || (log.bytes > 0 && strstr(log.data, "\nf16,f32,")));
    free(log.data);
}

/* ---- A scenario ---- */

static void check_status(gemmlet_status status, enum fault fault)
{
    const char *message = gemmlet_last_error();
    CHECK(status == GEMMLET_OK || (fault != FAULT_NONE && *message && status != GEMMLET_ERROR_ARGUMENT));
    if (fault == FAULT_MEMORY && status != GEMMLET_OK && status != GEMMLET_ERROR_MEMORY)
        CHECK(status == GEMMLET_ERROR_DRIVER ? writes > 0 || (!gpu_double && strstr(message, ", thread "))
                                             : strstr(message, "did not start") != NULL);
}

static void run_scenario(const void *context)
{
    const struct scenario *scenario = context;
    if (scenario->set_up)
        scenario->set_up();
    status_set_message("%s", "");
    arm();
    gemmlet_status status = scenario->act();
    check_status(status, disarm());
    check_driver();
    if (scenario->judge)
        scenario->judge(status);

    CHECK_OK(scenario->act());
    if (scenario->judge)
        scenario->judge(GEMMLET_OK);

    if (stream)
        device->arch->driver->stream_destroy(device->arch, stream);
    gemmlet_free(device, memory);
    product_destroy(&product);
    gemmlet_close(device);
    check_driver_at_end();
    CHECK(!gpu_double || (gpu_double->live_objects == 0 && gpu_double->retained_contexts == 0));
}

/* One warp, whose stacks the emulator has yet to map. */
static void first_launch(void)
{
    unbuilt();
    CHECK_OK(gemmlet_prepare(device, 1, &product.args, NULL));
}

static int fails(const struct scenario *scenario)
{
    return !fail_each_call(scenario->name, run_scenario, scenario);
}

int fail_api_calls(void)
{
    static const struct scenario first = {"the first launch", first_launch, multiply, judge_product};
    static const struct scenario log = {"the log", logged, log_product, judge_log};
    static const struct scenario poolless = {"a device without pools", without_pools, multiply,
                                             judge_product};
    static const struct scenario scenarios[] = {
        {"opening and closing", NULL, open_and_close, NULL},
        {"listing", NULL, list, judge_list},
        {"memory", open_device, use_memory, NULL},
        {"a product", plain, multiply, judge_product},
        {"a split k", split, multiply, judge_product},
        {"packing in panels", in_panels, multiply, judge_launches},
        {"limbs", limbs, multiply, judge_launches},
        {"groups", grouped, multiply_groups, judge_product},
        {"a capture", captured, multiply_in_capture, judge_product},
        {"compiling", unbuilt, prepare, judge_prepared},
        {"the disk cache", on_disk, prepare, judge_prepared},
        {"an epilogue", own_epilogue, prepare, judge_prepared},
        {"a tuning file", tuning_file, load_tuning, judge_tuning},
    };
    int failed = gpu_double ? fails(&poolless) : fails(&first) + fails(&log);
    if (!gpu_double) /* so that the other scenarios find their stacks mapped */
        emu_fibers_return(emu_fibers_take(MOST_THREADS));
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        failed += fails(&scenarios[i]);
    return failed;
}
