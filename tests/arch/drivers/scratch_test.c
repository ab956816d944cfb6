/* A GPU's scratch memory, against a double of the vendor's library.
 * Usage: scratch_test cuda|hip */
#include "arch/driver.h"
#include "tests/arch/drivers/support.h"

enum { STREAMS = 6, MIB = 1 << 20 };

static const struct arch_driver *driver;
static struct model *seen;
static bool is_cuda;
static struct arch_device *device;
static void *streams[STREAMS];

static int open_device(void **state)
{
    (void)state;
    seen->current = 0;
    seen->lacks_pools = seen->is_busy = false;
    assert_ok(driver->open(0, &device));
    for (int i = 0; i < STREAMS; i++)
        assert_ok(driver->stream_create(device, &streams[i]));
    *seen->trace = *seen->misuse = '\0';
    return 0;
}

/* Closing gives everything back. */
static int close_device(void **state)
{
    (void)state;
    for (int i = 0; i < STREAMS; i++)
        driver->stream_destroy(device, streams[i]);
    driver->close(device);
    assert_string_equal(seen->misuse, "");
    assert_int_equal(seen->live_objects, 0);
    return 0;
}

/* The memory that a product on this stream would have. */
static void *use(void *stream, size_t bytes)
{
    void *memory = NULL;
    *seen->trace = '\0';
    assert_ok(driver->scratch_take(device, stream, bytes, &memory));
    assert_ok(driver->scratch_return(device, stream, memory));
    assert_null(strstr(seen->trace, "sync"));
    return memory;
}

/* A graph of two products. Sets `memory` to their scratch memory. */
static void *capture(size_t bytes, void **memory)
{
    void *graph = NULL;
    assert_ok(driver->capture_begin(device, streams[0]));
    *memory = use(streams[0], bytes);
    assert_ptr_equal(use(streams[0], bytes), *memory);
    assert_string_equal(seen->trace, "stream waits for event; record event on stream; ");
    assert_ok(driver->capture_end(device, streams[0], &graph));
    return graph;
}

static void streams_use_the_vendors_pool_only_on_cuda(void **state)
{
    (void)state;
    use(streams[0], 64);
    assert_string_equal(
        seen->trace,
        is_cuda ? "create pool; pool keeps 268435456; take 64 from pool on stream; return on stream; "
                : "create event 2; allocate 65536; record event on stream; ");
    use(NULL, 32);
    assert_string_equal(seen->trace, is_cuda
                                         ? "take 32 from pool on default stream; return on default stream; "
                                         : "record event on default stream; ");
}

static void without_a_pool_busy_streams_share_nothing(void **state)
{
    (void)state;
    seen->lacks_pools = seen->is_busy = true;
    void *first = use(streams[0], MIB), *second = use(streams[1], MIB), *nested = NULL;
    assert_ptr_not_equal(first, second);
    assert_null(strstr(seen->trace, "waits"));
    assert_ok(driver->scratch_take(device, streams[0], MIB / 2, &nested));
    assert_ptr_equal(nested, first);
    assert_ptr_not_equal(use(streams[0], MIB), first);
    assert_ok(driver->scratch_return(device, streams[0], nested));

    seen->is_busy = false;
    use(streams[2], MIB);
    assert_int_equal(seen->allocated_bytes, 3 * MIB);
}

static void idle_memory_beyond_the_bound_goes_at_a_wait(void **state)
{
    (void)state;
    seen->lacks_pools = seen->is_busy = true;
    for (int i = 0; i < STREAMS; i++)
        use(streams[i], (size_t)100 * MIB);
    assert_int_equal(seen->allocated_bytes, (size_t)STREAMS * 128 * MIB);
    seen->is_busy = false;
    driver->wait(device);
    assert_int_equal(seen->allocated_bytes, 256 * MIB);
}

/* The double counts an allocation node as a misuse. */
static void each_graph_has_ordinary_memory_of_its_own(void **state)
{
    (void)state;
    void *first = NULL, *second = NULL, *third = NULL;
    void *graphs[] = {capture(MIB, &first), capture(MIB, &second)};
    assert_ptr_not_equal(first, second);
    void *eager = use(streams[0], MIB);
    assert_true(eager != first && eager != second);

    driver->graph_destroy(device, graphs[0]);
    graphs[0] = capture(MIB, &third);
    assert_ptr_equal(third, is_cuda ? first : eager); /* HIP does not say when a graph is gone */
    driver->graph_destroy(device, graphs[0]);
    driver->graph_destroy(device, graphs[1]);
}

static void a_graph_may_outlive_the_device(void **state)
{
    (void)state;
    struct arch_device *lasting = device;
    void *memory = NULL;
    assert_ok(driver->open(0, &device));
    void *graph = capture(MIB, &memory);
    driver->close(device);
    assert_int_equal(seen->allocated_bytes, 0);
    device = lasting;
    driver->graph_destroy(device, graph);
}

static void graphs_keep_to_their_limit(void **state)
{
    (void)state;
    void *memory = NULL, *last = NULL;
    device->graph_scratch_limit = 3L * MIB;
    void *graph = capture((size_t)2 * MIB, &memory);
    assert_ok(driver->capture_begin(device, streams[0]));
    assert_fails(driver->scratch_take(device, streams[0], (size_t)2 * MIB, &memory), GEMMLET_ERROR_MEMORY,
                 "graph");
    use(streams[0], MIB);
    assert_ok(driver->capture_end(device, streams[0], &last));
    use(streams[0], (size_t)4 * MIB);
    driver->graph_destroy(device, graph);
    driver->graph_destroy(device, last);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_device, close_device)

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    is_cuda = strcmp(argv[1], "cuda") == 0;
    driver = is_cuda ? &arch_cuda_driver : &arch_hip_driver;
    seen = find_double(argv[1]);
    const struct CMUnitTest tests[] = {TEST(streams_use_the_vendors_pool_only_on_cuda),
                                       TEST(without_a_pool_busy_streams_share_nothing),
                                       TEST(idle_memory_beyond_the_bound_goes_at_a_wait),
                                       TEST(each_graph_has_ordinary_memory_of_its_own),
                                       TEST(a_graph_may_outlive_the_device),
                                       TEST(graphs_keep_to_their_limit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
