/* Each function of a GPU's host driver, against a double of the vendor's library.
 * Usage: driver_test cuda|hip */
#include "arch/driver.h"
#include "core/arithmetic.h"
#include "tests/arch/drivers/support.h"

static const struct arch_driver *driver;
static struct model *seen;
static bool is_cuda;

/* Tests work on device 1 while the caller has another, or with CUDA none. */
static struct arch_device *device;
static int callers_device;

static const struct arch_image image = {
    .name = "product", .code = "code", .code_bytes = 5, .threads = 256, .shared_bytes = 60000};

/* Checks the calls since the last time, and that they left the thread as it was. */
static void assert_calls(const char *expected)
{
    assert_string_equal(seen->misuse, "");
    assert_string_equal(seen->trace, expected);
    assert_int_equal(seen->current, callers_device);
    assert_int_equal(seen->capture_mode, 0);
    *seen->trace = '\0';
}

static int open_device(void **state)
{
    (void)state;
    seen->current = callers_device = is_cuda ? MODEL_NO_DEVICE : 0;
    seen->clock_queries = seen->switches = 0;
    *seen->trace = *seen->misuse = '\0';
    return driver->open(1, &device);
}

static int close_device(void **state)
{
    (void)state;
    driver->close(device);
    assert_string_equal(seen->misuse, "");
    assert_int_equal(seen->current, callers_device);
    assert_int_equal(seen->live_objects, 0);
    assert_int_equal(seen->retained_contexts, 0);
    return 0;
}

static void opening_asks_for_nothing_slow(void **state)
{
    (void)state;
    assert_calls("");
    assert_int_equal(seen->clock_queries, 0);
    assert_int_equal(seen->retained_contexts, is_cuda);
    assert_ptr_equal(device->driver, driver);
    assert_int_equal(device->info.processors, 131);
}

static void closing_waits_first(void **state)
{
    (void)state;
    driver->close(device);
    assert_calls(is_cuda ? "sync device 1; release context 1; " : "sync device 1; ");
    assert_ok(driver->open(1, &device));
}

static void devices_are_described(void **state)
{
    (void)state;
    int count = 0;
    assert_ok(driver->count(&count));
    assert_int_equal(count, 2);
    struct arch_device_info info;
    assert_ok(driver->describe(0, &info));
    assert_int_equal(seen->retained_contexts, is_cuda); /* still only device 1's */
    assert_string_equal(info.name, is_cuda ? "cuda:0" : "hip:0");
    assert_string_equal(info.model, "Double 0");
    assert_string_equal(info.isa, is_cuda ? "sm_90" : "gfx90a");
    assert_int_equal(info.processors, 132);
    assert_int_equal(info.block_shared_bytes, (is_cuda ? 227 : 64) << 10);
    assert_int_equal(info.processor_shared_bytes, (is_cuda ? 228 : 64) << 10);
    assert_int_equal(info.reserved_shared_bytes, is_cuda ? 1024 : 0);
    assert_int_equal(info.processor_threads, 2048);
    assert_int_equal(info.max_blocks, is_cuda ? INT32_MAX : (1 << 22) - 1);
    assert_int_equal(info.memory_bytes, INT64_C(80) << 30);
    assert_int_equal(info.cache_bytes, 50 << 20);
    assert_true(info.clock_hertz == 1.98e9);
    assert_true(info.memory_bytes_per_second == 3.2e12);

    struct arch_device *other = NULL;
    assert_fails(driver->describe(-1, &info), GEMMLET_ERROR_NO_DEVICE, ":-1");
    assert_fails(driver->open(2, &other), GEMMLET_ERROR_NO_DEVICE, is_cuda ? "is cuda:1" : "is hip:1");
    assert_null(other);
}

