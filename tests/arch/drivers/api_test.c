/* The public API on machines that lack something, and on one with two GPUs. A driver starts once in a
 * process, so each run has one case.
 * Usage: api_test cuda|hip CASE [ARGUMENT] */
#include "core/arithmetic.h"
#include "tests/arch/drivers/support.h"

#include <stdbool.h>

static const char *vendor, *argument;
static bool is_cuda;

static gemmlet_status open_gpu(int index, gemmlet_device **device)
{
    char name[16];
    snprintf(name, sizeof name, "%s:%d", vendor, index);
    return gemmlet_open(name, device);
}

/* The vendor's GPUs are not listed, the emulator is, and opening one says what to do every time. */
static void assert_no_gpu(const char *cause, const char *advice)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        gemmlet_device *device = NULL;
        assert_fails(open_gpu(0, &device), GEMMLET_ERROR_NO_DEVICE, cause);
        assert_contains(gemmlet_last_error(), advice);
        assert_null(device);
        assert_ok(gemmlet_open("emu", &device));
        gemmlet_close(device);
    }
    gemmlet_device_info devices[64];
    size_t count = 0;
    assert_ok(gemmlet_list_devices(devices, COUNT_OF(devices), &count));
    assert_in_range(count, 1, COUNT_OF(devices));
    for (size_t i = 0; i < count; i++)
        assert_int_not_equal(strncmp(devices[i].name, vendor, strlen(vendor)), 0);
}

static void no_driver(void **state)
{
    (void)state;
    assert_no_gpu("is missing", "install");
}

static void old_driver(void **state)
{
    (void)state;
    assert_no_gpu("too old (it has no", "install");
}

static void broken_driver(void **state)
{
    (void)state;
    find_double(vendor)->start_result = 803;
    assert_no_gpu("did not start", "803");
}

/* Against the double, or with an argument against the real library. */
static void no_device(void **state)
{
    (void)state;
    if (!argument)
        find_double(vendor)->start_result = 100;
    assert_no_gpu("sees no", is_cuda ? "CUDA_VISIBLE_DEVICES" : "HIP_VISIBLE_DEVICES");
}

/* The argument is a target that the build lacks. */
static void unbuilt_target(void **state)
{
    (void)state;
    struct model *seen = find_double(vendor);
    seen->capability[0] = (int)strtol(argument + strlen("sm_"), NULL, 10);
    seen->isa[0] = argument;
    gemmlet_device *device = NULL;
    assert_fails(open_gpu(0, &device), GEMMLET_ERROR_UNSUPPORTED, "-DGEMMLET_ARCHS=");
    assert_contains(gemmlet_last_error(), argument);
    assert_int_equal(seen->retained_contexts, 0);
}

static void unknown_gpu(void **state)
{
    (void)state;
    struct model *seen = find_double(vendor);
    seen->capability[0] = 70;
    seen->isa[0] = "gfx803";
    gemmlet_device *device = NULL;
    assert_fails(open_gpu(0, &device), GEMMLET_ERROR_UNSUPPORTED, is_cuda ? "sm_70" : "gfx803");
    assert_int_equal(seen->retained_contexts, 0);
}

/* Needs kernels for sm_90a or gfx90a. The double refuses a launch with another device's kernel, or with
 * more shared memory than was allowed on this one. */
