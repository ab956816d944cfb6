/* The device, and numbers moved to and from it. */
#include "tests/gemm/kernel/epilogue/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"

gemmlet_device *device;

static void *taken[64];
static size_t taken_count;

void open_device(int argc, char **argv)
{
    gemmlet_status status = gemmlet_open(NULL, &device);
    if (status != GEMMLET_OK) {
        bool absent = status == GEMMLET_ERROR_NO_DEVICE || status == GEMMLET_ERROR_UNSUPPORTED;
        printf("%s: %s\n", absent ? "skipped" : "failed", gemmlet_last_error());
        exit(absent ? EXIT_SKIPPED : EXIT_FAILURE);
    }
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
}

int close_device(void **state)
{
    (void)state;
    gemmlet_close(device);
    return 0;
}

void *to_device(gemmlet_type type, const double *values, size_t count)
{
    size_t bytes = count * gemmlet_type_size(type);
    void *host = test_malloc(bytes), *memory;
    assert_true(taken_count < COUNT_OF(taken));
    assert_ok(gemmlet_convert(host, type, values, GEMMLET_F64, count));
    assert_ok(gemmlet_alloc(device, bytes, &memory));
    taken[taken_count++] = memory;
    assert_ok(gemmlet_upload(device, memory, host, bytes));
    test_free(host);
    return memory;
}

void from_device(double *values, gemmlet_type type, const void *memory, size_t count)
{
    size_t bytes = count * gemmlet_type_size(type);
    void *host = test_malloc(bytes);
    assert_ok(gemmlet_download(device, host, memory, bytes));
    assert_ok(gemmlet_convert(values, GEMMLET_F64, host, type, count));
    test_free(host);
}

int free_memory(void **state)
{
    (void)state;
    while (taken_count > 0)
        gemmlet_free(device, taken[--taken_count]);
    return 0;
}