static void each_gpu_runs_the_right_forms(void **state)
{
    (void)state;
    /* The targets that it runs, each as binary or portable code. */
    static const struct {
        int capability;
        const char *isa, *forms;
    } gpus[] = {{70, NULL, ""},
                {75, NULL, "sm_75:b "},
                {80, NULL, "sm_75:p sm_80:b "},
                {87, NULL, "sm_75:p sm_80:p "},
                {86, NULL, "sm_75:p sm_80:b "},
                {89, NULL, "sm_75:p sm_80:b sm_89:b "},
                {90, NULL, "sm_75:p sm_80:p sm_89:p sm_90a:b "},
                {91, NULL, "sm_75:p sm_80:p sm_89:p "},
                {100, NULL, "sm_75:p sm_80:p sm_89:p sm_100:b "},
                {101, NULL, "sm_75:p sm_80:p sm_89:p "},
                {103, NULL, "sm_75:p sm_80:p sm_89:p sm_100:b "},
                {110, NULL, "sm_75:p sm_80:p sm_89:p "},
                {121, NULL, "sm_75:p sm_80:p sm_89:p sm_120:b "},
                {0, "gfx1030", "gfx1030:b "},
                {0, "gfx950:sramecc+:xnack-", "gfx950:b "},
                {0, "gfx1102", "gfx1102:b "},
                {0, "gfx906:xnack-", "gfx906:b "},
                {0, "gfx90c", ""},
                {0, "gfx942:sramecc+:xnack-", "gfx942:b "},
                {0, "gfx1100", "gfx1100:b "},
                {0, "gfx1201", "gfx1201:b "}};
    const struct model before = *seen;
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        if (is_cuda != !gpus[i].isa)
            continue;
        seen->capability[0] = gpus[i].capability;
        seen->isa[0] = gpus[i].isa;
        struct arch_device_info info;
        assert_ok(driver->describe(0, &info));
        char forms[16 * ARCH_TARGET_COUNT] = "", *end = forms;
        for (int target = 0; target < ARCH_TARGET_COUNT; target++)
            if (info.runs[target])
                end += sprintf(end, "%s:%c ", arch_target_describe(target).name, "-bph"[info.runs[target]]);
        assert_string_equal(forms, gpus[i].forms);
    }
    seen->capability[0] = before.capability[0];
    seen->isa[0] = before.isa[0];
}

/* The double reports 2.5 GHz on 5120 bits, and 64 KiB of LDS, whatever the GPU. */
static void amd_gpus_have_their_own_memory_rate_and_lds(void **state)
{
    (void)state;
    static const struct {
        const char *isa;
        int transfers, lds_kib;
    } gpus[] = {{"gfx906", 2, 64},    {"gfx90a", 2, 64},    {"gfx942", 4, 64},   {"gfx950", 4, 160},
                {"gfx1030", 16, 128}, {"gfx1100", 16, 128}, {"gfx1201", 16, 128}};
    const char *before = seen->isa[0];
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        seen->isa[0] = gpus[i].isa;
        struct arch_device_info info;
        assert_ok(driver->describe(0, &info));
        assert_true(info.memory_bytes_per_second == 1.6e12 * gpus[i].transfers);
        assert_int_equal(info.processor_shared_bytes, gpus[i].lds_kib << 10);
    }
    seen->isa[0] = before;
}

static void the_callers_device_is_kept(void **state)
{
    (void)state;
    assert_int_equal(driver->current(), 0);
    for (int current = 0; current < 2; current++) {
        seen->current = callers_device = current;
        seen->switches = 0;
        assert_int_equal(driver->current(), current);
        assert_ok(driver->stream_sync(device, NULL));
        assert_calls("sync default stream; ");
        assert_int_equal(seen->switches != 0, current != 1);
        assert_int_equal(driver->is_current(device), current == 1);
        assert_calls("");
    }
}

static void memory_is_moved(void **state)
{
    (void)state;
    void *stream = NULL, *memory = NULL;
    assert_ok(driver->stream_create(device, &stream));
    assert_ok(driver->allocate(device, 16, &memory));
    assert_calls("create stream 1; allocate 16; ");
    assert_ok(driver->upload(device, memory, "abcdefg", 8));
    assert_calls("upload 8; sync default stream; ");
    assert_ok(driver->fill(device, stream, memory, 'x', 2));
    assert_ok(driver->copy(device, stream, (char *)memory + 8, memory, 8));
    assert_ok(driver->stream_sync(device, stream));
    assert_calls("fill 2 on stream; copy 8 on stream; sync stream; ");
    char text[8];
    assert_ok(driver->download(device, text, (char *)memory + 8, 8));
    assert_string_equal(text, "xxcdefg");
    driver->release(device, memory);
    driver->stream_destroy(device, stream);
    assert_calls("download 8; sync device 1; destroy memory; destroy stream; ");
}