static void two_devices(void **state)
{
    (void)state;
    enum { SIZE = 2048, BYTES = 2 * SIZE * SIZE };
    struct model *seen = find_double(vendor);
    int callers_device = seen->current = is_cuda ? MODEL_NO_DEVICE : 0;
    gemmlet_type type = is_cuda ? GEMMLET_F16 : GEMMLET_BF16;
    gemmlet_device *devices[2];
    void *memory[2];
    for (int i = 0; i < 2; i++) {
        assert_ok(open_gpu(i, &devices[i]));
        assert_ok(gemmlet_alloc(devices[i], 2 * (size_t)BYTES, &memory[i]));
    }
    for (int turn = 0; turn < 4; turn++) {
        int i = turn % 2;
        gemmlet_input input = {.data = memory[i], .type = type, .layout = GEMMLET_ROW_MAJOR};
        gemmlet_output output = {
            .data = (char *)memory[i] + BYTES, .type = type, .layout = GEMMLET_ROW_MAJOR};
        gemmlet_args args = {.m = SIZE, .n = SIZE, .k = SIZE, .a = input, .b = input, .c = output};
        args.config = is_cuda ? "warpgroup:tile=128x256x64,warps=8x1,stages=4"
                              : "multistage:tile=128x128x64,warps=2x2,stages=2";
        seen->launched_shared_bytes[i] = 0;
        *seen->trace = '\0';
        assert_ok(gemmlet_gemm(devices[i], 1, 0, &args));
        assert_true(seen->launched_shared_bytes[i] > 48 << 10);
        assert_int_equal(strstr(seen->trace, "load") != NULL, turn < 2);
        assert_null(strstr(seen->trace, "sync"));
        assert_int_equal(seen->current, callers_device);
    }
    for (int i = 0; i < 2; i++) {
        gemmlet_free(devices[i], memory[i]);
        gemmlet_close(devices[i]);
    }
    assert_string_equal(seen->misuse, "");
    assert_int_equal(seen->live_objects, 0);
    assert_int_equal(seen->retained_contexts, 0);
}

/* C = A A. The caller frees `a.data`. */
static gemmlet_args square_product(gemmlet_device *device, int64_t side)
{
    void *memory = NULL;
    assert_ok(gemmlet_alloc(device, (size_t)(4 * side * side), &memory));
    gemmlet_input input = {.data = memory, .type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR};
    gemmlet_output output = {(char *)memory + 2 * side * side, GEMMLET_F16, GEMMLET_ROW_MAJOR, 0, 0};
    return (gemmlet_args){.m = side, .n = side, .k = side, .a = input, .b = input, .c = output};
}

/* The driver is asked once, and every call says why. */
static void refused_kernel(void **state)
{
    (void)state;
    struct model *seen = find_double(vendor);
    gemmlet_device *device = NULL;
    assert_ok(open_gpu(0, &device));
    gemmlet_args args = square_product(device, 64);
    seen->refuses_modules = true;
    for (int call = 0; call < 3; call++) {
        *seen->trace = '\0';
        assert_fails(gemmlet_gemm(device, 1, 0, &args), GEMMLET_ERROR_DRIVER, "loading the kernel");
        assert_string_equal(seen->trace, call == 0 ? "refuse module; " : "");
    }
    gemmlet_free(device, (void *)args.a.data);
    gemmlet_close(device);
    assert_int_equal(seen->live_objects, 0);
}

/* A small MIG slice may answer the question of how many clusters fit with an error. */
static void no_clusters(void **state)
{
    (void)state;
    enum { INVALID_CLUSTER_SIZE = 912 };
    struct model *seen = find_double(vendor);
    gemmlet_device *device = NULL;
    seen->occupancy_result = INVALID_CLUSTER_SIZE;
    assert_ok(open_gpu(0, &device));
    gemmlet_args args = square_product(device, 4096);
    *seen->trace = '\0';
    assert_ok(gemmlet_gemm(device, 1, 0, &args));
    assert_contains(seen->trace, "launch");
    assert_null(strstr(seen->trace, "cluster"));
    gemmlet_free(device, (void *)args.a.data);
    gemmlet_close(device);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return EXIT_FAILURE;
    vendor = argv[1];
    argument = argv[3];
    is_cuda = strcmp(vendor, "cuda") == 0;
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(no_driver),   cmocka_unit_test(old_driver),     cmocka_unit_test(broken_driver),
        cmocka_unit_test(no_device),   cmocka_unit_test(unbuilt_target), cmocka_unit_test(unknown_gpu),
        cmocka_unit_test(two_devices), cmocka_unit_test(refused_kernel), cmocka_unit_test(no_clusters),
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct CMUnitTest chosen[] = {cases[i]};
        if (strcmp(cases[i].name, argv[2]) == 0)
            return cmocka_run_group_tests(chosen, NULL, NULL);
    }
    fprintf(stderr, "there is no case %s\n", argv[2]);
    return EXIT_FAILURE;
}
