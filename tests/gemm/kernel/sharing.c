/* Sharing the GPU: the tile queue, and a limit on the SMs. */
#include <stdlib.h>
#include <string.h>

#include "gemm/kernel/params.h"
#include "tests/support/suite/suite.h"

static struct watch {
    struct arch_driver driver;
    const struct arch_driver *real;
    int most_blocks;
    uint32_t *queue; /* of the latest launch of the warpgroup family */
} watch;

static gemmlet_status watch_launch(struct arch_device *on, const struct arch_kernel *kernel,
                                   const struct arch_launch *launch)
{
    watch.most_blocks = (int)max64(watch.most_blocks, launch->blocks);
    if (launch->params_bytes == sizeof(struct warpgroup_params))
        watch.queue = ((const struct warpgroup_params *)launch->params)->queue;
    return watch.real->launch(on, kernel, launch);
}

static void run_watched(const struct check_spec *spec, const gemmlet_args *args)
{
    watch = (struct watch){*device->arch->driver, device->arch->driver, 0, NULL};
    watch.driver.launch = watch_launch;
    device->arch->driver = &watch.driver;
    gemmlet_status status = enqueue_spec(device, spec, args);
    device->arch->driver = watch.real;
    MUST(status);
}

static struct check_spec queued_spec(int64_t rows, int64_t cols)
{
    struct check_spec spec =
        typed_spec(ARCH_BF16, rows * 64 - 3, cols * 64 - 8, (int64_t)8 * 64 + 8 * draw(0, 9));
    spec.fill = CHECK_RANDOM;
    align_spec(&spec, ALIGNED, ALIGNED);
    return spec;
}

static void check_queue_is_clear(void)
{
    assert_non_null(watch.queue);
    uint32_t *count = (uint32_t *)fetch_bytes(watch.queue, sizeof *count);
    assert_int_equal(*count, 0);
    free(count);
}

/* With few blocks, each goes round its slots several times. The bits are those of any other number of blocks.
 */
static void queued_tiles_are_right(void)
{
    static const char *const configs[] = {
        "warpgroup:tile=64x64x64,warps=4x1,stages=6",
        "warpgroup:tile=64x64x64,warps=4x1,stages=6,cluster=2x1x1",
        "warpgroup:tile=64x128x64,warps=4x1,stages=8,teams=2,lean=1,cluster=2x1x1,width=72",
        "warpgroup:tile=64x64x64,warps=4x1,stages=3,lean=1,cluster=1x2x1"};
    struct check_spec spec = queued_spec(sized(40, 4), sized(23, 5));
    struct check *check = make_check(&spec);
    gemmlet_args args = check_args(check);
    size_t bytes = (size_t)(spec.m - 1) * (size_t)args.c.ld * 2;
    unsigned char *first = NULL;
    args.config = configs[this_test->variation];
    for (args.sm_limit = 2; args.sm_limit <= sized(40, 4); args.sm_limit *= 2) {
        note("%s on %d SMs", args.config, (int)args.sm_limit);
        MUST(check_reset(check));
        run_watched(&spec, &args);
        MUST(gemmlet_sync(device, NULL));
        check_result(check, false);
        check_queue_is_clear();
        assert_int_equal(watch.most_blocks, min64(args.sm_limit, device->arch->info.processors));
        unsigned char *bits = fetch_bytes(args.c.data, bytes);
        assert_memory_equal(bits, first ? first : bits, bytes);
        free(first);
        first = bits;
    }
    free(first);
    check_destroy(check);
}

static void split_tiles_are_queued(void)
{
    struct check_spec spec = queued_spec(3, 3);
    struct check *check = make_check(&spec);
    gemmlet_args args = check_args(check);
    args.config = "warpgroup:tile=64x64x64,warps=4x1,stages=6,split=3";
    args.sm_limit = 2;
    run_watched(&spec, &args);
    MUST(gemmlet_sync(device, NULL));
    check_result(check, false);
    check_queue_is_clear();
    check_destroy(check);
}

/* A graph may run beside the stream that it was captured on, and beside another graph. */
static void a_captured_launch_has_its_own_queue(void)
{
    const struct arch_driver *driver = device->arch->driver;
    struct check_spec spec = queued_spec(2, 3);
    struct check *check = make_check(&spec);
    gemmlet_args args = check_args(check);
    args.config = "warpgroup:tile=64x64x64,warps=4x1,stages=6";
    args.sm_limit = 2;
    args.flags |= GEMMLET_NO_SCRATCH;
    MUST(driver->stream_create(device->arch, &args.stream));
    uint32_t *queues[4];
    void *graph = NULL;
    for (int i = 0; i < 4; i++) {
        MUST(i == 2 ? driver->capture_begin(device->arch, args.stream) : GEMMLET_OK);
        run_watched(&spec, &args);
        queues[i] = watch.queue;
    }
    MUST(driver->capture_end(device->arch, args.stream, &graph));
    assert_ptr_equal(queues[0], queues[1]);
    assert_true(queues[2] != queues[0] && queues[3] != queues[0] && queues[3] != queues[2]);
    for (int replay = 0; replay < 2; replay++) {
        MUST(gemmlet_sync(device, args.stream));
        MUST(check_reset(check));
        MUST(driver->graph_launch(device->arch, args.stream, graph));
        MUST(gemmlet_sync(device, args.stream));
        check_result(check, false);
        check_queue_is_clear();
    }
    driver->graph_destroy(device->arch, graph);
    driver->stream_destroy(device->arch, args.stream);
    check_destroy(check);
}

/* Only a target with persistent kernels can always keep to it. */
static void planned_products_keep_to_a_limit(void)
{
    for (int round = 0; round < sized(40, 6); round++) {
        struct check_spec spec = typed_spec(ARCH_F16, draw(1, sized(3000, 200)), draw(1, sized(3000, 200)),
                                            draw(1, sized(3000, 200)));
        align_spec(&spec, ALIGNED, ALIGNED);
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        args.sm_limit = draw(1, max64(device->arch->info.processors - 1, 1));
        note("%d SMs: %s", (int)args.sm_limit, describe_spec(&spec).text);
        run_watched(&spec, &args);
        MUST(gemmlet_sync(device, NULL));
        check_result(check, !emulated);
        if (device_has(ARCH_WARPGROUPS) && min64(min64(spec.m, spec.n), spec.k) > 1)
            assert_in_range(watch.most_blocks, 1, args.sm_limit);
        check_destroy(check);
    }
}

void add_sharing_tests(void)
{
    add_test(planned_products_keep_to_a_limit, "sharing/limit");
    if (!device_has(ARCH_WARPGROUPS))
        return;
    for (int i = 0; i < 4; i++)
        add_test(queued_tiles_are_right, "sharing/queue/%d", i)->variation = i;
    add_test(split_tiles_are_queued, "sharing/queue/split");
    add_test(a_captured_launch_has_its_own_queue, "sharing/queue/captured");
}