static void pinned_memory_is_moved_in_stream_order(void **state)
{
    (void)state;
    void *stream = NULL, *memory = NULL, *pinned = NULL;
    assert_ok(driver->stream_create(device, &stream));
    assert_ok(driver->allocate(device, 8, &memory));
    assert_ok(driver->pinned_allocate(device, 16, &pinned));
    assert_calls("create stream 1; allocate 8; pin 16 0; ");
    memcpy(pinned, "abcdefg", 8);
    assert_ok(driver->pinned_upload(device, stream, memory, pinned, 8));
    assert_ok(driver->pinned_download(device, stream, (char *)pinned + 8, memory, 8));
    assert_calls("upload 8 on stream; download 8 on stream; ");
    assert_string_equal((char *)pinned + 8, "abcdefg");
    driver->pinned_release(device, pinned);
    assert_calls("destroy pinned memory; ");
    driver->release(device, memory);
    driver->stream_destroy(device, stream);
}

static void zeros_are_ready_on_return_even_in_a_capture(void **state)
{
    (void)state;
    void *stream = NULL, *zeros = NULL, *graph = NULL;
    assert_ok(driver->stream_create(device, &stream));
    assert_ok(driver->capture_begin(device, stream));
    *seen->trace = '\0';
    assert_ok(driver->allocate_zeros(device, 8, &zeros));
    assert_calls("allocate 8; create stream 1; fill 8 on stream; sync stream; destroy stream; ");
    assert_memory_equal(zeros, (char[8]){0}, 8);
    assert_ok(driver->capture_end(device, stream, &graph));
    driver->graph_destroy(device, graph);
    driver->release(device, zeros);
    driver->stream_destroy(device, stream);
}

static void events_give_seconds(void **state)
{
    (void)state;
    void *start = NULL, *end = NULL;
    double seconds = 0;
    assert_ok(driver->event_create(device, &start));
    assert_ok(driver->event_create(device, &end));
    assert_ok(driver->event_record(device, NULL, end));
    assert_ok(driver->event_seconds(device, start, end, &seconds));
    assert_float_equal(seconds, 1.5e-3, 1e-9);
    driver->event_destroy(device, start);
    driver->event_destroy(device, end);
    assert_calls("create event 0; create event 0; record event on default stream; sync event; elapsed; "
                 "destroy event; destroy event; ");
}

static void first_uses_work_in_a_capture(void **state)
{
    (void)state;
    void *stream = NULL, *scratch = NULL, *graph = NULL;
    struct arch_kernel *kernel = NULL;
    assert_ok(driver->stream_create(device, &stream));
    assert_ok(driver->capture_begin(device, stream));
    assert_calls("create stream 1; capture stream globally; ");

    int clusters = 0;
    assert_ok(driver->load(device, &image, &kernel));
    if (is_cuda)
        assert_ok(driver->resident_clusters(device, kernel, 2, &clusters));
    assert_ok(driver->scratch_take(device, stream, 64, &scratch));
    assert_ok(driver->scratch_return(device, stream, scratch));
    *seen->trace = '\0';

    assert_ok(driver->capture_end(device, stream, &graph));
    assert_ok(driver->graph_launch(device, NULL, graph));
    driver->graph_destroy(device, graph);
    assert_calls("end capture of stream; instantiate graph 0; destroy graph; "
                 "launch ready graph on default stream; destroy ready graph; ");
    driver->unload(device, kernel);
    driver->stream_destroy(device, stream);
}

static void kernels_are_launched(void **state)
{
    (void)state;
    struct arch_kernel *kernel = NULL;
    assert_ok(driver->load(device, &image, &kernel));
    assert_calls(is_cuda ? "load code; find product in module; allow 60000 shared; "
                         : "load code; find product in module; ");

    struct arch_launch launch = {.blocks = 12, .cluster = 1, .params = "parameters", .params_bytes = 11};
    seen->params_bytes = launch.params_bytes;
    assert_ok(driver->stream_create(device, &launch.stream));
    assert_ok(driver->launch(device, kernel, &launch));
    assert_calls("create stream 1; launch 12x1x1 of 256x1x1 with 60000 shared on stream; ");
    assert_string_equal((const char *)seen->params, "parameters");

    static const char *const attributes[] = {"", "cluster 4x1x1; ", "early 1; ", "cluster 4x1x1; early 1; "};
    for (int i = 1; i < 4; i++) {
        launch.cluster = i & 1 ? 4 : 0;
        launch.early = i & 2;
        char calls[128] = "";
        if (is_cuda) {
            assert_ok(driver->launch(device, kernel, &launch));
            snprintf(calls, sizeof calls, "%slaunch 12x1x1 of 256x1x1 with 60000 shared on stream; ",
                     attributes[i]);
        } else {
            assert_fails(driver->launch(device, kernel, &launch), GEMMLET_ERROR_UNSUPPORTED, "clusters");
        }
        assert_calls(calls);
    }
    driver->stream_destroy(device, launch.stream);
    driver->unload(device, kernel);
    assert_calls("destroy stream; destroy module; ");
}

