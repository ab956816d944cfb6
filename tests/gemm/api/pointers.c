/* Batches whose matrices are found through arrays of pointers in device memory. */
#include "tests/support/suite/suite.h"

/* With aligned lines, only the entries' offsets spoil the alignment; a promise says nothing of the lines. */
static void every_launch(void)
{
    for (int i = 0; i < 4; i++) {
        struct check_spec spec = small_spec(this_test->type);
        spec.count = draw(i < 2 ? 4 : 1, 5);
        spec.batch = i % 2 ? CHECK_ALIGNED_POINTERS : CHECK_POINTERS;
        if (i < 2)
            align_spec(&spec, ALIGNED, ALIGNED);
        else
            add_terms(&spec, draw_terms() | WITH_ADDEND | WITH_SAVE_Z | (draw(0, 1) ? WITH_GATE : 0));
        check_launches(&spec);
        check_product(&spec, (struct call){.flags = GEMMLET_NO_SCRATCH});
    }
}

static void use_pointers(struct check_spec *spec)
{
    spec->count = draw(2, sized(5, 3));
    spec->batch = CHECK_POINTERS;
    add_terms(spec, draw(0, 1) ? UNGATED_TERMS : draw_terms() | WITH_GATE);
}

static void panels(void)
{
    for (int i = 0; i < 3; i++)
        check_panels(i == 0 && device_takes(ARCH_I8) ? ARCH_I8 : ARCH_BF16, use_pointers);
}

/* Blocks go from entry to entry, and a GPU's batch is longer than a grid's second dimension. */
static void many_entries(void)
{
    for (enum check_batch batch = CHECK_POINTERS; batch <= CHECK_ALIGNED_POINTERS; batch++) {
        struct check_spec spec = plain_spec(GEMMLET_F16, 8, 16, 8);
        spec.count = sized(65537, 70);
        spec.batch = batch;
        spec.beta = 1;
        check_every_way(&spec, (struct call){0}, false);
    }
}

/* With a ragged k, neither input is multicast, so nothing holds a cluster's blocks in step. */
static void a_cluster_that_shares_nothing(void)
{
    struct config config;
    MUST(config_parse("warpgroup:tile=64x64x64,warps=4x1,stages=2,cluster=2x4x1", &config));
    if (!device_has(ARCH_WARPGROUPS))
        skip();
    for (int i = 0; i < 4; i++) {
        struct check_spec spec = plain_spec(GEMMLET_F16, 72, 200, 64 * draw(100, 120) + 8);
        spec.a.layout = GEMMLET_COL_MAJOR;
        spec.b.layout = GEMMLET_ROW_MAJOR;
        spec.count = 2;
        spec.batch = CHECK_ALIGNED_POINTERS;
        check_with(&config, &spec, (struct call){.prepare = true});
    }
}

PATTERN(same_in_every_entry, (double)((row * 5 + column * 3) % 7 - 3))

/* The arrays hold NULL during the capture and before each replay. Pointers pass through the copying kernel as
 * subnormal doubles. */
static void arrays_written_by_a_kernel_in_a_capture(void)
{
    enum { COUNT = 6 };
    const struct arch_driver *driver = device->arch->driver;
    void *arrays[3][COUNT], *stream, *graph;
    void **ready = (void **)filled_memory(sizeof arrays, 0),
         **late = (void **)filled_memory(sizeof arrays, 0);
    void *zeros = filled_memory(COPY_ZEROS, 0);
    MUST(driver->stream_create(device->arch, &stream));
    for (enum check_batch batch = CHECK_POINTERS; batch <= CHECK_ALIGNED_POINTERS; batch++) {
        struct check_spec spec = plain_spec(GEMMLET_F16, 40, 24, 136);
        spec.count = COUNT;
        spec.batch = batch;
        spec.a.value = same_in_every_entry;
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        MUST(gemmlet_download(device, arrays[0], args.a.data, sizeof arrays[0]));
        MUST(gemmlet_download(device, arrays[1], args.b.data, sizeof arrays[1]));
        MUST(gemmlet_download(device, arrays[2], args.c.data, sizeof arrays[2]));
        for (int i = 0; i < COUNT; i++)
            arrays[0][i] = arrays[0][i - i % 3];
        MUST(gemmlet_upload(device, ready, arrays, sizeof arrays));
        args.a.data = late;
        args.b.data = late + COUNT;
        args.c.data = late + 2 * COUNT;
        args.stream = stream;

        struct launches launches = draw_launches(&spec);
        for (int i = 0; i < launches.count; i += (int)sized(1, 3)) {
            args.config = take_launch(&launches, i);
            MUST(driver->capture_begin(device->arch, stream));
            gemmlet_status status = copy_by_kernel(stream, late, ready, GEMMLET_F64, 3 * COUNT, zeros);
            if (status == GEMMLET_OK)
                status = gemmlet_gemm_batched(device, COUNT, 1, 0, &args);
            MUST(driver->capture_end(device->arch, stream, &graph));
            MUST(status);
            for (int replay = 0; replay < 2; replay++) {
                MUST(driver->graph_launch(device->arch, stream, graph));
                MUST(gemmlet_sync(device, stream));
                check_result(check, false);
                MUST(driver->fill(device->arch, NULL, late, 0, sizeof arrays));
                MUST(check_reset(check));
            }
            driver->graph_destroy(device->arch, graph);
        }
        check_destroy(check);
    }
    driver->stream_destroy(device->arch, stream);
    gemmlet_free(device, zeros);
    gemmlet_free(device, late);
    gemmlet_free(device, ready);
}

void add_pointer_tests(void)
{
    ADD_TYPED_TESTS("pointers", every_launch);
    ADD_TEST("pointers", panels);
    ADD_TEST("pointers", many_entries);
    ADD_TEST("pointers", a_cluster_that_shares_nothing);
    ADD_TEST("pointers", arrays_written_by_a_kernel_in_a_capture);
}