/* Uses most of the driver, and stops at the first failure. */
static gemmlet_status use_everything(void)
{
    struct arch_device *other = NULL;
    gemmlet_status status = driver->open(1, &other);
    if (status != GEMMLET_OK)
        return status;
    void *memory = NULL, *stream = NULL, *event = NULL, *scratch = NULL, *graph = NULL;
    struct arch_kernel *kernel = NULL;
    char bytes[16] = "";
    double seconds = 0;
#define THEN(call) (status = status == GEMMLET_OK ? driver->call : status)
    THEN(allocate(other, sizeof bytes, &memory));
    THEN(stream_create(other, &stream));
    THEN(event_create(other, &event));
    THEN(upload(other, memory, bytes, sizeof bytes));
    THEN(fill(other, stream, memory, 0, 8));
    THEN(copy(other, stream, memory, (char *)memory + 8, 8));
    THEN(download(other, bytes, memory, sizeof bytes));
    THEN(event_record(other, stream, event));
    THEN(event_seconds(other, event, event, &seconds));
    THEN(capture_begin(other, stream));
    THEN(load(other, &image, &kernel));
    THEN(scratch_take(other, stream, 64, &scratch));
    THEN(launch(other, kernel,
                &(struct arch_launch){.stream = stream, .blocks = 1, .params = bytes, .params_bytes = 16}));
    THEN(capture_end(other, stream, &graph));
    THEN(graph_launch(other, stream, graph));
    THEN(stream_sync(other, stream));
#undef THEN
    assert_int_equal(status == GEMMLET_OK, seen->calls_until_failure > 0);

    seen->calls_until_failure = 0;
    if (seen->capturing)
        assert_ok(driver->capture_end(other, stream, &graph));
    if (scratch)
        assert_ok(driver->scratch_return(other, stream, scratch));
    if (graph)
        driver->graph_destroy(other, graph);
    if (kernel)
        driver->unload(other, kernel);
    if (event)
        driver->event_destroy(other, event);
    if (stream)
        driver->stream_destroy(other, stream);
    if (memory)
        driver->release(other, memory);
    driver->close(other);
    return status;
}

static void any_call_may_fail(void **state)
{
    (void)state;
    seen->params_bytes = 16;
    int failures = 0;
    for (;; failures++) {
        seen->calls_until_failure = failures + 1;
        gemmlet_status status = use_everything();
        *seen->trace = '\0';
        assert_calls("");
        assert_int_equal(seen->live_objects, 0);
        assert_int_equal(seen->retained_contexts, is_cuda);
        if (status == GEMMLET_OK)
            break;
        assert_fails(status, GEMMLET_ERROR_MEMORY,
                     is_cuda ? "CUDA_ERROR_OUT_OF_MEMORY" : "hipErrorOutOfMemory");
        assert_contains(gemmlet_last_error(), device->info.name);
    }
    assert_true(failures > 40);
}

static void clusters_are_counted(void **state)
{
    (void)state;
    struct arch_image small = image;
    small.shared_bytes = 48 << 10;
    struct arch_kernel *kernel = NULL;
    int count = 0;
    assert_ok(driver->load(device, &small, &kernel));
    assert_calls("load code; find product in module; ");
    assert_ok(driver->resident_clusters(device, kernel, 4, &count));
    assert_calls("cluster 4x1x1; occupancy of module with 256 threads and 49152 shared; ");
    assert_int_equal(count, 32);
    driver->unload(device, kernel);
}

static void tensors_are_mapped(void **state)
{
    (void)state;
    struct arch_tensor_map map;
    struct arch_tensor tensor = {.base = &map,
                                 .width = 1000,
                                 .lines = INT64_C(1) << 31,
                                 .planes = 3,
                                 .line_bytes = 8000,
                                 .plane_bytes = INT64_C(1) << 39,
                                 .box_width = 16,
                                 .box_lines = 256};
    for (tensor.element_bytes = 1; tensor.element_bytes <= 8; tensor.element_bytes *= 2) {
        tensor.swizzle = tensor.element_bytes == 1 ? 0 : 16 * tensor.element_bytes;
        assert_ok(driver->tensor_map(device, &tensor, &map));
        assert_int_equal(map.opaque[0], (uintptr_t)tensor.base);
        char calls[128];
        snprintf(
            calls, sizeof calls,
            "map 1000x2147483648x3x1 of u%d, strides 8000 549755813888 4294967296, box 16x256x1x1, swizzle %d; ",
            8 * tensor.element_bytes, tensor.swizzle);
        assert_calls(calls);
    }
    tensor.element_bytes = 4;
    tensor.swizzle = 64;
    tensor.rounds_to_tf32 = tensor.anywhere = true;
    assert_ok(driver->tensor_map(device, &tensor, &map));
    assert_int_equal(map.opaque[0], ARCH_TENSOR_ORIGIN);
    assert_calls(
        "map 1000x2147483648x268435456x33554432 of tf32, strides 8000 16 4294967296, box 16x256x1x1, "
        "swizzle 64; ");
    tensor.line_bytes = 8001;
    assert_fails(driver->tensor_map(device, &tensor, &map), GEMMLET_ERROR_DRIVER, "8001");
}

static void a_kernel_too_new_for_the_driver_gets_advice(void **state)
{
    (void)state;
    struct arch_image newer = image;
    newer.code = "new";
    struct arch_kernel *kernel = NULL;
    assert_fails(driver->load(device, &newer, &kernel), GEMMLET_ERROR_UNSUPPORTED,
                 "Unsupported .version 9.0");
    assert_contains(gemmlet_last_error(), "for CUDA 12.4");
    assert_null(kernel);
}

/* The new context's objects may have the old ones' handles, so none of those may reach the driver. */
static void a_destroyed_context_is_left_alone(void **state)
{
    (void)state;
    void *memory = NULL, *pinned = NULL, *stream = NULL, *scratch = NULL;
    struct arch_kernel *kernel = NULL;
    struct arch_device *fresh = NULL;
    assert_ok(driver->allocate(device, 8, &memory));
    assert_ok(driver->pinned_allocate(device, 8, &pinned));
    assert_ok(driver->stream_create(device, &stream));
    assert_ok(driver->scratch_take(device, stream, 8, &scratch));
    assert_ok(driver->load(device, &image, &kernel));
    assert_false(driver->is_lost(device));
    seen->reset(1);
    *seen->trace = '\0';
    assert_true(driver->is_lost(device));
    assert_ok(driver->open(1, &fresh));
    assert_true(driver->is_lost(device));
    assert_false(driver->is_lost(fresh));

    assert_fails(driver->launch(device, kernel, &(struct arch_launch){.blocks = 1}), GEMMLET_ERROR_DRIVER,
                 "open it again");
    driver->unload(device, kernel);
    driver->stream_destroy(device, stream);
    driver->pinned_release(device, pinned);
    driver->release(device, memory);
    driver->close(device);
    assert_calls("release context 1; ");
    device = fresh;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_device, close_device)

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    is_cuda = strcmp(argv[1], "cuda") == 0;
    driver = is_cuda ? &arch_cuda_driver : &arch_hip_driver;
    seen = find_double(argv[1]);
    const struct CMUnitTest both[] = {
        TEST(opening_asks_for_nothing_slow),
        TEST(closing_waits_first),
        TEST(devices_are_described),
        TEST(each_gpu_runs_the_right_forms),
        TEST(the_callers_device_is_kept),
        TEST(memory_is_moved),
        TEST(pinned_memory_is_moved_in_stream_order),
        TEST(zeros_are_ready_on_return_even_in_a_capture),
        TEST(events_give_seconds),
        TEST(first_uses_work_in_a_capture),
        TEST(kernels_are_launched),
        TEST(any_call_may_fail),
    };
    const struct CMUnitTest cuda[] = {
        TEST(clusters_are_counted),
        TEST(tensors_are_mapped),
        TEST(a_kernel_too_new_for_the_driver_gets_advice),
        TEST(a_destroyed_context_is_left_alone),
    };
    const struct CMUnitTest hip[] = {TEST(amd_gpus_have_their_own_memory_rate_and_lds)};
    return cmocka_run_group_tests(both, NULL, NULL) +
           (is_cuda ? cmocka_run_group_tests(cuda, NULL, NULL) : cmocka_run_group_tests(hip, NULL, NULL));
}
